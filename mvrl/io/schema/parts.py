"""A table with its entry in the schema, and the steps that give it a row for each example. They guess nothing."""

import fnmatch
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mvrl.core.names import folded, listed, match_names, name_columns, natural_order
from mvrl.data.raw import are_names, numbered_columns
from mvrl.io.formats.files import MAX_CELLS, require_at_most, stem_of
from mvrl.io.formats.table import FileTable
from mvrl.io.schema.spec import GRAPH_ROLES, Column, FileSchema, Schema, settle
from mvrl.io.spreadsheet import as_typed

_LISTED_IN_FULL = 30  # a table with more columns gets patterns


@dataclass(eq=False)
class Part:
    """`roles`, `kinds` and `marks` spell out the entry's patterns for each column that they settle."""

    key: str
    table: FileTable
    entry: FileSchema
    roles: dict[str, str] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)
    marks: dict[str, str] = field(default_factory=dict)
    optional: bool = False  # it may be no data at all, as a .txt file or a short sheet may
    alias: str = ""  # its name if the optional sheets beside it are left out
    is_upright: bool = False  # it was read with a row for each example

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def source(self) -> str:
        return self.table.source

    @property
    def id_columns(self) -> list[str]:
        return self.entry.id if isinstance(self.entry.id, list) else []

    @property
    def row_names(self) -> list[str]:
        """The ids, or else the positions."""
        return self.table.ids or list(map(str, range(len(self.table))))

    def having(self, *roles: str | None) -> list[str]:
        """The columns with one of these roles. None finds those that have none yet."""
        return [column for column in self.table.columns if self.roles.get(column) in roles]

    def assign(self, columns: Iterable[str], role: str) -> None:
        self.roles |= dict.fromkeys(columns, role)

    def find(self, names: Sequence[str]) -> list[str]:
        """The columns of these names, in any letter case, and perhaps after the table's name: rna:celltype."""
        prefix = re.compile(f"^{re.escape(self.name.removesuffix('/obs'))}:", re.IGNORECASE)
        own, spellings = self.table.position, self.table.spellings
        found = (
            name if name in own else spellings.get(folded(name), spellings.get(folded(prefix.sub("", name))))
            for name in names
        )
        return list(dict.fromkeys(name for name in found if name is not None))

    def read_entry(self) -> None:
        """A column's own line outranks the patterns, and an earlier pattern a later one. * alone comes last."""
        lines = self.entry.columns
        exact = match_names(lines, self.table.columns)
        if unknown := [name for name in lines if name not in exact and not re.search(r"[*?]", name)]:
            raise ValueError(
                f"The schema has the column {listed(unknown)} for {self.table.source}, whose columns are "
                f"{listed(self.table.columns, 12)}. Correct or delete that line."
            )
        patterns = sorted((name for name in reversed(lines) if name not in exact), key=lambda name: name != "*")
        for name in [*patterns, *exact]:
            columns = [exact[name]] if name in exact else matching([name], self.table.columns)
            for settled, value in zip((self.roles, self.kinds, self.marks), lines[name]):
                settled |= dict.fromkeys(columns, value) if value else {}
        self.assign(set(self.find(self.id_columns)) - set(self.having("group")), "id")

    def write_entry(self) -> None:
        """A line for each column, or in a wide table * for the commonest line and a pattern for each common prefix."""
        columns = [name for name in self.table.columns if self.roles[name] != "id" or not self.entry.id]
        lines = {name: Column(self.roles[name], self.kinds.get(name), self.marks.get(name)) for name in columns}
        counts = Counter(lines.values())
        is_listed = len(lines) <= _LISTED_IN_FULL and self.table.rows is not None and not self.having("graph")
        if lines and not is_listed and (len(counts) == 1 or len(lines) > _LISTED_IN_FULL):
            commonest = counts.most_common(1)[0][0]
            rest = {name: line for name, line in lines.items() if line != commonest}
            prefixes = Counter(re.split(r"(?<=.)\d|(?<=[_.: -])", name)[0] for name in rest)
            for prefix in (prefix for prefix, count in prefixes.most_common(20) if count > 5):
                covered = set(matching([f"{prefix}*"], lines))
                if len(said := {lines[name] for name in covered}) == 1:
                    rest = {name: line for name, line in rest.items() if name not in covered}
                    rest[f"{prefix}*"] = said.pop()
            lines = rest | {"*": commonest}
        self.entry.columns = lines

    def views(self) -> dict[str, list[str]]:
        """The columns of each view that it gives: all its features, unless its entry cuts them by patterns."""
        features = self.having("feature", *GRAPH_ROLES)
        cuts = {self.name: features} if self.entry.views is None else {}
        for name, patterns in (self.entry.views or {}).items():
            wildcards = [each for each in patterns if "*" in each or "?" in each]
            chosen = {*self.find(patterns), *matching(wildcards, features)}
            cuts[name] = [column for column in features if column in chosen]
        return {name: columns for name, columns in cuts.items() if columns}


