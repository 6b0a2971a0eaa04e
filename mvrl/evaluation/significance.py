"""Tests of whether one method is really better than another, on one data set and over many."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, special, stats

ALPHA = 0.05
MAX_SIGMAS = 8  # p-values stop at 1e-15


@dataclass(frozen=True)
class PairedTest:
    """A mean difference over some splits, and its two-sided p-value, which is NaN with fewer than two."""

    difference: float
    p_value: float
    splits: int


def split_test(splits: Sequence[tuple[np.ndarray, np.ndarray]], training_share: float) -> PairedTest:
    """A paired test that counts both the sampling of test rows and the variation between splits.

    Rows and splits are crossed: a row that is tested again is no new evidence, but a new training set is. So each
    group's leads are summed over all splits before they are squared, and the variance between splits is added. The part
    of it that the changing test rows do not explain comes from training, and is widened as the training sets overlap.

    Parameters
    ----------
    splits : sequence of (groups, leads)
        For each split, every test row's group number, and one method's score on the row less the other's.
    training_share : float
        The share of the data that a split trains on, by which any two training sets overlap.

    Examples
    --------
    Ten splits that find the same three rows are no better evidence than one:

    >>> rows = np.arange(100)
    >>> test = split_test([(rows, rows < 3)] * 10, training_share=0.1)
    >>> round(test.difference, 2), round(test.p_value, 2)
    (0.03, 0.08)
    """
    differences = np.array([leads.mean() for _, leads in splits])
    if (n_splits := len(splits)) < 2:
        return _untested(differences)
    n_groups = 1 + max(groups.max() for groups, _ in splits)
    parts = np.array([np.bincount(groups, leads, n_groups) / (len(leads) * n_splits) for groups, leads in splits])
    of_rows = np.square(parts.sum(axis=0)).sum()  # taken about zero, so that a few groups prove nothing
    of_testing = (n_splits * np.square(parts).sum() - of_rows) / (n_splits - 1)
    return _two_part_test(differences, of_rows, of_testing, training_share)


def score_test(first: ArrayLike, second: ArrayLike, n_groups: float, training_share: float) -> PairedTest:
    """`split_test` for two methods' scores from 0 to 1 alone, on data with `n_groups` independent rows or groups.

    It assumes the worst of the rows: the methods disagree on as many as their scores allow, and always on the same.

    >>> verdict(0.19, score_test([0.92, 0.91, 0.93], [0.73, 0.72, 0.75], n_groups=1500, training_share=0.1).p_value)
    'beats'
    """
    first, second = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    if len(first) < 2:
        return _untested(first - second)
    total = np.clip(first, 0, 1).mean() + np.clip(second, 0, 1).mean()
    return _two_part_test(first - second, min(total, 2 - total) / n_groups, 0.0, training_share)


def _two_part_test(differences: np.ndarray, of_rows: float, of_testing: float, training_share: float) -> PairedTest:
    """Each variance gets its own quantile (Banerjee 1961), since that of the splits comes from few of them.

    `of_rows` is the mean's variance from the sampling of rows, and `of_testing` the part of its variance between splits
    that is due to their test rows.
    """
    n_splits, mean = len(differences), float(differences.mean())
    of_splits = differences.var(ddof=1) / n_splits

    def margin(normal: float) -> float:
        student = special.stdtrit(n_splits - 1, special.ndtr(-normal))
        of_training = max(student**2 * of_splits - normal**2 * of_testing, 0)
        return float(np.sqrt(normal**2 * of_rows + student**2 * of_splits + n_splits * training_share * of_training))

    if abs(mean) < 1e-9:  # rounding
        sigmas = 0
    elif margin(MAX_SIGMAS) <= abs(mean):
        sigmas = MAX_SIGMAS
    else:
        sigmas = optimize.brentq(lambda normal: margin(normal) - abs(mean), 0, MAX_SIGMAS)
    return PairedTest(mean, float(2 * special.ndtr(-sigmas)), n_splits)


def _untested(differences: np.ndarray) -> PairedTest:
    return PairedTest(float(differences.mean()) if len(differences) else np.nan, np.nan, len(differences))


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
