import tracemalloc

import numpy as np
import pytest
import scipy.linalg as la
import scipy.sparse as sp
from sklearn import cross_decomposition
from sklearn.datasets import load_linnerud
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

import mvrl
from mvrl.core import matrices
from mvrl.methods.cca import linear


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
    monkeypatch.setattr(linear, "EXACT_SIZE", 50)
    monkeypatch.setattr(linear, "PRINCIPAL_DIRECTIONS", 20)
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


def test_the_fitness_club_table_of_the_sas_manual():
    """Linnerud's data, from the CANCORR procedure's first example."""
    exercises, body = load_linnerud(return_X_y=True)
    model = mvrl.CCA(ridge=0).fit([body, exercises])
    np.testing.assert_allclose(model.correlations_, [0.795608, 0.200556, 0.072570], atol=1e-6)
    of_body = [[0.6206, -0.7724, -0.1350], [0.9254, -0.3777, -0.0310], [-0.3328, 0.0415, 0.9421]]
    of_exercises = [[-0.7276, 0.2370, -0.6438], [-0.8177, 0.5730, 0.0544], [-0.1622, 0.9586, -0.2339]]
    signs = np.sign(model.loadings_[0][0] * of_body[0])
    np.testing.assert_allclose(np.array(model.loadings_) * signs, [of_body, of_exercises], atol=1e-4)
    first, *others = model.permutation_test([body, exercises])
    assert 0.01 < first < 0.12  # Wilks' test has 0.06
    assert min(others) > 0.7


def test_correlations_and_loadings_agree_with_scikit_learn():
    views = related(150, 6, 4)
    theirs = cross_decomposition.CCA(3, max_iter=5000, tol=1e-14).fit_transform(*views)
    model = mvrl.CCA(3, ridge=0).fit(views)
    np.testing.assert_allclose(model.correlations_, np.corrcoef(*theirs, rowvar=False).diagonal(3), atol=1e-6)
    for view, variates, loadings in zip(views, theirs, model.loadings_):
        np.testing.assert_allclose(abs(loadings), abs(np.corrcoef(view.T, variates.T)[:-3, -3:]), atol=1e-4)


def test_loadings_of_sparse_views_leave_out_incomplete_rows():
    views = [sp.random_array((200, 30), density=0.1, rng=seed).toarray() for seed in (0, 1)]
    views[1][:20] = np.nan
    with pytest.warns(UserWarning, match="complete rows"):
        model = mvrl.CCA(2, scale="none").fit(views)
    expected = np.corrcoef(views[0][20:].T, model.embeddings_[0][20:].T)[:-2, -2:]
    np.testing.assert_allclose(model.loadings_[0], expected, atol=1e-10)


@pytest.mark.parametrize("shape", [(200, 8, 6), (60, 150, 120), (200, 6, 7, 8)])
def test_the_permutation_test_counts_the_shared_components(shape):
    views = related(*shape)
    p_values = mvrl.CCA(5).fit(views).permutation_test(views, n_permutations=99)
    assert (p_values <= 0.02).tolist() == [True, True, True, False, False]


def test_the_permutation_test_shuffles_groups_whole():
    rng, groups = np.random.default_rng(0), np.arange(160) // 8
    views = [rng.normal(size=(20, 5))[groups] + 0.2 * rng.normal(size=(160, 5)) for _ in range(2)]
    model = mvrl.CCA(1).fit(views)
    assert model.permutation_test(views, n_permutations=99) == 0.01
    assert model.permutation_test(views, groups, n_permutations=99) > 0.05


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_large_files_are_never_copied_whole_in_float64(dtype, tmp_path, monkeypatch):
    for name, view in zip("ab", related(30_000, 64, 64)):
        np.save(tmp_path / name, view.astype(dtype))
    views = [np.load(tmp_path / f"{name}.npy", mmap_mode="r") for name in "ab"]
    exact = mvrl.CCA(2).fit(views)
    monkeypatch.setattr(matrices, "LARGE_CELLS", 2**20)
    monkeypatch.setattr(matrices, "BLOCK_CELLS", 2**16)
    tracemalloc.start()
    model = mvrl.CCA(2).fit(views)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.8 * 8 * sum(view.size for view in views)
    np.testing.assert_allclose(model.embeddings_, exact.embeddings_, atol=1e-5)
    np.testing.assert_allclose(model.loadings_, exact.loadings_, atol=1e-6)


@pytest.mark.parametrize("model", [mvrl.KCCA(2, n_landmarks=50), mvrl.ProbabilisticCCA(2), mvrl.SparseCCA(2, 2.0)])
def test_the_other_kinds_take_large_views_too(model, monkeypatch):
    views = [view + 1000 for view in related(300, 8, 8)]
    exact = model.fit_transform(views)
    monkeypatch.setattr(matrices, "LARGE_CELLS", 1000)
    np.testing.assert_allclose(model.fit_transform(views), exact, atol=1e-4)
