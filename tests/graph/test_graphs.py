import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import kneighbors_graph

from mvrl.core import matrices
from mvrl.data.splits import batch_folds
from mvrl.data.views import Views
from mvrl.graph import approximate, exact, kernels, neighbours
from mvrl.graph.combined import CombinedGraph, homophily_weights
from mvrl.graph.neighbours import METRICS, KNNGraph, NeighbourIndex
from mvrl.nn.batch import neighbourhood_batches, shuffled_batches
from mvrl.tasks import Classification

RNG = np.random.default_rng(0)
VIEWS = Views([RNG.normal(size=(60, 5)), RNG.normal(size=(60, 3))], np.ones((60, 2), bool))
tied_rows = arrays(np.float32, st.tuples(st.integers(8, 25), st.integers(1, 4)), elements=st.sampled_from([0, 0, 1, 2]))


def search(matrix, metric, k, device="cpu"):
    return NeighbourIndex.build(matrix, metric, np.ones(matrix.shape[0], bool)).within(k, device)


@given(tied_rows, st.sampled_from(METRICS), st.integers(1, 7), st.booleans())
def test_each_row_gets_exactly_its_k_nearest_however_many_ties(matrix, metric, k, sparse):
    edges = search(sp.csr_array(matrix) if sparse else matrix, metric, k)
    eligible = np.flatnonzero(matrix.any(axis=1) | (not sparse))
    distances = pairwise_distances(matrix.astype(float), metric=metric)
    assert set(edges.rows) | set(edges.neighbours) <= set(eligible)
    for row in eligible:
        found, others = edges.neighbours[edges.rows == row], eligible[eligible != row]
        assert len(set(found) - {row}) == len(found) == min(k, len(others))
        np.testing.assert_allclose(np.sort(distances[row, found]), np.sort(distances[row, others])[:k], atol=1e-6)


def test_duplicates_form_no_hubs():
    assert np.bincount(search(np.ones((50, 3)), "euclidean", 3).neighbours).tolist() == [3] * 50


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))],
)
def test_every_way_to_multiply_finds_the_same_neighbours(device, monkeypatch):
    matrix = sp.random_array((80, 30), density=0.5, rng=0, format="csr")
    expected = search(matrix.toarray(), "cosine", 4).neighbours
    np.testing.assert_array_equal(search(matrix, "cosine", 4, device).neighbours, expected)
    monkeypatch.setattr(exact, "TORCH_SPEED", 0.01)
    np.testing.assert_array_equal(search(matrix, "cosine", 4, device).neighbours, expected)


def test_a_block_on_a_gpu_takes_what_is_free_and_too_little_is_refused(monkeypatch):
    points = np.broadcast_to(0.0, (700_000, 64))
    for free, queries in [(80e9, 383), (8e9, 170)]:
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device, free=free: (int(free), 0))
        assert exact._gpu_block_cells(points, "cuda") // len(points) == queries
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (10**8, 0))
    with pytest.raises(ValueError, match=r"0\.4 GB on the GPU.*graph\.search=approximate"):
        exact._gpu_block_cells(points, "cuda")


@pytest.mark.parametrize(
    ("search", "limit", "is_exact"),
    [("auto", 60, True), ("auto", 59, False), ("exact", 9, True), ("approximate", 60, False)],
)
def test_the_setting_decides_whether_search_is_exact(search, limit, is_exact, monkeypatch):
    monkeypatch.setattr(neighbours, "EXACT_ROWS", limit)
    graph = CombinedGraph.build(VIEWS, KNNGraph(3, search=search))
    assert [index.lists is None for index in graph.indexes] == [is_exact] * 2


@pytest.mark.parametrize("width", [10, 200])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_the_approximate_index_recalls_the_exact_neighbours(width, storage, monkeypatch):
    matrix = storage((RNG.normal(size=(4000, 6)) @ RNG.normal(size=(6, width))).astype(np.float32))
    truth = search(matrix, "cosine", 5)
    monkeypatch.setattr(neighbours, "EXACT_ROWS", 100)
    index = NeighbourIndex.build(matrix, "cosine", np.ones(4000, bool))
    found = index.within(5)
    assert index.lists
    assert np.isin(found.rows * 4000 + found.neighbours, truth.rows * 4000 + truth.neighbours).mean() > 0.97
    assert index.query(matrix[:9], np.ones(9, bool), 1).neighbours.tolist() == list(range(9))


