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
    If the new files have labels, the model is scored on them, in FILE_scores.csv and the page FILE.html.
    """
    from mvrl.core.checks import check_choice
    from mvrl.experiment.tracking import Tracker
    from mvrl.methods.persistence import load
    from mvrl.study.prediction import checked_output, predict_rows

    settings: Any = OmegaConf.to_container(config, resolve=True)
    output, folder = Path(config.output), Path(config.model)
    for switch in ("overwrite", "recentre"):
        check_choice(switch, config[switch], (True, False))
    checked_output(output, config.overwrite)
    if config.module:
        _import(config.module)
    model = load(folder / "model" if (folder / "model").is_dir() else folder)
    title = Path(config.dataset.path).resolve().name if "path" in config.dataset else config.dataset.name
    prediction = predict_rows(model, _read(settings["dataset"], model), config.recentre, settings["horizons"], title)

    written = prediction.save(output, config.overwrite)
    print(f"\n{prediction.text}\nWrote {', '.join(str(output.with_name(name)) for name in written)}")
    Tracker(settings["logger"], output.parent).log("predict", "predict", {}, prediction.summary)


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
