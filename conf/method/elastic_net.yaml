# Baseline: an elastic net on the columns of all views.
name: elastic_net
_target_: mvrl.ElasticNet
random_state: ${seed}
search: {}  # it makes its own choices, from cross-validation and the validation rows
