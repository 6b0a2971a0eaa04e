"""Diffusion over a graph: that of each row's nearest landmarks, or a view that is given as one."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import Matrix, blocks, squared_lengths, unit_rows
from mvrl.core.storable import storable
from mvrl.data.views import Views
from mvrl.linalg.sketch import principal_axes

MIN_MARGIN = 1e-3
MIN_DEGREE = 0.5

DIMENSIONS = 128  # of a view before it is smoothed, which would fill in a wide sparse one
AXES_ROWS = 20_000
SMOOTHING, STEPS = 0.8, 6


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


def random_walk(edges: sp.csr_array) -> sp.csr_array:
    """Each row's weights, scaled to sum to one if it has any."""
    degrees = edges.sum(axis=1)
    return sp.csr_array(sp.diags_array(1 / np.where(degrees > 0, degrees, 1)) @ edges, dtype=np.float32)


def undirected(edges: sp.csr_array) -> sp.csr_array:
    """The square graph of the fitted rows with every edge in both directions, and without self-loops."""
    links = sp.csr_array(edges - sp.diags_array(edges.diagonal()))
    return links.maximum(links.T)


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


class EdgeDiffusion(Diffusion):
    """Diffusion over the given edges among all fitted rows, which all count as landmarks.

    Sources are given, and the means over neighbours returned, for the sample's `rows` only.
    """

    def __init__(self, edges: sp.csr_array, rows: np.ndarray) -> None:
        links = undirected(edges)
        degrees = links.sum(axis=1)
        scale = sp.diags_array(np.where(degrees > 0, degrees, 1) ** -0.5)
        self.adjacency, self.neighbours, self.rows = sp.csr_array(scale @ links @ scale), random_walk(links[rows]), rows

    def __call__(self, sources: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        everywhere = np.zeros((self.adjacency.shape[0], sources.shape[1]), np.float32)
        everywhere[self.rows] = sources
        return super().__call__(everywhere, alpha)


@storable("EdgeScores")
@dataclass(frozen=True)
class EdgeScores:
    """The mean of a field over each row's edges, summed over the graphs. `fields` is graphs x fitted rows x outputs."""

    fields: np.ndarray

    def __call__(self, views: Views) -> np.ndarray:
        return np.sum([random_walk(edges) @ of for edges, of in zip(views.graphs.values(), self.fields)], axis=0)


@storable("FeatureSmoother")
@dataclass(frozen=True)
class FeatureSmoother:
    """Gives each graph, as its features, the other views' smoothed over it by personalised PageRank.

    The other views stay as they are, so a graph that does not help can be weighed down like any view. `axes` reduces
    each of them, and `fields` has the fitted rows' features for each graph. Without both kinds of view it does nothing.
    """

    axes: dict[int, np.ndarray]
    fields: dict[int, np.ndarray]

    @classmethod
    def fit_transform(cls, views: Views) -> tuple["FeatureSmoother", Views]:
        others = [v for v in range(len(views.matrices)) if v not in views.graphs]
        if not views.graphs or not others:
            return cls({}, {}), views
        smoother = cls({v: _reduction(views.matrices[v]) for v in others}, {})
        views = replace(views, graphs={v: undirected(edges) for v, edges in views.graphs.items()})
        own = smoother._reduced(views)
        for v, edges in views.graphs.items():
            walk, field = random_walk(edges), own
            for _ in range(STEPS - 1):
                field = _step(own, walk, field)
            smoother.fields[v] = field
        return smoother, smoother(views)

    def __call__(self, views: Views) -> Views:
        if not self.fields:
            return views
        own, matrices = self._reduced(views), list(views.matrices)
        for v, of_fitted in self.fields.items():
            matrices[v] = unit_rows(_step(own, random_walk(views.graphs[v]), of_fitted)) * views.present[:, [v]]
        return replace(views, matrices=matrices)

    def _reduced(self, views: Views) -> np.ndarray:
        return np.hstack([views.matrices[v] @ axes for v, axes in self.axes.items()], dtype=np.float32)


def _step(own: np.ndarray, walk: sp.csr_array, of_fitted: np.ndarray) -> np.ndarray:
    return (1 - SMOOTHING) * own + SMOOTHING * (walk @ of_fitted)


def _reduction(matrix: Matrix) -> np.ndarray:
    """Principal axes, scaled so that the rows have a mean squared length of one."""
    rows = matrix[:: 1 + matrix.shape[0] // AXES_ROWS]
    axes = principal_axes(rows, DIMENSIONS)
    return (axes / (np.sqrt(squared_lengths(rows @ axes).mean()) or 1)).astype(np.float32)
