"""Shortcuts: whatever could give a score without the signal (Geirhos et al. 2020).

Each is scored alone, as a baseline on the study's folds, and the method is scored net of it: within its strata, or
without its column.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

from mvrl.data.labels import Labels
from mvrl.data.multiview import MultiViewData
from mvrl.data.raw import RawView
from mvrl.data.views import Views
from mvrl.evaluation.confounders import (
    Confounder,
    Kind,
    agreement_z,
    confounders_of,
    dependence_test,
    orthonormal,
    residuals,
    spline,
)
from mvrl.evaluation.cross_validation import Ablation, cross_validate
from mvrl.evaluation.leaks import N_STRONGEST, StrongColumn, strongest_columns, without_columns
from mvrl.evaluation.scored import Scored
from mvrl.methods.base import MultiViewMethod

LEVEL = 0.01  # of the tests that predictions follow a confounder, and that they suffer without a column
SIGNAL_Z = 2.5  # held-out predictions share their training rows, so this is about the 5% level
MIN_COMPARABLE = 0.2  # of the rows: with fewer in strata whose labels vary, the score within strata means nothing
# Shares of the method's gain over guessing.
NEARLY_ALL = 0.7
MUCH = 1 / 3
SOME = 0.2
NEAR_DUPLICATE = 0.9  # the rank correlation at which two columns are left out together


@dataclass(frozen=True)
class Shortcut:
    """One candidate, and what the method's score owes to it.

    Attributes
    ----------
    name, kind : str
    alone : Scored
        Its own cross-validated predictions.
    adjusted : Scored or None
        The method's, net of it. None where the two cannot be told apart, or no other column is left.
    inflates : bool
        The method's score is shown to rest on it in part.
    found : bool
        It explains the score.
    confounder : Confounder, optional
        What features must be judged net of, if the labels go with it.
    column : StrongColumn, optional
    """

    name: str
    kind: Kind
    alone: Scored | None
    adjusted: Scored | None
    inflates: bool = False
    found: bool = False
    confounder: Confounder | None = None
    column: StrongColumn | None = None

    @property
    def is_label_copy(self) -> bool:
        """Whether it explains the score by being the label in another coding, and so is no finding of its own."""
        return self.found and self.column is not None and self.column.is_copy

    def net(self, own: Scored) -> tuple[float, float, float]:
        """The method's score net of it, with its interval. A confounder that is found leaves at least guessing's score.

        Within strata, held-out predictions can fall below that: each lacks its own row's pull on its stratum's mean.
        That bias is in the interval too, so it is raised as far as the score is.
        """
        guess = (own.unweighted() if self.confounder else own).guess  # strata are compared on the rows as they are
        if self.adjusted is None:
            return (guess, *own.task.bounds) if self.found else (np.nan, np.nan, np.nan)
        score, (low, high) = self.adjusted.score, self.adjusted.interval
        if self.found and self.confounder and score < guess:
            return guess, low + guess - score, min(high + guess - score, own.task.bounds[1])
        return score, low, high


class ShortcutTree(MultiViewMethod):
    """One regression tree on the targets: all that a few columns need, whether they hold steps or categories."""

    min_views = 1

    def __init__(self, min_leaf: int = 1, scale: str = "none", task: str = "classification") -> None:
        self.min_leaf = min_leaf
        self.scale = scale
        self.task = task

    def _fit(self, views: Views, labels: Labels) -> np.ndarray:
        (table,), (response, targets) = views.matrices, labels.response()
        tree = DecisionTreeRegressor(min_samples_leaf=self.min_leaf, random_state=0)
        means = tree.fit(table[labels.known], targets[labels.known]).predict(table)
        return response(response.link(means.reshape(targets.shape), floor=1e-3))


def find_shortcuts(ablation: Ablation) -> list[Shortcut]:
    """Every candidate, those that explain the method's score first."""
    data, own = ablation.data, ablation.own.unweighted()
    shortcuts = [_within_strata(*each, data, own) for each in confounders_of(data)]
    shortcuts += _without_column(data, own, ablation)
    shortcuts.sort(key=lambda each: -each.alone.score if each.alone else 0)
    return sorted(shortcuts, key=lambda each: (not each.found, each.kind == "row order"))  # an order may be a batch's


def leak_shortcuts(leaks: list[tuple[str, str]], given: MultiViewData, own: Scored) -> list[Shortcut]:
    """The first few columns of `given` that were left out before `own` was scored."""
    shortcuts = []
    for view, name in leaks[:N_STRONGEST]:
        features = np.flatnonzero(np.array(given.encoders[given.view_names.index(view)].origins) == name)
        table = StrongColumn(view, name, features[: 2 * N_STRONGEST]).table(given)
        shortcuts.append(Shortcut(name, "leak", _score_alone(table, given, own), own, found=True))
    return shortcuts


