"""How often the interval that `mvrl.fit` reports holds the accuracy that the unlabelled rows then get."""

import numpy as np

import mvrl
from mvrl.evaluation.cross_validation import cross_validate, make_folds

DATASETS = ("3sources", "msrc_v1", "bbcsport")
N_LABELS, N_DRAWS, N_FOLDS = 40, 20, 5


def draw(data, seed):
    """The estimate less the true accuracy, and whether the truth is below, in or above the interval."""
    y, rows = np.full_like(data.y, -1), np.random.default_rng(seed).choice(len(data.y), N_LABELS, replace=False)
    y[rows] = data.y[rows]
    method = mvrl.AdaptiveFusion(random_state=seed)
    estimate = cross_validate(method, data.views, y, make_folds(y, N_FOLDS, seed))
    truth = (method.fit(data.views, y).transduction_ == data.y)[y < 0].mean()
    return estimate.accuracy - truth, np.searchsorted(estimate.interval, truth)


if __name__ == "__main__":
    for name in DATASETS:
        data = mvrl.load_dataset(name)
        errors, sides = zip(*(draw(data, seed) for seed in range(N_DRAWS)))
        below, inside, above = np.bincount(sides, minlength=3)
        print(f"{name}: {inside} inside, {below} below, {above} above; mean error {np.mean(errors):+.3f}", flush=True)
