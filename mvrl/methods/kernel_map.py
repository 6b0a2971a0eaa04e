"""A kernel as explicit features, so that a kernel method is the linear one on a feature map."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg as la

from mvrl.data.scaling import squared_lengths
from mvrl.data.views import Matrix, blocks, dense
from mvrl.methods.canonical import Projection, for_products, pivoted_cholesky
from mvrl.storable import storable

EXACT_SIZE = 4_000  # the side of the largest square matrix that CCA and KCCA build for one view


@storable
@dataclass(frozen=True)
class Kernel:
    """`x.y`, `exp(-|x - y|^2 / (2 scale))` or `(x.y / scale + 1)^degree`."""

    kind: str = "linear"
    scale: float = 1.0
    degree: int = 1

    def __call__(self, rows: Matrix, landmarks: Matrix) -> np.ndarray:
        values = dense(for_products(rows) @ for_products(landmarks).T)
        if self.kind == "linear":
            return values
        if self.kind == "rbf":
            values -= squared_lengths(rows)[:, None] / 2
            values -= squared_lengths(landmarks) / 2
            values /= self.scale
            # The floor keeps products of far-apart rows out of the slow subnormal range.
            return np.exp(np.clip(values, -50, 0, out=values), out=values)
        return (values / self.scale + 1) ** self.degree


@dataclass(frozen=True)
class KernelMap:
    """Nyström features on independent landmarks. With every row as a candidate they reproduce the kernel exactly."""

    kernel: Kernel
    landmarks: Matrix
    factor: np.ndarray

    @classmethod
    def fit(cls, kernel: Kernel, candidates: Matrix) -> "KernelMap":
        independent, factor = pivoted_cholesky(kernel(candidates, candidates))
        return cls(kernel, candidates[independent], factor)

    @classmethod
    def fit_transform(cls, kernel: Kernel, rows: Matrix) -> tuple["KernelMap", np.ndarray]:
        """The exact map of these rows, and their features. A landmark's features are its row of the factor."""
        independent, factor = pivoted_cholesky(kernel(rows, rows))
        kernel_map = cls(kernel, rows[independent], factor)
        features = np.empty((rows.shape[0], len(independent)))
        features[independent] = factor
        others = np.setdiff1d(np.arange(len(features)), independent)
        features[others] = kernel_map(rows[others])
        return kernel_map, features

    def __call__(self, rows: Matrix) -> np.ndarray:
        values = self.kernel(rows, self.landmarks)
        return la.solve_triangular(self.factor, values.T, lower=True, overwrite_b=True, check_finite=False).T

    def on_kernel_values(self, projection: Projection) -> Projection:
        """Turn a projection of the features into one of the kernel's values at the landmarks."""
        return Projection(
            la.solve_triangular(self.factor, projection.weights, lower=True, trans="T"), projection.offset
        )


def project_kernel(kernel: Kernel, landmarks: Matrix, projection: Projection, matrix: Matrix) -> np.ndarray:
    parts = blocks(matrix.shape[0], landmarks.shape[0])
    return np.vstack([projection(kernel(matrix[rows], landmarks)) for rows in parts])
