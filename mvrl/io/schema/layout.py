"""Inferring how a table is written: its encoding, separator, decimal mark, header and the rows that are no data."""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from statistics import median_high
from typing import NamedTuple

import chardet
import numpy as np
import pyarrow.compute as pc

from mvrl.core.names import folded
from mvrl.io.formats.files import stem_of
from mvrl.io.formats.numerals import decimal_mark, is_number, parse_numbers
from mvrl.io.formats.table import TOP_ROWS, FileTable
from mvrl.io.formats.text import SEPARATORS, Record, has_content, read_bytes, records, tabulate
from mvrl.io.schema.parts import Part, first_cells
from mvrl.io.schema.spec import FileSchema, settle

# Given all that it knows, the library takes a Western file with one µ for Thai.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "cp1253", "gb18030", "cp932", "cp949")
_SAMPLE_BYTES, _HEAD_ROWS, _COLUMNS_SEEN = 500_000, 40, 2_000
_THOUSANDS = r"^\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*$"
_TYPES = re.compile(
    r"(?i)units?|types?|string|text|char(acter)?|factor|categor\w+|num\w+|int(eger)?|float|continuous|discrete"
)
_SUMMARY = re.compile(
    r"(?i)((grand |sub)?total|sum|average|avg|mean|median|std?\.? ?dev\w*|std|standard deviation)s?[.:]?"
)
_MAYBE_SUMMARY = re.compile(rf"{_SUMMARY.pattern}|s\.?[de]\.?m?|min(imum)?|max(imum)?|n|count|%?cv ?%?|var(iance)?|iqr")
NO_MEASUREMENT = re.compile(r"(?i)[-+]?inf|[<>] ?[a-z]+|n\.? ?d\.?|[abu]?lo[dq]|bdl|blq|<\s*\d*[.,]\d+")


class Hint(NamedTuple):
    """The entry of a file that a model was fitted on, and the names that may stand in its header, folded."""

    entry: FileSchema
    names: set[str]

    def has_header(self, top: list[Record]) -> bool:
        """Whether the header is where it was in fitting."""
        row = list(map(folded, dict(top).get(self.entry.header or 0, [])))
        has_corner = bool(self.entry.feature_names) and folded(self.entry.feature_names or "") in row
        return len(row) > 1 and (has_corner or 2 * len(self.names.intersection(row)) > len(row))


def read_text(path: Path, key: str, entry: FileSchema, notes: list[str], hint: Hint | None = None) -> FileTable:
    """A delimited file as a table. The open fields of `entry` are filled in."""
    text = _decoded(path, key, entry, notes, hint)

    def rows(separator: str) -> Iterator[Record]:
        return records(text, SEPARATORS.get(separator, separator), path)

    if hint and hint.entry.separator and hint.has_header(_top(rows(hint.entry.separator))):
        entry.separator = entry.separator or hint.entry.separator
    name = entry.separator = entry.separator or _separator(text[:_SAMPLE_BYTES])
    _infer_top(_top(rows(name)), entry, hint)
    kept, header = _without_lines(rows(name), entry), entry.header or 0
    return tabulate(stem_of(path), str(path), kept, header, entry.decimal, text, SEPARATORS.get(name, name))


def read_sheet(name: str, source: str, rows: list[Record], entry: FileSchema, hint: Hint | None = None) -> FileTable:
    _infer_top(_top(rows), entry, hint)
    return tabulate(name, source, _without_lines(rows, entry), entry.header or 0, entry.decimal)


def _decoded(path: Path, key: str, entry: FileSchema, notes: list[str], hint: Hint | None) -> bytes:
    """The file in UTF-8. Unicode shows for itself, and among other encodings the fitted one is the likeliest."""
    stored, fitted = read_bytes(path), (hint and hint.entry.encoding) or "utf-8"
    encoding = entry.encoding or _encoding(stored)
    is_doubtful = entry.encoding is None and not encoding.startswith("utf")
    entry.encoding = encoding = fitted if is_doubtful and not fitted.startswith("utf") else encoding
    try:
        text = stored if encoding == "utf-8" and stored.isascii() else stored.decode(encoding).encode()
    except UnicodeError as error:
        line = settle(key, encoding="cp1252" if encoding != "cp1252" else "gbk")
        raise ValueError(f"{path} is not in the encoding {encoding} ({error}). Name its own. {line}") from None
    if text.count(b"\0", 0, 100) > 5:
        raise ValueError(f"{path} is not a text file. Save it as 'CSV UTF-8'.")
    if is_doubtful and (found := re.search(rb"[\x80-\xff][\w\x80-\xff]{0,40}", text)):
        word = found[0].decode(errors="ignore")
        notes.append(f"Read {path} as {encoding}, giving {word!r}. If that is garbled, set `encoding` in schema.yaml.")
    return text.removeprefix(codecs.BOM_UTF8)


