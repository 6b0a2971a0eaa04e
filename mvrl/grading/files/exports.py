"""From an export of Google Forms, Microsoft Forms, Canvas or Moodle, with a row a student, to a row an answer.

Each tool's reader gives, for each column that may hold answers, a row a student: `question`, `answer`, and what else
of `_ORDER` the tool tells. The tool's own scores are left out, since it gives 0 to what it could not grade.
"""

import pandas as pd
import regex

from mvrl.core.names import folded, listed, name_columns
from mvrl.grading.files.answer_key import QUESTION_NUMBER, AnswerKey, is_graded
from mvrl.grading.files.columns import identifying_columns, name_students, named
from mvrl.grading.matching.choices import PAIRED, split_parts
from mvrl.grading.text import tidy

_ORDER = [QUESTION_NUMBER, "question", "reference", "marking", "answer", "points"]
_FIRST_ROW = 2  # below the header of the file that is written
# Columns that Google Forms (first line) and Microsoft Forms add to the questions.
_TOOLS_OWN = regex.compile(
    r"timestamp|(total )?score|.* \[(score|feedback)\]( \(\d+\))?"
    r"|(start|completion|last modified|grade posted) time|total points|quiz feedback|(points|feedback) - .*"
)
_GOOGLE_POINTS = r"/\s*([\d.,]+)\s*$"  # 1.00 / 2
_CANVAS_QUESTION = regex.compile(r"\d+: ?(.*)")
_CANVAS_POINTS = regex.compile(r"(\d+(?:[.,]\d+)?)(?: \(\d+\))?")  # the reader counts repeated names
_MOODLE_RESPONSE = regex.compile(r"response (\d+)")
_MOODLE_OPTIONS = regex.compile(r"(; \[\[\d+\]\]| ?\{[^{}]*\}) -> \{.*\}$")
_MOODLE_NOTHING = "-"


def unfold(table: pd.DataFrame, key: AnswerKey, student: str | None) -> tuple[pd.DataFrame, list[str]]:
    """The answers to the questions that have a reference, question by question, and notes on those left out.

    `student` is the column that names the students, if the teacher has said which.
    """
    source = table.attrs["source"]
    if table.columns[0] == "" and not identifying_columns(table):  # the empty corner of a grid typed by hand
        table = table.rename(columns={"": "student"})
    questions = _moodle_questions(table) or _canvas_questions(table) or _forms_questions(table)
    if not questions:
        raise ValueError(_ask_for_key(source, []))
    found = pd.concat(questions, names=["column", "row"])
    answers = found.reindex(columns=_ORDER).fillna("")
    said, lacking = key.pair(answers, source)
    if lacking:  # every total would silently lack its points
        raise ValueError(lacking[0])
    is_kept = pd.Series(map(is_graded, answers["reference"] + said["reference"], said["points"]), answers.index)
    left_out = answers["question"][~is_kept & (said["question"] == "")].unique().tolist()
    if not is_kept.any():
        raise ValueError(_ask_for_key(source, left_out))

    graded = answers[is_kept].index.unique("column")
    identifying = list(dict.fromkeys([*filter(None, [student]), *identifying_columns(table.drop(columns=graded))]))
    answers = answers[is_kept & found.get("is_drawn", True)]
    is_filled = table[list({*identifying, *graded})].map(str.strip) != ""
    if is_filled[identifying].any(axis=None):  # a remark below the table then names nobody and answers nothing
        answers = answers[answers.index.isin(table.index[is_filled.any(axis=1)], level="row")]
    answers = answers.drop(columns=[name for name in (QUESTION_NUMBER, "marking") if (answers[name] == "").all()])
    students = name_students(table[identifying], student).loc[answers.index.get_level_values("row")]
    unfolded = students.reset_index(drop=True).join(answers.reset_index(drop=True))
    unfolded = unfolded.assign(grade="").set_axis(unfolded.index + _FIRST_ROW)
    unfolded.attrs = {**table.attrs, "source": f"The list of answers from {source}"}

    left_out = [text for text in left_out if text not in identifying]
    return unfolded, [f"Not graded, for want of a reference: {listed(left_out, most=20)}."] if left_out else []


