"""Ensembles of trees: the baselines `forest` and `boosting`, and the same algorithms as base learners of `adaptive`."""

import math
from itertools import cycle, islice

import numpy as np

from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.methods.baselines.columns import ColumnBaseline
from mvrl.methods.baselines.trees import Tree, Trees, TreeShape, TreeTable
from mvrl.methods.blending import calibrate
from mvrl.methods.declared import declare
from mvrl.methods.folds import Folds
from mvrl.tasks.response import Response

MIN_FOREST_TREES, MAX_FOREST_TREES = 50, 200
FOREST_ROWS = 200_000  # of all trees together: many rows need few trees
MAX_TREE_ROWS = 5000  # that one deep tree is grown on
UNLIMITED_DEPTH = 1000
VALUES_PER_LEAF = 3
MAX_CANDIDATES = 80

ROUNDS, FOLD_ROUNDS = 100, 40  # a fold only has to choose the temperature, or the share of the rounds
MAX_TREES_PER_ROUND = 6  # with more classes, a tree serves several
STOPS = (1, 0.5, 0.25, 0.12)  # shares of the rounds; the first wins where no row can be held out
TOTAL_STEP = 8.0  # the learning rate times the number of rounds
MAX_STEP = 1.0  # of one tree, since Newton's step is huge for a row that is confidently wrong
CURVATURE_RIDGE = 1e-6
MAX_BOOSTED_ROWS = 2000  # that one shallow tree is grown on
TREE_CELLS = 24_000  # that a shallow tree searches at each depth
LEAF_SHARES, MAX_LEAF_ROWS = (0, 1 / 12, 1 / 6), 40  # in turn: a rare word needs a small leaf, and noise a large one
BOOSTED_COLUMNS = 1000


@declare
class Forest(ColumnBaseline, stored_as="Forest"):
    """A random forest (Breiman 2001) on the most promising columns of all views.

    It is grown on the classes, the values, or for survival the deviance residuals. It does not use validation rows.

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

    def _learn(self, sample: Views, labels: Labels, rng: np.random.Generator) -> None:
        self.response_, targets = labels.response(may_log=False)  # a mean of values needs no logs to stay positive
        table = TreeTable(sample.take(labels.train), targets[labels.train], rng)
        n_trees = int(np.clip(FOREST_ROWS // table.n_rows, MIN_FOREST_TREES, MAX_FOREST_TREES))
        shape = _deep_shape(table)
        if self.response_.categorical:  # Breiman's defaults for classes
            shape = shape._replace(min_leaf=1, n_candidates=math.isqrt(table.width))
        samples = [rng.integers(table.n_rows, size=min(table.n_rows, MAX_TREE_ROWS)) for _ in range(n_trees)]
        self.model_ = Trees.pack(table.columns, _averaged(table, table.targets, samples, shape))

    def _predict(self, views: Views) -> np.ndarray:
        # The floor leaves no class impossible.
        return self.response_(self.response_.link(self.model_(views).astype(float), floor=MAX_FOREST_TREES**-2))


@declare
class Boosting(ColumnBaseline, stored_as="Boosting"):
    """Gradient-boosted trees (Friedman 2001) on the most promising columns of all views.

    It minimises the log loss of classes, or the squared error of values or of a survival time's deviance residuals.
    Held-out rows set the temperature of the former and the number of rounds of the latter.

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

    def _learn(self, sample: Views, labels: Labels, rng: np.random.Generator) -> None:
        # A temperature needs fewer held-out rows than a number of rounds does.
        n_folds, stops = (1, STOPS[:1]) if labels.task.has_classes else (3, STOPS)
        folds, fits = Folds.draw(labels, rng, n_folds), list[list[Trees]]()
        for rows, _ in folds.training():
            table = TreeTable(sample.take(rows), folds.targets[rows], rng, BOOSTED_COLUMNS)
            trees = boosted_trees(table, folds.response, FOLD_ROUNDS if fits else ROUNDS, MAX_TREES_PER_ROUND)
            fits.append([Trees.pack(table.columns, trees[: round(stop * len(trees))]) for stop in stops])
        starts = folds.response.link(folds.means, floor=1e-6)
        scores = [np.hstack([model(sample) for model in models]) for models in zip(*fits)]
        best = int(np.argmax([folds.validation_score(of_stop + starts) for of_stop in scores]))
        self.model_, self.response_ = fits[0][best], folds.response
        self.factor_, self.intercept_, _ = calibrate(scores[best], starts, folds)

    def _predict(self, views: Views) -> np.ndarray:
        return self.response_(self.factor_ * self.model_(views) + self.intercept_)


