project: ${oc.env:WANDB_PROJECT,mvrl}  # the W&B project that holds the trials
entity: null  # its team or user; by default your account's
name: Method comparison  # the saved view's name
only_dataset: null  # show only this data set's trials
