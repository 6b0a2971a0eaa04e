"""Inferring each column's role: the options first, then the usual names, and a refusal where two things could be it."""

import re
from itertools import compress

import numpy as np
import pandas as pd

from mvrl.core.names import folded, listed, match_names
from mvrl.data.kinds import are_dates, are_people, are_pictures
from mvrl.io.formats.numerals import is_missing, is_number
from mvrl.io.formats.table import TOP_ROWS
from mvrl.io.schema.parts import Part, called, matching
from mvrl.io.schema.spec import GRAPH_ROLES, TARGET_ROLES, Schema, settle
from mvrl.tasks import task_named
from mvrl.tasks.survival import COLUMNS

LABEL_NAMES = ("labels", "label", "class", "classes", "target", "y")
MAX_CLASSES = 1_000
_ROWS_SEEN = 10_000
# Values cannot tell a patient's number from a count, or a batch from a diagnosis. Names can.
SUBJECT = re.compile(
    r"(?i)(?P<before>.*[ _.-])?(patient|u?subj(ect)?|participant|donor|person|individual|case|volunteer|respondent"
    r"|speaker|proband|animal|mouse|rat|customer|client|user|student|employee|(pat|pt|household|family|child)(?=.))"
    r"[ _.#-]*(?P<after>id|no|nb?r|num|number|code|name|barcode)?\.?|(?P<short>[epr]id|mrn|seqn|nhs.?(no|number))"
)
OCCASION = re.compile(r"(?i)visit|time|day|week|month|year|date|session|wave|trial|rep(licate|eat)?\b|condition")
_DESIGN = re.compile(
    r"batch|site|group|cent(er|re)|cohort|plate|patient|subject|donor|hospital|fold|split|well"
    r"|(?<![a-z])(run|lane|lab)s?(?![a-z])"
)
_CATEGORY = re.compile(rf"{_DESIGN.pattern}|zip|code|icd|diagnos|job|product|item|type|class|categ|cluster|gene|model")
_ENDS_IN_ID = re.compile(r"(?i:[ _.-]id)$|[a-z]I[dD]$")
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
        _infer_groups(tables, notes)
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


def _infer_groups(tables: list[Part], notes: list[str]) -> None:
    """A subject's id that repeats. Of several, the one whose groups hold those of the others."""
    found = []
    for part in tables:
        table, columns = part.table, part.having(None, "id" if len(part.id_columns) > 1 else None)
        likely = {*table.worded, *compress(table.columns, table.n_distinct >= 0.9 * min(len(table), TOP_ROWS))}
        columns = [name for name in columns if name in likely or SUBJECT.fullmatch(name) or _ENDS_IN_ID.search(name)]
        columns.sort(key=lambda name: not SUBJECT.fullmatch(name))
        found += [(part, name) for name in columns[:50] if _names_subjects(name, part.table.text(name))]
    if not found:
        return
    part, name = min(found, key=lambda pair: (not SUBJECT.fullmatch(pair[1]), len(set(pair[0].table.text(pair[1])))))
    for other in (other for own, other in found if own is part and other != name):
        pairs = {pair for pair in zip(part.table.text(other), part.table.text(name)) if all(pair)}
        if len(pairs) == len(dict(pairs)):
            part.assign([other], "ignore")
        elif bool(SUBJECT.fullmatch(other)) == bool(SUBJECT.fullmatch(name)):
            raise ValueError(
                f"Both {name!r} and {other!r} of {part.source} repeat as a subject's id does. Name the one whose rows "
                f"belong together, or false. {settle(groups=name)}"
            )
    _assign(tables, [name], "group")
    notes.append(f"Took {name!r} for the groups: it repeats as a subject's id does. If not, give dataset.groups=false.")


def _names_subjects(name: str, cells: list[str]) -> bool:
    """Whether a column holds the ids of subjects, of whom some have several rows."""
    cells = [cell for cell in cells if not is_missing(cell)]
    values = set(map(folded, set(cells)))
    numbers = list(filter(is_number, values))
    if not 3 <= len(values) < len(cells) or any(re.match(r"-|\d*[.,]\d*[1-9]", number) for number in numbers):
        return False
    are_numbers = 2 * len(numbers) > len(values)
    are_codes = not are_numbers and sum(bool(re.fullmatch(r"\S*\d\S*", value)) for value in values) >= 0.9 * len(values)
    if match := SUBJECT.fullmatch(name):
        is_plain = match["after"] or match["short"] or are_codes
        fewest = 8 if not are_numbers and folded(name) in ("subject", "case") else 5  # these also name categories
        return bool(is_plain or (len(values) >= fewest and not (are_numbers and match["before"])))
    if len(values) < 10 or _CATEGORY.search(folded(name)) or are_dates(cells):
        return False
    is_named = _ENDS_IN_ID.search(name) or (folded(name) == "name" and are_people(name, cells))
    if is_named and 4 * len(values) >= len(cells):
        return True
    if are_numbers:  # a numbering without gaps, in which a few come again
        span = np.ptp(np.array([number for number in numbers if number.isdecimal()] or ["0"], float)) + 1
        return len(values) >= max(20, 0.9 * len(cells), 0.9 * span) and span > 1
    is_serial = len({re.sub(r"\d+$", "", value) for value in values}) == 1 and len(cells) <= 20 * len(values)  # P1, P2
    return are_codes and not are_pictures(cells) and (is_serial or 2 * len(values) >= len(cells))


