# python -m mvrl.run. Any value can be a list of values (a,b or range(10)), which makes it an axis of the sweep.
defaults:
  - _self_
  - dataset: digits
  - method: mvdgat
  - graph: knn
  - protocol: paper
  - trainer: auto
  - logger: wandb
  - sweeps: null
  - override hydra/job_logging: none
  - override hydra/sweeper: resuming

task: auto  # or classification, regression, survival
label_ratio: 0.1  # the share of the non-validation rows that keep their label; 0 for clustering
seed: 0
results: results
data_dir: null  # null: $MVRL_DATA, else the user's cache folder
shard: null  # 2/8 runs the second of eight stable shares of the grid
settings: null  # a file of settings for each data set and method, as tuning writes it, or `paper`
variant: null  # one of `variants`: named changes of settings, for ablations
variants: {}
tune: false  # true: choose on the first trial's validation rows, then keep; each: choose inside every trial
tuning:
  metric: auto  # the validation score that decides; auto: fused_accuracy, r2 or concordance, as in the verdicts
  budget: 32  # candidates a method; Optuna's TPE picks them from a larger search space
  seed: 0  # the first trial, for tune=true
  label_ratio: null  # tune=true chooses at this ratio for all ratios; null: at each ratio anew
keep_models: false  # true saves each trial's model, which mvrl.load_model otherwise fits again
dry_run: false  # true lists the trials that would run, and runs none
rerun: false  # true repeats the command's trials and their tuning, finished or not
cache_gb: 2  # memory that each worker may fill with graphs and label-free fits
job: null  # set by the sweeper: a launched job's share of the trials

hydra:
  mode: MULTIRUN
  output_subdir: null
  sweep:
    dir: ${results}/logs/${now:%Y-%m-%d_%H-%M-%S}
    subdir: .
  job:
    chdir: false
  hydra_logging:
    root:
      level: WARNING
  help:
    app_name: python -m mvrl.run
    template: |
      Compare multi-view methods on shared splits. Finished trials are kept, and never run twice.

        python -m mvrl.run -m sweeps=quickstart
        python -m mvrl.run -m dataset=course,fox method=cca,mvdgat graph.k=3,7 seed='range(10)'

      == Groups (group=choice) ==

      $APP_CONFIG_GROUPS
      hydra/launcher: joblib, slurm

      method.NAME sets any argument of the method's class, and trainer.NAME any of Lightning's Trainer.

      == Settings (key=value) ==

      $CONFIG
