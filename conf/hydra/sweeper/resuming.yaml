_target_: hydra_plugins.mvrl_sweeper.ResumingSweeper
max_jobs: 1000  # on a cluster, trials are packed into at most this many jobs; Slurm's arrays end at 1,001
workers_per_gpu: 4  # trials that share a card at one time; 1 if a trial needs most of its memory
params: null  # a named sweep's axes
