"""The baseline that adds up shallow trees."""

import warnings

import numpy as np
from sklearn import config_context

from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.methods.baselines.columns import Columns
from mvrl.methods.baselines.trees import Trees, affordable, candidates, depth, draw_seed, leaf_size, tree_table
from mvrl.methods.columns.method import ColumnMethod
from mvrl.methods.folds import Folds
from mvrl.methods.fusion.blend import calibrate

MIN_ROUNDS, MAX_ROUNDS = 10, 100
MAX_TREES = 450  # each class has its own tree in a round, so many classes get fewer and longer steps
TOTAL_STEP = 8.0
MAX_LEARNING_RATE = 0.3
SUBSAMPLE, MAX_ROWS = 0.8, 2000  # what one tree is grown on
STOPS = (1, 0.5, 0.25, 0.12)  # shares of the rounds; the first wins where no row can be held out


class Boosting(ColumnMethod, stored_as="Boosting"):
    """scikit-learn's gradient boosting (Friedman 2001) on the most promising columns of all views.

    It minimises the log loss of classes, or the squared error of values or of a survival time's deviance residuals.
    Held-out rows set the temperature of the former and the number of rounds of the latter.

    Parameters
    ----------
    scale : {"auto", "standard", "unit", "tfidf", "none"}
        How each view is scaled.
    random_state : int or None
        Seeds the trees and the inner folds.
    task : {"classification", "regression", "survival"}

    Attributes
    ----------
    model_ : Trees
        The trees, as plain arrays.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(300, 3))
    >>> step = np.sign(x[:, 0])
    >>> Boosting(task="regression").fit([x[:200]], step[:200]).score([x[200:]], step[200:]) > 0.9
    True
    """

    def _learn(self, views: Views, labels: Labels, rng: np.random.Generator) -> None:
        folds = Folds.draw(labels, rng, most=1 if labels.n_classes else 3)
        stops = STOPS[:1] if folds.response.categorical else STOPS
        fits = [_boost(views.take(rows), folds.targets[rows], stops, rng) for rows, _ in folds.training()]
        starts = folds.response.link(folds.shares, floor=1e-12)
        scores = [np.hstack([model(views) for model in models]) + starts for models in zip(*fits)]
        best = int(np.argmax([folds.merit(of_stop) for of_stop in scores]))
        self.model_, self.response_ = fits[0][best], folds.response
        self.factor_, shift = calibrate(scores[best], folds)
        self.intercept_ = self.factor_ * folds.model(starts) + shift


def _boost(views: Views, targets: np.ndarray, stops: tuple[float, ...], rng: np.random.Generator) -> list[Trees]:
    """What the trees add to the mean or to the log shares, up to each of the `stops`."""
    from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor  # slow to import

    columns, table = tree_table(views, targets, rng)
    n_outputs, present = targets.shape[1], np.flatnonzero(targets.any(axis=0))
    n_rounds, n_rows = int(np.clip(MAX_TREES // n_outputs, MIN_ROUNDS, MAX_ROUNDS)), min(len(table), MAX_ROWS)
    booster = (GradientBoostingClassifier if n_outputs > 1 else GradientBoostingRegressor)(
        n_estimators=n_rounds,
        learning_rate=min(TOTAL_STEP / n_rounds, MAX_LEARNING_RATE),
        subsample=min(SUBSAMPLE, MAX_ROWS / len(table)) if len(table) > 20 else 1.0,
        max_depth=depth(n_rows) + 1,
        min_samples_leaf=leaf_size(n_rows // n_outputs),
        max_features=min(candidates(table), affordable(table, n_outputs if n_outputs > 2 else 1)),
        random_state=draw_seed(rng),
    )
    with warnings.catch_warnings(), config_context(skip_parameter_validation=True):  # which each tree would repeat
        warnings.filterwarnings("ignore", "The number of unique classes")  # normal with few labels a class
        rounds = booster.fit(table, targets.argmax(axis=1) if n_outputs > 1 else targets[:, 0]).estimators_
    # Two classes share one tree, which adds to the second's logit.
    directions = booster.learning_rate * np.eye(n_outputs)[present[-rounds.shape[1] :] if n_outputs > 1 else [0]]
    return [_pack(columns, rounds[: round(stop * n_rounds)], directions) for stop in stops]


def _pack(columns: Columns, rounds: np.ndarray, directions: np.ndarray) -> Trees:
    values = [tree.tree_.value[:, 0] * direction for trees in rounds for tree, direction in zip(trees, directions)]
    return Trees.pack(columns, list(rounds.ravel()), values)
