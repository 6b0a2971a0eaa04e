"""The rule of every command: a file that it did not write, or that has been changed since, is never replaced."""

import hashlib
import json
import logging
import os
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from mvrl.core.atomic import RECORD_SUFFIX, atomic_folder, files_in, move_files, recover

_log = logging.getLogger(__name__)


class ChangedOutput(ValueError):
    """The command wrote this file, and the user has changed it since."""


@dataclass(frozen=True)
class Output:
    """The files that one run of a command writes into a folder, which may also hold the user's own.

    A hidden record beside them holds their checksums. A later run replaces the files that still match it, removes
    those of them that it no longer writes, and stops before it would touch any other.

    `is_unrecorded` says whether a folder holds this output as version 0.1 wrote it, with no record. Nothing tells
    whether such files were edited, so they are moved to a hidden folder, and a warning names it.

    Examples
    --------
    >>> output = Output("report", Path(tempfile.mkdtemp()), ["tables.md"])
    >>> with output.writing() as draft:
    ...     _ = (draft / "tables.md").write_text("scores")
    >>> output.check()
    >>> _ = (output.folder / "tables.md").write_text("scores, and my remarks")
    >>> output.check()  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    mvrl.core.output.ChangedOutput: This would overwrite your changes in ...
    """

    command: str  # one command never replaces the files of another
    folder: Path  # it need not exist
    names: Sequence[str]  # the relative paths that `check` looks at; a run may write more or fewer
    overwrite: bool = True  # False refuses to replace even the command's own unchanged files
    is_unrecorded: Callable[[Path], bool] | None = None

    def check(self) -> None:
        """Raise a ValueError if `writing` would refuse any of `names`. It is quick, so call it before long work."""
        recover(self.folder)
        nearest = next(path for path in (self.folder, *self.folder.absolute().parents) if path.exists())
        if nearest.is_file():
            raise ValueError(f"{nearest} is a file. Give a new folder as output.")
        self._require_replaceable(self.names)
        try:
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise ValueError(f"Cannot write in {nearest} ({error.strerror}). Give another output.") from None

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield an empty folder to write in. Its files reach `folder` together, or else none does."""
        self.check()
        unchanged = [name for name, checksum in self._recorded().items() if _checksum(self.folder / name) == checksum]
        with atomic_folder(self.folder, [*unchanged, self._record]) as draft:
            yield draft
            written = files_in(draft)
            self._require_replaceable(written)
            if self._is_unrecorded():
                self._set_aside({*self.names, *written})
            record = {"command": self.command, "sha256": {name: _checksum(draft / name) for name in written}}
            (draft / self._record).write_text(json.dumps(record, indent=1))

    @property
    def _record(self) -> str:
        """It is named after the first file, so that several outputs can share a folder."""
        return f".{self.names[0]}{RECORD_SUFFIX}"

    def _recorded(self) -> dict[str, str]:
        """The checksum of each file that the command last wrote. A damaged record vouches for none."""
        try:
            record = json.loads((self.folder / self._record).read_bytes())
            checksums = dict(record["sha256"]) if record["command"] == self.command else {}
        except (OSError, ValueError, KeyError, TypeError):
            return {}
        return {name: checksums[name] for name in checksums if not Path(name).anchor and ".." not in Path(name).parts}

    def _is_unrecorded(self) -> bool:
        has_files = (self.folder / self.names[0]).is_file() and not (self.folder / self._record).exists()
        return has_files and self.is_unrecorded is not None and self.is_unrecorded(self.folder)

    def _require_replaceable(self, names: Collection[str]) -> None:
        recorded, is_unrecorded = self._recorded(), self._is_unrecorded()
        taken = [name for name in names if os.path.lexists(self.folder / name)]
        taken += [str(above) for name in names for above in Path(name).parents if (self.folder / above).is_file()]
        for name in taken:
            path = self.folder / name
            if name in recorded and _checksum(path) != recorded[name]:
                raise ChangedOutput(f"This would overwrite your changes in {path}. Move it, or give another output.")
            if name not in recorded and not (is_unrecorded and name in names and path.is_file()):
                raise ValueError(
                    f"This would overwrite {path}, and mvrl {self.command} has no record of writing it. "
                    "Move it, or give another output."
                )
        if taken and not self.overwrite:
            raise ValueError(f"{self.folder / taken[0]} is earlier output. Give another output, or add overwrite=true.")

    def _set_aside(self, names: Collection[str]) -> None:
        kept = self.folder / f".mvrl-earlier-{uuid4().hex[:6]}"
        move_files(self.folder, [name for name in names if (self.folder / name).is_file()], kept)
        _log.warning("The files of an earlier version, with any edits of yours, are now in %s", kept)


def page_has(text: str) -> Callable[[Path], bool]:
    """An `is_unrecorded` for output whose ``index.html`` is one of our pages, and has `text` in it."""

    def recognises(folder: Path) -> bool:
        page = (folder / "index.html").read_bytes() if (folder / "index.html").is_file() else b""
        return " · mvrl</title>".encode() in page and text.encode() in page

    return recognises


def _checksum(path: Path) -> str | None:
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
