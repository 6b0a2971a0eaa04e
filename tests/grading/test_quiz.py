"""A quiz from a tool's export to corrected totals. Every key here is matched, so no model is loaded."""

import csv
import sys

import openpyxl
import pandas as pd
import pytest

from mvrl.experiment.cli import run_command
from mvrl.grade import grade

QUESTIONS = ["What is the capital of Australia?", "Write 6/8 as a decimal.", "Is ice denser than water?"]
REFERENCES, POINTS = ["Canberra", "0.75", "False"], [2, 3, 1]
KEY = [["question", "reference", "points"], *zip(QUESTIONS, REFERENCES, POINTS)]
CLASS = {
    "Ann Lee": ["Canberra", "0,75", "F"],
    "Bo Chan": ["ACT", "75%", "True"],
    "Cy Diaz": ["act", "0.68", ""],
    "Di Fox": ["canbera", "", "no"],
}
TOTALS = {"Ann Lee": 6, "Bo Chan": 3, "Cy Diaz": 0, "Di Fox": 2.6}


def export(head, student, headings, cells, tail=()):
    rows = [[*head, *(name for index in range(3) for name in headings(index)), *tail]]
    for number, (name, answers) in enumerate(CLASS.items(), start=1):
        own = (cell for index, answer in enumerate(answers) for cell in cells(index, answer))
        rows.append([*student(number, name), *own, *["0"] * len(tail)])
    return rows


GOOGLE = export(
    ["Timestamp", "Username", "Total score", "Your name", "Your name [Score]", "Your name [Feedback]"],
    lambda number, name: ["2026/03/02 9:01:00 AM GMT+1", f"s{number}@example.org", "0.00 / 6", name, "-- / 0", ""],
    lambda i: [QUESTIONS[i], f"{QUESTIONS[i]} [Score]", f"{QUESTIONS[i]} [Feedback]"],
    lambda i, answer: [answer, f"0.00 / {POINTS[i]}", ""],
)
MICROSOFT = export(
    ["ID", "Start time", "Completion time", "Email", "Name", "Total points", "Quiz feedback"],
    lambda number, name: [number, "3/2/26 9:00:00", "3/2/26 9:10:00", "anonymous", name, 0, ""],
    lambda i: [f"{QUESTIONS[i]}\xa0", f"Points - {QUESTIONS[i]}", f"Feedback - {QUESTIONS[i]}"],
    lambda i, answer: [answer, 0, ""],
)
CANVAS = export(
    ["name", "id", "sis_id", "section", "section_id", "submitted", "attempt"],
    lambda number, name: [name, 900 + number, f"00{number}", "7A", 12, "2026-03-02 09:10:00 UTC", 1],
    lambda i: [f"{501 + i}: {QUESTIONS[i]}", f"{POINTS[i]:.1f}"],
    lambda i, answer: [answer, "0.0"],
    tail=["n correct", "n incorrect", "score"],
)
MOODLE = export(
    ["Last name", "First name", "Email address", "State", "Started on", "Grade/6.00"],
    lambda number, name: [*reversed(name.split()), f"s{number}@example.org", "Finished", "2 March 2026", "0.00"],
    lambda i: [f"Question {i + 1}", f"Response {i + 1}", f"Right answer {i + 1}"],
    lambda i, answer: [QUESTIONS[i], answer or "-", REFERENCES[i]],
)
PLAIN = [["Name", *QUESTIONS], *([name, *answers] for name, answers in CLASS.items())]
LIST = [["Student", "Question", "Answer"]] + [
    [name * (index == 0), QUESTIONS[index], answer] for name, own in CLASS.items() for index, answer in enumerate(own)
]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(answers, *settings, key=KEY):
        for name, rows in {"quiz.csv": answers, "key (1).csv": key}.items():
            if isinstance(rows, list):
                with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
                    csv.writer(file).writerows(rows)
        is_first = isinstance(answers, list)
        arguments = [f"answers={'quiz.csv' if is_first else answers}", *["key=key (1).csv"] * (is_first and bool(key))]
        monkeypatch.setattr(sys, "argv", ["grade", *arguments, *settings])
        run_command("grade", grade)

    return run


def totals(path="quiz-graded.xlsx"):
    sheet = pd.read_excel(path, "totals")
    return dict(zip(sheet.iloc[:, 0], sheet["total"]))


def type_in(column, value, answer, path="quiz-graded.xlsx"):
    workbook = openpyxl.load_workbook(path)
    header, *rows = workbook["answers"].rows
    names = [cell.value.lower() for cell in header]
    next(row for row in rows if row[names.index("answer")].value == answer)[names.index(column)].value = value
    workbook.save(path)


