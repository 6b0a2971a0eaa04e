"""Weights & Biases. It gets scores, hyperparameters and kinds of warning, and none of its failures reaches a trial."""

import os
import re
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

from mvrl.experiment.config import Config
from mvrl.experiment.store import Record
from mvrl.experiment.trial import describe

INIT_TIMEOUT = FINISH_TIMEOUT = 20
QUIET_SECONDS, INTERRUPTED_SECONDS = 5, 10
MAX_TAG, MAX_GROUP = 64, 128  # W&B's limits, in characters
MAX_PAUSE = 31  # the most runs that stay offline before W&B is tried again
CONFIG_FIELDS = ("dataset", "method", "variant", "task", "label_ratio", "seed", "tune", "config_id", "data_id", "key")
SUMMARY_FIELDS = ("status", "error", "warnings", "n_train", "n_validation", "n_test", "epochs", "n_parameters")
_OF_ONE_RUN = ("RUN_ID", "RESUME", "RESUME_FROM", "FORK_FROM", "SWEEP_ID", "SWEEP_PARAM_PATH", "LAUNCH")
_WORD = re.compile(r"[\w+-]{0,40}")


@dataclass
class Run:
    """What one W&B run holds. With a `pid`, W&B also samples that process's use of the CPU, memory and GPU."""

    job_type: str
    name: str
    config: Config
    tags: list[str]
    group: str | None = None
    pid: int | None = None
    id: str | None = None
    epochs: list[dict[str, float]] = field(default_factory=list)


def shareable(record: Record) -> Record:
    """A trial's record without what may tell of the user's data or machine.

    Errors and warnings quote cells, columns and paths, so they give way to their kinds. The options of a user's files
    are left out, as is any other setting that is neither numbers nor a single word.
    """
    settings = record["settings"]
    private = ("protocol.split", "dataset.") if "dataset.path" in settings else "protocol.split"
    settings = {
        key: value
        for key, value in settings.items()
        if not key.startswith(private) and _is_shareable(value, may_be_word=not key.startswith("dataset."))
    }
    kinds = {"error": record.get("error_kind", ""), "warnings": record.get("warning_kinds", "")}
    return record | kinds | {"dataset": _data_name(record["dataset"]), "settings": settings}


def take_own_ids(n_runs: int) -> None:
    """Drop the variables that would make W&B write every run into one. Only an agent's single run keeps them."""
    if n_runs > 1 or "WANDB_SWEEP_ID" not in os.environ:
        for name in _OF_ONE_RUN:
            os.environ.pop(f"WANDB_{name}", None)


