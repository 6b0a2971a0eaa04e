name: tmc
_target_: mvrl.TMC
random_state: ${seed}
search:
  method.annealing: [10, 50, 200]
  method.dropout: [0.1, 0.3, 0.5]
  method.learning_rate: [0.003, 0.01, 0.03]
