"""How canonical variates correlate with each other and with the features, and whether that could be chance."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp

from mvrl.core.matrices import Matrix, blocks, dense, squared_lengths
from mvrl.data.splits import Shuffles
from mvrl.data.views import Views
from mvrl.linalg.canonical import RANK_TOLERANCE, canonical_directions

TESTED_DIRECTIONS = 100
TIE = 1e-9


def describe_variates(views: Views, variates: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The canonical correlations and each view's loadings, on the rows that have every view."""
    complete = [each[views.complete] for each in variates]
    pairs = zip(views.take(views.complete).matrices, complete)
    return variate_correlations(complete), [feature_correlations(matrix, each) for matrix, each in pairs]


def variate_correlations(variates: Sequence[np.ndarray]) -> np.ndarray:
    """Each component's correlation between the views, on the rows that have all. With more than two, the mean."""
    complete = ~np.isnan([each[:, 0] for each in variates]).any(axis=0)
    units = [unit_about_mean(each[complete]) for each in variates]
    return np.mean([(first * second).sum(axis=0) for first, second in combinations(units, 2)], axis=0)


def feature_correlations(matrix: Matrix, variates: np.ndarray) -> np.ndarray:
    """Features by components. It is 0 for a constant feature."""
    units, mean = unit_about_mean(variates), matrix.mean(axis=0, dtype=float)
    if sp.issparse(matrix):
        products, squares = matrix.T @ units, squared_lengths(matrix.T) - len(units) * mean**2
    else:
        products, squares = np.zeros((len(mean), units.shape[1])), np.zeros(len(mean))
        for rows in blocks(*matrix.shape):
            centred = (matrix[rows] - mean).T
            products += centred @ units[rows]
            squares += squared_lengths(centred)
    varies = squares > (RANK_TOLERANCE * mean) ** 2 * len(units)
    return products / np.sqrt(np.where(varies, squares, np.inf))[:, None]


def whitened_rows(matrix: Matrix, ridge: float) -> np.ndarray:
    """A view's rows on its leading principal directions, each divided by the root of its variance plus the ridge."""
    n_rows, width = matrix.shape
    mean = matrix.mean(axis=0)
    if min(matrix.shape) <= TESTED_DIRECTIONS + 1:
        left, lengths, _ = la.svd(dense(matrix) - mean, full_matrices=False)
    else:
        from sklearn.decomposition import PCA  # slow to import, and checking a config does not need it

        pca = PCA(TESTED_DIRECTIONS, random_state=0)
        left, lengths = unit_about_mean(pca.fit_transform(matrix)), pca.singular_values_
    penalty = ridge * (squared_lengths(matrix).sum() - n_rows * mean @ mean) / width
    kept = lengths**2 > RANK_TOLERANCE * lengths[0] ** 2
    return left[:, kept] * lengths[kept] / np.sqrt(lengths[kept] ** 2 + penalty)


def component_p_values(whitened: list[np.ndarray], count: int, shuffles: list[Shuffles]) -> np.ndarray:
    """Test each component on what the earlier ones leave of the views (Winkler et al. 2020).

    Every view but the first has its `shuffles`. The statistic is the leading root. A component is
    never more significant than the one before it, and those beyond the views' rank get 1.
    """
    widths = [view.shape[1] for view in whitened]
    if not (n_tested := min(count, *widths)):
        return np.ones(count)
    products = {(a, b): whitened[a].T @ whitened[b] for a, b in combinations(range(len(widths)), 2)}
    directions = canonical_directions(products, widths, n_tested)
    first, *others = [view @ la.qr(direction)[0] for view, direction in zip(whitened, directions)]
    observed = _leading_roots([first, *others], n_tested)
    shuffled = ([shuffle(view, i) for shuffle, view in zip(shuffles, others)] for i in range(len(shuffles[0])))
    by_chance = np.array([_leading_roots([first, *views], n_tested) for views in shuffled])
    p_values = (1 + (by_chance >= observed - TIE).sum(axis=0)) / (1 + len(by_chance))
    return np.r_[np.maximum.accumulate(p_values), np.ones(count - n_tested)]


def _leading_roots(views: list[np.ndarray], count: int) -> np.ndarray:
    """The most that the views can share without their first 0, 1, 2 ... columns."""
    if len(views) == 2:
        product = views[0].T @ views[1]
        return np.array([_largest_eigenvalue(product[k:, k:].T @ product[k:, k:]) for k in range(count)])
    joined = np.hstack(views)
    view_of = np.repeat(np.arange(len(views)), [view.shape[1] for view in views])
    place = np.concatenate([np.arange(view.shape[1]) for view in views])
    between = joined.T @ joined * (view_of[:, None] != view_of)
    return np.array([_largest_eigenvalue(between[np.ix_(place >= k, place >= k)]) for k in range(count)])


def _largest_eigenvalue(matrix: np.ndarray) -> float:
    return float(np.linalg.eigvalsh(matrix)[-1])


def unit_about_mean(columns: np.ndarray) -> np.ndarray:
    centred = columns - columns.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 0, lengths, np.inf)
