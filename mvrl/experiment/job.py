"""A launched job. It runs its trials in a worker process, so that a crash or the OOM killer costs one trial."""

import json
import os
import re
import sys
from dataclasses import asdict, dataclass, replace
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path

from joblib import Parallel, delayed
from tqdm import tqdm

from mvrl.core.epochs import EpochReport
from mvrl.evaluation.measures import UNLABELLED_HEADLINE, headline
from mvrl.experiment.config import Config
from mvrl.experiment.process import WorkerProcess, exit_with
from mvrl.experiment.store import Record, Store
from mvrl.experiment.tracking import Tracker
from mvrl.experiment.trial import Trial, describe

QUIET_SECONDS = 3
_GPU_FAULT = re.compile("cuda|cudnn|cublas|cusparse|cusolver|accelerator", re.IGNORECASE)
_NO_MEMORY = re.compile("out of memory|memory ran out|GB are free")


@dataclass(frozen=True)
class JobOptions:
    """What all jobs of a sweep share. `command` names its folder in `commands`; the rest are keys of its config."""

    results: str
    command: str
    logger: Config
    cache_gb: float
    keep_models: bool
    rerun: bool

    @property
    def store(self) -> Store:
        return Store(self.results, command=self.command, rerun=self.rerun)


@dataclass(frozen=True)
class Job:
    """A share of a sweep's trials.

    `environment` shares out cores and GPUs. `parent` is the sweep's process where jobs run on its machine. `number`
    counts from 1, and is 0 for a sweep's only job. `workers` is the number of trials that it runs at one time.
    """

    trials: list[Trial]
    options: JobOptions
    environment: dict[str, str]
    parent: int | None
    number: int
    workers: int = 1

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, path: Path) -> "Job":
        values = json.loads(path.read_text())
        trials, options = list(map(Trial.from_plain, values["trials"])), JobOptions(**values["options"])
        return cls(**values | {"trials": trials, "options": options})


def run_job(path: str) -> None:
    job = Job.read(Path(path))
    if job.workers > 1:
        job = replace(job, trials=_work_off_together(job))
    _work_off(job)


def fit_groups(trials: list[Trial]) -> list[list[Trial]]:
    return [list(group) for _, group in groupby(trials, attrgetter("fit_group"))]


def _work_off_together(job: Job) -> list[Trial]:
    """Divide the trials between the workers. Returns those that ran out of memory, and may fit it alone."""
    groups = fit_groups(job.trials)
    shares = [
        replace(job, trials=list(chain(*groups[i :: job.workers])), parent=os.getpid(), number=job.number or i + 1)
        for i in range(job.workers)
    ]
    Parallel(job.workers)(map(delayed(_work_off), shares))
    records = ((trial, job.options.store.latest(trial.key)) for trial in job.trials)
    return [trial for trial, record in records if record and _NO_MEMORY.search(record["error"])]


def _work_off(job: Job) -> None:
    if job.parent and job.parent != os.getpid():
        exit_with(job.parent)
    supervisor, completed = Supervisor(job), False
    try:
        for number, trial in enumerate(job.trials, start=1):
            # It may have been done by this job before it was requeued, or by another sweep.
            if not supervisor.store.done(trial.key, job.options.keep_models):
                supervisor.run(trial, number)
        completed = True
    finally:
        supervisor.close(completed)


class Supervisor:
    """Hands trials to a worker, replaces it when it dies, and passes what it says on to the terminal and to W&B."""

    def __init__(self, job: Job) -> None:
        self.job, self.store = job, job.options.store
        self.tracker = Tracker(job.options.logger, job.options.results)
        line = job.number - 1 if job.parent and job.number else 0
        self.progress = Progress(f"job {job.number}: " if job.number else "", len(job.trials), line)
        self.worker: WorkerProcess | None = None

    def run(self, trial: Trial, number: int) -> None:
        options = self.job.options
        arguments = {"store": self.store, "cache_gb": options.cache_gb, "keep_models": options.keep_models}
        worker = self.worker = self.worker or WorkerProcess(arguments, self.job.environment)
        record = trial.record("failed", error_kind="Stopped")  # until the trial has a record of its own
        history: list[dict[str, float]] = []
        self.tracker.begin(record, worker.process.pid)
        self.progress.begin(number, record)
        try:
            with self.store.running(trial.key):
                record, history = self._follow(trial, worker)
        finally:
            self.tracker.end(record, history)
        self.progress.end(record)
        if record["status"] == "failed" and record["error_kind"] != "ValueError" and _GPU_FAULT.search(record["error"]):
            worker.stop(gently=False)  # after one fault, every later call in its CUDA context fails
            self.worker = None

    def close(self, completed: bool) -> None:
        if self.worker:
            self.worker.stop(gently=completed)
        self.tracker.close(interrupted=not completed)

    def _follow(self, trial: Trial, worker: WorkerProcess) -> tuple[Record, list[dict[str, float]]]:
        for message in worker.ask(trial):
            match message:
                case "done", record, history:
                    return record, history
                case "unwritten", reason:
                    raise OSError(f"Cannot store results ({reason}). Make room, and run the command again.")
                case "epoch", epoch, is_tuning:
                    self.progress.show(epoch, is_tuning)
                    if not is_tuning:
                        self.tracker.epoch(epoch.values)
                case _:
                    self.progress.show(None)
        self.worker = None
        if not (record := self.store.done(trial.key, self.job.options.keep_models)):
            kind, cause = worker.cause_of_death()
            self.store.write(record := trial.record("failed", error=cause, error_kind=kind))
        return record, []


class Progress:
    """`label` names the job, and `line` is the terminal's line that it keeps among other jobs."""

    def __init__(self, label: str, n_trials: int, line: int) -> None:
        self.label, self.n_trials, self.line = label, n_trials, line
        self.warned: set[str] = set()

    def begin(self, number: int, record: Record) -> None:
        self.title = f"[{self.label}{number}/{self.n_trials}] {describe(record)}"
        self.bar = tqdm(
            desc=f"[{self.label}{number}/{self.n_trials}] {record['method']}",
            bar_format="{desc}: {elapsed}{postfix}",
            position=self.line,
            delay=QUIET_SECONDS,
            miniters=0,
            leave=False,
            disable=None,
        )

    def show(self, epoch: EpochReport | None, tuning: bool = False) -> None:
        if epoch:
            values = {"loss": epoch.values.get("loss/total"), "validation": epoch.values.get("validation/score")}
            shown = [f"{name} {value:.3f}" for name, value in values.items() if value is not None]
            stage = f"{'tuning, ' if tuning else ''}epoch {epoch.number} of at most {epoch.limit}"
            self.bar.set_postfix_str(", ".join([stage, *shown]), refresh=False)
        self.bar.update(0)

    def end(self, record: Record) -> None:
        self.bar.close()
        notes = [note for note in record["warnings"].splitlines() if note not in self.warned]
        self.warned.update(notes)
        lines = [*(f"Note: {note}" for note in notes), f"{self.title}: {_result(record)}"]
        print(*lines, sep="\n", file=sys.stderr, flush=True)


def _result(record: Record) -> str:
    if record["status"] != "ok":
        return str(record["status"])
    scores = record["scores"]
    names = ("accuracy", headline(record["task"])) if record["n_train"] else (UNLABELLED_HEADLINE,)
    shown = " ".join(f"{name}={scores[name]:.3f}" for name in names if name in scores)
    return f"{shown} ({record['n_train']} + {record['n_validation']} validation labels, {scores['seconds']:.1f} s)"
