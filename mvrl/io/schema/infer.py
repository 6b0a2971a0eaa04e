"""Inference, step by step. Each fills in the fields that the schema leaves open, and the parts then obey them."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from mvrl.core.names import counted, folded, listed
from mvrl.io.formats.files import is_named, stem_of
from mvrl.io.schema import ids, kinds, layout, sources
from mvrl.io.schema.apply import views_of
from mvrl.io.schema.fitted import FittedModel
from mvrl.io.schema.long_tables import infer_long
from mvrl.io.schema.parts import Part, called, matching, skip_rows, take_ids, transpose, widen
from mvrl.io.schema.roles import LABEL_NAMES, infer_roles
from mvrl.io.schema.spec import PER_FILE, Column, FileSchema, Schema
from mvrl.tasks.survival import COLUMNS


def infer(path: Path, schema: Schema, notes: list[str], fitted: FittedModel | None = None) -> list[Part]:
    """Complete `schema` in place, and return its parts. For new rows, `fitted` is what the model knows."""
    folder = _find_files(path, schema, notes, fitted)
    parts = sources.read_parts(
        folder, schema, fitted.hint if fitted else lambda _: None, fitted.widths if fitted else {}, notes
    )
    parts = _shape(parts, schema, notes, fitted)
    parts += sources.pictures_of_ids(parts, schema)
    for part in parts:
        part.read_entry()
    if fitted:
        fitted.assign_roles(parts, schema, notes)
    infer_roles(parts, schema, notes, guess=not fitted)
    _choose_views(parts, schema, notes)
    for part in parts:
        kinds.infer_kinds(part, schema)
    kinds.infer_target(parts, schema)
    for part in parts:
        part.write_entry()
    for option in PER_FILE:
        setattr(schema, option, None)
    return parts


def _find_files(path: Path, schema: Schema, notes: list[str], fitted: FittedModel | None) -> sources.Folder:
    """An option that names a file comes to name its table. Files that are not wanted need not even be readable."""
    named = [
        *schema.named("views", "labels", "groups", "covariates", "graphs"),
        *(key for key, entry in schema.files.items() if not entry.is_ignored),
    ]
    folder = sources.find_files(path, [*named, *(fitted.file_names if fitted else [])])
    aside, are_files = list[Path](), bool(schema.labels)
    for option in ("labels", "groups", "covariates", "graphs"):
        found = {name: folder.add(name) for name in schema.named(option)}
        if found:
            setattr(schema, option, [stem_of(file) if file else name for name, file in found.items()])
        aside, are_files = aside + list(filter(None, found.values())), are_files and all(found.values())
    for key, entry in schema.files.items():
        starts = [Path(key), *Path(key).parents[:-1]]  # a sheet or a variable follows its file's name
        if (
            not entry.is_ignored
            and not any((folder.path / start).exists() for start in starts)
            and key != "pictures"
            and not fitted
        ):
            raise ValueError(f"The schema describes {key}, which is not in {folder.path}. Correct or delete its lines.")
        if not entry.is_ignored and (
            Path(key).is_absolute()
            or (
                entry.columns.keys()
                and path.is_file()
                and not key.startswith(path.name)
                and any(column.role != "feature" for column in entry.columns.values())
            )
        ):
            folder.add(key)
    for file in folder.files + folder.texts:
        if is_named(file, schema.named("exclude")):
            schema.files[folder.key(file)] = FileSchema(columns={"*": Column("ignore")})
            schema.exclude = [name for name in schema.named("exclude") if not is_named(file, [name])]
    views = schema.named("views")
    if fitted:
        fitted.choose_files(folder, aside, schema, notes)
    elif views and are_files and all(any(is_named(file, [name]) for file in folder.files) for name in views):
        for file in (file for file in folder.files if file not in aside and not is_named(file, views)):
            schema.files[folder.key(file)] = FileSchema(columns={"*": Column("ignore")})
    return folder


def _shape(parts: list[Part], schema: Schema, notes: list[str], fitted: FittedModel | None) -> list[Part]:
    """Give each table a row for each example, and its ids."""
    for part in parts:
        hint = fitted.hint(part.table.name) if fitted else None
        layout.settle_decimal(part, schema.decimal or (fitted.decimal(hint) if fitted else None))
        layout.infer_skips(part)
        if fitted:
            fitted.shape(part, hint)
        skip_rows(part, notes)
    for part in list(parts):
        infer_long(part, [other for other in parts if other is not part], schema.named("labels"))
        if isinstance(part.entry.long, dict):
            parts[parts.index(part) : parts.index(part)] = widen(part, schema.files, notes)
    _obey_options(parts, schema)

    def barred(part: Part) -> set[str]:
        """The columns that are known to hold no ids."""
        repeating = [
            name for name in part.find(schema.named("groups")) if len(set(part.table.text(name))) < len(part.table)
        ]
        named = part.find(
            [
                *schema.named("labels", "covariates"),
                *LABEL_NAMES,
                *COLUMNS,
                *(name for name, column in part.entry.columns.items() if column.role != "id"),
            ]
        )
        return {
            *repeating,
            *named,
            *matching(schema.named("exclude"), part.table.columns),
            *(fitted.no_ids if fitted else []),
        }

    likely = fitted.id_columns if fitted else set()
    if any(part.optional for part in parts):
        parts = _without_strays(
            parts, ids.linked_parts([part for part in parts if len(part.table)], barred, likely), notes
        )
    for part in parts:
        if part.alias and sum(Path(other.key).parent == Path(part.key).parent for other in parts) == 1:
            part.table = replace(part.table, name=part.alias)
    if names := [
        name
        for name, count in Counter(folded(part.table.name) for part in parts if part.table.use == "view").items()
        if count > 1
    ]:
        one, other, *_ = (
            part.table for part in parts if folded(part.table.name) == names[0] and part.table.use == "view"
        )
        raise ValueError(
            f"{one.source} and {other.source} are both called {one.name!r}. Rename one, or leave it out with `exclude`."
        )
    ids.infer_ids(parts, barred, likely)
    lengths = {len(part.table) for part in parts if part.table.typed and not part.entry.transposed}
    for part in (part for part in parts if not part.is_upright):
        table = part.table
        if part.entry.transposed is None and table.ids is None:  # a matrix has no names, but its shape may tell
            part.entry.transposed = lengths == {len(table.columns)} != {len(table)}
        if part.entry.transposed:
            transpose(part)
        take_ids(part, notes)
        if part.entry.transposed:
            shape = f"{counted(len(part.table), 'example')} and its rows {counted(len(part.table.columns), 'feature')}"
            notes.insert(
                0, f"Transposed {table.source}: its columns are {shape}. If not, give dataset.transposed=false."
            )
    return parts


def _obey_options(parts: list[Part], schema: Schema) -> None:
    """`transposed` and `id` set the fields of the tables that they concern."""
    turnable = [part for part in parts if part.table.ids is None and not part.is_upright]
    for name in schema.named("transposed"):
        if not called(parts, [name]):
            raise ValueError(
                f"`transposed` names {name!r}, and the tables here are "
                f"{listed([part.table.name for part in parts], 20)}."
            )
    for part in turnable if schema.transposed is not None else []:
        is_chosen = any(called(parts, [name]) is part for name in schema.named("transposed"))
        part.entry.transposed = is_chosen or (schema.transposed is True and not called([part], LABEL_NAMES))
        part.entry.id = None if part.entry.transposed else part.entry.id
    found = {part: part.find(schema.named("id")) for part in parts if part.table.typed and not part.entry.transposed}
    if schema.id and not any(found.values()):
        raise ValueError(
            f"`id` is {listed(schema.named('id'))}, which is no column of "
            f"{listed([part.table.name for part in parts], 12)}."
        )
    for part in parts:
        if schema.id is False or (found.get(part) and part.table.ids is None):
            part.entry.id = found.get(part) or False
    for part in turnable:
        if part.find(schema.named("groups")) == part.entry.id and not part.entry.join:
            part.entry.id = None


def _without_strays(parts: list[Part], linked: set[Part], notes: list[str]) -> list[Part]:
    """A .txt file, a short sheet or a folder of pictures counts if it names the others' examples, or is alone."""
    has_view = any(not called([part], LABEL_NAMES) for part in parts if not part.optional or part in linked)
    strays = [part for part in parts if part.optional and part not in linked and (has_view or not len(part.table))]
    for part in strays:
        vars(part.entry).update(vars(FileSchema(columns={"*": Column("ignore")})))
    if strays:
        notes.append(f"Left out {listed([part.key for part in strays])}, in which no ids are those of the other files.")
    return [part for part in parts if part not in strays]


