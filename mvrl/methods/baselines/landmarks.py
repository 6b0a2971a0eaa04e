"""The rows that a kernel method trains on, and the few among them that every row is compared with."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TypeVar

import numpy as np

from mvrl.core.cache import fingerprint, shared
from mvrl.core.memory import require_memory
from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.graph.diffusion import Diffusion
from mvrl.linalg.kernels import Kernels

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


@dataclass(frozen=True)
class Sample:
    """`views` and `labels` of the given `rows` of the data. The first `n_landmarks` are the landmarks."""

    rows: np.ndarray
    n_landmarks: int
    views: Views
    labels: Labels
    recurs: bool = False  # whether fits with other labels take the same rows

    @classmethod
    def draw(cls, views: Views, labels: Labels, rng: np.random.Generator) -> "Sample":
        """Small data is taken whole. Otherwise labelled rows come first, then random ones."""
        codes, whole = _study_codes.get(), views.n_rows <= MAX_LANDMARKS
        in_study = codes is not None and len(codes) == views.n_rows and bool((codes[labels.known] >= 0).all())
        favoured = replace(labels, codes=codes) if codes is not None and in_study else labels
        rows = np.arange(views.n_rows) if whole else by_priority(views, favoured, rng)[:MAX_ROWS]
        n_landmarks, n_views = min(len(rows), MAX_LANDMARKS), len(views.matrices)
        require_memory(
            4 * (len(rows) + n_landmarks) * (n_landmarks * (2 * n_views + 2) + 12 * labels.n_classes * (n_views + 6)),
            f"Learning {labels.n_classes} classes from {n_views} views",
            "Join related views, or merge rare classes.",
        )
        return cls(rows, n_landmarks, views.take(rows), labels.take(rows), whole or in_study)

    def shared(self, name: str, compute: Callable[[], T]) -> T:
        """Work that depends on these rows' views alone, done once for all the fits of a study or a sweep."""
        return shared((name, self._fingerprint), compute) if self.recurs else compute()

    def joint_kernel(self, kernels: Kernels, values: list[np.ndarray]) -> np.ndarray:
        return self.shared("joint kernel", lambda: kernels.mix(values, self.views.present))

    def graphs(self, kernels: Kernels, values: list[np.ndarray], sizes: Sequence[int]) -> list[Diffusion]:
        """The graph of the joint kernel for each number of neighbours."""
        nearness = cache(lambda: kernels.nearness(values, self.views.present))
        return [self.shared(f"graph of {k}", lambda k=k: Diffusion(nearness(), k)) for k in sizes]  # type: ignore[misc]

    @cached_property
    def _fingerprint(self) -> str:
        return fingerprint((self.views, self.n_landmarks))

    def extend(self, known: np.ndarray, views: Views, predict: Callable[[Views], np.ndarray]) -> np.ndarray:
        """Spread results for the sample over all rows, treating the others as new rows."""
        result = np.empty((views.n_rows, known.shape[1]), known.dtype)
        result[self.rows] = known
        others = np.setdiff1d(np.arange(views.n_rows), self.rows)
        for start in range(0, len(others), MAX_ROWS):
            rows = others[start : start + MAX_ROWS]
            result[rows] = predict(views.take(rows))
        return result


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
