"""Inferring each table's ids and orientation: the keys that match across files, or else those that it declares."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product, starmap

from mvrl.core.names import folded, listed
from mvrl.io.formats.numerals import is_missing, is_number
from mvrl.io.schema.keys import ID_LIKE, UNNAMED, IdKey, keys_of, link, loose, resemble
from mvrl.io.schema.layout import form_of
from mvrl.io.schema.parts import Part, coded, cut_ids, matching
from mvrl.io.schema.roles import LABEL_NAMES, SUBJECT
from mvrl.io.schema.spec import settle

Matcher = Callable[[IdKey, IdKey], IdKey | None]

_ANNOTATION = re.compile(
    r"(.*[ _.-])?(chr(om(osome)?)?|start|end|stop|strand|length|pos(ition)?|m/?z|rt|mass|mean|average|sd"
    r"|total|description|(gene|entrez|entrezgene|tax)[ _.-]?(id)?)",
    re.IGNORECASE,
)


@dataclass
class Join:
    """One way to join tables: a key of each. It is `exact` unless some only resemble each other."""

    keys: dict[Part, IdKey]
    exact: bool = True

    @property
    def grade(self) -> float:
        """Names outrank numbers, then come names that nearly match, and last of all saved row numbers."""
        weakest = sorted(key.rank for key in self.keys.values())[-2]
        return 1.5 if not self.exact else 3 if weakest > 2.5 else 2 if weakest >= 2 else 1

    @property
    def strength(self) -> float:
        keys = self.keys.values()
        n_titles, n_cut = (
            len({folded(key.title) for key in keys}),
            sum(bool(key.pattern or key.problem) for key in keys),
        )
        return sum(key.rank + 0.01 * key.is_named for key in keys) - 1.5 * n_titles - n_cut

    def agrees_with(self, other: "Join") -> bool:
        """Whether both pair the same rows, in the tables that both cover."""
        shared = [(key, other.keys[part]) for part, key in self.keys.items() if part in other.keys]
        if any((ours.columns is None) != (theirs.columns is None) for ours, theirs in shared):
            return False
        pairs = {pair for ours, theirs in shared for pair in zip(ours.cells, theirs.cells) if all(pair)}
        return len(pairs) == len(dict(pairs)) == len({theirs for _, theirs in pairs})


def linked_parts(parts: list[Part], barred: Callable[[Part], Collection[str]], likely: Collection[str]) -> set[Part]:
    """Those that name the examples of another."""
    keys = {part: _usable(keys_of(part, barred(part), likely)) for part in parts}
    join = _best_join(keys)
    return {
        *(join.keys if join else []),
        *(part for own, (_, host, _) in _by_subject(keys, join).items() for part in (own, host)),
    }


def infer_ids(parts: list[Part], barred: Callable[[Part], Collection[str]], likely: Collection[str]) -> None:
    """Fill in `id`, `id_pattern`, `join` and `transposed`."""
    keys = {part: _usable(keys_of(part, barred(part), likely)) for part in parts}
    join = _best_join(keys)
    chosen = dict(join.keys) if join else {}
    for part in parts:
        if part not in chosen and (own := _own_key(keys, part, join)):
            chosen[part] = own
    for part, (key, host, column) in _by_subject(keys, join).items():
        chosen[part], part.entry.join = key, part.entry.join or column
        if own := _own_key({host: keys[host]}, host, None):
            chosen.setdefault(host, own)
    if len({key.cells[0] for key in chosen.values()}) > 1 and all(
        key.counts_rows and not key.is_given for key in chosen.values()
    ):
        chosen = {}  # pandas counts from 0 and R from 1
    if join is None:
        _refuse_shared_headers(keys)
    for part in parts:
        others = {name for other, key in chosen.items() if other is not part for name in key.names}
        _record(part, chosen.get(part), others)
    _require_same_subjects([part for part in parts if part.entry.id is False and keys[part]])


def _usable(keys: list[IdKey]) -> list[IdKey]:
    """A subject's id that repeats is for the groups."""
    return [
        key
        for key in keys
        if key.is_given
        or key.is_unique
        or not SUBJECT.fullmatch(key.title)
        or len(key.names) == sum(map(bool, key.cells))
    ]


