"""The solvers of CCA: the dense one behind CCA, KCCA and DCCA, and the penalised matrix decomposition of sparse CCA."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from scipy.sparse.linalg import eigsh

from mvrl.core.matrices import Matrix, blocks, dense, for_products, is_large
from mvrl.core.storable import storable

RANK_TOLERANCE = 1e-12
DENSE_EIGEN_LIMIT = 3_000

POWER_STEPS = 10
MAX_STEPS = 100
TOLERANCE = 1e-6


@storable("Projection")
@dataclass(frozen=True)
class Projection:
    weights: np.ndarray
    offset: np.ndarray

    def __call__(self, features: Matrix) -> np.ndarray:
        if is_large(features):
            return np.vstack([features[rows] @ self.weights - self.offset for rows in blocks(*features.shape)])
        return features @ self.weights - self.offset


@dataclass(frozen=True)
class Moments:
    """Each view's mean, and `covariances[a, b]` for every pair of views with a <= b."""

    means: list[np.ndarray]
    covariances: dict[tuple[int, int], np.ndarray]

    @classmethod
    def of(cls, parts: Iterable[Sequence[Matrix]]) -> "Moments":
        """Accumulate over blocks of rows, each with a matrix a view."""
        n_rows = 0
        shifts: list[np.ndarray] = []
        sums: dict[int, np.ndarray] = {}
        products: dict[tuple[int, int], np.ndarray] = {}
        for part in parts:
            # Centring on the first block avoids cancellation. Sparse views are near zero already.
            shifts = shifts or [np.zeros(m.shape[1]) if sp.issparse(m) else m.mean(axis=0, dtype=float) for m in part]
            shifted = [for_products(m) if sp.issparse(m) else m - shift for m, shift in zip(part, shifts)]
            n_rows += part[0].shape[0]
            for v, matrix in enumerate(shifted):
                sums[v] = sums.get(v, 0) + matrix.sum(axis=0)
            for a, b in combinations_with_replacement(range(len(part)), 2):
                product = dense(shifted[a].T @ shifted[b])
                products[a, b] = np.add(products[a, b], product, out=product) if (a, b) in products else product
        for (a, b), product in products.items():
            product -= np.outer(sums[a], sums[b] / n_rows)
            product /= n_rows - 1
        return cls([shift + sums[v] / n_rows for v, shift in enumerate(shifts)], products)

    @classmethod
    def of_matrices(cls, matrices: Sequence[Matrix]) -> "Moments":
        parts = blocks(matrices[0].shape[0], max(matrix.shape[1] for matrix in matrices))
        return cls.of([matrix[rows] for matrix in matrices] for rows in parts)

    @property
    def rank(self) -> int:
        """The smallest rank of any view."""
        return min(len(pivoted_cholesky(self.covariances[v, v])[0]) for v in range(len(self.means)))

    def variance(self, view: int) -> float:
        return float(self.covariances[view, view].trace())


