"""The columns and headers that could name a table's examples, and whether two of them name the same ones."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, product

import numpy as np

from mvrl.core.names import folded, listed
from mvrl.data.raw import are_names
from mvrl.io.formats.numerals import is_number
from mvrl.io.formats.table import TOP_ROWS, FileTable
from mvrl.io.schema.parts import Part, cut_ids
from mvrl.io.schema.spec import settle

UNNAMED = re.compile(r"|unnamed: [\d.]+|\.\.\.1", re.IGNORECASE)  # as pandas and R head saved row numbers
ID_LIKE = re.compile(
    r"(?i:(.*[ _.-])?id|.*(patient|subject|participant|case|sample|specimen|barcode)[ _.-]?(id|no|nr|number)?|sku)"
    r"|.*[a-z](Id|ID)"
)
_MOST_COLUMNS, _MOST_FORMS = 12, 20_000
_WHOLE = r"(\d+)\.0"
_TOKEN, _BREAK = r"[^\W_]+", r"[\W_]"


@dataclass(frozen=True, eq=False)
class IdKey:
    """`columns` is empty for a format's own ids, and None for the header. `cells` are cut by `pattern`."""

    part: Part
    columns: list[str] | None
    cells: list[str]
    is_given: bool = False
    pattern: str | None = None
    problem: str = ""  # why it cannot be used as it is, though it names the right examples

    @property
    def title(self) -> str:
        return "the header" if self.columns is None else "/".join(self.columns)

    @cached_property
    def names(self) -> set[str]:
        return set(self.cells) - {""}

    @cached_property
    def forms(self) -> list[dict[str, None]]:
        return [dict.fromkeys(map(form, self.cells[:_MOST_FORMS])) for form in (loose, digits)]

    @property
    def is_unique(self) -> bool:
        return len(self.names) == len(self.cells)

    @cached_property
    def is_numeric(self) -> bool:
        return all(map(is_number, self.names))

    @property
    def is_dotted(self) -> bool:
        return any(re.fullmatch(r"\d+[.,]\d*[1-9]\d*", cell) for cell in self.cells[:TOP_ROWS])

    @cached_property
    def counts_rows(self) -> bool:
        """pandas numbers rows from 0 and R from 1: such ids say no more than the order does."""
        return any(all(name == str(row) for row, name in enumerate(self.cells, start)) for start in (0, 1))

    @property
    def is_named(self) -> bool:
        return self.is_given or bool(ID_LIKE.fullmatch(self.title))

    @property
    def is_declared(self) -> bool:
        """Whether it is meant as the ids whatever the other files hold."""
        return self.is_given or self.title.lower() == "id" or bool(UNNAMED.fullmatch(self.title))

    @cached_property
    def is_telling(self) -> bool:
        """Whether a mere likeness to it means something. Small numbers occur in any names, such as gene_12."""
        is_long = self.is_unique and not self.is_dotted and min(map(len, self.names), default=0) >= 4
        return not self.is_numeric or self.is_named or is_long

    @cached_property
    def rank(self) -> float:
        """From 3 up it names examples, from 2 it numbers them, and below that it only numbers a file's rows."""
        if self.is_given or self.columns is None:
            return 5 if self.is_given else 2.9
        numbers = (set(map(str, range(start, start + len(self.cells)))) for start in (0, 1))
        if not (self.is_numeric and (UNNAMED.fullmatch(self.title) or self.names in numbers)):
            return 4 if self.title.lower() == "id" else 3
        if self.is_named:
            return 2 if self.counts_rows else 2.5
        return 0 if self.counts_rows or self.is_declared else 1


def keys_of(part: Part, barred: Collection[str] = (), likely: Collection[str] = ()) -> list[IdKey]:
    """All that the entry leaves possible. `barred` columns hold no ids, and `likely` ones did in fitting."""
    table, entry = part.table, part.entry

    def key(columns: list[str] | None, cells: list[str], is_given: bool = False) -> IdKey:
        return IdKey(part, columns, cut_ids(cells, entry.id_pattern), is_given, entry.id_pattern)

    if table.ids is not None and not entry.id:
        return [key([], table.ids, True)]
    if table.typed is None or entry.id is False:
        return []
    if isinstance(entry.id, list):
        columns = part.find(entry.id)
        return [key(columns, list(map("/".join, zip(*map(table.text, columns)))), True)] if columns else []
    has_header = are_names(table.columns) and entry.transposed is not False and len(table.columns) > 2
    header = [key(None, table.columns, bool(entry.transposed))] if has_header else []
    if entry.transposed:
        return header
    candidates = [name for name in _distinct_columns(table, likely) if name not in barred]
    return [key([name], table.text(name), name in likely) for name in candidates] + header


