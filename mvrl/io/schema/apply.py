"""Applying a complete schema: the parts' rows are joined, and their columns become views, labels and groups."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from mvrl.core.names import counted, listed
from mvrl.data.joining import join_ids
from mvrl.data.multiview import MultiViewData
from mvrl.data.raw import RawView
from mvrl.io.schema import graphs, values
from mvrl.io.schema.fitted import FittedModel
from mvrl.io.schema.keys import digits, loose
from mvrl.io.schema.parts import Part, cut_ids
from mvrl.io.schema.spec import GRAPH_ROLES, ROLES, Schema, settle

_STRAY_SHARE = 0.1  # of a file's ids: up to here, near misses may be different examples
_NUMBER_IN_ID = r"\D*0*(\d+).*"
_USED = tuple(role for role in ROLES if role not in ("id", "ignore"))
_REASONS = {
    "date": "dates",
    "name": "people's names",
    "identifier": "a different word or a running number in each row",
    "empty": "empty",
}


def apply(parts: list[Part], schema: Schema, notes: list[str], model: FittedModel) -> MultiViewData:
    """The data set, whose views have the columns of `model`, if that was fitted."""
    used = [part for part in parts if part.having(*_USED)]
    cuts = {name: (part, columns) for part in used for name, columns in part.views().items()}
    cuts = {name: cuts[name] for name in schema.named("views") or cuts if name in cuts}
    notes = notes + [note for part in parts for note in _left_out(part)]
    if not cuts:
        sources = ", ".join(dict.fromkeys(part.source for part in parts))
        raise ValueError(" ".join([f"{sources} holds no view, only ids or labels.", *notes]))
    for part in (part for part in used if part.entry.join):
        _repeat_rows(part, parts)
    edge_lists = [part for part in used if part.having("source")]
    joined = [part for part in dict.fromkeys([*(part for part, _ in cuts.values()), *used]) if part not in edge_lists]
    if len(edge_lists) == len(cuts):  # with no other view, their nodes are the examples
        joined += [graphs.node_part(part) for part in edge_lists if part.table.typed]
    ids, places = _join(joined, notes)
    views = dict[str, RawView]()
    for name, (part, columns) in cuts.items():
        if part.having(*GRAPH_ROLES):
            views[name] = graphs.graph_view(part, ids, places, schema, None if model.views else notes)
        else:
            views[name] = model.conform(name, values.raw_view(part, columns, schema)).spread(places[part], len(ids))
    y, classes = values.target(places, ids, schema)
    groups = values.groups(places, ids)
    if groups is not None and (n_alone := int((groups == "").sum())):
        notes.append(f"{counted(n_alone, 'row')} without a group: each counts as a group of its own.")
    in_files = pd.unique(np.concatenate(list(places.values())))
    data = MultiViewData(
        views,
        y=y,
        classes=classes,
        ids=ids,
        task=schema.task or "classification",
        groups=groups,
        covariates=_covariates(places, len(ids), schema),
        row_order=np.argsort(in_files) if len(in_files) == len(ids) else None,
        notes=dict.fromkeys(notes),
        schema=schema.portable(set(ids)),
        full_schema=schema,
        pretrained={"text": schema.text_encoder, "image": schema.image_encoder},
    )
    return data.without_empty_rows().without_unused_classes()


def _left_out(part: Part) -> list[str]:
    ignored, notes = part.having("ignore") if part.table.use == "view" else [], []
    for kind, reason in _REASONS.items():
        if names := [name for name in ignored if name and part.kinds.get(name) == kind]:
            notes.append(f"Left out {listed(names)} of view {part.name!r}: {reason}.")
    return notes


def _covariates(places: values.Places, n_rows: int, schema: Schema) -> pd.DataFrame | None:
    frames = []
    for part, rows in places.items():
        if columns := part.having("covariate"):
            frame = pd.DataFrame(values.raw_values(part, columns, schema), columns=columns)
            frames.append(frame.mask(frame == "").set_axis(rows).reindex(range(n_rows)))
    return pd.concat(frames, axis=1).pipe(lambda frame: frame.loc[:, ~frame.columns.duplicated()]) if frames else None


def _repeat_rows(part: Part, parts: list[Part]) -> None:
    """Give a table that has a row for each patient a row for each of their samples."""
    _require_distinct(part)
    host = next((other for other in parts if not other.entry.join and other.find([part.entry.join or ""])), None)
    if host is None or part.table.ids is None:
        raise ValueError(f"To `join` {part.source}, it needs an id, and another table the column {part.entry.join!r}.")
    host.table = replace(host.table, ids=host.table.ids or [str(row + 1) for row in range(len(host.table))])
    row_of = {name: row for row, name in enumerate(part.table.ids)}
    subjects = cut_ids(host.table.text(host.find([part.entry.join or ""])[0]), None)
    rows = {name: row_of[subject] for name, subject in zip(host.table.ids or [], subjects) if subject in row_of}
    part.table = replace(part.table.take(list(rows.values())), ids=list(rows))


def _join(parts: list[Part], notes: list[str]) -> tuple[list[str], values.Places]:
    """Examples are sorted by id, so that the order of a file's rows changes nothing. Without ids they count from 1."""
    if not (named := [part for part in parts if part.table.ids is not None]):
        n_rows, places = _by_position(parts)
        return [str(row + 1) for row in range(n_rows)], places
    for part in named:
        _require_distinct(part)
    notes += list(dict.fromkeys(note for pair in combinations(named, 2) for note in _near_misses(*pair)))[:3]
    for part in reversed(named) if len(named) > 1 else []:
        _require_shared(part, [other for other in named if other is not part])
    ids, rows = join_ids([part.table.ids or _borrow_ids(part, named) for part in parts], sort=True)
    return ids, dict(zip(parts, rows))


