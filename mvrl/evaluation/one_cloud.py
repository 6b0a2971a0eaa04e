"""Whether rows form clusters at all."""

import numpy as np
import scipy.linalg as la
from scipy.stats import special_ortho_group

from mvrl.core.matrices import Matrix, dense
from mvrl.data.groups import group_numbers
from mvrl.data.multiview import MultiViewData
from mvrl.data.presence import present_rows
from mvrl.data.scaling import Scaler
from mvrl.data.views import check_views
from mvrl.evaluation.importance import sample_rows
from mvrl.methods.adaptive.spectral import SpectralFusion

CLOUD_ROWS = 300
MIN_CLOUD_ROWS = 10
N_CLOUDS = 39


def beats_one_cloud(data: MultiViewData, n_clusters: int, seed: int = 0) -> bool:
    """Whether the rows split into this many clusters more cleanly than each of 39 normal clouds of the same shape.

    Clustering cuts anything into pieces, so False means that the pieces may be arbitrary. The clouds are random
    rotations of up to 300 rows, one from each group, which keep every covariance (Langsrud 2005).
    """
    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(len(data.ids))
    firsts = np.unique(group_numbers(data.groups, len(shuffled))[shuffled], return_index=True)[1]
    rows = sample_rows(shuffled[firsts], seed, CLOUD_ROWS)
    matrices = check_views([view[rows] for view in data.views], np.float64)
    views = [_coordinates(matrix) for matrix in matrices if present_rows(matrix).sum() >= MIN_CLOUD_ROWS]
    if not views:
        return False
    present = np.column_stack([present_rows(view) for view in views])
    views, present = [view[present.any(axis=1)] for view in views], present[present.any(axis=1)]
    if not 2 <= n_clusters < len(present):
        return False
    pattern_of = np.unique(present, axis=0, return_inverse=True)[1]
    observed = _separation(views, n_clusters)
    return all(_separation(_rotated(views, pattern_of, rng), n_clusters) < observed for _ in range(N_CLOUDS))


def _coordinates(matrix: Matrix) -> np.ndarray:
    """The scaled rows, at their true distances in no more columns than there are rows."""
    present = present_rows(matrix)
    scaled = Scaler.fit(matrix, "auto").transform(matrix, present)
    values, vectors = la.eigh(dense(scaled @ scaled.T))
    coordinates = (vectors * np.sqrt(np.maximum(values, 0)))[:, -matrix.shape[1] :]
    return np.where(present[:, None], coordinates, np.nan)


def _rotated(views: list[np.ndarray], pattern_of: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Mix the rows that have the same views, and keep their mean."""
    rotated = [view.copy() for view in views]
    for pattern in np.flatnonzero(np.bincount(pattern_of) > 2):
        rows = np.flatnonzero(pattern_of == pattern)
        about_mean = la.helmert(len(rows))
        mixing = about_mean.T @ special_ortho_group.rvs(len(rows) - 1, random_state=rng) @ about_mean + 1 / len(rows)
        for view in rotated:
            view[rows] = mixing @ view[rows]
    return rotated


def _separation(views: list[np.ndarray], n_clusters: int) -> float:
    """The nearer that these eigenvalues are to one, the less a random walk leaves its cluster."""
    return float(SpectralFusion(n_clusters, n_components=1, scale="none").fit(views).eigenvalues_.sum())
