"""Cross-validation: its folds, every row's held-out results, and refits with parts left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.linalg as la
from sklearn.base import clone

from mvrl.data.labels import group_numbers, hidden
from mvrl.data.multiview import MultiViewData
from mvrl.data.splits import deal_folds
from mvrl.evaluation.scored import Difference, Scored
from mvrl.methods.base import MultiViewMethod
from mvrl.tasks import task_named

# This many held-out rows give the accuracy to about three points, so further folds would only cost time.
ENOUGH_ROWS = 2_000

ABLATION_ROWS = 1_500  # each view costs two cross-validations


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
    rows: np.ndarray | None = None,
    tick: Callable[[], object] = lambda: None,
) -> Scored:
    """Refit with each fold's labels hidden. Its rows stay in the data, as unlabelled rows do.

    With sorted `rows`, only those take part. They keep their numbers, and their folds.
    """
    rows = np.arange(len(data)) if rows is None else rows
    data = data if len(rows) == len(data) else data.take(rows)
    folds = [part for fold in folds if len(part := np.flatnonzero(np.isin(rows, fold)))]
    outputs = []
    for fold in folds:
        outputs.append(outputs_of(fit_without(method, data, fold), data)[fold])
        tick()
    held = scored_folds(data, folds, outputs)
    return replace(held, rows=rows[held.rows])


def scored_folds(data: MultiViewData, folds: Sequence[np.ndarray], outputs: list[np.ndarray]) -> Scored:
    """From each fold's `outputs` for its own rows."""
    rows, groups = np.concatenate(folds), group_numbers(data.groups, len(data))
    numbers = np.repeat(np.arange(len(folds)), [len(fold) for fold in folds])
    return Scored(task_named(data.task), rows, data.y[rows], np.vstack(outputs), groups[rows], numbers)


def fit_without(method: MultiViewMethod, data: MultiViewData, rows: np.ndarray) -> MultiViewMethod:
    """A clone, fitted on all rows but without the labels of `rows`. Its `classes_` are class numbers."""
    visible = hidden(data.y, rows)
    return clone(method).fit(data.with_labels(visible), visible)


def outputs_of(model: MultiViewMethod, data: MultiViewData) -> np.ndarray:
    """The outputs of a model from `fit_without`, with a column for each class though it may have seen fewer."""
    return task_named(data.task).for_all_classes(model.outputs_, model.classes_, len(data.classes))


@dataclass
class CrossFit:
    """Every row's outputs and embeddings, from a fit that did not see its label. They are NaN until there is one.

    A model fits its own labels even if they are noise, so its results for them would show structure that is not there.
    """

    model: MultiViewMethod
    outputs: np.ndarray
    embeddings: list[np.ndarray]

    @classmethod
    def begin(cls, model: MultiViewMethod, data: MultiViewData) -> "CrossFit":
        """From the model that was fitted on all labels, which serves the unlabelled rows."""
        seen = data.labelled[:, None]
        outputs = np.where(seen, np.nan, getattr(model, "outputs_", np.nan))
        embeddings = [np.where(seen & model.needs_labels, np.nan, part) for part in getattr(model, "embeddings_", [])]
        return cls(model, outputs, embeddings)

    @property
    def is_embedded(self) -> np.ndarray:
        """Marks the rows that have an embedding of some view."""
        return np.any([np.zeros(len(self.outputs), bool), *(~np.isnan(part[:, 0]) for part in self.embeddings)], axis=0)

    def add(self, rows: np.ndarray, model: MultiViewMethod, data: MultiViewData) -> None:
        """Take `rows` from a `model` that lacked their labels."""
        self.outputs[rows] = outputs_of(model, data)[rows]
        for v, embedding in enumerate(self.embeddings):
            embedding[rows] = _aligned(model.embeddings_[v], self.model.embeddings_[v], rows)


def _aligned(embedding: np.ndarray, reference: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each fit has axes of its own. Give `rows` those of `reference`, by orthogonal Procrustes on all other rows."""
    others = ~np.isnan(embedding[:, 0] + reference[:, 0])
    others[rows] = False
    if not others.any():
        return np.full((len(rows), reference.shape[1]), np.nan)
    own, theirs = embedding[others].mean(axis=0), reference[others].mean(axis=0)
    left, _, right = la.svd((embedding[others] - own).T @ (reference[others] - theirs), full_matrices=False)
    return (embedding[rows] - own) @ left @ right + theirs


@dataclass(frozen=True)
class ViewValue:
    """The method on one view `alone` and `without` it, and what the view `added`. None where too few rows have it."""

    name: str
    alone: Scored | None
    without: Scored | None
    added: Difference | None


@dataclass(frozen=True)
class Ablation:
    """Refits of `method` on the folds of `own`, its held-out predictions from all of `data`.

    To save time they take at most `ABLATION_ROWS` rows, and the method's `abridged` form if it has one. So a refit is
    compared with `whole`, which is fitted in the same way, and never with `own`. `tick` is called after each fit.
    """

    method: MultiViewMethod
    data: MultiViewData
    own: Scored
    tick: Callable[[], object] = lambda: None

    @property
    def is_abridged(self) -> bool:
        return hasattr(self.method, "abridged") or len(self.data) > ABLATION_ROWS

    @cached_property
    def whole(self) -> Scored | None:
        return self.score(self.data) if self.is_abridged else self.own

    def score(self, part: MultiViewData) -> Scored | None:
        """Cross-validate on `part` of the data's columns, and the rows that have any of them."""
        part = part.select(name for name, view in part.raw.items() if view.present[self._rows].sum() >= 2)
        if not part.raw:
            return None
        rows = self._rows[np.any([view.present[self._rows] for view in part.raw.values()], axis=0)]
        if len(part.view_names) < self.method.min_views:  # a method that needs two views gets the one twice
            part = replace(part, raw={**part.raw, **{f"{name} again": view for name, view in part.raw.items()}})
        method = self.method.abridged() if hasattr(self.method, "abridged") else self.method
        try:
            held = cross_validate(method, part, self.own.fold_rows, rows, self.tick)
        except ValueError:  # these rows leave a fold with nothing to learn from
            return None
        return held.weighted_as(self.own).by(self.own.task)

    def view_values(self) -> list[ViewValue]:
        names = list(self.data.raw)
        if len(names) == 1:
            return []
        alone = {name: self.score(self.data.select([name])) for name in names}
        values = []
        for name in names:
            others = [other for other in names if other != name]
            without = alone[others[0]] if len(others) == 1 else self.score(self.data.select(others))
            added = self.whole.lead_over(without) if self.whole and without else None
            values.append(ViewValue(name, alone[name], without, added))
        return values

    @cached_property
    def _rows(self) -> np.ndarray:
        """Random rows, the labelled ones first."""
        shuffled = np.random.default_rng(0).permutation(len(self.data))
        return np.sort(shuffled[np.argsort(~self.data.labelled[shuffled], kind="stable")][:ABLATION_ROWS])
