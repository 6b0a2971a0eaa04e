"""What a trial sets its method: the split, and the data as far as the method may see it."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from mvrl.core.cache import fingerprint
from mvrl.core.checks import InputWarning
from mvrl.data.damage import with_missing_views, with_noisy_views
from mvrl.data.groups import group_numbers
from mvrl.data.leaks import without_label_copies
from mvrl.data.multiview import MultiViewData
from mvrl.data.splits import Split, split_rows, with_validation
from mvrl.experiment.spec import Trial
from mvrl.tasks import task_named


@dataclass(frozen=True)
class Problem:
    """`data` has no test label. `withheld` marks the rows that an inductive protocol keeps out of the fit."""

    data: MultiViewData
    split: Split
    withheld: np.ndarray


def problem_of(trial: Trial, data: MultiViewData) -> Problem:
    """The same for every method, since it follows from the data, the protocol, the label ratio and the seed."""
    rules, split = trial.rules, split_of(trial, data)
    visible = _screened(replace(data, y=split.visible(data.y)[0]))
    if rules.missing_rate:
        visible = with_missing_views(visible, rules.missing_rate, trial.seed)
    if rules.noise:
        visible = with_noisy_views(visible, rules.noise, trial.seed)
    groups = group_numbers(data.groups, len(data.y))
    withheld = np.isin(groups, groups[split.test]) & rules.inductive
    if withheld.all():
        raise ValueError("With label_ratio=0 every row is a test row, so an inductive protocol leaves none to fit on.")
    return Problem(visible, split, withheld)


def split_of(trial: Trial, data: MultiViewData) -> Split:
    """Seeds take a file's fixed splits in turn."""
    rules, task = trial.rules, task_named(data.task)
    if not task.has_classes and (rules.labels_per_class or trial.label_ratio == 0):
        setting = "protocol.labels_per_class" if rules.labels_per_class else "label_ratio=0, for clustering,"
        raise ValueError(f"{setting} needs classes, and this is a {task.name} task.")
    strata = task.strata(data.y)
    if rules.split is None:
        ratios = trial.label_ratio, trial.seed, rules.validation_ratio
        return split_rows(strata, *ratios, data.groups, rules.labels_per_class)
    splits = fixed_splits(trial, data)
    if split_id(splits) != trial.split_id:
        raise ValueError(f"{rules.split} has changed since the sweep began. Run the sweep again.")
    return with_validation(splits[trial.seed % len(splits)], strata, trial.seed, rules.validation_ratio, data.groups)


def fixed_splits(trial: Trial, data: MultiViewData) -> list[Split]:
    from mvrl.experiment.split_file import read_splits  # the readers of tables are slow to import

    return read_splits(str(trial.rules.split), data)


def split_id(splits: list[Split]) -> str:
    return fingerprint(splits)[:20]


def _screened(visible: MultiViewData) -> MultiViewData:
    """Without the named columns that copy the visible labels."""
    if visible.schema is None:
        return visible
    screened = without_label_copies(visible, visible.y)
    for note in screened.notes[len(visible.notes) :]:
        warnings.warn(note, InputWarning, stacklevel=1)
    return screened
