"""A teacher's file as a list of answers, each with its question, reference, points and any grade."""

from pathlib import Path

import numpy as np
import pandas as pd

from mvrl.core.names import as_text, listed
from mvrl.grading.files.answer_key import QUESTION_NUMBER, AnswerKey, read_key
from mvrl.grading.files.columns import find_column, find_students, named, read_cells, without_sums
from mvrl.grading.files.exports import unfold
from mvrl.grading.files.workbook import LAST_SUGGESTION, AnswerSheet, corrected_grades
from mvrl.grading.text import tidy
from mvrl.io.tables import read_numbers

MAX_ANSWERS = 100_000
_ROLES = ("question", "reference", "answer", "grade", "student", "points", "marking", "tolerance")
_SPARE_POINTS = "max points"  # where the sheet's own "points" are those earned
_KEY_ADVICE = " Right answers may also come from key=FILE, with question, reference and points."


def read_answers(
    path: str | Path, max_grade: float, names: dict[str, str], sheet: str | None = None, key: str | Path | None = None
) -> AnswerSheet:
    """Read a table with a row an answer, or a quiz tool's export with a row a student.

    `names` has the column that the teacher has named for any role, such as the answer. What `key` says goes before what
    the file says, and `max_grade` is the points of a question for which neither gives any.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "quiz.csv").write_text("Name,Capital?\\nAnn,Lima\\nBo,Quito")
    ...     _ = Path(folder, "key.csv").write_text("question,reference,points\\nCapital?,Lima,2")
    ...     sheet = read_answers(Path(folder, "quiz.csv"), 5, {}, key=Path(folder, "key.csv"))
    >>> sheet.rows[["answer", "points"]].to_numpy().tolist()
    [['Lima', 2.0], ['Quito', 2.0]]
    """
    table = without_sums(read_cells(path, sheet))
    answer_key = read_key(key) if key else AnswerKey()
    notes: list[str] = []
    is_a_list = "question" in names or named(table, "question")
    if not is_a_list:
        student = find_column(table, "student", names["student"]) if "student" in names else None
        table, notes = unfold(table, answer_key, student)
        names = {"student": student} if student else {}
    if len(table) > MAX_ANSWERS:
        raise ValueError(f"{path} has {len(table):,} answers, and the limit is {MAX_ANSWERS:,}. Split it by question.")

    found = _find_columns(table, names, has_key=bool(key))
    cells = _fill_down(table, found)
    cells[QUESTION_NUMBER] = table.get(QUESTION_NUMBER, "")
    cells["points"] = _read_points(table, found, cells, is_named="points" in names, notes=notes)
    if key:
        notes += _apply_key(answer_key, table, found, cells)
    if (lacking := cells["reference"] == "").any():
        row = lacking.idxmax()
        problem, question = f"{table.attrs['source']}, row {row} has no reference answer", cells.at[row, "question"]
        if not question:
            raise ValueError(f"{problem}. It has no question either: fill in both, or delete the row.")
        fix = f"Add {question!r} to the key" if key else f"Fill in {found['reference']!r}"
        raise ValueError(f"{problem}. {fix}.")
    if (unset := cells["points"].isna()).any() and (key or not unset.all() or not is_a_list):
        notes.append(
            f"No points are given for {listed(cells['question'][unset].unique().tolist())}: max_grade={max_grade:g}."
        )
    cells["points"] = cells["points"].fillna(max_grade)
    if not cells["points"].any():
        raise ValueError(
            f"Every question in {path} is worth 0 points, as in a survey or practice quiz. "
            "Say what each is worth in a column points of the key (key=FILE)."
        )
    if worthless := cells["question"][cells["points"] == 0].unique().tolist():
        notes.append(f"Worth 0 points, so in no total: {listed(worthless)}. A key with points changes that.")

    others = table.drop(columns=[name for role, name in found.items() if role != "student"], errors="ignore")
    students = find_students(others, cells["question"], found["student"] if "student" in names else None)
    grades = _read_grades(table, found["grade"], cells["points"].to_numpy())
    return AnswerSheet(table, cells.assign(answer=table[found["answer"]], grade=grades), students, found, notes)


