"""Fit a trial's method and score it on the validation rows. No test label comes here."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from mvrl.core.cache import SharedWork
from mvrl.core.checks import NotApplicable
from mvrl.evaluation.embedding import probe_predictions
from mvrl.evaluation.measures import column
from mvrl.experiment.problem import Problem
from mvrl.tasks import task_named


@dataclass
class Fitted:
    """A fit, and what it gives for every row of the data.

    `outputs` is None without labels, and has a column for each of the data's classes. `probed` holds the classes that
    the paper's SVM reads from view 1's embedding. `scores` are the time and the validation scores.
    """

    estimator: Any
    embeddings: list[np.ndarray]
    outputs: np.ndarray | None
    probed: np.ndarray | None
    scores: dict[str, float]


@cache
def warm_up(method: type, accelerator: str = "auto") -> None:
    """Import and compile what one of our methods needs on its device, so that no trial's `seconds` include that."""
    if method.__module__.startswith("mvrl."):
        estimator = method()
        wanted = {"max_epochs": 1, "accelerator": accelerator}
        estimator.set_params(**{name: wanted[name] for name in wanted.keys() & estimator.get_params()})
        with suppress(ValueError):  # the trial itself will say what is wrong
            estimator.fit([np.random.default_rng(0).normal(size=(20, 3)), np.eye(20)], np.arange(20) % 2)


def require_task(estimator: Any, task: str) -> None:
    """Raise NotApplicable unless the estimator is set to serve the data's task."""
    name = type(estimator).__name__
    if estimator.needs_classes and not task_named(task).has_classes:
        raise NotApplicable(f"{name} needs classes, so it cannot serve task={task}.")
    if estimator.task != task:
        raise NotApplicable(f"{name} serves {estimator.task} only. To serve {task}, its constructor must take `task`.")


def fit_visible(estimator: Any, problem: Problem, work: SharedWork) -> Fitted:
    """A method that leaves `n_clusters` open is given the number of classes."""
    data, split, seen = problem.data, problem.split, ~problem.withheld
    if data.classes and estimator.get_params().get("n_clusters", "not taken") is None:
        estimator.set_params(n_clusters=len(data.classes))
    given = data if seen.all() else data.take(np.flatnonzero(seen))
    validation = split.visible(data.y)[1][seen]
    start = work.clock()
    with work.active():
        estimator.fit(given, given.y, validation)
    scores = {"seconds": work.clock() - start}

    outputs, embeddings = _for_every_row(estimator, problem)
    if embeddings and not np.isfinite(embeddings[0]).all(axis=1).any():
        raise ValueError("The fit diverged: its embedding is not finite.")
    if outputs is not None and not np.isfinite(outputs).all():
        raise ValueError("The fit diverged: its predictions are not finite.")
    can_probe = embeddings and data.classes and len(split.train)
    probed = probe_predictions(embeddings[0], data.y, split, seen) if can_probe else None
    fitted = Fitted(estimator, embeddings, outputs, probed, scores)
    if len(split.validation):
        on_validation = prediction_scores(fitted, split.validation, data.y[split.validation], data.task)
        scores |= {f"validation_{name}": score for name, score in on_validation.items()}
    return fitted


def prediction_scores(fitted: Fitted, rows: np.ndarray, truth: np.ndarray, task: str) -> dict[str, float]:
    """The scores, by column, that these rows can show."""
    scores = {} if fitted.outputs is None else task_named(task).scores(truth, fitted.outputs[rows])
    scores = {column(name): score for name, score in scores.items() if np.isfinite(score)}
    return scores if fitted.probed is None else scores | {"accuracy": float((fitted.probed[rows] == truth).mean())}


def _for_every_row(estimator: Any, problem: Problem) -> tuple[np.ndarray | None, list[np.ndarray]]:
    """The outputs and embeddings of the fitted rows, and of the withheld ones as new rows."""
    data, withheld = problem.data, problem.withheld
    outputs, embeddings = getattr(estimator, "outputs_", None), getattr(estimator, "embeddings_", [])
    if withheld.any():
        new = data.take(withheld)
        data_order = withheld.argsort(kind="stable").argsort()
        if outputs is not None:
            outputs = np.vstack([outputs, estimator.outputs(new)])[data_order]
        if embeddings:
            embeddings = [np.vstack(pair)[data_order] for pair in zip(embeddings, estimator.transform(new))]
    if outputs is not None:
        outputs = task_named(data.task).for_all_classes(outputs, estimator.classes_, len(data.classes))
    return outputs, embeddings