@pytest.mark.parametrize("rows", [GOOGLE, MICROSOFT, CANVAS, MOODLE, PLAIN, LIST])
def test_every_layout_gives_the_same_totals_and_is_read_back_unchanged(run, rows):
    run(rows)
    assert totals() == TOTALS
    run("quiz-graded.xlsx")
    for sheet in ("answers", "totals"):
        pd.testing.assert_frame_equal(
            pd.read_excel("quiz-graded-2.xlsx", sheet), pd.read_excel("quiz-graded.xlsx", sheet)
        )


@pytest.mark.parametrize("rows", [GOOGLE, CANVAS])
def test_points_come_from_an_export_that_has_them(run, rows):
    run(rows, key=[row[:2] for row in KEY])
    assert totals() == TOTALS


def test_moodle_needs_no_key_and_takes_points_by_number(run, capsys):
    run(MOODLE, "max_grade=1", "output=own.xlsx", key=None)
    assert totals("own.xlsx")["Ann Lee"] == 3
    assert "No points are given" in capsys.readouterr().out
    run(MOODLE, key=[["question", "points"], ["Q1", 2], ["2", 3], ["Question 3", 1]])
    assert totals() == TOTALS


def test_moodles_shuffled_options_are_one_question_and_its_essay_is_named(run, capsys):
    right, wrong = "It releases energy from food", "It stores energy from food"
    rows = [
        ["First name", "Surname", "Question 1", "Response 1", "Right answer 1", "Question 2", "Response 2"],
        ["Ann", "Lee", f"Its job: {right}\n; {wrong}", right, right, "Discuss.", "Well."],
        ["Bo", "Chan", f"Its job: {wrong}\n; {right}", wrong, right, "Discuss.", "So."],
        ["Cy", "Diaz", "-", "-", "-", "-", "-"],
    ]
    run(rows, key=None)
    assert totals() == {"Ann Lee": 5, "Bo Chan": 0, "Cy Diaz": 0}
    assert set(pd.read_excel("quiz-graded.xlsx")["question"]) == {"Its job"}
    assert "Not graded, for want of a reference: 'Discuss.'" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("asked", "right", "answers"),
    [
        (
            ["Lima is in _____ and Oslo in _____."] * 3,
            ["part 1: Peru; part 2: Norway"] * 3,
            ["part 1: peru; part 2: Norway", "part 1: ; part 2: Norway", "part 1: Norway; part 2: Peru"],
        ),
        (
            ["Match. {Lima; Oslo} -> {Peru; Norway}", *["Match. {Oslo\n; Lima\n} -> {Norway; Peru}"] * 2],
            ["Lima -> Peru; Oslo -> Norway", *["Oslo\n -> Norway; Lima\n -> Peru"] * 2],
            ["Lima -> Peru; Oslo -> Norway", "Oslo -> Norway", "Oslo -> Peru; Lima -> Norway"],
        ),
        (
            ["Lima is in [[1]], Oslo in [[2]].; [[1]] -> {Peru / Norway}"] * 3,
            ["{Peru} {Norway}"] * 3,
            ["{Peru} {Norway}", "{} {Norway}", "{Norway} {Peru}"],
        ),
    ],
)
def test_moodles_gaps_and_pairs_earn_a_share_each_in_their_own_place(run, asked, right, answers):
    rows = [[name, "Finished", "-", "-", "-", *cells] for name, *cells in zip("ABC", asked, answers, right)]
    run(
        [["Name", "State", "Started on", "Completed", "Grade", "Question 1", "Response 1", "Right answer 1"], *rows],
        key=None,
    )
    assert totals() == {"A": 5, "B": 2.5, "C": 0}
    assert pd.read_excel("quiz-graded.xlsx")["question"].nunique() == 1
    run("quiz-graded.xlsx")
    assert totals("quiz-graded-2.xlsx") == totals()


def test_moodles_apostrophe_is_no_part_of_a_negative_number(run):
    rows = [[name, "2 - 7?", answer, "'-5"] for name, answer in {"A": "'-5", "B": "5", "C": "'-5.0", "D": "'-"}.items()]
    run([["Name", "Question 1", "Response 1", "Right answer 1"], *rows], key=None)
    assert totals() == {"A": 5, "B": 0, "C": 5, "D": 0}


def test_a_canvas_question_that_was_never_drawn_is_in_no_total(run):
    rows = [["name", "1: Two?", "1.0", "2: Three?", "2.0"], ["A", "2", "1", "", ""], ["B", "", "0", "3", "2"]]
    rows = [[*rows[0], "3: Drawn by nobody?", "4.0"], *([*row, "", ""] for row in rows[1:])]
    run(rows, key=[["question", "reference"], ["Q1", "2"], ["Q2", "3"], ["Q3", "4"]])
    assert pd.read_excel("quiz-graded.xlsx", "totals")[["total", "out_of"]].to_numpy().tolist() == [[1, 1], [2, 3]]


