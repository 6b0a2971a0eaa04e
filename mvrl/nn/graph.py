"""A graph as tensors, with its index structures built once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch_geometric import EdgeIndex


@dataclass(frozen=True)
class Graph:
    """Edges sorted by target: row i attends to `sources[pointers[i]:pointers[i + 1]]`.

    `pointers` stays on the host, so that cutting the graph into blocks never waits for a GPU.
    """

    pointers: np.ndarray
    sources: Tensor
    log_weights: Tensor

    @classmethod
    def from_adjacency(
        cls, adjacency: sp.csr_array, weighted: bool = True, device: torch.device | str = "cpu"
    ) -> "Graph":
        log_weights = torch.as_tensor(adjacency.data if weighted else np.zeros_like(adjacency.data), device=device)
        return cls(adjacency.indptr.astype(int), torch.as_tensor(adjacency.indices, device=device).long(), log_weights)

    @property
    def n_rows(self) -> int:
        return len(self.pointers) - 1

    @cached_property
    def device_pointers(self) -> Tensor:
        return torch.as_tensor(self.pointers, device=self.sources.device)

    @cached_property
    def edge_index(self) -> EdgeIndex:
        targets = torch.repeat_interleave(self.device_pointers.diff(), output_size=len(self.sources))
        return EdgeIndex(torch.stack([self.sources, targets]), sparse_size=(self.n_rows, self.n_rows), sort_order="col")

    @cached_property
    def by_source(self) -> tuple[np.ndarray, ...]:
        """Pointers, targets and original positions of the edges sorted by source."""
        (pointers, targets), positions = self.edge_index.get_csr()
        return tuple(part.numpy() for part in (pointers, targets, positions))
