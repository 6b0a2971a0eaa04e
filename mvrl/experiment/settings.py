"""Files of hyperparameters for each data set and method: written by tuning, and read by `settings=FILE`."""

from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from filelock import FileLock
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from mvrl.core.bundled import bundled
from mvrl.core.output import Output
from mvrl.experiment.config import Config, accepts, method_config, resolved, setting_of, updated, with_settings
from mvrl.experiment.store import Record, Store
from mvrl.experiment.trial import Trial, digest, within

if TYPE_CHECKING:
    from mvrl.data.multiview import MultiViewData

TUNED_FILE = "tuned.yaml"
_MAPS = ("when", "tuned", "fixed")
_FIELDS = {"dataset", "path", "data_id", "method", "label_ratio", *_MAPS}


def read_settings(name: str | None) -> list[Config]:
    """The entries of a settings file, or of one that is shipped. docs/sweeps.md gives the format."""
    if name is None:
        return []
    shipped = bundled("sweeps") / "settings" / f"{name}.yaml"
    path = shipped if shipped.is_file() else Path(name)
    try:
        with path.open("rb") as stream:  # PyYAML alone would take 1e-3 for a word
            entries: Any = OmegaConf.to_container(OmegaConf.load(stream))
    except (OSError, yaml.YAMLError, OmegaConfBaseException) as error:
        raise ValueError(f"Cannot read settings={name}: {error}") from None
    if not isinstance(entries, list) or not all(map(_is_entry, entries)):
        raise ValueError(f"{path} must list entries with dataset, method, and a map of settings under tuned or fixed.")
    return entries


def entries_for(entries: list[Config], trial: Trial) -> list[Config]:
    """Of the entries for a trial's method, those whose data and conditions are the trial's.

    An entry's `data_id` decides, since a path may come to hold other data. One without that may give a `path`.
    """
    entries = [entry for entry in entries if _is_for_data(entry, trial)]
    if not any("when" in entry for entry in entries):
        return entries
    facts = trial.settings() | {"variant": trial.variant}
    return [
        entry
        for entry in entries
        if all(key in facts and digest(facts[key]) == digest(value) for key, value in entry.get("when", {}).items())
    ]


def merged(entries: list[Config], config: DictConfig) -> tuple[Config, Config]:
    """The fixed and the tuned values of some entries. Later ones win."""
    fixed, tuned = ({k: v for entry in entries for k, v in entry.get(part, {}).items()} for part in ("fixed", "tuned"))
    if unknown := [key for key in fixed | tuned if not accepts(config, key)]:
        raise ValueError(f"The settings file gives {unknown[0]}, which {config.method.name} does not have.")
    return fixed, tuned


def with_settings_file(config: DictConfig, data: "MultiViewData", typed: set[str]) -> DictConfig:
    """The config of `mvrl fit` with the values of its `settings` file, but for the keys that were `typed`.

    A study fits on all labels, so it takes what was chosen at the highest label ratio.
    """
    entries, method = read_settings(config.settings), config.method.name
    trial = Trial(
        resolved(config.dataset), method_config(config), {}, None, config.seed, data.content_id(), task=data.task
    )
    own = entries_for([entry for entry in entries if entry["method"] == method], trial)
    if not own:
        found = dict.fromkeys(f"method={entry['method']} on {entry.get('path', entry['dataset'])}" for entry in entries)
        raise ValueError(
            f"{config.settings} has nothing for method={method} on this data. It has {'; '.join(list(found)[:8])}. "
            "To use an entry on other files, delete its path and data_id."
        )
    highest = max(entry.get("label_ratio", 0) for entry in own)
    fixed, tuned = merged([entry for entry in own if entry.get("label_ratio", highest) == highest], config)
    return updated(config, {key: value for key, value in (tuned | fixed).items() if key not in typed})


