"""Inferring that a table has a row for each measurement, and which columns hold its example, feature and value."""

import re
from collections.abc import Collection
from itertools import permutations

import numpy as np

from mvrl.core.names import folded, listed, match_names
from mvrl.io.schema.keys import ID_LIKE, UNNAMED, IdKey, keys_of, link
from mvrl.io.schema.parts import Part, coded
from mvrl.io.schema.roles import LABEL_NAMES, SUBJECT
from mvrl.io.schema.spec import settle

_MOST_COLUMNS, _MOST_VALUES, _MOST_VIEWS = 40, 8, 10
_OCCASION = re.compile(
    r".*(visit|time|day|week|month|year|date|session|wave|trial|rep(licate|eat)?\b|condition).*", re.I
)


def infer_long(part: Part, others: list[Part], targets: Collection[str]) -> None:
    """Fill in `long` where one reading fits. Repeated measures look alike, and stay as they are."""
    table = part.table
    if (
        part.entry.long is not None
        or part.entry.columns
        or (table.rows is None and table.ids is not None)
        or table.typed is None
    ):
        return
    if not 3 <= len(table.columns) <= _MOST_COLUMNS or folded(table.name) in LABEL_NAMES:
        return
    usual = match_names(("feature", "value", "view"), table.columns)
    if usual.keys() >= {"feature", "value"} and (sample := part.find(["sample", "sample_id", "id"])):
        part.entry.long = {"id": sample[0]} | usual
    elif len(table) >= 6 and (readings := _readings(part, others, part.find([*targets, *LABEL_NAMES]))):
        if len(readings) > 1:
            role = next(role for role in ("id", "value", "feature") if len({each[role] for each in readings}) > 1)
            raise ValueError(
                f"{table.source} has a row for each measurement, and any of "
                f"{listed([*dict.fromkeys(each[role] for each in readings)])} could hold the {role}. Name the columns, "
                f"or give `long: false`. {settle(part.key, long=readings[-1])}"
            )
        part.entry.long = readings[0]


def _readings(part: Part, others: list[Part], targets: list[str]) -> list[dict[str, str]]:
    table, n_rows = part.table, len(part.table)
    top = table.values[:2000]
    has_fractions = dict(zip(table.columns, (top != np.round(top)).any(axis=0, where=~np.isnan(top))))
    own_keys = [key for key in keys_of(part) if key.columns and key.rank >= 2 and key.is_unique]
    if sum(has_fractions.values()) > _MOST_VALUES or any(key.rank >= 4 for key in own_keys):
        return []
    columns = {name: coded(table, name) for name in table.columns if not UNNAMED.fullmatch(name.lower())}
    levels = {name: len(names) for name, (_, names) in columns.items()}
    numeric = {name for name in columns if 2 * np.isnan(table.numbers(name)).sum() < n_rows}
    repeating = [
        name
        for name in columns
        if 2 <= levels[name] <= n_rows / 1.5 and "" not in columns[name][1] and name not in targets
    ]

    def n_pairs(*names: str) -> int:
        return len(
            np.unique(np.ravel_multi_index([columns[name][0] for name in names], [levels[name] for name in names]))
        )

    def follows(name: str, key: str) -> bool:
        return n_pairs(name, key) <= levels[key] + ("" in columns[name][1]) * levels[key] * (
            name not in numeric or name in targets
        )

    theirs = [key for other in others for key in keys_of(other) if key.rank >= 2]
    if any(link(known, key) for key in own_keys for known in theirs):
        return []  # its rows are examples already
    is_free = all(len(other.table) != n_rows for other in others) and bool(others)  # it cannot be joined by position
    scored = []
    for example, feature in permutations(repeating, 2):
        if has_fractions[example] or (feature in numeric and 2 * n_rows < levels[example] * levels[feature]):
            continue
        rest = [
            name
            for name in repeating
            if name not in (example, feature) and name not in numeric and levels[name] <= _MOST_VIEWS
        ]
        if n_pairs(example, feature) >= 0.9 * n_rows:
            views = [name for name in rest if follows(name, feature) and levels[name] < levels[feature]]
        elif not (
            views := [
                name for name in rest if levels[name] <= levels[feature] and n_pairs(example, feature, name) == n_rows
            ][:1]
        ):
            continue
        varying = [
            name
            for name in columns
            if name not in (example, feature, *views) and not follows(name, example) and not follows(name, feature)
        ]
        values = [
            name
            for name in varying
            if name in numeric and not IdKey(part, [name], table.text(name, slice(100))).counts_rows
        ] or varying
        own = IdKey(part, [example], columns[example][1])
        evidence = 2 * any(link(known, own) or link(own, known) for known in theirs)
        evidence += bool(ID_LIKE.fullmatch(example) or SUBJECT.fullmatch(example)) + 2 * any(
            follows(name, example) for name in targets
        )
        is_plain = len(values) == 1 and feature not in numeric and not _OCCASION.fullmatch(feature)
        if (
            values
            and not set(targets) & set(varying)
            and (is_plain or (is_free and evidence >= 2 and not _OCCASION.fullmatch(feature)))
            and (evidence or len(columns) == 3)
        ):
            # Of columns that say the same, the example's name and the feature's own name are preferred to codes.
            score = (
                evidence,
                example not in numeric,
                feature not in numeric,
                not ID_LIKE.fullmatch(feature),
                len(varying) * -1,
            )
            view = {"view": views[0]} if len(views) == 1 else {}
            scored += [(score, {"id": example, "feature": feature, "value": value} | view) for value in values]
    best = max((score for score, _ in scored), default=None)
    distinct = {
        (levels[each["id"]], levels[each["feature"]], each["value"], each["id"] if not best[0] else ""): each
        for score, each in reversed(scored)
        if best and score == best
    }
    return list(reversed(distinct.values()))
