"""The matrices of `MultiViewData.views`. Like a frame, each knows what its columns are, and so do its rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import Matrix
from mvrl.data.graph import GraphView
from mvrl.data.raw import RawView
from mvrl.data.views import blank_rows, present_rows, row_hashes
from mvrl.preprocessing.encoders import ViewEncoder


@dataclass(frozen=True)
class Provenance:
    """How a matrix was made, so that a model which is fitted on it scales it rightly and can read new files.

    `raw` is the view that it was made of, if that was text or a graph, and `rows` are the matrix's rows in it.
    """

    encoder: ViewEncoder
    schema: Any = None
    raw: RawView | None = None
    rows: np.ndarray | None = None

    def mark(self, matrix: Matrix) -> Matrix:
        """The same memory, with this source."""
        marked = matrix.view(EncodedArray) if isinstance(matrix, np.ndarray) else EncodedSparse(matrix)
        marked.source = self
        return marked

    def attach(self, matrix: Matrix) -> Matrix:
        """Mark a matrix that has the same columns, and other rows or values."""
        return replace(self, raw=None, rows=None).mark(matrix)

    def as_raw(self, matrix: Matrix) -> RawView:
        """The view to hold in a data set: a graph again, or else the matrix with its features as columns."""
        if isinstance(self.raw, GraphView):
            return (self.raw if self.rows is None else self.raw.take(self.rows)).with_values(_plain(matrix))
        return RawView(matrix, self.encoder.features, counts=self.encoder.raw_counts)

    def take(self, rows: Any) -> Self:
        if self.raw is None:
            return self
        return replace(self, rows=(np.arange(len(self.raw)) if self.rows is None else self.rows)[rows])

    def original(self, matrix: Matrix) -> RawView | None:
        """The raw rows behind the matrix, unless its values have been edited since."""
        if self.raw is None:
            return None
        raw = self.raw if self.rows is None else self.raw.take(self.rows)
        return raw if np.array_equal(row_hashes(self.encoder.encode(raw)), row_hashes(matrix)) else None


class _KeepsSource:
    """A slice of rows, a copy and a cast keep the source. Whatever else is computed is a plain matrix."""

    source: Provenance | None = None

    def __getitem__(self: Any, key: Any) -> Any:
        part, (rows, *columns) = _plain(self)[key], key if isinstance(key, tuple) and key else (key,)
        whole = all(each is ... or (isinstance(each, slice) and each == slice(None)) for each in columns)
        is_slice = whole and np.ndim(part) == 2 and self.source and np.shape(part)[1] == self.shape[1]
        return self.source.take(rows).mark(part) if is_slice else part

    def copy(self: Any, *args: Any, **kwargs: Any) -> Any:
        return _like(self, _plain(self).copy(*args, **kwargs))

    def astype(self: Any, *args: Any, **kwargs: Any) -> Any:
        return _like(self, _plain(self).astype(*args, **kwargs))

    def __repr__(self) -> str:
        return repr(_plain(self))


class EncodedArray(_KeepsSource, np.ndarray):
    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return (self.source.mark if self.source else np.asarray), (np.asarray(self),)

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()


class EncodedSparse(_KeepsSource, sp.csr_array):
    def toarray(self, order: Any = None, out: Any = None) -> Any:
        array = _plain(self).toarray(order, out)
        return self.source.mark(blank_rows(array, ~present_rows(_plain(self)))) if self.source else array


def _plain(matrix: Any) -> Any:
    return np.asarray(matrix) if isinstance(matrix, np.ndarray) else sp.csr_array(matrix)


def _like(original: Any, matrix: Matrix) -> Matrix:
    return original.source.mark(matrix) if original.source else matrix