def _find_columns(table: pd.DataFrame, names: dict[str, str], has_key: bool) -> dict[str, str]:
    needed = ("question", "answer") if has_key else ("question", "reference", "answer")
    found = {role: find_column(table, role, name) for role, name in names.items()}
    for role in _ROLES:
        is_free = set(named(table, role)) - set(found.values())
        if role not in found and (role in needed or is_free):
            found[role] = find_column(table, role, role, _KEY_ADVICE * (role == "reference"))
    return {"grade": "grade", "points": _SPARE_POINTS if named(table, "points") else "points", **found}


def _fill_down(table: pd.DataFrame, found: dict[str, str]) -> pd.DataFrame:
    """A question and its rules may be typed once, or in merged cells, above the answers that follow."""
    roles = ["question", "reference", "marking", "tolerance"]
    cells = pd.DataFrame({role: table[found[role]].map(tidy) if role in found else "" for role in roles})
    filled, previous = [], ""
    latest: dict[str, str] = {}
    for question, reference in zip(cells["question"], cells["reference"]):
        if not question and reference in ("", latest.get(previous)):
            question = previous
        previous, latest[question] = question, reference or latest.get(question, "")
        filled.append((question, latest[question]))
    cells[["question", "reference"]] = filled
    for rule in roles[2:]:
        cells[rule] = cells.groupby(["question", "reference"])[rule].transform("max")
    return cells


def _read_points(
    table: pd.DataFrame, found: dict[str, str], cells: pd.DataFrame, is_named: bool, notes: list[str]
) -> pd.Series:
    """Each question's maximum, NaN where there is none. A column that differs between students holds something else."""
    column, unknown = found["points"], pd.Series(np.nan, table.index)
    if column not in table:
        return unknown
    points = pd.Series(read_numbers(table, column), table.index)
    most = points.groupby([cells["question"], cells["reference"], cells[QUESTION_NUMBER]]).transform("max")
    is_no_maximum = (points < most) | (points < 0)
    if not is_no_maximum.any():
        return most
    row = is_no_maximum.idxmax()
    problem = f"{table.attrs['source']}, row {row}: {column!r} is not one maximum for {cells.at[row, 'question']!r}"
    if is_named or LAST_SUGGESTION in table:
        raise ValueError(f"{problem}. Give all of its rows the same points, from 0 up.")
    notes.append(f"{problem}, so it is not used. If it holds your grades, set columns.grade={column}.")
    found["points"] = _SPARE_POINTS
    return unknown


def _apply_key(key: AnswerKey, table: pd.DataFrame, found: dict[str, str], cells: pd.DataFrame) -> list[str]:
    """Put what the key says in `cells`, and in `table`, so that the file written needs no key. Returns notes."""
    said, lacking = key.pair(cells, table.attrs["source"])
    for role in ("reference", "points", "marking", "tolerance"):
        is_said = said[role].notna() & (said[role] != "")
        if is_said.any():
            cells.loc[is_said, role] = said[role]
            table[found.setdefault(role, role)] = cells[role].map(as_text)
    return lacking


def _read_grades(table: pd.DataFrame, column: str, points: np.ndarray) -> np.ndarray:
    if column not in table:
        return np.full(len(table), np.nan)
    if LAST_SUGGESTION in table and "suggested_grade" in table:
        table[column] = corrected_grades(table, column)
    grades = read_numbers(table, column)
    outside = (grades < 0) | ((grades > points) & (points > 0))
    if outside.any():
        row = table.index[outside][0]
        raise ValueError(
            f"{table.attrs['source']}, row {row}: the grade {table.at[row, column].strip()} is not between 0 and "
            f"{points[outside][0]:g}. Correct it, or set the question's points or max_grade."
        )
    return grades
