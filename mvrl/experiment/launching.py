"""Deal pending trials, cores and GPUs to jobs, and run them with Hydra's launcher: here, under joblib or on Slurm."""

import math
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any
from uuid import uuid4

from hydra.core.plugins import Plugins
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf

from mvrl.experiment.cli import as_override
from mvrl.experiment.job import Job, deal, fit_groups
from mvrl.experiment.trial import Trial

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")
# On pre-emption some clusters follow SIGTERM with the signal that tells submitit to requeue the job.
REQUEUE_SIGNAL_SECONDS = 2
MAX_POLL_SECONDS = 30
_ASK_TORCH = "from mvrl.core.devices import choose_device; print(choose_device('auto'))"


def launch(whole: Job, config: DictConfig, context: HydraContext, task: TaskFunction) -> list[str]:
    """Run the trials, and return the errors of the jobs that broke off."""
    max_jobs = config.hydra.sweeper.max_jobs
    if on_slurm := config.hydra.launcher._target_.endswith("SlurmLauncher"):
        max_jobs, task = min(max_jobs, array_limit()), partial(run_until_terminated, task)
    jobs = pack_jobs(whole, config.hydra.launcher, max_jobs, config.hydra.sweeper.workers_per_gpu)
    OmegaConf.set_readonly(config.hydra, False)
    with (
        tempfile.TemporaryDirectory(prefix=".jobs-", dir=whole.store.results) as folder,
        _interruptible(),
        own_jobs(config.hydra.launcher) if on_slurm else nullcontext(),
    ):
        overrides = []
        for number, job in enumerate(jobs):
            (path := Path(folder, f"{number}.pickle")).write_bytes(pickle.dumps(job))
            overrides.append([as_override(f"job={path}"), as_override(f"results={whole.store.results}")])
        launcher = Plugins.instance().instantiate_launcher(hydra_context=context, task_function=task, config=config)
        try:
            returns = launcher.launch(overrides, initial_job_idx=0)
        except Exception as error:
            return [f"The launcher stopped: {error}"]
    return sorted({str(job._return_value) for job in returns if isinstance(job._return_value, Exception)})


