"""The vote of a row's neighbours among all sampled rows, which lie nearer to it than the landmarks do."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from mvrl.data.views import Matrix
from mvrl.graph.neighbours import Edges, NeighbourIndex
from mvrl.methods.fusion.diffusion import margin_weights
from mvrl.methods.fusion.experts import NEIGHBOURS
from mvrl.methods.fusion.sample import Sample
from mvrl.storable import storable


@storable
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
        votes = cls(NeighbourIndex.build(matrix, metric, present, exact_rows=sample.n_landmarks), targets)
        return votes, votes._count(votes.index.within(NEIGHBOURS + 1), len(present))

    def __call__(self, matrix: Matrix, present: np.ndarray) -> np.ndarray:
        return self._count(self.index.query(matrix, present, NEIGHBOURS + 1), len(present))

    def _count(self, edges: Edges, n_rows: int) -> np.ndarray:
        weights = edges.distances
        if len(weights):
            weights = margin_weights(-edges.distances.reshape(len(np.unique(edges.rows)), -1)).ravel()
        links = sp.csr_array((weights, (edges.rows, edges.neighbours)), (n_rows, len(self.targets)), np.float32)
        return links @ self.targets
