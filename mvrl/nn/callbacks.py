"""The logger and the callbacks that mvrl adds to Lightning's Trainer."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import Logger
from torch import Tensor

from mvrl.core.epochs import report_epoch

SCORE, LOSS = "validation/score", "loss/total"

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
