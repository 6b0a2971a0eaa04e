"""Which task a target asks for, where its values leave no doubt."""

import re
from typing import Any

import numpy as np

from mvrl.core.names import as_text, listed, match_names
from mvrl.data.labels import UNLABELLED
from mvrl.tasks.survival import COLUMNS

_FEW = 10
_NUMBER = re.compile(r"[-+]?(?!0\d)(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")  # 007 is a name


def infer_task(y: Any) -> str:
    """The name of the task that `task="auto"` stands for.

    Words are classes, and so are class codes and a few repeated fractions. Many different fractions are values. Columns
    of time and event are survival. Whole numbers that look like measurements raise ValueError: they could be either.

    Parameters
    ----------
    y : array-like, Series or DataFrame
        The target as it was given, with None, NaN or "" where a row has no label.

    Examples
    --------
    >>> infer_task(["tumour", "normal", None]), infer_task([0.5, 1.5, 0.5, 1.5]), infer_task([0.1, 2.3, 1.7, 0.9])
    ('classification', 'classification', 'regression')
    >>> infer_task([(12.5, 1), (30.0, 0)])
    'survival'
    """
    import pandas as pd  # slow to import

    if getattr(getattr(y, "dtype", None), "names", None) and len(y.dtype.names) > 1:
        return "survival"
    table = pd.DataFrame(y)
    if table.shape[1] > 1:
        _require_time_and_event(table)
        return "survival"
    if table.empty or table.dtypes.iloc[0] == "category":
        return "classification"
    cells = [cell for value in table.iloc[:, 0].dropna().tolist() if (cell := as_text(value).strip())]
    numbers = np.array([float(cell) for cell in cells if _NUMBER.fullmatch(cell)])
    # A stray word among measurements is a slip to report, and makes no classes of them.
    if len(numbers) <= 0.8 * len(cells) or _are_few(numbers):
        return "classification"
    if (numbers != numbers.round()).any():
        return "regression"
    if _are_codes(numbers[numbers != UNLABELLED]):
        return "classification"
    raise ValueError(
        f"The {len(numbers):,} labels are {len(set(numbers)):,} different whole numbers from {numbers.min():.0f} to "
        f"{numbers.max():.0f}, which look like measurements. Give task=regression to predict them as values, or "
        "task=classification if they are class codes."
    )


def _require_time_and_event(table: Any) -> None:
    names = list(map(str, table.columns))
    if len(match_names(COLUMNS, names)) == 2:
        return
    are_flags = [column.dropna().isin([0, 1]).all() for _, column in table.items()]
    if are_flags != [False, True]:
        raise ValueError(
            f"y has the columns {listed(names)}. Several outcomes cannot be predicted at once: give one column of "
            "labels and fit once for each outcome, or for task=survival give a time and an event."
        )


def _are_few(numbers: np.ndarray) -> bool:
    n_values = len(set(numbers))
    return n_values <= 2 or n_values <= min(_FEW, len(numbers) // 2)


def _are_codes(numbers: np.ndarray) -> bool:
    """Codes count the classes from 0 or 1, or each of them recurs. Measurements crowd around their middle."""
    values, counts = np.unique(numbers, return_counts=True)
    if 2 * len(values) <= _FEW or _are_few(numbers):
        return True
    if len(values) > _FEW and _is_humped(values, counts):
        return False
    coverage = len(values) / (np.ptp(values) + 1)
    if values[0] in (0, 1) and coverage >= 0.75 + 0.15 * (len(numbers) > 4 * len(values)):  # few labels miss classes
        return True
    return (counts == 1).mean() <= 0.15 and (len(values) <= 2 * _FEW or coverage < 0.5)


def _is_humped(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether values get rarer on both sides of the commonest. Clusters that are numbered by size do on one side."""
    if counts.argmax() == 0 or counts.max() < 4 * counts.min():
        return False
    distance = np.abs(values - np.average(values, weights=counts))
    return bool(np.corrcoef(distance, np.log(counts))[0, 1] < -0.75)
