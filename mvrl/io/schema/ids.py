"""Inferring each table's ids and orientation: the keys that match across files, or else those that it declares."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations, permutations, product, starmap

from mvrl.core.names import folded, listed
from mvrl.data.kinds import infer_kind
from mvrl.data.raw import are_names
from mvrl.io.formats.numerals import is_missing, is_number
from mvrl.io.schema.keys import UNNAMED, IdKey, count_alike, link, loose, resemble
from mvrl.io.schema.layout import form_of
from mvrl.io.schema.parts import Part, cut_ids
from mvrl.io.schema.roles import LABEL_NAMES
from mvrl.io.schema.spec import settle
from mvrl.io.schema.subjects import SUBJECT

Keys = dict[Part, list[IdKey]]
Matcher = Callable[[IdKey, IdKey], IdKey | None]

NAMES, NUMBERS, LIKENESSES, ROW_NUMBERS = 4, 3, 2, 1  # what a join may rest on, from the surest down
_ANNOTATION = re.compile(
    r"(?i)(.*[ _.-])?(chr(om(osome)?)?|start|end|stop|strand|length|pos(ition)?|m/?z|rt|mass|mean|average|sd"
    r"|total|description|(gene|entrez|entrezgene|tax)[ _.-]?(id)?)"
)


@dataclass
class Join:
    """One way to join tables: a key of each. It is `exact` unless some keys only resemble each other."""

    keys: dict[Part, IdKey]
    exact: bool = True

    @property
    def grade(self) -> int:
        *_, second, first = sorted(key.rank for key in self.keys.values())
        are_numbers = second >= 2 or first == 1  # numbers from 1 up that are out of order are no row numbers
        return LIKENESSES if not self.exact else NAMES if second > 2.5 else NUMBERS if are_numbers else ROW_NUMBERS

    @property
    def overlap(self) -> float:
        """The share of a key's ids that the first has too, at its lowest."""
        first, *others = (key.names for key in self.keys.values())
        return min(len(first & names) / max(min(len(first), len(names)), 1) for names in others)

    @property
    def strength(self) -> float:
        """Higher for better keys, that share more ids, under one heading, and need no pattern."""
        own = sum(key.rank + 0.01 * key.is_named - 0.2 * bool(key.pattern or key.problem) for key in self.keys.values())
        return own + self.overlap - 1.5 * len({folded(key.title) for key in self.keys.values()})

    @property
    def is_called_id(self) -> bool:
        return all(key.title.lower() == "id" for key in self.keys.values())

    def agrees_with(self, other: "Join") -> bool:
        """Whether both pair the same rows, in the tables that both cover."""
        shared = [(key, other.keys[part]) for part, key in self.keys.items() if part in other.keys]
        if any((ours.columns is None) != (theirs.columns is None) for ours, theirs in shared):
            return False
        pairs = {pair for ours, theirs in shared for pair in zip(ours.cells, theirs.cells) if all(pair)}
        return len(pairs) == len(dict(pairs)) == len({theirs for _, theirs in pairs})


def linked_parts(keys: Keys) -> set[Part]:
    """Those that name the examples of another."""
    join = _best_join(keys)
    by_subject = {part for key, host, _ in _by_subject(keys, join) for part in (key.part, host)}
    return by_subject.union(join.keys if join else [])


def infer_ids(keys: Keys) -> None:
    """Fill in `id`, `id_pattern`, `join` and `transposed`."""
    if (join := _best_join(keys)) is None:
        _refuse_shared_headers(keys)
    chosen = {part: (join and join.keys.get(part)) or _own_key(keys, part, join) for part in keys}
    for key, host, column in _by_subject(keys, join):
        chosen[key.part], key.part.entry.join = key, key.part.entry.join or column
        chosen[host] = chosen[host] or _own_key({host: keys[host]}, host, None)
    found = list(filter(None, chosen.values()))
    if len({key.cells[0] for key in found}) > 1 and all(key.counts_rows and not key.is_given for key in found):
        chosen = dict.fromkeys(keys)  # pandas counts from 0 and R from 1
    _require_same_subjects([part for part in keys if not chosen[part] and part.table.typed and part.entry.id is None])
    if len(keys) > 1:
        _refuse_unrelated_codes(keys, chosen)
    for part in keys:
        _record(part, chosen[part], {name for key in found if key.part is not part for name in key.names})


