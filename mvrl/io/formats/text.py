"""Delimited text, and the rows of any sheet, as a table. The caller says how the file is laid out."""

import csv
import gzip
import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mvrl.core.names import name_columns
from mvrl.data.raw import numbered_columns
from mvrl.io.formats import files
from mvrl.io.formats.files import ROW_BYTES, is_gzipped, opening, require_at_most, require_proportion
from mvrl.io.formats.table import FileTable, as_cells

SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
MAX_BYTES = 2_000_000_000
MAX_LINE_BYTES = 20_000_000
_CHUNK_BYTES = 2**20
_BLOCK_CELLS = 500_000
_COLUMN_BYTES = 1_000
_END = "\0end-of-file"

Record = tuple[int, list[str]]  # a row's number, as a spreadsheet shows it, and its cells


class Body(NamedTuple):
    """The columns of the rows that hold something, those rows' numbers, and the number of the last row of all."""

    columns: list[list[pa.Array]]
    rows: np.ndarray
    last_row: int


def read_bytes(path: Path) -> bytes:
    """A text file, unpacked. A large one is first measured as it streams past, and none of it is kept."""
    require_at_most(path.stat().st_size, MAX_BYTES, "bytes", path)
    if is_gzipped(path) or path.stat().st_size > MAX_LINE_BYTES:
        n_cells, n_rows, n_bytes, line, separator = 0, 0, 0, 0, None
        for chunk in chunks(path):
            separator = separator or max(b"\t;,|", key=chunk.count)
            codes = np.frombuffer(chunk, np.uint8)
            n_ends = int(np.count_nonzero(codes == ord("\n"))) or chunk.count(b"\r")
            n_cells += int(np.count_nonzero(codes == separator)) + n_ends
            n_rows, n_bytes, line = n_rows + n_ends, n_bytes + len(chunk), 0 if n_ends else line + len(chunk)
            require_at_most(line, MAX_LINE_BYTES, "bytes or more in one line", path)
            require_at_most(n_cells, files.MAX_CELLS, "cells or more", path)
            require_at_most(n_rows, files.MAX_ROWS, "rows or more", path)
            require_at_most(n_bytes, MAX_BYTES, "bytes or more once unpacked", path)
            require_proportion(n_bytes + ROW_BYTES * n_rows + _COLUMN_BYTES * n_cells // (n_rows + 1), path)
    return b"".join(chunks(path))


def chunks(path: Path) -> Iterator[bytes]:
    with opening(path, "text"), gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


def records(text: bytes, separator: str, source: object) -> Iterator[Record]:
    """The rows of UTF-8 text, however ragged."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text) + len(_END)))
    lines = io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", errors="ignore", newline="")
    # The csv module closes an open quote at the end of the file without a word, so mark the end.
    for number, record in enumerate(csv.reader(chain(lines, [_END]), delimiter=separator, skipinitialspace=True), 1):
        if record == [_END]:
            return
        if record and record[-1].endswith(_END):
            raise ValueError(f'{source}, row {number}: a quote (") opens and never closes.')
        require_at_most(len(record), files.MAX_COLUMNS, "columns", source)
        yield number, record


def has_content(record: list[str]) -> bool:
    return any(cell.strip() for cell in record)


def tabulate(
    name: str, source: str, rows: Iterable[Record], header: int, decimal: str | None, text: bytes = b"", sep: str = ""
) -> FileTable:
    """The table below the row `header`, or with 0 from the top. Arrow parses `text` where that is regular."""
    rows, above = iter(rows), []
    for record in rows:
        above.append(record)
        if record[0] >= header and (header or has_content(record[1])):
            break
    if not above or above[-1][0] < header:
        return FileTable.of_text(name, source, {})
    start, heading = above[-1][0], above[-1][1]
    top = list(islice(rows, 40))
    if not header:
        top, heading, start = [above[-1], *top], numbered_columns(len(heading)), start - 1
    if not top:
        return FileTable.of_text(name, source, {})
    filled = [row for _, row in top if has_content(row)]
    if filled and all(len(row) == len(heading) + 1 for row in filled) and any(row[-1].strip() for row in filled):
        heading = ["", *heading]  # R leaves the column of row names out of the header
    is_plain = text and sep != " " and not any("\n" in cell for _, row in above for cell in row)
    body = _regular_body(source, text, sep, start + 1, len(heading)) if is_plain else None
    body = body or _ragged_body(source, chain(top, rows), start, len(heading))
    used = [at for at, title in enumerate(heading) if title.strip() or not _are_blank(body.columns[at]).all()]
    cells = pa.concat_arrays([as_cells([]), *(chunk for at in used for chunk in body.columns[at])])
    body.columns.clear()
    table = FileTable.of_cells(name, source, name_columns(heading[at] for at in used), cells, decimal)
    return replace(table, rows=body.rows, extent=range(start + 1, body.last_row + 1))


def _are_blank(column: list[pa.Array]) -> np.ndarray:
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(pa.chunked_array(column, pa.large_string())), ""))


def _regular_body(source: str, text: bytes, separator: str, first: int, width: int) -> Body | None:
    """None if the rows are ragged or their quotes irregular."""
    if b' "' in text or text.count(b'"') % 2:
        return None
    require_at_most((text.count(b"\n") - first) * width if b"\n\n\n" in text else 0, files.MAX_CELLS, "cells", source)
    names = [str(column) for column in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=first - 1, block_size=2**30, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    empty = np.ones(table.num_rows, bool)
    for column in table.itercolumns():
        if not (empty := empty & _are_blank(column.chunks)).any():
            break
    table = table.filter(~empty) if empty.any() else table
    return Body([column.chunks for column in table.columns], np.flatnonzero(~empty) + first, len(empty) + first - 1)


def _ragged_body(source: str, rows: Iterable[Record], number: int, width: int) -> Body:
    """Short rows are padded. Blocks keep few Python strings alive."""
    blocks, pending, numbers = list[pa.Array](), list[str](), list[int]()
    for number, record in rows:
        if not has_content(record):
            continue
        if has_content(record[width:]):
            raise ValueError(
                f"{source}, row {number} has {len(record)} cells and the header has {width}. Name every column, and "
                "put quotes around a cell that holds the separator. `header` in schema.yaml gives the header's row."
            )
        numbers.append(number)
        pending += record[:width] + [""] * (width - len(record))
        if len(pending) >= _BLOCK_CELLS:
            require_at_most(len(numbers) * width, files.MAX_CELLS, "cells or more", source)
            blocks.append(as_cells(pending))
            pending = []
    cells, starts = pa.concat_arrays([*blocks, as_cells(pending)]), np.arange(len(numbers)) * width
    return Body([[cells.take(starts + column)] for column in range(width)], np.array(numbers, np.int64), number)
