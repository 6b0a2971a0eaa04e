# Learns how far to trust each view and the graph, then self-trains. See docs/adaptive.md.
name: adaptive
_target_: mvrl.AdaptiveFusion
n_components: null  # 10, or as many as the data allows
match_class_shares: true  # assumes that the labelled rows are a random sample of all rows
use_missingness: false  # true lets the views that a row lacks count as evidence
scale: auto
random_state: ${seed}
search: {}  # it makes its own choices, from cross-validation and the validation rows
