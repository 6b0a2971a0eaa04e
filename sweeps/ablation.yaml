# @package _global_
# MvDGAT with one thing changed at a time, from the settings of the paper's sweep. See docs/ablation.md.
settings: paper
variants:
  full: {}
  no_lda: {method.lambda_lda: 0}
  no_correlation: {method.lambda_correlation: 0}
  own_graphs: {method.combine: false}
  unweighted: {method.weighted: false}
  gcn: {method.layer: gcn}
  sequential: {method.schedule: sequential}
  untrained: {method.max_epochs: 0}
hydra:
  sweeper:
    params:
      dataset: course,ads13,fox
      method: mvdgat
      variant: full,no_lda,no_correlation,own_graphs,unweighted,gcn,sequential,untrained
      seed: range(1,4)
