"""What a grader is given and what it returns, and the answers that are odd by their words alone."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import Enum
from functools import cached_property
from typing import Protocol

import numpy as np

from mvrl.grading.text import MAX_WORDS, Text, parse

_NO = set(parse("no not").stems)
_NOTHING = _NO | set(parse("none nothing").stems)
_KNOWING = set(parse("know idea clue sure remember recall understand answer").stems)
_GIVING_UP = set(parse("idk dunno forgot forget unsure").stems)
_EXCUSES = _NO | _KNOWING | _GIVING_UP | set(parse("really sorry honestly just any all question im").stems)
_LONG_REFERENCE_KEY_WORDS = 4
_LONG_ANSWER_WORDS = 150
_MOSTLY = 0.7


class Oddity(Enum):
    """What is odd about an answer, in the words that the teacher reads."""

    EMPTY = "empty"
    GIVES_UP = "giving up"
    COPIES_QUESTION = "the question copied back"
    FRAGMENT = "one word for a long reference"
    NEGATES = "negating the reference"
    OTHER_SCRIPT = "in another script"
    TOO_LONG = "very long"
    UNKNOWN_WORDS = "with no known word"
    OFF_TOPIC = "off the topic"


NON_ANSWERS = (Oddity.EMPTY, Oddity.GIVES_UP, Oddity.COPIES_QUESTION)


@dataclass(frozen=True)
class Question:
    """A question with its reference and its distinct answers.

    >>> from mvrl.grading.text import parse
    >>> Question(parse("What is a stack?"), parse("A stack is a pile"), []).is_key.tolist()
    [False, False, False, False, True]
    """

    prompt: Text
    reference: Text
    answers: list[Text]

    @cached_property
    def is_given(self) -> np.ndarray:
        """The reference's words that the question gives away."""
        return self.reference.occurs_in(self.prompt)

    @cached_property
    def is_key(self) -> np.ndarray:
        """The reference's words that a student has to supply."""
        new = self.reference.is_content & ~self.is_given
        return new if new.any() else self.reference.is_content

    @cached_property
    def oddities(self) -> list[Oddity | None]:
        """What the words alone show to be odd about each answer."""
        return [screen(self.prompt, self.reference, answer) for answer in self.answers]

    def missing(self, covered: np.ndarray) -> list[str]:
        """The key words, as the reference spells them, of which no occurrence is `covered`."""
        reference = self.reference
        seen, words = set(reference.stems[covered]), []
        for stem, (start, end) in zip(reference.stems[self.is_key], reference.spans[self.is_key]):
            if stem not in seen:
                seen.add(stem)
                words.append(reference.string[start:end])
        return words


@dataclass(frozen=True)
class Scores:
    """A grader's reading of one question, with a row for each answer."""

    similarity: np.ndarray  # from 0 to 1
    unaided_share: np.ndarray  # the share of the maximum grade to suggest while no grade is known
    coverage: np.ndarray  # how well each word of the reference is covered, from 0 to 1
    meaning: np.ndarray  # a unit vector for the whole answer, or zeros
    oddities: list[Oddity | None]  # what only the grader can tell, such as that it knows none of the words
    floor: float = 0.0  # what an attempt with no similarity is expected to earn on top, until grades tell otherwise


class Grader(Protocol):
    """What `mvrl.grading.exam.Exam` needs for open answers."""

    def score(self, questions: Sequence[Question]) -> Iterator[Scores]:
        """Compare each question's answers with its reference. No grade is in reach, and nothing loads until asked."""


def screen(prompt: Text, reference: Text, answer: Text) -> Oddity | None:
    """What the words alone show to be odd about an answer, if anything.

    >>> screen(parse("What is a stack?"), parse("Last in, first out."), parse("I have no idea")).value
    'giving up'
    """
    if not answer.words:
        return Oddity.EMPTY
    if answer.words == reference.words:
        return None
    own_stems = answer.content_stems - prompt.content_stems
    key_count = len(reference.content_stems - prompt.content_stems)
    if own_stems <= _EXCUSES and _gives_up(answer, reference):
        return Oddity.GIVES_UP
    if own_stems <= _EXCUSES - _NO - reference.content_stems and _repeats(answer, prompt, in_any_order=key_count > 1):
        return Oddity.COPIES_QUESTION
    if _script(reference) and _script(answer) not in (None, _script(reference), _script(prompt)):
        return Oddity.OTHER_SCRIPT
    if len(answer) >= min(max(_LONG_ANSWER_WORDS, 3 * len(reference)), MAX_WORDS):
        return Oddity.TOO_LONG
    if len(answer.content_stems) <= 1 and key_count >= _LONG_REFERENCE_KEY_WORDS:
        return Oddity.FRAGMENT
    return Oddity.NEGATES if _negates(answer, prompt, reference) else None


def _gives_up(answer: Text, reference: Text) -> bool:
    stems = answer.content_stems
    is_about_the_writer = answer.words[0] in ("i", "i'm") or not (stems - _NO) & reference.content_stems
    return is_about_the_writer and bool(stems & _GIVING_UP or (stems & _NO and stems & _KNOWING))


def _repeats(answer: Text, prompt: Text, in_any_order: bool) -> bool:
    """Where a yes is all that the reference adds, "A stack is ordered" may answer "Is a stack ordered?"."""
    if in_any_order and len(prompt.content_stems) > 2 and prompt.content_stems <= answer.content_stems:
        return True
    blocks = SequenceMatcher(None, prompt.words, answer.words).get_matching_blocks()
    return sum(block.size for block in blocks) > 0.9 * len(prompt)


def _negates(answer: Text, prompt: Text, reference: Text) -> bool:
    """Whether an answer, mostly in the words of the reference, denies what the reference affirms."""
    if reference.is_negated.any() or _NOTHING & reference.content_stems:
        return False
    denied = set(answer.stems[answer.is_negated & answer.is_content])
    withheld = Counter(reference.stems) - Counter(answer.stems[~answer.is_negated])
    stems = answer.content_stems - _NO
    borrowed = stems & (reference.content_stems | prompt.content_stems)
    return len(denied & withheld.keys()) > _MOSTLY * len(denied) and len(borrowed) > _MOSTLY * len(stems)


def _script(text: Text) -> str | None:
    initials = (word[0] for word in text.words if word[0].isalpha())
    scripts = Counter(unicodedata.name(letter, "").partition(" ")[0] for letter in initials)
    return max(scripts, key=scripts.__getitem__, default=None)
