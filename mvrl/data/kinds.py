"""What a column holds, judged from its cells. Files and data frames share these heuristics, and each stands once."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from mvrl.core.matrices import Matrix, blocks, values_of
from mvrl.core.names import folded

FEATURE_KINDS = ("category", "code", "text", "picture")  # a code is a category whose letter case counts
KINDS = (*FEATURE_KINDS, "date", "name", "identifier", "unused")
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp")
MAX_CATEGORIES = 1_000
ROWS_SEEN = 1_000
# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"

_CELLS_SEEN = 200
_MIN_GENES, _MIN_TOP_COUNT, _MIN_ZEROS = 100, 10, 0.25
_SHORT_WORDS = {"no", "ok", "ja", "si", "sí", "da"}
_INITIALS = ({"f", "m"}, {"n", "y"}, {"f", "t"}, {"l", "r"})  # of two words, and so no codes
_DAY, _YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(1[89]|20)\d\d"
_MONTH = r"(j[aä]n|f[eé][bv]|m[aä]r|mrt|a[pvb]r|ma[iyg]|mei|ju[nli]|a[uog][gûo]|se[pt]|o[ckut]t|nov|d[eéi][czs])\w*\.?"
_TIME = r"[ ,t]+\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m|z|utc|[-+]\d\d:?\d\d)?"
_DATE_FORMS = (
    rf"{_YEAR}[-/.]{_DAY}[-/.]{_DAY}",
    rf"{_YEAR}[-/](0[1-9]|1[0-2])",
    rf"{_DAY}(/{_DAY}/|-{_DAY}-|\. ?{_DAY}\. ?){_YEAR}",
    rf"{_DAY}/{_DAY}/\d\d|(?=.{{8}}){_DAY}[-.]{_DAY}[-.]\d\d",
    rf"({_DAY}(\.|st|nd|rd|th)?[-/ ]?)?{_MONTH},?[-/ ]?{_YEAR}",
    rf"{_DAY}[-/ ]?{_MONTH}[-/ ]?\d\d",
    rf"{_MONTH} {_DAY}(st|nd|rd|th)?,? {_YEAR}",
)
_DATE = re.compile(rf"([a-z]{{3,9}}, )?({'|'.join(_DATE_FORMS)})({_TIME})?", re.IGNORECASE)

_SUBJECTS = "patient|subject|participant|donor|person|individual|customer|client|user|student|employee"
_GROUP_COLUMN = re.compile(
    rf"(?i:(.*[ _.-])?(id|{_SUBJECTS}|animal|mouse|household)s?([ _.-]?(id|no|nr|number|code|name))?)|.*[a-z](Id|ID)"
)
_PEOPLE_COLUMN = re.compile(
    rf"({_SUBJECTS}|author|doctor|physician|owner|contact|first|last|full|sur|given|family|)[ _.-]?(name)?s?", re.I
)
_SUBJECT_COLUMN = re.compile(rf"({_SUBJECTS})s?[ _.-]?(id|no|nr|number|code|name)?|id|mrn", re.I)
_CONTACT = re.compile(r"\w@\w|(\d[-. ()]*){7}")
_PROSE_COLUMN = re.compile("text|title|descr|product|item|job|position|occupation|diagnos|comment|note|review", re.I)
_NAME = re.compile(r"[^\W\d_]+((['’-]|[.,]? |\.)[^\W\d_]+){0,4}\.?")  # noqa: RUF001
_PARTICLES = {"van", "von", "de", "der", "den", "da", "di", "del", "la", "le", "bin", "al"}


def infer_kind(column: str, cells: Sequence[str], declared: bool = False) -> str:
    """Which of `KINDS` a column of text is. `declared` says that its owner made it categorical.

    >>> infer_kind("tissue", ["Tumor", "tumor", "normal", ""]), infer_kind("rs123", ["AA", "Aa", "aa", "AA"])
    ('category', 'code')
    """
    if not (cells := list(filter(None, cells))):
        return "identifier"
    values = sorted(set(map(folded, set(cells))))
    length = np.mean([length_in_words(value) for value in values[:1000]])
    repeats = 2 * len(values) <= len(cells) or (len(values) <= 10 and len(values) < len(cells))
    short_and_few = length <= 4 and len(values) <= (MAX_CATEGORIES if length < 2 else 50)
    if are_pictures(cells):
        return "picture"
    if not declared and are_dates(cells):
        return "date"
    if (repeats and short_and_few) or (declared and len(values) <= MAX_CATEGORIES):
        return "code" if len(set(category_spellings(cells).values())) > len(values) else "category"
    if are_people(column, cells):
        return "name"
    return "text" if (length >= 2 or repeats) and any(map(_has_a_word, values)) else "identifier"


def category_spellings(cells: Iterable[str]) -> dict[str, str]:
    """Each cell's category, under its first spelling. Words fold their letter case, and short codes keep it.

    >>> category_spellings(["Tumor", "tumor ", "AA", "Aa", "aa"])
    {'Tumor': 'Tumor', 'tumor ': 'Tumor', 'AA': 'AA', 'Aa': 'Aa', 'aa': 'aa'}
    """
    cells = list(dict.fromkeys(cells))
    are_initials = set(map(folded, filter(None, cells))) in _INITIALS
    first: dict[str, str] = {}
    return {
        cell: first.setdefault(spaced(cell) if is_code(cell) and not are_initials else folded(cell), spaced(cell))
        for cell in cells
    }


def spaced(cell: str) -> str:
    """With accents and spaces written one way, and the letter case kept."""
    return " ".join(unicodedata.normalize("NFKC", cell).split())


def length_in_words(text: str) -> float:
    return len(text.split()) + len(re.findall(f"[{UNSPACED}]", text)) / 2


def are_raw_counts(matrix: Matrix) -> bool:
    """Many features of whole numbers, often zero. Unlike genotypes, ratings and flags, some run high."""
    if matrix.shape[1] < _MIN_GENES:
        return False
    sample = matrix[:: 1 + matrix.shape[0] // ROWS_SEEN]
    values = values_of(sample)
    has_zeros = np.count_nonzero(values) <= (1 - _MIN_ZEROS) * sample.shape[0] * sample.shape[1]
    return bool(has_zeros and (values >= _MIN_TOP_COUNT).any() and holds_counts(values))


def holds_counts(values: np.ndarray) -> bool:
    flat = values.reshape(-1)
    return all(not ((flat[part] < 0) | (flat[part] > np.floor(flat[part]))).any() for part in blocks(flat.size, 8))


def are_dates(cells: Sequence[str]) -> bool:
    """Whether filled cells are dates in any usual spelling, perhaps with a time.

    >>> are_dates(["1 Jan 2024", "01.02.2024", "2024-03-01 12:00"]), are_dates(["1.2.3", "4.5.6"])
    (True, False)
    """
    return _most(cells, _DATE.fullmatch)


def are_pictures(cells: Sequence[str]) -> bool:
    return _most(cells, lambda cell: cell.lower().endswith(PICTURE_SUFFIXES))


def are_people(column: str, cells: Sequence[str]) -> bool:
    """A few words of letters under a heading such as `name`, or else two or three with capitals that seldom recur."""
    if _PEOPLE_COLUMN.fullmatch(column):
        return _most(cells, _NAME.fullmatch)
    return not _PROSE_COLUMN.search(column) and 2 * len(set(cells)) > len(cells) and _most(cells, _is_full_name)


def is_group_like(column: str) -> bool:
    return bool(_GROUP_COLUMN.fullmatch(column))


def are_subject_ids(column: str, values: Sequence[str]) -> bool:
    """Many different `values` under a heading such as `patient_id`."""
    return len(values) > 10 and bool(_SUBJECT_COLUMN.fullmatch(column))


def are_personal(column: str, values: Sequence[str]) -> bool:
    """Whether a column's different `values` may be names of people, or some are addresses or phone numbers."""
    return are_people(column, values) or is_group_like(column) or any(map(_CONTACT.search, values))


def is_code(cell: str) -> bool:
    """No run of three letters, as in Aa or A/a; or pairs of alleles, as in AaBb."""
    letters = folded(cell)
    if re.fullmatch(r"(([a-z])\2)+|([a-z])\3+", letters):
        return True
    return len(letters) <= 5 and not re.search(r"[^\W\d_]{3}", letters) and letters not in _SHORT_WORDS


def _has_a_word(text: str) -> bool:
    return bool(re.search(rf"[^\W\d]{{2}}|[{UNSPACED}]", text))


def _is_full_name(cell: str) -> bool:
    words = [word for word in cell.split() if word not in _PARTICLES]
    return 2 <= len(words) <= 3 and all(word[0].isupper() for word in words) and bool(_NAME.fullmatch(cell))


def _most(cells: Sequence[str], test: Callable[[str], object]) -> bool:
    sample = [cell[-300:] for cell in cells[:: 1 + len(cells) // _CELLS_SEEN]]
    return bool(sample) and sum(bool(test(cell)) for cell in sample) >= 0.75 * len(sample)
