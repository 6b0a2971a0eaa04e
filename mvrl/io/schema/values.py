"""Cells as the values that the schema says they are: features, labels and groups. Nothing here guesses."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from os.path import isfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import scipy.sparse as sp

from mvrl.core.matrices import values_of
from mvrl.core.names import as_text, folded, listed, natural_order
from mvrl.data.kinds import category_spellings
from mvrl.data.labels import UNLABELLED
from mvrl.data.raw import RawView
from mvrl.io.formats.numerals import is_missing, is_number, parse_numbers, why_no_number
from mvrl.io.formats.table import FileTable, as_cells
from mvrl.io.schema.parts import Part
from mvrl.io.schema.roles import MAX_CLASSES
from mvrl.io.schema.spec import Schema, settle
from mvrl.tasks import task_named

Places = dict[Part, np.ndarray]  # where each part's rows are among all examples
Cells = dict[Part, list[str]]


def without_missing(table: FileTable, missing: list[str]) -> FileTable:
    """With neither a number nor a word in the cells that mean a missing value."""
    numbers, values, words = [], table.values, table.words
    for word in missing:
        with suppress(ValueError):
            numbers.append(float(word))
    if numbers:
        values = values.copy()
        values_of(values)[np.isin(values_of(values), np.array(numbers, values.dtype))] = np.nan
    if missing and words is not None and words.any():
        words = words.copy()
        words[words] = ~np.asarray(pc.match_substring_regex(table.cells(*words.nonzero()), _spellings(missing)))
    return replace(table, values=values, words=words) if missing else table


def feature_cells(table: FileTable, column: str, schema: Schema) -> list[str]:
    if not schema.missing:
        return table.text(column)
    is_gap = re.compile(_spellings(schema.missing)).match
    return ["" if is_gap(cell) else cell for cell in table.text(column)]


def raw_values(part: Part, columns: list[str], schema: Schema) -> Any:
    """A matrix of these columns if all are numbers, and else a frame."""
    numeric = [name for name in columns if part.kinds.get(name, "number") == "number"]
    texts = [name for name in columns if part.kinds.get(name, "number") != "number"]
    table = without_missing(part.table.select(numeric), schema.missing or [])
    values = table.values
    if table.typed is None and np.isinf(values_of(values)).any():
        cells = sp.coo_array(values)
        at = np.isinf(cells.data).argmax()
        line = settle(missing=[*(schema.missing or []), str(cells.data[at])])
        raise ValueError(
            f"{table.source}, row {cells.row[at] + 1}, column {cells.col[at] + 1} is infinite. Replace it. If it means "
            f"a missing value: {line}"
        )
    if irregular := [name for name in table.columns if name in table.worded or name in part.marks]:
        values = values.copy()
        for name in irregular:
            typed = feature_cells(table, name, schema)
            values[:, table.position[name]] = _numbers(part, name, typed, "missing", schema)
    if not texts:
        return values
    if part.table.typed is None:
        raise ValueError(f"{listed(texts)} must be text, so {table.source} must be a table.")
    cells = {name: feature_cells(part.table, name, schema) for name in texts}
    cells |= {name: located(cells[name], table.folder) for name in texts if part.kinds[name] == "picture"}
    return pd.concat([pd.DataFrame(values, columns=table.columns), pd.DataFrame(cells, dtype=object)], axis=1)[columns]


def raw_view(part: Part, columns: list[str], schema: Schema) -> RawView:
    kinds = {name: part.kinds[name] for name in columns if part.kinds.get(name, "number") != "number"}
    return RawView.of(raw_values(part, columns, schema), columns, kinds, name=part.source)


def located(cells: list[str], folder: Path) -> list[str]:
    """Paths to pictures in full. They start at their table's `folder`, or else at the subfolder that has them."""
    paths = [cell.replace("\\", "/") for cell in cells]
    sample = list(filter(None, paths))[:50]

    def n_found(start: Path) -> int:
        return sum(isfile(start / path) for path in sample)  # noqa: PTH113, since Path.is_file fails on long names

    start = max([folder, *sorted(filter(Path.is_dir, folder.iterdir())), Path()], key=n_found).resolve()
    return [path and str(start / path) for path in paths]


def plain_label(name: str) -> str:
    """1 for 1.0, as pandas writes whole numbers beside a gap. 007 and 1.10 are codes, and stay. An é is an é."""
    whole = re.fullmatch(r"\+?(-?(?:0|[1-9]\d*))(?:[.,]0*)?", name)
    return whole[1] if whole else unicodedata.normalize("NFC", name)


def folded_label(name: str) -> str:
    return plain_label(folded(name))


def label_cells(part: Part, column: str, schema: Schema) -> list[str]:
    """A column of the target, with "" where a row has no label."""
    cells, blanks = part.table.text(column), set(map(folded_label, schema.unlabelled or []))
    gaps = {cell for cell in set(cells) if folded_label(cell) in blanks}
    return ["" if cell in gaps else cell for cell in cells]


