# Image and text of CNN news articles (Qian and Zhai 2014).
name: cnn
_target_: mvrl.load_dataset
data_dir: ${data_dir}
