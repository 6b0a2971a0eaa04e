"""Keys in several parts, each with its place: gaps to fill and pairs to match, as quiz tools write them."""

from collections.abc import Callable

import regex

from mvrl.grading.matching.words import UNMATCHED, WRONG, Accepted, Mark

PAIRED = " -> "
_NUMBERED = regex.compile(r"(?i)(?:^|; ?)part (\d+): ?")  # Moodle's typed gaps: "part 1: iron; part 2: tin"
_BRACED = regex.compile(r"(\{(?P<gap>[^{}]*)\} ?)+")  # its gaps to select or drag into: "{iron} {tin}"
# Moodle's pairs are "Fe -> iron; Sn -> tin", and Canvas's "Fe=>iron,Sn=>tin". Either side may hold the separator.
_SIDES = regex.compile(r" -> |=>")
_BETWEEN_PAIRS = regex.compile(r"; (?<= -> [^;]*; )(?=.* -> )|,(?=[^,]*=>)(?<==>.*)")


def split_parts(text: str) -> dict[str, str]:
    """What a tidied text puts in each place, or nothing if it has no such form.

    >>> split_parts("part 1: iron; part 2:"), split_parts("{iron} {}"), split_parts("Fe -> iron; Sn -> tin")
    ({'1': 'iron', '2': ''}, {'1': 'iron', '2': ''}, {'Fe': 'iron', 'Sn': 'tin'})
    """
    if _NUMBERED.match(text):
        _, *pieces = _NUMBERED.split(text)
        return dict(zip(pieces[::2], map(str.strip, pieces[1::2])))
    if braced := _BRACED.fullmatch(text):
        return {str(place): gap.strip() for place, gap in enumerate(braced.captures("gap"), start=1)}
    pairs = [_SIDES.split(pair) for pair in _BETWEEN_PAIRS.split(text)]
    return {stem.strip(): choice.strip() for stem, choice in pairs} if all(len(pair) == 2 for pair in pairs) else {}


class Parts:
    """A key whose parts each earn an equal share, and only in their own place.

    >>> from mvrl.grading.matching.choices import Option
    >>> Parts.read("Fe -> iron; Sn -> tin", Option).judge("Sn -> tin; Fe -> zinc")
    Mark(share=0.5, doubt='')
    """

    def __init__(self, parts: dict[str, Accepted]) -> None:
        self._parts = parts

    @classmethod
    def read(cls, key: str, read_part: Callable[[str], Accepted]) -> "Parts | None":
        """The key, if it has this form. One pair or one pair of braces is a formula or a set instead."""
        parts = split_parts(key)
        if len(parts) < 2 and not _NUMBERED.match(key):
            return None
        return cls({place: read_part(part) for place, part in parts.items()})

    def judge(self, answer: str) -> Mark:
        """The mean of the parts' shares. A doubt about any part holds for the whole."""
        given = split_parts(answer)
        if not given or not given.keys() <= self._parts.keys():
            return UNMATCHED
        marks = [part.judge(given[place]) if given.get(place) else WRONG for place, part in self._parts.items()]
        return Mark(sum(mark.share for mark in marks) / len(marks), max(mark.doubt for mark in marks))
