"""The base learners that learn from the labelled rows alone, and find what a kernel on all columns misses."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from mvrl.data.views import Views
from mvrl.linalg.regression import LinearKernels, Slopes, double_centred, kernel_weights
from mvrl.methods.adaptive.kernel_learners import VIEWS, KernelLearners
from mvrl.methods.baselines.ensembles import boosted_trees, extra_trees
from mvrl.methods.baselines.linear import lasso
from mvrl.methods.baselines.trees import Tree, Trees, TreeTable
from mvrl.methods.blending import WeightPrior, fit_weights
from mvrl.methods.folds import N_FOLDS, Folds

Model = Callable[[Views], np.ndarray]

TREE_COLUMNS = 600
TREES_PER_ROUND = 3
MAX_DUAL_ROWS = 1500
MAX_RIDGE_ROWS = 400
RIDGES = np.geomspace(1e2, 1e-8, 21)
FACTOR_DEVIATION = 2.0  # of the log: indicators need a large factor, and boosted logits a small one


class Effort(NamedTuple):
    """How much work a fit does. No choice here changes which learners there are."""

    n_folds: int = N_FOLDS
    self_training_rounds: int = 3
    n_trees: int = 60
    n_fold_trees: int = 30  # a fold's trees only have to tell how good the model's are
    evidence_rows: int = 300  # on which the Gaussian process weighs its kernels


class BaseLearner(NamedTuple):
    """A fitted learner. `held` and `fitted` are the held-out rows' and the sample's scores, less the mean target's.

    New rows' scores are the sum of `coefficients` on the kernel learners' bases, the weighted `models` and `bias`.
    """

    held: np.ndarray
    fitted: np.ndarray
    coefficients: np.ndarray | float = 0.0
    models: Sequence[tuple[float, Model]] = ()
    bias: np.ndarray | float = 0.0

    def plus(self, shift: np.ndarray) -> "BaseLearner":
        return self._replace(held=self.held + shift, fitted=self.fitted + shift, bias=self.bias + shift)

    def as_logits(self, base: np.ndarray, folds: Folds) -> "BaseLearner":
        """Times a factor and shifted, so that the scores add to the `base` logits of the held-out rows.

        The factor is small if the scores tell nothing. The shift undoes an overfitted lean towards large classes.
        """
        prior, centring = WeightPrior(np.ones(1), 1.0, FACTOR_DEVIATION), -self.held.sum(axis=0) / max(len(base), 1)
        factor, correction = fit_weights(self.held[..., None], base, folds, prior, centring, max_correction=1.0)
        return weighted_sum([self], factor).plus(factor * correction * centring)


def weighted_sum(learners: Iterable[BaseLearner], weights: np.ndarray) -> BaseLearner:
    pairs = list(zip(weights.tolist(), learners))

    def total(part: str) -> np.ndarray:
        return np.asarray(sum(weight * getattr(learner, part) for weight, learner in pairs))

    models = [(weight * own, model) for weight, learner in pairs for own, model in learner.models]
    return BaseLearner(total("held"), total("fitted"), total("coefficients"), models, total("bias"))


class SupervisedLearners:
    """Each public method trains one kind of learner in every fold.

    The process and the ridge work on the inner products of rows, whatever the number of columns. They train on `rows`:
    labelled landmarks, evenly spread if there are many.
    """

    def __init__(self, kernels: KernelLearners, seed: int | None, effort: Effort) -> None:
        self.kernels, self.sample, self.folds = kernels, kernels.sample, kernels.folds
        self.rng, self.effort = np.random.default_rng(seed), effort
        self.rows = _at_most(self.folds.labelled[self.folds.labelled < self.sample.n_landmarks], MAX_DUAL_ROWS)

    def process(self) -> BaseLearner:
        """A Gaussian process with a Gaussian and a linear kernel a view.

        What the rows of a group share has a kernel too, so that it is not credited to the views.
        """
        rows, kernels = self.rows, self.sample.values
        grams = [kernel[np.ix_(rows, rows)] for kernel in kernels] + list(self._linear.grams)
        if (groups := self.sample.labels.groups) is not None:
            grams.append(groups[rows, None] == groups[rows])
        duals = np.dstack([self._process_duals(grams, trains) for trains in self.folds.trains[rows].T])
        of_gaussian, of_linear, _ = np.split(duals, [len(kernels), 2 * len(kernels)])
        coefficients, slopes = self.kernels.no_coefficients(), self._linear.slopes(of_linear)
        coefficients[VIEWS:, rows] = self.folds.model(of_gaussian)
        scores = sum(kernel[:, rows] @ dual for kernel, dual in zip(kernels, of_gaussian.astype(np.float32)))
        return self._of_scores(scores + slopes(self.sample.views), slopes)._replace(coefficients=coefficients)

    def ridge(self) -> BaseLearner:
        """Ridge on each view and on all together, weighted by their held-out errors.

        Each has its own penalty, which can be small enough for signal in directions of tiny variance.
        """
        grams, n_views = self._linear.grams, len(self.sample.values)
        mixtures = np.unique(np.vstack([np.eye(n_views), np.full(n_views, 1 / n_views)]), axis=0)
        errors, duals = map(np.array, zip(*(self._ridge_duals(np.tensordot(mix, grams, 1)) for mix in mixtures)))
        trust = (errors / errors.min()) ** -np.sqrt(len(self.folds.held_rows))
        slopes = self._linear.slopes(np.tensordot(mixtures.T * trust / trust.sum(), duals, 1))
        return self._of_scores(slopes(self.sample.views), slopes)

    def kernel_ridge(self) -> BaseLearner:
        fit = self.kernels.ridge()
        return self._of_scores(fit.scores)._replace(coefficients=fit.coefficients)

    def spreading(self) -> BaseLearner:
        """Over the given graphs."""
        fits = self.kernels.spread_over_edges()
        learners = [self._of_scores(fit.scores)._replace(models=fit.edge_models) for fit in fits]
        return weighted_sum(learners, np.full(len(fits), 1 / len(fits)))

    def lasso(self) -> BaseLearner:
        return self._of_models(lasso(self.sample.views, self.folds))

    def boosting(self) -> BaseLearner:
        response = self.folds.response
        return self._of_ensembles(lambda table, n_rounds: boosted_trees(table, response, n_rounds, TREES_PER_ROUND))

    def trees(self) -> BaseLearner:
        return self._of_ensembles(extra_trees)

    @cached_property
    def _linear(self) -> LinearKernels:
        return LinearKernels(self.sample.views.take(self.rows))

    @cached_property
    def _tables(self) -> list[TreeTable]:
        views, targets = self.sample.views, self.folds.targets
        return [TreeTable(views.take(rows), targets[rows], self.rng, TREE_COLUMNS) for rows, _ in self.folds.training()]

    def _process_duals(self, grams: list[np.ndarray], trains: np.ndarray) -> np.ndarray:
        duals, targets = np.zeros((len(grams), len(trains), self.folds.n_outputs)), self.folds.targets[self.rows]
        if not len(train := np.flatnonzero(trains)):
            return duals
        few = _at_most(train, self.effort.evidence_rows)
        of_few = double_centred(np.array([gram[np.ix_(few, few)] for gram in grams], float))
        weights, noise = kernel_weights(of_few, targets[few] - targets[few].mean(axis=0))
        terms = (weight * gram[np.ix_(train, train)] for weight, gram in zip(weights, grams))
        covariance = double_centred(np.asarray(sum(terms)))
        dual = np.linalg.solve(covariance + noise * np.eye(len(train)), targets[train] - targets[train].mean(axis=0))
        duals[:, train] = weights[:, None, None] * dual
        return duals

    def _ridge_duals(self, gram: np.ndarray) -> tuple[float, np.ndarray]:
        """The least held-out error of any penalty, and all folds' duals with that penalty."""
        folds, targets = self.folds, self.folds.targets[self.rows].astype(float)
        duals = np.zeros((len(RIDGES), len(gram), folds.trains.shape[1], folds.n_outputs))
        errors = np.full(len(RIDGES), 1e-9)
        for fold, trains in enumerate(folds.trains[self.rows].T):
            if not len(train := _at_most(np.flatnonzero(trains), MAX_RIDGE_ROWS)):
                continue
            centred = targets - targets[train].mean(axis=0)
            variances, axes = np.linalg.eigh(double_centred(gram[np.ix_(train, train)]))
            path = axes @ (axes.T @ centred[train] / (variances.clip(0) + RIDGES[:, None])[..., None])
            path -= path.mean(axis=1, keepdims=True)
            held = np.flatnonzero(np.isin(self.rows, folds.held_rows[folds.held_in == fold]))
            across = gram[np.ix_(held, train)] - gram[np.ix_(train, train)].mean(axis=0)
            errors += np.square(across @ path - centred[held]).sum(axis=(1, 2))
            duals[:, train, fold] = path
        best = errors.argmin()
        return errors[best], duals[best].reshape(len(gram), -1)

    def _of_ensembles(self, grow: Callable[[TreeTable, int], list[Tree]]) -> BaseLearner:
        pairs = zip(self._tables, chain([self.effort.n_trees], repeat(self.effort.n_fold_trees)))
        return self._of_models([Trees.pack(table.columns, grow(table, size)) for table, size in pairs])

    def _of_scores(self, scores: np.ndarray, slopes: Slopes | None = None) -> BaseLearner:
        folds = self.folds
        origins = np.concatenate([folds.apart(scores)[rows, f].mean(axis=0) for f, rows in enumerate(folds.trains.T)])
        scores, models = scores - origins, [(1.0, slopes.only(slice(folds.n_outputs)))] if slopes else []
        return BaseLearner(folds.held_out(scores), folds.model(scores), models=models, bias=-folds.model(origins))

    def _of_models(self, models: Sequence[Model]) -> BaseLearner:
        folds, views, held = self.folds, self.sample.views, np.zeros_like(self.folds.truth)
        for fold in np.unique(folds.held_in):
            held[folds.held_in == fold] = models[fold](views.take(folds.held_rows[folds.held_in == fold]))
        return BaseLearner(held, models[0](views), models=[(1.0, models[0])])


def _at_most(rows: np.ndarray, limit: int) -> np.ndarray:
    return rows if len(rows) <= limit else rows[np.linspace(0, len(rows) - 1, limit).astype(int)]
