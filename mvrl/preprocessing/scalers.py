"""Scaling that is fitted with a model and saved with it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import Matrix, blocks, dense, is_large, unit_rows, values_of
from mvrl.core.memory import release_pages
from mvrl.core.storable import storable
from mvrl.data.kinds import holds_counts
from mvrl.data.views import blank_rows, is_mostly_zeros, present_rows

SCALES = ("auto", "standard", "unit", "tfidf", "none")
FAR_ORIGIN = 1_000  # a column this many times its spread away from zero is moved there
_ROWS_SEEN = 64
HEAVY_TAIL = 50  # dense counts whose largest value is this many times the typical one are logged first


@storable("Scaler")
@dataclass(frozen=True)
class Scaler:
    """Turns one view into `(log1p(x) or x - offset) * factor`, then perhaps into rows of unit length.

    An empty cell gets its column's mean, or zero in a sparse view. Sparse views are never centred. With a `depth`,
    each row is first rescaled to that total. An `origin` is subtracted before all else: see `column_origins`.
    """

    sparse: bool
    log: bool
    fill: np.ndarray
    offset: np.ndarray
    factor: np.ndarray
    unit_rows: bool
    depth: float = field(default=0.0, kw_only=True)
    origin: np.ndarray | None = field(default=None, kw_only=True)

    @classmethod
    def fit(cls, matrix: Matrix, scale: str) -> "Scaler":
        """`scale` is one of `SCALES`, or "counts": that is "auto" for a view whose encoder found raw counts."""
        origin = column_origins(matrix, scale)
        return replace(cls._fit(shifted(matrix, origin), scale), origin=origin)

    @classmethod
    def _fit(cls, matrix: Matrix, scale: str) -> "Scaler":
        present = present_rows(matrix)
        matrix = matrix if present.all() else matrix[present]
        width, sparse = matrix.shape[1], is_mostly_zeros(matrix)
        matrix = sp.csr_array(matrix) if sparse else dense(matrix)
        log, depth = False, 0.0
        if scale in ("auto", "counts"):
            counts = holds_counts(values_of(matrix))
            if counts and scale == "counts" and (depth := float(np.median(row_totals(matrix)))):
                matrix = at_depth(matrix, depth)
            scale = ("tfidf" if counts else "unit") if sparse else "standard"
            log = counts and (sparse or depth > 0 or _is_heavy_tailed(values_of(matrix)))
        squashed = np.log1p(matrix) if log else matrix
        mean, zeros, factor = column_means(squashed), np.zeros(width), np.ones(width)
        if scale == "standard":
            mean, deviation = _moments(squashed, mean)
            factor = 1 / np.where(deviation > np.abs(mean) * 4 * np.finfo(matrix.dtype).eps, deviation, np.inf)
        elif scale == "tfidf":
            factor = inverse_document_frequency(matrix)
        offset = mean if scale == "standard" and not sparse else zeros
        return cls(sparse, log, zeros if sparse else mean, offset, factor, scale in ("unit", "tfidf"), depth=depth)

    @property
    def centre(self) -> np.ndarray:
        """The values that become zero, if the scaling is linear."""
        return self.offset if self.origin is None else self.offset + self.origin

    def transform(self, matrix: Matrix, present: np.ndarray) -> Matrix:
        matrix = shifted(matrix, self.origin)
        matrix = at_depth(matrix, self.depth) if self.depth else matrix
        if self.sparse:
            scaled = sp.csr_array(matrix, copy=True)
            scaled.data = (self._squash(np.nan_to_num(scaled.data)) * self.factor[scaled.indices]).astype(matrix.dtype)
            scaled.eliminate_zeros()
        else:
            scaled = np.empty(matrix.shape, np.float32 if is_large(matrix) else matrix.dtype)
            for rows in blocks(*matrix.shape):
                block = self._squash(dense(matrix[rows]))
                if (unknown := np.isnan(block)).any():
                    block = np.where(unknown, self.fill, block)
                np.multiply(block - self.offset, self.factor, out=scaled[rows])
            scaled[~present] = 0
            release_pages(matrix)
        return unit_rows(scaled) if self.unit_rows else scaled

    def _squash(self, values: np.ndarray) -> np.ndarray:
        return np.log1p(np.maximum(values, 0)) if self.log else values


def column_origins(matrix: Matrix, scale: str) -> np.ndarray | None:
    """The low end of each column that lies far from zero, as timestamps do, and else 0. None if none does.

    Left there, such a column would lose its digits in single precision, and pass for counts with a heavy tail.
    """
    if scale not in ("auto", "standard"):
        return None
    rows, origin = np.flatnonzero(present_rows(matrix)), np.zeros(matrix.shape[1])
    columns = np.arange(len(origin))
    if not isinstance(matrix, np.ndarray):
        columns = np.flatnonzero(2 * np.bincount(matrix.indices, minlength=len(origin)) > len(rows))
        matrix = dense(matrix[:, columns])
    if not len(rows):
        return None
    ordered = np.sort(matrix[rows[:: 1 + len(rows) // _ROWS_SEEN]], axis=0).astype(float)  # NaN go last
    low, high = np.take_along_axis(ordered, (~np.isnan(ordered)).sum(axis=0) * np.array([[1], [3]]) // 4, axis=0)
    with np.errstate(invalid="ignore"):
        likely = np.flatnonzero(~(np.abs(low) <= FAR_ORIGIN / 10 * (high - low)))
        gaps = np.abs(matrix[:, likely] - low[likely])  # most that are left have one usual value, and others far off
        likely = likely[~(np.abs(low[likely]) <= FAR_ORIGIN / 10 * gaps.min(axis=0, where=gaps > 0, initial=np.inf))]
    for column, values in zip(columns[likely], matrix[:, likely].T):
        values = values[np.isfinite(values)].astype(float)
        median = np.median(values) if len(values) else 0
        if len(gaps := np.abs(values - median)[values != median]) and abs(median) > FAR_ORIGIN * np.median(gaps):
            origin[column] = values[values >= median - 10 * np.median(gaps)].min()  # not an outlier
    return origin if origin.any() else None


def shifted(matrix: Matrix, origin: np.ndarray | None) -> Matrix:
    if origin is None:
        return matrix
    if isinstance(matrix, np.ndarray):
        return matrix - origin
    moved = matrix - sp.csr_array(np.ones((matrix.shape[0], 1))) @ sp.csr_array(origin[None])
    return blank_rows(moved, ~present_rows(matrix))


def inverse_document_frequency(counts: Matrix) -> np.ndarray:
    """Smoothed as if one more row held every word."""
    return np.log((1 + counts.shape[0]) / (1 + (counts > 0).sum(axis=0))) + 1


def row_totals(matrix: Matrix) -> np.ndarray:
    if isinstance(matrix, np.ndarray):
        return np.nansum(matrix, axis=1)
    return sp.csr_array((np.nan_to_num(matrix.data), matrix.indices, matrix.indptr), matrix.shape).sum(axis=1)


def at_depth(matrix: Matrix, depth: float) -> Matrix:
    """Each row rescaled to sum to `depth`, as scanpy's normalize_total does.

    >>> at_depth(np.array([[1.0, 3.0], [10.0, 30.0]]), 8).tolist()
    [[2.0, 6.0], [2.0, 6.0]]
    """
    totals = row_totals(matrix)
    factors = depth / np.where(totals > 0, totals, depth)
    if isinstance(matrix, np.ndarray):
        return matrix * factors[:, None]
    values = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return sp.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def _is_heavy_tailed(values: np.ndarray) -> bool:
    positive = values[values > 0]
    return bool(positive.size and positive.max() > HEAVY_TAIL * np.median(positive))


def column_means(matrix: Matrix) -> np.ndarray:
    """Over each column's known cells."""
    n_rows, width = matrix.shape
    if not isinstance(matrix, np.ndarray):
        return np.bincount(matrix.indices, np.nan_to_num(matrix.data), width) / n_rows
    return _mean_of_known(matrix[rows] for rows in blocks(n_rows, width))


def _moments(matrix: Matrix, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean, refined so that a constant column's is exact, and its standard deviation."""
    n_rows, width = matrix.shape
    if not isinstance(matrix, np.ndarray):
        square = np.bincount(matrix.indices, np.nan_to_num(matrix.data).astype(float) ** 2, width) / n_rows
        return mean, np.sqrt(np.maximum(square - mean**2, 0))
    parts = [matrix[rows] for rows in blocks(n_rows, width)]
    mean = mean + _mean_of_known(part - mean for part in parts)
    return mean, np.sqrt(_mean_of_known((part - mean) ** 2 for part in parts))


def _mean_of_known(parts: Iterable[np.ndarray]) -> np.ndarray:
    """Column means over blocks of rows, leaving out NaN."""
    totals, counts = [], []
    for part in parts:
        total, count = part.sum(axis=0, dtype=float), np.full(part.shape[1], len(part))
        if (holed := np.isnan(total)).any():
            total[holed] = np.nansum(part[:, holed], axis=0, dtype=float)
            count[holed] -= np.isnan(part[:, holed]).sum(axis=0)
        totals.append(total)
        counts.append(count)
    return np.sum(totals, axis=0) / np.maximum(np.sum(counts, axis=0), 1)
