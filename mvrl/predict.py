"""``mvrl predict MODEL PATH output=FILE.csv``"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf import DictConfig, OmegaConf

from mvrl.experiment.cli import run_command

if TYPE_CHECKING:
    from mvrl.data.multiview import MultiViewData
    from mvrl.methods.base import MultiViewMethod


def predict(config: DictConfig) -> None:
    """Predict new rows with a saved model, as a CSV file, and mark those that are unlike the fitted rows.

    Views and columns are matched by name to those of fitting. A row is predicted from the views that it has.
    If the new files have labels, the model is scored on them, in FILE_scores.csv beside the output.
    """
    from mvrl.core.checks import check_choice
    from mvrl.experiment.tracking import Tracker
    from mvrl.io.spreadsheet import write_csv
    from mvrl.methods.persistence import load
    from mvrl.study.prediction import predict_rows

    settings: Any = OmegaConf.to_container(config, resolve=True)
    output, folder = Path(config.output), Path(config.model)
    for switch in ("overwrite", "recentre"):
        check_choice(switch, config[switch], (True, False))
    if output.suffix.lower() != ".csv" or output.is_dir():
        raise ValueError(f"output must name a .csv file, not {output}.")
    _require_free(output, config.overwrite)
    if config.module:
        _import(config.module)
    model = load(folder / "model" if (folder / "model").is_dir() else folder)
    prediction = predict_rows(model, _read(settings["dataset"], model), config.recentre)

    tables = {output: prediction.table}
    if not prediction.scores.empty:
        tables[output.with_stem(f"{output.stem}_scores")] = prediction.scores
    for path in tables:
        _require_free(path, config.overwrite)
    for path, table in tables.items():
        write_csv(table, path)
    print(f"\n{prediction.text}\nWrote {' and '.join(map(str, tables))}")
    Tracker(settings["logger"], output.parent).log("predict", "predict", {}, prediction.summary, tags=["predict"])


def _require_free(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise ValueError(f"{path} exists. Give another name as output, or add overwrite=true.")


def _import(module: str) -> None:
    try:
        import_module(str(module))
    except ImportError as error:
        raise ValueError(f"Cannot import the module {module!r} ({error}). Is it on PYTHONPATH?") from None


def _read(dataset: dict[str, Any], model: "MultiViewMethod") -> "MultiViewData":
    """By the names of the views or of their columns. A model fitted on bare matrices knows only their order."""
    from mvrl.experiment.config import load_data
    from mvrl.io.read import read_for_model
    from mvrl.study.absent_columns import require_deciding_columns

    if "path" not in dataset:
        return load_data(dataset)
    options = {key: value for key, value in dataset.items() if key not in ("name", "_target_")}
    data, absent = read_for_model(model=model, **options | {"task": model.task})
    require_deciding_columns(model, data, absent)
    return data


if __name__ == "__main__":
    run_command("predict", predict)
