"""Single columns that give the label away: the strongest ones, copies of it, and leaks that a study leaves out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import gammaln

from mvrl.core.matrices import Matrix, dense
from mvrl.core.names import listed
from mvrl.data.graph import GraphView
from mvrl.data.multiview import MultiViewData
from mvrl.data.raw import RawView
from mvrl.data.views import present_rows
from mvrl.evaluation.confounders import orthonormal
from mvrl.evaluation.importance import rank_scores, sample_rows
from mvrl.preprocessing.encoders import ViewEncoder
from mvrl.tasks import task_named

BY_LUCK = 0.001  # the chance that any column at all passes one of these checks by luck
MAX_ROWS = 1_000
N_STRONGEST = 8
COPY_SHARE = 0.9  # of a column's ranks that the label explains: a copy may have a few typos
LACKING_SHARE = 0.05  # of the rows to predict that may still have a column which they count as lacking
SAME_ORDER = 0.995  # the rank correlation of a time with itself in other, rounded units
SAME_CELLS = 0.3  # a second endpoint equals the follow-up time wherever neither event has happened

LACKED = "missing in the rows to predict"
REPEATS_TIME = "the same as the follow-up time"


@dataclass(frozen=True)
class StrongColumn:
    """A raw column, and the numbers among its view's features of those that it gives."""

    view: str
    name: str
    features: np.ndarray
    is_copy: bool = False

    def table(self, data: MultiViewData) -> np.ndarray:
        """The ranks of its features in the labelled rows."""
        matrix = data.views[data.view_names.index(self.view)]
        return stats.rankdata(_blanks_lowest(dense(matrix[:, self.features][data.labelled])), axis=0)


def strongest_columns(data: MultiViewData) -> list[StrongColumn]:
    """The few columns whose ranks the labels explain best, and better than luck would, the strongest first."""
    task, width = task_named(data.task), sum(view.shape[1] for view in data.views)
    found: list[tuple[float, StrongColumn]] = []
    for encoder, matrix, rows in _own_views(data):
        targets = [task.contrast_matrix(data.y[rows])]
        if follow_up := task.follow_up(data.y[rows]):
            targets.append(follow_up[1][:, None].astype(float))
        bases = list(map(orthonormal, targets))
        shares = _explained_shares(_blanks_lowest(matrix), bases)
        least = stats.chi2.isf(10 * BY_LUCK / width, max(bases[0].shape[1], 1)) / len(rows)
        origins, order = np.array(encoder.origins), np.argsort(-shares, kind="stable")
        for best in order[: 4 * N_STRONGEST]:
            own = order[origins[order] == origins[best]][: 2 * N_STRONGEST]
            if best == own[0] and shares[best] > min(least, COPY_SHARE):
                is_copy = _is_copy(dense(matrix[:, [best]]).ravel(), shares[best], targets[0], width)
                if is_copy or shares[best] > least:
                    found.append((shares[best], StrongColumn(encoder.name, str(origins[best]), own, is_copy)))
    return [column for _, column in sorted(found, key=lambda pair: -pair[0])[:N_STRONGEST]]


def label_copies(data: MultiViewData) -> list[tuple[str, str]]:
    """The view and name of each column that copies the labels in `data.y` in any coding, or all but a few of them.

    >>> y = np.arange(40) % 2
    >>> label_copies(MultiViewData({"clinic": np.column_stack([np.arange(40), 7 - y])}, y=y, classes=["no", "yes"]))
    [('clinic', 'column 2')]
    """
    copies = [(column.view, column.name) for column in strongest_columns(data) if column.is_copy]
    return list(dict.fromkeys([*copies, *_repeats_of_time(data)]))


def copy_notes(data: MultiViewData) -> list[str]:
    """`label_copies` in words."""
    return [
        f"The column {name!r} of view {view!r} copies the label, or nearly. If new rows will lack it, the scores are "
        "too high: leave it out with dataset.exclude."
        for view, name in label_copies(data)
    ]


def find_leaks(data: MultiViewData) -> dict[tuple[str, str], str]:
    """The view and name of each column that the evidence shows to be no predictor, with that evidence."""
    leaks = {(name, column): LACKED for name, view in data.raw.items() for column in _lacked(view, data.labelled)}
    if lacked := lacked_views(data):  # a whole assay may serve later rows, so only what is no assay goes
        lone = [(name, data.raw[name].columns[0]) for name in lacked if len(data.raw[name].columns) == 1]
        leaks |= {(view, column): LACKED for view, column in [*lone, *label_copies(data)] if view in lacked}
    return leaks | dict.fromkeys(_repeats_of_time(data), REPEATS_TIME)


def without_leaks(data: MultiViewData, leaks: dict[tuple[str, str], str]) -> MultiViewData:
    data = without_columns(data, list(leaks))
    if not data.raw:
        columns = listed([column for _, column in leaks])
        raise ValueError(f"There is no column to learn from. {columns} cannot serve: {next(iter(leaks.values()))}.")
    return data


def without_columns(data: MultiViewData, columns: list[tuple[str, str]]) -> MultiViewData:
    """The data less these pairs of view and column."""
    for view in dict(columns):
        data = data.drop(view, [name for owner, name in columns if owner == view])
    return data


