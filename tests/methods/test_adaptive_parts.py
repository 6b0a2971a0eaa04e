from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from scipy.special import softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.preprocessing import KernelCenterer

from mvrl.graph.diffusion import Diffusion, neighbour_weights
from mvrl.linalg.kernels import ViewKernel
from mvrl.linalg.regression import JITTER, LandmarkSmoother, NystromSmoother, kernel_ridge, linear_ridge
from mvrl.methods.blending import TemperatureScaling, WeightPrior, fit_weights
from mvrl.methods.folds import Folds
from mvrl.tasks import Classification

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(60, 5)).astype(np.float32)
TARGETS = RNG.normal(size=(60, 2)).astype(np.float32)
ALL = np.ones(60, bool)


def kernel_of(points, n_landmarks=60):
    return ViewKernel.fit(points, ALL, n_landmarks)[1]


@pytest.mark.parametrize(("store", "metric"), [(np.asarray, "sqeuclidean"), (sp.csr_array, "cosine")])
def test_the_kernel_is_a_standardised_gaussian_of_median_width(store, metric):
    distances = pdist(POINTS, metric)
    expected = KernelCenterer().fit_transform(np.exp(-squareform(distances) / np.median(distances)))
    kernel, values = ViewKernel.fit(store(POINTS), ALL, 60)
    np.testing.assert_allclose(values, expected / expected.diagonal().mean(), atol=1e-4)
    np.testing.assert_allclose(kernel(store(POINTS[:3]), ALL[:3]), values[:3], atol=1e-5)


def test_a_row_that_lacks_the_view_changes_no_other_value():
    present = np.arange(60) >= 10
    values = ViewKernel.fit(POINTS * present[:, None], present, 60)[1]
    np.testing.assert_allclose(values[10:, 10:], ViewKernel.fit(POINTS[10:], ALL[10:], 50)[1], atol=1e-5)
    assert not values[:10].any()
    assert not values[:, :10].any()


def test_kernel_ridge_equals_scikit_learns():
    kernel, rows = kernel_of(POINTS), np.arange(5, 25)
    peer = KernelRidge(alpha=0.1, kernel="precomputed").fit(kernel[np.ix_(rows, rows)], TARGETS[rows])
    ours = kernel @ kernel_ridge(kernel, rows, TARGETS[rows], [0.1])[0]
    np.testing.assert_allclose(ours, peer.predict(kernel[:, rows]), atol=1e-3)


@pytest.mark.parametrize("n_rows", [3, 60])
def test_linear_ridge_equals_scikit_learns_in_both_forms(n_rows):
    features, targets = POINTS[:n_rows], TARGETS[:n_rows]
    peer = Ridge(0.5 * np.square(features).sum(axis=1).mean(), fit_intercept=False).fit(features, targets)
    np.testing.assert_allclose(linear_ridge(features, targets, [0.5])[0], peer.coef_.T, atol=1e-4)


@pytest.mark.parametrize(("smoother", "n_landmarks"), [(LandmarkSmoother, 60), (partial(NystromSmoother, rank=20), 20)])
def test_a_smoother_equals_refitting_without_each_row(smoother, n_landmarks):
    kernel = gram = kernel_of(POINTS, n_landmarks)
    if n_landmarks < 60:
        gram = kernel @ np.linalg.solve(kernel[:n_landmarks] + JITTER * np.eye(n_landmarks), kernel.T)
    coefficients, left_out = smoother(kernel, 1.0)(kernel, TARGETS)
    np.testing.assert_allclose(kernel @ coefficients, gram @ np.linalg.solve(gram + np.eye(60), TARGETS), atol=1e-3)
    for row in (0, 59):
        others = np.arange(60) != row
        refitted = gram[row, others] @ np.linalg.solve(gram[np.ix_(others, others)] + np.eye(59), TARGETS[others])
        np.testing.assert_allclose(left_out[row], refitted, atol=1e-3)


@pytest.mark.parametrize("alpha", [0.5, 0.98])
def test_diffusion_solves_the_spreading_equation(alpha):
    diffusion = Diffusion(kernel_of(POINTS), 5)
    exact = (1 - alpha) * np.linalg.solve(np.eye(60) - alpha * diffusion.adjacency.toarray(), TARGETS)
    assert np.linalg.norm(diffusion(TARGETS, alpha)[0] - exact) < 0.01 * np.linalg.norm(exact)


@given(st.integers(0, 999), st.integers(3, 30), st.integers(1, 12))
def test_neighbour_weights_ignore_the_order_of_tied_landmarks(seed, n_rows, k):
    rng = np.random.default_rng(seed)
    nearness, order = rng.integers(0, 5, (n_rows, n_rows)).astype(np.float32), rng.permutation(n_rows)
    weights = neighbour_weights(nearness, k, fitted=True).toarray()
    shuffled = neighbour_weights(nearness[np.ix_(order, order)], k, fitted=True).toarray()
    np.testing.assert_allclose(shuffled, weights[np.ix_(order, order)], atol=1e-6)
    assert not weights.diagonal().any()
    assert ((weights > 0).sum(axis=1) <= k).all()
    assert (weights.sum(axis=1) <= 1).all()


@given(st.lists(st.integers(-1, 3), max_size=40), st.integers(0, 99))
def test_no_fold_trains_on_a_row_that_it_holds_out_or_loses_a_class(codes, seed):
    rng, y = np.random.default_rng(seed), np.array([0, 1, *codes])
    labels = Classification().labels(y, np.r_[False, False, rng.random(len(codes)) < 0.3], len(y))
    folds = Folds.draw(labels, rng)
    assert not folds.trains[folds.held_rows, folds.held_in].any()
    assert not folds.trains[~labels.train].any()
    assert (folds.trains[:, 0] == labels.train).all()
    assert (folds.means > 0).all()


def test_the_blend_recovers_the_weights_that_drew_the_labels():
    rng = np.random.default_rng(0)
    scores = list(rng.normal(size=(3, 3000, 3)).astype(np.float32))
    y = (2 * scores[0] + 0.5 * scores[1] + rng.gumbel(size=(3000, 3))).argmax(axis=1)
    folds = Folds.draw(Classification().labels(y, np.arange(3000) >= 30, 3000), rng)
    held = np.stack([folds.held_out(of_learner) for of_learner in scores], axis=-1)
    np.testing.assert_allclose(fit_weights(held, 0.0, folds, WeightPrior(np.ones(3)))[0], [2, 0.5, 0], atol=0.12)


def test_calibration_recovers_a_temperature_and_a_lapse():
    rng = np.random.default_rng(0)
    logits = 4 * rng.normal(size=(5000, 4))
    truth = rng.multinomial(1, 0.8 * softmax(1.5 * logits, axis=1) + 0.05)
    calibration = TemperatureScaling.fit(logits, truth)
    assert (calibration.factor, calibration.lapse) == pytest.approx((1.5, 0.2), rel=0.12)
