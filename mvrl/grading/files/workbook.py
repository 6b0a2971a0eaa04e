"""The tables that go back to the teacher, and the Excel file that they correct and run again."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import regex
from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter

from mvrl.core.names import folded
from mvrl.io.formats.binary import read_sheets
from mvrl.io.spreadsheet import write_csv
from mvrl.io.tables import read_numbers

ADDED_COLUMNS = ["similarity", "suggested_grade", "review", "missing"]
# Hidden. It tells a suggestion that the teacher typed over from one that is as it was written.
LAST_SUGGESTION = "last_suggestion"
_WORKBOOK_COLUMNS = ["why", "same_answer", LAST_SUGGESTION]
_DECIMALS = {"similarity": 4, "suggested_grade": 3, LAST_SUGGESTION: 3}
_MOST_QUESTION_COLUMNS = 200
_SETTINGS = "settings"
_HIGHLIGHT = PatternFill("solid", fgColor="FFFFF2A8")
_BOLD = Font(name="Calibri", size=11, bold=True)
_WRAPPED = Alignment(horizontal="left", vertical="top", wrap_text=True)
_NARROWEST, _WIDEST, _WIDEST_HEADING = 8, 36, 18
# Excel writes as _xHHHH_ what XML cannot hold, so text that looks like that is escaped too.
_UNWRITABLE = regex.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


@dataclass(frozen=True)
class AnswerSheet:
    """A teacher's file as it was read. Its frames have a row an answer, under the number that a spreadsheet shows."""

    table: pd.DataFrame  # the cells as typed
    rows: pd.DataFrame  # question, reference, answer, marking, tolerance, points and grade, NaN where none is given
    students: pd.DataFrame  # the columns that tell who answered, if there are any
    columns: dict[str, str]  # the table's name for each role. Those for `grade` and `points` may be still to add.
    notes: list[str]  # what the teacher should know of how the file was read

    def with_suggestions(self, suggestions: pd.DataFrame) -> "AnswerSheet":
        """The same with the columns of `Exam.suggest` in `rows`, which makes it ready to write."""
        return replace(self, rows=self.rows.join(suggestions.set_axis(self.rows.index)))

    def write_csv(self, path: Path) -> None:
        """Write the table with the added columns. Those of an earlier run are replaced; a teacher's own are kept."""
        write_csv(_add(_without_earlier_run(self.table), self.rows[ADDED_COLUMNS]), path)

    def write_workbook(self, path: Path, settings: Mapping[str, object]) -> None:
        """Write `answers`, with its rows to review highlighted, `totals` and `settings`. No sheet has a formula."""
        workbook = Workbook(write_only=True)
        _add_sheet(workbook, "answers", self._for_correcting(), highlighted=self.rows.index[self.rows["review"]])
        if not self.students.columns.empty:
            _add_sheet(workbook, "totals", self._totals())
        if settings:
            _add_sheet(workbook, _SETTINGS, pd.DataFrame(settings.items(), columns=["setting", "value"]))
        workbook.save(path)

    def _for_correcting(self) -> pd.DataFrame:
        """The table with the reasons to review too, and with every row complete, so that the rows can be sorted."""
        table, rows = _without_earlier_run(self.table), self.rows
        table[self.students.columns] = self.students
        for role in ("question", "reference", "marking", "tolerance"):
            if name := self.columns.get(role):
                table[name] = table[name].where(table[name].str.strip() != "", rows[role])
        for role in ("points", "grade"):
            table[self.columns[role]] = rows[role]
        added = rows.assign(why=rows["doubt"].where(rows["review"], ""), **{LAST_SUGGESTION: rows["suggested_grade"]})
        return _add(table, added[ADDED_COLUMNS + _WORKBOOK_COLUMNS])

    def _totals(self) -> pd.DataFrame:
        """A row a student: `total`, `out_of`, `to_review`, and the grade for each question."""
        rows = self.rows.round(_DECIMALS).assign(is_doubtful=self.rows["doubt"] != "")
        student = self.students.map(folded).groupby(list(self.students.columns), sort=False).ngroup()
        sums = rows.groupby(student).agg(
            total=("suggested_grade", "sum"), out_of=("points", "sum"), to_review=("is_doubtful", "sum")
        )
        parts = [self.students.groupby(student).first(), sums]
        if rows["question"].nunique() <= _MOST_QUESTION_COLUMNS:
            by_question = rows.groupby([student, "question"])["suggested_grade"].sum().unstack()
            parts.append(by_question[rows["question"].unique()])
        return pd.concat([part.round(3) for part in parts], axis=1)


def _without_earlier_run(table: pd.DataFrame) -> pd.DataFrame:
    is_own_output = LAST_SUGGESTION in table or {"similarity", "suggested_grade"} <= set(table.columns)
    earlier = ADDED_COLUMNS * is_own_output + _WORKBOOK_COLUMNS * (LAST_SUGGESTION in table)
    return table.drop(columns=earlier, errors="ignore")


def _add(table: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    table = table.rename(columns={name: f"{name} (original)" for name in added.columns})
    return pd.concat([table, added.round(_DECIMALS)], axis=1)


def read_settings(path: Path) -> dict[str, str]:
    """The settings that a workbook was written with. Any other file has none."""
    sheet = read_sheets(path).get(_SETTINGS) if path.suffix.lower() == ".xlsx" and path.is_file() else None
    settings = {row[0]: row[1] for _, row in sheet.rows if len(row) > 1 and row[1]} if sheet else {}
    return settings if settings.pop("setting", None) == "value" else {}


def corrected_grades(table: pd.DataFrame, grade: str) -> pd.Series:
    """The cells of the `grade` column, with the suggestions that were typed over. A changed grade goes first."""
    written, suggested, given = (read_numbers(table, name) for name in (LAST_SUGGESTION, "suggested_grade", grade))
    is_typed_over = _differs(suggested, written) & ~_differs(given, written)
    return table[grade].mask(is_typed_over, table["suggested_grade"])


def _differs(typed: np.ndarray, written: np.ndarray) -> np.ndarray:
    return ~np.isnan(typed) & ~np.isclose(typed, written, rtol=0, atol=6e-4)  # suggestions have three decimals


def _add_sheet(workbook: Workbook, title: str, frame: pd.DataFrame, highlighted: Collection[int] = ()) -> None:
    sheet = workbook.create_sheet(title)
    for position, (name, cells) in enumerate(frame.items(), start=1):
        column = sheet.column_dimensions[get_column_letter(position)]
        heading = min(len(name) + 3, _WIDEST_HEADING)  # with room for the filter's button
        column.width = np.clip(max(cells.astype(str).str.len().max() + 1, heading), _NARROWEST, _WIDEST)
        column.hidden = name == LAST_SUGGESTION
    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(frame.shape[1])}{len(frame) + 1}"

    sheet.append([_cell(sheet, name, font=_BOLD) for name in frame.columns])
    for row, *values in frame.itertuples(name=None):
        style = {"fill": _HIGHLIGHT} if row in highlighted else {}
        sheet.append([_cell(sheet, value, **style) for value in values])


def _cell(sheet: Any, value: object, **style: object) -> Cell:
    cell = WriteOnlyCell(sheet)
    for name, look in {"alignment": _WRAPPED, **style}.items():
        setattr(cell, name, look)
    if isinstance(value, str) and value:
        cell.value = _UNWRITABLE.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
        cell.data_type = "s"  # or "=1+1" would be a formula, and "#N/A" an error
        cell.number_format = "@"  # it stays text when the teacher edits it: 3/4 does not become a date
    elif value != "" and not pd.isna(value):
        cell.value = value
    return cell