def link(known: IdKey, key: IdKey) -> IdKey | None:
    """`key` as it names the examples of `known`, if it does: as it is, or with a pattern that cuts its longer ids."""
    is_direct = _overlap(known, key, len(known.names & key.names))
    if not is_direct and key.is_numeric and not key.pattern and key.cells[0].endswith(".0"):  # saved as floats
        return link(known, replace(key, cells=cut_ids(key.cells, _WHOLE), pattern=_WHOLE))
    has_more = key.columns is not None and 2 * len(key.names - known.names) > len(known.names - key.names) + 1
    may_cut = (has_more or not is_direct) and known.is_telling and not (key.pattern or key.is_numeric)
    return (_inside(known, key) if may_cut else None) or (key if is_direct else None)


def resemble(known: IdKey, key: IdKey) -> IdKey | None:
    """`key`, if its ids are those of `known` in another spelling, or have the same numbers, as mouse1 and rat1 do."""
    if not (known.is_telling and key.is_telling) or (known.columns is None and key.columns is None):
        return None
    ours, theirs = known.forms[0], key.forms[0]
    if known.columns is not None and key.columns is not None and ours.keys().isdisjoint(theirs):
        if count_alike(known, key):
            return None
        ours, theirs = known.forms[1], key.forms[1]
    n_shared = len(ours.keys() & theirs.keys() - {""})
    is_most = 2 * n_shared > min(len(known.names), len(key.names), _MOST_FORMS)
    return key if is_most and _overlap(known, key, n_shared) else None


def count_alike(one: IdKey, other: IdKey) -> bool:
    """Whether one has the other's numbers row by row, as tube7 has 7, so that position joins them rightly."""
    return (one.is_numeric or other.is_numeric) and list(one.forms[1]) == list(other.forms[1])


def loose(name: str) -> str:
    """What is left of an id when R, pandas or a spreadsheet has rewritten it: S-01 as S.01, 007 as X007, 7 or 7.0."""
    bare = name if name.isascii() else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    plain = re.sub(_BREAK, ".", bare.casefold())
    return whole[1] if (whole := re.fullmatch(r"x?0*(\d+?)(\.0)?", plain)) else re.sub(r"^x(?=\d)", "", plain)


def digits(name: str) -> str:
    return ".".join(number.lstrip("0") or "0" for number in re.findall(r"\d+", name))


def _distinct_columns(table: FileTable, likely: Collection[str]) -> list[str]:
    """Those called id, and those with a different word or whole number in nearly every row. Named ones come first."""
    enough = 0.9 * min(len(table), TOP_ROWS)
    found = [table.columns[at] for at in np.flatnonzero(table.n_distinct >= enough)]
    for name in [name for name in table.columns if name in table.worded][:200]:
        cells = table.text(name, slice(TOP_ROWS))
        if table.n_distinct[table.position[name]] >= 0 and len(set(cells)) >= enough and max(map(len, cells)) < 300:
            found.append(name)
    found.sort(key=lambda name: (not ID_LIKE.fullmatch(name), name not in table.worded, name.upper() != name))
    if len(table.columns) <= 50:  # ids such as 3.12, for cage 3 and mouse 12
        top = table.values[:TOP_ROWS]
        dotted = compress(table.columns, (table.n_distinct < 0) & ((top == top.round(2)) & (top > 0)).all(axis=0))
        found += [name for name in dotted if len(set(table.text(name, slice(TOP_ROWS)))) == len(top)]
    declared = [name for name in table.columns if name in likely or name.lower() == "id"]
    unnamed = [""] if table.columns[0] == "" and table.n_distinct[0] >= 0 else []
    return list(dict.fromkeys([*declared, *unnamed, *found[:_MOST_COLUMNS]]))


