# What `tune=true` chose on the validation rows of seed 0 at 10% labels, used at every ratio. See docs/paper.md.
- dataset: course
  method: cca
  tuned: {method.n_components: 5, method.ridge: 10.0}
- dataset: course
  method: kcca
  tuned: {method.kernel: rbf, method.n_components: 5, method.ridge: 10.0, method.sigma: 10.0}
- dataset: course
  method: dcca
  tuned: {method.hidden: 32, method.n_components: 5}
- dataset: course
  method: dccae
  tuned: {method.hidden: 32, method.n_components: 5}
- dataset: course
  method: mdnn
  tuned: {method.lambda_correlation: 10.0, method.n_components: 5, method.patience: 5}
- dataset: course
  method: mvdgat
  tuned: {graph.k: 9, graph.metric: cosine, graph.sigma: 1.0, method.lambda_correlation: 1.0, method.lambda_f: 1.0, method.n_components: 10,
    method.patience: 5}
- dataset: ads12
  method: cca
  tuned: {method.n_components: 5, method.ridge: 0.1}
- dataset: ads12
  method: kcca
  tuned: {method.kernel: rbf, method.n_components: 10, method.ridge: 1.0, method.sigma: 1.0}
- dataset: ads12
  method: dcca
  tuned: {method.hidden: 64, method.n_components: 15}
- dataset: ads12
  method: dccae
  tuned: {method.hidden: 256, method.n_components: 15}
- dataset: ads12
  method: mdnn
  tuned: {method.lambda_correlation: 0.1, method.n_components: 5, method.patience: 5}
- dataset: ads12
  method: mvdgat
  tuned: {graph.k: 3, graph.metric: euclidean, method.lambda_correlation: 0.1, method.n_components: 20, method.patience: 20}
- dataset: ads13
  method: cca
  tuned: {method.n_components: 15, method.ridge: 1.0}
- dataset: ads13
  method: kcca
  tuned: {method.kernel: linear, method.n_components: 15, method.ridge: 1.0}
- dataset: ads13
  method: dcca
  tuned: {method.hidden: 128, method.n_components: 5}
- dataset: ads13
  method: dccae
  tuned: {method.hidden: 128, method.n_components: 5}
- dataset: ads13
  method: mdnn
  tuned: {method.lambda_correlation: 1.0, method.n_components: 5, method.patience: 20}
- dataset: ads13
  method: mvdgat
  tuned: {graph.k: 9, graph.metric: cosine, graph.sigma: 0.1, method.lambda_correlation: 1.0, method.lambda_f: 1.0, method.n_components: 100,
    method.patience: 20}
- dataset: ads23
  method: cca
  tuned: {method.n_components: 10, method.ridge: 0.1}
- dataset: ads23
  method: kcca
  tuned: {method.kernel: rbf, method.n_components: 15, method.ridge: 1.0, method.sigma: 10.0}
- dataset: ads23
  method: dcca
  tuned: {method.hidden: 256, method.n_components: 10}
- dataset: ads23
  method: dccae
  tuned: {method.hidden: 256, method.n_components: 15}
- dataset: ads23
  method: mdnn
  tuned: {method.lambda_correlation: 1.0, method.n_components: 100, method.patience: 20}
- dataset: ads23
  method: mvdgat
  tuned: {graph.k: 9, graph.metric: euclidean, method.lambda_correlation: 1.0, method.n_components: 5, method.patience: 20}
- dataset: fox
  method: cca
  tuned: {method.n_components: 10, method.ridge: 10.0}
- dataset: fox
  method: kcca
  tuned: {method.kernel: rbf, method.n_components: 15, method.ridge: 1.0, method.sigma: 1.0}
- dataset: fox
  method: dcca
  tuned: {method.hidden: 64, method.n_components: 10}
- dataset: fox
  method: dccae
  tuned: {method.hidden: 256, method.n_components: 15}
- dataset: fox
  method: mdnn
  tuned: {method.lambda_correlation: 10.0, method.n_components: 5, method.patience: 20}
- dataset: fox
  method: mvdgat
  tuned: {graph.k: 9, graph.metric: cosine, graph.sigma: 1.0, method.lambda_correlation: 0.1, method.lambda_f: 10.0, method.n_components: 50,
    method.patience: 5}
- dataset: cnn
  method: cca
  tuned: {method.n_components: 15, method.ridge: 10.0}
- dataset: cnn
  method: kcca
  tuned: {method.kernel: rbf, method.n_components: 10, method.ridge: 10.0, method.sigma: 1.0}
- dataset: cnn
  method: dcca
  tuned: {method.hidden: 256, method.n_components: 15}
- dataset: cnn
  method: dccae
  tuned: {method.hidden: 64, method.n_components: 5}
- dataset: cnn
  method: mdnn
  tuned: {method.lambda_correlation: 10.0, method.n_components: 5, method.patience: 20}
- dataset: cnn
  method: mvdgat
  tuned: {graph.k: 9, graph.metric: cosine, graph.sigma: 1.0, method.lambda_correlation: 10.0, method.lambda_f: 10.0, method.n_components: 20,
    method.patience: 20}
- dataset: noisy_mnist
  method: cca
  tuned: {method.n_components: 15, method.ridge: 10.0}
- dataset: noisy_mnist
  method: kcca
  tuned: {method.kernel: rbf, method.n_components: 10, method.ridge: 1.0, method.sigma: 1.0}
- dataset: noisy_mnist
  method: dcca
  tuned: {method.hidden: 128, method.n_components: 10}
- dataset: noisy_mnist
  method: dccae
  tuned: {method.hidden: 128, method.n_components: 15}
- dataset: noisy_mnist
  method: mdnn
  tuned: {method.lambda_correlation: 10.0, method.n_components: 10, method.patience: 20}
- {dataset: noisy_mnist, method: mvdgat, fixed: {method.lambda_f: 1.0}}  # tuning chose this, with the other defaults
# Chosen on Ads rows outside our sample, by benchmarks/ads_attention.py.
- {dataset: ads12, method: mvdgat, fixed: {method.weighted: false}}
- {dataset: ads23, method: mvdgat, fixed: {method.weighted: false}}
# Set by hand, not searched.
- {dataset: noisy_mnist, method: mdnn, fixed: {method.hidden: 256}}
- {dataset: noisy_mnist, method: mvdgat, fixed: {method.hidden: 256}}
