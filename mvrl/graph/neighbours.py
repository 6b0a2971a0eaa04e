"""Nearest neighbours within one view: exact on small data, and approximate on large."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator

from mvrl.core.cache import shared
from mvrl.core.checks import check_choice, check_count, check_number
from mvrl.core.matrices import Matrix, squared_lengths, unit_rows
from mvrl.core.storable import storable
from mvrl.graph.approximate import InvertedLists

METRICS = ("cosine", "euclidean")
EXACT_ROWS = 20_000
SEARCHES = {"auto": None, "exact": float("inf"), "approximate": 0}  # the most rows that each searches exactly


@storable("KNNGraph")
class KNNGraph(BaseEstimator):
    """Joins each row to its `k` nearest rows in each view, with weight `exp(-distance / sigma**2)`.

    Parameters
    ----------
    k : int
        The neighbours that a row chooses. It is also joined to the rows that choose it.
    metric : {"cosine", "euclidean"}
        The distance between scaled rows.
    sigma : float
        The smaller it is, the more the nearest neighbours outweigh the others.
    search : {"auto", "exact", "approximate"}
        "auto" is exact up to 20,000 rows and approximate above, on any device. Exact search takes quadratic time, and
        runs on the GPU if training does.

    Examples
    --------
    >>> import mvrl
    >>> mvrl.MvDGAT(graph=KNNGraph(k=5, search="exact"))
    MvDGAT(graph=KNNGraph(k=5, search='exact'))
    """

    added_settings = ("search",)

    def __init__(self, k: int = 7, metric: str = "cosine", sigma: float = 1.0, search: str = "auto") -> None:
        self.k = k
        self.metric = metric
        self.sigma = sigma
        self.search = search

    def check_settings(self) -> None:
        check_count("graph.k", self.k)
        check_choice("graph.metric", self.metric, METRICS)
        check_number("graph.sigma", self.sigma, positive=True)
        check_choice("graph.search", self.search, SEARCHES)


class Edges(NamedTuple):
    """Row `rows[e]` has the fitted row `neighbours[e]` at `distances[e]`."""

    rows: np.ndarray
    neighbours: np.ndarray
    distances: np.ndarray


@storable("NeighbourIndex")
@dataclass(frozen=True)
class NeighbourIndex:
    """The rows of a view that can be neighbours: those that have the view and, if it is sparse, are not empty.

    Euclidean distances are in units of the rows' root mean square length, so that views are comparable.
    """

    points: Matrix
    members: np.ndarray
    metric: str
    lists: InvertedLists | None
    rescaled: bool = True  # whether `points` are as the metric needs them. If not, they are the view's and no copy

    @classmethod
    def build(
        cls, matrix: Matrix, metric: str, present: np.ndarray, exact_rows: float | None = None
    ) -> "NeighbourIndex":
        """Search is exact among at most `exact_rows` members."""
        members, points = _searchable(matrix, present)
        if len(members) <= (EXACT_ROWS if exact_rows is None else exact_rows):
            return cls(_rescale(points, metric), members, metric, None)
        lists = shared(("lists", points, metric), lambda: InvertedLists.train(_rescale(points, metric)))
        return cls(points, members, metric, lists, rescaled=False)

    def refilled(self, matrix: Matrix, present: np.ndarray) -> "NeighbourIndex":
        """The index of the same rows in another order."""
        members, points = _searchable(matrix, present)
        return replace(self, points=_rescale(points, self.metric) if self.rescaled else points, members=members)

    def within(self, k: int, device: str = "cpu") -> Edges:
        """The `k` nearest other rows of each fitted row, or all others where there are fewer."""
        k = min(k, len(self.members) - 1)
        found = shared(("neighbours", self, k), lambda: self._search(None, k, device))
        return self._edges(self.members, *found)

    def query(self, matrix: Matrix, present: np.ndarray, k: int, device: str = "cpu") -> Edges:
        """The `k` nearest fitted rows of each new row."""
        rows, queries = _searchable(matrix, present)
        return self._edges(rows, *self._search(_rescale(queries, self.metric), min(k, len(self.members)), device))

    def _search(self, queries: Matrix | None, k: int, device: str) -> tuple[np.ndarray, np.ndarray]:
        n_queries = (self.points if queries is None else queries).shape[0]
        if k < 1 or not n_queries:
            return np.zeros((n_queries, 0), int), np.zeros((n_queries, 0))
        points = self.points if self.rescaled else _rescale(self.points, self.metric)
        if self.lists:
            return self.lists.search(points, queries, k)
        from mvrl.graph.exact import exact_search  # imports torch

        return exact_search(points, queries, k, self.metric == "cosine", device)

    def _edges(self, rows: np.ndarray, found: np.ndarray, squared: np.ndarray) -> Edges:
        if self.metric == "cosine":
            distances = squared / 2
        else:
            distances = np.sqrt(squared * len(self.members) / (squared_lengths(self.points).sum(dtype=float) or 1))
        return Edges(np.repeat(rows, found.shape[1]), self.members[found.ravel()], distances.ravel())


def _searchable(matrix: Matrix, present: np.ndarray) -> tuple[np.ndarray, Matrix]:
    rows = np.flatnonzero(present & (squared_lengths(matrix) > 0) if sp.issparse(matrix) else present)
    return rows, matrix if len(rows) == len(present) else matrix[rows]


def _rescale(points: Matrix, metric: str) -> Matrix:
    return unit_rows(points) if metric == "cosine" else points
