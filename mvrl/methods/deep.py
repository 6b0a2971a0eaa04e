"""The base of the deep methods: from hyperparameters to a trained LightningModule, and from that to predictions."""

import math
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from functools import partial
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
import torch
from scipy.special import softmax

from mvrl.core.checks import check_choice, check_count, check_number
from mvrl.core.devices import ACCELERATORS, choose_device, keep_to, require_gpu_memory, seeded
from mvrl.core.matrices import Matrix, blocks
from mvrl.core.memory import require_memory
from mvrl.data.labels import Labels
from mvrl.data.splits import with_holdout
from mvrl.data.views import Views
from mvrl.methods.base import DEFAULT_COMPONENTS
from mvrl.methods.declared import built_in_defaults, declare, module_arguments
from mvrl.methods.representation import RepresentationMethod
from mvrl.methods.stopping import label_score, loss_score, rows_to_hold_out
from mvrl.nn.base import MultiViewModule, is_plain
from mvrl.nn.batch import Batch, BatchSource, Loader, feature_bytes, shuffled_batches, stays_on
from mvrl.nn.training import History, Scorer, Training, check_trainer_arguments
from mvrl.preprocessing.scalers import Scaler

MIN_BATCH_ROWS = 6
REHEARSED_ROWS = 7
TYPICAL_HIDDEN = 128  # for sizing blocks and memory, where a module has no one width as its `hidden`
SMALLER = "Lower batch_size, hidden or n_components."
USUAL_CHECKS: dict[str, Callable[..., None]] = {
    "hidden": check_count,
    "dropout": partial(check_number, below=1),
    "ridge": partial(check_number, positive=True),
    "weight_decay": check_number,
    "lambda_lda": check_number,
    "lambda_correlation": check_number,
    "lda_ridge": partial(check_number, positive=True),
}


