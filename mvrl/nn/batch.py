"""What a LightningModule receives in one step, and how an epoch's batches are drawn and cut."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from mvrl.core.devices import free_gpu_bytes
from mvrl.core.matrices import Matrix
from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.nn.features import Features, SparseRows, as_features, send
from mvrl.nn.graph import Graph

RESIDENT_SHARE = 0.8  # of the memory that training leaves free: its estimate is rough


@dataclass
class Batch:
    """Some rows of all views, on the module's device.

    Attributes
    ----------
    features : list
        A scaled matrix for each view: a tensor, or `SparseRows`, which has `@ weight` and `to_dense()`.
    graphs : sequence of Graph
        In a `GraphMethod`, each view's graph among these rows. `graph @ values` averages over neighbours.
    scored : slice
        The rows that the loss covers. Others are there only as their neighbours.
    labelled : Tensor
        The positions of the scored rows that have a training label, or in `validation_step` a validation label.
    classes : Tensor
        Those rows' labels, one-hot.
    present : Tensor
        Rows by views: false where a row lacks the view, whose features are then zero.
    """

    features: list[Features]
    graphs: Sequence[Graph]
    scored: slice
    labelled: Tensor
    classes: Tensor
    present: Tensor = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.present is None:
            first = self.features[0]
            shape = (first.n_rows if isinstance(first, SparseRows) else len(first), len(self.features))
            self.present = self.labelled.new_ones(shape, dtype=torch.bool)

    @classmethod
    def of(cls, views: Views, labels: Labels, device: str = "cpu", graphs: Sequence[Graph] = ()) -> "Batch":
        """The rows that `labels` cover come first, and are scored."""
        features = [as_features(matrix, device) for matrix in views.matrices]
        return _assemble(features, views.present, labels, device, graphs)

    def cross_entropy(self, logits: Tensor) -> Tensor:
        """The mean over the labelled rows, or zero if there are none. `logits` has a row for each of the batch's."""
        return -(logits[self.labelled].log_softmax(dim=1) * self.classes).sum() / max(len(self.labelled), 1)

    def graph(self, view: int) -> Graph:
        """The graph that a view's network works on. One graph may serve all views."""
        if not self.graphs:
            raise ValueError("This batch has no graphs. Derive the method from mvrl.GraphMethod, not DeepMethod.")
        return self.graphs[view % len(self.graphs)]

    def edge_index(self, view: int) -> Tensor:
        """That graph's sources and targets, as PyG's layers take them. It has no self-loops: those layers add them."""
        return self.graph(view).edges[0]

    def edge_weight(self, view: int) -> Tensor:
        """The weights of `edge_index`: a given graph's own, and otherwise at most 1, for a row's strongest edge."""
        features = self.features[view]
        return self.graph(view).edges[1].to((features.values if isinstance(features, SparseRows) else features).dtype)

    def only(self, view: int) -> "Batch":
        """The same rows, as if they lacked every other view."""
        features = [own if v == view else _zeros_like(own) for v, own in enumerate(self.features)]
        kept = torch.arange(len(features), device=self.present.device) == view
        return replace(self, features=features, present=self.present & kept)


class Loader:
    """The batches of an epoch. Lightning needs its length to plan a learning-rate schedule."""

    def __init__(self, batches: Callable[[], Iterable[Batch]], length: int) -> None:
        self.batches, self.length = batches, length

    @classmethod
    def of(cls, *batches: Batch) -> "Loader":
        """The same batches in every epoch."""
        return cls(lambda: batches, len(batches))

    def __iter__(self) -> Iterator[Batch]:
        yield from self.batches()

    def __len__(self) -> int:
        return self.length


class BatchSource:
    """Cuts mini-batches. If `resident`, the views are copied to the device once, and a batch sends only row numbers."""

    def __init__(self, views: Views, labels: Labels, device: str, resident: bool) -> None:
        self.views, self.labels, self.device = views, labels, device
        self.resident = [as_features(matrix, device) for matrix in views.matrices] if resident else None

    def take(self, rows: np.ndarray, graphs: Sequence[Graph] = (), n_scored: int | None = None) -> Batch:
        labels = self.labels.take(rows[:n_scored])
        if self.resident is None:
            return Batch.of(self.views.take(rows), labels, self.device, graphs)
        features = [_take(whole, matrix, rows) for whole, matrix in zip(self.resident, self.views.matrices)]
        return _assemble(features, self.views.present[rows], labels, self.device, graphs)


