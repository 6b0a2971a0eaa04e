"""The folder that a study is saved to."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from mvrl.core.atomic import atomic_folder, recover, strangers
from mvrl.io.spreadsheet import write_csv
from mvrl.methods import persistence
from mvrl.methods.base import MultiViewMethod
from mvrl.reporting.figures import Plot, save_figure

TABLES = ("predictions", "embeddings", "scores", "held_out", "features", "clusters", "to_label")
FIGURES = ("confusion", "predicted", "survival", "features", "map")
FIGURE_FORMATS = ("svg", "pdf")
_FOLDERS = {
    "model": persistence.FILES,
    "figures": [f"{name}.{suffix}" for name in FIGURES for suffix in FIGURE_FORMATS],
}
_OUTPUTS = ("index.html", *(f"{name}.csv" for name in TABLES), *_FOLDERS)


def require_free(folder: Path, overwrite: bool) -> None:
    """Earlier output is replaced only on request, and other files never. This is quick, so ask before fitting too."""
    folder = folder.resolve()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if nearest.is_file():
        raise ValueError(f"{nearest} is a file. Give a new folder as output.")
    recover(folder)
    foreign = strangers(folder, [*_OUTPUTS, "wandb"])
    foreign += [f"{name}/{file}" for name, own in _FOLDERS.items() for file in strangers(folder / name, own)]
    foreign += [
        name for name in _OUTPUTS if (folder / name).exists() and (folder / name).is_dir() != (name in _FOLDERS)
    ]
    if foreign:
        raise ValueError(f"{folder} holds other files, such as {foreign[0]}. Give a new folder as output.")
    if strangers(folder) and not overwrite:
        raise ValueError(f"{folder} holds earlier output. Give a new folder as output, or add overwrite=true.")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise ValueError(f"Cannot write in {nearest} ({error.strerror}). Give another folder as output.") from None


def write_folder(
    folder: Path,
    overwrite: bool,
    model: MultiViewMethod,
    tables: Mapping[str, pd.DataFrame],
    plots: Sequence[Plot],
    page: str,
) -> None:
    """Empty tables are left out."""
    require_free(folder, overwrite)
    with atomic_folder(folder, _OUTPUTS) as draft:
        if model.can_save:
            model.save(draft / "model")
        for name, table in tables.items():
            if not table.empty:
                write_csv(table, draft / f"{name}.csv")
        for plot in plots:
            for suffix in FIGURE_FORMATS:
                save_figure(plot.figure, draft / "figures" / f"{plot.key}.{suffix}")
        (draft / "index.html").write_text(page, encoding="utf-8")
        require_free(folder, overwrite)
