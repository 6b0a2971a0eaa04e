"""Graph convolutional networks that learn how to mix the views' graphs."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mvrl.methods.graph_method import GraphMethod
from mvrl.nn.base import MultiViewModule
from mvrl.nn.batch import Batch
from mvrl.nn.dropout import relu_dropout
from mvrl.nn.features import drop_features


class CoGCNModule(MultiViewModule):
    def __init__(self, widths: Sequence[int], n_classes: int, hidden: int, dropout: float, weight_decay: float) -> None:
        super().__init__(weight_decay=weight_decay)
        self.dropout = dropout
        self.first = nn.ParameterList(nn.init.xavier_uniform_(torch.empty(width, hidden)) for width in widths)
        self.second = nn.ModuleList(nn.Linear(hidden, n_classes) for _ in widths)
        self.mixing = nn.Parameter(torch.zeros(len(widths), len(widths)))  # logits of each view's weights on the graphs

    def encode(self, batch: Batch, view: int) -> Tensor:
        rate, shares = self.dropout if self.training else 0.0, self.mixing[view].softmax(dim=0)

        def convolve(values: Tensor) -> Tensor:
            return torch.stack([share * (graph @ values) for share, graph in zip(shares, batch.graphs)]).sum(dim=0)

        hidden = convolve(drop_features(batch.features[view], rate) @ self.first[view])
        return convolve(self.second[view](relu_dropout(hidden, rate)))

    def classify(self, batch: Batch) -> Tensor:
        votes = torch.stack(self(batch), dim=1).log_softmax(dim=2)
        return (votes + batch.present[:, :, None].float().log()).logsumexp(dim=1)  # the mean over a row's own views

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        return {"cross_entropy": torch.stack([batch.cross_entropy(logits) for logits in self(batch)]).sum()}


class CoGCN(GraphMethod, stored_as="CoGCN"):
    """A two-layer graph convolutional network a view, each on its own learned mixture of all views' graphs.

    It minimises the sum of the views' cross-entropies, and predicts the mean of their probabilities.

    Li, Li and Wang (2020), "Co-GCN for Multi-View Semi-Supervised Learning", AAAI; reimplemented.

    Examples
    --------
    >>> import mvrl
    >>> data = mvrl.load_dataset("digits")
    >>> model = mvrl.CoGCN(max_epochs=30).fit([view[:300] for view in data.views], data.y[:300])
    >>> model.score([view[300:] for view in data.views], data.y[300:]) > 0.7
    True
    """

    module = CoGCNModule
    shrinks_inputs = True

    hidden: int = 32
    dropout: float = 0.3
    weight_decay: float = 1e-4
    learning_rate: float = 0.03
