"""What a study is given in Python, brought into the form in which files are read."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mvrl.core.checks import check_choice
from mvrl.core.names import as_text
from mvrl.data.groups import group_numbers
from mvrl.data.inputs import gather
from mvrl.data.leaks import without_label_copies
from mvrl.data.multiview import MultiViewData
from mvrl.data.presence import present_rows
from mvrl.tasks import TASKS, infer_task, task_named


def prepare(views_or_data: Any, y: Any, groups: Any, task: str) -> MultiViewData:
    """The data set with its labels and groups."""
    check_choice("task", task, ["auto", *TASKS])
    inputs = gather(views_or_data, y=y, groups=groups)
    data = _grouped(inputs.data, inputs.others["groups"])
    if not isinstance(views_or_data, MultiViewData):
        data = _labelled(data, inputs.others["y"], task)
        data = without_label_copies(data, data.y).without_empty_rows()
    elif y is not None:
        is_own = task == "auto" and data.labelled.any() and np.asarray(y).dtype == data.y.dtype  # with some hidden
        data = _labelled(data, inputs.others["y"], data.task if is_own else task)
    elif task not in ("auto", data.task):
        raise ValueError(f"The data was read for task={data.task}. Give task={task!r} to read_data.")
    data = data.without_unused_classes()
    if len(data.classes) == 1:
        raise ValueError(f"Every label is {data.classes[0]!r}. Label some rows of another class too.")
    for name, view in zip(data.view_names, data.views):
        if present_rows(view).sum() < 2:
            raise ValueError(f"Fewer than two rows have the view {name!r}. Leave it out with dataset.views.")
    return data


def _grouped(data: MultiViewData, groups: Any) -> MultiViewData:
    if groups is None:
        return data
    group_numbers(groups, len(data.ids))  # checks the length
    names = np.ravel(groups)
    return replace(data, groups=np.where(pd.isna(names), "", list(map(as_text, names.tolist()))))


def _labelled(data: MultiViewData, y: Any, task: str) -> MultiViewData:
    task = infer_task(y) if task == "auto" else task
    labels = task_named(task).labels(y, None, len(data.ids))
    names = list(map(as_text, labels.classes.tolist()))
    return replace(data, y=labels.values, classes=names, class_values=labels.classes, task=task)
