"""The values that a view had in fitting, against which new rows and whole new cohorts are checked."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtri

from mvrl.core.matrices import Matrix, blocks, dense
from mvrl.core.storable import storable
from mvrl.preprocessing.scalers import Scaler

FAR = 5.0  # standard deviations; a cell counts for no more, so that one outlier cannot mark a long row
EXTENT_MARGIN = 1.5
SIZE_MARGIN = 5.0
MIN_COHORT = 5
SHIFT_LEVEL = 0.001  # the chance that a cohort like the fitted rows shows a shifted column


@storable("Ranges")
@dataclass(frozen=True)
class Ranges:
    """Each column's mean and standard deviation, and the limits of a row's extent and size. Values are unscaled."""

    mean: np.ndarray
    deviation: np.ndarray
    n_rows: int
    sparse: bool
    max_extent: float = np.inf
    max_size: float = np.inf

    @classmethod
    def fit(cls, matrix: Matrix, half: np.ndarray) -> "Ranges":
        """The rows under `half` and the others each set the other's limits, as new rows would meet them."""
        whole = cls._of(matrix)
        parts = [matrix[half], matrix[~half]]
        if min(part.shape[0] for part in parts) < 2:
            return whole
        extents = np.concatenate([cls._of(part)._extents(other) for part, other in (parts, parts[::-1])])
        extent, size = np.quantile(extents, 0.99), np.quantile(_sizes(matrix), 0.99)
        limits = float(max(EXTENT_MARGIN * extent, 1)), float(SIZE_MARGIN * size)
        return cls(whole.mean, whole.deviation, whole.n_rows, whole.sparse, *limits)

    @classmethod
    def _of(cls, matrix: Matrix) -> "Ranges":
        scaler = Scaler.fit(matrix, "standard")
        deviation = np.divide(1, scaler.factor, out=np.zeros_like(scaler.factor), where=scaler.factor > 0)
        mean = _known_sums(matrix) / matrix.shape[0] if scaler.sparse else scaler.centre
        return cls(mean, deviation, matrix.shape[0], scaler.sparse)

    def outside(self, matrix: Matrix) -> np.ndarray:
        """Marks the rows whose values, taken together, are far beyond those of the fitted rows."""
        return (self._extents(matrix) > self.max_extent) | (_sizes(matrix) > self.max_size)

    def shifts(self, matrix: Matrix) -> np.ndarray:
        """How far each column's mean has moved in a cohort, in standard deviations; 0 if under one, or by chance."""
        if (n_rows := matrix.shape[0]) < MIN_COHORT:
            return np.zeros(len(self.mean))
        moved = sum(self.scores(matrix[rows]).clip(-FAR, FAR).sum(axis=0) for rows in blocks(*matrix.shape)) / n_rows
        by_chance = -ndtri(SHIFT_LEVEL / 2 / len(self.mean)) * np.sqrt(1 / n_rows + 1 / self.n_rows)
        return np.where(np.abs(moved) > max(1, by_chance), moved, 0)

    def scores(self, matrix: Matrix) -> np.ndarray:
        """Standard scores. They are 0 in an empty cell, and in a column that was constant, which no model uses."""
        return np.nan_to_num((dense(matrix) - self.mean) / np.where(self.deviation > 0, self.deviation, np.inf))

    def _extents(self, matrix: Matrix) -> np.ndarray:
        """A row's mean squared score. In a sparse view that would only tell its length."""
        if self.sparse:
            return np.zeros(matrix.shape[0])
        parts = (self.scores(matrix[rows]).clip(-FAR, FAR) for rows in blocks(*matrix.shape))
        return np.concatenate([np.square(part).mean(axis=1) for part in parts])


def _sizes(matrix: Matrix) -> np.ndarray:
    """The geometric mean of each row's non-zero values, or 0: it follows a change of units, and not one outlier."""
    sizes = []
    for rows in blocks(matrix.shape[0], matrix.size // matrix.shape[0]):
        logs = abs(sp.csr_array(matrix[rows], dtype=float))
        logs.data = np.nan_to_num(logs.data)
        logs.eliminate_zeros()
        logs.data, counts = np.log(logs.data), np.diff(logs.indptr)
        sizes.append(np.exp(logs.sum(axis=1) / np.maximum(counts, 1)) * (counts > 0))
    return np.concatenate(sizes)


def _known_sums(matrix: Matrix) -> np.ndarray:
    stored = sp.csr_array(matrix)
    return np.bincount(stored.indices, np.nan_to_num(stored.data), stored.shape[1])
