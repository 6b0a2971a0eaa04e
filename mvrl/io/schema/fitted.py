"""What a fitted model adds to inference on new files: its schema, and the views and columns that it needs."""

import difflib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from mvrl.core.names import counted, folded, listed, match_names
from mvrl.data.raw import RawView, are_names, is_frame
from mvrl.io.formats import files as formats
from mvrl.io.formats.files import is_named, stem_of, suffix_of
from mvrl.io.schema.kinds import refuse_codes
from mvrl.io.schema.layout import Hint
from mvrl.io.schema.parts import Part, called
from mvrl.io.schema.roles import LABEL_NAMES
from mvrl.io.schema.sources import Folder
from mvrl.io.schema.spec import TARGET_ROLES, Schema
from mvrl.io.schema.values import plain_label


class NoFittedView(ValueError):
    """Nothing at the path has the name or the columns of a model's view."""


class FittedModel:
    """New files may be laid out in another way than the old, so the schema's fields count wherever they fit.

    Parameters
    ----------
    schema : dict, optional
        The model's `schema_`.
    views : dict
        For each view, the kind of each column that the model uses.
    inputs : dict
        For each view, all the columns that it had.

    Attributes
    ----------
    absent : dict
        For each view that lacks columns in the new files, these columns, each with its likely match or None.
    """

    def __init__(
        self, schema: Any, views: Mapping[str, Mapping[str, str]], inputs: Mapping[str, Sequence[str]]
    ) -> None:
        self.schema, self.inputs = Schema.load(schema), inputs
        self.views = {
            view: {name: kinds[name] for name in inputs[view] if name in kinds} for view, kinds in views.items()
        }
        self.widths = {view: len(inputs[view]) for view in views}
        self.entries = {folded(stem_of(Path(key))): entry for key, entry in self.schema.files.items()}
        self.roles = {name: column.role for entry in self.entries.values() for name, column in entry.columns.items()}
        self.features = {name for kinds in views.values() for name in kinds}
        self.id_columns = {
            name
            for entry in self.entries.values()
            if isinstance(entry.id, list) and len(entry.id) == 1
            for name in entry.id
            if name
        }
        self.no_ids = self.features | {name for name, role in self.roles.items() if role != "group"} - self.id_columns
        self.file_names = [*views, *self.entries]
        long = [name for entry in self.entries.values() if isinstance(entry.long, dict) for name in entry.long.values()]
        self._known = {folded(name) for name in [*self.features, *self.roles, *self.id_columns, *long] if name}
        self.absent: dict[str, dict[str, str | None]] = {}
        self._found: dict[str, dict[str, str]] = {}

    def hint(self, name: str) -> Hint | None:
        """The entry of the same name, or else that of the only table of features."""
        tables = [entry for own, entry in self.entries.items() if entry.header is not None and own not in LABEL_NAMES]
        entry = self.entries.get(folded(name)) or (
            tables[0] if len(tables) == 1 and folded(name) not in LABEL_NAMES else None
        )
        return None if entry is None else Hint(entry, self._known)

    def decimal(self, hint: Hint | None) -> str | None:
        marks = {entry.decimal for entry in self.entries.values()} - {None}
        return (hint and hint.entry.decimal) or self.schema.decimal or (marks.pop() if len(marks) == 1 else None)

    def choose_files(self, folder: Folder, aside: list[Path], schema: Schema, notes: list[str]) -> None:
        """Beside files that are named as views, only those that may hold other views, labels or groups are read."""
        tables = [
            name
            for name, entry in self.entries.items()
            if any(column.role in (*TARGET_ROLES, "group") for column in entry.columns.values())
        ]
        labels = [
            file
            for file in folder.files
            if is_named(file, [*tables, *LABEL_NAMES]) and not is_named(file, self.views) and len(folder.files) > 1
        ]
        named = [file for file in folder.files if is_named(file, self.views)]
        holders = (*formats.WORKBOOK_SUFFIXES, *formats.SINGLE_CELL_SUFFIXES) if len(named) < len(self.views) else ()
        wanted = [
            file
            for file in folder.files
            if not named
            or file in [*named, *aside, *labels]
            or suffix_of(file) in holders
            or is_named(file, self.entries)
        ]
        if unused := [file.name for file in folder.files if file not in wanted]:
            notes.append(f"Left out {listed(unused)}, which the model does not use.")
        folder.files = [file for file in wanted if schema.labels is not False or file not in labels]

    def shape(self, part: Part, hint: Hint | None) -> None:
        """Fill in how a table is turned into examples, as far as the model's features and its schema tell."""
        table, entry = part.table, part.entry
        if table.typed is None or table.ids is not None or not len(table):
            return
        heading = next(iter(part.find([hint.entry.feature_names or ""]) if hint else []), table.columns[0])
        n_across, n_down = (len(self.features.intersection(names)) for names in (table.columns, table.text(heading)))
        if entry.transposed is None and 2 * max(n_across, n_down) > min(
            len(self.features), len(table), len(table.columns)
        ):
            entry.transposed = n_down > n_across and len(set(table.text(heading))) > len(table) / 2
        if not hint:
            return
        old, ids = hint.entry, part.find(hint.entry.id) if isinstance(hint.entry.id, list) else []
        if isinstance(old.long, dict) and len(part.find(list(old.long.values()))) == len(old.long):
            entry.long, entry.transposed = entry.long or old.long, None
        if entry.transposed is None and old.transposed and not old.feature_names and not entry.header:
            entry.transposed = True
        entry.id = entry.id or (ids if len(ids) > 1 else None)
        names = table.columns if entry.transposed else table.text(ids[0]) if ids else []
        if old.id_pattern and any(map(re.compile(old.id_pattern).fullmatch, names)):
            entry.id_pattern = entry.id_pattern or old.id_pattern
        entry.skip = [*(entry.skip or []), *(old.skip or [])]
        # A line that was skipped by its number may now hold an example.
        blank = [table.number_of(row) for row, values in enumerate(table.values[:50]) if np.isnan(values).all()]
        no_data = [number for number in old.skip_lines or [] if number in blank and n_across + n_down]
        entry.skip_lines = [*(entry.skip_lines or []), *no_data] or None

    def assign_roles(self, parts: list[Part], schema: Schema, notes: list[str]) -> None:
        """The model's columns are the features. Labels and groups are looked for under their fitted names."""
        matched = self._match_views(parts)
        if not matched:
            raise NoFittedView(
                f"The new files have none of the model's views, {listed(list(self.views), 20)}: they have "
                f"{listed([part.table.name for part in parts])}. Name the files and their columns as they were in "
                "fitting."
            )
        for part in parts:
            part.entry.views = {}
        for view, part in matched.items():
            found = self._found[view] = self._match_columns(view, part, notes)
            part.assign(found.values(), "feature")
            part.kinds |= {own: self.views[view][name] for name, own in found.items()}
            part.entry.views = {**(part.entry.views or {}), view: list(found.values())}
            if schema.missing != []:
                refuse_codes(part, [own for own in found.values() if part.kinds[own] == "number"], schema)
        notes += [
            f"The view {view!r} is missing. Predictions come from the other views."
            for view in self.views
            if view not in matched
        ]
        schema.views = [view for view in self.views if view in matched]
        for option, roles in {"labels": TARGET_ROLES, "groups": ("group",)}.items():
            names = self.schema.named(option) or [
                name for role in roles for name, own in self.roles.items() if own == role
            ]
            tables = [
                name
                for name, entry in self.entries.items()
                if any(column.role in roles for column in entry.columns.values())
            ]
            if (
                getattr(schema, option) is None
                and 0 < len(names) <= 2
                and any(len(part.find(names)) == len(names) for part in parts)
            ):
                setattr(schema, option, names)
            elif (
                getattr(schema, option) is None
                and (table := called([part for part in parts if part not in matched.values()], tables))
                and option == "labels"
            ):
                schema.labels = [table.table.name]
        known = set(map(folded, [*self.schema.named("event", "censored"), *schema.named("unlabelled"), "", "na"]))
        events = [part.table.text(name) for part in parts for name in part.find(schema.named("labels")[1:])]
        if schema.event is None and events and {plain_label(folded(cell)) for cell in events[0]} <= known:
            schema.event, schema.censored = self.schema.event, self.schema.censored

    def conform(self, name: str, view: RawView) -> RawView:
        """The view under the fitted names, with an empty column for each that it lacks."""
        fitted, names = self.views[name], {own: column for column, own in self._found[name].items()}
        columns = [names[own] for own in view.columns]
        kinds = {column: kind for column, kind in fitted.items() if kind != "number"}
        if is_frame(view.values) or kinds:
            frame = view.values if is_frame(view.values) else pd.DataFrame(view.values)
            return RawView.of(frame.set_axis(columns, axis=1).reindex(columns=list(fitted)), kinds=kinds, counts=False)
        place, values = {column: at for at, column in enumerate(columns)}, view.values
        if len(columns) < len(fitted):
            gap = sp.csr_array((len(view), 1)) if sp.issparse(values) else np.full((len(view), 1), np.nan)
            values = sp.hstack([values, gap], format="csr") if sp.issparse(values) else np.hstack([values, gap])
        order = [place.get(column, len(columns)) for column in fitted]
        return RawView.of(values if columns == list(fitted) else values[:, order], list(fitted), counts=False)

    def _match_views(self, parts: list[Part]) -> dict[str, Part]:
        """For each view, the part of its name, or else the one that best has its columns."""
        parts = [part for part in parts if part.table.use != "annotations"]
        matched = {view: part for view in self.views if (part := called(parts, [view]))}
        by_name = dict(matched)
        for view, columns in self.views.items():
            # Views may have columns of one name, such as pc1 or 0, and then the names do not say whose a table is.
            rivals = [
                other for other in self.views if other != view and (other not in by_name or by_name[other].table.typed)
            ]
            shared = {name for other in rivals for name in self.views[other]}
            own = (
                [name for name in columns if name not in shared] if are_names(self.inputs[view]) or not by_name else []
            )
            free = [
                part
                for part in parts
                if not any(part is by_name[other] and self.views[other] == columns for other in by_name)
            ]
            holders = [part for part in free if 2 * len(match_names(own, part.table.columns)) > len(columns)]
            if len(holders) > 1 and not any(
                part.table.typed for part in holders
            ):  # a matrix, and its part of one feature type
                holders = [
                    min(holders, key=lambda part: len(set(part.table.columns).symmetric_difference(self.inputs[view])))
                ]
            if view not in matched and len(holders) == 1:
                matched[view] = holders[0]
        return matched

    def _match_columns(self, view: str, part: Part, notes: list[str]) -> dict[str, str]:
        fitted, table, columns = self.views[view], part.table, part.having(None, "feature")
        if not (are_names(table.columns) and are_names(self.inputs[view])):
            for own in (columns, [name for name in columns if name not in self.roles]):
                for names in (self.inputs[view], list(fitted)):
                    if len(own) == len(names):
                        return {name: found for name, found in zip(names, own) if name in fitted}
            raise ValueError(
                f"{table.source} has {counted(len(columns), 'column')}, and the view {view!r} had "
                f"{self.widths[view]:,} in fitting. Without names, columns must be the same and in the same order."
            )
        found = match_names(fitted, columns)
        expected = set(
            map(
                folded,
                [
                    *LABEL_NAMES,
                    *self.roles,
                    *self.schema.named("labels", "groups"),
                    *(name for names in self.inputs.values() for name in names),
                ],
            )
        )
        if (extra := [name for name in columns if folded(name) not in expected and name]) and self.roles.get(
            "*"
        ) != "ignore":
            notes.append(f"Left out the columns {listed(extra)} of {table.source}, which the model does not know.")
        if missing := [name for name in fitted if name not in found]:
            is_swap = len(missing) == len(extra) == 1
            self.absent[view] = {
                name: next(iter(difflib.get_close_matches(name, extra[:2000], 1, 0.0 if is_swap else 0.4)), None)
                if at < 50
                else None
                for at, name in enumerate(missing)
            }
            problem = f"{table.source} lacks {counted(len(missing), 'column')} of the view {view!r}: {listed(missing)}."
            if 2 * len(missing) > len(fitted):
                raise ValueError(
                    f"{problem}{likely_matches(self.absent[view])} Name the columns as they were in fitting, or leave "
                    "the whole view out."
                )
            notes.append(f"{problem} Missing columns are imputed, which costs accuracy.")
        return found


def likely_matches(absent: Mapping[str, str | None]) -> str:
    return "".join([f" Is {name!r} now called {match!r}?" for name, match in absent.items() if match][:3])