def _require_distinct(part: Part) -> None:
    table, ids = part.table, part.table.ids or []
    if "" in ids:
        number = table.number_of(ids.index(""))
        raise ValueError(
            f"{table.source}, row {number} has no id. Give it one, or leave it out. "
            f"{settle(part.key, skip_lines=[number])}"
        )
    if len(set(ids)) < len(ids):
        repeated = next(name for name, count in Counter(ids).items() if count > 1)
        first, second, *_ = (table.number_of(row) for row, name in enumerate(ids) if name == repeated)
        line = "".join(f" If they are one subject's: {settle(groups=name)}" for name in part.having("id")[:1])
        raise ValueError(f"{table.source} repeats the id {repeated!r}, in rows {first} and {second}. Keep one.{line}")


def _near_misses(left: Part, right: Part) -> list[str]:
    """Refuse files that spell many ids in two ways. A few get a note."""
    ours, theirs = set(left.table.ids or []), set(right.table.ids or [])
    if not (only_theirs := theirs - ours) or not (only_ours := ours - theirs):
        return []
    for form in (loose, digits) if ours.isdisjoint(theirs) else (loose,):
        spelled = {form(name): name for name in sorted(only_theirs, reverse=True)}
        pairs = [(name, spelled[key]) for name in sorted(only_ours) if (key := form(name)) and key in spelled]
        if len(pairs) > (form is digits) * max(1, min(len(ours), len(theirs)) / 2):
            break
    else:
        return []
    example = f"{pairs[0][0]!r} in {left.source} and {pairs[0][1]!r} in {right.source}"
    problem = f"{counted(len(pairs), 'id')} in two spellings, such as {example}"
    if len(pairs) <= max(2, _STRAY_SHARE * min(len(ours), len(theirs))) and len(pairs) <= len(ours & theirs):
        return [f"There are {problem}. They count as different examples."]
    start = f"{right.source} shares no id with {left.source}, but they" if ours.isdisjoint(theirs) else "The files"
    raise ValueError(
        f"{start} have {problem}. If they are the same examples, type them alike (R rewrites names unless it is given "
        "check.names=FALSE), or say for each file which part of a name is the id. "
        f"{settle(right.key, id_pattern=_NUMBER_IN_ID)}"
    )


def _require_shared(part: Part, others: list[Part]) -> None:
    ids, other = set(part.table.ids or []), others[0].table
    if any(not ids.isdisjoint(each.table.ids or []) for each in others):
        return
    headers = set(part.table.columns) & {*other.columns, *(other.ids or [])} or ids & set(other.columns)
    line = f"If another column holds the ids: {settle(part.key, id='COLUMN')}"
    if len(headers - {"", *part.having("id")}) > 1:
        line = f"If their columns are the examples: {settle(transposed=True)}"
    raise ValueError(
        f"{part.source} shares no id with the other files: it has {listed(part.table.ids or [], 3)}, and "
        f"{other.source} has {listed(other.ids or [], 3)}. Ids must be typed alike. {line}"
    )


def _borrow_ids(part: Part, named: list[Part]) -> list[str]:
    """A file without ids follows the order of those that have them, if they leave only one way to."""
    source, line = part.source, f"Give it a column of ids, and name it. {settle(part.key, id='COLUMN')}"
    fitting = [(other.table, rows) for other in named if (rows := _places(part, len(other.table))) is not None]
    if not fitting:
        longest = max((other.table for other in named), key=len)
        raise ValueError(
            f"{source} has {len(part.table):,} rows and no ids, and {longest.source} has {len(longest):,} rows. "
            f"`exclude` can leave a file out, and `transposed` reads its columns as examples. {line}"
        )
    lender, rows = fitting[0]
    if rival := next((other.source for other, _ in fitting if other.ids != lender.ids), None):
        raise ValueError(
            f"{source} has no ids, and its rows could follow {lender.source} or {rival}, whose orders differ. {line}"
        )
    return [(lender.ids or [])[row] for row in rows]


def _by_position(parts: list[Part]) -> tuple[int, values.Places]:
    """An empty row is ignored, unless the other files need it as an example that this one has nothing on."""
    spans = [int(_offsets(part).max(initial=-1)) + 1 for part in parts]
    gaps = {tuple(_offsets(part)) for part, span in zip(parts, spans) if span > len(part.table)}
    line = f"Give every file a column of ids, and name it. {settle(id='COLUMN')}"
    for n_rows in sorted({max(len(part.table) for part in parts), max(spans)}):
        places = {part: rows for part in parts if (rows := _places(part, n_rows)) is not None}
        if len(places) == len(parts):
            if len(gaps) > 1 and len(set(spans)) == 1 and n_rows < spans[0]:
                raise ValueError(f"The files' empty rows may be stray, or examples that lack a view. {line}")
            return n_rows, places
    counts = ", ".join(f"{part.source} has {len(part.table):,}" for part in parts[:8])
    if bare := next((part for part in parts if part.entry.header == 0), None):
        line = f"The first row of {bare.source} was read as data. If it is not: {settle(bare.key, header=1)}"
    raise ValueError(f"Without ids, rows join by position, but their numbers differ: {counts}. {line}")


def _offsets(part: Part) -> np.ndarray:
    table = part.table
    if table.rows is None or table.extent is None or part.entry.skip or part.entry.skip_lines:
        return np.arange(len(table))
    return table.rows - table.extent.start


def _places(part: Part, n_rows: int) -> np.ndarray | None:
    if len(part.table) == n_rows:
        return np.arange(n_rows)
    offsets, has_skips = _offsets(part), part.entry.skip or part.entry.skip_lines
    return offsets if not has_skips and offsets.max(initial=0) < n_rows <= len(part.table.extent or []) else None
