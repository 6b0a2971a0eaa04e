"""A study's results as data frames, and where they go: a folder, or the user's AnnData."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvrl.core.atomic import strangers
from mvrl.core.names import listed, natural_order
from mvrl.core.output import Output, page_has
from mvrl.data.multiview import MultiViewData
from mvrl.evaluation.assessment import Assessment
from mvrl.evaluation.risks import survival_columns
from mvrl.evaluation.scored import Scored
from mvrl.methods import persistence
from mvrl.methods.base import MultiViewMethod
from mvrl.reporting.figures import FIGURE_FORMATS
from mvrl.tasks import task_named

# Each is an attribute of `Study`, and is saved under its name.
TABLES = (
    *("predictions", "embeddings", "scores", "held_out", "shortcuts", "views", "features"),
    *("panel", "panel_scores", "clusters", "to_label"),
)
MODELS = ("model", "panel_model")

_RELEASED_FIGURES = ("confusion", "predicted", "survival", "features", "map")  # version 0.1 kept no record of its files
_FILES = [
    "index.html",
    "schema.yaml",
    *(f"{name}.csv" for name in TABLES),
    *(f"{name}/{file}" for name in MODELS for file in persistence.FILES),
    *(f"figures/{name}.{suffix}" for name in _RELEASED_FIGURES for suffix in FIGURE_FORMATS),
]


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
    return rounded_table(rows)


def shortcut_table(assessment: Assessment) -> pd.DataFrame:
    rows = [
        (each.name, each.found, _score(each.alone), *each.net(assessment.judged())) for each in assessment.shortcuts
    ]
    return _judged_table(rows, ["shortcut", "found", "alone", "adjusted", "low", "high"], assessment)


def view_table(assessment: Assessment) -> pd.DataFrame:
    rows = [
        (each.name, _score(each.alone), _score(each.without), *(each.added or [np.nan] * 3)[:3])
        for each in assessment.view_values
    ]
    return _judged_table(rows, ["view", "alone", "without", "added", "low", "high"], assessment)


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


def _judged_table(rows: list, columns: list[str], assessment: Assessment) -> pd.DataFrame:
    """A last column names the metric where it is not the task's first."""
    if not rows:
        return pd.DataFrame()
    table, judge = rounded_table(rows, columns), assessment.judged().task
    return table if judge is assessment.scores[assessment.name].task else table.assign(metric=judge.metric)


def rounded_table(rows: list, columns: list[str] | None = None) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=columns).map(lambda cell: _rounded(cell) if isinstance(cell, float) else cell)


def _rounded(value: float) -> float:
    """Four decimals, or four digits of an error in tiny units."""
    return round(value, 4) if abs(value) >= 0.01 else float(f"{value:.4g}")


def checked_output(folder: Path, overwrite: bool) -> Output:
    """Raise ValueError unless a study may be saved in `folder`. This is quick, so ask before fitting too."""
    output = Output("fit", folder, _FILES, overwrite, is_unrecorded=page_has("#verdict"))
    foreign = strangers(folder, [*_FILES, *MODELS, "figures", "wandb"])
    foreign += [f"{name}/{file}" for name in MODELS for file in strangers(folder / name, persistence.FILES)]
    if foreign:
        raise ValueError(f"{folder} holds other files, such as {foreign[0]}. Give a new folder as output.")
    output.check()
    return output


def write_annotations(
    adata: Any, key: str, table: pd.DataFrame, embeddings: Mapping[str, pd.DataFrame], verdict: str
) -> None:
    """`table` and `embeddings` are indexed by id. What is written survives `write_h5ad`."""
    if not hasattr(adata, "obsm"):
        raise ValueError(f"annotate takes an AnnData, a MuData or a dict of AnnData, not a {type(adata).__name__}.")
    names = adata.obs_names
    if not table.index.is_unique or not names.isin(table.index).any():
        raise ValueError(
            f"The obs_names, such as {listed(list(names[:2]))}, must be the study's ids, such as "
            f"{listed(list(table.index[:2]))}, each naming one row."
        )
    for name, column in table.reindex(names).items():
        adata.obs[f"{key}_{name}"] = _storable(column)
    for name, embedding in embeddings.items():
        adata.obsm[name] = embedding.reindex(names).to_numpy(np.float32)
    adata.uns[key] = {"verdict": verdict}


def _storable(column: pd.Series) -> Any:
    """Text as categories, as scanpy keeps it, and flags as booleans though some may be blank."""
    if column.dtype.kind in "bf":
        return column.to_numpy()
    return column.astype("boolean" if pd.api.types.infer_dtype(column) == "boolean" else "category").array
