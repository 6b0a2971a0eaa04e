"""MvDGAT's network for one view."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GATv2Conv, GCNConv

from mvrl.nn.attention import SparseAttention
from mvrl.nn.attention_cpu import attend_in_blocks
from mvrl.nn.dropout import relu_dropout
from mvrl.nn.features import Features, drop_features
from mvrl.nn.graph import Graph

WHOLE_ROWS = 50_000  # on more, inference on the CPU goes block by block


class GraphEncoder(nn.Module):
    """Two hidden layers that concatenate their heads, then one that averages them and ends in a softmax.

    Parameters
    ----------
    in_width, hidden, out_width : int
        The number of features that enter, that each hidden layer has over all its heads, and that leave.
    heads, dropout, layer
        As in `mvrl.MvDGAT`.

    Examples
    --------
    >>> import mvrl
    >>> len(mvrl.GraphEncoder(5, 16, 2, heads=4, dropout=0.3).layers)  # call it on features and batch.graph(view)
    3
    """

    def __init__(
        self, in_width: int, hidden: int, out_width: int, heads: int, dropout: float, layer: str = "sparse"
    ) -> None:
        super().__init__()
        self.dropout = dropout
        shapes = [(in_width, hidden // heads, True), (hidden, hidden // heads, True), (hidden, out_width, False)]
        self.layers: Any = nn.ModuleList(
            SparseAttention(width, head_width, heads, concat, dropout)
            if layer == "sparse"
            else PyGLayer(layer, width, head_width, heads, concat, dropout)
            for width, head_width, concat in shapes
        )

    def forward(self, features: Features, graph: Graph) -> Tensor:
        rate = self.dropout if self.training else 0.0
        first, *others = self.layers
        is_large_inference = graph.n_rows > WHOLE_ROWS and not (self.training or torch.is_grad_enabled())
        if is_large_inference and isinstance(first, SparseAttention) and first.weight.is_cpu:
            return infer_in_blocks([first, *others], features, graph).softmax(dim=1)
        hidden = first(drop_features(features, rate), graph)
        for layer in others:
            hidden = layer(relu_dropout(hidden, rate), graph)
        return hidden.softmax(dim=1)


class PyGLayer(nn.Module):
    """One of PyG's layers, for ablations. GCNConv uses the edge weights; the attention layers see only the edges."""

    def __init__(self, kind: str, in_width: int, head_width: int, heads: int, concat: bool, dropout: float) -> None:
        super().__init__()
        if kind == "gcn":
            self.convolution = GCNConv(in_width, head_width * heads if concat else head_width, add_self_loops=False)
        else:
            attention = {"gat": GATConv, "gatv2": GATv2Conv}[kind]
            self.convolution = attention(in_width, head_width, heads, concat, dropout=dropout, add_self_loops=False)

    def forward(self, features: Features, graph: Graph) -> Tensor:
        inputs = features.to_dense()
        weights = [graph.log_weights.exp().to(inputs.dtype)] if isinstance(self.convolution, GCNConv) else []
        return self.convolution(inputs, graph.edge_index, *weights)


def infer_in_blocks(layers: Sequence[SparseAttention], inputs: Features, graph: Graph) -> Tensor:
    """The last layer's output, with a ReLU after each of the others, on the CPU and without gradients.

    A layer's output is never stored: each block of it is at once multiplied by the next layer's weights.
    """
    first, *middle, last = layers
    table = _zeros(graph.n_rows, layers[1].weight)
    for head in range(first.vectors.shape[1]):
        _add_head(table, first, head, inputs, graph, layers[1].weight)
    for layer, following in zip(middle, layers[2:]):
        outputs, table = _outputs(layer, table, graph), _zeros(graph.n_rows, following.weight)
        for rows, block in outputs:
            table[rows] = block.relu_() @ following.weight
    return torch.cat([block for _, block in _outputs(last, table, graph)])


def _add_head(table: Tensor, layer: SparseAttention, head: int, inputs: Features, graph: Graph, onward: Tensor) -> None:
    """Add one head's share of the next layer's features to the `table`."""
    width = layer.vectors.shape[2]
    columns = slice(head * width, (head + 1) * width)
    weight = layer.weight[:, columns]
    if isinstance(inputs, Tensor):
        features = torch.mm(inputs, weight, out=_zeros(graph.n_rows, weight))
    else:
        features = inputs @ weight
    for rows, block in attend_in_blocks(features[:, None], layer.vectors[:, [head]], graph):
        table[rows].addmm_(block[:, 0].add_(layer.bias[columns]).relu_(), onward[columns])


def _outputs(layer: SparseAttention, table: Tensor, graph: Graph) -> Iterator[tuple[slice, Tensor]]:
    for rows, block in attend_in_blocks(table.unflatten(1, layer.vectors.shape[1:]), layer.vectors, graph):
        yield rows, layer.join_heads(block)


def _zeros(n_rows: int, weight: Tensor) -> Tensor:
    """For the product with this weight. NumPy asks for huge pages, in which rows far apart are found sooner."""
    return torch.from_numpy(np.zeros((n_rows, weight.shape[1]), weight.detach().numpy().dtype))
