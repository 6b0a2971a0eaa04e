import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import metrics
from sksurv.metrics import concordance_index_censored

from mvrl.tasks import task_named
from mvrl.tasks.calibration import Conformal

RNG = np.random.default_rng(0)
SURVIVAL_ROWS = st.lists(st.tuples(st.integers(1, 9), st.booleans(), st.integers(0, 5)), min_size=3, max_size=40)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_class_metrics_agree_with_scikit_learn(n_classes):
    truth, outputs = RNG.integers(n_classes, size=200), RNG.dirichlet(np.ones(n_classes), 200)
    predicted = outputs.argmax(axis=1)
    assert task_named("classification").scores(truth, outputs) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
            "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
            "auc": metrics.roc_auc_score(truth, outputs if n_classes > 2 else outputs[:, 1], multi_class="ovr"),
        }
    )


def test_regression_metrics_agree_with_scikit_learn():
    truth, outputs, task = RNG.normal(size=50), RNG.normal(size=(50, 1)), task_named("regression")
    peers = {"r2": metrics.r2_score, "rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error}
    assert task.scores(truth, outputs) == pytest.approx({name: peer(truth, outputs) for name, peer in peers.items()})
    assert task.row_scores(truth, outputs).mean() == pytest.approx(metrics.r2_score(truth, outputs))


@given(SURVIVAL_ROWS)
def test_concordance_agrees_with_scikit_survival_under_ties(rows):
    time, event, risk = np.array(rows, float).T
    assume(event.any() and time[event == 1].min() < time.max())
    truth, task = np.column_stack([time, event]), task_named("survival")
    expected = concordance_index_censored(event == 1, time, risk)[0]
    assert task.scores(truth, risk[:, None])["concordance"] == pytest.approx(expected)
    assert task.row_scores(truth, risk[:, None]).mean() == pytest.approx(expected)


@pytest.mark.parametrize(("n_rows", "rank"), [(9, 9), (19, 18), (100, 91)])
def test_the_conformal_radius_is_the_textbook_order_statistic(n_rows, rank):
    errors = RNG.permutation(n_rows) + 1.0
    assert Conformal.fit(errors, np.full(n_rows, 1 / n_rows)).radius == rank


@pytest.mark.parametrize(
    ("task", "y", "message"),
    [
        ("regression", [2.0, 2.0, np.nan], "constant"),
        ("regression", ["a", "b", "c"], "must hold numbers"),
        ("survival", [[-1, 1], [2, 1], [3, 0]], "negative"),
        ("survival", [[1, 0], [2, 0], [3, 0]], "no events"),
        ("survival", [[1, 5], [0, 7], [1, 9]], "time must come first"),
        ("classification", [0.5, 1.5, 2.5], "task='regression'"),
    ],
)
def test_a_bad_target_names_its_fault(task, y, message):
    with pytest.raises(ValueError, match=message):
        task_named(task).labels(y, None, 3)


def test_minus_one_is_a_value_in_regression():
    assert task_named("regression").labels([-1, 0, np.nan], None, 3).known.tolist() == [True, True, False]
