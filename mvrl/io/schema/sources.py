"""Which files at a path hold data, and the parts in each: its sheets, modalities or variables."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from mvrl.core.names import folded, listed, natural_order
from mvrl.data.kinds import PICTURE_SUFFIXES, are_pictures
from mvrl.io.formats import files as formats
from mvrl.io.formats.binary import read_arrays, read_parquet, read_sheets
from mvrl.io.formats.files import SUFFIXES, is_named, stem_of, suffix_of
from mvrl.io.formats.single_cells import companions, is_tenx_hdf5, read_single_cells
from mvrl.io.formats.table import FileTable
from mvrl.io.formats.text import chunks
from mvrl.io.schema.layout import Hint, read_sheet, read_text
from mvrl.io.schema.parts import Part
from mvrl.io.schema.roles import LABEL_NAMES
from mvrl.io.schema.spec import FileSchema, Schema
from mvrl.io.schema.values import located
from mvrl.io.schema.variables import label_names, read_variables, vector_table

SCHEMA_FILE = "schema.yaml"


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
        file = next(
            (file for file in (self.path / name, Path(name)) if suffix_of(file) in SUFFIXES and file.is_file()),
            None,
        )
        known = next((other for other in self.files if file and file.samefile(other)), None)
        self.files += [file] if file and not known else []
        return known or file


def find_files(path: Path, named: Collection[str]) -> Folder:
    """The files at a path. A .txt file that is `named` counts, whatever it holds."""
    if not path.exists():
        raise ValueError(f"There is no file or folder {path}.")
    if not path.is_dir():
        if suffix_of(path) not in SUFFIXES:
            raise ValueError(f"{path} is of no kind that mvrl reads: {', '.join(SUFFIXES)}.")
        return Folder(path.parent, [path])
    visible = [
        entry for entry in path.iterdir() if not entry.name.startswith((".", "~$")) and entry.name != SCHEMA_FILE
    ]
    visible.sort(key=lambda entry: natural_order(f"{stem_of(entry)} {suffix_of(entry)}"))
    folders = [entry for entry in visible if entry.is_dir() and os.access(entry, os.R_OK | os.X_OK)]
    found = Folder(path, [], albums={folder.name: folder for folder in folders if _pictures_in(folder)})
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
    raw = {
        stem_of(file).replace("filtered_feature_bc", "raw_feature_bc")
        for file in found.files
        if "filtered_feature_bc" in stem_of(file)
    }
    for file in [file for file in found.files if stem_of(file) in raw and not is_named(file, named)]:
        found.files.remove(file)
        found.unused.append(file if suffix_of(file) == ".h5" else file.parent)
    found.albums |= {"pictures": path} if _pictures_in(path) else {}
    if not (found.files or found.texts or found.albums):
        raise ValueError(f"{path} holds no data file ({', '.join(SUFFIXES)}). Name .txt files in `views`.")
    return found


def read_parts(
    folder: Folder, schema: Schema, hint_for: Callable[[str], Hint | None], widths: dict[str, int], notes: list[str]
) -> list[Part]:
    """Every part of every file that the schema does not ignore. A part is `optional` if it may be no data at all."""
    files = [
        file for file in folder.files + folder.texts if not schema.files.get(folder.key(file), FileSchema()).is_ignored
    ]
    aside = [
        file
        for file in files
        if is_named(file, [*LABEL_NAMES, *schema.named("labels", "groups", "covariates")]) and len(files) > 1
    ]
    parts, is_alone = [], len([file for file in files if file not in aside and file not in folder.texts]) <= 1
    for file in files:
        key, suffix, name = folder.key(file), suffix_of(file), stem_of(file)
        found: dict[str, FileTable] = {}
        if suffix in formats.SINGLE_CELL_SUFFIXES:
            wanted = [
                *schema.named("views", "graphs"),
                *widths,
                *(
                    own[len(key) + 1 :]
                    for own, entry in schema.files.items()
                    if own.startswith(f"{key}/") and not entry.is_ignored
                ),
            ]
            found = {
                key if table.name == name else f"{key}/{table.name}": table
                for table in read_single_cells(file, wanted, notes)
            }
        elif suffix in formats.WORKBOOK_SUFFIXES:
            parts += _sheets(file, key, schema, hint_for)
        elif suffix == ".parquet":
            found = {key: read_parquet(file)}
        elif suffix in formats.TEXT_SUFFIXES:
            try:
                found = {key: read_text(file, key, schema.files.setdefault(key, FileSchema()), notes, hint_for(name))}
            except ValueError as error:
                if file not in folder.texts:
                    raise
                notes.append(f"Left out {file.name}, which is no table: {error}")
        elif len(arrays := read_arrays(file)) == 1 and not (
            file not in aside and arrays.keys() <= widths.keys() - {name}
        ):
            found = {key: _array_table(file, arrays.popitem()[1], file in aside, schema)}
        elif is_alone and file not in aside:
            has_labels = any(is_named(other, [*LABEL_NAMES, *schema.named("labels")]) for other in aside)
            parts += read_variables(file, key, arrays, schema, not has_labels, widths, notes)
        else:
            raise ValueError(
                f"{file} holds {len(arrays)} arrays, and a file in a folder is one view. If it is a whole data set, "
                "give the file itself as the path."
            )
        for own, table in found.items():
            if not len(table) and file not in folder.texts:
                raise ValueError(f"{file} has no rows of data.")
            parts.append(
                Part(
                    own,
                    replace(table, folder=file.parent),
                    schema.files.setdefault(own, FileSchema()),
                    optional=file in folder.texts,
                )
            )
    for name, album in folder.albums.items():
        pictures = _pictures_in(album.resolve())
        if not _are_listed(set(map(str, pictures)), parts) and not schema.files.get(name, FileSchema()).is_ignored:
            parts.append(_album(name, str(album), list(map(str, pictures)), [file.stem for file in pictures], schema))
    if folder.unused:
        notes.insert(0, f"Left out the files {listed([file.name for file in folder.unused])}.")
    return parts


def pictures_of_ids(parts: list[Part], schema: Schema) -> list[Part]:
    """Ids such as cat1.jpg are paths too."""
    for table in (part.table for part in parts if part.table.typed):
        if (
            table.ids
            and are_pictures(table.ids)
            and any(map(os.path.isfile, paths := located(table.ids, table.folder)))
        ):
            return [_album("pictures", f"the pictures that {table.source} names", paths, table.ids, schema)]
    return []


def _sheets(file: Path, key: str, schema: Schema, hint_for: Callable[[str], Hint | None]) -> list[Part]:
    parts = []
    for name, sheet in read_sheets(file).items():
        is_listed = f"{key}/{name}" in schema.files
        if (
            (sheet.is_visible or is_listed)
            and sheet.rows
            and not (entry := schema.files.setdefault(f"{key}/{name}", FileSchema())).is_ignored
        ):
            table = read_sheet(name, f"{file}, sheet {name!r}", sheet.rows, entry, hint_for(name))
            parts.append(Part(f"{key}/{name}", replace(table, folder=file.parent), entry, optional=not is_listed))
    if not (longest := max((len(part.table) for part in parts), default=0)):
        raise ValueError(f"{file} has no rows of data.")
    for part in parts:  # only a short sheet without ids may be a remark
        has_ids = not {"", "id"}.isdisjoint(map(folded, part.table.columns)) or folded(part.table.name) in LABEL_NAMES
        part.optional &= not len(part.table) or (2 * len(part.table) < longest and not has_ids)
    if (
        len(sure := [part for part in parts if not part.optional]) == 1
    ):  # the only sheet of data goes by its file's name
        sure[0].alias = stem_of(file)
    return parts


def _array_table(file: Path, array: object, holds_labels: bool, schema: Schema) -> FileTable:
    may_be_view = (
        is_named(file, LABEL_NAMES[2:]) and label_names(array, fractions=bool(schema.task)) is None
    )  # y.npy may be the second view
    if holds_labels and not may_be_view:
        return vector_table(stem_of(file), str(file), array, schema.has_values)
    return FileTable.of_matrix(stem_of(file), str(file), array)


def _album(name: str, source: str, paths: list[str], ids: list[str], schema: Schema) -> Part:
    is_wanted = name in schema.files or name in schema.named("views")
    table = replace(FileTable.of_text(name, source, {"picture": paths}), ids=ids)
    return Part(name, table, schema.files.setdefault(name, FileSchema()), optional=not is_wanted)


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
