"""scikit-learn's trees as plain arrays, which save without pickle, and the table that they are grown on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from mvrl.core.storable import storable
from mvrl.data.views import Views
from mvrl.methods.baselines.columns import Columns, step_gain

MIN_COLUMNS, MAX_COLUMNS = 300, 2000
MAX_CANDIDATES = 80
ROUND_CELLS = 16_000  # that a round of boosting searches at each depth
LEAF = -1
MIN_WEIGHT = 0.1  # a smaller part of a row divides no further, which bounds the time


@storable("Trees")
@dataclass(frozen=True)
class Trees:
    """The sum of the `values` of the leaves that a row reaches. All trees' nodes are numbered in one series.

    At a split in a view that it lacks, a row goes both ways in the `shares` that the training rows did (Quinlan 1993).
    """

    columns: Columns
    roots: np.ndarray
    children: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    shares: np.ndarray
    values: sp.csr_array

    @classmethod
    def pack(cls, columns: Columns, trees: Sequence[Any], values: Sequence[np.ndarray]) -> "Trees":
        """From fitted decision trees, and for each a matrix of nodes x outputs."""
        nodes = [tree.tree_ for tree in trees]
        sizes = [tree.node_count for tree in nodes]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.vstack([np.column_stack([tree.children_left, tree.children_right]) for tree in nodes])
        splits = children[:, 0] != LEAF
        features = np.concatenate([tree.feature for tree in nodes])
        children += np.repeat(roots, sizes)[:, None]
        n_rows = np.concatenate([tree.weighted_n_node_samples for tree in nodes])
        used = np.isin(np.arange(len(columns.view_of)), features[splits])
        return cls(
            columns.only(used),
            roots,
            children.astype(np.int32),
            np.where(splits, used.cumsum()[features.clip(0)] - 1, LEAF).astype(np.int32),
            np.concatenate([tree.threshold for tree in nodes]),
            (n_rows[children] / n_rows[:, None]).astype(np.float32),
            sp.csr_array(np.vstack(values), dtype=np.float32),
        )

    def __call__(self, views: Views) -> np.ndarray:
        return self.columns.in_blocks(views, self._sum_of_leaves, 16 * len(self.roots))

    def _sum_of_leaves(self, table: np.ndarray, present: np.ndarray) -> np.ndarray:
        reached = self._leaves(table) if present.all() else self._shares_of_leaves(table, present)
        return (reached @ self.values).toarray()

    def _leaves(self, table: np.ndarray) -> sp.csr_array:
        nodes, cells = np.tile(self.roots, len(table)), np.ascontiguousarray(table).ravel()
        starts = np.repeat(np.arange(len(table)) * table.shape[1], len(self.roots))
        moving = np.flatnonzero(self.features.take(nodes) != LEAF)
        while len(moving):
            at = nodes.take(moving)
            side = cells.take(starts.take(moving) + self.features.take(at)) > self.thresholds.take(at)
            nodes[moving] = at = self.children.take(2 * at + side)
            moving = moving[self.features.take(at) != LEAF]
        pointers = np.arange(len(table) + 1) * len(self.roots)
        return sp.csr_array((np.ones(len(nodes), np.float32), nodes, pointers), (len(table), len(self.features)))

    def _shares_of_leaves(self, table: np.ndarray, present: np.ndarray) -> sp.csr_array:
        rows, nodes = np.repeat(np.arange(len(table)), len(self.roots)), np.tile(self.roots, len(table))
        weights, known, ends = np.ones(len(rows), np.float32), present[:, self.columns.view_of], []
        while len(rows):
            inner = np.flatnonzero(self.features[nodes] != LEAF)
            can_tell = known[rows[inner], self.features[nodes[inner]]]
            one_way, both_ways = inner[can_tell], inner[~can_tell & (weights[inner] > MIN_WEIGHT)]
            stays = np.ones(len(rows), bool)
            stays[one_way] = stays[both_ways] = False
            ends.append((weights[stays], rows[stays], nodes[stays]))

            at, forks = nodes[one_way], nodes[both_ways]
            side = (table[rows[one_way], self.features[at]] > self.thresholds[at]).view(np.int8)
            nodes = np.append(self.children[at, side], self.children[forks])
            weights = np.append(weights[one_way], weights[both_ways, None] * self.shares[forks])
            rows = np.append(rows[one_way], np.repeat(rows[both_ways], 2))
        weights, rows, nodes = map(np.concatenate, zip(*ends))
        return sp.csr_array((weights, (rows, nodes)), (len(table), len(self.features)))


def tree_table(views: Views, targets: np.ndarray, rng: np.random.Generator) -> tuple[Columns, np.ndarray]:
    """The columns to grow trees on, and their table, in which a row that lacks a view borrows a random row's.

    A tree would otherwise learn who lacks the view, and read a new cohort that all lack it as one kind of row.
    """
    columns = Columns.screen(views, targets, step_gain, int(np.clip(views.n_rows, MIN_COLUMNS, MAX_COLUMNS)))
    table = columns(views)
    for view, present in enumerate(views.present.T):
        if present.any() and not present.all():
            donors, of_view = rng.choice(np.flatnonzero(present), (~present).sum()), columns.view_of == view
            table[np.ix_(~present, of_view)] = table[np.ix_(donors, of_view)]
    return columns, table


def candidates(table: np.ndarray) -> int:
    """How many columns compete for each split: a third, but no fewer than a handful."""
    width = table.shape[1]
    return min(width, max(4, math.ceil(width / 3)), MAX_CANDIDATES)


def affordable(table: np.ndarray, trees_per_round: int = 1) -> int:
    """The most candidates for a boosted split. Many rows or classes get fewer, down to a forest's usual number."""
    return max(math.ceil(math.sqrt(table.shape[1])), ROUND_CELLS // (len(table) * trees_per_round))


def depth(n_rows: int) -> int:
    """Of a boosted tree: two up to about 200 rows, and one more for each doubling."""
    return max(2, int(np.log2(n_rows / 28)))


def leaf_size(n_rows: int) -> int:
    """The fewest rows in a leaf of a boosted tree."""
    return int(np.clip(n_rows // 12, 1, 20))


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))