def _best_join(keys: Keys) -> Join | None:
    """The surest, or one that agrees with it and covers more tables. Two that are as sure must agree."""
    matchers, joins = (cache(link), cache(resemble)), list[Join]()
    for anchor in sorted((key for own in keys.values() for key in own), key=lambda key: -key.rank):
        if len((join := _grow(anchor, keys, *matchers)).keys) > 1:
            are_declared = all(part in join.keys and join.keys[part].rank >= 4 for part in keys if keys[part])
            if join.exact and are_declared and join.overlap > 0.9:
                return join
            joins.append(join)
    if not joins:
        return None
    best = max(joins, key=lambda join: (join.grade, len(join.keys), join.strength))
    agreeing = [join for join in joins if join is best or (join.exact and join.agrees_with(best))]
    for rival in (join for join in joins if join not in agreeing and join.keys.keys() == best.keys.keys()):
        differing = [(key, rival.keys[part]) for part, key in best.keys.items() if key.title != rival.keys[part].title]
        is_order = all(key.counts_rows for key in best.keys.values()) and len(differing) == len(best.keys)
        if differing and rival.grade == best.grade >= NUMBERS and (is_order or rival.strength > best.strength - 0.1):
            ours, theirs = differing[0]
            line = settle(transposed=[ours.part.name])
            if ours.columns and theirs.columns:
                line = settle(id=(theirs if is_order else ours).title)
            raise ValueError(
                f"In {ours.part.source}, both {ours.title!r} and {theirs.title!r} match the other files, and they pair "
                f"different rows. {line}"
            )
    return max(agreeing, key=lambda join: (len(join.keys), join.is_called_id, join is best))


def _grow(anchor: IdKey, keys: Keys, exactly: Matcher, roughly: Matcher) -> Join:
    """Add each table's best key that matches one in the join. Two headers alone may just name the same features."""
    join = Join({anchor.part: anchor})
    for match, part in product((exactly, exactly, roughly), keys):
        known = list(join.keys.values())[:4]
        are_examples = any(key.columns is not None or key.is_given for key in known)
        own = [key for key in keys[part] if key.columns is not None or key.is_given or are_examples]
        if part not in join.keys and (found := list(filter(None, starmap(match, product(known, own))))):
            join.keys[part] = max(found, key=lambda key: Join(join.keys | {part: key}).strength)
            join.exact &= match is exactly
    return join


def _own_key(keys: Keys, part: Part, join: Join | None) -> IdKey | None:
    """The ids of a table that matches no other. Alone, it also takes a first column of names, or one named as ids."""
    elsewhere = {folded(key.title) for other in keys if other is not part for key in keys[other] if key.is_named}
    first = next((name for name in part.table.columns if not UNNAMED.fullmatch(name)), None)

    def is_own(key: IdKey) -> bool:
        if key.is_declared:
            return key.rank > 0 or not (key.counts_rows and join and join.grade > ROW_NUMBERS)
        if len(keys) > 1 or key.columns is None or not key.is_unique or len(part.table.columns) < 2:
            return key.is_named and not key.is_numeric and folded(key.title) in elsewhere
        are_words = all(name.isascii() and " " not in name and not is_number(name) for name in key.names)
        return key.is_named or (key.title == first and are_words)

    return max(filter(is_own, keys[part]), key=lambda key: (key.is_declared and key.rank >= 2, key.rank), default=None)


def _by_subject(keys: Keys, join: Join | None) -> Iterator[tuple[IdKey, Part, str]]:
    """The key of each table with a row for each patient, the table of their samples, and its column of patients."""
    joined, done = join.keys if join and join.grade >= NUMBERS else {}, set[Part]()
    for part, host in permutations(keys, 2):
        if part in joined or not host.table.typed or folded(host.name) in LABEL_NAMES:
            continue
        own = [key for key in keys[part] if key.columns and key.is_unique and key.rank >= 2]
        for key, column in product(own, host.table.columns[:200]):
            if (SUBJECT.fullmatch(column) or column == key.title != "id") and done.isdisjoint([part, host]):
                names = set(cut_ids(host.table.coded(column)[1], None))
                may_host = host in joined or (len(names) < len(host.table) and SUBJECT.fullmatch(column))
                if may_host and 2 * len(names & key.names) > min(len(names), len(key.names)):
                    done.add(part)
                    yield key, host, column


def _refuse_shared_headers(keys: Keys) -> None:
    """Tables that start with names of their own under one header are transposed, or else batches of one view."""
    names = [key for own in keys.values() for key in own if key.rank >= 3]
    starts = [key.part for key in names if key.columns == key.part.table.columns[:1]]
    for one, other in combinations(starts, 2):
        if 2 * len(set(one.table.columns[1:]) & set(other.table.columns)) > max(len(one.table.columns), 3):
            raise ValueError(
                f"{one.source} shares no id with {other.source}, but they share their headers. If they are batches of "
                f"one view, stack them. If their columns are the examples: {settle(transposed=True)}"
            )


