"""The views' graphs and their weighted sum, kept as log weights because a small sigma underflows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import blocks
from mvrl.core.storable import storable
from mvrl.data.labels import Labels, group_numbers
from mvrl.data.views import Views
from mvrl.graph.neighbours import SEARCHES, Edges, KNNGraph, NeighbourIndex

# Row i of an adjacency lists the rows that i attends to, itself included. Attention ignores a row's scale, so each
# row's largest log weight is set to this value. It is not zero, which a sparse matrix would be free to drop.
STRONGEST = -1.0

# Of the weights by homophily, which is how often a graph joins labelled rows of one class:
MAX_PROBES = 2_000  # labelled rows that walks start from
STANDARD_ERRORS = 2.0
POWER = 5
LEAST_RATIO = 0.25  # so that no graph vanishes: a row may have no other

Neighbours = Callable[[np.ndarray], sp.csr_array]  # from rows to a matrix with a stored cell for each one's neighbours
Weigh = Callable[[Sequence[Neighbours]], list[float]]


@storable("CombinedGraph")
@dataclass(frozen=True)
class CombinedGraph:
    """The fitted rows' adjacencies: the sum of the views' graphs times `weights`, or each view's if `combine` is off.

    A view that is itself a graph has no index, since its edges are used as they are: an edge's target attends to its
    source, as in PyG. In a sum its entry in `units` also multiplies it, to make it comparable to the others.
    """

    settings: KNNGraph
    weights: list[float]
    units: list[float]
    combine: bool
    indexes: list[NeighbourIndex | None]
    adjacencies: list[sp.csr_array]

    @classmethod
    def build(
        cls, views: Views, settings: KNNGraph, weigh: Weigh | None = None, combine: bool = True, device: str = "cpu"
    ) -> "CombinedGraph":
        """`weigh` gives each view's weight, from the views' graphs. Without it they count alike."""
        if settings.k >= views.n_rows:
            raise ValueError(f"graph.k={settings.k} needs more than {views.n_rows} rows. Set it below {views.n_rows}.")
        indexes, links = list[NeighbourIndex | None](), list[_Links]()
        for v, (matrix, present) in enumerate(zip(views.matrices, views.present.T)):
            if v in views.graphs:
                indexes.append(None)
                links.append(_Links(_as_distances(views.graphs[v].T.tocsr(), settings.sigma)))
            else:
                index = NeighbourIndex.build(matrix, settings.metric, present, SEARCHES[settings.search])
                indexes.append(index)
                links.append(_Links.both_ways(index.within(settings.k, device), views.n_rows))
        weights = weigh([each.neighbours for each in links]) if weigh and combine else [1.0] * len(links)
        units = [_unit_of(views.graphs[v], settings.k) if v in views.graphs else 1.0 for v in range(len(links))]
        graph = cls(KNNGraph(**settings.get_params()), weights, units, combine, indexes, [])
        edges_by_view = [each.most_edges for each in links]
        stacks = [_Stack(views.n_rows, n_edges) for n_edges in ([sum(edges_by_view)] if combine else edges_by_view)]
        for rows in blocks(views.n_rows, 8 * settings.k * len(indexes)):
            for stack, part in zip(stacks, graph._join([each.edges(rows) for each in links], rows, views.n_rows)):
                stack.put(rows, part)
        graph.adjacencies.extend(stack.adjacency() for stack in stacks)
        return graph

    def attach(self, views: Views, device: str = "cpu") -> list[sp.csr_array]:
        """The adjacencies with new rows added. Each attends to the fitted rows it links to, and no row to it."""
        n_fitted = self.adjacencies[0].shape[0]
        edges = [
            index.query(views.matrices[v], views.present[:, v], self.settings.k, device)
            if index
            else _Links(_as_distances(views.graphs[v], self.settings.sigma)).edges(slice(None))
            for v, index in enumerate(self.indexes)
        ]
        n_rows = n_fitted + views.n_rows
        return [
            sp.vstack([sp.csr_array((old.data, old.indices, old.indptr), (n_fitted, n_rows)), new], format="csr")
            for old, new in zip(self.adjacencies, self._join(edges, slice(n_fitted, n_rows), n_rows))
        ]

    def reordered(self, order: np.ndarray, views: Views) -> "CombinedGraph":
        """The same graph with its rows in this `order`, which `views` are in already. No trace of the old one stays."""
        triples = zip(self.indexes, views.matrices, views.present.T)
        indexes = [index and index.refilled(matrix, present) for index, matrix, present in triples]
        adjacencies = [each[order][:, order].sorted_indices() for each in self.adjacencies]
        return replace(self, indexes=indexes, adjacencies=adjacencies)

    def _join(self, edges: list[Edges], rows: slice, n_columns: int) -> list[sp.csr_array]:
        """These `rows` of each adjacency. The edges count their rows from the first of them."""
        sigma = self.settings.sigma
        if self.combine:
            return [_adjacency(list(zip(edges, np.multiply(self.weights, self.units))), sigma, rows, n_columns)]
        return [
            _adjacency([(own, 1.0)], sigma, rows, n_columns, relative=index is not None)
            for own, index in zip(edges, self.indexes)
        ]


@dataclass(frozen=True)
class _Links:
    """One view's graph: the distances from each row to its neighbours, and to the rows whose neighbour it is.

    Zeros stay stored. A given graph has no `incoming`, since its edges count in their own direction only.
    """

    outgoing: sp.csr_array
    incoming: sp.csr_array | None = None

    @classmethod
    def both_ways(cls, edges: Edges, n_rows: int) -> "_Links":
        pointers = np.searchsorted(edges.rows, np.arange(n_rows + 1))
        outgoing = _by_row(edges.distances, edges.neighbours, pointers, n_rows)
        return cls(outgoing, outgoing.T.tocsr())

    @property
    def most_edges(self) -> int:
        return int(self.outgoing.nnz) * (1 if self.incoming is None else 2)

    def edges(self, rows: slice | np.ndarray) -> Edges:
        """Those of some rows, each once and sorted, with the rows counted from the first of them."""
        parts = [matrix[rows] for matrix in (self.outgoing, self.incoming) if matrix is not None]
        both = sp.vstack(parts).tocoo()
        numbers = both.row.astype(int) % max(parts[0].shape[0], 1)
        _, first = np.unique(numbers * both.shape[1] + both.col, return_index=True)
        return Edges(numbers[first], both.col[first], both.data[first])

    def neighbours(self, rows: np.ndarray) -> sp.csr_array:
        found = self.edges(rows)
        pointers = np.searchsorted(found.rows, np.arange(len(rows) + 1))
        return _by_row(np.ones(len(found.rows)), found.neighbours, pointers, self.outgoing.shape[1])


def _as_distances(given: sp.csr_array, sigma: float) -> sp.csr_array:
    """The distances at which neighbours would have a given graph's weights."""
    return sp.csr_array((-(sigma**2) * np.log(given.data, dtype=float), given.indices, given.indptr), given.shape)