def pack_jobs(whole: Job, launcher: DictConfig, max_jobs: int, workers_per_gpu: int) -> list[Job]:
    """One job by default, one a process under joblib, and up to `max_jobs` on a cluster.

    Up to `workers_per_gpu` trials share a card, since a small one cannot fill it, and its scoring leaves it idle.
    """
    from joblib import effective_n_jobs

    trials, kind, n_cores = whole.trials, launcher._target_.rpartition(".")[2], effective_n_jobs(-1)
    if kind == "BasicLauncher":
        workers = min(workers_per_gpu, n_cores, sum(group[0].uses_gpu for group in fit_groups(trials)))
        if workers < 2 or not visible_gpus() or not _torch_can_use_gpu():
            return [whole]
        return [replace(whole, environment=local_environments(workers, n_cores, [])[0], workers=workers)]
    if kind == "JoblibLauncher":
        n_jobs, gpus = effective_n_jobs(launcher.n_jobs), visible_gpus()
        # Each job that uses a GPU opens a CUDA context on it. Only a count from the user lets them all do so.
        n_gpu_jobs = len(gpus) * workers_per_gpu
        confined = launcher.n_jobs < 0 and 0 < n_gpu_jobs < n_jobs and any(trial.uses_gpu for trial in trials)
        shares = deal(trials, n_jobs, n_gpu_jobs if confined and _torch_can_use_gpu() else 0)
        environments = local_environments(len(shares), n_cores, gpus)
        return [replace(whole, trials=s, environment=environments[i], number=i + 1) for i, s in enumerate(shares)]
    n_cores, n_workers = launcher.get("cpus_per_task"), 1
    if _reserves_gpu(launcher):
        trials, n_workers = list(map(_needing_gpu, trials)), min(workers_per_gpu, n_cores or 1)
    jobs, n_jobs = [], min(max_jobs, math.ceil(len(fit_groups(trials)) / n_workers))
    for number, share in enumerate(deal(trials, n_jobs), start=1):
        workers = min(n_workers, len(fit_groups(share)))
        threads = dict.fromkeys(THREAD_VARIABLES, str(n_cores // workers)) if n_cores else {}
        jobs.append(replace(whole, trials=share, environment=threads, parent=None, number=number, workers=workers))
    return jobs


def local_environments(n_jobs: int, n_cores: int, gpus: list[str]) -> list[dict[str, str]]:
    """Equal shares of the cores, unless the user has set a count, and the GPUs in turn."""
    threads = dict.fromkeys(THREAD_VARIABLES, os.environ.get("OMP_NUM_THREADS", str(max(1, n_cores // n_jobs))))
    return [threads | ({"CUDA_VISIBLE_DEVICES": gpus[i % len(gpus)]} if gpus else {}) for i in range(n_jobs)]


def visible_gpus() -> list[str]:
    """The devices as CUDA counts them: its list ends before an entry such as -1 or NoDevFiles."""
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return list(takewhile(re.compile(r"\d+|(GPU|MIG)-.+").fullmatch, map(str.strip, chosen.split(","))))
    if not shutil.which("nvidia-smi"):
        return []
    answer = subprocess.run(["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True)
    return answer.stdout.split() if answer.returncode == 0 else []


def array_limit() -> int:
    """The most tasks that the cluster accepts in one array. A cluster without arrays still takes single jobs."""
    if not shutil.which("scontrol"):
        raise ValueError("Slurm is not installed here. Start the sweep on a login node, or use hydra/launcher=joblib.")
    answer = subprocess.run(["scontrol", "show", "config"], capture_output=True, text=True)
    limits = re.findall(r"(?:MaxArraySize|max_array_tasks)\s*=\s*(\d+)", answer.stdout)
    if not limits:
        raise ValueError(f"Slurm does not answer: {answer.stderr.strip()}")
    return max(1, min(map(int, limits)))


@contextmanager
def own_jobs(launcher: DictConfig) -> Iterator[None]:
    """Name the sweep's jobs uniquely, and end only when they have: an interruption cancels them.

    The launcher gives up at the first job that Slurm ends, while the others still need their files.
    """
    launcher.name = f"{launcher.name}-{uuid4().hex[:8]}"
    named, pause = f"--name={launcher.name}", 0.5
    try:
        yield
        while subprocess.run(["squeue", "--noheader", named], capture_output=True).stdout:
            time.sleep(pause := min(2 * pause, MAX_POLL_SECONDS))
    except (KeyboardInterrupt, SystemExit):
        subprocess.run(["scancel", named], check=False)
        raise


def run_until_terminated(task: TaskFunction, config: DictConfig) -> Any:
    """Run a launched job, which ends on SIGTERM.

    Submitit ignores that signal, but Slurm sends it to the worker too. A cancelled or pre-empted job would then store
    its trial as failed and start the next.
    """

    def leave(number: int, frame: object) -> None:
        time.sleep(REQUEUE_SIGNAL_SECONDS)
        sys.exit(128 + number)

    signal.signal(signal.SIGTERM, leave)
    return task(config)


def _reserves_gpu(launcher: DictConfig) -> bool:
    return bool(launcher.get("gpus_per_node") or launcher.get("gpus_per_task") or "gpu" in str(launcher.get("gres")))


def _needing_gpu(trial: Trial) -> Trial:
    """A job that holds a GPU and cannot use it must fail, not train on the CPU."""
    if trial.method.get("accelerator") != "auto":
        return trial
    return replace(trial, method=trial.method | {"accelerator": "gpu"})


def _torch_can_use_gpu() -> bool:
    """Asked in another process, so that this one holds no CUDA context."""
    return "cuda" in subprocess.run([sys.executable, "-c", _ASK_TORCH], capture_output=True, text=True).stdout


@contextmanager
def _interruptible() -> Iterator[None]:
    """Let SIGTERM unwind as Ctrl-C does."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        print("Stopped. The same command runs what is left.", file=sys.stderr)
        raise
    finally:
        signal.signal(signal.SIGTERM, previous)
