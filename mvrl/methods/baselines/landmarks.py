"""The bounded sample of rows that a method trains on, and the few among them that every row is compared with."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, cached_property
from typing import TypeVar

import numpy as np

from mvrl.core.cache import fingerprint, shared
from mvrl.core.memory import require_memory
from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.graph.diffusion import Diffusion, EdgeDiffusion
from mvrl.linalg.kernels import Kernels
from mvrl.methods.folds import N_FOLDS, Folds

T = TypeVar("T")

MAX_LANDMARKS = 4000
MAX_ROWS = 20_000
MAX_TRAIN_ROWS = 15_000
MAX_VALIDATION_ROWS = 2000
RESERVED_PER_VIEW = 100  # landmarks kept for each view, however few rows have it

_study_codes: ContextVar[np.ndarray | None] = ContextVar("study_codes", default=None)


@contextmanager
def one_sample(codes: np.ndarray) -> Iterator[None]:
    """Within, a fit that hides some of the labels takes the rows that a fit on all of them does, so they share work.

    `codes` are the strata of all rows. They decide which rows are taken, and nothing else.
    """
    token = _study_codes.set(codes)
    try:
        yield
    finally:
        _study_codes.reset(token)


class KernelSample:
    """The `views` and `labels` of the `rows` that a kernel method trains on. The first `n_landmarks` are the landmarks.

    Small data is taken whole. Otherwise labelled rows come first, then random ones, and the rest count as new rows.
    `values` holds each of the `kernels` as a matrix of these rows x landmarks. `stored_order` is the order in which a
    model keeps the landmarks, and whatever it has for each. It hides their places.
    """

    def __init__(self, views: Views, labels: Labels, random_state: int | None, only_landmarks: bool = False) -> None:
        self._rng = np.random.default_rng(random_state)
        codes, whole = _study_codes.get(), views.n_rows <= MAX_LANDMARKS
        in_study = codes is not None and len(codes) == views.n_rows and bool((codes[labels.known] >= 0).all())
        favoured = replace(labels, codes=codes) if codes is not None and in_study else labels
        queue = np.arange(views.n_rows) if whole else by_priority(views, favoured, self._rng)
        self.rows = queue[: MAX_LANDMARKS if only_landmarks else MAX_ROWS]
        self.n_landmarks, n_views = min(len(self.rows), MAX_LANDMARKS), len(views.matrices)
        columns = self.n_landmarks * (2 * n_views + 2) + 12 * labels.n_classes * (n_views + 6)
        require_memory(
            4 * (len(self.rows) + self.n_landmarks) * columns,
            f"Learning {labels.n_classes} classes from {n_views} views",
            "Join related views, or merge rare classes.",
        )
        self.views, self.labels = views.take(self.rows), labels.take(self.rows)
        self._edges = views.graphs
        recurs = (whole or in_study) and not only_landmarks  # other fits take the same rows, so they can share work
        self._key = fingerprint((self.views, self.n_landmarks)) if recurs else None
        self.kernels, self.values = self.shared("kernels", lambda: Kernels.fit(self.views, self.n_landmarks))
        self.stored_order = self.shared("stored order", self.views.take(slice(self.n_landmarks)).anonymous_order)

    @cached_property
    def joint(self) -> np.ndarray:
        """The values of the views' mean kernel."""
        return self.shared("joint kernel", lambda: self.kernels.mix(self.values, self.views.present))

    @cached_property
    def given_graphs(self) -> dict[int, EdgeDiffusion]:
        """For each view that is a graph, diffusion over its edges as they are."""
        return {view: EdgeDiffusion(edges, self.rows) for view, edges in self._edges.items()}

    def draw_folds(self, most: int = N_FOLDS) -> Folds:
        return Folds.draw(self.labels, self._rng, most, self.views.present)

    def shared(self, name: str, compute: Callable[[], T]) -> T:
        """Work that depends on these rows' views alone, done once for all the fits of a study or a sweep."""
        return shared((name, self._key), compute) if self._key else compute()

    def graphs(self, sizes: Sequence[int], weights: np.ndarray) -> list[Diffusion]:
        """The graph of the joint kernel, with these `weights` of the views, for each number of neighbours."""
        nearness = cache(lambda: self.kernels.nearness(self.values, self.views.present, weights))

        def graph(k: int) -> Diffusion:
            return self.shared(f"graph of {k} by {weights.tolist()}", lambda: Diffusion(nearness(), k))

        return list(map(graph, sizes))

    def extend(self, known: np.ndarray, views: Views, predict: Callable[[Views], np.ndarray]) -> np.ndarray:
        """Spread results for the sample over all rows, treating the others as new rows."""
        result = np.empty((views.n_rows, known.shape[1]), known.dtype)
        result[self.rows] = known
        others = np.setdiff1d(np.arange(views.n_rows), self.rows)
        for start in range(0, len(others), MAX_ROWS):
            rows = others[start : start + MAX_ROWS]
            result[rows] = predict(views.take(rows))
        return result


def labelled_sample(views: Views, labels: Labels, rng: np.random.Generator) -> tuple[Views, Labels]:
    """The labelled rows, or a bounded sample of them, for a method that learns nothing from the others."""
    rows = np.flatnonzero(labels.known)
    if len(rows) > MAX_ROWS:
        queue = by_priority(views, labels, rng)
        rows = queue[labels.known[queue]][:MAX_ROWS]
    return views.take(rows), labels.take(rows)


def by_priority(views: Views, labels: Labels, rng: np.random.Generator) -> np.ndarray:
    """All rows: one of each class, some of each view, the labelled ones, then the rest."""
    shuffled = rng.permutation(views.n_rows)
    train = shuffled[labels.train[shuffled]]
    queue = np.concatenate(
        [
            train[np.unique(labels.codes[train], return_index=True)[1]],
            *(shuffled[present[shuffled]][:RESERVED_PER_VIEW] for present in views.present.T),
            train[:MAX_TRAIN_ROWS],
            shuffled[labels.validation[shuffled]][:MAX_VALIDATION_ROWS],
            shuffled,
        ]
    )
    return queue[np.sort(np.unique(queue, return_index=True)[1])]
