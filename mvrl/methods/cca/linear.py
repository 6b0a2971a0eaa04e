"""Canonical correlation analysis, with dense weights and with sparse ones."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mvrl.core.checks import check_count, check_number
from mvrl.core.matrices import Matrix, for_products
from mvrl.core.memory import require_memory
from mvrl.core.threads import threads_for
from mvrl.data.labels import Labels, group_numbers
from mvrl.data.splits import Shuffles, deal_folds
from mvrl.data.views import Views
from mvrl.linalg.canonical import Moments, Projection, canonical_projections, oriented, sparse_weights
from mvrl.linalg.correlations import component_p_values, describe_variates, variate_correlations, whitened_rows
from mvrl.linalg.kernels import EXACT_SIZE, Kernel, KernelMap
from mvrl.linalg.sketch import principal_axes
from mvrl.methods.declared import declare
from mvrl.methods.representation import MIN_ROWS, RepresentationMethod

PRINCIPAL_DIRECTIONS = 400

BOUNDS = (1.5, 2.0, 3.0, 4.0, 6.0, 9.0, 14.0, 20.0)
N_FOLDS = 3
MIN_FOLD_ROWS = 3
CHOICE_ROWS = 2_000
NEARLY_BEST = 0.01  # of held-out correlation: within it, fewer features win


@declare
class CanonicalMethod(RepresentationMethod):
    """Embeds each view as variates that correlate with the other views'. A subclass's `_learn` sets `projections_`.

    Parameters
    ----------
    task : {"classification", "regression", "survival"}
        What `y` holds, if it is given. The components never depend on it.

    Attributes
    ----------
    correlations_ : ndarray of shape (n_components,)
        The variates' correlation on the fitted rows, averaged over pairs of views. New rows correlate less.
    loadings_ : list of ndarray of shape (n_features, n_components)
        The linear correlation of each scaled feature with its own view's variates.
    embeddings_ : list of ndarray of shape (n_rows, n_components)
        The fitted rows' variates, of unit variance.
    """

    needs_labels = False
    dtype = np.float64
    argument_order = ("n_components",)

    n_components: int | None = None
    scale: str = "auto"
    task: str = "classification"

    def _solve(self, moments: Moments, views: Views, ridge: float) -> list[Projection]:
        penalties = [ridge * moments.variance(v) / width for v, width in enumerate(views.widths)]
        return canonical_projections(moments, self._components(min(moments.rank, views.n_rows - 1)), penalties)

    def _embed(self, views: Views) -> list[np.ndarray]:
        return [projection(matrix) for projection, matrix in zip(self.projections_, views.matrices)]

    def _embed_fitted(self, views: Views) -> list[np.ndarray]:
        variates = self._embed(views)
        self.correlations_, self.loadings_ = describe_variates(views, variates)
        return variates


@declare
class CCA(CanonicalMethod, stored_as="CCA"):
    """Linear projections of the views that correlate most (Hotelling 1936), in closed form.

    It maximises u' C_xy v subject to u' (C_xx + r_x I) u = 1, and likewise for v. With more than two views it maximises
    the sum over all pairs (the SUMCOR relaxation of Kettenring 1971). Given labels, a linear head predicts from the
    variates.

    Parameters
    ----------
    ridge : float
        r is this times the view's mean feature variance. 0 is plain CCA, which needs many more rows than features.

    Attributes
    ----------
    correlations_ : ndarray of shape (n_components,)
        The variates' correlation on the fitted rows, averaged over pairs of views: with `ridge=0` and two views, the
        canonical correlations. With many features it is high even for noise, so see `permutation_test`.
    projections_ : list of Projection
        Each view's `weights` on its scaled features, and `offset`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> state = rng.normal(size=(200, 1))
    >>> views = [state * [2, -1, 0] + rng.normal(size=(200, 3)) for _ in range(2)]
    >>> model = CCA(n_components=2, ridge=0).fit(views)
    >>> model.correlations_.round(1)
    array([0.8, 0.2])
    >>> model.permutation_test(views, n_permutations=99) < 0.05
    array([ True, False])
    """

    ridge: float = 1.0

    def check_settings(self) -> None:
        super().check_settings()
        check_number("ridge", self.ridge)

    def permutation_test(
        self, views: Any, groups: Any = None, n_permutations: int = 999, random_state: int | None = 0
    ) -> np.ndarray:
        """For each component, the p-value that the views share nothing beyond the components before it.

        CCA is solved again on these rows and on shuffles of them (Winkler et al. 2020), so they may be the fitted
        ones. Rows that lack a view are left out, and a view counts with its 100 leading principal directions.

        Parameters
        ----------
        views : list, dict or DataFrame
            As in `fit`.
        groups : array-like, optional
            Each row's group. Groups are shuffled whole; without them, repeated measurements look like shared signal.
        n_permutations : int
            The smallest p-value is 1 / (n_permutations + 1).
        random_state : int or None
            Seeds the shuffles.
        """
        self._check_fitted()
        check_count("n_permutations", n_permutations)
        inputs = self.gather(views, groups=groups)
        prepared = self._prepare(inputs.data)
        complete = prepared.complete
        if complete.sum() < MIN_ROWS:
            raise ValueError(f"The test needs at least {MIN_ROWS} rows that have every view, not {complete.sum()}.")
        numbers = group_numbers(inputs.others["groups"], prepared.n_rows)[complete]
        whitened = [whitened_rows(matrix, self.ridge) for matrix in prepared.take(complete).matrices]
        rng = np.random.default_rng(random_state)
        shuffles = [Shuffles.draw(view, n_permutations, rng, numbers) for view in whitened[1:]]
        return component_p_values(whitened, len(self.correlations_), shuffles)

    def _learn(self, views: Views, labels: Labels) -> None:
        size = sum(min(*matrix.shape, EXACT_SIZE) for matrix in views.matrices)
        require_memory(32 * size**2, f"CCA on {len(views.matrices)} views", "Use fewer views or features.")
        with threads_for(views.n_rows * sum(views.widths) ** 2):
            features, lifts = zip(*map(_reduce, views.matrices))
            projections = self._solve(Moments.of_matrices(features), views, self.ridge)
            self.projections_ = oriented([Projection(lift(p), p.offset) for lift, p in zip(lifts, projections)])


def _reduce(matrix: Matrix) -> tuple[Matrix, Callable[[Projection], np.ndarray]]:
    """A view in an orthonormal basis, and the way from a projection there back to weights on its own features."""
    n_rows, width = matrix.shape
    if width <= min(n_rows, EXACT_SIZE):
        return matrix, lambda projection: projection.weights
    if n_rows <= EXACT_SIZE:  # the solution lies in the span of the rows
        span, features = KernelMap.fit_transform(Kernel(), matrix)
        return features, lambda projection: span.landmarks.T @ span.on_kernel_values(projection).weights
    basis = principal_axes(matrix, PRINCIPAL_DIRECTIONS)
    return matrix @ basis, lambda projection: basis @ projection.weights


@declare
class SparseCCA(CanonicalMethod, stored_as="SparseCCA"):
    """CCA whose components use few features (Witten, Tibshirani and Hastie 2009).

    It maximises u' X' Y v subject to ||u||_2 <= 1 and ||u||_1 <= `l1_bound`, and likewise for v; with more views, the
    sum over all pairs. The features of a view count as uncorrelated, so correlated ones are picked together. Each
    component is taken out of X' Y before the next is sought.

    Parameters
    ----------
    l1_bound : float or sequence of float, optional
        At least 1; one for all views, or one for each. A bound of c keeps c² features or somewhat more. By default
        it is the smallest whose first component correlates about as well as any on held-out rows.

    Attributes
    ----------
    weights_ : list of ndarray of shape (n_features, n_components)
        Each view's weights on its scaled features. A column has length one, and is mostly zeros.
    loadings_ : list of ndarray of shape (n_features, n_components)
        The correlation of each feature with its view's variates, or 0 where the component does not use the feature.
    l1_bounds_ : list of float
        Each view's bound, as given or chosen.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> state = rng.normal(size=(100, 1))
    >>> views = [2 * state * (np.arange(width) < 3) + rng.normal(size=(100, width)) for width in (60, 40)]
    >>> model = SparseCCA(n_components=1, l1_bound=1.6).fit(views)
    >>> [np.flatnonzero(loadings).tolist() for loadings in model.loadings_]
    [[0, 1, 2], [0, 1, 2]]
    """

    l1_bound: float | Sequence[float] | None = None

    def check_settings(self) -> None:
        super().check_settings()
        for bound in [] if self.l1_bound is None else np.ravel(self.l1_bound).tolist():
            check_number("l1_bound", bound)
            if bound < 1:
                raise ValueError(f"l1_bound must be at least 1, which keeps one feature, not {bound}.")

    def _learn(self, views: Views, labels: Labels) -> None:
        matrices = [for_products(matrix) for matrix in views.matrices]
        n_varying = [int((matrix.max(axis=0) != matrix.min(axis=0)).sum()) for matrix in views.matrices]
        n_components = self._components(min(views.n_rows - 1, *n_varying))
        self.l1_bounds_ = self._bounds(matrices, labels.groups)
        weights = sparse_weights(matrices, self.l1_bounds_, n_components)
        self.projections_ = oriented(list(map(_standardising, matrices, weights)))
        signs = np.sign((self.projections_[0].weights * weights[0]).sum(axis=0))
        self.weights_ = [each * signs for each in weights]

    def _bounds(self, matrices: list[Matrix], groups: np.ndarray | None) -> list[float]:
        given = np.ravel(_choose_bound(matrices, groups) if self.l1_bound is None else self.l1_bound)
        if len(given) not in (1, len(matrices)):
            raise ValueError(f"l1_bound has {len(given)} values. Give one, or one for each of {len(matrices)} views.")
        return np.broadcast_to(given, len(matrices)).astype(float).tolist()

    def _embed_fitted(self, views: Views) -> list[np.ndarray]:
        variates = super()._embed_fitted(views)
        self.loadings_ = [np.where(weights, loadings, 0) for weights, loadings in zip(self.weights_, self.loadings_)]
        return variates


def _choose_bound(matrices: list[Matrix], groups: np.ndarray | None) -> float:
    rng, n_rows = np.random.default_rng(0), matrices[0].shape[0]
    used = np.where(rng.permutation(n_rows) < CHOICE_ROWS, 0, -1)
    folds = deal_folds(used, N_FOLDS, rng, groups)
    unbounded = np.sqrt(max(matrix.shape[1] for matrix in matrices))
    bounds = [*(bound for bound in BOUNDS if bound < unbounded), float(unbounded)]
    if len(folds) < 2 or min(map(len, folds)) < MIN_FOLD_ROWS:
        return bounds[len(bounds) // 2]
    held_out = np.zeros(len(bounds))
    for number, fold in enumerate(folds):
        others = np.concatenate(folds[:number] + folds[number + 1 :])
        train, test = [matrix[others] for matrix in matrices], [matrix[fold] for matrix in matrices]
        for place, bound in enumerate(bounds):
            weights = sparse_weights(train, [bound] * len(train), 1)
            held_out[place] += variate_correlations([rows @ w for rows, w in zip(test, weights)])[0] / len(folds)
    return bounds[(held_out >= held_out.max() - NEARLY_BEST).argmax()]


def _standardising(matrix: Matrix, weights: np.ndarray) -> Projection:
    variates = matrix @ weights
    deviations = variates.std(axis=0, ddof=1)
    factors = 1 / np.where(deviations > 0, deviations, np.inf)
    return Projection(weights * factors, variates.mean(axis=0) * factors)
