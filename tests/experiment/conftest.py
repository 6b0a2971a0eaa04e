import os
import signal
import socket
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser

import mvrl
from mvrl.core.bundled import bundled
from mvrl.experiment.cli import read_flags
from mvrl.experiment.grid import expand, sweep_overrides
from mvrl.experiment.migrations import as_stored
from mvrl.experiment.planning import Planner
from mvrl.experiment.store import Store
from mvrl.experiment.sweeper import copy_repeats, what_is_left
from mvrl.experiment.worker import Worker

OWN = Path(__file__).parent / "own"


@pytest.fixture(autouse=True)
def unreachable_wandb(monkeypatch):
    """W&B's server, and the cloud metadata service that its monitor asks, are a port of ours that never listens."""
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        for name in ("WANDB_BASE_URL", "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{dead.getsockname()[1]}")
        yield


class Sweeps:
    """Runs the real command in a scratch folder, with the user's own method `moody` on offer."""

    def __init__(self, folder):
        self.folder, self.results = folder, folder / "results"

    def start(self, *arguments, limit=None, **environment):
        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            if limit:
                limit()

        return subprocess.Popen(
            [sys.executable, "-m", "mvrl.run", "--config-dir", str(OWN), "-m", "logger=none", *arguments],
            cwd=self.folder,
            env=os.environ
            | {"PYTHONPATH": f"{OWN}{os.pathsep}{OWN.parents[2]}", "MOODY": str(self.folder)}
            | environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=prepare if os.name == "posix" else None,
        )

    def run(self, *arguments, status=0, **options):
        process = self.start(*arguments, **options)
        output = process.communicate(timeout=400)[0]
        assert process.returncode == status, output
        assert "Traceback" not in output
        return output

    def fits(self):
        """Process, mood, ridge, seed and GPU of each fit of `moody` so far."""
        notes = self.folder / "fits"
        return [line.split() for line in notes.read_text().splitlines()] if notes.exists() else []


@pytest.fixture
def sweeps(tmp_path):
    return Sweeps(tmp_path)


class InProcess:
    """Plans and runs a sweep as the command does, but without its processes."""

    def __init__(self, results):
        self.store, self.commands = Store(results), map(str, count())

    def plan(self, *arguments):
        _, arguments = read_flags("config", list(arguments))
        groups, parser = {"dataset", "method", "protocol", "trainer", "sweeps"}, OverridesParser.create()
        with initialize_config_dir(str(bundled("conf")), version_base="1.3"):
            config, grids = expand(
                sweep_overrides(arguments), lambda choice: compose("config", choice, True), groups, parser
            )
        planner = Planner()
        trials, cautions = as_stored(planner.plan(grids), self.store)
        assert not planner.left_out
        self.warnings = [*sorted(planner.warnings), *cautions]
        self.commands_store = Store(self.store.results, "trials", next(self.commands), config.rerun, config.keep_models)
        pending, self.repeats = what_is_left(trials, {trial.variant for trial in trials}, self.commands_store)
        return pending

    def run(self, *arguments):
        pending = self.plan(*arguments)
        worker = Worker(self.commands_store, cache_gb=0.1)
        for trial in pending:
            worker.run(trial)
        copy_repeats(self.repeats, self.commands_store)
        return mvrl.load_results(self.store.results)


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return InProcess(tmp_path / "results")


@pytest.fixture
def study(tmp_path):
    """Writes 120 rows of 30 patients with a target of any task, and gives the settings that name them."""

    def write(task="classification", **columns):
        rng, ids = np.random.default_rng(0), pd.Index([f"s{row}" for row in range(120)], name="id")
        signal = np.repeat(rng.normal(size=30), 4)
        targets = {
            "classification": {"label": np.where(signal > 0, "high", "low")},
            "regression": {"label": signal + rng.normal(0, 0.1, 120)},
            "survival": {"time": np.exp(rng.normal(-signal, 0.2)), "event": (rng.random(120) < 0.8).astype(int)},
        }
        (folder := tmp_path / task).mkdir(exist_ok=True)
        for name in ("left", "right"):
            view = pd.DataFrame(rng.normal(signal[:, None], 0.5, (120, 3)), ids, [f"{name}{n}" for n in range(3)])
            view.assign(**columns if name == "left" else {}).to_csv(folder / f"{name}.csv")
        pd.DataFrame(targets[task], ids).to_csv(folder / "labels.csv")
        pd.DataFrame({"group": [f"p{row // 4}" for row in range(120)]}, ids).to_csv(tmp_path / "patients.csv")
        return "dataset=files", f"dataset.path={folder}"

    return write
