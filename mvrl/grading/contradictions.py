"""Signs that an answer has the reference's words and says something else.

Word vectors cannot see these: opposites have similar vectors, and coverage ignores word order. None of the signs is
proof, since "B is smaller than A" does agree with "A is larger than B". So each sends the answer to the teacher.
"""

from collections import Counter
from difflib import SequenceMatcher
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise

import numpy as np
import regex

from mvrl.grading.matching.quantities import judge_capitals
from mvrl.grading.text import NEGATION, NEGATIVE_PREFIXES, Text, stem

_OPPOSED_PREFIXES = (
    *(("hyper", "hypo"), ("endo", "exo"), ("homo", "hetero"), ("intra", "inter"), ("intra", "extra")),
    *(("in", "ex"), ("im", "ex"), ("in", "de"), ("in", "out"), ("en", "de"), ("en", "dis"), ("ap", "de")),
    *(("over", "under"), ("up", "down"), ("pre", "post"), ("micro", "macro"), ("sub", "super"), ("mono", "poly")),
    *(("", prefix) for prefix in NEGATIVE_PREFIXES),
)
_SHORTEST_ROOT = 4
_OPPOSED_SIGNS = (("<", ">"), ("≤", "≥"), (" + ", " - "), (" * ", " / "), ("++", "--"), ("==", "!="))
_YES_OR_NO = {"yes": 1, "true": 1, "agree": 1, "no": -1, "false": -1, "disagree": -1}
_DIRECTIONS = ("from", "to", "into", "than", "because", "if", "then")
_CLAUSE_JOINERS = frozenset({"and", "but", "while", "whereas", "or"})
_CLAUSE_END = regex.compile(r"[.,;!?]")
_NEAR = 3  # the most words between two that are taken to belong together
_BRIEF = 4  # content words: so few are all about one thing
_NEAR_COPY = 0.65  # of the words, in the same order


def contradiction(prompt: Text, reference: Text, answer: Text) -> str:
    """Why `answer` may contradict `reference`, in the words that the teacher reads, or "" if nothing suggests it.

    >>> from mvrl.grading.text import parse
    >>> contradiction(parse("What happens?"), parse("The pressure is lower"), parse("It has a higher pressure"))
    "'higher' where the reference has 'lower'"
    """
    if doubt := judge_capitals(reference.string, answer.string).doubt:
        return doubt
    if answer.words == reference.words and not _opposed_signs(reference, answer):
        return ""
    if yes_or_no(reference) * yes_or_no(answer) < 0:
        return "the opposite yes or no"
    if pair := _opposed_signs(reference, answer) or _opposed_words(reference, answer):
        return f"{pair[1]!r} where the reference has {pair[0]!r}"
    if _is_negated_otherwise(reference, answer):
        return "a negation more or less than the reference"
    if _swaps_roles(reference, answer) or _crosses_clauses(reference, answer):
        return "the reference's words in other roles"
    if pair := _other_number(prompt, reference, answer) or _replaced_word(reference, answer):
        return f"{pair[1]!r} where the reference has {pair[0]!r}"
    return ""


def yes_or_no(text: Text) -> int:
    """1 for a text that opens with a yes, -1 with a no, else 0."""
    return _YES_OR_NO.get(text.words[0], 0) if text.words else 0


def _opposed_signs(reference: Text, answer: Text) -> tuple[str, str] | None:
    for pair in _OPPOSED_SIGNS:
        for sign, other in (pair, pair[::-1]):
            is_lost = sign in reference.string and sign not in answer.string
            if is_lost and answer.string.count(other) > reference.string.count(other):
                return sign.strip(), other.strip()
    return None


