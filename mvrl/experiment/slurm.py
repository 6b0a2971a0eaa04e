"""What a sweep on Slurm needs beyond Hydra's submitit launcher."""

import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from hydra.types import TaskFunction
from omegaconf import DictConfig

# On pre-emption some clusters follow SIGTERM with the signal that tells submitit to requeue the job.
REQUEUE_SIGNAL_SECONDS = 2
MAX_POLL_SECONDS = 30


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
