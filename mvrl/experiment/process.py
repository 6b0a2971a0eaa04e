"""A worker process, from both ends of its pipe. The process imports this first, so its own imports stay light."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import psutil
from joblib.externals.loky.backend import get_context

TICK_SECONDS = 1
EXIT_SECONDS = 60


class WorkerProcess:
    """Runs a `Worker` with these arguments, and further environment variables.

    Loky's executor would replace the process whenever its memory grows by 300 MB, and its data and cache with it.
    """

    def __init__(self, arguments: dict[str, Any], environment: dict[str, str]) -> None:
        self.pipe, far_end = multiprocessing.Pipe()
        self.process = get_context("loky").Process(target=_serve, args=(far_end, os.getpid()), env=environment)
        self.process.start()
        far_end.close()
        self.pipe.send(arguments)

    def ask(self, trial: Any) -> Iterator[tuple[Any, ...]]:
        """The worker's messages about a trial, and ("quiet",) for each second without one. They end if it dies."""
        with suppress(EOFError, OSError):
            self.pipe.send(trial)
            # A process that the method forked can hold the pipe open after the worker's death.
            while (has_message := self.pipe.poll(TICK_SECONDS)) or self.process.is_alive():
                yield self.pipe.recv() if has_message else ("quiet",)

    def cause_of_death(self) -> tuple[str, str]:
        """Its kind, and a sentence."""
        self.process.join()
        if (status := self.process.exitcode) >= 0:
            return "SystemExit", f"The worker died with exit status {status}."
        if (name := signal.Signals(-status).name) == "SIGKILL":
            return name, "The worker was killed (SIGKILL), most often because memory ran out."
        return name, f"The worker died with {name}."

    def stop(self, gently: bool) -> None:
        """End the worker and every process that it started. `gently` first lets it exit by itself."""
        family = []
        with suppress(psutil.NoSuchProcess):
            if self.process.is_alive():
                family = [worker := psutil.Process(self.process.pid), *worker.children(recursive=True)]
        try:
            if gently:
                with suppress(OSError):
                    self.pipe.send(None)
                self.process.join(EXIT_SECONDS)
        finally:
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            self.process.join()


def exit_with(parent: int) -> None:
    """End this process when another ends, even by `kill -9`. Training must not outlive its sweep."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _serve(pipe: Any, parent: int) -> None:
    # Signals from the terminal are for the job alone, so that an interrupted trial is not stored as failed.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "setpgrp"):
        os.setpgrp()
    exit_with(parent)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # whatever a method prints stays out of the sweep's table
    multiprocessing.set_start_method(None, force=True)  # a method's own pools and loaders do not work with loky's
    from mvrl.experiment.worker import Worker

    with suppress(EOFError, ConnectionError):
        worker = Worker(**pipe.recv(), tell=lambda epoch, tuning: pipe.send(("epoch", epoch, tuning)))
        while trial := pipe.recv():
            try:
                outcome = worker.run(trial)
            except OSError as error:
                pipe.send(("unwritten", str(error)))
            else:
                pipe.send(("done", outcome.record, outcome.history))
                del outcome  # and its model, before the next trial's memory is measured
