import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvrl.grading.question import Oddity, screen
from mvrl.grading.text import MAX_WORDS, parse, tidy
from mvrl.io.spreadsheet import _as_text, as_typed

QUESTION = "What is the role of a prototype program in problem solving?"
REFERENCE = "It will simulate the behaviour of portions of the desired software product."


@given(st.text())
def test_every_word_lies_at_its_span(string):
    text = parse(tidy(string))
    assert [text.string[start:end].lower() for start, end in text.spans] == text.words
    assert len(text.stems) == len(text.is_negated) == len(text)


def test_a_number_has_one_stem_however_it_is_written():
    assert parse("two 2 2.0 20 -2 n-2").stems.tolist() == ["2", "2", "2", "20", "-2", "n", "2"]


def test_negation_ends_with_its_clause():
    text = parse(tidy("It doesn\N{RIGHT SINGLE QUOTATION MARK}t copy data but shares it. Never slow, always fast"))
    assert [word for word, negated in zip(text.words, text.is_negated) if negated] == ["copy", "data", "slow"]


def test_only_the_start_of_a_huge_answer_is_read():
    assert len(parse("word " * 1_000_000)) == MAX_WORDS


@pytest.mark.parametrize(
    ("answer", "oddity"),
    [
        (" <br> ", Oddity.EMPTY),
        ("I don't know, sorry", Oddity.GIVES_UP),
        ("idk", Oddity.GIVES_UP),
        ("I have no idea what a prototype is", Oddity.GIVES_UP),
        (QUESTION.upper(), Oddity.COPIES_QUESTION),
        ("The role of a prototype program is in problem solving", Oddity.COPIES_QUESTION),
        ("to simulate", Oddity.FRAGMENT),
        ("It will not simulate the behaviour of the product.", Oddity.NEGATES),
        ("Прототип имитирует поведение продукта", Oddity.OTHER_SCRIPT),
        ("software tests " * 200, Oddity.TOO_LONG),
        (f"{QUESTION} It mimics part of the product.", None),
        ("Not sure, but it simulates the product.", None),
        ("It simulates the product and is not the final product.", None),
    ],
)
def test_screening(answer, oddity):
    assert screen(parse(QUESTION), parse(REFERENCE), parse(tidy(answer))) is oddity


@pytest.mark.parametrize(
    ("question", "reference", "answer"),
    [
        ("Is a stack ordered?", "Yes, a stack is ordered.", "A stack is ordered."),
        ("Which is faster, an array or a list?", "An array.", "array"),
        ("What is the base case of merge sort?", "An array of size 1.", "The base case of merge sort is one."),
        ("Can the caller tell the size?", "No, the caller cannot know the size.", "The caller does not know the size"),
    ],
)
def test_a_right_answer_in_the_words_of_the_question_is_not_odd(question, reference, answer):
    assert screen(parse(question), parse(reference), parse(answer)) is None


@given(st.text("' -=5a", max_size=6))
def test_a_cell_that_was_guarded_against_formulas_reads_back_as_typed(cell):
    assert as_typed(_as_text(cell)) == cell
