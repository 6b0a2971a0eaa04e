"""The two objectives of Equation 3 in Li et al. (2021).

Both whiten with a Cholesky factor in float64: `eigh` has NaN gradients once two units are dead or equal. Their
gradients are written out, because autograd's way through that factor is half of a step's operations on a GPU.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from mvrl.core.storable import storable
from mvrl.nn.batch import Batch

SMALLEST = 1e-8  # singular values below this count for less than they are
HALLEY_STEPS = 5


@storable("DiscriminantLoss")
@dataclass(frozen=True)
class DiscriminantLoss:
    """The loss of MDNN and MvDGAT: each view's LDA objective on labelled rows, and the views' correlation on all.

    Called with each view's embedding and their batch, it returns the terms `lda` and `correlation`.

    Parameters
    ----------
    lambda_lda, lambda_correlation, lda_ridge, ridge : float
        As in `mvrl.MvDGAT`.

    Examples
    --------
    >>> import mvrl
    >>> mvrl.MDNNModule(widths=[5, 8]).objective
    DiscriminantLoss(lambda_lda=1.0, lambda_correlation=10.0, lda_ridge=0.1, ridge=0.001)
    """

    lambda_lda: float
    lambda_correlation: float
    lda_ridge: float
    ridge: float

    def __call__(self, embeddings: list[Tensor], batch: Batch) -> dict[str, Tensor]:
        embeddings = [embedding[batch.scored] for embedding in embeddings]
        labelled = torch.stack(embeddings).index_select(1, batch.labelled)
        return {
            "lda": -self.lambda_lda * discriminant_ratio(labelled, batch.classes, self.lda_ridge),
            "correlation": -self.lambda_correlation * total_correlation(embeddings, self.ridge),
        }


def total_correlation(embeddings: list[Tensor], ridge: float) -> Tensor:
    """The sum of the canonical correlations, averaged over all pairs of views. Training should raise it.

    Parameters
    ----------
    embeddings : list of Tensor
        Each view's embedding of the same rows, all of one width.
    ridge : float
        Added to each embedding's variances.

    Examples
    --------
    >>> import mvrl, torch
    >>> embedding = torch.randn(50, 3)
    >>> round(mvrl.total_correlation([embedding, 2 * embedding], ridge=1e-6).item(), 3)
    3.0
    """
    objective = partial(_correlation, n_views=len(embeddings), ridge=ridge)
    return _WrittenOut.apply(torch.cat(embeddings, dim=1), objective)


def discriminant_ratio(embedding: Tensor, classes: Tensor, ridge: float) -> Tensor:
    """Fisher's ratio of the scatters between and within classes, `Tr((S_W + ridge I)^-1 S_B)`. Higher is better.

    Parameters
    ----------
    embedding : Tensor
        Of the labelled rows. A stack of embeddings of the same rows gives the sum of their ratios.
    classes : Tensor
        Those rows' labels, one-hot. A class with no row adds nothing.
    ridge : float
        Added to the variances within classes.

    Examples
    --------
    >>> import mvrl, torch
    >>> embedding, classes = torch.tensor([[0.0], [2.0], [4.0], [6.0]]), torch.eye(2)[[0, 0, 1, 1]]
    >>> round(mvrl.discriminant_ratio(embedding, classes, ridge=1e-6).item(), 3)
    4.0
    """
    return _WrittenOut.apply(embedding, partial(_discriminant, classes=classes.double(), ridge=ridge))


def _correlation(joined: Tensor, n_views: int, ridge: float) -> tuple[Tensor, Tensor]:
    """The value and its gradient, which is that of Andrew et al. (2013) for each pair."""
    centred, degrees = joined - joined.mean(dim=0), max(len(joined) - 1, 1)
    covariance = _by_views(centred.T @ centred / degrees, n_views)
    whiteners = _whiteners(covariance.diagonal().permute(2, 0, 1), ridge)
    pairs = list(combinations(range(n_views), 2))
    whitened = torch.stack([whiteners[a] @ covariance[a, b] @ whiteners[b].T for a, b in pairs])
    rotations = polar_factors(whitened)
    slopes = joined.new_zeros(joined.shape[1], joined.shape[1])  # twice the gradient in the whitened covariance
    blocks = _by_views(slopes, n_views)
    for (a, b), cross, rotation in zip(pairs, whitened, rotations):
        blocks[a, b], blocks[b, a] = rotation, rotation.T
        blocks[a, a].addmm_(cross, rotation.T, alpha=-1)
        blocks[b, b].addmm_(rotation.T, cross, alpha=-1)
    whitener = torch.block_diag(*whiteners)
    gradient = centred @ (whitener.T @ slopes @ whitener / (degrees * len(pairs)))
    return (rotations * whitened).sum() / len(pairs), gradient


def _discriminant(points: Tensor, classes: Tensor, ridge: float) -> tuple[Tensor, Tensor]:
    """The value and its gradient, `2 (between - within S_W^-1 S_B) S_W^-1 / n` for the two parts of the rows."""
    n_rows, counts = max(len(classes), 1), classes.sum(dim=0).clamp(min=1)
    centred = points - points.mean(dim=-2, keepdim=True)
    between = classes @ ((classes / counts).T @ centred)
    within = centred - between
    whitener = _whiteners(within.mT @ within / n_rows, ridge)
    whitened = between @ whitener.mT
    pull = whitened @ whitener / n_rows
    return whitened.square().sum() / n_rows, 2 * (pull - within @ (pull.mT @ pull))


def _by_views(matrix: Tensor, n_views: int) -> Tensor:
    """The same cells, with `[a, b]` the block of views a and b."""
    width = len(matrix) // n_views
    return matrix.view(n_views, width, n_views, width).transpose(1, 2)


def _whiteners(covariances: Tensor, ridge: float) -> Tensor:
    """The inverse of each one's Cholesky factor."""
    identity = torch.eye(covariances.shape[-1], dtype=covariances.dtype, device=covariances.device)
    # The relative term keeps the matrix definite when outputs grow so large that rounding exceeds the ridge.
    factors = torch.linalg.cholesky_ex(covariances + identity * (ridge + 1e-12 * covariances)).L
    return torch.linalg.solve_triangular(factors, identity, upper=False)


