"""Inferring each column's role: the options first, then the usual names, and a refusal where two things could be it."""

import re

import numpy as np

from mvrl.core.names import folded, listed, match_names
from mvrl.io.formats.numerals import is_number
from mvrl.io.schema.parts import Part, called, matching
from mvrl.io.schema.spec import GRAPH_ROLES, TARGET_ROLES, Schema, settle
from mvrl.io.schema.subjects import DESIGN, SUBJECT, infer_groups, names_subjects
from mvrl.tasks import task_named
from mvrl.tasks.survival import COLUMNS

LABEL_NAMES = ("labels", "label", "class", "classes", "target", "y")
MAX_CLASSES = 1_000
_OUTCOME = re.compile(r"(.*[ _.:-])?(cell[ _.-]?types?|diagnosis|outcome|subtype|phenotype|annotation)")


def infer_roles(parts: list[Part], schema: Schema, notes: list[str], guess: bool = True) -> None:
    """Give every column a role. Without `guess`, only a name that is given or usual makes labels or groups."""
    tables = [part for part in parts if part.table.typed is not None and not part.having(*GRAPH_ROLES)]
    for option, roles in {"labels": TARGET_ROLES, "groups": ("group",), "covariates": ("covariate",)}.items():
        for part in parts if getattr(schema, option) is not None else []:  # an option replaces what the schema says
            part.roles = {name: role for name, role in part.roles.items() if role not in roles}
    for name in schema.named("exclude"):
        found = {part: matching([name], part.table.columns) or part.find([name]) for part in parts}
        if not any(found.values()) and (table := called(parts, [name])):
            found = {table: table.table.columns}
        if guess and not any(found.values()):
            raise ValueError(_not_found("exclude", [name], parts))
        for part, columns in found.items():
            part.assign(set(columns) - set(part.having("id")), "ignore")
    aside = _name_groups(tables, schema.groups[0], notes) if isinstance(schema.groups, list) else []
    for name in schema.named("covariates"):
        found = {part: part.find([name]) or matching([name], part.having(None, "feature")) for part in tables}
        if not any(found.values()) and (table := called(tables, [name])):
            found = {table: table.having(None, "feature")}
        if not any(found.values()):
            raise ValueError(_not_found("covariates", [name], tables))
        for part, columns in found.items():
            part.assign(columns, "covariate")
    label_table = _infer_labels(tables, schema, notes, guess)
    if schema.groups is None and guess and not any(part.having("group") for part in parts):
        infer_groups(tables, notes)
    labels = [name for part in tables for name in part.having("label") if folded(name) in LABEL_NAMES[:2]]
    for part in parts:
        if not part.having("label"):  # another table's column called label is theirs, or another version of them
            part.assign(part.find(labels), "ignore")
        is_beside_labels = part is label_table and schema.covariates is None and not part.find(["given"])
        is_view = part.table.use in ("view", "spare") and part not in (label_table, *aside)
        part.assign(part.having(None), "covariate" if is_beside_labels else "feature" if is_view else "ignore")


