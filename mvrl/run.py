"""``mvrl run key=value,value ...``: run a sweep of trials and print the comparison."""

import argparse
import atexit
import gc
import os
import sys
from unittest.mock import patch

from hydra import version
from hydra._internal.utils import _run_hydra, get_args_parser
from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig, OmegaConf

from mvrl.core.bundled import bundled
from mvrl.experiment.cli import plain_errors, read_flags
from mvrl.experiment.grid import sweep_overrides


def launched_job(config: DictConfig) -> None:
    from mvrl.experiment.job import run_job

    run_job(config.job)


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
