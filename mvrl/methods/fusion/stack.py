"""The last blend, of learners of every kind (Wolpert 1992), with weights that leave their priors only on evidence."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from mvrl.methods.folds import Folds

VALUE_SCALE, CLASS_SCALE = 0.5, 2.0  # of the Cauchy prior on each log weight
TOTAL_DEVIATION = 0.3  # of the normal prior on the log of the weights' sum
LOG_RANGE = 8.0
MAX_SHARPNESS = 30.0


def stack(held: list[np.ndarray], priors: np.ndarray, base: np.ndarray, folds: Folds) -> tuple[np.ndarray, np.ndarray]:
    """Each member's share, and the positive weight with which its `held` scores are added to `base`."""
    units = np.array([_sharpness(scores, base, folds) if folds.response.categorical else 1.0 for scores in held])
    scores, scale = np.stack(held, axis=-1) * units, CLASS_SCALE if folds.response.categorical else VALUE_SCALE

    def weights_at(point: np.ndarray) -> np.ndarray:
        parts = priors * np.exp(point[1:])
        return np.exp(point[0]) * parts / parts.sum()

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, total, moves = weights_at(point), point[0], point[1:]
        loss, by_score = folds.loss(base + scores @ weights)
        by_log_weight = np.tensordot(by_score, scores) * weights
        by_move = by_log_weight - by_log_weight.sum() * weights / weights.sum() + 2 * moves / (scale**2 + moves**2)
        penalty = (total / TOTAL_DEVIATION) ** 2 / 2 + np.log1p((moves / scale) ** 2).sum()
        return loss + penalty, np.append(by_log_weight.sum() + total / TOTAL_DEVIATION**2, by_move)

    # The prior has a peak where it starts, so the search also starts with the best member in the lead.
    alone = [folds.loss(base + member)[0] for member in np.moveaxis(scores, -1, 0)]
    starts = [np.zeros(1 + len(priors)), np.append(0, 3 * np.eye(len(priors))[np.argmin(alone)])]
    bounds = [(-LOG_RANGE, LOG_RANGE)] * len(starts[0])
    fits = [minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds) for start in starts]
    weights = weights_at(min(fits, key=lambda fit: fit.fun).x)
    return weights / weights.sum(), units * weights


def _sharpness(scores: np.ndarray, base: np.ndarray, folds: Folds) -> float:
    """The factor that makes logits of a member's scores. It is near zero if they tell nothing."""

    def loss(factor: float) -> float:
        return folds.loss(base + factor * scores)[0] + np.log1p((factor - 1) ** 2) / 2

    return float(minimize_scalar(loss, bounds=(0.01, MAX_SHARPNESS), options={"xatol": 0.01}).x)