def _without_lines(rows: Iterable[Record], entry: FileSchema) -> Iterable[Record]:
    """A skipped line counts as empty, so that it need not fit the table."""
    lines = set(entry.skip_lines or [])
    return ((number, [] if number in lines else row) for number, row in rows)


def settle_decimal(part: Part, default: str | None, may_refuse: bool = True) -> None:
    """Where the top rows left the mark open, look at every cell. `default` settles numbers such as 86.979."""
    table, entry = part.table, part.entry
    if entry.decimal is not None or table.typed is None or entry.header is None:
        return
    cells = table.typed.cells
    stored = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    if not ((stored == ord(".")).any() or (stored == ord(",")).any()):
        entry.decimal = default
        return
    marked = cells.filter(pc.match_substring_regex(cells, r"^\s*[-+−]?[\d .,']*[.,]\d+\s*$"))
    is_open = pc.match_substring_regex(marked, _THOUSANDS)
    mark, doubtful = decimal_mark(marked.filter(pc.invert(is_open))[:2000].to_pylist()), marked.filter(is_open)
    points, commas = (pc.any(pc.match_substring(doubtful, sign)).as_py() for sign in ".,")
    separator = SEPARATORS.get(entry.separator or "", entry.separator)
    if separator == "," and len(table.columns) > 1:  # commas that separate cells mark no decimals
        default = "point" if default == "point" or (points and not commas) else None
    elif separator == ";" and commas and not points:  # semicolons are used where the comma is taken by decimals
        default = default or "comma"
    if not (mark := mark or (separator and default) or None) and points and not commas:
        if may_refuse and separator in (";", "\t"):
            _refuse_thousands(part, among_whole=separator == "\t")
        mark = "point"
    if mark == "comma" or (mark and table.worded):
        values, words = (each.reshape(len(table.columns), -1).T for each in parse_numbers(cells, mark))
        table = replace(table, values=values, words=words)
    part.table, entry.decimal = replace(table, decimal=mark), mark


def infer_skips(part: Part) -> None:
    """Rows of units or types below the header, remarks, and rows that sum up the others."""
    table, entry = part.table, part.entry
    if entry.skip is not None or table.words is None or table.rows is None or not table.columns:
        return
    firsts = first_cells(table)
    counts, forms = Counter(firsts), Counter(map(form_of, firsts[:TOP_ROWS]))
    are_names = 2 * len(counts) > len(table) or any(map(is_number, counts))  # and no categories, such as Average
    ends = {*range(min(len(table) - 1, 3)), *range(max(len(table) - 8, 1), len(table))}
    rare = {row for row in ends if are_names and counts[firsts[row]] == 1}
    odd = {row for row in rare if 2 * forms[form_of(firsts[row])] < forms.total()}
    skipped = {row for row in odd if firsts[row][:1] in ("#", "!") and np.isnan(table.values[row]).all()}
    skipped |= {row for row in ends if row < 3 and _describes_columns(table, row, row in odd)}
    skipped |= {row for row in odd if row and _MAYBE_SUMMARY.fullmatch(firsts[row])}
    named = {cell for cell in counts if are_names and len(cell) < 20 and _SUMMARY.fullmatch(cell) and counts[cell] == 1}
    skipped |= {row for row, cell in enumerate(firsts) if cell in named}
    # Under any other name, or with its name in another column, a summary shows by its numbers.
    tail = {row: table.row(row)[:TOP_ROWS] for row in ends - skipped if row >= 3}
    doubtful = [
        row for row, cells in tail.items() if row in odd or not cells[0] or any(map(_MAYBE_SUMMARY.fullmatch, cells))
    ]
    skipped |= {row for row in doubtful if any(_is_named_summary(table, row, name) for name in table.columns[1:5])}
    data = np.delete(table.values[:, :TOP_ROWS], [*skipped, *doubtful], axis=0) if doubtful else table.values
    skipped |= {row for row in doubtful if _sums_up(table.values[row, :TOP_ROWS], data)}
    by_name = sorted(
        row for row in skipped if counts[firsts[row]] == 1 and re.fullmatch(r"[^*?\d.+-][^*?]*", firsts[row])
    )
    entry.skip = [firsts[row] for row in by_name]
    entry.skip_lines = sorted({*(entry.skip_lines or []), *map(table.number_of, skipped.difference(by_name))}) or None


