"""What a file holds, before its rows are joined to those of other files."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import Matrix
from mvrl.core.names import match_names
from mvrl.data.raw import numbered_columns
from mvrl.io.reading.limits import MAX_ARRAY_COLUMNS, MAX_ARRAY_ROWS, require_at_most
from mvrl.io.reading.table import Table
from mvrl.io.spreadsheet import as_typed


@dataclass(frozen=True)
class Block:
    """A table or a matrix with a row for each example that it knows."""

    name: str
    source: str
    content: Table | Matrix
    columns: list[str]
    ids: list[str] | None = None
    id_column: str = ""

    @classmethod
    def of_table(cls, name: str, table: Table, ids: list[str] | None = None) -> "Block":
        return cls(name, table.source, table, list(table.columns), ids)

    @classmethod
    def of_matrix(cls, name: str, source: str, array: Any) -> "Block":
        matrix = _checked_matrix(array, source)
        return cls(name, source, matrix, numbered_columns(matrix.shape[1]))

    @property
    def n_rows(self) -> int:
        return len(self.content.rows) if isinstance(self.content, Table) else self.content.shape[0]

    @property
    def is_table(self) -> bool:
        return isinstance(self.content, Table)

    @property
    def table(self) -> Table:
        assert isinstance(self.content, Table)
        return self.content

    def text(self, column: str) -> list[str]:
        """A column of names, less the apostrophes that our own files put before some."""
        return list(map(as_typed, self.table.text(column)))

    def select(self, columns: list[str]) -> "Block":
        """The same rows with only these columns."""
        if columns == self.columns:
            return self
        if isinstance(self.content, Table):
            return replace(self, content=self.content.select(columns), columns=columns)
        position = {name: index for index, name in enumerate(self.columns)}
        return replace(self, content=self.content[:, [position[name] for name in columns]], columns=columns)

    def without(self, columns: set[str]) -> "Block":
        return self.select([name for name in self.columns if name not in columns])


@dataclass
class Contents:
    """All that was found at a path.

    `annotations` are tables that may hold labels and groups, but are no views. `whole` has each single-cell matrix as
    it was before it was cut by feature type.
    """

    views: list[Block]
    labels: list[Block] = field(default_factory=list)
    groups: list[Block] = field(default_factory=list)
    annotations: list[Block] = field(default_factory=list)
    whole: list[Block] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def extend(self, other: "Contents") -> None:
        for name, items in vars(other).items():
            getattr(self, name).extend(items)

    @property
    def tables(self) -> list[Block]:
        return [block for block in self.annotations + self.views if block.is_table]

    def remove(self, parts: list[Block]) -> None:
        """Take the columns of these parts out of the tables that they were cut from."""

        def rest(block: Block) -> Block:
            return block.without({name for part in parts if part.source == block.source for name in part.columns})

        self.views = [view for view in map(rest, self.views) if view.columns]
        self.annotations = [table for table in map(rest, self.annotations) if table.columns]


def called(blocks: list[Block], names: Sequence[str]) -> Block | None:
    """The block with the first of these names that any has."""
    found = match_names(names, (block.name for block in blocks))
    return next((block for name in found.values() for block in blocks if block.name == name), None)


def _checked_matrix(array: Any, source: str) -> Matrix:
    if array.ndim == 1:
        array = array.reshape(-1, 1)
    if array.ndim != 2 or array.dtype.kind not in "biuf" or 0 in array.shape:
        raise ValueError(
            f"{source} holds {array.dtype} values of shape {array.shape}. "
            "A view is a matrix of real numbers with a row for each example."
        )
    require_at_most(array.shape[0], MAX_ARRAY_ROWS, "rows", source)
    require_at_most(array.shape[1], MAX_ARRAY_COLUMNS, "columns", source)
    dtype = np.float32 if array.dtype.itemsize < 4 or array.dtype == np.float32 else np.float64
    return sp.csr_array(array, dtype=dtype) if sp.issparse(array) else np.asarray(array, dtype=dtype)
