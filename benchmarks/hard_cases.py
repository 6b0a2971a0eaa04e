"""Simulated cases that a kernel on all columns gets wrong: mean accuracy on the unlabelled rows, over ten seeds."""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scores import show

from mvrl import AdaptiveFusion
from mvrl.methods.baselines import BASELINES

N_SEEDS = 10
METHODS = {name: BASELINES[name].build for name in ("concatenation", "spreading", "elastic_net", "forest", "boosting")}
METHODS |= {"adaptive": AdaptiveFusion, "use_missingness": partial(AdaptiveFusion, use_missingness=True)}


def sparse_signal(rng):
    y = rng.integers(2, size=400)
    views = [rng.normal(1.2 * y[:, None] * (np.arange(width) < 6)) for width in (2000, 1500)]
    return views, y, np.arange(100)


def one_column(rng):
    y = rng.integers(2, size=600)
    return [rng.normal(4 * y[:, None] * (np.arange(10) == 0))], y, np.arange(60)


def one_column_with_an_outlier(rng):
    views, y, labelled = one_column(rng)
    views[0][-1, 0] = 999
    return views, y, labelled


def noise_with_an_assay_run_mostly_on_cases(rng):
    y = rng.integers(2, size=600)
    views = [rng.normal(size=(600, 10)) for _ in range(2)]
    views[1][rng.random(600) < 0.9 - 0.8 * y] = np.nan
    return views, y, np.arange(100)


def label_shift(rng):
    y = (np.arange(600) < 54).astype(int)
    views = [rng.normal(y[:, None], size=(600, 5)) for _ in range(2)]
    return views, y, np.arange(54 - 15, 54 + 15)


CASES = (one_column, one_column_with_an_outlier, sparse_signal, noise_with_an_assay_run_mostly_on_cases, label_shift)


def accuracies(case, seed):
    views, y, labelled = case(np.random.default_rng(seed))
    unseen = ~np.isin(np.arange(len(y)), labelled)
    fits = {name: build(random_state=seed).fit(views, np.where(unseen, -1, y)) for name, build in METHODS.items()}
    return {name: (model.transduction_ == y)[unseen].mean() for name, model in fits.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one case and one seed")
    quick = parser.parse_args().quick
    warnings.simplefilter("ignore")
    cases, seeds = (CASES[:1], [0]) if quick else (CASES, range(N_SEEDS))
    means = {case.__name__: pd.DataFrame(accuracies(case, seed) for seed in seeds).mean() for case in cases}
    show(pd.DataFrame(means).T)
