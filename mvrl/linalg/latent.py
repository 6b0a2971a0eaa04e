"""The Gaussian algebra of probabilistic CCA, with no features-by-features matrix for a wide view."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import scipy.linalg as la

from mvrl.core.matrices import Matrix, blocks, squared_lengths
from mvrl.core.storable import storable
from mvrl.linalg.canonical import RANK_TOLERANCE, Moments, Projection, canonical_projections
from mvrl.linalg.sketch import principal_axes

FULL_COVARIANCE_WIDTH = 2_000
PRINCIPAL_DIRECTIONS = 256
MIN_RIDGE = 1e-10  # gives a density to data that fills only a subspace, and keeps correlations below 1
MAX_EM_STEPS = 500
EM_TOLERANCE = 1e-7


@storable("ViewDensity")
@dataclass(frozen=True)
class ViewDensity:
    """A Gaussian with `variances` along the orthonormal `axes`, and the variance `floor` in every other direction."""

    mean: np.ndarray
    axes: np.ndarray
    variances: np.ndarray
    floor: float

    def projection(self, weights: np.ndarray) -> Projection:
        """The map from a row to its whitened coordinates times `weights`."""
        on_features = self.axes @ (weights / np.sqrt(self.variances)[:, None])
        return Projection(on_features, self.mean @ on_features)

    def colour(self, whitened: np.ndarray) -> np.ndarray:
        """Turn rows of whitened coordinates into deviations from the mean."""
        return (whitened * np.sqrt(self.variances)) @ self.axes.T

    def covariance(self) -> np.ndarray:
        covariance = (self.axes * (self.variances - self.floor)) @ self.axes.T
        covariance[np.diag_indices_from(covariance)] += self.floor
        return covariance

    def log_density(self, matrix: Matrix) -> np.ndarray:
        width, rank = self.axes.shape
        distances = np.concatenate([self._distances(matrix[rows]) for rows in blocks(matrix.shape[0], rank)])
        log_determinant = np.log(self.variances).sum() + (width - rank) * np.log(self.floor)
        return -(distances + log_determinant + width * np.log(2 * np.pi)) / 2

    def _distances(self, matrix: Matrix) -> np.ndarray:
        if isinstance(matrix, np.ndarray):
            centred = matrix - self.mean
            along, lengths = centred @ self.axes, squared_lengths(centred)
        else:
            along = matrix @ self.axes - self.mean @ self.axes
            lengths = squared_lengths(matrix) - 2 * (matrix @ self.mean) + self.mean @ self.mean
        across = np.maximum(lengths - squared_lengths(along), 0) if along.shape[1] < len(self.mean) else 0
        return np.square(along) @ (1 / self.variances) + across / self.floor


def whiten(matrices: list[Matrix], ridges: list[float], n_components: int) -> tuple[list[ViewDensity], Moments]:
    """Each view's own Gaussian, and the covariances between the views' whitened coordinates."""
    n_rows = matrices[0].shape[0]
    count = max(PRINCIPAL_DIRECTIONS, n_components) + 1  # one direction may go to the mean
    bases = [principal_axes(matrix, count) if matrix.shape[1] > FULL_COVARIANCE_WIDTH else None for matrix in matrices]
    moments = Moments.of_matrices([m if basis is None else m @ basis for m, basis in zip(matrices, bases)])
    to_likelihood = (n_rows - 1) / n_rows
    densities, whiteners = [], []
    for v, (matrix, basis, ridge) in enumerate(zip(matrices, bases, ridges)):
        variances, axes = la.eigh(moments.covariances[v, v] * to_likelihood, driver="evd")
        kept = variances > RANK_TOLERANCE * variances[-1]
        variances, axes = variances[kept], axes[:, kept]
        mean, width = matrix.mean(axis=0), matrix.shape[1]
        total = variances.sum() if basis is None else max(squared_lengths(matrix).mean() - mean @ mean, variances.sum())
        penalty = max(ridge, MIN_RIDGE) * total / width
        floor = (total - variances.sum()) / max(width - len(variances), 1) + penalty
        densities.append(ViewDensity(mean, axes if basis is None else basis @ axes, variances + penalty, float(floor)))
        whiteners.append(axes / np.sqrt(variances + penalty))
    covariances = {(v, v): np.eye(whitener.shape[1]) for v, whitener in enumerate(whiteners)}
    for a, b in combinations(range(len(matrices)), 2):
        covariances[a, b] = whiteners[a].T @ moments.covariances[a, b] @ whiteners[b] * to_likelihood
    return densities, Moments([np.zeros(whitener.shape[1]) for whitener in whiteners], covariances)


def fit_loadings(whitened: Moments, n_components: int) -> list[np.ndarray]:
    """The maximum-likelihood loadings B of whitened views, whose noise covariances are then I - B B'."""
    n_views = len(whitened.means)
    directions = [each.weights for each in canonical_projections(whitened, n_components, [0.0] * n_views)]
    if n_views == 2:  # Bach and Jordan's closed form, with the correlation split evenly between the views
        correlations = np.einsum("ij,ij->j", directions[0], whitened.covariances[0, 1] @ directions[1])
        return [direction * np.sqrt(np.clip(correlations, 0, 1 - MIN_RIDGE)) for direction in directions]
    loadings = [0.7 * direction / (la.norm(direction, 2) or 1) for direction in directions]
    previous = -np.inf
    for _ in range(MAX_EM_STEPS):
        loadings, likelihood = _em_step(loadings, whitened)
        if likelihood - previous < EM_TOLERANCE * max(1, abs(likelihood)):
            break
        previous = likelihood
    rotation = la.eigh(sum(loading.T @ loading for loading in loadings))[1][:, ::-1]
    return [loading @ rotation for loading in loadings]


