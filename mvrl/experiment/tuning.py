"""Hyperparameter search on validation rows. Candidates are stored like trials, so tuning resumes and is shared."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from sklearn.model_selection import ParameterGrid

from mvrl.core.cache import SharedWork
from mvrl.core.checks import NotApplicable
from mvrl.data.multiview import MultiViewData
from mvrl.evaluation.measures import MEASURES, headline
from mvrl.experiment.config import Config, with_settings
from mvrl.experiment.protocol import Problem, problem_of
from mvrl.experiment.scoring import failure, fit_visible
from mvrl.experiment.store import Record, Store, is_short
from mvrl.experiment.trial import PAPERS_METRIC, Trial, Tuning, digest

ROUND = 4  # candidates that are proposed together, so that workers can share them
RANDOM_CANDIDATES = 8
DRAWS_PER_ROUND = 100  # some draws repeat a point, or differ only in hyperparameters that the others make idle

Score = tuple[float, float]  # the validation score that decides, and the one that breaks ties
UNFITTED = (-np.inf, -np.inf)


class Tuner:
    """Scores candidates into `store`. A failure is only remembered in this process: its cause may be the machine."""

    def __init__(self, store: Store, work: SharedWork) -> None:
        self.store, self.work = store, work
        self.failures: dict[str, Record] = {}

    def choose(self, trial: Trial, tuning: Tuning, data: MultiViewData) -> Config:
        """The candidate with the best validation score. The task's first metric breaks ties."""
        seed = trial.seed if tuning.seed is None else tuning.seed
        label_ratio = None if trial.label_ratio is None else tuning.label_ratio or trial.label_ratio
        base = replace(trial, tuning=None, seed=seed, label_ratio=label_ratio)  # whose validation rows choose
        problem = problem_of(base, data)
        if not len(problem.split.validation):
            raise ValueError("Tuning needs validation rows, and this split has none. Give tune=false.")
        metric, records = tuning.metric_for(data.task), list[Record]()

        def scores_of(points: list[Config]) -> list[Score]:
            candidates = [replace(base, method=with_settings(base.method, point)) for point in points]
            records.extend(scored := self._records(candidates, problem, metric))
            return [_validation_score(record, metric, headline(data.task)) for record in scored]

        best, _ = max(search(base, tuning, scores_of), key=lambda pair: pair[1])
        unfitted = [record for record in records if record["status"] != "ok"]
        if len(unfitted) == len(records):
            kind = NotApplicable if all(record["status"] == "skipped" for record in records) else ValueError
            raise kind(f"No candidate of the tuning could be fitted. The first said: {records[0]['error']}")
        if unfitted:
            count = f"{len(unfitted)} of {len(records)}"
            warnings.warn(f"Tuning could not fit {count} candidates: {unfitted[0]['error']}", stacklevel=1)
        return best

    def _records(self, candidates: list[Trial], problem: Problem, metric: str) -> list[Record]:
        """Score each new candidate under its lock: first those that no other worker holds, then the rest.

        The system frees the lock of a killed worker, and a waiting one takes its candidate over.
        """
        records = {candidate.key: self._known(candidate, metric) for candidate in candidates}
        for timeout, candidate in product((0, -1), candidates):
            if not records[candidate.key]:
                with suppress(Timeout), FileLock(self.store.folder / ".locks" / candidate.key, timeout=timeout):
                    records[candidate.key] = self._known(candidate, metric) or self._score(candidate, problem)
        return [records[candidate.key] for candidate in candidates]

    def _score(self, candidate: Trial, problem: Problem) -> Record:
        try:
            with warnings.catch_warnings(action="ignore"):  # the chosen one will repeat its own
                scores = fit_visible(candidate.estimator(), problem, self.work).scores
        except ValueError as error:
            return self.failures.setdefault(candidate.key, failure(candidate, {}, error))
        self.store.write(record := candidate.record("ok", scores=scores))
        return record

    def _known(self, candidate: Trial, metric: str) -> Record:
        """Its record, or an empty one. A short record may be of a failure, and has two metrics only."""
        record = self.store.finished(candidate.key) or {}
        has_metric = not is_short(record) or metric in (PAPERS_METRIC, "fused_accuracy")
        if record.get("status") == "ok" and self.store.counts(record) and has_metric:
            return record
        return self.failures.get(candidate.key, {})


def search(base: Trial, tuning: Tuning, scores_of: Callable[[list[Config]], list[Score]]) -> list[tuple[Config, Score]]:
    """Score at most `budget` distinct points: the whole grid if it fits, else those that Optuna's TPE proposes.

    The proposals depend on the scores alone, so a resumed search, or another worker's, asks for the same points.
    """

    def identity(point: Config) -> str:
        return digest(base.hyperparameters(point))

    if len(grid := ParameterGrid(tuning.space)) <= tuning.budget:
        points = list({identity(point): point for point in grid}.values())
        return list(zip(points, scores_of(points)))

    study, scored = _new_study(base.hyperparameters(), tuning.space), dict[str, tuple[Config, Score]]()
    while size := min(ROUND, tuning.budget - len(scored)):
        proposed: dict[str, tuple[Config, Any]] = {}
        for _ in range(DRAWS_PER_ROUND):
            draw = study.ask()  # a repeat is left running, which steers the sampler away from it
            point = {
                key: values[draw.suggest_categorical(key, range(len(values)))] for key, values in tuning.space.items()
            }
            if (key := identity(point)) not in scored:
                proposed.setdefault(key, (point, draw))
            if len(proposed) == size:
                break
        if not proposed:
            break
        for (key, (point, draw)), score in zip(proposed.items(), scores_of([point for point, _ in proposed.values()])):
            study.tell(draw, score[0])
            scored[key] = (point, score)
    return list(scored.values())


def _new_study(configured: Config, space: dict[str, list[Any]]) -> Any:
    """Its first draw has the configured values, as far as they lie in the space."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=RANDOM_CANDIDATES, multivariate=True, constant_liar=True, seed=0
        )
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial(
        {key: values.index(configured[key]) for key, values in space.items() if configured.get(key) in values}
    )
    return study


def _validation_score(record: Record, metric: str, first_metric: str) -> Score:
    if record["status"] != "ok":
        return UNFITTED
    scores = record["scores"]
    if metric == PAPERS_METRIC and "validation_accuracy" not in scores:  # the method has no embedding
        metric = first_metric
    if f"validation_{metric}" not in scores:
        raise ValueError(f"The validation rows of this {record['task']} task give no {metric}. Change tuning.metric.")
    sign = 1 if MEASURES[metric].higher_is_better else -1
    return sign * scores[f"validation_{metric}"], scores.get(f"validation_{first_metric}", 0)
