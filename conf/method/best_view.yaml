# Baseline: kernel ridge on the best single view.
name: best_view
_target_: mvrl.BestView
random_state: ${seed}
search: {}  # it makes its own choices, from cross-validation and the validation rows
