"""Hydra loads sweepers from this namespace only, and imports it in every Hydra program, so it stays light."""

from typing import Any

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class ResumingSweeper(Sweeper):
    """A grid sweeper that launches only unfinished trials, many to a job."""

    def __init__(self, **settings: Any) -> None:
        """The sweep reads these from the config, since each named sweep has its own."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.hydra_context, self.task_function, self.config = hydra_context, task_function, config

    def sweep(self, arguments: list[str]) -> None:
        from mvrl.experiment.sweeper import run_sweep

        run_sweep(arguments, self.config, self.hydra_context, self.task_function)
