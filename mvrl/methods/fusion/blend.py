"""Turn experts' scores into calibrated probabilities, with weights learned from held-out rows."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from mvrl.methods.folds import Folds
from mvrl.methods.fusion.shares import chance_of_gap
from mvrl.tasks.response import smoothed

PRIOR_TOTAL = 2.0  # the weights' sum where no row can be held out, for scores of unit variance
PROPORTION_SCALE = 1.0
CORRECTION_PRECISION = 4.0
LOG_WEIGHT_RANGE = 8.0
MATCHING_STEPS = 20
SIGNIFICANCE = 0.1
SLOPE_PRECISION, MIN_SLOPE = 5.0, 0.05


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
        # The labelled rows are the origin, as they are for `shares`: the other rows may be mixed quite differently.
        origins = np.array([expert[folds.labelled].mean(axis=0) for expert in scores])
        scores = [expert - origin for expert, origin in zip(scores, origins)]
        units = np.array([1 / _spread(expert, folds) for expert in scores])
        held = np.stack([folds.held_out(expert * unit) for expert, unit in zip(scores, units)], axis=-1)
        start = np.log(PRIOR_TOTAL * priors / priors.sum())
        offset = np.log(shares)
        weights, correction = _most_probable(held, 0 * held[..., 0], offset, folds.truth, start)
        offsets, shift = np.tile(offset, folds.trains.shape[1]).astype(np.float32), np.zeros(scores[0].shape[1])

        def logits() -> np.ndarray:
            return folds.apart(weighted_sum(scores, weights[:, None] * units) + offsets)

        limit = _looks_like_a_random_sample(logits(), folds) if match_shares else 0.0
        for _ in range(2 if limit else 0):
            shift = _matching_shift(logits(), shares) / weights.sum()
            held_shift = shift.reshape(-1, len(shares))[folds.held_in]
            weights, correction = _most_probable(held, held_shift, offset, folds.truth, start, limit)
        bias = offsets + correction * weights.sum() * shift - weights @ (units * origins)
        return cls((weights[:, None] * units).astype(np.float32), bias.astype(np.float32), correction)


def weighted_sum(scores: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    total = np.zeros_like(scores[0])
    for expert, weight in zip(scores, weights.astype(np.float32)):
        total += expert * weight
    return total


def calibrate(scores: np.ndarray, folds: Folds) -> tuple[float, float]:
    """The factor and the shift that turn one method's scores into calibrated logits or targets."""
    if folds.response.categorical:
        return _sharpness(scores, folds), 0.0
    held, truth = folds.held_out(scores), folds.truth
    slope = (np.vdot(held, truth) + SLOPE_PRECISION) / (np.vdot(held, held) + SLOPE_PRECISION)
    factor = max(float(slope), MIN_SLOPE)
    return factor, folds.response.smearing(truth - factor * held)


def _sharpness(scores: np.ndarray, folds: Folds) -> float:
    centred = folds.apart(scores) - folds.apart(scores).mean(axis=2, keepdims=True)
    centred = centred.reshape(scores.shape)
    unit = 1 / _spread(centred, folds)
    held = folds.held_out(centred * unit)
    [weight], _ = _most_probable(held[..., None], 0 * held, np.zeros(1), folds.truth, np.log([PRIOR_TOTAL]))
    return float(weight * unit[0])


def probabilities(logits: np.ndarray) -> np.ndarray:
    return softmax(logits.astype(float), axis=-1)


def _spread(scores: np.ndarray, folds: Folds) -> np.ndarray:
    """Each fold's root mean square over the rows that it does not train on, which are the ones it is judged by."""
    unseen = ~folds.trains | folds.trains.all(axis=0)
    squares = np.einsum("ifc,ifc->if", folds.apart(scores), folds.apart(scores)) / folds.n_outputs
    spread = np.sqrt(squares.mean(axis=0, where=unseen))
    return np.repeat(np.where(spread > 1e-6, spread, np.inf), folds.n_outputs)


def _looks_like_a_random_sample(logits: np.ndarray, folds: Folds) -> float:
    """1, falling to 0 as a chi-squared test finds the held-out rows predicted in other shares than all rows are."""
    if not len(folds.held_rows):
        return 1.0
    predicted = softmax(logits, axis=2)
    held, expected = predicted[folds.held_rows, folds.held_in], predicted.mean(axis=0)[folds.held_in]
    return min(1, chance_of_gap(held, expected, predicted[:, 0].var(axis=0), len(held)) / SIGNIFICANCE)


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
    held: np.ndarray, shift: np.ndarray, offset: np.ndarray, truth: np.ndarray, start: np.ndarray, limit: float = 0.0
) -> tuple[np.ndarray, float]:
    """Minimise the held-out log loss, under priors on the weights and on the part of `shift`, up to `limit`, to add."""
    targets, held = smoothed(truth), held.astype(float)

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, correction = np.exp(start + point[:-1]), point[-1]
        log_probabilities = log_softmax(held @ weights + correction * weights.sum() * shift + offset, axis=1)
        residuals = np.exp(log_probabilities) - targets
        along_shift = np.vdot(residuals, shift)
        by_weight = (np.tensordot(residuals, held) + correction * along_shift) * weights
        penalty, pull = _penalty(point[:-1])
        return (
            penalty + CORRECTION_PRECISION * (correction - 1) ** 2 / 2 - np.vdot(targets, log_probabilities),
            np.append(by_weight + pull, along_shift * weights.sum() + CORRECTION_PRECISION * (correction - 1)),
        )

    bounds = [(-LOG_WEIGHT_RANGE, LOG_WEIGHT_RANGE)] * len(start) + [(0, limit)]
    first = np.append(np.zeros(len(start)), limit)
    point = minimize(loss_and_gradient, first, jac=True, method="L-BFGS-B", bounds=bounds).x
    return np.exp(start + point[:-1]), float(point[-1])


def _penalty(moves: np.ndarray) -> tuple[float, np.ndarray]:
    """The negative log prior of the log weights' moves, and its gradient.

    Their mean, the temperature, is standard normal. The differences are Cauchy, so that one expert can take over.
    """
    mean = moves.mean()
    apart = moves - mean
    pull = 2 * apart / (PROPORTION_SCALE**2 + apart**2)
    return float(mean**2 / 2 + np.log1p((apart / PROPORTION_SCALE) ** 2).sum()), mean / len(moves) + pull - pull.mean()
