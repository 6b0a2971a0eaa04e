name: dcca
_target_: mvrl.DCCA
n_components: null  # 10, or as many as the data allows
hidden: 128
dropout: 0.3
ridge: 0.001
learning_rate: 0.003
max_epochs: 200
patience: 10
batch_size: null  # all rows up to 10,000, else mini-batches
scale: auto
accelerator: ${trainer.accelerator}
random_state: ${seed}
search:
  method.n_components: [5, 10, 15]
  method.hidden: [32, 64, 128, 256]
