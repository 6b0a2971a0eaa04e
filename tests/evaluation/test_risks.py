from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score
from sksurv.compare import compare_survival
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import brier_score, cumulative_dynamic_auc
from sksurv.nonparametric import kaplan_meier_estimator

from mvrl.evaluation import risks
from mvrl.evaluation.scored import Scored
from mvrl.tasks import Classification, Survival
from mvrl.tasks.calibration import SurvivalCurves, default_horizons


def cohort(n_rows, seed=0, decimals=1):
    """Exponential times with the hazard exp(risk). Rounding makes ties."""
    rng = np.random.default_rng(seed)
    risk = rng.normal(size=n_rows).round(1)
    event, censoring = rng.exponential(np.exp(-risk)), rng.exponential(2, n_rows)
    return np.c_[np.minimum(event, censoring).round(decimals) + 10.0**-decimals, event < censoring], risk


TRUTH, RISK = cohort(300)
RECORDS = Survival().estimator_target(TRUTH)


def scored(task, truth, outputs, groups=None, folds=None):
    rows = np.arange(len(truth))
    return Scored(task, rows, truth, outputs, rows if groups is None else groups, folds)


@pytest.mark.parametrize("time", [0.25, TRUTH[0, 0], 1.5])
def test_the_time_dependent_auc_and_the_brier_score_are_scikit_survivals(time):
    had_event, weights = risks.status_at(TRUTH, time)
    surviving = np.exp(-time * np.exp(RISK))
    assert risks.auc(had_event, RISK, weights) == pytest.approx(cumulative_dynamic_auc(RECORDS, RECORDS, RISK, time)[1])
    expected = brier_score(RECORDS, RECORDS, surviving, time)[1][0]
    assert (weights * (1 - surviving - had_event) ** 2).mean() == pytest.approx(expected)


def test_kaplan_meier_its_band_and_the_log_rank_test_are_scikit_survivals():
    times, surviving, band = kaplan_meier_estimator(RECORDS["event"], RECORDS["time"], conf_type="log-log")
    curve = risks.KaplanMeier.of(TRUTH)
    np.testing.assert_allclose([curve.at(time) for time in times[:-1]], np.c_[surviving, band.T][:-1])
    for n_groups in (2, 3):
        parts = risks.risk_groups(RISK, n_groups)
        np.testing.assert_allclose(risks.log_rank(TRUTH, parts), compare_survival(RECORDS, parts))


def test_equal_risks_are_never_parted_by_their_order_in_the_file():
    assert risks.risk_groups(np.zeros(90), 3).max() == 0
    assert risks.risk_groups(np.repeat([2.0, 1.0], 45), 3).tolist() == [1] * 45 + [0] * 45


def test_with_few_events_the_curves_are_those_of_a_cox_model_on_the_risk():
    truth, risk = cohort(80, decimals=4)
    times, cox = [0.2, 0.5, 1.0], CoxPHSurvivalAnalysis().fit(risk[:, None], Survival().estimator_target(truth))
    expected = [curve(times) for curve in cox.predict_survival_function(risk[:, None])]
    np.testing.assert_allclose(SurvivalCurves.fit(truth, risk)(risk, times), expected, atol=0.02)


def test_the_curves_recover_the_true_survival_from_a_risk_in_any_unit():
    truth, risk = cohort(40_000, decimals=4)
    curves, new, times = SurvivalCurves.fit(truth, 50 * risk + 7), np.linspace(-1.5, 1.5, 9), np.linspace(0, 2, 11)
    surviving = curves(50 * new + 7, times)
    np.testing.assert_allclose(surviving, np.exp(-np.outer(np.exp(new), times)), atol=0.015)
    assert (np.diff(surviving, axis=0) <= 0).all()
    assert (np.diff(surviving, axis=1) <= 0).all()


@pytest.mark.parametrize(
    ("times", "cause"), [([1, 99], "followed"), (-1, "at least 0"), ("soon", "times"), ([], "times")]
)
def test_times_of_which_nothing_is_known_are_refused(times, cause):
    with pytest.raises(ValueError, match=cause):
        SurvivalCurves.fit(TRUTH, RISK)(RISK, times)


def test_default_horizons_are_round_times_within_the_follow_up():
    assert default_horizons(np.array([[154.7, 1], [349.5, 1], [349.5, 1], [629.0, 1], [900, 0]])) == [300, 340, 410]


def test_a_held_out_rows_survival_does_not_follow_its_own_label():
    held, curves = scored(Survival(), TRUTH, RISK[:, None], folds=np.arange(300) % 5), SurvivalCurves.fit(TRUTH, RISK)
    changed = replace(held, truth=np.vstack([[0.01, 1], TRUTH[1:]]))
    before, after = (risks.held_out_survival(each, curves, np.array([0.5])) for each in (held, changed))
    assert before[0] == after[0]
    assert before[1] != after[1]


def test_a_thresholds_figures_have_wilsons_intervals_and_count_groups():
    positive, called = TRUTH[:, 1] == 1, RISK > 0
    held = scored(Classification(), positive.astype(int), np.c_[1 - called, called])
    test = binomtest((called & positive).sum(), called.sum())
    found = risks.at_threshold(held, positive, called)["positive predictive value"]
    np.testing.assert_allclose(found, (test.statistic, *test.proportion_ci(method="wilson")))
    tenfold = np.repeat(np.arange(300), 10)
    repeated = risks.at_threshold(held.take(tenfold), positive[tenfold], called[tenfold])
    np.testing.assert_allclose(repeated["positive predictive value"], found)
    estimate = risks.auc_estimate(held, positive, RISK)
    assert estimate.low < estimate.value == pytest.approx(roc_auc_score(positive, RISK))
