"""Resuming a finished sweep of 1,000 trials, beside Hydra composing the same jobs one at a time.

python benchmarks/resume.py [--quick]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser

from mvrl.core.bundled import bundled
from mvrl.experiment.grid import expand, sweep_overrides
from mvrl.experiment.planning import Planner
from mvrl.experiment.store import Store

GRID = ["method=mvdgat", "graph.k=1,3,5,7,9", "graph.sigma=0.1,1", "method.hidden=32,64,128,256,512"]
GRID += ["label_ratio=0.05,0.1", "seed=range(10)"]
QUICK_GRID = ["method=cca", "seed=0,1"]
N_COMPOSED = 20


def seconds(*arguments):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "mvrl.run", *arguments], capture_output=True, text=True)
    return time.perf_counter() - start, done.stderr.strip().partition("\n")[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two trials")
    quick = parser.parse_args().quick
    grid, n_composed = (QUICK_GRID, 1) if quick else (GRID, N_COMPOSED)
    with tempfile.TemporaryDirectory() as folder, initialize_config_dir(str(bundled("conf")), version_base="1.3"):
        _, grids = expand(
            sweep_overrides(grid), lambda choice: compose("config", choice, True), {"method"}, OverridesParser.create()
        )
        trials = Planner().plan(grids)
        # Resuming checks files and fits nothing, so one real trial's result can stand for every trial's.
        seconds("method=cca", "logger=none", f"results={folder}/one")
        (real,) = (one := Store(Path(folder, "one"))).records()
        predictions = one.arrays("predictions", real["key"])
        for trial in trials:
            Store(Path(folder)).write(real | trial.record("ok", scores=real["scores"]), predictions=predictions)
        start = time.perf_counter()
        for seed in range(n_composed):
            compose("config", [f"seed={seed}"])
        hydra_alone = (time.perf_counter() - start) / n_composed * len(trials)
        resumed, said = seconds("-m", *grid, f"results={folder}")
        print(f"{said} {resumed:.1f} s, against {hydra_alone:.0f} s for Hydra to compose them (from {n_composed} jobs)")
    for arguments in () if quick else ("--help", "method.hiden=4", "graph.metric=manhattan"):
        print(f"{arguments}: {min(seconds(arguments)[0] for _ in range(3)):.1f} s")


if __name__ == "__main__":
    main()
