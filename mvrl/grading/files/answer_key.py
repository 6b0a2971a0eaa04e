"""The file given as key=: each question's accepted answers and points."""

from collections import defaultdict
from collections.abc import Sequence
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

QUESTION_NUMBER = "question number"
_NAMES = {
    "question": ("question",),
    "reference": ("reference", "reference answer", "right answer", "correct answer", "answer", "key"),
    "points": ("points", "marks", "max points", "max_grade", "maximum"),
    "marking": ("marking",),
    "tolerance": ("tolerance",),
}
_NUMBERING = regex.compile(r"(?:(?:q|question) ?(\d+)(?!\w|\.\d)[.:)]?|(\d+)(?:[.:)](?= |$)|$))[ -]*")


class Entry(NamedTuple):
    """What a key says of one question, on a number of `rows`. The defaults say nothing."""

    question: str = ""
    reference: str = ""
    points: float = np.nan
    marking: str = ""
    tolerance: str = ""
    rows: int = 0


class Asked(NamedTuple):
    """A question as a sheet has it, with its number if the sheet gives one."""

    text: str
    number: str


@dataclass(frozen=True)
class AnswerKey:
    """The `entries` of the key that was read from `source`.

    >>> key = AnswerKey("key.csv", [Entry("capital of Peru", "Lima", 2)])
    >>> answers = pd.DataFrame({"question": ["Name", "1. Capital of Peru?"], QUESTION_NUMBER: ""})
    >>> key.pair(answers, "quiz.csv")[0]["reference"].tolist()
    ['', 'Lima']
    """

    source: str = ""
    entries: Sequence[Entry] = ()

    def pair(self, answers: pd.DataFrame, sheet: str) -> tuple[pd.DataFrame, list[str]]:
        """Each answer's entry, by its question's wording or else number, and a message for each that `sheet` lacks."""
        questions = list(map(Asked, answers["question"], answers[QUESTION_NUMBER]))
        by_text, by_wording, by_number = (defaultdict[str, list[Asked]](list) for _ in range(3))
        for asked in dict.fromkeys(questions):
            number, wording = _split_number(asked.text)
            by_text[_spelled(asked.text)].append(asked)
            by_wording[wording].append(asked)
            by_number[asked.number or number].append(asked)
        for index in (by_text, by_wording, by_number):
            index.pop("", None)

        found: dict[Asked, Entry] = {}
        lacking = []
        for entry in self.entries:
            text, (number, wording) = _spelled(entry.question), _split_number(entry.question)
            fits = by_text.get(text) or (by_wording[wording] if wording else by_number[number])
            self._require_one(entry, fits, found, has_namesake=f"{text} (2)" in by_text)
            found |= dict.fromkeys(fits, entry)
            if not fits and is_graded(entry.reference, entry.points):
                texts = answers["question"].unique().tolist()
                nearest = get_close_matches(entry.question, texts, n=1)
                hint = f"The nearest is {nearest[0]!r}" if nearest else f"It has {listed(texts, most=20)}"
                lacking.append(f"{self.source} has the question {entry.question!r}, which {sheet} lacks. {hint}.")
        return pd.DataFrame([found.get(asked, Entry()) for asked in questions], answers.index), lacking

    def _require_one(self, entry: Entry, fits: list[Asked], found: dict[Asked, Entry], has_namesake: bool) -> None:
        where = f"{self.source}: the question {entry.question!r}"
        texts = list(dict.fromkeys(asked.text for asked in fits))
        if len(texts) > 1 and len({asked.number or asked.text for asked in fits}) > 1:
            raise ValueError(f"{where} could be any of {listed(texts)}. Write it out in full.")
        if has_namesake and entry.rows > 1:
            raise ValueError(f"{where} is asked more than once. Call the second '{entry.question} (2)', and so on.")
        if earlier := [found[asked].question for asked in fits if asked in found]:
            raise ValueError(f"{where} is also there as {earlier[0]!r}. Spell both alike, or remove one.")


def is_graded(reference: str, points: float) -> bool:
    """A key may list a question only to leave it out: with 0 points, or with nothing beside it."""
    return points > 0 or (bool(reference) and points != 0)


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
    groups = cells.groupby(cells["question"].map(_spelled), sort=False)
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


def _spelled(question: str) -> str:
    return folded(tidy(question))


def _split_number(question: str) -> tuple[str, str]:
    """The number that a question starts with, if any, and its wording without spaces and closing marks."""
    text, number = _spelled(question), ""
    if numbering := _NUMBERING.match(text):
        text, number = text[numbering.end() :], numbering[1] or numbering[2]
    return number, text.replace(" ", "").rstrip("?.:*")
