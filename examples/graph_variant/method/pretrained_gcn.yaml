name: pretrained_gcn
_target_: pretrained_gcn.PretrainedGCN
graph: ${graph}
random_state: ${seed}
search:
  method.pretrain_epochs: [0, 10, 30]
