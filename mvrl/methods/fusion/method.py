"""What AdaptiveFusion and the baselines have in common."""

from functools import partial
from typing import ClassVar

import numpy as np

from mvrl.core.checks import check_count
from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.linalg.kernels import Kernels
from mvrl.methods.base import MultiViewMethod
from mvrl.methods.baselines.landmarks import Sample
from mvrl.methods.folds import Folds
from mvrl.tasks.response import Response


class LandmarkMethod(MultiViewMethod):
    """Trains on a bounded sample of rows, through their kernels with landmarks. Other rows count as new ones.

    A subclass writes `_learn` and `_outputs`. Both get one matrix a view, of rows x landmarks, and return for each row
    a logit a class or one target, followed by whatever else the subclass computes from the same kernels.
    """

    min_views: ClassVar[int] = 1

    random_state: int | None = 0
    response_: Response

    def check_settings(self) -> None:
        super().check_settings()
        check_count("random_state", self.random_state, minimum=0, optional=True)

    def _learn(self, kernels: list[np.ndarray], sample: Sample, folds: Folds) -> np.ndarray:
        raise NotImplementedError

    def _outputs(self, kernels: list[np.ndarray], present: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _fit(self, views: Views, labels: Labels) -> np.ndarray:
        scores = self._fitted_outputs(views, labels)
        return self.response_(scores)

    def _predict(self, views: Views) -> np.ndarray:
        return self.response_(self._new_outputs(views))

    def _fitted_outputs(self, views: Views, labels: Labels) -> np.ndarray:
        rng = np.random.default_rng(self.random_state)
        sample = Sample.draw(views, labels, rng)
        fit = partial(Kernels.fit, sample.views, sample.n_landmarks)
        self.kernels_, kernels = sample.shared("kernels", fit)
        folds = Folds.draw(sample.labels, rng)
        self.response_ = folds.response
        outputs = self._learn(kernels, sample, folds)
        del kernels
        return sample.extend(outputs, views, self._new_outputs)

    def _new_outputs(self, views: Views) -> np.ndarray:
        return np.vstack([self._outputs(self.kernels_(part), part.present) for part in self.kernels_.in_blocks(views)])
