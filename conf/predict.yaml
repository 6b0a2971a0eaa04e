defaults:
  - dataset: files
  - logger: none  # wandb sends the number of rows and their mean confidence
  - _self_

model: ???  # the folder `model` that mvrl.fit wrote, or any saved model
output: ???  # a new CSV file
overwrite: false
data_dir: null  # for the named data sets; null: $MVRL_DATA, else the user's cache folder
