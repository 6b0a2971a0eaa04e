"""Multi-head graph attention that never builds an edges x heads x features tensor."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_geometric.nn.inits import glorot

from mvrl.nn.attention_cpu import attend_fused
from mvrl.nn.attention_gpu import attend_triton, triton_works
from mvrl.nn.attention_portable import attend_portable
from mvrl.nn.features import Features
from mvrl.nn.graph import Graph


class SparseAttention(nn.Module):
    """The layer of Veličković et al. (2018), with attention proportional to `W_ij exp(score_ij)`.

    On a graph with equal weights it computes what PyG's GATConv does.

    Parameters
    ----------
    in_width, head_width, heads : int
        The number of input features, of each head's outputs, and of heads.
    concat : bool
        Whether the heads' outputs stand side by side, or are averaged.
    dropout : float
        The share of attention weights that training removes.

    Examples
    --------
    >>> import scipy.sparse as sp
    >>> graph = Graph.from_adjacency(-sp.eye_array(5, format="csr", dtype="float32"))
    >>> SparseAttention(3, 4, heads=2)(torch.ones(5, 3), graph).shape
    torch.Size([5, 8])
    """

    def __init__(self, in_width: int, head_width: int, heads: int, concat: bool = True, dropout: float = 0.0) -> None:
        super().__init__()
        self.concat, self.dropout = concat, dropout
        self.weight = nn.Parameter(torch.empty(in_width, heads * head_width))
        self.vectors = nn.Parameter(torch.empty(2, heads, head_width))  # score a row as a source and as a target
        self.bias = nn.Parameter(torch.zeros(heads * head_width if concat else head_width))
        glorot(self.weight)
        glorot(self.vectors)

    def forward(self, inputs: Features, graph: Graph) -> Tensor:
        features = (inputs @ self.weight).unflatten(1, self.vectors.shape[1:])
        rate = self.dropout if self.training else 0.0
        if features.itemsize < 4:  # the softmax needs single precision
            features = features.float()
            with torch.autocast(features.device.type, enabled=False):
                out = choose_attention(features)(features, self.vectors.float(), graph, rate)
            return self.join_heads(out.to(self.bias.dtype))
        return self.join_heads(choose_attention(features)(features, self.vectors, graph, rate))

    def join_heads(self, out: Tensor) -> Tensor:
        """From rows x heads x width to the layer's output."""
        return (out.flatten(1) if self.concat else out.mean(dim=1)) + self.bias


def choose_attention(features: Tensor) -> Callable[[Tensor, Tensor, Graph, float], Tensor]:
    """The fastest implementation that serves these features."""
    if features.is_cpu:
        return attend_fused
    if features.is_cuda and features.dtype == torch.float32 and triton_works(features.device, *features.shape[1:]):
        return attend_triton
    return attend_portable