def _best_join(keys: dict[Part, list[IdKey]]) -> Join | None:
    matchers, joins = (cache(link), cache(resemble)), list[Join]()
    for anchor in sorted((key for own in keys.values() for key in own), key=lambda key: -key.rank):
        is_done = any(join.exact and join.keys.get(anchor.part) is anchor for join in joins)
        if not is_done and len((join := _grow(anchor, keys, *matchers)).keys) > 1:
            if join.exact and all(part in join.keys and join.keys[part].rank >= 4 for part in keys if keys[part]):
                return join
            joins.append(join)
    if not joins:
        return None
    best = max(joins, key=lambda join: (join.grade, len(join.keys), join.strength))
    for rival in joins:
        is_equal = (rival.grade, len(rival.keys)) == (
            best.grade,
            len(best.keys),
        ) and rival.strength > best.strength - 0.1
        if is_equal and best.grade > 1.5 and rival.keys.keys() == best.keys.keys() and not rival.agrees_with(best):
            part = next(part for part, key in best.keys.items() if key.title != rival.keys[part].title)
            ours, theirs = best.keys[part], rival.keys[part]
            line = (
                settle(part.key, id=ours.title)
                if ours.columns and theirs.columns
                else settle(transposed=[part.table.name])
            )
            raise ValueError(
                f"In {part.table.source}, both {ours.title!r} and {theirs.title!r} match the other files, and they "
                f"pair different rows. {line}"
            )
    agreeing = [join for join in joins if join is best or (join.exact and join.agrees_with(best))]
    return max(
        agreeing,
        key=lambda join: (len(join.keys), all(key.title.lower() == "id" for key in join.keys.values()), join is best),
    )


def _grow(anchor: IdKey, keys: dict[Part, list[IdKey]], exactly: Matcher, roughly: Matcher) -> Join:
    """Add each table's best key that matches one in the join. Two headers alone may just name the same features."""
    join = Join({anchor.part: anchor})
    for match in (exactly, exactly, roughly):
        for part in (part for part in keys if part not in join.keys):
            known = list(join.keys.values())[:4]
            are_examples = any(key.columns is not None or key.is_given for key in known)
            own = [key for key in keys[part] if key.columns is not None or key.is_given or are_examples]
            if found := list(filter(None, starmap(match, product(known, own)))):
                join.keys[part] = max(found, key=lambda key: Join(join.keys | {part: key}).strength)
                join.exact &= match is exactly
    return join


def _own_key(keys: dict[Part, list[IdKey]], part: Part, join: Join | None) -> IdKey | None:
    """The ids of a table that matches no other. Alone, it also takes a first column of names, or one named as ids."""
    elsewhere = {folded(key.title) for other in keys if other is not part for key in keys[other] if key.is_named}

    def is_own(key: IdKey) -> bool:
        if key.is_declared:
            return key.rank > 0 or not (key.counts_rows and join and join.grade > 1)
        if len(keys) > 1 or key.columns is None or not key.is_unique or len(part.table.columns) < 2:
            return key.is_named and not key.is_numeric and folded(key.title) in elsewhere
        is_first = key.title == next(name for name in part.table.columns if not UNNAMED.fullmatch(name.lower()))
        return key.is_named or (
            is_first and all(name.isascii() and " " not in name and not is_number(name) for name in key.names)
        )

    return max(filter(is_own, keys[part]), key=lambda key: (key.is_declared and key.rank >= 2, key.rank), default=None)


def _by_subject(keys: dict[Part, list[IdKey]], join: Join | None) -> dict[Part, tuple[IdKey, Part, str]]:
    """Each table with a row for each patient, with the table of their samples and its column of patients."""
    found: dict[Part, tuple[IdKey, Part, str]] = {}
    joined = join.keys if join and join.grade > 1.5 else {}
    hosts = [host for host in keys if host.table.typed and folded(host.table.name) not in LABEL_NAMES]
    for key in (
        key
        for part in keys
        if part not in joined
        for key in keys[part]
        if key.is_unique and key.columns and key.rank >= 2
    ):
        for host in (host for host in hosts if host is not key.part and host not in found):
            for column in (name for name in host.table.columns if SUBJECT.fullmatch(name) or name == key.title != "id"):
                names = set(cut_ids(coded(host.table, column)[1], None))
                is_subject = len(names) < len(host.table) and SUBJECT.fullmatch(column)
                if (is_subject or host in joined) and 2 * len(names & key.names) > min(len(names), len(key.names)):
                    found.setdefault(key.part, (key, host, column))
    return found


