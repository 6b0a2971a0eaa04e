import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from mvrl import MultiViewData
from mvrl.core.matrices import dense
from mvrl.data import damage
from mvrl.data.views import present_rows

RNG = np.random.default_rng(0)
VIEWS = [RNG.normal(size=(200, width)) * (RNG.random((200, width)) < 0.6) for width in (3, 20, 30)]


def with_missing_views(views, share, seed):
    return damage.with_missing_views(MultiViewData(views), share, seed).views


def with_noisy_views(views, share, seed):
    return damage.with_noisy_views(MultiViewData(views), share, seed).views


def presence(views):
    return np.column_stack([present_rows(view) for view in views])


@given(st.floats(0, 1), st.integers(0, 99))
def test_the_given_share_of_rows_loses_views_but_never_all(share, seed):
    present = presence(with_missing_views(VIEWS, share, seed))
    assert (~present.all(axis=1)).sum() == round(200 * share)
    assert present.any(axis=1).all()
    assert (presence(with_missing_views(VIEWS, share / 2, seed)) >= present).all()
    np.testing.assert_array_equal(presence(with_missing_views(list(map(sp.csr_array, VIEWS)), share, seed)), present)


def test_a_single_view_cannot_go_missing():
    with pytest.raises(ValueError, match="two views or more"):
        with_missing_views(VIEWS[:1], 0.1, 0)


@given(st.floats(0, 1), st.integers(0, 99))
def test_noise_replaces_one_view_of_a_row_whatever_the_storage(share, seed):
    noisy = with_noisy_views(VIEWS[1:], share, seed)
    changed = np.sum([(after != before).any(axis=1) for after, before in zip(noisy, VIEWS[1:])], axis=0)
    assert changed.sum() == (changed > 0).sum() == round(200 * share)
    for ours, theirs in zip(noisy, with_noisy_views(list(map(sp.csr_array, VIEWS[1:])), share, seed)):
        np.testing.assert_array_equal(ours, dense(theirs))


def test_noise_keeps_a_columns_values_and_loses_their_link_to_the_row():
    signal = np.tile(np.arange(2_000.0)[:, None], 2)
    (noisy,) = with_noisy_views([signal], 1, 0)
    np.testing.assert_array_equal(np.sort(noisy, axis=0), signal)
    assert np.abs(np.corrcoef([*noisy.T, signal[:, 0]]) - np.eye(3)).max() < 0.1
