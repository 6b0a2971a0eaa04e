"""Every split and shuffle of rows: a trial's, folds, rows held out to stop early, and those of permutation tests.

No split puts a group on two sides. `codes` are the classes, or the strata of another target, with -1 for no label.
`groups` may be None.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from mvrl.core.checks import check_count, check_number
from mvrl.core.matrices import Matrix, dense, squared_lengths
from mvrl.data.labels import UNLABELLED, Labels, group_numbers, hidden

HOLDOUT_SHARE = 0.2


class Split(NamedTuple):
    """Sorted row numbers. Rows that have no label are in no part."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    def visible(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All that a method may see: `y` without its test labels, and the mask of validation rows."""
        masked, validation = hidden(y, slice(None)), np.zeros(len(y), bool)
        masked[self.train], masked[self.validation] = y[self.train], y[self.validation]
        validation[self.validation] = True
        return masked, validation


class Units(NamedTuple):
    """What a split keeps whole: each labelled row, or the labelled rows of each group.

    A group's code is that of the class of which it holds the largest share, so that rare classes reach every part.
    """

    codes: np.ndarray
    of_row: np.ndarray | None = None

    @classmethod
    def of(cls, codes: np.ndarray, groups: np.ndarray | None) -> "Units":
        known = codes != UNLABELLED
        if groups is None or not known.any():
            return cls(codes)
        numbers = group_numbers(groups, len(codes))
        pairs, counts = np.unique(np.column_stack([numbers, codes])[known], axis=0, return_counts=True)
        shares = counts / np.bincount(codes[known])[pairs[:, 1]]
        largest_first = pairs[np.argsort(-shares, kind="stable")]
        units, firsts = np.unique(largest_first[:, 0], return_index=True)
        unit_codes = np.full(numbers.max() + 1, UNLABELLED)
        unit_codes[units] = largest_first[firsts, 1]
        return cls(unit_codes, np.where(known, numbers, -1))

    def shuffled_by_class(self, rng: np.random.Generator) -> list[np.ndarray]:
        present = np.unique(self.codes[self.codes != UNLABELLED])
        return [rng.permutation(np.flatnonzero(self.codes == code)) for code in present]

    def rows(self, units: np.ndarray) -> np.ndarray:
        return units if self.of_row is None else np.flatnonzero(np.isin(self.of_row, units))


def split_rows(
    codes: np.ndarray,
    label_ratio: float | None,
    seed: int,
    validation_ratio: float = 0.1,
    groups: np.ndarray | None = None,
    labels_per_class: int | None = None,
) -> Split:
    """Hold out `validation_ratio` of the labelled rows or groups, then keep the labels of `label_ratio` of the rest.

    Both parts are stratified, and every class has a training row. One seed has the same validation rows at every ratio.
    `labels_per_class` rows or groups may replace the ratio. A ratio of 0 makes every labelled row a test row.
    """
    check_number("protocol.validation_ratio", validation_ratio, below=1)
    check_count("seed", seed, minimum=0)
    if labels_per_class is None:
        check_number("label_ratio", label_ratio, below=1)
    if len(np.unique(codes[codes != UNLABELLED])) < 2:
        raise ValueError("The data's labels hold one class or none. A trial needs at least two classes.")
    if not label_ratio and not labels_per_class:
        return Split(np.zeros(0, int), np.zeros(0, int), np.flatnonzero(codes != UNLABELLED))
    rng, units = np.random.default_rng(seed), Units.of(codes, groups)
    members, noun = units.shuffled_by_class(rng), "rows" if groups is None else "groups"
    sizes, tie_break = np.array([len(of_class) for of_class in members]), rng.random(len(members))
    held = np.minimum(_apportion(sizes, validation_ratio, tie_break), sizes - 1)
    kept = held + (labels_per_class or np.maximum(_apportion(sizes - held, label_ratio or 0, tie_break), 1))
    if (kept > sizes).any():
        raise ValueError(
            f"protocol.labels_per_class={labels_per_class} is more than the smallest class has: "
            f"{(sizes - held).min()} {noun}, beside those for validation."
        )
    parts = [np.split(of_class, cuts) for of_class, *cuts in zip(members, held, kept)]
    validation, train, test = (np.sort(units.rows(np.concatenate(part))) for part in zip(*parts))
    if not len(test) or (validation_ratio and not len(validation)):
        raise ValueError(
            f"{sizes.sum()} labelled {noun} in {len(sizes)} classes leave no {'validation' if len(test) else 'test'} "
            "rows. Label more, or change label_ratio or protocol.validation_ratio."
        )
    return Split(train, validation, test)


def with_validation(split: Split, codes: np.ndarray, seed: int, ratio: float, groups: np.ndarray | None) -> Split:
    """Unless a split has validation rows, move `ratio` of each class's training rows or groups there."""
    if len(split.validation):
        return split
    rng, units = np.random.default_rng(seed), Units.of(split.visible(codes)[0], groups)
    members = units.shuffled_by_class(rng)
    sizes = np.array([len(of_class) for of_class in members])
    counts = np.minimum(_apportion(sizes, ratio, rng.random(len(members))), sizes - 1)
    held = np.sort(units.rows(np.concatenate([of_class[:count] for of_class, count in zip(members, counts)])))
    return Split(np.setdiff1d(split.train, held), held, split.test)


