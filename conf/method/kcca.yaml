name: kcca
_target_: mvrl.KCCA
n_components: null  # 10, or as many as the data allows
ridge: 1.0
kernel: rbf  # or linear, poly
sigma: 1.0
degree: 2
n_landmarks: null  # all rows up to 4,000, else 1,000
scale: auto
search:
  method.n_components: [5, 10, 15]
  method.ridge: [0.1, 1.0, 10.0]
  method.kernel: [linear, rbf, poly]
  method.sigma: [0.1, 1.0, 10.0]
  method.degree: [2, 3, 4]
