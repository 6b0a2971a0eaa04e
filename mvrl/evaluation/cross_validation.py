"""Cross-validation on a user's labelled rows."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.base import clone

from mvrl.data.groups import group_numbers
from mvrl.data.labels import hidden
from mvrl.data.multiview import MultiViewData
from mvrl.data.splits import deal_folds
from mvrl.evaluation.scored import Scored
from mvrl.methods.base import MultiViewMethod
from mvrl.tasks import task_named

# This many held-out rows give the accuracy to about three points, so further folds would only cost time.
ENOUGH_ROWS = 2_000


def make_folds(data: MultiViewData, n_folds: int, seed: int) -> list[np.ndarray]:
    """Stratified folds of whole groups. A class may have fewer rows than there are folds."""
    strata = task_named(data.task).strata(data.y)
    folds = list(map(np.sort, deal_folds(strata, n_folds, np.random.default_rng(seed), data.groups)))
    groups = group_numbers(data.groups, len(data.y))
    held_groups = np.cumsum([len(np.unique(groups[fold])) for fold in folds])
    return folds[: np.searchsorted(held_groups, ENOUGH_ROWS) + 1]


def cross_validate(
    method: MultiViewMethod,
    data: MultiViewData,
    folds: Sequence[np.ndarray],
    after_fold: Callable[[np.ndarray, np.ndarray], object] = lambda fold, outputs: None,
) -> Scored:
    """Refit with each fold's labels hidden. Its rows stay in the data, as unlabelled rows do.

    `after_fold` gets the fold's rows and its model's outputs for all rows.
    """
    held_out = []
    for fold in folds:
        model = clone(method).fit(data, hidden(data.y, fold))
        outputs = task_named(data.task).for_all_classes(model.outputs_, model.classes_, len(data.classes))
        held_out.append(outputs[fold])
        after_fold(fold, outputs)
    rows, groups = np.concatenate(folds), group_numbers(data.groups, len(data.y))
    numbers = np.repeat(np.arange(len(folds)), [len(fold) for fold in folds])
    return Scored(task_named(data.task), rows, data.y[rows], np.vstack(held_out), groups[rows], numbers)
