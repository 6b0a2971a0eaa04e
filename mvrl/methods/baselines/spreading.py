"""The baseline that uses the unlabelled rows."""

import numpy as np

from mvrl.graph.diffusion import neighbour_weights
from mvrl.methods.fusion.blend import calibrate
from mvrl.methods.fusion.folds import Folds
from mvrl.methods.fusion.method import LandmarkMethod
from mvrl.methods.fusion.sample import Sample
from mvrl.methods.fusion.spread import spread

NEIGHBOURS = (10, 5, 30)  # the first of each wins where no row can be held out
ALPHAS = (0.9, 0.5, 0.98)
PRIOR_WEIGHTS = (1.0, 0.5, 0.0)  # below 1, large classes lose the head start of having more labels


class Spreading(LandmarkMethod, stored_as="Spreading"):
    """Label spreading (Zhou et al. 2004) over the nearest neighbours in the mean of the views' kernels.

    Parameters
    ----------
    scale : {"auto", "standard", "unit", "tfidf", "none"}
        How each view is scaled.
    random_state : int or None
        Seeds the inner folds and the choice of landmarks.
    task : {"classification", "regression", "survival"}

    Attributes
    ----------
    k_ : int
        The number of neighbours that predicts held-out labels best.
    alpha_ : float
        Likewise the reach, from 0 to 1.

    Examples
    --------
    >>> rng, y = np.random.default_rng(0), np.arange(100) % 2
    >>> views = [rng.normal(size=(100, 5)), rng.normal(3 * y[:, None], size=(100, 5))]
    >>> model = Spreading().fit(views, np.where(np.arange(100) < 10, y, -1))
    >>> bool((model.transduction_ == y).mean() > 0.95)
    True
    """

    def __init__(self, scale: str = "auto", random_state: int | None = 0, task: str = "classification") -> None:
        self.scale = scale
        self.random_state = random_state
        self.task = task

    def _learn(self, kernels: list[np.ndarray], sample: Sample, folds: Folds) -> np.ndarray:
        best = -np.inf
        for k, diffusion in zip(NEIGHBOURS, sample.graphs(self.kernels_, kernels, NEIGHBOURS)):
            for alpha in ALPHAS:
                field, excess = spread(diffusion, folds, alpha)
                for weight in PRIOR_WEIGHTS:
                    intercept = weight * folds.shares
                    if (merit := folds.merit(excess + intercept)) > best:
                        best, chosen = merit, (k, alpha, field, intercept, excess + intercept)
        self.k_, self.alpha_, field, intercept, scores = chosen
        factor, shift = calibrate(scores, folds)
        self.field_, self.intercept_ = factor * folds.model(field), factor * folds.model(intercept) + shift
        return factor * folds.model(scores) + shift

    def _outputs(self, kernels: list[np.ndarray], present: np.ndarray) -> np.ndarray:
        return neighbour_weights(self.kernels_.nearness(kernels, present), self.k_) @ self.field_ + self.intercept_
