"""Writes that appear whole or not at all, also with many writers on a network file system."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, SoftFileLock

_DRAFT = ".mvrl-draft-"
RECORD_SUFFIX = ".mvrl"  # of the hidden files in which `mvrl.core.output` records what a command wrote
_SYSTEM_FILES = (".DS_Store", "Thumbs.db", "lost+found")
_CONFLICT = "Something else wrote into {} at the same time, so nothing was saved. Give another output."


@contextmanager
def atomic_file(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` if the block ends without an error.

    It replaces whatever is there. For a path that the user chose, use `mvrl.core.output.Output`.
    """
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    draft = Path(path).with_name(f".{uuid4().hex}.tmp")
    try:
        yield draft
        _flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: str | Path, replaces: Collection[str]) -> Iterator[Path]:
    """Yield a temporary folder, whose files reach `path` if the block ends without an error.

    A new `path` appears in one step. One that exists may be a mount point, so the draft is made inside it and its
    files are moved up, in place of the entries named in `replaces`. Nothing else there is touched.

    It raises ValueError if one of those entries changed during the block, or another file is in the draft's way. Of
    several writers at once, the first to finish therefore succeeds and the others write nothing.
    """
    path = Path(path).resolve()
    recover(path)
    earlier = _versions(path, replaces)
    root = (path if path.is_dir() else path.parent) / f"{_DRAFT}{uuid4().hex}"
    root.mkdir(parents=True)
    try:
        with FileLock(root / "lock"):
            (draft := root / "new").mkdir()
            yield draft
            for name in files_in(draft):
                _flush(draft / name)
            if root.parent != path:
                _rename_to_new(draft, path)
                return
            with SoftFileLock(path / f"{_DRAFT}lock", timeout=60):  # unlike FileLock, it leaves no file behind
                if _versions(path, [*replaces, *files_in(draft)]) != earlier:
                    raise ValueError(_CONFLICT.format(path))
                move_files(path, earlier, root / "old")
                draft.rename(root / "ready")
                _settle(root)
    finally:
        _settle(root)


def recover(path: Path) -> None:
    """Finish or undo the writes that killed processes left in `path` or beside it, and remove their drafts."""
    for root in [*path.glob(f"{_DRAFT}*"), *path.parent.glob(f"{_DRAFT}*")]:
        # A draft with nothing in it may be about to be locked. Another user's cannot be.
        with suppress(OSError):
            if any((root / stage).exists() for stage in ("new", "old", "ready")):
                with FileLock(root / "lock", timeout=0):
                    _settle(root)


def strangers(folder: Path, own: Collection[str] = ()) -> list[str]:
    """The names in a folder other than `own`, our hidden files, and what systems put there."""
    names = [entry.name for entry in folder.iterdir()] if folder.is_dir() else []
    visible = (name for name in names if not name.startswith(".mvrl-") and not name.endswith(RECORD_SUFFIX))
    return sorted(set(visible) - {*own, *_SYSTEM_FILES})


def files_in(folder: Path) -> list[str]:
    """The relative paths of the files in a folder, at any depth."""
    return sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*") if not file.is_dir())


def move_files(source: Path, names: Collection[str], target: Path) -> None:
    """Move files by their relative paths, and remove the subfolders that this empties."""
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source / name, target / name)
        with suppress(OSError):
            for folder in Path(name).parents[:-1]:
                (source / folder).rmdir()


def _versions(folder: Path, names: Collection[str]) -> dict[str, tuple[int, int, int]]:
    """The inode, size and time of each file that the named entries are or hold."""
    files = [*names, *(f"{name}/{file}" for name in names for file in files_in(folder / name))]
    found = {name: (folder / name).lstat() for name in files if (folder / name).is_file()}
    return {name: (status.st_ino, status.st_size, status.st_mtime_ns) for name, status in found.items()}


def _rename_to_new(draft: Path, path: Path) -> None:
    try:
        draft.rename(path)
    except OSError:
        if path.exists():
            raise ValueError(_CONFLICT.format(path)) from None
        raise


def _settle(root: Path) -> None:
    """Move up the new files if the old ones have all made way, and otherwise those."""
    stage = root / "ready" if (root / "ready").exists() else root / "old"
    move_files(stage, files_in(stage), root.parent)
    shutil.rmtree(root, ignore_errors=True)


def _flush(file: Path) -> None:
    with file.open("rb+") as stream:
        os.fsync(stream.fileno())
