"""One trial: fit on what the method may see, then score on the test rows."""

import sys
import traceback
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from sklearn.decomposition import TruncatedSVD

from mvrl.core.cache import SharedWork
from mvrl.core.checks import NotApplicable
from mvrl.core.matrices import dense
from mvrl.data.groups import group_numbers
from mvrl.data.multiview import MultiViewData
from mvrl.data.presence import present_rows
from mvrl.data.splits import Split
from mvrl.data.views import check_views
from mvrl.evaluation.embedding import agreement, clustering_scores, joint_embedding, k_means
from mvrl.experiment.building import Config
from mvrl.experiment.fitting import Fitted, fit_visible, prediction_scores
from mvrl.experiment.predictions import packed_predictions
from mvrl.experiment.problem import Problem, problem_of
from mvrl.experiment.spec import Trial
from mvrl.experiment.store import Arrays, Record
from mvrl.preprocessing.scalers import Scaler

SAMPLE_ROWS, SAMPLE_DIMENSIONS = 1_000, 50


@dataclass
class Outcome:
    """A trial's record, its epochs, and the arrays that are stored beside it."""

    record: Record
    history: list[dict[str, float]] = field(default_factory=list)
    sample: Arrays | None = None
    predictions: Arrays | None = None


def run_trial(trial: Trial, data: MultiViewData, settings: Config, work: SharedWork) -> Outcome:
    """`settings` are those that tuning chose."""
    problem = problem_of(trial, data)
    fitted = fit_visible(trial.estimator(settings), problem, work)
    test, sample, clusters = problem.split.test, None, None
    truth = data.y[test]
    scores = prediction_scores(fitted, test, truth, data.task)
    if fitted.embeddings and data.classes:
        clusters = _clusters(fitted, problem, len(np.unique(truth)), trial.seed)
        scores |= clustering_scores(fitted.embeddings[0][test], truth, trial.seed) | agreement(truth, clusters)
        sample = _sample(problem, fitted.embeddings[0], data.y) if trial.keep_sample else None
    if fitted.outputs is None and clusters is None:
        raise NotApplicable("It gives neither predictions nor an embedding here, so there is nothing to score.")
    details = {"device": _device(fitted.estimator)} | _sizes(data, problem.split)
    record = trial.record("ok", settings, scores=scores | fitted.scores, **details)
    predictions = packed_predictions(data, test, fitted.outputs, fitted.probed, clusters)
    return Outcome(record, _history(fitted.estimator), sample, predictions)


def failure(trial: Trial, settings: Config, error: BaseException) -> Record:
    """The record of a trial that raised: skipped if the method cannot apply, else failed."""
    if isinstance(error, NotApplicable):
        return trial.record("skipped", settings, error=str(error))
    message = str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
    return trial.record("failed", settings, error=message, traceback="".join(traceback.format_exception(error)))


def _clusters(fitted: Fitted, problem: Problem, n_clusters: int, seed: int) -> np.ndarray:
    """The test rows' clusters: the method's own if it made the true number, else k-means on all its embeddings."""
    own = getattr(fitted.estimator, "labels_", [])
    if len(own) == len(problem.withheld) and len(np.unique(own)) == n_clusters:
        return np.asarray(own)[problem.split.test]
    return k_means(
        joint_embedding([embedding[problem.split.test] for embedding in fitted.embeddings]), n_clusters, seed
    )


def _sizes(data: MultiViewData, split: Split) -> Record:
    """What a report needs to judge a score: the parts' sizes, the independent groups and the classes' shares."""
    sizes: Record = {f"n_{part}": len(rows) for part, rows in split._asdict().items()}
    sizes["n_test_groups"] = len(np.unique(group_numbers(data.groups, len(data.y))[split.test]))
    if data.classes:
        shares = np.unique(data.y[split.test], return_counts=True)[1] / len(split.test)
        sizes["majority_share"] = float(shares.max())
        sizes["class_balance"] = float(len(shares) ** 2 / (1 / shares).sum())
    return sizes


def _sample(problem: Problem, embedding: np.ndarray, y: np.ndarray) -> Arrays | None:
    embedded = problem.split.test[~np.isnan(embedding[problem.split.test, 0])]
    rows = np.sort(np.random.default_rng(0).permutation(embedded)[:SAMPLE_ROWS])
    if len(rows) < 2:
        return None
    (raw,) = check_views([problem.data.views[0][rows]], np.float32)
    inputs = Scaler.fit(raw, "auto").transform(raw, present_rows(raw))
    if min(inputs.shape) > SAMPLE_DIMENSIONS:
        inputs = TruncatedSVD(SAMPLE_DIMENSIONS, random_state=0).fit_transform(inputs)
    points = {"inputs": dense(inputs), "embedding": embedding[rows].astype(np.float32)}
    return points | {"labels": y[rows], "classes": np.array(problem.data.classes, dtype=str)}


def _history(estimator: Any) -> list[dict[str, float]]:
    """A user's method may keep something else under this name."""
    epochs = [epoch for epoch in getattr(estimator, "history_", []) if isinstance(epoch, dict)]
    return [{str(name): float(value) for name, value in epoch.items() if isinstance(value, Real)} for epoch in epochs]


def _device(estimator: Any) -> str:
    torch = sys.modules.get("torch")
    on_gpu = torch and getattr(estimator, "accelerator", "cpu") != "cpu" and torch.cuda.is_available()
    return torch.cuda.get_device_name() if torch and on_gpu else "cpu"
