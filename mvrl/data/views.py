"""Views as matrices: their checks, how a row says that it lacks one, and the form that methods work on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import Matrix, blocks, dense, is_large, values_of
from mvrl.core.memory import release_pages, require_memory
from mvrl.core.storable import storable

SPARSE_SHARE = 0.8
NARROW = 16  # up to this width, a sparse row too must be NaN throughout to lack the view


@storable("Views")
@dataclass(frozen=True)
class Views:
    """Matrices with a row per example. Where `present[i, v]` is false, row `i` of view `v` is all zeros.

    For each view `v` that is a graph, `graphs[v]` has the weights of the edges from these rows to the fitted ones.
    """

    matrices: list[Matrix]
    present: np.ndarray
    graphs: dict[int, sp.csr_array] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        return len(self.present)

    @property
    def widths(self) -> list[int]:
        return [matrix.shape[1] for matrix in self.matrices]

    @property
    def complete(self) -> np.ndarray:
        """Marks the rows that have every view."""
        return np.asarray(self.present.all(axis=1))

    def take(self, rows: np.ndarray | slice) -> "Views":
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
            return self
        graphs = {view: graph[rows] for view, graph in self.graphs.items()}
        return Views([matrix[rows] for matrix in self.matrices], self.present[rows], graphs)

    def anonymous_order(self) -> np.ndarray:
        """A shuffle of the rows that follows from their values alone, for the rows that a saved model must keep.

        A shuffle by a seed could be undone, which would give back each row's place in its file. With a graph the rows
        stay in the order of its columns, since the model then keeps their ids in any case.
        """
        if self.graphs:
            return np.arange(self.n_rows)
        return np.lexsort([row_hashes(matrix) for matrix in self.matrices])

    def stack(self, below: "Views") -> "Views":
        pairs = zip(self.matrices, below.matrices)
        matrices = [sp.vstack(pair, format="csr") if sp.issparse(pair[0]) else np.vstack(pair) for pair in pairs]
        graphs = {view: sp.vstack([graph, below.graphs[view]], format="csr") for view, graph in self.graphs.items()}
        return Views(matrices, np.vstack([self.present, below.present]), graphs)


def row_hashes(matrix: Matrix) -> np.ndarray:
    """A 64-bit hash of each row's values in single precision, the same for dense and sparse storage."""
    keys = mix_bits(np.arange(1, matrix.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    if not isinstance(matrix, np.ndarray):
        return mix_bits(sp.csr_array((_bits(matrix.data), matrix.indices, matrix.indptr), matrix.shape) @ keys)
    return mix_bits(np.concatenate([_bits(matrix[rows]) @ keys for rows in blocks(len(matrix), len(keys), 2**16)]))


def mix_bits(keys: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64 (Steele, Lea and Flood 2014)."""
    keys = (keys ^ keys >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ keys >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return keys ^ keys >> np.uint64(31)


def _bits(values: np.ndarray) -> np.ndarray:
    """One pattern for every NaN, and one for both zeros."""
    return np.fmin(np.asarray(values, np.float32) + np.float32(0), np.float32(np.inf)).view(np.uint32).astype(np.uint64)


def is_mostly_zeros(matrix: Matrix) -> bool:
    """Whether methods treat it as sparse, however it is stored."""
    return bool(np.count_nonzero(values_of(matrix)) < (1 - SPARSE_SHARE) * matrix.shape[0] * matrix.shape[1])


def as_matrix(view: Any, name: str, dtype: type | None = None) -> Matrix:
    """An array or a CSR matrix of real numbers. Without `dtype`, numbers stay as they are and nothing is copied."""
    if getattr(getattr(view, "dtype", None), "kind", "") == "c":
        raise ValueError(f"{name} holds complex numbers. Pass the real and imaginary parts as columns.")
    refuse_times(view, name)
    view = unmasked(view, float)
    try:
        with np.errstate(over="ignore"):
            matrix = sp.csr_array(view, dtype=dtype) if sp.issparse(view) else np.asarray(view, dtype)
            matrix = matrix if matrix.dtype.kind in "biuf" else matrix.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not a table of numbers ({error}). Pass text in a data frame.") from None
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise ValueError(f"{name} has shape {matrix.shape}. It needs one row per example and one column per feature.")
    return matrix


def unmasked(values: Any, dtype: type = object) -> Any:
    """A masked array with NaN in its masked cells, whose hidden values NumPy's conversions would bring back."""
    is_masked = isinstance(values, np.ma.MaskedArray) and not values.dtype.names and values.mask.any()
    return values.astype(dtype).filled(np.nan) if is_masked else values


def refuse_times(values: Any, name: str) -> None:
    """As numbers, dates and durations would count whichever unit they are stored in."""
    if getattr(getattr(values, "dtype", None), "kind", "") in ("m", "M"):
        raise ValueError(f"{name} holds dates or durations. Give numbers in a unit of your choice, such as `.dt.days`.")


def check_matrix(view: Any, dtype: type, name: str = "A view") -> Matrix:
    """A contiguous array, or a canonical CSR copy, with no infinity. A large array is not widened to float64."""
    if is_large(view) and np.can_cast(view.dtype, np.float32):
        dtype = np.float32
    matrix = as_matrix(view, name, dtype)
    if isinstance(matrix, np.ndarray):
        matrix = np.ascontiguousarray(matrix)
    else:
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    if np.isinf(values_of(matrix)).any():
        cells = sp.coo_array(matrix)
        first = np.isinf(cells.data).argmax()
        raise ValueError(
            f"{name} has an infinite or too large value in row {cells.row[first]}, column {cells.col[first]} "
            "(counted from 0). Replace it with a number, or with NaN if it is unknown."
        )
    release_pages(view)
    return matrix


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


def presence(matrices: list[Matrix]) -> np.ndarray:
    """Rows by views: marks where a row has the view."""
    return np.column_stack([present_rows(matrix) for matrix in matrices])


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