class _WrittenOut(torch.autograd.Function):
    """An objective that returns its own gradient, in float64."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, objective: Callable[[Tensor], tuple[Tensor, Tensor]]) -> Tensor:
        value, gradient = objective(inputs.double())
        ctx.save_for_backward(gradient.to(inputs.dtype))
        return value.to(inputs.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return grad * ctx.saved_tensors[0], None


def polar_factors(matrices: Tensor) -> Tensor:
    """`U V'` for each `M = U S V'` in a stack of float64 matrices whose singular values are at most one.

    The sum of the singular values is `<U V', M>`, and its gradient is `U V'`. On a GPU an SVD waits for the host to
    learn whether it has converged. Five steps of the dynamically weighted Halley iteration (Nakatsukasa, Bai and Gygi
    2010) reach the factor from any start here, and need no such test.
    """
    factor = matrices
    identity = torch.eye(matrices.shape[1], dtype=matrices.dtype, device=matrices.device)
    for a, b, c in _halley_weights():
        # Each singular value s becomes s (a + b s^2) / (1 + c s^2), which is nearer to one.
        denominator = torch.linalg.cholesky_ex(torch.baddbmm(identity, factor, factor.mT, alpha=c)).L
        factor = torch.add(b / c * factor, torch.cholesky_solve(factor, denominator), alpha=a - b / c)
    return factor


def _halley_weights() -> Iterator[tuple[float, float, float]]:
    """Each step's weights are the best for singular values between `low` and one."""
    low = SMALLEST
    for _ in range(HALLEY_STEPS):
        gamma = math.cbrt(4 * (1 - low**2) / low**4)
        root = math.sqrt(1 + gamma)
        a = root + math.sqrt(8 - 4 * gamma + 8 * (2 - low**2) / (low**2 * root)) / 2
        b = (a - 1) ** 2 / 4
        c = a + b - 1
        yield a, b, c
        low *= (a + b * low**2) / (1 + c * low**2)
