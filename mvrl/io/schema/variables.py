"""The variables of a MATLAB or NumPy file as parts. Files share no names for them, so their shapes tell their roles."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from mvrl.core.matrices import dense
from mvrl.core.names import as_text, folded, listed, match_names
from mvrl.data.views import blank_rows, present_rows
from mvrl.io.formats.table import FileTable
from mvrl.io.schema.graphs import EDGE_ARRAYS, edge_index_table
from mvrl.io.schema.parts import Part
from mvrl.io.schema.roles import MAX_CLASSES, are_classes
from mvrl.io.schema.spec import TARGET_ROLES, Column, FileSchema, Schema, settle
from mvrl.tasks import task_named
from mvrl.tasks.survival import COLUMNS

Arrays = dict[str, Any]
Roles = dict[str, str]
_MAX_VIEWS = 64


def read_variables(
    path: Path, key: str, arrays: Arrays, schema: Schema, find_labels: bool, widths: dict[str, int], notes: list[str]
) -> list[Part]:
    """A whole data set from one file. A model's `widths` tell rows from columns in new files."""
    edges = {name: arrays.pop(name) for name in EDGE_ARRAYS if name in arrays} if "edge_index" in arrays else {}
    arrays = _stack_flag_cells(arrays)
    entries = {name: schema.files[f"{key}/{name}"] for name in arrays if f"{key}/{name}" in schema.files}
    roles = {name: entry.columns.get("*", Column()).role or "feature" for name, entry in entries.items()}
    if {"feature", "graph"}.isdisjoint(roles.values()) or schema.named("labels", "groups", "covariates", "exclude"):
        roles = _named_roles(path, arrays, roles, schema, find_labels)
        is_open = find_labels and schema.labels is None and set(TARGET_ROLES).isdisjoint(roles.values())
        roles, n_rows = _infer_roles(path, arrays, roles, is_open, schema, widths)
        entries = _entries(path, arrays, roles, n_rows, notes)
        schema.files |= {f"{key}/{name}": entry for name, entry in entries.items()}
    tables = {}
    for name, role in roles.items():
        source, array = f"{path}, variable {name!r}", arrays[name].T if entries[name].transposed else arrays[name]
        if role in (*TARGET_ROLES, "group", "covariate"):
            tables[name] = vector_table(name, source, array, role != "label" or schema.has_values)
        elif role in ("feature", "graph"):
            tables[name] = FileTable.of_matrix(name, source, array)
    for name in (name for name, role in roles.items() if role in ("present", "absent")):
        mask = dense(arrays[name] if entries[name].transposed else arrays[name].T) == (roles[name] == "absent")
        for view, lacking in zip([view for view in tables if roles[view] == "feature"], mask):
            tables[view] = replace(tables[view], values=blank_rows(tables[view].values, lacking))
        notes.append(f"Read {name!r} as the mask of missing views. If it is a view, list it in `views`.")
    ids = [as_text(value).strip() for name in roles if roles[name] == "id" for value in arrays[name].tolist()]
    tables = {name: replace(table, ids=ids) if len(table) == len(ids) else table for name, table in tables.items()}
    if edges and not schema.ignores(f"{key}/edge_index"):
        tables["edge_index"] = edge_index_table("edge_index", str(path), edges)
    return [Part(f"{key}/{name}", tables[name], schema.entry(f"{key}/{name}"), is_upright=True) for name in tables]


def vector_table(name: str, source: str, array: Any, are_values: bool) -> FileTable:
    if (cells := label_names(array, are_values, fractions=True)) is None:
        raise ValueError(f"{source} does not hold labels or groups: numbers, names or a one-hot matrix.")
    return FileTable.of_text(name, source, {name: cells})


def label_names(array: Any, are_values: bool = False, fractions: bool = False) -> list[str] | None:
    """Each row's label as text, "" for none; or None if the array cannot be labels."""
    if array.ndim > 2 or 0 in array.shape or (array.ndim == 2 and min(array.shape) > MAX_CLASSES):
        return None
    if array.ndim == 2 and min(array.shape) > 1:
        stored = array.tocsr().data if sp.issparse(array) else array
        if stored.dtype.kind not in "biuf" or not ((stored == 1) | (stored == 0) | (stored == -1)).all():
            return None
        marks = dense(array if array.shape[0] >= array.shape[1] else array.T) == 1
        return [str(row.argmax() + 1) if row.any() else "" for row in marks] if marks.sum(axis=1).max() == 1 else None
    values = dense(array).ravel()
    if values.dtype.kind in "SU":
        return [as_text(value).strip() for value in values.tolist()]
    known = values[~np.isnan(values)] if values.dtype.kind == "f" else values
    has_fractions = values.dtype.kind == "f" and (known != np.round(known)).any()
    if values.dtype.kind not in "biuf" or (has_fractions and not fractions):
        return None
    # -1 is a class beside +1 alone; otherwise it marks a row without a label, as it does in y.
    unlabelled = None if has_fractions or are_values or set(np.unique(known).tolist()) == {-1, 1} else -1
    return ["" if value == unlabelled else as_text(value) for value in values.tolist()]


