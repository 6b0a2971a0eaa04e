"""`python -m mvrl.run`: run a sweep of trials and print the comparison."""

import atexit
import gc
import os
import shlex
import sys
from typing import TYPE_CHECKING

import hydra
from hydra.core.config_store import ConfigStore
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf

from mvrl.core.bundled import bundled
from mvrl.experiment.cli import plain_errors, quote_path

if TYPE_CHECKING:
    from mvrl.experiment.sweeper import Finished

# Hydra would check these against the default method or data set alone, and refuse `method=cca,dcca method.hidden=64`.
# They pass it with this prefix, and the sweeper checks them against all choices.
_PER_CHOICE = ("method.", "dataset.")
_UNCHECKED = "++"


def launched_job(config: DictConfig) -> None:
    from mvrl.experiment.job import run_job

    run_job(config.job)


def sweep(
    named: list[str], arguments: list[str], config: DictConfig, context: HydraContext, task: TaskFunction, max_jobs: int
) -> None:
    """Called by the sweeper plugin, with a named sweep's axes and the command line's, which replace them."""
    from mvrl.experiment.sweeper import run_sweep

    typed = [a.removeprefix(_UNCHECKED) if a.removeprefix(_UNCHECKED).startswith(_PER_CHOICE) else a for a in arguments]
    with plain_errors():
        finished = run_sweep(named + typed, config, context, task, max_jobs)
        _conclude(finished)
    if finished.problems:
        sys.exit("\n".join(["\nFailed:", *finished.problems, "The same command tries these again."]))


def _conclude(finished: "Finished") -> None:
    from mvrl.experiment.store import as_frame
    from mvrl.experiment.tracking import Tracker
    from mvrl.reporting.sweep.summary import comparison_table, console_table

    trials = as_frame(finished.records)
    # One trial has nothing to be compared with, and under a W&B agent a second run would take the first one's id.
    if finished.n_launched and finished.logger["enabled"] and (trials["status"] == "ok").sum() > 1:
        from mvrl.reporting.sweep.plots import summary_figures

        Tracker(finished.logger, finished.results).log_sweep(comparison_table(trials), summary_figures(trials))
    print(f"\n{console_table(trials)}\n")
    for (dataset, method, reason), _ in trials[trials["status"] == "skipped"].groupby(["dataset", "method", "error"]):
        print(f"Skipped {method} on {dataset}: {reason}")
    if finished.tuned_file:
        print(f"Tuned:   reuse the chosen settings with {shlex.quote(f'settings={finished.tuned_file}')}")
    print(f"Results: {finished.results}\nReport:  python -m mvrl.report {shlex.quote(f'results={finished.results}')}")


def main() -> None:
    # Collecting garbage during imports and at exit is a third of the wait for a config error. Trials run elsewhere.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for path in bundled("sweeps").glob("*.yaml"):
        ConfigStore.instance().store(path.stem, OmegaConf.load(path), group="sweeps", package="_global_")
    flags = [argument for argument in sys.argv[1:] if argument in ("-m", "--multirun")]
    arguments = [quote_path(argument) for argument in sys.argv[1:] if argument not in flags]
    sys.argv[1:] = ["-m", *(_UNCHECKED + a if a.startswith(_PER_CHOICE) else a for a in arguments)]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its errors, and plain_errors prints the message alone
    with plain_errors():
        hydra.main(str(bundled("conf")), "config", version_base="1.3")(launched_job)()


if __name__ == "__main__":
    main()
