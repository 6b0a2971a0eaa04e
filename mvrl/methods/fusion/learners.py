"""The predictors that learn from the labelled rows alone, and find what a kernel on all columns misses."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mvrl.data.views import Views
from mvrl.linalg.gaussian_process import Slopes
from mvrl.methods.baselines.columns import Columns
from mvrl.methods.baselines.linear import lasso
from mvrl.methods.baselines.trees import tree_table
from mvrl.methods.columns.ensembles import boosted_trees, random_trees
from mvrl.methods.fusion.dual import DualLearners
from mvrl.methods.fusion.experts import VIEWS, Panel

Model = Callable[[Views], np.ndarray]

MODEL_TREES, FOLD_TREES = 150, 35  # a fold's trees only have to tell how good the model's are


class Member(NamedTuple):
    """`held` and `fitted` are the held-out rows' and the sample's scores, as offsets from the labels' mean.

    New rows' scores are the sum of `coefficients` on the bases, `model`'s scores and `bias`.
    """

    held: np.ndarray
    fitted: np.ndarray
    coefficients: np.ndarray | float = 0.0
    model: Model | None = None
    bias: np.ndarray | float = 0.0


class Learners:
    """Each method trains one kind of learner in every fold."""

    def __init__(self, panel: Panel, seed: int | None) -> None:
        self.panel, self.folds, self.views = panel, panel.folds, panel.sample.views
        self.rng = np.random.default_rng(seed)

    def process(self) -> Member:
        duals, slopes = self._dual.gaussian_process(self.panel.values)
        coefficients = self.panel.no_coefficients()
        coefficients[VIEWS:, self._dual.rows] = self.folds.model(duals)
        scores = sum(kernel[:, self._dual.rows] @ dual for kernel, dual in zip(self.panel.values, duals))
        return self._of_scores(scores + slopes(self.views), slopes)._replace(coefficients=coefficients)

    def ridge(self) -> Member:
        slopes = self._dual.ridge()
        return self._of_scores(slopes(self.views), slopes)

    def kernel_ridge(self) -> Member:
        expert = self.panel.ridge()
        return self._of_scores(expert.scores)._replace(coefficients=expert.coefficients)

    def lasso(self) -> Member:
        return self._of_models(lasso(self.views, self.folds))

    def boosting(self) -> Member:
        return self._of_ensembles(boosted_trees)

    def trees(self) -> Member:
        return self._of_ensembles(random_trees)

    @cached_property
    def _dual(self) -> DualLearners:
        return DualLearners(self.panel.sample, self.folds)

    @cached_property
    def _tables(self) -> list[tuple[Columns, np.ndarray, np.ndarray]]:
        training = [(self.views.take(rows), self.folds.targets[rows]) for rows, _ in self.folds.training()]
        return [(*tree_table(views, targets, self.rng), targets) for views, targets in training]

    def _of_ensembles(self, grow: Callable[..., Model]) -> Member:
        sizes = [MODEL_TREES] + [FOLD_TREES] * len(self._tables)
        return self._of_models([grow(*table, self.rng, size) for table, size in zip(self._tables, sizes)])

    def _of_scores(self, scores: np.ndarray, slopes: Slopes | None = None) -> Member:
        folds = self.folds
        origins = np.concatenate([folds.apart(scores)[rows, f].mean(axis=0) for f, rows in enumerate(folds.trains.T)])
        scores, model = scores - origins, slopes and slopes.only(slice(folds.n_outputs))
        return Member(folds.held_out(scores), folds.model(scores), model=model, bias=-folds.model(origins))

    def _of_models(self, models: Sequence[Model]) -> Member:
        folds, held = self.folds, np.zeros_like(self.folds.truth)
        for fold in np.unique(folds.held_in):
            held[folds.held_in == fold] = models[fold](self.views.take(folds.held_rows[folds.held_in == fold]))
        return Member(held, models[0](self.views), model=models[0])
