import subprocess
import sys

import pandas as pd
import pytest

from mvrl.experiment.cli import run_command
from mvrl.grade import grade

ADDED = ["similarity", "suggested_grade", "review", "missing"]
STACK = ["What is a stack?", "A data structure where the last item added is removed first."]
POINTER = ["What is a pointer?", "A variable that stores a memory address."]
SHEET = pd.DataFrame(
    [
        ["007", *STACK, "last item added, first removed", "4.50"],
        ["008", *POINTER, "a location in memory", ""],
        ["009", *STACK, "a queue of data", ""],
        ["010", *STACK, "", ""],
        ["011", *POINTER, "=SUM(A1:A9) variable", ""],
        ["012", *STACK, "last item added,  first removed<br>", ""],
        ["013", *POINTER, "zzz qqq", ""],
    ],
    columns=["Student", "QUESTION", "Reference", "answer", "Grade"],
)


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture
def run(tmp_path, vectors_file, monkeypatch):
    def run(sheet, *settings, name="answers.csv"):
        path, output = tmp_path / name, tmp_path / "graded.csv"
        (sheet.to_excel if name.endswith(".xlsx") else sheet.to_csv)(path, index=False)
        arguments = [f"answers={path}", f"output={output}", "grader=cca", f"vectors={vectors_file}", *settings]
        monkeypatch.setattr(sys, "argv", ["grade", *arguments])
        run_command("grade", grade)
        return read(output)

    return run


def test_the_command_keeps_the_sheet_and_adds_four_columns(tmp_path, vectors_file):
    SHEET.to_csv(tmp_path / "exam (2), final.csv", index=False)
    arguments = ["answers=exam (2), final.csv", "output=out/graded.csv", "grader=cca", f"vectors={vectors_file}"]
    command = [sys.executable, "-X", "importtime", "-m", "mvrl.grade", *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    graded = read(tmp_path / "out/graded.csv")
    assert list(graded.columns) == [*SHEET.columns, *ADDED]
    assert graded[SHEET.columns].equals(SHEET.replace("=SUM(A1:A9) variable", "'=SUM(A1:A9) variable"))
    assert graded.suggested_grade[[0, 3, 5]].tolist() == ["4.5", "0.0", "4.5"]  # given, blank, the same as given
    assert graded.review[[0, 3, 5, 6]].tolist() == ["False", "False", "False", "True"]
    assert graded.missing[1] == "variable, stores, address"
    assert "suggestions" in done.stdout
    assert "no known word: row 8" in done.stdout
    assert "uncalibrated" not in done.stdout
    assert "wandb" not in done.stderr


def test_without_grades_it_says_uncalibrated_and_similarity_is_the_same(run, capsys):
    ungraded = run(SHEET.drop(columns="Grade"), "max_grade=10")
    assert "uncalibrated" in capsys.readouterr().out
    assert ungraded.similarity.equals(run(SHEET).similarity)
    assert float(ungraded.suggested_grade[0]) == pytest.approx(10 * float(ungraded.similarity[0]), abs=1e-3)


def test_a_workbook_with_other_names_and_a_question_typed_once(run):
    sheet = SHEET[SHEET.Student != "011"].sort_values("QUESTION", kind="stable")
    expected = run(sheet)[ADDED]
    sheet.loc[sheet.QUESTION.duplicated(), ["QUESTION", "Reference"]] = ""
    sheet = sheet.rename(columns={"answer": "Student answer", "Grade": "Points"})
    assert run(sheet, "columns.answer=student answer", "columns.grade=points", name="a.xlsx")[ADDED].equals(expected)


def test_its_own_output_can_be_graded_again(run):
    first = run(SHEET)
    assert run(first).equals(first)


def test_a_teachers_own_review_column_is_kept(run):
    assert run(SHEET.assign(review="see me"))["review (original)"].eq("see me").all()


@pytest.mark.parametrize(
    ("sheet", "settings", "message"),
    [
        (SHEET.assign(Grade=["4", "", "B+", "", "", "", ""]), [], r"row 4.*'B\+' is not a number"),
        (SHEET.assign(Grade=["4", "7", "", "", "", "", ""]), [], "row 3: the grade 7 is not between 0 and 5"),
        (SHEET.assign(Grade=["-1", "", "", "", "", "", ""]), [], "row 2"),
        (SHEET.assign(Reference=["x", "", "", "", "", "", ""]), [], "row 3 has no reference"),
        (SHEET.drop(columns="Reference"), [], "columns.reference=NAME"),
        (SHEET, ["columns.grade=points"], "no column 'points'"),
        (SHEET, ["max_grade=0"], "max_grade must be"),
        (SHEET, ["review=3"], "from 0 to 1"),
        (SHEET, ["vectors=null"], "needs vectors=FILE"),
        (SHEET, ["grader=coverage"], "Add grader=cca"),
        (SHEET, ["output=graded.txt"], r"\.csv file"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(run, tmp_path, sheet, settings, message):
    with pytest.raises(SystemExit, match=message):
        run(sheet, *settings)
    assert not (tmp_path / "graded.csv").exists()


def test_the_sheet_is_never_overwritten(run):
    with pytest.raises(SystemExit, match="would overwrite"):
        run(SHEET, name="graded.csv")


def test_grades_typed_into_a_csv_and_an_unrelated_workbook_are_never_replaced(run, tmp_path):
    run(SHEET).assign(Grade="3").to_csv(tmp_path / "graded.csv", index=False)
    with pytest.raises(SystemExit, match="would overwrite your grades"):
        run(SHEET)
    assert read(tmp_path / "graded.csv").Grade.eq("3").all()
    pd.DataFrame({"term": [1]}).to_excel(gradebook := tmp_path / "gradebook.xlsx", index=False)
    with pytest.raises(SystemExit, match="no record of writing it"):
        run(SHEET, f"output={gradebook}")
    assert pd.read_excel(gradebook).columns.tolist() == ["term"]
