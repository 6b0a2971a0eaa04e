"""Two ensembles of scikit-learn's trees in which one tree serves all classes, so that they are quick in every fold."""

import math
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn import config_context

from mvrl.methods.baselines.columns import Columns
from mvrl.methods.baselines.trees import Trees, affordable, candidates, depth, draw_seed

TOTAL_STEP = 6.0  # the learning rate times the number of trees
CURVATURE_RIDGE = 1.0
SUBSAMPLE = 0.8
SEARCHED_CELLS = 15_000  # for each split: few rows can afford to try more columns
MAX_BOOSTED_ROWS, MAX_RANDOM_ROWS = 1000, 4000  # that one tree is grown on
MAX_LEAF_ROWS = 12  # the least size of a boosted leaf, unless a class has few rows
ROWS_PER_LEAF = 3


def boosted_trees(
    columns: Columns, table: np.ndarray, targets: np.ndarray, rng: np.random.Generator, n_trees: int
) -> Trees:
    """Newton boosting (Friedman, Hastie and Tibshirani 2000) of the log loss of classes, or of squares."""
    from sklearn.tree import DecisionTreeRegressor  # slow to import, and checking a config does not need it

    n_rows, has_classes = min(math.ceil(SUBSAMPLE * len(table)), MAX_BOOSTED_ROWS), targets.shape[1] > 1
    wanted = max(candidates(table), min(table.shape[1] // 2, SEARCHED_CELLS // len(table)))
    shape = {
        "max_depth": depth(min(len(table), MAX_BOOSTED_ROWS)),
        "min_samples_leaf": int(np.clip(len(table) // (3 * max(2, targets.shape[1]) + 1), 1, MAX_LEAF_ROWS)),
        "max_features": min(wanted, affordable(table)),
    }
    state = np.random.RandomState(draw_seed(rng))
    start = np.log(targets.mean(axis=0) + 1e-6) if has_classes else targets.mean(axis=0)
    scores, trees, values = np.tile(start, (len(table), 1)), [], []
    for _ in range(n_trees):
        expected = softmax(scores, axis=1) if has_classes else scores
        curvature = expected * (1 - expected) if has_classes else np.ones_like(scores)
        residuals = targets - expected
        tree = _grown(DecisionTreeRegressor(**shape, random_state=state), table, residuals, n_rows, rng)
        paths = tree.decision_path(table, check_input=False).toarray().T.astype(float)
        steps = TOTAL_STEP / n_trees * (paths @ residuals) / (paths @ curvature + CURVATURE_RIDGE)
        scores += steps[tree.apply(table, check_input=False)]
        trees.append(tree)
        values.append(steps)
    return Trees.pack(columns, trees, values)


def random_trees(
    columns: Columns, table: np.ndarray, targets: np.ndarray, rng: np.random.Generator, n_trees: int
) -> Trees:
    """Extremely randomised trees (Geurts, Ernst and Wehenkel 2006) on the centred targets."""
    from sklearn.tree import ExtraTreeRegressor

    shape = {"min_samples_leaf": min(ROWS_PER_LEAF, 1 + len(table) // 20), "max_features": candidates(table)}
    state, centred = np.random.RandomState(draw_seed(rng)), targets - targets.mean(axis=0)
    seedlings = [ExtraTreeRegressor(**shape, random_state=state) for _ in range(n_trees)]
    trees = [_grown(tree, table, centred, MAX_RANDOM_ROWS, rng) for tree in seedlings]
    return Trees.pack(columns, trees, [tree.tree_.value[..., 0] / n_trees for tree in trees])


def _grown(tree: Any, table: np.ndarray, targets: np.ndarray, n_rows: int, rng: np.random.Generator) -> Any:
    rows = rng.permutation(len(table))[:n_rows] if len(table) > n_rows else slice(None)
    with config_context(skip_parameter_validation=True):  # which would take longer than the tree
        return tree.fit(table[rows], targets[rows].astype(float), check_input=False)
