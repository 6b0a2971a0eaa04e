import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.linalg as la
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn.linear_model import LinearRegression

import mvrl
from mvrl.linalg import latent


class TrueModel:
    def __init__(self, widths, k=2, seed=0):
        self.rng = np.random.default_rng(seed)
        self.loadings = [self.rng.normal(size=(width, k)) for width in widths]
        self.means = [10 * self.rng.normal(size=width) for width in widths]
        self.mixers = [np.eye(width) + self.rng.normal(size=(width, width)) / np.sqrt(2 * width) for width in widths]

    def draw(self, n):
        state = self.rng.normal(size=(n, self.loadings[0].shape[1]))
        parts = zip(self.loadings, self.means, self.mixers)
        return state, [state @ w.T + mu + self.rng.normal(size=(n, len(mu))) @ mixer.T for w, mu, mixer in parts]

    @property
    def covariance(self):
        return joint_covariance(self.loadings, [mixer @ mixer.T for mixer in self.mixers])


def joint_covariance(loadings, noises):
    return np.vstack(loadings) @ np.vstack(loadings).T + la.block_diag(*noises)


def gaussian_of(model):
    noises = [model.noise_covariance(v) for v in range(len(model.means_))]
    return np.concatenate(model.means_), joint_covariance(model.loadings_, noises)


def test_two_views_have_the_closed_form_of_lemma_4_1():
    _, views = TrueModel([5, 4]).draw(500)
    model = mvrl.ProbabilisticCCA(n_components=2).fit(views)
    covariance = np.cov(np.hstack(views).T, bias=True)
    own, cross, other = covariance[:5, :5], covariance[:5, 5:], covariance[5:, 5:]
    squares, directions = la.eigh(cross @ la.solve(other, cross.T), own, subset_by_index=(3, 4))
    correlations = np.sqrt(squares[::-1])
    loading = own @ directions[:, ::-1] * np.sqrt(correlations)
    np.testing.assert_allclose(model.correlations_, correlations, rtol=1e-6)
    np.testing.assert_allclose(np.abs(model.loadings_[0]), np.abs(loading), atol=1e-6)
    np.testing.assert_allclose(model.noise_covariance(0), own - loading @ loading.T, atol=1e-6)
    np.testing.assert_allclose(model.means_[1], views[1].mean(axis=0))


@pytest.mark.parametrize("widths", [[6, 5], [6, 5, 4]])
def test_recovers_the_true_model(widths):
    truth = TrueModel(widths)
    model = mvrl.ProbabilisticCCA(n_components=2).fit(truth.draw(50_000)[1])
    mean, covariance = gaussian_of(model)
    np.testing.assert_allclose(mean, np.concatenate(truth.means), atol=0.05)
    np.testing.assert_allclose(covariance, truth.covariance, atol=0.15)
    for fitted, true in zip(model.loadings_, truth.loadings):
        assert la.subspace_angles(fitted, true).max() < 0.05
    if len(widths) > 2:  # two views leave the split between signal and noise open
        np.testing.assert_allclose(model.noise_covariance(0), truth.mixers[0] @ truth.mixers[0].T, atol=0.1)


def test_a_general_optimiser_cannot_improve_on_em():
    _, views = TrueModel([2, 2, 2], k=1).draw(300)
    model = mvrl.ProbabilisticCCA(n_components=1).fit(views)
    rows = np.hstack(views)

    def cost(parameters):
        roots = parameters[6:].reshape(3, 2, 2)
        covariance = joint_covariance([parameters[:6, None]], [root @ root.T for root in roots])
        return -multivariate_normal(rows.mean(axis=0), covariance).logpdf(rows).mean()

    best = minimize(cost, np.concatenate([np.ones(6), np.tile(np.eye(2).ravel(), 3)]))
    assert model.log_likelihood(views).mean() == pytest.approx(-best.fun, abs=1e-4)


@pytest.fixture(params=["tall", "wide", "truncated", "sparse"])
def fitted(request, monkeypatch):
    _, views = TrueModel([12, 5, 4]).draw(10 if request.param == "wide" else 400)
    if request.param in ("truncated", "sparse"):
        monkeypatch.setattr(latent, "FULL_COVARIANCE_WIDTH", 8)
        monkeypatch.setattr(latent, "PRINCIPAL_DIRECTIONS", 4)
    if request.param == "sparse":
        views[0] = np.where(views[0] > np.quantile(views[0], 0.9, axis=0), views[0], 0)
    return mvrl.ProbabilisticCCA(n_components=2, scale="standard").fit(views), [view[:4].copy() for view in views]


