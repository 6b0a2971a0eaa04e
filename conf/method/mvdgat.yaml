name: mvdgat
_target_: mvrl.MvDGAT
n_components: null  # 10, or as many as the data allows
hidden: 128  # over all heads
heads: 4
graph: ${graph}
lambda_f: 1.0  # the weight of every view after the first in the combined graph
weighted: true  # false: attention ignores edge weights, as the paper prints it
combine: true  # false: each view's network uses that view's own graph
layer: sparse  # or PyG's gat, gatv2, gcn
dropout: 0.3
lambda_lda: 1.0
lambda_correlation: 10.0
lda_ridge: 1.0e-4
ridge: 1.0e-6
learning_rate: 0.005
schedule: joint  # or sequential, as the paper prints it
max_epochs: 200
patience: 20
sampler: neighbours  # or folds, the paper's ten
batch_size: null  # all rows up to 10,000, else mini-batches
scale: auto
accelerator: ${trainer.accelerator}
random_state: ${seed}
search:
  graph.k: [1, 3, 5, 7, 9]
  graph.metric: [euclidean, cosine]
  graph.sigma: [0.01, 0.1, 1.0]
  method.n_components: [5, 10, 20, 50, 100]
  method.lambda_f: [1.0, 10.0, 100.0]
  method.lambda_correlation: [0.1, 1.0, 10.0]
  method.patience: [5, 20]
