"""The baselines that compare whole rows: kernel ridge on one view or on all, and label spreading."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

import numpy as np

from mvrl.core.storable import storable
from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.graph.diffusion import Diffusion, neighbour_weights, random_walk
from mvrl.linalg.regression import kernel_ridge, scores_of
from mvrl.methods.base import MultiViewMethod
from mvrl.methods.baselines.landmarks import KernelSample
from mvrl.methods.blending import calibrate
from mvrl.methods.declared import declare
from mvrl.methods.folds import Folds
from mvrl.methods.missingness import MissingnessOffset

# The first of each grid wins where no row can be held out.
CLASS_RIDGES = (0.1, 0.01, 1.0, 10.0)
VALUE_RIDGES = (*CLASS_RIDGES, 0.3, 3.0, 0.03, 0.001)  # a value's error is more sensitive to the ridge
RIDGE_PRIOR_WEIGHTS = (0.25, 0.0, 0.1, 0.5, 1.0)  # few labels give small scores, which whole priors would swamp
NEIGHBOURS = (10, 5, 30)
ALPHAS = (0.9, 0.5, 0.98)
SPREAD_PRIOR_WEIGHTS = (1.0, 0.5, 0.0)  # below 1, large classes lose the head start of having more labels
PRIOR_MASS = 1e-6  # a row that no label reaches gets the prior


@declare
class KernelBaseline(MultiViewMethod):
    """A subclass writes `_predict`, and `_learn`, which returns the scores of a bounded sample of the rows."""

    min_views = 1
    keeps_rows = True
    revision = 2

    scale: str = "auto"
    random_state: int | None = 0
    task: str = "classification"

    def _learn(self, sample: KernelSample, folds: Folds) -> np.ndarray:
        raise NotImplementedError

    def _fit(self, views: Views, labels: Labels) -> np.ndarray:
        sample = KernelSample(views, labels, self.random_state)
        folds = sample.draw_folds()
        self.kernels_, self.response_ = sample.kernels.take(sample.stored_order), folds.response
        return sample.extend(self.response_(self._learn(sample, folds)), views, self._predict)


@declare
class BestView(KernelBaseline, stored_as="BestView"):
    """Kernel ridge on the one view that predicts held-out labels best.

    A row is predicted from the best of the views that it has.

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

    def _learn(self, sample: KernelSample, folds: Folds) -> np.ndarray:
        models = [TunedKernelRidge.fit(kernel, folds) for kernel in sample.values]
        self.classifiers_ = [model.take(sample.stored_order) for model in models]
        self.ranking_ = np.argsort([-model.validation_score for model in models], kind="stable")
        return self._of_best(models, sample.values, sample.views.present)

    def _predict(self, views: Views) -> np.ndarray:
        return self.response_(self.kernels_.apply(partial(self._of_best, self.classifiers_), views))

    def _of_best(self, models: list["TunedKernelRidge"], values: list[np.ndarray], present: np.ndarray) -> np.ndarray:
        chosen = self.ranking_[present[:, self.ranking_].argmax(axis=1)]
        scores = np.empty((len(present), len(models[0].intercept)), np.float32)
        for v in np.unique(chosen):
            scores[chosen == v] = models[v](values[v], present)[chosen == v]
        return scores


@declare
class Concatenation(KernelBaseline, stored_as="Concatenation"):
    """Kernel ridge on the mean of the views' kernels, which is ridge on their feature maps side by side.

    Attributes
    ----------
    classifier_ : TunedKernelRidge
        The coefficients on the landmarks, with the ridge that predicts held-out labels best.

    Examples
    --------
    >>> rng, y = np.random.default_rng(0), np.arange(100) % 2
    >>> views = [rng.normal(size=(100, 5)), rng.normal(3 * y[:, None], size=(100, 5))]
    >>> Concatenation().fit(views, np.where(np.arange(100) < 20, y, -1)).score(views, y)
    1.0
    """

    def _learn(self, sample: KernelSample, folds: Folds) -> np.ndarray:
        model = TunedKernelRidge.fit(sample.joint, folds)
        self.classifier_ = model.take(sample.stored_order)
        return model(sample.joint, sample.views.present)

    def _predict(self, views: Views) -> np.ndarray:
        return self.response_(self.kernels_.apply(self._scores, views))

    def _scores(self, values: list[np.ndarray], present: np.ndarray) -> np.ndarray:
        return self.classifier_(self.kernels_.mix(values, present), present)


