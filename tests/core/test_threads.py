import os
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError

import numpy  # noqa: F401  # loads the thread pool
import pytest
from threadpoolctl import threadpool_limits

from mvrl.core import threads

VARIABLES = ("OMP_WAIT_POLICY", "OPENBLAS_THREAD_TIMEOUT")


@pytest.mark.parametrize(
    ("given", "expected"), [({}, "PASSIVE 4"), (dict(zip(VARIABLES, ["ACTIVE", "26"])), "ACTIVE 26")]
)
def test_idle_threads_sleep_unless_the_user_says_otherwise(given, expected):
    """The variables must be set before NumPy or torch is loaded."""
    code = f"import mvrl, os, sys; assert 'numpy' not in sys.modules; print(*map(os.getenv, {VARIABLES}))"
    others = {name: value for name, value in os.environ.items() if name not in VARIABLES}
    assert subprocess.check_output([sys.executable, "-c", code], env=others | given, text=True).strip() == expected


@pytest.mark.skipif(sys.platform == "darwin", reason="Apple's BLAS has no thread pool to limit")
@pytest.mark.parametrize("limit", [1, 2])
def test_our_own_threads_follow_a_limit_on_numpys(limit):
    with threadpool_limits(limit):
        assert threads.n_threads() == limit


@pytest.mark.parametrize("n_threads", [1, 2])
def test_a_job_gets_its_own_thread_only_where_one_is_allowed(n_threads, monkeypatch):
    monkeypatch.setattr(threads, "n_threads", lambda: n_threads)
    with threads.side_jobs() as begin:
        thread = begin(lambda tick: threading.get_ident(), print)()
    assert (thread == threading.get_ident()) == (n_threads == 1)


def test_a_job_ends_with_its_block(monkeypatch):
    def endless(tick):
        while True:
            tick()
            time.sleep(0.01)

    monkeypatch.setattr(threads, "n_threads", lambda: 2)
    with threads.side_jobs() as begin:
        result = begin(endless, (began := threading.Event()).set)
        began.wait()
    with pytest.raises(CancelledError):
        result()