@pytest.mark.parametrize(("spread", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e4)])
def test_the_approximate_index_works_in_any_units(spread, offset, monkeypatch):
    matrix = (np.random.default_rng(0).normal(size=(2000, 4)) * spread + offset).astype(np.float32)
    truth = search(matrix, "euclidean", 5)
    monkeypatch.setattr(neighbours, "EXACT_ROWS", 100)
    found = NeighbourIndex.build(matrix, "euclidean", np.ones(2000, bool)).within(5)
    assert np.isin(found.rows * 2000 + found.neighbours, truth.rows * 2000 + truth.neighbours).mean() > 0.97


@pytest.mark.parametrize("width", [1, 7, 64])
def test_a_scan_finds_the_nearest_points_of_the_probed_lists_with_any_threads(width, monkeypatch):
    rng = np.random.default_rng(0)
    points, queries = (rng.standard_normal((n_rows, width), np.float32) for n_rows in (700, 31))
    list_of_point = rng.choice(np.arange(5, dtype=np.int32), 700, p=[0.6, 0.3, 0.095, 0.005, 0])
    probed = rng.random((31, 5)).argsort()[:, :2].astype(np.int32)
    distances = ((queries[:, None] - points) ** 2).sum(axis=2)
    distances[(probed[:, :, None] != list_of_point).all(axis=1)] = np.inf
    found, squared = kernels.scan(points, list_of_point, queries, probed, 9)
    np.testing.assert_allclose(squared, np.sort(distances)[:, :9], rtol=1e-5)
    np.testing.assert_array_equal(found, np.where(np.isinf(squared), -1, distances.argsort()[:, :9]))
    assert (found < 0).any()
    monkeypatch.setattr(kernels, "n_threads", lambda: 3)
    monkeypatch.setattr(kernels, "THREAD_QUERIES", 2)
    np.testing.assert_array_equal(kernels.scan(points, list_of_point, queries, probed, 9), (found, squared))


def test_centroids_that_are_filed_themselves_lose_few_neighbours(monkeypatch):
    monkeypatch.setattr(approximate, "FLAT_CENTROIDS", 20)
    monkeypatch.setattr(approximate, "CENTROIDS_PER_LIST", 8)
    points = np.random.default_rng(0).standard_normal((3000, 3), np.float32)
    lists = approximate.InvertedLists.train(points, rows_per_list=10)
    assert lists.upper.upper
    found, truth = lists.search(points, None, 5)[0], exact.exact_search(points, None, 5, False, "cpu")[0]
    assert (found[:, :, None] == truth[:, None]).any(axis=2).mean() > 0.97


@given(tied_rows, st.sampled_from(METRICS), st.integers(1, 7))
def test_the_approximate_index_gives_k_others_however_many_ties(matrix, metric, k):
    edges = NeighbourIndex.build(matrix, metric, np.ones(len(matrix), bool), exact_rows=0).within(k)
    for row, found in enumerate(edges.neighbours.reshape(len(matrix), k)):
        assert len(set(found) - {row}) == k


def test_a_query_whose_lists_are_too_short_scans_them_all():
    points = np.arange(100, dtype=np.float32)[:, None]
    found, _ = approximate.InvertedLists(None, points[::2].copy()).search(points, points[:1], 60)
    assert found.tolist() == [list(range(60))]


def test_duplicate_rows_stay_linked_at_distance_zero():
    (adjacency,) = CombinedGraph.build(Views([np.ones((9, 2))], np.ones((9, 1), bool)), KNNGraph(2)).adjacencies
    assert np.diff(adjacency.indptr).tolist() == [5] * 9


@pytest.mark.parametrize("lambda_f", [0, 0.5, 10])
@pytest.mark.parametrize("block_cells", [500, 2**23])
def test_the_combined_graph_is_the_weighted_sum_of_symmetric_graphs(lambda_f, block_cells, monkeypatch):
    monkeypatch.setattr(matrices, "BLOCK_CELLS", block_cells)
    expected = np.zeros((60, 60))
    for matrix, factor in zip(VIEWS.matrices, (1, lambda_f)):
        distances = kneighbors_graph(matrix, 4, mode="distance", metric="cosine").toarray()
        distances = np.maximum(distances, distances.T)
        expected += factor * (distances > 0) * np.exp(-distances / 0.5**2)
    np.fill_diagonal(expected, expected.max(axis=1))
    (found,) = CombinedGraph.build(VIEWS, KNNGraph(4, "cosine", 0.5), lambda _: [1, lambda_f]).adjacencies
    found.data = np.exp(found.data + 1)
    np.testing.assert_allclose(found.toarray(), expected / expected.max(axis=1, keepdims=True), atol=1e-6)


