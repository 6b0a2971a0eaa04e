"""Steps that serve dense and sparse matrices alike."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

Matrix: TypeAlias = np.ndarray | sp.csr_array

BLOCK_CELLS = 2**23
LARGE_CELLS = 2**26
THIN_SHARE = 0.05  # of non-zeros: above it, filling a dense copy and multiplying that beats SciPy's sparse product


def blocks(n_rows: int, cells_per_row: int, cells: int | None = None) -> Iterator[slice]:
    """Cover the rows with slices whose temporary arrays stay small."""
    step = max(1, (cells or BLOCK_CELLS) // max(1, cells_per_row))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def is_large(matrix: Matrix) -> bool:
    """Whether it is an array that is never copied whole in float64: that would take over half a gigabyte."""
    return isinstance(matrix, np.ndarray) and matrix.size > LARGE_CELLS


def values_of(matrix: Matrix) -> np.ndarray:
    """Every cell of a dense matrix, or the stored cells of a sparse one."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.data


def known_cells(matrix: Matrix) -> sp.csr_array:
    """A sparse copy that stores neither NaN nor zeros."""
    cells = sp.csr_array(matrix, copy=True)
    cells.data = np.nan_to_num(cells.data)
    cells.eliminate_zeros()
    return cells


def one_hot(codes: np.ndarray, width: int, dtype: DTypeLike = float) -> sp.csr_array:
    """A row for each code, with a one in that column. The code -1 gives a row of zeros."""
    rows = np.flatnonzero(codes >= 0)
    return sp.csr_array((np.ones(len(rows), dtype), (rows, codes[rows])), shape=(len(codes), width))


def squared_lengths(matrix: Matrix) -> np.ndarray:
    if isinstance(matrix, np.ndarray):
        return np.einsum("ij,ij->i", matrix, matrix)
    return matrix.power(2).sum(axis=1)


def unit_rows(matrix: Matrix) -> Matrix:
    """Rescale each row to length one. Rows of zeros stay as they are."""
    lengths = np.sqrt(squared_lengths(matrix))
    lengths[lengths == 0] = 1
    if isinstance(matrix, np.ndarray):
        return matrix / lengths[:, None]
    values = matrix.data / np.repeat(lengths, np.diff(matrix.indptr))
    return sp.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def is_thin(n_stored: int, shape: tuple[int, int], speed: float = 1) -> bool:
    """Whether a sparse product pays, for a routine that has `speed` times the speed of SciPy's."""
    return n_stored <= speed * THIN_SHARE * shape[0] * shape[1]


def for_products(matrix: Matrix) -> Matrix:
    """A block of rows in the storage that multiplies fastest."""
    return matrix if sp.issparse(matrix) and is_thin(matrix.size, matrix.shape) else dense(matrix)
