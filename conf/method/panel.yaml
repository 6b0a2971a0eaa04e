# A few markers from all views, and a linear, logistic or Cox model on them.
name: panel
_target_: mvrl.MarkerPanel
n_features: null  # chosen on held-out rows, up to 20
random_state: ${seed}
search: {}  # it chooses its own size
