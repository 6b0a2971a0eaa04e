"""An assay that was run mostly on cases: which rows lack it tells the label, and by default no method may use that."""

import numpy as np
import pytest

import mvrl

NAMES = ["AdaptiveFusion", "BestView", "Concatenation", "Spreading", "ElasticNet", "Forest", "Boosting", "CCA"]


def cohort(seed, in_clinic=0.0, in_assay=0.0, n_rows=300):
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % 2
    views = [rng.normal(effect * y[:, None], size=(n_rows, 8)) for effect in (in_clinic, in_assay)]
    return [views[0], np.where(rng.random((n_rows, 1)) < 0.1 + 0.8 * y[:, None], views[1], np.nan)], views, y


def fitted(model, **signal):
    views, _, y = cohort(0, **signal)
    return model.fit(views, np.where(np.arange(300) < 200, y, -1))


@pytest.mark.filterwarnings("ignore::mvrl.methods.representation.IncompleteRowsWarning")
@pytest.mark.parametrize("name", NAMES)
def test_noise_stays_at_chance_and_new_patients_are_not_all_cases(name):
    model, (views, complete, y) = fitted(getattr(mvrl, name)()), cohort(1, n_rows=1000)
    assert model.score(views, y) == pytest.approx(0.5, abs=0.08)
    assert (model.transduction_[200:] == y[200:300]).mean() < 0.63
    assert model.predict_proba(complete)[:, 1].mean() == pytest.approx(0.5, abs=0.06)
    assert 0.15 < model.predict(complete).mean() < 0.85


@pytest.mark.parametrize("name", ["AdaptiveFusion", "Forest", "SpectralFusion"])
def test_nor_do_two_assays_tell_of_which_one_was_run_on_cases_and_one_on_controls(name):
    def two_assays(seed):
        (first, second), _, y = cohort(seed, n_rows=400)
        return [np.where(np.isnan(second) | (np.arange(400) % 10 < 2)[:, None], first, np.nan), second], y

    assert getattr(mvrl, name)().fit(*two_assays(0)).score(*two_assays(1)) < 0.6


@pytest.mark.parametrize("name", ["AdaptiveFusion", "Spreading"])
def test_a_value_is_not_read_off_a_missing_view(name):
    (views, _, y), (new, _, new_y) = cohort(0), cohort(1)
    assert getattr(mvrl, name)(task="regression").fit(views, 1.0 * y).score(new, 1.0 * new_y) < 0.05


def test_use_missingness_learns_it_and_no_row_depends_on_its_batch():
    model, (views, _, y) = fitted(mvrl.AdaptiveFusion(use_missingness=True)), cohort(1)
    assert model.score(views, y) > 0.85
    one_by_one = [model.predict_proba([views[0][[row]], None])[0] for row in range(12)]
    np.testing.assert_allclose(model.predict_proba([views[0][:12], None]), one_by_one, atol=1e-5)


@pytest.mark.parametrize("signal", [{"in_clinic": 1.0}, {"in_assay": 1.5}])
def test_a_real_signal_is_found_beside_it(signal):
    _, complete, y = cohort(1, **signal)
    assert fitted(mvrl.AdaptiveFusion(), **signal).score(complete, y) > 0.87
