"""How well predicted risks tell rows apart, and whether they come true: for classes, and for survival at a time."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import stats

from mvrl.evaluation.scored import Estimate, Scored, wilson
from mvrl.evaluation.significance import ALPHA
from mvrl.tasks.calibration import SurvivalCurves
from mvrl.tasks.task import equal_parts


class KaplanMeier(NamedTuple):
    """Steps that begin at time 0, with the pointwise 95% band of Greenwood's variance on the log-log scale."""

    times: np.ndarray
    surviving: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, truth: np.ndarray) -> "KaplanMeier":
        curve = stats.ecdf(stats.CensoredData.right_censored(truth[:, 0], truth[:, 1] == 0)).sf
        with warnings.catch_warnings(action="ignore"):  # the band is undefined at 0 and at 1
            band = curve.confidence_interval(1 - ALPHA, method="log-log")
        steps = (np.append(1, each.probabilities) for each in (curve, band.low, band.high))
        return cls(np.append(0, curve.quantiles), *steps)

    def at(self, time: float) -> Estimate:
        if time > self.times[-1] and self.surviving[-1] > 0:
            return Estimate(np.nan)
        step = np.searchsorted(self.times, time, side="right") - 1
        return Estimate(self.surviving[step], self.low[step], self.high[step])


def log_rank(truth: np.ndarray, parts: np.ndarray) -> tuple[float, float]:
    """The chi-squared statistic and its p-value, for the parts numbered from 0. SciPy's test takes only two."""
    times, place = np.unique(truth[:, 0], return_inverse=True)
    leaving, events = np.zeros((2, len(times), parts.max() + 1))
    np.add.at(leaving, (place, parts), 1)
    np.add.at(events, (place, parts), truth[:, 1])
    at_risk = leaving[::-1].cumsum(axis=0)[::-1]
    total, all_events = at_risk.sum(axis=1), events.sum(axis=1)
    shares, spread = at_risk / total[:, None], all_events * (total - all_events) / np.maximum(total - 1, 1)
    excess = events.sum(axis=0) - all_events @ shares
    covariance = np.diag(spread @ shares) - shares.T @ (shares * spread[:, None])
    statistic = float(excess[:-1] @ np.linalg.pinv(covariance[:-1, :-1]) @ excess[:-1])
    return statistic, float(stats.chi2.sf(statistic, parts.max()))


def risk_groups(risks: np.ndarray, n_groups: int) -> np.ndarray:
    """Parts of about equal size, numbered from the lowest risk. Equal risks stay together, whatever their order."""
    _, first, place = np.unique(risks, return_index=True, return_inverse=True)
    return np.unique(equal_parts(risks, n_groups)[first], return_inverse=True)[1][place]


def held_out_survival(held: Scored, curves: SurvivalCurves, times: np.ndarray) -> np.ndarray:
    """The survival of rows x times. Cross-validated rows get curves that were calibrated without their fold."""
    risks, folds = held.outputs[:, 0], held.fold_masks
    surviving = curves(risks, times)
    for own in folds if len(folds) > 1 else []:
        surviving[own] = SurvivalCurves.fit(held.truth[~own], risks[~own], curves.times[-1])(risks[own], times)
    return surviving


def survival_columns(curves: SurvivalCurves, risks: np.ndarray, held: Scored | None) -> dict[str, np.ndarray]:
    """A column `survival_T` for each horizon T. The `held` rows among `risks` get `held_out_survival`."""
    horizons = np.array(curves.horizons)
    surviving = curves(risks, horizons)
    if held:
        surviving[held.rows] = held_out_survival(held, curves, horizons)
    return {f"survival_{horizon:.12g}": column for horizon, column in zip(horizons, surviving.round(4).T)}


def status_at(truth: np.ndarray, time: float) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row has had its event by `time`, and its inverse probability of censoring weight (Graf et al. 1999).

    A row that was censored by then has the weight zero: the others stand for it.
    """
    times, place = np.unique(truth[:, 0], return_inverse=True)
    censored, leaving = np.bincount(place, 1 - truth[:, 1]), np.bincount(place)
    at_risk = leaving[::-1].cumsum()[::-1] - (leaving - censored)  # at a tied time, the events come first
    uncensored = np.append(1, np.cumprod(1 - censored / np.maximum(at_risk, 1)))
    had_event = (truth[:, 0] <= time) & (truth[:, 1] == 1)
    chance = uncensored[np.searchsorted(times, np.minimum(truth[:, 0], time), side="right")]
    return had_event, (had_event | (truth[:, 0] > time)) / np.where(chance > 0, chance, np.inf)


def auc(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The area under the ROC curve for each row of `weights`, which is what a bootstrap needs."""
    order = np.argsort(scores)
    starts = np.unique(scores[order], return_index=True)[1]
    cases, controls = (np.add.reduceat((weights * side)[..., order], starts, axis=-1) for side in (positive, ~positive))
    with np.errstate(invalid="ignore"):
        return (cases * (controls.cumsum(axis=-1) - controls / 2)).sum(axis=-1) / cases.sum(-1) / controls.sum(-1)


def auc_estimate(held: Scored, positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | float = 1) -> Estimate:
    draws = np.concatenate([auc(positive, scores, weights * shares) for shares in _resampled_shares(held)])
    return Estimate.bootstrapped(float(auc(positive, scores, weights * held.shares)), draws)


def mean_estimate(held: Scored, values: np.ndarray) -> Estimate:
    """The mean of a loss over the rows, such as the Brier score."""
    draws = np.concatenate([shares @ values for shares in _resampled_shares(held)])
    return Estimate.bootstrapped(float(held.shares @ values), draws)


def proportion(held: Scored, hits: np.ndarray, among: np.ndarray) -> Estimate:
    """The share of `hits` among some rows, with Wilson's interval for the number of independent rows they are worth."""
    if not held.shares[among].sum():
        return Estimate(np.nan)
    shares, hits, groups = held.shares[among] / held.shares[among].sum(), hits[among], held.groups[among]
    value = float(np.clip(shares @ hits, 0, 1))
    variance = np.square(np.bincount(groups, shares * (hits - value))).sum()
    n_rows = 1 / np.square(np.bincount(groups, shares)).sum()
    if variance > 1e-20:
        n_rows = min(value * (1 - value) / variance, len(hits))
    return Estimate(value, *wilson(value, stats.norm.isf(ALPHA / 2) ** 2 / n_rows))


def at_threshold(held: Scored, positive: np.ndarray, called: np.ndarray) -> dict[str, Estimate]:
    """The four figures of a diagnostic test that is positive for the `called` rows."""
    return {
        "sensitivity": proportion(held, called, positive),
        "specificity": proportion(held, ~called, ~positive),
        "positive predictive value": proportion(held, positive, called),
        "negative predictive value": proportion(held, ~positive, ~called),
    }


def _resampled_shares(held: Scored) -> Iterator[np.ndarray]:
    """The rows' shares in bootstrap draws of whole groups, in blocks of draws x rows."""
    for times in held.resampled():
        weights = times * held.shares
        yield weights / weights.sum(axis=1, keepdims=True)
