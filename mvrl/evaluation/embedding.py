"""Measures of an embedding: a linear probe, the agreement of its clusters with the classes, and t-SNE."""

import warnings

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.cluster import adjusted_rand_score, contingency_matrix, normalized_mutual_info_score
from sklearn.svm import SVC

from mvrl.data.splits import Split
from mvrl.methods.classifier import impute

STRENGTHS = (0.1, 1, 0.01, 10, 0.001)  # the first of equally good values wins, and the middle of the grid is the safest
MAX_STEPS = 1_000_000  # rounding can keep libsvm circling for ever among duplicate rows and far outliers

TSNE_ITERATIONS = 400


def probe_predictions(
    embedding: np.ndarray, visible_y: np.ndarray, split: Split, fitted: np.ndarray | None = None
) -> np.ndarray:
    """Train on the labelled rows, choose C on the validation rows, and predict every row.

    Embeddings are standardised first, on the `fitted` rows or on all: a softmax's spread can be too small for the grid
    of C. Without validation rows C is 0.1.
    A row without an embedding gets the commonest training label.
    """
    embedded = ~np.isnan(embedding).any(axis=1)
    train, validation = (rows[embedded[rows]] for rows in (split.train, split.validation))
    predictions = np.full(len(embedding), np.bincount(visible_y[split.train]).argmax())
    if len(np.unique(visible_y[train])) < 2:
        return predictions
    known = embedding[embedded if fitted is None else embedded & fitted].astype(float)
    features = (embedding - known.mean(axis=0)) / np.where(known.std(axis=0) > 0, known.std(axis=0), 1)
    strengths = STRENGTHS if len(validation) else STRENGTHS[:1]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        models = [
            SVC(kernel="linear", C=c, max_iter=MAX_STEPS).fit(features[train], visible_y[train]) for c in strengths
        ]
    best = max(models, key=lambda model: (_vote(model, features[validation]) == visible_y[validation]).sum())
    predictions[embedded] = _vote(best, features[embedded])
    return predictions


def _vote(model: SVC, features: np.ndarray) -> np.ndarray:
    """What `model.predict` returns, from the pairs' weights instead of from every support vector."""
    n_classes = len(model.classes_)
    votes = np.zeros((n_classes, len(features)), np.int32)
    sign = -1 if n_classes == 2 else 1  # scikit-learn flips libsvm's sign for two classes
    for first, second, weights, bias in zip(*np.triu_indices(n_classes, 1), model.coef_, model.intercept_):
        wins = sign * (features @ weights + bias) > 0
        votes[first] += wins
        votes[second] += ~wins
    return model.classes_[votes.argmax(axis=0)]


def clustering_scores(embedding: np.ndarray, y: np.ndarray, seed: int) -> dict[str, float]:
    """Purity and NMI of k-means with a cluster a class, over the rows that have an embedding."""
    embedded = ~np.isnan(embedding).any(axis=1)
    if not embedded.any():
        return {}
    y = y[embedded]
    clusters = k_means(embedding[embedded], len(np.unique(y)), seed)
    purity = contingency_matrix(y, clusters).max(axis=0).sum() / len(y)
    return {"purity": float(purity), "nmi": float(normalized_mutual_info_score(y, clusters))}


def agreement(y: np.ndarray, clusters: np.ndarray) -> dict[str, float]:
    """Accuracy under the best one-to-one pairing of clusters with classes, NMI and the adjusted Rand index.

    >>> agreement(np.array([0, 0, 1, 1]), np.array([7, 7, 2, 2]))
    {'cluster_accuracy': 1.0, 'cluster_nmi': 1.0, 'ari': 1.0}
    """
    counts = contingency_matrix(y, clusters)
    return {
        "cluster_accuracy": float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(y)),
        "cluster_nmi": float(normalized_mutual_info_score(y, clusters)),
        "ari": float(adjusted_rand_score(y, clusters)),
    }


def joint_embedding(embeddings: list[np.ndarray]) -> np.ndarray:
    """The views' embeddings side by side, each of the same spread.

    A view that a row lacks is estimated from its others, or the rows would cluster by the views that they have.
    """
    centred = [part - np.nanmean(part, axis=0) for part in embeddings if not np.isnan(part).all()]
    joined = np.hstack([part / (np.sqrt(np.nanmean(np.square(part))) or 1) for part in centred], dtype=float)
    filled = np.nan_to_num(joined)
    return impute(joined, filled.T @ filled / len(filled))


def k_means(points: np.ndarray, n_clusters: int, seed: int) -> np.ndarray:
    """The best of ten restarts."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # fewer distinct points than clusters
        return np.asarray(KMeans(n_clusters, n_init=10, random_state=seed).fit_predict(points))


def tsne(points: np.ndarray) -> np.ndarray:
    """A quick, seeded t-SNE of five rows or more."""
    from sklearn.manifold import TSNE

    # A random start also serves an embedding that is one-dimensional or has collapsed to a point, as PCA would not.
    perplexity = min(30, (len(points) - 1) / 3)
    model = TSNE(perplexity=perplexity, init="random", max_iter=TSNE_ITERATIONS, angle=0.8, random_state=0)
    padded = np.pad(np.nan_to_num(points).astype(np.float32), ((0, 0), (0, 1)))
    return model.fit_transform(padded)
