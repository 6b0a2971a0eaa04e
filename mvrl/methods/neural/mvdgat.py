"""The multi-view discriminative graph attention network."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from mvrl.core.checks import check_choice, check_count, check_number
from mvrl.data.labels import Labels
from mvrl.data.splits import batch_folds
from mvrl.data.views import Views
from mvrl.graph.combined import CombinedGraph, Neighbours, homophily_weights
from mvrl.methods.declared import lends_defaults
from mvrl.methods.graph_method import GraphMethod
from mvrl.nn.base import MultiViewModule
from mvrl.nn.batch import Batch, Loader
from mvrl.nn.graph import Graph
from mvrl.nn.losses import DiscriminantLoss
from mvrl.nn.training import Scorer

LAYERS = ("sparse", "gat", "gatv2", "gcn")
N_FOLDS = 10  # of the paper's sampler


class MvDGATModule(MultiViewModule):
    """MvDGAT's networks and its loss terms, `lda` and `correlation`, with its defaults. Its batches need `graphs`.

    Examples
    --------
    >>> import mvrl
    >>> len(mvrl.MvDGATModule(widths=[5, 8]).encoders)
    2
    """

    def __init__(
        self,
        widths: Sequence[int],
        n_components: int,
        hidden: int,
        dropout: float,
        heads: int,
        layer: str,
        lambda_lda: float,
        lambda_correlation: float,
        lda_ridge: float,
        ridge: float,
        learning_rate: float,
    ) -> None:
        from mvrl.nn.graph_encoder import GraphEncoder  # PyG takes seconds to import, and planning a sweep needs none

        encoders = (GraphEncoder(width, hidden, n_components, heads, dropout, layer) for width in widths)
        super().__init__(encoders, learning_rate)
        self.objective = DiscriminantLoss(lambda_lda, lambda_correlation, lda_ridge, ridge)

    def encode(self, batch: Batch, view: int) -> Tensor:
        return self.encoders[view](batch.features[view], batch.graph(view))

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        return self.objective(self(batch), batch)


@lends_defaults
class MvDGAT(GraphMethod, stored_as="MvDGAT"):
    """A graph attention network a view, on a weighted sum of the views' graphs, `W_1 + lambda_f (W_2 + ...)`.

    It maximises `lambda_lda * sum_v Tr((S_W + lda_ridge I)^-1 S_B) + lambda_correlation * correlation`. The scatters
    within and between classes cover the labelled rows, and DCCA's correlation covers all.

    Li, Wang, Li and Chen (2021), Equation 3. docs/methods.md says where the defaults depart from the paper's text.

    Parameters
    ----------
    hidden, heads : int
        The width of each hidden layer, and the attention heads that share it.
    lambda_f : float or "auto"
        The weight of every view's graph after the first. "auto" weighs each view's graph by how often it joins
        training rows of one class, and weighs them alike unless the labels show a difference.
    weighted : bool
        Whether attention is also proportional to the edge weights. If not, `lambda_f` and sigma do nothing.
    combine : bool
        False gives each view's network that view's own graph.
    layer : {"sparse", "gat", "gatv2", "gcn"}
        Our attention, or one of PyG's layers.
    schedule : {"joint", "sequential"}
        "sequential" trains one view after the other, as the paper prints it.
    sampler : {"neighbours", "folds"}
        "folds" trains on the paper's ten folds, each with a graph of its own.

    Attributes
    ----------
    view_weights_ : list of float
        The weight of each view's graph.

    Examples
    --------
    >>> import mvrl
    >>> data = mvrl.load_dataset("digits")
    >>> model = mvrl.MvDGAT(max_epochs=10).fit([view[:300] for view in data.views], data.y[:300])
    >>> model.score([view[300:] for view in data.views], data.y[300:]) > 0.7
    True
    """

    module = MvDGATModule
    shrinks_inputs = True  # longer rows saturate the attention and the softmax
    watched_view = 0
    estimator_only = ("lambda_f", "weighted", "combine", "schedule", "sampler")
    argument_order = (
        *("n_components", "hidden", "heads", "graph", "lambda_f", "weighted", "combine", "layer", "dropout"),
        *("lambda_lda", "lambda_correlation", "lda_ridge", "ridge", "learning_rate", "schedule", "max_epochs"),
        *("patience", "batch_size", "sampler"),
    )

    n_components: int | None = None
    hidden: int = 128
    heads: int = 4
    lambda_f: float | str = "auto"
    weighted: bool = True
    combine: bool = True
    layer: str = "sparse"
    dropout: float = 0.3
    lambda_lda: float = 1.0
    lambda_correlation: float = 10.0
    lda_ridge: float = 1e-4
    ridge: float = 1e-6
    learning_rate: float = 5e-3
    schedule: str = "joint"
    sampler: str = "neighbours"

    @property
    def view_weights_(self) -> list[float]:
        return self.graph_.weights

    def check_settings(self) -> None:
        super().check_settings()
        check_count("heads", self.heads)
        if self.hidden % self.heads:
            raise ValueError(f"hidden={self.hidden} is split over the heads. Make it a multiple of heads={self.heads}.")
        if self.lambda_f != "auto":
            check_number("lambda_f, unless it is auto,", self.lambda_f)
        check_choice("weighted", self.weighted, (True, False))
        check_choice("combine", self.combine, (True, False))
        check_choice("layer", self.layer, LAYERS)
        check_choice("schedule", self.schedule, ("joint", "sequential"))
        check_choice("sampler", self.sampler, ("neighbours", "folds"))

    def unused_settings(self) -> set[str]:
        unused = super().unused_settings()
        uses_weights = self.weighted and self.layer in ("sparse", "gcn")
        if not uses_weights:
            unused.add("graph__sigma")
        if not self.combine or (not uses_weights and self.lambda_f != 0):
            unused.add("lambda_f")
        return unused

    def _fit(self, views: Views, labels: Labels) -> np.ndarray | None:
        return super()._fit(_with_node_features(views), labels)

    def _prepare(self, views: Any) -> Views:
        return _with_node_features(super()._prepare(views))

    def _whole_graph_bytes(self, views: Views) -> float:
        """On the CPU our layer infers in blocks. PyG's layers need dense input and a message an edge."""
        n_edges = self._n_edges(views)
        if self.layer == "sparse" and self._device() == "cpu" and self._batch_rows(views.n_rows) < views.n_rows:
            return 24 * n_edges + 6 * views.n_rows * self.hidden
        needed = super()._whole_graph_bytes(views) + 8 * self.heads * n_edges
        return needed + (self.layer != "sparse") * (4 * views.n_rows * max(views.widths) + 8 * n_edges * self.hidden)

    def _stages(self, module: MultiViewModule, scorer: Scorer) -> Iterator[Scorer]:
        if self.schedule == "joint":
            yield scorer
            return
        if not module.encoders:
            raise ValueError(f"schedule=sequential trains the `encoders` in turn, and {self.module.__name__} has none.")
        for view, encoder in enumerate(module.encoders):
            module.encoders.requires_grad_(False)
            encoder.requires_grad_(True)
            yield partial(scorer, view=view)  # type: ignore[call-arg]

    def _loader(self, views: Views, labels: Labels, rng: np.random.Generator) -> Loader:
        if self.sampler != "folds":
            return super()._loader(views, labels, rng)
        if views.n_rows // N_FOLDS <= self._knn.k:
            raise ValueError(f"Ten folds of {views.n_rows} rows are too small for graph.k. Use sampler=neighbours.")
        batches = []
        for rows in batch_folds(np.where(labels.train, labels.codes, -1), N_FOLDS, rng):
            fold = views.take(rows)
            fold = replace(fold, graphs={v: given[:, rows] for v, given in fold.graphs.items()})
            graph = CombinedGraph.build(fold, self._knn, lambda _: self.view_weights_, self.combine, self._device())
            batches.append(self._batch(fold, labels.take(rows), graph.adjacencies))
        return Loader.of(*batches)

    def _graph_of(self, views: Views, labels: Labels) -> CombinedGraph:
        def weigh(graphs: Sequence[Neighbours]) -> list[float]:
            if self.lambda_f == "auto":
                return homophily_weights(graphs, views.present, labels)
            return [1.0] + [float(self.lambda_f)] * (len(graphs) - 1)

        return CombinedGraph.build(views, self._knn, weigh, self.combine, self._device())

    def _graph_tensors(self, adjacency: sp.csr_array) -> Graph:
        return Graph.from_adjacency(adjacency, self.weighted, self._device())


def _with_node_features(views: Views) -> Views:
    """A graph has no features of its own, so its network reads the other views', side by side, if there are any."""
    others = [matrix for v, matrix in enumerate(views.matrices) if v not in views.graphs]
    if not (views.graphs and others):
        return views
    joined = sp.hstack(list(map(sp.csr_array, others)), "csr") if any(map(sp.issparse, others)) else np.hstack(others)
    joined *= len(others) ** -0.5  # so that rows keep about unit length
    return replace(views, matrices=[joined if v in views.graphs else own for v, own in enumerate(views.matrices)])
