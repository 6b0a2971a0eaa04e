"""Kernel ridge, as the baselines use it."""

from dataclasses import dataclass

import numpy as np

from mvrl.core.storable import storable
from mvrl.linalg.ridge import KernelRidge, scores_of
from mvrl.methods.fusion.blend import calibrate
from mvrl.methods.fusion.folds import Folds

RIDGES = (0.1, 0.01, 1.0, 10.0)  # the first of each wins where no row can be held out
FURTHER_RIDGES = (0.3, 3.0, 0.03, 0.001)  # for values, whose error is more sensitive to the ridge than a class is
PRIOR_WEIGHTS = (0.25, 0.0, 0.1, 0.5, 1.0)  # few labels give small scores, which the full class shares would swamp


@storable("RidgeClassifier")
@dataclass(frozen=True)
class RidgeClassifier:
    """Least squares on the folds' targets, with the ridge, intercept and temperature that suit the held-out rows."""

    coefficients: np.ndarray
    intercept: np.ndarray
    merit: float

    @classmethod
    def fit(cls, kernel: np.ndarray, folds: Folds) -> "RidgeClassifier":
        ridges, prior_weights = (
            (RIDGES, PRIOR_WEIGHTS) if folds.response.categorical else (RIDGES + FURTHER_RIDGES, (1.0,))
        )
        solutions, shares = folds.regress(lambda rows: KernelRidge(kernel, rows), ridges), folds.shares
        fits = zip(solutions, np.hsplit(scores_of(kernel, np.hstack(solutions)), len(ridges)))
        options = [
            (solution, scores, weight * shares - origin)
            for solution, scores in fits
            for origin in (scores[folds.labelled].mean(axis=0), 0)
            for weight in prior_weights
        ]
        merits = [folds.merit(scores + intercept) for _, scores, intercept in options]
        solution, scores, intercept = options[np.argmax(merits)]
        factor, shift = calibrate(scores + intercept, folds)
        return cls(factor * folds.model(solution), factor * folds.model(intercept) + shift, max(merits))

    def logits(self, kernel: np.ndarray) -> np.ndarray:
        return kernel @ self.coefficients + self.intercept
