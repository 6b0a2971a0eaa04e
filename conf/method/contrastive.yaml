name: contrastive
_target_: mvrl.Contrastive
random_state: ${seed}
search:
  method.n_components: [16, 32, 64]
  method.dropout: [0.1, 0.3, 0.5]
  method.temperature: [0.1, 0.5, 1.0]
