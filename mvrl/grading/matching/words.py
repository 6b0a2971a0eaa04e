"""Marking by the words: what a match earns, keys of a word or two, and lists of them."""

import unicodedata
from functools import lru_cache
from typing import NamedTuple, Protocol

import regex
from rapidfuzz.distance import OSA

from mvrl.grading.text import DIGITS, FUNCTION_WORDS, NEGATION, NEGATIVE_PREFIXES, stem

MOST = 0.8
HALF = 0.5
_FILLER = (FUNCTION_WORDS | {"it's", "that's", "answer", "called", "think"}) - {"or", "but", "if", "than"}
_ARTICLES = ("a", "an", "the")
# Punctuation goes, but not the symbols that tell C from C++, x-y from xy, n! from n, or 2.5 from 25.
_PUNCTUATION = regex.compile(
    r"""["“”\u2018`¿¡;。] | (?<!\w)' | '(?!\w)    # quotes
      | (?<!\d)[,:] | [.,:](?!\d)              # stops outside a number
      | (?<=\w\w)[!?]+(?!\S)                   # the end of a sentence
      | (?<=\pL\pL)-(?=\w) | (?<=\w)-(?=\pL\pL)  # hyphens""",
    regex.VERBOSE,
)
_TOKEN = regex.compile(r"\w+(?:['.]\w+)*|\S")
_POWER_SIGN = regex.compile(r"(?<=\pL)\^(?=\d)")
_CASE_TELLS = regex.compile(r"\pL\pL|\S*\p{Ll}\p{Lu}\S*")  # Co and CO, AaBb and aaBB
_DOUBLED = regex.compile(r"(\pL)\1")
_LETTERS_FOR_A_SLIP = 5
_LETTERS_FOR_TWO_SLIPS = 10
_PREFIX_LETTERS = 4


class Mark(NamedTuple):
    """An answer's `share` of the question's points, and the `doubt` for which a teacher should look, if any."""

    share: float
    doubt: str = ""


RIGHT = Mark(1.0)
WRONG = Mark(0.0)
UNMATCHED = Mark(0.0, "not in the key")
DENIED = Mark(0.0, "the key, negated")
HEDGED = Mark(0.0, "more than one answer")


class Accepted(Protocol):
    """One accepted answer to one question."""

    def judge(self, answer: str) -> Mark:
        """Compare a tidied answer that is not empty."""


def partial_credit(given: set[str], needed: set[str]) -> Mark | None:
    """The items in both sets as a share of those in either, or None if there is none.

    >>> partial_credit({"a"}, {"a", "c"}).share
    0.5
    """
    found = given & needed
    return Mark(len(found) / len(given | needed), "some of the key's items") if found else None


def _words_of(text: str) -> list[str]:
    """The words and symbols of a text as typed, without punctuation or an opening article."""
    words = _TOKEN.findall(_PUNCTUATION.sub(" ", _POWER_SIGN.sub("", text))) or text.split()
    has_article = len(words) > 1 and words[0].casefold() in _ARTICLES and len(words[1]) > 1
    return words[has_article:]


def folded(text: str) -> list[str]:
    """The same words, in the form in which they are compared."""
    return [DIGITS.get(word.casefold(), word.casefold()) for word in _words_of(text)]


def own_words(words: list[str], prompt: str) -> list[str]:
    """Those that say something: neither filler nor taken from the question."""
    given = _stems_given(prompt)
    return [word for word in words if word not in _FILLER and stem(word) not in given]


def objection(other_words: list[str]) -> Mark | None:
    """The mark on an answer that holds the key, if its other words take it back."""
    if any(NEGATION.fullmatch(word) or word == "non" for word in other_words):
        return DENIED
    return HEDGED if "or" in other_words else None


@lru_cache(maxsize=16)
def _stems_given(prompt: str) -> set[str]:
    return {stem(word) for word in folded(prompt) if word != "or" and not NEGATION.fullmatch(word)}


