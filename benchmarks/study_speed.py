"""CPU time of a whole study, page and files included, beside one random forest cross-validated on the joined views.

`python benchmarks/study_speed.py [CASE ...] [--quick]`
"""

import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score

import mvrl
from mvrl.data.labels import hidden


def multiome_cortex():
    return mvrl.read_data(Path(os.environ["MVRL_DATA"], "studies/multiome_cortex")), 300


def breast_tcga():
    return mvrl.read_data(Path(os.environ["MVRL_DATA"], "studies/breast_tcga")), 220


def twenty_thousand_rows():
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=20_000)
    views = [rng.normal(rng.normal(0, 0.25, (5, 64))[y]) for _ in range(2)]
    return mvrl.MultiViewData(views, ["a", "b"], y, list("vwxyz"), list(map(str, range(len(y))))), 1_000


def toy():
    data = twenty_thousand_rows()[0].take(slice(60))
    return data.with_labels(data.y % 2), 20


def cpu_seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def study(data):
    with tempfile.TemporaryDirectory() as folder:
        mvrl.run_study(data).save(folder)


def forest(data):
    joined = sp.hstack([sp.csr_array(view[data.labelled]) for view in data.views]).toarray()
    cross_val_score(RandomForestClassifier(500, random_state=0), joined, data.y[data.labelled])


if __name__ == "__main__":
    cases = {case.__name__: case for case in (breast_tcga, multiome_cortex, twenty_thousand_rows)}
    for case in [toy] if "--quick" in sys.argv else [cases[name] for name in sys.argv[1:] or cases]:
        data, n_labels = case()
        data = replace(data, y=hidden(data.y, np.random.default_rng(0).permutation(len(data.y))[n_labels:]))
        own, peer = cpu_seconds(study, data), cpu_seconds(forest, data)
        print(f"{case.__name__}, {n_labels} labels: {own:.0f} s, {own / peer:.1f} times the forest's {peer:.0f} s")
