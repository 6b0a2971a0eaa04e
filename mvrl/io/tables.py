"""One table as a data frame of text, for files that are no data set: a quiz, an answer key, a split."""

from pathlib import Path

import numpy as np
import pandas as pd

from mvrl.io.formats.binary import read_parquet, read_sheets
from mvrl.io.formats.files import TABLE_SUFFIXES, TEXT_SUFFIXES, WORKBOOK_SUFFIXES, suffix_of
from mvrl.io.formats.numerals import decimal_mark, parse_numbers, why_no_number
from mvrl.io.formats.table import as_cells
from mvrl.io.schema.layout import read_sheet, read_text, settle_decimal
from mvrl.io.schema.parts import Part
from mvrl.io.schema.spec import FileSchema


def read_table(path: str | Path, sheet: str | None = None) -> pd.DataFrame:
    """A table's cells as typed (`str`, "" where empty), indexed by the row numbers that a spreadsheet shows.

    A title above the header, empty rows and unnamed empty columns are left out. Without `sheet`, a workbook
    gives its largest sheet.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "a.csv").write_text("Weights in May\\nid;kg\\n007;1,5\\n")
    ...     frame = read_table(Path(folder, "a.csv"))
    >>> frame.loc[3].tolist(), read_numbers(frame, "kg").tolist()
    (['007', '1,5'], [1.5])
    """
    part = _largest_part(Path(path), sheet)
    if part is None or not len(part.table):
        raise ValueError(f"{path} has no rows of data.")
    settle_decimal(part, None, may_refuse=False)
    table, rows = part.table, np.arange(len(part.table))
    cells = {name: table.cells(rows, at).to_pylist() for name, at in table.position.items()}
    numbers = pd.Index(rows + 1 if table.rows is None else table.rows, name="row")
    frame = pd.DataFrame(cells, index=numbers, dtype=object)
    frame.attrs.update(source=table.source, decimal=table.decimal)
    return frame


def read_numbers(frame: pd.DataFrame, column: str) -> np.ndarray:
    """A column of `read_table`'s frame as floats, NaN where empty. An error names the file, row and column."""
    cells = frame[column].tolist()
    mark = decimal_mark(set(cells)) or frame.attrs.get("decimal")
    numbers, words = parse_numbers(as_cells(cells), mark)
    if words.any():
        row = words.argmax()
        place = f"{frame.attrs.get('source', 'The table')}, row {frame.index[row]}, column {column!r}"
        raise ValueError(f"{place}: {why_no_number(cells[row].strip(), mark)} Correct it or leave the cell empty.")
    return numbers


def _largest_part(path: Path, sheet: str | None) -> Part | None:
    if not path.is_file():
        raise ValueError(f"There is no file {path}.")
    entry, suffix = FileSchema(), suffix_of(path)
    if suffix not in TABLE_SUFFIXES:
        raise ValueError(f"{path} is not a table. Use one of {', '.join(TABLE_SUFFIXES)}.")
    if suffix not in WORKBOOK_SUFFIXES:
        table = read_text(path, path.name, entry, []) if suffix in TEXT_SUFFIXES else read_parquet(path)
        return Part(path.name, table, entry)
    sheets = read_sheets(path)
    if sheet and sheet not in sheets:
        raise ValueError(f"{path} has no sheet {sheet!r}. Its sheets are {', '.join(sheets)}.")
    parts = []
    for name in [sheet] if sheet else [name for name in sheets if sheets[name].is_visible]:
        entry = FileSchema()
        parts.append(Part(name, read_sheet(name, f"{path}, sheet {name!r}", sheets[name].rows, entry), entry))
    return max(parts, key=lambda part: part.table.values.size, default=None)
