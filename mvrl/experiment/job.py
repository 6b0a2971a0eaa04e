"""A launched job. It runs its trials in a worker process, so that a crash or the OOM killer costs one trial."""

import os
import pickle
import re
import sys
from dataclasses import dataclass, field, replace
from itertools import cycle, groupby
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
class Job:
    """A sweep's pending trials, or a share of them.

    `environment` shares out cores and GPUs. `parent` is the sweep's process where jobs run on its machine. `number`
    counts from 1, and is 0 for a sweep's only job. `workers` is the number of trials that it runs at one time.
    """

    trials: list[Trial]
    store: Store
    logger: Config
    cache_gb: float
    environment: dict[str, str] = field(default_factory=dict)
    parent: int | None = field(default_factory=os.getpid)
    number: int = 0
    workers: int = 1


def run_job(path: str) -> None:
    """Run the job that `launch` pickled."""
    job = pickle.loads(Path(path).read_bytes())
    if job.workers > 1:
        job = replace(job, trials=_work_off_together(job))
    _work_off(job)


def fit_groups(trials: list[Trial]) -> list[list[Trial]]:
    return [list(group) for _, group in groupby(trials, attrgetter("fit_group"))]


def deal(trials: list[Trial], n_jobs: int, n_gpu_jobs: int = 0) -> list[list[Trial]]:
    """Deal the trials that share a fit to the jobs in turn. `n_gpu_jobs` keeps GPU trials to that many of the first."""
    shares: list[list[Trial]] = [[] for _ in range(n_jobs)]
    any_job, gpu_job = cycle(reversed(shares)), cycle(shares[:n_gpu_jobs])
    for group in fit_groups(trials):
        next(gpu_job if n_gpu_jobs and group[0].uses_gpu else any_job).extend(group)
    return list(filter(None, shares))


def _work_off_together(job: Job) -> list[Trial]:
    """Divide the trials between the workers. Returns those that ran out of memory, and may fit it alone."""
    shares = [
        replace(job, trials=share, parent=os.getpid(), number=job.number or number)
        for number, share in enumerate(deal(job.trials, job.workers), start=1)
    ]
    Parallel(job.workers)(map(delayed(_work_off), shares))
    records = ((trial, job.store.latest(trial.key)) for trial in job.trials)
    return [trial for trial, record in records if record and _NO_MEMORY.search(record["error"])]


def _work_off(job: Job) -> None:
    if job.parent and job.parent != os.getpid():
        exit_with(job.parent)
    supervisor, completed = Supervisor(job), False
    label = f"job {job.number}: " if job.number else ""
    try:
        for number, trial in enumerate(job.trials, start=1):
            if not job.store.done(trial.key):  # by this job before it was requeued, or by another sweep
                supervisor.run(trial, f"[{label}{number}/{len(job.trials)}]")
        completed = True
    finally:
        supervisor.close(completed)


class Supervisor:
    """Hands trials to a worker, replaces it when it dies, and passes what it says on to the terminal and to W&B."""

    def __init__(self, job: Job) -> None:
        self.job, self.tracker = job, Tracker(job.logger, job.store.results)
        self.worker: WorkerProcess | None = None
        self.warned: set[str] = set()

    def run(self, trial: Trial, count: str) -> None:
        job = self.job
        arguments = {"store": job.store, "cache_gb": job.cache_gb}
        worker = self.worker = self.worker or WorkerProcess(arguments, job.environment)
        record = trial.record("failed", error_kind="Stopped")  # until the trial has a record of its own
        history: list[dict[str, float]] = []
        self.tracker.begin(record, worker.process.pid)
        try:
            with job.store.running(trial.key), _progress_bar(f"{count} {record['method']}", job) as bar:
                record, history = self._follow(trial, worker, bar)
        finally:
            self.tracker.end(record, history)
        notes = [note for note in record["warnings"].splitlines() if note not in self.warned]
        self.warned.update(notes)
        lines = [*(f"Note: {note}" for note in notes), f"{count} {describe(record)}: {_result(record)}"]
        print(*lines, sep="\n", file=sys.stderr, flush=True)
        if record["status"] == "failed" and record["error_kind"] != "ValueError" and _GPU_FAULT.search(record["error"]):
            worker.stop(gently=False)  # after one fault, every later call in its CUDA context fails
            self.worker = None

    def close(self, completed: bool) -> None:
        if self.worker:
            self.worker.stop(gently=completed)
        self.tracker.close(interrupted=not completed)

    def _follow(self, trial: Trial, worker: WorkerProcess, bar: tqdm) -> tuple[Record, list[dict[str, float]]]:
        for message in worker.ask(trial):
            match message:
                case "done", record, history:
                    return record, history
                case "unwritten", reason:
                    raise OSError(f"Cannot store results ({reason}). Make room, and run the command again.")
                case "epoch", epoch, is_tuning:
                    bar.set_postfix_str(_stage(epoch, is_tuning), refresh=False)
                    if not is_tuning:
                        self.tracker.epoch(epoch.values)
            bar.update(0)
        self.worker = None
        if not (record := self.job.store.done(trial.key)):
            kind, cause = worker.cause_of_death()
            self.job.store.write(record := trial.record("failed", error=cause, error_kind=kind))
        return record, []


def _progress_bar(title: str, job: Job) -> tqdm:
    """Jobs on one machine each keep to their own line of the terminal."""
    return tqdm(
        desc=title,
        bar_format="{desc}: {elapsed}{postfix}",
        position=job.number - 1 if job.parent and job.number else 0,
        delay=QUIET_SECONDS,
        miniters=0,
        leave=False,
        disable=None,
    )


def _stage(epoch: EpochReport, is_tuning: bool) -> str:
    values = {"loss": epoch.values.get("loss/total"), "validation": epoch.values.get("validation/score")}
    shown = [f"{name} {value:.3f}" for name, value in values.items() if value is not None]
    return ", ".join([f"{'tuning, ' if is_tuning else ''}epoch {epoch.number} of at most {epoch.limit}", *shown])


def _result(record: Record) -> str:
    if record["status"] != "ok":
        return str(record["status"])
    scores = record["scores"]
    names = ("accuracy", headline(record["task"])) if record["n_train"] else (UNLABELLED_HEADLINE,)
    shown = " ".join(f"{name}={scores[name]:.3f}" for name in names if name in scores)
    return f"{shown} ({record['n_train']} + {record['n_validation']} validation labels, {scores['seconds']:.1f} s)"
