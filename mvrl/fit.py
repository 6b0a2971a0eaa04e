"""``mvrl fit PATH output=DIR``"""

from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from mvrl.experiment.cli import run_command, typed_keys

TUNED_BEFORE = (
    "The method's hyperparameters come from a settings file. If they were tuned on some of these labels, "
    "its scores here are a little optimistic."
)


def fit(config: DictConfig) -> None:
    """Cross-validate a method and the baselines on the labelled rows, then fit it on all of them.

    The output folder gets the verdict in index.html, predictions.csv and other tables, figures/ and model/.
    method=NAME chooses another method. dataset.labels and dataset.views say which is which, where that is not plain.
    If several rows come from one patient, animal or site, name that column with dataset.groups.
    """
    from mvrl.core.checks import check_choice
    from mvrl.experiment.config import build_method, load_data, method_config
    from mvrl.experiment.settings import read_settings, with_settings_file
    from mvrl.experiment.tracking import Tracker
    from mvrl.study.outputs import checked_output
    from mvrl.study.running import run_study

    settings: Any = OmegaConf.to_container(config, resolve=True)
    output = Path(config.output)
    check_choice("overwrite", config.overwrite, (True, False))
    checked_output(output, config.overwrite)
    build_method(method_config(config)).check_settings()  # mistakes show before the data is read
    read_settings(config.settings)
    data = load_data(settings["dataset"])
    if config.settings:
        config, data = with_settings_file(config, data, typed_keys()), data.with_notes(TUNED_BEFORE)
    method = build_method(method_config(config))

    title = Path(config.dataset.path).resolve().name if "path" in config.dataset else config.dataset.name
    options = {"folds": config.folds, "seed": config.seed, "name": config.method.name, "title": title}
    study = run_study(data, task=config.task, method=method, horizons=settings["horizons"], **options)
    study.save(output, config.overwrite)
    print(f"\n{study.verdict}")
    print(f"\nWrote {', '.join(sorted(file.name for file in output.glob('[!.]*')))}. Open {output / 'index.html'}")

    held_out = study.assessment.scores.items()
    scores = {f"{metric}/{name}": score for name, held in held_out for metric, score in held.scores().items()}
    name = study.assessment.name
    run = {
        "dataset": config.dataset.name,
        "method": name,
        "task": data.task,
        "seed": config.seed,
        "folds": config.folds,
    }
    Tracker(settings["logger"], output).log("fit", f"fit {name}", run, scores)


if __name__ == "__main__":
    run_command("fit", fit)
