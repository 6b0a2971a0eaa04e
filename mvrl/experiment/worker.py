"""What the worker process does with each trial: load its data, tune, fit, score and store it."""

import time
import warnings
from collections.abc import Callable
from contextlib import chdir, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import mvrl
from mvrl import Adapter
from mvrl.core.cache import SharedWork
from mvrl.core.checks import NotApplicable
from mvrl.core.devices import keep_to
from mvrl.core.epochs import EpochReport, on_epoch
from mvrl.data.multiview import MultiViewData
from mvrl.evaluation.measures import MEASURES
from mvrl.experiment.config import Config, load_data, our_bases
from mvrl.experiment.migrations import refit_from_settings
from mvrl.experiment.provenance import code_has_changed
from mvrl.experiment.scoring import Outcome, failure, run_trial
from mvrl.experiment.store import Record, Store
from mvrl.experiment.trial import Trial
from mvrl.experiment.tuning import Tuner
from mvrl.methods.registry import name_of
from mvrl.tasks import task_named

MAX_WARNINGS = 20
REFIT_TOLERANCE = 1e-6
STAND_INS = {"DeepMethod": "MLP", "GraphMethod": "CoGCN"}  # for the bases, which cannot be fitted themselves


class Worker:
    """Keeps the last data set and a bounded cache of graphs and label-free fits between trials.

    `tell` is given each epoch, and whether it belongs to tuning.
    """

    def __init__(
        self,
        store: Store,
        cache_gb: float = 0,
        tell: Callable[[EpochReport, bool], object] = lambda epoch, tuning: None,
    ) -> None:
        self.store, self.work, self.tell = store, SharedWork(int(cache_gb * 1e9)), tell
        self.tuner = Tuner(replace(store, kind="tuning"), self.work)
        self.loaded: dict[str, MultiViewData] = {}

    def run(self, trial: Trial) -> Outcome:
        """Tune, run and store a trial. Whatever it raises, and whatever it warns of, is in the record."""
        tuned: Config = {}
        start = time.perf_counter()
        with warnings.catch_warnings(record=True) as caught, keep_to(trial.accelerator):
            warnings.simplefilter("ignore", FutureWarning)
            try:
                data = self._prepare(trial)
                start = time.perf_counter()
                if trial.tuning:
                    with on_epoch(lambda epoch: self.tell(epoch, True)):
                        tuned = self.tuner.choose(trial, trial.tuning, data)
                with on_epoch(lambda epoch: self.tell(epoch, False)):
                    outcome = run_trial(trial, data, tuned, self.work)
            except Exception as error:
                outcome = Outcome(failure(trial, tuned, error))
            if self.store.keep_models and outcome.estimator is not None:
                outcome.record["model_kept"] = self._keep(outcome.estimator, trial.key)
        distinct = dict.fromkeys(" ".join(str(warning.message).split()) for warning in caught)
        outcome.record["warnings"] = "\n".join(list(distinct)[:MAX_WARNINGS])
        outcome.record["warning_kinds"] = ",".join(sorted({warning.category.__name__ for warning in caught}))
        outcome.record["wall_seconds"] = time.perf_counter() - start
        self.store.write(outcome.record, **outcome.arrays)
        return outcome

    def _prepare(self, trial: Trial) -> MultiViewData:
        """The trial's data, once it and the method are what the sweep planned."""
        if code_has_changed(trial):
            raise ValueError("The method's code has changed since the sweep began. Run the sweep again.")
        estimator = trial.prototype()
        with warnings.catch_warnings(action="ignore"):  # the sweep showed the reader's when it began
            if trial.data_id not in self.loaded:
                self.loaded.clear()
                self.loaded[trial.data_id] = _planned_data(trial)
            _require_task(estimator, trial.task)
            warm_up(estimator.__class__, getattr(estimator, "accelerator", "cpu"))
        return self.loaded[trial.data_id]

    def _keep(self, model: Any, key: str) -> bool:
        try:
            model.save(self.store.model_folder(key))
        except ValueError as error:
            warnings.warn(f"The model was not kept, so load_model will fit it again: {error}", stacklevel=1)
            return False
        return True


def refit(record: Record, store: Store) -> Any:
    """A stored trial's model, made again in this process."""
    recipe = record.get("refit") or refit_from_settings(record)
    trial = replace(Trial.from_plain(recipe["trial"]), keep_sample=False)
    if code_has_changed(trial):
        copy = store.command_folder(record.get("command", "")) / "code"
        advice = f"Start Python anew, with sys.path.insert(0, {str(copy)!r}) before any import of it."
        raise ValueError(f"The code of {record['method']} has changed. {advice}")
    if trial.prototype().revision != record["revision"]:
        version = record["versions"]["mvrl"]
        raise ValueError(f"The results of {record['method']} have changed since mvrl {version}, which ran this trial.")
    # Relative paths are those of the sweep's working folder, unless the project has moved here.
    began, files = Path(recipe["folder"]), filter(None, (trial.dataset.get("path"), trial.rules.split))
    has_moved = not began.is_dir() or not all((began / path).exists() for path in files)
    with chdir(Path.cwd() if has_moved else began), keep_to(trial.accelerator):
        outcome = run_trial(trial, _planned_data(trial), recipe["tuned"], SharedWork(0))
    scores, stored = outcome.record["scores"], record["scores"]
    for name in sorted(MEASURES.keys() & scores.keys() & stored.keys()):
        if abs(scores[name] - stored[name]) > REFIT_TOLERANCE:
            remark = f"Fitted again, {name} is {scores[name]:.4f}, and it was {stored[name]:.4f}."
            warnings.warn(f"{remark} The device or a package differs, or the method is not seeded.", stacklevel=3)
            break
    return outcome.estimator


@cache
def warm_up(method: type, accelerator: str = "auto") -> None:
    """Import and compile what a method needs on its device, so that no trial's `seconds` include that.

    A user's method may not suit the toy data, so the nearest of ours stands in for it.
    """
    ours = our_bases(method)[0]
    if ours not in mvrl.__all__ or issubclass(method, Adapter):
        return
    estimator = getattr(mvrl, STAND_INS.get(ours, ours))()
    wanted = {"max_epochs": 1, "accelerator": accelerator}
    estimator.set_params(**{name: wanted[name] for name in wanted.keys() & estimator.get_params()})
    with suppress(ValueError):  # the trial itself will say what is wrong
        estimator.fit([np.random.default_rng(0).normal(size=(20, 3)), np.eye(20)], np.arange(20) % 2)


def _planned_data(trial: Trial) -> MultiViewData:
    if (data := load_data(trial.dataset)).content_id() != trial.data_id:
        raise ValueError("The data has changed since the sweep began. Run the sweep again.")
    return data


def _require_task(estimator: Any, task: str) -> None:
    """Raise NotApplicable unless the estimator is set to serve the data's task."""
    name = name_of(estimator) if isinstance(estimator, Adapter) else type(estimator).__name__
    if estimator.needs_classes and not task_named(task).has_classes:
        raise NotApplicable(f"{name} needs classes, so it cannot serve task={task}.")
    if estimator.task != task:
        advice = "" if "task" in estimator.get_params() else f" To serve {task}, its constructor must take `task`."
        raise NotApplicable(f"{name} serves {estimator.task} only.{advice}")
