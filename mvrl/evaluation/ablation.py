"""The study's own method, fitted again on the same folds with views or columns left out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mvrl.data.multiview import MultiViewData
from mvrl.evaluation.cross_validation import cross_validate_rows
from mvrl.evaluation.scored import Difference, Scored
from mvrl.methods.base import MultiViewMethod

MAX_ROWS = 1_500  # each view costs two cross-validations


@dataclass(frozen=True)
class ViewValue:
    """The method on one view `alone` and `without` it, and what the view `added`. None where too few rows have it."""

    name: str
    alone: Scored | None
    without: Scored | None
    added: Difference | None


@dataclass(frozen=True)
class Ablation:
    """Refits of `method`, whose held-out predictions from all of `data` are `own`.

    To save time they take at most `MAX_ROWS` rows, and the method's `abridged` form if it has one. So a refit is
    compared with `whole`, which is fitted in the same way, and never with `own`. `tick` is called after each fit.
    """

    method: MultiViewMethod
    data: MultiViewData
    folds: list[np.ndarray]
    own: Scored
    tick: Callable[[], object] = lambda: None

    @property
    def is_abridged(self) -> bool:
        return hasattr(self.method, "abridged") or len(self.data) > MAX_ROWS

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
            return (
                cross_validate_rows(method, part, self.folds, rows, self.tick).weighted_as(self.own).by(self.own.task)
            )
        except ValueError:  # these rows leave a fold with nothing to learn from
            return None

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
        return np.sort(shuffled[np.argsort(~self.data.labelled[shuffled], kind="stable")][:MAX_ROWS])
