defaults:
  - dataset: files
  - _self_

output: null  # a file to write, such as study/schema.yaml; null prints it
overwrite: false
task: auto  # or classification, regression or survival