def feature_bytes(views: Views) -> int:
    """The size of the views as a network's input. A stored cell of a sparse one has a 64-bit column number."""
    return sum(x.nbytes if isinstance(x, np.ndarray) else 12 * x.nnz + 8 * views.n_rows for x in views.matrices)


def stays_on(device: str, views: Views, training_bytes: float) -> bool:
    """Whether to keep all rows on the device between mini-batches."""
    if not device.startswith("cuda"):
        return device != "cpu"
    return feature_bytes(views) <= RESIDENT_SHARE * (free_gpu_bytes(device) - training_bytes)


def _assemble(
    features: list[Features], present: np.ndarray, labels: Labels, device: str, graphs: Sequence[Graph]
) -> Batch:
    labelled = np.flatnonzero(labels.train)
    classes = labels.codes[labelled, None] == np.arange(labels.n_classes)
    tensors = [send(array, device) for array in (labelled, classes, present)]
    return Batch(features, graphs, slice(len(labels.codes)), *tensors)


def _zeros_like(features: Features) -> Features:
    if isinstance(features, SparseRows):
        return replace(features, values=torch.zeros_like(features.values))
    return torch.zeros_like(features)


def _take(whole: Features, on_host: Matrix, rows: np.ndarray) -> Features:
    """Sizes come from the host's copy, so that nothing waits for the device."""
    if not isinstance(whole, SparseRows):
        return whole.index_select(0, send(rows, whole.device))
    starts = on_host.indptr[rows].astype(int)  # type: ignore[union-attr]
    ends = np.cumsum(on_host.indptr[rows + 1] - starts)  # type: ignore[union-attr]
    n_cells, device = int(ends[-1]), whole.values.device
    pointers = send(np.r_[0, ends], device)
    shifts = send(starts, device) - pointers[:-1]
    cells = torch.arange(n_cells, device=device) + shifts.repeat_interleave(pointers.diff(), output_size=n_cells)
    return SparseRows(pointers, whole.columns[cells], whole.values[cells], whole.width)


def shuffled_batches(labelled: np.ndarray, batch_size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Every row once, with labelled rows repeated to fill a quarter of each batch: class scatters need many."""
    candidates = np.flatnonzero(labelled)
    for rows in np.array_split(rng.permutation(len(labelled)), ceil(len(labelled) / batch_size)):
        extra = np.clip(batch_size // 4 - labelled[rows].sum(), 0, len(candidates))
        yield np.union1d(rows, rng.choice(candidates, extra, replace=False))


def neighbourhood_batches(
    labelled: np.ndarray, adjacencies: list[sp.csr_array], batch_size: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, list[sp.csr_array], int]]:
    """Scored rows, half of them labelled, each with all of its true neighbours: about `batch_size` rows together.

    Each batch is its rows, the adjacencies among them, and the number of scored rows, which come first.
    An epoch has `n_rows / batch_size` steps, so it costs about one pass over the data whatever the graph's degree.
    """
    n_rows, candidates = len(labelled), np.flatnonzero(labelled)
    half = ceil(batch_size * n_rows / sum(adjacency.nnz for adjacency in adjacencies) / 2)
    places = np.full(n_rows, -1, np.int32)  # in the batch; SciPy's indexing would pass over all columns each time
    for _ in range(ceil(n_rows / batch_size)):
        chosen = rng.choice(candidates, min(half, len(candidates)), replace=False)
        scored = np.union1d(chosen, rng.choice(n_rows, min(2 * half - len(chosen), n_rows), replace=False))
        neighbours = np.concatenate([adjacency[scored].indices for adjacency in adjacencies])
        rows = np.r_[scored, np.setdiff1d(neighbours, scored)]
        places[rows] = np.arange(len(rows))
        yield rows, [_narrowed(adjacency[rows], places) for adjacency in adjacencies], len(scored)
        places[rows] = -1


def _narrowed(wide: sp.csr_array, places: np.ndarray) -> sp.csr_array:
    """With each column moved to its place, or dropped if that is -1."""
    columns = places[wide.indices]
    kept = np.flatnonzero(columns >= 0)
    pointers = np.searchsorted(kept, wide.indptr).astype(np.int32)
    return sp.csr_array((wide.data[kept], columns[kept], pointers), shape=(wide.shape[0], wide.shape[0]))
