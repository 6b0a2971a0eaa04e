"""The link between a method's scores and a task's outputs, as in a generalised linear model.

A method fits *targets*, a matrix with a row for each example, and computes *scores* of the same shape. The task's
response turns the scores into outputs, and says how well they fit. So one method serves every task.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import log_softmax, softmax

from mvrl.core.storable import storable
from mvrl.data.labels import Labels

SHARPNESS = 5.0
LOG_MARGIN = 1.0  # a prediction stays within this many deviations of the logs that were seen, since exp magnifies


class Response:
    """Calling a response turns scores into outputs. This one is least squares: the identity link, and normal errors."""

    categorical: ClassVar[bool] = False  # whether scores are logits, for a method that tunes those differently

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return self.expected(scores)

    def expected(self, scores: np.ndarray) -> np.ndarray:
        """The targets that these scores predict."""
        return scores

    def link(self, means: np.ndarray, floor: float = 0.0) -> np.ndarray:
        """The scores that predict these mean targets. `floor` is added to a probability to keep its log finite."""
        return means

    def curvature(self, expected: np.ndarray) -> np.ndarray:
        """The second derivative of a row's loss by its scores, for a Newton step."""
        return np.ones_like(expected)

    def loss(self, scores: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log likelihood of held-out targets, and its gradient by the scores."""
        errors = scores - targets
        squares = np.square(errors).sum() + 1e-9
        return float(len(scores) / 2 * np.log(squares)), len(scores) * errors / squares

    def validation_score(self, scores: np.ndarray, targets: np.ndarray) -> float:
        """How well uncalibrated scores predict held-out targets. Higher is better."""
        return -float(np.square(scores - targets).sum())

    def squared_errors(self, fitted: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each row's loss under least squares, summed over the last axis."""
        return np.square(fitted - targets).sum(axis=-1)

    def smearing(self, residuals: np.ndarray) -> float:
        """What to add to scores with these held-out residuals so that the outputs are unbiased."""
        return 0.0

    def overruled(self, prior: np.ndarray, scores: np.ndarray, targets: np.ndarray) -> np.ndarray | float:
        """For each row, the part of a shift in the `prior` scores that the evidence in `scores` would undo.

        A Gaussian posterior mean follows its prior's only as far as the variance is left unexplained.
        """
        before, after = np.square(prior - targets), np.square(scores - targets)
        return (before - after) / (before.mean() + 1e-9)


@storable("ClassResponse")
@dataclass(frozen=True)
class ClassResponse(Response):
    """Targets are the classes' indicators, and scores their logits."""

    categorical: ClassVar[bool] = True

    def expected(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores.astype(float), axis=1)

    def link(self, means: np.ndarray, floor: float = 0.0) -> np.ndarray:
        return np.log(means + floor)

    def curvature(self, expected: np.ndarray) -> np.ndarray:
        return expected * (1 - expected)

    def loss(self, scores: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
        targets, log_probabilities = smoothed(targets), log_softmax(scores, axis=1)
        return -float(np.vdot(targets, log_probabilities)), np.exp(log_probabilities) - targets

    def validation_score(self, scores: np.ndarray, targets: np.ndarray) -> float:
        """The number of hits, steadied by the correlation of scores and targets in the unit of hits."""
        scores = scores - scores.mean(axis=1, keepdims=True)
        hits = (scores.argmax(axis=1) == targets.argmax(axis=1)).sum()
        return float(hits + np.vdot(scores, targets) * np.sqrt(len(scores)) / (np.linalg.norm(scores) or 1))

    def squared_errors(self, fitted: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Fitted indicators are sharpened first, so that a class which is plain already gains nothing more."""
        return super().squared_errors(softmax(SHARPNESS * fitted, axis=-1), targets)

    def overruled(self, prior: np.ndarray, scores: np.ndarray, targets: np.ndarray) -> float:
        """None of it, since a prior is simply added to logits."""
        return 0.0


@storable("Response")
@dataclass(frozen=True)
class ValueResponse(Response):
    """Targets are one column of standardised values or of their logs. By default, scores are the outputs."""

    log: bool = False
    mean: float = 0.0
    deviation: float = 1.0
    lowest: float = -np.inf
    highest: float = np.inf

    @classmethod
    def fit(cls, values: np.ndarray, labels: Labels, log: bool = False) -> tuple["ValueResponse", np.ndarray]:
        """`values` has an entry for each labelled row. The targets are zero where a row has no label."""
        values, train = np.log(values) if log else values, labels.train[labels.known]
        mean, deviation = float(values[train].mean()), float(values[train].std()) or 1.0
        targets = np.zeros((len(labels.known), 1), np.float32)
        targets[labels.known, 0] = (values - mean) / deviation
        limits = (float(targets.min()) - LOG_MARGIN, float(targets.max()) + LOG_MARGIN) if log else ()
        return cls(log, mean, deviation, *limits), targets

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        values = self.mean + self.deviation * np.clip(scores.astype(float), self.lowest, self.highest)
        return np.exp(values) if self.log else values

    def smearing(self, residuals: np.ndarray) -> float:
        """A model of logs predicts the median. This shift makes it the mean (Duan 1983)."""
        if not self.log or not residuals.size:
            return 0.0
        return float(np.log(np.exp(self.deviation * residuals.astype(float)).mean()) / self.deviation)


def smoothed(indicators: np.ndarray) -> np.ndarray:
    """Targets as in Platt scaling: no number of correct rows proves certainty."""
    doubt = 1 / (len(indicators) + 2)
    return (1 - doubt) * indicators.astype(float) + doubt / indicators.shape[1]
