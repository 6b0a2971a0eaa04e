"""One table from a CSV, TSV, Excel or Parquet file, as people save them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from mvrl.data.reading.header import find_first_row, is_header, name_columns
from mvrl.data.reading.limits import MAX_TABLE_CELLS, opening, require_at_most
from mvrl.data.reading.numerals import TEXT, NotANumberError, decimal_mark, to_numbers
from mvrl.data.reading.records import as_text, sheet_names, sheet_records, text_records

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES, ".parquet")
_TOP_ROWS = 100
_BLOCK_CELLS = 500_000


@dataclass(frozen=True)
class Table:
    """Named columns of text, or of numbers where the file stores them as such. Cheap at any width."""

    source: str
    columns: dict[str, np.ndarray]
    rows: np.ndarray  # each row's number in the file, as a spreadsheet shows it
    extent: range  # the numbers of all rows below the header, empty ones too
    decimal: str | None = None

    def select(self, names: list[str]) -> "Table":
        """The same rows with only these columns."""
        return replace(self, columns={name: self.columns[name] for name in names})

    def text(self, name: str) -> list[str]:
        """A column's cells as typed, less the spaces around them."""
        return [as_text(cell).strip() for cell in self.columns[name].tolist()]

    def numbers(self, name: str) -> np.ndarray:
        """A column as floats, NaN where empty; any other cell is an error that says where it is."""
        cells = self.columns[name]
        if cells.dtype != TEXT and not np.isinf(cells).any():
            return cells.astype(np.float64)
        try:
            return to_numbers(cells.astype(TEXT, copy=False), self.decimal)
        except NotANumberError as error:
            raise ValueError(f"{self.source}, row {self.rows[error.position]}, column {name!r}: {error}") from None


def read_table(path: str | Path, sheet: str | None = None) -> pd.DataFrame:
    """A table's cells as typed (`str`, "" where empty), indexed by the row numbers that a spreadsheet shows.

    A title above the header, empty rows and unnamed empty columns are left out. Without `sheet`, a workbook
    gives its largest sheet.
    """
    table = load_table(Path(path), sheet)
    cells = {name: [as_text(cell) for cell in column.tolist()] for name, column in table.columns.items()}
    frame = pd.DataFrame(cells, index=pd.Index(table.rows, name="row"), dtype=object)
    frame.attrs.update(source=table.source, decimal=table.decimal)
    return frame


def read_numbers(frame: pd.DataFrame, column: str) -> np.ndarray:
    """A column of `read_table`'s frame as floats, NaN where empty. An error names the file, row and column."""
    cells = {column: np.array(frame[column].tolist(), dtype=TEXT)}
    source, decimal = frame.attrs.get("source", "The table"), frame.attrs.get("decimal")
    return Table(source, cells, frame.index.to_numpy(), range(0), decimal).numbers(column)


def load_table(path: Path, sheet: str | None = None) -> Table:
    """Read a table of any supported format."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise ValueError(f"There is no file {path}.")
    if suffix in TEXT_SUFFIXES:
        records, separator = text_records(path)
        return _from_records(str(path), records, usual_decimal="," if separator == ";" else None)
    if suffix in WORKBOOK_SUFFIXES:
        tables = [load_sheet(path, name) for name in ([sheet] if sheet else sheet_names(path))]
        return _filled(max(tables, key=lambda table: len(table.rows) * len(table.columns), default=None), str(path))
    if suffix == ".parquet":
        return _load_parquet(path)
    raise ValueError(f"{path} is not a table. Use one of {', '.join(TABLE_SUFFIXES)}.")


def load_sheet(path: Path, sheet: str) -> Table:
    """Read one worksheet, which may hold no more than a note."""
    return _tabulate(f"{path}, sheet {sheet!r}", sheet_records(path, sheet), usual_decimal=None)


def from_frame(source: str, frame: pd.DataFrame) -> Table:
    """A data frame's columns, with its index first if that holds names."""
    if not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None:
        unnamed = frame.index.names == [None]
        frame = frame.reset_index(names="" if unnamed else None, allow_duplicates=True)
    names = name_columns([str(name) for name in frame.columns])
    columns = {name: _stored_column(column) for name, (_, column) in zip(names, frame.items(), strict=True)}
    return Table(source, columns, np.arange(1, len(frame) + 1), range(1, len(frame) + 1))


def _stored_column(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return column.to_numpy()
    return np.array([as_text(cell) for cell in column.astype(object).where(column.notna(), None)], dtype=TEXT)


def _load_parquet(path: Path) -> Table:
    from pyarrow import parquet

    with opening(path, "Parquet"):
        size = parquet.read_metadata(path)
    require_at_most(size.num_rows * size.num_columns, MAX_TABLE_CELLS, "cells", str(path))
    with opening(path, "Parquet"):
        frame = pd.read_parquet(path)
    return _filled(from_frame(str(path), frame), str(path))


def _from_records(source: str, records: Iterator[list[str]], usual_decimal: str | None) -> Table:
    return _filled(_tabulate(source, records, usual_decimal), source)


def _filled(table: Table | None, source: str) -> Table:
    if table is None or not len(table.rows):
        raise ValueError(f"{source} has no rows of data.")
    return table


def _tabulate(source: str, records: Iterator[list[str]], usual_decimal: str | None) -> Table:
    top = list(islice(records, _TOP_ROWS))
    if not any(map(_has_content, top)):
        return Table(source, {}, np.arange(0), range(0))
    start = find_first_row(top)
    header, below = top[start], top[start + 1 :]
    if is_header(header, below):
        start += 1
        filled = [row for row in below if _has_content(row)]
        if filled and all(len(row) == len(header) + 1 for row in filled) and any(row[-1].strip() for row in filled):
            header = ["", *header]  # R leaves the column of row names out of the header
    else:
        header = [f"column {position + 1}" for position in range(len(header))]

    cells, rows, last_row = _collect(source, chain(top[start:], records), start + 1, len(header))
    used = [index for index, name in enumerate(header) if name.strip() or np.strings.strip(cells[:, index]).any()]
    names = name_columns([header[index] for index in used])
    columns = {name: cells[:, index] for name, index in zip(names, used, strict=True)}
    decimal = decimal_mark(cells[:_TOP_ROWS, :200].ravel().tolist()) or usual_decimal
    return Table(source, columns, rows, range(start + 1, last_row + 1), decimal)


def _has_content(record: list[str]) -> bool:
    return any(cell.strip() for cell in record)


def _collect(source: str, records: Iterator[list[str]], first: int, width: int) -> tuple[np.ndarray, np.ndarray, int]:
    """The filled rows as one array, their numbers and the last row's. Blocks keep few Python strings alive."""
    blocks: list[np.ndarray] = []
    pending: list[str] = []
    rows: list[int] = []
    number = first - 1
    for number, record in enumerate(records, start=first):
        if not _has_content(record):
            continue
        if _has_content(record[width:]):
            raise ValueError(
                f"{source}, row {number} has {len(record)} cells and the header has {width}. "
                "Name every column, and put quotes around a cell that holds the separator."
            )
        rows.append(number)
        pending += record[:width] + [""] * (width - len(record))
        if len(pending) >= _BLOCK_CELLS:
            require_at_most(len(rows) * width, MAX_TABLE_CELLS, "cells or more", source)
            blocks.append(np.array(pending, dtype=TEXT))
            pending = []
    cells = np.concatenate([*blocks, np.array(pending, dtype=TEXT)])
    return cells.reshape(len(rows), width), np.array(rows, dtype=np.int64), number
