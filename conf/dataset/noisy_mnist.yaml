# A digit and a noisy image of the same digit (LeCun, Cortes and Burges; paired as by Wang et al. 2015).
name: noisy_mnist
_target_: mvrl.load_dataset
data_dir: ${data_dir}
rotate: false  # turn view 1 by up to 45 degrees
n_rows: null  # a fixed random subset of the 70,000 rows
