"""The linear baseline, and the lasso and ridge regressions that it chooses from."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mvrl.core.storable import storable
from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.methods.baselines.columns import ColumnBaseline, Columns, line_gain
from mvrl.methods.blending import calibrate
from mvrl.methods.declared import declare
from mvrl.methods.folds import Folds
from mvrl.tasks.heads import ridge_path

L1_RATIO = 0.9
LASSO_PENALTIES = np.geomspace(0.85, 0.02, 11)  # as shares of the least penalty that keeps no column
LASSO_COLUMNS = 500
RIDGE_COLUMNS = 2000
MIN_SWEEPS, MAX_SWEEPS, TOTAL_SWEEPS = 5, 100, 400  # a sweep over the columns costs as much again for each class

Path = Callable[[np.ndarray, np.ndarray], np.ndarray]


@declare
class ElasticNet(ColumnBaseline, stored_as="ElasticNet"):
    """scikit-learn's elastic net (Zou and Hastie 2005) on all views' columns, tuned on held-out rows.

    It minimises squared error plus a penalty that is nine tenths lasso, or all ridge if that predicts better. The
    targets are the values, the classes' indicators, or for survival the deviance residuals.

    Attributes
    ----------
    l1_ratio_ : float
        The lasso's part in the chosen penalty.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(60, 200))
    >>> model = ElasticNet(task="regression").fit([x[:50]], 3 * x[:50, 0])
    >>> model.l1_ratio_, model.score([x[50:]], 3 * x[50:, 0]) > 0.95
    (0.9, True)
    """

    def _learn(self, sample: Views, labels: Labels, rng: np.random.Generator) -> None:
        folds = Folds.draw(labels, rng, present=sample.present)
        fits = {0.0: _tuned(sample, folds, ridge_path, RIDGE_COLUMNS), L1_RATIO: lasso(sample, folds)}
        scores = {ratio: np.hstack([model(sample) for model in models]) for ratio, models in fits.items()}
        errors = {ratio: np.square(folds.held_out(scores[ratio] + folds.means) - folds.truth).sum() for ratio in fits}
        self.l1_ratio_ = min(errors, key=errors.__getitem__)
        self.model_, self.response_ = fits[self.l1_ratio_][0], folds.response
        self.factor_, self.intercept_, self.absence_ = calibrate(scores[self.l1_ratio_], folds.means, folds)

    def _predict(self, views: Views) -> np.ndarray:
        return self.response_(self.factor_ * self.model_(views) + self.intercept_ + self.absence_(views.present))


@storable("Linear")
@dataclass(frozen=True)
class Linear:
    """Scores that are linear in some columns."""

    columns: Columns
    weights: np.ndarray

    @classmethod
    def of_used(cls, columns: Columns, weights: np.ndarray) -> "Linear":
        used = np.asarray(weights.any(axis=1))
        return cls(columns.only(used), weights[used].astype(np.float32))

    def __call__(self, views: Views) -> np.ndarray:
        # In double precision, since a signal of tiny variance is a difference of large terms.
        return self.columns.in_blocks(views, lambda table, _: table @ self.weights.astype(float)).astype(np.float32)


def lasso(views: Views, folds: Folds) -> list[Linear]:
    """For each fold, an elastic net that is nearly a lasso. All classes keep or drop a column together."""
    return _tuned(views, folds, lasso_path, LASSO_COLUMNS)


def lasso_path(table: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Weights as penalties x columns x targets."""
    from sklearn.linear_model import enet_path  # slow to import, and checking a config does not need it

    if len(table) > 2 * table.shape[1]:  # the same problem in fewer rows
        triangle = np.linalg.qr(np.hstack([table, targets]), mode="r")[: table.shape[1]]
        table, targets = np.hsplit(triangle, [table.shape[1]])
    if not (strongest := np.linalg.norm(table.T @ targets, axis=1).max() / (len(table) * L1_RATIO)):
        return np.zeros((len(LASSO_PENALTIES), table.shape[1], targets.shape[1]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        sweeps = int(np.clip(TOTAL_SWEEPS // targets.shape[1], MIN_SWEEPS, MAX_SWEEPS))
        settings = {"l1_ratio": L1_RATIO, "tol": 1e-3, "max_iter": sweeps, "precompute": False}
        y = targets if targets.shape[1] > 1 else targets[:, 0]
        weights = enet_path(table, y, alphas=strongest * LASSO_PENALTIES, **settings)[1]
    return weights.reshape(targets.shape[1], table.shape[1], -1).T


def _tuned(views: Views, folds: Folds, path: Path, limit: int) -> list[Linear]:
    fits, errors = [], 0.0
    for fold, (rows, targets) in enumerate(folds.training()):
        training, held = views.take(rows), folds.held_rows[folds.held_in == fold]
        columns = Columns.screen(training, targets, line_gain, limit)
        weights = path(columns(training).astype(float), targets.astype(float))
        truth = folds.targets[held] - folds.targets[rows].mean(axis=0)
        errors = errors + np.square(columns(views.take(held)) @ weights - truth).sum(axis=(1, 2))
        fits.append((columns, weights))
    best = np.argmin(errors) if len(folds.held_rows) else len(fits[0][1]) // 2
    return [Linear.of_used(columns, weights[best]) for columns, weights in fits]
