"""The vote of a row's neighbours among all sampled rows, which lie nearer to it than the landmarks do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import Matrix
from mvrl.core.storable import storable
from mvrl.data.views import Views
from mvrl.graph.diffusion import margin_graph
from mvrl.graph.neighbours import Edges, NeighbourIndex
from mvrl.methods.baselines.landmarks import Sample
from mvrl.methods.fusion.experts import NEIGHBOURS


@storable("Votes")
@dataclass(frozen=True)
class Votes:
    """The mean of `targets` over a row's neighbours in one view. It is zero for a row that lacks the view."""

    index: NeighbourIndex
    targets: np.ndarray

    @classmethod
    def fit(cls, sample: Sample, view: int, targets: np.ndarray) -> tuple["Votes", np.ndarray]:
        """The voters, and their votes on each other. No row votes on itself."""
        matrix, present = sample.views.matrices[view], sample.views.present[:, view]
        metric = "cosine" if sp.issparse(matrix) else "euclidean"  # as in the view's kernel

        def link() -> tuple[NeighbourIndex, sp.csr_array]:
            index = NeighbourIndex.build(matrix, metric, present, exact_rows=sample.n_landmarks)
            return index, _weights(index.within(NEIGHBOURS + 1), (len(present), len(present)))

        index, weights = sample.shared(f"neighbours in view {view}", link)
        return cls(index, targets), weights @ targets

    def __call__(self, matrix: Matrix, present: np.ndarray) -> np.ndarray:
        edges = self.index.query(matrix, present, NEIGHBOURS + 1)
        return _weights(edges, (len(present), len(self.targets))) @ self.targets


@storable("Ballot")
@dataclass(frozen=True)
class Ballot:
    """The sum of each view's votes."""

    of_view: Sequence[Votes]

    def __call__(self, views: Views) -> np.ndarray:
        parts = zip(self.of_view, views.matrices, views.present.T)
        return sum((votes(matrix, present) for votes, matrix, present in parts), np.zeros(1, np.float32))


def _weights(edges: Edges, shape: tuple[int, int]) -> sp.csr_array:
    rows = np.unique(edges.rows)
    by_row = (len(rows), len(edges.rows) // max(len(rows), 1))
    return margin_graph(rows, edges.neighbours.reshape(by_row), -edges.distances.reshape(by_row), shape)