def _named_roles(path: Path, arrays: Arrays, roles: Roles, schema: Schema, find_labels: bool) -> Roles:
    """The options that name variables are used up here. Values and times look like features, and need their names."""
    names = schema.named("labels") if find_labels else []
    if names:
        roles, schema.labels = {name: role for name, role in roles.items() if role not in TARGET_ROLES}, None
    elif find_labels and schema.labels is None and set(TARGET_ROLES).isdisjoint(roles.values()):
        views = schema.named("views")
        vectors = [name for name, array in arrays.items() if not _is_matrix(array) and name not in views]
        usual = match_names(("y", "target", "labels", "label"), vectors).values()
        names = [name for name in usual if schema.has_values or (not schema.task and not label_names(arrays[name]))][:1]
        if len(pair := match_names(COLUMNS, vectors)) == 2 == task_named(schema.task or "survival").n_target_columns:
            names = list(pair.values())
    roles |= zip([_items(path, arrays, name)[0] for name in names], COLUMNS if len(names) == 2 else ["label"])
    for option, role in {"groups": "group", "covariates": "covariate", "exclude": "ignore"}.items():
        if found := match_names(schema.named(option), arrays):
            roles |= dict.fromkeys(found.values(), role)
            setattr(schema, option, [name for name in schema.named(option) if name not in found] or None)
    return roles


def _infer_roles(
    path: Path, arrays: Arrays, roles: Roles, is_open: bool, schema: Schema, widths: dict[str, int]
) -> tuple[Roles, int]:
    """The views, the labels if that `is_open`, the ids, and the number of examples."""
    if isinstance(schema.views, dict):
        raise ValueError(f"{path} has no column names for patterns. Give `views` as a list of variables.")
    asked = [item for name in schema.named("views") if name != "edge_index" for item in _items(path, arrays, name)]
    views = [*match_names(widths, arrays).values(), *asked] or [name for name in roles if roles[name] == "feature"]
    rest = {name: array for name, array in arrays.items() if name not in roles and name not in views}
    candidates = _label_candidates(rest)
    if not (pool := views or [name for name in rest if _is_matrix(rest[name]) and name not in candidates]):
        raise ValueError(f"{path} holds no view. Its variables are {listed(list(arrays))}.")
    for name in (name for name in pool if arrays[name].shape == (widths.get(name),) != (1,)):
        arrays[name] = arrays[name][None]  # MATLAB's single row, squeezed by the reader
    given = {name: label_names(arrays[name], fractions=True) or [] for name in roles if roles[name] in TARGET_ROLES}
    shapes = {name: (*arrays[name].shape, 1)[:2] for name in pool}
    lengths = [shape[shape[0] == widths[name] != shape[1]] for name, shape in shapes.items() if name in widths]
    has_labels = is_open or bool(given)
    n_rows = mode(lengths) if lengths else _count_examples(path, arrays, pool, given or candidates, has_labels)
    labels = _distinct({name: cells for name, cells in candidates.items() if len(cells) == n_rows}, arrays)
    if is_open and len(labels) > 1:
        raise _which_labels(path, labels)
    if misfits := [name for name in views if n_rows not in arrays[name].shape]:
        raise ValueError(f"In {path}, {listed(misfits)} of `views` should have {n_rows} examples, as the others do.")
    found = dict.fromkeys(views or _choose_views(path, arrays, pool, n_rows), "feature")
    schema.views = [*found, *{"edge_index"}.intersection(schema.named("views"))] if asked else None
    found |= {name: role for name, role in roles.items() if role != "feature"}
    found |= {name: "id" for name in rest if folded(name) in ("id", "ids") and rest[name].shape == (n_rows,)}
    return found | dict.fromkeys(labels, "label" if is_open else "ignore"), n_rows


