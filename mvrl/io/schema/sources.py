"""Which files at a path hold data, and the parts in each: its sheets, modalities or variables."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from mvrl.core.names import folded, listed, match_names, natural_order
from mvrl.data.kinds import PICTURE_SUFFIXES, are_pictures
from mvrl.io.formats import files as formats
from mvrl.io.formats.binary import read_arrays, read_parquet, read_sheets
from mvrl.io.formats.files import SUFFIXES, is_named, stem_of, suffix_of
from mvrl.io.formats.single_cells import companions, is_tenx_hdf5, read_single_cells
from mvrl.io.formats.table import FileTable
from mvrl.io.formats.text import chunks
from mvrl.io.schema.graphs import EDGE_ARRAYS, edge_index_table
from mvrl.io.schema.layout import Hint, read_sheet, read_text
from mvrl.io.schema.parts import Part
from mvrl.io.schema.roles import LABEL_NAMES
from mvrl.io.schema.spec import TARGET_ROLES, Schema
from mvrl.io.schema.values import located
from mvrl.io.schema.variables import label_names, read_variables, vector_table

SCHEMA_FILE = "schema.yaml"
_NAMING_FILES = ("labels", "groups", "covariates", "graphs")

Hints = Callable[[str], Hint | None]


@dataclass
class Folder:
    """`files` hold data. `texts` (.txt files) and `albums` (folders of pictures) do if they name the same examples."""

    path: Path
    files: list[Path]
    texts: list[Path] = field(default_factory=list)
    albums: dict[str, Path] = field(default_factory=dict)
    unused: list[Path] = field(default_factory=list)

    def key(self, file: Path) -> str:
        """What the schema calls a file."""
        return (file.relative_to(self.path) if file.is_relative_to(self.path) else file.resolve()).as_posix()

    def add(self, name: str) -> Path | None:
        """The file that an option or a key names, wherever it lies."""
        if len(self.files) > 1 and (named := [file for file in self.files if is_named(file, [name])]):
            return named[0]
        for file in (self.path / name, Path(name)):
            if suffix_of(file) in SUFFIXES and file.is_file():
                self.files += [] if any(map(file.samefile, self.files)) else [file]
                return next(filter(file.samefile, self.files))
        return None


def find_files(path: Path, schema: Schema, expected: list[str]) -> Folder:
    """The files at a path and those that the schema names. An option that names a file comes to name its table."""
    described = [key for key in schema.files if not schema.ignores(key)]
    folder = _list_files(path, [*schema.named("views", *_NAMING_FILES), *described, *expected])
    for key in described:
        files = [Path(key), *Path(key).parents[:-1]]  # a sheet or a variable follows its file's name
        file = next((file for file in files if (folder.path / file).is_file()), None)
        if not (file or expected or key in ("pictures", *folder.albums)):
            raise ValueError(f"The schema describes {key}, which is not in {folder.path}. Correct or delete its lines.")
        if file and (file.is_absolute() or ".." in key or schema.files[key].having(*TARGET_ROLES, "group")):
            folder.add(str(file))
    found = {name: folder.add(name) for name in schema.named(*_NAMING_FILES)}
    for option in filter(schema.named, _NAMING_FILES):
        setattr(schema, option, [stem_of(file) if (file := found[name]) else name for name in schema.named(option)])
    # Files that are not wanted need not even be readable.
    views, files = schema.named("views"), folder.files + folder.texts
    are_files = all(any(is_named(file, [name]) for file in files) for name in views)
    is_complete = are_files and schema.labels and all(found.values())
    for file in files:
        is_wanted = not (views and is_complete) or is_named(file, views) or file in found.values()
        if not is_wanted or is_named(file, schema.named("exclude")):
            schema.ignore(folder.key(file))
    schema.exclude = [name for name in schema.named("exclude") if not any(is_named(file, [name]) for file in files)]
    return folder


def _list_files(path: Path, named: Collection[str]) -> Folder:
    """A .txt file that is `named` counts, whatever it holds."""
    if not path.exists():
        raise ValueError(f"There is no file or folder {path}.")
    if not path.is_dir():
        if suffix_of(path) not in SUFFIXES:
            raise ValueError(f"{path} is of no kind that mvrl reads: {', '.join(SUFFIXES)}.")
        return Folder(path.parent, [path])
    visible = [entry for entry in path.iterdir() if not entry.name.startswith((".", "~$", SCHEMA_FILE))]
    visible.sort(key=lambda entry: natural_order(f"{stem_of(entry)} {suffix_of(entry)}"))
    folders = [entry for entry in visible if entry.is_dir() and os.access(entry, os.R_OK | os.X_OK)]
    albums = {"pictures" if each is path else each.name: each for each in [*folders, path] if _pictures_in(each)}
    found = Folder(path, [], albums=albums)
    matrices = [file for folder in [path, *folders] for file in sorted(folder.glob("*matrix.mtx*")) if companions(file)]
    taken = {*_pictures_in(path), *(part for matrix in matrices for part in [matrix, *companions(matrix)])}
    for file in (entry for entry in visible if entry.is_file() and entry not in taken):
        suffix = suffix_of(file)
        if suffix == ".txt" and not is_named(file, [*named, "labels"]):
            (found.texts if _has_tabs(file) else found.unused).append(file)
        else:
            is_data = suffix in SUFFIXES and suffix != ".mtx" and (suffix != ".h5" or is_tenx_hdf5(file))
            (found.files if is_data else found.unused).append(file)
    # Cell Ranger writes each matrix both as a folder and as an .h5 file, and both with and without empty droplets.
    stems = {stem_of(file) for file in found.files if suffix_of(file) == ".h5"}
    found.files += [matrix for matrix in matrices if stem_of(matrix) not in stems]
    stems = set(map(stem_of, found.files))
    for file in [file for file in found.files if "raw_feature_bc" in stem_of(file) and not is_named(file, named)]:
        if stem_of(file).replace("raw_feature_bc", "filtered_feature_bc") in stems:
            found.files.remove(file)
            found.unused.append(file if suffix_of(file) == ".h5" else file.parent)
    if not (found.files or found.texts or found.albums):
        raise ValueError(f"{path} holds no data file ({', '.join(SUFFIXES)}). Name .txt files in `views`.")
    return found


def read_parts(folder: Folder, schema: Schema, hint_for: Hints, widths: dict[str, int], notes: list[str]) -> list[Part]:
    """Every part of every file that the schema does not ignore. `widths` are those of a fitted model's views."""
    files = [file for file in folder.files + folder.texts if not schema.ignores(folder.key(file))]
    parts = list[Part]()
    for file in files:
        key, suffix = folder.key(file), suffix_of(file)
        if suffix in formats.WORKBOOK_SUFFIXES:
            parts += _sheets(file, key, schema, hint_for)
        elif suffix in formats.ARRAY_SUFFIXES:
            others = [other for other in files if other not in (file, *folder.texts)]
            parts += _arrays(file, key, others, schema, widths, notes)
        elif suffix in formats.SINGLE_CELL_SUFFIXES:
            described = [own.removeprefix(f"{key}/") for own in schema.files if not schema.ignores(own)]
            tables = read_single_cells(file, [*schema.named("views", "graphs"), *widths, *described], notes)
            parts += [Part(own := f"{key}/{table.name}", table, schema.entry(own)) for table in tables]
        else:
            try:
                parts.append(_table(file, key, schema, hint_for, notes))
                parts[-1].optional = file in folder.texts
            except ValueError as error:
                if file not in folder.texts:
                    raise
                notes.append(f"Left out {file.name}, which is no table: {error}")
                schema.ignore(key)
    for name, album in folder.albums.items():
        pictures = _pictures_in(album.resolve())
        if not _are_listed(set(map(str, pictures)), parts) and not schema.ignores(name):
            parts.append(_album(name, str(album), list(map(str, pictures)), [file.stem for file in pictures], schema))
    if folder.unused:
        notes.insert(0, f"Left out the files {listed([file.name for file in folder.unused])}.")
    return parts


