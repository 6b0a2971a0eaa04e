"""The search for a marker panel: the features that qualify, and forward selection among them."""

from dataclasses import dataclass

import numpy as np

from mvrl.core.checks import NotApplicable
from mvrl.core.matrices import Matrix, blocks, dense
from mvrl.core.storable import storable
from mvrl.data.labels import UNLABELLED, Labels
from mvrl.data.splits import deal_folds
from mvrl.data.views import present_rows
from mvrl.preprocessing.encoders import ViewEncoder

SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20)
N_FOLDS, N_REPEATS = 5, 2
N_HALVES = 20
FIT_RIDGE = 0.01  # as a share of a column's variance
# A smaller panel wins if it trails the best by half a standard error, and this share of the targets' variance.
NEGLIGIBLE = 0.005
MAX_ROWS = 2000  # that the search looks at
SPARSE_CELLS = 2**24  # of the dense table that a sparse view becomes
MIN_NON_ZERO = 5  # rows in which a feature must occur, unless there are very few
SKEWED, MAX_CODE = 1.0, 10  # whole numbers are counts, to be logged, if they are so skewed and reach beyond codes
CLIP = 5.0  # standard deviations


@storable("ColumnScaling")
@dataclass(frozen=True)
class ColumnScaling:
    """Standard scores, which an empty cell has at zero. No column depends on another, so each can be measured alone."""

    log: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "ColumnScaling":
        """Skewed counts are logged. Outliers do not count in a column's mean and deviation."""
        log = ((values == values.round()) & (values >= 0) | np.isnan(values)).all(axis=0) & (values > MAX_CODE).any(0)
        counts = values[:, log]
        log[log] = _mean(cls(log[log] & False, *_moments(counts))._scores(counts) ** 3) > SKEWED
        values = _logged(values, log)
        mean, deviation = _moments(values)
        ordinary = np.abs(values - mean) <= CLIP * deviation
        again = np.flatnonzero((~ordinary & ~np.isnan(values)).any(axis=0))
        inner_mean, inner_deviation = _moments(np.where(ordinary[:, again], values[:, again], np.nan))
        varies = inner_deviation > 0  # in a rare category, the outliers are all that there is
        mean[again[varies]], deviation[again[varies]] = inner_mean[varies], inner_deviation[varies]
        return cls(log, mean, deviation)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.nan_to_num(self._scores(values)).clip(-CLIP, CLIP)

    def _scores(self, values: np.ndarray) -> np.ndarray:
        return (_logged(values, self.log) - self.mean) / np.where(self.deviation > 0, self.deviation, np.inf)


@dataclass(frozen=True)
class Candidates:
    """The features that could be markers, as one standardised `table` of some labelled `rows`. No label shapes it.

    `places` has the view and the column of each feature.
    """

    rows: np.ndarray
    places: np.ndarray
    table: np.ndarray

    @classmethod
    def of(
        cls, matrices: list[Matrix], encoders: list[ViewEncoder], labelled: np.ndarray, rng: np.random.Generator
    ) -> "Candidates":
        """Only a table's columns count: nobody can measure an edge of a graph, or a pretrained model's dimension."""
        rows, places, parts = np.sort(rng.permutation(np.flatnonzero(labelled))[:MAX_ROWS]), [], []
        for view, (matrix, encoder) in enumerate(zip(matrices, encoders)):
            if type(encoder) is not ViewEncoder:
                continue
            columns = _frequent_columns(sample := matrix[rows])
            for block in blocks(len(columns), 8 * len(rows)):
                values = values_at(sample, columns[block])
                scaling = ColumnScaling.fit(values)
                places += [(view, column) for column in columns[block][scaling.deviation > 0]]
                parts.append(scaling(values)[:, scaling.deviation > 0].astype(np.float32))
        if not places:
            raise NotApplicable("No column of a table varies among the labelled rows, so there is no marker to pick.")
        return cls(rows, np.array(places), np.hstack(parts))

    def features(self, matrices: list[Matrix], chosen: np.ndarray) -> np.ndarray:
        """Some of the table's columns, for all rows."""
        values = marker_values(matrices, self.places[chosen])
        return ColumnScaling.fit(values[self.rows])(values)


