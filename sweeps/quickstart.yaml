# @package _global_
# Every kind of method on scikit-learn's bundled digits: no download and no account.
hydra:
  sweeper:
    params:
      dataset: digits
      method: cca,kcca,dcca,dccae,mdnn,mvdgat,best_view,concatenation,spreading,adaptive
      seed: range(3)
