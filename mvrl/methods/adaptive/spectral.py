"""Spectral clustering on one neighbour graph of all views."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from mvrl.core.checks import check_count
from mvrl.core.matrices import unit_rows
from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.graph.diffusion import neighbour_weights, random_walk, undirected
from mvrl.graph.partition import cluster_centres, nearest_centre, partition_merits, spectrum
from mvrl.methods.base import DEFAULT_COMPONENTS
from mvrl.methods.baselines.landmarks import KernelSample
from mvrl.methods.declared import declare
from mvrl.methods.representation import RepresentationMethod

NEIGHBOURS = 20
MAX_SUGGESTED = 30
MIN_SUGGESTED_SIZE = 5  # rows in the average cluster
MIN_EIGENVALUE = 0.3  # dividing by a smaller one would magnify noise in a new row's coordinates
MIN_MARGIN_SHARE = 3e-3  # keeps a few rows linked to the rest even if they are near only each other


@declare
class SpectralFusion(RepresentationMethod, stored_as="SpectralFusion"):
    """Clusters from all views: spectral clustering (Ng, Jordan and Weiss 2001) on the mean of their kernels.

    Each row is linked to its nearest rows, judged on the views that both have. The leading eigenvectors of this graph
    solve the relaxed normalised cut, min Tr(U' L U) subject to U' D U = I, and k-means groups their rows by direction.
    A view that is a graph adds its edges, with as much weight in all as a row's nearest rows have.
    Above 4,000 rows the graph holds a random 4,000, and the others are placed by their neighbours, as new rows are.

    Without labels, `predict` gives clusters. With labels it gives what a linear head on the embedding predicts, and
    `predict_clusters` the clusters, which never depend on the labels.

    Parameters
    ----------
    n_clusters : int, optional
        By default the number from 2 to 30 with the highest of `merits_`. That is a suggestion: it is never 1, even
        where the rows form one cloud.
    n_components : int, optional
        The size of the embedding. By default the number of clusters, and at least 10.
    n_neighbours : int, optional
        The links of each row. By default 20, or fewer below 178 rows.

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
        The cluster of each fitted row, counted from 0, the largest first.
    n_clusters_ : int
        The number given or suggested.
    merits_ : dict of int to float
        For each number of clusters that was tried, modularity times silhouette. Empty if it was given.
    eigenvalues_ : ndarray
        The leading eigenvalues of the random walk on the graph.
    embeddings_ : list of ndarray of shape (n_rows, n_components)
        All views share one embedding. A row is NaN in the copy of a view that it lacks.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> kind = np.repeat([0, 1, 2], [50, 40, 30])
    >>> views = [5 * np.eye(3)[kind] + rng.normal(size=(120, 3)) for _ in range(2)]
    >>> model = SpectralFusion().fit(views)
    >>> model.n_clusters_, bool((model.labels_ == kind).all())
    (3, True)
    >>> model.predict([[[0, 0, 5]], None])
    array([2])
    """

    needs_labels = False
    trains_on_incomplete = True
    min_views = 1
    keeps_rows = True
    by_row = ("labels_", "landmark_rows_")

    n_clusters: int | None = None
    n_components: int | None = None
    n_neighbours: int | None = None
    scale: str = "auto"
    random_state: int | None = 0
    task: str = "classification"

    def check_settings(self) -> None:
        super().check_settings()
        check_count("n_clusters", self.n_clusters, optional=True)
        check_count("n_neighbours", self.n_neighbours, optional=True)

    def predict(self, views: Any) -> np.ndarray:
        """The head's prediction for new rows or, if the model was fitted without labels, their clusters."""
        self._check_fitted()
        return super().predict(views) if getattr(self, "has_labels_", False) else self.predict_clusters(views)

    def predict_clusters(self, views: Any) -> np.ndarray:
        """The cluster of each new row, from the views that it has."""
        return nearest_centre(self._place(self._prepare(views)), self.centres_)

    def _learn(self, views: Views, labels: Labels) -> None:
        sample = KernelSample(views, labels, self.random_state, only_landmarks=True)
        rows, size, order = sample.rows, sample.n_landmarks, sample.stored_order
        if (self.n_clusters or 0) >= size:
            raise ValueError(f"n_clusters={self.n_clusters} is more than this data allows. Set it below {size}.")
        self._components(size - 1)
        self.n_neighbours_ = self.n_neighbours or min(NEIGHBOURS, int(1.5 * np.sqrt(size)))
        self.kernels_ = sample.kernels
        neighbours = self._neighbours(sample.values, sample.views.present, fitted=True)
        given = [undirected(edges)[rows][:, rows] for edges in views.graphs.values()]
        links = random_walk(sum(map(random_walk, given), neighbours)).astype(float) if given else neighbours
        self.eigenvectors_ = self._partition(links + links.T)[order]
        self.kernels_, self.landmark_rows_ = self.kernels_.take(order), rows[order]
        self.nodes_ = self.landmark_rows_ if given else None  # the landmarks' columns in the given graphs

    def _partition(self, links: sp.csr_array) -> np.ndarray:
        """Find the clusters, and return the eigenvectors that they and the embedding use."""
        size = links.shape[0]
        most = self.n_clusters or int(np.clip(size // MIN_SUGGESTED_SIZE, 2, MAX_SUGGESTED))
        values, vectors = spectrum(links, max(most, self._components(size - 1)))
        self.merits_ = {} if self.n_clusters else partition_merits(links, vectors[:, :most], self.random_state)
        self.n_clusters_ = self.n_clusters or max(self.merits_, key=self.merits_.__getitem__)
        self.n_components_ = self.n_components or min(max(self.n_clusters_, DEFAULT_COMPONENTS), size - 1)
        kept = max(self.n_clusters_, self.n_components_)
        self.eigenvalues_ = values[:kept]
        self.centres_ = cluster_centres(vectors[:, : self.n_clusters_], self.random_state)
        return np.ascontiguousarray(vectors[:, :kept])

    def _embed_fitted(self, views: Views) -> list[np.ndarray]:
        coordinates = np.empty((views.n_rows, len(self.eigenvalues_)))
        coordinates[self.landmark_rows_] = self.eigenvectors_
        if len(others := np.setdiff1d(np.arange(views.n_rows), self.landmark_rows_)):
            coordinates[others] = self._place(views.take(others))
        self.labels_ = nearest_centre(coordinates, self.centres_)
        return self._for_each_view(coordinates)

    def _embed(self, views: Views) -> list[np.ndarray]:
        return self._for_each_view(self._place(views))

    def _for_each_view(self, coordinates: np.ndarray) -> list[np.ndarray]:
        return [unit_rows(coordinates[:, : self.n_components_])] * len(self.kernels_.of_view)

    def _place(self, views: Views) -> np.ndarray:
        """Extend the eigenvectors to new rows: each is its mean over the neighbours, divided by its eigenvalue."""
        means = self.kernels_.apply(lambda *rows: self._neighbours(*rows) @ self.eigenvectors_, views)
        walks = [random_walk(edges[:, self.nodes_]) for edges in views.graphs.values()]
        means += sum(walk @ self.eigenvectors_ for walk in walks)
        means /= np.c_[sum((walk.sum(axis=1) for walk in walks), np.ones(len(means)))]
        return means / np.maximum(self.eigenvalues_, MIN_EIGENVALUE)

    def _neighbours(self, kernels: list[np.ndarray], present: np.ndarray, fitted: bool = False) -> sp.csr_array:
        """Each row's weights on its nearest landmarks, which sum to one."""
        nearness = self.kernels_.nearness(kernels, present)
        held = np.array([kernel.present for kernel in self.kernels_.of_view], np.float32)
        if not held.all():  # undo the lead of landmarks that lack the same views, or they would form a cluster
            nearness *= np.sqrt(held.sum(axis=0) / np.maximum(present @ held, 1))
        weights = neighbour_weights(nearness, self.n_neighbours_, fitted).astype(float)
        # The root keeps a pair of near copies from becoming a cluster of its own.
        weights.data = np.sqrt(weights.data + MIN_MARGIN_SHARE)
        return sp.csr_array(weights / weights.sum(axis=1)[:, None])
