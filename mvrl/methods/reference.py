"""What a model was fitted on, in brief, so that it can tell which rows it should not vouch for."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import Matrix, blocks
from mvrl.core.storable import storable
from mvrl.data.groups import group_numbers
from mvrl.data.labels import Labels
from mvrl.data.presence import present_rows
from mvrl.data.splits import draw_rows
from mvrl.data.views import Views
from mvrl.linalg.sketch import Sketch, mean_distances
from mvrl.preprocessing.ranges import Ranges

MAX_ROWS, MAX_LABELLED = 2_500, 1_000
MIN_ROWS = 30
NEIGHBOURS, CLOSEST = 5, 2
FAR_SHARE = 0.012  # of ordinary rows, marked for their distance
UNREACHED_SHARE = 0.015  # and for lying where no label is
ALPHA, STEPS, DRAWS = 0.9, 30, 24
SAME = 1e-5


@dataclass(frozen=True)
class FittedRows:
    """A bounded sample of the unscaled rows. Few fits are asked about it, so its `Reference` is made on demand."""

    matrices: list[Matrix]
    labelled: np.ndarray
    groups: np.ndarray

    @classmethod
    def draw(cls, matrices: list[Matrix], labels: Labels) -> "FittedRows":
        n_rows = len(labels.codes)
        rows = np.arange(n_rows)
        if n_rows > MAX_ROWS:
            shuffled = np.random.default_rng(0).permutation(n_rows)
            queue = np.concatenate([shuffled[labels.known[shuffled]][:MAX_LABELLED], shuffled[:MAX_ROWS]])
            rows = np.sort(queue[np.sort(np.unique(queue, return_index=True)[1])][:MAX_ROWS])
        groups = rows if labels.groups is None else labels.groups[rows]
        return cls([matrix[rows] for matrix in matrices], labels.known[rows], groups)


@storable("Reference")
@dataclass(frozen=True)
class Reference:
    """A row is unusual if its values are out of range, if it is far from all fitted rows, or if no label is near it.

    `reach` is how much of the labels' mass diffuses to each of `points` over their neighbour graph. A class that nobody
    labelled is a cluster that gets little. Views that fewer than two sampled rows have are None.
    """

    ranges: list[Ranges | None]
    sketches: list[Sketch | None]
    points: Views
    groups: np.ndarray
    reach: np.ndarray
    min_reach: float

    @classmethod
    def fit(cls, sample: FittedRows) -> "Reference":
        n_rows, rng = len(sample.groups), np.random.default_rng(0)
        groups = group_numbers(sample.groups, n_rows)
        half = np.isin(np.arange(n_rows), draw_rows(n_rows, n_rows // 2, rng, groups))
        ranges, sketches = list[Ranges | None](), list[Sketch | None]()
        for matrix in sample.matrices:
            present = present_rows(matrix)
            ranges.append(Ranges.fit(matrix[present], half[present]) if present.sum() >= 2 else None)
            sketches.append(Sketch.fit(matrix[present]) if present.sum() >= 2 else None)
        points = _sketched(sketches, sample.matrices)
        reach, min_reach = np.ones(n_rows), 0.0
        if n_rows >= MIN_ROWS and 0 < sample.labelled.mean() < 1:
            reach, min_reach = _reach(points, sample.labelled, groups, rng)
        return cls(ranges, sketches, points, groups, reach, min_reach)

    def unusual(self, matrices: list[Matrix]) -> np.ndarray:
        points = _sketched(self.sketches, matrices)
        marked = np.zeros(points.n_rows, bool)
        for ranges, matrix, present in zip(self.ranges, matrices, points.present.T):
            if ranges and present.any():
                marked[present] |= ranges.outside(matrix[present])
        if self.points.n_rows < MIN_ROWS:
            return marked
        patterns, pattern_of = np.unique(points.present, axis=0, return_inverse=True)
        for number, pattern in enumerate(patterns):
            rows = np.flatnonzero(pattern_of == number)
            nearest, distances = _nearest(points.take(rows), self.points)
            marked[rows] |= distances > self._max_distance(pattern)
            marked[rows] |= self.reach[nearest].mean(axis=1) < self.min_reach
        return marked

    def _max_distance(self, pattern: np.ndarray) -> float:
        """From the fitted rows, as if they had only these views and their own group were not there."""
        rows = np.flatnonzero(self.points.present[:, pattern].all(axis=1))[:MAX_LABELLED]
        if len(rows) < MIN_ROWS or not pattern.any():
            return np.inf
        probes = self.points.take(rows)
        probes = Views(probes.matrices, probes.present & pattern)
        distances = _nearest(probes, self.points, (self.groups[rows], self.groups))[1]
        return float(np.quantile(distances, 1 - FAR_SHARE, method="higher")) + SAME


def _sketched(sketches: list[Sketch | None], matrices: list[Matrix]) -> Views:
    points = [
        sketch(matrix) if sketch else np.zeros((matrix.shape[0], 1)) for sketch, matrix in zip(sketches, matrices)
    ]
    present = [present_rows(matrix) & (sketch is not None) for sketch, matrix in zip(sketches, matrices)]
    return Views(points, np.column_stack(present))


def _nearest(
    rows: Views, points: Views, groups: tuple[np.ndarray, np.ndarray] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest points outside its group, and the mean distance to them. A fitted row skips itself."""
    nearest, means = [], []
    for part in blocks(rows.n_rows, 4 * points.n_rows):
        distances = mean_distances(rows.take(part), points)
        if groups:
            distances[groups[0][part, None] == groups[1]] = np.inf
        else:
            own = np.flatnonzero(distances.min(axis=1) < SAME)
            distances[own, distances[own].argmin(axis=1)] = np.inf
        nearest.append(np.argpartition(distances, NEIGHBOURS, axis=1)[:, :NEIGHBOURS])
        means.append(np.sort(np.take_along_axis(distances, nearest[-1], axis=1))[:, :CLOSEST].mean(axis=1))
    return np.vstack(nearest), np.concatenate(means)


def _reach(
    points: Views, labelled: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """The mass at each point, and the least that an ordinary unlabelled row's neighbours have.

    That limit is the lower of two: from labelling as many rows at random, and from hiding some of the real labels.
    """
    n_rows = points.n_rows
    nearest = _nearest(points, points)[0]
    links = sp.csr_array((np.ones(nearest.size), nearest.ravel(), np.arange(n_rows + 1) * NEIGHBOURS), (n_rows, n_rows))
    walk = sp.diags_array(1 / (links + links.T).sum(axis=1)) @ (links + links.T)
    drawn = np.zeros((n_rows, DRAWS), bool)
    for draw in drawn.T:
        draw[draw_rows(n_rows, int(labelled.sum()), rng, groups)] = True
    hidden = labelled[:, None] & (rng.permutation(n_rows)[groups, None] % DRAWS == np.arange(DRAWS))
    sources = mass = np.column_stack([labelled, drawn, labelled[:, None] & ~hidden]).astype(float)
    for _ in range(STEPS):
        mass = (1 - ALPHA) * sources + ALPHA * (walk @ mass)
    at_random, when_hidden = np.hsplit(links @ mass[:, 1:] / NEIGHBOURS, 2)
    limit = min(np.quantile(at_random[~drawn], UNREACHED_SHARE), np.quantile(when_hidden[hidden], UNREACHED_SHARE))
    return mass[:, 0], float(limit)