def refuse_repeating_numbers(parts: list[Part], schema: Schema) -> None:
    """Under a heading that does not tell, numbers that repeat as subjects' do may as well be a count or a dose."""
    target = next((part for part in parts if part.having(*TARGET_ROLES)), None)
    if target is None or schema.groups is not None or any(part.having("group") for part in parts):
        return
    label_of = _cells_by_id(target, target.having(*TARGET_ROLES)[0])
    for part in (part for part in parts if part.table.typed and part.table.use == "view"):
        table, stated = part.table, [*part.entry.columns, *schema.named("exclude", "covariates")]
        labels = pd.factorize(np.array([label_of.get(name) or None for name in _row_names(part)[:_ROWS_SEEN]]))[0]
        whole = [name for name in compress(table.columns, table.n_distinct > 1) if name not in table.worded]
        for name in whole[:50]:
            kind, is_open = part.kinds.get(name), part.roles[name] in ("feature", "covariate", "ignore")
            is_told = kind == "date" or _CATEGORY.search(folded(name)) or OCCASION.search(name) or folded(name) == "age"
            if not is_open or is_told or matching(stated, [name]):
                continue
            numbers = table.values[:_ROWS_SEEN, table.position[name]]
            if sign := _sign_of_subjects(numbers, labels, kind == "identifier"):
                raise ValueError(
                    f"The numbers in {name!r} of {part.source} repeat as subjects' ids do: {sign}. One subject's rows "
                    "in both training and testing would make scores too high. If they are a measurement, give "
                    f"dataset.groups=false. If they are ids: {settle(groups=name)}"
                )


def _sign_of_subjects(numbers: np.ndarray, labels: np.ndarray, are_records: bool) -> str | None:
    """What sets their ties apart from those of a measurement, if anything does. `labels` are codes, -1 for none."""
    numbers, labels = numbers[known := ~np.isnan(numbers)], labels[known]
    values, counts = np.unique(numbers, return_counts=True)
    if not 10 <= len(values) < len(numbers) or values[0] < 0:
        return None
    n_ties, step = len(numbers) - len(values), np.median(np.diff(values))
    by_chance = len(numbers) ** 2 / 2 / (len(values) * step)
    is_long = values[0] >= 100_000 and values[-1] < 10 * values[0] and (values % 10 > 0).mean() > 0.7
    if are_records or (is_long and n_ties >= 2 + 20 * by_chance):
        return "they look like record numbers, and some come again"
    if 2 * (counts > 1).sum() < len(values):
        return None
    if step <= 2 or values[0] >= 100:  # a numbering, unlike doses
        if np.count_nonzero(np.diff(numbers)) < len(values):
            return "the rows of each stand together"
        if np.bincount(counts).max() >= 0.8 * len(values):
            return "nearly all have the same number of rows"
    # A telling measurement has one label for each value too, but its label changes only at a few thresholds.
    pairs, n_rows = np.unique(np.c_[numbers, labels][labels >= 0], axis=0, return_counts=True)
    recurring = pairs[n_rows > 1, 1]
    has_one_label = len(set(pairs[:, 0])) == len(pairs) and n_rows.sum() - len(pairs) >= 20
    if has_one_label and np.count_nonzero(np.diff(recurring)) >= max(len(set(recurring)) + 2, len(recurring) / 5):
        return "the rows of each have one label"
    return None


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
    subjects = [name for name in columns if _names_subjects(name, part.table.text(name))] if len(columns) == 2 else []
    if len(own := [name for name in columns if not (name in subjects and SUBJECT.fullmatch(name))]) == 1:
        part.assign(own, "label")
    elif names := _only(_usual_names([part], task)) or (["value"] if len(part.find(["value", "given"])) == 2 else []):
        _assign([part], names, "label")
    elif task and task_named(task).n_target_columns == len(columns):
        _assign([part], columns, "label")
    elif columns and not part.table.worded.intersection(columns) and _is_one_hot(part.table.select(columns).values):
        part.assign(columns, "label")
    else:
        times = [name for name in columns if len(columns) == 2 and re.search("time|month|day|year", folded(name))]
        likely = list(dict.fromkeys([*times[:1], *columns])) if times else next(iter(columns), False)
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
            found |= {folded(name.rpartition(":")[2]): name for name in part.having(None) if _holds_names(part, name)}
        elif part in lone and len(schema.files) > 1 and not called([part], schema.named("views")):
            found |= {folded(part.name): part.name} if _holds_names(part, ends[part]) else {}
    if len(found) == 1 and _OUTCOME.fullmatch(min(found)):
        _name_labels(tables, list(found.values()), schema.task)
    elif any(not _DESIGN.search(name) for name in found):
        raise _which_labels([[name] for name in found.values()])


def _holds_classes(part: Part, column: str) -> bool:
    cells = part.table.text(column)
    return are_classes(cells) and not any(is_number(cell) and not cell.lstrip("-").isdigit() for cell in set(cells))


def _holds_names(part: Part, column: str) -> bool:
    cells = part.table.text(column)
    return are_classes(cells) and not any(is_number(cell) or len(cell.split()) > 4 for cell in set(cells))


def _row_names(part: Part) -> list[str]:
    return part.table.ids or list(map(str, range(len(part.table))))


def _cells_by_id(part: Part, column: str) -> dict[str, str]:
    return dict(zip(_row_names(part), part.table.text(column)))


def _agree(ends: dict[Part, str]) -> bool:
    first, *others = (_cells_by_id(part, name) for part, name in ends.items())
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
