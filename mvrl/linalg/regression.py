"""Kernel ridge, leave-one-out smoothers and Gaussian processes. A kernel's columns and first rows are its landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, lapack
from scipy.optimize import minimize

from mvrl.core.matrices import Matrix, blocks, for_products
from mvrl.core.storable import storable
from mvrl.data.views import Views
from mvrl.linalg.kernels import Nystrom, products

JITTER = 0.01  # keeps a single-precision kernel with repeated rows positive definite

PRIOR_SCALE, PRIOR_DEGREES = 2.0, 3  # of Student's t on each log variance: wide tails let one kernel take over
LOG_LIMITS = (-9.0, 6.0)
MIN_NOISE = 1e-3


def linear_ridge(features: np.ndarray, targets: np.ndarray, ridges: Sequence[float]) -> np.ndarray:
    """Weights for each ridge, which is relative to a row's mean squared length. Solved in the smaller dimension."""
    dual = len(features) <= features.shape[1]
    gram = features @ features.T if dual else features.T @ features
    unit = float(gram.trace()) / len(features) or 1.0
    if dual:
        return np.array([features.T @ _solve(gram, targets, ridge * unit) for ridge in ridges])
    return np.array([_solve(gram, features.T @ targets, ridge * unit) for ridge in ridges])


def kernel_ridge(kernel: np.ndarray, rows: np.ndarray, targets: np.ndarray, ridges: Sequence[float]) -> np.ndarray:
    """Coefficients as ridges x landmarks x targets: exact if all `rows` are landmarks, else from Nyström features."""
    n_landmarks = kernel.shape[1]
    if (rows >= n_landmarks).any():
        nystrom = Nystrom.fit(kernel[:n_landmarks], JITTER)
        on_features = linear_ridge(nystrom.features(kernel[rows]), targets, ridges)
        return np.array([nystrom.on_kernel_values(weights) for weights in on_features])
    gram, coefficients = kernel[np.ix_(rows, rows)], np.zeros((len(ridges), n_landmarks, targets.shape[1]), np.float32)
    coefficients[:, rows] = [_solve(gram, targets, ridge) for ridge in ridges]
    return coefficients


