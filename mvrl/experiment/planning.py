"""From grids of configs to the distinct trials that they ask for."""

import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from omegaconf import DictConfig, OmegaConf

from mvrl.core.atomic import atomic_file
from mvrl.core.checks import check_choice, check_count, check_number
from mvrl.core.devices import keep_to
from mvrl.evaluation.measures import VALIDATED
from mvrl.experiment.config import Config, accepts, load_data, method_config, resolved
from mvrl.experiment.grid import Grid
from mvrl.experiment.protocol import Protocol, read_splits, split_id
from mvrl.experiment.provenance import source_ids
from mvrl.experiment.settings import entries_for, merged, read_settings
from mvrl.experiment.store import Store, is_released
from mvrl.experiment.trial import PAPERS_METRIC, SEED, Trial, Tuning, digest
from mvrl.tasks import TASKS

NO_SOURCE = (
    "trials of {method} were stored without its source code. They are kept, as the results of the code as it is now."
    " If it has changed since, use a new results folder."
)
OLD_METRIC = (
    "trials of {method} were tuned on accuracy, as the first release did, and go on so."
    " Give tuning.metric=fused_accuracy to tune anew."
)
OTHER_DATA = "the settings of {method} were tuned on other data than {data}, which runs without them."


class Plan(NamedTuple):
    """`left_out` says why any data set did not load."""

    trials: list[Trial]
    left_out: list[str]
    warnings: list[str]


def plan_trials(grids: list[Grid]) -> Plan:
    """Distinct trials in the order that shares most work: by data, method and settings, then seed, then label ratio."""
    planner, distinct = _Planner(), dict[str, Trial]()
    templates = [
        (
            grid.axis("seed", config),
            [planner.template(config, point, ratio) for ratio in grid.axis("label_ratio", config)],
        )
        for grid in grids
        for config in grid.configs
        for point in grid.points(config)
    ]
    _refuse_if_all_invalid([template for _, of_ratios in templates for template in of_ratios])
    data_order = list(dict.fromkeys(digest(of_ratios[0].dataset) for _, of_ratios in templates))
    for seeds, of_ratios in sorted(templates, key=lambda pair: data_order.index(digest(pair[1][0].dataset))):
        identified = list(filter(None, map(planner.identified, of_ratios)))
        for seed in seeds:
            check_count("seed", seed, minimum=0)
            for trial in (replace(each, seed=seed, keep_sample=seed == seeds[0]) for each in identified):
                distinct.setdefault(trial.key, trial)
    if not distinct:
        raise ValueError("\n".join(planner.left_out))
    return Plan(list(distinct.values()), planner.left_out, sorted(planner.warnings))


def shard_test(shard: Any) -> Callable[[Trial], bool]:
    """Whether a trial is in a shard, which depends on that trial alone. The label ratios of one fit stay together."""
    match = re.fullmatch(r"(\d+)/(\d+)", "1/1" if shard is None else str(shard))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError(f"shard={shard} must be I/N with I from 1 to N, such as 2/8.")
    return lambda trial: int(trial.fit_group, 16) % int(match[2]) == int(match[1]) - 1


def as_stored(trials: list[Trial], store: Store, dry_run: bool = False) -> tuple[list[Trial], list[str]]:
    """The trials, each in the first release's form if `store` holds its configuration so, and a warning for each kind.

    All seeds of a configuration take the same form, so that they are still averaged together.
    """
    forms = [_released_form(trial) for trial in trials]
    stored = {
        form.config_id
        for form, trial in zip(forms, trials)
        if form is not trial and (record := store.finished(form.key)) and is_released(record)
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


class _Planner:
    """Makes a trial of each point of a grid. It reads each data set, file of splits and settings file once."""

    def __init__(self) -> None:
        self.read_settings = cache(read_settings)
        self.identities: dict[str, Config | None] = {}
        self.loaded: dict[str, Any] = {}
        self.left_out: list[str] = []
        self.warnings: set[str] = set()

    def template(self, config: DictConfig, point: Config, label_ratio: float) -> Trial:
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
        identified = self.identified(trial) if any("data_id" in entry for entry in entries) else None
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

    def identified(self, trial: Trial) -> Trial | None:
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
    config = deepcopy(config)
    for key, value in (chosen | pinned).items():
        OmegaConf.update(config, key, value, merge=False, force_add=True)
    check_choice("tune", config.tune, (False, True, "each"))
    check_choice("task", config.task, ("auto", *TASKS))
    dataset, method = resolved(config.dataset), method_config(config)
    protocol = {key: value for key, value in resolved(config.protocol).items() if hasattr(Protocol, key)}
    rules, sources = Protocol(**protocol), source_ids(method)
    space = {key: values for key, values in _search_space(method, config).items() if key not in pinned}
    lacks_validation = not rules.validation_ratio or (rules.uses_label_ratio and not config.label_ratio)
    if config.tune and space and lacks_validation and rules.split is None:
        raise ValueError("Tuning needs validation rows, so label_ratio and protocol.validation_ratio must be above 0.")
    return Trial(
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
        source=sources["source"],
        callback_source=sources["callback_source"],
    )


def _search_space(method: Config, config: DictConfig) -> dict[str, list[Any]]:
    """Take the `search` entry out of a method's config, with its keys in full."""
    space = {key if "." in key else f"method.{key}": values for key, values in (method.pop("search", {}) or {}).items()}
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


def _released_form(trial: Trial) -> Trial:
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
