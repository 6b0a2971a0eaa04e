"""Feature importance and CCA's test where the truth is known, and two real studies: the tables of docs/features.md.

python benchmarks/features.py [power] [null] [real] [cost] [components] [--runs N] [--quick]
"""

import argparse
import os
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

import mvrl
from mvrl.evaluation.importance import feature_importance

TRUE = {f"column {number}" for number in range(1, 7)}  # of each view


def as_data(views, y, task="classification", groups=None):
    names, classes = [f"view {v + 1}" for v in range(len(views))], list("abcdefghij") * (task == "classification")
    return mvrl.MultiViewData(views, names, y, classes, list(map(str, range(len(y)))), task=task, groups=groups)


def target(rng, task, state):
    if task == "classification":
        return (state > 0).astype(int)
    if task == "regression":
        return np.exp(state)
    times, ends = rng.exponential(np.exp(-2 * state)), rng.exponential(3, len(state))
    return np.column_stack([np.minimum(times, ends), times < ends])


def sparse_case(rng, task="classification", n_labels=100, copies=False, widths=(2000, 1500)):
    """400 rows. Six columns of each view shift by 1.2 with the class, or by 0.6 with each standard deviation."""
    state = rng.choice([-1.0, 1.0], 400) if task == "classification" else rng.normal(size=400)
    views = [rng.normal(size=(400, width)) for width in widths]
    for view in views:
        view[:, :6] = 0.6 * state[:, None] + (view[:, :1] + 0.1 * view[:, :6] if copies else view[:, :6])
    y = target(rng, task, state)
    y[n_labels:] = -1 if task == "classification" else np.nan
    return as_data(views, y, task)


def plain_noise(rng, task="classification"):
    return as_data([rng.normal(size=(100, 500)) for _ in range(2)], target(rng, task, rng.normal(size=100)), task)


def rare_words(rng, groups=None):
    words = sp.csr_array(rng.poisson(0.5 / np.arange(1, 2001) ** 0.7, (300, 2000)))
    return as_data([words], rng.choice(4, 300, p=[0.8, 0.12, 0.05, 0.03]), groups=groups)


def measured_in_the_sick(rng):
    """A view, and single cells of another, are there mostly in the rare class."""
    y = (rng.random(300) < 0.1).astype(int)
    view, cells = rng.normal(size=(2, 300, 300))
    view[rng.random(300) > 0.1 + 0.8 * y] = np.nan
    cells[rng.random((300, 300)) > 0.1 + 0.8 * y[:, None]] = np.nan
    return as_data([view, cells], y)


def repeated_rows(rng, drift=0.0, own_noise=0.0, effect=0.0, ignore_groups=False):
    """40 groups of 1 to 12 rows. Each has its own level in every feature and in the target, and may drift."""
    sizes = rng.integers(1, 13, 40)
    groups = np.repeat(np.arange(40), sizes)
    moment = np.concatenate([np.linspace(-1, 1, size) for size in sizes])[:, None]
    level, slope = rng.normal(size=(2, 40, 501))[:, groups]
    columns = level + drift * slope * moment
    columns[:, 1:] += 0.5 * rng.normal(size=(len(groups), 500))
    state = columns[:, 0] + own_noise * rng.normal(size=len(groups))
    columns[:, 1:7] += effect * state[:, None]
    task = "regression" if drift or own_noise else "classification"
    return as_data([columns[:, 1:]], target(rng, task, state), task, None if ignore_groups else groups)


