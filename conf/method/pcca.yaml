name: pcca
_target_: mvrl.ProbabilisticCCA
n_components: null  # 10, or as many as the data allows
ridge: null  # 0 with ten rows for each feature, else a view's features per row
scale: auto
search:
  method.n_components: [5, 10, 15]
  method.ridge: [0.1, 1.0, 10.0]
