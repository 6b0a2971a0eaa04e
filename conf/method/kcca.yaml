name: kcca
_target_: mvrl.KCCA
search:
  method.n_components: [5, 10, 15]
  method.ridge: [0.1, 1.0, 10.0]
  method.kernel: [linear, rbf, poly]
  method.sigma: [0.1, 1.0, 10.0]
  method.degree: [2, 3, 4]
