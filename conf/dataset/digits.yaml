# Left and right halves of scikit-learn's digits (Alpaydin and Kaynak 1998). Needs no download.
name: digits
_target_: mvrl.load_dataset
data_dir: ${data_dir}
