"""From configs to estimators and data, and the check that every key of a config is read."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import yaml
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import MissingMandatoryValue

from mvrl.core.bundled import bundled
from mvrl.core.names import suggestion

if TYPE_CHECKING:
    from mvrl.data.multiview import MultiViewData

Config = dict[str, Any]

_NOT_ARGUMENTS = ("_target_", "name", "search")
_ADAPTERS = ("random_state", "scale", "joined")  # what the Adapter gets from the YAML of an outside estimator
_UNCHECKED = ("hydra", "variants")  # Hydra checks its own keys, and a variant's are checked when it is used


def method_config(config: DictConfig) -> Config:
    """The `method` group as plain values, with what its class takes of the seed and of `graph` and `trainer`."""
    method, trainer = resolved(config.method), resolved(config.trainer)
    target = target_of(method)
    accelerator = trainer.pop("accelerator", "auto")
    if _needs_adapter(target):
        return {"random_state": config.seed} | method
    parameters = _parameters(target)
    shared = {"accelerator": accelerator, "random_state": config.seed}
    if "GraphMethod" in our_bases(target) and "graph" in parameters and parameters["graph"].default is None:
        shared["graph"] = resolved(config.graph)
    method |= {name: value for name, value in shared.items() if name in parameters and name not in method}
    trainer = {name: value for name, value in trainer.items() if value is not None}
    if trainer and hasattr(target, "trainer"):
        if "trainer" not in parameters:
            raise ValueError(f"To get trainer.{min(trainer)}, the constructor of {method['name']} must take `trainer`.")
        method["trainer"] = trainer | (method.get("trainer") or {})
    return method


def without_hydra(config: DictConfig) -> DictConfig:
    """Drop Hydra's own node, which is slow to copy. A method or a data set without a `name` gets its file's."""
    with open_dict(config):
        choices = config.pop("hydra").runtime.choices
        for group in ("dataset", "method"):
            if choices.get(group) and "name" not in config[group]:
                config[group].name = choices[group]
    return config


def build_method(config: Config) -> Any:
    """Construct the estimator of a method's config. One from another library is wrapped in an `Adapter`."""
    from mvrl import Adapter
    from mvrl.methods.base import MultiViewMethod

    target = target_of(config)
    adapters = {key: config[key] for key in _ADAPTERS if key in config and _needs_adapter(target)}
    left_out = {"name", "search", *(adapters.keys() - _parameters(target).keys())}
    estimator = _instantiate({key: value for key, value in config.items() if key not in left_out})
    if isinstance(estimator, MultiViewMethod):
        return estimator
    return Adapter(estimator, **{key: adapters[key] for key in adapters if key in left_out or key == "random_state"})


def load_data(config: Config) -> "MultiViewData":
    """Call the loader of a data set's config, passing it `name` if it takes one."""
    takes_name = "name" in _parameters(target_of(config))
    return _instantiate({key: value for key, value in config.items() if key != "name" or takes_name})


def with_settings(method: Config, settings: Config) -> Config:
    """A method's config with values such as `method.ridge` and `graph.k` replaced."""
    for key, value in settings.items():
        method = _replaced(method, key.removeprefix("method.").split("."), value)
    return method


def setting_of(method: Any, key: str) -> Any:
    """The value that `with_settings` would replace."""
    for name in key.removeprefix("method.").split("."):
        method = method[int(name) if isinstance(method, list) else name]
    return method


def updated(config: DictConfig, values: Config) -> DictConfig:
    """A copy of a composed config with these dotted keys set, or added."""
    config = deepcopy(config)
    for key, value in values.items():
        OmegaConf.update(config, key, value, merge=False, force_add=True)
    return config


def accepts(config: DictConfig, key: str) -> bool:
    """Whether a key may be set without `+`: the config has it, or the method's constructor or the Trainer takes it."""
    parent, _, name = key.rpartition(".")
    node = OmegaConf.select(config, parent) if parent else config
    if not isinstance(node, DictConfig):
        return False
    has_key = name in node.keys()  # noqa: SIM118  `in node` skips missing values
    return has_key or (key.startswith(("method.", "trainer.")) and _takes(_reader_of(parent, node), name))


def argument_keys(config: DictConfig, group: str) -> list[str]:
    """The keys that the `method` or the `trainer` group accepts beyond those in its YAML."""
    reader = _reader_of(group, config[group]) if group in ("method", "trainer") and group in config else None
    return [f"{group}.{name}" for name in _parameters(reader)] if reader else []