def _opposed_words(reference: Text, answer: Text) -> tuple[str, str] | None:
    """A word of the reference whose sense the answer has less of, and its opposite, which it says of the same thing."""
    wanted, said = (Counter(sense for word in text.words for sense in _senses(word)) for text in (reference, answer))
    is_brief = min(reference.is_content.sum(), answer.is_content.sum()) <= _BRIEF
    for here, word in enumerate(reference.words):
        for axis, side in _senses(word):
            opposite = (axis, not side)
            if said[axis, side] >= wanted[axis, side] or said[opposite] <= wanted[opposite]:
                continue
            for there in (place for place, other in enumerate(answer.words) if opposite in _senses(other)):
                in_common = len(_context(reference, here) & _context(answer, there))
                if is_brief or in_common > (1 if said[axis, side] else 0):
                    return word, answer.words[there]
    return None


def _context(text: Text, place: int) -> set[str]:
    """The few content words on either side of a word."""
    before, after = text.stems[:place][text.is_content[:place]], text.stems[place + 1 :][text.is_content[place + 1 :]]
    return {*before[-_NEAR:], *after[:_NEAR]}


@lru_cache(maxsize=100_000)
def _senses(word: str) -> list[tuple[str, bool]]:
    """The pairs of opposites that a word belongs to, each with the side that it is on."""
    senses = list(_listed_opposites().get(stem(word), []))
    for pair in _OPPOSED_PREFIXES:
        for prefix in pair:
            if word.startswith(prefix) and len(root := word.removeprefix(prefix)) >= _SHORTEST_ROOT:
                senses.append((f"{pair} {stem(root)}", prefix == pair[0]))
    if suffixed := regex.fullmatch(r"(\w{3,})(ful|less)", word):
        senses.append((f"{suffixed[1]}ful", suffixed[2] == "ful"))
    return senses


@cache
def _listed_opposites() -> dict[str, set[tuple[str, bool]]]:
    senses: dict[str, set[tuple[str, bool]]] = {}
    for line in (files("mvrl.grading") / "opposites.txt").read_text().splitlines():
        for side, words in enumerate([] if line.startswith("#") else line.split("|")):
            for word in words.split():
                for form in _with_comparatives(word):
                    senses.setdefault(stem(form), set()).add((line, bool(side)))
    return senses


def _with_comparatives(word: str) -> list[str]:
    """The stemmer leaves -er and -est on. Forms that are no English word do no harm."""
    roots = {word.removesuffix("e"), word + word[-1], regex.sub("y$", "i", word)} if len(word) > 2 else set()
    return [word, *(root + ending for root in roots for ending in ("er", "est"))]


def _is_negated_otherwise(reference: Text, answer: Text) -> bool:
    """Whether one text only denies, and the other only affirms, what follows a negation."""
    for denying, affirming in ((reference, answer), (answer, reference)):
        affirmed = set(affirming.stems[~affirming.is_negated]) - set(affirming.stems[affirming.is_negated])
        affirmed -= set(denying.stems[~denying.is_negated])
        for place, following in pairwise(np.flatnonzero(denying.is_content)):
            is_a_reply = place == 0 and following > 1  # "no it is flat"
            is_denied = NEGATION.fullmatch(denying.words[place]) and denying.is_negated[following] and not is_a_reply
            if is_denied and denying.stems[following] in affirmed:
                return True
    return False


def _shared_places(reference: Text, answer: Text) -> list[tuple[int, int]]:
    """Where each word that carries a role, and stands once in both texts, is in the reference and in the answer."""

    def places(text: Text) -> dict[str, int]:
        counts, carrying = Counter(text.stems), np.flatnonzero(_carries_a_role(text))
        return {text.stems[place]: int(place) for place in carrying if counts[text.stems[place]] == 1}

    in_answer = places(answer)
    return [(place, in_answer[word]) for word, place in places(reference).items() if word in in_answer]


