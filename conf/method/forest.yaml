# Baseline: a random forest on the columns of all views.
name: forest
_target_: mvrl.Forest
random_state: ${seed}
search: {}  # its sizes follow from the numbers of labels and columns
