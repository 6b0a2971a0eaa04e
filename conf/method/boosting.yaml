# Baseline: gradient-boosted trees on the columns of all views.
name: boosting
_target_: mvrl.Boosting
random_state: ${seed}
search: {}  # it makes its own choices, from cross-validation and the validation rows
