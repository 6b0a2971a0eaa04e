"""The tables that go back to the teacher, and the Excel file that they correct and run again."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import regex
from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter

from mvrl.core.names import folded
from mvrl.io.formats.binary import sheet_names
from mvrl.io.tables import read_numbers

ADDED_COLUMNS = ["similarity", "suggested_grade", "review", "missing"]
# Hidden. It tells a suggestion that the teacher typed over from one that is as it was written.
LAST_SUGGESTION = "last_suggestion"
_WORKBOOK_COLUMNS = ["why", "same_answer", LAST_SUGGESTION]
_DECIMALS = {"similarity": 4, "suggested_grade": 3, LAST_SUGGESTION: 3}
_MOST_QUESTION_COLUMNS = 200
_ANSWERS, _TOTALS, _SETTINGS = "answers", "totals", "settings"
_HIGHLIGHT = PatternFill("solid", fgColor="FFFFF2A8")
_BOLD = Font(name="Calibri", size=11, bold=True)
_WRAPPED = Alignment(horizontal="left", vertical="top", wrap_text=True)
_NARROWEST, _WIDEST, _WIDEST_HEADING = 8, 36, 18
# Excel writes as _xHHHH_ what XML cannot hold, so text that looks like that is escaped too.
_UNWRITABLE = regex.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


@dataclass(frozen=True)
class AnswerSheet:
    """What `read_answers` found. Every field but `columns` and `notes` has an entry an answer.

    Attributes
    ----------
    table : DataFrame
        The cells as typed, indexed by row number.
    questions, references, answers, markings, tolerances : list of str
    grades, points : array
        The given grades, NaN where there is none, and the most that each answer can earn.
    students : DataFrame
        The columns that tell who answered, if there are any.
    columns : dict
        The table's name for each role. Those for `grade` and `points` may be still to add.
    notes : list of str
        What the teacher should know of how the file was read.
    """

    table: pd.DataFrame
    questions: list[str]
    references: list[str]
    answers: list[str]
    grades: np.ndarray
    points: np.ndarray
    markings: list[str]
    tolerances: list[str]
    students: pd.DataFrame
    columns: dict[str, str]
    notes: list[str]

    def with_suggestions(self, suggestions: pd.DataFrame) -> pd.DataFrame:
        """The table with the added columns. Those of an earlier run are replaced; a teacher's own are kept."""
        return _add(_without_earlier_run(self.table), suggestions[ADDED_COLUMNS])

    def for_correcting(self, suggestions: pd.DataFrame) -> pd.DataFrame:
        """The same with the reasons to review, and with every row complete, so that the rows can be sorted."""
        table = _without_earlier_run(self.table)
        table[self.students.columns] = self.students
        texts = self.questions, self.references, self.markings, self.tolerances
        for role, filled in zip(("question", "reference", "marking", "tolerance"), texts):
            if name := self.columns.get(role):
                table[name] = table[name].where(table[name].str.strip() != "", filled)
        table[self.columns["points"]] = self.points
        table[self.columns["grade"]] = self.grades
        why = suggestions["doubt"].where(suggestions["review"], "")
        added = suggestions.assign(why=why, **{LAST_SUGGESTION: suggestions["suggested_grade"]})
        return _add(table, added[ADDED_COLUMNS + _WORKBOOK_COLUMNS])

    def totals(self, suggestions: pd.DataFrame) -> pd.DataFrame | None:
        """A row a student, or None if no column tells who answered."""
        if self.students.columns.empty:
            return None
        grades = suggestions.round(_DECIMALS)["suggested_grade"]
        answers = {"question": self.questions, "grade": grades, "points": self.points}
        return totals(self.students, pd.DataFrame(answers).assign(is_doubtful=suggestions["doubt"] != ""))


