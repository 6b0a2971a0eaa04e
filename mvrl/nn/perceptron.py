"""Encoders and decoders that take dense and sparse views alike."""

import torch
from torch import Tensor, nn

from mvrl.nn.dropout import relu_dropout
from mvrl.nn.features import Features, SparseRows, drop_features


class Encoder(nn.Module):
    """`depth` hidden ReLU layers and a linear output, with dropout before each layer. Sparse input stays sparse.

    Parameters
    ----------
    in_width, hidden, out_width : int
        The widths of the view, of each hidden layer and of the output.
    depth : int
        The number of hidden layers, at least one.
    dropout : float
        The share of each layer's input that training zeroes.

    Examples
    --------
    >>> import mvrl, torch
    >>> mvrl.Encoder(5, 16, 2)(torch.ones(3, 5)).shape
    torch.Size([3, 2])
    """

    def __init__(self, in_width: int, hidden: int, out_width: int, depth: int = 1, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = dropout
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(in_width, hidden)))  # inputs first, for CSR
        self.bias = nn.Parameter(torch.zeros(hidden))
        self.layers = nn.ModuleList(nn.Linear(hidden, width) for width in [hidden] * (depth - 1) + [out_width])

    def forward(self, features: Features) -> Tensor:
        rate = self.dropout if self.training else 0.0
        hidden = drop_features(features, rate) @ self.weight + self.bias
        for layer in self.layers:
            hidden = layer(relu_dropout(hidden, rate))
        return hidden


class Decoder(nn.Module):
    """One hidden ReLU layer and a linear output. It returns its error, and never the reconstruction itself.

    Parameters
    ----------
    in_width, hidden, out_width : int
        The widths of the embedding, of the hidden layer and of the view.
    gain : float
        Multiplies the output, and with it the effect of each of Adam's steps.

    Examples
    --------
    >>> import mvrl, torch
    >>> mvrl.Decoder(2, 16, 5)(torch.ones(3, 2), torch.ones(3, 5)).item()  # it starts out by giving zeros
    1.0
    """

    def __init__(self, in_width: int, hidden: int, out_width: int, gain: float = 1.0) -> None:
        super().__init__()
        self.gain = gain
        self.layer = nn.Linear(in_width, hidden)
        self.weight = nn.Parameter(torch.zeros(out_width, hidden + 1))  # the last column is the bias

    def forward(self, embedding: Tensor, target: Features, present: Tensor | None = None) -> Tensor:
        """The squared error as a share of the target's sum of squares, over the rows `present`: the others are zero.

        Expanded as `|H W'|^2 - 2 <H, X W> + |X|^2`, it needs no dense array as large as a sparse target.
        A stack of embeddings gives the sum of their errors, for little more than the cost of one.
        """
        hidden = self.gain * nn.functional.pad(self.layer(embedding).relu(), (0, 1), value=1.0)
        if present is not None:
            hidden = hidden * present[:, None]
        total = (target.values if isinstance(target, SparseRows) else target).square().sum()
        rows, n_embeddings = hidden.flatten(end_dim=-2), hidden.shape[:-2].numel()
        fitted = ((rows.T @ rows) * (self.weight.T @ self.weight)).sum()
        error = fitted - 2 * (hidden * (target @ self.weight)).sum() + n_embeddings * total
        return error / torch.where(total > 0, total, 1)
