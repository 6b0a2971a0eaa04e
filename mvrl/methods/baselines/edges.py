"""What the kernel methods make of a view that is a graph: diffusion over its edges, and features smoothed over them."""

from dataclasses import dataclass, field, replace

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import Matrix, squared_lengths, unit_rows
from mvrl.core.storable import storable
from mvrl.data.views import Views
from mvrl.graph.diffusion import Diffusion

DIMENSIONS = 128  # of a view before it is smoothed, which would fill in a wide sparse one
AXES_ROWS = 20_000
SMOOTHING, STEPS = 0.8, 6


def random_walk(edges: sp.csr_array) -> sp.csr_array:
    """Each row's weights, scaled to sum to one if it has any."""
    degrees = edges.sum(axis=1)
    return sp.csr_array(sp.diags_array(1 / np.where(degrees > 0, degrees, 1)) @ edges, dtype=np.float32)


def undirected(edges: sp.csr_array) -> sp.csr_array:
    """The square graph of the fitted rows with every edge in both directions, and without self-loops."""
    links = sp.csr_array(edges - sp.diags_array(edges.diagonal()))
    return links.maximum(links.T)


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

    axes: dict[int, np.ndarray] = field(default_factory=dict)
    fields: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def fit_transform(cls, views: Views) -> tuple["FeatureSmoother", Views]:
        others = [v for v in range(len(views.matrices)) if v not in views.graphs]
        if not views.graphs or not others:
            return cls(), views
        reducer = cls({v: _principal_axes(views.matrices[v]) for v in others})
        graphs = {v: undirected(edges) for v, edges in views.graphs.items()}
        own, fields = reducer._reduced(views), {}
        for v, walk in zip(graphs, map(random_walk, graphs.values())):
            fields[v] = own
            for _ in range(STEPS - 1):
                fields[v] = _step(own, walk, fields[v])
        smoother = replace(reducer, fields=fields)
        return smoother, replace(smoother(replace(views, graphs=graphs)), graphs=graphs)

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


def _principal_axes(matrix: Matrix) -> np.ndarray:
    """Scaled so that the rows have a mean squared length of one."""
    from sklearn.utils.extmath import randomized_svd

    rows = matrix[:: 1 + matrix.shape[0] // AXES_ROWS]
    axes = randomized_svd(rows, min(DIMENSIONS, *rows.shape), n_iter=2, random_state=0)[2].T
    return (axes / (np.sqrt(squared_lengths(rows @ axes).mean()) or 1)).astype(np.float32)
