import numpy as np
import pytest
import scipy.linalg as la
import scipy.sparse as sp
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import mvrl
from mvrl.data.views import blank_rows
from mvrl.graph.partition import modularity, spectrum
from mvrl.methods.baselines import landmarks as sample


def blobs(n_rows, n_clusters, seed=0, gap=7):
    rng = np.random.default_rng(seed)
    truth = np.arange(n_rows) % n_clusters
    return [gap * np.eye(n_clusters, 8)[truth] + rng.normal(size=(n_rows, 8)) for _ in range(2)], truth


@pytest.mark.parametrize("part_size", [20, 150])
def test_the_spectrum_has_every_repeated_eigenvalue(part_size):
    part = sp.random_array((part_size, part_size), density=0.4, rng=0)
    links = sp.csr_array(sp.block_diag([scale * (part + part.T) for scale in (1, 2, 3)]))
    values, vectors = spectrum(links, 4)
    degrees = links.sum(axis=1)
    np.testing.assert_allclose(values, la.eigvalsh(links.toarray(), np.diag(degrees))[:-5:-1], atol=1e-6)
    np.testing.assert_allclose(links @ vectors / degrees[:, None], vectors * values, atol=1e-6)


def test_modularity_of_two_triangles_and_a_bridge():
    links = sp.csr_array(([1.0] * 7, ([0, 0, 1, 3, 3, 4, 2], [1, 2, 2, 4, 5, 5, 3])), shape=(6, 6))
    assert modularity(links + links.T, np.repeat([0, 1], 3)) == pytest.approx(5 / 14)


def test_finds_clusters_that_no_single_view_holds():
    rng = np.random.default_rng(0)
    truth = np.arange(200) % 4
    views = [3 * part[:, None] + rng.normal(size=(200, 6)) for part in (truth // 2, truth % 2)]
    assert adjusted_rand_score(truth, mvrl.SpectralFusion(4).fit(views).labels_) > 0.95
    assert adjusted_rand_score(truth, mvrl.SpectralFusion(4).fit(views[:1]).labels_) < 0.6


def test_one_view_is_enough_and_clusters_need_not_be_round():
    points, truth = make_circles(300, noise=0.04, factor=0.4, random_state=0)
    assert adjusted_rand_score(truth, mvrl.SpectralFusion(2).fit([points]).labels_) == 1


@pytest.mark.parametrize("n_clusters", [2, 4, 7])
def test_suggests_the_number_of_clusters(n_clusters):
    model = mvrl.SpectralFusion().fit(blobs(140, n_clusters)[0])
    assert model.n_clusters_ == n_clusters == len(set(model.labels_))


def test_rows_do_not_cluster_by_the_views_that_they_lack():
    views, truth = blobs(300, 3)
    views[0][:120], views[1][120:240] = np.nan, np.nan
    model = mvrl.SpectralFusion().fit(views)
    assert adjusted_rand_score(truth, model.labels_) > 0.95


def test_copies_of_a_few_rows_form_clusters_the_largest_first():
    truth = np.repeat([1, 0, 2], [40, 60, 30])
    np.testing.assert_array_equal(mvrl.SpectralFusion(3).fit([np.eye(3)[truth]]).labels_, truth)


def test_new_rows_get_clusters_after_loading_too(tmp_path):
    (views, truth), (new, new_truth) = blobs(120, 3), blobs(30, 3, seed=1)
    model = mvrl.SpectralFusion(3).fit(views)
    model.save(tmp_path / "model")
    for found in (mvrl.load(tmp_path / "model").predict(new), model.predict([None, new[1]])):
        assert adjusted_rand_score(np.r_[truth, new_truth], np.r_[model.labels_, found]) == 1


def test_labels_do_not_move_the_clusters():
    views, _ = blobs(120, 3, gap=3)
    model = mvrl.SpectralFusion(3).fit(views, np.where(np.arange(120) < 60, "early", "late"))
    np.testing.assert_array_equal(model.labels_, mvrl.SpectralFusion(3).fit(views).labels_)
    assert set(model.predict(views)) <= {"early", "late"}
    assert (model.predict_clusters(views) == model.labels_).mean() > 0.95


def test_rows_beyond_the_landmarks_are_placed_like_new_ones(monkeypatch):
    monkeypatch.setattr(sample, "MAX_LANDMARKS", 150)
    views, truth = blobs(600, 4)
    model = mvrl.SpectralFusion(4).fit(views)
    assert len(model.landmark_rows_) == 150
    assert adjusted_rand_score(truth, model.labels_) > 0.98


@pytest.mark.parametrize("n_rows", [3, 4, 11])
def test_tiny_data_is_clustered(n_rows):
    assert len(set(mvrl.SpectralFusion().fit(blobs(n_rows, 2)[0]).labels_)) == 2


@pytest.mark.parametrize("n_clusters", [0, 2.5, 20])
def test_an_impossible_number_of_clusters_is_refused(n_clusters):
    with pytest.raises(ValueError, match="n_clusters"):
        mvrl.SpectralFusion(n_clusters).fit(blobs(20, 2)[0])


def test_recovers_the_handwritten_digits(data_dir):
    data = mvrl.load_dataset("handwritten", data_dir)
    assert adjusted_rand_score(data.y, mvrl.SpectralFusion(10).fit(data.views).labels_) > 0.8


def test_small_cliques_among_rows_that_have_only_a_weak_view_do_not_become_the_clusters(data_dir):
    data = mvrl.load_dataset("citeseer", data_dir)
    citations, words = data.views
    views = [citations, blank_rows(words, np.random.default_rng(0).random(len(data.y)) < 0.15)]
    assert normalized_mutual_info_score(data.y, mvrl.SpectralFusion(6).fit(views).labels_) > 0.28
