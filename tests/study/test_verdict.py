import numpy as np
import pytest

from mvrl import MultiViewData
from mvrl.evaluation.assessment import Assessment
from mvrl.evaluation.cross_validation import Ablation, ViewValue
from mvrl.evaluation.sampling import most_doubtful, most_uncertain
from mvrl.evaluation.scored import Scored
from mvrl.reporting.study.verdict import findings
from mvrl.tasks import task_named
from mvrl.tasks.task import points

CLASSES = task_named("classification")


def headlines(n_labels, **n_right):
    """The verdict when each method gets its first `n_right` rows right."""
    rows, y = np.arange(n_labels), np.arange(n_labels) % 2
    data = MultiViewData([np.ones((n_labels, 1))] * 2, ["a", "b"], y, ["no", "yes"], list(map(str, rows)))
    outputs = {method: np.eye(2)[np.where(rows < count, y, 1 - y)] for method, count in n_right.items()}
    scores = {method: Scored(CLASSES, rows, y, own, rows, rows % 5) for method, own in outputs.items()}
    assessment = Assessment("adaptive", 5, scores)
    if alone := scores.pop("alone", None):
        assessment.ablation = Ablation(None, data, scores["adaptive"])
        assessment.view_values = [ViewValue("a", alone, None, None)]
    return " ".join(finding.headline for finding in findings(data, assessment))


@pytest.mark.parametrize(
    ("arguments", "said", "unsaid"),
    [
        ({"adaptive": 90, "alone": 70}, "90.0% (95% interval 78.6% to 95.7%). Combining the views helped", "guess"),
        ({"adaptive": 90, "best_view": 70, "spreading": 88}, "not shown to be better or worse", "beats"),
        ({"adaptive": 90, "best_view": 70, "spreading": 75}, "beats the simple baselines", "not shown"),
        ({"adaptive": 90, "best_view": 70, "alone": 88}, "made no difference", "helped"),
        ({"adaptive": 70, "alone": 90}, "did not help: 'a' is better alone", "beats"),
        ({"adaptive": 70, "best_view": 70, "spreading": 90}, "worse than a simple baseline", "beats"),
        ({"adaptive": 55, "best_view": 55}, "not shown to be better than guessing", "Expect"),
    ],
)
def test_the_verdict_follows_the_evidence(arguments, said, unsaid):
    text = headlines(100, **arguments)
    assert said in text
    assert unsaid not in text


@pytest.mark.parametrize(("n_labels", "scores"), [(6, {}), (12, {"adaptive": 12}), (22, {"adaptive": 14})])
def test_too_few_labels_promise_nothing(n_labels, scores):
    text = headlines(n_labels, **scores)
    assert "too few labels to tell" in text
    assert "Expect" not in text


def test_nearly_all_is_not_rounded_to_all():
    assert [points(share) for share in (0.9996, 0.996, 0.95, 1)] == ["99.9%", "99.6%", "95.0%", "100%"]


def test_rows_to_label_are_uncertain_and_come_from_different_boundaries():
    probabilities = np.array([[0.5, 0.5, 0], [0.51, 0.49, 0], [0.52, 0.48, 0], [0, 0.6, 0.4], [1, 0, 0]])
    assert most_uncertain(probabilities, np.arange(1, 5), 2).tolist() == [1, 3]


@pytest.mark.parametrize(("n_others", "expected"), [(8, [7, 6]), (200, [])])
def test_labels_to_check_are_confident_mistakes_that_no_class_prior_explains(n_others, expected):
    wrong, truth = np.array([0, 0, 0, 0, 0, 0.6, 0.95, 0.99, *[1] * n_others]), np.repeat([0, 1], [8, n_others])
    rows = np.arange(len(truth))
    assert (
        most_doubtful(Scored(CLASSES, rows, truth, np.column_stack([1 - wrong, wrong]), rows), 5).tolist() == expected
    )