def write_tuned(store: Store) -> Path:
    """Write what `tune=true` chose for the trials in `store`: to tuned.yaml, or beside it if that is the user's."""
    with FileLock(store.results / "tuning" / ".locks" / TUNED_FILE):
        chosen = [r for r in store.records() if r["status"] == "ok" and r["tune"] == "first" and r["tuned"]]
        chosen.sort(key=lambda record: (_cell(record), record["finished"], record.get("command", "")))
        entries = [entry for _, cell in groupby(chosen, _cell) for entry in _entries(list(cell), chosen)]
        output, number = Output("run", store.results, [TUNED_FILE], is_unrecorded=partial(_is_unedited, chosen)), 1
        while (path := store.results / output.names[0]).exists() and not _may_replace(output):
            output = Output("run", store.results, [f"tuned-{(number := number + 1)}.yaml"])
        with output.writing() as draft:
            (draft / path.name).write_text(yaml.safe_dump(entries, sort_keys=False))
    return path


def _is_for_data(entry: Config, trial: Trial) -> bool:
    if "data_id" in entry:
        return bool(entry["data_id"] == trial.data_id)
    same_path = "path" not in entry or Path(entry["path"]).resolve() == Path(trial.dataset.get("path", "")).resolve()
    return same_path and entry["dataset"] == trial.dataset["name"]


def _cell(record: Record) -> tuple[str, str, str, float]:
    return record["dataset"], record["data_id"], record["method"], record["label_ratio"] or 0


def _entries(cell: list[Record], everything: list[Record]) -> list[Config]:
    """The usual choice for a data set, method and ratio, which is the latest; then the others, with what differed."""
    latest = cell[-1]
    head = {"dataset": latest["dataset"]}
    if path := latest["settings"].get("dataset.path"):
        head["path"] = str(Path(latest.get("refit", {}).get("folder", "."), str(path)))
    if path or any(r["dataset"] == latest["dataset"] and r["data_id"] != latest["data_id"] for r in everything):
        head["data_id"] = latest["data_id"]
    head |= {name: latest[name] for name in ("method", "label_ratio") if latest[name]}
    latest_of = {record["config_id"]: record for record in cell}
    configurations = [record for record in cell if record is latest_of[record["config_id"]]]
    conditions = list(map(_conditions, configurations))
    common = [item for item in conditions[0].items() if all(item in each.items() for each in conditions)]
    whens = [dict(item for item in each.items() if item not in common) for each in conditions]
    choices = {str(when): (when, _tuned(record)) for when, record in zip(whens, configurations)}
    _, usual = choices.pop(str({} if {} in whens else whens[-1]))
    others = sorted(choices.values(), key=lambda choice: len(choice[0]))
    return [head | {"tuned": usual}, *(head | {"when": when, "tuned": tuned} for when, tuned in others)]


def _conditions(record: Record) -> Config:
    """What was given, and not chosen, when a trial was tuned."""
    given = {key: value for key, value in record["settings"].items() if not key.startswith(("dataset.", "tuning."))}
    chosen = {name for key in _tuned(record) for name in within(key, given)}
    return {key: given[key] for key in given if key not in chosen} | {"variant": record["variant"]}


def _tuned(record: Record) -> Config:
    """An object, or an entry of a map or list, is no setting of its own, so its value comes from the trial's config."""
    settings, recipe = record["settings"], record.get("refit")
    method = with_settings(recipe["trial"]["method"], recipe["tuned"]) if recipe else {}
    return {key: settings[key] if key in settings else setting_of(method, key) for key in record["tuned"].split(",")}


def _may_replace(output: Output) -> bool:
    with suppress(ValueError):
        output.check()
        return True
    return False


def _is_unedited(chosen: list[Record], folder: Path) -> bool:
    """Whether a file without a checksum says only what the plain and short records do, in the way that we write it."""
    heads = ({name: record[name] for name in ("dataset", "method", "label_ratio") if record[name]} for record in chosen)
    possible = [head | {"tuned": _tuned(record)} for head, record in zip(heads, chosen) if "command" not in record]
    entries = read_settings(str(path := folder / TUNED_FILE))
    return all(entry in possible for entry in entries) and path.read_text() == yaml.safe_dump(entries, sort_keys=False)


def _is_entry(entry: Any) -> bool:
    if not isinstance(entry, dict) or not {"dataset", "method"} <= set(entry) <= _FIELDS:
        return False
    return all(isinstance(entry.get(part, {}), dict) for part in _MAPS)
