"""The columns and headers that could name a table's examples, and whether two of them name the same ones."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from mvrl.core.names import folded, listed
from mvrl.io.formats.numerals import is_number
from mvrl.io.schema.parts import Part, cut_ids
from mvrl.io.schema.spec import settle

UNNAMED = re.compile(r"|unnamed: \d+(\.\d+)?|\.\.\.1")  # as pandas and R save row numbers, and then read them again
ID_LIKE = re.compile(
    r"(?i:(.*[ _.-])?id|.*(patient|subject|participant|case|sample|barcode)[ _.-]?(id|no|nr|number)?|sku)"
    r"|.*[a-z](Id|ID)"
)
_ROWS_SEEN, _MOST_COLUMNS, _MOST_FORMS = 200, 12, 20_000
_TOKEN, _BREAK = re.compile(r"[^\W_]+"), r"[\W_]"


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
        return self.is_given or self.title.lower() == "id" or bool(UNNAMED.fullmatch(self.title.lower()))

    @cached_property
    def rank(self) -> float:
        """From 3 up it names examples, from 2 it numbers them, and below that it only numbers a file's rows."""
        if self.is_given or self.columns is None:
            return 5 if self.is_given else 2.9
        if not self.is_numeric or not (
            self.counts_rows or UNNAMED.fullmatch(self.title.lower()) or self._is_permutation()
        ):
            return 4 if self.title.lower() == "id" else 3
        return 2 + 0.5 * (not self.counts_rows) if self.is_named else float(not (self.counts_rows or self.is_declared))

    def _is_permutation(self) -> bool:
        return any(self.names == set(map(str, range(start, start + len(self.cells)))) for start in (0, 1))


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
    has_header = table.columns[0] != "column 1" and entry.transposed is not False and len(table.columns) > 2
    header = [key(None, table.columns, bool(entry.transposed))] if has_header else []
    if entry.transposed:
        return header
    candidates = [name for name in _distinct_columns(part, likely) if name not in barred]
    return [key([name], table.text(name), name in likely) for name in candidates] + header


def link(known: IdKey, key: IdKey) -> IdKey | None:
    """`key` as it names the examples of `known`, if it does: as it is, or with a pattern that cuts its longer ids."""
    is_direct = _overlap(known, key, len(known.names & key.names))
    has_more = key.columns is not None and 2 * len(key.names - known.names) > len(known.names - key.names) + 1
    may_cut = (has_more or not is_direct) and min(known.rank, key.rank) >= 2 and not (key.pattern or key.is_numeric)
    return (_inside(known, key) if may_cut else None) or (key if is_direct else None)


def resemble(known: IdKey, key: IdKey) -> IdKey | None:
    """`key`, if its ids are those of `known` in another spelling, or have the same numbers, as mouse1 and rat1 do."""
    if min(known.rank, key.rank) < 2 or (known.columns is None and key.columns is None):
        return None
    ours, theirs = known.forms[0], key.forms[0]
    if known.columns is not None and key.columns is not None and ours.keys().isdisjoint(theirs):
        ours, theirs = known.forms[1], key.forms[1]
        if (known.is_numeric or key.is_numeric) and list(ours) == list(theirs):
            return None  # they count the rows alike, so position joins them
    n_shared = len(ours.keys() & theirs.keys() - {""})
    return (
        key
        if 2 * n_shared > min(len(known.names), len(key.names), _MOST_FORMS) and _overlap(known, key, n_shared)
        else None
    )


def loose(name: str) -> str:
    """What is left of an id when R, pandas or a spreadsheet has rewritten it: S-01 as S.01, 007 as X007, 7 or 7.0."""
    bare = name if name.isascii() else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    plain = re.sub(_BREAK, ".", bare.casefold())
    return whole[1] if (whole := re.fullmatch(r"x?0*(\d+?)(\.0)?", plain)) else re.sub(r"^x(?=\d)", "", plain)


def digits(name: str) -> str:
    return ".".join(number.lstrip("0") or "0" for number in re.findall(r"\d+", name))