def test_inference_is_that_of_the_joint_gaussian(fitted):
    model, views = fitted
    views[0][1] = views[1][2] = views[2][2] = np.nan
    mean, covariance = gaussian_of(model)
    loadings = np.vstack(model.loadings_)
    states, spreads = model.posterior(views)
    likelihoods, predictions = model.log_likelihood(views), model.predict_view(views, 2)
    for i, row in enumerate(np.hstack(views)):
        seen = ~np.isnan(row)
        marginal = covariance[np.ix_(seen, seen)]
        gain = la.solve(marginal, loadings[seen]).T
        np.testing.assert_allclose(states[i], gain @ (row - mean)[seen], atol=1e-7)
        np.testing.assert_allclose(spreads[i], np.eye(2) - gain @ loadings[seen], atol=1e-7)
        assert likelihoods[i] == pytest.approx(multivariate_normal(mean[seen], marginal).logpdf(row[seen]))
        seen[-4:] = False
        shift = covariance[-4:, seen] @ la.solve(covariance[np.ix_(seen, seen)], (row - mean)[seen])
        np.testing.assert_allclose(predictions[i], mean[-4:] + shift, atol=1e-7)


def test_an_embedding_is_the_posterior_mean_from_that_view(fitted):
    model, views = fitted
    np.testing.assert_allclose(model.transform(views)[1], model.posterior([None, views[1], None])[0], atol=1e-9)


def test_samples_follow_the_model(fitted):
    model, _ = fitted
    mean, covariance = gaussian_of(model)
    rows = np.hstack(model.sample(40_000, random_state=0))
    whitened = la.solve_triangular(la.cholesky(covariance, lower=True), (rows - mean).T, lower=True)
    np.testing.assert_allclose(whitened @ whitened.T / len(rows), np.eye(len(mean)), atol=0.03)
    np.testing.assert_array_equal(model.sample(3, random_state=1)[0], model.sample(3, random_state=1)[0])


def test_lemma_4_2_the_projection_predicts_as_well_and_from_fewer_labels():
    truth = TrueModel([40, 30])
    state, views = truth.draw(20_000)
    target = state @ [1, -2] + 0.5 * truth.rng.normal(size=len(state))
    projection = mvrl.ProbabilisticCCA(n_components=2).fit_transform(views)[0]

    def error(features, n_labels):
        regression = LinearRegression().fit(features[:n_labels], target[:n_labels])
        return np.mean((regression.predict(features[10_000:]) - target[10_000:]) ** 2)

    best = error(views[0], 10_000)
    assert error(projection, 10_000) == pytest.approx(best, rel=0.01)
    assert error(projection, 50) < 1.2 * best
    assert error(views[0], 50) > 2 * best


@pytest.mark.parametrize("copies", [2, 3])
def test_repeated_views_and_constant_columns_stay_finite(copies):
    view = TrueModel([3]).draw(200)[1][0]
    view = np.column_stack([view, view[:, 0], np.full(200, 7.0)])
    model = mvrl.ProbabilisticCCA(ridge=0).fit([view] * copies)
    assert np.isfinite(model.log_likelihood([view] * copies)).all()
    np.testing.assert_allclose(model.predict_view([view] * copies, 0), view, atol=0.01)


def test_wide_sparse_views_need_no_square_matrix():
    rng = np.random.default_rng(0)
    views = [sp.random_array((40, 30_000), density=0.002, rng=rng, format="csr") for _ in range(2)]
    tracemalloc.start()
    likelihoods = mvrl.ProbabilisticCCA().fit(views).log_likelihood(views)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(likelihoods).all()
    assert peak < 200e6


def test_a_saved_model_keeps_its_density(fitted, tmp_path):
    model, views = fitted
    model.save(tmp_path / "model")
    np.testing.assert_allclose(mvrl.load(tmp_path / "model").log_likelihood(views), model.log_likelihood(views))


def test_a_view_number_out_of_range_is_explained():
    _, views = TrueModel([3, 3]).draw(100)
    with pytest.raises(ValueError, match="counted from 0"):
        mvrl.ProbabilisticCCA().fit(views).predict_view(views, 2)


def test_a_view_asked_for_by_name_comes_as_a_frame():
    rng, ids = np.random.default_rng(0), [f"p{row}" for row in range(40)]
    state = rng.normal(size=(40, 1))
    genes, proteins = (pd.DataFrame(rng.normal(3 * state, size=(40, 2)), ids, list(names)) for names in ("ab", "cd"))
    model = mvrl.ProbabilisticCCA(n_components=1).fit({"genes": genes, "proteins": proteins})
    new = genes.iloc[[7, 3]]
    expected = pd.DataFrame(model.predict_view([new, None], 1), ["p7", "p3"], ["c", "d"])
    pd.testing.assert_frame_equal(model.predict_view({"genes": new}, "proteins"), expected)
    assert model.predict_view({"genes": genes.reset_index(drop=True)[5:7]}, "proteins").index.tolist() == [5, 6]
    with pytest.raises(ValueError, match="genes"):
        model.predict_view({"genes": new}, "protein")