def _entries(path: Path, arrays: Arrays, roles: Roles, n_rows: int, notes: list[str]) -> dict[str, FileSchema]:
    """Each variable's role, with any mask of missing views, and for each matrix whether it is transposed."""
    views = [name for name in roles if roles[name] == "feature"]
    oblong = [arrays[name].shape for name in views if len(set(arrays[name].shape)) == 2]
    by_column = bool(oblong) and all(shape[0] != n_rows for shape in oblong)  # a square is stored as the others are
    shapes = {name: array.shape for name, array in arrays.items() if array.ndim == 2}
    turned = {name: shape[1] == n_rows if by_column else shape[0] != n_rows for name, shape in shapes.items()}
    upright = {name: array.T if turned.get(name) else array for name, array in arrays.items()}
    others = [name for name in arrays if name not in roles and _is_matrix(arrays[name])]
    others = [name for name in others if not any(_equal(arrays[name], arrays[view]) for view in views)]
    fitting = [name for name in others if upright[name].shape == (n_rows, len(views))]
    if masks := {name: upright[name] for name in fitting if _is_flags(upright[name])}:
        roles |= _mask_role([FileTable.of_matrix(name, name, upright[name]).values for name in views], masks, notes)
    if unused := [name for name in others if name not in roles]:
        notes.append(f"Left out the variables {listed(unused)}. `views` lists the ones to use.")
    if len(set(oblong)) == 1 < len(views) == len(roles) and path.suffix.lower() == ".mat":
        notes.append(f"Took the file to hold {n_rows:,} examples. With no labels, the shapes allow both ways.")
    turned = {name: turned[name] for name in turned if roles.get(name) in ("feature", "present", "absent")}
    return {name: FileSchema(transposed=turned.get(name), columns={"*": Column(roles[name])}) for name in roles}


def _which_labels(path: Path, names: list[str]) -> ValueError:
    line = settle(labels=names[0])
    return ValueError(f"In {path} any of {listed(names)} could be the labels. Name one with `labels`. {line}")


def _is_matrix(array: Any) -> bool:
    return array.ndim == 2 and min(array.shape) > 1 and array.dtype.kind in "biuf"


def _items(path: Path, arrays: Arrays, name: str) -> list[str]:
    """The variable of that name, or all that a cell or struct of that name holds."""
    found = list(match_names([name], arrays).values())
    if found := found or [item for item in arrays if folded(item).startswith(f"{folded(name)}.")]:
        return found
    raise ValueError(f"{path} has no variable {name!r}. It has {listed(list(arrays), 20)}.")


def _cell_of(name: str) -> str | None:
    """X for X.1: the cell that an item came from."""
    cell, _, position = name.rpartition(".")
    return cell if cell and position.isdigit() else None


def _label_candidates(arrays: Arrays) -> dict[str, list[str]]:
    found = {name: cells for name, array in arrays.items() if (cells := label_names(array)) and are_classes(cells)}
    # A one-hot or whole-number item among a cell's other matrices is a view like them.
    view_cells = {_cell_of(name) for name in arrays if name not in found and _is_matrix(arrays[name])} - {None}
    return {name: found[name] for name in found if not (_cell_of(name) in view_cells and _is_matrix(arrays[name]))}


def _count_examples(path: Path, arrays: Arrays, pool: list[str], labels: dict[str, list[str]], strict: bool) -> int:
    """The length that most matrices share, and that the labels have if there are any."""
    shared = Counter(length for name in pool for length in dict.fromkeys(arrays[name].shape))
    best = [length for length, count in shared.items() if count == max(shared.values())]
    both = [length for length in best if length in map(len, labels.values())]
    if strict and len(both) > 1:
        raise _which_labels(path, [name for name in labels if len(labels[name]) in both])
    name = max(labels, key=lambda name: len(labels[name]), default="")
    if strict and labels and shared.keys().isdisjoint(map(len, labels.values())) and 2 * len(labels[name]) > best[0]:
        raise ValueError(
            f"In {path}, {name!r} looks like labels, but has {len(labels[name])} entries for {best[0]} examples. "
            f"Correct it. {settle(labels=False)}"
        )
    return (both or best)[0]


def _distinct(candidates: dict[str, list[str]], arrays: Arrays) -> list[str]:
    """One candidate for each way of grouping the rows. Vectors come before matrices, and true/false flags last."""
    groupings: dict[bytes, str] = {}
    for name in sorted(candidates, key=lambda name: _is_matrix(arrays[name])):
        groupings.setdefault(pd.factorize(np.array(candidates[name]))[0].tobytes(), name)
    return [name for name in groupings.values() if arrays[name].dtype != bool] or list(groupings.values())


