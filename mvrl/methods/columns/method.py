"""What the baselines that look at single columns have in common."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from mvrl.core.checks import check_count
from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.methods.base import MultiViewMethod
from mvrl.methods.baselines.landmarks import MAX_ROWS, by_priority
from mvrl.tasks.response import Response


class ColumnMethod(MultiViewMethod):
    """Trains on the labelled rows alone, or on a bounded sample of them. A subclass writes `_learn`."""

    winsorise = True
    learns_from_unlabelled: ClassVar[bool] = False
    min_views: ClassVar[int] = 1

    model_: Callable[[Views], np.ndarray]
    factor_: float = 1.0
    intercept_: np.ndarray | float = 0.0
    response_: Response

    def __init__(self, scale: str = "auto", random_state: int | None = 0, task: str = "classification") -> None:
        self.scale = scale
        self.random_state = random_state
        self.task = task

    def check_settings(self) -> None:
        super().check_settings()
        check_count("random_state", self.random_state, minimum=0, optional=True)

    def _learn(self, views: Views, labels: Labels, rng: np.random.Generator) -> None:
        raise NotImplementedError

    def _fit(self, views: Views, labels: Labels) -> np.ndarray:
        rng, rows = np.random.default_rng(self.random_state), np.flatnonzero(labels.known)
        if len(rows) > MAX_ROWS:
            queue = by_priority(views, labels, rng)
            rows = queue[labels.known[queue]][:MAX_ROWS]
        self._learn(views.take(rows), labels.take(rows), rng)
        return self._predict(views)

    def _predict(self, views: Views) -> np.ndarray:
        return self.response_(self.factor_ * self.model_(views) + self.intercept_)
