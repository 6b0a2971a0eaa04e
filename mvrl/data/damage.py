"""Views spoilt on purpose, to measure how well a method copes.

The damage depends on the views and the seed alone. A higher share spoils the rows of a lower one, and more.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import Matrix, known_cells, one_hot
from mvrl.data.graph import GraphView
from mvrl.data.multiview import MultiViewData
from mvrl.data.raw import RawView
from mvrl.data.views import blank_rows, presence

_MISSING_STREAM, _NOISE_STREAM = 1, 2  # keep these draws apart from each other, and from the split's


def with_missing_views(data: MultiViewData, share: float, seed: int) -> MultiViewData:
    """Take from `share` of the rows a random number of their views: at least one, and never all.

    >>> views = with_missing_views(MultiViewData([np.ones((10, 1))] * 2), share=0.4, seed=0).views
    >>> np.bincount(np.isnan(np.hstack(views)).sum(axis=1)).tolist()
    [6, 4]
    """
    rng, present = np.random.default_rng([seed, _MISSING_STREAM]), presence(data.views)
    n_present, n_damaged = present.sum(axis=1), round(share * len(present))
    able = rng.permutation(np.flatnonzero(n_present > 1))
    if len(able) < n_damaged:
        raise ValueError(
            f"protocol.missing_rate={share} needs {n_damaged:,} rows with two views or more, and there are "
            f"{len(able):,}. No row loses its last view."
        )
    n_lost = np.zeros(len(present), int)
    n_lost[able[:n_damaged]] = rng.integers(1, n_present[able])[:n_damaged]
    lost = _random_ranks(present, rng) < n_lost[:, None]
    return _holding(data, [blank_rows(view, rows) for view, rows in zip(data.views, lost.T)])


def with_noisy_views(data: MultiViewData, share: float, seed: int) -> MultiViewData:
    """In `share` of the rows, replace one random view by noise in which each cell comes from a different random row.

    Such noise has the view's own scale and sparsity, and says nothing of the row.
    """
    rng, present = np.random.default_rng([seed, _NOISE_STREAM]), presence(data.views)
    chosen = rng.permutation(len(present)) < round(share * len(present))
    noisy = (_random_ranks(present, rng) == 0) & chosen[:, None]
    matrices = []
    for name, view, has, rows in zip(data.view_names, data.views, present.T, noisy.T):
        spoilt, graph = _with_noise(view, np.flatnonzero(has), rows, rng), data.raw.get(name)
        matrices.append(_rewired(graph, spoilt, rows) if isinstance(graph, GraphView) else spoilt)
    return _holding(data, matrices)


def _rewired(graph: GraphView, spoilt: Matrix, noisy: np.ndarray) -> Matrix:
    """The true edges that lead to a noisy row would still tell of it. They go, and an undirected graph stays so."""
    to_node = one_hot(graph.own, graph.shape[1], spoilt.dtype)
    is_clean, among = sp.diags_array(to_node.T @ noisy == 0, dtype=spoilt.dtype), graph.adjacency @ to_node.T
    noise = sp.diags_array(noisy, dtype=spoilt.dtype) @ known_cells(spoilt)
    if not (among != among.T).nnz:
        noise = noise.maximum(to_node @ noise.T @ to_node)
    return blank_rows((known_cells(spoilt) @ is_clean).maximum(noise), ~graph.present)


def _holding(data: MultiViewData, matrices: list[Matrix]) -> MultiViewData:
    """The data with these matrices in place of its encoded views."""
    views = [RawView.of(view).with_values(matrix) for view, matrix in zip(data.views, matrices)]
    return replace(data, raw=dict(zip(data.view_names, views)))


def _random_ranks(present: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's views in a random order, with the absent ones last."""
    return np.where(present, rng.random(present.shape), np.inf).argsort(axis=1).argsort(axis=1)


def _with_noise(view: Matrix, present: np.ndarray, noisy: np.ndarray, rng: np.random.Generator) -> Matrix:
    """The rows stand in a random circle, and each column is passed round it by its own number of places."""
    circle = rng.permutation(present)
    steps = rng.integers(len(circle), size=(view.shape[1],))
    if isinstance(view, np.ndarray):
        donors = circle[(np.flatnonzero(noisy[circle])[:, None] - steps) % len(circle)]
        spoilt = view.copy()
        spoilt[circle[noisy[circle]]] = np.nan_to_num(np.take_along_axis(view, donors, axis=0))
        return spoilt
    own, passed = view.tocoo(), view[circle].tocoo()
    receivers = circle[(passed.row + steps[passed.col]) % len(circle)]
    kept, taken = ~noisy[own.row], noisy[receivers]
    values = np.concatenate([own.data[kept], np.nan_to_num(passed.data[taken])])
    rows = np.concatenate([own.row[kept], receivers[taken]])
    columns = np.concatenate([own.col[kept], passed.col[taken]])
    return sp.csr_array((values, (rows, columns)), shape=view.shape)
