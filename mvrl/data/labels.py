"""The labels that a method is given, as class numbers with a role for each row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

UNLABELLED = -1
HOLDOUT_SHARE = 0.2


@dataclass(frozen=True)
class Labels:
    """`codes` index `classes`, or are -1. Rows in `validation` may steer choices but not the training loss."""

    codes: np.ndarray
    validation: np.ndarray
    classes: np.ndarray

    @property
    def train(self) -> np.ndarray:
        return (self.codes != UNLABELLED) & ~self.validation

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    def take(self, rows: np.ndarray) -> "Labels":
        return Labels(self.codes[rows], self.validation[rows], self.classes)

    def with_holdout(self, rng: np.random.Generator) -> "Labels":
        """Unless there are validation rows already, hold out a fifth of each class that keeps two rows or more."""
        if self.validation.any():
            return self
        validation = np.zeros_like(self.validation)
        for code in range(self.n_classes):
            rows = rng.permutation(np.flatnonzero(self.codes == code))
            validation[rows[: round(HOLDOUT_SHARE * len(rows))]] = True
        return Labels(self.codes, validation, self.classes)


def check_labels(y: Any, validation: Any, n_rows: int) -> Labels:
    """Encode `y`, in which -1, None and NaN mean no label. With no label at all there are no classes."""
    y = np.full(n_rows, UNLABELLED) if y is None else np.asarray(y)
    if y.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"y has shape {y.shape}, but the views have {n_rows} rows. Give -1 where a row has no label.")
    y = y.ravel()
    validation = np.zeros(n_rows, bool) if validation is None else np.asarray(validation)
    if validation.dtype != bool or validation.shape != (n_rows,):
        raise ValueError(f"validation must be a boolean mask with one entry for each of the {n_rows} rows.")
    known = _known(y)
    if y.dtype.kind == "f" and not (np.isfinite(y[known]) & (y[known] == np.round(y[known]))).all():
        raise ValueError("y holds fractions or infinities. Labels must be classes: whole numbers or names.")
    try:
        classes = np.unique(y[known & ~validation])
    except TypeError:
        raise ValueError("y mixes names and numbers. Use one kind, with -1 where a row has no label.") from None
    if known.any() and len(classes) < 2:
        found = "one class only" if len(classes) else "no class"
        raise ValueError(f"The training labels hold {found}. Label rows of at least two classes, outside validation.")
    known[known] = np.isin(y[known], classes)  # a class seen only in validation cannot be predicted
    codes = np.full(n_rows, UNLABELLED)
    codes[known] = np.searchsorted(classes, y[known])
    return Labels(codes, validation & known, classes)


def _known(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind in "biuf":
        return (y != UNLABELLED) & ~np.isnan(y)
    from pandas import isna  # slow to import, and only names need it

    return ~isna(y) & ~np.isin(y.astype(str), [str(UNLABELLED), ""])
