import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

import mvrl
from mvrl.data.views import Views
from mvrl.methods.baselines.trees import Trees, TreeShape, TreeTable


def as_views(x):
    return Views([x.astype(np.float32)], np.ones((len(x), 1), bool))


def one_tree(x, targets, shape):
    table, rows = TreeTable(as_views(x), targets, np.random.default_rng(0)), np.arange(len(x))
    return Trees.pack(table.columns, [table.grow(rows, targets, np.ones_like(targets), shape, rows)[0]])


@pytest.mark.parametrize(("n_outputs", "depth", "min_leaf"), [(1, 1, 1), (1, 3, 20), (3, 3, 10)])
def test_a_tree_equals_scikit_learns_where_each_value_has_its_own_bin(n_outputs, depth, min_leaf):
    rng = np.random.default_rng(0)
    x, new, targets = rng.integers(8, size=(400, 5)), rng.uniform(0, 7, (200, 5)), rng.normal(size=(400, n_outputs))
    peer = DecisionTreeRegressor(max_depth=depth, min_samples_leaf=min_leaf).fit(x, targets)
    ours = one_tree(x, targets, TreeShape(depth, min_leaf, n_candidates=5))
    np.testing.assert_allclose(ours(as_views(new)), peer.predict(new).reshape(200, -1), atol=1e-5)


def test_a_row_that_lacks_the_view_gets_the_mean_target():
    x = np.random.default_rng(0).normal(size=(100, 2))
    tree = one_tree(x, x[:, :1] ** 2, TreeShape(3, 5, n_candidates=2))
    lacking = Views([np.zeros((1, 2), np.float32)], np.zeros((1, 1), bool))
    assert tree(lacking)[0, 0] == pytest.approx((x[:, 0] ** 2).mean(), abs=1e-5)


@pytest.mark.parametrize("method", [mvrl.Forest, mvrl.Boosting])
def test_an_ensemble_finds_a_step_between_the_edges_of_its_bins(method):
    x = np.random.default_rng(0).random((3000, 3))
    step = x[:, 0] > 0.337
    assert method().fit([x[:1500]], step[:1500]).score([x[1500:]], step[1500:]) > 0.995


def test_boosting_learns_many_classes_from_two_labels_each():
    rng, y = np.random.default_rng(0), np.arange(600) % 60
    x = 2 * rng.normal(size=(60, 30))[y] + rng.normal(size=(600, 30))
    assert mvrl.Boosting().fit([x[:120]], y[:120]).score([x[120:]], y[120:]) > 0.7
