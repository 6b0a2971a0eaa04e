"""The rivals' formulas, against the papers' own forms and torch's."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.distributions import Dirichlet, Normal, kl_divergence

import mvrl
from mvrl.data.splits import split_rows
from mvrl.methods.contract.subject import VIEWS, Y
from mvrl.methods.neural.contrastive import info_nce
from mvrl.methods.neural.mvae import product_of_experts
from mvrl.methods.neural.tmc import combine, divergence_from_uniform

RNG = np.random.default_rng(0)


def positive(*shape):
    return torch.tensor(RNG.uniform(0.1, 3, shape))


def test_tmc_combines_by_dempsters_rule():
    evidence = positive(1, 3, 4)
    belief, doubt = torch.zeros(4, dtype=torch.float64), 1.0
    for own in evidence[0]:
        b, u = own / (own.sum() + 4), 4 / (own.sum() + 4)
        conflict = torch.outer(belief, b).sum() - belief @ b
        belief, doubt = (belief * b + belief * u + b * doubt) / (1 - conflict), doubt * u / (1 - conflict)
    torch.testing.assert_close(combine(evidence)[0], belief * 4 / doubt)


def test_tmcs_divergence_is_torchs():
    alpha = positive(5, 4) + 1
    expected = kl_divergence(Dirichlet(alpha), Dirichlet(torch.ones_like(alpha)))
    torch.testing.assert_close(divergence_from_uniform(alpha), expected)


def test_info_nce_is_the_cross_entropy_among_the_paired_rows():
    left, right, paired = positive(6, 3).float(), positive(6, 3).float(), torch.arange(6) % 3 > 0
    logits, partners = left[paired] @ right[paired].T, torch.arange(4)
    expected = (F.cross_entropy(logits, partners) + F.cross_entropy(logits.T, partners)) / 2
    torch.testing.assert_close(info_nce(left[None], right[None], paired[None]), expected)


def test_the_product_of_experts_is_proportional_to_their_densities():
    means, precisions, points = positive(3, 1), positive(3, 1), positive(5)
    mean, variance = product_of_experts(means, precisions)
    product = Normal(means, precisions**-0.5).log_prob(points).sum(dim=0) + Normal(0, 1).log_prob(points)
    assert (product - Normal(mean, variance.sqrt()).log_prob(points)).std() < 1e-6


def test_co_gcn_learns_to_prefer_the_graph_that_knows_the_classes():
    model = mvrl.CoGCN(max_epochs=30, patience=None).fit([VIEWS[0], RNG.normal(size=VIEWS[0].shape)], Y)
    assert (model.to_module().mixing.softmax(dim=1)[:, 0] > 0.6).all()


@pytest.mark.parametrize("method", [mvrl.MLP, mvrl.TMC])
def test_the_quick_rivals_are_fair_on_handwritten(method, data_dir):
    data = mvrl.load_dataset("handwritten", data_dir=data_dir)
    split = split_rows(data.y, 0.1, seed=0)
    model = method().fit(data.views, *split.visible(data.y))
    assert (model.transduction_ == data.y)[split.test].mean() >= 0.93
