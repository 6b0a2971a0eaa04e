"""Values that lie far out: winsorised in fitting, so that one cannot flatten its column, and detected in new rows."""

import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtri

from mvrl.core.checks import InputWarning
from mvrl.core.matrices import Matrix, blocks, dense, known_cells
from mvrl.core.storable import storable
from mvrl.data.views import blank_rows, present_rows
from mvrl.preprocessing.encoders import ViewEncoder
from mvrl.preprocessing.scalers import Scaler, column_means, shifted

TAIL = 0.05
# In lengths of a column's central range, beyond its ends. In a normal column these are 6.6 and 18 deviations.
FENCE, FAR_FENCE = 1.5, 5
GAP = 5  # an outlier that is worth a warning is also this many times as far out as the farthest ordinary value
FEW = 3
MIN_ROWS, MAX_ROWS = 20, 20_000
FAR = 5.0  # standard deviations; a cell counts for no more, so that one outlier cannot mark a long row
EXTENT_MARGIN = 1.5
SIZE_MARGIN = 5.0
MIN_COHORT = 5
SHIFT_LEVEL = 0.001  # the chance that a cohort like the fitted rows shows a shifted column


class OutlierWarning(InputWarning):
    """A cell lies so far from the rest of its column that it is probably a slip, or a code for a missing value."""


class Outlier(NamedTuple):
    row: int
    column: int
    value: float


@storable("CappedScaler")
@dataclass(frozen=True)
class WinsorisingScaler(Scaler):
    """Clips each column to `low` and `high`, then scales."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def _fit(cls, matrix: Matrix, scale: str) -> Scaler:
        """Sparse views need no fences, since their rows get length one, and nor do counts that are logged."""
        plain = Scaler._fit(matrix, scale)
        if plain.sparse or plain.depth or scale == "none":
            return plain
        matrix, rows = dense(matrix), np.flatnonzero(present_rows(matrix))
        sample = matrix[rows[:: 1 + len(rows) // MAX_ROWS]]
        middle, length = _central_range(sample)
        if plain.log and Scaler._fit(np.round(np.clip(sample, *_fences(middle, length, FAR_FENCE))), scale).log:
            return plain
        low, high = _fences(middle, length, FENCE)
        if len(_columns_outside(matrix, low, high)):
            plain = Scaler._fit(np.clip(sample, low, high), "standard" if scale in ("auto", "counts") else scale)
        return cls(**vars(plain), low=low, high=high)

    def outliers(self, matrix: Matrix) -> list[Outlier]:
        """The cells that look like slips: at most one a column."""
        matrix, found = blank_rows(dense(matrix), ~present_rows(matrix)) if sp.issparse(matrix) else matrix, []
        moved = dense(shifted(matrix, self.origin))
        for column in _columns_outside(moved, self.low, self.high).tolist():
            low, high = float(self.low[column]), float(self.high[column])
            distances = np.nan_to_num(np.abs(moved[:, column] - (low + high) / 2))
            far = distances > (FAR_FENCE + 0.5) * (high - low) / (2 * FENCE + 1)
            if far.any() and distances[far].min() >= GAP * distances[~far].max():  # a long tail has no such gap
                row = int(distances.argmax())
                found.append(Outlier(row, column, float(matrix[row, column])))
        return _suspects(found)

    def _squash(self, values: np.ndarray) -> np.ndarray:
        return values if self.sparse else np.clip(values, self.low, self.high)


def warn_of_outliers(
    encoders: list[ViewEncoder], scalers: list[Scaler], matrices: list[Matrix], ids: np.ndarray | None
) -> None:
    for encoder, scaler, matrix in zip(encoders, scalers, matrices):
        if isinstance(scaler, WinsorisingScaler) and (outliers := scaler.outliers(matrix)):
            features = encoder.features
            cells = [
                f"{value:g} in {features[column]!r}, row {f'{row} (counted from 0)' if ids is None else ids[row]}"
                for row, column, value in outliers[:FEW]
            ]
            more = f"; and others in {len(outliers) - FEW} more columns" * (len(outliers) > FEW)
            message = (
                f"In the view {encoder.name!r}, these outliers lie far from all other values in their columns: "
                f"{'; '.join(cells)}{more}. They were winsorised. If one is a slip or means unknown, empty its cell."
            )
            warnings.warn(message, OutlierWarning, stacklevel=3)


def _central_range(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its middle and its length. That is infinite where it tells nothing: in a short or nearly constant column."""
    ends = np.empty((2, sample.shape[1]))
    counts = np.empty(sample.shape[1], int)
    for part in blocks(sample.shape[1], len(sample)):
        ordered = np.sort(sample[:, part], axis=0)  # NaN go last
        counts[part] = (~np.isnan(ordered)).sum(axis=0)
        skipped = (TAIL * counts[part]).astype(int)
        ends[:, part] = np.take_along_axis(ordered, np.array([skipped, counts[part] - 1 - skipped]), axis=0)
    lengths = ends[1] - ends[0]
    return np.nan_to_num(ends.mean(axis=0)), np.where((lengths > 0) & (counts >= MIN_ROWS), lengths, np.inf)


def _fences(middle: np.ndarray, length: np.ndarray, beyond: float) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.array([middle - (beyond + 0.5) * length, middle + (beyond + 0.5) * length]).astype(np.float32)


def _columns_outside(matrix: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.flatnonzero((np.fmin.reduce(matrix) < low) | (np.fmax.reduce(matrix) > high))


def _suspects(outliers: list[Outlier]) -> list[Outlier]:
    """Many columns with a spike are the data's nature, as with rare species. Then only a code or a giant is suspect."""
    if len(outliers) <= FEW:
        return outliers
    values = np.array([value for *_, value in outliers])
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    repeated = counts[which] > len(values) / 4
    giant = np.abs(values) > GAP**2 * np.median(np.abs(values))
    return [cell for cell, suspect in zip(outliers, repeated | giant) if suspect]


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
        return replace(whole, max_extent=float(max(EXTENT_MARGIN * extent, 1)), max_size=float(SIZE_MARGIN * size))

    @classmethod
    def _of(cls, matrix: Matrix) -> "Ranges":
        scaler = Scaler.fit(matrix, "standard")
        deviation = np.divide(1, scaler.factor, out=np.zeros_like(scaler.factor), where=scaler.factor > 0)
        mean = column_means(sp.csr_array(matrix)) if scaler.sparse else scaler.centre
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
        logs = abs(known_cells(matrix[rows]).astype(float))
        logs.data, counts = np.log(logs.data), np.diff(logs.indptr)
        sizes.append(np.exp(logs.sum(axis=1) / np.maximum(counts, 1)) * (counts > 0))
    return np.concatenate(sizes)