def refuse_unread(command: str, config: DictConfig, added: Iterable[str] = (), typed: str = "") -> None:
    """Refuse a key that nothing reads, which would otherwise label a result that it had no part in.

    A key is read if a shipped config has it, if the `_target_` above it or the Trainer takes it, or if a `${...}` names
    it. `added` are keys, and `typed` values, that `config` does not hold yet.
    """
    # Structured configs cannot do this: Hydra lets `+key` into them, and a method's keys are its constructor's.
    unresolved: Any = OmegaConf.to_container(config)
    shipped = shipped_keys(command)
    interpolations = " ".join(re.findall(r"\$\{(.*?)\}", f"{unresolved} {typed}"))
    references = set(re.findall(r"\w[\w.]*", interpolations))
    for key in (*(key for key, value in entries(unresolved) if not isinstance(value, dict)), *added):
        group = key.partition(".")[0]
        if key in shipped or group in _UNCHECKED:
            continue
        taken = _is_argument(unresolved, key.split("."))
        if not (any(f".{name}." in f".{key}." for name in references) if taken is None else taken):
            known = [*shipped, *argument_keys(config, group)]
            raise ValueError(f"Nothing reads the setting {key}.{suggestion(key, known)}")


@cache
def shipped_keys(command: str) -> set[str]:
    """The dotted keys of `conf/<command>.yaml`, and of every choice in its groups but `method`."""
    config = yaml.safe_load((bundled("conf") / f"{command}.yaml").read_bytes())
    groups = [group for choice in config.pop("defaults", []) if isinstance(choice, dict) for group in choice]
    keys = {key for key, _ in entries(config)}
    for group in set(groups) - {"method"}:
        for path in (bundled("conf") / group).glob("*.yaml"):
            keys |= {key for key, _ in entries(yaml.safe_load(path.read_bytes()), f"{group}.")}
    return keys


def target_of(config: Any) -> Callable[..., Any]:
    try:
        return resolve_name(config["_target_"])
    except (KeyError, ImportError, AttributeError, ValueError) as error:
        target = config.get("_target_")
        raise ValueError(f"Cannot import _target_ {target!r} ({error}). Is its module on PYTHONPATH?") from None


def targets_in(value: Any) -> Iterator[Callable[..., Any]]:
    """What every `_target_` in a config names, at any depth."""
    if isinstance(value, dict) and "_target_" in value:
        yield target_of(value)
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from targets_in(part)


def our_bases(target: Any) -> list[str]:
    """The names of the classes of ours that it derives from, nearest first. None need be imported to ask."""
    return [base.__name__ for base in getattr(target, "__mro__", ()) if base.__module__.startswith("mvrl.")]


def resolved(node: DictConfig) -> Any:
    """A part of a config as plain values."""
    try:
        return OmegaConf.to_container(node, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise ValueError(f"Give {error.full_key}=...") from None


def entries(node: Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted key of a config with its value, those of inner maps too."""
    for name, value in node.items():
        yield f"{prefix}{name}", value
        if isinstance(value, dict):
            yield from entries(value, f"{prefix}{name}.")


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """Nested maps and lists with `change` applied to each value in them."""
    if isinstance(value, dict):
        return {key: mapped(part, change) for key, part in value.items()}
    return [mapped(part, change) for part in value] if isinstance(value, list) else change(value)


def escaped(value: Any) -> Any:
    """A value in which OmegaConf finds no `${...}` to resolve."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _instantiate(config: Config) -> Any:
    """Hydra's `instantiate` for values that are resolved already, and without its wrapping of errors."""
    try:
        return instantiate(mapped(config, escaped), _convert_="all")
    except InstantiationException as error:
        if isinstance(error.__cause__, ValueError | OSError):
            raise error.__cause__ from None
        raise ValueError(f"{config['_target_']}: {error.__cause__ or error}") from error


def _needs_adapter(target: Any) -> bool:
    return isinstance(target, type) and not our_bases(target)


def _replaced(node: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    if isinstance(node, list):
        return [_replaced(part, path[1:], value) if str(n) == path[0] else part for n, part in enumerate(node)]
    node = node or {}
    return node | {path[0]: _replaced(node.get(path[0]), path[1:], value)}


def _is_argument(node: Any, path: list[str], name: str = "") -> bool | None:
    """Whether the nearest reader above the key takes it, or None if there is none."""
    if not path or not isinstance(node, dict):
        return None
    if (deeper := _is_argument(node.get(path[0]), path[1:], path[0])) is not None:
        return deeper
    if "_target_" in node and (path[0] in _NOT_ARGUMENTS or path[0].startswith("_")):
        return True
    return _takes(reader, path[0]) if (reader := _reader_of(name, node)) else None


def _reader_of(name: str, node: Any) -> Callable[..., Any] | None:
    """What gets the values of a config's node as arguments."""
    if "_target_" in node:
        return target_of(node)
    return resolve_name("pytorch_lightning.Trainer") if name == "trainer" else None


def _takes(reader: Callable[..., Any] | None, name: str) -> bool:
    parameters = _parameters(reader) if reader else {}
    if name in _ADAPTERS and hasattr(reader, "get_params") and _needs_adapter(reader):
        return True
    return name in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _parameters(target: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(target).parameters
