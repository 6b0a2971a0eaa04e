"""The last step from logits to probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from mvrl.core.storable import storable
from mvrl.tasks.response import smoothed

FACTOR_PRECISION = 4.0
LAPSE_PRIOR_ROWS = 10.0  # as if this many more held-out rows had shown no lapse


@storable("Calibration")
@dataclass(frozen=True)
class Calibration:
    """A softmax of `factor` times the logits, mixed with a `lapse` share of guessing. The order of classes stays.

    The lapse covers rows that look typical of another class, which a temperature alone pays for with all other rows.
    """

    factor: float
    lapse: float

    @classmethod
    def fit(cls, held_logits: np.ndarray, truth: np.ndarray) -> "Calibration":
        targets = smoothed(truth)

        def loss(point: np.ndarray) -> float:
            penalty = FACTOR_PRECISION * np.log(point[0]) ** 2 / 2 + LAPSE_PRIOR_ROWS * point[1]
            return float(penalty - np.vdot(targets, np.log(cls(*point)(held_logits))))

        return cls(*map(float, minimize(loss, [1, 0.01], method="L-BFGS-B", bounds=[(0.25, 4), (1e-4, 0.5)]).x))

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        return (1 - self.lapse) * softmax(self.factor * logits.astype(float), axis=1) + self.lapse / logits.shape[1]