def _within_strata(confounder: Confounder, is_related: bool, data: MultiViewData, own: Scored) -> Shortcut:
    """It explains the score if labels and predictions both go with it, and little else joins the two."""
    rows, name, kind = np.flatnonzero(data.labelled), confounder.name, confounder.kind
    values = np.nan_to_num(confounder.values[rows, None], nan=-1)
    alone = _score_alone(confounder.design(rows) if confounder.categorical else values, data, own)
    targets = own.task.contrast_matrix(own.truth)
    predictions = stats.rankdata(own.task.contrast_outputs(own.truth, own.outputs), axis=0)

    is_followed = _is_followed(confounder, own, predictions)
    if kind == "row order" and not is_followed:  # a file that is sorted by class is harmless unless its features drift
        return Shortcut(name, kind, alone, own)

    if is_followed and not confounder.categorical:
        confounder = _with_step(confounder, own.rows, predictions, targets)
    design = confounder.design(own.rows)
    within = own.within(confounder.strata(own.rows))
    adjusted = within if len(within.rows) >= MIN_COMPARABLE * len(own.rows) else None
    gain = own.score - own.guess
    if not (is_related and is_followed and gain > 0):
        return Shortcut(name, kind, alone, adjusted, confounder=confounder if is_related else None)
    kept, most_kept = (np.array([adjusted.score, adjusted.interval[1]]) - own.guess) / gain if adjusted else (0, 1)
    has_signal = agreement_z(residuals(targets, design), residuals(predictions, design), own.groups) > SIGNAL_Z
    found = bool(most_kept < MUCH or (kept < 1 - MUCH and not has_signal))
    is_lowered = adjusted is not None and kept < 1 - SOME and adjusted.score < own.interval[0]
    return Shortcut(name, kind, alone, adjusted, bool(found or is_lowered), found, confounder)


def _with_step(confounder: Confounder, rows: np.ndarray, predictions: np.ndarray, targets: np.ndarray) -> Confounder:
    """Add the step at which the predictions change most, unless it is where a sorted file passes to the next class."""
    values = np.nan_to_num(confounder.values[rows, None], nan=-1)
    step = DecisionTreeRegressor(max_depth=1).fit(values, predictions).tree_.threshold[0]
    left = residuals(targets, (values > step).astype(float)).var(axis=0) / targets.var(axis=0)
    return replace(confounder, step=step) if left.min() > SOME else confounder


def _is_followed(confounder: Confounder, own: Scored, predictions: np.ndarray) -> bool:
    """Whether the predictions go with a confounder among rows of like labels, or the labels fix its category."""
    targets = [*own.task.contrast_matrix(own.truth).T, *(own.task.follow_up(own.truth) or ())]
    labels = np.column_stack([spline(each) if len(np.unique(each)) > 2 else each for each in targets])
    design = confounder.design(own.rows)
    beside_labels = residuals(design, labels)
    if confounder.categorical and orthonormal(beside_labels).shape[1] < orthonormal(design).shape[1]:
        return True
    return dependence_test(beside_labels, residuals(predictions, labels), own.groups) < LEVEL


def _without_column(data: MultiViewData, own: Scored, ablation: Ablation) -> list[Shortcut]:
    """The one column that carries nearly the whole score, with its near duplicates, and any copies of the label."""
    columns = strongest_columns(data)
    tables = [column.table(data) for column in columns]
    alone = [_score_alone(table, data, own) for table in tables]
    gain, gains = own.score - own.guess, np.array([each.score - own.guess if each else 0 for each in alone])
    chosen = np.array([column.is_copy for column in columns], bool)
    if columns and own.interval[0] > own.guess and gains.max() >= NEARLY_ALL * gain:
        best = tables[gains.argmax()][:, 0]
        chosen |= [abs(np.corrcoef(best, table[:, 0])[0, 1]) >= NEAR_DUPLICATE for table in tables]
    if not chosen.any():
        return []

    carriers = [columns[place] for place in np.flatnonzero(chosen)]
    rest = without_columns(data, [(column.view, column.name) for column in carriers])
    adjusted = ablation.score(rest)
    if adjusted and ablation.whole:
        loss = ablation.whole.lead_over(adjusted)
        is_lost, has_copy = loss.lead > 0 and loss.p_value < LEVEL, any(column.is_copy for column in carriers)
        found = is_lost and (loss.lead >= MUCH * gain or has_copy)
        inflates = found or (is_lost and loss.lead >= SOME * gain)
    else:
        inflates = found = not rest.raw and own.interval[0] > own.guess
    return [
        Shortcut(columns[place].name, "column", alone[place], adjusted, inflates, found, column=columns[place])
        for place in np.flatnonzero(chosen)
    ]


def _score_alone(table: np.ndarray, data: MultiViewData, own: Scored) -> Scored | None:
    """`table` has a row for each labelled row. Leaves of a few rows suit categories, and larger ones measurements."""
    rows = np.flatnonzero(data.labelled)
    whole = np.zeros((len(data), table.shape[1]), np.float32)
    whole[rows] = table
    is_coarse = max(len(np.unique(column)) for column in table.T) <= np.sqrt(len(rows))
    tree = ShortcutTree(1 if is_coarse else round(np.sqrt(len(rows)) / 2), task=data.task)
    alone = replace(data, raw={"shortcut": RawView.of(whole)})
    try:
        return cross_validate(tree, alone, own.fold_rows, rows).by(own.task)
    except ValueError:  # a fold holds all but one class
        return None
