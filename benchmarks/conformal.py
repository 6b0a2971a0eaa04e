"""On the real studies in $MVRL_DATA/studies: how often `candidates` and the intervals hold the truth of the unlabelled
rows, and how many of those are marked unusual. Each run labels 100 rows, at most half, in whole groups.

With --quick it runs once, on the bundled digits.
"""

import contextlib
import io
import os
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import mvrl
from mvrl.core.cache import SharedWork
from mvrl.core.checks import InputWarning
from mvrl.data.labels import hidden
from mvrl.data.splits import draw_rows
from mvrl.evaluation.assessment import estimate
from mvrl.evaluation.cross_validation import CrossFit, make_folds, outputs_of

CLASSES = ("breast_tcga", "rosmap", "prism_ibd", "cite_pbmc")
VALUES = ("labor_onset", "esol", "nir_corn", "wheat", "gdsc")
N_LABELS, N_RUNS = 100, 3


def read(name):
    if name == "digits":
        return mvrl.load_dataset(name).take(slice(80))
    folder = Path(os.environ["MVRL_DATA"], "studies", name)
    groups = folder / "extra/meta.csv" if name == "labor_onset" else None
    with contextlib.redirect_stdout(io.StringIO()):
        data = mvrl.read_data(folder, groups=groups, task="classification" if name in CLASSES else "regression")
    return data.take(np.flatnonzero(data.labelled))


def run(data, seed):
    n_rows = len(data.y)
    labelled = draw_rows(n_rows, min(N_LABELS, n_rows // 2), np.random.default_rng(seed), data.groups)
    others = np.setdiff1d(np.arange(n_rows), labelled)
    seen = replace(data, y=hidden(data.y, others))
    model = mvrl.AdaptiveFusion(task=data.task, random_state=seed).fit(seen.views, seen.y, groups=seen.groups)
    held = estimate(CrossFit(model, outputs_of(model, seen).copy(), []), seen, make_folds(seen, 5, seed))[0]
    conformal = held.task.conformal(held.truth, held.outputs, held.shares)
    leading, trailing = held.task.columns(outputs_of(model, seen)[others], np.arange(len(data.classes)), conformal)
    truth = data.y[others]
    if data.classes:
        covered = [str(code) in names.split(" | ") for code, names in zip(truth, trailing["candidates"])]
    else:
        covered = (leading["low"] <= truth) & (truth <= leading["high"])
    by_class = pd.Series(covered).groupby(truth if data.classes else np.zeros(len(truth))).mean()
    return {"covered": np.mean(covered), "worst class": by_class.min(), "unusual": model.unusual(data)[others].mean()}


if __name__ == "__main__":
    warnings.simplefilter("ignore", InputWarning)
    means = {}
    names, n_runs = (["digits"], 1) if "--quick" in sys.argv else (CLASSES + VALUES, N_RUNS)
    for name in names:
        data = read(name)
        with SharedWork(2**30).active():
            means[name] = pd.DataFrame([run(data, seed) for seed in range(n_runs)]).mean()
        print(name, means[name].round(3).to_dict(), flush=True)
    print("mean", pd.DataFrame(means).mean(axis=1).round(3).to_dict())
