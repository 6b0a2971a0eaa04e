name: dcca
_target_: mvrl.DCCA
random_state: ${seed}
search:
  method.n_components: [5, 10, 15]
  method.hidden: [32, 64, 128, 256]
