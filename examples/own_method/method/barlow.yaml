_target_: barlow.Barlow
search:
  method.redundancy: [0.1, 0.5, 1.0]
