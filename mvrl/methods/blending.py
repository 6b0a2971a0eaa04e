"""Weights for learners' scores, fitted on held-out rows. One learner's weight calibrates it."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from mvrl.core.storable import storable
from mvrl.methods.folds import Folds
from mvrl.methods.missingness import EFFECT_DEVIATION, MissingnessOffset
from mvrl.tasks.response import smoothed

LOG_RANGE = 8.0  # of a weight about its prior
HEAD_START = 3.0  # in the log weight of the learner that is best alone
TOLERANCE = 1e-6
CORRECTION_PRECISION = 4.0
SLOPE_PRECISION, MIN_SLOPE = 5.0, 0.05
FACTOR_PRECISION = 4.0
LAPSE_PRIOR_ROWS = 10.0  # as if this many more held-out rows had shown no lapse


class WeightPrior(NamedTuple):
    """The weights are `total` times the normalised `proportions`, unless held-out rows say otherwise.

    The total is log-normal. Each log proportion is Cauchy, so that it stays put on weak evidence and one learner can
    take over on strong. The defaults suit logits that were scaled to unit variance.
    """

    proportions: np.ndarray
    total: float = 2.0
    total_deviation: float = 1.0
    cauchy_scale: float = 1.0


def fit_weights(
    held: np.ndarray,
    base: np.ndarray | float,
    folds: Folds,
    prior: WeightPrior,
    shift: np.ndarray | float = 0.0,
    max_correction: float = 0.0,
) -> tuple[np.ndarray, float]:
    """The most probable positive weights with which the `held` scores (rows x outputs x learners) add to `base`.

    Informative missingness is fitted beside them, so that no learner gains weight by knowing who lacks a view. The
    second result is the correction: how much of `shift`, up to `max_correction`, to add to every learner's scores.
    """
    held, n_learners, design = held.astype(float), held.shape[-1], folds.missingness.design
    base = base + design @ folds.missingness.alone
    flat, shift = held.reshape(-1, n_learners), shift + np.zeros(held.shape[:2])

    def unpack(point: np.ndarray) -> tuple[float, float, np.ndarray, np.ndarray]:
        return point[0], point[1], point[2 : 2 + n_learners], point[2 + n_learners :]

    def weights_at(point: np.ndarray) -> np.ndarray:
        log_total, _, moves, _ = unpack(point)
        parts = prior.proportions * np.exp(moves)
        return prior.total * np.exp(log_total) * parts / parts.sum()

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        (log_total, correction, moves, effects), weights = unpack(point), weights_at(point)
        total = weights.sum()
        blended = (flat @ weights).reshape(shift.shape) + correction * total * shift
        loss, by_score = folds.loss(base + blended + design @ effects.reshape(-1, folds.n_outputs))
        by_log_weight, by_correction = by_score.ravel() @ flat * weights, np.vdot(by_score, shift) * total
        penalties = (
            (log_total / prior.total_deviation) ** 2 / 2,
            CORRECTION_PRECISION * (correction - 1) ** 2 / 2,
            np.log1p((moves / prior.cauchy_scale) ** 2).sum(),
            effects @ effects / EFFECT_DEVIATION**2 / 2,
        )
        gradients = (
            by_log_weight.sum() + correction * by_correction + log_total / prior.total_deviation**2,
            by_correction + CORRECTION_PRECISION * (correction - 1),
            by_log_weight - by_log_weight.sum() * weights / total + 2 * moves / (prior.cauchy_scale**2 + moves**2),
            (design.T @ by_score).ravel() + effects / EFFECT_DEVIATION**2,
        )
        return loss + sum(penalties), np.hstack(gradients)

    start = np.r_[0, max_correction, np.zeros(n_learners + folds.missingness.alone.size)]
    bounds = [(-LOG_RANGE, LOG_RANGE), (0, max_correction), *[(-LOG_RANGE, LOG_RANGE)] * (len(start) - 2)]
    search = partial(minimize, loss_and_gradient, jac=True, method="L-BFGS-B", bounds=bounds, tol=TOLERANCE)
    found = search(start)
    best = np.argmin([folds.loss(base + scores)[0] for scores in np.moveaxis(held, -1, 0)])
    if weights_at(found.x).argmax() != best:  # the prior has a peak where it starts, which may have held the search
        found = min(found, search(start + HEAD_START * (np.arange(len(start)) == 2 + best)), key=lambda fit: fit.fun)
    return weights_at(found.x), float(found.x[1])


def calibrate(scores: np.ndarray, intercepts: np.ndarray, folds: Folds) -> tuple[float, np.ndarray, MissingnessOffset]:
    """The factor, the intercept and the offset that calibrate a model, from its `scores` and `intercepts` by fold."""
    scores = scores + intercepts
    factor = _inverse_temperature(scores, folds) if folds.response.categorical else _slope(scores, folds)
    held = factor * folds.held_out(scores)
    offset = folds.missingness.offset(held)
    shift = folds.response.smearing(folds.truth - held - offset(folds.present[folds.held_rows]))
    return factor, factor * folds.model(intercepts) + shift, offset


def unit_factors(scores: np.ndarray, folds: Folds) -> np.ndarray:
    """For each column, what gives its fold's scores a root mean square of one on rows that it has not seen."""
    unseen = ~folds.trains | folds.trains.all(axis=0)
    squares = np.einsum("ifc,ifc->if", folds.apart(scores), folds.apart(scores)) / folds.n_outputs
    spread = np.sqrt(squares.mean(axis=0, where=unseen))
    return 1 / np.repeat(np.where(spread > 1e-6, spread, np.inf), folds.n_outputs)


def _inverse_temperature(scores: np.ndarray, folds: Folds) -> float:
    centred = (folds.apart(scores) - folds.apart(scores).mean(axis=2, keepdims=True)).reshape(scores.shape)
    units = unit_factors(centred, folds)
    [weight], _ = fit_weights(folds.held_out(centred * units)[..., None], 0.0, folds, WeightPrior(np.ones(1)))
    return float(weight * units[0])


def _slope(scores: np.ndarray, folds: Folds) -> float:
    """Of the held-out targets on their scores, drawn towards one."""
    held = folds.missingness.residuals(folds.held_out(scores))
    slope = (np.vdot(held, folds.truth) + SLOPE_PRECISION) / (np.vdot(held, held) + SLOPE_PRECISION)
    return max(float(slope), MIN_SLOPE)


@storable("Calibration")
@dataclass(frozen=True)
class TemperatureScaling:
    """A softmax of `factor` times the logits, mixed with a `lapse` share of guessing.

    The lapse covers rows that look typical of another class, which a temperature alone pays for with all other rows.
    Under label shift, each class's probability is then multiplied by its entry of `prior_ratios`.
    """

    factor: float
    lapse: float
    prior_ratios: np.ndarray | float = 1.0

    @classmethod
    def fit(cls, held_logits: np.ndarray, truth: np.ndarray) -> "TemperatureScaling":
        targets = smoothed(truth)

        def loss(point: np.ndarray) -> float:
            penalty = FACTOR_PRECISION * np.log(point[0]) ** 2 / 2 + LAPSE_PRIOR_ROWS * point[1]
            return float(penalty - np.vdot(targets, np.log(cls(*point)(held_logits))))

        return cls(*map(float, minimize(loss, [1, 0.01], method="L-BFGS-B", bounds=[(0.25, 4), (1e-4, 0.5)]).x))

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        sharpened = softmax(self.factor * logits.astype(float), axis=1)
        odds = ((1 - self.lapse) * sharpened + self.lapse / logits.shape[1]) * self.prior_ratios
        return odds / odds.sum(axis=1, keepdims=True)
