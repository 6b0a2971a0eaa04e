# An image's address and its page's address (Kushmerick 1999, UCI).
name: ads12
_target_: mvrl.load_dataset
data_dir: ${data_dir}
