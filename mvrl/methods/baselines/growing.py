"""Growing one regression tree from histograms of its gradients, as LightGBM does (Ke et al. 2017).

A study grows thousands of small trees, and scikit-learn spends longer on setting each up and sorting its columns than
these loops spend on all of it. They are compiled by Numba.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from mvrl.core.compiled import compiled, uint64

LEAF = -1
N_BINS = 64  # so that the occupied ones fit in the bits of a word
BIN_WIDTH = 256  # in ranks
MIN_GAIN = 1e-9
COUNT, WEIGHT, FIRST = 0, 1, 2  # a bin's or a node's totals: its rows, their weight, then each output's gradient
HELPER = {"_nrt": False, "no_cpython_wrapper": True}  # they allocate nothing, and Python never calls them


@compiled(nogil=True)
def grow(
    values: np.ndarray,
    ranks: np.ndarray,
    rows: np.ndarray,
    gradients: np.ndarray,
    weights: np.ndarray,
    max_depth: int,
    min_leaf: int,
    n_candidates: int,
    ridge: float,
    random_cuts: bool,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each node's children, column, threshold and number of rows. `rows` may repeat, and is reordered.

    `values` and their `ranks`, which stay below `(N_BINS - 1) * BIN_WIDTH`, are columns x rows. A split maximises the
    sum over its sides of |sum of gradients|² / (sum of weights + ridge), among `n_candidates` random columns. With
    `random_cuts`, each of those offers one random cut instead of its best. The bins' edges move from node to node, so
    that an ensemble can cut anywhere.
    """
    n_columns, n_outputs, most = len(values), gradients.shape[1], 2 * len(rows)
    children, columns = np.empty((most, 2), np.int32), np.empty(most, np.int32)
    thresholds, sizes = np.empty(most), np.empty(most, np.int32)
    starts, depths, order = np.empty(most, np.int32), np.empty(most, np.int32), np.arange(n_columns)
    bins, totals, left = np.zeros((N_BINS, FIRST + n_outputs)), np.empty(FIRST + n_outputs), np.empty(FIRST + n_outputs)
    starts[0], sizes[0], depths[0], n_nodes, node = 0, len(rows), 0, 1, -1
    while (node := node + 1) < n_nodes:
        children[node, 0] = children[node, 1] = columns[node] = LEAF
        thresholds[node] = 0.0
        members = rows[starts[node] : starts[node] + sizes[node]]
        if depths[node] >= max_depth or len(members) < 2 * min_leaf or not _sum(members, gradients, weights, totals):
            continue
        jitter, best_gain, best_bin, can_split = int(rng.random() * BIN_WIDTH), -1.0, 0, False
        for tried in range(n_columns):
            if tried >= n_candidates and can_split:
                break
            other = tried + int(rng.random() * (n_columns - tried))
            order[tried], order[other] = order[other], order[tried]
            occupied = _fill(bins, ranks[order[tried]], jitter, members, gradients, weights)
            can_split |= (occupied & (occupied - uint64(1))) != 0
            position = rng.random() * (len(members) - 1) if random_cuts else -1.0
            gain, last_bin = _best_cut(bins, occupied, totals, left, min_leaf, ridge, position)
            if gain > best_gain + MIN_GAIN:
                best_gain, best_bin, columns[node] = gain, last_bin, order[tried]
        if columns[node] == LEAF:
            continue
        last_rank = (best_bin + 1) * BIN_WIDTH - 1 - jitter
        n_left, below, above = _partition(members, values[columns[node]], ranks[columns[node]], last_rank)
        thresholds[node] = below + (above - below) * (rng.random() if random_cuts else 0.5)
        for side in range(2):
            children[node, side], depths[n_nodes] = n_nodes, depths[node] + 1
            starts[n_nodes], sizes[n_nodes] = starts[node] + side * n_left, len(members) - n_left if side else n_left
            n_nodes += 1
    return children[:n_nodes].copy(), columns[:n_nodes].copy(), thresholds[:n_nodes].copy(), sizes[:n_nodes].copy()


