import numpy as np
import pytest
import scipy.linalg as la
import scipy.sparse as sp
import torch

from mvrl.nn.features import as_features
from mvrl.nn.losses import discriminant_ratio, polar_factors, total_correlation
from mvrl.nn.perceptron import Decoder

RNG = np.random.default_rng(0)
LEFT = RNG.normal(size=(50, 4))
RIGHT = LEFT @ RNG.normal(size=(4, 4)) + RNG.normal(size=(50, 4))
CODES = RNG.integers(3, size=50)


def leaf(array, dtype=torch.float64):
    return torch.tensor(array, dtype=dtype, requires_grad=True)


def test_correlation_is_the_sum_of_the_qr_and_svd_solution():
    bases = [la.qr(view - view.mean(axis=0), mode="economic")[0] for view in (LEFT, RIGHT)]
    expected = la.svdvals(bases[0].T @ bases[1]).sum()
    assert total_correlation([leaf(LEFT), leaf(RIGHT)], 0).item() == pytest.approx(expected)
    assert total_correlation([leaf(LEFT), leaf(RIGHT), leaf(LEFT)], 0).item() == pytest.approx((2 * expected + 4) / 3)


def test_the_lda_term_is_the_sum_of_the_generalised_eigenvalues():
    groups = [LEFT[code == CODES] for code in range(3)]
    within = sum(len(group) * np.cov(group.T, bias=True) for group in groups) / 50
    gaps = [(len(a) * len(b), a.mean(axis=0) - b.mean(axis=0)) for a in groups for b in groups]
    between = sum(weight * np.outer(gap, gap) for weight, gap in gaps) / (2 * 50**2)
    expected = la.eigvalsh(between, within + 0.1 * np.eye(4)).sum()
    assert discriminant_ratio(leaf(LEFT), torch.eye(3)[CODES], 0.1).item() == pytest.approx(expected)


def test_gradients():
    assert torch.autograd.gradcheck(lambda *views: total_correlation(list(views), 1e-3), (leaf(LEFT), leaf(RIGHT)))
    assert torch.autograd.gradcheck(lambda z: discriminant_ratio(z, torch.eye(3)[CODES], 1e-3), leaf(LEFT))


def test_gradients_with_three_views_an_empty_class_and_a_large_ridge():
    views, classes = [leaf(view[:12]) for view in (LEFT, RIGHT, LEFT * RIGHT)], torch.eye(4)[CODES[:12]]
    assert torch.autograd.gradcheck(lambda *each: total_correlation(list(each), 0.5), views)
    assert torch.autograd.gradcheck(lambda *each: discriminant_ratio(torch.stack(each), classes, 0.5), views)
    apart = sum(discriminant_ratio(view, classes, 0.5) for view in views)
    torch.testing.assert_close(discriminant_ratio(torch.stack(views), classes, 0.5), apart)


@pytest.mark.parametrize("n_rows", [1, 2, 50])
@pytest.mark.parametrize("n_labelled", [0, 1, 2])
@pytest.mark.parametrize("size", [0, 1, 1e8])
def test_dead_and_duplicate_units_and_tiny_batches_stay_finite(n_rows, n_labelled, size):
    units = size * np.c_[LEFT[:, :1], LEFT[:, :1], np.zeros((50, 2))][:n_rows]
    left, right = leaf(units, torch.float32), leaf(units, torch.float32)
    classes = torch.eye(3)[CODES[:n_rows][:n_labelled]]
    loss = total_correlation([left, right], 1e-4) + discriminant_ratio(left[:n_labelled], classes, 1e-4)
    loss.backward()
    assert all(tensor.isfinite().all() for tensor in (loss, left.grad, right.grad))


def test_the_decoders_error_is_that_of_the_explicit_reconstruction():
    decoder, embedding = Decoder(4, 6, 30), torch.tensor(LEFT, dtype=torch.float32)
    torch.nn.init.normal_(decoder.weight, std=0.1)
    target = sp.random_array((50, 30), density=0.1, rng=0, format="csr", dtype=np.float32)
    output = decoder.layer(embedding).relu() @ decoder.weight[:, :-1].T + decoder.weight[:, -1]
    expected = (output - torch.tensor(target.toarray())).square().sum() / target.power(2).sum()
    torch.testing.assert_close(decoder(embedding, as_features(target)), expected)
    torch.testing.assert_close(decoder(torch.stack([embedding] * 2), as_features(target)), 2 * expected)


@pytest.mark.parametrize("smallest", [1.0, 1e-2, 1e-7])
def test_polar_factors_and_the_norms_that_they_give_are_the_svds(smallest):
    left, right = (la.qr(RNG.normal(size=(8, 8)))[0] for _ in range(2))
    values = np.geomspace(smallest, 1, 8)
    matrices = torch.tensor(left * values @ right.T)[None]
    factors = polar_factors(matrices)
    assert (factors * matrices).sum().item() == pytest.approx(values.sum(), abs=1e-12)
    np.testing.assert_allclose(factors[0], left @ right.T, atol=1e-5)
