import numpy as np
import pytest

import mvrl
from mvrl.evaluation.assessment import estimate
from mvrl.evaluation.cross_validation import CrossFit, make_folds
from mvrl.evaluation.sampling import most_uncertain

ROWS = np.arange(1000)


def two_classes(rare_share):
    rng = np.random.default_rng(0)
    y = (rng.random(len(ROWS)) < rare_share).astype(int)
    return [rng.normal(1.4 * y[:, None], size=(len(y), 3)) for _ in range(2)], y


def study(views, y, rows):
    seen = np.where(np.isin(ROWS, rows), y, -1)
    data = mvrl.MultiViewData(views, ["a", "b"], seen, ["common", "rare"], list(map(str, ROWS)))
    model = mvrl.Concatenation().fit(views, seen)
    return *estimate(CrossFit.begin(model, data), data, make_folds(data, 5, 0)), model


def test_the_interval_holds_after_the_suggested_rows_are_labelled():
    (views, y), rows = two_classes(0.5), ROWS[:60]
    held, sampling, model = study(views, y, rows)
    assert held.weights is None
    for _ in range(2):
        rows = np.append(rows, most_uncertain(model.outputs_, np.setdiff1d(ROWS, rows), 30))
        held, sampling, model = study(views, y, rows)
    truth, (low, high) = np.delete(model.transduction_ == y, rows).mean(), held.interval
    assert (sampling.lean, low < truth < high) == ("harder", True)
    assert abs(held.score - truth) < abs(held.row_scores.mean() - truth) / 2


def test_equally_many_labels_a_class_are_seen_to_be_unlike_the_rest():
    views, y = two_classes(0.09)
    _, sampling, _ = study(views, y, np.concatenate([np.flatnonzero(y == code)[:25] for code in (0, 1)]))
    assert sampling.class_shares == pytest.approx([0.91, 0.09], abs=0.06)


def test_a_method_that_corrects_for_other_shares_is_scored_on_those():
    y = (np.arange(400) < 40).astype(int)
    views = [np.random.default_rng(0).normal(0.8 * y[:, None], size=(400, 5))]
    data = mvrl.MultiViewData(views, ["a"], np.where(abs(np.arange(400) - 39.5) < 15, y, -1), ["no", "yes"], [""] * 400)
    model = mvrl.Concatenation().fit(views, data.y)
    folds = make_folds(data, 5, 0)
    assert estimate(CrossFit.begin(model, data), data, folds)[1].class_shares is None
    model.labels_are_typical_, model.estimated_shares_ = False, np.array([0.9, 0.1])
    held, _ = estimate(CrossFit.begin(model, data), data, folds)
    assert held.weights[held.truth == 0].sum() == pytest.approx(0.9)