def _swaps_roles(reference: Text, answer: Text) -> bool:
    """Whether "A calls B" has become "B calls A", or "A is called by B"."""
    shared, clauses = _shared_places(reference, answer), _clause_numbers(reference)
    ranks = np.argsort(np.argsort([there for _, there in shared]))
    phrases = np.split(np.array(shared), np.flatnonzero(np.diff(ranks) != 1) + 1) if shared else []
    reach = len(reference) if Counter(reference.stems) == Counter(answer.stems) else _NEAR + 1
    if len(phrases) == 2 and _is_linked(reference, phrases[0][-1, 0], phrases[1][0, 0]):  # "B hunts A" for "A chases B"
        return _is_linked(answer, phrases[1][-1, 1], phrases[0][0, 1])
    for before, middle, after in zip(phrases, phrases[1:], phrases[2:]):
        gaps = [middle[0, 0] - before[-1, 0], after[0, 0] - middle[-1, 0]]
        gaps += [middle[0, 1] - after[-1, 1], before[0, 1] - middle[-1, 1]]
        is_a_list = clauses[before[-1, 0]] < clauses[middle[0, 0]] and clauses[middle[-1, 0]] < clauses[after[0, 0]]
        is_swapped = all(0 < gap <= reach for gap in gaps) and not is_a_list
        if is_swapped and not _changes_voice(reference, answer, *middle[-1]):
            return True
    return any(_changes_voice(reference, answer, *verb) for phrase in phrases for verb in phrase[1:-1])


def _is_linked(text: Text, first: int, second: int) -> bool:
    """Whether a few words, which may be an active verb, lead from one place to the other."""
    between = slice(first + 1, second)
    return second - first <= _NEAR + 1 and bool(text.is_content[between].any()) and "by" not in text.words[between]


def _changes_voice(reference: Text, answer: Text, here: int, there: int) -> bool:
    return (reference.words[here + 1 : here + 2] == ["by"]) != (answer.words[there + 1 : there + 2] == ["by"])


def _crosses_clauses(reference: Text, answer: Text) -> bool:
    """Whether "A is fast and B is cheap" has become "B is fast and A is cheap", in any order of words."""
    own, other = _clause_numbers(reference), _clause_numbers(answer)
    links = {
        (own[here], other[there]) for here, there in _shared_places(reference, answer) if reference.is_content[here]
    }
    return any({(a + 1, b), (a, b + 1), (a + 1, b + 1)} <= links for a, b in links)


def _clause_numbers(text: Text) -> np.ndarray:
    gaps = (text.string[end:start] for (_, end), (start, _) in pairwise(text.spans))
    is_break = [word in _CLAUSE_JOINERS or bool(_CLAUSE_END.search(gap)) for word, gap in zip(text.words[1:], gaps)]
    return np.cumsum([False, *is_break])


def _other_number(prompt: Text, reference: Text, answer: Text) -> tuple[str, str] | None:
    def own_numbers(text: Text, other: Text) -> list[str]:
        is_own = text.is_number & ~text.occurs_in(other) & ~text.occurs_in(prompt)
        return [word for word in np.array(text.words, dtype=object)[is_own] if word != "one"]

    return next(zip(own_numbers(reference, answer), own_numbers(answer, reference)), None)


def _replaced_word(reference: Text, answer: Text) -> tuple[str, str] | None:
    """In a near copy of the reference, a word in another's place. It may be a synonym, or any opposite or rival."""
    matcher = SequenceMatcher(None, list(reference.stems), list(answer.stems), autojunk=False)
    if matcher.quick_ratio() < _NEAR_COPY or matcher.ratio() < _NEAR_COPY:
        return None
    is_lost, is_telling = _carries_a_role(reference) & ~reference.occurs_in(answer), _carries_a_role(answer)
    for change, start, end, answer_start, answer_end in matcher.get_opcodes():
        lost, found = np.flatnonzero(is_lost[start:end]), np.flatnonzero(is_telling[answer_start:answer_end])
        if change == "replace" and len(lost) == len(found) == 1:
            return reference.words[start + lost[0]], answer.words[answer_start + found[0]]
    return None


def _carries_a_role(text: Text) -> np.ndarray:
    """The content words, the function words that give a direction, and an A beside a B."""
    return text.is_content | np.isin(text.words, [*_DIRECTIONS, *["a"] * ("b" in text.words)])
