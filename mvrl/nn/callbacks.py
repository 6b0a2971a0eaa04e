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
        self.losses: list[Tensor] = []
        self.validating = False

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        for name, value in metrics.items():
            if name != "epoch":
                self.logged[self.validating, name].append(value)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """The estimator has them."""

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, outputs: Any, *_: Any) -> None:
        if outputs and "loss" in outputs:  # for a `training_step` that logs nothing
            self.losses.append(outputs["loss"])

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
        if LOSS not in values and self.losses:
            values[LOSS] = torch.stack(self.losses).mean().item()
        self.logged.clear()
        self.losses.clear()
        if not math.isfinite(values.get(LOSS, 0)):
            raise Diverged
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
            module.log(SCORE, torch.tensor(self.score[0], dtype=torch.float64))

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
