"""Inference, step by step. Each fills in the fields that the schema leaves open, and the parts then obey them."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from mvrl.core.names import counted, folded, listed
from mvrl.io.schema import ids, kinds, layout, sources
from mvrl.io.schema.fitted import FittedModel
from mvrl.io.schema.graphs import infer_graphs
from mvrl.io.schema.keys import IdKey, keys_of
from mvrl.io.schema.long_tables import infer_long
from mvrl.io.schema.parts import Part, called, matching, named_parts, skip_rows, take_ids, transpose, widen
from mvrl.io.schema.roles import LABEL_NAMES, infer_roles
from mvrl.io.schema.spec import GRAPH_ROLES, PER_FILE, Schema
from mvrl.io.schema.subjects import SUBJECT, refuse_repeating_numbers
from mvrl.tasks.survival import COLUMNS

_ALL = ["*"]


def infer(path: Path, schema: Schema, notes: list[str], model: FittedModel) -> list[Part]:
    """Complete `schema` in place, and return its parts. Before any fit, `model` is empty."""
    folder = sources.find_files(path, schema, model.file_names)
    model.choose_files(folder, schema, notes)
    parts = sources.read_parts(folder, schema, model.hint, model.widths, notes)
    for part in parts:
        layout.settle_decimal(part, schema.decimal or model.decimal(part))
        layout.infer_skips(part)
        model.shape(part, schema)
        skip_rows(part, notes)
    infer_graphs(parts, schema, notes)
    for part in list(parts):
        infer_long(part, parts, schema.named("labels"))
        if isinstance(part.entry.long, dict):
            parts[parts.index(part) : parts.index(part)] = widen(part, schema, notes)

    _obey_options(parts, schema)
    keys = {part: _possible_keys(part, schema, model) for part in parts}
    parts = _without_strays(keys, schema, notes)
    ids.infer_ids({part: keys[part] for part in parts if not part.is_upright or keys[part]})
    _orient(parts, notes)
    parts += sources.pictures_of_ids(parts, schema)

    for part in parts:
        part.read_entry()
    model.assign_roles(parts, schema, notes)
    infer_roles(parts, schema, notes, guess=not model.views)
    _choose_views(parts, schema, [] if model.views else notes)
    for part in parts:
        kinds.infer_kinds(part, schema)
    kinds.infer_target(parts, schema, notes)
    if not model.views:
        refuse_repeating_numbers(parts, schema)
    for part in parts:
        part.write_entry()
    vars(schema).update(dict.fromkeys(PER_FILE))
    return parts


def _obey_options(parts: list[Part], schema: Schema) -> None:
    """`transposed` and `id` set the fields of the tables that they concern."""
    named = named_parts(parts, schema, "transposed")
    if schema.id and not any(part.find(schema.named("id")) for part in parts):
        tables = listed([part.name for part in parts], 20)
        raise ValueError(f"`id` is {listed(schema.named('id'))}, which is no column of {tables}.")
    for part in (part for part in parts if not part.is_upright):
        table, entry = part.table, part.entry
        if table.ids is None and schema.transposed is not None:
            entry.transposed = part in named or (schema.transposed is True and not called([part], LABEL_NAMES))
        elif entry.transposed is None and entry.id is None and (".gct" in part.key or table.columns[:1] == ["ID_REF"]):
            entry.transposed = True  # by the definition of GCT and of GEO's series matrix
        if schema.id is False or (table.typed and table.ids is None and part.find(schema.named("id"))):
            entry.id = part.find(schema.named("id")) or False
        if entry.transposed or (schema.groups and not entry.join and part.find(schema.named("groups")) == entry.id):
            entry.id = None


def _possible_keys(part: Part, schema: Schema, model: FittedModel) -> list[IdKey]:
    """A column that has another use holds no ids, and nor does a subject's id that repeats: it holds the groups."""
    used = [*schema.named("labels", "covariates"), *LABEL_NAMES, *COLUMNS, *part.entry.columns]
    barred = {*part.find(used), *matching(schema.named("exclude"), part.table.columns), *model.no_ids}
    groups = part.find(schema.named("groups"))

    def are_groups(key: IdKey) -> bool:
        is_named = key.title in groups or bool(SUBJECT.fullmatch(key.title))
        return is_named and not part.entry.id and len(key.names) < sum(map(bool, key.cells))

    keys = keys_of(part, barred - set(part.entry.having("id")), model.id_columns) if len(part.table) else []
    return [key for key in keys if not are_groups(key)]


