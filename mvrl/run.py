"""``mvrl run key=value,value ...``: run a sweep of trials and print the comparison."""

import argparse
import atexit
import gc
import os
import shlex
import sys
from typing import TYPE_CHECKING
from unittest.mock import patch

from hydra import version
from hydra._internal.utils import _run_hydra, get_args_parser
from hydra.core.config_store import ConfigStore
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf

from mvrl.core.bundled import bundled
from mvrl.experiment.cli import plain_errors, read_flags
from mvrl.experiment.grid import sweep_overrides

if TYPE_CHECKING:
    from mvrl.experiment.sweeper import Finished


def launched_job(config: DictConfig) -> None:
    from mvrl.experiment.job import run_job

    run_job(config.job)


def sweep(overrides: list[str], config: DictConfig, context: HydraContext, task: TaskFunction) -> None:
    """Called by the sweeper plugin."""
    from mvrl.experiment.sweeper import run_sweep

    with plain_errors():
        if not (finished := run_sweep(sys.argv[1:], overrides, config, context, task)):
            return
        _conclude(finished)
    if finished.problems:
        sys.exit("\n".join(["\nFailed:", *finished.problems, "The same command tries these again."]))


def _conclude(finished: "Finished") -> None:
    from mvrl.experiment.results import as_frame
    from mvrl.experiment.tracking import Tracker, shareable
    from mvrl.reporting.sweep.summary import comparison_table, console_table

    trials, logger, results = as_frame(finished.records), finished.options.logger, finished.options.results
    if finished.n_launched and logger["enabled"] and (trials["status"] == "ok").sum() > 1:
        from mvrl.reporting.sweep.plots import summary_figures

        shared = as_frame(list(map(shareable, finished.records)))
        Tracker(logger, results).log_sweep(comparison_table(shared), summary_figures(shared))
    print(f"\n{console_table(trials)}\n")
    for (dataset, method, reason), _ in trials[trials["status"] == "skipped"].groupby(["dataset", "method", "error"]):
        print(f"Skipped {method} on {dataset}: {reason}")
    if finished.tuned_file:
        print(f"Tuned:   reuse the chosen settings with {shlex.quote(f'settings={finished.tuned_file}')}")
    print(f"Results: {results}\nReport:  python -m mvrl.report {shlex.quote(f'results={results}')}")


def main() -> None:
    # Collecting garbage during imports and at exit is a third of the wait for a config error. Trials run elsewhere.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for path in bundled("sweeps").glob("*.yaml"):
        ConfigStore.instance().store(path.stem, OmegaConf.load(path), group="sweeps", package="_global_")
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its errors, and plain_errors prints the message alone
    with plain_errors():
        wants_help, arguments = read_flags("config", sys.argv[1:])
        arguments = sweep_overrides([argument for argument in arguments if argument not in ("-m", "--multirun")])
        _start_hydra(["--help" if wants_help else "--multirun", *arguments])


def _start_hydra(arguments: list[str]) -> None:
    """What `hydra.main` does, with these arguments in place of the command line's."""
    # Python 3.14 checks each help text as it is added, and one of Hydra's is no string until it is shown.
    with patch.object(argparse.ArgumentParser, "_check_help", create=True):
        parser = get_args_parser()
    version.setbase("1.3")
    _run_hydra(parser.parse_args(arguments), parser, launched_job, str(bundled("conf")), "config")


if __name__ == "__main__":
    main()
