"""Probabilistic CCA: the views as noisy linear images of one latent state."""

from typing import Any

import numpy as np

from mvrl.core.checks import check_choice, check_count, check_number
from mvrl.core.memory import require_memory
from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.linalg import latent
from mvrl.methods.declared import declare
from mvrl.methods.missingness import by_pattern
from mvrl.methods.representation import RepresentationMethod

ROWS_PER_FEATURE = 10  # from which the default fit is the plain maximum-likelihood one


@declare
class ProbabilisticCCA(RepresentationMethod, stored_as="ProbabilisticCCA"):
    """The model z ~ N(0, I), x_v | z ~ N(W_v z + mu_v, Psi_v), with a full Psi_v (Bach and Jordan 2005).

    It maximises the likelihood, in closed form for two views and by EM for more. A view's embedding is the posterior
    mean of z given that view. Attributes, densities and generated rows are in the data's own units, except for a view
    that `scale` logs or turns into unit rows: there they describe the scaled view.

    Parameters
    ----------
    n_components : int, optional
        The size of z. By default 10, or as many as the data allows.
    ridge : float, optional
        This times a view's mean feature variance is added to its variances; 0 is maximum likelihood. By default it is
        0 with ten rows for each feature, and otherwise the view's features per row.
    task : {"classification", "regression", "survival"}
        What `y` holds, if it is given. The components never depend on it.

    Attributes
    ----------
    loadings_ : list of ndarray of shape (n_features, n_components)
        Each view's W.
    means_ : list of ndarray of shape (n_features,)
        Each view's mu. `noise_covariance` builds its Psi.
    correlations_ : ndarray of shape (n_components,)
        The canonical correlations. With more than two views, the mean share of a component that one view explains.
    embeddings_ : list of ndarray of shape (n_rows, n_components)
        The fitted rows' posterior means, from each view alone.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> state = rng.normal(size=(500, 1))
    >>> views = [state * [2, -1, 1] + rng.normal(size=(500, 3)) for _ in range(2)]
    >>> mean, covariance = ProbabilisticCCA(n_components=1).fit(views).posterior(views)
    >>> bool(np.corrcoef(mean.T, state.T)[0, 1] > 0.95), round(float(covariance[0, 0, 0]), 1)
    (True, 0.1)
    """

    needs_labels = False
    dtype = np.float64

    n_components: int | None = None
    ridge: float | None = None
    scale: str = "auto"
    task: str = "classification"

    def check_settings(self) -> None:
        super().check_settings()
        if self.ridge is not None:
            check_number("ridge", self.ridge)

    @property
    def means_(self) -> list[np.ndarray]:
        """Each view's mu."""
        self._check_fitted()
        return [self._unscaled(v, density.mean) for v, density in enumerate(self.densities_)]

    @property
    def loadings_(self) -> list[np.ndarray]:
        """Each view's W, features by components."""
        self._check_fitted()
        pairs = enumerate(zip(self.densities_, self.whitened_loadings_))
        return [(density.colour(loading.T) * self._units(v)).T for v, (density, loading) in pairs]

    def noise_covariance(self, view: str | int) -> np.ndarray:
        """Psi of a view, by name or number. It is built only on request, since it is features by features."""
        view = self._view_number(view)
        units, loading = self._units(view), self.loadings_[view]
        require_memory(24 * len(units) ** 2, f"The noise covariance of {len(units):,} features", "Use fewer features.")
        return self.densities_[view].covariance() * units * units[:, None] - loading @ loading.T

    def posterior(self, views: Any) -> tuple[np.ndarray, np.ndarray]:
        """The state's mean (rows, k) and covariance (rows, k, k), given the views that each row has."""
        prepared = self._prepare(views)
        mean, covariances = self._posterior(self._embed(prepared), prepared.present)
        if len(covariances) == 1:
            return mean, np.broadcast_to(covariances[0][1], (len(mean), *covariances[0][1].shape))
        covariance = np.empty((*mean.shape, mean.shape[1]))
        for rows, shared in covariances:
            covariance[rows] = shared
        return mean, covariance

    def log_likelihood(self, views: Any) -> np.ndarray:
        """The log-density of each row, marginal over the views that it lacks."""
        prepared = self._prepare(views)
        embeddings = self._embed(prepared)
        # By Bayes' rule at z = 0: p(x) = p(z) / p(z | x) * the product over views of p(x_v) p(z | x_v) / p(z).
        mean, covariances = self._posterior(embeddings, prepared.present)
        total = np.zeros(prepared.n_rows)
        for rows, covariance in covariances:
            total[rows] -= _log_ratio_at_zero(mean[rows], covariance)
        for v, rows in enumerate(prepared.present.T):
            if rows.any():
                units, alone = self._units(v), latent.state_covariance(self.whitened_loadings_[v])
                marginal = self.densities_[v].log_density(prepared.matrices[v][rows]) - np.log(units[units > 0]).sum()
                total[rows] += marginal + _log_ratio_at_zero(embeddings[v][rows], alone)
        return total

    def predict_view(self, views: Any, view: str | int) -> Any:
        """The expected value of a view, given the other views of each row.

        For the view's name it is a frame, with the rows' ids and the features' names. For its number it is an array.
        """
        number, inputs = self._view_number(view), self.gather(views)
        prepared = self._prepare(inputs.data)
        self._require_dense(prepared.n_rows, prepared.widths[number])
        others = prepared.present & (np.arange(len(self.densities_)) != number)
        expected = self._posterior(self._embed(prepared), others)[0] @ self.loadings_[number].T + self.means_[number]
        if not isinstance(view, str):
            return expected
        import pandas as pd

        index = pd.Index(inputs.data.ids).astype(int) if inputs.ids is None else inputs.ids
        return pd.DataFrame(expected, index, self.encoders_[number].features)

    def sample(self, n_samples: int = 1, random_state: int | np.random.Generator | None = None) -> list[np.ndarray]:
        """Draw rows from the model, as one array a view."""
        self._check_fitted()
        check_count("n_samples", n_samples)
        self._require_dense(n_samples, sum(len(density.mean) for density in self.densities_))
        rng = np.random.default_rng(random_state)
        state = rng.normal(size=(n_samples, len(self.correlations_)))
        views = []
        for v, (density, loading) in enumerate(zip(self.densities_, self.whitened_loadings_)):
            noise = rng.normal(size=(n_samples, len(density.mean)))
            along = noise @ density.axes
            across = np.sqrt(density.floor) * (noise - along @ density.axes.T)
            directions, strengths, _ = np.linalg.svd(loading, full_matrices=False)
            along -= (along @ directions * (1 - np.sqrt(1 - strengths**2))) @ directions.T
            views.append(self._unscaled(v, density.mean + density.colour(state @ loading.T + along) + across))
        return views

    def _learn(self, views: Views, labels: Labels) -> None:
        size = sum(min(width, latent.FULL_COVARIANCE_WIDTH) for width in views.widths)
        require_memory(32 * size**2, f"ProbabilisticCCA on {len(views.widths)} views", "Use fewer views or features.")
        is_tall = views.n_rows >= ROWS_PER_FEATURE * sum(views.widths)
        defaults = [0 if is_tall else width / views.n_rows for width in views.widths]
        ridges = defaults if self.ridge is None else [self.ridge] * len(defaults)
        self.densities_, whitened = latent.whiten(views.matrices, ridges, self.n_components or 0)
        loadings = latent.fit_loadings(whitened, self._components(min(views.n_rows - 1, *map(len, whitened.means))))
        first = self.densities_[0].colour(loadings[0].T)
        signs = np.where(first.max(axis=1) >= -first.min(axis=1), 1, -1)  # view 1's largest loading is positive
        self.whitened_loadings_ = [loading * signs for loading in loadings]
        self.correlations_ = np.mean([np.square(loading).sum(axis=0) for loading in loadings], axis=0)
        self.projections_ = [density.projection(b) for density, b in zip(self.densities_, self.whitened_loadings_)]

    def _embed(self, views: Views) -> list[np.ndarray]:
        return [projection(matrix) for projection, matrix in zip(self.projections_, views.matrices)]

    def _posterior(
        self, embeddings: list[np.ndarray], present: np.ndarray
    ) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
        """The state's mean, and its covariance for each group of rows that have the same views."""
        singles = [latent.state_covariance(loading) for loading in self.whitened_loadings_]
        mean, covariances = np.zeros_like(embeddings[0]), []
        for rows, pattern in by_pattern(present):
            used = np.flatnonzero(pattern)
            covariance = latent.combined_covariance([singles[v] for v in used] or [np.eye(mean.shape[1])])
            for v in used:
                mean[rows] += embeddings[v][rows] @ np.linalg.solve(singles[v], covariance)
            covariances.append((rows, covariance))
        return mean, covariances

    def _units(self, view: int) -> np.ndarray:
        """What a step of one in each scaled feature is in the data: 0 for a constant, 1 if scaling is not linear."""
        scaler = self.scalers_[view]
        if scaler.log or scaler.unit_rows:
            return np.ones_like(scaler.factor)
        return np.divide(1, scaler.factor, out=np.zeros_like(scaler.factor), where=scaler.factor > 0)

    def _unscaled(self, view: int, values: np.ndarray) -> np.ndarray:
        scaler = self.scalers_[view]
        return values if scaler.log or scaler.unit_rows else values * self._units(view) + scaler.centre

    def _view_number(self, view: str | int) -> int:
        self._check_fitted()
        names = [encoder.name for encoder in self.encoders_]
        if isinstance(view, str):
            check_choice("view", view, names)
            return names.index(view)
        check_count("view", view, minimum=0)
        if view >= len(names):
            raise ValueError(f"view is counted from 0, so it must be below {len(names)}, not {view}.")
        return view

    @staticmethod
    def _require_dense(n_rows: int, width: int) -> None:
        require_memory(32 * n_rows * width, f"A result of {n_rows:,} x {width:,} values", "Ask for fewer rows at once.")


def _log_ratio_at_zero(mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """log N(0; mean, covariance) - log N(0; 0, I), for each row of `mean`."""
    distances = np.einsum("ij,ji->i", mean, np.linalg.solve(covariance, mean.T))
    return -(distances + np.linalg.slogdet(covariance)[1]) / 2
