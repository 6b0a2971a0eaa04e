"""Inferring that a table has a row for each measurement, and which columns hold its example, feature and value."""

from collections.abc import Collection
from functools import cache
from itertools import permutations

import numpy as np

from mvrl.core.names import folded, listed, match_names
from mvrl.io.schema.keys import ID_LIKE, UNNAMED, IdKey, keys_of, link
from mvrl.io.schema.parts import Part
from mvrl.io.schema.roles import LABEL_NAMES
from mvrl.io.schema.spec import settle
from mvrl.io.schema.subjects import OCCASION, SUBJECT

_MOST_COLUMNS, _MOST_VALUES, _MOST_VIEWS = 40, 8, 10


def infer_long(part: Part, parts: list[Part], labels: Collection[str]) -> None:
    """Fill in `long` where one reading fits. Repeated measures look alike, and stay as they are."""
    table, entry = part.table, part.entry
    is_open = entry.long is None and not entry.columns and table.typed is not None and table.ids is None
    if not is_open or not 3 <= len(table.columns) <= _MOST_COLUMNS or folded(table.name) in LABEL_NAMES:
        return
    usual = match_names(("feature", "value", "view"), table.columns)
    if usual.keys() >= {"feature", "value"} and (sample := part.find(["sample", "sample_id", "id"])):
        entry.long = {"id": sample[0]} | usual
        return
    own = [key for key in keys_of(part) if key.columns and key.is_unique and key.rank >= 2]
    if len(table) < 6 or (table.n_distinct < 0).sum() > _MOST_VALUES or any(key.rank >= 4 for key in own):
        return
    others = [other for other in parts if other is not part and not other.is_upright]
    known = [key for other in others for key in keys_of(other) if key.rank >= 2]
    if any(link(theirs, key) for key in own for theirs in known):
        return  # its rows are examples already
    must_widen = bool(others) and all(len(other.table) != len(table) for other in others)
    columns = _Columns(part, part.find([*labels, *LABEL_NAMES]))
    if len(columns.repeating) > 1:  # another long table names the same examples in a column that repeats
        narrow = [other for other in others if len(other.table.columns) <= _MOST_COLUMNS and not keys_of(other)[1:]]
        known += [IdKey(each, [name], each.table.coded(name)[1]) for each in narrow for name in each.table.worded]
    readings = columns.readings(known, must_widen)
    for role in ("id", "value", "feature"):
        if len(names := list(dict.fromkeys(reading[role] for reading in readings))) > 1:
            raise ValueError(
                f"{table.source} has a row for each measurement, and any of {listed(names)} could hold the {role}. "
                "Name the columns, or give `long: false`. "
                f"{settle(part.key, long=readings[-1 if role == 'value' else 0])}"
            )
    entry.long = readings[0] if readings else None


class _Columns:
    """A narrow table's columns as codes, and how they depend on each other."""

    def __init__(self, part: Part, labels: list[str]) -> None:
        self.part, self.labels, table = part, labels, part.table
        self.coded = {name: table.coded(name) for name in table.columns if not UNNAMED.fullmatch(name)}
        self.numeric = {name for name in self.coded if np.isnan(table.numbers(name)).mean() < 0.5}
        self.count = cache(self._count)
        filled = [name for name, (_, cells) in self.coded.items() if "" not in cells and name not in labels]
        self.repeating = [name for name in filled if 2 <= self.count(name) <= len(table) / 1.5]

    def _count(self, *names: str) -> int:
        """How many different combinations of cells these columns have."""
        codes, cells = zip(*map(self.coded.__getitem__, names))
        return len(np.unique(np.ravel_multi_index(codes, list(map(len, cells)))))

    def follows(self, name: str, key: str) -> bool:
        """Whether a column has one value for each of `key`'s, apart from gaps in a column of words or labels."""
        has_gaps = "" in self.coded[name][1] and (name not in self.numeric or name in self.labels)
        return self.count(name, key) <= self.count(key) * (1 + has_gaps)

    def readings(self, known: list[IdKey], must_widen: bool) -> list[dict[str, str]]:
        """Those with the most evidence. Of columns that say the same, the first in words is taken, and no code."""
        scored = []
        for example, feature in permutations(self.repeating, 2):
            if (views := self._views(example, feature)) is None or OCCASION.search(feature):
                continue
            others = [name for name in self.coded if name not in (example, feature, *views)]
            varying = [name for name in others if not (self.follows(name, example) or self.follows(name, feature))]
            values = [name for name in varying if name in self.numeric and not self._key(name).counts_rows] or varying
            evidence = self._evidence(example, known)
            filled = self.count(example, feature) / self.count(example) / self.count(feature)
            is_grid = filled >= 0.3 if evidence else filled >= 0.9 and len(self.coded) == 3
            is_single = self.count(example, feature, *views) == len(self.part.table)
            is_plain = is_grid and is_single and len(values) == 1 and feature not in self.numeric
            if (is_plain or (must_widen and evidence >= 2)) and set(self.labels).isdisjoint(varying):
                in_words = (example not in self.numeric, feature not in self.numeric)
                score = (evidence, in_words, not ID_LIKE.fullmatch(feature))
                view = {"view": views[0]} if len(views) == 1 else {}
                scored += [(score, {"id": example, "feature": feature, "value": value} | view) for value in values]
        best, readings = max((score for score, _ in scored), default=None), list[dict[str, str]]()
        for reading in (reading for score, reading in scored if score == best):
            if not any(self._are_same(reading, other) for other in readings):
                readings.append(reading)
        return readings

    def _views(self, example: str, feature: str) -> list[str] | None:
        """The columns that could name views, or None if an example has several rows for most features."""
        n_rows, n_features = len(self.part.table), self.count(feature)
        is_measured = self.part.table.n_distinct[self.part.table.position[example]] < 0
        if is_measured or (feature in self.numeric and 2 * n_rows < self.count(example) * n_features):
            return None
        few = [name for name in self.repeating if self.count(name) <= min(_MOST_VIEWS, n_features)]
        few = [name for name in few if name not in (example, feature, *self.numeric)]
        if self.count(example, feature) >= 0.9 * n_rows:
            return [name for name in few if self.follows(name, feature) and self.count(name) < n_features]
        return [name for name in few if self.count(example, feature, name) == n_rows][:1] or None

    def _evidence(self, example: str, known: list[IdKey]) -> int:
        """That a column names the examples: other files have its ids, the labels follow it, or it is so named."""
        own = self._key(example)
        is_known = any(link(theirs, own) or link(own, theirs) for theirs in known)
        is_labelled = any(self.follows(name, example) for name in self.labels)
        return 2 * is_known + 2 * is_labelled + bool(ID_LIKE.fullmatch(example) or SUBJECT.fullmatch(example))

    def _key(self, name: str) -> IdKey:
        return IdKey(self.part, [name], self.coded[name][1])

    def _are_same(self, one: dict[str, str], other: dict[str, str]) -> bool:
        pairs = [(one[role], other[role]) for role in ("id", "feature")]
        are_tied = all(self.follows(ours, theirs) and self.follows(theirs, ours) for ours, theirs in pairs)
        return one["value"] == other["value"] and are_tied
