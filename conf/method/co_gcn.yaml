name: co_gcn
_target_: mvrl.CoGCN
graph: ${graph}
random_state: ${seed}
search:
  graph.k: [1, 3, 5, 7, 9]
  graph.metric: [euclidean, cosine]
  graph.sigma: [0.1, 1.0]
  method.hidden: [16, 32, 64]
  method.weight_decay: [1.0e-5, 1.0e-4, 1.0e-3]