def pictures_of_ids(parts: list[Part], schema: Schema) -> list[Part]:
    """Ids such as cat1.jpg are paths too."""
    for table in (part.table for part in parts if part.table.typed):
        if are_pictures(ids := table.ids or []) and any(map(os.path.isfile, paths := located(ids, table.folder))):
            return [_album("pictures", f"the pictures that {table.source} names", paths, ids, schema)]
    return []


def _table(file: Path, key: str, schema: Schema, hint_for: Hints, notes: list[str]) -> Part:
    entry, is_text = schema.entry(key), suffix_of(file) in formats.TEXT_SUFFIXES
    table = read_text(file, key, entry, notes, hint_for(stem_of(file))) if is_text else read_parquet(file)
    if not len(table):
        raise ValueError(f"{file} has no rows of data.")
    return Part(key, replace(table, folder=file.parent), entry)


def _sheets(file: Path, key: str, schema: Schema, hint_for: Hints) -> list[Part]:
    parts = []
    for name, sheet in read_sheets(file).items():
        is_described = (own := f"{key}/{name}") in schema.files
        if excluded := match_names(schema.named("exclude"), [name]):
            schema.ignore(own)
            schema.exclude = [each for each in schema.named("exclude") if each not in excluded]
        if (sheet.is_visible or is_described) and sheet.rows and not schema.ignores(own):
            table = read_sheet(name, f"{file}, sheet {name!r}", sheet.rows, schema.entry(own), hint_for(name))
            parts.append(Part(own, replace(table, folder=file.parent), schema.entry(own), optional=not is_described))
    if not (longest := max((len(part.table) for part in parts), default=0)):
        raise ValueError(f"{file} has no rows of data.")
    for part in parts:  # only a short sheet without ids may be a remark
        has_ids = bool(part.find(["", "id"])) or folded(part.name) in LABEL_NAMES
        part.optional &= not len(part.table) or (2 * len(part.table) < longest and not has_ids)
        part.alias = stem_of(file)
    return parts


