"""The baseline that trusts all views alike."""

import numpy as np

from mvrl.methods.fusion.classifier import RidgeClassifier
from mvrl.methods.fusion.folds import Folds
from mvrl.methods.fusion.method import LandmarkMethod
from mvrl.methods.fusion.sample import Sample


class Concatenation(LandmarkMethod, stored_as="Concatenation"):
    """Kernel ridge on the mean of the views' kernels, which is ridge on their feature maps side by side.

    Parameters
    ----------
    scale : {"auto", "standard", "unit", "tfidf", "none"}
        How each view is scaled.
    random_state : int or None
        Seeds the inner folds and the choice of landmarks.
    task : {"classification", "regression", "survival"}

    Attributes
    ----------
    classifier_ : RidgeClassifier
        The coefficients on the landmarks, with the ridge that predicts held-out labels best.

    Examples
    --------
    >>> rng, y = np.random.default_rng(0), np.arange(100) % 2
    >>> views = [rng.normal(size=(100, 5)), rng.normal(3 * y[:, None], size=(100, 5))]
    >>> Concatenation().fit(views, np.where(np.arange(100) < 20, y, -1)).score(views, y)
    1.0
    """

    def __init__(self, scale: str = "auto", random_state: int | None = 0, task: str = "classification") -> None:
        self.scale = scale
        self.random_state = random_state
        self.task = task

    def _learn(self, kernels: list[np.ndarray], sample: Sample, folds: Folds) -> np.ndarray:
        joint = sample.joint_kernel(self.kernels_, kernels)
        self.classifier_ = RidgeClassifier.fit(joint, folds)
        return self.classifier_.logits(joint)

    def _outputs(self, kernels: list[np.ndarray], present: np.ndarray) -> np.ndarray:
        return self.classifier_.logits(self.kernels_.mix(kernels, present))
