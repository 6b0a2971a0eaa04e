"""Informative missingness: an assay is often run only on those who seem ill, so lacking it goes with the labels.

A model that learns this scores well on noise, and fails where the practice differs. Not telling it is not enough, so
three guards apply to such a view. It takes no part in a graph, which would link the rows that lack it. Blends are
fitted beside its absence, as beside a confounder. And scores that still follow its absence get an offset.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtrc

from mvrl.core.storable import storable
from mvrl.tasks.response import Response

SIGNIFICANCE = 0.01
EFFECT_DEVIATION = 2.0  # of the normal prior on how far an effect lies from what it is alone


@storable("Absence")
@dataclass(frozen=True)
class MissingnessOffset:
    """What is added to a row's scores or features: `intercept`, and for each of `views` its effect if the row lacks it.

    The effects are centred on the `rates` at which the views are lacking. By default nothing is added.
    """

    views: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    rates: np.ndarray = field(default_factory=lambda: np.zeros(0))
    effects: np.ndarray = field(default_factory=lambda: np.zeros((0, 1)))
    intercept: np.ndarray | float = 0.0

    def __call__(self, present: np.ndarray) -> np.ndarray:
        return ((~present[:, self.views] - self.rates) @ self.effects + self.intercept).astype(np.float32)


class Missingness:
    """The `views` whose absence goes with the `targets` of some held-out rows.

    `design` has an intercept and a column for each such view, or no column if there is none. `alone` holds its
    coefficients in a model without any features.
    """

    def __init__(self, present: np.ndarray, targets: np.ndarray, response: Response) -> None:
        self.targets, self.response, self.views = targets, response, informative_views(present, targets)
        self.rates, self.design = np.zeros(0), np.zeros((len(targets), 0))
        self.alone = np.zeros((0, targets.shape[1]))
        if len(self.views):
            self.rates = (~present[:, self.views]).mean(axis=0)
            self.design = np.column_stack([np.ones(len(targets)), ~present[:, self.views] - self.rates])
            self.guess = response.link(targets.mean(axis=0), floor=1e-6)
            self.alone = self._coefficients(self.guess, precision=0.0)

    def residuals(self, scores: np.ndarray) -> np.ndarray:
        """What the views that the rows lack do not explain of their scores."""
        return scores - self.design @ self._regress(scores) if len(self.views) else scores

    def graph_weights(self, n_views: int) -> np.ndarray:
        """Each view's weight in a graph, which is zero for these views."""
        return 1.0 - np.isin(np.arange(n_views), self.views)

    def offset(self, scores: np.ndarray, use_missingness: bool = False) -> MissingnessOffset:
        """The offset after which these held-out `scores` follow the views' values alone, or their absence too.

        The first is found by Bayes' rule: fit what absence adds to the scores, and take out its shift of the prior.
        What is left comes mostly from centring a view on the rows that have it, which are not typical. It is dropped
        unless it is significant, for on noise it would itself tell who lacks the view.
        """
        if not len(self.views):
            return MissingnessOffset()
        prior_shift = self.design @ self.alone
        change = self._coefficients(scores + prior_shift, precision=EFFECT_DEVIATION**-2)
        if use_missingness:
            return self._as_offset(change + self.alone)
        informed = scores + prior_shift + self.design @ change
        change += self._regress(prior_shift * self.response.overruled(self.guess + prior_shift, informed, self.targets))
        gain = self._loss(informed - self.design @ change) - self._loss(informed)
        p_value = chdtrc(len(change) * max(1, change.shape[1] - 1), max(2 * gain, 0))
        return self._as_offset(change) if p_value < SIGNIFICANCE else MissingnessOffset()

    def _as_offset(self, coefficients: np.ndarray) -> MissingnessOffset:
        return MissingnessOffset(self.views, self.rates, coefficients[1:], coefficients[0])

    def _loss(self, scores: np.ndarray) -> float:
        return self.response.loss(scores, self.targets)[0]

    def _regress(self, values: np.ndarray) -> np.ndarray:
        return np.linalg.lstsq(self.design, values)[0]

    def _coefficients(self, scores: np.ndarray, precision: float) -> np.ndarray:
        """The design's most probable coefficients beside `scores`."""
        shape = (self.design.shape[1], self.targets.shape[1])

        def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
            loss, by_score = self.response.loss(scores + self.design @ point.reshape(shape), self.targets)
            return loss + precision * (point @ point) / 2, (self.design.T @ by_score).ravel() + precision * point

        return minimize(loss_and_gradient, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B").x.reshape(shape)


def feature_offset(features: np.ndarray, present: np.ndarray, targets: np.ndarray) -> MissingnessOffset:
    """What makes the features of rows with the same target alike, whichever informative views they lack.

    It is an analysis of covariance for each feature, and leaves those alone in which it finds nothing.
    """
    if not len(views := informative_views(present, targets)):
        return MissingnessOffset()
    lacks, given = ~present[:, views], np.column_stack([np.ones(len(targets)), targets])
    flags, rest = (part - given @ np.linalg.lstsq(given, part)[0] for part in (1.0 * lacks, features))
    effects = np.linalg.solve(flags.T @ flags + 1e-3 * np.eye(len(views)), flags.T @ rest)
    statistics = np.square(flags @ effects).sum(axis=0) / (rest.var(axis=0) + 1e-12)
    return MissingnessOffset(views, lacks.mean(axis=0), -effects * (chdtrc(len(views), statistics) < SIGNIFICANCE))


def informative_views(present: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The views for which a chi-squared test finds other targets among the rows that lack them."""
    if present.all():
        return np.zeros(0, int)
    axes, lengths, _ = np.linalg.svd(targets - targets.mean(axis=0, dtype=float), full_matrices=False)
    axes, flags = axes[:, lengths > 1e-6], present - present.mean(axis=0)
    statistics = np.square(flags.T @ axes).sum(axis=1) / (flags.var(axis=0) + 1e-12)
    return np.flatnonzero(chdtrc(axes.shape[1], statistics) < SIGNIFICANCE)


def by_pattern(marks: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each group of rows with the same `marks`, such as the views that they have, and those marks."""
    patterns, pattern_of = np.unique(marks, axis=0, return_inverse=True)
    for number, pattern in enumerate(patterns):
        yield np.flatnonzero(pattern_of == number), pattern
