import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvrl.evaluation.cross_validation import ENOUGH_ROWS, HeldOut, compare, cross_validate, make_folds
from mvrl.evaluation.view_value import value_views
from mvrl.methods.base import MultiViewMethod


class Parrot(MultiViewMethod):
    """Repeats any label that it is shown, and says class 0 otherwise."""

    def _fit(self, views, labels):
        return np.eye(labels.n_classes)[np.maximum(labels.codes, 0)]


def held_out(correct, rows=None):
    correct = np.array(correct, int)
    return HeldOut(np.arange(len(correct)) if rows is None else rows, np.ones_like(correct), correct, correct)


@given(st.lists(st.integers(-1, 4), min_size=4, max_size=60).filter(lambda y: max(y) >= 0), st.integers(2, 6))
def test_folds_hold_each_labelled_row_once_and_share_out_each_class(y, n_folds):
    y = np.array(y)
    folds = make_folds(y, n_folds, seed=0)
    assert sorted(np.concatenate(folds)) == np.flatnonzero(y >= 0).tolist()
    counts = np.array([np.bincount(y[fold], minlength=5) for fold in folds])
    assert np.ptp(counts, axis=0).max() <= 1


def test_many_labels_need_only_some_folds():
    assert len(make_folds(np.arange(3 * ENOUGH_ROWS) % 2, 5, seed=0)) == 2


def test_a_held_out_label_never_reaches_the_method():
    y = np.arange(20) % 2
    views = [np.random.default_rng(0).random((20, 2))] * 2
    assert (Parrot().fit(views, y).transduction_ == y).all()
    assert not cross_validate(Parrot(), views, y, make_folds(y, 5, seed=0)).predicted.any()


def test_the_interval_is_wilsons_for_half_the_rows():
    # Newcombe (1998), Table II
    assert held_out([1] * 2 * 81 + [0] * 2 * 182).interval == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert (held_out([0] * 7).interval[0], held_out([1] * 7).interval[1]) == (0, 1)


def test_methods_are_compared_on_the_rows_that_both_predicted():
    difference = compare(held_out([1] * 8 + [0, 0]), held_out([0, 1, 1] + [0] * 6, rows=np.arange(9)[::-1]))
    assert (difference.wins, difference.losses, difference.n_rows) == (6, 0, 9)
    assert difference.p_value == pytest.approx(2 / 2**6)


def test_a_view_of_noise_adds_nothing_and_an_absent_one_is_untested():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    absent = np.full((60, 2), np.nan)
    signal, noise, untested = value_views(
        [rng.normal(4 * y[:, None], 1, (60, 3)), rng.normal(size=(60, 3)), absent], y, 3, 0
    )
    assert (signal.alone.accuracy > 0.95, signal.added.p_value < 0.01) == (True, True)
    assert (noise.alone.accuracy < 0.7, noise.added.p_value > 0.05) == (True, True)
    assert untested.alone is None
