name: mdnn
_target_: mvrl.MDNN
n_components: null  # 10, or as many as the data allows
hidden: 128
dropout: 0.3
lambda_lda: 1.0
lambda_correlation: 10.0
lda_ridge: 0.1
ridge: 0.001
learning_rate: 0.003
max_epochs: 200
patience: 20
batch_size: null  # all rows up to 10,000, else mini-batches
scale: auto
accelerator: ${trainer.accelerator}
random_state: ${seed}
search:
  method.n_components: [5, 10, 20, 50, 100]
  method.lambda_correlation: [0.1, 1.0, 10.0]
  method.patience: [5, 20]