@dataclass_transform(eq_default=False)
@declare
class DeepMethod(RepresentationMethod, stored_as="DeepMethod"):
    """Turns a `MultiViewModule` into an estimator, with batches, early stopping, devices, logging and saving.

    A subclass names its `module` and declares that module's hyperparameters as annotated attributes. The module is
    built with them, with `widths`, and with `n_classes` if it takes that. docs/own-method.md has the whole route.

    Parameters
    ----------
    learning_rate : float
        Adam's step size.
    max_epochs : int
        The most passes over the rows.
    patience : int or None
        Training stops after this many epochs without a better validation score, and returns to the best. The score
        is the accuracy on validation labels or, without `needs_labels`, the loss on rows held out. None never stops.
    batch_size : int or None
        None cuts the rows into the class's `min_batches`, usually one. Above `max_batch_rows` a batch, usually
        10,000, it takes `default_batch_size`: usually 1,024, and 8,192 in a graph method.
    accelerator : {"auto", "cpu", "gpu"}
        "auto" takes a GPU if there is one.
    random_state : int or None
        Seeds the weights, batches, dropout and held-out rows.
    task : {"classification", "regression", "survival"}
        Regression and survival need `needs_labels = False`: the shared head predicts from the embeddings.
    trainer : dict or None
        Arguments for Lightning's `Trainer`, such as `precision`, `gradient_clip_val` and `callbacks`. They win over
        `max_epochs` and `accelerator`. A saved model keeps those that are plain values.
    pretrain_epochs : int
        Epochs on the module's `pretrain_terms` and all rows. `max_epochs` and early stopping begin after them.

    Other Parameters
    ----------------
    hidden : int
        The width of each hidden layer.
    dropout : float
        The share of each layer's input that training zeroes.
    weight_decay : float
        The L2 penalty.
    ridge : float
        Added to each embedding's variances in the correlation.
    lambda_lda, lambda_correlation : float
        The weights of the two terms.
    lda_ridge : float
        Added to the variances within classes.

    Attributes
    ----------
    joint_embedding_ : array
        The fitted rows' one embedding, if the module has `fuse`.
    history_ : list of dict
        Each epoch's loss terms, validation score, and mean of whatever else was logged.
    architecture_, weights_ : dict
        The module's arguments, and its trained state as arrays. `to_module` joins them.

    Examples
    --------
    >>> import mvrl
    >>> class Wider(mvrl.DeepMethod):
    ...     module = mvrl.DCCAModule
    ...     needs_labels = False
    ...     hidden: int = 256
    >>> Wider(max_epochs=2).fit(mvrl.load_dataset("digits").views).embeddings_[0].shape
    (1797, 10)
    """

    module: ClassVar[type[MultiViewModule]]
    needs_classes: ClassVar[bool] = True
    trains_on_unlabelled: ClassVar[bool] = True
    links_rows: ClassVar[bool] = False  # a row's output depends on others, so none can be set aside
    shrinks_inputs: ClassVar[bool] = False
    min_batches: ClassVar[int] = 1
    max_batch_rows: ClassVar[int] = 10_000
    default_batch_size: ClassVar[int] = 1_024
    default_components: ClassVar[int] = DEFAULT_COMPONENTS
    watched_view: ClassVar[int | None] = None  # early stopping classifies from this view's embedding, or from all
    estimator_only: ClassVar[tuple[str, ...]] = ()  # hyperparameters that the module is not built with
    added_settings = ("trainer", "pretrain_epochs")
    by_row = ("joint_embedding_",)

    learning_rate: float = 3e-3
    max_epochs: int = 200
    patience: int | None = 20
    batch_size: int | None = None
    scale: str = "auto"
    accelerator: str = "auto"
    random_state: int | None = 0
    task: str = "classification"
    trainer: dict[str, Any] | None = None
    pretrain_epochs: int = 0

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        declare(cls)
        if "needs_labels" in vars(cls) and "needs_classes" not in vars(cls):
            cls.needs_classes = cls.needs_labels  # a batch holds no other kind of target

    def fit(self, views: Any, y: Any = None, validation: Any = None, groups: Any = None) -> Self:
        self.check_settings()
        with keep_to(self._chosen("accelerator")):  # which pretrained encoders then obey too
            return super().fit(views, y, validation, groups)

    def to_module(self) -> MultiViewModule:
        """A new LightningModule with the fitted weights, in evaluation mode."""
        module = self._spare_module()
        module.load_state_dict({name: torch.tensor(weight) for name, weight in self.weights_.items()})
        return module.eval()

    def transform_joint(self, views: Any) -> np.ndarray:
        """One embedding of new rows, from the views that each has. The method's module must have `fuse`."""
        if not hasattr(self.module, "fuse"):
            raise ValueError(f"{type(self).__name__} has no joint embedding. transform gives one for each view.")
        return self._infer("fuse", self._prepare(views))[0]

    def check_settings(self) -> None:
        super().check_settings()
        name = type(self).__name__
        if not hasattr(self, "module"):
            raise ValueError(f"{name} has no network. Set its `module` to a mvrl.MultiViewModule class.")
        if hasattr(self.module, "classify") and not self.needs_labels:
            raise ValueError(f"{name} sees no label, so it cannot train its module's classify.")
        ours = built_in_defaults(type(self))  # a user's own `hidden` or `ridge` may mean something else
        for usual, check in USUAL_CHECKS.items():
            if usual in ours:
                check(usual, getattr(self, usual))
        check_trainer_arguments({} if self.trainer is None else self.trainer)
        check_number("learning_rate", self.learning_rate, positive=True)
        check_count("max_epochs", self._chosen("max_epochs"), minimum=0)
        check_count("patience", self.patience, optional=True)
        check_count("batch_size", self.batch_size, minimum=2, optional=True)
        check_choice("accelerator", self._chosen("accelerator"), ACCELERATORS)
        check_count("pretrain_epochs", self.pretrain_epochs, minimum=0)
        if self.pretrain_epochs and not hasattr(self.module, "pretrain_terms"):
            raise ValueError(f"pretrain_epochs needs a loss: give {self.module.__name__} pretrain_terms(batch).")

    def unused_settings(self) -> set[str]:
        return {"accelerator"}

    def _saved_state(self) -> dict[str, Any]:
        """Without the Trainer's callbacks and loggers, which are code."""
        plain = self.trainer and {name: value for name, value in self.trainer.items() if is_plain(value)}
        return super()._saved_state() | {"trainer": plain}

    def _chosen(self, name: str) -> Any:
        """A value that both the estimator and its `trainer` may give."""
        given = (self.trainer or {}).get(name)
        return getattr(self, name) if given is None else given

    def _device(self, training: bool = False) -> str:
        cards = (self.trainer or {}).get("devices")
        return choose_device(self._chosen("accelerator"), cards[0] if isinstance(cards, list) else None, training)

    def _matrices(self, views: Any) -> list[Matrix]:
        with keep_to(self._chosen("accelerator")):
            return super()._matrices(views)

    def _fit_scaler(self, matrix: Matrix, scale: str) -> Scaler:
        """With `shrinks_inputs`, standardised rows get about unit length, as sparse ones have."""
        scaler = super()._fit_scaler(matrix, scale)
        if not self.shrinks_inputs or scaler.unit_rows or self.scale == "none":
            return scaler
        return replace(scaler, factor=scaler.factor / np.sqrt(matrix.shape[1]))

    # Training

    def _learn(self, views: Views, labels: Labels) -> None:
        device = self._device(training=True)
        self.architecture_ = self._architecture(views, labels)
        self._require_memory(views, device)
        rng = np.random.default_rng(self.random_state)
        with seeded(int(rng.integers(2**63)), device):
            module = self._new_module()
            self._train(module, views, labels, rng)
        if module.dtype != torch.float32:  # under the Trainer's "true" precisions
            module.float()
        self.weights_ = {name: weight.cpu().numpy() for name, weight in module.state_dict().items()}

    def _architecture(self, views: Views, labels: Labels) -> dict[str, Any]:
        """The module's arguments."""
        withheld = {name for base in type(self).__mro__ for name in vars(base).get("estimator_only", ())}
        withheld.update(DeepMethod._get_param_names())
        names = [*self._get_param_names(), *(each.name for each in fields(self))]
        own = {name: getattr(self, name) for name in names if name not in withheld}
        if "n_components" in own:
            own["n_components"] = self._components(views.n_rows - 1, self.default_components)
        on_request = {"n_classes": labels.n_classes, "learning_rate": self.learning_rate}
        return module_arguments(self, own | {"widths": views.widths}, on_request)

    def _new_module(self) -> MultiViewModule:
        module = self.module(**self.architecture_)
        module.learning_rate = self.learning_rate
        return module

    def _spare_module(self) -> MultiViewModule:
        """A new module that leaves the random numbers as they were."""
        with torch.random.fork_rng(devices=[]):
            return self._new_module()

    def _train(self, module: MultiViewModule, views: Views, labels: Labels, rng: np.random.Generator) -> None:
        """Run every stage, and keep the history."""
        is_foreign = not type(module).__module__.startswith("mvrl.")
        if is_foreign:  # so that a mistake costs no training time; on a spare, since a layer may cache its first graph
            batch, _ = next(self._inference_batches(views.take(slice(REHEARSED_ROWS)), fitted=False))
            self._spare_module().to(self._device()).eval().check_outputs(batch, self.architecture_.get("n_classes"))
        validation, scorer = None, loss_score
        # Without early stopping, only a user's scheduler or callback can want the score.
        if self.patience is not None or (labels.validation.any() and (is_foreign or self.trainer)):
            views, labels, validation, scorer = self._hold_out(views, labels, rng)  # type: ignore[assignment]
        max_epochs = self._chosen("max_epochs")
        history = History(limit=self.pretrain_epochs + max_epochs)
        training = Training(self._device(), self.trainer or {}, history, validation)
        if self.pretrain_epochs:
            module.pretraining = True
            training.run(module, self._loader(views, labels, rng), self.pretrain_epochs, scorer, stops_early=False)
            module.pretraining = False
        batches = self._loader(*self._training_rows(views, labels), rng)
        for stage_scorer in self._stages(module, scorer):
            history.limit = len(history.epochs) + max_epochs
            training.run(module, batches, max_epochs, stage_scorer, self.patience)
        self.history_ = history.epochs

    def _training_rows(self, views: Views, labels: Labels) -> tuple[Views, Labels]:
        rows = labels.train | self.trains_on_unlabelled | self.links_rows
        return views.take(rows), labels.take(rows)

    def _stages(self, module: MultiViewModule, scorer: Scorer) -> Iterator[Scorer]:
        """Prepares the module for each stage of its training, and gives that stage's validation score."""
        yield scorer

    def _hold_out(
        self, views: Views, labels: Labels, rng: np.random.Generator
    ) -> tuple[Views, Labels, Loader | None, Scorer]:
        """The rows and labels that train; then the validation batch, if one can be had, and how to score it."""
        if self.needs_labels:
            labels = with_holdout(labels, rng)
            if labels.validation.any() and labels.train.any():
                # An embedding is scored by a classifier that needs the training rows.
                rows = (labels.validation if hasattr(self.module, "classify") else labels.known) | self.links_rows
                scored = labels.take(rows)
                batch = self._batch(views.take(rows), replace(scored, validation=scored.train))  # held-out `classes`
                return views, labels, Loader.of(batch), partial(label_score, labels=scored, view=self.watched_view)
        elif not self.links_rows:
            held = rows_to_hold_out(labels, self.architecture_.get("n_components", 0), rng)
            if held.any():
                batch = self._batch(views.take(held), labels.take(held))
                return views.take(~held), labels.take(~held), Loader.of(batch), loss_score
        return views, labels, None, loss_score

    def _batch(self, views: Views, labels: Labels) -> Batch:
        return Batch.of(views, labels, self._device())

    def _loader(self, views: Views, labels: Labels, rng: np.random.Generator) -> Loader:
        size = self._batch_rows(views.n_rows)
        if size == views.n_rows:
            return Loader.of(self._batch(views, labels))
        device = self._device()
        source = BatchSource(views, labels, device, stays_on(device, views, self._training_bytes(views)))
        return Loader(partial(self._mini_batches, source, size, rng), math.ceil(views.n_rows / size))

    def _mini_batches(self, source: BatchSource, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        return map(source.take, shuffled_batches(source.labels.train, size, rng))

    def _batch_rows(self, n_rows: int) -> int:
        share = max(math.ceil(n_rows / self.min_batches), MIN_BATCH_ROWS)
        default = share if share <= self.max_batch_rows else self.default_batch_size
        return min(n_rows, self.batch_size or default)

    # Memory

    def _hidden_width(self) -> int:
        hidden = self.architecture_.get("hidden")
        return int(hidden) if isinstance(hidden, int | np.integer) and hidden > 0 else TYPICAL_HIDDEN

    def _require_memory(self, views: Views, device: str) -> None:
        work, training = f"{type(self).__name__} on {views.n_rows:,} rows", self._training_bytes(views)
        embeddings = 24 * views.n_rows * len(views.matrices) * self.architecture_.get("n_components", 0)
        require_memory(embeddings + training * (device == "cpu"), work, SMALLER)
        if device != "cpu":
            share = 1 if self.links_rows else self._batch_rows(views.n_rows) / views.n_rows  # of the rows at once
            require_gpu_memory(training + share * feature_bytes(views), device, work, SMALLER)

    def _training_bytes(self, views: Views) -> float:
        """Weights with their gradients, Adam's moments and the best epoch's copy; and one batch's activations."""
        hidden, size = self._hidden_width(), self.architecture_.get("n_components", 0)
        n_views = len(views.matrices)
        weights = hidden * (sum(views.widths) + n_views * (hidden + size))
        per_view = 10 * self._batch_rows(views.n_rows) * hidden + 20 * size**2
        return 4 * (6 * weights + n_views * per_view)

    # Inference

    def _embed(self, views: Views) -> list[np.ndarray]:
        return self._infer("forward", views)

    def _represent(self, views: Views, labels: Labels) -> None:
        super()._represent(views, labels)
        if hasattr(self.module, "fuse"):
            self.joint_embedding_ = self._infer("fuse", views, fitted=True)[0]

    def _head_inputs(self, views: Views, fitted: bool) -> list[np.ndarray]:
        if not hasattr(self.module, "fuse"):
            return super()._head_inputs(views, fitted)
        return [self.joint_embedding_] if fitted else self._infer("fuse", views)

    def _fit_head(self, views: Views, labels: Labels) -> np.ndarray:
        if not hasattr(self.module, "classify"):
            return super()._fit_head(views, labels)
        return softmax(self._infer("classify", views, fitted=True)[0].astype(float), axis=1)

    def _predict(self, views: Views) -> np.ndarray:
        if not hasattr(self.module, "classify"):
            return super()._predict(views)
        return softmax(self._infer("classify", views)[0].astype(float), axis=1)

    @torch.no_grad()
    def _infer(self, hook: str, views: Views, fitted: bool = False) -> list[np.ndarray]:
        """What a method of the module returns for all rows, as a list. `fitted` says that they are the fitted rows."""
        call, parts = getattr(self.to_module().to(self._device()), hook), []
        for batch, rows in self._inference_batches(views, fitted):
            outputs = call(batch) if hook == "forward" else [call(batch)]
            parts.append([output[rows].cpu().numpy() for output in outputs])
        return [np.vstack(outputs) for outputs in zip(*parts)]

    def _inference_batches(self, views: Views, fitted: bool) -> Iterator[tuple[Batch, slice]]:
        """Batches, each with the positions in it of the rows that were asked for."""
        for rows in blocks(views.n_rows, self._hidden_width()):
            block = views.take(rows)
            yield self._batch(block, Labels.none(block.n_rows)), slice(None)