@compiled(nogil=True)
def node_totals(
    children: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    statistics: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The sum of `statistics` over those of `rows` that pass through each node, and the leaf of each of them."""
    totals, leaves = np.zeros((len(columns), statistics.shape[1])), np.empty(len(rows), np.int32)
    for place in range(len(rows)):
        row, node = rows[place], 0
        while columns[node] != LEAF:
            node = children[node, int(values[columns[node], row] > thresholds[node])]
        leaves[place] = node
        for output in range(statistics.shape[1]):
            totals[node, output] += statistics[row, output]
    for node in range(len(columns) - 1, -1, -1):  # children come after their parent
        for output in range(statistics.shape[1] if columns[node] != LEAF else 0):
            totals[node, output] = totals[children[node, 0], output] + totals[children[node, 1], output]
    return totals, leaves


@compiled(**HELPER)
def _sum(members: np.ndarray, gradients: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> bool:
    """Fill in a node's totals, and tell whether its gradients differ."""
    differ = False
    for entry in range(len(totals)):
        totals[entry] = 0.0
    for row in members:
        totals[COUNT] += 1
        totals[WEIGHT] += weights[row]
        for output in range(gradients.shape[1]):
            totals[FIRST + output] += gradients[row, output]
            differ |= gradients[row, output] != gradients[members[0], output]
    return differ


@compiled(**HELPER)
def _fill(
    bins: np.ndarray, ranks: np.ndarray, jitter: int, members: np.ndarray, gradients: np.ndarray, weights: np.ndarray
) -> int:
    """Add the rows to one column's histogram. The result has a bit for each occupied bin."""
    occupied, n_outputs = uint64(0), uint64(gradients.shape[1])
    for member in members:
        row = uint64(member)
        place = uint64(ranks[row] + jitter) // uint64(BIN_WIDTH)
        occupied |= uint64(1) << place
        bins[place, COUNT] += 1
        bins[place, WEIGHT] += weights[row]
        bins[place, FIRST] += gradients[row, 0]
    for member in members[: len(members) * (n_outputs > 1)]:  # apart, so that one output pays for no inner loop
        row = uint64(member)
        place = uint64(ranks[row] + jitter) // uint64(BIN_WIDTH)
        for output in range(uint64(1), n_outputs):
            bins[place, uint64(FIRST) + output] += gradients[row, output]
    return occupied


@compiled(**HELPER)
def _best_cut(
    bins: np.ndarray, occupied: int, totals: np.ndarray, left: np.ndarray, min_leaf: int, ridge: float, position: float
) -> tuple[float, int]:
    """The best gain and the last bin on its left, or those of the last cut up to `position`. It empties the bins."""
    further, best_gain, best_bin = range(uint64(FIRST + 1), uint64(len(totals))), -1.0, 0
    count = weight = first = 0.0
    for entry in further:
        left[entry] = 0.0
    while occupied:
        place = uint64(trailing_zeros(occupied))  # type: ignore[call-arg]
        occupied &= occupied - uint64(1)
        count, weight, first = count + bins[place, COUNT], weight + bins[place, WEIGHT], first + bins[place, FIRST]
        bins[place, COUNT] = bins[place, WEIGHT] = bins[place, FIRST] = 0.0
        on_left, on_right = first**2, (totals[FIRST] - first) ** 2
        for entry in further:
            left[entry] += bins[place, entry]
            bins[place, entry] = 0.0
            on_left, on_right = on_left + left[entry] ** 2, on_right + (totals[entry] - left[entry]) ** 2
        if min(count, totals[COUNT] - count) < min_leaf or (position >= 0 and best_gain >= 0 and count > position + 1):
            continue
        to_left, to_right = weight + ridge, totals[WEIGHT] - weight + ridge
        gain = (on_left * to_right + on_right * to_left) / (to_left * to_right)
        if gain > best_gain or position >= 0:
            best_gain, best_bin = gain, int(place)
    return best_gain, best_bin


@compiled(**HELPER)
def _partition(members: np.ndarray, values: np.ndarray, ranks: np.ndarray, last_rank: int) -> tuple[int, float, float]:
    """Move the rows up to `last_rank` to the front. Return their number, and the values on either side of the gap."""
    n_left, below, above = 0, -np.inf, np.inf
    for place in range(len(members)):
        row = members[place]
        if ranks[row] <= last_rank:
            members[place], members[n_left] = members[n_left], row
            n_left, below = n_left + 1, max(below, values[row])
        else:
            above = min(above, values[row])
    return n_left, below, above
