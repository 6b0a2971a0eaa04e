"""Predictions beside the truth, and what their row-by-row scores allow one to say."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import stats

from mvrl.core.matrices import blocks
from mvrl.evaluation.significance import ALPHA
from mvrl.tasks import Task

# Folds share their training rows, which about doubles the variance of a score (Nadeau and Bengio 2003).
FOLD_OVERLAP = 2.0
WEIGHTED_ROWS = 10_000
BOOTSTRAP_DRAWS = 400


class Estimate(NamedTuple):
    """A figure with its 95% interval. NaN stands for what the rows cannot show."""

    value: float
    low: float = np.nan
    high: float = np.nan

    @classmethod
    def bootstrapped(cls, value: float, draws: np.ndarray) -> "Estimate":
        """Draws that never vary, as with no error at all, know nothing of the spread."""
        known = draws[~np.isnan(draws)]
        if not len(known) or np.ptp(known) <= 1e-12 * np.abs(known).max():
            return cls(value)
        return cls(value, *np.quantile(known, [ALPHA / 2, 1 - ALPHA / 2]))


class Difference(NamedTuple):
    """One method's lead over another in the task's first metric, and its 95% interval, on the rows that both scored."""

    lead: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True)
class Scored:
    """A method's `outputs` for `rows` whose labels it had not seen. `folds` is None unless it was cross-validated.

    `weights` make the rows stand for others that they are unlike. A share `unseen` of those is like none of them,
    and a share `overcount` of the errors may have no counterpart among them. `within` sets `net_scores`.
    """

    task: Task
    rows: np.ndarray
    truth: np.ndarray
    outputs: np.ndarray
    groups: np.ndarray
    folds: np.ndarray | None = None
    weights: np.ndarray | None = None
    unseen: float = 0.0
    overcount: float = 0.0
    net_scores: np.ndarray | None = None

    def take(self, places: np.ndarray) -> "Scored":
        by_row = {name: value[places] for name in _BY_ROW if (value := getattr(self, name)) is not None}
        return replace(self, **by_row)

    def by(self, task: Task) -> "Scored":
        """The same rows under another task's first metric."""
        return self if task is self.task else replace(self, task=task)

    def unweighted(self) -> "Scored":
        return replace(self, weights=None, unseen=0.0, overcount=0.0)

    def weighted_as(self, other: "Scored") -> "Scored":
        """With the weights that these rows have in `other`, which holds them all."""
        if other.weights is None:
            return self
        order = other.rows.argsort()
        weights = other.weights[order[other.rows.searchsorted(self.rows, sorter=order)]]
        return replace(self, weights=weights, unseen=other.unseen, overcount=other.overcount)

    def within(self, strata: np.ndarray) -> "Scored":
        """The rows scored only against others of their stratum, less those in whose stratum the labels do not vary."""
        scores, weights = self.task.row_scores_within(self.truth, self.outputs, strata)
        return replace(self, net_scores=scores, weights=weights).take(np.flatnonzero(weights))

    def balanced(self) -> "Scored":
        """The rows weighted so that all classes count alike, which makes `score` the balanced accuracy."""
        return replace(self, weights=self.shares / np.bincount(self.truth, self.shares)[self.truth])

    @cached_property
    def row_scores(self) -> np.ndarray:
        return self.task.row_scores(self.truth, self.outputs) if self.net_scores is None else self.net_scores

    @property
    def shares(self) -> np.ndarray:
        """Each row's part in a mean."""
        weights = np.ones(len(self.rows)) if self.weights is None else self.weights
        return weights / weights.sum()

    @property
    def fold_masks(self) -> list[np.ndarray]:
        """Marks the rows of each fold. There are none unless it was cross-validated."""
        return [] if self.folds is None else [self.folds == number for number in np.unique(self.folds)]

    @property
    def fold_rows(self) -> list[np.ndarray]:
        return [self.rows[fold] for fold in self.fold_masks]

    @property
    def n_groups(self) -> int:
        return len(np.unique(self.groups))

    @property
    def score(self) -> float:
        """The task's first metric."""
        return float(np.clip(np.average(self.row_scores, weights=self.weights), *self.task.bounds))

    @property
    def guess(self) -> float:
        """The same for the best answer that ignores the views."""
        truth = self.as_weighted().truth
        return self.task.metrics[self.task.metric].compute(truth, self.task.guess(truth))

    def scores(self) -> dict[str, float]:
        """Every metric."""
        sample = self.as_weighted()
        return self.task.scores(sample.truth, sample.outputs) | {self.task.metric: self.score}

    def as_weighted(self) -> "Scored":
        """The rows, each repeated in proportion to its weight."""
        if self.weights is None:
            return self
        places = np.searchsorted(self.shares.cumsum(), (np.arange(WEIGHTED_ROWS) + 0.5) / WEIGHTED_ROWS)
        return replace(self.take(places), weights=None)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """A 95% interval of `score` that counts groups, and so stays sensible with few of them or with no error."""
        lowest, highest = self.task.bounds
        if self.n_groups < 2 or np.isnan(self.score):
            return lowest, highest
        deviations = self.shares * (self.row_scores - self.score)
        variance = max(np.square(self._by_group(deviations)).sum(), np.square(deviations).sum())
        critical = _critical_value(self) * np.sqrt(self._overlap)
        if np.isinf(lowest):  # the distance from a perfect score is skewed, and its logarithm much less so
            gap = highest - self.score
            factor = np.exp(min(critical * np.sqrt(variance) / gap, 50)) if gap > 0 else 1
            return float(highest - gap * factor), float(highest - gap / factor)
        n_rows = self.score * (1 - self.score) / variance if variance > 1e-20 else np.inf
        if self.weights is not None or np.isinf(n_rows):
            n_rows = min(n_rows, 1 / np.square(self._by_group(self.shares)).sum())
        low, high = wilson(self.score, critical**2 / n_rows)
        return low * (1 - self.unseen), high + self.overcount * (1 - high)

    def resampled(self, n_draws: int = BOOTSTRAP_DRAWS) -> Iterator[np.ndarray]:
        """How often each row comes up in bootstrap draws of whole groups, in blocks of draws x rows."""
        rng, numbers = np.random.default_rng(0), np.unique(self.groups, return_inverse=True)[1]
        chances = np.full(self.n_groups, 1 / self.n_groups)
        for draws in blocks(n_draws, len(numbers)):
            yield rng.multinomial(self.n_groups, chances, draws.stop - draws.start)[:, numbers]

    def estimates(self) -> dict[str, Estimate]:
        """Every metric with an interval: `interval` for the first and the verdict's, and a bootstrap for the others."""
        draws = []
        for times in chain.from_iterable(self.resampled(BOOTSTRAP_DRAWS if len(self.task.metrics) > 1 else 1)):
            places = np.repeat(np.arange(len(times)), times)
            draws.append(list(self.task.scores(self.truth[places], self.outputs[places]).values()))
        estimates = {
            name: Estimate.bootstrapped(value, drawn)
            for (name, value), drawn in zip(self.scores().items(), np.transpose(draws))
        }
        chief = [each for each in (self, self.by(self.task.judge(self.truth))) if not np.isnan(each.score)]
        return estimates | {each.task.metric: Estimate(each.score, *each.interval) for each in chief}

    def lead_over(self, other: "Scored") -> Difference:
        """A two-sided paired test on the groups' summed differences, with the variance widened where folds overlap.

        For accuracy on independent rows and no folds, this is McNemar's test. A sweep needs `significance.split_test`
        instead: it tests each row many times, and so can measure the variation between training sets.
        """
        _, mine, theirs = np.intersect1d(self.rows, other.rows, return_indices=True)
        first, second = self.take(mine), other.take(theirs)
        leads = first._by_group(first.shares * (first.row_scores - second.row_scores))
        lead = float(leads.sum())
        error = float(np.sqrt(self._overlap * np.square(leads).sum()))  # about zero, so that a few groups prove nothing
        half_width = error * float(stats.norm.isf(ALPHA / 2))
        p_value = float(2 * stats.norm.sf(abs(lead) / error)) if error else 1.0
        return Difference(lead, lead - half_width, lead + half_width, p_value)

    @property
    def _overlap(self) -> float:
        return 1.0 if self.folds is None else FOLD_OVERLAP

    def _by_group(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.groups, values)


_BY_ROW = ("rows", "truth", "outputs", "groups", "folds", "weights", "net_scores")


def _critical_value(scored: Scored) -> float:
    """A variance from few groups is itself uncertain."""
    independent = scored.n_groups == len(scored.rows) and scored.task.scores_are_hits
    return float(stats.t.isf(ALPHA / 2, np.inf if independent else scored.n_groups - 1))


def wilson(share: float, pull: float) -> tuple[float, float]:
    """`pull` is the squared critical value over the number of independent rows."""
    centre, margin = share + pull / 2, np.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4)
    low, high = np.round(np.array([centre - margin, centre + margin]) / (1 + pull), 12)
    return float(abs(low)), float(high)