@storable("LandmarkSmoother")
class LandmarkSmoother:
    """Kernel ridge with a target for every landmark, factorised once for many sets of targets."""

    def __init__(self, kernel: np.ndarray, ridge: float) -> None:
        root = Nystrom.fit(kernel[: kernel.shape[1]], ridge).root
        self.inverse_root = lapack.strtri(root, lower=True, overwrite_c=True)[0]
        self.inverse_diagonal = np.einsum("ij,ij->j", self.inverse_root, self.inverse_root)

    def __call__(self, kernel: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients, and every row's prediction with its own target left out."""
        coefficients = self.inverse_root.T @ (self.inverse_root @ targets[: len(self.inverse_root)])
        of_landmarks = targets[: len(coefficients)] - coefficients / self.inverse_diagonal[:, None]
        return coefficients, np.vstack([of_landmarks, kernel[len(coefficients) :] @ coefficients])


@storable("NystromSmoother")
class NystromSmoother:
    """The same with a target for every row, where there are more rows than landmarks. It uses `rank` of those."""

    def __init__(self, kernel: np.ndarray, ridge: float, rank: int) -> None:
        rank = min(rank, kernel.shape[1])
        self.nystrom = Nystrom.fit(kernel[:rank, :rank], JITTER)
        features = self.nystrom.features(kernel[:, :rank].copy())
        self.whitening = Nystrom.fit(features.T @ features, ridge)
        self.basis = self.whitening.features(features)
        self.leverage = np.einsum("ij,ij->i", self.basis, self.basis)[:, None]

    def __call__(self, kernel: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        projected = self.basis.T @ targets
        left_out = (self.basis @ projected - self.leverage * targets) / (1 - self.leverage)
        coefficients = self.nystrom.on_kernel_values(self.whitening.on_kernel_values(projected))
        return np.pad(coefficients, ((0, kernel.shape[1] - len(coefficients)), (0, 0))), left_out


def scores_of(kernel: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """`kernel @ coefficients`, without the landmarks after the last one in use. In large data, labelled ones lead."""
    used = slice(1 + np.flatnonzero(coefficients.any(axis=1)).max(initial=0))
    return kernel[:, used] @ coefficients[used]


def _solve(gram: np.ndarray, targets: np.ndarray, ridge: float) -> np.ndarray:
    root = Nystrom.fit(gram, ridge, np.float64).root
    return cho_solve((root, True), targets, check_finite=False).astype(np.float32)


def kernel_weights(grams: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, float]:
    """The variance of each of `grams` (kernels x rows x rows), and of the noise, relative to the centred targets'.

    They maximise the marginal likelihood (Rasmussen and Williams 2006, chapter 5), under a prior that gives half of
    the variance to the noise and shares the other half equally.
    """
    n_kernels, n_rows = grams.shape[:2]
    flat = grams.reshape(n_kernels, -1)
    n_free = max(1, targets.shape[1] - 1)  # the indicators of classes sum to one
    targets = targets / (np.sqrt(np.square(targets, dtype=float).sum() / (n_rows * n_free)) or 1)
    centre = np.log(np.append(np.full(n_kernels, 0.5 / n_kernels), 0.5))

    def loss_and_gradient(logs: np.ndarray) -> tuple[float, np.ndarray]:
        variances = np.exp(logs)
        covariance = (variances[:-1] @ flat).reshape(n_rows, n_rows)
        covariance.flat[:: n_rows + 1] += variances[-1] + MIN_NOISE
        root, failed = lapack.dpotrf(covariance, lower=True, clean=True)
        if failed:
            return 1e12, np.zeros_like(logs)
        precision = lapack.dpotri(root, lower=True)[0]
        precision += np.tril(precision, -1).T
        dual = precision @ targets
        misfit = np.vdot(dual, targets) / 2 + n_free * np.log(root.diagonal()).sum()
        by_covariance = (n_free * precision - dual @ dual.T) / 2
        by_log = variances * np.append(flat @ by_covariance.ravel(), by_covariance.trace())
        moves = (logs - centre) / PRIOR_SCALE
        penalty = (PRIOR_DEGREES + 1) / 2 * np.log1p(moves**2 / PRIOR_DEGREES).sum()
        pull = (PRIOR_DEGREES + 1) * moves / (PRIOR_DEGREES + moves**2) / PRIOR_SCALE
        return misfit + penalty, by_log + pull

    settings = {"method": "L-BFGS-B", "bounds": [LOG_LIMITS] * len(centre), "options": {"ftol": 1e-5, "maxiter": 40}}
    variances = np.exp(minimize(loss_and_gradient, centre, jac=True, **settings).x)
    return variances[:-1], float(variances[-1] + MIN_NOISE)


@storable("Slopes")
@dataclass(frozen=True)
class Slopes:
    """Scores that are linear in all columns: each view's `weights`, less its row of `origins` if a row has the view."""

    weights: list[np.ndarray]
    origins: np.ndarray

    def __call__(self, views: Views) -> np.ndarray:
        # In double precision, since a signal of tiny variance is a difference of large terms.
        scores = -(views.present @ self.origins)
        for matrix, weights in zip(views.matrices, self.weights):
            for rows in blocks(*matrix.shape):
                scores[rows] += matrix[rows] @ weights
        return scores.astype(np.float32)

    def only(self, outputs: slice) -> "Slopes":
        return Slopes([weights[:, outputs].copy() for weights in self.weights], self.origins[:, outputs].copy())


class LinearKernels:
    """`grams` has a matrix for each view, centred, of unit variance, and zero for a row that lacks the view."""

    def __init__(self, views: Views) -> None:
        self.views = views
        grams = [_centred_gram(matrix, present) for matrix, present in zip(views.matrices, views.present.T)]
        variances = np.array([gram.trace() for gram in grams]) / views.present.sum(axis=0).clip(1)
        self.variances = np.where(variances > 1e-12, variances, np.inf)
        self.grams = np.array(grams) / self.variances[:, None, None]

    def slopes(self, duals: np.ndarray) -> Slopes:
        """The scores that are the sum of each view's gram times its `duals` (views x rows x outputs)."""
        weights, origins = [], []
        for matrix, present, dual, variance in zip(self.views.matrices, self.views.present.T, duals, self.variances):
            averaging = present / max(present.sum(), 1)
            weights.append(matrix.T @ ((dual - averaging @ dual) * present[:, None] / variance))
            origins.append((averaging @ matrix) @ weights[-1])
        return Slopes(weights, np.array(origins))


def double_centred(grams: np.ndarray) -> np.ndarray:
    """The grams (in the last two axes) that the same rows would give with their mean taken away."""
    grams = grams - grams.mean(axis=-1, keepdims=True)
    return grams - grams.mean(axis=-2, keepdims=True)


def _centred_gram(matrix: Matrix, present: np.ndarray) -> np.ndarray:
    gram = np.zeros((len(present), len(present)))
    if present.any():
        rows = for_products(matrix[present]).astype(float)
        gram[np.ix_(present, present)] = double_centred(products(rows, rows))
    return gram