def _choose_views(path: Path, arrays: Arrays, pool: list[str], n_rows: int) -> list[str]:
    """The items of the one cell of views, or else the loose matrices less any mask and any copy."""
    groups = defaultdict(list)
    for name in (name for name in pool if n_rows in arrays[name].shape):
        groups[_cell_of(name)].append(name)
    loose = groups.pop(None, [])
    upright = {name: arrays[name] if arrays[name].shape[0] == n_rows else arrays[name].T for name in pool}
    flags = {name for name in pool if _is_flags(upright[name])}
    cells = [names for names in groups.values() if not flags.issuperset(names)]
    if not (cells := cells or ([] if loose else list(groups.values()))):
        names = [name for at, name in enumerate(loose) if not any(_equal(arrays[name], arrays[n]) for n in loose[:at])]
        masks = [name for name in names if name in flags and (len(names) - 1) * n_rows == np.prod(arrays[name].shape)]
        return [name for name in names if name not in masks[-1:]]
    for other in cells[1:]:
        if len(other) != len(cells[0]) or not all(_equal(arrays[a], arrays[b]) for a, b in zip(cells[0], other)):
            names = [str(_cell_of(items[0])) for items in cells]
            raise ValueError(
                f"In {path} any of the cells {listed(names)} could hold the views. Name one with `views`. "
                f"{settle(views=names[:1])}"
            )
    items = [name for name in arrays if _cell_of(name) == _cell_of(cells[0][0]) and arrays[name].dtype.kind != "U"]
    if misfits := [name for name in items if n_rows not in arrays[name].shape]:
        shapes = ", ".join(f"{name} is {' x '.join(map(str, arrays[name].shape))}" for name in items)
        raise ValueError(
            f"In {path}, {listed(misfits)} lacks the {n_rows} examples ({shapes}). {settle(views=cells[0])}"
        )
    return [name for name in items if _is_matrix(arrays[name]) or not are_classes(label_names(arrays[name]) or [])]


def _equal(left: Any, right: Any) -> bool:
    if left.shape == right.shape and (sp.issparse(left) or sp.issparse(right)):
        return not (sp.csr_array(left) != sp.csr_array(right)).nnz
    return left.shape == right.shape and np.array_equal(left, right, equal_nan=True)


def _stack_flag_cells(arrays: Arrays) -> Arrays:
    """Turn a cell of different 0/1 vectors, one for each view, into the matrix that other files store."""
    stacked = dict(arrays)
    for cell in filter(None, dict.fromkeys(map(_cell_of, arrays))):
        items = {name: array for name, array in arrays.items() if _cell_of(name) == cell}
        first = next(iter(items.values()))
        are_flags = all(item.shape == first.shape[:1] and _is_binary(item) for item in items.values())
        if are_flags and any((item != first).any() for item in items.values()):
            stacked[cell] = np.column_stack([stacked.pop(name) for name in items])
    return stacked


def _is_flags(matrix: Any) -> bool:
    """Whether a matrix with a row for each example could be a mask."""
    return 1 < matrix.shape[1] <= _MAX_VIEWS and _is_binary(dense(matrix))


def _is_binary(values: np.ndarray) -> bool:
    return values.dtype.kind in "biuf" and bool(((values == 0) | (values == 1)).all())


def _mask_role(views: list[Any], masks: Arrays, notes: list[str]) -> dict[str, str]:
    """Files mark the views that a row has with 1 or with 0. Empty rows tell which, and rows of NaN outrank a mask."""
    filled = np.column_stack([(abs(view) > 0).sum(axis=1) > 0 for view in views])
    possible, confirmed = dict[str, str](), dict[str, str]()
    for name, flags in masks.items():
        for role, present in {"present": dense(flags) == 1, "absent": dense(flags) == 0}.items():
            if present.any(axis=1).all() and present.any(axis=0).all():
                possible.setdefault(name, role)
                if not present.all() and not filled[~present].any():
                    confirmed.setdefault(name, role)
    if len(found := confirmed or possible) != 1:
        return {}
    if not confirmed and not all(present_rows(view).all() for view in views):
        notes.append(f"The mask {min(found)!r} disagrees with the views' own rows of NaN, so it is not used.")
        return {min(found): "ignore"}
    return found
