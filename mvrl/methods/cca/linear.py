"""Canonical correlation analysis."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mvrl.core.checks import check_count, check_number
from mvrl.core.matrices import Matrix
from mvrl.core.memory import require_memory
from mvrl.core.threads import threads_for
from mvrl.data.labels import Labels, group_numbers
from mvrl.data.splits import Shuffles
from mvrl.data.views import Views
from mvrl.linalg.canonical import Moments, Projection, canonical_projections, oriented
from mvrl.linalg.correlations import component_p_values, describe_variates, whitened_rows
from mvrl.linalg.kernels import EXACT_SIZE, Kernel, KernelMap
from mvrl.methods.representation import MIN_ROWS, RepresentationMethod

PRINCIPAL_DIRECTIONS = 400


class CCA(RepresentationMethod, stored_as="CCA"):
    """Linear projections of the views that correlate most (Hotelling 1936), in closed form.

    It maximises u' C_xy v subject to u' (C_xx + r_x I) u = 1, and likewise for v. With more than two views it maximises
    the sum over all pairs (the SUMCOR relaxation of Kettenring 1971). Given labels, a linear head predicts from the
    variates.

    Parameters
    ----------
    n_components : int, optional
        By default 10, or as many as the data allows.
    ridge : float
        r is this times the view's mean feature variance. 0 is plain CCA, which needs many more rows than features.
    scale : {"auto", "standard", "unit", "tfidf", "none"}
        How each view is scaled first.
    task : {"classification", "regression", "survival"}
        What `y` holds, if it is given. The components never depend on it.

    Attributes
    ----------
    correlations_ : ndarray of shape (n_components,)
        The variates' correlation on the fitted rows, averaged over pairs of views: with `ridge=0` and two views, the
        canonical correlations. With many features it is high even for noise, so see `permutation_test`.
    loadings_ : list of ndarray of shape (n_features, n_components)
        The correlation of each scaled feature with its own view's variates.
    projections_ : list of Projection
        Each view's `weights` on its scaled features, and `offset`.
    embeddings_ : list of ndarray of shape (n_rows, n_components)
        The fitted rows' variates, of unit variance.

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

    needs_labels = False
    dtype = np.float64

    def __init__(
        self, n_components: int | None = None, ridge: float = 1.0, scale: str = "auto", task: str = "classification"
    ) -> None:
        self.n_components = n_components
        self.ridge = ridge
        self.scale = scale
        self.task = task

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
            self.projections_ = self._solve(views)

    def _solve(self, views: Views) -> list[Projection]:
        reduced = [_reduce(matrix) for matrix in views.matrices]
        moments = Moments.of_matrices([view.features for view in reduced])
        penalties = [self.ridge * moments.variance(v) / width for v, width in enumerate(views.widths)]
        projections = canonical_projections(moments, self._components(min(moments.rank, views.n_rows - 1)), penalties)
        return oriented([Projection(view.lift(p), p.offset) for view, p in zip(reduced, projections)])

    def _embed_fitted(self, views: Views) -> list[np.ndarray]:
        variates = self._embed(views)
        self.correlations_, self.loadings_ = describe_variates(views, variates)
        return variates

    def _embed(self, views: Views) -> list[np.ndarray]:
        return [projection(matrix) for projection, matrix in zip(self.projections_, views.matrices)]


class _Reduced(NamedTuple):
    """A view in an orthonormal basis, and the way from a projection there back to weights on its own features."""

    features: Matrix
    lift: Callable[[Projection], np.ndarray]


def _reduce(matrix: Matrix) -> _Reduced:
    n_rows, width = matrix.shape
    if width <= min(n_rows, EXACT_SIZE):
        return _Reduced(matrix, lambda projection: projection.weights)
    if n_rows <= EXACT_SIZE:  # the solution lies in the span of the rows
        span, features = KernelMap.fit_transform(Kernel(), matrix)
        return _Reduced(features, lambda projection: span.landmarks.T @ span.on_kernel_values(projection).weights)
    from sklearn.utils.extmath import randomized_svd

    basis = randomized_svd(matrix, PRINCIPAL_DIRECTIONS, n_iter=2, random_state=0)[2].T
    return _Reduced(matrix @ basis, lambda projection: basis @ projection.weights)
