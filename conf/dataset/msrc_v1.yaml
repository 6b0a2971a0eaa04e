# Photographs under five descriptors (Winn and Jojic 2005).
name: msrc_v1
_target_: mvrl.load_dataset
data_dir: ${data_dir}
