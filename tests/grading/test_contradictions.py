import pytest

from mvrl.grading.cca import CCAGrader
from mvrl.grading.contradictions import contradiction
from mvrl.grading.exam import Exam
from mvrl.grading.text import parse

GASES = "Plants take in carbon dioxide and release oxygen."
PRESSURE = "The air pressure is lower on a mountain."


@pytest.mark.parametrize(
    ("reference", "answer"),
    [
        (PRESSURE, "The air pressure is higher on a mountain."),
        (PRESSURE, "Up there you would find a greater pressure"),
        ("The current increases when the resistance falls", "With less resistance, the current drops"),
        ("The reaction is exothermic and warms the flask", "It is an endothermic process"),
        ("Salt is soluble in water", "In water, salt stays insoluble"),
        ("The higher the altitude, the lower the pressure", "The higher the altitude, the higher the pressure"),
        (GASES, "Plants take in oxygen and release carbon dioxide."),
        (GASES, "They release carbon dioxide and take in oxygen."),
        (GASES, "Oxygen is taken in by plants and carbon dioxide is released."),
        ("The parent calls the child", "The child calls the parent"),
        ("The Moon orbits the Earth", "The Moon is orbited by the Earth"),
        ("The Earth goes around the Sun once a year", "The Sun goes around the Earth once a year"),
        ("Water moves from the roots to the leaves", "Water moves from the leaves to the roots"),
        ("Water moves from the roots to the leaves", "Water moves to the roots from the leaves"),
        ("Heat flows from the hot object to the cold object", "Heat flows from the cold object to the hot object"),
        ("Ice is less dense than water", "Water is less dense than ice"),
        ("A compiler turns source code into machine code", "A compiler turns machine code into source code"),
        ("TCP is reliable while UDP is fast", "UDP is reliable while TCP is fast"),
        (
            "Arteries carry blood away from the heart and veins carry blood to the heart",
            "Veins carry blood away from the heart and arteries carry blood to the heart",
        ),
        ("Mitosis makes two cells and meiosis makes four", "Mitosis makes four cells and meiosis makes two"),
        ("Class B inherits from class A", "Class A inherits from class B"),
        ("The cat chases the mouse", "The mouse hunts the cat"),
        ("First boil the water, then add the pasta", "First add the pasta, then boil the water"),
        ("It boils lower as the air pressure is lower", "It boils higher as the air pressure is lower"),
        ("Prices rise because demand grows", "Demand grows because prices rise"),
        ("Rubber does not conduct electricity", "Rubber conducts electricity well"),
        ("No, the bulb stays lit", "Yes, the bulb stays lit"),
        ("The loop runs while i < n holds", "The loop runs while i > n holds"),
        ("Water boils at 100 degrees at sea level", "At sea level it boils when it reaches 90 degrees"),
        ("The plant delivers 5 MW to the town", "The plant delivers 5 mW to the town"),
        ("Photosynthesis happens in the chloroplasts", "Photosynthesis happens in the mitochondria"),
    ],
)
def test_an_answer_that_may_say_something_else_is_noticed(reference, answer):
    assert contradiction(parse("Explain."), parse(reference), parse(answer))


@pytest.mark.parametrize(
    ("reference", "answer"),
    [
        (GASES, GASES.lower()),
        (GASES, "Plants release oxygen and take in carbon dioxide."),
        (GASES, "They take in carbon dioxide, and then they release oxygen into the air."),
        (PRESSURE, "On a mountain the air pressure is lower."),
        (PRESSURE, "When you go higher the pressure drops"),
        ("The Moon orbits the Earth", "The Earth is orbited by the Moon"),
        ("It needs light, water and minerals", "It needs minerals, water and light"),
        ("Rubber does not conduct electricity", "Rubber never conducts any electricity"),
        ("Water moves from the roots to the leaves", "Water moves to the leaves from the roots"),
        ("A stack is last in first out", ""),
    ],
)
def test_the_same_meaning_in_another_order_is_not(reference, answer):
    assert not contradiction(parse("Explain."), parse(reference), parse(answer))


def test_it_goes_to_the_teacher_with_the_reason_until_graded(vectors_file):
    reference = "the last item added is removed first"
    answers = [reference, "the first item added is removed first"]
    exam = Exam(["What is a stack?"] * 2, [reference] * 2, answers, CCAGrader(vectors_file))
    assert exam.suggest(review=0).doubt.tolist() == ["", "'first' where the reference has 'last'"]
    assert not exam.suggest([float("nan"), 0], review=0).review.any()
