"""Methods by the names that they have in configs."""

from functools import cache
from pkgutil import resolve_name
from typing import Any

import yaml

from mvrl.core.bundled import bundled
from mvrl.core.checks import check_choice


def method_names() -> list[str]:
    return list(_targets())


def method_named(name: str, seed: int) -> Any:
    """The estimator at its defaults, seeded if it takes a seed."""
    check_choice("method", name, method_names())
    estimator = resolve_name(_targets()[name])()
    return estimator.set_params(random_state=seed) if "random_state" in estimator.get_params() else estimator


def name_of(estimator: Any) -> str:
    """A bundled method's name in configs, or else the name of its class, or of the class that it adapts."""
    kind = type(getattr(estimator, "estimator", estimator))
    names = {target.rpartition(".")[2]: name for name, target in _targets().items()}
    return names.get(kind.__name__, kind.__name__) if kind.__module__.startswith("mvrl.") else kind.__name__


@cache
def _targets() -> dict[str, str]:
    paths = sorted(bundled("conf").glob("method/*.yaml"))
    return {path.stem: yaml.safe_load(path.read_bytes())["_target_"] for path in paths}
