"""The baseline that does not combine views."""

import numpy as np

from mvrl.methods.fusion.classifier import RidgeClassifier
from mvrl.methods.fusion.folds import Folds
from mvrl.methods.fusion.method import LandmarkMethod
from mvrl.methods.fusion.sample import Sample


class BestView(LandmarkMethod, stored_as="BestView"):
    """Kernel ridge on the one view that predicts held-out labels best.

    A row is predicted from the best of the views that it has.

    Parameters
    ----------
    scale : {"auto", "standard", "unit", "tfidf", "none"}
        How each view is scaled.
    random_state : int or None
        Seeds the inner folds and the choice of landmarks.
    task : {"classification", "regression", "survival"}

    Attributes
    ----------
    ranking_ : ndarray
        The views from best to worst, counted from 0.

    Examples
    --------
    >>> rng, y = np.random.default_rng(0), np.arange(100) % 2
    >>> views = [rng.normal(size=(100, 5)), rng.normal(3 * y[:, None], size=(100, 5))]
    >>> BestView().fit(views, y).ranking_
    array([1, 0])
    """

    def __init__(self, scale: str = "auto", random_state: int | None = 0, task: str = "classification") -> None:
        self.scale = scale
        self.random_state = random_state
        self.task = task

    def _learn(self, kernels: list[np.ndarray], sample: Sample, folds: Folds) -> np.ndarray:
        self.classifiers_ = [RidgeClassifier.fit(kernel, folds) for kernel in kernels]
        self.ranking_ = np.argsort([-classifier.merit for classifier in self.classifiers_], kind="stable")
        return self._outputs(kernels, sample.views.present)

    def _outputs(self, kernels: list[np.ndarray], present: np.ndarray) -> np.ndarray:
        chosen = self.ranking_[present[:, self.ranking_].argmax(axis=1)]
        logits = np.empty((len(present), len(self.classifiers_[0].intercept)), np.float32)
        for v in np.unique(chosen):
            logits[chosen == v] = self.classifiers_[v].logits(kernels[v])[chosen == v]
        return logits
