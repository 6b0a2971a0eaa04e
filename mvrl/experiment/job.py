"""A launched job. It runs its trials in a worker process, so that a crash or the OOM killer costs one trial."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import psutil

from mvrl.experiment.building import Config
from mvrl.experiment.spec import Trial, describe
from mvrl.experiment.store import Record, Store

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


@dataclass(frozen=True)
class Job:
    """`parent` is the sweep's process where jobs run on its machine. `environment` shares out cores and GPUs."""

    trials: list[Trial]
    worker: Config
    environment: dict[str, str]
    parent: int | None
    label: str

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, path: Path) -> "Job":
        values = json.loads(path.read_text())
        return cls(**values | {"trials": [Trial.from_plain(trial) for trial in values["trials"]]})


def run_job(path: str) -> None:
    job = Job.read(Path(path))
    if job.parent not in (None, os.getpid()):
        threading.Thread(target=_exit_with, args=(job.parent,), daemon=True).start()
    store, worker = Store(job.worker["results"]), None
    try:
        for number, trial in enumerate(job.trials, start=1):
            if store.finished(trial.key):  # by this job before it was requeued, or by another sweep
                continue
            worker = worker or _start_worker(job)
            answer = _ask(worker, asdict(trial))
            if answer is None:
                if not store.finished(trial.key):
                    store.write(trial.record("failed", error=_cause_of_death(worker.wait())))
                worker = None
            elif "unwritten" in answer:
                raise OSError(f"Cannot store results ({answer['unwritten']}). Make room, and run the command again.")
            if record := store.latest(trial.key):
                print(f"[{job.label}{number}/{len(job.trials)}] {_progress(record)}", file=sys.stderr, flush=True)
        if worker:
            with suppress(subprocess.TimeoutExpired):
                worker.communicate("null\n", timeout=60)
    finally:
        if worker:
            with suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)
            worker.wait()


def _start_worker(job: Job) -> subprocess.Popen[str]:
    worker = subprocess.Popen(
        [sys.executable, "-m", "mvrl.experiment.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        bufsize=1,
        env=os.environ | job.environment,
        process_group=0,  # Ctrl-C reaches the supervisor alone, so an interrupted trial is not stored as failed
    )
    print(json.dumps(job.worker), file=worker.stdin)
    return worker


def _ask(worker: subprocess.Popen[str], request: Any) -> Any:
    """The worker's answer, or None if it died."""
    assert worker.stdout
    with suppress(BrokenPipeError):
        print(json.dumps(request), file=worker.stdin)
    return json.loads(worker.stdout.readline() or "null")


def _cause_of_death(status: int) -> str:
    if status == -signal.SIGKILL:
        return "The worker was killed (SIGKILL), most often because memory ran out."
    return f"The worker died with {signal.Signals(-status).name if status < 0 else f'exit status {status}'}."


def _progress(record: Record) -> str:
    if record["status"] != "ok":
        return f"{describe(record)}: {record['status']}"
    scores = record["scores"]
    shown = " ".join(f"{name}={scores[name]:.3f}" for name in ("accuracy", "fused_accuracy") if name in scores)
    return f"{describe(record)}: {shown} ({scores['seconds']:.1f} s)"


def _exit_with(parent: int) -> None:
    """Joblib's processes would otherwise go on training after the sweep was killed."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)
