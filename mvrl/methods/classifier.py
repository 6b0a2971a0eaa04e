"""The linear head that turns the embeddings of all views into predictions."""

from dataclasses import dataclass, field

import numpy as np

from mvrl.core.matrices import blocks
from mvrl.core.storable import storable
from mvrl.data.labels import Labels
from mvrl.methods.folds import Folds
from mvrl.methods.missingness import MissingnessOffset, by_pattern, feature_offset
from mvrl.tasks.response import Response

IMPUTATION_RIDGE = 0.05


@storable("FusedClassifier")
@dataclass(frozen=True)
class FusedClassifier:
    """Logistic, ridge or Cox regression on the standardised embeddings side by side.

    A missing view's embedding is replaced by its least-squares estimate from the views that the row has. Then
    `offset` takes out what the features give away of an informative absence.
    """

    mean: np.ndarray
    deviation: np.ndarray
    covariance: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    response: Response
    offset: MissingnessOffset = field(default_factory=MissingnessOffset)

    @classmethod
    def fit(cls, embeddings: list[np.ndarray], labels: Labels) -> "FusedClassifier":
        """Train on the training labels, with the penalty that suits the held-out rows best."""
        moments = [_mean_and_deviation(column) for embedding in embeddings for column in embedding.T]
        mean, deviation = map(np.array, zip(*moments))
        deviation[deviation <= 1e-7 * np.abs(mean)] = np.inf
        n_rows, covariance = len(embeddings[0]), np.zeros((len(mean), len(mean)))
        for rows in blocks(n_rows, len(mean)):
            filled = np.nan_to_num(_standardised(embeddings, rows, mean, deviation), copy=False)
            covariance += filled.T @ filled / n_rows
        features = impute(_standardised(embeddings, labels.known, mean, deviation), covariance)
        present, labels = _present(embeddings, labels.known), labels.take(labels.known)
        offset = feature_offset(features[labels.train], present[labels.train], labels.response()[1][labels.train])
        return cls(mean, deviation, covariance, *_fit_head(features + offset(present), labels), offset)

    def predict_proba(self, embeddings: list[np.ndarray]) -> np.ndarray:
        """The outputs: probabilities, values or risks."""
        parts = []
        for rows in blocks(len(embeddings[0]), len(self.mean)):
            joined = _standardised(embeddings, rows, self.mean, self.deviation)
            features = impute(joined, self.covariance) + self.offset(_present(embeddings, rows))
            parts.append(self.response(features @ self.weights + self.bias))
        return np.vstack(parts)


def _mean_and_deviation(column: np.ndarray) -> tuple[float, float]:
    column = column.astype(float)
    return np.nanmean(column), np.nanstd(column)


def _standardised(
    embeddings: list[np.ndarray], rows: slice | np.ndarray, mean: np.ndarray, deviation: np.ndarray
) -> np.ndarray:
    return (np.hstack([embedding[rows] for embedding in embeddings]) - mean) / deviation


def _present(embeddings: list[np.ndarray], rows: slice | np.ndarray) -> np.ndarray:
    return ~np.isnan(np.column_stack([embedding[rows, 0] for embedding in embeddings]))


def _fit_head(features: np.ndarray, labels: Labels) -> tuple[np.ndarray, np.ndarray, Response]:
    """The weights and bias of the task's linear model, and what makes outputs of its scores."""
    head = labels.task.head
    folds, (response, targets) = Folds.draw(labels, np.random.default_rng(0), head.n_folds), head.targets(labels)
    penalties = head.penalties if len(folds.held_rows) else [head.default_penalty]
    paths = [head.fit(features[rows], targets[rows], penalties) for rows in folds.trains.T]
    held = [folds.held_out(np.hstack([features @ weights + bias for weights, bias in fits])) for fits in zip(*paths)]
    best = max(range(len(held)), key=lambda at: head.validation_score(held[at], targets[folds.held_rows]))
    weights, bias = paths[0][best]
    return weights, bias + response.smearing(folds.truth - held[best]), response


def impute(joined: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Fill the NaN cells of the standardised `joined` in place, by least squares from the other cells of their row."""
    incomplete = np.flatnonzero(np.isnan(joined).any(axis=1))
    for places, missing in by_pattern(np.isnan(joined[incomplete])):
        rows, known = incomplete[places], ~missing
        regularised = covariance[np.ix_(known, known)] + IMPUTATION_RIDGE * np.eye(known.sum())
        regression = np.linalg.solve(regularised, covariance[np.ix_(known, missing)])
        joined[np.ix_(rows, missing)] = joined[np.ix_(rows, known)] @ regression
    return joined
