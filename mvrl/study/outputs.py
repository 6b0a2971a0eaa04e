"""Where a study's results go: a folder, or the user's AnnData."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvrl.core.atomic import strangers
from mvrl.core.names import listed
from mvrl.core.output import Output, page_has
from mvrl.io.spreadsheet import write_csv
from mvrl.methods import persistence
from mvrl.methods.base import MultiViewMethod
from mvrl.reporting.figures import Plot, save_figure

# Each is an attribute of `Study`, and is saved under its name.
TABLES = (
    *("predictions", "embeddings", "scores", "held_out", "shortcuts", "views", "features"),
    *("panel", "panel_scores", "clusters", "to_label"),
)
MODELS = ("model", "panel_model")
FIGURE_FORMATS = ("svg", "pdf")

_RELEASED_FIGURES = ("confusion", "predicted", "survival", "features", "map")  # version 0.1 kept no record of its files
_FILES = [
    "index.html",
    "schema.yaml",
    *(f"{name}.csv" for name in TABLES),
    *(f"{name}/{file}" for name in MODELS for file in persistence.FILES),
    *(f"figures/{name}.{suffix}" for name in _RELEASED_FIGURES for suffix in FIGURE_FORMATS),
]


def checked_output(folder: Path, overwrite: bool) -> Output:
    """Raise ValueError unless a study may be saved in `folder`. This is quick, so ask before fitting too."""
    output = Output("fit", folder, _FILES, overwrite, is_unrecorded=page_has("#verdict"))
    foreign = strangers(folder, [*_FILES, *MODELS, "figures", "wandb"])
    foreign += [f"{name}/{file}" for name in MODELS for file in strangers(folder / name, persistence.FILES)]
    if foreign:
        raise ValueError(f"{folder} holds other files, such as {foreign[0]}. Give a new folder as output.")
    output.check()
    return output


def write_folder(
    output: Output,
    models: Mapping[str, MultiViewMethod | None],
    tables: Mapping[str, pd.DataFrame],
    plots: Sequence[Plot],
    texts: Mapping[str, str],
) -> None:
    """Empty tables and texts are left out."""
    with output.writing() as draft:
        for name, model in models.items():
            if model is not None and model.can_save:
                model.save(draft / name)
        for name, table in tables.items():
            if not table.empty:
                write_csv(table, draft / f"{name}.csv")
        for plot in plots:
            for suffix in FIGURE_FORMATS:
                save_figure(plot.figure, draft / "figures" / f"{plot.key}.{suffix}")
        for name, text in texts.items():
            if text:
                (draft / name).write_text(text, encoding="utf-8")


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
