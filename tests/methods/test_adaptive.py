"""What AdaptiveFusion and the baselines promise beyond the shared contract."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import hadamard
from sklearn.datasets import make_moons
from sklearn.neighbors import KNeighborsClassifier

from mvrl import AdaptiveFusion, BestView, Concatenation, Spreading, load, load_dataset
from mvrl.data.splits import split_rows
from mvrl.methods.adaptive.self_training import KnnVote
from mvrl.methods.baselines import landmarks as sample

BASELINES = [BestView, Concatenation, Spreading]
METHODS = [*BASELINES, AdaptiveFusion]
TRUTH = np.arange(300) % 3


def blobs(truth, separations, seed=0):
    rng, centres = np.random.default_rng(seed), hadamard(16)[1:] / 4
    return [separation * centres[truth] + rng.normal(size=(len(truth), 16)) for separation in separations]


def first_labels(truth, per_class):
    y = np.full(len(truth), -1)
    for label in np.unique(truth):
        y[np.flatnonzero(truth == label)[:per_class]] = label
    return y


def accuracy(model, truth=TRUTH):
    return (model.transduction_ == truth).mean()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("per_class", [1, 2, 100])
def test_any_number_of_labels_will_do(method, per_class):
    assert accuracy(method().fit(blobs(TRUTH, [8, 8]), first_labels(TRUTH, per_class))) > 0.95


@pytest.mark.parametrize("method", METHODS)
def test_validation_labels_are_not_training_labels(method):
    """Two far clusters have validation labels only. Trained on, these would teach each cluster its class."""
    views, validation = blobs(np.r_[TRUTH, [3] * 20, [4] * 20], [8, 8]), np.arange(340) >= 300
    followed = []
    for labels in ([0, 1], [1, 0]):
        y = np.r_[TRUTH, np.repeat(labels, 20)]
        followed.append((method().fit(views, y, validation).transduction_ == y)[validation].mean())
    assert np.mean(followed) < 0.8  # chance is at most 0.5, and steering adds a little


@pytest.mark.parametrize("method", METHODS)
def test_large_data_goes_through_a_bounded_sample(method, monkeypatch):
    for name, value in {"MAX_LANDMARKS": 80, "MAX_ROWS": 250, "MAX_TRAIN_ROWS": 120, "RESERVED_PER_VIEW": 5}.items():
        monkeypatch.setattr(sample, name, value)
    truth = np.repeat([0, 1, 2], 300)
    views = blobs(truth, [5, 5, 5])
    views[2][10:] = np.nan
    model = method().fit(views, first_labels(truth, 50))
    assert accuracy(model, truth) > 0.97
    assert [kernel.landmarks.shape[0] for kernel in model.kernels_.of_view] == [80] * 3
    as_new = np.isclose(model.predict_proba(views), model.probabilities_, atol=1e-4).all(axis=1)
    assert as_new.sum() >= 900 - 250


def test_sampled_neighbours_resolve_what_landmarks_cannot(monkeypatch, tmp_path):
    monkeypatch.setattr(sample, "MAX_LANDMARKS", 30)
    points = np.random.default_rng(0).random((3000, 2))
    chessboard = (points * 6).astype(int).sum(axis=1) % 2
    views = [points[:2000], points[:2000] * 2]
    model = AdaptiveFusion().fit(views, first_labels(chessboard[:2000], 750))
    unseen = [points[2000:], None]
    with_vote = model.score(unseen, chessboard[2000:])
    assert with_vote > 0.8
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(unseen), model.predict_proba(unseen))
    model.models_ = [(weight, part) for weight, part in model.models_ if not isinstance(part, KnnVote)]
    assert model.score(unseen, chessboard[2000:]) < with_vote - 0.05


def test_votes_do_not_leak_a_held_out_rows_own_label(monkeypatch):
    monkeypatch.setattr(sample, "MAX_LANDMARKS", 50)
    truth = np.random.default_rng(0).integers(2, size=1000)
    model = AdaptiveFusion().fit(blobs(truth, [0, 0]), first_labels(truth, 300))
    assert model.predict_proba(blobs(truth, [0, 0], seed=1)).max(axis=1).mean() < 0.6


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=10)
@given(st.integers(0, 999), st.integers(2, 40), st.sampled_from(["auto", "none"]))
def test_awkward_views_give_probabilities(method, seed, n_rows, scale):
    rng = np.random.default_rng(seed)
    views = [rng.standard_cauchy((n_rows, 2)) ** 3, rng.random((n_rows, 30)) < 0.02, np.full((n_rows, 1), 1e6)]
    model = method(scale=scale).fit(views, np.r_[0, 1, rng.integers(-1, 4, n_rows - 2)])
    np.testing.assert_allclose(model.probabilities_.sum(axis=1), 1)
    np.testing.assert_allclose(model.predict_proba([None, views[1], None]).sum(axis=1), 1)


def test_best_view_ranks_the_views_and_uses_only_the_best_that_a_row_has():
    views = blobs(TRUTH, [0, 5, 2])
    model = BestView().fit(views, first_labels(TRUTH, 15))
    assert model.ranking_.tolist() == [1, 2, 0]
    np.testing.assert_array_equal(model.predict_proba(views), model.predict_proba([None, views[1], None]))
    assert (model.predict([views[0], None, views[2]]) == TRUTH).mean() > 0.7


def test_concatenation_joins_views_that_each_know_half():
    truth = np.arange(400) % 4
    views, y = [*blobs(truth % 2, [8]), *blobs(truth // 2, [8], seed=1)], first_labels(truth, 25)
    assert accuracy(Concatenation().fit(views, y), truth) > 0.95
    assert accuracy(BestView().fit(views, y), truth) < 0.6


def test_spreading_follows_curved_classes():
    points, truth = make_moons(400, noise=0.05, random_state=0)
    assert accuracy(Spreading().fit([points], first_labels(truth, 3)), truth) > 0.98


def test_adaptive_weighs_views_by_their_worth():
    views, y = blobs(TRUTH, [0, 4, 2]), first_labels(TRUTH, 15)
    model = AdaptiveFusion().fit(views, y)
    noise, strong, weak = model.view_weights_
    assert noise < 0.1 < weak < strong
    assert noise + strong + weak == pytest.approx(1)
    assert accuracy(model) >= accuracy(AdaptiveFusion().fit(views[1:], y)) - 0.01


def test_adaptive_scores_new_rows_as_it_scored_the_fitted_ones():
    model = AdaptiveFusion().fit(blobs(TRUTH, [1.5, 1.5]), first_labels(TRUTH, 20))
    truth = np.arange(3000) % 3
    predicted = model.predict_proba(blobs(truth, [1.5, 1.5], seed=1))
    assert (predicted.argmax(axis=1) == truth).mean() == pytest.approx(accuracy(model), abs=0.05)
    assert predicted.max(axis=1).mean() == pytest.approx(model.probabilities_[60:].max(axis=1).mean(), abs=0.02)


def test_matching_class_shares_is_visible_and_can_be_switched_off():
    truth = np.arange(400) % 4 // 3
    views, y = blobs(truth, [1.5, 1.5]), np.where(np.arange(400) < 60, truth, -1)
    matched, free = (AdaptiveFusion(match_class_shares=match).fit(views, y) for match in (True, False))
    np.testing.assert_allclose(matched.class_shares_, [0.75, 0.25])
    assert matched.share_correction_ > 0.5
    assert matched.probabilities_[:, 1].mean() == pytest.approx(0.25, abs=0.03)
    assert free.share_correction_ == 0


def test_matching_backs_off_when_the_labels_are_no_random_sample():
    truth = np.arange(500) % 10 // 9
    model = AdaptiveFusion().fit(blobs(truth, [4, 4]), first_labels(truth, 10))
    assert model.share_correction_ < 0.05
    assert accuracy(model, truth) > 0.97


def test_embeddings_separate_the_classes_of_new_rows():
    views, model = blobs(TRUTH, [4, 4]), AdaptiveFusion()
    fitted = model.fit_transform(views, first_labels(TRUTH, 5))
    np.testing.assert_allclose(model.transform(views), fitted, atol=1e-4)
    for old, new in zip(fitted, model.transform(blobs(TRUTH, [4, 4], seed=1))):
        assert new.shape == (300, 10)
        assert KNeighborsClassifier().fit(old, TRUTH).score(new, TRUTH) > 0.95


@pytest.mark.parametrize("name", ["course", "msrc_v1"])
def test_adaptive_leads_the_baselines_on_real_data(name, data_dir):
    data = load_dataset(name, data_dir)
    split = split_rows(data.y, 0.1, seed=100)
    fits = [method().fit(data.views, *split.visible(data.y)) for method in METHODS]
    *baselines, adaptive = ((fit.transduction_ == data.y)[split.test].mean() for fit in fits)
    assert adaptive > max(baselines)


@pytest.mark.parametrize("sparse", [False, True])
def test_votes_cope_with_constant_empty_and_rare_views(sparse, monkeypatch):
    monkeypatch.setattr(sample, "MAX_LANDMARKS", 40)
    monkeypatch.setattr(sample, "RESERVED_PER_VIEW", 5)
    good, rare = blobs(TRUTH, [6, 6])
    rare[2:] = np.nan
    flat = np.zeros((300, 200)) if sparse else np.ones((300, 200))
    model = AdaptiveFusion().fit([good, rare, flat], first_labels(TRUTH, 15))
    assert accuracy(model) > 0.95
    assert (model.predict([good, None, flat]) == TRUTH).mean() > 0.95
