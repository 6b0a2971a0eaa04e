"""Lightning's Trainer with the user's own arguments, and the logger and callbacks that mvrl adds to it."""

import inspect
import logging
import math
import signal
import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint, EarlyStopping, ModelSummary, ProgressBar
from pytorch_lightning.loggers import CSVLogger, Logger
from pytorch_lightning.plugins.environments import ClusterEnvironment, LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException
from torch import Tensor

from mvrl.core.epochs import report_epoch
from mvrl.core.names import suggestion
from mvrl.nn.batch import Loader

# Files, bars and summaries cost a small network more than its steps, so each is off unless its callback is given.
EXTRAS = {"enable_checkpointing": Checkpoint, "enable_progress_bar": ProgressBar, "enable_model_summary": ModelSummary}

SCORE, LOSS = "validation/score", "loss/total"
NOT_VALIDATED = (
    f". No rows are held out, so monitor {LOSS}. A score needs a patience or validation rows, and a GraphMethod has "
    "one only with needs_labels."
)

Score = tuple[float, ...]  # higher is better, and later entries break ties
Scorer = Callable[[Any, Any], Score]  # of a module and a batch


class Diverged(ValueError):
    """The loss is no longer finite."""

    def __str__(self) -> str:
        return "Training diverged: the loss is no longer finite. Lower learning_rate, or scale the views."


def publish(trainer: Trainer, values: dict[str, float]) -> None:
    """Hand values to schedulers, callbacks and loggers, as Lightning's LearningRateMonitor does.

    `self.log` would do the same, but four calls of it take a tenth of a small network's epoch.
    """
    trainer.callback_metrics.update({name: torch.tensor(value, dtype=torch.float64) for name, value in values.items()})
    for logger in trainer.loggers:
        logger.log_metrics(values | {"epoch": trainer.current_epoch}, trainer.global_step)


class LossTerms(Callback):
    """Logs each epoch's mean of the scalars that `training_step` returns, and raises if the loss has diverged."""

    def __init__(self) -> None:
        self.steps: dict[str, list[Tensor]] = defaultdict(list)

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, outputs: Any, *_: Any) -> None:
        for name, value in outputs.items() if isinstance(outputs, dict) else ():
            if isinstance(value, Tensor) and not value.ndim:
                self.steps[LOSS if name == "loss" else f"loss/{name}"].append(value.detach())

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        means = {name: torch.stack(values).double().mean().item() for name, values in self.steps.items()}
        self.steps.clear()
        if LOSS in means:
            means[LOSS] *= trainer.accumulate_grad_batches  # by which Lightning has divided it
        if not math.isfinite(means.get(LOSS, 0)):
            raise Diverged
        publish(trainer, means)


class History(Logger, Callback):
    """A logger that keeps each epoch's mean of everything that is logged, and passes it to `mvrl.on_epoch`.

    Lightning sends an epoch's values after its last hook, so an epoch is closed when the next begins or training ends.
    """

    name = version = ""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self.limit = limit
        self.epochs: list[dict[str, float]] = []
        self.logged: dict[tuple[bool, str], list[float]] = defaultdict(list)
        self.validating = False

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        for name, value in metrics.items():
            if name != "epoch":
                self.logged[self.validating, name].append(value)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """The estimator has them."""

    def on_validation_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.validating = True

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.validating = False

    def on_sanity_check_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.logged.clear()

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.current_epoch:
            self._close_epoch()

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._close_epoch()

    def _close_epoch(self) -> None:
        values = {name: fmean(seen) for (validating, name), seen in self.logged.items() if not validating}
        for (validating, name), seen in self.logged.items():
            if validating:  # a `self.log` in code that both loops run must not mix their rows
                values[f"validation/{name}" if name in values else name] = fmean(seen)
        self.logged.clear()
        self.epochs.append(values)
        report_epoch(len(self.epochs), self.limit, values)


class KeepBest(Callback):
    """Logs "validation/score". With a `patience`, it stops when that stalls, and returns to the best weights.

    Lightning's EarlyStopping cannot break ties, which an accuracy on few rows is full of, and its ModelCheckpoint
    would write a file at each gain. A score that the module logs under this name replaces the `scorer`'s.
    """

    def __init__(self, scorer: Scorer, patience: int | None) -> None:
        self.scorer, self.patience = scorer, patience
        self.score: Score = ()
        self.best_score: Score = (-math.inf,)
        self.best_weights: dict[str, Tensor] = {}
        self.stalled = 0

    def on_validation_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, *_: Any
    ) -> None:
        trainer.callback_metrics.pop(SCORE, None)
        self.score = self.scorer(module, batch)

    def on_validation_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if SCORE in trainer.callback_metrics:
            self.score = (float(trainer.callback_metrics[SCORE]),)
        else:
            publish(trainer, {SCORE: self.score[0]})

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if self.patience is None or trainer.sanity_checking:
            return
        self.stalled += 1
        if self.score > self.best_score:
            self.best_score, self.stalled = self.score, 0
            self.best_weights = {name: weight.clone() for name, weight in module.state_dict().items()}
        trainer.should_stop |= self.stalled >= self.patience

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        if self.best_weights:
            module.load_state_dict(self.best_weights)


def check_trainer_arguments(arguments: Any) -> None:
    """Raise ValueError unless these are arguments of a Trainer on one device."""
    if not isinstance(arguments, dict):
        raise ValueError(f"trainer must be a dict of the arguments of Lightning's Trainer, not {arguments!r}.")
    known = inspect.signature(Trainer).parameters
    for name in arguments.keys() - known.keys():
        raise ValueError(f"trainer.{name} is no argument of Lightning's Trainer.{suggestion(str(name), known)}")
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
            if isinstance(callback, EarlyStopping):
                if not stops_early:
                    continue
                # The best score of an earlier fit or stage would stop this one at once.
                callback.load_state_dict(
                    EarlyStopping(SCORE, patience=callback.patience, mode=callback.mode).state_dict()
                )
            callbacks.append(callback)
        with _contained():
            try:
                self._trainer(callbacks, max_epochs).fit(module.train(), batches, self.validation)
            except torch.linalg.LinAlgError:
                raise Diverged from None
            except MisconfigurationException as error:
                raise ValueError(f"{error}{NOT_VALIDATED * (SCORE in str(error) and not self.validation)}") from error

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
    """Silence Lightning's advice, and undo what it does to the whole process.

    It exits with 0 on SIGTERM and mutes Ctrl-C, and `deterministic` and `benchmark` would hold for every later fit.
    """
    deterministic, benchmark = torch.get_deterministic_debug_mode(), torch.backends.cudnn.benchmark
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
        torch.set_deterministic_debug_mode(deterministic)
        torch.backends.cudnn.benchmark = benchmark
        for logger, level in zip(loggers, levels):
            logger.setLevel(level)
        if threading.current_thread() is threading.main_thread():
            for number, handler in handlers.items():
                signal.signal(number, handler or signal.SIG_DFL)
