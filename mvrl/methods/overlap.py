"""Which new rows a model was fitted on, told by their values, so that the model needs to keep no id."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mvrl.core.matrices import Matrix, dense
from mvrl.core.storable import storable
from mvrl.data.views import mix_bits, present_rows, row_hashes

BITS_PER_KEY, PROBES = 32, 12  # a stranger then passes the filter about once in a million
SPARE_BITS = 14  # of entropy beyond the number of rows, so that two examples seldom have equal values
MIN_DISTINCT = 0.8
COLUMNS_SEEN = 200


@storable("RowFilter")
@dataclass(frozen=True)
class RowFilter:
    """A Bloom filter of the fitted rows' hashes. It can confirm a row that is shown to it, and lists none.

    `telling` marks the views, and last all views together, whose values tell examples apart. Age and sex do not.
    """

    bits: np.ndarray
    telling: np.ndarray

    @classmethod
    def fit(cls, keys: np.ndarray, sample: list[Matrix]) -> "RowFilter":
        """From the `row_keys` of all rows, and a sample of the rows themselves."""
        entropies = [_entropy(matrix[present_rows(matrix)]) for matrix in sample]
        telling = np.array([*entropies, sum(entropies)]) >= np.log2(len(keys)) + SPARE_BITS
        telling &= [len(np.unique(own[own > 0])) >= MIN_DISTINCT * np.count_nonzero(own) for own in keys.T]
        distinct, counts = np.unique(keys[:, telling], return_counts=True)
        kept = distinct[(distinct > 0) & (counts == 1)]  # values that recur, such as all zeros, are nobody's own
        bits = np.zeros((len(kept) + 32) * BITS_PER_KEY // 8, np.uint8)
        for byte, mask in _probes(kept, len(bits)):
            np.bitwise_or.at(bits, byte, mask)
        return cls(bits, telling)

    def contains(self, matrices: list[Matrix]) -> np.ndarray:
        """Marks the rows that have a fitted row's very values in some view."""
        keys = row_keys(matrices)[:, self.telling]
        found = keys > 0
        for byte, mask in _probes(keys, len(self.bits)):
            found &= self.bits[byte] & mask > 0
        return np.asarray(found.any(axis=1))


def row_keys(matrices: list[Matrix]) -> np.ndarray:
    """A hash of each row in each view, or 0 where it lacks the view, and last one of all its views."""
    keys = [mix_bits(row_hashes(each) + np.uint64(v + 1)) * present_rows(each) for v, each in enumerate(matrices)]
    return np.column_stack([*keys, mix_bits(np.sum(keys, axis=0))])


def _probes(keys: np.ndarray, n_bytes: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for probe in range(PROBES):
        place = mix_bits(keys + np.uint64(probe)) % np.uint64(8 * n_bytes)
        yield place // 8, np.left_shift(1, place % 8).astype(np.uint8)


def _entropy(matrix: Matrix) -> float:
    """The collision entropy of a row in bits, as if the fullest columns were independent."""
    fullest = np.argsort(-(matrix != 0).sum(axis=0))[:COLUMNS_SEEN]
    columns = dense(matrix[:, fullest]).astype(np.float32)
    shares = [np.unique(column, return_counts=True)[1] / len(column) for column in columns.T]
    return float(sum(-np.log2(share @ share) for share in shares if len(share)))
