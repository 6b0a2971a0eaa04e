"""Predictions, scores and embeddings as data frames, which the commands write as CSV files."""

import numpy as np
import pandas as pd

from mvrl.core.names import natural_order
from mvrl.data.multiview import MultiViewData
from mvrl.evaluation.assessment import Assessment
from mvrl.evaluation.risks import survival_columns
from mvrl.evaluation.scored import Scored
from mvrl.methods.base import MultiViewMethod
from mvrl.tasks import task_named

SHORTCUT_COLUMNS = ("shortcut", "found", "alone", "adjusted", "low", "high")
VIEW_COLUMNS = ("view", "alone", "without", "added", "low", "high")


def prediction_table(
    model: MultiViewMethod,
    data: MultiViewData,
    outputs: np.ndarray,
    unusual: np.ndarray | None,
    fitted: bool = False,
    held: Scored | None = None,
) -> pd.DataFrame:
    """The task's columns. For `fitted` rows a given label stands as it was given, beside its held-out `outputs`."""
    task = task_named(model.task)
    before, after = task.columns(outputs, model.classes_, model.conformal_)
    if curves := model.survival_curves():
        after |= survival_columns(curves, outputs[:, 0], held)
    flags = {"unusual": np.full(len(outputs), None) if unusual is None else unusual}
    table = pd.DataFrame(before | ({"given": data.labelled} if fitted else {}) | flags | after)
    if not fitted:
        return with_ids(table, data)
    for name, values in task.given_columns(data.y[data.labelled], model.classes_).items():
        table.loc[data.labelled, name] = values
    table = with_ids(table, data)
    return table.assign(given=table["given"].eq(True))


def with_ids(table: pd.DataFrame, data: MultiViewData) -> pd.DataFrame:
    """Put `id` first. A row that had no view gets a line too, with nothing beside its id."""
    table = table.set_axis(pd.Index(data.ids, name="id"))
    if data.empty_ids:
        ids, in_order = data.ids + data.empty_ids, data.ids == sorted(data.ids, key=natural_order)
        whole = {name: object for name, dtype in table.dtypes.items() if dtype.kind in "biu"}
        table = pd.concat([table.astype(whole), pd.DataFrame(index=pd.Index(data.empty_ids, name="id"))])
        table = table.loc[sorted(dict.fromkeys(ids), key=natural_order)] if in_order else table
    return table.reset_index()


def score_table(assessment: Assessment) -> pd.DataFrame:
    """Where a class is rare, the metrics that judge it get intervals too."""
    scores, rows = dict(assessment.scores), []
    if assessment.ungrouped:
        scores[f"{assessment.name}, ungrouped"] = assessment.ungrouped
    for name, held in scores.items():
        (first, score), *others = held.scores().items()
        low, high = held.interval
        row = {"method": name, first: score, "low": low, "high": high, "n_rows": len(held.rows)} | dict(others)
        if (judge := assessment.judged().task) is not held.task:
            for metric, each in (("balanced_accuracy", held.balanced()), (judge.metric, held.by(judge))):
                row |= dict(zip((metric, f"{metric}_low", f"{metric}_high"), (each.score, *each.interval)))
        rows.append(row)
    return _rounded_table(rows)


def shortcut_table(assessment: Assessment) -> pd.DataFrame:
    """A shortcut that explains the score, and cannot be told apart from the labels, leaves what guessing scores."""
    rows = []
    for each in assessment.shortcuts:
        own = assessment.judged()
        unknown = (own.guess, *own.task.bounds) if each.found else (np.nan,) * 3
        net = (each.adjusted.score, *each.adjusted.interval) if each.adjusted else unknown
        rows.append(dict(zip(SHORTCUT_COLUMNS, (each.name, each.found, _score(each.alone), *net))))
    return _with_metric(_rounded_table(rows), assessment)


def view_table(assessment: Assessment) -> pd.DataFrame:
    rows = [
        dict(zip(VIEW_COLUMNS, (each.name, _score(each.alone), _score(each.without), *(each.added or [np.nan] * 3))))
        for each in assessment.view_values
    ]
    return _with_metric(_rounded_table(rows), assessment)


def cohort_table(cohort: Scored) -> pd.DataFrame:
    intervals = cohort.intervals()
    rows = [
        [name, *map(_rounded, (value, *intervals[name])), len(cohort.rows)] for name, value in cohort.scores().items()
    ]
    return pd.DataFrame(rows, columns=["metric", "value", "low", "high", "n_rows"])


def held_out_table(data: MultiViewData, held: Scored, classes: np.ndarray) -> pd.DataFrame:
    held = held.take(held.rows.argsort())
    before, after = held.task.columns(held.outputs, classes, None)
    columns = {"id": np.array(data.ids)[held.rows]} | before | held.task.truth_columns(held.truth, classes)
    if held.folds is not None:
        columns["fold"] = held.folds + 1
    if data.groups is not None:
        columns["group"] = data.groups[held.rows]
    if held.weights is not None:
        columns["weight"] = held.shares * len(held.rows)
    return pd.DataFrame(columns | after).drop(columns=list(held.task.conformal_columns))


def embedding_table(data: MultiViewData, embeddings: list[np.ndarray]) -> pd.DataFrame:
    names = [f"{view}_{k + 1}" for view, part in zip(data.view_names, embeddings) for k in range(part.shape[1])]
    table = pd.DataFrame(np.hstack(embeddings).astype(np.float32), columns=names)
    table.insert(0, "id", data.ids)
    return table


def _score(held: Scored | None) -> float:
    return held.score if held else np.nan


def _with_metric(table: pd.DataFrame, assessment: Assessment) -> pd.DataFrame:
    """Name the metric where it is not the task's first."""
    if table.empty or (judge := assessment.judged().task) is assessment.scores[assessment.name].task:
        return table
    return table.assign(metric=judge.metric)


def _rounded_table(rows: list[dict]) -> pd.DataFrame:
    return pd.DataFrame(rows).map(lambda cell: _rounded(cell) if isinstance(cell, float) else cell)


def _rounded(value: float) -> float:
    """Four decimals, or four digits of an error in tiny units."""
    return round(value, 4) if abs(value) >= 0.01 else float(f"{value:.4g}")
