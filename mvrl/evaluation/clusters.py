"""What to make of clusters that were found without labels: their markers, their typical rows, and their worth."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

from mvrl.data.multiview import MultiViewData
from mvrl.evaluation.importance import associate_views, feature_importance, feature_names, importance_of, sample_rows
from mvrl.evaluation.one_cloud import beats_one_cloud
from mvrl.evaluation.repeats import look_repeated
from mvrl.evaluation.shared import shared_components
from mvrl.methods.adaptive.spectral import SpectralFusion
from mvrl.tasks.task import Contrast

MARKERS = 4
MAX_ROWS = 2_000


@dataclass(frozen=True)
class Clustering:
    """What a study with no labels finds.

    Attributes
    ----------
    labels : ndarray
        Each row's cluster, counted from 0.
    points : ndarray
        The embedding in which they were found.
    suggested, distinct, repeated : bool
        The number of clusters was not given; they beat one normal cloud; rows look like repeats, and have no groups.
    features, markers, shared : DataFrame
        From `feature_importance`, `cluster_markers` and `shared_components`.
    """

    labels: np.ndarray
    points: np.ndarray
    suggested: bool
    distinct: bool
    repeated: bool
    features: pd.DataFrame
    markers: pd.DataFrame
    shared: pd.DataFrame

    @classmethod
    def of(cls, data: MultiViewData, model: SpectralFusion, seed: int) -> "Clustering":
        """`model` was fitted on `data`."""
        distinct = beats_one_cloud(data, model.n_clusters_, seed)
        names = [f"cluster {number + 1}" for number in range(model.n_clusters_)]
        features = feature_importance(
            replace(data, y=model.labels_, classes=names, task="classification"), seed, MAX_ROWS
        )
        features["reliable"] &= distinct  # any cut through one cloud follows some features
        return cls(
            labels=model.labels_,
            points=np.fmax.reduce(model.embeddings_),  # the views' copies differ only in their NaN
            suggested=model.n_clusters is None,
            distinct=distinct,
            repeated=data.groups is None and look_repeated(data.views),
            features=features,
            markers=cluster_markers(data, model.labels_, seed),
            shared=shared_components(data, seed),
        )

    def typical_rows(self, count: int) -> np.ndarray:
        """About `count` rows, each at the heart of a part of a cluster. Every cluster gets one before any gets two."""
        picks: list[tuple[int, int]] = []
        for number in np.unique(self.labels):
            members = np.flatnonzero(self.labels == number)
            share = max(1, round(count * len(members) / len(self.labels)))
            members = sample_rows(members, 0, MAX_ROWS)
            points = self.points[members]
            n_parts = min(share, len(np.unique(points.round(4), axis=0)))
            distances = KMeans(n_parts, n_init=1, random_state=0).fit_transform(points)
            picks += enumerate(np.unique(members[distances.argmin(axis=0)]))
        return np.array([row for _, row in sorted(picks, key=lambda pick: pick[0])])


def cluster_markers(data: MultiViewData, clusters: np.ndarray, seed: int = 0) -> pd.DataFrame:
    """For each cluster, up to four features that are most clearly "higher" in it, and four "lower".

    The columns are `cluster view feature importance direction`. A marker must beat the best that chance would give.
    """
    rows, names = sample_rows(np.arange(len(clusters)), seed, MAX_ROWS), feature_names(data)
    numbers = np.unique(clusters)
    contrasts = [Contrast(clusters[rows] == number, "") for number in numbers]
    rising = np.hstack([view.z[0] for view in associate_views(data, rows, contrasts, n_shuffles=0, seed=seed)])
    by_chance = np.sqrt(2 * np.log(2 * len(names)))  # about the largest of so many normal values
    parts = []
    for number, z in zip(numbers, rising):
        for direction, strengths in (("higher", z), ("lower", -z)):
            best = np.argsort(-strengths, kind="stable")[: min(MARKERS, (strengths > by_chance).sum())]
            parts.append(names.iloc[best].assign(importance=importance_of(z[best], len(rows)), direction=direction))
            parts[-1].insert(0, "cluster", number)
    return pd.concat(parts, ignore_index=True)
