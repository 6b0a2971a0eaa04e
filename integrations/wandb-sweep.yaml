# A search over MvDGAT's settings, steered by W&B:
#   wandb sweep --project mvrl integrations/wandb-sweep.yaml
#   wandb agent SWEEP_ID        once for each machine or GPU
# Each run is one trial, stored in `results` as well. A parameter is any setting of mvrl.run, with one value a run.
name: mvdgat
program: mvrl.run
command: ["${env}", "${interpreter}", -m, "${program}", "${args_no_hyphens}"]
method: bayes
run_cap: 60
metric:
  name: validation_fused_accuracy  # never a test score
  goal: maximize
parameters:
  dataset: {value: digits}
  method: {value: mvdgat}
  label_ratio: {value: 0.1}
  seed: {value: 0}
  graph.k: {values: [1, 3, 5, 7, 9]}
  graph.metric: {values: [euclidean, cosine]}
  graph.sigma: {distribution: log_uniform_values, min: 0.01, max: 1.0}
  method.n_components: {values: [5, 10, 20, 50, 100]}
  method.lambda_f: {distribution: log_uniform_values, min: 0.1, max: 100.0}
  method.lambda_correlation: {distribution: log_uniform_values, min: 0.1, max: 10.0}