def deal_folds(
    codes: np.ndarray, n_folds: int, rng: np.random.Generator, groups: np.ndarray | None, spare_lone: bool = False
) -> list[np.ndarray]:
    """Deal the labelled rows or groups of each class to the folds in turn. With few there are fewer folds.

    `spare_lone` puts a class's only row or group in no fold, so that every fold can train on every class.
    """
    units = Units.of(codes, groups)
    shuffled = rng.permutation(np.flatnonzero(units.codes != UNLABELLED))
    if spare_lone:
        sizes = np.bincount(units.codes[shuffled])
        shuffled = shuffled[sizes[units.codes[shuffled]] > 1]
    dealt = shuffled[np.argsort(units.codes[shuffled], kind="stable")]
    return [units.rows(dealt[start::n_folds]) for start in range(min(n_folds, len(dealt)))]


def with_holdout(labels: Labels, rng: np.random.Generator) -> Labels:
    """Unless there are validation rows already, hold out a fifth of each class that keeps two rows or groups."""
    if labels.validation.any() or not labels.known.any():
        return labels
    units = Units.of(labels.codes, labels.groups)
    held = [of_class[: round(HOLDOUT_SHARE * len(of_class))] for of_class in units.shuffled_by_class(rng)]
    return labels.validated_on(units.rows(np.concatenate(held)))


def draw_rows(n_rows: int, count: int, rng: np.random.Generator, groups: np.ndarray | None) -> np.ndarray:
    """At most `count` random rows, labelled or not, sorted and in whole groups."""
    numbers = group_numbers(groups, n_rows)
    order = rng.permutation(numbers.max() + 1)
    taken = order[np.cumsum(np.bincount(numbers)[order]) <= count]
    return np.flatnonzero(np.isin(numbers, taken))


def batch_folds(codes: np.ndarray, n_folds: int, rng: np.random.Generator) -> list[np.ndarray]:
    """All rows in folds with equal shares of each class and of the unlabelled. All train, so groups play no part."""
    dealt = np.lexsort((rng.random(len(codes)), codes))
    return [np.sort(dealt[fold::n_folds]) for fold in range(n_folds)]


def _apportion(sizes: np.ndarray, ratio: float, tie_break: np.ndarray) -> np.ndarray:
    """Share `ratio` of all rows among the classes by largest remainder."""
    exact = sizes * ratio
    counts = np.floor(exact).astype(int)
    by_remainder = np.lexsort((tie_break, counts - exact))
    counts[by_remainder[: round(exact.sum()) - counts.sum()]] += 1
    return counts


@dataclass(frozen=True)
class Shuffles:
    """In each, a group takes the mean of a random `donor`, and keeps or mirrors its rows' deviations from its own.

    So both the level of a group and any drift within it stay as large as they were, but line up with nothing. Where
    each row is its own group, that is a plain shuffle of the rows.
    """

    group_of: np.ndarray
    donors: np.ndarray
    signs: np.ndarray

    @classmethod
    def draw(cls, values: np.ndarray, count: int, rng: np.random.Generator, groups: np.ndarray | None) -> "Shuffles":
        """If `values` differ within groups, a small group's mean is noisier, so its donor is of about its size."""
        group_of = group_numbers(groups, len(values))
        _, firsts, sizes = np.unique(group_of, return_index=True, return_counts=True)
        is_constant = np.allclose(values, values[firsts][group_of])
        size_classes = np.zeros(len(sizes)) if is_constant else np.log2(sizes).round()
        donors = np.empty((count, len(sizes)), int)
        for size_class in np.unique(size_classes):
            members = np.flatnonzero(size_classes == size_class)
            donors[:, members] = rng.permuted(np.tile(members, (count, 1)), axis=1)
        return cls(group_of, donors, rng.choice(np.array([-1, 1], np.int8), donors.shape))

    def __len__(self) -> int:
        return len(self.donors)

    @property
    def grouped(self) -> bool:
        return self.donors.shape[1] < len(self.group_of)

    def __call__(self, values: np.ndarray, which: int | slice = slice(None)) -> np.ndarray:
        """Shuffle `values`, which has a row for each row and some columns. A slice of shuffles adds a first axis."""
        if not self.grouped:
            return values[self.donors[which]]
        means = (self._averaging @ values).astype(values.dtype)
        deviations = values - means[self.group_of]
        return means[self.donors[which][..., self.group_of]] + self.signs[which][..., self.group_of, None] * deviations

    def within_squares(self, columns: Matrix) -> np.ndarray:
        """Each column's sum of squares about its groups' means."""
        means = dense(self._averaging @ columns)
        return np.maximum(squared_lengths(columns.T) - np.bincount(self.group_of) @ means**2, 0)

    @property
    def _averaging(self) -> sp.csr_array:
        shares = 1 / np.bincount(self.group_of)[self.group_of]
        return sp.csr_array((shares, (self.group_of, np.arange(len(shares)))))