def pivoted_cholesky(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The independent columns of a semi-definite matrix, and the lower Cholesky factor of its part on them."""
    if not matrix.size:
        return np.zeros(0, int), matrix
    factor, pivots, rank, _ = la.lapack.dpstrf(matrix, tol=RANK_TOLERANCE * matrix.diagonal().max(), lower=True)
    return pivots[:rank] - 1, np.tril(factor[:rank, :rank])


def canonical_projections(moments: Moments, n_components: int, penalties: Sequence[float]) -> list[Projection]:
    """Maximise the summed covariance of all pairs of views, with `penalties[v]` added to view v's variances.

    This is CCA for two views, and its SUMCOR relaxation (Kettenring 1971) for more. Components have unit variance.
    """
    own = [moments.covariances[v, v] for v in range(len(penalties))]
    kept, factors = zip(*(pivoted_cholesky(c + penalty * np.eye(len(c))) for c, penalty in zip(own, penalties)))
    whitened = {
        (a, b): _whiten(factors[b], _whiten(factors[a], moments.covariances[a, b][np.ix_(kept[a], kept[b])]).T).T
        for a, b in combinations(range(len(own)), 2)
    }
    directions = canonical_directions(whitened, [len(columns) for columns in kept], n_components)
    projections = []
    for covariance, mean, columns, factor, direction in zip(own, moments.means, kept, factors, directions):
        weights = np.zeros((len(covariance), n_components))
        weights[columns] = la.solve_triangular(factor, direction, lower=True, trans="T")
        variances = np.einsum("ij,ij->j", weights, covariance @ weights)
        weights /= np.sqrt(np.where(variances > RANK_TOLERANCE * max(variances.max(), 0), variances, np.inf))
        projections.append(Projection(weights, mean @ weights))
    return projections


def canonical_directions(whitened: dict[tuple[int, int], np.ndarray], sizes: list[int], count: int) -> list[np.ndarray]:
    """The leading directions in each whitened view, from the covariances of every pair."""
    if len(sizes) == 2:
        return _singular_directions(whitened[0, 1], count)
    return _shared_directions(whitened, sizes, count)


def oriented(projections: list[Projection]) -> list[Projection]:
    """Fix each component's sign, which the solver leaves to chance: view 1's largest weight is positive."""
    first = projections[0].weights
    signs = np.where(first.max(axis=0) >= -first.min(axis=0), 1, -1)
    return [Projection(np.ascontiguousarray(p.weights * signs), p.offset * signs) for p in projections]


def _whiten(factor: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return la.solve_triangular(factor, matrix, lower=True, check_finite=False)


def _singular_directions(matrix: np.ndarray, count: int) -> list[np.ndarray]:
    if len(matrix) > matrix.shape[1]:
        return _singular_directions(matrix.T, count)[::-1]
    span = _leading_eigenvectors(matrix @ matrix.T, count)
    rotation, _, right = la.svd(span.T @ matrix, full_matrices=False)
    return [span @ rotation, right.T]


def _shared_directions(whitened: dict[tuple[int, int], np.ndarray], sizes: list[int], count: int) -> list[np.ndarray]:
    ends = np.cumsum([0, *sizes])
    joint = np.zeros((ends[-1], ends[-1]))
    for (a, b), block in whitened.items():
        joint[ends[a] : ends[a + 1], ends[b] : ends[b + 1]] = block
        joint[ends[b] : ends[b + 1], ends[a] : ends[a + 1]] = block.T
    return np.split(_leading_eigenvectors(joint, count), ends[1:-1])


def _leading_eigenvectors(matrix: np.ndarray, count: int) -> np.ndarray:
    size = len(matrix)
    if size > max(DENSE_EIGEN_LIMIT, 10 * count):
        return eigsh(matrix, count, which="LA", v0=np.random.default_rng(0).normal(size=size), tol=1e-9)[1][:, ::-1]
    vectors = la.eigh(matrix, subset_by_index=(size - count, size - 1), check_finite=False)[1]
    if vectors.shape[1] < count:  # LAPACK can return too few when many eigenvalues are equal
        vectors = la.eigh(matrix, driver="evd")[1][:, -count:]
    return vectors[:, ::-1]


def sparse_weights(matrices: Sequence[Matrix], bounds: Sequence[float], n_components: int) -> list[np.ndarray]:
    """For each view, columns of length one and L1 norm at most its bound that maximise the summed covariances.

    The views take turns. Each component starts from the unpenalised solution, and is then taken out of the covariances.
    """
    rest, rng = _Covariances(matrices), np.random.default_rng(0)
    for _ in range(n_components):
        start = [rng.normal(size=(matrix.shape[1],)) for matrix in matrices]
        start = rest.ascend(start, [np.inf] * len(matrices), POWER_STEPS)
        rest.remove(rest.ascend(start, bounds, MAX_STEPS))
    return rest.weights


def bounded_direction(gradient: np.ndarray, bound: float) -> np.ndarray:
    """The vector of length one and L1 norm at most `bound` that goes farthest along `gradient`: a soft threshold."""
    sizes, length = np.abs(gradient), np.linalg.norm(gradient)
    if not length or sizes.sum() <= bound * length:
        return gradient / (length or 1)
    # The largest k sizes, less a threshold, have a ratio of norms that rises as the threshold falls to the next size.
    falling, counts = np.sort(sizes)[::-1] - sizes.max(), np.arange(1, len(sizes) + 1)
    means = falling.cumsum() / counts
    variances = np.maximum(np.square(falling).cumsum() / counts - means**2, 0)
    gaps = means - np.r_[falling[1:], -sizes.max()]
    last = (gaps**2 * (counts - bound**2) > bound**2 * variances).argmax()
    if not variances[last]:  # the largest sizes tie, and share the weight
        kept = (sizes == sizes.max()).astype(float)
    else:
        threshold = sizes.max() + means[last] - bound * np.sqrt(variances[last] / (counts[last] - bound**2))
        kept = np.maximum(sizes - threshold, 0)
    return np.sign(gradient) * kept / np.linalg.norm(kept)


class _Covariances:
    """The cross-products of the centred views, less the components found. They are never formed, for they are wide."""

    def __init__(self, matrices: Sequence[Matrix]) -> None:
        self.matrices = matrices
        self.weights = [np.zeros((matrix.shape[1], 0)) for matrix in matrices]
        self.strengths = np.zeros((len(matrices), len(matrices), 0))  # of each component, in each pair of views

    def ascend(self, start: list[np.ndarray], bounds: Sequence[float], max_steps: int) -> list[np.ndarray]:
        vectors = list(start)
        variates = np.array([self._variate(v, vector) for v, vector in enumerate(vectors)])
        for _ in range(max_steps):
            before = list(vectors)
            for v, bound in enumerate(bounds):
                gradient = self.matrices[v].T @ (variates.sum(axis=0) - variates[v])
                gradient -= self.weights[v] @ (self.strengths[v] * self._overlaps(vectors)).sum(axis=0)
                vectors[v] = bounded_direction(gradient, bound)
                variates[v] = self._variate(v, vectors[v])
            if max(np.abs(new - old).max() for new, old in zip(vectors, before)) < TOLERANCE:
                break
        return vectors

    def remove(self, vectors: list[np.ndarray]) -> None:
        variates = np.array([self._variate(v, vector) for v, vector in enumerate(vectors)])
        overlaps = self._overlaps(vectors)
        strength = variates @ variates.T - np.einsum("abk,ak,bk->ab", self.strengths, overlaps, overlaps)
        np.fill_diagonal(strength, 0)
        self.strengths = np.dstack([self.strengths, strength])
        self.weights = [np.column_stack(pair) for pair in zip(self.weights, vectors)]

    def _variate(self, view: int, vector: np.ndarray) -> np.ndarray:
        values = self.matrices[view] @ vector
        return values - values.mean()

    def _overlaps(self, vectors: list[np.ndarray]) -> np.ndarray:
        """Views by components: how far each vector lies along the weights found before."""
        return np.array([vector @ weights for vector, weights in zip(vectors, self.weights)])
