"""What the command tells the teacher."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from mvrl.core.names import counted, listed
from mvrl.grading.files.workbook import AnswerSheet

_CAUTION = (
    "These grades are suggestions: check them before they count. In an open answer a list of key words or a\n"
    "contradiction in other words can score well unmarked, and a right answer in unexpected words can score badly."
)
_CCA_CAUTION = (
    "grader=cca also gives a high similarity to a negation, to one word of the reference and to a long answer."
)
_ROWS_SHOWN = 10


def summarise(sheet: AnswerSheet, output: Path, is_cca: bool) -> Iterator[str]:
    """The lines to print: what was written, what to look at, how far to trust it, and what to do next."""
    rows, is_workbook = sheet.rows, output.suffix.lower() == ".xlsx"
    marked = rows["review"].sum()
    yield f"Wrote {counted(len(rows), 'answer')} to {output}, with {marked:,} marked for review."
    is_settled_unseen = (rows["doubt"] == "") & rows["grade"].isna()  # a blank, or giving up on a matched question
    reasons = rows["doubt"].where(rows["review"], rows["oddity"].where(is_settled_unseen, ""))
    reasons = reasons.mask(reasons.str.contains(" where the reference has "), "another word than the reference's")
    for reason, group in rows[reasons != ""].groupby(reasons):
        yield f"  {reason}: {_name_rows(group.index)}"
    yield from sheet.notes
    yield from _describe_students(sheet, is_workbook)
    yield from _describe_matching(rows)
    if not rows["matched"].all():
        yield _describe_calibration(rows.loc[~rows["matched"], "grade"].count(), is_cca)
        yield _CAUTION
        if is_cca:
            yield _CCA_CAUTION
    if marked:
        yield f"Next: type your grades for the marked rows in a column named {sheet.columns['grade']}, save, and run"
        yield f'  mvrl grade "{output}"'


def _name_rows(rows: pd.Index) -> str:
    more = f" and {len(rows) - _ROWS_SHOWN:,} more" if len(rows) > _ROWS_SHOWN else ""
    return f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:_ROWS_SHOWN]))}{more}"


def _describe_students(sheet: AnswerSheet, is_workbook: bool) -> Iterator[str]:
    if sheet.students.columns.empty:
        if is_workbook:
            yield "There are no totals, as no column names the students. Say which does with columns.student=NAME."
        return
    names = sheet.students.iloc[:, 0]
    if names.str.fullmatch(r"row \d+").all():
        yield "Students are called by their row in the export. Name a column for them with columns.student=NAME."
    if not is_workbook:
        yield "For each student's total, give an output that ends in .xlsx."
        return
    answered = pd.concat([sheet.students, sheet.rows[["question", "reference"]]], axis=1, ignore_index=True)
    if twice := names[answered.duplicated()].unique().tolist():
        yield f"Some students answer a question more than once, and their totals add all of it: {listed(twice)}."


def _describe_matching(rows: pd.DataFrame) -> Iterator[str]:
    shares = rows.assign(share=rows["suggested_grade"] / rows["points"])  # none for a cancelled question
    questions = shares.groupby("question", sort=False).agg(matched=("matched", "all"), best=("share", "max"))
    matched = questions["matched"]
    yield f"{counted(matched.sum(), 'question')} matched against the key, {(~matched).sum():,} compared by meaning."
    if missed := questions.index[matched & np.isclose(questions["best"], 0)].tolist():
        yield f"Nobody has marks for {listed(missed)}. Check the reference."


def _describe_calibration(given: int, is_cca: bool) -> str:
    if given:
        return f"Suggestions for open answers learned from {counted(given, 'given grade')}."
    generous = "" if is_cca else "\nThe default curve is generous: grade a few, or set floor=0 to be stricter."
    return f"No open answer has your grade yet, so their suggestions are uncalibrated.{generous}"
