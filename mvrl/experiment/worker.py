"""The process that runs trials. It reads one as a line of JSON, reports its epochs, stores its result and says so."""

import json
import os
import queue
import sys
import threading
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mvrl.core.cache import SharedWork
from mvrl.core.epochs import on_epoch
from mvrl.experiment.building import Config, data_id, load_for_trials
from mvrl.experiment.fitting import require_task, warm_up
from mvrl.experiment.problem import problem_of
from mvrl.experiment.source import source_id
from mvrl.experiment.spec import Trial
from mvrl.experiment.store import Store
from mvrl.experiment.trial import Outcome, failure, run_trial
from mvrl.experiment.tuning import Tuner, tuning_trial

if TYPE_CHECKING:
    from mvrl.data.multiview import MultiViewData

MAX_WARNINGS = 20


class Worker:
    """Keeps the last data set and a bounded cache of graphs and label-free fits between trials.

    `tell` is given a message for each epoch.
    """

    def __init__(self, results: str, cache_gb: float, tell: Callable[[Config], object] = lambda message: None) -> None:
        self.work, self.tell = SharedWork(int(cache_gb * 1e9)), tell
        self.store, self.tuner = Store(results), Tuner(Store(results, "tuning"), self.work)
        self.loaded: dict[str, MultiViewData] = {}

    def outcome(self, trial: Trial) -> Outcome:
        """Tune and run a trial. Whatever it raises, and whatever it warns of, is in the record."""
        settings: Config = {}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore", FutureWarning)
            try:
                data = self._prepare(trial)
                if trial.tuning:
                    base = tuning_trial(trial, trial.tuning)
                    with on_epoch(lambda epoch: self.tell({"epoch": epoch, "tuning": True})):
                        settings = self.tuner.choose(base, trial.tuning, problem_of(base, data))
                with on_epoch(lambda epoch: self.tell({"epoch": epoch, "tuning": False})):
                    outcome = run_trial(trial, data, settings, self.work)
            except Exception as error:
                outcome = Outcome(failure(trial, settings, error))
        distinct = dict.fromkeys(" ".join(str(warning.message).split()) for warning in caught)
        outcome.record["warnings"] = "\n".join(list(distinct)[:MAX_WARNINGS])
        return outcome

    def _prepare(self, trial: Trial) -> "MultiViewData":
        """The trial's data, once it and the method are what the sweep planned."""
        estimator = trial.estimator()
        if trial.source and trial.source != source_id(trial.method):
            raise ValueError("The method's code has changed since the sweep began. Run the sweep again.")
        with warnings.catch_warnings(action="ignore"):  # the sweep showed the reader's when it began
            if trial.data_id not in self.loaded:
                self.loaded.clear()
                data = load_for_trials(trial.dataset)
                if data_id(data) != trial.data_id:
                    raise ValueError("The data has changed since the sweep began. Run the sweep again.")
                self.loaded[trial.data_id] = data
            require_task(estimator, self.loaded[trial.data_id].task)
            warm_up(estimator.__class__, getattr(estimator, "accelerator", "cpu"))
        return self.loaded[trial.data_id]


def main() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # whatever a method prints stays out of the answers

    def tell(message: Config) -> None:
        print(json.dumps(message, default=float), file=answers)

    requests: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    worker = Worker(**requests.get(), tell=tell)
    while request := requests.get():
        outcome = worker.outcome(Trial.from_plain(request))
        try:
            worker.store.write(outcome.record, outcome.sample, outcome.predictions)
        except OSError as error:
            tell({"unwritten": str(error)})
        else:
            tell({"record": outcome.record, "history": outcome.history})


def _listen(requests: queue.Queue[Any]) -> None:
    """The pipe closes when the supervisor ends, even by `kill -9`. Training must not outlive it."""
    with os.fdopen(os.dup(sys.stdin.fileno())) as stream:
        for line in stream:
            requests.put(request := json.loads(line))
            if request is None:
                return
    os._exit(1)


if __name__ == "__main__":
    main()