def test_a_tiny_sigma_stays_finite_and_new_rows_only_listen():
    graph = CombinedGraph.build(VIEWS, KNNGraph(3, "euclidean", 0.01))
    (attached,) = graph.attach(VIEWS.take(slice(5)))
    assert np.isfinite(attached.data).all()
    assert (attached[:60, :60] != graph.adjacencies[0]).nnz == 0
    np.testing.assert_array_equal(attached[:, 60:].toarray() != 0, np.eye(65)[:, 60:])


@given(st.integers(2, 70), st.integers(0, 60), st.integers(0, 9))
def test_batches_cover_the_rows_and_keep_true_neighbours(batch_size, n_labelled, seed):
    rng, labelled = np.random.default_rng(seed), np.arange(60) < n_labelled
    assert set(np.concatenate(list(shuffled_batches(labelled, batch_size, rng)))) == set(range(60))
    (adjacency,) = CombinedGraph.build(VIEWS, KNNGraph(2)).adjacencies
    for rows, (among,), n_scored in neighbourhood_batches(labelled, [adjacency], batch_size, rng):
        assert (among != adjacency[rows][:, rows]).nnz == 0
        assert len(set(rows)) == len(rows)
        assert adjacency[rows][:, rows][:n_scored].nnz == adjacency[rows[:n_scored]].nnz


@given(arrays(int, st.integers(10, 200), elements=st.integers(-1, 3)))
def test_folds_partition_the_rows_with_equal_class_shares(codes):
    folds = batch_folds(codes, 10, np.random.default_rng(0))
    assert sorted(np.concatenate(folds)) == list(range(len(codes)))
    assert np.ptp([np.bincount(codes[fold] + 1, minlength=5) for fold in folds], axis=0).max() <= 1


def telling_and_random(n_classes, n_rows=600, seed=0):
    """A graph that links rows of one class, and one that links rows at random."""
    rows, rng = np.arange(n_rows).repeat(6), np.random.default_rng(seed)
    alike = (rows + n_classes * rng.integers(1, 40, len(rows))) % n_rows
    return [sp.csr_array((np.ones(len(rows)), (rows, to))) for to in (alike, rng.permutation(rows))]


def weights_of(graphs, y, validation=None, groups=None):
    labels = Classification().labels(y, validation, len(y), groups)
    return homophily_weights([graph.__getitem__ for graph in graphs], np.ones((len(y), len(graphs)), bool), labels)


@pytest.mark.parametrize("n_classes", [2, 20])
def test_a_graph_that_ignores_the_classes_counts_little_and_good_ones_alike(n_classes):
    good, noise = telling_and_random(n_classes)
    y = np.where(np.arange(600) < 300, np.arange(600) % n_classes, -1)
    weights = weights_of([noise, good, telling_and_random(n_classes, seed=1)[0]], y)
    assert weights[0] < 0.05
    assert weights[1:] == [1, 1]


def test_graphs_count_alike_where_training_labels_of_different_groups_say_nothing():
    graphs, classes = telling_and_random(3), np.arange(600) % 3
    assert weights_of(graphs, np.where(np.arange(600) < 3, classes, -1)) == [1, 1]
    assert weights_of(graphs, classes, validation=np.arange(600) >= 3) == [1, 1]
    assert weights_of(graphs, classes, groups=classes) == [1, 1]


@given(st.integers(0, 1000), st.booleans())
def test_a_reordered_graph_is_that_of_the_reordered_rows(seed, combine):
    order = np.random.default_rng(seed).permutation(VIEWS.n_rows)
    moved = CombinedGraph.build(VIEWS, KNNGraph(3), combine=combine).reordered(order, VIEWS.take(order))
    anew = CombinedGraph.build(VIEWS.take(order), KNNGraph(3), combine=combine)
    for found, expected in zip(moved.attach(VIEWS.take(slice(5))), anew.attach(VIEWS.take(slice(5))), strict=True):
        np.testing.assert_array_equal(found.indices, expected.indices)
        np.testing.assert_allclose(found.data, expected.data, atol=1e-5)
