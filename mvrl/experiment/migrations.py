"""The trials that short and plain records stand for. `store` describes those forms."""

from dataclasses import replace

import yaml

from mvrl.core.atomic import atomic_file
from mvrl.core.bundled import bundled
from mvrl.experiment.config import Config, target_of
from mvrl.experiment.store import Record, Store, is_short
from mvrl.experiment.trial import PAPERS_METRIC, Trial

NO_SOURCE = (
    "trials of {method} were stored without its source code. They are kept, as the results of the code as it is now."
    " If it has changed since, use a new results folder."
)
OLD_METRIC = (
    "the stored trials of {method} were tuned on accuracy, and its new ones will be too."
    " Give tuning.metric=fused_accuracy to tune anew."
)


def as_stored(trials: list[Trial], store: Store, dry_run: bool = False) -> tuple[list[Trial], list[str]]:
    """The trials, each in its short form if `store` holds its configuration so, and a warning for each kind.

    All seeds of a configuration take the same form, so that they are still averaged together.
    """
    forms = [_short_form(trial) for trial in trials]
    stored = {
        form.config_id
        for form, trial in zip(forms, trials)
        if form is not trial and (record := store.finished(form.key)) and is_short(record)
        if _source_is_unchanged(form, trial.source, store, dry_run)
    }
    kept = [form if form.config_id in stored else trial for form, trial in zip(forms, trials)]
    warnings = {
        text.format(method=trial.method["name"])
        for form, trial in zip(kept, trials)
        for text, field in [(NO_SOURCE, "source"), (OLD_METRIC, "tuning")]
        if getattr(form, field) != getattr(trial, field)
    }
    return kept, sorted(warnings)


def refit_from_settings(record: Record) -> Config:
    """The `refit` entry for a record that has its settings but not its config."""
    configs = {}
    for group in ("dataset", "method"):
        name = "files" if group == "dataset" and "dataset.path" in record["settings"] else record[group]
        if record["source"] or not (path := bundled("conf") / group / f"{name}.yaml").is_file():
            raise ValueError("This trial was stored without the config of your own code. Run it with rerun=true.")
        configs[group] = {"name": record[group], "_target_": yaml.safe_load(path.read_bytes())["_target_"]}
    groups: dict[str, Config] = {"dataset": {}, "method": {}, "protocol": {}, "graph": {}, "tuning": {}}
    for key, value in record["settings"].items():
        group, _, name = key.partition(".")
        groups[group][name] = value
    method = configs["method"] | groups["method"]
    if groups["graph"]:
        method["graph"] = {"_target_": "mvrl.KNNGraph"} | groups["graph"]
    if "random_state" in target_of(method)().get_params():
        method["random_state"] = record["seed"]
    same = {name: record[name] for name in ("label_ratio", "seed", "data_id", "task", "split_id")}
    trial = {"dataset": configs["dataset"] | groups["dataset"], "method": method, "protocol": groups["protocol"]}
    return {"trial": trial | same | {"tuning": None}, "tuned": {}, "folder": "."}


def _short_form(trial: Trial) -> Trial:
    """A short record's key knows no source, and no metric of tuning but the paper's."""
    if trial.tuning and trial.tuning.metric == "auto":
        trial = replace(trial, tuning=replace(trial.tuning, metric=PAPERS_METRIC))
    return replace(trial, source="") if trial.source else trial


def _source_is_unchanged(form: Trial, source: str, store: Store, dry_run: bool) -> bool:
    """The first sweep that meets such trials notes the source, so that a later edit is seen."""
    if not source:
        return True
    note = store.results / "sources" / form.config_id
    if note.exists():
        return note.read_text() == source
    if not dry_run:
        with atomic_file(note) as draft:
            draft.write_text(source)
    return True