def test_only_the_rows_to_review_are_highlighted(run):
    run(PLAIN)
    header, *rows = openpyxl.load_workbook("quiz-graded.xlsx")["answers"].rows
    answer = [cell.value for cell in header].index("answer")
    assert [row[answer].value for row in rows if row[0].fill.fill_type] == ["ACT", "canbera"]
    assert pd.read_excel("quiz-graded.xlsx", "totals")["to_review"].tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("column", ["grade", "suggested_grade"])
def test_a_correction_reaches_all_who_gave_that_answer_and_the_step_is_remembered(run, column):
    run(GOOGLE, "step=0.5")
    type_in(column, 1, answer="ACT")
    run("quiz-graded.xlsx")
    assert totals("quiz-graded-2.xlsx") == {"Ann Lee": 6, "Bo Chan": 4, "Cy Diaz": 1, "Di Fox": 2.5}
    type_in(column, 2, answer="ACT", path="quiz-graded-2.xlsx")
    run("quiz-graded-2.xlsx")
    assert totals("quiz-graded-3.xlsx")["Cy Diaz"] == 2


def test_running_the_first_command_again_never_costs_a_correction(run):
    run(PLAIN, "output=quiz-graded.xlsx")
    run(PLAIN, "output=quiz-graded.xlsx")
    type_in("grade", 0, answer="ACT")
    with pytest.raises(SystemExit, match="would overwrite your grades"):
        run(PLAIN, "output=quiz-graded.xlsx")


def test_a_corrected_key_goes_before_the_workbook(run, tmp_path):
    run(CANVAS)
    (tmp_path / "better.csv").write_text(f"question,reference,points\n1,Canberra,\n1,ACT,\n{QUESTIONS[1]},,0\n")
    run("quiz-graded.xlsx", "key=better.csv")
    assert totals("quiz-graded-2.xlsx") == {"Ann Lee": 3, "Bo Chan": 2, "Cy Diaz": 2, "Di Fox": 2.6}


def test_a_cancelled_question_keeps_its_grades_and_counts_none(run, tmp_path, capsys):
    run(PLAIN)
    type_in("grade", 2, answer="ACT")
    (tmp_path / "cancel.csv").write_text(f"question,points\n{QUESTIONS[0]},0\n")
    run("quiz-graded.xlsx", "key=cancel.csv")
    assert totals("quiz-graded-2.xlsx") == {"Ann Lee": 4, "Bo Chan": 3, "Cy Diaz": 0, "Di Fox": 1}
    assert "Check the reference" not in capsys.readouterr().out
    run("quiz-graded-2.xlsx", "key=key (1).csv")
    assert totals("quiz-graded-3.xlsx") == TOTALS | {"Bo Chan": 5, "Cy Diaz": 2}


def test_a_suggestion_that_was_typed_over_outlives_a_deleted_column(run):
    run(PLAIN)
    type_in("suggested_grade", 2, answer="ACT")
    pd.read_excel("quiz-graded.xlsx", dtype=str).drop(columns="similarity").to_excel("tidy.xlsx", index=False)
    run("tidy.xlsx")
    assert totals("tidy-graded.xlsx") == TOTALS | {"Bo Chan": 5, "Cy Diaz": 2}


def test_googles_points_follow_a_question_that_is_asked_twice(run):
    rows = [["Name", *["Which?", "Which? [Score]"] * 2], ["Ann", "A", "0.00 / 2", "B", "0.00 / 1"]]
    run(rows, key=[KEY[0][:2], ["Which?", "A"], ["Which? (2)", "B"]])
    assert totals() == {"Ann": 3}


@pytest.mark.parametrize("heading", ["", "Names", "Students", "Name of pupil"])
def test_the_students_of_a_grid_typed_by_hand(run, heading):
    run([[heading, *QUESTIONS], *PLAIN[1:]])
    assert totals() == TOTALS


def test_students_text_stays_text_through_both_formats(run):
    texts = ["=1+1", "#N/A", "-3/4", "@x", "007", "bell\a", "_x0041_", "TRUE"]
    run(
        [["Name", "=Q"], *([f"=name{number}", text] for number, text in enumerate(texts))],
        "output=first.csv",
        key=[KEY[0], ["=Q", "-3/4", 1]],
    )
    run("first.csv", "output=second.xlsx")
    workbook = openpyxl.load_workbook("second.xlsx")
    assert not {"f", "e"} & {cell.data_type for sheet in workbook for row in sheet.rows for cell in row}
    assert list(totals("second.xlsx").values()) == [0, 0, 1, 0, 0, 0, 0, 0]
    run("second.xlsx", "output=third.csv")
    first, third = (pd.read_csv(name, dtype=str, keep_default_na=False) for name in ("first.csv", "third.csv"))
    pd.testing.assert_frame_equal(third, first)


