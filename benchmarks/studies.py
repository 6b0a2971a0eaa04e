"""AdaptiveFusion and the baselines on fourteen real studies, and AdaptiveFusion without each of its learners.

    python benchmarks/studies.py [STUDY ...] [--methods METHOD ...]

Reads the folder `studies` under $MVRL_DATA. Runs the chosen trials afresh, replaces their rows in
docs/results/studies.csv, and prints the tables of docs/adaptive.md. For seeds 0 to 4 it keeps the labels of 100 random
rows (200 for survival), at most half, and scores the others.
"""

import argparse
import os
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scores import record, show

from mvrl import AdaptiveFusion
from mvrl.core.cache import SharedWork
from mvrl.core.checks import InputWarning
from mvrl.data.labels import hidden, is_known
from mvrl.methods.baselines import BASELINES
from mvrl.methods.baselines.landmarks import one_sample
from mvrl.tasks import task_named

RESULTS = Path(__file__).parents[1] / "docs" / "results" / "studies.csv"
# Each study's score by the best of several tuned peers, picked with hindsight. docs/adaptive.md names them.
BEST_PEERS = {
    "classification": {
        "breast_tcga": 0.942,
        "rosmap": 0.739,
        "prism_ibd": 0.769,
        "cite_pbmc": 0.990,
        "multiome_cortex": 0.592,
    },
    "regression": {"labor_onset": 0.684, "esol": 0.825, "nir_corn": 0.859, "wheat": 0.121, "gdsc": 0.203},
    "survival": {"aml": 0.649, "tcga_gbmlgg": 0.843, "tcga_kirc": 0.735, "tcga_blca": 0.597},
}
TASK_OF = {study: task for task, peers in BEST_PEERS.items() for study in peers}
GROUPED = {"labor_onset"}
N_SEEDS = 5


class Without(AdaptiveFusion):
    """Leaves one learner out of the blend. Fits that are given the same `trained` dict train each learner once."""

    left_out = None

    def _priors(self, folds):
        return {name: prior for name, prior in super()._priors(folds).items() if name != self.left_out}

    def _members(self, names, panel):
        if not self.trained:
            self.trained.update(zip(names, super()._members(names, panel)))
        return [self.trained[name] for name in names]


def numbers(view):
    """A 0/1 column for each category. A row that lacks the view stays empty."""
    return pd.get_dummies(view, dtype=float).mask(view.isna().all(axis=1)).to_numpy(np.float32)


def read(study):
    folder = Path(os.environ["MVRL_DATA"]) / "studies" / study
    labels = pd.read_csv(folder / "labels.csv", index_col="id")
    views = [pd.read_csv(path, index_col="id").reindex(labels.index) for path in sorted(folder.glob("*.csv.gz"))]
    y = pd.factorize(labels["label"], sort=True)[0] if "label" in labels else labels.to_numpy(float).squeeze()
    groups = None
    if study in GROUPED:
        groups = pd.factorize(pd.read_csv(folder / "extra" / "meta.csv", index_col="id")["group"][labels.index])[0]
    return [numbers(view) for view in views], y, groups


def scored_rows(y, groups, seed):
    rng, known = np.random.default_rng(seed), np.flatnonzero(is_known(y))
    n_labels = min(100 * y.ndim, len(known) // 2)
    if groups is None:
        return rng.permutation(known)[n_labels:]
    order = rng.permutation(groups.max() + 1)
    n_groups = np.searchsorted(np.bincount(groups)[order].cumsum(), n_labels) + 1
    return np.flatnonzero(np.isin(groups, order[n_groups:]))


def models(methods, **settings):
    """Each name and its unfitted model. The ablations follow `adaptive`, whose learners they reuse."""
    if "adaptive" in methods:
        whole = Without(**settings)
        whole.trained = {}
        yield "adaptive", whole
        for learner in whole.learner_weights_:
            model = Without(**settings)
            model.trained, model.left_out = whole.trained, learner
            yield f"without {learner}", model
    yield from ((name, baseline.build(**settings)) for name, baseline in BASELINES.items() if name in methods)


def trials(study, methods):
    (views, y, groups), task = read(study), task_named(TASK_OF[study])
    for seed in range(N_SEEDS):
        test = scored_rows(y, groups, seed)
        with SharedWork(2**30).active(), one_sample(task.strata(hidden(y, test))):  # the first fit pays for all
            for method, model in models(methods, random_state=seed, task=task.name):
                start = time.process_time()
                model.fit(views, hidden(y, test), groups=groups)
                seconds = round(time.process_time() - start, 1)
                score = task.metrics[task.metric].compute(*task.paired(y[test], model.outputs_[test], model.classes_))
                yield {
                    "dataset": study,
                    "method": method,
                    "seed": seed,
                    "score": round(score, 4),
                    "cpu_seconds": seconds,
                }


def show_tables(results):
    means, changes = results.pivot_table("score", "dataset", "method"), {}
    for task, peers in BEST_PEERS.items():
        of_task = means.reindex(list(peers)).dropna(axis=1, how="all").assign(**{"best peer": pd.Series(peers)})
        table = of_task.reindex(columns=[*BASELINES, "best peer", "adaptive"])
        show(pd.concat([table, table.mean().to_frame(f"mean, {task}").T]))
        change = of_task.filter(like="without").sub(table["adaptive"], axis=0)
        changes |= {f"{task}, mean": change.mean(), f"{task}, worst": change.min()}
    show(pd.DataFrame(changes))
    print("Most CPU seconds of a fit:", results.groupby("method")["cpu_seconds"].max().to_dict())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("studies", nargs="*", default=list(TASK_OF), help="all by default")
    parser.add_argument("--methods", nargs="*", default=["adaptive", *BASELINES], help="none only prints the tables")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    for study in arguments.studies if arguments.methods else []:
        record(RESULTS, list(trials(study, arguments.methods)), ["dataset", "method"])
    show_tables(pd.read_csv(RESULTS))
