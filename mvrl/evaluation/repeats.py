"""Rows that look like repeats of each other, as several samples of one patient do, and the groups that they form."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from mvrl.core.matrices import Matrix, blocks, dense, squared_lengths
from mvrl.data.graph import GraphView
from mvrl.data.multiview import MultiViewData
from mvrl.data.views import Views
from mvrl.linalg.sketch import CLIP, mean_distances, principal_axes
from mvrl.preprocessing.preprocessor import Preprocessor

MIN_ROWS, MAX_ROWS = 45, 2_000
NEIGHBOURS, LARGEST_CLUMP = 40, 12
LARGEST_GROUP = 2 * LARGEST_CLUMP  # so that a few wrong links do not chain all rows together
NEAR = 0.8  # of the squared distance to the first neighbour that no clump reaches
DIMENSIONS = 128
MIN_COLUMNS, MIN_VALUES = 8, 20  # in a view with fewer, rows are alike by chance
EARLY_GAPS, EARLY_RATIO, LEAP_RATIO = 6, 1.4, 8.0


def near_copy_groups(data: MultiViewData) -> np.ndarray | None:
    """A group for each row, if most have a few neighbours far nearer than the rest, in all views or in a rich one.

    Only the first rows and the labelled ones are grouped. The others get "", and so stand alone.
    """
    rows = np.flatnonzero(data.labelled | (np.arange(len(data)) < MAX_ROWS))
    tables = {name: view for name, view in data.raw.items() if not isinstance(view, GraphView)}
    names = [name for name, view in tables.items() if view.present[:MAX_ROWS].sum() >= MIN_ROWS]
    if not names:
        return None
    part = data.select(names) if len(rows) == len(data) else data.select(names).take(rows)
    views = Preprocessor.fit_transform(part)[1]
    points = [_principal_components(*view) for view in zip(views.matrices, views.present.T)]
    rich = [v for v, matrix in enumerate(part.views) if _is_rich(matrix[:MAX_ROWS][views.present[:MAX_ROWS, v]])]
    choices = [[v] for v in rich if len(points) > 1]
    if rich or sum(views.widths) >= MIN_COLUMNS * MIN_VALUES:
        choices.insert(0, list(range(len(points))))
    for chosen in choices:
        has = np.flatnonzero(views.present[:, chosen].any(axis=1))
        subset = Views([points[v] for v in chosen], views.present[:, chosen]).take(has)
        if _are_clumped(_neighbours(subset.take(slice(MAX_ROWS)))[1]):
            groups = np.full(len(data), "", object)
            groups[rows[has]] = [f"near {data.ids[row]}" for row in rows[has[_clumps(*_neighbours(subset))]]]
            return groups.astype(str)
    return None


def _principal_components(matrix: Matrix, present: np.ndarray) -> np.ndarray:
    """In units that give the view a total variance of one."""
    matrix = matrix.clip(-CLIP, CLIP) if isinstance(matrix, np.ndarray) else matrix
    sample = matrix[np.flatnonzero(present)[:MAX_ROWS]]
    points = matrix @ principal_axes(sample, DIMENSIONS)
    spread = np.sqrt(squared_lengths(points[present] - points[present].mean(axis=0)).mean())
    return (points / (spread or 1)).astype(np.float32)


def _is_rich(matrix: Matrix) -> bool:
    columns = dense(matrix[:, :: 1 + matrix.shape[1] // 50]).T
    return matrix.shape[1] >= MIN_COLUMNS and np.median([len(np.unique(column)) for column in columns]) >= MIN_VALUES


def _neighbours(points: Views) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest others, and the logarithms of their squared distances, infinite if they share no view."""
    numbers, logs = [], []
    for block in blocks(points.n_rows, 4 * points.n_rows):
        distances = mean_distances(points.take(block), points)
        np.fill_diagonal(distances[:, block], np.inf)
        nearest = np.argpartition(distances, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
        nearest = np.take_along_axis(nearest, np.take_along_axis(distances, nearest, axis=1).argsort(axis=1), axis=1)
        numbers.append(nearest)
        logs.append(np.log(np.take_along_axis(distances, nearest, axis=1) + 1e-5))
    return np.vstack(numbers), np.vstack(logs)


def _gaps(logs: np.ndarray) -> np.ndarray:
    """Where rows are spread smoothly, k times the gap in log distance after the kth neighbour is alike for all k."""
    return np.diff(logs, axis=1) * np.arange(1, NEIGHBOURS)


def _are_clumped(logs: np.ndarray) -> bool:
    gaps = _gaps(logs[np.isfinite(logs[:, -1])])
    usual = gaps[:, LARGEST_CLUMP:].mean(axis=1) + 1e-3
    early, leap = gaps[:, :EARLY_GAPS].mean(axis=1) / usual, gaps[:, :LARGEST_CLUMP].max(axis=1) / usual
    return bool(len(gaps)) and bool(np.median(early) > EARLY_RATIO or np.median(leap) > LEAP_RATIO)


def _clumps(neighbours: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """For each row, one row of its clump. A row links to the neighbours before its widest gap, shortest links first."""
    counts = 1 + np.diff(np.minimum(logs, 50), axis=1)[:, :LARGEST_CLUMP].argmax(axis=1)
    is_near = logs < logs[:, [LARGEST_CLUMP]] + np.log(NEAR)  # a row with no copy has a widest gap too
    rows, places = np.nonzero((np.arange(NEIGHBOURS) < counts[:, None]) & is_near)
    order, clumps = np.argsort(logs[rows, places], kind="stable"), DisjointSet(range(len(logs)))
    for row, other in zip(rows[order].tolist(), neighbours[rows, places][order].tolist()):
        if clumps.subset_size(row) + clumps.subset_size(other) <= min(LARGEST_GROUP, len(logs) // 4):
            clumps.merge(row, other)
    return np.array([clumps[row] for row in range(len(logs))])