def _distinct_columns(part: Part, likely: Collection[str]) -> list[str]:
    """Those called id, and those with a different word or whole number in nearly every row. Named ones come first."""
    table = part.table
    top = table.values[:_ROWS_SEEN]
    is_whole = ~(top != np.round(top)).any(axis=0, where=~np.isnan(top))
    n_numbers = np.zeros(len(table.columns))
    n_numbers[is_whole] = 1 + (np.diff(np.sort(top[:, is_whole], axis=0), axis=0) > 0).sum(axis=0)
    n_numbers[np.isnan(top).all(axis=0)] = 0
    numbers = [table.columns[at] for at in np.flatnonzero(n_numbers >= 0.9 * len(top))]
    words = []
    for name in [name for name, whole in zip(table.columns, is_whole) if whole and name in table.worded][:200]:
        cells = table.text(name, slice(_ROWS_SEEN))
        if len(set(cells)) >= 0.9 * len(cells) and max(map(len, cells)) < 300:
            words.append(name)
    declared = [name for name in table.columns if name in likely or name.lower() == "id"]
    declared += table.columns[:1] if table.columns[0] == "" and is_whole[0] else []
    others = sorted(
        dict.fromkeys(words + numbers),
        key=lambda name: (not ID_LIKE.fullmatch(name), name not in words, name.upper() != name),
    )
    return list(dict.fromkeys(declared + others[:_MOST_COLUMNS]))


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
    if any(each.rank == 0 and each.is_declared for each in (known, key)) or not (
        is_same or (known.is_unique and key.is_unique)
    ):
        return False
    return (n_shared >= 5 and n_shared >= 0.9 * fewer) or (n_shared >= 15 and 2 * n_shared > fewer)


def _inside(known: IdKey, key: IdKey) -> IdKey | None:
    """`key` with a pattern, if the known ids stand whole inside its longer ones."""
    if (known.is_numeric and key.columns is None) or not any(
        _spans(cell, known.names) for cell in key.cells[:: 1 + len(key.cells) // 200]
    ):
        return None
    spans = {cell: span for cell in key.cells if (span := _spans(cell, known.names))}
    found = {cell: cell[start:end] for cell, (start, end) in spans.items()}
    holders = defaultdict(list)
    for cell, name in found.items():
        holders[name].append(cell)
    if 2 * len(holders) <= min(len(known.names), len(key.names)) or holders.keys() <= key.names:
        return None
    heads, tails = (
        Counter(cell[part(span)] for cell, span in spans.items())
        for part in (lambda s: slice(s[0]), lambda s: slice(s[1], None))
    )
    name, cells = max(holders.items(), key=lambda pair: len(pair[1]))
    if len(cells) == 1:
        length = f".{{{len(name)}}}"
        n_breaks = len(re.findall(_BREAK, name))
        starts = [*map(_escaped, heads if len(heads) == 1 else []), f".*{_BREAK}", f".*?{_BREAK}", f"(?:.*{_BREAK})?"]
        ends = ["", f"(?:{_BREAK}.*)?", *map(_escaped, list(tails)[:1])]
        for start, end, body in product(
            starts, ends, [".+", ".+?", length, f"(?:[^\\W_]+{_BREAK}){{{n_breaks}}}[^\\W_]+"]
        ):
            pattern = f"{start}({body}){end}"
            if all(cut_ids([cell], pattern) == [found[cell]] for cell in found):
                cut = replace(key, cells=cut_ids(key.cells, pattern), pattern=pattern)
                if len(cut.names) == len(key.names) or (
                    key.columns is None and len(cut.names) == sum(map(bool, cut.cells))
                ):
                    return cut
    pattern = "(.+)".join(map(_escaped, cells[-1].partition(name)[::2]))
    problem = f"{key.part.table.source} has {listed(cells, 4)} for the id {name!r} of {known.part.table.source}"
    advice = "Say which part of a name is the id. Names that do not fit are left out."
    return replace(key, problem=f"{problem}. {advice} {settle(key.part.key, id_pattern=pattern)}")


def _escaped(text: str) -> str:
    return re.sub(r"\\([ #-])", r"\1", re.escape(text))


def _spans(cell: str, names: set[str]) -> tuple[int, int] | None:
    """Where the longest of the names stands in a cell, with no letter or digit on either side."""
    tokens = [token.span() for token in _TOKEN.finditer(cell[:300])][:20]
    spans = [(start, end) for at, (start, _) in enumerate(tokens) for _, end in tokens[at:] if cell[start:end] in names]
    return max(spans, key=lambda span: span[1] - span[0], default=None)
