"""The Excel file that a teacher corrects and runs again."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import regex
from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter

from mvrl.io.reading.records import sheet_names
from mvrl.io.reading.tables import read_numbers

# Hidden. It tells a suggestion that the teacher typed over from one that is as it was written.
LAST_SUGGESTION = "last_suggestion"
_ANSWERS, _TOTALS, _SETTINGS = "answers", "totals", "settings"
_HIGHLIGHT = PatternFill("solid", fgColor="FFFFF2A8")
_BOLD = Font(name="Calibri", size=11, bold=True)
_WRAPPED = Alignment(horizontal="left", vertical="top", wrap_text=True)
_NARROWEST, _WIDEST, _WIDEST_HEADING = 8, 36, 18
# Excel writes as _xHHHH_ what XML cannot hold, so text that looks like that is escaped too.
_UNWRITABLE = regex.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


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
