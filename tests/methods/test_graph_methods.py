"""Graph methods on a view that is itself a graph, and what they keep of the fitted rows."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.nn import GCNConv

import mvrl
from mvrl.methods.contract.subject import VIEWS, Y

RNG = np.random.default_rng(0)
TRUTH = np.arange(120) % 3
NOISE = RNG.normal(size=(120, 4)) + 0.8 * np.eye(3, 4)[TRUTH]
LINKS = sp.csr_array((RNG.random((120, 120)) < 0.2) * (TRUTH[:, None] == TRUTH) * RNG.uniform(1, 9, (120, 120)))
VISIBLE = np.where(np.arange(120) < 45, TRUTH, -1)


class Convolution(mvrl.MultiViewModule):
    batches = []  # noqa: RUF012

    def __init__(self, widths, n_classes):
        super().__init__(GCNConv(widths[0], n_classes) for _ in widths)

    def encode(self, batch, view):
        return self.encoders[view](batch.features[0], batch.edge_index(view), batch.edge_weight(view))

    def classify(self, batch):
        return self.encode(batch, 1)

    def loss_terms(self, batch):
        self.batches.append(batch)
        return {"error": batch.cross_entropy(self.classify(batch))}


class GCN(mvrl.GraphMethod):
    module = Convolution

    learning_rate: float = 0.1
    max_epochs: int = 15


def test_a_pyg_layer_gets_the_given_edges_with_their_directions_and_weights():
    model = GCN().fit([NOISE, mvrl.GraphView(LINKS)], VISIBLE)
    batch = Convolution.batches[-1]
    found = sp.coo_array((batch.edge_weight(1).numpy(), tuple(batch.edge_index(1).numpy())), LINKS.shape)
    np.testing.assert_allclose(found.toarray(), LINKS.toarray() * (1 - np.eye(120)), rtol=1e-5)
    assert batch.edge_index(0).dtype == torch.long
    assert (model.transduction_ == TRUTH).mean() > 0.9


def test_the_device_check_passes_over_a_wait_inside_pyg():
    *_, check = mvrl.method_checks(GCN(max_epochs=1))
    check()


@pytest.mark.parametrize(
    "model",
    [mvrl.MvDGAT(max_epochs=10, **more) for more in ({}, {"batch_size": 60}, {"sampler": "folds"})]
    + [mvrl.CoGCN(max_epochs=30)],
    ids=repr,
)
def test_new_rows_are_told_by_their_edges_alone_or_together_and_after_saving(model, tmp_path):
    graph, new = mvrl.GraphView(LINKS), np.arange(100, 120)
    model.fit([NOISE[:100], graph[:100]], VISIBLE[:100]).save(tmp_path / "model")
    blank = np.zeros((20, 4))
    together = mvrl.load(tmp_path / "model").predict_proba([blank, graph[new]])
    assert (together.argmax(axis=1) == TRUTH[new]).mean() >= 0.9
    np.testing.assert_allclose(model.predict_proba([blank[:1], graph[new[:1]]]), together[:1], atol=1e-4)
    assert np.isfinite(model.predict_proba([NOISE[new], None])).all()


def test_mvdgat_discounts_a_noisy_views_graph_whatever_the_units_of_a_given_one():
    noise = np.random.default_rng(1).normal(size=(120, 4))
    first, second = (mvrl.MvDGAT(max_epochs=0).fit([noise, mvrl.GraphView(LINKS * unit)], VISIBLE) for unit in (1, 1e6))
    assert first.view_weights_[0] < 0.2 * first.view_weights_[1]
    np.testing.assert_allclose(first.embeddings_, second.embeddings_, atol=1e-5)


def test_rows_that_lack_a_view_are_never_left_out_of_the_graph_alone():
    strict = type("Strict", (mvrl.MvDGAT,), {"trains_on_incomplete": False})(max_epochs=0)
    assert len(strict.fit(VIEWS, Y).transduction_) == len(Y)
    with pytest.raises(ValueError, match="cannot leave rows that lack a view out of its graph"):
        strict.fit([VIEWS[0], np.where((Y < 0)[:, None], np.nan, VIEWS[1])], Y)


def test_the_rows_that_are_kept_do_not_tell_their_order_in_the_file():
    order = RNG.permutation(len(Y))
    first, second = (mvrl.CoGCN(max_epochs=0).fit([v[rows] for v in VIEWS], Y[rows]) for rows in (order, order[::-1]))
    np.testing.assert_allclose(first.views_.matrices[0], second.views_.matrices[0], atol=1e-6)
    np.testing.assert_array_equal(first.graph_.adjacencies[0].indices, second.graph_.adjacencies[0].indices)
