"""A supervised network on all views side by side."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mvrl.core.checks import check_number
from mvrl.methods.deep import DeepMethod
from mvrl.nn.base import MultiViewModule
from mvrl.nn.batch import Batch
from mvrl.nn.dropout import relu_dropout
from mvrl.nn.features import drop_features


class MLPModule(MultiViewModule):
    def __init__(
        self,
        widths: Sequence[int],
        n_classes: int,
        hidden: int,
        dropout: float,
        view_dropout: float,
        weight_decay: float,
    ) -> None:
        super().__init__(weight_decay=weight_decay)
        self.dropout, self.view_dropout = dropout, view_dropout
        self.weights = nn.ParameterList(nn.init.xavier_uniform_(torch.empty(width, hidden)) for width in widths)
        self.bias = nn.Parameter(torch.zeros(hidden))
        self.head = nn.Linear(hidden, n_classes)

    def encode(self, batch: Batch, view: int) -> Tensor:
        return self.classify(batch.only(view))

    def classify(self, batch: Batch) -> Tensor:
        rate = self.dropout if self.training else 0.0
        parts = torch.stack([drop_features(x, rate) @ weight for x, weight in zip(batch.features, self.weights)], dim=1)
        kept = F.dropout(batch.present.float(), self.view_dropout, self.training)
        hidden = (kept[:, :, None] * parts).sum(dim=1) + self.bias
        return self.head(relu_dropout(hidden, rate))

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        return {"cross_entropy": batch.cross_entropy(self.classify(batch))}


class MLP(DeepMethod, stored_as="MLP"):
    """One hidden layer on all views side by side, trained for the cross-entropy of the labelled rows alone.

    Training drops whole views at random, so that the network can predict rows that lack some.

    Parameters
    ----------
    view_dropout : float
        The chance that training hides a view of a row.

    Examples
    --------
    >>> import mvrl
    >>> data = mvrl.load_dataset("digits")
    >>> model = mvrl.MLP(max_epochs=30).fit([view[:300] for view in data.views], data.y[:300])
    >>> model.score([view[300:] for view in data.views], data.y[300:]) > 0.7
    True
    """

    module = MLPModule
    trains_on_incomplete = True
    trains_on_unlabelled = False
    shrinks_inputs = True

    hidden: int = 128
    dropout: float = 0.3
    view_dropout: float = 0.3
    weight_decay: float = 1e-4
    learning_rate: float = 0.01

    def check_settings(self) -> None:
        super().check_settings()
        check_number("view_dropout", self.view_dropout, below=1)
