name: pcca
_target_: mvrl.ProbabilisticCCA
search:
  method.n_components: [5, 10, 15]
  method.ridge: [0.1, 1.0, 10.0]
