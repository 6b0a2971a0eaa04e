"""Users' names for rows, columns and views: how they sort, match and appear in a message."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_DIGITS = re.compile(r"\d+")


def natural_order(name: str) -> tuple[str, str]:
    """A sort key that puts p2 before p10."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(24), name.casefold()), name


def folded(name: str) -> str:
    """The form in which two spellings of a name are equal: no letter case, accents and spaces written one way."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def match_names(wanted: Iterable[str], available: Iterable[str]) -> dict[str, str]:
    """Pair each wanted name with the available one that is spelled the same, or else differs only in form."""
    wanted, exact = list(wanted), dict.fromkeys(available)
    if all(name in exact for name in wanted):
        return {name: name for name in wanted}
    taken = set(wanted)
    loose = {folded(name): name for name in exact if name not in taken}
    pairs = ((name, name if name in exact else loose.get(folded(name))) for name in wanted)
    return {name: found for name, found in pairs if found is not None}


def name_columns(header: Iterable[str]) -> list[str]:
    """Distinct names: a repeated one gets a count, and an unnamed column after the first its position."""
    seen: Counter[str] = Counter()
    names: dict[str, None] = {}
    for position, cell in enumerate(header):
        name = stem = " ".join(cell.split()) or (f"column {position + 1}" if position else "")
        while name in names:
            seen[stem] += 1
            name = f"{stem} ({seen[stem] + 1})"
        names[name] = None
    return list(names)


def listed(names: Sequence[str], most: int = 6) -> str:
    """The first few names, quoted, and how many more there are."""
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown or "none"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, if some known name is close to this one."""
    return "".join(f" Did you mean {near}?" for near in get_close_matches(name, known, 1))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {plural(noun, count)}"


def plural(noun: str, count: int) -> str:
    return noun + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def as_text(value: object) -> str:
    """A stored value as its owner would type it: 7 rather than 7.0, and nothing for NaN."""
    if isinstance(value, float):
        return "" if value != value else str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)
