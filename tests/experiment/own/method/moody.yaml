name: moody
_target_: moody.Moody
mood: calm
ridge: 1.0
random_state: ${seed}
search:
  method.ridge: [0.1, 1.0, 1000.0]
