import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.stats import spearmanr

import mvrl
from mvrl.data.splits import Shuffles


def features_of(views, y, task="classification", groups=None):
    names, classes = list("abc"[: len(views)]), ["well", "ill", "worse"] * (task == "classification")
    ids = list(map(str, range(len(y))))
    return mvrl.feature_importance(mvrl.MultiViewData(views, names, y, classes, ids, task=task, groups=groups))


def by_column(features):
    return features.iloc[features.feature.str.removeprefix("column ").astype(int).argsort()]


def test_finds_twelve_shifted_columns_among_3500():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    views = [rng.normal(size=(400, width)) + 1.2 * y[:, None] * (np.arange(width) < 6) for width in (2000, 1500)]
    features = features_of(views, np.where(np.arange(400) < 100, y, -1))
    true = features.feature.isin([f"column {number}" for number in range(1, 7)])
    assert features.columns.tolist() == ["view", "feature", "importance", "direction", "reliable"]
    assert true[:12].sum() >= 10
    assert features.reliable[true].sum() >= 6
    assert not features.reliable[~true].any()
    assert set(features.direction[true]) == {"higher in ill"}


@pytest.mark.parametrize("density", [1.0, 0.1])
def test_importance_is_spearmans_correlation_however_it_is_stored(density):
    rng = np.random.default_rng(0)
    y = rng.normal(size=300)
    view = (y[:, None] * [2, -1, 0.7] + rng.normal(size=(300, 3))).round() * (rng.random((300, 3)) < density)
    features = features_of([view], y, "regression")
    np.testing.assert_allclose(by_column(features).importance, abs(spearmanr(view, y)[0][-1, :-1]), atol=1e-4)
    pd.testing.assert_frame_equal(features_of([sp.csr_array(view)], y, "regression"), features)


def test_copies_do_not_hide_each_other():
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    view = rng.normal(size=(80, 40))
    view[:, 0] += 2 * y
    alone = features_of([view], y).importance[0]
    view[:, :20] = view[:, :1]
    features = features_of([view], y)
    assert features.reliable.tolist() == [True] * 20 + [False] * 20
    np.testing.assert_allclose(features.importance[:20], alone, rtol=1e-5)


def test_directions_in_each_task():
    rng = np.random.default_rng(0)
    state = rng.normal(size=300)
    view = np.c_[state, -state, np.ones(300), abs(state) * rng.choice([-1, 1], 300)]
    values = by_column(features_of([view[:, :3]], state, "regression"))
    assert values.direction.tolist() == ["higher when the target is high", "lower when the target is high", ""]
    assert values.reliable.tolist() == [True, True, False]
    assert features_of([view[:, 3:]], abs(state), "regression").direction[0] == "extreme when the target is high"
    times = np.c_[rng.exponential(np.exp(-state)), rng.random(300) < 0.7]
    risks = by_column(features_of([view[:, :2]], times, "survival"))
    assert risks.direction.tolist() == ["higher when the risk is high", "lower when the risk is high"]
    y = np.arange(300) % 3
    classes = by_column(features_of([3 * np.eye(3)[y] + rng.normal(size=(300, 3))], y))
    assert classes.direction.tolist() == ["higher in well", "higher in ill", "higher in worse"]


def test_random_labels_make_nothing_reliable():
    rngs = map(np.random.default_rng, range(20))
    assert sum(features_of([rng.normal(size=(60, 200))], rng.integers(0, 3, 60)).reliable.any() for rng in rngs) <= 2


def test_repeated_rows_of_a_patient_count_once():
    rng, groups = np.random.default_rng(0), np.arange(300) // 10
    view, y = rng.normal(size=(30, 200))[groups] + 0.1 * rng.normal(size=(300, 200)), groups % 2
    view[:, 0] += 4 * y
    assert features_of([view], y).reliable.sum() > 20
    features = features_of([view], y, groups=groups)
    assert features.feature[features.reliable].tolist() == ["column 1"]


def test_lacking_a_view_does_not_make_its_features_matter():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    views = [rng.normal(5, size=(200, 20)) for _ in range(3)]
    views[1][rng.random(200) < 0.1 + 0.8 * y] = np.nan
    views[2][2:] = np.nan
    assert not features_of(views, y).reliable.any()


def test_without_two_different_labels_there_is_no_table():
    for y in ([-1, -1, -1, -1], [0, 0, -1, -1]):
        assert features_of([np.eye(4)], np.array(y)).empty


def test_a_shuffle_hands_a_groups_value_on_whole():
    groups = np.array([0, 0, 0, 1, 2, 2])
    values = np.array([1.0, 2, 3])[groups, None]
    shuffled = Shuffles.draw(values, 50, np.random.default_rng(0), groups)(values)[..., 0].round(9)
    np.testing.assert_array_equal(shuffled, shuffled[:, [0, 3, 4]][:, groups])
    assert len(np.unique(shuffled, axis=0)) == 6
