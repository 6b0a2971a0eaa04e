"""How often a study's paired test calls two equally good methods different, and how often it finds a real gap.

Each method is a linear fit to one of two views. The views carry equal signal, or the second carries less.
"""

import sys
from dataclasses import replace

import numpy as np

from mvrl import MultiViewData
from mvrl.evaluation.cross_validation import make_folds
from mvrl.evaluation.scored import Scored
from mvrl.evaluation.significance import ALPHA
from mvrl.tasks import task_named

N_RUNS = 2 if "--quick" in sys.argv else 1_000
N_COLUMNS, N_FOLDS = 10, 5
SIZES = ((30, 1), (100, 1), (300, 1), (30, 5))  # groups, and rows in each


def draw(task, n_groups, size, strengths, rng):
    groups = np.repeat(np.arange(n_groups), size)
    cause = (
        rng.permutation(np.arange(n_groups) % 2 * 2.0 - 1) if task == "classification" else rng.normal(size=n_groups)
    )
    shape = (n_groups, N_COLUMNS)
    views = [rng.normal(strength * cause[:, None], size=shape)[groups] for strength in strengths]
    views = [view + rng.normal(0, 0.3, view.shape) for view in views]
    targets = {
        "classification": (cause > 0).astype(int),
        "regression": cause,
        "survival": np.column_stack([np.exp(-cause), rng.random(n_groups) < 0.7]),
    }
    data = MultiViewData(views, ["a", "b"], targets[task][groups], [], list(map(str, range(len(groups)))), task=task)
    return replace(data, groups=groups), cause[groups]


def cross_validated(data, view, cause, folds):
    values = []
    for fold in folds:
        others = np.delete(view, fold, axis=0)
        gram = others.T @ others + 10 * np.eye(N_COLUMNS)
        values.append(view[fold] @ np.linalg.solve(gram, others.T @ np.delete(cause, fold)))
    rows, values, task = np.concatenate(folds), np.concatenate(values), task_named(data.task)
    outputs = np.column_stack([-values, values]) if task.has_classes else values[:, None]
    numbers = np.repeat(np.arange(len(folds)), list(map(len, folds)))
    return Scored(task, rows, data.y[rows], outputs, data.groups[rows], numbers)


def share_called_different(task, n_groups, size, strengths):
    leads, p_values = [], []
    for seed in range(N_RUNS):
        data, cause = draw(task, n_groups, size, strengths, np.random.default_rng(seed))
        folds = make_folds(data, N_FOLDS, seed)
        difference = Scored.lead_over(*(cross_validated(data, view, cause, folds) for view in data.views))
        leads.append(difference.lead)
        p_values.append(difference.p_value)
    return np.mean(np.array(p_values) < ALPHA), np.mean(leads)


if __name__ == "__main__":
    for task in ("classification", "regression", "survival"):
        for n_groups, size in SIZES:
            false = [share_called_different(task, n_groups, size, (both, both))[0] for both in (0, 0.3)]
            found, gap = share_called_different(task, n_groups, size, (0.5, 0.2))
            print(
                f"{task}, {n_groups} groups of {size}: called different in {false[0]:.1%} with no signal and "
                f"{false[1]:.1%} with equal signal; a gap of {gap:.2f} found in {found:.0%}",
                flush=True,
            )
