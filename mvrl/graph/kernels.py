"""The compiled inner loops on graphs: the scan of approximate search, and a step of diffusion.

The scan's distances are sums of squared differences in one fixed order, so they need no centring, and a query's result
depends neither on the other queries nor on the number of threads. The threads are Python's, so no OpenMP is loaded.
"""

from concurrent.futures import ThreadPoolExecutor
from math import ceil

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from mvrl.core.compiled import compiled, prefetch, uint64
from mvrl.core.simd import LANES, add_squared_gap, below, load, store, zeros
from mvrl.core.threads import n_threads

TILE = 128  # points that are compared at once: with 64 features they fill the processor's first cache
BLOCK_QUERIES = 2**18
THREAD_QUERIES = 2**10  # fewer are not worth a thread
AHEAD = 8  # edges: the neighbours' rows lie anywhere, so a step mostly waits for memory

Array = np.ndarray


def scan(points: Array, list_of_point: Array, queries: Array, probed: Array, k: int) -> tuple[Array, Array]:
    """Each query's `k` nearest points in its `probed` lists, and squared distances. Too few are filled up with -1."""
    pointers, members = _group(list_of_point, max(list_of_point.max(), probed.max()) + 1)
    found, squared = np.full((len(queries), k), -1, np.int32), np.full((len(queries), k), np.inf, np.float32)
    order = _group(probed[:, 0].copy(), len(pointers) - 1)[1]  # queries that probe the same lists share a block
    threads = min(n_threads(), ceil(len(queries) / THREAD_QUERIES))

    def scan_block(rows: Array) -> None:
        nearest, gaps = found[rows], squared[rows]
        _scan_lists(points, pointers, members, queries[rows], probed[rows], nearest, gaps)
        found[rows], squared[rows] = nearest, gaps

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(scan_block, np.array_split(order, threads * ceil(len(order) / BLOCK_QUERIES / threads))))
    return found, squared


@compiled(nogil=True)
def _group(keys: Array, n_keys: int) -> tuple[Array, Array]:
    """A counting sort: `positions[pointers[key]:pointers[key + 1]]` are those that hold `key`."""
    pointers, positions = np.zeros(n_keys + 2, np.int64), np.empty(len(keys), np.int32)
    for key in keys:
        pointers[key + 2] += 1
    for key in range(n_keys):
        pointers[key + 2] += pointers[key + 1]
    for position, key in enumerate(keys):
        positions[pointers[key + 1]] = position
        pointers[key + 1] += 1
    return pointers[:-1], positions


@compiled(nogil=True)
def _scan_lists(
    points: Array, pointers: Array, members: Array, queries: Array, probed: Array, found: Array, squared: Array
) -> None:
    """Go list by list, so that each is fetched from memory once for all the queries that probe it."""
    width, n_probes = points.shape[1], probed.shape[1]
    starts, probes = _group(probed.reshape(-1), len(pointers) - 1)
    tile, gaps = np.zeros((TILE // LANES, width, LANES), np.float32), np.empty(LANES, np.float32)
    for cell in range(len(pointers) - 1):
        askers = probes[starts[cell] : starts[cell + 1]] // n_probes
        for first in range(pointers[cell], pointers[cell + 1] if len(askers) else 0, TILE):
            rows = members[first : min(first + TILE, pointers[cell + 1])]
            _fill(tile, points, rows)
            _scan_tile(tile, rows, queries, askers, gaps, found, squared)


@compiled(nogil=True)
def _fill(tile: Array, points: Array, rows: Array) -> None:
    """Lay these rows out in strips, with one feature of `LANES` points side by side."""
    for row in rows:
        prefetch(points, row)
    for p in range(uint64(len(rows))):
        strip, lane, row = p // uint64(LANES), p % uint64(LANES), uint64(rows[p])
        for f in range(uint64(points.shape[1])):
            tile[strip, f, lane] = points[row, f]


@compiled(nogil=True)
def _scan_tile(
    tile: Array, rows: Array, queries: Array, askers: Array, gaps: Array, found: Array, squared: Array
) -> None:
    """Three queries at a time: their distances to a strip fill the registers of most processors."""
    last = len(askers) - 1
    for turn in range(0, len(askers), 3):
        a, b, c = uint64(askers[turn]), uint64(askers[min(turn + 1, last)]), uint64(askers[min(turn + 2, last)])
        for later in range(turn + 3, min(turn + 6, len(askers))):
            prefetch(queries, askers[later])
            prefetch(squared, askers[later])
            prefetch(found, askers[later])
        if squared[a, -1] + squared[b, -1] + squared[c, -1] == 0:  # among many duplicates, nothing is nearer
            continue
        for strip in range((len(rows) + LANES - 1) // LANES):
            to_a = to_b = to_c = zeros(tile)
            for f in range(uint64(tile.shape[1])):
                cells = load(tile, (strip, f, 0))
                to_a = add_squared_gap(to_a, queries[a, f], cells)
                to_b = add_squared_gap(to_b, queries[b, f], cells)
                to_c = add_squared_gap(to_c, queries[c, f], cells)
            for place, (query, gaps_of_query) in enumerate(((a, to_a), (b, to_b), (c, to_c))):
                nearer = below(gaps_of_query, squared[query, -1]) if turn + place <= last else 0
                store(gaps, (0,), gaps_of_query)
                while nearer:
                    lane: int = trailing_zeros(nearer)  # type: ignore[call-arg]
                    nearer &= nearer - 1
                    if strip * LANES + lane < len(rows):
                        _insert(rows[strip * LANES + lane], gaps[lane], query, found, squared)


@compiled(nogil=True)
def _insert(point: int, gap: float, query: int, found: Array, squared: Array) -> None:
    """Put a point among a query's sorted results, if it is nearer than the last."""
    place = found.shape[1] - 1
    if gap < squared[query, place]:
        while place > 0 and squared[query, place - 1] > gap:
            found[query, place], squared[query, place] = found[query, place - 1], squared[query, place - 1]
            place -= 1
        found[query, place], squared[query, place] = point, gap


@compiled(nogil=True)
def chebyshev_step(
    pointers: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    sources: np.ndarray,
    field: np.ndarray,
    previous: np.ndarray,
    momentum: float,
) -> None:
    """Move `previous` by `momentum` times the way to `sources` plus the weighted sum of the neighbours' `field`.

    It takes a single pass. SciPy's product and NumPy's sums take three times as long.
    """
    width, last = uint64(field.shape[1]), uint64(len(neighbours) - 1)
    total = np.empty(width, field.dtype)
    for row in range(len(field)):
        for column in range(width):
            total[column] = sources[row, column]
        for edge in range(uint64(pointers[row]), uint64(pointers[row + 1])):
            prefetch(field, neighbours[min(edge + uint64(AHEAD), last)])
            weight, other = weights[edge], uint64(neighbours[edge])
            for column in range(width):
                total[column] += weight * field[other, column]
        for column in range(width):
            previous[row, column] += momentum * (total[column] - previous[row, column])