def matching(patterns: Collection[str], names: Iterable[str]) -> list[str]:
    """The names that fit a pattern, in any letter case. * is any text, and ? any character."""
    if "*" in patterns or not patterns:
        return list(names) if patterns else []
    fits = re.compile("|".join(fnmatch.translate(folded(pattern).replace("[", "[[]")) for pattern in patterns)).match
    return [name for name in names if fits(folded(name))]


def called(parts: Iterable[Part], names: Sequence[str]) -> Part | None:
    """The part with the first of these names that any has. A file's ending may be given or not."""
    by_name = {name: part for part in reversed(list(parts)) for name in (part.key, part.name)}
    found = match_names([each for name in names for each in (name, stem_of(Path(name)))], by_name)
    return next((by_name[name] for name in found.values()), None)


def named_parts(parts: list[Part], schema: Schema, option: str) -> list[Part]:
    """The parts that an option names."""
    found = {name: called(parts, [name]) for name in schema.named(option)}
    if unknown := [name for name, part in found.items() if part is None]:
        tables = listed([part.name for part in parts], 20)
        raise ValueError(f"`{option}` names {listed(unknown)}, and the tables here are {tables}.")
    return list(filter(None, found.values()))


def first_cells(table: FileTable) -> list[str]:
    """What each row starts with: its first cell, or the next if that is empty."""
    first = table.text(table.columns[0])
    second = table.text(table.columns[1]) if "" in first and table.columns[1:] else first
    return [cell or other for cell, other in zip(first, second)]


def skip_rows(part: Part, notes: list[str]) -> None:
    table, entry = part.table, part.entry
    if table.typed is not None and table.columns and (entry.skip or entry.skip_lines):
        firsts, lines = first_cells(table), set(entry.skip_lines or [])
        skipped = set(matching(entry.skip or [], firsts))
        _leave_out(part, firsts, lambda row: firsts[row] in skipped or table.number_of(row) in lines, notes)


def transpose(part: Part) -> None:
    """The header gives the ids, and the column `feature_names` the new header."""
    table, heading = part.table, part.entry.feature_names
    has_header = table.typed is not None and are_names(table.columns)
    if heading is not None:
        heading = _column(part, heading, "feature_names")
        names = table.text(heading)
        if not names[0]:  # as a second row of headings has none
            line = settle(part.key, skip_lines=[table.number_of(0)])
            raise ValueError(f"{table.source}, row {table.number_of(0)} names no feature. {line}")
        table = table.select([column for column in table.columns if column != heading])
    if has_header and (repeated := [name for name in table.columns if f"{name} (2)" in table.position]):
        line = settle(part.key, skip=[f"{repeated[0]} (2)"])
        if not matching(part.entry.skip or [], [f"{repeated[0]} (2)"]):
            raise ValueError(f"{table.source} has two columns for the example {repeated[0]!r}. {line}")
    if not table.columns:
        raise ValueError(f"{table.source} has no column of an example. {settle(part.key, transposed=False)}")
    ids = list(map(as_typed, table.columns)) if has_header else None
    part.table = table.transposed(numbered_columns(len(table)) if heading is None else name_columns(names), ids)


def take_ids(part: Part, notes: list[str]) -> None:
    """From the columns `id`, or else those that the table has. Then `skip` and `id_pattern` apply to them."""
    table, entry = part.table, part.entry
    if isinstance(entry.id, list):
        columns = [table.text(_column(part, name, "id")) for name in entry.id]
        table = replace(table, ids=["/".join(cells) if all(cells) else "" for cells in zip(*columns)])
    if (ids := table.ids) is None or entry.id is False:
        part.table = replace(table, ids=None)
        return
    part.table = replace(table, ids=cut_ids(ids, entry.id_pattern))
    if entry.skip or entry.id_pattern:
        skipped, cut = set(matching(entry.skip or [], ids)), part.table.ids or []
        _leave_out(part, ids, lambda row: ids[row] in skipped or (bool(ids[row]) and not cut[row]), notes)


