"""From a table's columns to a view's features, in a way that a model saves and repeats on new rows.

Words and categories that could name a person are redacted: a model neither learns from them nor stores them. Their
features stay, as columns of zeros, so that its matrices have the shapes of `MultiViewData.views`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import Matrix, dense, one_hot, unit_rows
from mvrl.core.names import counted, folded, listed, match_names
from mvrl.core.storable import storable
from mvrl.data.joining import places_of
from mvrl.data.kinds import UNSPACED, are_personal, are_subject_ids, is_code, is_group_like, spaced
from mvrl.data.raw import RawView, are_names
from mvrl.data.views import blank_rows, present_rows
from mvrl.preprocessing.scalers import inverse_document_frequency

MAX_WORDS = 20_000
_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
_REDACTED = "(rare)"
_LEFT_OUT = {
    "identifier": "empty, or a different word in each row.",
    "date": "dates.",
    "name": "people's names. If they are not, put the word text in their heading.",
}
MIN_ROWS = 5  # that have a word, for it to be kept
MANY_CATEGORIES = 10


@storable("ViewEncoder")
@dataclass(frozen=True)
class ViewEncoder:
    """Features are the `numbers`, a 0/1 column for each of the `categories`, then the TF-IDF of the `words`.

    `centre` and `spread` standardise the numbers of a sparse view, where a price in thousands would drown every word.

    Examples
    --------
    >>> import pandas as pd
    >>> encoder = fit_encoder("clinic", RawView.of(pd.DataFrame({"age": [50, 60, 70], "sex": ["F", "m", "f"]})))
    >>> encoder.features
    ['age', 'sex=f', 'sex=m']
    >>> encoder.encode(RawView.of(pd.DataFrame({"sex": ["M"], "age": [40]}))).tolist()
    [[40.0, 0.0, 1.0]]
    """

    name: str
    inputs: list[str]  # every column that the table had, used or not
    numbers: list[str]
    categories: dict[str, list[str]] = field(default_factory=dict)  # by column; a redacted one is ""
    words: dict[str, list[str]] = field(default_factory=dict)  # likewise
    idf: dict[str, np.ndarray] = field(default_factory=dict)  # the weights of the words
    centre: np.ndarray | None = None
    spread: np.ndarray | None = None
    codes: list[str] = field(default_factory=list)  # the categorical columns whose letter case counts
    personal: list[str] = field(default_factory=list)  # and those that may hold names
    raw_counts: bool = False  # of sequencing, which a model scales by each row's total before it logs them
    beside: str = ""  # the view whose table this one shares, if any

    @property
    def knows_columns(self) -> bool:
        """Whether the columns had names of their own. If not, they count by position."""
        return are_names(self.inputs)

    @property
    def vocabularies(self) -> dict[str, list[str]]:
        """The categories or the words of each column that has any, in the order of their features."""
        return self.categories | self.words

    @property
    def has_redactions(self) -> bool:
        return not all(map(all, self.vocabularies.values()))

    @property
    def texts(self) -> list[str]:
        """The columns that are read as text."""
        return list(self.vocabularies)

    @property
    def columns(self) -> list[str]:
        return self.numbers + self.texts

    @property
    def kinds(self) -> dict[str, str]:
        """What each of `columns` is read as."""
        categories = {name: "code" if name in self.codes else "category" for name in self.categories}
        return dict.fromkeys(self.numbers, "number") | categories | dict.fromkeys(self.words, "text")

    @property
    def n_features(self) -> int:
        return len(self.origins)

    @property
    def origins(self) -> list[str]:
        """The column behind each feature."""
        return self.numbers + [name for name, values in self.vocabularies.items() for _ in values]

    @property
    def features(self) -> list[str]:
        """A name for each feature: `age`, `site=north`, `review: soft`."""
        categories = [f"{name}={value or _REDACTED}" for name, values in self.categories.items() for value in values]
        words = [f"{name}: {word or _REDACTED}" for name, words in self.words.items() for word in words]
        return self.numbers + categories + words

    @property
    def description(self) -> list[str]:
        """What becomes of the columns that are not plain numbers."""
        counts = ["raw counts, to be scaled by each row's total and logged"] * self.raw_counts
        kinds = [("categories in", self.categories), ("free text in", self.words)]
        return [f"{kind} {listed(list(columns), 4)}" for kind, columns in kinds if columns] + counts

    def encode(self, view: RawView) -> Matrix:
        """The features of a view that has all of `columns`. A row of empty cells lacks the view."""
        found = self.find(view.columns)
        numbers = view.numbers([found[name] for name in self.numbers])
        if not self.texts:
            return numbers
        numbers, texts = dense(numbers), {name: view.cells(found[name]) for name in self.texts}
        empty = np.isnan(numbers).all(axis=1) & np.array([not any(cells) for cells in zip(*texts.values())])
        parts = [self._one_hot(name, texts[name]) for name in self.categories]
        parts += [_tf_idf(texts[name], words, self.idf[name]) for name, words in self.words.items()]
        if self.centre is not None:
            numbers = np.nan_to_num((numbers - self.centre) / self.spread, posinf=np.inf, neginf=-np.inf)
        elif not self.words:
            return blank_rows(np.hstack([numbers, *(part.toarray() for part in parts)]), empty)
        return blank_rows(sp.hstack([sp.csr_array(numbers), *parts], format="csr"), empty)

    def find(self, available: list[str]) -> dict[str, str]:
        """Each of `columns` as it is spelled among `available`."""
        found = match_names(self.columns, available)
        if missing := [name for name in self.columns if name not in found]:
            lacking = counted(len(missing), "fitted column")
            hint = " A series counts as one column: give one row as `frame.iloc[[0]]`." if len(available) == 1 else ""
            raise ValueError(f"The view {self.name!r} lacks {lacking}, such as {min(missing)!r}.{hint}")
        return found

    def remarks(self, view: RawView, matrix: Matrix) -> list[str]:
        """Notes on what was lost as `view` became `matrix`: the categories that were not there in fitting."""
        notes = []
        for name, column in match_names(self.categories, view.columns).items():
            new = sorted(set(self._spelled(name, view.cells(column))) - {"", *self.categories[name]})
            if new and all(self.categories[name]):  # or else they may be the redacted ones
                notes.append(f"The column {name!r} has the new categories {listed(new)}, which count as empty cells.")
        return notes

    def _one_hot(self, column: str, cells: list[str]) -> sp.csr_array:
        """An empty cell, or a category that is redacted or was not there in fitting, is a row of zeros."""
        values = [value or None for value in self.categories[column]]
        return one_hot(places_of(self._spelled(column, cells), values), len(values))

    def _spelled(self, column: str, cells: list[str]) -> list[str]:
        known = set(self.categories[column])

        def spelled(cell: str) -> str:
            keeps_case = column in self.codes and (spaced(cell) in known or is_code(cell))
            return spaced(cell) if keeps_case else folded(cell)

        spelling = {cell: spelled(cell) for cell in set(cells)}
        return [spelling[cell] for cell in cells]


def fit_encoder(name: str, view: RawView) -> ViewEncoder:
    """Learn the categories and the words of the columns that are of those kinds."""
    codes = [column for column, kind in view.kinds.items() if kind == "code"]
    encoder = ViewEncoder(name, view.columns, view.numeric, codes=codes, raw_counts=view.counts)
    for column in view.textual:
        cells = list(filter(None, view.cells(column)))
        if view.kinds[column] == "text" and any(map(_WORD.search, cells)):
            counter = _word_counter(max_features=MAX_WORDS)
            encoder.idf[column] = inverse_document_frequency(sp.csr_array(counter.fit_transform(cells)))
            encoder.words[column] = counter.get_feature_names_out().tolist()
        elif view.kinds[column] in ("category", "code") and cells:
            encoder.categories[column] = _categories(set(cells), column in codes)
            encoder.personal.extend([column] * are_personal(column, sorted(set(cells))))
    if not encoder.words and 4 * len(encoder.columns) >= len(encoder.origins):
        return encoder
    numbers = np.asfortranarray(dense(view.numbers(encoder.numbers)), float)
    numbers = np.where(np.isinf(numbers), np.nan, numbers)  # so that only its own cell is refused later
    spread = np.nanstd(numbers, axis=0) * np.sqrt(len(encoder.numbers))
    return replace(encoder, centre=np.nanmean(numbers, axis=0), spread=np.where(spread > 0, spread, 1))


def encoding_notes(encoder: ViewEncoder, view: RawView) -> list[str]:
    """Names the columns that the encoder found no use for, and those that look like groups."""
    notes = []
    for kind, reason in _LEFT_OUT.items():
        if columns := [name for name, found in view.kinds.items() if found == kind]:
            notes.append(f"Left out {listed(columns)} of view {encoder.name!r}: {reason}")
    for name in filter(is_group_like, encoder.texts):
        became = "one-hot features" if name in encoder.categories else "features"
        notes.append(
            f"The column {name!r} of view {encoder.name!r} repeats ids, and became {became}. If its rows belong "
            f"together, scores will be too high: give dataset.groups={name} (in Python, `groups`)."
        )
    return notes


def _categories(cells: set[str], are_codes: bool) -> list[str]:
    """A word among codes such as AA and Aa still folds its case. Where there are none, the words are the codes."""
    codes = {spaced(cell) for cell in cells if is_code(cell)}
    if are_codes and len(codes) == len(set(map(folded, codes))):
        return sorted(set(map(spaced, cells)))
    return sorted({spaced(cell) if are_codes and is_code(cell) else folded(cell) for cell in cells})


def _tf_idf(texts: Sequence[str], words: list[str], weights: np.ndarray) -> Matrix:
    vocabulary = {word or f" {index}": index for index, word in enumerate(words)}  # no text has a redacted word
    counts = sp.csr_array(_word_counter(vocabulary=vocabulary).transform(texts))
    counts.data = (1 + np.log(counts.data)) * weights[counts.indices]
    return unit_rows(counts)


def _word_counter(**options: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer  # slow to import

    return CountVectorizer(preprocessor=folded, token_pattern=_WORD.pattern, dtype=np.float64, **options)


def redacted(encoder: ViewEncoder, matrix: Matrix, groups: np.ndarray) -> ViewEncoder:
    """The encoder less its rare words, the rare categories of columns that may identify, and the ids of subjects.

    Rare is what fewer than five rows have, or only a few `groups`, as a patient's surname in each of their visits.
    A phrase that one or two of many rows have is a remark typed among categories, and goes too.
    """
    if not encoder.vocabularies:
        return encoder
    has = sp.csr_array(matrix > 0, dtype=np.int64)
    members = one_hot(groups, groups.max() + 1, np.int64).T
    few_groups = ((members @ has) > 0).sum(axis=0) < min(MIN_ROWS, members.shape[0] / 4)
    counts = has.sum(axis=0)
    rare = (counts < MIN_ROWS) | few_groups
    categories, words, idf = {}, {}, {}
    for name, columns in _blocks(encoder).items():
        hidden = rare[columns]
        if name in encoder.words:
            words[name], idf[name] = _blanked(encoder.words[name], hidden), np.where(hidden, 0, encoder.idf[name])
            continue
        values = encoder.categories[name]
        identifies = name in encoder.personal or (len(values) > MANY_CATEGORIES and hidden.mean() > 0.5)
        remarks = np.array([" " in value for value in values]) & (counts[columns] <= min(2, len(groups) / 20))
        categories[name] = _blanked(values, (hidden & identifies) | remarks | are_subject_ids(name, values))
    return replace(encoder, categories=categories, words=words, idf=idf)


def without_redacted(encoder: ViewEncoder, matrix: Matrix) -> Matrix:
    """A matrix that was encoded with every word, as this encoder would have made it."""
    if not encoder.has_redactions:
        return matrix
    values = [value for values in encoder.vocabularies.values() for value in values]
    present, cells = present_rows(matrix), sp.coo_array(matrix, dtype=float, copy=True)
    cells.data[~np.array([True] * len(encoder.numbers) + list(map(bool, values)))[cells.col]] = 0
    for name, columns in _blocks(encoder).items():
        if name in encoder.words:
            inside = (cells.col >= columns.start) & (cells.col < columns.stop) & (cells.data > 0)
            lengths = np.sqrt(np.bincount(cells.row[inside], cells.data[inside] ** 2))
            cells.data[inside] /= lengths[cells.row[inside]]
    return blank_rows(dense(cells) if isinstance(matrix, np.ndarray) else sp.csr_array(cells), ~present)


def _blocks(encoder: ViewEncoder) -> dict[str, slice]:
    """The features of each column of categories or of text."""
    blocks, start = {}, len(encoder.numbers)
    for name, values in encoder.vocabularies.items():
        blocks[name] = slice(start, start := start + len(values))
    return blocks


def _blanked(values: list[str], hidden: np.ndarray) -> list[str]:
    return ["" if hide else value for value, hide in zip(values, hidden)]
