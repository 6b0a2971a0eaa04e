from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvrl.data.labels import group_numbers
from mvrl.data.splits import deal_folds, draw_rows, split_rows, with_holdout
from mvrl.tasks import task_named


@given(st.integers(20, 40), st.integers(2, 4), st.booleans(), st.integers(0, 999))
def test_no_split_puts_a_group_on_two_sides(n_groups, n_classes, one_class_a_group, seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(n_groups), rng.integers(2, 7, n_groups)))
    y = groups % n_classes if one_class_a_group else rng.integers(n_classes, size=len(groups))
    y[rng.random(len(y)) < 0.1] = -1
    labels = with_holdout(task_named("classification").labels(y, None, len(y), groups), rng)
    stopping = np.flatnonzero(labels.train), np.flatnonzero(labels.validation)
    for parts in (split_rows(y, 0.4, seed, groups=groups), deal_folds(y, 4, rng, groups), stopping):
        assert sorted(np.concatenate(parts)) == np.flatnonzero(y >= 0).tolist()
        assert not any(set(groups[one]) & set(groups[other]) for one, other in combinations(parts, 2))
    drawn = draw_rows(len(y), 30, rng, groups)
    assert np.isin(groups, groups[drawn]).sum() == len(drawn) > 23


def test_a_row_with_a_blank_group_stands_alone():
    assert group_numbers(np.array(["b", "", "b", None, ""], object), 5).tolist() == [0, 1, 0, 2, 3]


def test_validation_rows_may_not_tear_a_group():
    with pytest.raises(ValueError, match="'q' has both training and validation"):
        task_named("classification").labels([0, 1, 1, 0], np.array([False, False, True, True]), 4, list("pqqr"))
