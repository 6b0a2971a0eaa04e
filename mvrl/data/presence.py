"""How a row of a matrix says that its example lacks the view."""

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import Matrix, dense
from mvrl.core.memory import require_memory

NARROW = 16  # up to this width, a sparse row too must be NaN throughout to lack the view


def present_rows(matrix: Matrix) -> np.ndarray:
    """Marks the rows that have this view: all but those of NaN.

    In a wide sparse matrix one stored NaN, with no other value, stands for such a row. In an array a zero is measured.
    """
    if isinstance(matrix, np.ndarray) or matrix.shape[1] <= NARROW:
        present = ~np.isnan(dense(matrix[:, :1])).all(axis=1)
        present[~present] = ~np.isnan(dense(matrix[~present])).all(axis=1)
        return present
    present = ~np.isnan(matrix.sum(axis=1))
    present[~present] = (abs(matrix[~present]) > 0).sum(axis=1) > 0
    return present


def blank_rows(matrix: Matrix, absent: np.ndarray) -> Matrix:
    """Mark rows as lacking this view."""
    if not absent.any():
        return matrix
    if isinstance(matrix, np.ndarray):
        return np.where(absent[:, None], np.nan, matrix)
    cells, n_marks = matrix.tocoo(), matrix.shape[1] if matrix.shape[1] <= NARROW else 1
    kept, marked = ~absent[cells.row], np.repeat(np.flatnonzero(absent), n_marks)
    values = np.concatenate([cells.data[kept], np.full(len(marked), np.nan, np.result_type(matrix.dtype, np.float32))])
    rows = np.concatenate([cells.row[kept], marked])
    columns = np.concatenate([cells.col[kept], np.arange(len(marked)) % n_marks])
    return sp.csr_array((values, (rows, columns)), shape=matrix.shape)


def absent_view(n_rows: int, width: int, dtype: type = float) -> Matrix:
    """A view that every row lacks."""
    return blank_rows(sp.csr_array((n_rows, width), dtype=dtype), np.ones(n_rows, bool))


def spread_rows(matrix: Matrix, places: np.ndarray, n_rows: int) -> Matrix:
    """Put a view's rows in their places among all examples. The rest lack the view."""
    origin = np.full(n_rows, -1)
    origin[places] = np.arange(len(places))
    if np.array_equal(origin, np.arange(n_rows)):
        return matrix
    if isinstance(matrix, np.ndarray):
        require_memory(2 * n_rows * matrix[0].nbytes, "Joining the views", "Check that their ids are typed alike.")
    return blank_rows(matrix[origin], origin < 0)
