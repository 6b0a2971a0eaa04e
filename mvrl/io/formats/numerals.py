"""Numbers as people type them: decimal commas, grouped digits, NA."""

import re
from collections.abc import Iterable
from itertools import pairwise, starmap

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("", "na", "n/a", "nan", "null", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?")
_SPACES = " '\u00a0\u202f"
_BLOCK_CELLS = 2**18


def _numeral(decimal: str, groups: str) -> str:
    whole = rf"[1-9][0-9]{{0,2}}(?:[{groups}][0-9]{{3}})+|[0-9]+"
    return rf"[-+−]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


# What may stand between groups of three digits, by decimal mark. With no mark known, 1,234 is no number.
_GROUPS = {"point": "," + _SPACES, "comma": "." + _SPACES, None: _SPACES}
_NUMERALS = {mark: re.compile(_numeral("," if mark == "comma" else ".", groups)) for mark, groups in _GROUPS.items()}


def readings(cell: str) -> list[str]:
    """What a cell may mean, in plain digits: with a decimal point first, then with a decimal comma."""
    marks = [mark for mark in ("point", "comma") if _NUMERALS[mark].fullmatch(cell)]
    return [re.sub(f"[{_GROUPS[mark]}]", "", cell).replace(",", ".").replace("−", "-") for mark in marks]


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return bool(_NUMERALS["point"].fullmatch(cell := cell.strip()) or _NUMERALS["comma"].fullmatch(cell))


def is_missing(cell: str) -> bool:
    """Whether a cell of a numeric column stands for an unknown value."""
    return cell.strip().lower() in MISSING


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of the telling cells use: 0,5 and 12.25 tell, 12 and 1,234 do not."""
    point, comma = _NUMERALS["point"].fullmatch, _NUMERALS["comma"].fullmatch
    lead = sum(bool(point(cell)) - bool(comma(cell)) for cell in map(str.strip, cells))
    return None if lead == 0 else "point" if lead > 0 else "comma"


def parse_numbers(cells: pa.Array, decimal: str | None, n_ids: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The cells as floats, NaN where there is no number, and a mark for each that holds something else.

    The first `n_ids` cells are often words, which would slow a block of numbers, so they get blocks of their own.
    """
    numbers, words = np.empty(len(cells)), np.zeros(len(cells), bool)
    for block in starmap(slice, pairwise(sorted({n_ids, len(cells), *range(0, len(cells), _BLOCK_CELLS)}))):
        numbers[block] = _parse_block(cells[block], decimal)
        words[block] = np.isinf(numbers[block])
    numbers[words] = np.nan
    return numbers, words


def why_no_number(cell: str, decimal: str | None) -> str:
    if not is_number(cell):
        return f"{cell[:40]!r} is not a number."
    if _NUMERALS[decimal].fullmatch(cell):
        return f"{cell[:40]!r} is too large a number."
    if decimal is None:
        return f"the comma in {cell!r} may mark decimals or thousands."
    return f"{cell!r} does not use the decimal {decimal} of the other cells."


def _parse_block(cells: pa.Array, decimal: str | None) -> np.ndarray:
    """Words become infinite. Each step is slower than the last, and most blocks need only the first."""
    plain = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".") if decimal == "comma" else cells
    if (numbers := _cast(plain)) is not None:
        return numbers
    plain = pc.utf8_trim_whitespace(plain)
    blank = pc.is_in(pc.ascii_lower(plain), pa.array(MISSING))
    if (numbers := _cast(pc.if_else(blank, "nan", plain))) is not None:
        return numbers
    cells = pc.utf8_trim_whitespace(cells)
    valid = pc.match_substring_regex(cells, f"^{_NUMERALS[decimal].pattern}$")
    plain = pc.replace_substring_regex(cells.filter(valid), f"[{_GROUPS[decimal]}]", "")
    numbers = np.where(blank, np.nan, np.inf)
    numbers[np.asarray(valid)] = pc.replace_substring(pc.replace_substring(plain, ",", "."), "−", "-").cast("float64")
    return numbers


def _cast(cells: pa.Array) -> np.ndarray | None:
    try:
        cells[:100].cast("float64")  # Arrow is slow to fail on a whole block of words
        return cells.cast("float64").to_numpy()
    except pa.ArrowInvalid:
        return None
