"""Rows in a few coordinates a view, between which distances are cheap."""

from dataclasses import dataclass

import numpy as np

from mvrl.core.matrices import Matrix, squared_lengths
from mvrl.core.storable import storable
from mvrl.data.views import Views, present_rows
from mvrl.linalg.kernels import squared_distances
from mvrl.preprocessing.scalers import Scaler

DIMENSIONS = 32
CLIP = 3.0  # standard deviations: a column that is nearly constant would otherwise decide a row's neighbours


def principal_axes(matrix: Matrix, count: int, n_iter: int = 2) -> np.ndarray:
    """The leading right singular vectors as columns, by a randomised SVD: `count`, or as many as there are."""
    from sklearn.utils.extmath import randomized_svd  # slow to import

    return randomized_svd(matrix, min(count, *matrix.shape), n_iter=n_iter, random_state=0)[2].T


@storable("Sketch")
@dataclass(frozen=True)
class Sketch:
    """A view's scaling, and its principal axes in units that give the view a total variance of one."""

    scaler: Scaler
    axes: np.ndarray

    @classmethod
    def fit(cls, matrix: Matrix) -> "Sketch":
        """Learn from rows that all have the view."""
        scaler = Scaler.fit(matrix, "auto")
        scaled = _scaled(scaler, matrix)
        axes = principal_axes(scaled, DIMENSIONS)
        points = scaled @ axes
        spread = np.sqrt(squared_lengths(points - points.mean(axis=0)).mean())
        return cls(scaler, (axes / (spread or 1)).astype(np.float32))

    def __call__(self, matrix: Matrix) -> np.ndarray:
        return (_scaled(self.scaler, matrix) @ self.axes).astype(np.float32)


def mean_distances(rows: Views, others: Views) -> np.ndarray:
    """Squared distances, averaged over the views that both rows have. They are infinite where there is none."""
    total = np.zeros((rows.n_rows, others.n_rows), np.float32)
    for v in np.flatnonzero(rows.present.any(axis=0)):
        distances = squared_distances(rows.matrices[v], others.matrices[v])
        distances[~rows.present[:, v]] = 0
        distances[:, ~others.present[:, v]] = 0
        total += distances
    shared = rows.present.astype(np.float32) @ others.present.T.astype(np.float32)
    return np.divide(total, shared, out=np.full_like(total, np.inf), where=shared > 0)


def _scaled(scaler: Scaler, matrix: Matrix) -> Matrix:
    scaled = scaler.transform(matrix, present_rows(matrix))
    return scaled.clip(-CLIP, CLIP) if isinstance(scaled, np.ndarray) else scaled
