"""A summary of the fitted rows, with no single one in it.

By it a model tells the new rows that it cannot vouch for, and those that it was fitted on, with no need of their ids.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import Matrix, blocks, dense
from mvrl.core.storable import storable
from mvrl.data.labels import Labels, group_numbers
from mvrl.data.splits import deal_folds, draw_rows
from mvrl.data.views import Views, mix_bits, present_rows, row_hashes
from mvrl.linalg.sketch import Sketch, mean_distances
from mvrl.methods.missingness import by_pattern
from mvrl.preprocessing.outliers import Ranges

MAX_ROWS, MAX_LABELLED = 2_500, 1_000
MIN_ROWS = 30
CLUSTER_SIZE, MIN_MEMBERS = 5, 3  # the rows of a prototype, and how many must have a view for it to have that view
NEIGHBOURS, CLOSEST = 5, 2
FOLDS = 5
FAR_SHARE = 0.012  # of ordinary rows, marked for their distance
UNREACHED_SHARE = 0.015  # and for lying where no label is
ALPHA, STEPS, DRAWS = 0.9, 30, 24
SAME = 1e-5
BITS_PER_KEY, PROBES = 32, 12  # a stranger then passes the filter about once in a million
SPARE_BITS = 14  # of entropy beyond the number of rows, so that two examples seldom have equal values
MIN_DISTINCT = 0.8
COLUMNS_SEEN = 200


@dataclass(frozen=True)
class FittedRows:
    """A bounded sample of the unscaled rows. Few fits are asked about it, so its `Reference` is made on demand."""

    matrices: list[Matrix]
    labelled: np.ndarray
    groups: np.ndarray
    keys: np.ndarray  # of all rows

    @classmethod
    def draw(cls, matrices: list[Matrix], labels: Labels) -> "FittedRows":
        n_rows = len(labels.codes)
        rows = np.arange(n_rows)
        if n_rows > MAX_ROWS:
            shuffled = np.random.default_rng(0).permutation(n_rows)
            queue = np.concatenate([shuffled[labels.known[shuffled]][:MAX_LABELLED], shuffled[:MAX_ROWS]])
            rows = np.sort(queue[np.sort(np.unique(queue, return_index=True)[1])][:MAX_ROWS])
        groups = rows if labels.groups is None else labels.groups[rows]
        return cls([matrix[rows] for matrix in matrices], labels.known[rows], groups, row_keys(matrices))


@storable("RowFilter")
@dataclass(frozen=True)
class RowFilter:
    """A Bloom filter of the fitted rows' hashes. It can confirm a row that is shown to it, and lists none.

    `telling` marks the views, and last all views together, whose values tell examples apart. Age and sex do not.
    """

    bits: np.ndarray
    telling: np.ndarray

    @classmethod
    def fit(cls, keys: np.ndarray, sample: list[Matrix]) -> "RowFilter":
        """From the `row_keys` of all rows, and a sample of the rows themselves."""
        entropies = [_entropy(matrix[present_rows(matrix)]) for matrix in sample]
        telling = np.array([*entropies, sum(entropies)]) >= np.log2(len(keys)) + SPARE_BITS
        telling &= [len(np.unique(own[own > 0])) >= MIN_DISTINCT * np.count_nonzero(own) for own in keys.T]
        distinct, counts = np.unique(keys[:, telling], return_counts=True)
        kept = distinct[(distinct > 0) & (counts == 1)]  # values that recur, such as all zeros, are nobody's own
        bits = np.zeros((len(kept) + 32) * BITS_PER_KEY // 8, np.uint8)
        for byte, mask in _probes(kept, len(bits)):
            np.bitwise_or.at(bits, byte, mask)
        return cls(bits, telling)

    def contains(self, matrices: list[Matrix]) -> np.ndarray:
        """Marks the rows that have a fitted row's very values in some view."""
        keys = row_keys(matrices)[:, self.telling]
        found = keys > 0
        for byte, mask in _probes(keys, len(self.bits)):
            found &= self.bits[byte] & mask > 0
        return np.asarray(found.any(axis=1))


