import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import mvrl
from mvrl.core.checks import InputWarning
from mvrl.data.damage import with_missing_views, with_noisy_views
from mvrl.preprocessing.preprocessor import Preprocessor

N, RNG = 60, np.random.default_rng(0)
Y = np.arange(N) % 2
UPPER = np.triu((RNG.random((N, N)) < 0.35) & (Y[:, None] == Y), 1) * RNG.integers(1, 4, (N, N))
A, X = (UPPER + UPPER.T).astype(float), RNG.normal(size=(N, 3))
IDS = [f"n{row}" for row in range(N)]
GRAPH = mvrl.GraphView(sp.csr_array(A))
DATA = mvrl.MultiViewData({"x": X, "links": GRAPH}, y=Y, classes=["a", "b"], ids=IDS)


def test_an_edge_index_a_matrix_and_a_frame_are_the_same_graph():
    edges = np.array(A.nonzero())
    for graph in (mvrl.GraphView(edges, A[A > 0], n_rows=N), mvrl.GraphView(A), mvrl.GraphView(pd.DataFrame(A))):
        np.testing.assert_array_equal(graph.adjacency.toarray(), A)
    np.testing.assert_array_equal(mvrl.GraphView(np.tile(edges, 2), n_rows=N).adjacency.toarray(), A > 0)


def test_a_graph_made_of_a_slice_keeps_each_row_at_its_node():
    assert mvrl.GraphView(GRAPH[::-1], ids=IDS).row_ids == IDS[::-1]
    assert mvrl.GraphView(mvrl.GraphView(A, ids=IDS)[5:9]).row_ids == IDS[5:9]


def test_a_graph_may_be_given_in_torchs_tensors():
    dense = torch.tensor(A, dtype=torch.float64, requires_grad=True)
    listed = mvrl.GraphView(dense.nonzero().T, dense[dense > 0], n_rows=N)
    for graph in (listed, mvrl.GraphView(dense.to_sparse())):
        np.testing.assert_array_equal(graph.adjacency.toarray(), A)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"adjacency": [[0, 1, 2], [1, 2, 0]]}, "Give n_rows"),
        ({"adjacency": [[0, 1], [1, 5]], "n_rows": 3}, "the node 5"),
        ({"adjacency": [[0, 1], [1, 2], [2, 0]], "n_rows": 4}, "Transpose"),
        ({"adjacency": [[0], [1]], "n_rows": 2, "weights": [1, 2]}, "each of the 1 edges"),
        ({"adjacency": -A}, "must not be negative"),
        ({"adjacency": A, "ids": ["a"] * N}, "different ids"),
    ],
)
def test_bad_graphs_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        mvrl.GraphView(**arguments)


@settings(max_examples=25, deadline=None)
@given(st.permutations(range(N)), st.integers(2, N - 1))
def test_a_fit_sees_the_edges_among_its_rows_and_new_rows_bring_those_to_them(order, cut):
    fitted, new = np.array(order[:cut]), np.array(order[cut:])
    for old in (DATA.take(fitted), mvrl.MultiViewData([view[fitted] for view in DATA.views], ["x", "links"])):
        preprocessor, views = Preprocessor.fit_transform(old)
        np.testing.assert_array_equal(views.graphs[1].toarray(), A[fitted][:, fitted])
        for links in (GRAPH[new], DATA.views[1][new], A[new][:, fitted], mvrl.GraphView(A[new][:, fitted])):
            found = preprocessor.transform(mvrl.MultiViewData({"links": links})).graphs[1]
            np.testing.assert_array_equal(found.toarray(), A[new][:, fitted])


def test_a_saved_model_matches_new_edges_by_id_and_says_that_it_keeps_them(tmp_path):
    mvrl.Concatenation().fit(DATA.take(slice(45))).save(tmp_path)
    model, order = mvrl.load(tmp_path), RNG.permutation(N)
    shuffled = mvrl.GraphView(A[order][:, order], ids=np.array(IDS)[order])
    new = {"x": pd.DataFrame(X, IDS)[45:], "links": shuffled[order >= 45]}
    np.testing.assert_array_equal(model.predict_proba(new), model.predict_proba(DATA.take(slice(45, N))))
    assert (model.score(new, np.array(["a", "b"])[Y[45:]]), "keeps the ids" in model.privacy_note()) == (1, True)
    with pytest.warns(InputWarning, match="none of its edges is used"):
        model.predict({"x": X, "links": mvrl.GraphView(A, ids=range(N))})


def test_a_graph_may_have_grown_but_not_be_another():
    model = mvrl.Concatenation().fit([mvrl.GraphView(A[:40, :40])], Y[:40])
    assert model.score([GRAPH], Y) == model.score([GRAPH[40:]], Y[40:]) == 1
    for other in (mvrl.GraphView(A[::-1, ::-1]), mvrl.GraphView(A[:9, :9]), GRAPH[::3], A[40:]):
        with pytest.raises(ValueError, match="cannot tell which"):
            model.predict([other])


def test_other_methods_take_a_graph_as_sparse_features():
    as_graph, as_matrix = (mvrl.ElasticNet().fit([X, view], Y) for view in (GRAPH, sp.csr_array(A)))
    np.testing.assert_array_equal(as_graph.probabilities_, as_matrix.probabilities_)
    assert DATA.content_id() != mvrl.MultiViewData({"x": X, "links": sp.csr_array(A)}, y=Y).content_id()


@settings(max_examples=15, deadline=None)
@given(st.floats(0.1, 0.6), st.integers(0, 99))
def test_a_damaged_row_keeps_no_true_edge_in_either_direction(share, seed):
    views = Preprocessor.fit_transform(with_missing_views(DATA, share, seed))[1]
    has = views.present[:, 1]
    np.testing.assert_array_equal(views.graphs[1].toarray(), A * np.outer(has, has))
    noisy = with_noisy_views(DATA, share, seed)
    edges = noisy.raw["links"].adjacency.toarray()
    np.testing.assert_array_equal(edges, edges.T)
    assert (edges != A).any() == ((noisy.views[0] != X).any(axis=1).sum() < round(share * N))
    all_noise = with_noisy_views(DATA.select(["links"]), 1, seed).raw["links"].adjacency.toarray() > 0
    assert 0.35 < all_noise[Y[:, None] == Y].sum() / all_noise.sum() < 0.65
