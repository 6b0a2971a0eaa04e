"""The baseline that is linear in the columns."""

import numpy as np

from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.methods.columns.linear import L1_RATIO, lasso, ridge
from mvrl.methods.columns.method import ColumnMethod
from mvrl.methods.fusion.blend import calibrate
from mvrl.methods.fusion.folds import Folds


class ElasticNet(ColumnMethod, stored_as="ElasticNet"):
    """scikit-learn's elastic net (Zou and Hastie 2005) on all views' columns, tuned on held-out rows.

    It minimises squared error plus a penalty that is nine tenths lasso, or all ridge if that predicts better. The
    targets are the values, the classes' indicators, or for survival the deviance residuals.

    Parameters
    ----------
    scale : {"auto", "standard", "unit", "tfidf", "none"}
        How each view is scaled.
    random_state : int or None
        Seeds the inner folds.
    task : {"classification", "regression", "survival"}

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

    def _learn(self, views: Views, labels: Labels, rng: np.random.Generator) -> None:
        folds = Folds.draw(labels, rng)
        fits = {0.0: ridge(views, folds), L1_RATIO: lasso(views, folds)}
        scores = {ratio: np.hstack([model(views) for model in models]) + folds.shares for ratio, models in fits.items()}
        self.l1_ratio_ = min(scores, key=lambda ratio: np.square(folds.held_out(scores[ratio]) - folds.truth).sum())
        self.model_, self.response_ = fits[self.l1_ratio_][0], folds.response
        self.factor_, shift = calibrate(scores[self.l1_ratio_], folds)
        self.intercept_ = self.factor_ * folds.model(folds.shares) + shift
