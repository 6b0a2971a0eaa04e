# @package _global_
# The paper's grid of graphs for MvDGAT. Add dataset=... for other data.
hydra:
  sweeper:
    params:
      dataset: course
      method: mvdgat
      graph.k: 1,3,5,7,9
      graph.metric: euclidean,cosine
      graph.sigma: 0.01,0.1,1.0
      seed: range(10)
