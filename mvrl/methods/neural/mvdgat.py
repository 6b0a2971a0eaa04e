"""The multi-view discriminative graph attention network."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from mvrl.core.checks import check_choice, check_count, check_number
from mvrl.data.labels import Labels
from mvrl.data.splits import batch_folds
from mvrl.data.views import Views
from mvrl.graph.combined import CombinedGraph
from mvrl.graph.knn import KNNGraph
from mvrl.methods.deep import Epoch, Held
from mvrl.methods.graph_method import GraphMethod
from mvrl.methods.neural.discriminant import DiscriminantMethod

if TYPE_CHECKING:
    from mvrl.nn.base import MultiViewModule

LAYERS = ("sparse", "gat", "gatv2", "gcn")
N_FOLDS = 10  # of the paper's sampler


class MvDGAT(GraphMethod, DiscriminantMethod, stored_as="MvDGAT"):
    """A graph attention network a view, on the graph `W_1 + lambda_f (W_2 + ...)` of the views' nearest neighbours.

    It maximises `lambda_lda * sum_v Tr((S_W + lda_ridge I)^-1 S_B) + lambda_correlation * correlation`. The scatters
    within and between classes cover the labelled rows, and DCCA's correlation covers all.

    Li, Wang, Li and Chen (2021), Equation 3. docs/methods.md says where the defaults depart from the paper's text.

    Parameters
    ----------
    n_components : int or None
        The size of each embedding. None is 10, or as many as the data allows.
    hidden, heads : int
        The width of each hidden layer, and the attention heads that share it.
    graph : KNNGraph or None
        How each view's neighbours are found and weighted. None is `KNNGraph()`.
    lambda_f : float
        The weight of every view's graph after the first.
    weighted : bool
        Whether attention is also proportional to the edge weights. If not, `lambda_f` and sigma do nothing.
    combine : bool
        False gives each view's network that view's own graph.
    layer : {"sparse", "gat", "gatv2", "gcn"}
        Our attention, or one of PyG's layers.
    dropout : float
        The share of each layer's input that training zeroes.
    lambda_lda, lambda_correlation : float
        The weights of the two terms.
    lda_ridge : float
        Added to the variances within classes.
    ridge : float
        Added to each embedding's variances in the correlation.
    schedule : {"joint", "sequential"}
        "sequential" trains one view after the other, as the paper prints it.
    sampler : {"neighbours", "folds"}
        "folds" trains on the paper's ten folds, each with a graph of its own.
    learning_rate, max_epochs, patience, batch_size, scale, accelerator, random_state, task
        As in `DeepMethod`.

    Attributes
    ----------
    views_, graph_
        The fitted rows and their graph, which new rows attach to.
    embeddings_, history_, architecture_, weights_, classes_, transduction_, probabilities_
        As in `DeepMethod`.

    Examples
    --------
    >>> import mvrl
    >>> data = mvrl.load_dataset("digits")
    >>> model = mvrl.MvDGAT(max_epochs=10).fit([view[:300] for view in data.views], data.y[:300])
    >>> model.score([view[300:] for view in data.views], data.y[300:]) > 0.7
    True
    """

    shrinks_inputs = True  # longer rows saturate the attention and the softmax

    def __init__(
        self,
        n_components: int | None = None,
        hidden: int = 128,
        heads: int = 4,
        graph: KNNGraph | None = None,
        lambda_f: float = 1.0,
        weighted: bool = True,
        combine: bool = True,
        layer: str = "sparse",
        dropout: float = 0.3,
        lambda_lda: float = 1.0,
        lambda_correlation: float = 10.0,
        lda_ridge: float = 1e-4,
        ridge: float = 1e-6,
        learning_rate: float = 5e-3,
        schedule: str = "joint",
        max_epochs: int = 200,
        patience: int | None = 20,
        batch_size: int | None = None,
        sampler: str = "neighbours",
        scale: str = "auto",
        accelerator: str = "auto",
        random_state: int | None = 0,
        task: str = "classification",
    ) -> None:
        self.n_components = n_components
        self.hidden = hidden
        self.heads = heads
        self.graph = graph
        self.lambda_f = lambda_f
        self.weighted = weighted
        self.combine = combine
        self.layer = layer
        self.dropout = dropout
        self.lambda_lda = lambda_lda
        self.lambda_correlation = lambda_correlation
        self.lda_ridge = lda_ridge
        self.ridge = ridge
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.max_epochs = max_epochs
        self.patience = patience
        self.batch_size = batch_size
        self.sampler = sampler
        self.scale = scale
        self.accelerator = accelerator
        self.random_state = random_state
        self.task = task

    def check_settings(self) -> None:
        super().check_settings()
        check_count("heads", self.heads)
        if self.hidden % self.heads:
            raise ValueError(f"hidden={self.hidden} is split over the heads. Make it a multiple of heads={self.heads}.")
        check_number("lambda_f", self.lambda_f)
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
        if not self.combine or (not uses_weights and self.lambda_f > 0):
            unused.add("lambda_f")
        return unused

    def _module_class(self) -> type["MultiViewModule"]:
        from mvrl.nn.modules import MvDGATModule

        return MvDGATModule

    def _module_settings(self) -> tuple[str, ...]:
        return (*super()._module_settings(), "heads", "layer")

    def _whole_graph_bytes(self, views: Views) -> float:
        """On the CPU our layer infers in blocks. PyG's layers need dense input and a message an edge."""
        n_edges = self._n_edges(views)
        if self.layer == "sparse" and self._device() == "cpu" and self._batch_rows(views.n_rows) < views.n_rows:
            return 24 * n_edges + 6 * views.n_rows * self.hidden
        needed = super()._whole_graph_bytes(views) + 8 * self.heads * n_edges
        return needed + (self.layer != "sparse") * (4 * views.n_rows * max(views.widths) + 8 * n_edges * self.hidden)

    def _schedule(self, module: "MultiViewModule", epoch: Epoch, held: Held | None) -> None:
        if self.schedule == "joint":
            super()._schedule(module, epoch, held)
            return
        for view, encoder in enumerate(module.encoders):
            module.requires_grad_(False)
            encoder.requires_grad_(True)
            self._run(module, epoch, partial(self._score, module, *held, view) if held else None)

    def _epoch(self, views: Views, labels: Labels, rng: np.random.Generator) -> Epoch:
        if self.sampler != "folds":
            return super()._epoch(views, labels, rng)
        if views.n_rows // N_FOLDS <= self._knn.k:
            raise ValueError(f"Ten folds of {views.n_rows} rows are too small for graph.k. Use sampler=neighbours.")
        batches = []
        for rows in batch_folds(np.where(labels.train, labels.codes, -1), N_FOLDS, rng):
            fold = views.take(rows)
            batches.append(self._batch(fold, labels.take(rows), self._graph_of(fold).adjacencies))
        return lambda: batches

    def _graph_of(self, views: Views) -> CombinedGraph:
        return CombinedGraph.build(views, self._knn, self.lambda_f, self.combine, self._device())

    def _graph_tensors(self, adjacency: sp.csr_array) -> Any:
        from mvrl.nn.graph import Graph

        return Graph.from_adjacency(adjacency, self.weighted, self._device())
