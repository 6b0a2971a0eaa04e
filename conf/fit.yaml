defaults:
  - dataset: files
  - method: adaptive
  - graph: knn
  - trainer: auto
  - logger: none  # wandb sends the scores, and no rows or labels
  - _self_

output: ???  # a new folder
overwrite: false  # true replaces the output of an earlier fit
task: auto  # or classification, regression, survival
settings: null  # a sweep's tuned.yaml, for the method's hyperparameters
horizons: null  # for survival: times such as [12,36]; null: the quartiles of the times of the events
folds: 5
seed: 0
data_dir: null  # for the named data sets; null: $MVRL_DATA, else the user's cache folder
