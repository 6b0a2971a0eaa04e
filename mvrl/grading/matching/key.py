"""A question's accepted answers, and whether they are matched or compared by meaning."""

from collections import Counter

import regex

from mvrl.grading.matching.choices import OPENS_WITH_TRUTH, Letters, Option, Parts, YesOrNo, split_parts, ticked
from mvrl.grading.matching.quantities import Quantity, judge_capitals
from mvrl.grading.matching.words import RIGHT, UNMATCHED, WRONG, Accepted, Mark, WordList, Words, folded, own_words

MARKINGS = ("choice", "words", "meaning")
_SHORT_WORDS = 2
_LONGEST_MATCHED = 2_000  # characters of an answer
_EXPLAINING_WORDS = 2  # beyond the key's own
_EXPLAINING_STUDENTS = 5
_EXPLAINING_SHARE = 0.25
_CHOOSING_STUDENTS = 6
_CHOOSING_SHARE = 0.7
_MOST_OPTIONS = 6
_OTHER_OPTION = Mark(0.0, "seems to be another option of a multiple choice")
_SPACED_BAR = regex.compile(r" \| (?![^()]*\))")
_BARE_BARS = regex.compile(r"[\w.-][^|()]*(\| ?[\w.-][^|()]*)+")
_EITHER_OR = regex.compile(r" or | OR |(?<=\pL\pL) / (?=\pL\pL)")
_LIST = regex.compile(r"[;&]|\D,|, | and ")
_NAME_OR_DATE = regex.compile(r"[\p{Lu}\d]\S*(( (of|the|da|de|van|von)){0,2} [\p{Lu}\d]\S*){1,3}")
_UNSPACED_SCRIPT = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{9}")


class Key:
    """How one question is marked. All texts are tidied.

    `marking` and `tolerance` are as for an `Exam`. Without a marking, the form of the reference decides, and so do the
    class's `answers`: how many students gave each.

    >>> Key("What is the capital of Australia?", "Canberra").judge("canbera")
    Mark(share=0.8, doubt='misspelt, or another word')
    """

    def __init__(
        self, prompt: str, reference: str, marking: str = "", tolerance: str = "", answers: Counter[str] | None = None
    ) -> None:
        marking, answers = marking.casefold(), answers or Counter()
        if marking and marking not in MARKINGS:
            raise ValueError(f"The marking of {prompt!r} is {marking!r}. Use {', '.join(MARKINGS)} or nothing.")
        self.prompt, self.accepted = prompt, split_accepted(reference)
        if not self.accepted:
            raise ValueError(f"The question {prompt!r} has no reference answer.")
        self.is_matched = marking != "meaning"  # whether `judge` applies. If not, the answers are for a grader.
        self.invites_sentences = False  # whether the key is short, yet explanations are expected: a grader weighs those
        forms = [_read(_as_meant(each, answers), prompt, tolerance) for each in self.accepted]
        self._forms: list[Accepted]
        if marking == "choice":
            self._forms = [Parts.read(each, Option) or Option(each) for each in (reference, *self.accepted)]
        elif not marking and not any(forms) and _looks_chosen(self.accepted, answers):
            self._forms = [Option(each, otherwise=_OTHER_OPTION) for each in self.accepted]
        else:
            self._forms = [form or Words(each, prompt) for form, each in zip(forms, self.accepted)]
            if not marking:
                self.is_matched = any(forms)
                self.invites_sentences = self.is_matched and (not all(forms) or self._is_explained(answers))

    def judge(self, answer: str) -> Mark:
        """The best mark of any accepted answer. A doubt outlives another accepted answer's plain no."""
        if not answer:
            return WRONG
        if answer in self.accepted:
            return RIGHT
        if len(answer) > _LONGEST_MATCHED:
            return UNMATCHED
        marks = [form.judge(answer) for form in self._forms]
        if not any(mark.share for mark in marks):
            return max(marks, key=lambda mark: mark.doubt)
        best = min(marks, key=lambda mark: (-mark.share, mark.doubt))
        capitals = judge_capitals(" | ".join(self.accepted), answer)
        return min(best, capitals, key=lambda mark: (mark.share, not mark.doubt))

    def _is_explained(self, answers: Counter[str]) -> bool:
        """Whether much of the class writes sentences for a key of words, as in "How are arrays passed?"."""
        if not all(isinstance(form, Words | WordList) for form in self._forms):
            return False
        sentence = len(folded(self.accepted[0])) + _EXPLAINING_WORDS
        lengths = (len(own_words(folded(answer[:_LONGEST_MATCHED]), self.prompt)) for answer in answers)
        explaining = sum(length >= sentence for length in lengths)
        return explaining >= max(_EXPLAINING_STUDENTS, _EXPLAINING_SHARE * answers.total())


