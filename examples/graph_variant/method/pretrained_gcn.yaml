_target_: pretrained_gcn.PretrainedGCN
search:
  method.pretrain_epochs: [0, 10, 30]
