"""Keys that pick among options: yes or no, letters, an option's whole text, or one option for each gap or pair."""

from collections.abc import Callable

import regex

from mvrl.grading.matching.words import (
    HALF,
    HEDGED,
    RIGHT,
    UNMATCHED,
    WRONG,
    Accepted,
    Mark,
    Words,
    folded,
    own_words,
    partial_credit,
)
from mvrl.grading.text import stem

_TRUTH = {"yes": True, "true": True, "no": False, "false": False}
_INITIALS = {"y": True, "t": True, "n": False, "f": False}
_SAID_ALONE = {
    **_TRUTH,
    **_INITIALS,
    **dict.fromkeys(("1", "yeah", "yep", "correct", "right", "agree", "not false"), True),
    **dict.fromkeys(("0", "nope", "incorrect", "wrong", "disagree", "untrue", "not true"), False),
}
OPENS_WITH_TRUTH = regex.compile(r"(yes|true|no|false)(\s*[,.;:!-]|\s+(because|since|as|it|they)\b)", regex.IGNORECASE)
_LEAD_IN = regex.compile(r"^((the|my|answer|option|choice|letter|is|it's|it|i think)\b[\s:]*)+(?=\S)", regex.IGNORECASE)
_LETTER = r"[(\['\"]?(\pL)[)\].'\"]*"
_LETTERS = regex.compile(rf"{_LETTER}(?:(?:\s*[,;&]\s*|\s+and\s+|\s+){_LETTER})*[;,]?")
# A full stop needs a capital or a digit after it, which leaves E. coli a name.
_LABELLED = regex.compile(r"\(?([A-Ha-h])(?:\)\s*|[.:]\s+(?=\P{Ll})|\s+[-–]\s+(?=\w\w))(.+)")
_EXPLANATION = regex.compile(r"\w\w[.!?] \p{Lu}|^[Bb]ecause")  # a choice with its reasons is an open answer
PAIRED = " -> "
_NUMBERED = regex.compile(r"(?i)(?:^|; ?)part (\d+): ?")  # Moodle's typed gaps: "part 1: iron; part 2: tin"
_BRACED = regex.compile(r"(\{(?P<gap>[^{}]*)\} ?)+")  # its gaps to select or drag into: "{iron} {tin}"
# Moodle's pairs are "Fe -> iron; Sn -> tin", and Canvas's "Fe=>iron,Sn=>tin". Either side may hold the separator.
_SIDES = regex.compile(r" -> |=>")
_BETWEEN_PAIRS = regex.compile(r"; (?<= -> [^;]*; )(?=.* -> )|,(?=[^,]*=>)(?<==>.*)")


class YesOrNo:
    """A key of yes, no, true or false.

    >>> [YesOrNo.read("True", "Is it?").judge(answer).share for answer in ("T", "yes", "F")]
    [1.0, 1.0, 0.0]
    """

    def __init__(self, truth: bool, prompt: str) -> None:
        self._truth, self._prompt = truth, prompt

    @classmethod
    def read(cls, key: str, prompt: str) -> "YesOrNo | None":
        """The key, if it has this form."""
        truth = _TRUTH.get(" ".join(folded(key)))
        return None if truth is None else cls(truth, prompt)

    def judge(self, answer: str) -> Mark:
        """Compare a lone yes or no, or one that opens a sentence. The rest of that may take it back."""
        words = folded(answer)
        said = _SAID_ALONE.get(" ".join(own_words(words, "")))
        if said is not None and not OPENS_WITH_TRUTH.match(answer):
            return RIGHT if said == self._truth else WRONG
        truths = {_TRUTH[word] for word in words if word in _TRUTH}
        if len(truths) > 1:
            return HEDGED
        if OPENS_WITH_TRUTH.match(answer):
            said = truths == {True}
            is_plain = self._only_repeats(words[1:], said)
            return Mark(float(said == self._truth), "" if is_plain else "a yes or no with more words")
        return Mark(0.0, "neither a plain yes nor a plain no")

    def _only_repeats(self, rest: list[str], said: bool) -> bool:
        """Whether the words after a yes affirm the question, or those after a no deny it, and say nothing else."""
        asked = [stem(word) for word in folded(self._prompt)]
        claim = [stem(word) for word in own_words(rest, "")]
        remaining = iter(asked)
        is_in_order = all(word in remaining for word in claim if word != "not")
        return not rest or (is_in_order and "not" not in asked and claim.count("not") == (not said))


