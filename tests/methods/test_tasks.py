"""Values and survival times, for every method that serves them."""

import numpy as np
import pytest

import mvrl
from mvrl.methods.baselines import BASELINES
from mvrl.tasks.hazards import cox_ridge
from mvrl.tasks.survival import deviance_residuals

RNG = np.random.default_rng(0)
CAUSE = RNG.normal(size=300)
VIEWS = [CAUSE[:, None] * RNG.normal(size=width) + 0.5 * RNG.normal(size=(300, width)) for width in (6, 9)]
EVENT_AT, LOST_AT = RNG.exponential(np.exp(-2 * CAUSE)), RNG.exponential(3, 300)
TIMES = np.column_stack([np.minimum(EVENT_AT, LOST_AT), EVENT_AT < LOST_AT])
TARGETS = {
    "values": ("regression", 1000 + 50 * CAUSE, 0.8),
    "prices": ("regression", 1e5 * np.exp(0.7 * CAUSE), 0.5),
    "times": ("survival", TIMES, 0.75),
}
NAMES = ["AdaptiveFusion", *(baseline.export for baseline in BASELINES.values()), "CCA"]


def fitted(name, task, y, n_labels):
    visible = y[:200].copy()
    visible[n_labels:] = np.nan
    return getattr(mvrl, name)(task=task).fit([view[:200] for view in VIEWS], visible)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", NAMES)
def test_learns_and_saves_each_kind_of_target(name, target, tmp_path):
    task, y, least = TARGETS[target]
    model, new = fitted(name, task, y, 100), [view[200:] for view in VIEWS]
    assert model.score(new, y[200:]) > least
    assert model.score([None, new[1]], y[200:]) > (0.7 if task == "survival" else 0.1)
    assert np.corrcoef(model.transduction_[100:], CAUSE[100:200])[0, 1] > 0.75
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(mvrl.load(tmp_path / "model").predict(new), model.predict(new))


@pytest.mark.parametrize("n_labels", [2, 5])
@pytest.mark.parametrize("name", NAMES)
def test_a_handful_of_labels_gives_finite_predictions(name, n_labels):
    times = np.column_stack([np.arange(300), np.arange(300) % 3 == 0]).astype(float)
    for task, y in (("regression", CAUSE), ("survival", times)):
        assert np.isfinite(fitted(name, task, y, n_labels).transduction_).all()


def test_the_cox_fit_equals_scikit_survivals_with_tied_times():
    models = pytest.importorskip("sksurv.linear_model")
    times = np.column_stack([np.ceil(5 * TIMES[:, 0]), TIMES[:, 1]])
    records = np.rec.fromarrays([times[:, 1] == 1, times[:, 0]])
    peer = models.CoxPHSurvivalAnalysis(alpha=3.0, ties="breslow").fit(VIEWS[0], records)
    np.testing.assert_allclose(cox_ridge(VIEWS[0], times, 3.0, tol=1e-10), peer.coef_, atol=1e-4)


def test_deviance_residuals_of_a_worked_example():
    times = np.array([[1.0, 1], [2, 0], [3, 1]])  # the cumulative hazards are 1/3, 1/3 and 4/3
    squares = [-2 * (2 / 3 + np.log(1 / 3)), 2 / 3, -2 * (-1 / 3 + np.log(4 / 3))]
    np.testing.assert_allclose(deviance_residuals(times, times), np.sqrt(squares) * [1, -1, -1])
