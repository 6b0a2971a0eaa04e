"""Splitting a text into words, with what grading needs to know about each. The word lists are English."""

import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import regex
import snowballstemmer

MAX_WORDS = 1_000
_MAX_CHARACTERS = 20 * MAX_WORDS

# Usual stop lists also drop "first", "less", "before" and "not", which decide whether an answer is right.
FUNCTION_WORDS = frozenset(
    regex.split(
        r"\s+",
        """a an the this that these those such there also so then than if because and or but as
        of to in on at by for from with into which who whom whose what when where how why
        i me my we us our you your he him his she her it its they them their
        am is are was were be been being do does did has have had will would shall should can could may might""",
    )
)
_NUMBER_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
DIGITS = {name: str(number) for number, name in enumerate(_NUMBER_NAMES)}
NEGATIVE_PREFIXES = ("un", "in", "im", "ir", "il", "dis", "de", "non", "a", "an", "ab", "anti", "mis")
NEGATION = regex.compile(r"not|no|never|neither|nor|without|cannot|\w+n't|(do|does|did|is|are|was|ca|wo)nt")
_CLAUSE_OPENERS = frozenset({"but", "because", "so", "while", "whereas", "if", "when", "since", "instead", "only"})
_CLAUSE_END = regex.compile(r"[.,;:!?()]")
_LINE_BREAK = regex.compile(r"<br\s*/?>|</?p>|&nbsp;", regex.IGNORECASE)
_SMALL_DIGITS = regex.compile(r"([⁺⁻]?[⁰¹²³⁴-⁹]+)|[¼-¾⅐-⅞]")  # NFKC alone makes 10² into 102, and 1½ into 11/2
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|(?<![\w)])-\d+(\.\d+)?|\d+\.\d+|\w+('\w+)?")
_NUMBER = regex.compile(r"-?[0-9]+(\.[0-9]+)?")
_STEMMER = snowballstemmer.stemmer("english")


@dataclass(frozen=True)
class Text:
    """A text of at most `MAX_WORDS` words. Every field but `string` has one entry a word."""

    string: str
    spans: np.ndarray
    words: list[str]
    stems: np.ndarray
    is_content: np.ndarray
    is_number: np.ndarray
    is_negated: np.ndarray

    def __len__(self) -> int:
        return len(self.words)

    @property
    def content_stems(self) -> set[str]:
        """The stems of all but the function words."""
        return set(self.stems[self.is_content])

    def occurs_in(self, other: "Text") -> np.ndarray:
        """For each word, whether `other` has it in any inflection."""
        stems = set(other.stems)
        return np.array([stem in stems for stem in self.stems], dtype=bool)


def tidy(string: str) -> str:
    """Remove differences that a reader does not see, and the line-break tags that quiz tools export.

    >>> tidy(" 10²  cells<br>")
    '10^2 cells'
    """
    string = _SMALL_DIGITS.sub(lambda match: f"^{match[0]}" if match[1] else f" {match[0]}", string)
    plain = unicodedata.normalize("NFKC", string).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return " ".join(_LINE_BREAK.sub(" ", plain).split())


def parse(string: str) -> Text:
    """Split a tidied string. One of symbols alone, such as `++`, has those as its words.

    >>> parse("It is not sorted").is_negated.tolist()
    [False, False, False, True]
    """
    string = string[:_MAX_CHARACTERS]
    matches = (list(_WORD.finditer(string)) or list(regex.finditer(r"\S+", string)))[:MAX_WORDS]
    words = [match[0].lower() for match in matches]
    stems = [stem(word) for word in words]
    return Text(
        string=string,
        spans=np.array([match.span() for match in matches], dtype=np.int32).reshape(-1, 2),
        words=words,
        stems=np.array(stems, dtype=object),
        is_content=np.array([word.partition("'")[0] not in FUNCTION_WORDS for word in words], dtype=bool),
        is_number=np.array([bool(_NUMBER.fullmatch(stem)) for stem in stems], dtype=bool),
        is_negated=_negated(string, matches),
    )


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    """A lower-case word without its inflection."""
    word = DIGITS.get(word, word)
    if _NUMBER.fullmatch(word):
        return word.rstrip("0").rstrip(".") if "." in word else word
    return "not" if NEGATION.fullmatch(word) and word != "no" else _STEMMER.stemWord(word)


def _negated(string: str, matches: list[regex.Match]) -> np.ndarray:
    """Mark the words between a negation and the end of its clause."""
    negated = np.zeros(len(matches), dtype=bool)
    in_scope, previous_end = False, 0
    for position, match in enumerate(matches):
        word = match[0].lower()
        if word in _CLAUSE_OPENERS or _CLAUSE_END.search(string, previous_end, match.start()):
            in_scope = False
        negated[position] = in_scope
        in_scope |= bool(NEGATION.fullmatch(word))
        previous_end = match.end()
    return negated
