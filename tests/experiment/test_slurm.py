"""Real sweeps on the two-node Slurm of scripts/local-slurm.sh. They never run on any other cluster."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from omegaconf import OmegaConf

from mvrl.experiment.launching import own_jobs
from mvrl.experiment.results import load_results

CLUSTER = Path(__file__).parents[2] / "scripts" / "local-slurm.sh"

# CCA that notes each fit and its node and GPU in a file, and waits at ridge 2 for as long as the file `hold` exists.
HELD_CCA = """
import os, pathlib, time
import mvrl

class HeldCCA(mvrl.CCA):
    def fit(self, *arguments, **options):
        with open("fits", "a") as fits:
            print(self.ridge, os.environ["SLURMD_NODENAME"], os.environ.get("CUDA_VISIBLE_DEVICES"), file=fits)
        while self.ridge == 2 and pathlib.Path("hold").exists():
            time.sleep(0.1)
        return super().fit(*arguments, **options)
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout


def wait_until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.3)


@pytest.fixture(autouse=True)
def local_cluster():
    configured = shutil.which("scontrol") and Path(os.environ.get("SLURM_CONF", "")).is_file()
    if not configured or not re.search(r"ClusterName\s*= mvrl-test$", slurm("scontrol", "show", "config"), re.M):
        pytest.skip('Start a Slurm with: eval "$(scripts/local-slurm.sh start)"')


class Sweep:
    """A running `python -m mvrl.run` with the Slurm launcher, in a folder of its own."""

    def __init__(self, folder, *arguments):
        self.folder = folder
        (folder / "held.py").write_text(HELD_CCA)
        (folder / "fits").touch()
        name = f"hydra.launcher.name={folder.name}-{os.getpid()}"
        launcher = ["hydra/launcher=slurm", "hydra.launcher.cpus_per_task=1", name]
        method = ["method=cca", "method._target_=held.HeldCCA", "logger=none"]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "mvrl.run", "-m", *launcher, *method, *arguments],
            cwd=folder,
            # A shell starts background commands with Ctrl-C ignored, and their children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def jobs(self):
        listed = map(str.split, slurm("squeue", "--noheader", "--array", "--format=%i %j").splitlines())
        return [job for job, name in listed if name.startswith(f"{self.folder.name}-{os.getpid()}")]

    def fits(self):
        return [float(line.split()[0]) for line in (self.folder / "fits").read_text().splitlines()]

    def places(self):
        return [tuple(line.split()[1:]) for line in (self.folder / "fits").read_text().splitlines()]

    def statuses(self):
        return list(load_results(self.folder / "results")["status"])


@pytest.fixture
def start(tmp_path):
    sweeps = []

    def start(*arguments):
        sweeps.append(Sweep(tmp_path, *arguments))
        return sweeps[-1]

    yield start
    for sweep in sweeps:
        sweep.process.terminate()
        sweep.process.wait(60)


def test_a_grid_above_the_array_limit_is_packed_into_one_array(start, tmp_path):
    assert re.search(r"MaxArraySize\s*= 3$", slurm("scontrol", "show", "config"), re.M)

    sweep = start("seed=range(7)")

    assert sweep.process.wait(300) == 0
    assert sweep.statuses() == ["ok"] * 7
    assert len(sweep.fits()) == 7
    assert len(list(tmp_path.rglob("*_result.pkl"))) == 3
    assert load_results(tmp_path / "results")["fused_accuracy"].min() > 0.7


def test_a_requeued_job_goes_on_where_it_stopped(start, tmp_path):
    (tmp_path / "hold").touch()
    sweep = start("method.ridge=1,2,3", "hydra.sweeper.max_jobs=1")
    wait_until(lambda: sweep.fits() == [1, 2])
    (job,) = sweep.jobs()

    slurm("scancel", "--signal=USR2", job)  # the warning before a time limit, on which the job requeues itself
    wait_until(lambda: sweep.fits() == [1, 2, 2])
    slurm("scontrol", "requeue", job)  # as pre-emption does
    wait_until(lambda: sweep.fits() == [1, 2, 2, 2])
    assert sweep.statuses() == ["ok"]
    (tmp_path / "hold").unlink()

    assert sweep.process.wait(300) == 0
    assert sweep.fits() == [1, 2, 2, 2, 3]
    assert sweep.statuses() == ["ok"] * 3


def test_each_job_gets_its_own_gpu_and_a_dead_nodes_trial_moves_to_the_other(start, tmp_path):
    (tmp_path / "hold").touch()
    sweep = start("method.ridge=2", "seed=range(3)", "hydra.launcher.gpus_per_node=1", "hydra.launcher.partition=both")
    wait_until(lambda: len(sweep.places()) == 3)
    nodes, gpus = zip(*sweep.places())
    assert len(set(sweep.places())) == 3
    assert (set(nodes), set(gpus)) == ({"node1", "node2"}, {"0", "1"})

    subprocess.run([CLUSTER, "crash", "node2"], check=True)
    try:
        (tmp_path / "hold").unlink()
        assert sweep.process.wait(300) == 0
    finally:
        subprocess.run([CLUSTER, "revive", "node2"], check=True)

    assert sweep.statuses() == ["ok"] * 3
    assert [node for node, _ in sweep.places()[3:]] == ["node1"] * nodes.count("node2")


def test_ctrl_c_leaves_no_running_or_waiting_job(start, tmp_path):
    (tmp_path / "hold").touch()
    sweep = start("method.ridge=2", "seed=0,1", "hydra.launcher.array_parallelism=1")
    wait_until(sweep.fits)
    assert len(sweep.jobs()) == 2

    sweep.process.send_signal(signal.SIGINT)

    assert sweep.process.wait(60) != 0
    wait_until(lambda: not sweep.jobs())
    assert sweep.fits() == [2]
    assert sweep.statuses() == []


def test_a_sweep_outlasts_jobs_that_its_launcher_gave_up_on(tmp_path):
    launcher = OmegaConf.create({"name": "abandoned"})

    with own_jobs(launcher):
        job = [f"--job-name={launcher.name}", f"--chdir={tmp_path}", "--mem=100", "--wrap=sleep 2; touch done"]
        slurm("sbatch", *job)

    assert (tmp_path / "done").exists()