def _is_named_summary(table: FileTable, row: int, column: str) -> bool:
    """Whether a row has a word such as Mean in a column of different codes."""
    cells = table.text(column) if column in table.worded else [""] * len(table)
    return bool(_MAYBE_SUMMARY.fullmatch(cells[row]) and re.search(r"\d", cells[1])) and len(set(cells)) == len(cells)


def _describes_columns(table: FileTable, row: int, starts_oddly: bool) -> bool:
    """Whether a row has no id, and has words in the columns of numbers or only the names of types."""
    assert table.words is not None
    cells, below = table.row(row)[:_COLUMNS_SEEN], slice(3, TOP_ROWS)
    if len(cells) < 2 or not (starts_oddly or not cells[0] or _TYPES.fullmatch(cells[0])):
        return False
    is_numeric = np.isfinite(table.values[below]).sum(axis=0) > 9 * table.words[below].sum(axis=0)
    words = [cell for cell, is_word in zip(cells, table.words[row] & is_numeric) if is_word]
    are_units = len(words) > np.isfinite(table.values[row]).sum() and not any(map(NO_MEASUREMENT.fullmatch, words))
    return are_units or (starts_oddly and all(map(_TYPES.fullmatch, filter(None, cells))))


def form_of(name: str) -> str:
    """Ids such as ctrl_1 and tumour_12 have one form, and so have all numbers."""
    return "0" if is_number(name) else re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", name))


def _sums_up(row: np.ndarray, data: np.ndarray) -> bool:
    """Whether a row is the mean, the sum or the standard deviation of the others, in two columns or more."""
    varying = ~np.isnan(row) & ((~np.isnan(data)).sum(axis=0) >= 5)
    row, data = row[varying], data[:, varying]
    if not varying.any() or (varying := np.nanstd(data, axis=0) > 0).sum() < 2:
        return False
    statistics = np.nanmean(data, axis=0), np.nansum(data, axis=0), np.nanstd(data, axis=0, ddof=1)
    return any((abs(row - each) <= 0.01 * statistics[2])[varying].all() and row.any() for each in statistics)


def _refuse_thousands(part: Part, among_whole: bool) -> None:
    """Where tabs separate cells, a point is in doubt only in a column that also has whole numbers."""
    for column in part.table.columns:
        cells = part.table.text(column)
        row = next((row for row, cell in enumerate(cells) if re.match(_THOUSANDS, cell)), None)
        if row is not None and (not among_whole or any(re.fullmatch(r"[-+]?\d+", cell) for cell in cells)):
            raise ValueError(
                f"{part.table.place(row, column)}: nothing in the file shows whether {cells[row]} means "
                f"{cells[row].replace('.', '')}. If not, give dataset.decimal=point. If so: {settle(decimal='comma')}"
            )


def _encoding(stored: bytes) -> str:
    """The library judges the words alone, since in a table of numbers the rest would drown them."""
    if stored.isascii():
        return "utf-8"
    words = dict.fromkeys(found[0][:200] for found in islice(re.finditer(rb"[\x80-\xff]{2}[\x40-\xff]*", stored), 2000))
    found = chardet.detect(b" ".join(words), include_encodings=_ENCODINGS, empty_input_encoding="cp1252")
    return codecs.lookup(found["encoding"] or "cp1252").name


