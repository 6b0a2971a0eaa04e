"""Approximate neighbour search: rows are filed under their nearest centroid, and a query scans a few such lists."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import Matrix, blocks, dense, squared_lengths
from mvrl.core.storable import storable
from mvrl.linalg.sketch import principal_axes

DIMENSIONS = 96  # wider rows are shortlisted in their leading principal directions, then ranked by true distance
SHORTLIST = 4  # candidates a wanted neighbour, where the space is reduced
TRAINING_ROWS = 20_000
ROWS_PER_LIST = 256  # with a fixed number of probes, this keeps the scan linear in the number of rows
PROBES = 12
# Many centroids are filed in lists themselves. Comparing every row with all of them would take quadratic time.
FLAT_CENTROIDS = 1_024
CENTROIDS_PER_LIST = 64
LEAST_PROBES = 3
SAMPLED_PER_LIST = 40
ITERATIONS = 8

Nearest = tuple[np.ndarray, np.ndarray]  # for each query, positions of points and squared distances, nearest first


@storable("InvertedLists")
@dataclass(frozen=True)
class InvertedLists:
    """What is costly to learn of an IVF index, as arrays. The lists are filled again for each search."""

    projection: np.ndarray | None
    centroids: np.ndarray
    upper: "InvertedLists | None" = None  # the index of the centroids

    @classmethod
    def train(cls, points: Matrix, rows_per_list: int = ROWS_PER_LIST) -> "InvertedLists":
        """Place the centroids by k-means on a sample."""
        n_rows, width = points.shape
        order, n_lists = np.random.default_rng(0).permutation(n_rows), max(1, n_rows // rows_per_list)
        projection = None
        if width > DIMENSIONS:
            projection = principal_axes(points[order[:TRAINING_ROWS]], DIMENSIONS, n_iter=3).copy()
        sample = _reduce(points[order[: SAMPLED_PER_LIST * n_lists]], projection)
        lists = cls._around(sample[:n_lists], projection)
        for _ in range(ITERATIONS):
            lists = cls._around(_means(sample, lists._nearest_lists(sample, 1)[:, 0]), projection)
        return lists

    @classmethod
    def _around(cls, centroids: np.ndarray, projection: np.ndarray | None) -> "InvertedLists":
        upper = cls.train(centroids, CENTROIDS_PER_LIST) if len(centroids) > FLAT_CENTROIDS else None
        return cls(projection, centroids, upper)

    def search(self, points: Matrix, queries: Matrix | None, k: int) -> Nearest:
        """Each query's `k` nearest points. With no queries, each point's nearest others."""
        wanted = k if self.projection is None else SHORTLIST * k
        found, squared = self._shortlist(points, queries, min(points.shape[0], wanted + (queries is None)))
        if self.projection is not None:
            squared = _true_distances(points, points if queries is None else queries, found)
        if queries is None:
            squared[found == np.arange(len(found))[:, None]] = np.inf
        for rows in blocks(*found.shape):
            ranking = squared[rows].argsort(axis=1, kind="stable")
            found[rows], squared[rows] = (np.take_along_axis(part[rows], ranking, 1) for part in (found, squared))
        return found[:, :k].copy(), squared[:, :k].astype(float)

    def _shortlist(self, points: Matrix, queries: Matrix | None, wanted: int, probes: int = PROBES) -> Nearest:
        from mvrl.graph.kernels import scan  # imports Numba

        filed = _reduce(points, self.projection)
        asking = filed if queries is None else _reduce(queries, self.projection)
        probed = self._nearest_lists(asking, probes)
        # A point belongs in the first list that it probes, so among the points one search of the centroids serves.
        list_of_point = (probed if queries is None else self._nearest_lists(filed, 1))[:, 0].copy()
        found, squared = scan(filed, list_of_point, asking, probed, wanted)
        if (short := found[:, -1] < 0).any():  # the probed lists held too few rows
            found[short], squared[short] = _scan_all(filed, asking[short], wanted)
        return found, squared

    def _nearest_lists(self, reduced: np.ndarray, count: int) -> np.ndarray:
        if self.upper:
            return self.upper._shortlist(self.centroids, reduced, count, probes=max(count, LEAST_PROBES))[0]
        return _scan_all(self.centroids, reduced, min(count, len(self.centroids)))[0]


def _scan_all(points: np.ndarray, queries: np.ndarray, k: int) -> Nearest:
    from mvrl.graph.kernels import scan

    return scan(points, np.zeros(len(points), np.int32), queries, np.zeros((len(queries), 1), np.int32), k)


def _means(rows: np.ndarray, cluster_of_row: np.ndarray) -> np.ndarray:
    """The mean of each cluster that has a row."""
    _, clusters, sizes = np.unique(cluster_of_row, return_inverse=True, return_counts=True)
    shares = sp.csr_array((1 / sizes[clusters], (clusters, np.arange(len(rows)))))
    return (shares @ rows).astype(np.float32)


def _reduce(matrix: Matrix, projection: np.ndarray | None) -> np.ndarray:
    return np.ascontiguousarray(dense(matrix) if projection is None else matrix @ projection, dtype=np.float32)


def _true_distances(points: Matrix, queries: Matrix, candidates: np.ndarray) -> np.ndarray:
    squared = np.empty(candidates.shape, points.dtype)
    for rows in blocks(len(candidates), 4 * (points.size // points.shape[0])):
        block = queries[rows]
        squared[rows] = np.column_stack([squared_lengths(points[column] - block) for column in candidates[rows].T])
    return squared
