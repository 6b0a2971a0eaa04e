"""One trial: fit on what the method may see, then score on the test rows. `fit_visible` never gets a test label."""

import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import psutil
from sklearn.decomposition import TruncatedSVD

from mvrl.core.cache import SharedWork
from mvrl.core.checks import NotApplicable
from mvrl.core.matrices import dense
from mvrl.data.labels import group_numbers
from mvrl.data.multiview import MultiViewData
from mvrl.data.splits import Split
from mvrl.data.views import check_matrix, present_rows
from mvrl.evaluation.embedding import agreement, clustering_scores, joint_embedding, k_means, probe_predictions
from mvrl.evaluation.measures import column, headline
from mvrl.experiment.config import Config
from mvrl.experiment.protocol import Problem, problem_of
from mvrl.experiment.store import Arrays, Record
from mvrl.experiment.trial import Trial
from mvrl.preprocessing.scalers import Scaler
from mvrl.tasks import task_named

SAMPLE_ROWS, SAMPLE_DIMENSIONS = 1_000, 50
MEMORY_SAMPLE_SECONDS = 0.02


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


@dataclass
class Outcome:
    """A trial's record, its epochs, the arrays that are stored beside it by their folder, and its model."""

    record: Record
    history: list[dict[str, float]] = field(default_factory=list)
    arrays: dict[str, Arrays | None] = field(default_factory=dict)
    estimator: Any = None


def run_trial(trial: Trial, data: MultiViewData, tuned: Config, work: SharedWork) -> Outcome:
    """`tuned` are the values that tuning chose."""
    problem = problem_of(trial, data)
    with _peak_memory() as memory:
        fitted = fit_visible(trial.estimator(tuned), problem, work)
    test, sample, clusters = problem.split.test, None, None
    truth = data.y[test]
    scores = prediction_scores(fitted, test, truth, data.task)
    if fitted.embeddings and task_named(data.task).has_classes:
        clusters = _clusters(fitted, problem, len(np.unique(truth)), trial.seed)
        scores |= clustering_scores(fitted.embeddings[0][test], truth, trial.seed) | agreement(truth, clusters)
        sample = _sample(problem, fitted.embeddings[0], data.y) if trial.keep_sample else None
    if fitted.outputs is None and clusters is None:
        raise NotApplicable("It gives neither predictions nor an embedding here, so there is nothing to score.")
    history = _history(fitted.estimator)
    details = {"epochs": len(history) if hasattr(fitted.estimator, "history_") else None}
    details |= memory | _network(fitted.estimator) | _sizes(data, problem.split)
    record = trial.record("ok", tuned, scores=scores | fitted.scores, **details)
    arrays = {
        "predictions": _predictions(data, test, fitted, clusters),
        "histories": _table(history),
        "samples": sample,
    }
    return Outcome(record, history, arrays, fitted.estimator)


def failure(trial: Trial, tuned: Config, error: BaseException) -> Record:
    """The record of a trial that raised: skipped if the method cannot apply, else failed."""
    kind = type(error).__name__
    if isinstance(error, NotApplicable):
        return trial.record("skipped", tuned, error=str(error), error_kind=kind)
    message = str(error) if isinstance(error, ValueError) else f"{kind}: {error}"
    stack = "".join(traceback.format_exception(error))
    return trial.record("failed", tuned, error=message, error_kind=kind, traceback=stack)


def fit_visible(estimator: Any, problem: Problem, work: SharedWork) -> Fitted:
    """A method that leaves `n_clusters` open is given the number of classes."""
    data, split, seen = problem.data, problem.split, ~problem.withheld
    has_classes = task_named(data.task).has_classes
    if has_classes and estimator.get_params().get("n_clusters", "not taken") is None:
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
    can_probe = embeddings and has_classes and len(split.train)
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


def _clusters(fitted: Fitted, problem: Problem, n_clusters: int, seed: int) -> np.ndarray:
    """The test rows' clusters: the method's own if it made the true number, else k-means on all its embeddings."""
    own = getattr(fitted.estimator, "labels_", [])
    if len(own) == len(problem.withheld) and len(np.unique(own)) == n_clusters:
        return np.asarray(own)[problem.split.test]
    return k_means(
        joint_embedding([embedding[problem.split.test] for embedding in fitted.embeddings]), n_clusters, seed
    )


def _sizes(data: MultiViewData, split: Split) -> Record:
    """What a report needs to judge a score: the parts' sizes, the independent groups and the class priors."""
    sizes: Record = {f"n_{part}": len(rows) for part, rows in split._asdict().items()}
    sizes["n_test_groups"] = len(np.unique(group_numbers(data.groups, len(data.y))[split.test]))
    return sizes | task_named(data.task).imbalance(data.y[split.test])