def cut_ids(names: list[str], pattern: str | None) -> list[str]:
    """The id in each name, or "" if the pattern does not fit it. An accent has two forms in Unicode, and gets one."""
    names = names if "".join(names).isascii() else [unicodedata.normalize("NFC", name) for name in names]
    if pattern is None:
        return names
    return [(found and found[1]) or "" for found in map(re.compile(pattern).fullmatch, names)]


def widen(part: Part, schema: Schema, notes: list[str]) -> list[Part]:
    """A part for each view of a long table. The part itself keeps the columns that have one value for each example."""
    table, long = part.table, part.entry.long
    assert isinstance(long, dict)
    columns = {role: _column(part, name, "long") for role, name in long.items()}
    (examples, ids), (features, names) = (_filled(table, columns[role]) for role in ("id", "feature"))
    views, view_names = _filled(table, columns["view"]) if "view" in columns else (0 * examples, [table.name])
    parts = []
    for view in sorted(view_names, key=natural_order):
        rows = np.flatnonzero(views == view_names.index(view))
        (down, own_ids), (across, own_names) = pd.factorize(examples[rows]), pd.factorize(features[rows])
        source = f"{table.source}, view {view!r}"
        require_at_most(len(own_ids) * len(own_names), MAX_CELLS, "cells", source)
        places = np.full((len(own_names), len(own_ids)), -1)
        places[across, down] = np.arange(len(rows))
        if len(twice := np.flatnonzero(places[across, down] != np.arange(len(rows)))):
            first, second = rows[twice[0]], rows[places[across[twice[0]], down[twice[0]]]]
            raise ValueError(
                f"{table.source} has two values of {names[features[first]]!r} for {ids[examples[first]]!r}, in rows "
                f"{table.number_of(first)} and {table.number_of(second)}. Keep one, or give each repeat an id of its "
                f"own. {settle(part.key, skip_lines=[table.number_of(second)])}"
            )
        cells = table.cells(rows, table.position[columns["value"]]).take(np.ma.masked_less(places.ravel(), 0))
        wide = FileTable.of_cells(view, source, [names[code] for code in own_names], cells.fill_null(""), table.decimal)
        wide = replace(wide, ids=[ids[code] for code in own_ids], folder=table.folder)
        parts.append(Part(key := f"{part.key}/{view}", wide, schema.entry(key)))
    constant, others = {}, [name for name in table.columns if name not in columns.values()]
    for name in others:
        cells = pd.Series(table.text(name))
        if (by_example := cells[cells != ""].groupby(examples[cells != ""])).nunique().max() == 1:
            constant[name] = by_example.first().reindex(range(len(ids)), fill_value="").tolist()
    if varying := [name for name in others if name not in constant]:
        notes.append(f"Left out the columns {listed(varying)} of {table.source}, which vary within an example.")
    rest = FileTable.of_text(table.name, table.source, constant, table.decimal)
    part.table = replace(rest, ids=ids, use="annotations")
    return parts


def _filled(table: FileTable, column: str) -> tuple[np.ndarray, list[str]]:
    """A column that may have no empty cell, as `FileTable.coded` gives it."""
    codes, names = table.coded(column)
    if "" in names:
        raise ValueError(f"{table.place(int((codes == names.index('')).argmax()), column)} is empty. Fill it in.")
    return codes, names


def _column(part: Part, name: str, field: str) -> str:
    if not (found := part.find([name])):
        columns = listed(part.table.columns, 12)
        raise ValueError(f"The schema's `{field}` for {part.source} is {name!r}, and its columns are {columns}.")
    return found[0]


def _leave_out(part: Part, names: list[str], is_skipped: Callable[[int], bool], notes: list[str]) -> None:
    table, skipped = part.table, np.array(list(map(is_skipped, range(len(names)))), bool)
    if skipped.all():
        raise ValueError(f"`skip` and `id_pattern` leave no row of {table.source}, which has {listed(names, 3)}.")
    if skipped.any():
        shown = listed([names[row] or f"row {table.number_of(row)}" for row in np.flatnonzero(skipped).tolist()])
        notes.append(f"Left out {shown} of {table.source}, as no examples.")
        part.table = table.take(np.flatnonzero(~skipped))
