"""A graph as tensors, with its index structures built once."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from mvrl.graph.combined import STRONGEST
from mvrl.nn.features import SparseRows, as_features, send


class Graph:
    """Edges sorted by target: row i attends to `sources[pointers[i]:pointers[i + 1]]`, which include i itself.

    `pointers` stays on the host, so that cutting the graph into blocks never waits for a GPU. So does the `adjacency`
    of log weights, from which the forms that few modules need are made on demand.
    """

    def __init__(self, pointers: np.ndarray, sources: Tensor, log_weights: Tensor) -> None:
        self.pointers, self.sources, self.log_weights = pointers, sources, log_weights
        self.adjacency: sp.csr_array

    @classmethod
    def from_adjacency(
        cls, adjacency: sp.csr_array, weighted: bool = True, device: torch.device | str = "cpu"
    ) -> "Graph":
        log_weights = send(adjacency.data if weighted else np.zeros_like(adjacency.data), device)
        graph = cls(adjacency.indptr.astype(int), send(adjacency.indices, device), log_weights)
        graph.adjacency = adjacency if weighted else _with_values(adjacency, np.full_like(adjacency.data, STRONGEST))
        return graph

    @property
    def n_rows(self) -> int:
        return len(self.pointers) - 1

    def __matmul__(self, values: Tensor) -> Tensor:
        """Each row's weighted mean of `values` over itself and its neighbours."""
        return (self._means @ values).to(values.dtype)

    def to_dense(self) -> Tensor:
        """The weights of those means."""
        return self._means.to_dense()

    @cached_property
    def _means(self) -> SparseRows:
        weights = np.exp(self.adjacency.data)
        weights /= np.add.reduceat(weights, self.pointers[:-1]).repeat(np.diff(self.pointers))
        return as_features(_with_values(self.adjacency, weights), self.sources.device)  # type: ignore[return-value]

    @cached_property
    def edges(self) -> tuple[Tensor, Tensor]:
        """Sources over targets, and the weights, of the edges between two rows."""
        cells = self.adjacency.tocoo()
        between = cells.row != cells.col
        pairs = np.stack([cells.col[between], cells.row[between]]).astype(np.int64)
        return send(pairs, self.sources.device), send(np.exp(cells.data[between] - STRONGEST), self.sources.device)

    @cached_property
    def device_pointers(self) -> Tensor:
        return send(self.pointers, self.sources.device)

    @cached_property
    def targets(self) -> Tensor:
        return torch.repeat_interleave(self.device_pointers.diff(), output_size=len(self.sources))

    @cached_property
    def edge_index(self) -> Tensor:
        """Sources over targets of all edges, self-loops included."""
        return torch.stack([self.sources.long(), self.targets])

    @cached_property
    def by_source(self) -> tuple[Tensor, Tensor, Tensor]:
        """Pointers, targets and original positions of the edges sorted by source."""
        in_order, positions = self.sources.sort(stable=True)
        rows = torch.arange(self.n_rows + 1, dtype=in_order.dtype, device=in_order.device)
        return torch.searchsorted(in_order, rows), self.targets[positions], positions


def _with_values(matrix: sp.csr_array, values: np.ndarray) -> sp.csr_array:
    return sp.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
