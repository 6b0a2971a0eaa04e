"""Numba kernels for the CPU. Each output row has one writer, so results do not depend on the number of threads."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from numba import prange

from mvrl.core.compiled import compiled, prefetch, uint32, uint64
from mvrl.core.simd import LANES, add_scaled, load, store, zeros

NEGATIVE_SLOPE = 0.2
CACHED_CELLS = 2**18
AHEAD = 16  # edges

Array = np.ndarray


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile it, to take tensors as it takes arrays, and to run on as many threads as torch does."""
    run = compiled(parallel=True)(function)

    def call(*arguments: Any) -> None:
        _follow_torch_threads()
        run(*(each.detach().numpy() if isinstance(each, torch.Tensor) else each for each in arguments))

    return call


def _follow_torch_threads() -> None:
    """Numba's start-up must not change torch's count."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


@numba.njit(inline="always")
def _kept(position: int, seed: int, rate: float) -> bool:
    """A dropout mask as a hash of the cell's position: nothing to store, and the backward pass draws it again."""
    bits = uint32(uint32(position) + uint32(seed))
    bits = uint32((bits ^ (bits >> uint32(16))) * uint32(0x85EBCA6B))  # the constants of MurmurHash3's finaliser
    bits = uint32((bits ^ (bits >> uint32(13))) * uint32(0xC2B2AE35))
    return uint32(bits ^ (bits >> uint32(16))) >= uint32(rate * 4294967296.0)


@kernel
def dropout(values: Array, floor: float, rate: float, seed: int, out: Array) -> None:
    """`out = dropout(max(values, floor))` for flat arrays."""
    scale, floor = out.dtype.type(1 / (1 - rate)), out.dtype.type(floor)
    for i in prange(len(values)):
        value = floor if values[i] < floor else values[i]
        out[i] = value * (scale if _kept(i, seed, rate) else out.dtype.type(0))


@kernel
def densify(pointers: Array, columns: Array, values: Array, out: Array) -> None:
    for i in prange(len(out)):
        out[i] = 0
        for e in range(uint64(pointers[i]), uint64(pointers[i + 1])):
            out[i, uint64(columns[e])] = values[e]


@kernel
def weighted_sums(pointers: Array, columns: Array, weights: Array, table: Array, out: Array) -> None:
    """`out[:, h] = CSR(weights[:, h]) @ table[:, h]` for each head `h`. `table` is rows x heads x width."""
    heads, width = uint64(out.shape[1]), out.shape[2]
    for i in prange(len(out)):
        first, last = uint64(pointers[i]), uint64(pointers[i + 1])
        prefetch_next(columns, first, last, table)
        for h in range(heads):
            for f in range(0, width, LANES):
                total = zeros(out)
                for e in range(first, last):
                    total = add_scaled(total, weights[e, h], load(table, (columns[e], h, f)))
                store(out, (i, h, f), total)


@numba.njit(inline="always")
def prefetch_next(columns: Array, first: int, last: int, table: Array) -> None:
    """Start loading the rows that are needed next, if the table is too large for the processor's cache."""
    if table.size > CACHED_CELLS:
        for e in range(first + uint64(AHEAD), min(last + uint64(AHEAD), uint64(len(columns)))):
            prefetch(table, columns[e])
