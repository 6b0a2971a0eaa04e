name: dccae
_target_: mvrl.DCCAE
random_state: ${seed}
search:
  method.n_components: [5, 10, 15]
  method.hidden: [32, 64, 128, 256]