class Words:
    """A key that an answer has to spell.

    >>> key = Words("Canberra", "What is the capital?")
    >>> [key.judge(answer).share for answer in ("The capital is canberra.", "Canbera", "Melbourne")]
    [1.0, 0.8, 0.0]
    """

    def __init__(self, key: str, prompt: str) -> None:
        self._typed, self._words = " ".join(_words_of(key)), folded(key)
        self._joined = "".join(self._words)
        self._needed = own_words(self._words, prompt)
        # Where the question offers the key among others, its words are rival answers and not filler.
        self._prompt = prompt if self._needed else ""

    def judge(self, answer: str) -> Mark:
        """Look for the key: alone, among other words, misspelt, then in part."""
        words = folded(answer)
        if "".join(words) == self._joined:
            return self._judge_capitals(" ".join(_words_of(answer)))
        if others := _around(words, self._words):
            if not (extra := own_words(others, self._prompt)):
                typed = (word for word in _words_of(answer) if word.casefold() == self._typed.casefold())
                return self._judge_capitals(next(typed, self._typed))
            return objection(others) or Mark(MOST if len(extra) == 1 else HALF, "the key among other words")
        own = own_words(words, self._prompt)
        return self._judge_spelling(words, self._words) or self._judge_gist(own) or UNMATCHED

    def _judge_capitals(self, typed: str) -> Mark:
        differs = typed != self._typed and typed.casefold() == self._typed.casefold()
        return Mark(1.0, "other capitals") if differs and _CASE_TELLS.fullmatch(self._typed) else RIGHT

    def _judge_spelling(self, words: list[str], key: list[str]) -> Mark | None:
        if len(words) == len(key):
            if list(map(stem, words)) == list(map(stem, key)):
                return Mark(1.0, "another form of the key")
            is_near = all(map(_is_slip, words, key))
        else:
            is_near = "".join(key).isalpha() and _is_slip("".join(words), "".join(key))
        return Mark(MOST, "misspelt, or another word") if is_near else None

    def _judge_gist(self, own: list[str]) -> Mark | None:
        """Compare what is left of both without filler and the question's words."""
        if not own or not self._needed:
            return None
        if own == self._needed:
            return Mark(MOST, "the key in other wording")
        if set(own) < set(self._needed) and self._joined.isalnum():
            return Mark(HALF, "a part of the key")
        return self._judge_spelling(own, self._needed)


class WordList:
    """A key of several items that are all needed, as in a question with tick boxes.

    >>> WordList("red; green", "Which?").judge("Green, red").share
    1.0
    """

    def __init__(self, key: str, prompt: str) -> None:
        self._whole = Words(key, prompt)
        self._items = _items_of(key)
        self._is_ticked = ";" in key  # quiz tools join ticked boxes so, in any order

    def judge(self, answer: str) -> Mark:
        """Compare the items, with part of the marks for part of them."""
        items = _items_of(answer)
        if items == self._items:
            return RIGHT
        if sorted(items) == sorted(self._items):
            return RIGHT if self._is_ticked else Mark(1.0, "in another order")
        partly = partial_credit(set(items), set(self._items)) or UNMATCHED
        whole = self._whole.judge(answer)
        has_extra_ticks = self._is_ticked and set(items) > set(self._items) and whole.doubt
        return partly if has_extra_ticks else max(partly, whole, key=lambda mark: mark.share)


def _items_of(text: str) -> list[str]:
    """The items of a list, each in the form in which it is compared."""
    return ["".join(folded(item)) for item in regex.split(r"[;,&]|\band\b", text) if item.strip()]


def _around(words: list[str], key: list[str]) -> list[str]:
    """The words before and after the key, or none if it does not occur."""
    for start in range(len(words)):
        end = start + len(key)
        if words[start:end] == key:
            # x+1 is no answer "x" with more words.
            is_glued = any(not word[0].isalnum() and word not in "()-/" for word in words[end : end + 1])
            return [] if is_glued else words[:start] + words[end:]
    return []


def _is_slip(word: str, key: str) -> bool:
    """Whether two words differ by no more than accents, doubled letters and a slip of the hand."""
    word, key = _unaccented(word), _unaccented(key)
    if word == key:
        return True
    if len(key) < _LETTERS_FOR_A_SLIP or regex.sub(r"\pL", "", word) != regex.sub(r"\pL", "", key):
        return False
    shorter, longer = sorted((word, key), key=len)
    if any(longer == prefix + shorter for prefix in NEGATIVE_PREFIXES):
        return False
    # Two changes at the start make opposites: exothermic and endothermic, hypotonic and hypertonic.
    slips = 2 if len(key) >= _LETTERS_FOR_TWO_SLIPS and word[:_PREFIX_LETTERS] == key[:_PREFIX_LETTERS] else 1
    spellings = [(word, key), (_DOUBLED.sub(r"\1", word), _DOUBLED.sub(r"\1", key))]
    return any(OSA.distance(*pair, score_cutoff=slips) <= slips for pair in spellings)


def _unaccented(word: str) -> str:
    return regex.sub(r"\p{Mn}", "", unicodedata.normalize("NFD", word))
