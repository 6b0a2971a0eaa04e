defaults:
  - dataset: files
  - logger: none  # wandb sends counts of rows, their mean confidence and any scores
  - _self_

model: ???  # the folder `model` that mvrl.fit wrote, or any saved model
output: ???  # a new CSV file
overwrite: false
recentre: false  # true removes a batch offset: each column gets the mean that it had in fitting
horizons: null  # for survival: times such as [12,36]; null: those of fitting
module: null  # for a method of your own, the module to import. A model's file never chooses one.
data_dir: null  # for the named data sets; null: $MVRL_DATA, else the user's cache folder
