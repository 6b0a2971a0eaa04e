"""From the plain values of a config to estimators and data."""

import inspect
from collections.abc import Callable
from typing import Any

from hydra.utils import get_object

from mvrl.data.multiview import MultiViewData

Config = dict[str, Any]


def build_method(config: Config) -> Any:
    """Construct the estimator of a method's YAML. `name` and `search` are not arguments."""
    return _construct({key: value for key, value in config.items() if key not in ("name", "search")})


def load_data(config: Config) -> MultiViewData:
    """Call the loader of a data set's YAML, passing it `name` if it takes one."""
    takes_name = "name" in inspect.signature(target_of(config)).parameters
    return _construct({key: value for key, value in config.items() if key != "name" or takes_name})


def load_for_trials(config: Config) -> MultiViewData:
    """The data with any columns that copy the label still in it: each trial finds them from the labels that it sees."""
    screens = "keep_label_copies" in inspect.signature(target_of(config)).parameters
    return load_data(config | {"keep_label_copies": True} if screens else config)


def data_id(data: MultiViewData) -> str:
    """A hash of the data's content. Views of raw counts are scaled in their own way, so that is part of it."""
    return data.content_id()


def used_settings(method: Any) -> Config:
    """The settings that can change an estimator's result, by config key. The seed is recorded apart."""
    unused = method.unused_settings() | {"random_state"}
    return {
        _config_key(name): value
        for name, value in method.get_params().items()
        if name not in unused and not hasattr(value, "get_params")
    }


def identifying_settings(method: Any) -> Config:
    """The used settings less the `added_settings` that are at their default, which stored trials need not have had."""
    parts = {f"{name}__": part for name, part in method.get_params().items() if hasattr(part, "get_params")}
    idle = {
        _config_key(prefix + name)
        for prefix, part in ({"": method} | parts).items()
        for name in _added_at_default(part)
    }
    return {key: value for key, value in used_settings(method).items() if key not in idle}


def with_settings(config: Config, settings: Config) -> Config:
    """A method's config with values such as `method.ridge` and `graph.k` replaced."""
    changed = dict(config)
    for key, value in settings.items():
        group, _, name = key.partition(".")
        if group == "method":
            changed[name] = value
        elif isinstance(changed.get(group), dict):
            changed[group] = changed[group] | {name: value}
    return changed


def _config_key(parameter: str) -> str:
    return parameter.replace("__", ".") if parameter.startswith("graph__") else f"method.{parameter}"


def _added_at_default(part: Any) -> set[str]:
    added = {name for base in type(part).__mro__ for name in getattr(base, "added_settings", ())}
    parameters = inspect.signature(type(part)).parameters
    return {name for name in added & set(parameters) if getattr(part, name) == parameters[name].default}


def target_of(config: Config) -> Callable[..., Any]:
    try:
        return get_object(config["_target_"])
    except (KeyError, ImportError):
        raise ValueError(f"Cannot import _target_ {config.get('_target_')!r}. Is its module on PYTHONPATH?") from None


def _construct(config: Config) -> Any:
    # Hydra's instantiate would copy each config, wrap every error and hand over its own container types.
    target = target_of(config)
    arguments = {
        key: _construct(value) if isinstance(value, dict) and "_target_" in value else value
        for key, value in config.items()
        if key != "_target_"
    }
    try:
        inspect.signature(target).bind(**arguments)
    except TypeError as error:
        raise ValueError(f"{config['_target_']}: {error}.") from None
    return target(**arguments)
