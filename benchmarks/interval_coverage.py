"""How often a study's 95% interval holds the accuracy that the unlabelled rows then get.

`python benchmarks/interval_coverage.py [random] [picked] [balanced] [--runs N] [--quick]`, for three ways of choosing
the rows to label.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

import mvrl
from mvrl.core.cache import SharedWork
from mvrl.evaluation.assessment import estimate
from mvrl.evaluation.cross_validation import CrossFit, make_folds, outputs_of
from mvrl.evaluation.sampling import most_uncertain
from mvrl.reporting.study.tables import LISTED_ROWS

N_FOLDS = 5


def with_labels(data, rows):
    return replace(data, y=np.where(np.isin(np.arange(len(data.y)), rows), data.y, -1))


def measure(data, rows, seed):
    """One study, without its baselines, and its model."""
    seen = with_labels(data, rows)
    model = mvrl.AdaptiveFusion(random_state=seed).fit(seen.views, seen.y)
    held = estimate(CrossFit(model, outputs_of(model, seen).copy(), []), seen, make_folds(seen, N_FOLDS, seed))[0]
    truth, (low, high) = (model.transduction_ == data.y)[~seen.labelled].mean(), held.interval
    figures = {"holds": low <= truth <= high, "truth": truth, "estimate": held.score, "low": low, "high": high}
    return figures | {"unweighted": held.row_scores.mean(), "said_unlike": held.weights is not None}, model


def tutorial_data():
    cancer = load_breast_cancer()
    ids = list(map(str, range(len(cancer.target))))
    return mvrl.MultiViewData(np.hsplit(cancer.data, 3), list("abc"), cancer.target, list(cancer.target_names), ids)


def random(n_runs):
    for name in ("3sources", "msrc_v1", "bbcsport"):
        data = mvrl.load_dataset(name)
        for seed in range(n_runs):
            rows = np.random.default_rng(seed).choice(len(data.y), 40, replace=False)
            yield {"case": f"{name}, 40 random labels"} | measure(data, rows, seed)[0]


def picked(n_runs):
    """The tutorial's loop: 60 random labels, then four times the suggested rows."""
    data = tutorial_data()
    for seed in range(n_runs):
        rows = np.random.default_rng(seed).choice(len(data.y), 60, replace=False)
        for n_rounds in range(5):
            figures, model = measure(data, rows, seed)
            yield {"case": f"{n_rounds} rounds of picks"} | figures
            others = np.setdiff1d(np.arange(len(data.y)), rows)
            rows = np.append(rows, most_uncertain(model.outputs_, others, LISTED_ROWS))


def balanced(n_runs):
    """Classes at 91% to 9%, with 15 labels each."""
    y = (np.arange(600) < 54).astype(int)
    for seed in range(n_runs):
        rng = np.random.default_rng(seed)
        views = [rng.normal(0.8 * y[:, None], size=(len(y), 5)) for _ in range(2)]
        data = mvrl.MultiViewData(views, ["a", "b"], y, ["common", "rare"], list(map(str, range(len(y)))))
        rows = np.concatenate([rng.choice(np.flatnonzero(y == code), 15, replace=False) for code in (0, 1)])
        yield {"case": "15 labels a class, at 91% to 9%"} | measure(data, rows, seed)[0]


if __name__ == "__main__":
    ways = {way.__name__: way for way in (random, picked, balanced)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ways", nargs="*", default=list(ways))
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    for way in ["balanced"] if options.quick else options.ways:
        with SharedWork(2**30).active():
            runs = pd.DataFrame(ways[way](1 if options.quick else options.runs)).groupby("case")
        print(runs.mean().assign(holds=runs["holds"].sum(), of=runs.size()).round(3).to_string(), flush=True)
