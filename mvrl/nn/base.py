"""The LightningModule that every deep method starts from."""

import inspect
from collections.abc import Iterable
from typing import Any, Self

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from mvrl.nn.batch import Batch
from mvrl.nn.features import SparseRows
from mvrl.nn.training import LOSS, SCORE, History


class MultiViewModule(LightningModule):
    """One encoder a view, trained with Adam on the sum of the named terms that a subclass returns from `loss_terms`.

    A subclass may add any of three methods, which take a `Batch`:

    - `fuse` returns one joint embedding of the views that each row has. The shared head then predicts from it, and a
      view's own embedding is what `fuse` gives for that view alone.
    - `classify` returns a logit for each class, and takes the place of the shared head.
    - `pretrain_terms` is the loss of an estimator's `pretrain_epochs`, during which `pretraining` is true.

    A subclass's arguments become its `hparams`, so `load_from_checkpoint` needs none of them again.

    Parameters
    ----------
    encoders : iterable of torch.nn.Module
        One for each view. A sparse view arrives as `SparseRows`, which `mvrl.Encoder` takes as it is.
    learning_rate : float
        Adam's step size. An estimator replaces it with its own.
    weight_decay : float
        Adam's L2 penalty.

    Other Parameters
    ----------------
    widths : sequence of int
        Each view's number of columns, which an estimator gives to its module.
    n_components : int
        The size of each embedding.

    Examples
    --------
    >>> import mvrl
    >>> class Agreement(mvrl.MultiViewModule):
    ...     def loss_terms(self, batch):
    ...         left, right = self(batch)
    ...         return {"distance": (left - right).square().mean()}
    >>> module = Agreement(mvrl.Encoder(width, 16, 2) for width in (5, 8))
    >>> len(module.encoders)
    2
    """

    pretraining = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Notes the outermost call's arguments. `save_hyperparameters` would add those of every base class."""
        module = super().__new__(cls)
        names = list(inspect.signature(cls.__init__).parameters)[1:]
        vars(module)["_arguments"] = dict(zip(names, args)) | kwargs
        return module

    def __init__(
        self, encoders: Iterable[nn.Module] = (), learning_rate: float = 1e-3, weight_decay: float = 0.0
    ) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(encoders)
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        arguments = vars(self).pop("_arguments", {})
        self.hparams.update({name: value for name, value in arguments.items() if is_plain(value)})

    def forward(self, batch: Batch) -> list[Tensor]:
        """Each view's embedding."""
        return [self.encode(batch, view) for view in range(len(batch.features))]

    def encode(self, batch: Batch, view: int) -> Tensor:
        if fuse := getattr(self, "fuse", None):
            return fuse(batch.only(view))
        return self.encoders[view](batch.features[view])

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        """Scalars by name. Their sum is minimised, and each is logged."""
        raise ValueError(f"{type(self).__name__} has no loss. Give it loss_terms(batch), which returns named terms.")

    def training_step(self, batch: Batch, batch_idx: int = 0) -> dict[str, Tensor]:
        hook = "pretrain_terms" if self.pretraining else "loss_terms"
        terms = getattr(self, hook)(batch)
        if not isinstance(terms, dict) or not terms or any(getattr(term, "ndim", 1) for term in terms.values()):
            raise ValueError(f"{type(self).__name__}.{hook} must return scalar tensors by name: {{'name': term}}.")
        total = torch.stack(list(terms.values())).sum()
        terms = {name: term.detach() for name, term in terms.items() if name != "loss"}
        if self._trains_alone and self.trainer.training:
            logged = {LOSS: total} | {f"loss/{name}": term for name, term in terms.items()}
            self.log_dict(logged, on_step=False, on_epoch=True, batch_size=1)
        return {"loss": total} | terms

    def validation_step(self, batch: Batch, batch_idx: int = 0) -> None:
        """Under your own Trainer, "validation/score" is minus the loss. An estimator brings a score of its own."""
        if self._trains_alone:
            self.log(SCORE, -self.loss_of(batch), batch_size=len(batch.present))

    @property
    def _trains_alone(self) -> bool:
        """Whether it is in a Trainer that lacks an estimator's callbacks, which log the loss and the score."""
        return self._trainer is not None and not any(isinstance(logger, History) for logger in self.loggers)

    def loss_of(self, batch: Batch) -> Tensor:
        """The sum of the loss terms. Only a module that has none is asked for a `training_step`, which may do more."""
        if self.pretraining or type(self).loss_terms is not MultiViewModule.loss_terms:
            return MultiViewModule.training_step(self, batch)["loss"]
        takes_index = len(inspect.signature(self.training_step).parameters) > 1
        output: Any = self.training_step(batch, 0) if takes_index else self.training_step(batch)
        return output if isinstance(output, Tensor) else output["loss"]

    def configure_optimizers(self) -> Any:
        # Under mixed precision, Lightning cannot clip the gradients of a fused optimiser.
        mixed = self._trainer is not None and "mixed" in self.trainer.precision
        return torch.optim.Adam(self.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=not mixed)

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        return batch  # built on the device, so that a full batch is copied once and not at every step

    def check_outputs(self, batch: Batch, n_classes: int | None) -> None:
        """Raise ValueError unless `forward`, `fuse` and `classify` give what an estimator will need of them."""
        name, (n_rows, n_views) = type(self).__name__, batch.present.shape
        try:
            embeddings = self(batch)
        except (AttributeError, TypeError) as error:
            if SparseRows.__name__ not in str(error):
                raise
            raise ValueError(
                f"{name} gives a sparse view to a layer that takes only tensors ({error}). Give it "
                "batch.features[view].to_dense(), or put a mvrl.Encoder before it."
            ) from error
        if not isinstance(embeddings, list | tuple) or len(embeddings) != n_views:
            raise ValueError(
                f"{name}.forward must return a list with each view's embedding. For a joint one, write fuse."
            )
        outputs = [("forward", embedding) for embedding in embeddings]
        outputs += [(hook, getattr(self, hook)(batch)) for hook in ("fuse", "classify") if hasattr(self, hook)]
        for hook, output in outputs:
            shape: tuple[int, ...] = getattr(output, "shape", ())
            if len(shape) != 2 or shape[0] != n_rows:
                raise ValueError(f"{name}.{hook} must give a matrix with a row for each of the batch's.")
            if hook == "classify" and shape[1] != n_classes:
                raise ValueError(f"{name} must take n_classes, and its classify must return a column for each class.")


def is_plain(value: Any) -> bool:
    """Whether a checkpoint or a saved model can hold it, and still be loaded without running code."""
    if isinstance(value, list | tuple | dict):
        return all(map(is_plain, value.values() if isinstance(value, dict) else value))
    return type(value) in (bool, int, float, str, type(None))