def target(places: Places, ids: list[str], schema: Schema) -> tuple[np.ndarray, list[str]]:
    """Every example's `y`, and the classes."""
    task = task_named(schema.task or "classification")
    labels, times, events = ([part for part in places if part.having(role)] for role in ("label", "time", "event"))
    if not (first := next(iter(labels + times + events), None)):
        return task.unlabelled(len(ids)), []
    if bool(labels) == bool(times) or bool(times) != bool(events) or task.n_target_columns != 1 + bool(times):
        raise ValueError(
            f"The labels are {listed(first.having('label', 'time', 'event'))} of {first.source}, which does not "
            f"suit task={task.name}. Survival takes two columns, time and event, and the other tasks one. Name them "
            "with `labels`."
        )
    if task.has_classes:
        return _classes(labels, places, ids, schema)
    columns = []
    for role in ("time", "event") if times else ("label",):
        cells = {part: _target_numbers(part, role, schema) for part in places if part.having(role)}
        columns.append([float(cell or "nan") for cell in _merged(cells, places, ids, str)])
    try:
        return task.encode(np.array(columns).T, np.ones(len(ids), bool))[0], []
    except ValueError as error:
        raise ValueError(f"{first.source}: {error}") from None


def groups(places: Places, ids: list[str]) -> np.ndarray | None:
    """Each example's group, or "" for none. P1 and p1 are one patient, and to part them would leak."""
    texts = {part: part.table.text(part.having("group")[0]) for part in places if part.having("group")}
    cells = {part: ["" if is_missing(cell) else cell for cell in text] for part, text in texts.items()}
    if cells and not any(map(any, cells.values())):
        raise ValueError(f"The groups in {next(iter(cells)).source} are all empty. {settle(groups=False)}")
    return np.array(_merged(cells, places, ids, folded_label, "gives the group of")) if cells else None


def _spellings(missing: list[str]) -> str:
    spellings = "|".join(".*".join(map(re.escape, word.split("*"))) for word in missing)
    return rf"(?i)^\s*({spellings})([.,]0+)?\s*$"


def _numbers(part: Part, column: str, cells: list[str], option: str, schema: Schema) -> np.ndarray:
    """The error for a word says where it is, and shows how `option` would settle it."""
    mark = part.marks.get(column, part.table.decimal)
    flags = {"true": "1", "false": "0"}  # a frame's booleans are numbers to a model, and words in a file
    numbers, words = parse_numbers(as_cells(flags.get(cell.lower(), cell) for cell in cells), mark)
    if words.any():
        cell = cells[row := int(words.argmax())]
        line = f"If it means that there is none: {settle(**{option: [*(getattr(schema, option) or []), cell[:40]]})}"
        line = f"If it marks thousands: {settle(decimal='point')}" if is_number(cell) and mark is None else line
        raise ValueError(f"{part.table.place(row, column)}: {why_no_number(cell, mark)} Correct it. {line}")
    return numbers


def _classes(parts: list[Part], places: Places, ids: list[str], schema: Schema) -> tuple[np.ndarray, list[str]]:
    """Several columns of a table are one-hot. In a column of no kind, words fold and short codes keep their case."""
    cells, first = {}, parts[0]
    for part in parts:
        if len(columns := part.having("label")) == 1:
            cells[part] = label_cells(part, columns[0], schema)
        else:
            cells[part] = [columns[row.argmax()] if row.any() else "" for row in part.table.select(columns).values == 1]
    spellings = category_spellings(cell for column in cells.values() for cell in column)
    kind = first.kinds.get(first.having("label")[0])
    same = plain_label if kind == "code" else folded_label
    names = _merged(cells, places, ids, same if kind else lambda cell: plain_label(spellings[cell]))
    if len(classes := sorted(set(names) - {""}, key=natural_order)) > MAX_CLASSES:
        raise ValueError(
            f"{first.source} has {len(classes):,} different labels ({listed(classes, 3)}), and the limit is "
            f"{MAX_CLASSES:,} classes. Merge some. If they are values: {settle(task='regression')}"
        )
    code = {name: at for at, name in enumerate(classes)}
    return np.array([code.get(name, UNLABELLED) for name in names], np.int64), classes


def _target_numbers(part: Part, role: str, schema: Schema) -> list[str]:
    """A column of values, times or events in one spelling, so that tables can be compared."""
    if len(columns := part.having(role)) > 1:
        raise ValueError(f"The schema gives {listed(columns)} of {part.source} the role {role}. One column has it.")
    cells = label_cells(part, columns[0], schema)
    if role != "event":
        return list(map(as_text, _numbers(part, columns[0], cells, "unlabelled", schema).tolist()))
    flags = {"": ""} | dict.fromkeys(map(folded_label, schema.named("censored")), "0")
    flags |= dict.fromkeys(map(folded_label, schema.named("event")), "1")
    if strays := [cell for cell in cells if folded_label(cell) not in flags]:
        place = part.table.place(cells.index(strays[0]), columns[0])
        raise ValueError(f"{place}: {strays[0]!r} is in neither `event` nor `censored` of the schema. Add it to one.")
    return [flags[folded_label(cell)] for cell in cells]


def _merged(
    cells: Cells, places: Places, ids: list[str], same: Callable[[str], str], verb: str = "labels"
) -> list[str]:
    """Each example's cell under its usual spelling, "" for none. Several tables may give it, but they must agree."""
    counts = Counter(cell for column in cells.values() for cell in column)
    ranked = sorted(counts, key=lambda cell: (-len(cell), counts[cell], not cell.isupper(), cell.swapcase()))
    chosen = {same(cell): cell for cell in ranked}
    usual, merged = {cell: chosen[same(cell)] for cell in counts}, [""] * len(ids)
    for part, column in cells.items():
        for row, cell in zip(places[part].tolist(), map(usual.__getitem__, column)):
            if cell and merged[row] not in ("", cell):
                raise ValueError(
                    f"{part.source} {verb} id {ids[row]!r} {cell!r}, and another table {merged[row]!r}. Correct one."
                )
            merged[row] = cell or merged[row]
    return merged
