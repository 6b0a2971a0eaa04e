# Learns how far to trust each view and the graph, then self-trains. See docs/adaptive.md.
name: adaptive
_target_: mvrl.AdaptiveFusion
random_state: ${seed}
search: {}  # it makes its own choices, from cross-validation and the validation rows
