"""The baseline that averages deep trees."""

import warnings

import numpy as np

from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.methods.baselines.trees import Trees, candidates, draw_seed, tree_table
from mvrl.methods.columns.method import ColumnMethod

MIN_TREES, MAX_TREES = 50, 200
MAX_ROWS = 5000  # that one tree is grown on
TOTAL_ROWS = 200_000  # of all trees together: many rows need few trees
VALUES_PER_LEAF = 3


class Forest(ColumnMethod, stored_as="Forest"):
    """scikit-learn's random forest (Breiman 2001) on the most promising columns of all views.

    It is grown on the classes, the values, or for survival the deviance residuals. It does not use validation rows.

    Parameters
    ----------
    scale : {"auto", "standard", "unit", "tfidf", "none"}
        How each view is scaled.
    random_state : int or None
        Seeds the trees.
    task : {"classification", "regression", "survival"}

    Attributes
    ----------
    model_ : Trees
        The trees, as plain arrays.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(300, 3))
    >>> in_the_middle = (abs(x[:, 0]) < 0.7).astype(int)
    >>> Forest().fit([x[:200]], in_the_middle[:200]).score([x[200:]], in_the_middle[200:]) > 0.9
    True
    """

    def _learn(self, views: Views, labels: Labels, rng: np.random.Generator) -> None:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor  # slow to import

        train = np.flatnonzero(labels.train)
        n_rows = min(len(train), MAX_ROWS)
        n_trees = int(np.clip(TOTAL_ROWS // n_rows, MIN_TREES, MAX_TREES))
        self.response_, targets = labels.response(may_log=False)  # a mean of values needs no logs to stay positive
        targets = targets[train]
        if self.response_.categorical:
            y, forest = labels.codes[train], RandomForestClassifier(n_trees, max_features="sqrt")
        else:
            y = targets[:, 0]
            forest = RandomForestRegressor(n_trees, min_samples_leaf=min(VALUES_PER_LEAF, 1 + n_rows // 20))
        columns, table = tree_table(views.take(train), targets, rng)
        if not self.response_.categorical:
            forest.set_params(max_features=candidates(table))
        forest.set_params(max_samples=n_rows, random_state=draw_seed(rng))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")  # normal with few labels a class
            trees = forest.fit(table, y).estimators_
        self.model_ = Trees.pack(columns, trees, [tree.tree_.value[:, 0] / n_trees for tree in trees])

    def _predict(self, views: Views) -> np.ndarray:
        if not self.response_.categorical:
            return super()._predict(views)
        votes = self.model_(views).astype(float) + 1 / MAX_TREES**2  # no class is impossible
        return votes / votes.sum(axis=1, keepdims=True)
