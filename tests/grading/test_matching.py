import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mvrl.grading.cca import CCAGrader
from mvrl.grading.exam import Exam, round_to_step

NO_GRADER = CCAGrader(None)  # raises if it is asked
POWERHOUSE = "It releases energy from food"
OPTIONS = [POWERHOUSE, "It stores energy from food", "It makes proteins for the cell"]


def suggest(key, answers, grades=None, grader=NO_GRADER, question="Which is it?", marking="", tolerance="", **scale):
    count = len(answers)
    exam = Exam([question] * count, [key] * count, answers, grader, [marking] * count, [tolerance] * count)
    return exam.suggest(grades, **scale)


@pytest.mark.parametrize(
    ("key", "right", "wrong"),
    [
        ("B", ["b", "(B)", "B) Canberra", "option b"], ["C", "c.", ""]),
        ("A, C", ["C;A", "a and c", "AC"], ["B", "B, D"]),
        ("B) Canberra", ["B", "canberra"], ["C) Sydney"]),
        ("True", ["T", "yes", "TRUE.", "Yes, it is"], ["F", "false", "not true"]),
        ("No", ["n", "False"], ["Y", "Yes, because it is", "I do not know"]),
        ("No", ["No, it isn't", "No."], []),
        ("5 MW", ["5 megawatts", "5MW"], ["6 MW"]),
        ("20 mL", ["20 ml", "20 millilitres"], []),
        ("3 pm", ["3 PM"], []),
        ("5 kg", ["5 KG", "5 Kilograms"], []),
        ("Fe -> iron; Sn -> tin", ["Sn -> tin; Fe -> iron"], []),
        ("0.75", ["3/4", "75%", "0,75", ".750", "¾", "three quarters", "7.5e-1"], ["0.57", "-0.75", "75", "4/3"]),
        ("1000", ["1,000", "1 000", "10³", "one thousand"], ["103", "1"]),
        ("-1 1/2", ["−1.5", "x = -3/2"], ["1.5"]),
        ("3.14 ± 0.01", ["3.15", "3,13", "22/7"], ["3.16"]),
        ("200 +/- 5%", ["190", "210"], ["211"]),
        ("5 km/h", ["5km/h", "5 kilometres per hour"], ["6 km/h"]),
        ("USA | United States", ["usa", "the United States."], ["idk"]),
        ("red; green", ["Green, red", "red and green"], []),
        ("2; 3", ["2,3", "3,2"], []),
        ("x = 4", ["4", "X=4"], ["y = 5"]),
        ("Canberra", ["CANBERRA!", "It is Canberra"], []),
    ],
)
def test_plain_answers_get_all_or_nothing_and_no_review(key, right, wrong):
    result = suggest(key, right + wrong)
    assert result.suggested_grade.tolist() == [5] * len(right) + [0] * len(wrong)
    assert not result.review.any()


@pytest.mark.parametrize(
    ("key", "answer", "grade"),
    [
        ("Canberra", "Melbourne", 0),
        ("Canberra", "canbera", 4),
        ("Canberra", "not Canberra", 0),
        ("Canberra", "Canberra or Sydney", 0),
        ("Canberra", "Perth Canberra Sydney", 2.5),
        ("symmetric", "asymmetric", 0),
        ("hypertonic", "hypotonic", 0),
        ("O(n log n)", "O(log n)", 0),
        ("C++", "C", 0),
        ("Leonardo da Vinci", "Leonardo DiCaprio", 0),
        ("colour; color", "color", 5),
        ("B", "B, C", 0),
        ("A, C", "A", 2.5),
        ("red; blue", "red, blue, green, pink", 2.5),
        ("red; blue; pink", "red;blue;pink;green", 3.75),
        ("2; 3", "2,3,4,6", 2.5),
        ("2.5; 3.5", "2,5", 5),
        ("x = 4", "y = 4", 5),
        ("1/3", "0.33", 5),
        ("1234", "1.234", 5),
        ("1,000", "1", 0),
        ("9.8 m/s^2", "9.8", 4),
        ("0.75", "0.75 or 0.5", 0),
        ("5 MW", "5 mW", 2.5),
        ("5 MW", "5 milliwatts", 2.5),
        ("5 MW", "5 mw", 5),
        ("8 MB", "about 8 Mb", 2.5),
        ("5m", "5M", 2.5),
        ("MHz", "It is mHz", 2.5),
        ("M", "m", 2.5),
        ("5 PW", "5 pW", 2.5),
        ("CO", "It is Co", 5),
        ("2 kV; 5 MW", "5 mW; 2 kV", 2.5),
        ("No", "No, it is flat", 5),
        ("No", "No, it is", 5),
        ("True", "Yes, it is not", 5),
        ("True", "No, it really is round", 0),
        ("part 1: iron; part 2: 5 m", "part 1: irons; part 2: 6 m", 2.5),
        ("Fe=>iron,Sn=>tin", "Fe=>iron,Sn=>zinc", 2.5),
    ],
)
def test_a_doubtful_answer_is_marked(key, answer, grade):
    result = suggest(key, [answer])
    assert result.suggested_grade[0] == grade
    assert result.review[0]


