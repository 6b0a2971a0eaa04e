name: spectral
_target_: mvrl.SpectralFusion
random_state: ${seed}
search:
  method.n_components: [10, 20, 40]
  method.n_neighbours: [10, 20, 40]
