import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

import mvrl
from mvrl.linalg.canonical import bounded_direction


def planted(n_rows=100, widths=(300, 200)):
    """One state in columns 0 to 4 of every view, and a weaker one in columns 5 to 9."""
    rng = np.random.default_rng(0)
    states = np.repeat(rng.normal(size=(n_rows, 2)) * [2, 1.3], 5, axis=1)
    return [np.pad(states, ((0, 0), (0, width - 10))) + rng.normal(size=(n_rows, width)) for width in widths]


def by_search(gradient, bound):
    """The paper's Lemma 2.2: a soft threshold, searched for until the L1 norm is right."""

    def direction(threshold):
        kept = np.sign(gradient) * np.maximum(abs(gradient) - threshold, 0)
        return kept / np.linalg.norm(kept)

    if abs(direction(0)).sum() <= bound:
        return direction(0)
    return direction(brentq(lambda t: abs(direction(t)).sum() - bound, 0, abs(gradient).max() * (1 - 1e-9)))


@given(st.integers(0, 1000), st.integers(1, 50), st.floats(1.01, 8))
def test_the_closed_form_threshold_is_the_one_that_a_search_finds(seed, width, bound):
    gradient = np.random.default_rng(seed).normal(size=width)
    np.testing.assert_allclose(bounded_direction(gradient, bound), by_search(gradient, bound), atol=1e-7)


def test_equals_the_papers_algorithm_on_the_explicit_cross_product():
    views = planted(widths=(30, 20))
    model = mvrl.SparseCCA(2, l1_bound=[2.0, 1.8], scale="none").fit(views)
    product = (views[0] - views[0].mean(axis=0)).T @ views[1]
    for found_u, found_v in zip(model.weights_[0].T, model.weights_[1].T):
        v = np.linalg.svd(product)[2][0]
        for _ in range(100):
            u = by_search(product @ v, 2.0)
            v = by_search(product.T @ u, 1.8)
        np.testing.assert_allclose(np.outer(found_u, found_v), np.outer(u, v), atol=1e-5)
        product -= u @ product @ v * np.outer(u, v)


@pytest.mark.parametrize("widths", [(300, 200), (100, 80, 60)])
def test_picks_the_planted_features_with_nothing_to_tune(widths):
    model = mvrl.SparseCCA(2).fit(planted(widths=widths))
    for loadings in model.loadings_:
        assert np.count_nonzero(loadings[:, 0]) < 20
        assert np.argsort(-abs(loadings[:, 0]))[:4].max() < 5
        assert np.count_nonzero(loadings[5:10, 1]) >= 4
    assert model.correlations_[0] > model.correlations_[1] > 0.8


@pytest.mark.parametrize("bound", [0.5, "tight", [2, 2, 2]])
def test_an_impossible_bound_is_refused(bound):
    with pytest.raises(ValueError, match="l1_bound"):
        mvrl.SparseCCA(l1_bound=bound).fit(planted(20, (10, 10)))
