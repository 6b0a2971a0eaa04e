"""What is known of a row beside its features, and tests of whether the labels or the predictions go with it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import scipy.linalg as la
from pandas.tseries.api import guess_datetime_format
from scipy import stats

from mvrl.data.multiview import MultiViewData
from mvrl.data.splits import Shuffles
from mvrl.tasks import task_named

Kind = Literal["covariate", "missing views", "row order", "column", "leak"]

RELATED = 0.05  # the chance that any unrelated confounder at all is taken to go with the labels
MAX_LEVELS = 100
MAX_TESTED_ROWS = 2_000
ROWS_PER_BIN, MAX_BINS = 12, 20
ROWS_PER_KNOT, MAX_KNOTS = 25, 10
N_SHUFFLES = 99


@dataclass(frozen=True)
class Confounder:
    """`values` has one for each row of the data: a category's number if `categorical`, else a number or NaN.

    A number may act by a `step`, as a date does when the reagents were changed.
    """

    name: str
    kind: Kind
    values: np.ndarray
    categorical: bool
    step: float = np.inf

    def strata(self, rows: np.ndarray) -> np.ndarray:
        """A stratum for each of `rows`: its category, or its quantile. Blanks form one of their own."""
        if self.categorical:
            return self.values[rows]
        n_bins = np.clip(len(rows) // ROWS_PER_BIN, 2, MAX_BINS)
        bins = np.nan_to_num(np.floor(_quantiles(self.values[rows]) * n_bins), nan=n_bins).astype(int)
        return 2 * bins + (self.values[rows] > self.step)

    def design(self, rows: np.ndarray) -> np.ndarray:
        """Columns to regress on: one for each category, or those of a `spline`."""
        if self.categorical:
            return (self.values[rows, None] == np.unique(self.values[rows])).astype(float)
        return np.column_stack([spline(self.values[rows]), self.values[rows] > self.step])


def confounders_of(data: MultiViewData) -> list[tuple[Confounder, bool]]:
    """Each covariate, the views that a row lacks, and the row order, and whether the labels go with each."""
    readings = [] if data.covariates is None else [_readings(*column) for column in data.covariates.items()]
    present = np.column_stack([view.present for view in data.raw.values()])
    if not present[data.labelled].all():
        patterns = np.unique(present, axis=0, return_inverse=True)[1]
        readings.append([Confounder("missing views", "missing views", _levels(patterns), True)])
    order = np.arange(len(data)) if data.row_order is None else data.row_order
    readings.append([Confounder("row order", "row order", order.astype(float), False)])

    rows = np.random.default_rng(0).permutation(np.flatnonzero(data.labelled))[:MAX_TESTED_ROWS]
    targets = task_named(data.task).contrast_matrix(data.y[rows])
    groups = None if data.groups is None else data.groups[rows]
    found = []
    for ways in readings:
        p_values = [dependence_test(way.design(rows), targets, groups) for way in ways]
        found.append((ways[np.argmin(p_values)], min(p_values) * len(ways) * len(readings) < RELATED))
    return found


def dependence_test(design: np.ndarray, values: np.ndarray, groups: np.ndarray | None) -> float:
    """The p-value of the share of `values` that `design` explains, from a gamma fitted to shuffles of whole groups."""
    basis, values = orthonormal(design), values - values.mean(axis=0)
    share, by_chance = _shuffled(lambda each: np.square(basis.T @ each).sum() / (each.var() or 1), values, groups)
    mean, variance = by_chance.mean(), by_chance.var()
    if variance <= 1e-12 * mean**2:
        return 1.0
    return float(stats.gamma.sf(share, mean**2 / variance, scale=variance / mean))


def agreement_z(targets: np.ndarray, predictions: np.ndarray, groups: np.ndarray | None) -> float:
    """By how many standard deviations the columns of two centred matrices agree more than when shuffled."""
    product, by_chance = _shuffled(lambda each: np.vdot(targets, each), predictions, groups)
    return float(product / by_chance.std()) if by_chance.std() > 1e-6 else 0.0


def spline(values: np.ndarray) -> np.ndarray:
    """The basis of a linear spline in the values' ranks, and a column that marks the blanks."""
    n_knots, quantiles = np.clip(len(values) // ROWS_PER_KNOT, 2, MAX_KNOTS), _quantiles(values)
    hats = np.maximum(1 - np.abs(quantiles[:, None] * (n_knots - 1) - np.arange(n_knots)), 0)
    return np.column_stack([np.nan_to_num(hats), np.isnan(quantiles)])


def orthonormal(design: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the centred columns. It has no column if they are constant."""
    vectors, lengths, _ = la.svd(design - design.mean(axis=0), full_matrices=False)
    return vectors[:, lengths > 1e-6]


def residuals(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    """What is left of each column after a regression on `design` and a constant."""
    basis, centred = orthonormal(design), values - values.mean(axis=0)
    return centred - basis @ (basis.T @ centred)


def _quantiles(values: np.ndarray) -> np.ndarray:
    return (stats.rankdata(values, nan_policy="omit") - 0.5) / max(np.count_nonzero(~np.isnan(values)), 1)


def _shuffled(
    statistic: Callable[[np.ndarray], float], values: np.ndarray, groups: np.ndarray | None
) -> tuple[float, np.ndarray]:
    shuffles = Shuffles.draw(values, N_SHUFFLES, np.random.default_rng(0), groups)
    return statistic(values), np.array([statistic(shuffles(values, draw)) for draw in range(N_SHUFFLES)])


def _readings(name: object, column: pd.Series) -> list[Confounder]:
    """Numbers that recur may be plates as well as ages, so they are read both ways."""
    column = column.mask(column.astype(object).eq(""))
    ways = [Confounder(str(name), "covariate", ranks, False) for ranks in _orders(column) if column.nunique() > 2]
    if not ways or 3 * column.nunique() <= column.count():
        ways.append(Confounder(str(name), "covariate", _levels(column), True))
    return ways


def _orders(column: pd.Series) -> list[np.ndarray]:
    """The cells' ranks as numbers or as dates, in each reading that fits them all: 03/05 may be March or May."""
    if column.dtype == "category" or not column.count():
        return []
    cells = column.astype("string")
    readings = [pd.to_numeric(cells, errors="coerce")]
    if readings[0].count() < cells.count():
        with warnings.catch_warnings(action="ignore"):  # that the first cell allows only the other order
            guessed = [guess_datetime_format(cells.dropna().iloc[0], dayfirst) for dayfirst in (False, True)]
        formats = dict.fromkeys(filter(None, ["ISO8601", *guessed]))
        readings = [pd.to_datetime(cells, format=each, errors="coerce", utc=True) for each in formats]
    return [each.rank().to_numpy(float, na_value=np.nan) for each in readings if each.count() == cells.count()]


def _levels(values: np.ndarray | pd.Series) -> np.ndarray:
    """Category numbers. Those that occur once, or are not among the commonest, share one."""
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    sizes = np.bincount(codes)
    places = np.argsort(-sizes, kind="stable").argsort()
    return np.where(sizes > 1, np.minimum(places, MAX_LEVELS), MAX_LEVELS)[codes]