@declare
class Spreading(KernelBaseline, stored_as="Spreading"):
    """Label spreading (Zhou et al. 2004) over the nearest neighbours in the mean of the views' kernels.

    Where a view is a graph, it spreads over that graph's edges instead if held-out rows are then predicted better.

    Attributes
    ----------
    graph_view_ : int or None
        The view over whose edges the labels spread, counted from 0.
    k_ : int
        The number of neighbours that predicts held-out labels best, or 0 with a `graph_view_`.
    alpha_ : float
        Likewise how far the labels spread, from 0 to 1.

    Examples
    --------
    >>> rng, y = np.random.default_rng(0), np.arange(100) % 2
    >>> views = [rng.normal(size=(100, 5)), rng.normal(3 * y[:, None], size=(100, 5))]
    >>> model = Spreading().fit(views, np.where(np.arange(100) < 10, y, -1))
    >>> bool((model.transduction_ == y).mean() > 0.95)
    True
    """

    def _learn(self, sample: KernelSample, folds: Folds) -> np.ndarray:
        best = -np.inf
        self.view_weights_ = folds.missingness.graph_weights(len(sample.values))
        nearest = zip(NEIGHBOURS, sample.graphs(NEIGHBOURS, self.view_weights_))
        candidates = [(view, 0, graph) for view, graph in sample.given_graphs.items()]
        for (view, k, graph), alpha in product([*candidates, *((None, *pair) for pair in nearest)], ALPHAS):
            arrived, excess = spread_labels(graph, folds, alpha)
            for intercept in (weight * folds.means for weight in SPREAD_PRIOR_WEIGHTS):
                if (score := folds.validation_score(excess + intercept)) > best:
                    best, chosen = score, (view, k, alpha, arrived, excess, intercept)
        self.graph_view_, self.k_, self.alpha_, arrived, excess, intercept = chosen
        factor, self.intercept_, self.absence_ = calibrate(excess, intercept, folds)
        self.field_ = factor * folds.model(arrived[sample.stored_order] if self.graph_view_ is None else arrived)
        return factor * folds.model(excess) + self.intercept_ + self.absence_(sample.views.present)

    def _predict(self, views: Views) -> np.ndarray:
        if self.graph_view_ is None:
            excess = self.kernels_.apply(self._spread, views)
        else:
            excess = random_walk(views.graphs[self.graph_view_]) @ self.field_
        return self.response_(excess + self.intercept_ + self.absence_(views.present))

    def _spread(self, values: list[np.ndarray], present: np.ndarray) -> np.ndarray:
        return neighbour_weights(self.kernels_.nearness(values, present, self.view_weights_), self.k_) @ self.field_


@storable("RidgeClassifier")
@dataclass(frozen=True)
class TunedKernelRidge:
    """Least squares on the folds' targets, with the ridge, intercept and temperature that suit the held-out rows."""

    coefficients: np.ndarray
    intercept: np.ndarray
    validation_score: float
    absence: MissingnessOffset = field(default_factory=MissingnessOffset)

    @classmethod
    def fit(cls, kernel: np.ndarray, folds: Folds) -> "TunedKernelRidge":
        ridges, weights = (CLASS_RIDGES, RIDGE_PRIOR_WEIGHTS) if folds.response.categorical else (VALUE_RIDGES, (1.0,))
        solutions = np.dstack([kernel_ridge(kernel, rows, targets, ridges) for rows, targets in folds.training()])
        fits = zip(solutions, np.hsplit(scores_of(kernel, np.hstack(list(solutions))), len(ridges)))
        options = [
            (solution, scores, weight * folds.means - origin)
            for solution, scores in fits
            for origin in (scores[folds.labelled].mean(axis=0), 0)
            for weight in weights
        ]
        validation_scores = [folds.validation_score(scores + intercept) for _, scores, intercept in options]
        solution, scores, intercept = options[np.argmax(validation_scores)]
        factor, intercept, absence = calibrate(scores, intercept, folds)
        return cls(factor * folds.model(solution), intercept, max(validation_scores), absence)

    def __call__(self, kernel: np.ndarray, present: np.ndarray) -> np.ndarray:
        return kernel @ self.coefficients + self.intercept + self.absence(present)

    def take(self, order: np.ndarray) -> "TunedKernelRidge":
        return replace(self, coefficients=self.coefficients[order])


def spread_labels(graph: Diffusion, folds: Folds, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the targets that arrive, less each fold's own mean: at the landmarks, and for every row."""
    if folds.response.categorical:
        priors = folds.means.reshape(-1, folds.n_outputs)
        arrived = folds.apart(np.maximum(graph(folds.known(), alpha)[0], 0)) + PRIOR_MASS * priors
        excess = (arrived / arrived.sum(axis=2, keepdims=True) - priors).reshape(len(arrived), -1)
    else:
        mass = folds.trains.astype(np.float32)
        totals, arrived = np.hsplit(graph(np.hstack([mass * (folds.targets - folds.means), mass]), alpha)[0], 2)
        # Clipped, since the iteration is inexact where little arrives.
        excess = np.clip(totals / (np.abs(arrived) + PRIOR_MASS), folds.targets.min(), folds.targets.max())
    return excess, graph.neighbours @ excess
