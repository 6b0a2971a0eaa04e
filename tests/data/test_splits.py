import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvrl.data.splits import split_rows


@given(st.lists(st.integers(1, 80), min_size=1, max_size=8), st.floats(0.01, 0.6), st.integers(0, 99))
def test_a_split_is_a_stratified_partition_of_the_labelled_rows(sizes, ratio, seed):
    sizes = np.array([40, *sizes])
    y = np.random.default_rng(0).permutation(np.r_[np.repeat(np.arange(len(sizes)), sizes), [-1] * 5])
    split = split_rows(y, ratio, seed)
    train, validation = (np.bincount(y[rows], minlength=len(sizes)) for rows in split[:2])
    assert sorted(np.concatenate(split)) == list(np.flatnonzero(y >= 0))
    assert train.min() >= 1
    assert np.abs(validation - 0.1 * sizes).max() <= 1
    assert np.abs(train - ratio * (sizes - validation)).max() <= 1
    np.testing.assert_array_equal(split.validation, split_rows(y, 0.3, seed).validation)
    visible, mask = split.visible(y)
    assert (visible[split.test] == -1).all()
    np.testing.assert_array_equal(np.flatnonzero(mask), split.validation)


def test_the_seed_decides_the_split():
    y = np.arange(1000) % 4
    assert list(map(len, split_rows(y, 0.1, 0))) == [90, 100, 810]
    np.testing.assert_array_equal(split_rows(y, 0.1, 0).train, split_rows(y, 0.1, 0).train)
    assert set(split_rows(y, 0.1, 0).train) != set(split_rows(y, 0.1, 1).train)


@pytest.mark.parametrize(
    ("y", "ratio", "message"), [([0] * 50, 0.1, "one class"), ([0, 1], 0.1, "leave no"), ([0, 1] * 50, 10, "below 1")]
)
def test_impossible_splits_are_refused(y, ratio, message):
    with pytest.raises(ValueError, match=message):
        split_rows(np.array(y), ratio, 0)
