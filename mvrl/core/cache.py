"""Work that the trials of a sweep share, within a bounded amount of memory."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

import numpy as np
import xxhash
from cachetools import LRUCache

from mvrl.core.storable import NotStorable, flatten

T = TypeVar("T")


class _Entry(NamedTuple):
    value: Any
    seconds: float
    n_bytes: int


class SharedWork:
    """The least recently used results of `shared`, and the time that reusing them has saved."""

    def __init__(self, max_bytes: int) -> None:
        self.entries: LRUCache[str, _Entry] = LRUCache(max_bytes, getsizeof=lambda entry: entry.n_bytes)
        self.seconds_saved = 0.0

    def clock(self) -> float:
        """Seconds as they would have passed with nothing shared, so that methods are timed alike."""
        return time.perf_counter() + self.seconds_saved

    def get(self, key: str, compute: Callable[[], T]) -> T:
        if entry := self.entries.get(key):
            self.seconds_saved += entry.seconds
            return entry.value
        start = self.clock()
        value = compute()
        arrays: list[np.ndarray] = []
        try:
            n_bytes = len(json.dumps(flatten(value, arrays))) + sum(array.nbytes for array in arrays)
        except NotStorable:  # its size is unknown, so it is not kept
            return value
        if n_bytes <= self.entries.maxsize:
            self.entries[key] = _Entry(value, self.clock() - start, n_bytes)
        return value

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)


_active: ContextVar[SharedWork | None] = ContextVar("shared_work", default=None)


def shared(inputs: Any, compute: Callable[[], T]) -> T:
    """Return `compute()`, reusing an earlier result for equal `inputs` while a `SharedWork` is active.

    The caller must not change the result. Inputs that are not storable, such as a function, are never equal.
    """
    if not (work := _active.get()):
        return compute()
    try:
        key = fingerprint(inputs)
    except NotStorable:
        return compute()
    return work.get(key, compute)


def fingerprint(value: Any) -> str:
    """A hash of the content of any storable value."""
    arrays: list[np.ndarray] = []
    digest = xxhash.xxh3_128(json.dumps(flatten(value, arrays), sort_keys=True).encode())
    for array in arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
