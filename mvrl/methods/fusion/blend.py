"""Turn experts' scores into calibrated probabilities, with weights learned from held-out rows."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from mvrl.methods.fusion.folds import Folds

PRIOR_TOTAL = 2.0  # the weights' sum where no row can be held out, for scores of unit variance
PROPORTION_PRECISION = 3.0
CORRECTION_PRECISION = 4.0
LOG_WEIGHT_RANGE = 8.0
MATCHING_STEPS = 20


@dataclass(frozen=True)
class Blend:
    """Logits are the experts' scores times `weights`, plus `bias`. Both have a column for each fold and class."""

    weights: np.ndarray
    bias: np.ndarray
    correction: float

    @classmethod
    def fit(
        cls, scores: list[np.ndarray], priors: np.ndarray, folds: Folds, shares: np.ndarray, match_shares: bool
    ) -> "Blend":
        """With `match_shares`, lean towards predicting the classes in `shares`, as far as held-out rows bear it out."""
        units = np.array([1 / _spread(expert, folds) for expert in scores])
        held = np.stack([folds.held_out(expert * unit) for expert, unit in zip(scores, units)], axis=-1)
        start = np.log(PRIOR_TOTAL * priors / priors.sum())
        offset = np.tile(np.log(shares), folds.trains.shape[1]).astype(np.float32)
        weights, correction, shift = np.exp(start), 0.0, np.zeros_like(offset)
        for _ in range(2 if match_shares else 1):
            if match_shares:
                logits = weighted_sum(scores, weights[:, None] * units) + offset
                shift = _matching_shift(folds.apart(logits), shares) / weights.sum()
            held_shift = shift.reshape(-1, len(shares))[folds.held_in]
            weights, correction = _most_probable(held, held_shift, np.log(shares), folds.truth, start)
        bias = offset + correction * weights.sum() * shift
        return cls((weights[:, None] * units).astype(np.float32), bias.astype(np.float32), correction * match_shares)


def weighted_sum(scores: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    total = np.zeros_like(scores[0])
    for expert, weight in zip(scores, weights.astype(np.float32)):
        total += expert * weight
    return total


def sharpness(estimates: np.ndarray, folds: Folds) -> float:
    """The factor that turns one method's estimates of one-hot labels into calibrated logits."""
    centred = folds.apart(estimates) - folds.apart(estimates).mean(axis=2, keepdims=True)
    even = np.full(folds.n_classes, 1 / folds.n_classes)
    return float(Blend.fit([centred.reshape(estimates.shape)], np.ones(1), folds, even, False).weights[0, 0])


def probabilities(logits: np.ndarray) -> np.ndarray:
    return softmax(logits.astype(float), axis=-1)


def _spread(scores: np.ndarray, folds: Folds) -> np.ndarray:
    """Each fold's root mean square over the rows that it does not train on, which are the ones it is judged by."""
    unseen = ~folds.trains | folds.trains.all(axis=0)
    squares = np.einsum("ifc,ifc->if", folds.apart(scores), folds.apart(scores)) / folds.n_classes
    spread = np.sqrt(squares.mean(axis=0, where=unseen))
    return np.repeat(np.where(spread > 1e-6, spread, np.inf), folds.n_classes)


def _matching_shift(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """What to add to each fold's logits so that their mean probabilities equal `shares` (Sinkhorn's iteration)."""
    shifts = []
    for fold in logits.swapaxes(0, 1):
        odds, factors = probabilities(fold) + 1e-30, np.ones(len(shares))
        for _ in range(MATCHING_STEPS):
            factors = shares * len(odds) / ((1 / (odds @ factors)) @ odds)
        shifts.append(np.log(factors) - np.log(factors).mean())
    return np.concatenate(shifts)


def _most_probable(
    held: np.ndarray, shift: np.ndarray, offset: np.ndarray, truth: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, float]:
    """Minimise the held-out log loss, under Gaussian priors on the log weights and on the share of `shift` applied."""
    doubt = 1 / (len(truth) + 2)  # as in Platt scaling: no number of correct rows proves certainty
    targets, held = (1 - doubt) * truth + doubt / truth.shape[1], held.astype(float)

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, correction, moved = np.exp(start + point[:-1]), point[-1], point[:-1]
        log_probabilities = log_softmax(held @ weights + correction * weights.sum() * shift + offset, axis=1)
        residuals = np.exp(log_probabilities) - targets
        along_shift = np.vdot(residuals, shift)
        pull = np.append(
            PROPORTION_PRECISION * (moved - moved.mean()) + moved.mean() / len(moved),
            CORRECTION_PRECISION * (correction - 1),
        )
        slope = np.append(
            (np.tensordot(residuals, held) + correction * along_shift) * weights, along_shift * weights.sum()
        )
        return np.append(moved, correction - 1) @ pull / 2 - np.vdot(targets, log_probabilities), slope + pull

    bounds = [(-LOG_WEIGHT_RANGE, LOG_WEIGHT_RANGE)] * len(start) + [(0, 1)]
    point = minimize(
        loss_and_gradient, np.append(np.zeros(len(start)), 1), jac=True, method="L-BFGS-B", bounds=bounds
    ).x
    return np.exp(start + point[:-1]), float(point[-1])
