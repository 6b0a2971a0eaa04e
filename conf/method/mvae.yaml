name: mvae
_target_: mvrl.MVAE
random_state: ${seed}
search:
  method.n_components: [16, 32, 64]
  method.hidden: [64, 128, 256]
  method.beta: [0.1, 0.3, 1.0]
