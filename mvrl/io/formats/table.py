"""What every format is read into: named columns, with each cell as a number and as it was typed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from mvrl.core.matrices import Matrix, dense
from mvrl.core.names import as_text, folded, name_columns
from mvrl.data.raw import cells_of, numbered_columns
from mvrl.io.formats.files import require_shape
from mvrl.io.formats.numerals import parse_numbers
from mvrl.io.spreadsheet import as_typed

TOP_ROWS = 200
_STORED = -(2**60)  # the offset of a column that the file stores as numbers, and that so has no text


class TypedCells(NamedTuple):
    """Row `i` of column `j` is `cells[down[i] + across[j]]`, so selecting and transposing copy no text."""

    cells: pa.Array
    down: np.ndarray
    across: np.ndarray


@dataclass(frozen=True, eq=False)
class FileTable:
    """A table or a matrix. Unlike a data frame of text, it is cheap at any width.

    Attributes
    ----------
    name, source : str
        Its name as a view, and where it is from, for messages.
    values : ndarray or sparse matrix
        The numbers, with NaN for any other cell.
    words : ndarray, optional
        Marks the cells that are neither numbers nor empty. A matrix has neither this nor `typed`.
    rows, extent
        The number that a spreadsheet shows for each row, and those of all rows below the header, empty ones too.
    use : {"view", "spare", "annotations", "graph"}
        What its format makes it. A spare table, such as a layer, is a view only when it is asked for.
    folder : Path
        Where its paths to pictures start.
    """

    name: str
    source: str
    columns: list[str]
    values: Matrix
    words: np.ndarray | None = None
    typed: TypedCells | None = None
    decimal: str | None = None
    rows: np.ndarray | None = None
    extent: range | None = None
    ids: list[str] | None = None
    use: str = "view"
    folder: Path = Path()

    @classmethod
    def of_cells(cls, name: str, source: str, columns: list[str], cells: pa.Array, decimal: str | None = None) -> Self:
        """`cells` has one column after another."""
        n_rows = len(cells) // max(len(columns), 1)
        values, words = (each.reshape(len(columns), n_rows).T for each in parse_numbers(cells, decimal, n_rows))
        typed = TypedCells(cells, np.arange(n_rows), np.arange(len(columns)) * n_rows)
        return cls(name, source, columns, values, words, typed, decimal)

    @classmethod
    def of_text(cls, name: str, source: str, columns: dict[str, list[str]], decimal: str | None = None) -> Self:
        return cls.of_cells(name, source, list(columns), as_cells(chain(*columns.values())), decimal)

    @classmethod
    def of_matrix(cls, name: str, source: str, array: Any) -> Self:
        if array.ndim == 1:
            array = array.reshape(-1, 1)
        if array.ndim != 2 or array.dtype.kind not in "biuf" or 0 in array.shape:
            raise ValueError(
                f"{source} holds {array.dtype} values of shape {array.shape}. "
                "A view is a matrix of real numbers with a row for each example."
            )
        require_shape(array.shape[0], array.shape[1], source)
        dtype = np.float32 if array.dtype.itemsize < 4 or array.dtype == np.float32 else np.float64
        values = sp.csr_array(array, dtype=dtype) if sp.issparse(array) else np.asarray(array, dtype=dtype)
        return cls(name, source, numbered_columns(array.shape[1]), values)

    @classmethod
    def of_frame(cls, name: str, source: str, frame: pd.DataFrame) -> Self:
        """Floats stay as they are stored. Whole numbers are also kept as text, since a long id does not fit a float."""
        values, words = np.empty(frame.shape, order="F"), np.zeros(frame.shape, bool, order="F")
        across, texts = np.full(frame.shape[1], _STORED), [as_cells([])]
        for at, (_, column) in enumerate(frame.items()):
            column = column.dt.total_seconds().astype(float) / 86_400 if column.dtype.kind == "m" else column  # days
            kind = column.dtype.kind if isinstance(column.dtype, np.dtype) else "O"
            if kind == "f":
                words[:, at] = np.isinf(column.to_numpy())
                values[:, at] = column.to_numpy()
            else:
                across[at] = (len(texts) - 1) * len(frame)
                texts.append(pa.array(column).cast("large_string") if kind in "iu" else as_cells(cells_of(column)))
                values[:, at], words[:, at] = parse_numbers(texts[-1], None)
        typed = TypedCells(pa.concat_arrays(texts), np.arange(len(frame)), across)
        return cls(name, source, name_columns(list(map(str, frame.columns))), values, words, typed)

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @cached_property
    def position(self) -> dict[str, int]:
        return {column: at for at, column in enumerate(self.columns)}

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Each column under its folded name."""
        return dict(zip(map(folded, self.columns), self.columns))

    @cached_property
    def worded(self) -> set[str]:
        """The columns in which some cell is a word."""
        return set() if self.words is None else {self.columns[at] for at in np.flatnonzero(self.words.any(axis=0))}

    @cached_property
    def n_distinct(self) -> np.ndarray:
        """How many different numbers each column has in its top rows, or -1 if one of them is a fraction."""
        top = self.values[:TOP_ROWS]
        is_whole = ~(top != np.round(top)).any(axis=0, where=~np.isnan(top))
        ordered, counts = np.sort(top[:, is_whole], axis=0), np.full(len(self.columns), -1)
        is_new = (ordered[1:] > ordered[:-1]) | (ordered[1:] >= 2**53)  # floats cannot tell longer ids apart
        counts[is_whole] = is_new.sum(axis=0) + np.isfinite(ordered[:1]).sum(axis=0)
        return counts

    def numbers(self, column: str) -> np.ndarray:
        return dense(self.values[:, [self.position[column]]]).ravel()

    def cells(self, rows: np.ndarray, columns: np.ndarray | int) -> pa.Array:
        """The text at these pairs of positions."""
        rows, columns = np.broadcast_arrays(rows, columns)
        places = np.full(len(rows), -1) if self.typed is None else self.typed.down[rows] + self.typed.across[columns]
        stored = places < 0
        cells = (as_cells([]) if self.typed is None else self.typed.cells).take(pa.array(places, mask=stored))
        if stored.any():
            numbers = dense(self.values[rows, columns]).ravel().tolist()
            return cells.fill_null(as_cells(map(as_text, numbers)))
        return cells

    def text(self, column: str, rows: slice = slice(None)) -> list[str]:
        """A column as typed, less the spaces around a cell and the apostrophe that our own files put before some."""
        cells = self.cells(np.arange(*rows.indices(len(self))), self.position[column])
        cells = pc.utf8_trim_whitespace(cells)
        typed = cells.to_numpy(zero_copy_only=False).tolist()
        return list(map(as_typed, typed)) if pc.any(pc.starts_with(cells, "'")).as_py() else typed

    def coded(self, column: str) -> tuple[np.ndarray, list[str]]:
        """Each row's number among the column's different cells, and those cells."""
        encoded = self.cells(np.arange(len(self)), self.position[column]).dictionary_encode()
        cells = [as_typed(cell.strip()) for cell in encoded.dictionary.to_pylist()]
        codes, names = pd.factorize(np.array(cells, object))
        return codes[encoded.indices.to_numpy()], names.tolist()

    def row(self, row: int) -> list[str]:
        return [cell.strip() for cell in self.cells(np.array([row]), np.arange(len(self.columns))).to_pylist()]

    def number_of(self, row: int) -> int:
        return row + 1 if self.rows is None else int(self.rows[row])

    def place(self, row: int, column: str) -> str:
        """Where a cell is, as its owner would look for it."""
        if self.rows is None and self.ids is not None:
            return f"{self.source}, example {self.ids[row]!r}, feature {column!r}"
        return f"{self.source}, row {self.number_of(row)}, column {column!r}"

    def select(self, columns: list[str]) -> Self:
        if columns == self.columns:
            return self
        at = np.array([self.position[column] for column in columns], int)
        words = None if self.words is None else self.words[:, at]
        typed = self.typed and self.typed._replace(across=self.typed.across[at])
        return replace(self, columns=columns, values=self.values[:, at], words=words, typed=typed)

    def take(self, rows: Sequence[int] | np.ndarray) -> Self:
        rows = np.asarray(rows, int)
        if np.array_equal(rows, np.arange(len(self))):
            return self
        return replace(
            self,
            values=self.values[rows],
            words=None if self.words is None else self.words[rows],
            typed=self.typed and self.typed._replace(down=self.typed.down[rows]),
            rows=None if self.rows is None else self.rows[rows],
            ids=self.ids and [self.ids[row] for row in rows],
        )

    def transposed(self, columns: list[str], ids: list[str] | None) -> Self:
        values = sp.csr_array(self.values.T) if sp.issparse(self.values) else self.values.T
        words = None if self.words is None else self.words.T
        typed = self.typed and TypedCells(self.typed.cells, self.typed.across, self.typed.down)
        return replace(self, columns=columns, values=values, words=words, typed=typed, rows=None, extent=None, ids=ids)


def as_cells(cells: Iterable[str]) -> pa.Array:
    return pa.array(cells, pa.large_string())