def _refuse_shared_headers(keys: dict[Part, list[IdKey]]) -> None:
    """Tables that start with names of their own under one header are transposed, or else batches of one view."""
    named = [own for own in keys.values() if own[1:] and not own[0].is_numeric and own[-1].columns is None]
    for one, other in combinations([own for own in named if own[0].columns == own[0].part.table.columns[:1]], 2):
        if 2 * len(one[-1].names & other[-1].names) > len(one[-1].names) + 1:
            raise ValueError(
                f"{one[0].part.table.source} shares no id with {other[0].part.table.source}, but they share their "
                "headers. If they are batches of one view, stack them. If the columns are examples: "
                f"{settle(transposed=True)}"
            )


def _record(part: Part, key: IdKey | None, others: set[str]) -> None:
    table, entry = part.table, part.entry
    if key and key.problem:
        raise ValueError(key.problem)
    if key and key.columns and key.title in others and not key.is_named:
        raise ValueError(
            f"{table.source} starts with the example {key.title!r}, and has no header. {settle(part.key, header=0)}"
        )
    entry.id_pattern = key.pattern if key else entry.id_pattern
    if table.typed is None or table.ids is not None:
        entry.id = entry.id or (key.columns if key else None) or (False if entry.id is False else None)
        return
    if entry.transposed is None:  # two formats have their examples in columns by definition
        by_format = ".gct" in part.key.lower() or table.columns[0] == "ID_REF"
        entry.transposed = key.columns is None if key else by_format
    if not entry.transposed:
        entry.id = entry.id or (key and key.columns) or False
    elif table.columns[0] != "column 1" and entry.feature_names is None:
        _describe_features(part, {loose(name) for name in others})


def _describe_features(part: Part, known: set[str]) -> None:
    """Of a transposed table: the column that names the features, and the others that are no examples."""
    table, entry = part.table, part.entry
    ids = dict(zip(table.columns, cut_ids(table.columns, entry.id_pattern)))
    is_id = {name: loose(ids[name]) in known for name in table.columns}
    in_words = {
        name
        for name in table.worded
        if 10 * sum(is_number(cell) or is_missing(cell) for cell in table.text(name, slice(50)))
        < 9 * min(50, len(table))
        and 10 * sum(map(is_number, table.text(name, slice(50)))) < min(50, len(table))
    }
    others = [name for name in table.columns if not is_id[name]]
    entry.feature_names = next((name for name in others if name == table.columns[0] or name in in_words), None)
    forms = {form_of(name) if re.search(r"\d", name) else name for name in table.columns if is_id[name]}
    leading = table.columns[: list(is_id.values()).index(True)] if forms else []
    among_numbers = len(in_words) < len(table.columns) - 1 + (not in_words) and not any(
        map(is_id.__getitem__, in_words)
    )
    describing = [
        name
        for name in others
        if name != entry.feature_names
        and ids[name]
        and form_of(name) not in forms
        and (name in leading or _ANNOTATION.fullmatch(name) or (among_numbers and name in in_words))
    ]
    entry.skip = [*(entry.skip or []), *(name for name in describing if not matching(entry.skip or [], [name]))]


def _require_same_subjects(parts: list[Part]) -> None:
    """Rows that join by position must be those of the same subjects, where two tables name them."""
    for one, other in combinations(parts, 2):
        shared = [name for name in one.table.columns[:50] if name in other.table.position]
        for name in filter(lambda name: SUBJECT.fullmatch(name) or ID_LIKE.fullmatch(name), shared):
            if one.table.text(name) != other.table.text(name):
                cells = one.table.text(name)
                second = [each for each in shared if len(set(zip(cells, one.table.text(each)))) == len(cells)]
                line = settle(id=[name, *second[:1]])
                raise ValueError(
                    f"{one.table.source} and {other.table.source} both repeat the ids in {listed([name])}, in "
                    f"different rows. Name the columns that together tell the rows apart. {line}"
                )
