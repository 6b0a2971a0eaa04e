"""Time `python -m mvrl.report` on 10,000 stored trials, with its plots and t-SNE.

    python benchmarks/report_speed.py [--quick]

The scores and samples are random: what is measured is the report, not a method.
"""

import itertools
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from mvrl.experiment.results import SCORES
from mvrl.experiment.store import Store
from mvrl.experiment.trial import digest

DATASETS = ("course", "ads12", "ads13", "ads23", "fox", "cnn", "noisy_mnist", "handwritten", "bbcsport", "citeseer")
METHODS = ("cca", "kcca", "dcca", "dccae", "mdnn", "pcca", "adaptive", "best_view", "concatenation", "spreading")
GRAPHS = [{"graph.k": k, "graph.sigma": sigma} for k in (1, 3, 5, 7, 9) for sigma in (0.01, 0.1, 1)]
CONFIGURATIONS = [(method, {}) for method in METHODS] + [("mvdgat", graph) for graph in GRAPHS]
LABEL_RATIOS = (0.02, 0.05, 0.1, 0.15)


def store_trials(folder: str, quick: bool) -> int:
    random, store = np.random.default_rng(0), Store(Path(folder))
    labels = random.integers(10, size=1000)
    sample = {
        "inputs": (random.normal(size=(1000, 50)) + 3 * np.eye(50)[labels]).astype(np.float32),
        "embedding": (random.normal(size=(1000, 10)) + 5 * np.eye(10)[labels]).astype(np.float32),
        "labels": labels,
        "classes": np.arange(10).astype(str),
    }
    grid = list(itertools.product(DATASETS, CONFIGURATIONS, LABEL_RATIOS, range(10)))[:: 1_001 if quick else 1]
    for dataset, (method, settings), label_ratio, seed in grid:
        config_id = digest([dataset, method, settings])
        record = {
            "key": digest([config_id, label_ratio, seed]),
            **{"config_id": config_id, "data_id": digest(dataset), "dataset": dataset, "method": method},
            **{"label_ratio": label_ratio, "seed": seed, "status": "ok", "tune": "none", "device": "cpu"},
            **{"variant": "", "tuned": "", "error": "", "versions": {}, "settings": settings},
            **{"majority_share": 0.1, "n_train": 900, "n_validation": 1000, "n_test": 8100},
            "scores": dict(zip(SCORES, random.uniform(0.6, 0.9, len(SCORES)).tolist())),
        }
        store.write(record, samples=sample if seed == 0 and label_ratio == LABEL_RATIOS[-1] else None)
    return len(grid)


def timed(*arguments: str) -> tuple[float, float]:
    """Seconds on the clock and on the processor for a fresh Python, start-up included."""

    def processor() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    clock_start, processor_start = time.perf_counter(), processor()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - clock_start, processor() - processor_start


def main(quick: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        print(f"{store_trials(folder, quick):,} trials")
        report = ("-m", "mvrl.report", f"results={folder}")
        steps = {
            "load_results alone": ("-c", "import sys, mvrl; mvrl.load_results(sys.argv[1])", folder),
            "report with tsne=0": (*report, "tsne=0"),
            "whole report": report,
        }
        for name, arguments in list(steps.items())[-1 if quick else 0 :]:
            clock, processor = timed(*arguments)
            print(f"{name:20} {clock:5.1f} s on the clock, {processor:5.1f} s of processor time")


if __name__ == "__main__":
    main("--quick" in sys.argv)
