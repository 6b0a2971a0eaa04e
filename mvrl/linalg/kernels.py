"""Distances and kernels between rows and landmarks: in one view, over all views, and as explicit features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from mvrl.core.matrices import Matrix, blocks, dense, is_thin, squared_lengths, unit_rows
from mvrl.core.storable import storable
from mvrl.data.views import Views
from mvrl.linalg.canonical import Projection, pivoted_cholesky

MAX_DENSE_CELLS = 2**25
LOWEST_EXPONENT = -50  # keeps products of far-apart rows out of the slow subnormal range

PROBE_ROWS = 500
ROUNDING = 1e-5
TINY = 1e-12  # divides the zeros of a row whose views all have no weight

EXACT_SIZE = 4_000  # the side of the largest square matrix that CCA and KCCA build for one view


def products(rows: Matrix, landmarks: Matrix) -> np.ndarray:
    """Inner products, with a column for each landmark."""
    if isinstance(landmarks, np.ndarray):
        return rows @ landmarks.T
    n_landmarks, width = landmarks.shape
    thin = is_thin(landmarks.nnz, landmarks.shape)
    columns = landmarks.T.tocsr() if thin and n_landmarks * width > MAX_DENSE_CELLS else landmarks.T.toarray(order="C")
    values = np.empty((rows.shape[0], n_landmarks), landmarks.dtype)
    for part in blocks(len(values), n_landmarks if thin else max(n_landmarks, width)):
        block = rows[part] if thin else dense(rows[part])
        values[part] = dense(block @ columns)
    return values


def squared_distances(rows: Matrix, landmarks: Matrix, unit: bool = False) -> np.ndarray:
    """`unit` counts every row as having length one, which puts a row of zeros at a right angle to all others."""
    distances = products(-2 * rows, landmarks)
    if unit:
        distances += 2
    else:
        distances += squared_lengths(rows)[:, None]
        distances += squared_lengths(landmarks)
    return np.maximum(distances, 0, out=distances)


def gaussian(distances: np.ndarray, width: float) -> np.ndarray:
    """Overwrite squared distances with `exp(-distances / width)`."""
    distances *= -1 / width
    np.maximum(distances, LOWEST_EXPONENT, out=distances)
    return np.exp(distances, out=distances)


@storable("ViewKernel")
@dataclass
class ViewKernel:
    """A Gaussian kernel of median width, centred and scaled to unit variance over the landmarks.

    Sparse rows are compared by angle. The kernel is zero wherever the row or the landmark lacks the view.
    `spread` is its root mean square between different rows.
    """

    landmarks: Matrix
    present: np.ndarray
    origin: np.ndarray | None
    width: float = 1.0
    column_means: np.ndarray | float = 0.0
    variance: float = 1.0
    spread: float = 1.0

    @classmethod
    def fit(cls, matrix: Matrix, present: np.ndarray, n_landmarks: int) -> tuple["ViewKernel", np.ndarray]:
        """The kernel whose landmarks are the first rows of `matrix`, and its values for all of them."""
        landmarks, usable = matrix[:n_landmarks], present[:n_landmarks]
        origin = landmarks[usable].mean(axis=0) if isinstance(landmarks, np.ndarray) else None
        kernel = cls(unit_rows(landmarks) if origin is None else landmarks - origin, usable, origin)
        probes = np.flatnonzero(usable)[:: 1 + usable.sum() // PROBE_ROWS]
        values = kernel._squared_distances(matrix)
        distances = values[probes][:, usable]
        apart = distances[distances > ROUNDING * max(distances.mean(), origin is None)]
        kernel.width = float(np.median(apart)) if apart.size else np.inf

        means = kernel._averaging @ gaussian(values, kernel.width)[:n_landmarks]
        kernel.column_means = means - means[usable].mean()
        variance = float(values.diagonal()[usable].mean() - means[usable].mean())
        kernel.variance = variance if variance > ROUNDING else np.inf
        kernel._standardise(values, present)

        others = usable & (probes[:, None] != np.arange(n_landmarks))
        kernel.spread = float(np.sqrt(np.square(values[probes][others]).mean())) or 1.0
        return kernel, values

    def __call__(self, matrix: Matrix, present: np.ndarray) -> np.ndarray:
        """A row for each row of `matrix`, a column for each landmark."""
        return self._standardise(gaussian(self._squared_distances(matrix), self.width), present)

    def take(self, order: np.ndarray) -> "ViewKernel":
        """The same kernel with its landmarks in another order."""
        means = np.asarray(self.column_means)[order]
        return replace(self, landmarks=self.landmarks[order], present=self.present[order], column_means=means)

    @property
    def _averaging(self) -> np.ndarray:
        return self.present / np.float32(self.present.sum())

    def _standardise(self, values: np.ndarray, present: np.ndarray) -> np.ndarray:
        values -= (values @ self._averaging)[:, None]
        values -= self.column_means
        values *= self.present / np.float32(self.variance)
        values[~present] = 0
        return values

    def _squared_distances(self, matrix: Matrix) -> np.ndarray:
        if self.origin is None:
            return squared_distances(unit_rows(matrix), self.landmarks, unit=True)
        return squared_distances(matrix - self.origin, self.landmarks)


@storable("Kernels")
@dataclass(frozen=True)
class Kernels:
    """One kernel a view, over the same landmarks."""

    of_view: list[ViewKernel]

    @classmethod
    def fit(cls, views: Views, n_landmarks: int) -> tuple["Kernels", list[np.ndarray]]:
        """The kernels whose landmarks are the first rows of `views`, and their values for all of them."""
        fits = [
            ViewKernel.fit(matrix, present, n_landmarks) for matrix, present in zip(views.matrices, views.present.T)
        ]
        kernels, values = zip(*fits)
        return cls(list(kernels)), list(values)

    def __call__(self, views: Views) -> list[np.ndarray]:
        return [kernel(*view) for kernel, *view in zip(self.of_view, views.matrices, views.present.T)]

    def take(self, order: np.ndarray) -> "Kernels":
        return Kernels([kernel.take(order) for kernel in self.of_view])

    def apply(self, function: Callable[[list[np.ndarray], np.ndarray], np.ndarray], views: Views) -> np.ndarray:
        """Call `function` with the kernels' values and `present` of a few rows at a time, and stack its results."""
        parts = map(views.take, blocks(views.n_rows, len(self.of_view[0].present) * len(self.of_view)))
        return np.vstack([function(self(part), part.present) for part in parts])

    def mix(self, matrices: Sequence[np.ndarray], present: np.ndarray, weights: np.ndarray | float = 1) -> np.ndarray:
        """The weighted mean of the views' kernels, rescaled so that a row that lacks views keeps unit variance."""
        parts = self._parts(weights)
        joint = parts[0] * matrices[0]
        for part, matrix in zip(parts[1:], matrices[1:]):
            joint += part * matrix
        return self._rescale(joint, present, parts)

    def nearness(
        self, matrices: Sequence[np.ndarray], present: np.ndarray, weights: np.ndarray | float = 1
    ) -> np.ndarray:
        """`mix` with the landmarks' means put back: centring would make a row's neighbours lean towards outliers."""
        parts = self._parts(weights)
        means = np.array([kernel.present * kernel.column_means / kernel.variance for kernel in self.of_view])
        nearness = self._rescale((present * parts) @ means, present, parts)
        nearness += self.mix(matrices, present, weights)
        return nearness

    def _parts(self, weights: np.ndarray | float) -> np.ndarray:
        # Rows are nearly orthogonal in a view such as text. Without the spread, other views would drown it.
        return (weights / np.sqrt([kernel.spread for kernel in self.of_view])).astype(np.float32)

    def _rescale(self, joint: np.ndarray, present: np.ndarray, parts: np.ndarray) -> np.ndarray:
        joint /= np.sqrt(present @ parts).clip(TINY)[:, None]
        joint /= np.sqrt(parts @ [kernel.present for kernel in self.of_view]).clip(TINY)
        return joint


