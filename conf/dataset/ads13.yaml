# An image's address and its link's address (Kushmerick 1999, UCI).
name: ads13
_target_: mvrl.load_dataset
data_dir: ${data_dir}
