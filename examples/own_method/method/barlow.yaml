name: barlow
_target_: barlow.Barlow
random_state: ${seed}
search:
  method.redundancy: [0.1, 0.5, 1.0]
