"""How many threads work, what they do while there is no work, and jobs for a second core."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from typing import Any

from threadpoolctl import ThreadpoolController

Tick = Callable[[], object]

SMALL_OPERATIONS = 10**8

_controller = cache(ThreadpoolController)  # finding the loaded libraries takes longer than a small fit


def set_thread_defaults() -> None:
    """Let idle threads sleep: spinning ones take the cores that another process's threads are waiting for.

    Each library reads its variable once, when it is loaded. A variable that is set already stays as it is.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # 2**4 cycles, the least that it takes
    if sys.platform == "darwin":  # where a second OpenMP library beside torch's can crash the process
        os.environ.setdefault("NUMBA_THREADING_LAYER_PRIORITY", "tbb workqueue omp")


def n_threads() -> int:
    """As many as NumPy may use, which follows `OMP_NUM_THREADS`, the CPU affinity and `threadpool_limits`."""
    pools = _controller().select(user_api="blas").info()
    return min((pool["num_threads"] for pool in pools), default=os.cpu_count() or 1)


def threads_for(operations: int) -> AbstractContextManager[object]:
    """NumPy and SciPy each have a thread pool. On small matrices the two mostly get in each other's way."""
    return _controller().limit(limits=1, user_api="blas") if operations < SMALL_OPERATIONS else nullcontext()


@contextmanager
def side_jobs() -> Iterator[Callable[[Callable[[Tick], Any], Tick], Callable[[], Any]]]:
    """Yield `begin(job, tick)`, which returns a function that waits for `job(tick)` and gives its result.

    With one thread allowed, the job runs only then. A job that outlasts the block, as on Ctrl-C, ends at its next tick.
    """
    over, pool = threading.Event(), ThreadPoolExecutor(1)

    def checked(tick: Tick) -> None:
        if over.is_set():
            raise CancelledError
        tick()

    def begin(job: Callable[[Tick], Any], tick: Tick) -> Callable[[], Any]:
        return pool.submit(job, partial(checked, tick)).result if n_threads() > 1 else partial(job, tick)

    try:
        yield begin
    finally:
        over.set()
        pool.shutdown(cancel_futures=True)
