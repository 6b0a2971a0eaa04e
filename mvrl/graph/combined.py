"""The combined graph `W_1 + lambda_f (W_2 + ...)`, kept as log weights because a small sigma underflows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import blocks
from mvrl.core.storable import storable
from mvrl.data.views import Views
from mvrl.graph.knn import SEARCHES, KNNGraph
from mvrl.graph.neighbours import Edges, NeighbourIndex

# Row i of an adjacency lists the rows that i attends to, itself included. Attention ignores a row's scale, so each
# row's largest log weight is set to this value. It is not zero, which a sparse matrix would be free to drop.
STRONGEST = -1.0


@storable("CombinedGraph")
@dataclass(frozen=True)
class CombinedGraph:
    """The fitted rows' adjacencies: one for all views, or one for each if `combine` is off."""

    settings: KNNGraph
    lambda_f: float
    combine: bool
    indexes: list[NeighbourIndex]
    adjacencies: list[sp.csr_array]

    @classmethod
    def build(
        cls, views: Views, settings: KNNGraph, lambda_f: float = 1.0, combine: bool = True, device: str = "cpu"
    ) -> "CombinedGraph":
        if settings.k >= views.n_rows:
            raise ValueError(f"graph.k={settings.k} needs more than {views.n_rows} rows. Set it below {views.n_rows}.")
        pairs, exact_rows = zip(views.matrices, views.present.T), SEARCHES[settings.search]
        indexes = [NeighbourIndex.build(matrix, settings.metric, present, exact_rows) for matrix, present in pairs]
        graph = cls(KNNGraph(**settings.get_params()), lambda_f, combine, indexes, [])
        both_ways = [_both_ways(index.within(settings.k, device), views.n_rows) for index in indexes]
        edges_by_view = [2 * outgoing.nnz for outgoing, _ in both_ways]
        stacks = [_Stack(views.n_rows, n_edges) for n_edges in ([sum(edges_by_view)] if combine else edges_by_view)]
        for rows in blocks(views.n_rows, 8 * settings.k * len(indexes)):
            edges = [_union(outgoing[rows], incoming[rows]) for outgoing, incoming in both_ways]
            for stack, part in zip(stacks, graph._join(edges, rows, views.n_rows)):
                stack.put(rows, part)
        graph.adjacencies.extend(stack.adjacency() for stack in stacks)
        return graph

    def attach(self, views: Views, device: str = "cpu") -> list[sp.csr_array]:
        """The adjacencies with new rows appended. These attend to fitted rows, and no other row attends to them."""
        n_fitted = self.adjacencies[0].shape[0]
        triples = zip(self.indexes, views.matrices, views.present.T)
        edges = [index.query(matrix, present, self.settings.k, device) for index, matrix, present in triples]
        n_rows = n_fitted + views.n_rows
        return [
            sp.vstack([sp.csr_array((old.data, old.indices, old.indptr), (n_fitted, n_rows)), new], format="csr")
            for old, new in zip(self.adjacencies, self._join(edges, slice(n_fitted, n_rows), n_rows))
        ]

    def reordered(self, order: np.ndarray, views: Views) -> "CombinedGraph":
        """The same graph with its rows in this `order`, which `views` are in already. No trace of the old one stays."""
        indexes = [index.refilled(*view) for index, *view in zip(self.indexes, views.matrices, views.present.T)]
        return replace(self, indexes=indexes, adjacencies=[_reordered(each, order) for each in self.adjacencies])

    def _join(self, edges: list[Edges], rows: slice, n_columns: int) -> list[sp.csr_array]:
        """These `rows` of each adjacency. The edges count their rows from the first of them."""
        factors = [1.0] + [self.lambda_f] * (len(edges) - 1)
        groups = [list(zip(edges, factors))] if self.combine else [[(own, 1.0)] for own in edges]
        return [_adjacency(group, self.settings.sigma, rows, n_columns) for group in groups]


class _Stack:
    """Room for an adjacency that comes in blocks of rows. Keeping the blocks to join them would double its memory."""

    def __init__(self, n_rows: int, most_edges: int) -> None:
        self.pointers = np.zeros(n_rows + 1, int)
        self.columns, self.logs = np.empty(most_edges + n_rows, np.int32), np.empty(most_edges + n_rows, np.float32)

    def put(self, rows: slice, part: sp.csr_array) -> None:
        start = self.pointers[rows.start]
        self.pointers[rows.start : rows.stop + 1] = start + part.indptr
        self.columns[start : start + part.nnz], self.logs[start : start + part.nnz] = part.indices, part.data

    def adjacency(self) -> sp.csr_array:
        used = slice(self.pointers[-1])
        return _by_row(self.logs[used], self.columns[used], self.pointers, len(self.pointers) - 1)


def _reordered(adjacency: sp.csr_array, order: np.ndarray) -> sp.csr_array:
    moved = adjacency[order]
    moved = _by_row(moved.data, order.argsort().astype(moved.indices.dtype)[moved.indices], moved.indptr, len(order))
    moved.sort_indices()
    return moved


def _both_ways(edges: Edges, n_rows: int) -> tuple[sp.csr_array, sp.csr_array]:
    """The distances from each row to its neighbours, and to the rows whose neighbour it is. Zeros stay stored."""
    outgoing = _by_row(edges.distances, edges.neighbours, np.searchsorted(edges.rows, np.arange(n_rows + 1)), n_rows)
    return outgoing, outgoing.T.tocsr()


def _union(outgoing: sp.csr_array, incoming: sp.csr_array) -> Edges:
    both = sp.vstack([outgoing, incoming]).tocoo()
    rows = both.row.astype(int) % outgoing.shape[0]
    _, first = np.unique(rows * both.shape[1] + both.col, return_index=True)
    return Edges(rows[first], both.col[first], both.data[first])


def _by_row(values: np.ndarray, columns: np.ndarray, pointers: np.ndarray, n_columns: int) -> sp.csr_array:
    index = np.int32 if max(len(values), n_columns) < 2**31 else np.int64  # which halves a large graph's memory
    return sp.csr_array(
        (values, columns.astype(index, copy=False), pointers.astype(index)), (len(pointers) - 1, n_columns)
    )


def _adjacency(terms: Sequence[tuple[Edges, float]], sigma: float, span: slice, n_columns: int) -> sp.csr_array:
    """Add up the views' weights. A self-loop weighs as much as the row's strongest edge, so it swamps none."""
    terms = [(edges, factor) for edges, factor in terms if factor > 0]
    first_row, n_rows = span.start, span.stop - span.start
    own = np.arange(n_rows)
    cells = np.concatenate([e.rows * n_columns + e.neighbours for e, _ in terms] + [own * n_columns + first_row + own])
    logs = np.concatenate([np.log(f) - e.distances / sigma**2 for e, f in terms] + [np.full(n_rows, -np.inf)])
    order = cells.argsort(kind="stable")
    cells, logs = cells[order], logs[order]
    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    (rows, columns), logs = np.divmod(cells[starts], n_columns), np.logaddexp.reduceat(logs, starts)
    pointers = np.searchsorted(rows, np.arange(n_rows + 1))
    strongest = np.nan_to_num(np.maximum.reduceat(logs, pointers[:-1]), neginf=0)
    logs = np.where(columns == first_row + rows, 0, logs - strongest[rows]) + STRONGEST
    return _by_row(logs.astype(np.float32), columns, pointers, n_columns)
