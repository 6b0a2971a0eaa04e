import numpy as np
import pytest
import scipy.linalg as la
import scipy.sparse as sp
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

import mvrl
from mvrl.methods import cca


def related(n_rows, *widths):
    rng = np.random.default_rng(0)
    state = rng.normal(size=(n_rows, 3)) * [3, 2, 1]
    return [state @ rng.normal(size=(3, width)) + 2 * rng.normal(size=(n_rows, width)) for width in widths]


def centred(matrix):
    return matrix - matrix.mean(axis=0)


def assert_same_components(found, expected, tolerance=1e-7):
    for mine, theirs in zip(found, expected, strict=True):
        agreement = [abs(np.corrcoef(a, b)[0, 1]) for a, b in zip(mine.T, theirs.T)]
        np.testing.assert_allclose(agreement, 1, atol=tolerance)


def eigen_solution(views, ridge, widths=None):
    """The textbook generalised eigenproblem on the features themselves."""
    joined = np.cov(np.hstack(views).T)
    own = [np.cov(view.T) for view in views]
    widths = widths or [len(c) for c in own]
    right = la.block_diag(*(c + ridge * c.trace() / width * np.eye(len(c)) for c, width in zip(own, widths)))
    vectors = la.eigh(joined - la.block_diag(*own), right)[1][:, :-4:-1]
    return [view @ w for view, w in zip(views, np.split(vectors, np.cumsum([len(c) for c in own])[:-1]))]


def test_plain_cca_equals_the_qr_and_svd_solution():
    views = related(200, 7, 5)
    bases = [la.qr(centred(view), mode="economic")[0] for view in views]
    left, correlations, right = la.svd(bases[0].T @ bases[1], full_matrices=False)
    found = mvrl.CCA(ridge=0).fit_transform(views)
    assert_same_components(found, [bases[0] @ left, bases[1] @ right.T])
    np.testing.assert_allclose(found[0].T @ found[1] / 199, np.diag(correlations), atol=1e-9)


def test_duplicate_constant_and_far_off_columns_change_nothing():
    left, right = related(100, 4, 4)
    padded = [np.c_[left, left[:, 0], np.ones(100)] + 1e6, right]
    expected = mvrl.CCA(ridge=0).fit_transform([left, right])
    assert_same_components(mvrl.CCA(ridge=0, scale="none").fit_transform(padded), expected)


@pytest.mark.parametrize("shape", [(100, 6, 9), (30, 80, 50), (40, 90, 5), (60, 5, 8, 70)])
def test_ridge_solves_the_generalised_eigenproblem(shape):
    views = related(*shape)
    assert_same_components(mvrl.CCA(3, ridge=0.5, scale="none").fit_transform(views), eigen_solution(views, 0.5))


def test_sparse_views_solve_it_too():
    views = [sp.random_array((300, width), density=0.03, rng=width).toarray() for width in (40, 400)]
    assert_same_components(mvrl.CCA(3, scale="none").fit_transform(views), eigen_solution(views, 1.0))


def test_views_too_large_for_an_exact_solve_keep_their_leading_directions(monkeypatch):
    views = related(200, 60, 80)
    exact = mvrl.CCA(2, ridge=100).fit_transform(views)
    monkeypatch.setattr(cca, "EXACT_SIZE", 50)
    monkeypatch.setattr(cca, "PRINCIPAL_DIRECTIONS", 20)
    assert_same_components(mvrl.CCA(2, ridge=100).fit_transform(views), exact, 1e-3)


@pytest.mark.parametrize("ridge", [0, 1])
def test_linear_kcca_is_cca(ridge):
    views = related(120, 6, 9)
    train, new = [view[:100] for view in views], [view[100:] for view in views]
    expected = mvrl.CCA(3, ridge).fit(train).transform(new)
    assert_same_components(mvrl.KCCA(3, ridge, kernel="linear").fit(train).transform(new), expected)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_kcca_is_cca_on_the_kernels_square_root(kernel):
    views = related(60, 4, 5)
    grams = [
        rbf_kernel(view, gamma=1 / (4 * view.var(axis=0).sum()))
        if kernel == "rbf"
        else polynomial_kernel(view, degree=3, gamma=1 / (view**2).sum(axis=1).mean())
        for view in views
    ]
    roots = [vectors * np.sqrt(values.clip(0)) for values, vectors in map(la.eigh, grams)]
    found = mvrl.KCCA(3, kernel=kernel, degree=3, scale="none").fit_transform(views)
    assert_same_components(found, eigen_solution(roots, 1.0, widths=[4, 5]))


def test_nystrom_features_approach_the_exact_solution():
    views = related(500, 4, 5)
    assert_same_components(mvrl.KCCA(2, n_landmarks=100).fit_transform(views), mvrl.KCCA(2).fit_transform(views), 1e-3)


def test_work_that_cannot_fit_is_refused_with_an_estimate():
    with pytest.raises(ValueError, match=r"needs about [\d,.]+ GB.*Lower n_landmarks"):
        mvrl.KCCA(n_landmarks=300_000).fit(related(300_000, 2, 2))
