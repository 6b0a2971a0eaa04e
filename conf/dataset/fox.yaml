# Image and text of FOX news articles (Qian and Zhai 2014).
name: fox
_target_: mvrl.load_dataset
data_dir: ${data_dir}
