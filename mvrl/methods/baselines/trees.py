"""Regression trees with several outputs: the table that they are grown on, one tree, and a stored sum of many."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import blocks
from mvrl.core.storable import storable
from mvrl.data.views import Views
from mvrl.methods.baselines.columns import Columns, step_gain

MIN_COLUMNS, MAX_COLUMNS = 300, 2000
ROWS_PER_BIN, MIN_BINS = 8, 24
LEAF = -1
MIN_WEIGHT = 0.1  # a smaller part of a row divides no further, which bounds the time


class TreeShape(NamedTuple):
    """`n_candidates` random columns compete for each split, with their best cut or with a random one.

    `ridge` is added to the curvature in each node, which draws the values of small ones towards zero.
    """

    max_depth: int
    min_leaf: int
    n_candidates: int
    ridge: float = 0.0
    random_cuts: bool = False


class Tree(NamedTuple):
    """Arrays with an entry for each node. `sizes` counts its training rows, and `values` is nodes x outputs."""

    children: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    sizes: np.ndarray
    values: np.ndarray


class TreeTable:
    """The most promising columns of some training rows, in which a row that lacks a view borrows a random row's.

    A tree would otherwise learn who lacks the view. There are about `width` columns, or one a row if that is more.
    """

    def __init__(self, views: Views, targets: np.ndarray, rng: np.random.Generator, width: int = MIN_COLUMNS) -> None:
        from scipy.stats import rankdata

        from mvrl.methods.baselines.growing import BIN_WIDTH, N_BINS  # imports Numba

        self.targets, self.rng = targets, rng
        self.columns = Columns.screen(views, targets, step_gain, int(np.clip(views.n_rows, width, MAX_COLUMNS)))
        table = self.columns(views)
        for view, present in enumerate(views.present.T):
            if present.any() and not present.all():
                # Donors take turns: one that is left out would get a leaf of its own, where its label counts in full.
                donors = np.resize(rng.permutation(np.flatnonzero(present)), (~present).sum())
                of_view = self.columns.view_of == view
                table[np.ix_(~present, of_view)] = table[np.ix_(donors, of_view)]
        self.n_rows, self.width = table.shape
        self.values = np.ascontiguousarray(table.T, np.float32)
        n_bins = np.clip(self.n_rows / ROWS_PER_BIN, MIN_BINS, N_BINS - 1)
        self.ranks = np.empty(self.values.shape, np.uint16)
        for part in blocks(self.width, 4 * self.n_rows):
            self.ranks[part] = rankdata(self.values[part], axis=1) * (BIN_WIDTH * n_bins / self.n_rows)

    def grow(
        self, rows: np.ndarray, gradients: np.ndarray, curvatures: np.ndarray, shape: TreeShape, counted: np.ndarray
    ) -> tuple[Tree, np.ndarray]:
        """Split `rows`, and give each node the Newton step of the `counted` rows. Also return the leaves of those."""
        from mvrl.methods.baselines.growing import grow, node_totals

        gradients, weights = np.ascontiguousarray(gradients, float), curvatures.mean(axis=1, dtype=float)
        *splits, sizes = grow(self.values, self.ranks, rows.copy(), gradients, weights, *shape, self.rng)
        totals, leaves = node_totals(*splits, self.values, counted, np.hstack([gradients, curvatures]))
        steps = totals[:, : gradients.shape[1]] / (totals[:, gradients.shape[1] :] + shape.ridge)
        return Tree(splits[0], splits[1], splits[2], sizes, steps), leaves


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
    def pack(cls, columns: Columns, trees: Sequence[Tree]) -> "Trees":
        n_nodes = [len(tree.features) for tree in trees]
        roots = np.cumsum([0, *n_nodes[:-1]])
        children, features, thresholds, sizes, values = map(np.concatenate, zip(*trees))
        splits = features != LEAF
        children += np.repeat(roots, n_nodes)[:, None]
        used = np.isin(np.arange(len(columns.view_of)), features[splits])
        features = np.where(splits, used.cumsum()[features] - 1, LEAF).astype(np.int32)
        shares = (sizes[children] / sizes[:, None]).astype(np.float32)
        values = sp.csr_array(values, dtype=np.float32)
        return cls(columns.only(used), roots, children, features, thresholds, shares, values)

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
