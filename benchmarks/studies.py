"""AdaptiveFusion, the baselines and outside peers on fourteen real studies, and AdaptiveFusion without each learner.

    python benchmarks/studies.py [STUDY ...] [--methods METHOD ...] [--resume] [--quick]

Reads the folder `studies` under $MVRL_DATA. Runs the chosen trials afresh, replaces their rows in
docs/results/studies.csv, and prints the tables of docs/adaptive.md. For seeds 0 to 4 it keeps the labels of 100 random
rows (200 for survival), at most half, and scores the others. The method `peers` runs those of study_peers.py, which
need the extra `benchmarks`.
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
from mvrl.data.labels import hidden, is_known
from mvrl.methods.baselines import BASELINES
from mvrl.methods.baselines.landmarks import one_sample
from mvrl.tasks import task_named

RESULTS = Path(__file__).parents[1] / "docs" / "results" / "studies.csv"
STUDIES = {
    "classification": ["breast_tcga", "rosmap", "prism_ibd", "cite_pbmc", "multiome_cortex"],
    "regression": ["labor_onset", "esol", "nir_corn", "wheat", "gdsc"],
    "survival": ["aml", "tcga_gbmlgg", "tcga_kirc", "tcga_blca"],
}
TASK_OF = {study: task for task, studies in STUDIES.items() for study in studies}
METHODS = ["adaptive", *BASELINES, "peers"]
GROUPED = {"labor_onset"}
N_SEEDS = 5


class Without(AdaptiveFusion):
    """Leaves one learner out of the blend. Fits that are given the same `trained` dict train each learner once."""

    left_out = None

    def _base_learners(self, stack, kernels):
        if not self.trained:
            self.trained.update(super()._base_learners(stack, kernels))
        return {name: learner for name, learner in self.trained.items() if name != self.left_out}


def numbers(view):
    """A 0/1 column for each category. A row that lacks the view stays empty."""
    return pd.get_dummies(view, dtype=float).mask(view.isna().all(axis=1)).to_numpy(np.float32)


def read(study):
    folder = Path(os.environ["MVRL_DATA"]) / "studies" / study
    labels = pd.read_csv(folder / "labels.csv", index_col="id")
    paths = {path.name.removesuffix(".csv.gz"): path for path in sorted(folder.glob("*.csv.gz"))}
    views = {name: numbers(pd.read_csv(path, index_col="id").reindex(labels.index)) for name, path in paths.items()}
    y = pd.factorize(labels["label"], sort=True)[0] if "label" in labels else labels.to_numpy(float).squeeze()
    groups = None
    if study in GROUPED:
        groups = pd.factorize(pd.read_csv(folder / "extra" / "meta.csv", index_col="id")["group"][labels.index])[0]
    return views, y, groups


def simulated(task):
    """A toy study for --quick."""
    rng = np.random.default_rng(0)
    cause = rng.normal(size=60)
    views = {name: rng.normal(cause[:, None], size=(60, 16)) for name in ("clinical", "assay")}
    times = np.column_stack([rng.exponential(np.exp(-cause)), np.arange(60) % 5 > 0])
    return views, {"classification": 1 * (cause > 0), "regression": cause, "survival": times}[task], None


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


def outputs(views, y, groups, test, task, methods, seed):
    """Each method's name, and its outputs for every row from the labels of those outside `test`."""
    visible = hidden(y, test)
    with SharedWork(2**30).active(), one_sample(task.strata(visible)):  # the first fit pays for all
        for method, model in models(methods, random_state=seed, task=task.name):
            model.fit(list(views.values()), visible, groups=groups)
            yield method, *task.paired(y, model.outputs_, model.classes_)
    if "peers" in methods:
        from study_peers import predictions

        for peer, predicted in predictions(views, visible, groups, np.flatnonzero(is_known(visible)), task.name, seed):
            yield f"peer: {peer}", y, np.eye(y.max() + 1)[predicted] if task.has_classes else predicted[:, None]


def trials(study, data, methods, n_seeds=N_SEEDS):
    (views, y, groups), task = data, task_named(TASK_OF[study])
    for seed in range(n_seeds):
        test, start = scored_rows(y, groups, seed), time.process_time()
        for method, truth, predicted in outputs(views, y, groups, test, task, methods, seed):
            seconds = round(time.process_time() - start, 1)
            score = round(task.metrics[task.metric].compute(truth[test], predicted[test]), 4)
            yield {"dataset": study, "method": method, "seed": seed, "score": score, "cpu_seconds": seconds}
            start = time.process_time()


def not_stored(study, methods):
    stored = pd.read_csv(RESULTS).query("dataset == @study")["method"].replace("peer: .*", "peers", regex=True)
    return [method for method in methods if method not in set(stored)]


def show_tables(results):
    means, changes = results.pivot_table("score", "dataset", "method"), {}
    peers = means.filter(like="peer: ").dropna(how="all")
    means["best peer"] = peers.max(axis=1)
    for task, studies in STUDIES.items():
        of_task = means.reindex(studies).dropna(how="all")
        table = of_task.reindex(columns=[*BASELINES, "peer: LightGBM", "best peer", "adaptive"])
        show(pd.concat([table, table.mean().to_frame(f"mean, {task}").T]))
        change = of_task.filter(like="without").sub(table["adaptive"], axis=0)
        changes |= {f"{task}, mean": change.mean(), f"{task}, worst": change.min()}
    show(pd.DataFrame(changes))
    print("Best peers:", {study: scores.idxmax() for study, scores in peers.iterrows()})
    print("Most CPU seconds of a fit:", results.groupby("method")["cpu_seconds"].max().to_dict())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("studies", nargs="*", default=list(TASK_OF), help="all by default")
    parser.add_argument("--methods", nargs="*", default=METHODS, help="none only prints the tables")
    parser.add_argument("--resume", action="store_true", help="skip the methods whose scores are stored")
    parser.add_argument("--quick", action="store_true", help="run on toy data, and store nothing")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.quick:
        print("Simulated data, in the place of each task's first study:")
        toys = {studies[0]: simulated(task) for task, studies in STUDIES.items()}
        show_tables(pd.DataFrame(row for study, toy in toys.items() for row in trials(study, toy, METHODS, 1)))
    else:
        for study in arguments.studies:
            if methods := not_stored(study, arguments.methods) if arguments.resume else arguments.methods:
                record(RESULTS, list(trials(study, read(study), methods)), ["dataset", "method"])
        show_tables(pd.read_csv(RESULTS))
