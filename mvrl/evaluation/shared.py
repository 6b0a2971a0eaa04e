"""What each pair of views has in common, measured on rows that took no part in finding it."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from mvrl.core.checks import NotApplicable
from mvrl.core.matrices import Matrix
from mvrl.data.multiview import MultiViewData
from mvrl.data.presence import present_rows
from mvrl.data.shuffles import Shuffles
from mvrl.data.splits import draw_rows
from mvrl.evaluation.importance import feature_names, sample_rows
from mvrl.linalg.correlations import TIE, unit_about_mean
from mvrl.methods.cca.linear import CCA

MAX_VIEWS = 10
MAX_ROWS = 1_500
MIN_HALF = 6
N_FEATURES = 4
N_SHUFFLES = 1_999
FALSE_ALARMS = 0.05  # over all pairs together
COLUMNS = ["view", "other_view", "correlation", "reliable", "features", "other_features"]


def shared_components(data: MultiViewData, seed: int = 0) -> pd.DataFrame:
    """The first canonical component of each pair of the first ten views, with the columns in `COLUMNS`.

    CCA is fitted on half of the rows or groups. `correlation` is the rank correlation in the other half, and `reliable`
    says that it beats shuffles of that half. `features` and `other_features` list the names with the largest loadings.
    A pair with too few rows in common is left out.
    """
    views = data.views[:MAX_VIEWS]
    present = [present_rows(view) for view in views]
    names = np.split(feature_names(data)["feature"].to_numpy(), np.cumsum([view.shape[1] for view in views]))
    pairs, records = list(combinations(range(len(views)), 2)), []
    for a, b in pairs:
        rows = sample_rows(np.flatnonzero(present[a] & present[b]), seed, MAX_ROWS)
        groups = None if data.groups is None else data.groups[rows]
        if len(rows) < 2 * MIN_HALF or not (tested := _held_out([views[a][rows], views[b][rows]], groups, seed)):
            continue
        model, correlation, p_value = tested
        leading = [_leading(names[v], loadings[:, 0]) for v, loadings in zip((a, b), model.loadings_)]
        reliable = p_value <= FALSE_ALARMS / len(pairs)
        records.append((data.view_names[a], data.view_names[b], correlation, reliable, *leading))
    return pd.DataFrame(records, columns=COLUMNS).astype({"correlation": float, "reliable": bool})


def _held_out(views: list[Matrix], groups: np.ndarray | None, seed: int) -> tuple[CCA, float, float] | None:
    rng, n_rows = np.random.default_rng(seed), views[0].shape[0]
    held = np.isin(np.arange(n_rows), draw_rows(n_rows, n_rows // 2, rng, groups))
    if held.sum() < MIN_HALF:
        return None
    try:
        model = CCA(n_components=1).fit([view[~held] for view in views])
    except NotApplicable:  # a view is constant in these rows
        return None
    variates = model.transform([view[held] for view in views])
    first, second = (unit_about_mean(rankdata(each, axis=0)) for each in variates)
    correlation = float((first * second).sum())
    shuffles = Shuffles.draw(second, N_SHUFFLES, rng, None if groups is None else groups[held])
    by_chance = (first * shuffles(second)).sum(axis=(1, 2))
    return model, correlation, (1 + (by_chance >= correlation - TIE).sum()) / (1 + N_SHUFFLES)


def _leading(names: np.ndarray, loadings: np.ndarray) -> list[str]:
    return names[np.argsort(-np.abs(loadings), kind="stable")[:N_FEATURES]].tolist()