def test_a_row_of_sums_is_neither_a_student_nor_a_question(run):
    run([*PLAIN, ["Total", "", 3, ""]], key=[*KEY, ["Total", "", 6]])
    assert totals() == TOTALS


def test_a_remark_below_an_export_is_no_student_but_one_who_answers_nothing_is(run):
    run([*MICROSOFT, ["", "", "", "", "Ed Gray"], ["", "Exported on 2 March"]])
    assert totals() == TOTALS | {"Ed Gray": 0}


def test_a_blank_response_counts_where_nobody_is_named(run):
    run([["Timestamp", *PLAIN[0]], ["9:00", "", "", "", ""]])
    assert totals() == {"row 2": 0}


def test_an_empty_student_column_does_not_make_one_student_of_the_class(run, capsys):
    run([LIST[0], *(["", *row[1:]] for row in LIST[1:])])
    assert "no column names the students" in capsys.readouterr().out
    assert openpyxl.load_workbook("quiz-graded.xlsx").sheetnames == ["answers"]


def test_settings_are_remembered_on_a_hidden_sheet(run):
    run(PLAIN, "step=0.5")
    workbook = openpyxl.load_workbook("quiz-graded.xlsx")
    workbook["settings"].sheet_state = "hidden"
    workbook.save("quiz-graded.xlsx")
    run("quiz-graded.xlsx")
    assert totals("quiz-graded-2.xlsx")["Di Fox"] == 2.5


def test_namesakes_keep_their_own_totals(run):
    run([*PLAIN, ["Ann Lee", "", "", "no"]])
    assert (totals()["Ann Lee (row 2)"], totals()["Ann Lee (row 6)"]) == (6, 1)


def test_a_points_column_is_the_maximum_unless_it_differs_between_students(run, capsys):
    rows = [["question", "reference", "answer", "points"], ["Which?", "B", "B", 2], ["Which?", "B", "b", ""]]
    run(rows, "output=same.csv", key=None)
    assert pd.read_csv("same.csv")["suggested_grade"].tolist() == [2, 2]
    run([*rows, ["Which?", "B", "C", 0]], key=None)
    assert "columns.grade=points" in capsys.readouterr().out
    run("quiz-graded.xlsx")
    assert pd.read_excel("quiz-graded-2.xlsx")["suggested_grade"].tolist() == [5, 5, 0]


def test_a_tolerance_in_the_key_goes_before_the_commands(run):
    run(PLAIN, "tolerance=10%", "output=wide.xlsx")
    assert totals("wide.xlsx")["Cy Diaz"] == 3
    run(PLAIN, "tolerance=10%", key=[[*KEY[0], "tolerance"], [QUESTIONS[1], "0.75", 3, "0.01"]])
    assert totals()["Cy Diaz"] == 0


@pytest.mark.parametrize(
    ("rows", "key", "settings", "message"),
    [
        (GOOGLE, None, [], "give key=FILE"),
        (GOOGLE, [KEY[0], ["Capital of Australia", "Canberra", 1]], [], "The nearest is 'What is the capital"),
        (GOOGLE, [["item", "solution"], ["a", "b"]], [], "needs the columns question, reference and points"),
        (GOOGLE, [KEY[0], [QUESTIONS[0], "", 2]], [], "no reference answer"),
        (GOOGLE, [*KEY, [QUESTIONS[0], "ACT", 1]], [], "rows 2 and 5 give .* different points"),
        (GOOGLE, [KEY[0], [QUESTIONS[0], "x", "two"]], [], "'two' is not a number"),
        (GOOGLE, KEY, ["step=0"], "step must be"),
        (GOOGLE, KEY, ["floor=2"], "floor is"),
        (GOOGLE, KEY, ["tolerance=near"], "The tolerance 'near'"),
        (GOOGLE, KEY, ["output=key (1).csv"], "would overwrite"),
        ([["name", "1: Two?", "0"], ["A", "2", "0"]], [KEY[0][:2], ["Q1", "2"]], [], "worth 0 points.*column points"),
        ([LIST[0], ["Ann", "", "x"], *LIST[1:]], KEY, [], "row 2 has no reference answer. It has no question either"),
        (LIST, KEY[:2], [], "row 3 has no reference answer. Add 'Write"),
        (
            [["Name", "Why?", "Why?"], ["Ann", "a", "b"]],
            [KEY[0], ["Why?", "a", 1], ["Why?", "b", 1]],
            [],
            r"Why\? \(2\)",
        ),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(run, tmp_path, rows, key, settings, message):
    with pytest.raises(SystemExit, match=message):
        run(rows, *settings, key=key)
    assert not list(tmp_path.glob("*.xlsx"))
