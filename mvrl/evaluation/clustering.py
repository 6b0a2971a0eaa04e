"""How well k-means on an embedding recovers the classes."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.cluster import contingency_matrix, normalized_mutual_info_score


def clustering_scores(embedding: np.ndarray, y: np.ndarray, seed: int) -> dict[str, float]:
    """Purity and NMI with a cluster a class and ten restarts, over the rows that have an embedding."""
    embedded = ~np.isnan(embedding).any(axis=1)
    if not embedded.any():
        return {}
    y = y[embedded]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct points than clusters
        clusters = KMeans(len(np.unique(y)), n_init=10, random_state=seed).fit_predict(embedding[embedded])
    purity = contingency_matrix(y, clusters).max(axis=0).sum() / len(y)
    return {"purity": float(purity), "nmi": float(normalized_mutual_info_score(y, clusters))}
