name: scca
_target_: mvrl.SparseCCA
search:
  method.n_components: [5, 10, 15]
  method.l1_bound: [2.0, 4.0, 8.0, 16.0]
