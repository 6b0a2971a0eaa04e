# Baseline: label spreading over the neighbours in the mean of the views' kernels.
name: spreading
_target_: mvrl.Spreading
random_state: ${seed}
search: {}  # it makes its own choices, from cross-validation and the validation rows
