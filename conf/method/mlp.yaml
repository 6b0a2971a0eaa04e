name: mlp
_target_: mvrl.MLP
random_state: ${seed}
search:
  method.hidden: [64, 128, 256]
  method.dropout: [0.1, 0.3, 0.5]
  method.weight_decay: [1.0e-5, 1.0e-4, 1.0e-3]
