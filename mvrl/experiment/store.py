"""Result folders. Each trial is one file, named by what decides its result, so writers never conflict and
folders merge by copying.

    trials/KEY.json          a finished or skipped trial
    trials/KEY.failed.json   a failure, under a name of its own so that a copy never overwrites a success
    predictions/KEY.npz      its test rows
    histories/KEY.npz        its epochs
    samples/KEY.npz          rows of the embedding, for the report
    models/KEY/              its model, if the sweep keeps them
    running/KEY              locked while a job works on it
    tuning/                  the candidates that tuning scored, laid out as trials/ is
    commands/ID/             a command with its plan, config, package versions and the user's code
    sources/CONFIG_ID        the hash of a user's code, for trials that were stored without it

Format 1 has three forms of record. A full one lists its `files`, and has the config to `refit` it. A plain one lacks
those, and a short one also lacks `task`, `revision`, `source` and predictions. Only full ones are written.
"""

import json
import shutil
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from mvrl.core.atomic import atomic_file, atomic_folder

FORMAT_VERSION = 1
PLAN_FILE = "plan.json"
SHORT_MARK = "first_release"  # the field that marks a completed short record, and its stored copies
_PAIRS = "<pairs>"  # holds a map whose keys are not all text, as JSON's must be
_DAMAGE = (ValueError, EOFError, zipfile.BadZipFile, zlib.error)
_DROPPED_COLUMN = "it copies the label, which new rows will lack"  # a plain record's fit that lacked a column
_SHORT_PROTOCOL = {"labels_per_class": None, "split": None, "inductive": False, "missing_rate": 0, "noise": 0}

Record = dict[str, Any]
Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Store:
    """One folder of records. It marks what it writes with `command`.

    With `rerun`, no other record counts. With `keep_models`, a trial is not done without its model.
    """

    results: Path
    kind: str = "trials"
    command: str = ""
    rerun: bool = False
    keep_models: bool = False

    @cached_property
    def folder(self) -> Path:
        return self.results / self.kind

    def write(self, record: Record, **arrays: Arrays | None) -> None:
        """Store a record, with the arrays for each of its folders: `predictions`, `histories` and `samples`."""
        key, failed = record["key"], record["status"] == "failed"
        files = {kind: content for kind, content in arrays.items() if content}
        for kind, content in files.items():  # first, so that a finished trial never lacks them
            with atomic_file(self._arrays_path(kind, key)) as draft, draft.open("wb") as stream:
                np.savez_compressed(stream, **content)  # type: ignore[arg-type]
        stored = {"format_version": FORMAT_VERSION} | record | {"command": self.command, "files": list(files)}
        with atomic_file(self._path(key, failed)) as draft:
            draft.write_text(to_json(stored, indent=1))
        if not failed:
            self._path(key, failed=True).unlink(missing_ok=True)

    def copy(self, record: Record, changes: Record) -> None:
        """Store a finished trial again with another key, and all that belongs to it."""
        if self.has_model(record):
            shutil.rmtree(self.model_folder(changes["key"]), ignore_errors=True)
            with atomic_folder(self.model_folder(changes["key"]), ()) as draft:
                shutil.copytree(self.model_folder(record["key"]), draft, dirs_exist_ok=True)
        self.write(record | changes, **{kind: self.arrays(kind, record["key"]) for kind in self._kinds(record)})

    def finished(self, key: str) -> Record | None:
        """The record of a trial that succeeded or was skipped."""
        return _read(self._path(key, failed=False))

    def counts(self, record: Record) -> bool:
        """Whether this command may go by a stored record."""
        return not self.rerun or record.get("command") == self.command

    def done(self, key: str) -> Record | None:
        """The record of a trial that need not run again: it is finished, and all its files are whole."""
        record = self.finished(key)
        if not record or not self.counts(record) or _DROPPED_COLUMN in record["warnings"]:
            return None
        wants_model = self.keep_models and record["status"] == "ok" and record.get("model_kept") is not False
        if wants_model and not self.has_model(record):  # False marks one that cannot be saved
            return None
        return record if all(_is_whole(self._arrays_path(kind, key)) for kind in self._kinds(record)) else None

    def latest(self, key: str) -> Record | None:
        """The record that stands for a trial: a success before a failure."""
        finished = self.finished(key)
        if finished and self.counts(finished):
            return finished
        failed = _read(self._path(key, failed=True))
        return failed if failed and self.counts(failed) else None

    def records(self) -> Iterator[Record]:
        keys = {path.name.partition(".")[0] for path in self.folder.glob("[!.]*.json")}
        return filter(None, map(self.latest, sorted(keys)))

    def arrays(self, kind: str, key: str, only: Collection[str] | None = None) -> Arrays | None:
        """A trial's `predictions`, `histories` or `samples`, if it has them."""
        if not (path := self._arrays_path(kind, key)).is_file():
            return None
        try:
            with np.load(path) as stored:
                return {name: stored[name] for name in stored if only is None or name in only}
        except _DAMAGE:
            _warn_of_damage(path)
            return None

    def has_arrays(self, kind: str, key: str) -> bool:
        return self._arrays_path(kind, key).is_file()

    def has_model(self, record: Record) -> bool:
        return bool(record.get("model_kept")) and self.model_folder(record["key"]).is_dir()

    def model_folder(self, key: str) -> Path:
        return self.results / "models" / key

    def command_folder(self, command: str) -> Path:
        return self.results / "commands" / command

    def plans(self) -> list[dict[str, Any]]:
        """Each command's `arguments`, `trials` and `versions` of methods, in order. A repeated one counts once."""
        plans: dict[tuple[str, ...], dict[str, Any]] = {}
        for path in sorted(self.command_folder("").glob(f"[!.]*/{PLAN_FILE}")):
            with suppress(ValueError):  # a copy that was cut short
                plan = json.loads(path.read_bytes())
                plans.pop(arguments := tuple(plan["arguments"]), None)
                plans[arguments] = plan
        return list(plans.values())

    @contextmanager
    def running(self, key: str) -> Iterator[None]:
        """Mark a trial by a lock, which the system frees even if the job is killed."""
        with ExitStack() as stack:
            with suppress(OSError, NotImplementedError):  # another sweep has it, or the file system has no locks
                stack.enter_context(lock := FileLock(self.results / "running" / key, timeout=1))
                stack.callback(_remove, Path(lock.lock_file))
            yield

    def running_keys(self) -> set[str]:
        return {path.name for path in (self.results / "running").glob("*") if _is_locked(path)}

    def _kinds(self, record: Record) -> list[str]:
        """The folders of a record's arrays."""
        if "files" in record:
            return record["files"]
        predicted = record["status"] == "ok" and not is_short(record)
        return ["predictions"] * predicted + ["samples"] * self.has_arrays("samples", record["key"])

    def _path(self, key: str, failed: bool) -> Path:
        return self.folder / f"{key}{'.failed' if failed else ''}.json"

    def _arrays_path(self, kind: str, key: str) -> Path:
        return self.results / kind / f"{key}.npz"