def test_a_no_that_restates_the_question_must_deny_it():
    answers = ["No, the Earth is not flat", "No, it is flat", "Yes, the Earth is flat", "no it is flat"]
    assert suggest("No", answers, question="Is the Earth flat?").review.tolist() == [False, True, False, True]


def test_a_possible_synonym_is_reviewed_once_and_graded_for_all():
    answers = ["car", "Automobile", "bus", "automobile.", "automobile"]
    assert suggest("car", answers).review.tolist() == [False, True, True, False, False]
    graded = suggest("car", answers, [np.nan, 4.7, np.nan, np.nan, np.nan], step=1)
    assert graded.suggested_grade.tolist() == [5, 4.7, 0, 4.7, 4.7]
    assert graded.review.tolist() == [False, False, True, False, False]


def test_equal_answers_with_different_grades_are_marked():
    result = suggest("car", ["auto"] * 3, [5, 0, np.nan], step=1)
    assert result.suggested_grade.tolist() == [5, 0, 3]
    assert result.review.tolist() == [False, False, True]


def test_marks_for_one_blank_do_not_reach_the_others():
    assert suggest("car", ["", ""], [5, np.nan]).suggested_grade.tolist() == [5, 0]


def test_a_tolerance_beside_the_key():
    assert suggest("0.3", ["0.1", "0.5", "0.51"], tolerance="0,2").suggested_grade.tolist() == [5, 5, 0]


def test_options_that_are_sentences_are_matched():
    stated = suggest(POWERHOUSE, OPTIONS, marking="choice")
    assert stated.suggested_grade.tolist() == [5, 0, 0]
    assert not stated.review.any()
    noticed = suggest(POWERHOUSE, OPTIONS * 3)
    assert noticed.suggested_grade.tolist() == [5, 0, 0] * 3
    assert noticed.review.sum() == 2


def test_an_open_answer_is_scored_by_the_nearest_accepted_one(vectors_file):
    accepted = ["the last item added is removed first", "a variable stores a memory address"]
    result = suggest(" | ".join(accepted), accepted, grader=CCAGrader(vectors_file))
    assert result.similarity.tolist() == pytest.approx([1, 1])


def test_a_class_that_explains_a_short_key_goes_to_the_grader(vectors_file):
    explained = [f"a structure stores data in the {word} location" for word in ("last", "first", "two", "cat", "item")]
    result = suggest("stack", ["Stack", "queue", *explained], grader=CCAGrader(vectors_file))
    assert result.matched.tolist() == [True, True] + [False] * 5
    assert result.suggested_grade[1] == 0
    taught = suggest("stack", ["Stack", "queue", *explained], [np.nan] * 2 + [4] * 5, CCAGrader(vectors_file))
    assert taught.suggested_grade[0] == 5
    assert taught.suggested_grade[1] > 0
    assert taught.review[1]


@settings(max_examples=80, derandomize=True, deadline=None)
@given(*[st.text("ab T019.,/%-^e|;()± ", min_size=1, max_size=10)] * 2)
def test_any_key_and_answer_give_a_grade_in_range_or_a_clear_error(key, answer):
    try:
        grades = suggest(key, [answer], marking="words").suggested_grade
    except ValueError as error:
        if not any(cause in str(error) for cause in ("The tolerance", "no reference answer")):
            raise
    else:
        assert grades.between(0, 5).all()


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.floats(0, 1), st.sampled_from([0.5, 1, 1.25, 7]), st.sampled_from([0.1, 0.25, 1, 2]))
def test_rounding_stays_on_the_scale_and_within_half_a_step(share, points, step):
    rounded = round_to_step(np.array([share * points]), np.array([points]), step)[0]
    assert 0 <= rounded <= points
    assert abs(rounded - share * points) <= step / 2 + 1e-8
    assert rounded == points or rounded / step == pytest.approx(round(rounded / step))