def _overlap(known: IdKey, key: IdKey, n_shared: int) -> bool:
    """Whether so many ids in common are no accident. Whole numbers meet by chance, and words do not."""
    fewer, more = sorted([len(known.names), len(key.names)])
    is_same = known.columns is not None and folded(known.title) == folded(key.title)
    if known.columns is None or key.columns is None:
        by_number = known.is_numeric or key.is_numeric
        return n_shared > 0.8 * more if by_number and (known.rank < 2.9 or key.rank < 2.9) else 2 * n_shared > fewer
    if not (known.is_numeric and key.is_numeric):
        return 2 * n_shared > fewer or n_shared >= (1 if known.is_named and key.is_named else max(5, fewer / 10))
    if all(each.is_named or each.is_declared for each in (known, key)):
        return n_shared > 0 if is_same or (known.is_declared and key.is_declared) else 2 * n_shared > fewer
    # Measurements without ties are spread so widely that two columns of them seldom meet.
    if key.is_dotted and known.cells == key.cells:
        return False  # a measurement that both files have
    if not (known.is_unique and key.is_unique):
        return is_same and n_shared >= max(20, 0.8 * more)
    for one, other in ((known, key), (key, known)):
        if one.rank == 0 and not is_same and (one.is_declared or one.title in other.part.table.position):
            return False  # saved row numbers match only their like
    return n_shared >= max(5, 0.9 * fewer) or n_shared >= (10 if is_same else max(15, fewer / 2))


def _inside(known: IdKey, key: IdKey) -> IdKey | None:
    """`key` with a pattern, if the known ids stand whole inside its longer ones."""
    sample = key.cells[:: 1 + len(key.cells) // TOP_ROWS]
    meet_by_chance = known.is_numeric and known.rank < 3 and key.columns is None
    if meet_by_chance or not any(_split(cell, known.names) for cell in sample):
        return None
    splits = {cell: split for cell in key.cells if (split := _split(cell, known.names))}
    counts = Counter(name for _, name, _ in splits.values())
    if 2 * len(counts) <= min(len(known.names), len(key.names)) or counts.keys() <= key.names:
        return None
    name, count = counts.most_common(1)[0]
    for pattern in _patterns(list(splits.values())) if count == 1 else []:
        if all(cut_ids([cell], pattern) == [own] for cell, (_, own, _) in splits.items()):
            cut = replace(key, cells=cut_ids(key.cells, pattern), pattern=pattern)
            if len(cut.names) == (sum(map(bool, cut.cells)) if key.columns is None else len(key.names)):
                return cut
    holders = [cell for cell, split in splits.items() if split[1] == name]
    frames = Counter(split[::2] for split in splits.values())
    commonest = max((splits[cell][::2] for cell in reversed(holders)), key=frames.__getitem__)
    line = settle(key.part.key, id_pattern="(.+)".join(map(_escaped, commonest)))
    problem = f"{key.part.source} has {listed(holders, 4)} for the id {name!r} of {known.part.source}."
    return replace(key, problem=f"{problem} Say which part is the id; names that do not fit are left out. {line}")


def _patterns(splits: list[tuple[str, str, str]]) -> Iterator[str]:
    """Regular expressions that may take the ids out of these names, from the plainest on."""
    before, name, after = splits[0]
    starts = ["" if re.search(r"[/\\]", before) else _escaped(before)]  # a model keeps the pattern, and no path
    starts += [f".*{_BREAK}", f".*?{_BREAK}", f"(?:.*{_BREAK})?"]
    ends = ["", f"(?:{_BREAK}.*)?", _escaped(after)]
    bodies = [".+", ".+?", f".{{{len(name)}}}", f"(?:{_TOKEN}{_BREAK}){{{len(re.findall(_BREAK, name))}}}{_TOKEN}"]
    return (f"{start}({body}){end}" for start, end, body in product(starts, ends, bodies))


def _escaped(text: str) -> str:
    return re.sub(r"\\([ #-])", r"\1", re.escape(text))


def _split(cell: str, names: set[str]) -> tuple[str, str, str] | None:
    """A cell around the longest of the names that stands in it with no letter or digit on either side."""
    tokens = [token.span() for token in re.finditer(_TOKEN, cell[:300])][:20]
    spans = [(start, end) for at, (start, _) in enumerate(tokens) for _, end in tokens[at:] if cell[start:end] in names]
    start, end = max(spans, key=lambda span: span[1] - span[0], default=(0, 0))
    return (cell[:start], cell[start:end], cell[end:]) if spans else None
