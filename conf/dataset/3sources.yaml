# Stories as three outlets told them (Greene and Cunningham 2009).
name: 3sources
_target_: mvrl.load_dataset
data_dir: ${data_dir}