def is_short(record: Record) -> bool:
    return bool(record.get(SHORT_MARK))


def to_json(value: Any, indent: int | None = None) -> str:
    """JSON from which `from_json` gets a map such as `class_weight: {0: 5}` back with its keys as numbers."""
    return json.dumps(_paired(value), indent=indent)


def from_json(text: str | bytes) -> Any:
    return json.loads(text, object_hook=lambda node: dict(node[_PAIRS]) if _PAIRS in node else node)


def _paired(value: Any) -> Any:
    if not isinstance(value, dict):
        return list(map(_paired, value)) if isinstance(value, list | tuple) else value
    parts = {key: _paired(part) for key, part in value.items()}
    return parts if all(isinstance(key, str) for key in parts) else {_PAIRS: list(parts.items())}


def _read(path: Path) -> Record | None:
    try:
        record = from_json(path.read_bytes())
        version = record["format_version"]
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):  # our writes are atomic, but a copy can be cut short
        _warn_of_damage(path)
        return None
    if version > FORMAT_VERSION:
        raise ValueError(f"{path} has the newer format version {version}. Upgrade mvrl to open it.")
    return record if "task" in record else _completed(record)


def _completed(short: Record) -> Record:
    """A short record with what it leaves unsaid. Of the protocol that it lists, only `validation_ratio` was applied."""
    settings = {key: value for key, value in short["settings"].items() if not key.startswith("protocol.")}
    protocol = {"validation_ratio": short["settings"].get("protocol.validation_ratio", 0.1)} | _SHORT_PROTOCOL
    settings |= {f"protocol.{name}": value for name, value in protocol.items()}
    unsaid = {"task": "classification", "revision": 1, "source": "", "split_id": "", "warnings": ""}
    return unsaid | short | {"settings": settings, SHORT_MARK: True}


def _is_whole(path: Path) -> bool:
    """Whether a file of arrays is there, and matches its checksums."""
    with suppress(OSError, *_DAMAGE), zipfile.ZipFile(path) as archive:
        return archive.testzip() is None
    return False


def _warn_of_damage(path: Path) -> None:
    warnings.warn(f"{path} is damaged and counts as missing. The same sweep will make it again.", stacklevel=1)


def _is_locked(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0):
            return False
    except (OSError, NotImplementedError) as error:
        return isinstance(error, Timeout)


def _remove(path: Path) -> None:
    with suppress(OSError):  # Windows removes it with the lock
        path.unlink()