@storable("Nystrom")
@dataclass(frozen=True)
class Nystrom:
    """`root` is the lower Cholesky factor of the landmarks' own kernel."""

    root: np.ndarray

    @classmethod
    def fit(cls, gram: np.ndarray, ridge: float, dtype: type = np.float32) -> "Nystrom":
        """Factorise `gram` with `ridge` added to its diagonal."""
        shifted: np.ndarray = gram.astype(dtype).T  # symmetric, and now in LAPACK's order
        shifted[np.diag_indices(len(gram))] += ridge
        return cls(cholesky(shifted, lower=True, overwrite_a=True, check_finite=False))

    def features(self, values: np.ndarray) -> np.ndarray:
        """The features of rows with these kernel values, which are overwritten."""
        return solve_triangular(self.root, values.T, lower=True, overwrite_b=True, check_finite=False).T

    def on_kernel_values(self, weights: np.ndarray) -> np.ndarray:
        """Turn weights on the features into weights on the kernel's values."""
        return solve_triangular(self.root, weights, lower=True, trans="T", check_finite=False)


@storable("Kernel")
@dataclass(frozen=True)
class Kernel:
    """`x.y`, `exp(-|x - y|^2 / (2 scale))` or `(x.y / scale + 1)^degree`."""

    kind: str = "linear"
    scale: float = 1.0
    degree: int = 1

    def __call__(self, rows: Matrix, landmarks: Matrix) -> np.ndarray:
        if self.kind == "rbf":
            return gaussian(squared_distances(rows, landmarks), 2 * self.scale)
        values = products(rows, landmarks)
        return values if self.kind == "linear" else (values / self.scale + 1) ** self.degree


@dataclass(frozen=True)
class KernelMap:
    """Nyström features on independent landmarks. With every row as a candidate they reproduce the kernel exactly."""

    kernel: Kernel
    landmarks: Matrix
    nystrom: Nystrom

    @classmethod
    def fit(cls, kernel: Kernel, candidates: Matrix) -> "KernelMap":
        independent, factor = pivoted_cholesky(kernel(candidates, candidates))
        return cls(kernel, candidates[independent], Nystrom(factor))

    @classmethod
    def fit_transform(cls, kernel: Kernel, rows: Matrix) -> tuple["KernelMap", np.ndarray]:
        """The exact map of these rows, and their features. A landmark's features are its row of the factor."""
        independent, factor = pivoted_cholesky(kernel(rows, rows))
        kernel_map = cls(kernel, rows[independent], Nystrom(factor))
        features = np.empty((rows.shape[0], len(independent)))
        features[independent] = factor
        others = np.setdiff1d(np.arange(len(features)), independent)
        features[others] = kernel_map(rows[others])
        return kernel_map, features

    def __call__(self, rows: Matrix) -> np.ndarray:
        return self.nystrom.features(self.kernel(rows, self.landmarks))

    def on_kernel_values(self, projection: Projection) -> Projection:
        """Turn a projection of the features into one of the kernel's values at the landmarks."""
        return Projection(self.nystrom.on_kernel_values(projection.weights), projection.offset)


def project_kernel(kernel: Kernel, landmarks: Matrix, projection: Projection, matrix: Matrix) -> np.ndarray:
    parts = blocks(matrix.shape[0], landmarks.shape[0])
    return np.vstack([projection(kernel(matrix[rows], landmarks)) for rows in parts])