def _require_same_subjects(parts: list[Part]) -> None:
    """Rows that join by position must be those of the same subjects, where two tables name them."""
    for one, other in combinations(parts, 2):
        shared = [name for name in one.table.columns[:50] if name in other.table.position]
        for name in shared:
            cells, theirs = (list(map(loose, part.table.text(name))) for part in (one, other))
            fewer, more = sorted((set(cells) - {""}, set(theirs) - {""}), key=len)
            may_be_ids = 2 * len(fewer) >= max(len(cells), 10) and (len(shared) <= 5 or len(fewer) == len(cells))
            is_shuffled = may_be_ids and len(fewer & more) >= 0.9 * len(fewer)
            differ = any(all(pair) and pair[0] != pair[1] for pair in zip(cells, theirs))
            if differ and (is_shuffled or SUBJECT.fullmatch(name) or folded(name).startswith("sample")):
                second = [each for each in shared if len(set(zip(cells, one.table.text(each)))) == len(cells)]
                second = [] if name in second else second
                raise ValueError(
                    f"{one.source} and {other.source} have the ids of {name!r} in different rows. Name the columns "
                    f"that together tell the rows apart. {settle(id=list(dict.fromkeys([name, *second[:1]])))}"
                )


def _refuse_unrelated_codes(keys: Keys, chosen: dict[Part, IdKey | None]) -> None:
    """Where two tables each name their rows in a way of their own, nothing shows that their orders are the same."""
    by_id = [key for key in chosen.values() if key and key.rank > 2]
    by_position = [part for part, key in chosen.items() if not key or (key.rank == 0 and key.counts_rows)]
    codes = [key for part in by_position for key in keys[part] if key.columns and _are_codes(key)]
    for key, other in product(codes, by_id + codes):
        if key.part is not other.part and len(key.cells) == len(other.cells) and not count_alike(key, other):
            line = settle(key.part.key, id=False) if by_id else settle(id=False)
            raise ValueError(
                f"{key.part.source} shares no id with {other.part.source}: its {key.title!r} has "
                f"{listed(key.cells, 3)}, against {listed(other.cells, 3)}. Give both a column of the same ids. "
                f"If their rows are the same examples in the same order, they can be joined by position. {line}"
            )


def _are_codes(key: IdKey) -> bool:
    """Whether a column names the rows, unlike measurements, dates, paths and sentences, which also all differ."""
    if key.is_numeric:
        return key.is_named and key.rank >= 3 and not key.is_dotted
    return len(key.part.table.columns) > 1 and infer_kind(key.title, key.cells) in ("identifier", "name")


def _record(part: Part, key: IdKey | None, others: set[str]) -> None:
    table, entry = part.table, part.entry
    if key and key.problem:
        raise ValueError(key.problem)
    if key and key.columns and key.title in others and not key.is_named:
        line = settle(part.key, header=0)
        raise ValueError(f"{table.source} starts with the example {key.title!r}, and has no header. {line}")
    entry.id_pattern = key.pattern if key else entry.id_pattern
    if table.typed is None or table.ids is not None:
        return
    if entry.transposed is None:
        entry.transposed = key is not None and key.columns is None
    if not entry.transposed:
        entry.id = entry.id or (key and key.columns) or False
    elif are_names(table.columns) and entry.feature_names is None:
        _describe_features(part, set(map(loose, others)))


def _describe_features(part: Part, known: set[str]) -> None:
    """Of a transposed table: the column that names the features, and the others that are no examples."""
    table, entry = part.table, part.entry
    ids = dict(zip(table.columns, cut_ids(table.columns, entry.id_pattern)))
    examples = {name for name in table.columns if loose(ids[name]) in known}
    filled = {name: [cell for cell in table.text(name, slice(50)) if not is_missing(cell)] for name in table.worded}
    in_words = {name for name, cells in filled.items() if 10 * sum(map(is_number, cells)) < len(cells)}
    others = [name for name in table.columns if name not in examples]
    entry.feature_names = next((name for name in others if name == table.columns[0] or name in in_words), None)
    forms = {form_of(name) for name in examples if re.search(r"\d", name)}
    first_example = min(map(table.position.__getitem__, examples), default=0)
    among_numbers = len(in_words) < len(table.columns) and in_words.isdisjoint(examples)

    def describes(name: str) -> bool:
        is_odd = table.position[name] < first_example or (among_numbers and name in in_words)
        may_describe = name != entry.feature_names and form_of(name) not in forms
        return may_describe and (is_odd or bool(_ANNOTATION.fullmatch(name)))

    entry.skip = list(dict.fromkeys([*(entry.skip or []), *(name for name in others if ids[name] and describes(name))]))
