"""The labels that a method is given, with each row's role, and its group of rows that are not independent."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mvrl.core.names import as_text

if TYPE_CHECKING:
    from mvrl.tasks.response import Response
    from mvrl.tasks.task import Task

UNLABELLED = -1


@dataclass(frozen=True)
class Labels:
    """Rows in `validation` may steer choices but not the training loss. Rows of one group stay on one side of a split.

    `values` is the truth in its task's form: class numbers, numbers, or rows of time and event. `codes` is what a split
    balances: the number in `classes`, or a stratum in a task without classes. It is -1 where a row has no label.
    """

    codes: np.ndarray
    validation: np.ndarray
    classes: np.ndarray
    values: np.ndarray
    groups: np.ndarray | None = None
    _task: "Task | None" = None

    @classmethod
    def none(cls, n_rows: int, groups: np.ndarray | None = None) -> "Labels":
        """No row has a label."""
        codes = np.full(n_rows, UNLABELLED)
        return cls(codes, np.zeros(n_rows, bool), np.zeros(0, int), codes, groups)

    @property
    def task(self) -> "Task":
        """The task that encoded these labels."""
        if self._task is None:
            raise ValueError("No row has a label, so there is no task to learn.")
        return self._task

    def response(self, may_log: bool = True) -> tuple["Response", np.ndarray]:
        """The task's response, and the targets for least squares: see `Task.response`."""
        return self.task.response(self, may_log)

    @property
    def known(self) -> np.ndarray:
        return np.asarray(self.codes != UNLABELLED)

    @property
    def train(self) -> np.ndarray:
        return self.known & ~self.validation

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    def take(self, rows: np.ndarray) -> "Labels":
        groups = None if self.groups is None else self.groups[rows]
        return Labels(self.codes[rows], self.validation[rows], self.classes, self.values[rows], groups, self._task)

    def validated_on(self, rows: np.ndarray) -> "Labels":
        """The same labels with these rows for validation."""
        return replace(self, validation=np.isin(np.arange(len(self.codes)), rows))


def is_known(y: np.ndarray) -> np.ndarray:
    """Marks the labelled rows of a data set's `y`, where class numbers use -1 and other targets NaN."""
    return np.asarray(~np.isnan(y.reshape(len(y), -1)[:, 0]) if y.dtype.kind == "f" else y != UNLABELLED)


def hidden(y: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    """A copy of a data set's `y` without the labels of `rows`."""
    visible = y.astype(float if y.dtype.kind == "f" else int)
    visible[rows] = np.nan if y.dtype.kind == "f" else UNLABELLED
    return visible


def group_numbers(groups: Any, n_rows: int) -> np.ndarray:
    """Number the groups from 0 as they first appear. With None, and where a group is blank, a row is its own group."""
    if groups is None:
        return np.arange(n_rows)
    import pandas as pd

    groups = np.asarray(groups)
    if groups.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups has shape {groups.shape}, but the views have {n_rows} rows. Give one for each row.")
    numbers, names = pd.factorize(groups.ravel())
    blank = np.isin(numbers, [-1, *(number for number, name in enumerate(names) if isinstance(name, str) and not name)])
    numbers[blank] = len(names) + np.arange(blank.sum())
    return pd.factorize(numbers)[0]


def require_whole_groups(groups: Any, train: np.ndarray, validation: np.ndarray) -> None:
    numbers = group_numbers(groups, len(train))
    if len(torn := np.flatnonzero(validation & np.isin(numbers, numbers[train]))):
        name = as_text(np.ravel(groups)[torn[0]])
        raise ValueError(f"The group {name!r} has both training and validation labels. Hold out whole groups.")
