"""A view that is a graph over the examples."""

from collections.abc import Collection, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from mvrl.core.checks import check_count
from mvrl.core.matrices import Matrix, known_cells
from mvrl.core.names import as_text, counted
from mvrl.data.joining import places_of
from mvrl.data.raw import RawView, is_frame, numbered_columns
from mvrl.data.views import as_matrix, blank_rows, check_matrix, present_rows


class GraphView(RawView):
    """Edges between examples, as one of their views. Pass it wherever a view's matrix goes.

    Graph methods and `AdaptiveFusion` use the edges as they are, and other methods take each row's edges as sparse
    features. `graph[rows]` keeps those rows' edges to every node. A model sees only the edges among the rows that it is
    fitted on, and later only those from new rows to them, so it keeps the ids of its nodes.

    Parameters
    ----------
    adjacency : sparse matrix, array, DataFrame or edge_index
        A square matrix with the weight of the edge from each row to each node, or two rows of node numbers, sources
        above targets, as PyG has them. An undirected edge stands in both directions. For new rows the matrix may
        instead have a column for each fitted row.
    weights : array-like, optional
        For each edge of an `edge_index`. They must not be negative.
    n_rows : int, optional
        The number of nodes of an `edge_index`.
    ids : list, optional
        The id of each node, by which it is joined to frames and to fitted rows. A frame's columns give them.

    Attributes
    ----------
    own : ndarray
        Which node each row is, or -1.

    Examples
    --------
    >>> graph = GraphView([[0, 1, 1, 2], [1, 0, 2, 1]], n_rows=4)
    >>> graph[1:]
    GraphView(3 rows, 3 edges to 4 nodes)
    >>> graph[[1]].adjacency.toarray().tolist()
    [[1.0, 0.0, 1.0, 0.0]]
    """

    own: np.ndarray
    ids: list[str] | None

    def __init__(
        self, adjacency: Any, weights: Any = None, n_rows: int | None = None, ids: Sequence[Any] | None = None
    ) -> None:
        own = None
        if isinstance(adjacency, GraphView):
            adjacency, own, ids = adjacency.values, adjacency.own, adjacency.ids if ids is None else ids
        elif is_frame(adjacency) and ids is None:
            ids, own = adjacency.columns, places_of(map(as_text, adjacency.index), map(as_text, adjacency.columns))
        matrix = _checked(_as_adjacency(adjacency, weights, n_rows))
        (n_rows, n_nodes), names = matrix.shape, None if ids is None else list(map(as_text, ids))
        if names is not None and not len(names) == len(set(names)) == n_nodes:
            raise ValueError(f"The graph has {n_nodes:,} nodes, so it needs as many different ids.")
        if own is None:
            own = np.arange(n_rows) if n_rows == n_nodes else np.full(n_rows, -1)
        super().__init__(matrix, numbered_columns(n_nodes))
        vars(self).update(own=own, ids=names)

    def __getitem__(self, rows: Any) -> Self:
        return self.take(rows)

    def __repr__(self) -> str:
        edges = counted(self.adjacency.nnz, "edge")
        return f"GraphView({counted(len(self), 'row')}, {edges} to {counted(self.shape[1], 'node')})"

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.columns)

    @property
    def adjacency(self) -> sp.csr_array:
        """The weights, rows by nodes."""
        return known_cells(self.values)

    @property
    def row_ids(self) -> list[str] | None:
        """The ids of the rows, if each is a node that has one."""
        return None if self.ids is None or (self.own < 0).any() else [self.ids[node] for node in self.own]

    def take(self, rows: Any) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[rows])
        return self._with(values=self.values[rows], own=self.own[rows])

    def spread(self, places: np.ndarray, n_rows: int) -> Self:
        own = np.full(n_rows, -1)
        own[places] = self.own
        return super().spread(places, n_rows)._with(own=own)

    def with_values(self, matrix: Matrix) -> Self:
        """The same rows and nodes with other edges."""
        return self._with(values=_checked(matrix))

    def drop(self, columns: Collection[str]) -> Self:
        """Without the edges to these nodes."""
        return self._zeroed(columns)


def _as_adjacency(given: Any, weights: Any, n_rows: int | None) -> Matrix:
    given, weights = _without_torch(given), _without_torch(weights)
    if not sp.issparse(given):
        given = np.asarray(given)
        is_index = given.ndim == 2 and len(given) == 2 != given.shape[1] and given.dtype.kind in "iu"
        if is_index or n_rows is not None or weights is not None:
            return _from_edge_index(given, weights, n_rows)
    if weights is not None or n_rows not in (None, given.shape[0]):
        raise ValueError("A sparse matrix has its own weights and shape. weights and n_rows go with an edge_index.")
    return as_matrix(given, "The graph")


def _without_torch(given: Any) -> Any:
    if not hasattr(given, "detach"):
        return given
    tensor = given.detach().cpu()
    if "sparse" not in str(tensor.layout):
        return tensor.numpy()
    cells = tensor.to_sparse_coo().coalesce()
    return sp.csr_array((cells.values().numpy(), tuple(cells.indices().numpy())), shape=tuple(cells.shape))


def _from_edge_index(edges: np.ndarray, weights: Any, n_rows: int | None) -> sp.csr_array:
    if edges.ndim != 2 or len(edges) != 2 or edges.dtype.kind not in "iuf" or (edges % 1 != 0).any():
        raise ValueError(
            f"An edge_index has two rows of node numbers, sources above targets. This one has shape {edges.shape} and "
            f"holds {edges.dtype}. Transpose a list of pairs."
        )
    if n_rows is None:
        raise ValueError("Give n_rows with an edge_index, since the last nodes may have no edge.")
    check_count("n_rows", n_rows)
    if len(strays := edges[(edges < 0) | (edges >= n_rows)]):
        raise ValueError(f"The edge_index has the node {strays[0]:g}, and nodes go from 0 to {n_rows - 1:,}.")
    values = np.ones(edges.shape[1], np.float32) if weights is None else np.asarray(weights, float)
    if values.shape != edges.shape[1:] or not (values >= 0).all():
        raise ValueError(f"weights must hold a number, 0 or more, for each of the {edges.shape[1]:,} edges.")
    adjacency = sp.csr_array((values, tuple(edges.astype(np.int64))), shape=(n_rows, n_rows))
    return adjacency.sign() if weights is None else adjacency  # the weights of a repeated edge add up


def _checked(matrix: Matrix) -> sp.csr_array:
    present = present_rows(matrix)
    dtype = np.float64 if matrix.dtype == np.float64 else np.float32
    edges = known_cells(check_matrix(sp.csr_array(matrix), dtype, "The graph"))
    if (edges.data < 0).any():
        raise ValueError(f"The graph has the weight {edges.data.min():g}. Weights must not be negative.")
    return blank_rows(edges, ~present)
