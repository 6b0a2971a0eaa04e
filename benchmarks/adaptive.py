"""AdaptiveFusion against the baselines, under other conditions, and with its parts taken out.

    python benchmarks/adaptive.py [STUDY ...] [--methods METHOD ...] [--quick]

Runs the chosen trials afresh, shows them beside the scores in docs/results/adaptive.csv, replaces those, and prints
the tables behind docs/adaptive.md.
Splits and seeds are those of `mvrl run sweeps=benchmark`.
"""

import argparse
import time
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
import yaml
from scores import record, show

from mvrl import AdaptiveFusion, load_dataset
from mvrl.core.bundled import bundled
from mvrl.core.cache import SharedWork
from mvrl.data.splits import split_rows
from mvrl.methods import baselines
from mvrl.methods.adaptive.self_training import SelfTraining

RESULTS = Path(__file__).parents[1] / "docs" / "results" / "adaptive.csv"
SWEEP = yaml.safe_load((bundled("sweeps") / "benchmark.yaml").read_text())["hydra"]["sweeper"]["params"]
DATASETS = SWEEP["dataset"].split(",")
KEY = ["study", "dataset", "method"]
NOISE_FEATURES = 100
CALIBRATION_BINS = 15


class NoSelfTraining(AdaptiveFusion):
    effort = AdaptiveFusion.effort._replace(self_training_rounds=0)


class WithoutGraph(SelfTraining):
    def blend(self, fits):
        return super().blend([fit for fit in fits if fit.name not in ("smoothed", "spread", "neighbours")])


class NoGraph(AdaptiveFusion):
    def _self_trained(self, kernels):
        with patch("mvrl.methods.adaptive.estimator.SelfTraining", WithoutGraph):
            return super()._self_trained(kernels)


def with_noise_view(views):
    return [*views, np.random.default_rng(0).normal(size=(views[0].shape[0], NOISE_FEATURES))]


def with_missing_views(views):
    """Half the rows each lack half their views."""
    rng, views = np.random.default_rng(0), [view.copy() for view in views]
    for row in rng.permutation(len(views[0]))[::2]:
        for v in rng.permutation(len(views))[::2]:
            views[v][row] = np.nan
    return views


ADAPTIVE = {"adaptive": AdaptiveFusion}
BASELINES = {name: baseline.build for name, baseline in baselines.BASELINES.items()}
ABLATIONS = {
    "no self-training": NoSelfTraining,
    "no graph": NoGraph,
    "match_class_shares=false": partial(AdaptiveFusion, match_class_shares=False),
}


class Study(NamedTuple):
    methods: dict
    label_ratio: float = 0.1
    n_seeds: int = 3
    datasets: list = DATASETS
    change: object = list


STUDIES = {
    "10%": Study(ADAPTIVE | BASELINES, n_seeds=10),
    "2%": Study(ADAPTIVE | BASELINES, label_ratio=0.02),
    "30%": Study(ADAPTIVE | BASELINES, label_ratio=0.3),
    "noise": Study(ADAPTIVE, change=with_noise_view),
    "missing": Study(ADAPTIVE, datasets=["handwritten"], change=with_missing_views),
    "ablation": Study(ABLATIONS),
    "noisy_mnist": Study(ADAPTIVE, datasets=["noisy_mnist"]),
}


def calibration_error(confidence, correct):
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return np.abs(np.bincount(bins, confidence - correct)).sum() / len(bins)


def score(model, views, y, label_ratio, seed):
    split = split_rows(y, label_ratio, seed)
    wall, cpu = time.perf_counter(), time.process_time()
    model.fit(views, *split.visible(y))
    seconds = {"seconds": round(time.perf_counter() - wall, 1), "cpu_seconds": round(time.process_time() - cpu, 1)}
    correct = (model.transduction_ == y)[split.test]
    error = calibration_error(model.probabilities_[split.test].max(axis=1), correct)
    return {"fused_accuracy": round(correct.mean(), 4), "calibration_error": round(error, 4), **seconds}


def run(name, methods):
    study = STUDIES[name]
    chosen = [method for method in study.methods if methods is None or method in methods]
    for dataset in study.datasets if chosen else []:
        data, rows = load_dataset(dataset), []
        views = study.change(data.views)
        with SharedWork(2**30).active():  # only a data set's first trial pays for its kernels
            for seed, method in product(range(study.n_seeds), chosen):
                scores = score(study.methods[method](random_state=seed), views, data.y, study.label_ratio, seed)
                rows.append({"study": name, "dataset": dataset, "method": method, "seed": seed} | scores)
        record(RESULTS, rows, KEY)


def means(results, study, column="fused_accuracy", n_seeds=10):
    rows = results[(results.study == study) & (results.seed < n_seeds)]
    return rows.pivot_table(column, "dataset", "method", sort=False)


def against_baselines(results, study):
    table = means(results, study)
    baselines = table.filter(items=BASELINES)
    return baselines.assign(adaptive=table.adaptive, lead=table.adaptive - baselines.max(axis=1))


def show_tables(results):
    main = against_baselines(results, "10%").assign(ECE=means(results, "10%", "calibration_error").adaptive)
    show(pd.concat([main, main.mean().to_frame("mean").T]))

    ratios = {study: against_baselines(results, study) for study in ("2%", "10%", "30%")}
    summary = {
        study: {
            "best baseline": (t.adaptive - t.lead).mean(),
            "adaptive": t.adaptive.mean(),
            "least lead": t.lead.min(),
        }
        for study, t in ratios.items()
    }
    show(pd.DataFrame(summary).T)

    whole = means(results, "10%", n_seeds=3).adaptive
    changes = means(results, "ablation").assign(**{s: means(results, s).adaptive for s in ("noise", "missing")})
    changes = changes.sub(whole, axis=0)
    show(pd.DataFrame({"mean change": changes.mean(), "worst change": changes.min()}))
    print("Worst on:", changes.idxmin().to_dict())

    timed = results[(results.method == "adaptive") & results.study.isin(["10%", "noisy_mnist"]) & (results.seed == 0)]
    print(timed.drop(columns=["method", "seed"]).to_string(index=False))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("studies", nargs="*", help=f"all by default: {' '.join(STUDIES)}".replace("%", "%%"))
    parser.add_argument("--methods", nargs="*", help="all by default; none only prints the tables")
    parser.add_argument("--quick", action="store_true", help="try each variant on a few digits, and store nothing")
    arguments = parser.parse_args()
    if arguments.quick:
        toy = load_dataset("digits").take(np.arange(200))
        for name, method in (ADAPTIVE | ABLATIONS).items():
            print(name, score(method(), with_missing_views(with_noise_view(toy.views)), toy.y, 0.3, seed=0))
    for name in [] if arguments.quick else arguments.studies or STUDIES:
        run(name, arguments.methods)
    show_tables(pd.read_csv(RESULTS))
