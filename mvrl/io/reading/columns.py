"""Which of a table's columns are numbers, and the table as a data frame with those parsed."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from mvrl.data.kinds import are_dates, are_pictures
from mvrl.io.reading.numerals import is_missing, is_number
from mvrl.io.reading.pictures import located
from mvrl.io.reading.table import Table
from mvrl.preprocessing.encoders import ViewEncoder

_NUMBER_WITH_UNIT = re.compile(r"[$€£<>(~]?\s*[-+]?\d[\d.,]*\s*[^\d\s]{0,6}")
_NO_MEASUREMENT = re.compile(r"[-+]?inf|[<>] ?[a-z]+|n\.? ?d\.?|[abu]?lo[dq]|bdl|blq|<\s*\d*[.,]\d+", re.IGNORECASE)
_FLAGS = {"true": 1.0, "false": 0.0, "": np.nan}


def guessed_frame(table: Table, unused: Collection[str] = ()) -> pd.DataFrame:
    """Numbers where a column holds them, and else text. Empty and `unused` columns are empty text."""
    numbers, texts = {}, {}
    for name in table.columns:
        try:
            values = np.array(np.nan) if name in unused else table.numbers(name, advise=True)
        except ValueError:
            texts[name] = table.text(name)
            if _meant_as_numbers(list(filter(None, texts[name]))):
                raise
        else:
            if np.isnan(values).all():
                texts[name] = [""] * len(table.rows)
            else:
                numbers[name] = values
    return _frame(table, numbers, texts, [name for name in texts if are_pictures(list(filter(None, texts[name])))])


def known_frame(table: Table, encoder: ViewEncoder) -> pd.DataFrame:
    """Each column as text or as numbers, as a fitted model had it."""
    texts = set(encoder.texts)
    numbers = {name: _numbers_or_flags(table, name) for name in table.columns if name not in texts}
    return _frame(table, numbers, {name: table.text(name) for name in texts}, encoder.pictures)


def _numbers_or_flags(table: Table, name: str) -> np.ndarray:
    """A frame's booleans are numbers to a model, and True and False in a file."""
    try:
        return table.numbers(name, advise=True)
    except ValueError:
        if not (cells := [cell.lower() for cell in table.text(name)]) or not _FLAGS.keys() >= set(cells):
            raise
        return np.array([_FLAGS[cell] for cell in cells])


def _frame(
    table: Table, numbers: dict[str, np.ndarray], texts: dict[str, list[str]], paths: Collection[str]
) -> pd.DataFrame:
    side_by_side = np.array(list(numbers.values())).reshape(len(numbers), len(table.rows)).T
    frame = pd.DataFrame(side_by_side, columns=list(numbers), copy=False)
    if not texts:
        return frame
    texts |= {name: located(cells, table.folder) for name, cells in texts.items() if name in paths}
    return pd.concat([frame, pd.DataFrame(texts, dtype=object)], axis=1)[list(table.columns)]


def _meant_as_numbers(cells: list[str]) -> bool:
    """Whether the words in a column are slips among numbers, rather than categories such as 1, 2, 3+ or 4a."""
    cells = [cell for cell in cells if not is_missing(cell)]
    if are_dates(cells):
        return False
    words = [cell for cell in cells if not is_number(cell)]
    n_words = len(words)
    if n_words < len(cells) and all(map(_NO_MEASUREMENT.fullmatch, set(words))):
        return True
    if len(set(words)) <= 3 and len(set(cells)) > 15:  # however many they are, beside so many different numbers
        return True
    if len(set(cells)) <= min(12, len(cells) // 2) and n_words >= max(3, len(cells) // 5):
        return False
    return 2 * sum(is_number(cell) or bool(_NUMBER_WITH_UNIT.fullmatch(cell)) for cell in cells) >= len(cells)
