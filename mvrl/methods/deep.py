"""How every deep method trains: seeding, batches, early stopping and memory. Torch is imported only to do the work."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mvrl.core.checks import check_choice, check_count, check_number
from mvrl.core.matrices import Matrix
from mvrl.core.memory import require_memory
from mvrl.data.labels import Labels
from mvrl.data.splits import draw_rows, with_holdout
from mvrl.data.views import Views
from mvrl.graph.sampling import shuffled_batches
from mvrl.methods.declared import DeclaredSettings
from mvrl.methods.network import TYPICAL_HIDDEN, NetworkMethod
from mvrl.methods.stopping import logit_score, validation_score
from mvrl.preprocessing.scalers import Scaler

if TYPE_CHECKING:
    from mvrl.nn.base import MultiViewModule
    from mvrl.nn.batch import Batch, BatchSource

ACCELERATORS = ("auto", "cpu", "gpu")
HELD_SHARE, MAX_HELD_ROWS = 0.15, 5_000
MIN_BATCH_ROWS = 6
SMALLER = "Lower batch_size, hidden or n_components."
USUAL_SETTINGS: dict[str, Callable[..., None]] = {
    "hidden": check_count,
    "dropout": partial(check_number, below=1),
    "ridge": partial(check_number, positive=True),
    "weight_decay": check_number,
}

Epoch = Callable[[], Iterable["Batch"]]
Held = tuple["Batch", Labels]


class DeepMethod(NetworkMethod, DeclaredSettings):
    """Turns a `MultiViewModule` into an estimator, with batches, early stopping, devices, logging and saving.

    A subclass names its `module` and declares that module's settings as annotated attributes. The module is built
    with them, with `widths`, and with `n_classes` if it takes that. docs/own-method.md has the whole route.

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
        None cuts the rows into the class's `min_batches`, usually one. Above 10,000 rows a batch, it takes 1,024.
    scale : {"auto", "standard", "unit", "tfidf", "none"}
        How each view is scaled.
    accelerator : {"auto", "cpu", "gpu"}
        "auto" takes a GPU if there is one.
    random_state : int or None
        Seeds the weights, batches, dropout and held-out rows.
    task : {"classification", "regression", "survival"}
        The last two need `needs_labels = False`: the shared head then predicts from the embeddings.

    Attributes
    ----------
    embeddings_ : list of arrays
        Each view's embedding of the fitted rows, NaN where a row lacks the view.
    joint_embedding_ : array
        Their one embedding, if the module has `fuse`.
    history_ : list of dict
        Each epoch's loss terms and validation score.
    architecture_, weights_ : dict
        The module's arguments, and its trained state as arrays. `to_module` joins them.
    classes_, transduction_, probabilities_ : arrays
        The classes, and each fitted row's predicted label and probabilities.

    Examples
    --------
    >>> import mvrl
    >>> from mvrl.methods.deep import DeepMethod
    >>> class Wider(DeepMethod):
    ...     module = mvrl.DCCAModule
    ...     needs_labels = False
    ...     hidden: int = 256
    >>> Wider(max_epochs=2).fit(mvrl.load_dataset("digits").views).embeddings_[0].shape
    (1797, 10)
    """

    needs_classes: ClassVar[bool] = True
    trains_on_unlabelled: ClassVar[bool] = True
    shrinks_inputs: ClassVar[bool] = False
    min_batches: ClassVar[int] = 1
    max_batch_rows: ClassVar[int] = 10_000
    default_batch_size: ClassVar[int] = 1_024

    learning_rate: float = 3e-3
    max_epochs: int = 200
    patience: int | None = 20
    batch_size: int | None = None
    scale: str = "auto"
    accelerator: str = "auto"
    random_state: int | None = 0
    task: str = "classification"

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "needs_labels" in vars(cls) and "needs_classes" not in vars(cls):
            cls.needs_classes = cls.needs_labels  # a batch holds no other kind of target

    def check_settings(self) -> None:
        super().check_settings()
        for name, check in USUAL_SETTINGS.items():
            if hasattr(self, name):
                check(name, getattr(self, name))
        check_number("learning_rate", self.learning_rate, positive=True)
        check_count("max_epochs", self.max_epochs, minimum=0)
        check_count("patience", self.patience, optional=True)
        check_count("batch_size", self.batch_size, minimum=2, optional=True)
        check_choice("accelerator", self.accelerator, ACCELERATORS)
        check_count("random_state", self.random_state, minimum=0, optional=True)

    def unused_settings(self) -> set[str]:
        return {"accelerator"}

    def _module_settings(self) -> tuple[str, ...]:
        """The estimator's settings that its module takes."""
        return tuple(name for name in self._get_param_names() if name not in DeepMethod._get_param_names())

    def _fit_scaler(self, matrix: Matrix, scale: str) -> Scaler:
        """With `shrinks_inputs`, standardised rows get about unit length, as sparse ones have."""
        scaler = super()._fit_scaler(matrix, scale)
        if not self.shrinks_inputs or scaler.unit_rows or self.scale == "none":
            return scaler
        return replace(scaler, factor=scaler.factor / np.sqrt(matrix.shape[1]))

    def _learn(self, views: Views, labels: Labels) -> None:
        import torch

        from mvrl.nn.devices import choose_device

        if self._has("classify") and not self.needs_labels:
            raise ValueError(f"{type(self).__name__} sees no label, so it cannot train its module's classify.")
        device = choose_device(self.accelerator, training=True)
        self.architecture_ = self._architecture(self._module_settings(), views, labels)
        self._require_memory(views, device)
        rng = np.random.default_rng(self.random_state)
        self.history_: list[dict[str, float]] = []
        with torch.random.fork_rng(devices=[0] if device == "cuda" else []):
            torch.manual_seed(int(rng.integers(2**63)))
            module = self._new_module()
            self._train(module, views, labels, rng)
        self.weights_ = {name: weight.cpu().numpy() for name, weight in module.state_dict().items()}

    def _train(self, module: "MultiViewModule", views: Views, labels: Labels, rng: np.random.Generator) -> None:
        if not type(module).__module__.startswith("mvrl."):
            self._rehearse(module, views)
        held = None
        if self.patience is not None and self.needs_labels:
            labels = with_holdout(labels, rng)
            if labels.validation.any() and labels.train.any():
                held = self._validation_batch(views, labels)
        elif self.patience is not None:
            views, labels, held = self._hold_out_rows(views, labels, rng)
        if not self.trains_on_unlabelled:
            views, labels = views.take(labels.train), labels.take(labels.train)
        self._schedule(module, self._epoch(views, labels, rng), held)

    def _hold_out_rows(
        self, views: Views, labels: Labels, rng: np.random.Generator
    ) -> tuple[Views, Labels, Held | None]:
        count = min(int(HELD_SHARE * views.n_rows), MAX_HELD_ROWS)
        too_few = self.architecture_.get("n_components", 0) + 1  # on so few, any two embeddings correlate perfectly
        held = draw_rows(views.n_rows, count, rng, labels.groups) if count > too_few else np.arange(0)
        if len(held) <= too_few:
            return views, labels, None
        kept = np.setdiff1d(np.arange(views.n_rows), held)
        return views.take(kept), labels.take(kept), self._held(views, labels, held)

    def _validation_batch(self, views: Views, labels: Labels) -> Held:
        rows = labels.validation if self._has("classify") else labels.known
        return self._held(views, labels, rows)

    def _held(self, views: Views, labels: Labels, rows: np.ndarray) -> Held:
        from mvrl.nn.batch import Batch

        return Batch.of(views.take(rows), labels.take(rows), self._device()), labels.take(rows)

    def _score(self, module: "MultiViewModule", batch: "Batch", labels: Labels) -> tuple[float, ...]:
        if not self.needs_labels:
            return (-float(module.training_step(batch)["loss"]),)
        if classify := getattr(module, "classify", None):
            return logit_score(classify(batch).cpu().numpy()[labels.validation], labels)
        fuse = getattr(module, "fuse", None)
        embeddings = [fuse(batch)] if fuse else module(batch)
        return validation_score(np.hstack([embedding.cpu().numpy() for embedding in embeddings]), labels)

    def _schedule(self, module: "MultiViewModule", epoch: Epoch, held: Held | None) -> None:
        self._run(module, epoch, partial(self._score, module, *held) if held else None)

    def _run(self, module: "MultiViewModule", epoch: Epoch, score: Callable[[], tuple[float, ...]] | None) -> None:
        from mvrl.nn.training import train

        self.history_ += train(module, epoch, self._device(), self.max_epochs, self.patience, score)

    def _epoch(self, views: Views, labels: Labels, rng: np.random.Generator) -> Epoch:
        from mvrl.nn.batch import Batch

        size = self._batch_rows(views.n_rows)
        if size == views.n_rows:
            whole = [Batch.of(views, labels, self._device())]
            return lambda: whole
        source = self._source(views, labels)
        return lambda: (source.take(rows) for rows, _ in shuffled_batches(labels.train, size, rng))

    def _source(self, views: Views, labels: Labels) -> "BatchSource":
        from mvrl.nn.batch import BatchSource
        from mvrl.nn.devices import stays_on

        device = self._device()
        return BatchSource(views, labels, device, stays_on(device, views, self._training_bytes(views)))

    def _batch_rows(self, n_rows: int) -> int:
        share = max(math.ceil(n_rows / self.min_batches), MIN_BATCH_ROWS)
        default = share if share <= self.max_batch_rows else self.default_batch_size
        return min(n_rows, self.batch_size or default)

    def _require_memory(self, views: Views, device: str) -> None:
        from mvrl.nn.devices import feature_bytes, require_gpu_memory

        work, training = f"{type(self).__name__} on {views.n_rows:,} rows", self._training_bytes(views)
        embeddings = 24 * views.n_rows * len(views.matrices) * self.architecture_.get("n_components", 0)
        require_memory(training + embeddings, work, SMALLER)
        if device == "cuda":
            inputs = feature_bytes(views) * self._rows_at_once(views.n_rows) / views.n_rows
            require_gpu_memory(training + inputs, work, SMALLER)

    def _rows_at_once(self, n_rows: int) -> int:
        return self._batch_rows(n_rows)

    def _training_bytes(self, views: Views) -> float:
        """Weights with their gradients, Adam's moments and the best epoch's copy; and one batch's activations."""
        hidden, size = self.architecture_.get("hidden", TYPICAL_HIDDEN), self.architecture_.get("n_components", 0)
        n_views = len(views.matrices)
        weights = hidden * (sum(views.widths) + n_views * (hidden + size))
        per_view = 10 * self._batch_rows(views.n_rows) * hidden + 20 * size**2
        return 4 * (6 * weights + n_views * per_view)
