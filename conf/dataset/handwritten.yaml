# Digits under six descriptors (Duin, UCI Multiple Features).
name: handwritten
_target_: mvrl.load_dataset
data_dir: ${data_dir}
