# @package _global_
# Every method at its default settings on twelve public sets. See docs/results/all_methods.md.
hydra:
  sweeper:
    params:
      dataset: course,ads12,ads13,ads23,fox,cnn,handwritten,bbcsport,3sources,100leaves,citeseer,msrc_v1
      method: cca,kcca,dcca,dccae,mdnn,mvdgat,pcca,scca,spectral,mlp,co_gcn,tmc,contrastive,mvae,adaptive,best_view,concatenation,spreading,elastic_net,forest,boosting,panel
      label_ratio: 0.1
      seed: range(3)
