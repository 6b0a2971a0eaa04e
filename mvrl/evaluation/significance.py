"""Tests of whether one method is really better than another, on one data set and over many."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

ALPHA = 0.05


@dataclass(frozen=True)
class PairedTest:
    """A mean difference with its 95% interval and two-sided p-value, which are NaN with fewer than two splits."""

    difference: float
    low: float
    high: float
    p_value: float
    splits: int
    ahead: int
    """The number of splits on which the difference is positive."""


def corrected_t_test(differences: ArrayLike, n_train: float, n_test: float) -> PairedTest:
    """Nadeau and Bengio's (2003) corrected resampled t-test on the score differences of shared splits.

    Splits of one data set overlap, so a plain paired t-test finds too many differences. This one takes the variance of
    the mean to be ``s^2 (1 / splits + n_test / n_train)``, where ``n_train`` counts every row whose label the methods
    saw. It serves repeated random splits and cross-validation alike.

    >>> round(corrected_t_test([0.05, 0.06, 0.04, 0.05], n_train=80, n_test=20).p_value, 4)
    0.0163
    """
    values = np.asarray(differences, dtype=np.float64)
    splits, ahead = len(values), int((values > 0).sum())
    mean = float(values.mean()) if splits else np.nan
    if splits < 2:
        return PairedTest(mean, np.nan, np.nan, np.nan, splits, ahead)
    # Scores move in steps of one test row, so differences can be equal by chance: that must not look like certainty.
    variance = max(values.var(ddof=1), 1 / (12 * n_test**2))
    error = float(np.sqrt(variance * (1 / splits + n_test / n_train)))
    margin = error * float(stats.t.isf(ALPHA / 2, splits - 1))
    p_value = 2 * float(stats.t.sf(abs(mean) / error, splits - 1))
    return PairedTest(mean, mean - margin, mean + margin, p_value, splits, ahead)


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Holm's (1979) adjustment of a family of p-values. A NaN is no test: it stays NaN and is not counted."""
    adjusted = np.array(p_values, dtype=np.float64)
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    adjusted[order] = np.minimum(1, np.maximum.accumulate(adjusted[order] * np.arange(len(order), 0, -1)))
    return adjusted


def verdict(difference: float, p_value: float) -> str:
    """``beats``, ``ties`` or ``loses`` at the 5% level, or ``untested`` where there is no p-value."""
    if np.isnan(p_value):
        return "untested"
    if p_value >= ALPHA:
        return "ties"
    return "beats" if difference > 0 else "loses"


@dataclass(frozen=True)
class RankTest:
    """Each method's average rank (1 is best), Friedman's p-value and Nemenyi's critical difference at the 5% level."""

    ranks: NDArray[np.float64]
    p_value: float
    critical_difference: float


def rank_test(scores: ArrayLike) -> RankTest:
    """Compare methods (columns) over data sets (rows) as Demšar (2006) describes. Equal scores share their ranks."""
    ranks = stats.rankdata(-np.asarray(scores, dtype=np.float64), axis=1)
    n_sets, n_methods = ranks.shape
    centred = ranks - (n_methods + 1) / 2
    # This form of Friedman's statistic allows for ties and, unlike SciPy's, for two methods.
    spread = (centred**2).sum()
    statistic = (n_methods - 1) * (centred.sum(axis=0) ** 2).sum() / spread if spread else 0.0
    quantile = stats.studentized_range.isf(ALPHA, n_methods, np.inf) / np.sqrt(2)
    return RankTest(
        ranks=ranks.mean(axis=0),
        p_value=float(stats.chi2.sf(statistic, n_methods - 1)),
        critical_difference=float(quantile * np.sqrt(n_methods * (n_methods + 1) / (6 * n_sets))),
    )
