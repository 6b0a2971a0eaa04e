"""Numbers as people type them: decimal commas, grouped digits, NA."""

import re
from collections.abc import Iterable

import numpy as np

TEXT = np.dtypes.StringDType()
MISSING = ("", "na", "n/a", "#n/a", "nan", "null")


def _numeral(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{group} '\u00a0\u202f]\d{{3}})+|\d+"
    return re.compile(rf"[-+\u2212]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?")


_NUMERALS = {".": _numeral(".", ","), ",": _numeral(",", ".")}
_TO_PLAIN = {
    decimal: str.maketrans(f"{decimal}\u2212", ".-", f"{group} '\u00a0\u202f") for decimal, group in (".,", ",.")
}


class NotANumberError(ValueError):
    """The cell at `position` is no number; the caller knows the file, row and column."""

    def __init__(self, position: int, problem: str) -> None:
        super().__init__(problem)
        self.position = position


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return any(numeral.fullmatch(cell.strip()) for numeral in _NUMERALS.values())


def is_missing(cell: str) -> bool:
    """Whether a cell of a numeric column stands for an unknown value."""
    return cell.strip().lower() in MISSING


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of the telling cells use: 0,5 and 12.25 tell, 12 and 1,234 do not."""
    lead = 0
    for cell in cells:
        lead += bool(_NUMERALS["."].fullmatch(cell.strip())) - bool(_NUMERALS[","].fullmatch(cell.strip()))
    return None if lead == 0 else "." if lead > 0 else ","


def to_numbers(cells: np.ndarray, decimal: str | None) -> np.ndarray:
    """A column of text as floats, NaN where missing. `decimal` settles cells like 1,234 if the column does not."""
    try:
        return _plain_numbers(cells, decimal)
    except ValueError:
        return _typed_numbers([cell.strip() for cell in cells.tolist()], decimal)


def _plain_numbers(cells: np.ndarray, decimal: str | None) -> np.ndarray:
    """The usual column, without a step of Python for each cell."""
    # Python reads 1_000 and inf as numbers, and people do not.
    if (np.strings.find(cells, "_") >= 0).any():
        raise ValueError("not a plain number")
    if decimal == ",":
        cells = np.strings.replace(np.strings.replace(cells, ".", "?"), ",", ".")
    numbers = np.where((cells == "") | (cells == "NA"), "nan", cells).astype(np.float64)
    if np.isinf(numbers).any():
        raise ValueError("not a finite number")
    return numbers


def _typed_numbers(cells: list[str], decimal: str | None) -> np.ndarray:
    filled = {position: cell for position, cell in enumerate(cells) if not is_missing(cell)}
    mark = decimal_mark(filled.values()) or decimal
    numbers = np.full(len(cells), np.nan)
    for position, cell in filled.items():
        if not is_number(cell):
            raise NotANumberError(position, f"{cell[:40]!r} is not a number. Correct it or leave the cell empty.")
        if mark is None and "," in cell:
            raise NotANumberError(position, f"the comma in {cell!r} may mark decimals or thousands. Write it without.")
        if not _NUMERALS[mark or "."].fullmatch(cell):
            raise NotANumberError(position, f"{cell!r} does not use this column's decimal mark, {mark!r}.")
        numbers[position] = float(cell.translate(_TO_PLAIN[mark or "."]))
        if np.isinf(numbers[position]):
            raise NotANumberError(position, f"{cell[:40]!r} is too large a number.")
    return numbers
