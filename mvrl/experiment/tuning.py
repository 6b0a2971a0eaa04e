"""Choose a method's settings on validation rows. Candidates are stored like trials, so tuning resumes and is shared."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from filelock import FileLock, Timeout
from sklearn.model_selection import ParameterGrid, ParameterSampler

from mvrl.checks import NotApplicable
from mvrl.data.splits import Split
from mvrl.data.views import Matrix
from mvrl.experiment.building import Config, used_settings, with_settings
from mvrl.experiment.spec import Trial, Tuning, digest
from mvrl.experiment.store import Record, Store
from mvrl.experiment.trial import failure, fit_visible
from mvrl.sharing import SharedWork

DRAWS_PER_CANDIDATE = 20  # some draws differ only in settings that the others make idle


def tuning_trial(trial: Trial, tuning: Tuning) -> Trial:
    """The trial whose validation rows choose the settings of `trial`."""
    seed = trial.seed if tuning.seed is None else tuning.seed
    return replace(trial, tuning=None, seed=seed, label_ratio=tuning.label_ratio or trial.label_ratio)


def candidates(base: Trial, tuning: Tuning) -> list[Config]:
    """At most `budget` distinct points of the space. The configured settings come first if they lie in it."""
    n_draws = min(len(ParameterGrid(tuning.space)), DRAWS_PER_CANDIDATE * tuning.budget)
    configured = used_settings(base.estimator())
    points = [{}] if all(configured.get(key) in [*values, None] for key, values in tuning.space.items()) else []
    if len(ParameterGrid(tuning.space)) <= tuning.budget:
        points = []  # the grid is searched whole
    distinct: dict[str, Config] = {}
    for point in points + list(ParameterSampler(tuning.space, n_draws, random_state=0)):
        distinct.setdefault(digest(used_settings(base.estimator(point))), point)
    return list(distinct.values())[: tuning.budget]


def choose_settings(
    base: Trial,
    tuning: Tuning,
    views: list[Matrix],
    visible_y: np.ndarray,
    split: Split,
    store: Store,
    work: SharedWork,
) -> Config:
    """The candidate with the best validation accuracy; fused accuracy breaks ties. No test label is passed in."""
    points = candidates(base, tuning)
    trials = [replace(base, method=with_settings(base.method, point)) for point in points]
    for candidate in _claimed(trials, store):
        try:
            fitted = fit_visible(candidate.estimator(), views, visible_y, split, work)
            record = candidate.record("ok", scores=fitted.scores)
        except ValueError as error:  # this setting does not suit the data, and never will: no need to try it again
            record = failure(candidate, {}, error) | {
                "status": "skipped",
                "applies": not isinstance(error, NotApplicable),
            }
        store.write(record)
    records = [store.finished(candidate.key) or {} for candidate in trials]
    scored = [(point, record) for point, record in zip(points, records) if record["status"] == "ok"]
    if not scored:
        kind = ValueError if records[0]["applies"] else NotApplicable
        raise kind(f"No candidate of the tuning could be fitted. The first said: {records[0]['error']}")
    return max(scored, key=lambda pair: _merit(pair[1]))[0]


def _merit(record: Record) -> tuple[float, float]:
    fused = record["scores"]["validation_fused_accuracy"]
    return record["scores"].get("validation_accuracy", fused), fused


def _claimed(trials: list[Trial], store: Store) -> Iterator[Trial]:
    """Yield each unscored candidate under its lock: first those that no other worker holds, then waiting for the rest.

    The system frees the lock of a killed worker, and a waiting one takes its candidate over.
    """
    for timeout in (0, -1):
        for trial in trials:
            if store.finished(trial.key):
                continue
            try:
                with FileLock(store.folder / ".locks" / trial.key, timeout=timeout):
                    if not store.finished(trial.key):
                        yield trial
            except Timeout:
                continue
