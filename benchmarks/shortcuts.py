"""How often a study finds a planted shortcut, raises a false alarm, and says rightly what a view adds.

`python benchmarks/shortcuts.py [--runs N] [--method NAME] [--quick] [WORD ...]` runs the cases that have any such word.
A study has two views of 20 normal columns, and 120 labelled rows, or 200 for the views. It fits no baselines.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

import mvrl
from mvrl.evaluation.assessment import Assessment
from mvrl.evaluation.cross_validation import Ablation, cross_validate, make_folds
from mvrl.evaluation.shortcuts import find_shortcuts
from mvrl.methods.registry import method_named

N_ROWS, WIDTH = 120, 20
TASKS = ("classification", "regression", "survival")


class Simulation:
    """Noise in two views, and a target that follows `cause`: -1 or 1 for classes, and normal otherwise."""

    def __init__(self, task, seed, n_rows=N_ROWS):
        self.task, self.rng = task, np.random.default_rng(seed)
        self.cause = self.rng.normal(size=n_rows)
        if task == "classification":
            self.cause = np.where(self.cause > np.median(self.cause), 1.0, -1.0)
        self.views = {name: self.rng.normal(size=(n_rows, WIDTH)) for name in "ab"}
        self.covariates = {"site": self.rng.choice(list("wxyz"), n_rows), "age": self.rng.normal(60, 10, n_rows)}
        self.row_order, self.is_sorted = None, False

    def signal(self, strength=0.4, views="ab"):
        """In three columns of each view."""
        for name in views:
            self.views[name][:, :3] += strength * self.cause[:, None]
        return self

    def plate(self, agreement, offset=1.0):
        """Plate B holds this share of the high targets, and the rest of the low ones."""
        on_b = (self.cause > 0) == (self.rng.random(len(self.cause)) < agreement)
        for view in self.views.values():
            view += offset * on_b[:, None]
        self.covariates["plate"] = np.where(on_b, "B", "A")
        return self

    def dated(self):
        """Only the day is recorded, and plate B came after plate A."""
        self.covariates["day"] = (self.covariates.pop("plate") == "B") + self.rng.random(len(self.cause))
        return self

    def day(self):
        """The day of measurement goes with the target, and the features drift with it."""
        self.covariates["day"] = self.cause + self.rng.normal(0, 0.7, len(self.cause))
        self.views["a"] += 0.7 * self.covariates["day"][:, None]
        return self

    def sorted(self):
        """The file is sorted by its first column of labels."""
        self.is_sorted = True
        return self

    def drift(self):
        """The low targets come first in the file, or mostly so, and the features drift along it."""
        blur = 1e-3 if self.task == "classification" else 0.5
        self.row_order = self.rng.normal(self.cause, blur).argsort().argsort()
        self.views["a"] += 3 * self.row_order[:, None] / len(self.cause)
        return self

    def lacking(self, agreement):
        self.views["b"][(self.cause > 0) != (self.rng.random(len(self.cause)) < agreement)] = np.nan
        return self

    def copy(self):
        """A column that holds the target, with one typo."""
        self.views["a"][:, -1] = self.cause
        self.views["a"][0, -1] *= -1
        return self

    def needs_both(self, combine):
        first, second = self.rng.normal(size=(2, len(self.cause)))
        self.views["a"][:, :8] += 2 * first[:, None]
        self.views["b"][:, :8] += 2 * second[:, None]
        self.cause = combine(first, second)
        return self

    def data(self):
        times = np.exp(self.rng.normal(-self.cause, 0.2))
        ends = np.exp(self.rng.normal(1, 1, len(times)))
        targets = {
            "classification": (self.cause > 0).astype(int),
            "regression": self.cause,
            "survival": np.column_stack([np.minimum(times, ends), times < ends]),
        }
        classes = ["low", "high"] * (self.task == "classification")
        data = mvrl.MultiViewData(self.views, y=targets[self.task], classes=classes, task=self.task)
        if self.is_sorted:
            self.row_order = data.y.reshape(len(data), -1)[:, 0].argsort(kind="stable").argsort()
        return replace(data, covariates=pd.DataFrame(self.covariates), row_order=self.row_order)


# The name of the shortcut to find, or None where any alarm is false.
SHORTCUTS = {
    "clean: noise": (None, lambda study: study),
    "clean: signal": (None, lambda study: study.signal()),
    "clean: three strong markers": (None, lambda study: study.signal(1.5, "a")),
    "clean: signal, an unrelated plate": (None, lambda study: study.signal().plate(0.5)),
    "clean: signal, a confounded plate": (None, lambda study: study.signal(0.6).plate(0.85)),
    "clean: signal, a related covariate": (None, lambda study: study.signal().plate(0.9, offset=0)),
    "clean: signal, a sorted file": (None, lambda study: study.signal().sorted()),
    "clean: signal, missing at random": (None, lambda study: study.signal().lacking(0.5)),
    "planted: a confounded plate": ("plate", lambda study: study.plate(0.85)),
    "planted: a plate for each outcome": ("plate", lambda study: study.plate(1)),
    "planted: a step by day": ("day", lambda study: study.plate(0.85).dated()),
    "planted: a drift by day": ("day", lambda study: study.day()),
    "planted: a drift in a sorted file": ("row order", lambda study: study.drift()),
    "planted: a copy with a typo": (f"column {WIDTH}", lambda study: study.copy()),
}
VIEWS = {
    "views: one is noise": ("b", lambda study: study.signal(0.6, "a")),
    "views: the outcome is their sum": ("ab", lambda study: study.needs_both(np.add)),
    "views: the outcome is their product": ("ab", lambda study: study.needs_both(np.multiply)),
}


def cross_validated(data, method, seed):
    model, folds = method_named(method, seed).set_params(task=data.task), make_folds(data, 5, seed)
    return Ablation(model, data, cross_validate(model, data, folds))


def shortcut_run(planted, data, method, seed):
    shortcuts = find_shortcuts(cross_validated(data, method, seed))
    found = [each.name for each in shortcuts if each.found]
    if not planted:
        return {"false alarm": bool(found)}
    features = mvrl.feature_importance(data, confounders=[each.confounder for each in shortcuts if each.confounder])
    return {"found": planted in found, "other features reliable": features.query("feature != @planted").reliable.any()}


def view_run(asked, data, method, seed):
    outcomes = Assessment(method, 5, view_values=cross_validated(data, method, seed).view_values()).view_verdicts()
    return {"said to help": all(outcomes[view] == "beats" for view in asked)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--method", default="concatenation")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    for cases, run, n_rows in ((SHORTCUTS, shortcut_run, N_ROWS), (VIEWS, view_run, 200)):
        for name, (truth, build) in cases.items():
            for task in TASKS[:1] if options.quick else TASKS:
                if any(word in f"{name}, {task}" for word in options.words):
                    seeds = range(1 if options.quick else options.runs)
                    runs = [
                        run(truth, build(Simulation(task, seed, n_rows)).data(), options.method, seed) for seed in seeds
                    ]
                    shares = ", ".join(f"{key} {share:.0%}" for key, share in pd.DataFrame(runs).mean().items())
                    print(f"{name}, {task}: {shares}", flush=True)
