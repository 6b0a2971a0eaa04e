"""Class priors: whether the labelled rows have those of the others, how to match them, and what they are if not."""

import numpy as np
from scipy.special import chdtrc, softmax

from mvrl.methods.folds import Folds

SHIFT_SIGNIFICANCE = 0.01
MATCHING_SIGNIFICANCE = 0.1
MATCHING_STEPS = 20
EM_STEPS = 50
PULL = 0.05  # towards the labels' priors, since doubtful probabilities would run on to a single class


def has_label_shift(held: np.ndarray, unlabelled: np.ndarray, n_units: int) -> bool:
    """Whether held-out rows, in `n_units` groups, have other mean probabilities than the unlabelled rows."""
    if not len(held) or not len(unlabelled):
        return False
    n_effective = n_units * len(unlabelled) // (len(held) + len(unlabelled))  # both means are uncertain
    return _p_value(held, unlabelled.mean(axis=0), unlabelled.var(axis=0), n_effective) < SHIFT_SIGNIFICANCE


def estimate_priors(probabilities: np.ndarray, label_priors: np.ndarray) -> np.ndarray:
    """The class priors of rows with these probabilities, by EM (Saerens, Latinne and Decaestecker 2002)."""
    likelihoods, priors = probabilities / label_priors, label_priors
    for _ in range(EM_STEPS):
        found = priors * ((1 / (likelihoods @ priors)) @ likelihoods) / len(likelihoods)
        priors = (1 - PULL) * found + PULL * label_priors
    return priors


def trust_in_priors(logits: np.ndarray, folds: Folds) -> float:
    """1, falling to 0 as the held-out rows' mean probabilities differ from those of all rows."""
    if not len(folds.held_rows):
        return 1.0
    predicted = softmax(folds.apart(logits), axis=2)
    held, expected = predicted[folds.held_rows, folds.held_in], predicted.mean(axis=0)[folds.held_in]
    return min(1, _p_value(held, expected, predicted[:, 0].var(axis=0), len(held)) / MATCHING_SIGNIFICANCE)


def matching_shift(logits: np.ndarray, folds: Folds, priors: np.ndarray) -> np.ndarray:
    """What to add to each fold's logits so that their mean probabilities equal `priors` (Sinkhorn's iteration)."""
    shifts = []
    for fold in folds.apart(logits).swapaxes(0, 1):
        odds, factors = softmax(fold.astype(float), axis=1) + 1e-30, np.ones(len(priors))
        for _ in range(MATCHING_STEPS):
            factors = priors * len(odds) / ((1 / (odds @ factors)) @ odds)
        shifts.append(np.log(factors) - np.log(factors).mean())
    return np.concatenate(shifts)


def _p_value(held: np.ndarray, expected: np.ndarray, variance: np.ndarray, n_units: int) -> float:
    """Of a chi-squared test that the `held` rows' probabilities have the `expected` means."""
    gaps, degrees = held - expected, held.shape[1] - 1
    variance = np.maximum(gaps.var(axis=0), variance) + 1e-12
    return float(chdtrc(degrees, n_units * np.mean(gaps.mean(axis=0) ** 2 / variance) * degrees))