def _sample(problem: Problem, embedding: np.ndarray, y: np.ndarray) -> Arrays | None:
    embedded = problem.split.test[~np.isnan(embedding[problem.split.test, 0])]
    rows = np.sort(np.random.default_rng(0).permutation(embedded)[:SAMPLE_ROWS])
    if len(rows) < 2:
        return None
    raw = check_matrix(problem.data.views[0][rows], np.float32)
    inputs = Scaler.fit(raw, "auto").transform(raw, present_rows(raw))
    if min(inputs.shape) > SAMPLE_DIMENSIONS:
        inputs = TruncatedSVD(SAMPLE_DIMENSIONS, random_state=0).fit_transform(inputs)
    points = {"inputs": dense(inputs), "embedding": embedding[rows].astype(np.float32)}
    return points | {"labels": y[rows], "classes": np.array(problem.data.classes, dtype=str)}


def _predictions(data: MultiViewData, test: np.ndarray, fitted: Fitted, clusters: np.ndarray | None) -> Arrays:
    """The test rows as they are stored. `score_NAME` is each row's part in the score NAME, for the paired tests."""
    task, truth = task_named(data.task), data.y[test]
    arrays = {"row": test, "truth": truth, "classes": np.array(data.classes, dtype=str)}
    if data.groups is not None:
        arrays["group"] = group_numbers(data.groups, len(data.y))[test]
    if clusters is not None:
        arrays |= {"cluster": clusters, "prediction": clusters}
    if (outputs := fitted.outputs) is not None:
        arrays["prediction"] = task.predictions(outputs[test], np.arange(len(data.classes)))
        arrays[f"score_{headline(data.task)}"] = task.row_scores(truth, outputs[test]).astype(np.float32)
        arrays |= task.stored_outputs(outputs[test])
    if fitted.probed is not None:
        arrays["score_accuracy"] = fitted.probed[test] == truth
    return {name: _narrowed(array) for name, array in arrays.items()}


def _narrowed(array: np.ndarray) -> np.ndarray:
    fits_unsigned = array.dtype.kind == "i" and array.min() >= 0
    return array.astype(np.min_scalar_type(array.max())) if fits_unsigned else array


def _history(estimator: Any) -> list[dict[str, float]]:
    """A user's method may keep something else under this name."""
    epochs = [epoch for epoch in getattr(estimator, "history_", []) if isinstance(epoch, dict)]
    return [{str(name): float(value) for name, value in epoch.items() if isinstance(value, Real)} for epoch in epochs]


def _table(history: list[dict[str, float]]) -> Arrays | None:
    names = list(dict.fromkeys(name for epoch in history for name in epoch))
    values = [[epoch.get(name, np.nan) for name in names] for epoch in history]
    return {"names": np.array(names), "values": np.array(values)} if names else None


def _network(estimator: Any) -> Record:
    """The device, and the number of parameters if the method is a network or keeps some."""
    if not (torch := sys.modules.get("torch")):
        return {"device": "cpu"}
    own = torch.nn.ModuleList(value for value in vars(estimator).values() if isinstance(value, torch.nn.Module))
    network = estimator.to_module() if hasattr(estimator, "to_module") else own
    device = estimator._device() if hasattr(estimator, "_device") else "cpu"
    return {
        "device": device if device == "cpu" else torch.cuda.get_device_name(device),
        "n_parameters": sum(parameter.numel() for parameter in network.parameters()) or None,
    }


@contextmanager
def _peak_memory() -> Iterator[Record]:
    """Fill in the most memory that the process held during the block. The system knows only that of its whole life."""
    process, over, peaks = psutil.Process(), threading.Event(), dict[str, float]()
    before = process.memory_info().rss

    def sample() -> None:
        if (held := process.memory_info().rss) / 1e6 > peaks.get("peak_memory_mb", 0):
            peaks.update(peak_memory_mb=round(held / 1e6, 1), added_memory_mb=round(max(0, held - before) / 1e6, 1))

    def watch() -> None:
        while not over.wait(MEMORY_SAMPLE_SECONDS):
            sample()

    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if cuda and cuda.is_initialized():
        cuda.reset_peak_memory_stats()
    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield peaks
    finally:
        over.set()
        watcher.join()
    sample()
    if cuda and cuda.is_initialized():
        peaks["peak_gpu_memory_mb"] = round(cuda.max_memory_allocated() / 1e6, 1)