class Letters:
    """A key such as `B`, `A, C` or `B) Canberra`.

    >>> [Letters.read("B", "Which?").judge(answer).share for answer in ("(b)", "B) Canberra", "C")]
    [1.0, 1.0, 0.0]
    """

    def __init__(self, letters: list[str], text: Words | None = None) -> None:
        self._letters, self._text = letters, text

    @classmethod
    def read(cls, key: str, prompt: str) -> "Letters | None":
        """The key, if it has this form."""
        if letters := _letters(key):
            return cls(letters)
        labelled = _LABELLED.fullmatch(key)
        if not labelled or _EXPLANATION.search(labelled[2]):
            return None
        return cls([labelled[1].casefold()], Words(labelled[2], prompt))

    def judge(self, answer: str) -> Mark:
        """Compare the letters, or the option's text where the key has it."""
        bare = _LEAD_IN.sub("", answer)
        if letters := _letters(bare):
            return self._judge_letters(letters)
        if len(self._letters) > 1 and regex.fullmatch(r"[A-Ha-h]+", bare):
            return self._judge_letters(list(bare.casefold()))
        if labelled := _LABELLED.fullmatch(bare):
            return self._judge_labelled(labelled[1].casefold(), labelled[2])
        if self._text:
            return self._text.judge(answer)
        truth = _INITIALS.get("".join(self._letters))
        return UNMATCHED if truth is None else YesOrNo(truth, "").judge(answer)

    def _judge_letters(self, letters: list[str]) -> Mark:
        if letters == self._letters:
            return RIGHT
        if set(letters) == set(self._letters):
            # A key that is not in alphabetical order may be a sequence.
            return RIGHT if self._letters == sorted(self._letters) else Mark(HALF, "in another order")
        if len(letters) == len(self._letters) == 1 and self._letters[0] in _INITIALS:
            is_same_truth = _INITIALS.get(letters[0]) == _INITIALS[self._letters[0]]
            return UNMATCHED if is_same_truth else WRONG
        if len(self._letters) == 1:
            return HEDGED if self._letters[0] in letters else WRONG
        return partial_credit(set(letters), set(self._letters)) or WRONG

    def _judge_labelled(self, letter: str, text: str) -> Mark:
        if more := regex.findall(r"(?:[;,]|\bor|\band)\s*\(?([A-Ha-h])(?:[).]|$)", f";{text}"):
            return self._judge_letters([letter, *map(str.casefold, more)])
        mark = self._judge_letters([letter])
        if self._text and (mark == RIGHT) != (self._text.judge(text).share > HALF):
            return Mark(HALF, "the letter and the words disagree")
        return mark


def _letters(text: str) -> list[str]:
    match = _LETTERS.fullmatch(text)
    return [letter.casefold() for letter in match.captures(1) + match.captures(2)] if match else []


class Option:
    """The text of the right option, or of several between semicolons. Any other option is `otherwise`.

    >>> Option("Oxygen; Carbon").judge("Carbon,Oxygen").share
    1.0
    """

    def __init__(self, key: str, otherwise: Mark = WRONG) -> None:
        self._key, self._otherwise = key, otherwise

    def judge(self, answer: str) -> Mark:
        """Compare the ticked options with the key's."""
        chosen, right = ticked(answer, self._key), ticked(self._key, self._key)
        if chosen == right:
            return RIGHT
        if set(map(str.casefold, chosen)) == set(map(str.casefold, right)):
            return Mark(1.0, "other capitals")
        return partial_credit(chosen, right) or self._otherwise


def ticked(answer: str, key: str) -> set[str]:
    """The options in an answer. Quiz tools join them with semicolons or commas, so both part them if `key` has many."""
    options = regex.split(r"[;,]", answer) if ";" in key else [answer]
    return {option.strip().removesuffix(".") for option in options if option.strip()}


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
