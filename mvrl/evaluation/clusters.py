"""A study without labels: the clusters' significance and markers, and what the views share."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd
import scipy.linalg as la
from scipy.stats import rankdata, special_ortho_group
from sklearn.cluster import KMeans

from mvrl.core.checks import NotApplicable
from mvrl.core.matrices import Matrix, dense
from mvrl.data.labels import group_numbers
from mvrl.data.multiview import MultiViewData
from mvrl.data.splits import Shuffles, draw_rows
from mvrl.data.views import presence, present_rows
from mvrl.evaluation.confounders import confounders_of
from mvrl.evaluation.importance import associate_views, feature_importance, feature_names, importance_of, sample_rows
from mvrl.evaluation.repeats import near_copy_groups
from mvrl.linalg.correlations import TIE, unit_about_mean
from mvrl.methods.adaptive.spectral import SpectralFusion
from mvrl.methods.cca.linear import CCA
from mvrl.preprocessing.preprocessor import Preprocessor

MARKERS = 4
MAX_ROWS = 2_000

NULL_ROWS = 300
MIN_NULL_ROWS = 10
N_NULL_DRAWS = 39

MAX_VIEWS = 10
MAX_CCA_ROWS = 1_500
MIN_HALF = 6
N_FEATURES = 4
N_SHUFFLES = 1_999
FALSE_ALARMS = 0.05  # over all pairs together
SHARED_COLUMNS = ["view", "other_view", "correlation", "reliable", "features", "other_features"]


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
    confounders : list of str
        The covariates that the clusters go with, and "missing views" if they go with those.
    features, markers, shared : DataFrame
        From `feature_importance`, `cluster_markers` and `shared_components`.
    """

    labels: np.ndarray
    points: np.ndarray
    suggested: bool
    distinct: bool
    repeated: bool
    confounders: list[str]
    features: pd.DataFrame
    markers: pd.DataFrame
    shared: pd.DataFrame

    @classmethod
    def of(cls, data: MultiViewData, model: SpectralFusion, seed: int) -> "Clustering":
        """`model` was fitted on `data`."""
        distinct = clusters_are_significant(data, model.n_clusters_, seed)
        names = [f"cluster {number + 1}" for number in range(model.n_clusters_)]
        clustered = replace(data, y=model.labels_, classes=names, task="classification")
        features = feature_importance(clustered, seed, MAX_ROWS, confounders=())
        related = [each for each, is_related in confounders_of(clustered) if is_related] if distinct else []
        features["reliable"] &= distinct  # any cut through one cloud follows some features
        return cls(
            labels=model.labels_,
            points=np.fmax.reduce(model.embeddings_),  # the views' copies differ only in their NaN
            suggested=model.n_clusters is None,
            distinct=distinct,
            repeated=data.groups is None and near_copy_groups(data) is not None,
            confounders=[each.name for each in related if each.kind != "row order"],  # files are often sorted by kind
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
    targets = (clusters[rows, None] == numbers).astype(float)
    rising = np.hstack([view.z[0] for view in associate_views(data, rows, targets, n_shuffles=0, seed=seed)])
    by_chance = np.sqrt(2 * np.log(2 * len(names)))  # about the largest of so many normal values
    parts = []
    for number, z in zip(numbers, rising):
        for direction, strengths in (("higher", z), ("lower", -z)):
            best = np.argsort(-strengths, kind="stable")[: min(MARKERS, (strengths > by_chance).sum())]
            parts.append(names.iloc[best].assign(importance=importance_of(z[best], len(rows)), direction=direction))
            parts[-1].insert(0, "cluster", number)
    return pd.concat(parts, ignore_index=True)


def clusters_are_significant(data: MultiViewData, n_clusters: int, seed: int = 0) -> bool:
    """Whether the rows split into this many clusters more cleanly than each of 39 normal clouds of the same shape.

    Clustering cuts anything into pieces, so False means that the pieces may be arbitrary. The clouds are random
    rotations of up to 300 rows, one from each group, which keep every covariance (Langsrud 2005).
    """
    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(len(data.ids))
    firsts = np.unique(group_numbers(data.groups, len(shuffled))[shuffled], return_index=True)[1]
    rows = sample_rows(shuffled[firsts], seed, NULL_ROWS)
    names = [name for name, view in data.raw.items() if view.present[rows].sum() >= MIN_NULL_ROWS]
    if not names:
        return False
    scaled = Preprocessor.fit_transform(data.select(names).take(rows), dtype=np.float64)[1]
    views = list(map(_coordinates, scaled.matrices, scaled.present.T))
    present = presence(views)
    views, present = [view[present.any(axis=1)] for view in views], present[present.any(axis=1)]
    if not 2 <= n_clusters < len(present):
        return False
    pattern_of = np.unique(present, axis=0, return_inverse=True)[1]
    observed = _separation(views, n_clusters)
    return all(_separation(_rotated(views, pattern_of, rng), n_clusters) < observed for _ in range(N_NULL_DRAWS))


def _coordinates(scaled: Matrix, present: np.ndarray) -> np.ndarray:
    """The scaled rows, at their true distances in no more columns than there are rows."""
    values, vectors = la.eigh(dense(scaled @ scaled.T))
    coordinates = (vectors * np.sqrt(np.maximum(values, 0)))[:, -scaled.shape[1] :]
    return np.where(present[:, None], coordinates, np.nan)


def _rotated(views: list[np.ndarray], pattern_of: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Mix the rows that have the same views, and keep their mean."""
    rotated = [view.copy() for view in views]
    for pattern in np.flatnonzero(np.bincount(pattern_of) > 2):
        rows = np.flatnonzero(pattern_of == pattern)
        about_mean = la.helmert(len(rows))
        mixing = about_mean.T @ special_ortho_group.rvs(len(rows) - 1, random_state=rng) @ about_mean + 1 / len(rows)
        for view in rotated:
            view[rows] = mixing @ view[rows]
    return rotated


def _separation(views: list[np.ndarray], n_clusters: int) -> float:
    """The nearer that these eigenvalues are to one, the less a random walk leaves its cluster."""
    return float(SpectralFusion(n_clusters, n_components=1, scale="none").fit(views).eigenvalues_.sum())


def shared_components(data: MultiViewData, seed: int = 0) -> pd.DataFrame:
    """The first canonical component of each pair of the first ten views, with the columns in `SHARED_COLUMNS`.

    CCA is fitted on half of the rows or groups. `correlation` is the rank correlation in the other half, and `reliable`
    says that it beats shuffles of that half. `features` and `other_features` list the names with the largest loadings.
    A pair with too few rows in common is left out.
    """
    views = data.views[:MAX_VIEWS]
    present = [present_rows(view) for view in views]
    names = np.split(feature_names(data)["feature"].to_numpy(), np.cumsum([view.shape[1] for view in views]))
    pairs, records = list(combinations(range(len(views)), 2)), []
    for a, b in pairs:
        rows = sample_rows(np.flatnonzero(present[a] & present[b]), seed, MAX_CCA_ROWS)
        groups = None if data.groups is None else data.groups[rows]
        if len(rows) < 2 * MIN_HALF or not (tested := _held_out([views[a][rows], views[b][rows]], groups, seed)):
            continue
        model, correlation, p_value = tested
        leading = [_leading(names[v], loadings[:, 0]) for v, loadings in zip((a, b), model.loadings_)]
        reliable = p_value <= FALSE_ALARMS / len(pairs)
        records.append((data.view_names[a], data.view_names[b], correlation, reliable, *leading))
    return pd.DataFrame(records, columns=SHARED_COLUMNS).astype({"correlation": float, "reliable": bool})


def _held_out(views: list[Matrix], groups: np.ndarray | None, seed: int) -> tuple[CCA, float, float] | None:
    rng, n_rows = np.random.default_rng(seed), views[0].shape[0]
    held = np.isin(np.arange(n_rows), draw_rows(n_rows, n_rows // 2, rng, groups))
    if held.sum() < MIN_HALF:
        return None
    try:
        model = CCA(n_components=1).fit([view[~held] for view in views])
    except NotApplicable:  # a view is constant in these rows
        return None
    variates = model.transform([view[held] for view in views])
    first, second = (unit_about_mean(rankdata(each, axis=0)) for each in variates)
    correlation = float((first * second).sum())
    shuffles = Shuffles.draw(second, N_SHUFFLES, rng, None if groups is None else groups[held])
    by_chance = (first * shuffles(second)).sum(axis=(1, 2))
    return model, correlation, (1 + (by_chance >= correlation - TIE).sum()) / (1 + N_SHUFFLES)


def _leading(names: np.ndarray, loadings: np.ndarray) -> list[str]:
    return names[np.argsort(-np.abs(loadings), kind="stable")[:N_FEATURES]].tolist()
