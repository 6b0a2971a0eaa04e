"""The rules of a trial: how its rows are split, and what its method may see of them."""

import warnings
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mvrl.core.cache import fingerprint
from mvrl.core.checks import InputWarning, check_choice, check_count, check_number
from mvrl.core.names import folded, listed
from mvrl.data.damage import with_missing_views, with_noisy_views
from mvrl.data.labels import group_numbers
from mvrl.data.multiview import MultiViewData
from mvrl.data.splits import Split, split_rows, with_validation
from mvrl.evaluation.leaks import copy_notes
from mvrl.tasks import task_named

if TYPE_CHECKING:
    from mvrl.experiment.trial import Trial

_SPELLINGS = (("train", "training"), ("validation", "valid", "val", "dev"), ("test", "testing"))
_UNUSED = -1
_PARTS = {word: part for part, words in enumerate(_SPELLINGS) for word in words} | {"": _UNUSED}


@dataclass(frozen=True)
class Protocol:
    """The keys of the `protocol` group. `conf/protocol/paper.yaml` says what each means.

    >>> Protocol(noise=0.2).departures()
    {'noise': 0.2}
    """

    validation_ratio: float = 0.1
    labels_per_class: int | None = None
    split: str | None = None
    inductive: bool = False
    missing_rate: float = 0
    noise: float = 0

    def __post_init__(self) -> None:
        check_number("protocol.validation_ratio", self.validation_ratio, below=1)
        check_count("protocol.labels_per_class", self.labels_per_class, optional=True)
        check_choice("protocol.inductive", self.inductive, (True, False))
        for name, share in {"protocol.missing_rate": self.missing_rate, "protocol.noise": self.noise}.items():
            check_number(name, share)
            if share > 1:
                raise ValueError(f"{name} is a share of the rows, from 0 to 1, not {share}.")
        if self.labels_per_class and self.split is not None:
            raise ValueError("protocol.split and protocol.labels_per_class both choose the training rows. Give one.")

    @property
    def uses_label_ratio(self) -> bool:
        return self.labels_per_class is None and self.split is None

    def departures(self) -> dict[str, Any]:
        """The settings that are not at their default, other than `validation_ratio`, which every stored trial has."""
        values = {each.name: getattr(self, each.name) for each in fields(self)[1:]}
        return {name: value for name, value in values.items() if value != getattr(Protocol, name)}


@dataclass(frozen=True)
class Problem:
    """`data` has no test label. `withheld` marks the rows that an inductive protocol keeps out of the fit."""

    data: MultiViewData
    split: Split
    withheld: np.ndarray


def problem_of(trial: "Trial", data: MultiViewData) -> Problem:
    """The same for every method, since it follows from the data, the protocol, the label ratio and the seed."""
    rules, split = trial.rules, split_of(trial, data)
    visible = data.with_labels(split.visible(data.y)[0])
    for note in copy_notes(visible):
        warnings.warn(note, InputWarning, stacklevel=1)
    if rules.missing_rate:
        visible = with_missing_views(visible, rules.missing_rate, trial.seed)
    if rules.noise:
        visible = with_noisy_views(visible, rules.noise, trial.seed)
    groups = group_numbers(data.groups, len(data.y))
    withheld = np.isin(groups, groups[split.test]) & rules.inductive
    if withheld.all():
        raise ValueError("With label_ratio=0 every row is a test row, so an inductive protocol leaves none to fit on.")
    return Problem(visible, split, withheld)


def split_of(trial: "Trial", data: MultiViewData) -> Split:
    """Seeds take a file's fixed splits in turn."""
    rules, task = trial.rules, task_named(data.task)
    if not task.has_classes and (rules.labels_per_class or trial.label_ratio == 0):
        setting = "protocol.labels_per_class" if rules.labels_per_class else "label_ratio=0, for clustering,"
        raise ValueError(f"{setting} needs classes, and this is a {task.name} task.")
    strata = task.strata(data.y)
    if rules.split is None:
        ratios = trial.label_ratio, trial.seed, rules.validation_ratio
        return split_rows(strata, *ratios, data.groups, rules.labels_per_class)
    splits = read_splits(rules.split, data)
    if split_id(splits) != trial.split_id:
        raise ValueError(f"{rules.split} has changed since the sweep began. Run the sweep again.")
    return with_validation(splits[trial.seed % len(splits)], strata, trial.seed, rules.validation_ratio, data.groups)


def split_id(splits: list[Split]) -> str:
    return fingerprint(splits)[:20]


def read_splits(path: str, data: MultiViewData) -> list[Split]:
    """A split for each column that holds `train` and `test`. Rows are matched by the column `id`, else by position."""
    from mvrl.io.tables import read_table  # the readers of tables are slow to import

    if not Path(path).is_file():
        raise ValueError(f"protocol.split={path} is not a file.")
    table = read_table(path)
    rows = _rows(table, data, path)
    splits = []
    for name, cells in table.items():
        parts = cells.map(folded).map(_PARTS)
        if not {0, 2} <= set(parts):
            continue
        where = f"{path}, column {name!r}"
        if len(odd := cells[parts.isna()]):
            raise ValueError(f"{where}, row {odd.index[0]}: {odd.iloc[0]!r} is not train, validation, test or empty.")
        part_of = np.full(len(data.ids), _UNUSED)
        part_of[rows[rows >= 0]] = parts[rows >= 0]
        splits.append(_checked(np.where(data.labelled, part_of, _UNUSED), data, where))
    if not splits:
        raise ValueError(f"{path} needs a column that says train, validation or test for each row.")
    return splits


def _rows(table: pd.DataFrame, data: MultiViewData, path: str) -> np.ndarray:
    """The data's row for each of the table's, or -1 for an example that has no view."""
    named = [name for name in table if folded(name) == "id"]
    if not named:
        if len(table) != len(data.ids):
            raise ValueError(f"{path} has {len(table):,} rows and the data {len(data.ids):,}. Give it a column id.")
        return np.arange(len(table))
    ids = table[named[0]].str.strip()
    if ids.duplicated().any():
        raise ValueError(f"{path} repeats the id {listed(list(ids[ids.duplicated()]))}. Give each split a column.")
    rows = pd.Index(data.ids).get_indexer(ids)
    if strangers := list(ids[(rows < 0) & ~ids.isin(data.empty_ids)]):
        raise ValueError(f"{path} has ids that the data lacks: {listed(strangers)}. It has {listed(data.ids, 3)}.")
    return rows


def _checked(part_of: np.ndarray, data: MultiViewData, where: str) -> Split:
    split = Split(*(np.flatnonzero(part_of == part) for part in range(len(_SPELLINGS))))
    if not len(split.train) or not len(split.test):
        raise ValueError(f"{where}: none of the {'test' if len(split.train) else 'train'} rows has a label.")
    if data.groups is not None:
        numbers = group_numbers(data.groups, len(part_of))
        n_parts = sum(np.isin(numbers, numbers[rows]) for rows in split)
        if torn := sorted(set(map(str, data.groups[n_parts > 1]))):
            raise ValueError(f"{where} puts the group {listed(torn)} in more than one part. Keep each group whole.")
    return split