def _ask_for_key(source: str, questions: list[str]) -> str:
    return (
        f"{source} has no right answers that can be read.\n"
        "If it has a row a student, give key=FILE: a sheet with the columns question, reference and points, and a row "
        f"for each question to grade among {listed(questions, most=20)}.\n"
        "If it has a row an answer, it has no column 'question'. Name the right one with columns.question=NAME."
    )


def _forms_questions(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    questions = {}
    for column in table.columns:
        if not _TOOLS_OWN.fullmatch(folded(column)):
            questions[column] = pd.DataFrame({"question": column, "answer": table[column]})
            # The reader counts repeated names, so the scores of a second "Why?" are in "Why? [Score] (2)".
            if scores := named(table, f"{column} [Score]", regex.sub(r"( \(\d+\))?$", r" [Score]\1", column, count=1)):
                points = table[scores[0]].str.extract(_GOOGLE_POINTS)[0].dropna()
                questions[column]["points"] = points.iloc[0] if len(points) else ""
    return questions


def _canvas_questions(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A question's column is called by its id and text, and the next by its points. Not everyone draws every question.

    >>> export = pd.DataFrame({"name": ["Ann"], "17: Capital of Peru?": ["Lima"], "2.0": ["0.0"]})
    >>> _canvas_questions(export)["17: Capital of Peru?"].iloc[0, :4].tolist()
    ['1', 'Capital of Peru?', 'Lima', '2.0']
    """
    texts, points, scores = {}, {}, {}
    for column, following in zip(table.columns, table.columns[1:]):
        if (question := _CANVAS_QUESTION.fullmatch(column)) and (worth := _CANVAS_POINTS.fullmatch(following)):
            texts[column], points[column], scores[column] = question[1] or column, worth[1], table[following]
    questions, has_scores = {}, any((column.str.strip() != "").any() for column in scores.values())
    for number, (column, text) in enumerate(zip(texts, name_columns(list(texts.values()))), start=1):
        answers = table[column].str.replace("\\,", ",")
        cells = {QUESTION_NUMBER: str(number), "question": text, "answer": answers, "points": points[column]}
        # An unanswered question has the score 0. Scores that are all blank have been cleared, and tell nothing.
        is_drawn = (answers + scores[column]).str.strip() != ""
        questions[column] = pd.DataFrame(cells).assign(is_drawn=is_drawn | (not has_scores))
    return questions


def _moodle_questions(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The questions of Moodle's responses report, if this is one. Each student may have drawn other questions."""

    def cells(name: str) -> pd.Series:
        found = named(table, name)
        column = table[found[0]].str.strip() if found else pd.Series("", table.index)
        return column.mask(column == _MOODLE_NOTHING, "")

    questions = {}
    for column in table.columns:
        if response := _MOODLE_RESPONSE.fullmatch(folded(column)):
            number = response[1]
            summaries = zip(cells(f"question {number}"), cells(f"right answer {number}"))
            asked = [_moodle_question(text, right) for text, right in summaries]
            # A student without an attempt has no question either.
            usual = next((each for each in asked if any(each)), asked[0])
            names = ["question", "reference", "marking"]
            rows = pd.DataFrame([each if any(each) else usual for each in asked], table.index, names)
            rows["question"] = rows["question"].replace("", f"Question {number}")
            questions[column] = rows.assign(**{QUESTION_NUMBER: number, "answer": cells(column)})
    return questions


def _moodle_question(summary: str, right: str) -> tuple[str, str, str]:
    """The question, reference and marking, without the options, which are shuffled for each student.

    A multiple choice ends in ": a; b; c", matching in "{a; b} -> {x; y}", and gaps to select in "; [[1]] -> {a / b}".
    """
    if len(parts := split_parts(tidy(right))) > 1 or _MOODLE_OPTIONS.search(tidy(summary)):
        if PAIRED in tidy(right):
            right = "; ".join(PAIRED.join(pair) for pair in sorted(parts.items()))
        question = _MOODLE_OPTIONS.sub("", tidy(summary))
        return question, right, "" if question == tidy(summary) else "choice"
    first, *options = (part.strip() for part in tidy(summary).split("; "))
    text, _, first_option = first.rpartition(": ")
    ticks = sorted(part.strip() for part in tidy(right).split("; "))
    is_choice = text and options and all(tick in (first_option, *options) for tick in ticks)
    return (text.strip(), "; ".join(ticks), "choice") if is_choice else (summary, right, "")