@dataclass(frozen=True)
class Selection:
    """Columns in the `order` of their choice. The first `size` of them make the panel."""

    order: np.ndarray
    size: int

    @classmethod
    def fit(cls, table: np.ndarray, labels: Labels, size: int | None, rng: np.random.Generator) -> "Selection":
        """Without a `size`, take the least whose error on held-out rows is close to the best."""
        held = [labels.validation, *([] if size else _subsets(labels, N_FOLDS, N_REPEATS, rng))]
        trains, (response, targets) = labels.train & ~np.array(held), labels.response(may_log=False)
        n_steps = size or min(SIZES[-1], table.shape[1])
        orders = forward_selection(table, targets, trains, n_steps, labels.task.head.search_ridge)
        if size or not (times_held := np.sum(held, axis=0)).any():
            return cls(orders[0], size or 1)
        totals = sum(
            response.squared_errors(_fits_by_size(table[:, order], targets, train), targets) * rows
            for order, train, rows in zip(orders, trains, held)
        )
        errors = np.asarray(totals)[:, times_held > 0] / times_held[times_held > 0]
        best = errors[errors.mean(axis=1).argmin()]
        tolerance = best.std() / np.sqrt(len(best)) / 2 + NEGLIGIBLE * targets[labels.train].var(axis=0).sum()
        good_enough = errors.mean(axis=1) <= best.mean() + tolerance
        return cls(orders[0], int(good_enough.argmax()) + 1)

    @property
    def chosen(self) -> np.ndarray:
        return self.order[: self.size]

    def stability(self, table: np.ndarray, labels: Labels, rng: np.random.Generator) -> np.ndarray:
        """How often each column is chosen again from a random half of the rows (Meinshausen and Bühlmann 2010)."""
        halves = np.array(_subsets(labels, 2, N_HALVES // 2, rng) or [labels.train])
        targets = labels.response(may_log=False)[1]
        orders = forward_selection(table, targets, halves, self.size, labels.task.head.search_ridge)
        return (orders[:, :, None] == self.chosen).any(axis=1).mean(axis=0)


def forward_selection(
    table: np.ndarray, targets: np.ndarray, trains: np.ndarray, n_steps: int, ridge: float
) -> np.ndarray:
    """Add, step by step, the column of the standardised `table` that most lowers the loss of a ridge regression.

    Each row of `trains` marks the rows of one fit. The fits go side by side, so that a step reads the table once.
    `ridge` is a share of a column's variance. Returns the choices as fits x steps.
    """
    masks, fits = trains.astype(np.float32), np.arange(len(trains))
    counts = masks.sum(axis=1, keepdims=True)
    basis = np.zeros((len(fits), n_steps + 1, len(table)), np.float32)  # Gram-Schmidt's, on each fit's own rows
    basis[:, 0] = masks / np.sqrt(counts)
    centred = (targets.T - (masks @ targets / counts)[:, :, None]) * masks[:, None]
    # For each fit and column: the squared length that the basis leaves, and the products with the residuals.
    lengths = masks @ np.square(table) - np.square(basis[:, 0] @ table) + ridge * counts
    products = (centred.reshape(-1, len(table)) @ table).reshape(len(fits), -1, table.shape[1])
    orders = np.zeros((len(fits), n_steps), int)
    for step in range(n_steps):
        gains = np.einsum("ftc,ftc->fc", products, products) / lengths
        gains[fits[:, None], orders[:, :step]] = -1
        orders[:, step] = best = gains.argmax(axis=1)
        column, length = table[:, best].T * masks, np.sqrt(lengths[fits, best])[:, None]
        basis[:, step + 1] = (column - (column[:, None] @ basis.transpose(0, 2, 1) @ basis)[:, 0]) / length
        overlaps = basis[:, step + 1] @ table
        products -= (products[fits, :, best] / length)[:, :, None] * overlaps[:, None]
        lengths = np.maximum(lengths - overlaps**2, ridge * counts)
    return orders


def marker_values(matrices: list[Matrix], places: np.ndarray) -> np.ndarray:
    """The features at these pairs of view and column, side by side."""
    values = np.empty((matrices[0].shape[0], len(places)))
    for view in np.unique(places[:, 0]):
        values[:, places[:, 0] == view] = values_at(matrices[view], places[places[:, 0] == view, 1])
    return values


def values_at(matrix: Matrix, columns: np.ndarray) -> np.ndarray:
    """Some columns, with NaN throughout a row that lacks the view."""
    return np.where(present_rows(matrix)[:, None], dense(matrix[:, columns]).astype(float), np.nan)


def _frequent_columns(matrix: Matrix) -> np.ndarray:
    n_rows, counts = matrix.shape[0], (abs(matrix) > 0).sum(axis=0)
    most = max(SPARSE_CELLS, 5 * counts.sum()) // n_rows  # this never cuts a view that is mostly filled
    commonest = np.sort(np.argsort(-counts, kind="stable")[:most])
    return commonest[counts[commonest] >= min(MIN_NON_ZERO, 1 + n_rows // 10)]


def _logged(values: np.ndarray, log: np.ndarray) -> np.ndarray:
    logged = values.copy()
    logged[:, log] = np.log1p(values[:, log].clip(0))
    return logged


def _mean(values: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    return values.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each column's known cells. A deviation that only rounding made is zero."""
    mean = _mean(values)
    deviation = np.sqrt(_mean((values - mean) ** 2))
    return mean, np.where(deviation > 1e-12 * np.abs(mean), deviation, 0)


def _fits_by_size(columns: np.ndarray, targets: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Least squares on the first columns of the `train` rows, for every row, as sizes x rows x targets."""
    columns, mean = columns - columns[train].mean(axis=0, dtype=float), targets[train].mean(axis=0)
    gram = columns[train].T @ columns[train] + FIT_RIDGE * train.sum() * np.eye(columns.shape[1])
    basis = np.linalg.solve(np.linalg.cholesky(gram), columns.T)
    return mean + np.cumsum(basis[:, :, None] * (basis[:, train] @ (targets[train] - mean))[:, None], axis=0)


def _subsets(labels: Labels, n_folds: int, n_repeats: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Masks of the folds of the training rows, dealt several times. There are none if all are of one group."""
    codes, rows = np.where(labels.train, labels.codes, UNLABELLED), np.arange(len(labels.codes))
    folds = [fold for _ in range(n_repeats) for fold in deal_folds(codes, n_folds, rng, labels.groups)]
    return [np.isin(rows, fold) for fold in folds if len(fold) < labels.train.sum()]