def totals(students: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    """A row a student: `total`, `out_of`, `to_review`, and the grade for each question.

    `answers` has each answer's `question`, `grade`, `points` and `is_doubtful`, beside the rows of `students`.

    >>> answers = pd.DataFrame({"question": ["a", "b"], "grade": [1, 2.5], "points": [1, 3], "is_doubtful": False})
    >>> totals(pd.DataFrame({"student": ["Ann", "Ann"]}), answers).iloc[0].to_dict()
    {'student': 'Ann', 'total': 3.5, 'out_of': 4, 'to_review': 0, 'a': 1.0, 'b': 2.5}
    """
    student = students.map(folded).groupby(list(students.columns), sort=False).ngroup().to_numpy()
    sums = answers.groupby(student).agg(
        total=("grade", "sum"), out_of=("points", "sum"), to_review=("is_doubtful", "sum")
    )
    parts = [students.groupby(student).first(), sums]
    if answers["question"].nunique() <= _MOST_QUESTION_COLUMNS:
        by_question = answers.groupby([student, "question"])["grade"].sum().unstack()
        parts.append(by_question[answers["question"].unique()])
    return pd.concat([part.round(3) for part in parts], axis=1)


def is_own_output(table: pd.DataFrame) -> bool:
    """Whether an earlier run wrote this table."""
    return {"similarity", "suggested_grade"} <= set(table.columns)


def _without_earlier_run(table: pd.DataFrame) -> pd.DataFrame:
    earlier = ADDED_COLUMNS * is_own_output(table) + _WORKBOOK_COLUMNS * (LAST_SUGGESTION in table)
    return table.drop(columns=earlier, errors="ignore")


def _add(table: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    table = table.rename(columns={name: f"{name} (original)" for name in added.columns})
    return pd.concat([table, added.round(_DECIMALS).set_axis(table.index)], axis=1)


def write_workbook(
    path: Path, answers: pd.DataFrame, totals: pd.DataFrame | None, settings: Mapping[str, object]
) -> None:
    """Write the sheets `answers`, with its rows to review highlighted, `totals` and `settings`. None has a formula."""
    workbook = Workbook(write_only=True)
    _add_sheet(workbook, _ANSWERS, answers, highlighted=answers["review"].to_numpy())
    if totals is not None:
        _add_sheet(workbook, _TOTALS, totals)
    if settings:
        _add_sheet(workbook, _SETTINGS, pd.DataFrame({"setting": settings.keys(), "value": settings.values()}))
    workbook.save(path)


def read_settings(path: Path) -> dict[str, str]:
    """The settings that a workbook was written with. Any other file has none."""
    if path.suffix.lower() != ".xlsx" or not path.is_file() or _SETTINGS not in sheet_names(path):
        return {}
    rows = pd.read_excel(path, _SETTINGS, engine="calamine", dtype=str).dropna()
    return dict(zip(rows["setting"], rows["value"])) if {"setting", "value"} <= set(rows.columns) else {}


def corrected_grades(table: pd.DataFrame, grade: str) -> pd.Series:
    """The cells of the `grade` column, with the suggestions that were typed over. A changed grade goes first."""
    written, suggested, given = (read_numbers(table, name) for name in (LAST_SUGGESTION, "suggested_grade", grade))
    is_typed_over = _differs(suggested, written) & ~_differs(given, written)
    return table[grade].mask(is_typed_over, table["suggested_grade"])


def _differs(typed: np.ndarray, written: np.ndarray) -> np.ndarray:
    return ~np.isnan(typed) & ~np.isclose(typed, written, rtol=0, atol=6e-4)  # suggestions have three decimals


def _add_sheet(workbook: Workbook, title: str, frame: pd.DataFrame, highlighted: np.ndarray | None = None) -> None:
    sheet = workbook.create_sheet(title)
    for position, (name, cells) in enumerate(frame.items(), start=1):
        column = sheet.column_dimensions[get_column_letter(position)]
        heading = min(len(name) + 3, _WIDEST_HEADING)  # with room for the filter's button
        column.width = np.clip(max(cells.astype(str).str.len().max() + 1, heading), _NARROWEST, _WIDEST)
        column.hidden = name == LAST_SUGGESTION
    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(frame.shape[1])}{len(frame) + 1}"

    header = [_filled(WriteOnlyCell(sheet), name) for name in frame.columns]
    for cell in header:
        cell.font = _BOLD
    sheet.append(header)
    for position, values in enumerate(frame.itertuples(index=False, name=None)):
        row = [_filled(WriteOnlyCell(sheet), value) for value in values]
        if highlighted is not None and highlighted[position]:
            for cell in row:
                cell.fill = _HIGHLIGHT
        sheet.append(row)


def _filled(cell: Cell, value: object) -> Cell:
    if isinstance(value, str) and value:
        cell.value = _UNWRITABLE.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
        cell.data_type = "s"  # or "=1+1" would be a formula, and "#N/A" an error
        cell.number_format = "@"  # it stays text when the teacher edits it: 3/4 does not become a date
    elif value != "" and not pd.isna(value):
        cell.value = value
    cell.alignment = _WRAPPED
    return cell
