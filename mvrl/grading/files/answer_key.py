"""The file given as key=: each question's accepted answers and points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import regex

from mvrl.core.names import folded, listed
from mvrl.grading.files.columns import is_sum, named, read_cells
from mvrl.grading.text import tidy
from mvrl.io.tables import read_numbers

_NAMES = {
    "question": ("question",),
    "reference": ("reference", "reference answer", "right answer", "correct answer", "answer", "key"),
    "points": ("points", "marks", "max points", "max_grade", "maximum"),
    "marking": ("marking",),
    "tolerance": ("tolerance",),
}
_NUMBERING = regex.compile(r"(?:(?:q|question) ?(\d+)(?!\w|\.\d)[.:)]?|(\d+)(?:[.:)](?= |$)|$))[ -]*")


class Entry(NamedTuple):
    """What a key says of one question. `points` is NaN, and the texts are empty, where it says nothing."""

    question: str
    reference: str
    points: float
    marking: str
    tolerance: str
    rows: int

    @property
    def is_ungraded(self) -> bool:
        """Whether the key lists the question only to leave it out."""
        return self.points == 0 or (not self.reference and np.isnan(self.points))


class Asked(NamedTuple):
    """A question as a sheet has it, with its number if the sheet gives one."""

    text: str
    number: str = ""


@dataclass(frozen=True)
class AnswerKey:
    """The `entries` of the key that was read from `source`.

    >>> key = AnswerKey("key.csv", [Entry("capital of Peru", "Lima", 2, "", "", 1)])
    >>> found, unused = key.pair([Asked("Name"), Asked("1. Capital of Peru?")])
    >>> found[Asked("1. Capital of Peru?")].reference, unused
    ('Lima', [])
    """

    source: str
    entries: list[Entry]

    def pair(self, questions: Sequence[Asked]) -> tuple[dict[Asked, Entry], list[Entry]]:
        """Each question's entry, by its wording or else its number, and the entries that fit no question."""
        by_text, by_wording = _index(questions, _spelled), _index(questions, _wording)
        by_number = _index(questions, lambda asked: asked.number or _number(asked))
        found: dict[Asked, Entry] = {}
        unused = []
        for entry in self.entries:
            own = Asked(entry.question)
            fits = by_text.get(_spelled(own)) or by_wording.get(_wording(own), [])
            if not _wording(own):
                fits = fits or by_number.get(_number(own), [])
            self._require_one(entry, fits, found, has_namesake=f"{_spelled(own)} (2)" in by_text)
            found |= dict.fromkeys(fits, entry)
            if not fits and not entry.is_ungraded:
                unused.append(entry)
        return found, unused

    def describe_unused(self, entry: Entry, questions: Sequence[Asked], sheet: str) -> str:
        """A message that names the question which `sheet` lacks, and the likeliest one that it has."""
        texts = list(dict.fromkeys(asked.text for asked in questions))
        nearest = get_close_matches(entry.question, texts, n=1)
        hint = f"The nearest is {nearest[0]!r}" if nearest else f"It has {listed(texts, most=20)}"
        return f"{self.source} has the question {entry.question!r}, which {sheet} lacks. {hint}."

    def _require_one(self, entry: Entry, fits: list[Asked], found: dict[Asked, Entry], has_namesake: bool) -> None:
        where = f"{self.source}: the question {entry.question!r}"
        texts = list(dict.fromkeys(asked.text for asked in fits))
        if len(texts) > 1 and len({asked.number or asked.text for asked in fits}) > 1:
            raise ValueError(f"{where} could be any of {listed(texts)}. Write it out in full.")
        if has_namesake and entry.rows > 1:
            raise ValueError(f"{where} is asked more than once. Call the second '{entry.question} (2)', and so on.")
        if earlier := [found[asked].question for asked in fits if asked in found]:
            raise ValueError(f"{where} is also there as {earlier[0]!r}. Spell both alike, or remove one.")


def read_key(path: str | Path) -> AnswerKey:
    """Read a table with `question`, `reference` and `points`. More rows for a question are more accepted answers."""
    table = read_cells(path)
    source = table.attrs["source"]
    columns = {role: found[0] for role, names in _NAMES.items() if (found := named(table, *names))}
    if "question" not in columns or not {"reference", "points"} & columns.keys():
        raise ValueError(
            f"The key {source} needs the columns question, reference and points. It has {listed(list(table.columns))}."
        )
    cells = pd.DataFrame({role: table[columns[role]].str.strip() if role in columns else "" for role in _NAMES})
    cells["points"] = read_numbers(table, columns["points"]) if "points" in columns else np.nan
    if not cells["question"].iloc[0]:
        raise ValueError(f"{source}, row {cells.index[0]} has no question.")
    cells = cells[~is_sum(cells["question"]) | (cells["reference"] != "")]
    cells = cells.assign(question=cells["question"].where(cells["question"] != "").ffill())
    groups = cells.groupby(cells["question"].map(Asked).map(_spelled), sort=False)
    return AnswerKey(source, [_entry(rows, source) for _, rows in groups])


def _entry(rows: pd.DataFrame, source: str) -> Entry:
    question, points = rows["question"].iloc[0], rows["points"].dropna()
    if (points < 0).any():
        raise ValueError(f"{source}, row {points.idxmin()}: the points of {question!r} are below 0.")
    if points.nunique() > 1:
        raise ValueError(
            f"{source}, rows {points.idxmax()} and {points.idxmin()} give {question!r} different points. "
            "Every accepted answer earns a question's full points: give one number."
        )
    reference = " | ".join(filter(None, rows["reference"].unique()))
    return Entry(question, reference, points.max(), rows["marking"].max(), rows["tolerance"].max(), len(rows))


def _index(questions: Sequence[Asked], name: Callable[[Asked], str]) -> dict[str, list[Asked]]:
    index: dict[str, list[Asked]] = {}
    for asked in questions:
        index.setdefault(name(asked), []).append(asked)
    return {found: fits for found, fits in index.items() if found}


def _spelled(asked: Asked) -> str:
    return folded(tidy(asked.text))


def _wording(asked: Asked) -> str:
    """A question without its number, its spaces and its closing marks."""
    text = _spelled(asked)
    numbering = _NUMBERING.match(text)
    return text[numbering.end() if numbering else 0 :].replace(" ", "").rstrip("?.:*")


def _number(asked: Asked) -> str:
    numbering = _NUMBERING.match(_spelled(asked))
    return numbering[1] or numbering[2] if numbering else ""
