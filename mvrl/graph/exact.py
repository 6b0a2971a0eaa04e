"""Exact neighbour search in blocks of rows, on the CPU or a GPU. Both use float64, so that they find the same graph."""

import warnings
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from mvrl.core.matrices import Matrix, blocks, dense, is_thin, squared_lengths

TIE = 1e-6  # relative to the rows' squared lengths: closer distances differ by the rounding of float32 input
TORCH_SPEED = 2.5  # of its sparse-by-dense product, against SciPy's sparse-by-sparse one
BYTES_PER_CELL = 64  # of a block: its distances, the temporaries of breaking ties, and as much again to spare
MAX_GPU_CELLS = 2**28  # milliseconds of work on any card, so that the wait after each block does not count


def exact_search(
    points: Matrix, queries: Matrix | None, k: int, unit: bool, device: str
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's `k` nearest points and squared distances to them. With no queries, each point's nearest others.

    `unit` counts every row as having length one, which puts a row of zeros at a right angle to all others.
    """
    among_points = queries is None
    points = points.astype(float)
    queries = points if queries is None else queries.astype(float)
    if not unit and isinstance(points, np.ndarray):  # far from the origin, lengths would swamp distances
        centre = points.mean(axis=0)
        points, queries = points - centre, queries - centre
    block_cells = None if device == "cpu" else _gpu_block_cells(points, device)
    point_lengths, query_lengths = (
        torch.as_tensor(np.ones(matrix.shape[0]) if unit else squared_lengths(matrix), device=device)
        for matrix in (points, queries)
    )
    products, cells_per_row = _products_with(points, device)
    # A fixed shuffle breaks ties, since files are often sorted by class.
    rank = torch.as_tensor(np.random.default_rng(0).permutation(points.shape[0]), device=device)
    tolerances = TIE * (query_lengths + point_lengths.median())
    found, squared = [], []
    for rows in blocks(queries.shape[0], cells_per_row, block_cells):
        gaps = products(queries[rows]).mul_(-2).add_(point_lengths)
        if among_points:
            gaps[:, rows].fill_diagonal_(torch.inf)
        start = rank[rows] if among_points else rank.new_zeros(len(gaps))
        nearest = _nearest(gaps, k, tolerances[rows], rank, start)
        found.append(nearest)
        squared.append((gaps.gather(1, nearest) + query_lengths[rows, None]).clamp_(min=0))
    return torch.cat(found).cpu().numpy(), torch.cat(squared).cpu().numpy()


def _gpu_block_cells(points: Matrix, device: str) -> int:
    """A block takes what the points leave free on the card."""
    torch.cuda.empty_cache()
    free, held = torch.cuda.mem_get_info(device)[0], points.size * (8 if isinstance(points, np.ndarray) else 16)
    if (needed := held + BYTES_PER_CELL * max(points.shape)) > free:
        raise ValueError(
            f"Exact neighbour search needs about {needed / 1e9:,.1f} GB on the GPU, and {free / 1e9:.1f} GB are free. "
            "Use graph.search=approximate or trainer=cpu."
        )
    return min((free - held) // BYTES_PER_CELL, MAX_GPU_CELLS)


def _nearest(gaps: Tensor, k: int, tolerance: Tensor, rank: Tensor, start: Tensor) -> Tensor:
    """Among tied points, a row takes those whose rank follows its `start`, so that duplicates form no hubs."""
    n_points = gaps.shape[1]
    values, nearest = gaps.topk(min(k + 1, n_points), largest=False)
    tied = (values[:, k:] - values[:, k - 1 : k] <= tolerance[:, None]).any(dim=1).nonzero()[:, 0]
    beyond, margin = gaps[tied] - values[tied, k - 1 : k], tolerance[tied, None]
    order = (rank - start[tied, None]) % n_points
    order.masked_fill_(beyond < -margin, -1).masked_fill_(beyond > margin, n_points)
    nearest = nearest[:, :k]
    nearest[tied] = order.topk(k, largest=False).indices
    return nearest


def _products_with(points: Matrix, device: str) -> tuple[Callable[[Matrix], Tensor], int]:
    """A function from queries to their inner products with `points`, and the cells that it needs a query."""
    if isinstance(points, np.ndarray):
        held = torch.as_tensor(points, device=device)
        return lambda queries: torch.as_tensor(queries, device=device) @ held.T, len(points)
    if device == "cpu" and is_thin(points.nnz, points.shape, speed=1 / TORCH_SPEED):
        columns = points.T.tocsr()
        return lambda queries: torch.from_numpy(dense(queries @ columns)), points.shape[0]
    held = _sparse_tensor(points, device)
    return lambda queries: (held @ _sparse_tensor(queries, device).to_dense().T).T.contiguous(), max(points.shape)


def _sparse_tensor(matrix: sp.csr_array, device: str) -> Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse")
        parts = (matrix.indptr, matrix.indices, matrix.data)
        return torch.sparse_csr_tensor(*parts, size=matrix.shape, device=device, check_invariants=False)
