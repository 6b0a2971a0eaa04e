"""Choose a method's settings on validation rows. Candidates are stored like trials, so tuning resumes and is shared."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from filelock import FileLock, Timeout

from mvrl.core.cache import SharedWork
from mvrl.core.checks import NotApplicable
from mvrl.evaluation.measures import MEASURES, headline
from mvrl.experiment.building import Config, with_settings
from mvrl.experiment.fitting import fit_visible
from mvrl.experiment.problem import Problem
from mvrl.experiment.search import Merit, search
from mvrl.experiment.spec import PAPERS_METRIC, Trial, Tuning
from mvrl.experiment.store import Record, Store, is_released
from mvrl.experiment.trial import failure

UNFITTED = (-np.inf, -np.inf)


def tuning_trial(trial: Trial, tuning: Tuning) -> Trial:
    """The trial whose validation rows choose the settings of `trial`."""
    seed = trial.seed if tuning.seed is None else tuning.seed
    label_ratio = None if trial.label_ratio is None else tuning.label_ratio or trial.label_ratio
    return replace(trial, tuning=None, seed=seed, label_ratio=label_ratio)


class Tuner:
    """Scores candidates into `store`. A failure is only remembered in this process: its cause may be the machine."""

    def __init__(self, store: Store, work: SharedWork) -> None:
        self.store, self.work = store, work
        self.failures: dict[str, Record] = {}

    def choose(self, base: Trial, tuning: Tuning, problem: Problem) -> Config:
        """The candidate with the best validation score. The task's first metric breaks ties."""
        if not len(problem.split.validation):
            raise ValueError("Tuning needs validation rows, and this split has none. Give tune=false.")
        metric, records = tuning.metric_for(problem.data.task), list[Record]()

        def merits_of(points: list[Config]) -> list[Merit]:
            candidates = [replace(base, method=with_settings(base.method, point)) for point in points]
            for candidate in self._claimed(candidates, metric):
                self._score(candidate, problem)
            records.extend(self._known(candidate, metric) or {} for candidate in candidates)
            return [_merit(record, metric, headline(problem.data.task)) for record in records[-len(points) :]]

        best, _ = max(search(base, tuning, merits_of), key=lambda pair: pair[1])
        unfitted = [record for record in records if record["status"] != "ok"]
        if len(unfitted) == len(records):
            kind = NotApplicable if all(record["status"] == "skipped" for record in records) else ValueError
            raise kind(f"No candidate of the tuning could be fitted. The first said: {records[0]['error']}")
        if unfitted:
            count = f"{len(unfitted)} of {len(records)}"
            warnings.warn(f"Tuning could not fit {count} candidates: {unfitted[0]['error']}", stacklevel=1)
        return best

    def _score(self, candidate: Trial, problem: Problem) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):  # the chosen one will repeat its own
                scores = fit_visible(candidate.estimator(), problem, self.work).scores
        except ValueError as error:
            self.failures[candidate.key] = failure(candidate, {}, error)
        else:
            self.store.write(candidate.record("ok", scores=scores))

    def _known(self, candidate: Trial, metric: str) -> Record | None:
        """The first release stored failures too, and scored two metrics only."""
        record = self.store.finished(candidate.key)
        if record and record["status"] == "ok":
            lacks_metric = is_released(record) and metric not in (PAPERS_METRIC, "fused_accuracy")
            if not lacks_metric:
                return record
        return self.failures.get(candidate.key)

    def _claimed(self, candidates: list[Trial], metric: str) -> Iterator[Trial]:
        """Yield each unscored candidate under its lock: first those that no other worker holds, then the rest.

        The system frees the lock of a killed worker, and a waiting one takes its candidate over.
        """
        for timeout in (0, -1):
            for candidate in candidates:
                if self._known(candidate, metric):
                    continue
                try:
                    with FileLock(self.store.folder / ".locks" / candidate.key, timeout=timeout):
                        if not self._known(candidate, metric):
                            yield candidate
                except Timeout:
                    continue


def _merit(record: Record, metric: str, first_metric: str) -> Merit:
    if record["status"] != "ok":
        return UNFITTED
    scores = record["scores"]
    if metric == PAPERS_METRIC and "validation_accuracy" not in scores:  # the method has no embedding
        metric = first_metric
    if f"validation_{metric}" not in scores:
        raise ValueError(f"The validation rows of this {record['task']} task give no {metric}. Change tuning.metric.")
    sign = 1 if MEASURES[metric].higher_is_better else -1
    return sign * scores[f"validation_{metric}"], scores.get(f"validation_{first_metric}", 0)