def boosted_trees(table: TreeTable, response: Response, n_rounds: int, max_trees_per_round: int = 1) -> list[Tree]:
    """Newton boosting (Friedman, Hastie and Tibshirani 2000): the trees that add to the score of the mean target.

    The outputs are shared among a round's trees. A tree for each class is more accurate, and one for all quicker.
    """
    n_outputs, every_row = table.targets.shape[1], np.arange(table.n_rows)
    groups = np.array_split(np.arange(n_outputs), min(n_outputs, max_trees_per_round) if n_outputs > 2 else 1)
    n_rows = min(table.n_rows, MAX_BOOSTED_ROWS)
    affordable = max(math.isqrt(table.width), TREE_CELLS // n_rows)
    depth, n_candidates = max(3, int(np.log2(n_rows / 16))), min(_a_third(table), affordable)
    leaf_sizes = [int(np.clip(share * n_rows, 1, MAX_LEAF_ROWS)) for share in LEAF_SHARES]
    shapes = cycle(TreeShape(depth, size, n_candidates, CURVATURE_RIDGE) for size in leaf_sizes)
    scores, trees = np.tile(response.link(table.targets.mean(axis=0, dtype=float), floor=1e-6), (table.n_rows, 1)), []
    for shape in islice(shapes, n_rounds):
        expected, rows = response.expected(scores), table.rng.permutation(table.n_rows)[:n_rows]
        residuals, curvatures = table.targets - expected, response.curvature(expected)
        for outputs in groups:
            tree, leaves = table.grow(rows, residuals[:, outputs], curvatures[:, outputs], shape, every_row)
            steps = np.zeros((len(tree.values), n_outputs))
            steps[:, outputs] = np.clip(TOTAL_STEP / n_rounds * tree.values, -MAX_STEP, MAX_STEP)
            scores += steps[leaves]
            trees.append(tree._replace(values=steps))
    return trees


def extra_trees(table: TreeTable, n_trees: int) -> list[Tree]:
    """Extremely randomised trees (Geurts, Ernst and Wehenkel 2006) on the centred targets."""
    samples = [table.rng.permutation(table.n_rows)[:MAX_TREE_ROWS] for _ in range(n_trees)]
    shape = _deep_shape(table)._replace(random_cuts=True)
    return _averaged(table, table.targets - table.targets.mean(axis=0), samples, shape)


def _averaged(table: TreeTable, targets: np.ndarray, samples: list[np.ndarray], shape: TreeShape) -> list[Tree]:
    """A tree for each sample of rows. They add up to the mean over the trees of a leaf's mean target."""
    curvatures = np.full((table.n_rows, 1), len(samples))
    return [table.grow(rows, targets, curvatures, shape, rows)[0] for rows in samples]


def _deep_shape(table: TreeTable) -> TreeShape:
    min_leaf = min(VALUES_PER_LEAF, 1 + table.n_rows // 20)
    return TreeShape(UNLIMITED_DEPTH, min_leaf, min(_a_third(table), MAX_CANDIDATES))


def _a_third(table: TreeTable) -> int:
    """Of the columns, but no fewer than a handful."""
    return min(table.width, max(4, math.ceil(table.width / 3)))
