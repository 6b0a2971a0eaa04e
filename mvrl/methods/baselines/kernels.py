"""The baselines that compare whole rows: kernel ridge on one view or on all, and label spreading."""

from dataclasses import dataclass

import numpy as np

from mvrl.core.storable import storable
from mvrl.graph.diffusion import PRIOR_MASS, Diffusion, neighbour_weights
from mvrl.linalg.ridge import KernelRidge, scores_of
from mvrl.methods.baselines.landmarks import Sample
from mvrl.methods.folds import Folds
from mvrl.methods.fusion.blend import calibrate
from mvrl.methods.fusion.method import LandmarkMethod

RIDGES = (0.1, 0.01, 1.0, 10.0)  # the first of each wins where no row can be held out
FURTHER_RIDGES = (0.3, 3.0, 0.03, 0.001)  # for values, whose error is more sensitive to the ridge than a class is
PRIOR_WEIGHTS = (0.25, 0.0, 0.1, 0.5, 1.0)  # few labels give small scores, which the full class shares would swamp

NEIGHBOURS = (10, 5, 30)  # the first of each wins where no row can be held out
ALPHAS = (0.9, 0.5, 0.98)
SPREAD_PRIOR_WEIGHTS = (1.0, 0.5, 0.0)  # below 1, large classes lose the head start of having more labels


@storable("RidgeClassifier")
@dataclass(frozen=True)
class RidgeClassifier:
    """Least squares on the folds' targets, with the ridge, intercept and temperature that suit the held-out rows."""

    coefficients: np.ndarray
    intercept: np.ndarray
    merit: float

    @classmethod
    def fit(cls, kernel: np.ndarray, folds: Folds) -> "RidgeClassifier":
        ridges, prior_weights = (
            (RIDGES, PRIOR_WEIGHTS) if folds.response.categorical else (RIDGES + FURTHER_RIDGES, (1.0,))
        )
        solutions, shares = folds.regress(lambda rows: KernelRidge(kernel, rows), ridges), folds.shares
        fits = zip(solutions, np.hsplit(scores_of(kernel, np.hstack(solutions)), len(ridges)))
        options = [
            (solution, scores, weight * shares - origin)
            for solution, scores in fits
            for origin in (scores[folds.labelled].mean(axis=0), 0)
            for weight in prior_weights
        ]
        merits = [folds.merit(scores + intercept) for _, scores, intercept in options]
        solution, scores, intercept = options[np.argmax(merits)]
        factor, shift = calibrate(scores + intercept, folds)
        return cls(factor * folds.model(solution), factor * folds.model(intercept) + shift, max(merits))

    def logits(self, kernel: np.ndarray) -> np.ndarray:
        return kernel @ self.coefficients + self.intercept


def spread(graph: Diffusion, folds: Folds, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the targets that arrive, less the fold's own mean: at the landmarks, and for every row."""
    if folds.response.categorical:
        return graph.spread(folds.known(), folds.shares.reshape(-1, folds.n_outputs), alpha)
    mass = folds.trains.astype(np.float32)
    totals, arrived = np.hsplit(graph(np.hstack([mass * (folds.targets - folds.shares), mass]), alpha)[0], 2)
    means = totals / (np.abs(arrived) + PRIOR_MASS)
    excess = np.clip(means, folds.targets.min(), folds.targets.max())  # the iteration is inexact where little arrives
    return excess, graph.neighbours @ excess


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
                for weight in SPREAD_PRIOR_WEIGHTS:
                    intercept = weight * folds.shares
                    if (merit := folds.merit(excess + intercept)) > best:
                        best, chosen = merit, (k, alpha, field, intercept, excess + intercept)
        self.k_, self.alpha_, field, intercept, scores = chosen
        factor, shift = calibrate(scores, folds)
        self.field_, self.intercept_ = factor * folds.model(field), factor * folds.model(intercept) + shift
        return factor * folds.model(scores) + shift

    def _outputs(self, kernels: list[np.ndarray], present: np.ndarray) -> np.ndarray:
        return neighbour_weights(self.kernels_.nearness(kernels, present), self.k_) @ self.field_ + self.intercept_