def split_accepted(reference: str) -> list[str]:
    """The accepted answers between bars. The bars of `|x|`, `a || b` and `P(A | B)` belong to the answer.

    >>> split_accepted("USA | United States"), split_accepted("P(A | B)")
    (['USA', 'United States'], ['P(A | B)'])
    """
    parts = _SPACED_BAR.split(reference)
    if len(parts) == 1 and _BARE_BARS.fullmatch(reference):
        parts = reference.split("|")
    return [part.strip() for part in parts if part.strip()]


def is_short(text: str) -> bool:
    """Whether a text is at most two words after its article, a name, a date or a formula.

    >>> [is_short(text) for text in ("the cell wall", "World War II", "2x + 1", "It stores an address")]
    [True, True, True, False]
    """
    text = regex.sub(r"(?i)^(a|an|the) ", "", text)
    is_formula = not regex.search(r"\pL{4}|\pL\pL \pL\pL", text) and regex.search(r"[-+=<>^*/(|]", text)
    is_few_words = len(text.split()) <= _SHORT_WORDS and not _UNSPACED_SCRIPT.search(text)
    return bool(is_few_words or is_formula or _NAME_OR_DATE.fullmatch(text))


def _as_meant(key: str, answers: Counter[str]) -> str:
    """Semicolons part items that are all needed, unless no student in the class gave a list."""
    items = ticked(key, key)  # Canvas joins ticked numbers as "2,3", which looks like a decimal
    has_list = (_LIST.search(answer) or len(ticked(answer, key) & items) > 1 for answer in answers)
    is_alternatives = answers and not split_parts(key) and not any(has_list)
    return regex.sub(r" ?; ?", " or ", key) if is_alternatives and ";" in key.rstrip(";") else key


def _looks_chosen(accepted: list[str], answers: Counter[str]) -> bool:
    """Students who write their own sentences do not agree letter for letter, with each other and with the key."""
    options: Counter[str] = Counter()
    for answer, students in answers.items():
        options.update(dict.fromkeys(ticked(answer, accepted[0]), students))
    right = set().union(*(ticked(each, each) for each in accepted))
    repeated = sum(students for students in options.values() if students > 1)
    is_agreed = repeated >= _CHOOSING_SHARE * options.total() and any(options[each] > 1 for each in right)
    return is_agreed and answers.total() - answers[""] >= _CHOOSING_STUDENTS and len(options) <= _MOST_OPTIONS


class _EitherOr:
    """A key such as "colour or color". It may also be one phrase, as "all or nothing" is."""

    def __init__(self, whole: Accepted, sides: list[Accepted]) -> None:
        self._whole, self._sides = whole, sides

    def judge(self, answer: str) -> Mark:
        side = max((side.judge(answer) for side in self._sides), key=lambda mark: mark.share)
        doubted = Mark(side.share, side.doubt or "one side of the key") if side.share else UNMATCHED
        return max(self._whole.judge(answer), doubted, key=lambda mark: mark.share)


def _read(key: str, prompt: str, tolerance: str) -> Accepted | None:
    """The form of one accepted answer, or None for a phrase or sentence."""
    if len(key) > _LONGEST_MATCHED:
        return None
    if parts := Parts.read(key, lambda part: _read(part, "", tolerance) or Words(part, "")):
        return parts
    if _EITHER_OR.search(key):
        sides = [_read(side, prompt, tolerance) for side in _EITHER_OR.split(key)]
        return _EitherOr(Words(key, prompt), list(filter(None, sides))) if all(sides) else None
    if form := YesOrNo.read(key, prompt) or Letters.read(key, prompt) or Quantity.read(key, prompt, tolerance):
        return form
    items = [item.strip() for item in regex.split(r";|, |(?<!\d),", key) if item.strip()]
    if len(items) > 1:
        return WordList(key, prompt) if all(map(is_short, items)) and not OPENS_WITH_TRUTH.match(key) else None
    return Words(key, prompt) if is_short(key) else None
