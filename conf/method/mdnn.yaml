name: mdnn
_target_: mvrl.MDNN
random_state: ${seed}
search:
  method.n_components: [5, 10, 20, 50, 100]
  method.lambda_correlation: [0.1, 1.0, 10.0]
  method.patience: [5, 20]