POWER = {
    "two classes": sparse_case,
    "two classes, the six near copies of each other": partial(sparse_case, copies=True),
    "values": partial(sparse_case, task="regression"),
    "survival, 200 labels": partial(sparse_case, task="survival", n_labels=200),
    "40 groups, a class for each": partial(repeated_rows, effect=1.2),
    "40 groups, a value for each row": partial(repeated_rows, own_noise=1, effect=0.6),
}
NULL = {
    "two classes": plain_noise,
    "values": partial(plain_noise, task="regression"),
    "survival": partial(plain_noise, task="survival"),
    "rare words, rare classes": rare_words,
    "missingness follows the class": measured_in_the_sick,
    "40 groups, a class for each": repeated_rows,
    "40 groups, a value for each row": partial(repeated_rows, own_noise=1),
    "rare words, rare classes, 100 groups": partial(rare_words, groups=np.arange(300) // 3),
    "40 groups that drift": partial(repeated_rows, drift=2),
    "40 groups, a class for each, groups not given": partial(repeated_rows, ignore_groups=True),
}


def power(runs):
    for name, draw in POWER.items():
        tallies = []
        for seed in range(runs // 4):
            features = feature_importance(draw(np.random.default_rng(seed)), seed)
            true, reliable = features.feature.isin(TRUE), features.reliable
            tallies.append([true[: true.sum()].sum(), (true & reliable).sum(), (~true & reliable).sum()])
        top, found, false = np.array(tallies).T
        print(
            f"{name}: of the top {true.sum()}, {top.mean():.1f} true (least {top.min()}, all but two in "
            f"{(top >= true.sum() - 2).mean():.0%}); reliable {found.mean():.1f} true, {false.mean():.2f} false"
        )


def null(runs):
    for name, draw in NULL.items():
        alarms = [feature_importance(draw(np.random.default_rng(seed)), seed).reliable.any() for seed in range(runs)]
        print(f"{name}: something is reliable in {sum(alarms)} of {runs}")


def real(runs):
    studies = Path(os.environ["MVRL_DATA"]) / "studies"
    for name in ("gdsc", "cite_pbmc"):
        data = mvrl.read_data(studies / name)
        features = feature_importance(data)
        print(f"{name}: {features.reliable.sum()} of {len(features)} are reliable")
        print(pd.concat([features.head(10), features[10:].groupby("view").head(5)]).round(2).to_string())
        shuffled = (replace(data, y=np.random.default_rng(seed).permutation(data.y)) for seed in range(runs // 10))
        alarms = [feature_importance(each).reliable.any() for each in shuffled]
        print(f"with shuffled labels, something is reliable in {sum(alarms)} of {len(alarms)}")
    data = mvrl.read_data(studies / "labor_onset", groups="extra/meta.csv", task="regression")
    women = pd.factorize(data.groups)[0]
    for groups in (data.groups, None):
        draws = (np.random.default_rng(seed).integers(2, size=len(women))[women] for seed in range(runs // 10))
        alarms = [feature_importance(as_data(data.views, y, groups=groups)).reliable.any() for y in draws]
        given = "not given" if groups is None else "given"
        print(f"labor_onset, a random class for each woman, groups {given}: {sum(alarms)} of {len(alarms)}")


def cost(runs):
    data = sparse_case(np.random.default_rng(0), widths=(12_000, 8_000))
    seconds = []
    for work in (feature_importance, mvrl.run_study):
        start = time.process_time()
        work(data)
        seconds.append(time.process_time() - start)
    own, whole = seconds
    print(f"at 20,000 features: {own:.1f} of the study's {whole:.1f} CPU seconds, which adds {own / (whole - own):.1%}")


def components(runs):
    """100 rows with one shared state. So the first component is real, and the second is not."""
    for width, ridge in ((5, 0), (30, 1), (300, 1)):
        rejections = np.zeros((2, 2), int)
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            state, noise = rng.normal(size=(100, 1)), rng.normal(size=(2, 100, width))
            for strength in (0, 1):
                views = list(noise + strength * state * (np.arange(width) < 2 * np.sqrt(width)))
                p_values = mvrl.CCA(2, ridge).fit(views).permutation_test(views, n_permutations=59, random_state=seed)
                rejections[strength] += p_values <= 0.05
        (noise_first, _), (first, second) = rejections
        print(f"{width} features, p <= 0.05 in {runs} runs: noise {noise_first}, first {first}, second {second}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (power, null, real, cost, components)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--quick", action="store_true", help="at toy size, on generated data")
    arguments = parser.parse_args()
    if arguments.quick:
        arguments.parts, arguments.runs = ["null", "components"], 1
    for part in arguments.parts or parts:
        parts[part](arguments.runs)