def state_covariance(loading: np.ndarray) -> np.ndarray:
    """The state's posterior covariance given one view."""
    return np.eye(loading.shape[1]) - loading.T @ loading


def combined_covariance(covariances: list[np.ndarray]) -> np.ndarray:
    """The state's posterior covariance given several views. Each brings the prior along, which counts once."""
    prior = np.eye(len(covariances[0]))
    return np.linalg.inv(prior + sum(np.linalg.inv(covariance) - prior for covariance in covariances))


def _em_step(loadings: list[np.ndarray], whitened: Moments) -> tuple[list[np.ndarray], float]:
    """One step of parameter-expanded EM, and the mean log-likelihood before it, less that of independent views."""
    singles = [state_covariance(loading) for loading in loadings]
    posterior = combined_covariance(singles)
    weights = [loading @ np.linalg.inv(single) for loading, single in zip(loadings, singles)]
    crossed = [weight.copy() for weight in weights]  # each view's covariance with the summed evidence
    for a, b in combinations(range(len(weights)), 2):
        crossed[a] += whitened.covariances[a, b] @ weights[b]
        crossed[b] += whitened.covariances[a, b].T @ weights[a]
    evidence = sum(weight.T @ cross for weight, cross in zip(weights, crossed))
    alone = sum(np.vdot(w, b) + np.linalg.slogdet(s)[1] for w, b, s in zip(weights, loadings, singles))
    likelihood = (np.vdot(posterior, evidence) + np.linalg.slogdet(posterior)[1] - alone) / 2
    factor = np.linalg.cholesky(posterior + posterior @ evidence @ posterior)
    to_unit_state = la.solve_triangular(factor, posterior, lower=True).T
    return [_below_one(cross @ to_unit_state) for cross in crossed], float(likelihood)


def _below_one(loading: np.ndarray) -> np.ndarray:
    """Keep rounding from leaving a view with no noise, as happens where one view repeats another."""
    left, values, right = np.linalg.svd(loading, full_matrices=False)
    return (left * np.minimum(values, 1 - 1e-6)) @ right
