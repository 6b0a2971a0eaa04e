import numpy as np
import pytest

from mvrl.grading.calibration import GradeRegression
from mvrl.grading.question import Scores


def scores_of(similarity, kinds=None):
    """Answers of one kind mean the same."""
    kinds = np.arange(len(similarity)) if kinds is None else kinds
    meaning = np.eye(kinds.max() + 1)[kinds]
    return Scores(similarity, similarity, similarity[:, None], meaning, [None] * len(similarity))


def test_without_grades_the_graders_guess_stands():
    similarity = np.linspace(0, 1, 9)
    np.testing.assert_allclose(GradeRegression([scores_of(similarity)], [np.full(9, np.nan)]).predict(0), similarity)


def test_a_teachers_curve_carries_over_to_a_question_without_grades():
    rng = np.random.default_rng(0)
    scores = [scores_of(rng.random(10)) for _ in range(8)]
    shares = [each.similarity**2 for each in scores[:-1]] + [np.full(10, np.nan)]
    np.testing.assert_allclose(GradeRegression(scores, shares).predict(7), scores[7].similarity ** 2, atol=0.03)


def test_a_floor_lifts_the_guess_until_grades_outweigh_it():
    scores = [scores_of(np.linspace(0, 1, 9))] * 8
    assert GradeRegression(scores, [np.full(9, np.nan)] * 8).predict(0, floor=0.35)[0] == pytest.approx(0.35)
    strict = [scores[0].similarity] * 7 + [np.full(9, np.nan)]
    assert GradeRegression(scores, strict).predict(7, floor=0.35)[0] < 0.01


def test_a_right_answer_unlike_the_reference_lifts_those_that_mean_the_same():
    kinds, shares = np.arange(20) % 2, np.full(20, np.nan)
    shares[:6] = kinds[:6]
    predicted = GradeRegression([scores_of(np.full(20, 0.3), kinds)], [shares]).predict(0)
    np.testing.assert_allclose(predicted, kinds, atol=0.1)


def test_review_takes_one_answer_of_each_common_kind_that_has_no_grade():
    kinds, shares = np.repeat([0, 1, 2, 3], [8, 6, 5, 1]), np.full(20, np.nan)
    shares[0] = 0.5
    chosen = GradeRegression([scores_of(np.full(20, 0.5), kinds)], [shares]).most_informative(0, np.arange(1, 20), 2)
    assert sorted(kinds[chosen]) == [1, 2]


def test_a_class_past_the_sample_size_is_predicted_in_full():
    similarity = np.random.default_rng(0).random(2500)
    shares = np.where(np.arange(2500) < 1200, 0.5 + similarity / 2, np.nan)
    predicted = GradeRegression([scores_of(similarity, np.arange(2500) % 3)], [shares]).predict(0)
    assert predicted == pytest.approx(0.5 + similarity / 2, abs=0.01)