def lacked_views(data: MultiViewData) -> list[str]:
    """The views that the labelled rows have and the others lack."""
    counts = {
        name: (view.present[data.labelled].sum(), view.present[~data.labelled].sum()) for name, view in data.raw.items()
    }
    return [name for name, (ours, theirs) in counts.items() if _is_lacking(ours, theirs, data.labelled, 1)]


def _lacked(view: RawView, labelled: np.ndarray) -> list[str]:
    """The columns that are blank in the unlabelled rows which have the view."""
    if isinstance(view, GraphView) or not (view.present & ~labelled).any():
        return []
    numbers, sides = view.numbers(view.numeric), np.array([labelled, ~labelled]) & view.present
    blanks = np.array([dense((numbers != numbers)[side].sum(axis=0)).ravel() for side in sides])
    counts = [sides.sum(axis=1, keepdims=True) - blanks]
    counts += [(sides & (np.array(view.cells(column)) != "")).sum(axis=1, keepdims=True) for column in view.textual]
    ours, theirs = np.hstack(counts)
    lacking = _is_lacking(ours, theirs, labelled[view.present], len(view.columns))
    return np.array(view.numeric + view.textual)[lacking].tolist()


def _is_lacking(ours: np.ndarray, theirs: np.ndarray, labelled: np.ndarray, n_tests: int) -> np.ndarray:
    """From how many labelled and unlabelled rows have something: whether the latter lack it, by Fisher's exact test."""
    n_others = (~labelled).sum()
    is_rare = theirs * labelled.sum() <= LACKING_SHARE * ours * n_others
    by_luck = stats.hypergeom.cdf(np.where(is_rare, theirs, -1), len(labelled), ours + theirs, n_others)
    return is_rare & (by_luck < BY_LUCK / n_tests)


def _repeats_of_time(data: MultiViewData) -> Iterator[tuple[str, str]]:
    """Columns that hold the follow-up time of all rows, or only of the events, or only of the censored rows."""
    task, width = task_named(data.task), sum(view.shape[1] for view in data.views)
    if not task.follow_up(data.y):
        return
    for encoder, matrix, rows in _own_views(data):
        times, events = task.follow_up(data.y[rows])  # type: ignore[misc]
        for part in filter(np.any, (events | ~events, events, ~events)):
            shares = _explained_shares(matrix[part], [orthonormal(stats.rankdata(times[part])[:, None])])
            for feature in np.argsort(-shares, kind="stable")[:N_STRONGEST]:
                if _repeats(dense(matrix[:, [feature]]).ravel()[part], times[part], width):
                    yield encoder.name, encoder.origins[feature]


def _repeats(column: np.ndarray, times: np.ndarray, width: int) -> bool:
    column, times = column[~np.isnan(column)], times[~np.isnan(column)]
    least = np.log(width / BY_LUCK) + np.log(len(times) + 1)
    if min(_log_orders(column), _log_orders(times)) < least:
        return False
    same = np.isclose(column, times)
    is_same = (
        same.mean() - np.isclose(column, np.roll(times, 1)).mean() > SAME_CELLS and _log_orders(times[same]) > least
    )
    return bool(is_same or abs(stats.spearmanr(column, times).statistic) > SAME_ORDER)


def _is_copy(column: np.ndarray, share: float, targets: np.ndarray, width: int) -> bool:
    """A marker that parts the classes cleanly still has many values, and a rare word may fit a rare class by luck."""
    n_values, n_labels = len(np.unique(column)), len(np.unique(targets, axis=0))
    log_codings = (targets.shape[1] + 1) * np.log(n_values)
    is_unlikely = share * _log_orders(column) - log_codings > np.log(width / BY_LUCK)
    return bool(share >= COPY_SHARE and n_values <= n_labels + 1 and is_unlikely)


def _log_orders(values: np.ndarray) -> float:
    """The logarithm of the number of ways in which these values can be dealt to the rows."""
    return float(gammaln(len(values) + 1) - gammaln(np.unique(values, return_counts=True)[1] + 1).sum())


def _explained_shares(matrix: Matrix, bases: list[np.ndarray]) -> np.ndarray:
    """For each feature, the largest share of its ranks' variance that lies in one of the orthonormal `bases`."""
    shares = np.zeros(matrix.shape[1])
    for ranks in rank_scores(matrix):
        for basis in bases:
            explained = np.square(ranks.scores.T @ basis).sum(axis=1)
            shares[ranks.columns] = np.maximum(shares[ranks.columns], explained)
    return shares


def _blanks_lowest(matrix: Matrix) -> Matrix:
    """That a cell is blank may be what tells."""
    return np.where(np.isnan(matrix), -np.inf, matrix) if isinstance(matrix, np.ndarray) else matrix


def _own_views(data: MultiViewData) -> Iterator[tuple[ViewEncoder, Matrix, np.ndarray]]:
    """Each view of the user's own columns: its encoder, its matrix on sampled labelled rows that have it, and those."""
    rows = sample_rows(np.flatnonzero(data.labelled), 0, MAX_ROWS)
    for encoder, view in zip(data.encoders, data.views):
        if encoder.beside or isinstance(data.raw[encoder.name], GraphView):
            continue
        matrix = view[rows]
        has = present_rows(matrix)
        if len(np.unique(data.y[rows[has]], axis=0)) > 1:
            yield encoder, matrix[has], rows[has]
