"""The kernel methods on a view that is a graph."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import adjusted_rand_score

import mvrl
from mvrl.methods.baselines import landmarks

N_ROWS, N_FITTED = 500, 400
KIND = np.arange(N_ROWS) % 2
RNG = np.random.default_rng(0)
WEAK = RNG.normal(0.3 * KIND[:, None], size=(N_ROWS, 8))


def graph(within, between):
    """So sparse that few rows share a neighbour: only the edges themselves tell."""
    chance = np.where(KIND[:, None] == KIND, within, between) / (N_ROWS / 2)
    upper = np.triu(np.random.default_rng(1).random(chance.shape) < chance, 1)
    return mvrl.GraphView(sp.csr_array(upper | upper.T, dtype=float))


def fitted(model, edges, features=WEAK, y=KIND, unknown=-1):
    visible = np.where(np.arange(N_ROWS) < 60, y, unknown)
    return model.fit([edges[:N_FITTED], features[:N_FITTED]], visible[:N_FITTED])


def new_rows(edges, features=WEAK):
    return [edges[N_FITTED:], features[N_FITTED:]]


@pytest.mark.parametrize("n_landmarks", [4000, 100])
@pytest.mark.parametrize("method", [mvrl.AdaptiveFusion, mvrl.Spreading])
def test_labels_follow_the_edges_to_fitted_and_new_rows(method, n_landmarks, monkeypatch, tmp_path):
    monkeypatch.setattr(landmarks, "MAX_LANDMARKS", n_landmarks)
    monkeypatch.setattr(landmarks, "MAX_ROWS", 3 * n_landmarks)
    edges = graph(7, 0.2)
    model = fitted(method(), edges)
    assert (model.transduction_ == KIND[:N_FITTED]).mean() > 0.93
    assert model.score(new_rows(edges), KIND[N_FITTED:]) > 0.9
    model.save(tmp_path / "model")
    alone = mvrl.load(tmp_path / "model").predict_proba([edges[[N_FITTED]], WEAK[[N_FITTED]]])
    np.testing.assert_allclose(alone, model.predict_proba(new_rows(edges))[:1], atol=1e-5)


@pytest.mark.parametrize("method", [mvrl.AdaptiveFusion, mvrl.Spreading])
def test_values_follow_the_edges_too(method):
    model = fitted(method(task="regression"), edges := graph(7, 0.2), y=1.0 * KIND, unknown=np.nan)
    assert model.score(new_rows(edges), 1.0 * KIND[N_FITTED:]) > 0.6


def test_a_random_graph_does_not_spoil_good_features():
    strong, edges = WEAK + KIND[:, None], graph(3, 3)
    assert fitted(mvrl.AdaptiveFusion(), edges, strong).score(new_rows(edges, strong), KIND[N_FITTED:]) > 0.93


def test_spectral_clusters_a_graph_by_its_edges():
    edges = graph(7, 0.2)
    model = mvrl.SpectralFusion(2).fit([edges[:N_FITTED]])
    found = np.r_[model.labels_, model.predict([edges[N_FITTED:]])]
    assert adjusted_rand_score(KIND, found) > 0.9
