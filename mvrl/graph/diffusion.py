"""The graph that links each row to its nearest landmarks, and diffusion over it."""

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import blocks
from mvrl.core.storable import storable

MIN_MARGIN = 1e-3
MIN_DEGREE = 0.5
PRIOR_MASS = 1e-6  # a row that no label reaches gets the prior


def margin_graph(rows: np.ndarray, nearest: np.ndarray, nearness: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
    """Link each of the sorted `rows` to its `nearest`, by how much nearer they are than the farthest of them.

    These weights (Nie, Wang and Huang 2014) are continuous, so neither ties nor rounding decide a prediction.
    """
    margins = nearness - nearness.min(axis=1, keepdims=True, initial=np.inf)
    weights = margins / (margins.sum(axis=1, keepdims=True) + MIN_MARGIN)
    pointers = np.searchsorted(rows, np.arange(shape[0] + 1)) * nearest.shape[1]
    return sp.csr_array((weights.ravel(), nearest.ravel(), pointers), shape, np.float32)


def neighbour_weights(nearness: np.ndarray, k: int, fitted: bool = False) -> sp.csr_array:
    """Link each row to its k nearest landmarks. With `fitted`, those are the first rows, and none links to itself."""
    n_rows, n_landmarks = nearness.shape
    kept = min(k + 1, n_landmarks - 1)
    nearest, closest = np.empty((n_rows, kept), np.int32), np.empty((n_rows, kept), np.float32)
    for rows in blocks(n_rows, 4 * n_landmarks):
        similarity = nearness[rows].copy()
        if fitted:
            np.fill_diagonal(similarity[:, rows.start :], -np.inf)
        nearest[rows] = np.argpartition(similarity, -kept, axis=1)[:, -kept:]
        closest[rows] = np.take_along_axis(similarity, nearest[rows], axis=1)
    return margin_graph(np.arange(n_rows), nearest, closest, nearness.shape)


@storable("Diffusion")
class Diffusion:
    """Label spreading (Zhou et al. 2004) over the symmetrised graph of fitted rows."""

    def __init__(self, nearness: np.ndarray, k: int) -> None:
        self.neighbours = neighbour_weights(nearness, k, fitted=True)
        links = self.neighbours.copy()
        links.resize(len(nearness), len(nearness))
        links = links + links.T
        scale = sp.diags_array(np.maximum(links.sum(axis=1), MIN_DEGREE) ** -0.5)
        self.adjacency = sp.csr_array(scale @ links @ scale)

    def __call__(self, sources: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """`(1 - alpha) (I - alpha S)^-1 sources` at the landmarks, and its mean over every row's neighbours."""
        from mvrl.graph.kernels import chebyshev_step  # imports Numba

        # Chebyshev's iteration: its error falls as exp(-steps * sqrt(2 - 2 alpha)), and it is linear in the sources.
        graph = (self.adjacency.indptr, self.adjacency.indices, (alpha * self.adjacency.data).astype(np.float32))
        sources = np.ascontiguousarray(sources, np.float32)
        previous, field, momentum = np.zeros_like(sources), sources.copy(), 2.0
        for _ in range(int(4 / np.sqrt(1 - alpha))):
            momentum = 1 / (1 - alpha**2 * momentum / 4)
            chebyshev_step(*graph, sources, field, previous, np.float32(momentum))
            previous, field = field, previous
        at_landmarks = (1 - alpha) * field[: self.neighbours.shape[1]]
        return at_landmarks, self.neighbours @ at_landmarks

    def spread(self, one_hot: np.ndarray, prior: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """Spread labels, and return as above the classes' shares of what arrives, less `prior` (folds x classes)."""
        mass = np.maximum(self(one_hot, alpha)[0], 0).reshape(-1, *prior.shape) + PRIOR_MASS * prior
        excess = (mass / mass.sum(axis=2, keepdims=True) - prior).reshape(len(mass), -1)
        return excess, self.neighbours @ excess