class Tracker:
    """Logs with the settings of the `logger` group. `begin`, `epoch` and `end` return at once: a thread sends.

    A run that cannot be started or finished online is written offline, whole and under the same id, for `wandb sync`.
    """

    def __init__(self, logger: Config, folder: str | Path) -> None:
        self.logger, self.folder = logger, Path(folder)
        self.sender = ThreadPoolExecutor(1)
        self.live: Any = None
        self.mode = ""
        self.failures = self.pause = 0
        self.online = self.closing = self.warned = False

    def log(self, job_type: str, name: str, config: Config, summary: Config) -> None:
        """Send a command's only run. The keys must hold no name from the data."""
        take_own_ids(1)
        config = {key: _data_name(value) if key == "dataset" else value for key, value in config.items()}
        self._later(self._open, Run(job_type, name, config, [job_type]))
        self._later(self._finish, {key: value for key, value in summary.items() if isinstance(value, Real)})
        self.close()

    def log_sweep(self, table: Any, figures: dict[str, Any]) -> None:
        """Send a sweep's comparison, which must have been made from `shareable` records."""

        def media() -> Config:
            import matplotlib.pyplot  # noqa: F401  wandb.Image uses it without importing it
            import wandb

            comparison = wandb.Table(dataframe=table)
            if not self.online:  # or it becomes an artifact, which the run would name by a path in the home folder
                comparison.bind_to_run(self.live, "comparison", 0)
            return {name: wandb.Image(figure) for name, figure in figures.items()} | {"comparison": comparison}

        self._later(self._open, Run("summary", "summary", {}, ["summary"]))
        self._later(self._finish, {}, media)
        self.close()

    def begin(self, record: Record, pid: int) -> None:
        """Open the run of a trial that has begun in the process `pid`."""
        record = shareable(record)
        undecided = set(map(_flat, record["tuned"].split(",")))
        config = {key: value for key, value in _config(record).items() if key not in undecided}
        group = f"{record['dataset']}-{record['method']}-{record['label_ratio']}-{record['config_id'][:6]}"
        tags = [record["dataset"], record["method"]]
        self._later(self._open, Run("trial", describe(record), config, tags, group, pid))

    def epoch(self, values: dict[str, float]) -> None:
        self._later(self._add_epoch, values)

    def end(self, record: Record, history: list[dict[str, float]]) -> None:
        """`history` supplies the epochs that were not heard, as when an earlier trial's fit was reused."""
        self._later(self._finish_trial, shareable(record), history)

    def close(self, interrupted: bool = False) -> None:
        """Wait for the runs that are left. After an interruption they are kept offline, and the wait is short."""
        self.closing = True
        if interrupted and self.mode == "online":
            self.mode = "offline"
        self._later(lambda: sys.modules["wandb"].teardown() if self.mode else None)
        last = self.sender.submit(int)
        try:
            if wait([last], INTERRUPTED_SECONDS if interrupted else QUIET_SECONDS).not_done and not interrupted:
                print("The results are stored. Waiting for W&B to take the last runs.", file=sys.stderr)
                last.result()
        finally:  # Ctrl-C ends the wait too
            self.sender.shutdown(wait=False, cancel_futures=True)

    def _later(self, step: Callable[..., object], *arguments: Any) -> None:
        def never_failing() -> None:
            try:
                step(*arguments)
            except Exception as error:
                if not self.warned:
                    print(f"W&B logging failed ({error}). The results are stored all the same.", file=sys.stderr)
                self.warned = True

        if self.logger["enabled"]:
            self.sender.submit(never_failing)

    def _open(self, run: Run) -> None:
        self.run, self.live, self.mode = run, None, self.mode or _initial_mode()
        resting = self.mode == "online" and (self.pause > 0 or (self.closing and self.failures > 1))
        self.pause = max(0, self.pause - 1)
        try:
            self._start("offline" if resting else self.mode)
        except Exception as error:
            self._go_offline(error)

    def _start(self, mode: Any) -> None:
        import wandb

        run, self.online = self.run, mode == "online"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.live = wandb.init(
            project=self.logger["project"],
            entity=self.logger["entity"],
            dir=self.folder,
            id=run.id,
            job_type=run.job_type,
            name=run.name,
            config=run.config,
            group=run.group and run.group[-MAX_GROUP:],
            tags=self._tags(),
            mode=mode,
            reinit="create_new",
            settings=_settings(run.pid),
        )
        run.id = self.live.id
        self.live.define_metric("loss/*", step_metric="epoch")
        self.live.define_metric("validation/*", step_metric="epoch")
        for row in run.epochs:
            self.live.log(row)

    def _go_offline(self, error: Exception) -> None:
        """Start this run again offline. Each further failure doubles the number of runs before the next try."""
        if not self.online:
            raise error
        if not self.failures:
            print(f"W&B cannot be reached ({error}). Runs stay in {self.folder / 'wandb'} for now.", file=sys.stderr)
        self.pause, self.failures = min(2**self.failures - 1, MAX_PAUSE), self.failures + 1
        self._start("offline")

    def _add_epoch(self, values: dict[str, float]) -> None:
        self.run.epochs.append(row := values | {"epoch": len(self.run.epochs) + 1})
        self.live.log(row)

    def _finish_trial(self, record: Record, history: list[dict[str, float]]) -> None:
        for values in history[len(self.run.epochs) :]:
            self._add_epoch(values)
        self.run.config, self.run.tags = _config(record), [*self.run.tags, record["status"]]
        details = {name: value for name, value in record.items() if name in SUMMARY_FIELDS or name.endswith("_mb")}
        self._finish(record["scores"] | details)

    def _finish(self, summary: Config, media: Callable[[], Config] = dict) -> None:
        """`media` is made anew for each attempt, since it belongs to the run that it was logged to."""
        try:
            try:
                self.live.config.update(self.run.config, allow_val_change=True)
                self.live.tags = self._tags()
                self.live.log(summary | media())
            finally:
                self.live.finish(exit_code=int(summary.get("status") == "failed"))
        except Exception as error:
            self._go_offline(error)
            self._finish(summary, media)
            return
        if self.online:
            self.failures = 0
        else:  # an offline run is copied elsewhere to be synced, and its debug logs name the machine's paths
            shutil.rmtree(Path(self.live.settings.log_dir), ignore_errors=True)

    def _tags(self) -> list[str]:
        return [str(tag)[:MAX_TAG] for tag in (*self.run.tags, *self.logger["tags"])]


def _is_shareable(value: Any, may_be_word: bool = False) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_shareable, value))
    return bool(may_be_word and _WORD.fullmatch(value)) if isinstance(value, str) else isinstance(value, Real | None)


def _data_name(name: Any) -> str:
    """`dataset.name` may have been set to the path."""
    return "files" if re.search(r"[/\\]", str(name)) else str(name)


def _config(record: Record) -> Config:
    return {name: record[name] for name in CONFIG_FIELDS} | {_flat(k): v for k, v in record["settings"].items()}


def _flat(key: str) -> str:
    """W&B reads a dot in a key as nesting, which its filters and grouping handle badly."""
    return key.replace(".", "_")


def _settings(pid: int | None) -> Any:
    """Left to itself, W&B sends the host and user, the command line, paths, code, packages and the console."""
    import wandb

    return wandb.Settings(
        silent=True,
        console="off",
        host="mvrl",
        save_code=False,
        disable_code=True,
        disable_git=True,
        disable_job_creation=True,
        symlink=False,
        x_disable_stats=pid is None,
        x_stats_pid=pid or os.getpid(),
        x_stats_typed=False,  # this second form of each sample names the host
        x_disable_meta=True,
        x_save_requirements=False,
        init_timeout=INIT_TIMEOUT,
        finish_timeout=FINISH_TIMEOUT,
        finish_timeout_raises=True,
    )


def _initial_mode() -> str:
    """Online needs a key. Without one, W&B would prompt for it or raise."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # its own crash reports hold paths and the host
    import wandb

    if (mode := os.environ.get("WANDB_MODE", "online")) != "online":
        return mode
    return "online" if wandb.login(prompt=False, verify=False) else "offline"