def _without_strays(keys: ids.Keys, schema: Schema, notes: list[str]) -> list[Part]:
    """A .txt file, a short sheet or a folder of pictures counts if it names the others' examples, or is alone."""
    linked = ids.linked_parts(keys) if any(part.optional for part in keys) else set()
    doubtful = [part for part in keys if part.optional and part not in linked]
    has_view = any(not called([part], LABEL_NAMES) for part in keys if part not in doubtful)
    if strays := [part.key for part in doubtful if has_view or not len(part.table)]:
        notes.append(f"Left out {listed(strays)}, in which no ids are those of the other files.")
    for key in strays:
        schema.ignore(key)
    parts, seen = [part for part in keys if part.key not in strays], dict[str, str]()
    for part in parts:
        if part.alias and sum(Path(other.key).parent == Path(part.key).parent for other in parts) == 1:
            part.table = replace(part.table, name=part.alias)
        if part.table.use == "view" and (other := seen.setdefault(folded(part.name), part.source)) != part.source:
            raise ValueError(f"{other} and {part.source} are both called {part.name!r}. Rename one, or `exclude` it.")
    return parts


def _orient(parts: list[Part], notes: list[str]) -> None:
    """Give each table a row for each example, and its ids. A matrix has no names, but its shape may tell."""
    parts = [part for part in parts if not part.is_upright]
    lengths = {len(part.table) for part in parts if part.table.typed and not part.entry.transposed}
    for part in parts:
        if part.entry.transposed is None and part.table.ids is None:
            part.entry.transposed = lengths == {len(part.table.columns)} != {len(part.table)}
        if part.entry.transposed:
            transpose(part)
        take_ids(part, notes)
        if part.entry.transposed:
            shape = f"{counted(len(part.table), 'example')} and its rows {counted(len(part.table.columns), 'feature')}"
            note = f"Transposed {part.source}: its columns are {shape}. If not, give dataset.transposed=false."
            notes.insert(0, note)


def _choose_views(parts: list[Part], schema: Schema, notes: list[str]) -> None:
    """Keep the views that `views` lists and the graphs that `graphs` does, and ignore all other features."""
    pool = [part for part in parts if part.views()]
    graphs = [part.name for part in pool if any(called(pool, [name]) is part for name in schema.named("graphs"))]
    present = {name for part in pool for name in part.views()}
    if isinstance(schema.views, dict) or not present.issuperset(schema.named("views")):
        _cut_views(pool, schema)
    if schema.views:
        schema.views = list(dict.fromkeys([*schema.named("views"), *graphs]))
    wanted = schema.views or [name for part in pool if part.table.use != "spare" for name in part.views()]
    for part in pool:
        cuts = {name: columns for name, columns in part.views().items() if name in wanted}
        counts = Counter(column for columns in cuts.values() for column in columns)
        if twice := [column for column, count in counts.items() if count > 1]:
            raise ValueError(f"The column {twice[0]!r} matches both views of {listed(list(cuts))}. Change a pattern.")
        if (unused := [name for name in part.having("feature", *GRAPH_ROLES) if name not in counts]) and cuts:
            notes.append(f"Left out the columns {listed(unused)}, which match no pattern of `views`.")
        part.assign(unused, "ignore")


def _cut_views(pool: list[Part], schema: Schema) -> None:
    """Turn `views` into the names of tables, and of the views that its patterns, such as gene_*, cut from one."""
    main, spares = ([part for part in pool if part.table.use == use] for use in ("view", "spare"))
    uncut = spares if len(spares) == 1 and not any(part.table.typed for part in main) else main
    views, names = schema.views or [], list[str]()
    if isinstance(views, list):
        are_patterns = len(uncut) == 1 and not called(pool, views[:1])
        views = {name.strip("*_-. ") or name: [name] for name in views} if are_patterns else dict.fromkeys(views, _ALL)
    for part in pool:
        part.entry.views = None
    for name, patterns in views.items():
        if not (table := called(pool, [name])) and len(uncut) != 1:
            tables = listed([part.name for part in main], 20)
            raise ValueError(f"`views` names {name!r}, and the views here are {tables}.")
        part, name = (table, table.name) if table else (uncut[0], name)
        if not table or patterns != _ALL:
            part.entry.views = (part.entry.views or {}) | {name: patterns}
        if name not in part.views():
            raise ValueError(
                f"No column of {part.source} matches {listed(patterns)}, in which * stands for any text. "
                f"Its columns are {listed(part.having('feature'), 12)}."
            )
        names.append(name)
    schema.views = names
