# Baseline: kernel ridge on the mean of the views' kernels.
name: concatenation
_target_: mvrl.Concatenation
random_state: ${seed}
search: {}  # it makes its own choices, from cross-validation and the validation rows