def are_classes(names: list[str]) -> bool:
    """Whether values repeat as classes do, unlike ids and measurements."""
    known = [name for name in names if name]
    return 2 <= len(set(known)) <= min(MAX_CLASSES, max(len(known), len(names) // 2) * 3 // 4)


def _name_groups(tables: list[Part], name: str, notes: list[str]) -> list[Part]:
    """A column of any table, or a table of their own, which is then returned."""
    having = [part for part in tables if part.find([name])]
    if having and all(part.find([name]) == part.id_columns for part in having):
        notes.append(f"{name!r} holds the ids, so each row is a group of its own.")
    elif not _assign(tables, [name], "group"):
        if (table := called(tables, [name])) is None:
            raise ValueError(_not_found("groups", [name], tables))
        columns = table.having(None, "feature")
        chosen = columns if len(columns) == 1 else table.find(["group", "groups"])
        if len(chosen) != 1:
            line = settle(groups=columns[0] if columns else False)
            raise ValueError(f"{table.source} has the columns {listed(columns)}. {line}")
        table.assign(chosen, "group")
        return [table]
    return []


def _infer_labels(tables: list[Part], schema: Schema, notes: list[str], guess: bool) -> Part | None:
    """Returns the table of labels, if they have one of their own."""
    views = [part for part in tables if part.table.use == "view"]
    narrow = [part for part in views if len(part.having(None, "label")) == 1]
    usual = called(views, LABEL_NAMES[:2]) or called(narrow, LABEL_NAMES)
    if any(part.having(*TARGET_ROLES) for part in tables):
        return usual
    usual = usual if usual and (usual.having(None) or not usual.having("ignore")) else None
    if schema.labels is False:
        for names in _usual_names(views, None):
            _assign(views, names, "ignore")
        if usual:
            usual.assign(usual.having(None), "ignore")
    elif isinstance(schema.labels, list):
        return _name_labels(tables, schema.labels, schema.task) or usual
    elif usual:
        _labels_of_table(usual, schema.task)
    elif names := _only(_usual_names(tables, schema.task)):
        _assign(tables, names, "label")
    elif guess:
        _unnamed_labels(tables, views, schema, notes)
    return usual


def _name_labels(tables: list[Part], names: list[str], task: str | None) -> Part | None:
    table = called(tables, names) if len(names) == 1 else None
    # A table of features may be named after its column of labels.
    if table is not None and (len(table.having(None, "feature")) <= 2 or not table.find(names)):
        _labels_of_table(table, task)
        return table
    if task and task_named(task).n_target_columns == 2 and len(names) == 1 and folded(names[0]) in COLUMNS:
        names = list(COLUMNS)
    if not _assign(tables, names, "label"):
        raise ValueError(_not_found("labels", names, tables))
    return None


def _labels_of_table(part: Part, task: str | None) -> None:
    """Its one column, its columns of a usual name, its time and event, or its one-hot columns."""
    columns = part.having(None, "feature")
    subjects = [name for name in columns if names_subjects(name, part.table.text(name))] if len(columns) == 2 else []
    if len(own := [name for name in columns if not (name in subjects and SUBJECT.fullmatch(name))]) == 1:
        part.assign(own, "label")
    elif names := _only(_usual_names([part], task)) or (["value"] if len(part.find(["value", "given"])) == 2 else []):
        _assign([part], names, "label")
    elif task and task_named(task).n_target_columns == len(columns):
        _assign([part], columns, "label")
    elif columns and not part.table.worded.intersection(columns) and _is_one_hot(part.table.select(columns).values):
        part.assign(columns, "label")
    else:
        times = [name for name in columns if re.search("time|month|day|year", folded(name))][:1]
        others = [name for name in columns if name not in times]
        events = [name for name in others if len(others) == 1 or re.search("status|event|dea(d|th)|cens", folded(name))]
        likely = [*times, events[0]] if times and events else next(iter(columns), False)
        raise ValueError(
            f"{part.source} needs one column of labels, and has {listed(columns)}. Name one with `labels`, or "
            f"for survival the time and the event, as in [months,dead]. {settle(labels=likely)}"
        )


def _is_one_hot(values: np.ndarray) -> bool:
    return bool((np.isin(values, [0, 1]) | np.isnan(values)).all() and np.nansum(values, axis=1).max() == 1)


def _usual_names(tables: list[Part], task: str | None) -> list[list[str]]:
    """Each column called label or the like, and time with event, as far as they suit the task."""
    found = {}
    for part in tables:
        columns = part.having(None)
        for name, column in match_names(LABEL_NAMES, columns).items():
            is_y = name == "y" and column == columns[-1] and not part.find(["x"])  # y is also a coordinate
            if name in ("labels", "label", "target") or is_y or _holds_classes(part, column):
                found[name] = [column]
        if len(match_names(COLUMNS, columns)) == 2:
            found["survival"] = list(COLUMNS)
    return [names for names in found.values() if not task or len(names) == task_named(task).n_target_columns]


def _only(candidates: list[list[str]]) -> list[str]:
    if len(candidates) > 1:
        raise _which_labels(candidates)
    return candidates[0] if candidates else []


def _which_labels(candidates: list[list[str]]) -> ValueError:
    shown, first = ", ".join(" with ".join(map(repr, names)) for names in candidates[:12]), candidates[0]
    return ValueError(
        f"{'Any of ' * (len(candidates) > 1)}{shown} could be the labels, and nothing says "
        f"{'which' if candidates[1:] else 'so'}. Name one with `labels`, or give false to use none. "
        f"{settle(labels=first[0] if len(first) == 1 else first)}"
    )


def _unnamed_labels(tables: list[Part], views: list[Part], schema: Schema, notes: list[str]) -> None:
    """A last column that all tables share, a table of one column or an annotation may be the labels, or may not."""
    open_views = [part for part in views if part.having(None)]
    ends = {part: part.having(None)[-1] for part in open_views}
    lone = [part for part in open_views if len(part.table.columns) == len(part.having("id")) + 1]
    found = {}
    if len(ends) > 1 and _holds_classes(*next(iter(ends.items()))) and _agree(ends):
        if all(re.fullmatch(r"(column )?\d+( \(\d+\))?", name) for name in ends.values()):
            notes.append("Took every table's nameless last column for the labels. If not, give dataset.labels=false.")
            for part, name in ends.items():
                part.assign([name], "label")
            return
        found[folded(ends[open_views[0]])] = ends[open_views[0]]
    for part in tables:
        if part.table.use == "annotations":
            given = [name for name in part.having(None) if "mvrl_" not in name]  # not a study's own predictions
            found |= {folded(name.rpartition(":")[2]): name for name in given if _holds_names(part, name)}
        elif part in lone and len(schema.files) > 1 and not called([part], schema.named("views")):
            found |= {folded(part.name): part.name} if _holds_names(part, ends[part]) else {}
    if len(found) == 1 and _OUTCOME.fullmatch(min(found)):
        _name_labels(tables, list(found.values()), schema.task)
    elif any(not DESIGN.search(name) for name in found):
        raise _which_labels([[name] for name in found.values()])


def _holds_classes(part: Part, column: str) -> bool:
    cells = part.table.text(column)
    return are_classes(cells) and not any(is_number(cell) and not cell.lstrip("-").isdigit() for cell in set(cells))


def _holds_names(part: Part, column: str) -> bool:
    cells = part.table.text(column)
    return are_classes(cells) and not any(is_number(cell) or len(cell.split()) > 4 for cell in set(cells))


def _agree(ends: dict[Part, str]) -> bool:
    first, *others = (dict(zip(part.row_names, part.table.text(name))) for part, name in ends.items())
    return all(first.keys() & other.keys() and first | other == other | first for other in others)


def _assign(tables: list[Part], names: list[str], role: str) -> bool:
    """In every table that has the columns, so that no copy stays among the features. Says whether any has."""
    roles = COLUMNS if role == "label" and len(names) == 2 else [role] * len(names)
    found = {part: columns for part in tables if len(columns := part.find(names)) == len(names)}
    for part, columns in found.items():
        part.roles |= {column: own for column, own in zip(columns, roles) if [column] != part.id_columns}
    return bool(found)


def _not_found(option: str, names: list[str], parts: list[Part]) -> str:
    columns = [column for part in parts for column in part.table.columns if part.roles.get(column) != "id"]
    return (
        f"`{option}` is {listed(names)}, which is no file, sheet or column. The tables are "
        f"{listed([part.name for part in parts], 12)}, with the columns {listed(columns, 12)}."
    )
