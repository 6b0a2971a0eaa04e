"""Ridge regression on a kernel whose columns are landmarks, and whose first rows are those landmarks."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, lapack, solve_triangular

JITTER = 0.01  # keeps a single-precision kernel with repeated rows positive definite


class LinearRidge:
    """Solves in the smaller of the two dimensions. `ridge` is relative to the mean squared length of a row."""

    def __init__(self, features: np.ndarray) -> None:
        self.features = features
        self.dual = len(features) <= features.shape[1]
        self.gram = features @ features.T if self.dual else features.T @ features
        self.unit = float(self.gram.trace()) / len(features) or 1.0

    def solve(self, targets: np.ndarray, ridge: float) -> np.ndarray:
        if self.dual:
            return self.features.T @ _solve(self.gram, targets, ridge * self.unit)
        return _solve(self.gram, self.features.T @ targets, ridge * self.unit)


class KernelRidge:
    """Trains on the given rows: exactly if they are all landmarks, else on Nyström features."""

    def __init__(self, kernel: np.ndarray, rows: np.ndarray) -> None:
        self.rows, self.n_landmarks = rows, kernel.shape[1]
        self.exact = bool((rows < self.n_landmarks).all())
        if self.exact:
            self.gram = kernel[np.ix_(rows, rows)]
        else:
            self.root = _root(kernel[: self.n_landmarks], JITTER)
            self.linear = LinearRidge(_whiten(self.root, kernel[rows]))

    def solve(self, targets: np.ndarray, ridge: float) -> np.ndarray:
        """Coefficients with a row for each landmark."""
        if not self.exact:
            return _unwhiten(self.root, self.linear.solve(targets, ridge))
        coefficients = np.zeros((self.n_landmarks, targets.shape[1]), np.float32)
        coefficients[self.rows] = _solve(self.gram, targets, ridge)
        return coefficients


class LandmarkSmoother:
    """Kernel ridge with a target for every landmark, factorised once for many sets of targets."""

    def __init__(self, kernel: np.ndarray, ridge: float) -> None:
        self.kernel = kernel
        self.inverse_root = _inverse_root(kernel[: kernel.shape[1]], ridge)
        self.inverse_diagonal = np.einsum("ij,ij->j", self.inverse_root, self.inverse_root)

    def __call__(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients, and every row's prediction with its own target left out."""
        coefficients = self.inverse_root.T @ (self.inverse_root @ targets[: len(self.inverse_root)])
        of_landmarks = targets[: len(coefficients)] - coefficients / self.inverse_diagonal[:, None]
        return coefficients, np.vstack([of_landmarks, self.kernel[len(coefficients) :] @ coefficients])


class NystromSmoother:
    """The same with a target for every row, where there are more rows than landmarks."""

    def __init__(self, kernel: np.ndarray, ridge: float) -> None:
        self.root = _root(kernel[: kernel.shape[1]], JITTER)
        features = _whiten(self.root, kernel.copy())
        self.gram_root = _root(features.T @ features, ridge)
        self.basis = _whiten(self.gram_root, features)
        self.leverage = np.einsum("ij,ij->i", self.basis, self.basis)[:, None]

    def __call__(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        projected = self.basis.T @ targets
        left_out = (self.basis @ projected - self.leverage * targets) / (1 - self.leverage)
        return _unwhiten(self.root, _unwhiten(self.gram_root, projected)), left_out


def _shifted(gram: np.ndarray, ridge: float, dtype: type) -> np.ndarray:
    shifted: np.ndarray = gram.astype(dtype).T  # symmetric, and now in LAPACK's order
    shifted[np.diag_indices(len(gram))] += ridge
    return shifted


def _solve(gram: np.ndarray, targets: np.ndarray, ridge: float) -> np.ndarray:
    factor = cho_factor(_shifted(gram, ridge, np.float64), overwrite_a=True, check_finite=False)
    return cho_solve(factor, targets, check_finite=False).astype(np.float32)


def _root(gram: np.ndarray, ridge: float) -> np.ndarray:
    return cholesky(_shifted(gram, ridge, np.float32), lower=True, overwrite_a=True, check_finite=False)


def _inverse_root(gram: np.ndarray, ridge: float) -> np.ndarray:
    return lapack.strtri(_root(gram, ridge), lower=True, overwrite_c=True)[0]


def _whiten(root: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Overwrites `rows`."""
    return solve_triangular(root, rows.T, lower=True, overwrite_b=True, check_finite=False).T


def _unwhiten(root: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return solve_triangular(root, weights, lower=True, trans="T", check_finite=False)
