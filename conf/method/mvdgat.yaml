name: mvdgat
_target_: mvrl.MvDGAT
graph: ${graph}
random_state: ${seed}
search:
  graph.k: [1, 3, 5, 7, 9]
  graph.metric: [euclidean, cosine]
  graph.sigma: [0.01, 0.1, 1.0]
  method.n_components: [5, 10, 20, 50, 100]
  method.lambda_f: [auto, 1.0, 10.0, 100.0]
  method.lambda_correlation: [0.1, 1.0, 10.0]
  method.patience: [5, 20]