def _arrays(
    file: Path, key: str, others: list[Path], schema: Schema, widths: dict[str, int], notes: list[str]
) -> list[Part]:
    """A file of arrays is one view, labels or a graph. Beside no other view, it may be a whole data set."""
    arrays, name = read_arrays(file), stem_of(file)
    targets = [*LABEL_NAMES, *schema.named("labels", "groups", "covariates")]
    holds_labels = bool(others) and (is_named(file, targets) or bool(schema.entry(key).having(*TARGET_ROLES, "group")))
    if "edge_index" in arrays and arrays.keys() <= set(EDGE_ARRAYS):
        return [Part(key, edge_index_table(name, str(file), arrays), schema.entry(key))]
    if len(arrays) == 1 and (holds_labels or min(arrays) == name or min(arrays) not in widths):
        (array,) = arrays.values()
        may_be_view = is_named(file, LABEL_NAMES[2:])  # as y beside x is
        if not holds_labels or (may_be_view and not label_names(array, fractions=bool(schema.task))):
            return [Part(key, FileTable.of_matrix(name, str(file), array), schema.entry(key))]
        return [Part(key, vector_table(name, str(file), array, schema.has_values), schema.entry(key))]
    if holds_labels or not all(is_named(other, targets) for other in others):
        raise ValueError(
            f"{file} holds {len(arrays)} arrays, and a file in a folder is one view. "
            "If it is a whole data set, give the file itself as the path."
        )
    schema.files.pop(key, None)
    has_labels = any(is_named(other, [*LABEL_NAMES, *schema.named("labels")]) for other in others)
    return read_variables(file, key, arrays, schema, not has_labels, widths, notes)


def _album(name: str, source: str, paths: list[str], ids: list[str], schema: Schema) -> Part:
    is_wanted = name in schema.files or name in schema.named("views")
    table = replace(FileTable.of_text(name, source, {"picture": paths}), ids=ids)
    return Part(name, table, schema.entry(name), optional=not is_wanted)


def _pictures_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if file.suffix.lower() in PICTURE_SUFFIXES and file.name[0] != ".")


def _are_listed(paths: set[str], parts: list[Part]) -> bool:
    """Whether a column of some table has these paths."""
    columns = ((part.table, name) for part in parts for name in sorted(part.table.worded)[:200])
    samples = ((table, list(filter(None, table.text(name, slice(1000))))) for table, name in columns)
    return any(are_pictures(cells) and not paths.isdisjoint(located(cells, table.folder)) for table, cells in samples)


def _has_tabs(path: Path) -> bool:
    try:
        return next(chunks(path), b"").count(b"\t") > 1
    except ValueError:
        return False
