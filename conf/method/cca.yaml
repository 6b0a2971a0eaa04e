name: cca
_target_: mvrl.CCA
n_components: null  # 10, or as many as the data allows
ridge: 1.0
scale: auto
search:
  method.n_components: [5, 10, 15]
  method.ridge: [0.1, 1.0, 10.0]
