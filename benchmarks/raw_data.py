"""What embeddings and the scaling of counts gain on real studies. It prints the figures of docs/your-data.md.

python benchmarks/raw_data.py STUDIES [counts] [text] [pictures]

STUDIES has a folder for each study. For seeds 0 to 4, 100 random rows keep their labels, and the others are scored.
"""

import argparse
import contextlib
import io
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import mvrl
from mvrl.data.labels import hidden
from mvrl.tasks import task_named

SEEDS, N_LABELS = range(5), 100


def read(folder, **options):
    with contextlib.redirect_stdout(io.StringIO()):
        return mvrl.read_data(folder, **options)


def report(title, data, metric, seeds=SEEDS, **settings):
    scores, task = [], task_named(data.task)
    for seed in seeds:
        unseen = np.random.default_rng(seed).permutation(np.flatnonzero(data.labelled))[N_LABELS:]
        model = mvrl.AdaptiveFusion(task=data.task, **settings).fit(data, hidden(data.y, unseen))
        scores.append(
            task.metrics[metric].compute(*task.paired(data.y[unseen], model.outputs_[unseen], model.classes_))
        )
    print(f"{title}: {metric} {np.mean(scores):.3f}, by seed {np.round(scores, 3)}", flush=True)


def not_as_counts(data):
    return replace(data, views={name: replace(view, counts=False) for name, view in data.raw.items()})


def quick():
    rng, y = np.random.default_rng(0), np.arange(150) % 2
    cells = pd.DataFrame(rng.poisson(0.5 + 9 * np.outer(y, np.arange(100) < 5))).add_prefix("gene")
    data = mvrl.MultiViewData({"rna": cells}, y=y, classes=["B", "T"])
    report("simulated, log only", not_as_counts(data), "accuracy", seeds=[0])
    report("simulated, depth and log", data, "accuracy", seeds=[0])


def counts(studies):
    for name in ("cite_pbmc", "multiome_cortex"):
        data = read(studies / name)
        report(f"{name}, standardised", data, "accuracy", scale="standard")
        report(f"{name}, log only", not_as_counts(data), "accuracy")
        report(f"{name}, depth and log", data, "accuracy")


def text(studies):
    report("clothing, words", read(studies / "clothing", text_encoder="none"), "auc")
    report("clothing, words and embedding", read(studies / "clothing"), "auc")


def pictures(studies):
    rooms = ["bathroom", "bedroom", "frontal", "kitchen"]
    for title, views in {"table": ["table"], "photos": rooms, "photos and table": None}.items():
        data = read(studies / "houses", views=views, task="regression")
        report(f"houses, {title}", replace(data, y=np.log(data.y)), "r2")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (counts, text, pictures)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", type=Path, nargs="?")
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--quick", action="store_true", help="run on a small simulated study")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.quick:
        quick()
    elif arguments.studies is None:
        parser.error("give STUDIES, or --quick")
    else:
        for name in arguments.parts:
            parts[name](arguments.studies)
