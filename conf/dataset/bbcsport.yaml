# Two segments of BBC sports articles (Greene and Cunningham).
name: bbcsport
_target_: mvrl.load_dataset
data_dir: ${data_dir}