@storable("Reference")
@dataclass(frozen=True)
class Reference:
    """A row is unusual if its values are out of range, if it is far from all fitted rows, or if no label is near it.

    The fitted rows are kept as `points`: prototypes that each average five or more similar rows (microaggregation).
    `reach` is how much of the labels' mass diffuses to each over the rows' neighbour graph. A class that nobody
    labelled is a cluster that gets little. `limits` has the largest ordinary distance for some sets of views. Views
    that fewer than two sampled rows have are None.
    """

    ranges: list[Ranges | None]
    sketches: list[Sketch | None]
    points: Views
    limits: dict[tuple[bool, ...], float]
    reach: np.ndarray
    min_reach: float
    neighbours: int = CLOSEST  # the points whose reach a row takes
    fitted: RowFilter | None = None

    @classmethod
    def fit(cls, sample: FittedRows, prototypes: bool = True) -> "Reference":
        n_rows, rng = len(sample.groups), np.random.default_rng(0)
        groups = group_numbers(sample.groups, n_rows)
        half = np.isin(np.arange(n_rows), draw_rows(n_rows, n_rows // 2, rng, groups))
        ranges, sketches = list[Ranges | None](), list[Sketch | None]()
        for matrix in sample.matrices:
            present = present_rows(matrix)
            ranges.append(Ranges.fit(matrix[present], half[present]) if present.sum() >= 2 else None)
            sketches.append(Sketch.fit(matrix[present]) if present.sum() >= 2 else None)
        rows, fitted = _sketched(sketches, sample.matrices), RowFilter.fit(sample.keys, sample.matrices)
        if n_rows < MIN_ROWS or not prototypes:
            return cls(ranges, sketches, rows.take(np.zeros(0, int)), {}, np.zeros(0), 0.0, fitted=fitted)
        distances = mean_distances(rows, rows)
        points, averaging = _prototypes(rows, distances, groups)
        reach, min_reach = np.ones(points.n_rows), 0.0
        if 0 < sample.labelled.mean() < 1:
            reach, min_reach = _reach(rows, points, averaging, sample.labelled, groups, rng)
        limits = _held_out_limits(rows, distances, groups, rng)
        return cls(ranges, sketches, points, limits, reach, min_reach, fitted=fitted)

    def unusual(self, matrices: list[Matrix]) -> np.ndarray:
        points = _sketched(self.sketches, matrices)
        marked = np.zeros(points.n_rows, bool)
        for ranges, matrix, present in zip(self.ranges, matrices, points.present.T):
            if ranges and present.any():
                marked[present] |= ranges.outside(matrix[present])
        if not self.limits:
            return marked
        for rows, pattern in by_pattern(points.present):
            nearest, distances = nearest_points(points.take(rows), self.points, self.neighbours)
            marked[rows] |= distances > self._limit(tuple(pattern.tolist()))
            marked[rows] |= self.reach[nearest].mean(axis=1) < self.min_reach
        return marked

    def _limit(self, pattern: tuple[bool, ...]) -> float:
        """A mean over views is at most their largest, so that bounds a set of views that has no limit of its own."""
        alone = [self.limits[tuple(view.tolist())] for view in np.eye(len(pattern), dtype=bool)[list(pattern)]]
        return self.limits.get(pattern, max(alone, default=np.inf))


def view_patterns(n_views: int) -> list[tuple[bool, ...]]:
    """The sets of views that get a limit: every set of up to four views, and else one, all but one, and all."""
    if n_views <= 4:
        return list(product([True, False], repeat=n_views))[:-1]
    alone = np.eye(n_views, dtype=bool)
    return list(map(tuple, np.vstack([alone, ~alone, alone.any(axis=0)]).tolist()))


def with_only(rows: Views, pattern: tuple[bool, ...]) -> tuple[np.ndarray, Views]:
    """The numbers of some rows that have these views, and those rows as if they had no others."""
    able = np.flatnonzero(rows.present[:, list(pattern)].all(axis=1))[:MAX_LABELLED]
    return able, Views([matrix[able] for matrix in rows.matrices], rows.present[able] & pattern)


def distance_limit(distances: np.ndarray) -> float:
    if len(distances) < MIN_ROWS:
        return np.inf
    return float(np.quantile(distances, 1 - FAR_SHARE, method="higher")) + SAME


def _prototypes(rows: Views, distances: np.ndarray, groups: np.ndarray) -> tuple[Views, sp.csr_array]:
    """The means of small clusters, in an order that tells nothing, and the matrix that averages their members.

    The most remote row left takes its nearest ones, of other groups where it can, as in the method MDAV.
    """
    cluster, free = np.full(rows.n_rows, -1), np.arange(rows.n_rows)
    n_candidates = CLUSTER_SIZE * (1 if len(np.unique(groups)) == len(groups) else 20)
    remoteness = np.median(distances[:, :: 1 + rows.n_rows // 200], axis=1)
    for number, seed in enumerate(np.argsort(-remoteness)):
        if cluster[seed] < 0:
            gaps = np.where(free == seed, -1, distances[seed, free])
            near = np.argpartition(gaps, min(n_candidates, len(free)) - 1)[:n_candidates]
            members = free[near[np.argsort(gaps[near])]]
            if n_candidates > CLUSTER_SIZE:
                firsts = np.unique(groups[members], return_index=True)[1]
                members = np.append(members[np.sort(firsts)], np.delete(members, firsts))
            cluster[members[:CLUSTER_SIZE] if len(free) >= 2 * CLUSTER_SIZE else free] = number
            free = np.flatnonzero(cluster < 0)
    numbers = np.unique(cluster, return_inverse=True)[1]
    belongs = sp.csr_array((np.ones(rows.n_rows, np.float32), (numbers, np.arange(rows.n_rows))))
    counts = belongs @ rows.present.astype(np.float32)
    weights = (counts >= MIN_MEMBERS) / np.maximum(counts, 1)
    sums = [belongs @ (matrix * has[:, None]) for matrix, has in zip(rows.matrices, rows.present.T)]
    points = Views([total * weight[:, None] for total, weight in zip(sums, weights.T)], weights > 0)
    order = points.anonymous_order()
    return points.take(order), (sp.diags_array(1 / belongs.sum(axis=1)) @ belongs)[order]


def _held_out_limits(
    rows: Views, distances: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> dict[tuple[bool, ...], float]:
    """From the distances of each fold's rows to the prototypes of the others, as new rows would meet them."""
    found = {pattern: [np.zeros(0)] for pattern in view_patterns(len(rows.matrices))}
    for fold in deal_folds(np.zeros(rows.n_rows, int), FOLDS, rng, groups):
        if len(rest := np.setdiff1d(np.arange(rows.n_rows), fold)) > CLOSEST * CLUSTER_SIZE:
            points = _prototypes(rows.take(rest), distances[np.ix_(rest, rest)], groups[rest])[0]
            for pattern, parts in found.items():
                probes = with_only(rows.take(fold), pattern)[1]
                parts += [nearest_points(probes, points, CLOSEST)[1]] if probes.n_rows else []
    return {pattern: distance_limit(np.concatenate(parts)) for pattern, parts in found.items()}


def _sketched(sketches: list[Sketch | None], matrices: list[Matrix]) -> Views:
    points = [
        sketch(matrix) if sketch else np.zeros((matrix.shape[0], 1)) for sketch, matrix in zip(sketches, matrices)
    ]
    present = [present_rows(matrix) & (sketch is not None) for sketch, matrix in zip(sketches, matrices)]
    return Views(points, np.column_stack(present))


def nearest_points(
    rows: Views, points: Views, count: int, groups: tuple[np.ndarray, np.ndarray] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest points outside its group, and its mean distance to the closest. A point skips itself."""
    nearest, means = [], []
    for part in blocks(rows.n_rows, 4 * points.n_rows):
        distances = mean_distances(rows.take(part), points)
        if groups:
            distances[groups[0][part, None] == groups[1]] = np.inf
        else:
            own = np.flatnonzero(distances.min(axis=1) < SAME)
            distances[own, distances[own].argmin(axis=1)] = np.inf
        nearest.append(np.argpartition(distances, count - 1, axis=1)[:, :count])
        means.append(np.sort(np.take_along_axis(distances, nearest[-1], axis=1))[:, :CLOSEST].mean(axis=1))
    return np.vstack(nearest), np.concatenate(means)


def _reach(
    rows: Views,
    points: Views,
    averaging: sp.csr_array,
    labelled: np.ndarray,
    groups: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """The mass at each point, and the least that an ordinary unlabelled row's neighbours have.

    That limit is the lower of two: from labelling as many rows at random, and from hiding some of the real labels.
    """
    n_rows = rows.n_rows
    nearest = nearest_points(rows, rows, NEIGHBOURS)[0]
    links = sp.csr_array((np.ones(nearest.size), nearest.ravel(), np.arange(n_rows + 1) * NEIGHBOURS), (n_rows, n_rows))
    walk = sp.diags_array(1 / (links + links.T).sum(axis=1)) @ (links + links.T)
    drawn = np.zeros((n_rows, DRAWS), bool)
    for draw in drawn.T:
        draw[draw_rows(n_rows, int(labelled.sum()), rng, groups)] = True
    hidden = labelled[:, None] & (rng.permutation(n_rows)[groups, None] % DRAWS == np.arange(DRAWS))
    sources = mass = np.column_stack([labelled, drawn, labelled[:, None] & ~hidden]).astype(float)
    for _ in range(STEPS):
        mass = (1 - ALPHA) * sources + ALPHA * (walk @ mass)
    mass = averaging @ mass
    at_random, when_hidden = np.hsplit(mass[nearest_points(rows, points, CLOSEST)[0], 1:].mean(axis=1), 2)
    limit = min(np.quantile(at_random[~drawn], UNREACHED_SHARE), np.quantile(when_hidden[hidden], UNREACHED_SHARE))
    return mass[:, 0], float(limit)


def row_keys(matrices: list[Matrix]) -> np.ndarray:
    """A hash of each row in each view, or 0 where it lacks the view, and last one of all its views."""
    keys = [mix_bits(row_hashes(each) + np.uint64(v + 1)) * present_rows(each) for v, each in enumerate(matrices)]
    return np.column_stack([*keys, mix_bits(np.sum(keys, axis=0))])


def _probes(keys: np.ndarray, n_bytes: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for probe in range(PROBES):
        place = mix_bits(keys + np.uint64(probe)) % np.uint64(8 * n_bytes)
        yield place // 8, np.left_shift(1, place % 8).astype(np.uint8)


def _entropy(matrix: Matrix) -> float:
    """The collision entropy of a row in bits, as if the fullest columns were independent."""
    fullest = np.argsort(-(matrix != 0).sum(axis=0))[:COLUMNS_SEEN]
    columns = dense(matrix[:, fullest]).astype(np.float32)
    shares = [np.unique(column, return_counts=True)[1] / len(column) for column in columns.T]
    return float(sum(-np.log2(share @ share) for share in shares if len(share)))
