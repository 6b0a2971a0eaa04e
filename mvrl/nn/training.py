"""Lightning's Trainer, with mvrl's callbacks and the user's own arguments."""

import inspect
import logging
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint, EarlyStopping, ModelSummary, ProgressBar
from pytorch_lightning.loggers import CSVLogger
from pytorch_lightning.plugins.environments import ClusterEnvironment, LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException

from mvrl.nn.batch import Loader
from mvrl.nn.callbacks import SCORE, Diverged, History, KeepBest, LossTerms, Scorer

# Files, bars and summaries cost a small network more than its steps, so each is off unless its callback is given.
EXTRAS = {"enable_checkpointing": Checkpoint, "enable_progress_bar": ProgressBar, "enable_model_summary": ModelSummary}


def check_trainer_arguments(arguments: Any) -> None:
    """Raise ValueError unless these are arguments of a Trainer on one device."""
    if not isinstance(arguments, dict):
        raise ValueError(f"trainer must be a dict of the arguments of Lightning's Trainer, not {arguments!r}.")
    known = inspect.signature(Trainer).parameters
    for name in arguments.keys() - known.keys():
        likely = "".join(f" Did you mean {match}?" for match in get_close_matches(str(name), known, n=1))
        raise ValueError(f"trainer.{name} is no argument of Lightning's Trainer.{likely}")
    devices = arguments.get("devices", 1)
    is_one = devices in (1, "1", "auto") or (isinstance(devices, list) and len(devices) == 1)
    if not is_one or arguments.get("num_nodes", 1) != 1 or arguments.get("strategy", "auto") != "auto":
        raise ValueError(
            "A fit runs on one device, so trainer.devices must be 1 or name one card, as in [2], and trainer.strategy "
            "and trainer.num_nodes must stay as they are. A sweep spreads its trials over several."
        )


@dataclass(frozen=True)
class Training:
    """What the stages of one fit share. Each stage has a Trainer, and so an optimiser and a scheduler, of its own.

    `arguments` are the user's for the Trainer. `validation` gives the batch that a stage's scorer is called on.
    """

    device: str
    arguments: dict[str, Any]
    history: History
    validation: Loader | None

    def run(
        self,
        module: LightningModule,
        batches: Loader,
        max_epochs: int,
        scorer: Scorer,
        patience: int | None = None,
        stops_early: bool = True,
    ) -> None:
        """Train one stage. Without `stops_early` it is scored, but even a user's EarlyStopping lets it run on."""
        callbacks = [self.history, LossTerms(), KeepBest(scorer, patience)]
        for callback in _listed(self.arguments.get("callbacks")):
            if stops_early or not isinstance(callback, EarlyStopping):
                callbacks.append(callback)
        with _contained():
            try:
                self._trainer(callbacks, max_epochs).fit(module.train(), batches, self.validation)
            except torch.linalg.LinAlgError:
                raise Diverged from None
            except MisconfigurationException as error:
                advice = " Give fit validation rows, or set a patience." * (SCORE in str(error) and not self.validation)
                raise ValueError(f"{error}{advice}") from error

    def _trainer(self, callbacks: list[Any], max_epochs: int) -> Trainer:
        given, device = self.arguments, torch.device(self.device)
        defaults: dict[str, Any] = {"num_sanity_val_steps": 0, "log_every_n_steps": 1}
        defaults |= {name: any(isinstance(each, kind) for each in callbacks) for name, kind in EXTRAS.items()}
        logger = CSVLogger(given.get("default_root_dir") or ".") if given.get("logger") is True else given.get("logger")
        plugins = _listed(given.get("plugins"))
        if not any(isinstance(plugin, ClusterEnvironment) for plugin in plugins):
            plugins.append(LightningEnvironment())  # inside a Slurm job, Lightning would take over requeueing
        settled: dict[str, Any] = {
            "accelerator": device.type,
            "devices": 1 if device.index is None else [device.index],
            "max_epochs": max_epochs,
            "callbacks": callbacks,
            "logger": [*_listed(logger), self.history],
            "plugins": plugins,
        }
        return Trainer(**defaults | given | settled)


def _listed(value: Any) -> list[Any]:
    """The Trainer takes one callback, logger or plugin as it takes several."""
    return list(value) if isinstance(value, list | tuple) else [value] if value else []


@contextmanager
def _contained() -> Iterator[None]:
    """Silence Lightning's advice, and undo its handling of signals: it exits with 0 on SIGTERM and mutes Ctrl-C."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield
    except SIGTERMException:
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit as stop:
        if isinstance(stop.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise
    finally:
        for logger, level in zip(loggers, levels):
            logger.setLevel(level)
        if threading.current_thread() is threading.main_thread():
            for number, handler in handlers.items():
                signal.signal(number, handler or signal.SIG_DFL)
