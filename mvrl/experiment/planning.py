"""From grids of configs to the distinct trials that they ask for."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

from omegaconf import DictConfig

from mvrl.core.checks import check_choice, check_count, check_number
from mvrl.core.devices import keep_to
from mvrl.evaluation.measures import VALIDATED
from mvrl.experiment.config import Config, accepts, load_data, method_config, resolved, updated
from mvrl.experiment.grid import Grid
from mvrl.experiment.protocol import Protocol, read_splits, split_id
from mvrl.experiment.provenance import source_ids
from mvrl.experiment.settings import entries_for, merged, read_settings
from mvrl.experiment.trial import SEED, Trial, Tuning, digest
from mvrl.tasks import TASKS

OTHER_DATA = "the settings of {method} were tuned on other data than {data}, which runs without them."


def shard_test(shard: Any) -> Callable[[Trial], bool]:
    """Whether a trial is in a shard, which depends on that trial alone. The label ratios of one fit stay together."""
    match = re.fullmatch(r"(\d+)/(\d+)", "1/1" if shard is None else str(shard))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError(f"shard={shard} must be I/N with I from 1 to N, such as 2/8.")
    return lambda trial: int(trial.fit_group, 16) % int(match[2]) == int(match[1]) - 1


class Planner:
    """Makes a trial of each point of a grid. It reads each data set, file of splits and settings file once.

    `left_out` says why any data set did not load.
    """

    def __init__(self) -> None:
        self.read_settings = cache(read_settings)
        self.identities: dict[str, Config | None] = {}
        self.loaded: dict[str, Any] = {}
        self.left_out: list[str] = []
        self.warnings: set[str] = set()

    def plan(self, grids: list[Grid]) -> list[Trial]:
        """Distinct trials in the order that shares most work: by data, method and settings, seed, and label ratio."""
        by_data = defaultdict(list)
        for grid in grids:
            for config in grid.configs:
                for point in grid.points(config):
                    of_ratios = [self._template(config, point, ratio) for ratio in grid.axis("label_ratio", config)]
                    by_data[digest(of_ratios[0].dataset)].append((grid.axis("seed", config), of_ratios))
        templates = list(chain(*by_data.values()))
        _refuse_if_all_invalid([template for _, of_ratios in templates for template in of_ratios])
        distinct: dict[str, Trial] = {}
        for seeds, of_ratios in templates:
            identified = list(filter(None, map(self._identified, of_ratios)))
            for seed in seeds:
                check_count("seed", seed, minimum=0)
                for trial in (replace(each, seed=seed, keep_sample=seed == seeds[0]) for each in identified):
                    distinct.setdefault(trial.key, trial)
        if not distinct:
            raise ValueError("\n".join(self.left_out))
        return list(distinct.values())

    def _template(self, config: DictConfig, point: Config, label_ratio: float) -> Trial:
        """Settings rank: the method's defaults and YAML, the `settings` file, the variant, then the grid's `point`."""
        check_number("label_ratio", label_ratio, below=1)
        if (name := point.get("variant", config.variant)) is not None:
            check_choice("variant", name, list(config.variants))
            point = {key: value for key, value in config.variants[name].items() if accepts(config, key)} | point
        point = point | {"seed": SEED, "label_ratio": label_ratio}
        trial = _trial(config, point, {})
        entries = self.read_settings(point.get("settings", config.settings))
        entries = [entry for entry in entries if entry["method"] == trial.method["name"]]
        entries = [entry for entry in entries if entry.get("label_ratio", label_ratio) == label_ratio]
        identified = self._identified(trial) if any("data_id" in entry for entry in entries) else None
        is_named = any(entry["dataset"] == trial.dataset["name"] for entry in entries)
        if not (entries := entries_for(entries, identified or trial)):
            if is_named:
                data = trial.dataset.get("path", trial.dataset["name"])
                self.warnings.add(OTHER_DATA.format(method=trial.method["name"], data=data))
            return trial
        fixed, tuned = merged(entries, config)
        point = fixed | point
        is_tuning = point.get("tune", config.tune)
        return _trial(config, point, {} if is_tuning else {key: tuned[key] for key in tuned if key not in point})

    def _identified(self, trial: Trial) -> Trial | None:
        """The trial with its task and the hashes of its data and splits, or None if those cannot be read."""
        if (key := digest([trial.dataset, trial.task, trial.rules.split])) not in self.identities:
            try:
                with keep_to(trial.accelerator):
                    self.identities[key] = self._identity(trial)
            except (ValueError, OSError) as error:
                self.identities[key] = None
                self.left_out.append(f"{trial.dataset['name']}: {error}")
        return replace(trial, **identity) if (identity := self.identities[key]) else None

    def _identity(self, trial: Trial) -> Config:
        if (key := digest(trial.dataset)) not in self.loaded:
            self.loaded.clear()
            self.loaded[key] = load_data(trial.dataset)
        data = self.loaded[key]
        if trial.task not in ("auto", data.task):
            raise ValueError(f"Its labels are for {data.task}, not for task={trial.task}.")
        splits = "" if trial.rules.split is None else split_id(read_splits(str(trial.rules.split), data))
        return {"data_id": data.content_id(), "task": data.task, "split_id": splits}


def _trial(config: DictConfig, pinned: Config, chosen: Config) -> Trial:
    """`pinned` values are given, and never searched. `chosen` ones come from an earlier tuning."""
    config = updated(config, chosen | pinned)
    check_choice("tune", config.tune, (False, True, "each"))
    check_choice("task", config.task, ("auto", *TASKS))
    dataset, method = resolved(config.dataset), method_config(config)
    protocol = {key: value for key, value in resolved(config.protocol).items() if hasattr(Protocol, key)}
    rules = Protocol(**protocol)
    space = {key: values for key, values in _search_space(method, config).items() if key not in pinned}
    lacks_validation = not rules.validation_ratio or (rules.uses_label_ratio and not config.label_ratio)
    if config.tune and space and lacks_validation and rules.split is None:
        raise ValueError("Tuning needs validation rows, so label_ratio and protocol.validation_ratio must be above 0.")
    trial = Trial(
        dataset,
        method,
        protocol,
        config.label_ratio if rules.uses_label_ratio else None,
        seed=0,
        variant=config.variant or "",
        tuning=_tuning(config.tune, space, config.tuning) if config.tune and space else None,
        chosen=sorted(chosen),
        task=config.task,
        accelerator=config.trainer.get("accelerator", "auto"),
    )
    source, callback_source = source_ids(trial)
    return replace(trial, source=source, callback_source=callback_source)


def _search_space(method: Config, config: DictConfig) -> dict[str, list[Any]]:
    """Take the `search` entry out of a method's config, with its keys in full."""
    search = method.pop("search", None) or {}
    if not isinstance(search, dict) or (config.tune and not all(isinstance(v, list) and v for v in search.values())):
        raise ValueError(f"The search of {method['name']} must list each key's values, as in method.C: [0.1, 1, 10].")
    space = {key if "." in key else f"method.{key}": values for key, values in search.items()}
    for key in space:
        group = key.partition(".")[0]
        is_read = group in ("method", "trainer") or isinstance(method.get(group), dict)
        if not is_read or (config.tune and not accepts(config, key)):
            raise ValueError(f"The search space of {method['name']} has {key}, which that method does not read.")
    return space


def _tuning(tune: Any, space: dict[str, list[Any]], config: DictConfig) -> Tuning:
    check_count("tuning.budget", config.budget)
    check_choice("tuning.metric", config.metric, ("auto", *VALIDATED))
    if tune == "each":
        return Tuning("each", space, config.budget, metric=config.metric)
    check_count("tuning.seed", config.seed, minimum=0)
    if config.label_ratio is not None:
        check_number("tuning.label_ratio", config.label_ratio, positive=True, below=1)
    return Tuning("first", space, config.budget, config.seed, config.label_ratio, config.metric)


def _refuse_if_all_invalid(trials: list[Trial]) -> None:
    """A setting that is wrong in every trial is a typing mistake. If it is wrong in only some, those trials fail."""
    errors = []
    for trial in trials:
        try:
            trial.prototype().check_settings()
            return
        except ValueError as error:
            errors.append(f"{trial.method['name']}: {error}")
    raise ValueError(errors[0])
