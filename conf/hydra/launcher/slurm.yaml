defaults:
  - submitit_slurm

timeout_min: 240
cpus_per_task: 2
mem_gb: 16
gpus_per_node: null  # 1 gives each job a GPU
max_num_timeout: 5  # a pre-empted or timed-out job is requeued, and skips its finished trials
