# Margin, shape and texture of leaves (Mallah, Cope and Orwell 2013).
name: 100leaves
_target_: mvrl.load_dataset
data_dir: ${data_dir}
