"""Each task's linear model: logistic, ridge or Cox regression on a few standardised features."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from mvrl.data.labels import Labels
from mvrl.tasks.hazards import cox_loss, cox_ridge
from mvrl.tasks.response import Response, ValueResponse

Fit = tuple[np.ndarray, np.ndarray]  # weights as features x outputs, and a bias for each output


class LinearHead:
    """`penalties` are worth trying on held-out rows, and `default_penalty` serves where there are none.

    To choose among them, a head asks for at most `n_folds` inner folds beside the validation rows.

    `search_ridge` is the penalty of a search for markers, as a share of a column's variance. A strong one prefers
    columns that tell much alone to columns that happen to fit the residuals, which is steadier with few rows.
    `meaning` says what the scores are.
    """

    name: ClassVar[str]
    penalties: ClassVar[Sequence[float]]
    default_penalty: ClassVar[float]
    search_ridge: ClassVar[float] = 0.3
    n_folds: ClassVar[int] = 5
    meaning: ClassVar[str]

    def targets(self, labels: Labels, plain: bool = False) -> tuple[Response, np.ndarray]:
        """What turns the head's scores into outputs, and what `fit` takes. `plain` keeps values in their own units."""
        return labels.response()

    def panel_penalty(self, n_markers: int, labels: Labels) -> float:
        """The more markers share the signal, the smaller each one's coefficient is expected to be."""
        return n_markers / max(labels.n_classes, 2)

    def coefficients(self, weights: np.ndarray, classes: np.ndarray) -> dict[str, np.ndarray]:
        """The columns of a table of these weights."""
        return {"coefficient": weights[:, 0]}

    def explained(self, scores: np.ndarray) -> np.ndarray:
        """For each row, the number of the score that explains its prediction."""
        return scores.argmax(axis=1)

    def fit(self, features: np.ndarray, targets: np.ndarray, penalties: Sequence[float]) -> list[Fit]:
        """A fit for each penalty."""
        raise NotImplementedError

    def validation_score(self, scores: np.ndarray, targets: np.ndarray) -> Any:
        """What the choice of a penalty maximises on held-out rows."""
        return Response().validation_score(scores, targets)


class LogisticHead(LinearHead):
    name = "logistic regression"
    penalties = (100.0, 10.0, 1.0, 0.1)
    default_penalty = 1.0
    n_folds = 0
    search_ridge = 0.15
    meaning = "a class's logit"

    def coefficients(self, weights: np.ndarray, classes: np.ndarray) -> dict[str, np.ndarray]:
        """Of two classes the first is the reference, and has no weights."""
        return {f"coefficient_{name}": column for name, column in list(zip(classes, weights.T))[len(classes) == 2 :]}

    def explained(self, scores: np.ndarray) -> np.ndarray:
        return np.ones(len(scores), int) if scores.shape[1] == 2 else scores.argmax(axis=1)

    def fit(self, features: np.ndarray, targets: np.ndarray, penalties: Sequence[float]) -> list[Fit]:
        return [_logistic(features, targets.argmax(axis=1), penalty) for penalty in penalties]

    def validation_score(self, scores: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
        """The hits, and then the probability that the true classes get."""
        probabilities = softmax(scores, axis=1)
        return (probabilities.argmax(axis=1) == targets.argmax(axis=1)).sum(), probabilities[targets == 1].sum()


class RidgeHead(LinearHead):
    name = "ridge regression"
    penalties = tuple(np.geomspace(1e3, 1e-6, 19))  # as shares of a row's mean squared length
    default_penalty = penalties[len(penalties) // 2]
    meaning = "the predicted value"

    def targets(self, labels: Labels, plain: bool = False) -> tuple[Response, np.ndarray]:
        return (ValueResponse(), labels.values[:, None]) if plain else labels.response()

    def panel_penalty(self, n_markers: int, labels: Labels) -> float:
        return 0.3  # as a share, it grows with their number already

    def fit(self, features: np.ndarray, targets: np.ndarray, penalties: Sequence[float]) -> list[Fit]:
        centre, mean = features.mean(axis=0), targets.mean(axis=0)
        return [
            (weights, mean - centre @ weights) for weights in ridge_path(features - centre, targets - mean, penalties)
        ]


class CoxHead(LinearHead):
    """Proportional hazards (Cox 1972). Its scores are log hazard ratios, and serve as the risks."""

    name = "Cox regression"
    penalties = (30.0, 1.0, 5.0, 150.0, 1000.0)
    default_penalty = 30.0
    meaning = "the log hazard"

    def targets(self, labels: Labels, plain: bool = False) -> tuple[Response, np.ndarray]:
        return ValueResponse(), labels.values

    def fit(self, features: np.ndarray, targets: np.ndarray, penalties: Sequence[float]) -> list[Fit]:
        return [(cox_ridge(features, targets, penalty, tol=1e-10)[:, None], np.zeros(1)) for penalty in penalties]

    def validation_score(self, scores: np.ndarray, targets: np.ndarray) -> float:
        return -cox_loss(scores[:, 0], targets)[0]


def ridge_path(table: np.ndarray, targets: np.ndarray, penalties: Sequence[float] = RidgeHead.penalties) -> np.ndarray:
    """Weights as penalties x columns x targets, from one decomposition in the smaller dimension."""
    dual = len(table) < table.shape[1]
    gram = table @ table.T if dual else table.T @ table
    variances, axes = np.linalg.eigh(gram)
    ridges = np.asarray(penalties) * (gram.trace() / len(table) or 1)
    projected = axes.T @ (targets if dual else table.T @ targets)
    solutions = axes @ (projected / (variances + ridges[:, None])[..., None])
    return table.T @ solutions if dual else solutions


def _logistic(features: np.ndarray, codes: np.ndarray, penalty: float) -> Fit:
    from sklearn.exceptions import ConvergenceWarning  # slow to import, and checking a config does not need it
    from sklearn.linear_model import LogisticRegression

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")  # normal with few labels a class
        model = LogisticRegression(C=1 / penalty, max_iter=200).fit(features, codes)
    weights, bias = model.coef_.T, model.intercept_
    if len(bias) == 1:  # two classes share one logit
        weights, bias = np.hstack([np.zeros_like(weights), weights]), np.concatenate([[0], bias])
    return np.ascontiguousarray(weights), bias
