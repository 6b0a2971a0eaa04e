"""CSV files in which text stays text when a spreadsheet opens them."""

import re
from pathlib import Path

import pandas as pd

from mvrl.core.atomic import atomic_file

# Text that looks escaped already is escaped again, so that reading gives it back.
_FORMULA = re.compile(r"[\s']*[=+\-@]")
_ESCAPE = re.compile(rf"^\s*'(?={_FORMULA.pattern})")
_SIGNED_NUMBER = re.compile(r"\s*[+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*")


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write `frame` atomically, with an apostrophe before any cell that would run as a formula."""
    safe = frame.copy()
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, frame.iloc[:, position].map(_as_text))
    with atomic_file(path) as draft:
        safe.rename(columns=_as_text).to_csv(draft, index=False)


def as_typed(cell: str) -> str:
    """A cell as it was before `write_csv`, or another program that guards against formulas, such as Moodle.

    >>> as_typed("'+ve"), as_typed(" '-5"), as_typed("'tis")
    ('+ve', '-5', "'tis")
    """
    return _ESCAPE.sub("", cell)


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
