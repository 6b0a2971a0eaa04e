"""Words and categories that could name a person. A model neither learns from them nor stores them.

Their features stay, as columns of zeros, so that a model's matrices have the shapes of `MultiViewData.views`.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import Matrix, dense
from mvrl.data.kinds import are_subject_ids
from mvrl.data.presence import blank_rows, present_rows
from mvrl.preprocessing.encoders import ViewEncoder

MIN_ROWS = 5  # that have a word, for it to be kept
MANY_CATEGORIES = 10


def redacted(encoder: ViewEncoder, matrix: Matrix, groups: np.ndarray) -> ViewEncoder:
    """The encoder less its rare words, the rare categories of columns that may identify, and the ids of subjects.

    Rare is what fewer than five rows have, or only a few `groups`, as a patient's surname in each of their visits.
    """
    if not encoder.categories and not encoder.words:
        return encoder
    has = sp.csr_array(matrix > 0, dtype=np.int64)
    members = sp.csr_array((np.ones(len(groups), np.int64), (groups, np.arange(len(groups)))))
    few_groups = ((members @ has) > 0).sum(axis=0) < min(MIN_ROWS, members.shape[0] / 4)
    rare = (has.sum(axis=0) < MIN_ROWS) | few_groups
    categories, words, idf = {}, {}, {}
    for name, columns in _blocks(encoder).items():
        hidden = rare[columns]
        if name in encoder.words:
            words[name], idf[name] = _blanked(encoder.words[name], hidden), np.where(hidden, 0, encoder.idf[name])
            continue
        values = encoder.categories[name]
        identifies = name in encoder.personal or (len(values) > MANY_CATEGORIES and hidden.mean() > 0.5)
        categories[name] = _blanked(values, (hidden & identifies) | are_subject_ids(name, values))
    return replace(encoder, categories=categories, words=words, idf=idf)


def without_redacted(encoder: ViewEncoder, matrix: Matrix) -> Matrix:
    """A matrix that was encoded with every word, as this encoder would have made it."""
    values = [value for values in (encoder.categories | encoder.words).values() for value in values]
    if all(values):
        return matrix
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
    for name, values in (encoder.categories | encoder.words).items():
        blocks[name] = slice(start, start := start + len(values))
    return blocks


def _blanked(values: list[str], hidden: np.ndarray) -> list[str]:
    return ["" if hide else value for value, hide in zip(values, hidden)]
