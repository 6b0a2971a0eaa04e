"""What each view is worth: alone, and as an addition to the others."""

from dataclasses import dataclass, replace

import numpy as np

from mvrl.data.multiview import MultiViewData
from mvrl.data.presence import present_rows
from mvrl.data.raw import RawView
from mvrl.evaluation.cross_validation import cross_validate, make_folds
from mvrl.evaluation.scored import Difference, Scored
from mvrl.methods.baselines.kernels import Concatenation

# Each view costs two cross-validations, and kernel ridge is cubic in the rows.
MAX_ROWS = 800


@dataclass(frozen=True)
class ViewValue:
    """`added` compares all views with all but this one. Each is None where too few labelled rows have the views."""

    alone: Scored | None
    added: Difference | None


def value_views(data: MultiViewData, n_folds: int, seed: int) -> list[ViewValue]:
    """Cross-validate kernel ridge on the labelled rows: unlike most methods it is quick and takes a single view."""
    data = data.take(np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(data.labelled))[:MAX_ROWS]))
    folds, everyone = make_folds(data, n_folds, seed), range(len(data.views))
    together = _score(data, list(everyone), folds, seed)
    alone = [_score(data, [v], folds, seed) for v in everyone]
    values = []
    for v in everyone:
        others = [other for other in everyone if other != v]
        without = alone[others[0]] if len(others) == 1 else _score(data, others, folds, seed)
        values.append(ViewValue(alone[v], together.lead_over(without) if together and without else None))
    return values


def _score(data: MultiViewData, chosen: list[int], folds: list[np.ndarray], seed: int) -> Scored | None:
    """Cross-validate on the rows that have any of the chosen views."""
    views = [data.views[v] for v in chosen if present_rows(data.views[v]).sum() >= 2]
    raw = {str(v): RawView.of(view) for v, view in enumerate(views)}
    if not views:
        return None
    rows = np.flatnonzero(np.any([present_rows(view) for view in views], axis=0))
    parts = [part for fold in folds if len(part := np.flatnonzero(np.isin(rows, fold)))]
    try:
        scored = cross_validate(
            Concatenation(random_state=seed, task=data.task), replace(data, raw=raw).take(rows), parts
        )
    except ValueError:  # the rows that have these views leave a fold with nothing to learn from
        return None
    return replace(scored, rows=rows[scored.rows])
