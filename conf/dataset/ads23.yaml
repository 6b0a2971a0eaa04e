# The address of an image's page, and of its link (Kushmerick 1999, UCI).
name: ads23
_target_: mvrl.load_dataset
data_dir: ${data_dir}