def _separator(sample: bytes) -> str:
    """The one that cuts the most rows into one same number of cells. On a tie the earlier wins."""
    start = sample[:2000].decode(errors="ignore")
    if re.fullmatch(r"[^,\r\n]+(?:[\r\n]+-?\d+(?:,\d+)?)+\s*", start.rstrip(",-")):
        return "semicolon"  # one column with decimal commas
    if re.fullmatch(r"[-+.\deE\r\n ]+", start) and re.search(r"\d +[-\d]", start):
        return "space"  # as numpy.savetxt writes

    def agreeing_rows(name: str) -> int:
        rows, widths = (row for _, row in records(sample, SEPARATORS[name], "")), list[int]()
        with suppress(ValueError):  # the sample may end inside quotes
            widths.extend(islice((len(row) for row in rows if row and (row[1:] or not _is_comment(row))), 100))
        if not widths or (widths[0] == 1 and 2 * widths.count(1) > len(widths)):
            return 0
        n_agreeing = max(Counter(width for width in widths if width > 1).values(), default=0)
        return n_agreeing + 100 * (n_agreeing == len(widths) > 1)  # the header too, whatever the cells hold

    return max(list(SEPARATORS)[:-1], key=agreeing_rows)


def _is_comment(row: list[str]) -> bool:
    return bool(row) and row[0][:1] in ("#", "!")


def _top(rows: Iterable[Record]) -> list[Record]:
    """The first rows, however many comments stand before them."""
    top, n_others = [], 0
    for record in islice(rows, 1000):
        top.append(record)
        if (n_others := n_others + (not _is_comment(record[1]))) == _HEAD_ROWS:
            break
    return top


def _infer_top(top: list[Record], entry: FileSchema, hint: Hint | None) -> None:
    if entry.header is None and hint and hint.has_header(top):
        entry.header = hint.entry.header
    elif entry.header is None:
        rows = [(number, row) for number, row in top if has_content(row[:_COLUMNS_SEEN])]
        first = _first_row(rows) if rows else 0
        has_header = bool(rows) and _names_columns(rows[first][1], [row for _, row in rows[first + 1 :]])
        entry.header = rows[first][0] if has_header else 0
        if first and not has_header:
            entry.skip_lines = [*(entry.skip_lines or []), *(number for number, _ in rows[:first])]
    cells = (cell for at, row in top if at > (entry.header or 0) for cell in row[:200] if "." in cell or "," in cell)
    entry.decimal = entry.decimal or decimal_mark(islice(cells, 1000))


def _first_row(top: list[Record]) -> int:
    """Which of the top rows, none of them empty, starts the table below any title and comments."""
    rows = [row for _, row in top]
    filled = [[at for at, cell in enumerate(row[:_COLUMNS_SEEN]) if cell.strip()] for row in rows]
    n_comments = next((at for at, row in enumerate(rows) if not _is_comment(row)), 0)
    counts = list(map(len, filled[n_comments:]))
    usual, left_edge = median_high(counts), min(columns[0] for columns in filled)
    for at in range(1, len(rows)):
        if top[at][0] > top[at - 1][0] + 1 and rows[at][filled[at][0]].strip().lower() == "id":
            return at

    def is_title(at: int) -> bool:
        row, below = rows[at], next(iter(rows[at + 1 :]), [])
        # A column of ids may have an empty name or, from R, none at all.
        unnamed = filled[at][0] > left_edge or (len(row) == len(below) - 1 and any(map(is_number, below)))
        count = len(filled[at]) + unnamed
        return 2 * count < usual or (count == 2 and usual > 2) or (count == 1 and max(counts) > 1)

    first = next(at for at in range(n_comments, len(rows)) if not is_title(at))
    # A header may itself start with #, as in #OTU ID. It is a comment only if another header follows it.
    wide = [at for at in range(n_comments) if rows[at][0][0] == "#" and len(filled[at]) >= usual and not is_title(at)]
    over_numbers = [not is_number(cell) for cell, below in zip(rows[first], rows[-1]) if cell and is_number(below)]
    return wide[0] if wide and not (all(over_numbers) if over_numbers else len(wide) > 2) else first


def _names_columns(row: list[str], below: list[list[str]]) -> bool:
    cells = [cell.strip() for cell in row]
    if len(cells) == 1:
        return not is_number(cells[0]) and not any(other[0].strip() == cells[0] for other in below)
    if not all(is_number(cell) for cell in cells if cell) or not cells[0]:
        return True
    # Numbers name columns when they count them (perhaps before a last column of labels) or rise, as wavelengths do.
    names = cells[: max(2, len(cells) - 1)]
    if any(names == [str(start + step) for step in range(len(names))] for start in (0, 1)):
        return True
    return len(cells) >= 8 and _rises(cells) and not all(map(_rises, below))


def _rises(cells: list[str]) -> bool:
    try:
        return all(left < right for left, right in pairwise(float(cell.replace(",", ".")) for cell in cells))
    except ValueError:
        return False
