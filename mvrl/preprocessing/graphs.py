"""A graph as a model sees it: each row's edges to the rows that were fitted, and no others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import Matrix, one_hot
from mvrl.core.storable import storable
from mvrl.data.graph import GraphView
from mvrl.data.joining import places_of
from mvrl.data.raw import RawView, numbered_columns
from mvrl.data.views import blank_rows
from mvrl.preprocessing.encoders import ViewEncoder


@storable("EdgeEncoder")
@dataclass(frozen=True, kw_only=True)
class EdgeEncoder(ViewEncoder):
    """Features are the weights of a row's edges to each fitted row.

    New graphs are matched to those rows by `ids` if they have any, and other slices of the same graph by `nodes`.
    """

    ids: list[str]
    nodes: np.ndarray  # each fitted row's number in the graph that it came from, or -1 if it lacks the view
    n_nodes: int  # of that whole graph
    n_edges: int = 0  # among the fitted rows

    @classmethod
    def of_nodes(cls, name: str, graph: GraphView) -> "EdgeEncoder":
        """One that keeps the edges to every node, be it a row or not."""
        ids = graph.ids or list(map(str, range(len(graph.columns))))
        return cls(name, graph.columns, graph.columns, ids=ids, nodes=np.arange(len(ids)), n_nodes=len(ids))

    @classmethod
    def of_rows(cls, name: str, graph: GraphView, ids: Sequence[str]) -> tuple["EdgeEncoder", Matrix]:
        """One that is fitted on the graph's rows, which have these `ids` unless it has its own, and their matrix."""
        if (graph.own[graph.present] < 0).any():
            raise ValueError(
                f"The graph {name!r} has shape {graph.shape}. To fit on it, each row must be a node: give a square "
                "matrix, or a slice of one such as GraphView(adjacency)[rows]."
            )
        nodes, columns = np.where(graph.present, graph.own, -1), numbered_columns(len(graph))
        ids = [graph.ids[node] if graph.ids and node >= 0 else name for node, name in zip(nodes, ids)]
        matrix = _edges_to(graph, nodes)
        return cls(name, columns, columns, ids=ids, nodes=nodes, n_nodes=graph.shape[1], n_edges=matrix.nnz), matrix

    @property
    def kinds(self) -> dict[str, str]:
        return {"edges": "graph"}

    @property
    def features(self) -> list[str]:
        return [f"edge to {name}" for name in self.ids]

    @property
    def description(self) -> list[str]:
        return ["a graph"]

    def encode(self, view: RawView) -> Matrix:
        """A plain matrix has a column for each fitted row."""
        graph = view if isinstance(view, GraphView) else GraphView(sp.csr_array(view.numbers(view.columns)))
        return _edges_to(graph, self._nodes_in(graph, is_plain=graph is not view))

    def remarks(self, view: RawView, matrix: Matrix) -> list[str]:
        if isinstance(view, GraphView) and view.ids and set(view.ids).isdisjoint(self.ids):
            return [f"No node of the graph {self.name!r} has the id of a fitted row, so none of its edges is used."]
        return []

    def _nodes_in(self, graph: GraphView, is_plain: bool) -> np.ndarray:
        """Which of a new graph's nodes each fitted row is, or -1."""
        width, was_square = graph.shape[1], not is_plain and (graph.own >= 0).any()
        if graph.ids is not None:
            return np.where(self.nodes >= 0, places_of(self.ids, graph.ids), -1)
        if width == len(self.nodes) and not (was_square and width == self.n_nodes):
            return np.where(self.nodes >= 0, np.arange(width), -1)
        if width == self.n_nodes or (width > self.n_nodes and self._is_grown(graph)):
            return self.nodes
        raise ValueError(
            f"The graph {self.name!r} has edges to {width:,} nodes, and the model cannot tell which are its "
            f"{len(self.nodes):,} fitted rows. Give a column for each of those, a slice of the graph that they came "
            "from, or the nodes' ids."
        )

    def _is_grown(self, graph: GraphView) -> bool:
        """Whether a larger graph is the fitted one with nodes appended: it has those edges, or only later rows."""
        if not np.array_equal(graph.own, np.arange(graph.shape[1])):
            return bool((graph.own[graph.present] >= self.n_nodes).all())
        fitted = graph.take(np.maximum(self.nodes, 0))
        return bool(blank_rows(_edges_to(fitted, self.nodes), self.nodes < 0).size == self.n_edges)


def _edges_to(graph: GraphView, nodes: np.ndarray) -> sp.csr_array:
    return blank_rows(graph.adjacency @ one_hot(nodes, graph.shape[1], graph.values.dtype).T, ~graph.present)
