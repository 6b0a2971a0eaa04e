import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvrl import Concatenation, MultiViewData
from mvrl.evaluation.cross_validation import ENOUGH_ROWS, Ablation, cross_validate, make_folds
from mvrl.methods.base import MultiViewMethod


class Parrot(MultiViewMethod):
    """Repeats any label that it is shown in a row's group, and says class 0 otherwise."""

    def _fit(self, views, labels):
        groups = np.arange(len(labels.codes)) if labels.groups is None else labels.groups
        return np.eye(labels.n_classes)[[max(0, *labels.codes[groups == group]) for group in groups]]


def data_set(y, views=None, groups=None):
    views = views or [np.random.default_rng(0).random((len(y), 2))] * 2
    classes, ids = list(map(str, range(max(y) + 1))), list(map(str, range(len(y))))
    return MultiViewData(views, list("abc"[: len(views)]), np.array(y), classes, ids, groups=groups)


@given(st.lists(st.integers(-1, 4), min_size=4, max_size=60).filter(lambda y: max(y) >= 0), st.integers(2, 6))
def test_folds_hold_each_labelled_row_once_and_share_out_each_class(y, n_folds):
    data = data_set(y)
    folds = make_folds(data, n_folds, seed=0)
    assert sorted(np.concatenate(folds)) == np.flatnonzero(data.y >= 0).tolist()
    counts = np.array([np.bincount(data.y[fold], minlength=5) for fold in folds])
    assert np.ptp(counts, axis=0).max() <= 1


def test_many_labels_need_only_some_folds():
    assert len(make_folds(data_set(np.arange(3 * ENOUGH_ROWS) % 2), 5, seed=0)) == 2


def test_a_held_out_label_never_reaches_the_method_even_through_its_group():
    y = np.arange(40) % 2
    for groups in (None, np.arange(40) % 10):
        data = data_set(y, groups=groups)
        assert (Parrot().fit(data.views, y, groups=groups).transduction_ == y).all()
        assert not cross_validate(Parrot(), data, make_folds(data, 5, seed=0)).outputs.argmax(axis=1).any()


def test_a_view_of_noise_adds_nothing_and_an_absent_one_is_untested():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    views = [rng.normal(4 * y[:, None], 1, (60, 3)), rng.normal(size=(60, 3)), np.full((60, 2), np.nan)]
    data = data_set(y, views)
    folds = make_folds(data, 3, 0)
    own = cross_validate(Concatenation(), data.select("ab"), folds)
    signal, noise, untested = Ablation(Concatenation(), data, own).view_values()
    assert (signal.alone.score > 0.95, signal.added.p_value < 0.01) == (True, True)
    assert (noise.alone.score < 0.7, noise.added.p_value > 0.05) == (True, True)
    assert untested.alone is None


class Learner(MultiViewMethod):
    """Reads the class off a view's first column, once it has trained for as many epochs as it `needs`."""

    def __init__(self, needs=0, max_epochs=200, trainer=None, scale="none"):
        self.needs, self.max_epochs, self.trainer, self.scale = needs, max_epochs, trainer, scale

    def _fit(self, views, labels):
        has_learned = (self.trainer or {}).get("max_epochs", self.max_epochs) >= self.needs
        return np.eye(2)[np.max([view[:, 0] > 1 for view in views.matrices], axis=0) * has_learned * 1]


@pytest.mark.parametrize("needs", [5, 10, 20, 21])
def test_held_out_scores_never_choose_how_long_a_refit_trains(needs):
    y, method, fits = np.arange(60) % 2, Learner(needs), []
    data = data_set(y, [np.random.default_rng(0).random((60, 2)) + shift * y[:, None] for shift in (2, 0)])
    folds = make_folds(data, 3, 0)
    ablation = Ablation(method, data, cross_validate(method, data, folds), lambda: fits.append(1))
    signal, noise = ablation.view_values()
    assert (signal.added.lead, noise.added.lead) == (pytest.approx(0.5), 0)
    assert (len(fits), ablation.is_abridged) == (6, False)
