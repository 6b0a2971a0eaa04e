"""The marker panel's scores on three real studies, its score on shuffled labels, and its share of a study's time.

    python benchmarks/panel.py [--seeds 10] [--time STUDY ...]

Reads the folder `studies` under $MVRL_DATA. `--quick` runs on small generated data.
"""

import argparse
import contextlib
import io
import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import mvrl
from mvrl.data.labels import group_numbers, hidden
from mvrl.evaluation.cross_validation import make_folds
from mvrl.evaluation.panel import assess_panel
from mvrl.evaluation.scored import Scored
from mvrl.tasks import task_named

# Each study's task, the labels that it keeps, and the size that is reported. None is the best size.
STUDIES = {"breast_tcga": ("auto", None, 10), "cite_pbmc": ("auto", 300, 5), "labor_onset": ("regression", None, None)}
GROUPED = {"labor_onset"}


def read(folder, name, task="auto"):
    with contextlib.redirect_stdout(io.StringIO()):
        data = mvrl.read_data(folder / name, task=task)
    if name not in GROUPED:
        return data
    groups = pd.read_csv(folder / name / "extra" / "meta.csv", index_col="id", dtype=str)["group"]
    return replace(data, groups=groups[data.ids].to_numpy())


def generated():
    table = np.random.default_rng(0).normal(size=(60, 30))
    return mvrl.MultiViewData([table], y=(table[:, 0] > 0).astype(int), classes=["no", "yes"])


def panel_of(data, seed):
    """What a study with this seed gives, without fitting its other methods."""
    task, folds = task_named(data.task), make_folds(data, 5, seed)
    rows, numbers = np.concatenate(folds), np.repeat(np.arange(len(folds)), list(map(len, folds)))
    truth, groups = data.y[rows], group_numbers(data.groups, len(data))[rows]
    guess = Scored(task, rows, truth, task.guess(truth), groups, numbers)
    return assess_panel(mvrl.MarkerPanel(random_state=seed, task=data.task).fit(data), data, guess)


def measure(data, n_labels, size, seed):
    rng = np.random.default_rng(seed)
    data = data.take(np.sort(rng.permutation(np.flatnonzero(data.labelled))[:n_labels])).without_unused_classes()
    real, shuffled = panel_of(data, seed), panel_of(data.with_labels(rng.permutation(data.y)), seed)
    curve = {n_features: held.score for n_features, held in real.by_size.items()}
    return {
        "score": curve[size] if size else max(curve.values()),
        "markers": size or max(curve, key=curve.get),
        "own size": real.held.score,
        "its markers": np.mean(real.sizes),
        "shuffled, best size": max(held.score for held in shuffled.by_size.values()),
        "guessing": shuffled.held.guess,
    }


def time_share(data):
    """The CPU seconds of a whole study, and of its panel, with at most 300 labels."""
    data = data.with_labels(hidden(data.y, np.random.default_rng(0).permutation(np.flatnonzero(data.labelled))[300:]))
    start = time.process_time()
    study = mvrl.run_study(data)
    middle = time.process_time()
    assess_panel(mvrl.MarkerPanel(task=data.task).fit(study.data), study.data, study.assessment.own)
    return middle - start, time.process_time() - middle


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--time", nargs="*", default=[], metavar="STUDY")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    if options.quick:
        print(measure(generated(), None, 1, seed=0))
        return
    folder = Path(os.environ["MVRL_DATA"]) / "studies"
    for name, (task, n_labels, size) in STUDIES.items() if options.seeds else ():
        data = read(folder, name, task)
        runs = pd.DataFrame([measure(data, n_labels, size, seed) for seed in range(options.seeds)])
        print(f"{name}\n{runs.agg(['mean', 'min', 'max']).round(3).to_string()}", flush=True)
    for name in options.time:
        whole, panel = time_share(read(folder, name))
        print(f"{name}: the panel takes {panel:.1f} of a study's {whole:.1f} CPU seconds", flush=True)


if __name__ == "__main__":
    main()