def _unit_of(given: sp.csr_array, k: int) -> float:
    """Scales a given graph, whatever its weights' units and its density, to weigh as much as `k` close neighbours."""
    return k * np.count_nonzero(np.diff(given.indptr)) / (float(given.sum(dtype=float)) or 1.0) or 1.0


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


def _by_row(values: np.ndarray, columns: np.ndarray, pointers: np.ndarray, n_columns: int) -> sp.csr_array:
    index = np.int32 if max(len(values), n_columns) < 2**31 else np.int64  # which halves a large graph's memory
    return sp.csr_array(
        (values, columns.astype(index, copy=False), pointers.astype(index)), (len(pointers) - 1, n_columns)
    )


def _adjacency(
    terms: Sequence[tuple[Edges, float]], sigma: float, span: slice, n_columns: int, relative: bool = True
) -> sp.csr_array:
    """Add up the views' weights, `relative` to each row's strongest. A self-loop equals that one, so it swamps none."""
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
    logs = np.where(columns == first_row + rows, strongest[rows], logs) - relative * strongest[rows] + STRONGEST
    return _by_row(logs.astype(np.float32), columns, pointers, n_columns)


def homophily_weights(graphs: Sequence[Neighbours], present: np.ndarray, labels: Labels) -> list[float]:
    """A weight for each view's graph: 1, unless the training labels show that another graph is better.

    A graph's evidence is the log odds ratio, against chance, that two labelled rows within two steps share a class.
    Its weight is a power of its evidence over the best graph's, after it is given the benefit of two standard errors.
    """
    evidence, variances = np.array([_evidence(graph, has, labels) for graph, has in zip(graphs, present.T)]).T
    best = evidence.argmax()
    if evidence[best] <= 0:
        return [1.0] * len(graphs)
    hopeful = evidence + STANDARD_ERRORS * np.sqrt(variances + variances[best])
    return list(map(float, np.clip(hopeful / evidence[best], LEAST_RATIO, 1) ** POWER))


def _evidence(neighbours: Neighbours, present: np.ndarray, labels: Labels) -> tuple[float, float]:
    """The log odds ratio and its variance. Pairs within a group say nothing of other groups, so they do not count."""
    labelled = labels.train & present
    counts = np.bincount(labels.codes[labelled])
    if len(counts[counts > 0]) < 2 or counts.max() < 2:
        return 0.0, np.inf
    chance = counts @ (counts - 1) / (counts.sum() * (counts.sum() - 1))
    probes = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(labelled))[:MAX_PROBES])
    first = _step(neighbours, probes)
    reached = np.unique(first.indices)
    walks = (first + first[:, reached] @ _step(neighbours, reached)).tocoo()
    starts, ends, groups = probes[walks.row], walks.col, group_numbers(labels.groups, len(present))
    counted = labelled[ends] & (groups[starts] != groups[ends])
    if not counted.any():
        return 0.0, np.inf
    shares, agree = walks.data[counted] / walks.data[counted].sum(), (labels.codes[starts] == labels.codes[ends])
    n_pairs = 1 / (2 * shares @ shares)  # Kish's effective number, with each pair met from both ends
    alike = n_pairs * shares[agree[counted]].sum() + chance  # and one pair more, which agrees by chance
    unlike = n_pairs + 1 - alike
    return float(np.log(alike / unlike * (1 - chance) / chance)), float(1 / alike + 1 / unlike)


def _step(neighbours: Neighbours, rows: np.ndarray) -> sp.csr_array:
    """The chances of one step from `rows` to a random neighbour."""
    links = neighbours(rows)
    degrees = np.diff(links.indptr)
    return sp.csr_array((np.repeat(1 / np.maximum(degrees, 1), degrees), links.indices, links.indptr), links.shape)
