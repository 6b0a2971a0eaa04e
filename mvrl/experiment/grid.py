"""Expand a sweep's overrides into configs, composing each distinct choice of groups once."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, QuotedString
from omegaconf import DictConfig, OmegaConf

from mvrl.core.names import suggestion
from mvrl.experiment.cli import as_override
from mvrl.experiment.config import (
    Config,
    accepts,
    argument_keys,
    entries,
    mapped,
    refuse_unread,
    without_hydra,
)

MAX_TRIALS = 1_000_000
SPLIT_AXES = ("seed", "label_ratio")
WHOLE_SWEEP = ("results", "shard", "cache_gb", "logger", "job", "keep_models", "dry_run", "rerun")
_TRIAL_GROUPS = ("dataset", "method", "graph", "protocol", "trainer", "logger")  # any other may bring a grid of its own
_PER_CHOICE = ("method.", "trainer.", "dataset.")

Compose = Callable[[list[str]], DictConfig]


@dataclass(frozen=True)
class Grid:
    """A config for each choice of groups, and the `values` of every other key. `added` are the keys given with `+`."""

    configs: list[DictConfig]
    values: dict[str, list[Any]]
    added: set[str]

    def values_for(self, config: DictConfig) -> dict[str, list[Any]]:
        """The values that `config` has a use for."""
        return {key: values for key, values in self.values.items() if key in self.added or accepts(config, key)}

    def points(self, config: DictConfig) -> Iterator[Config]:
        """Every combination of those, but for the split's."""
        axes = {key: values for key, values in self.values_for(config).items() if key not in SPLIT_AXES}
        return (dict(zip(axes, values)) for values in product(*axes.values()))

    def axis(self, key: str, config: DictConfig) -> list[Any]:
        return self.values.get(key, [config[key]])


def sweep_overrides(arguments: list[str]) -> list[str]:
    """A sweep's arguments as Hydra must get them.

    Hydra would check `dataset.path` against the default data set alone. With `++` it passes, and `expand` checks it
    against all that are chosen.
    """
    overrides = [as_override(argument, is_sweep=True) for argument in arguments]
    return [f"++{override}" if override.startswith(_PER_CHOICE) else override for override in overrides]


def expand(
    arguments: list[str], compose: Compose, groups: set[str], parser: OverridesParser
) -> tuple[DictConfig, list[Grid]]:
    """The config of the sweep as a whole, and a grid for each named sweep that is chosen, or one without any.

    `arguments` come from `sweep_overrides`, and replace a named sweep's axes. `groups` are the config groups' names.
    """
    typed = [override for override in parser.parse_overrides(arguments) if not override.is_hydra_override()]
    keys = {override.key_or_group for override in typed}
    if "dataset.path" in keys and "dataset" not in keys:
        typed.insert(0, parser.parse_override("dataset=files"))
    naming = [override for override in typed if override.key_or_group in groups - set(_TRIAL_GROUPS)]
    typed = [override for override in typed if override not in naming]
    whole = [str(each.input_line) for each in typed if _is_whole(each) and not each.is_sweep_override()]
    masters, grids = [], []
    for choice in product(*map(_choices, naming)):
        masters.append(master := compose([*choice, *whole]))
        named = sweep_overrides([f"{key}={values}" for key, values in (master.hydra.sweeper.params or {}).items()])
        grids.append(_grid([*parser.parse_overrides(named), *typed], list(choice), compose, groups))
    for key in (*WHOLE_SWEEP, "hydra.launcher"):
        if any(OmegaConf.select(master, key) != OmegaConf.select(masters[0], key) for master in masters[1:]):
            raise ValueError(f"These named sweeps differ in {key}, which takes one value. Give it, or run them apart.")
    for key in sorted({key for grid in grids for key in (*(set(grid.values) - grid.added), *_variant_keys(grid))}):
        _require_accepted(key, [config for grid in grids for config in grid.configs])
    return masters[0], grids


def _grid(overrides: list[Override], chosen: list[str], compose: Compose, groups: set[str]) -> Grid:
    """A later override of a key replaces an earlier one."""
    choices, values, added = {}, {}, set()
    for override in overrides:
        key = override.key_or_group
        if override.is_interval_sweep():
            raise ValueError(f"{key}=interval(...) is not a grid. List values, or use tune=true.")
        if override.is_sweep_override() and _is_whole(override):
            raise ValueError(f"{key} takes one value for the whole sweep.")
        if key in groups or override.is_delete():
            choices[key] = _choices(override)
        elif not override.is_hydra_override():
            given = override.sweep_iterator() if override.is_sweep_override() else [override.value()]
            values[key] = [mapped(value, _unquoted) for value, _ in zip(given, range(MAX_TRIALS + 1))]
            if override.is_add() or (override.is_force_add() and not key.startswith(_PER_CHOICE)):
                added.add(key)
    if not 0 < math.prod(map(len, (*choices.values(), *values.values()))) <= MAX_TRIALS:
        raise ValueError(f"A sweep takes from 1 to {MAX_TRIALS:,} trials. Check the axes, or split the sweep.")
    configs = [without_hydra(compose([*chosen, *choice])) for choice in product(*choices.values())]
    for config in configs:
        refuse_unread("config", config, added, typed=str(values))
    return Grid(configs, values, added)


def _choices(override: Override) -> list[str]:
    """An override for each choice of a group. Hydra would merge a list of them, and keep only the last one's axes."""
    if override.is_sweep_override() or isinstance(override.value(), list):
        names: Any = override.sweep_string_iterator() if override.is_sweep_override() else override.value()
        return [f"{override.get_key_element()}={name}" for name in names]
    return [str(override.input_line)]


def _is_whole(override: Override) -> bool:
    return override.key_or_group.partition(".")[0] in WHOLE_SWEEP


def _unquoted(value: Any) -> Any:
    return value.text if isinstance(value, QuotedString) else value


def _variant_keys(grid: Grid) -> list[str]:
    config = grid.configs[0]
    return [key for name in grid.axis("variant", config) if name for key in config.variants.get(str(name), {})]


def _require_accepted(key: str, configs: list[DictConfig]) -> None:
    if not any(accepts(config, key) for config in configs):
        unresolved: list[Any] = [OmegaConf.to_container(config) for config in configs]
        known = {name for config in unresolved for name, _ in entries(config)}
        known |= {name for config in configs for name in argument_keys(config, key.partition(".")[0])}
        raise ValueError(f"Nothing reads the setting {key} for this sweep's methods and data.{suggestion(key, known)}")
