"""A Gaussian process that corrects a grader's reading of open answers by the teacher's grades."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from mvrl.core.matrices import squared_lengths
from mvrl.grading.question import Scores

_CURVE_VARIANCE = 0.3**2
_USUAL_LOG_VARIANCE = np.log(0.1**2)
_LOG_VARIANCE_BOUNDS = (np.log(0.03**2), 0.0)
_MEANING_SCALE = 0.5
_COVERAGE_SCALE = 0.1
# The cost is cubic in a question's answers, so a larger class is represented by an even sample.
_MAX_ANSWERS = 1_000
_MAX_FOR_VARIANCES = 50


class GradeRegression:
    """Learns a teacher's marking from a few grades.

    A grade, as a share of the maximum, is the grader's guess plus three corrections: a curve in the similarity that
    all questions share, an offset for the question, and a term that is alike for alike answers to that question.
    Their sizes are fitted to the given grades by marginal likelihood, so no other teacher's marking is built in.
    A grader's floor is only the prior mean of the curve's lower end.

    `shares` holds, for each question, its answers' grades over the maximum, with NaN where there is none.

    >>> similarity = np.array([0.0, 0.5, 1.0])
    >>> scores = Scores(similarity, similarity, similarity[:, None], np.eye(3), [None] * 3)
    >>> GradeRegression([scores], [np.full(3, np.nan)]).predict(0, floor=0.2).round(2).tolist()
    [0.2, 0.55, 1.0]
    """

    def __init__(self, scores: Sequence[Scores], shares: Sequence[np.ndarray]) -> None:
        self._scores = scores
        self._graded = [_sample(np.flatnonzero(~np.isnan(share)), _MAX_ANSWERS) for share in shares]
        self._residuals = [share - each.unaided_share for each, share in zip(scores, shares)]
        self._variances = self._fit_variances()
        _, self._curve, self._lift = _marginal_likelihood(self._variances, self._blocks(_MAX_ANSWERS))

    def predict(self, question: int, floor: float = 0.0) -> np.ndarray:
        """The expected share of the maximum grade for each answer to a question, starting out from `floor`."""
        scores, graded = self._scores[question], self._graded[question]
        correction = _curve_basis(scores.similarity) @ (self._curve + floor * self._lift)
        if len(graded):
            unexplained = (self._residuals[question] - correction)[graded]
            weights = np.linalg.solve(self._noisy_covariance(scores, graded), unexplained)
            for rows in np.split(np.arange(len(correction)), range(_MAX_ANSWERS, len(correction), _MAX_ANSWERS)):
                correction[rows] += self._covariance(scores, rows, graded) @ weights
        return np.clip(scores.unaided_share + correction, 0, 1)

    def most_informative(self, question: int, candidates: np.ndarray, count: int) -> list[int]:
        """Pick, one at a time, the answers whose grades would most reduce the variance of all `candidates`."""
        scores, graded, pool = self._scores[question], self._graded[question], _sample(candidates, _MAX_ANSWERS)
        if not count or not len(pool):
            return []
        covariance = self._covariance(scores, pool, pool)
        if len(graded):
            cross = self._covariance(scores, graded, pool)
            covariance -= cross.T @ np.linalg.solve(self._noisy_covariance(scores, graded), cross)
        expected = self.predict(question)[pool]
        at_stake = expected * (1 - expected) + 0.03  # a bounded grade varies least at the ends of its scale
        chosen: list[int] = []
        for _ in range(min(count, len(pool))):
            variance = covariance.diagonal() + self._variances[-1]
            gain = at_stake @ np.square(covariance) / variance
            gain[chosen] = -np.inf
            chosen.append(best := int(gain.argmax()))
            covariance -= np.outer(covariance[best], covariance[best]) / variance[best]
        return pool[chosen].tolist()

    def _fit_variances(self) -> np.ndarray:
        blocks = self._blocks(_MAX_FOR_VARIANCES)
        start = np.full(4, _USUAL_LOG_VARIANCE)

        def cost(logs: np.ndarray) -> float:
            return np.square(logs - start).sum() / 4 - _marginal_likelihood(np.exp(logs), blocks)[0]

        return np.exp(minimize(cost, start, method="L-BFGS-B", bounds=[_LOG_VARIANCE_BOUNDS] * 4, tol=1e-6).x)

    def _blocks(self, most: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each question with grades: its kernels, the noise's last, and its curve basis beside its residuals."""
        blocks = []
        for scores, graded, residuals in zip(self._scores, self._graded, self._residuals):
            if len(rows := _sample(graded, most)):
                kernels = np.dstack([_kernels(scores, rows, rows), np.eye(len(rows))])
                blocks.append((kernels, np.column_stack([_curve_basis(scores.similarity[rows]), residuals[rows]])))
        return blocks

    def _covariance(self, scores: Scores, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return _kernels(scores, rows, columns) @ self._variances[:-1]

    def _noisy_covariance(self, scores: Scores, rows: np.ndarray) -> np.ndarray:
        return self._covariance(scores, rows, rows) + self._variances[-1] * np.eye(len(rows))


def _marginal_likelihood(
    variances: np.ndarray, blocks: list[tuple[np.ndarray, np.ndarray]]
) -> tuple[float, np.ndarray, np.ndarray]:
    """The grades' log-likelihood up to a constant, with the shared curve integrated out, and that curve's mean.

    The last is how far that mean moves for each unit of prior mean at the curve's lower end.
    """
    moments, log_determinant = np.zeros((4, 4)), 0.0
    for kernels, columns in blocks:
        covariance = kernels @ variances
        moments += columns.T @ np.linalg.solve(covariance, columns)
        log_determinant += np.linalg.slogdet(covariance)[1]
    precision = moments[:-1, :-1] + np.eye(3) / _CURVE_VARIANCE
    curve = np.linalg.solve(precision, moments[:-1, -1])
    lift = np.linalg.solve(precision, [1 / _CURVE_VARIANCE, 0, 0])
    misfit = moments[-1, -1] - curve @ moments[:-1, -1]
    return -(misfit + log_determinant + np.linalg.slogdet(precision)[1]) / 2, curve, lift


def _curve_basis(similarity: np.ndarray) -> np.ndarray:
    """Quadratic Bernstein polynomials: grades at one end of the scale say little about the other."""
    return np.column_stack([(1 - similarity) ** 2, 2 * similarity * (1 - similarity), similarity**2])


def _kernels(scores: Scores, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """How alike two answers are, along the last axis: as answers to one question, in meaning, and in coverage."""

    def distances(features: np.ndarray) -> np.ndarray:
        left, right = features[rows].astype(float), features[columns].astype(float)
        return squared_lengths(left)[:, None] + squared_lengths(right) - 2 * left @ right.T

    meaning = np.exp(-distances(scores.meaning) / _MEANING_SCALE)
    coverage = np.exp(-distances(scores.coverage) / scores.coverage.shape[1] / _COVERAGE_SCALE)
    return np.dstack([np.ones_like(meaning), meaning, coverage])


def _sample(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]
