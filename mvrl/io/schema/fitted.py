"""What a fitted model adds to inference on new files: its schema, and the views and columns that it needs."""

import difflib
import re
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from mvrl.core.names import counted, folded, listed, match_names
from mvrl.data.raw import RawView, are_names, is_frame
from mvrl.io.formats.files import SINGLE_CELL_SUFFIXES, WORKBOOK_SUFFIXES, is_named, stem_of, suffix_of
from mvrl.io.schema.kinds import refuse_codes
from mvrl.io.schema.layout import Hint
from mvrl.io.schema.parts import Part, called
from mvrl.io.schema.roles import LABEL_NAMES
from mvrl.io.schema.sources import Folder
from mvrl.io.schema.spec import ROLES, TARGET_ROLES, FileSchema, Schema
from mvrl.io.schema.values import folded_label

Absent = dict[str, dict[str, str | None]]  # for each view, the fitted columns that it lacks, with their likely matches


class NoFittedView(ValueError):
    """Nothing at the path has the name or the columns of a model's view."""


class FittedModel:
    """New files may be laid out in another way than the old, so the schema's fields count wherever they fit.

    With no arguments it knows nothing, and changes nothing.

    Parameters
    ----------
    schema : dict, optional
        The model's `schema_`.
    views : dict, optional
        For each view, the kind of each column that the model uses.
    inputs : dict, optional
        For each view, all the columns that it had.
    """

    def __init__(self, schema: Any = None, views: Any = None, inputs: dict[str, list[str]] | None = None) -> None:
        self.schema, self.inputs = Schema.load(schema), inputs or {}
        self.views: dict[str, dict[str, str]] = views or {}
        self.widths = {view: len(self.inputs[view]) for view in self.views}
        self.entries = {folded(stem_of(Path(key))): entry for key, entry in self.schema.files.items()}
        self.file_names = [*self.views, *self.entries]
        self.features = {name for kinds in self.views.values() for name in kinds}
        ids = [entry.id for entry in self.entries.values() if isinstance(entry.id, list) and len(entry.id) == 1]
        self.id_columns = {name for (name,) in ids if name}
        self.no_ids = (self.features | {*self._columns(*ROLES)} - {*self._columns("group")}) - self.id_columns
        long = [name for entry in self.entries.values() if isinstance(entry.long, dict) for name in entry.long.values()]
        others = [*self._columns(*ROLES), *self.schema.named("labels", "groups"), *self.id_columns, *long]
        self.known = {folded(name) for names in [*self.inputs.values(), others] for name in names if name}
        self.absent: Absent = {}
        self._found: dict[str, dict[str, str]] = {}

    def hint(self, name: str) -> Hint | None:
        """The entry of the same name, or else that of the only table of features."""
        tables = [entry for own, entry in self.entries.items() if entry.header is not None and own not in LABEL_NAMES]
        only = tables[0] if len(tables) == 1 and folded(name) not in LABEL_NAMES else None
        return Hint(entry, self.known) if (entry := self.entries.get(folded(name), only)) else None

    def decimal(self, part: Part) -> str | None:
        """The mark of the table of the same name, or else the one that all had."""
        marks, hint = {entry.decimal for entry in self.entries.values()} - {None}, self.hint(part.name)
        return (hint and hint.entry.decimal) or self.schema.decimal or (marks.pop() if len(marks) == 1 else None)

    def choose_files(self, folder: Folder, schema: Schema, notes: list[str]) -> None:
        """Beside files that are named as views, only those that may hold other views, labels or groups are read."""
        named = [file for file in folder.files if is_named(file, self.views)]
        holders = (*WORKBOOK_SUFFIXES, *SINGLE_CELL_SUFFIXES) if len(named) < len(self.views) else ()
        expected = [*self.file_names, *LABEL_NAMES, *schema.named("labels", "groups")]
        others = [file for file in folder.files if not is_named(file, expected) and suffix_of(file) not in holders]
        if unused := others + folder.texts if named else []:
            notes.append(f"Left out {listed([file.name for file in unused])}, which the model does not use.")
        if self.views and schema.labels is False and len(folder.files) > 1:
            unused += [file for file in folder.files if is_named(file, LABEL_NAMES) and file not in named]
        for file in unused:
            schema.ignore(folder.key(file))

    def shape(self, part: Part, schema: Schema) -> None:
        """Fill in how a table is turned into examples, as far as the model's features and its schema tell."""
        table, entry, hint = part.table, part.entry, self.hint(part.name)
        if any(kind == "graph" for view in self.views if called([part], [view]) for kind in self.views[view].values()):
            schema.graphs, entry.directed = [*schema.named("graphs"), part.name], hint.entry.directed if hint else None
            return
        if not self.views or table.typed is None or table.ids is not None or not len(table):
            return
        old = hint.entry if hint else FileSchema()
        firsts = table.text([*part.find([old.feature_names or ""]), *table.columns][0])
        n_across, n_down = len(self.features.intersection(table.columns)), len(self.features.intersection(firsts))
        if isinstance(old.long, dict) and len(part.find(list(old.long.values()))) == len(old.long):
            entry.long = entry.long or old.long
        elif entry.transposed is None and 2 * max(n_across, n_down) > min(len(self.features), *table.values.shape):
            entry.transposed = n_down > n_across and 2 * len(set(firsts)) > len(table)
        elif entry.transposed is None and not entry.header:
            entry.transposed = old.transposed
        ids = part.find(old.id if isinstance(old.id, list) else [])
        entry.id = entry.id or (ids if len(ids) > 1 else None)
        names = table.columns if entry.transposed else table.text(ids[0]) if ids else []
        if old.id_pattern and any(map(re.compile(old.id_pattern).fullmatch, names)):
            entry.id_pattern = entry.id_pattern or old.id_pattern
        # A line that was skipped by its number may now hold an example.
        blank = {table.number_of(row) for row, values in enumerate(table.values[:50]) if np.isnan(values).all()}
        entry.skip_lines = [*(entry.skip_lines or []), *blank.intersection(old.skip_lines or [])] or None
        entry.skip = [*(entry.skip or []), *(old.skip or [])]

    def assign_roles(self, parts: list[Part], schema: Schema, notes: list[str]) -> None:
        """The model's columns are the features, and no others."""
        if not self.views:
            return
        if not (matched := self._match_views([part for part in parts if part.table.use != "annotations"])):
            raise NoFittedView(
                f"The new files have none of the model's views, {listed(list(self.views), 20)}: they have "
                f"{listed([part.name for part in parts])}. Name the files and their columns as they were in fitting."
            )
        cuts: dict[Part, dict[str, list[str]]] = {part: {} for part in parts}
        for view, part in matched.items():
            if "graph" in self.views[view].values():
                cuts[part][view] = ["*"]
                continue
            found = self._found[view] = self._match_columns(view, part, notes)
            part.kinds |= {own: self.views[view][name] for name, own in found.items()}
            part.assign(found.values(), "feature")
            cuts[part][view] = list(found.values())
            refuse_codes(part, [own for own in found.values() if part.kinds[own] == "number"], schema)
        for part, cut in cuts.items():
            part.entry.views = cut
        schema.views = [view for view in self.views if view in matched]
        for view in (view for view in self.views if view not in matched):
            notes.append(f"The view {view!r} is missing. Predictions come from the other views.")
        self._name_targets(parts, schema)

    def conform(self, name: str, view: RawView) -> RawView:
        """The view under the fitted names, with an empty column for each that it lacks."""
        if not self.views:
            return view
        fitted, names = self.views[name], {own: column for column, own in self._found[name].items()}
        columns, values = [names[own] for own in view.columns], view.values
        if (kinds := {column: kind for column, kind in fitted.items() if kind != "number"}) or is_frame(values):
            frame = pd.DataFrame(values).set_axis(columns, axis=1).reindex(columns=list(fitted))
            return RawView.of(frame, kinds=kinds, counts=False)
        if columns != list(fitted):
            place, gap = {column: at for at, column in enumerate(columns)}, np.full((len(view), 1), np.nan)
            values = sp.hstack([values, np.nan_to_num(gap)], "csr") if sp.issparse(values) else np.hstack([values, gap])
            values = values[:, [place.get(column, len(columns)) for column in fitted]]
        return RawView.of(values, list(fitted), counts=False)

    def _columns(self, *roles: str) -> list[str]:
        return list(dict.fromkeys(name for entry in self.entries.values() for name in entry.having(*roles)))

    def _name_targets(self, parts: list[Part], schema: Schema) -> None:
        """Labels and groups go by their fitted names where the files have them, and so does the event."""
        for option, roles in {"labels": TARGET_ROLES, "groups": ("group",)}.items():
            names = self.schema.named(option) or self._columns(*roles)
            are_there = any(0 < len(part.find(names)) == len(names) <= 2 for part in parts)
            if getattr(schema, option) is None and are_there:
                setattr(schema, option, names)
        tables = [name for name, entry in self.entries.items() if entry.having(*TARGET_ROLES)]
        if schema.labels is None and (table := called([part for part in parts if not part.entry.views], tables)):
            schema.labels = [table.name]
        known = set(map(folded, [*self.schema.named("event", "censored"), *schema.named("unlabelled"), "", "na"]))
        columns = [part.table.text(name) for part in parts for name in part.find(schema.named("labels")[1:])]
        if schema.event is None and columns and known.issuperset(map(folded_label, columns[0])):
            schema.event, schema.censored = self.schema.event, self.schema.censored

    def _match_views(self, parts: list[Part]) -> dict[str, Part]:
        """For each view, the part of its name, or else the one that has its columns."""
        by_name = {view: part for view in self.views if (part := called(parts, [view]))}
        others = {view: self._holders(view, parts, by_name) for view in self.views if view not in by_name}
        return by_name | {view: holders[0] for view, holders in others.items() if len(holders) == 1}

    def _holders(self, view: str, parts: list[Part], by_name: dict[str, Part]) -> list[Part]:
        columns, inputs = self.views[view], self.inputs[view]
        # Views may have columns of one name, such as pc1 or 0, and then the names do not say whose a table is.
        matrices = [other for other, part in by_name.items() if not part.table.typed]
        shared = {name for other in self.views if other not in (view, *matrices) for name in self.views[other]}
        own = [name for name in columns if name not in shared] if are_names(inputs) or not by_name else []
        taken = [part for other, part in by_name.items() if self.views[other] == columns]
        holders = [part for part in parts if part not in taken and 2 * len(part.find(own)) > len(columns)]
        if holders and not any(part.table.typed for part in holders):  # a matrix, and its part of one feature type
            return [min(holders, key=lambda part: len(set(part.table.columns).symmetric_difference(inputs)))]
        is_renamed = len(parts) == 1 and not by_name and len(own) <= 10 and any(self._matches(own, parts[0]).values())
        return holders or (parts if is_renamed else [])

    def _match_columns(self, view: str, part: Part, notes: list[str]) -> dict[str, str]:
        fitted, columns = self.views[view], part.having(None, "feature")
        if not (are_names(part.table.columns) and are_names(self.inputs[view])):
            others, inputs = set(self._columns(*ROLES)), self.inputs[view]
            unexplained, used = [name for name in columns if name not in others], [*filter(fitted.get, inputs)]
            for own, names in product([columns, unexplained], [inputs, used]):
                if len(own) == len(names):
                    return {name: found for name, found in zip(names, own) if name in fitted}
            raise ValueError(
                f"{part.source} has {counted(len(columns), 'column')}, and the view {view!r} had "
                f"{self.widths[view]:,} in fitting. Without names, columns must be the same and in the same order."
            )
        found = match_names(fitted, columns)
        if (extra := self._unknown(part)) and "*" not in self._columns("ignore"):
            notes.append(f"Left out the columns {listed(extra)} of {part.source}, which the model does not know.")
        if missing := [name for name in fitted if name not in found]:
            is_swap = len(missing) == len(extra) == 1
            self.absent[view] = dict.fromkeys(missing) | self._matches(missing[:50], part, is_swap)
            problem = f"{part.source} lacks {counted(len(missing), 'column')} of the view {view!r}: {listed(missing)}."
            if 2 * len(missing) > len(fitted):
                advice = "Name the columns as they were in fitting, or leave the whole view out."
                raise ValueError(f"{problem}{likely_matches(self.absent[view])} {advice}")
            notes.append(f"{problem} Missing columns are imputed, which costs accuracy.")
        return found

    def _unknown(self, part: Part) -> list[str]:
        columns = part.having(None, "feature")
        return [name for name in columns if name and (own := folded(name)) not in self.known and own not in LABEL_NAMES]

    def _matches(self, missing: list[str], part: Part, is_swap: bool = False) -> dict[str, str | None]:
        """For each missing column, an unknown one whose name is like it or holds it. In a swap, any will do."""
        unknown = {folded(name): name for name in self._unknown(part)[:2000]}

        def likely(name: str) -> str | None:
            holders = [own for own in unknown if name in re.split(r"[\W_]", own)]
            found = difflib.get_close_matches(name, unknown, 1, 0 if is_swap else 0.6) or holders
            return unknown[found[0]] if found else None

        return {name: likely(folded(name)) for name in missing}


def likely_matches(absent: Mapping[str, str | None]) -> str:
    return "".join([f" Is {name!r} now called {match!r}?" for name, match in absent.items() if match][:3])
