"""What the graph networks share: the fitted rows' graph, batches that keep neighbours, and new rows that attach."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp

from mvrl.core.checks import NotApplicable
from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.graph.combined import CombinedGraph
from mvrl.graph.neighbours import KNNGraph
from mvrl.methods.deep import DeepMethod
from mvrl.nn.base import MultiViewModule
from mvrl.nn.batch import Batch, BatchSource, neighbourhood_batches
from mvrl.nn.graph import Graph


class GraphMethod(DeepMethod, stored_as="GraphMethod"):
    """A deep method whose batches carry a graph for each view: its nearest neighbours, or a `GraphView` as it is.

    A module averages over neighbours with `batch.graph(view) @ values`, or feeds `batch.edge_index(view)` and
    `batch.edge_weight(view)` to PyG's layers. A new row looks at fitted rows, and no row looks at it.

    Parameters
    ----------
    graph : KNNGraph or None
        How each view's neighbours are found and weighted. None is `KNNGraph()`.

    Attributes
    ----------
    views_, graph_
        The fitted rows and their graph, which new rows attach to. They are saved, and so shuffled, unless a view
        is a graph.

    Examples
    --------
    >>> import mvrl
    >>> class Smooth(mvrl.MultiViewModule):
    ...     def __init__(self, widths, n_classes):
    ...         super().__init__(mvrl.Encoder(width, 16, n_classes) for width in widths)
    ...     def classify(self, batch):
    ...         return sum(batch.graph(view) @ logits for view, logits in enumerate(self(batch)))
    ...     def loss_terms(self, batch):
    ...         return {"error": batch.cross_entropy(self.classify(batch))}
    >>> class Smoothing(mvrl.GraphMethod):
    ...     module = Smooth
    >>> data = mvrl.load_dataset("digits")
    >>> len(Smoothing(max_epochs=2).fit(data.views, data.y).history_)
    2
    """

    trains_on_incomplete = True
    links_rows = True
    keeps_rows = True
    default_batch_size = 8_192
    estimator_only: ClassVar[tuple[str, ...]] = ("graph",)

    graph: KNNGraph | None = None

    def set_params(self, **params: Any) -> Self:
        if self.graph is None and any(name.startswith("graph__") for name in params):
            self.graph = KNNGraph()
        return super().set_params(**params)

    def check_settings(self) -> None:
        super().check_settings()
        if not isinstance(self.graph, KNNGraph | None):
            raise ValueError(f"graph must be a mvrl.KNNGraph, not {self.graph!r}.")
        self._knn.check_settings()

    @property
    def _knn(self) -> KNNGraph:
        return self.graph or KNNGraph()

    def _fit(self, views: Views, labels: Labels) -> np.ndarray | None:
        if not (self.trains_on_incomplete or views.complete.all()):
            raise NotApplicable(
                f"{type(self).__name__} cannot leave rows that lack a view out of its graph. Drop them, or set "
                "trains_on_incomplete = True and let the loss heed batch.present."
            )
        outputs = super()._fit(views, labels)
        order = views.anonymous_order()
        self.views_ = Views(views.matrices, views.present).take(order)
        self.graph_: CombinedGraph = self.graph_.reordered(order, self.views_)
        return outputs

    def _graph_of(self, views: Views, labels: Labels) -> CombinedGraph:
        return CombinedGraph.build(views, self._knn, combine=False, device=self._device())

    def _graph_tensors(self, adjacency: sp.csr_array) -> Graph:
        return Graph.from_adjacency(adjacency, device=self._device())

    def _graphs(self, adjacencies: list[sp.csr_array], n_views: int) -> list[Graph]:
        """One for each view, though they may all be the same."""
        return list(map(self._graph_tensors, adjacencies)) * (n_views // len(adjacencies))

    def _train(self, module: MultiViewModule, views: Views, labels: Labels, rng: np.random.Generator) -> None:
        self.views_, self.graph_ = views, self._graph_of(views, labels)
        super()._train(module, views, labels, rng)

    def _batch(self, views: Views, labels: Labels, adjacencies: list[sp.csr_array] | None = None) -> Batch:
        """Of all fitted rows, unless other `adjacencies` are given."""
        graphs = self._graphs(adjacencies or self.graph_.adjacencies, len(views.matrices))
        return Batch.of(views, labels, self._device(), graphs)

    def _mini_batches(self, source: BatchSource, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        for rows, among, n_scored in neighbourhood_batches(source.labels.train, self.graph_.adjacencies, size, rng):
            yield source.take(rows, self._graphs(among, len(source.views.matrices)), n_scored)

    def _embed_fitted(self, views: Views) -> list[np.ndarray]:
        return self._infer("forward", views, fitted=True)

    def _inference_batches(self, views: Views, fitted: bool) -> Iterator[tuple[Batch, slice]]:
        adjacencies, rows = self.graph_.adjacencies, slice(None)
        if not fitted:
            adjacencies, rows = self.graph_.attach(views, self._device()), slice(self.views_.n_rows, None)
            views = self.views_.stack(views)
        yield self._batch(views, Labels.none(views.n_rows), adjacencies), rows

    def _n_edges(self, views: Views) -> int:
        searched = len(views.matrices) - len(views.graphs)
        given = sum(graph.nnz for graph in views.graphs.values())
        return given + 2 * views.n_rows * searched * min(self._knn.k, views.n_rows)

    def _training_bytes(self, views: Views) -> float:
        return super()._training_bytes(views) + self._whole_graph_bytes(views)

    def _whole_graph_bytes(self, views: Views) -> float:
        """The edges, and a layer of inference on all rows."""
        return 64 * self._n_edges(views) + 16 * views.n_rows * self._hidden_width()