def _choose_views(parts: list[Part], schema: Schema, notes: list[str]) -> None:
    """Keep the views that `views` lists, or cut tables into views by patterns such as gene_*."""
    views, pool = schema.views, [part for part in parts if part.having("feature")]
    main = [part for part in pool if part.table.use == "view"]
    if isinstance(views, list) and {name for part in pool for name in views_of(part)} >= set(views):
        chosen = [part for part in pool if not views_of(part).keys().isdisjoint(views)]
    elif views:
        spares = [part for part in pool if part.table.use == "spare"]
        only = spares if len(spares) == 1 and not any(part.table.typed for part in main) else main  # what patterns cut
        if isinstance(views, list):
            is_cut = len(only) == 1 and not called(pool, views[:1])
            views = (
                {name.strip("*_-. ") or name: [name] for name in views} if is_cut else {name: ["*"] for name in views}
            )
        cuts: dict[Part, dict[str, list[str]]] = {}
        for name, patterns in views.items():
            if not (part := called(pool, [name])) and len(only) != 1:
                raise ValueError(
                    f"`views` names {name!r}, and the views here are {listed([part.table.name for part in main], 20)}."
                )
            cuts.setdefault(part or only[0], {})[part.table.name if part else name] = patterns
        schema.views, chosen = (
            [part.table.name if (part := called(pool, [name])) else name for name in views],
            list(cuts),
        )
        for part, cut in cuts.items():
            part.entry.views = None if cut == {part.table.name: ["*"]} else cut
    else:
        chosen = main
    for part in pool:
        cut = views_of(part) if part in chosen else {}
        if empty := [name for name in part.entry.views or [] if part in chosen and name not in cut]:
            raise ValueError(
                f"No column of {part.table.source} matches {listed((part.entry.views or {})[empty[0]])}, in which * "
                f"stands for any text. Its columns are {listed(part.having('feature'), 12)}."
            )
        counts = Counter(column for columns in cut.values() for column in columns)
        if counts and counts[twice := counts.most_common(1)[0][0]] > 1 and views:
            raise ValueError(
                f"The column {twice!r} matches both views {listed([name for name in cut if twice in cut[name]])}. "
                "Change one."
            )
        if (unused := [name for name in part.having("feature") if name not in counts]) and cut:
            notes.append(f"Left out the columns {listed(unused)}, which match no pattern of `views`.")
        part.assign(unused, "ignore")
