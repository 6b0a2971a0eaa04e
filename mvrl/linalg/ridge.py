"""Ridge regression on a kernel whose columns are landmarks, and whose first rows are those landmarks."""

import numpy as np
from scipy.linalg import cho_solve, lapack

from mvrl.core.storable import storable
from mvrl.linalg.kernels import Nystrom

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
            self.nystrom = Nystrom.fit(kernel[: self.n_landmarks], JITTER)
            self.linear = LinearRidge(self.nystrom.features(kernel[rows]))

    def solve(self, targets: np.ndarray, ridge: float) -> np.ndarray:
        """Coefficients with a row for each landmark."""
        if not self.exact:
            return self.nystrom.on_kernel_values(self.linear.solve(targets, ridge))
        coefficients = np.zeros((self.n_landmarks, targets.shape[1]), np.float32)
        coefficients[self.rows] = _solve(self.gram, targets, ridge)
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
