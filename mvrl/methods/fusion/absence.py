"""What it says about a row that it lacks a view: a test is often ordered only for those who seem ill."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtrc

from mvrl.core.storable import storable
from mvrl.methods.folds import Folds

SIGNIFICANCE = 0.01
EFFECT_DEVIATION = 2.0  # of the normal prior on each effect
COHORT_ROWS = 10


@storable("Absence")
@dataclass(frozen=True)
class Absence:
    """Adds a view's row of `effects` to the scores, times how much more than `rates` a row lacks it.

    A cohort of `COHORT_ROWS` or more that all lack a view was not measured, whoever is in it, so it gets no effect.
    """

    rates: np.ndarray
    effects: np.ndarray

    @classmethod
    def fit(cls, held: np.ndarray, present: np.ndarray, folds: Folds) -> "Absence | None":
        """The effects that mend the `held` scores, or None if no view's absence goes with the labels."""
        lacks = ~present[folds.held_rows]
        if not (telling := _telling(lacks, folds.truth)).any():
            return None
        rates = lacks.mean(axis=0)
        flags = (lacks - rates) * telling

        def loss_and_gradient(effects: np.ndarray) -> tuple[float, np.ndarray]:
            loss, by_score = folds.loss(held + flags @ effects.reshape(len(rates), -1))
            pull = effects / EFFECT_DEVIATION**2
            return loss + pull @ effects / 2, (flags.T @ by_score).ravel() + pull

        effects = minimize(loss_and_gradient, np.zeros(len(rates) * folds.n_outputs), jac=True, method="L-BFGS-B").x
        return cls(rates, effects.reshape(len(rates), -1))

    def __call__(self, present: np.ndarray) -> np.ndarray:
        measured = present.any(axis=0) | (len(present) < COHORT_ROWS)
        return ((~present - self.rates) * measured) @ self.effects


def _telling(lacks: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each view, whether a chi-squared test finds other targets among the rows that lack it."""
    if not lacks.any():
        return np.zeros(lacks.shape[1], bool)
    axes, lengths, _ = np.linalg.svd(truth - truth.mean(axis=0, dtype=float), full_matrices=False)
    axes, flags = axes[:, lengths > 1e-6], lacks - lacks.mean(axis=0)
    statistics = np.square(flags.T @ axes).sum(axis=1) / (flags.var(axis=0) + 1e-12)
    return np.asarray(chdtrc(axes.shape[1], statistics) < SIGNIFICANCE)
