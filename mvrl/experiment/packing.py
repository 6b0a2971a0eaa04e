"""Share pending trials, cores and GPUs among a launcher's jobs."""

import os
import shutil
import subprocess
from itertools import groupby

from omegaconf import DictConfig

from mvrl.experiment.building import Config
from mvrl.experiment.job import THREAD_VARIABLES, Job
from mvrl.experiment.planning import fit_group
from mvrl.experiment.spec import Trial


def pack_jobs(trials: list[Trial], worker: Config, launcher: DictConfig, max_jobs: int) -> list[Job]:
    """One job by default, one a process under joblib, and up to `max_jobs` on a cluster."""
    kind = launcher._target_.rpartition(".")[2]
    groups = [list(group) for _, group in groupby(trials, fit_group)]
    if kind == "BasicLauncher":
        return [Job(trials, worker, {}, os.getpid(), "")]
    if kind == "JoblibLauncher":
        from joblib import effective_n_jobs

        n_jobs, parent = min(effective_n_jobs(launcher.n_jobs), len(groups)), os.getpid()
        environments = local_environments(n_jobs, effective_n_jobs(-1), _visible_gpus())
    else:
        n_jobs, parent = min(max_jobs, len(groups)), None
        threads = launcher.get("cpus_per_task")
        environments = [dict.fromkeys(THREAD_VARIABLES, str(threads)) if threads else {}] * n_jobs
    return [
        Job([trial for group in groups[i::n_jobs] for trial in group], worker, environment, parent, f"job {i + 1}: ")
        for i, environment in enumerate(environments)
    ]


def local_environments(n_jobs: int, n_cores: int, gpus: list[str]) -> list[dict[str, str]]:
    """Equal shares of the cores, unless the user has set a count, and the GPUs in turn."""
    threads = dict.fromkeys(THREAD_VARIABLES, os.environ.get("OMP_NUM_THREADS", str(max(1, n_cores // n_jobs))))
    return [threads | ({"CUDA_VISIBLE_DEVICES": gpus[i % len(gpus)]} if gpus else {}) for i in range(n_jobs)]


def _visible_gpus() -> list[str]:
    """Asks the driver, since importing torch would cost seconds."""
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return list(filter(None, chosen.split(",")))
    if not shutil.which("nvidia-smi"):
        return []
    answer = subprocess.run(["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True)
    return answer.stdout.split() if answer.returncode == 0 else []
