"""What a result came from: the user's own code, which is part of a trial's key, and the command that ran it."""

import ast
import hashlib
import json
import platform
import shlex
import shutil
import site
import sysconfig
from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from importlib.metadata import distributions
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

import yaml
from omegaconf import DictConfig, OmegaConf

from mvrl.core.atomic import atomic_folder
from mvrl.experiment.cli import OwnConfigs
from mvrl.experiment.config import Config, our_bases, targets_in, updated
from mvrl.experiment.grid import Grid
from mvrl.experiment.store import PLAN_FILE
from mvrl.experiment.trial import Trial


def source_ids(trial: Trial) -> tuple[str, str]:
    """A trial's `source` and `callback_source`: hashes of the user's modules that its config names, and their imports.

    Comments and layout do not count. Nor do installed libraries, but for one that holds a subclass of mvrl's.
    """
    callbacks = (trial.method.get("trainer") or {}).get("callbacks")
    return _source_id([trial.method | {"trainer": None}, trial.tuning and trial.tuning.space]), _source_id(callbacks)


def code_has_changed(trial: Trial) -> bool:
    planned = trial.source, trial.callback_source
    return any(before not in ("", now) for before, now in zip(planned, source_ids(trial)))


def keep_command(folder: Path, arguments: list[str], grids: list[Grid], trials: list[Trial]) -> None:
    """Write what it takes to run a command again, and its plan. docs/sweeps.md lists the files."""
    composed = [_composed(grid, config) for grid in grids for config in grid.configs]
    packages = sorted({f"{each.name}=={each.version}" for each in distributions()}, key=str.casefold)
    rows = [[t.key, t.dataset["name"], t.method["name"], t.variant, t.label_ratio, t.seed] for t in trials]
    of_method = {trial.method["name"]: trial for trial in trials}
    versions = {name: [trial.source, trial.prototype().revision] for name, trial in of_method.items()}
    texts = {
        "command.sh": f"cd {shlex.quote(str(Path.cwd()))}\nmvrl run {shlex.join(arguments)}\n",
        "config.yaml": yaml.safe_dump(composed, sort_keys=False, allow_unicode=True),
        "requirements.txt": "\n".join(
            [f"# Python {platform.python_version()} on {platform.platform()}", *packages, ""]
        ),
        PLAN_FILE: json.dumps({"arguments": arguments, "versions": versions, "trials": rows}),
    }
    with atomic_folder(folder, ()) as draft:
        for name, text in texts.items():
            (draft / name).write_text(text, "utf-8")
        for place, file in _own_files(grids, trials).items():
            (copy := draft / "code" / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)


def _composed(grid: Grid, config: DictConfig) -> Config:
    """One choice of groups: the axes that it has a use for, and its config with every other override applied."""
    values = grid.values_for(config)
    axes = {key: deepcopy(each) for key, each in values.items() if len(each) > 1}  # or YAML would write aliases
    given = {key: each[0] for key, each in values.items() if key not in axes}
    return {"axes": axes, "config": OmegaConf.to_container(updated(config, given))}


def _own_files(grids: list[Grid], trials: list[Trial]) -> dict[Path, Path]:
    """The user's modules, configs and settings files, by their place in a folder that can stand in for theirs."""
    files: dict[Path, Path] = {}
    for trial in {trial.config_id: trial for trial in trials}.values():
        modules = _named_modules([trial.method, trial.dataset, trial.tuning and trial.tuning.space])
        for file, (_, module) in _own_code(modules).items():
            root = file.parents[module.count(".") + (file.stem == "__init__")]
            place = file.relative_to(root)
            places = [place, *(package / "__init__.py" for package in place.parents[:-1])]
            files |= {place: root / place for place in places if (root / place).is_file()}
    if folder := OwnConfigs.folder:
        configs = [*folder.glob("[!.]*/*.yaml"), *folder.glob("hydra/*/*.yaml")]
        files |= {file.relative_to(folder): file for file in configs if file.parent.name not in OwnConfigs.settings}
    named = {str(name) for grid in grids for config in grid.configs for name in grid.axis("settings", config)}
    return files | {Path(path.name): path for path in map(Path, named) if path.is_file()}


def _source_id(config: Any) -> str:
    code = sorted(text for text, _ in _own_code(_named_modules(config)).values())
    return hashlib.sha256("\0".join(code).encode()).hexdigest()[:20] if code else ""


def _named_modules(config: Any) -> frozenset[str]:
    """The modules of a config's targets, but for mvrl's and for libraries that know nothing of it."""
    outside = [target for target in targets_in(config) if _package(target.__module__) != "mvrl"]
    return frozenset(
        target.__module__
        for target in outside
        if (path := _file_of(target.__module__)) and (our_bases(target) or not _is_library(path))
    )


@cache
def _own_code(modules: frozenset[str]) -> dict[Path, tuple[str, str]]:
    """For the file of each of these modules and of what they import: its code without comments, and its module."""
    packages, waiting, code = set(map(_package, modules)), list(modules), dict[Path, tuple[str, str]]()
    while waiting:
        name = waiting.pop()
        path = None if _package(name) == "mvrl" else _file_of(name)
        if path and path not in code and (_package(name) in packages or not _is_library(path)):
            tree = ast.parse(path.read_bytes())
            code[path] = ast.unparse(tree), name
            waiting += _imports(tree, name if path.stem == "__init__" else name.rpartition(".")[0])
    return code


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    """Every name that may be a module which this code imports, inside its functions too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".")) * bool(package):
            yield (parent := resolve_name("." * node.level + (node.module or ""), package))
            yield from (f"{parent}.{alias.name}" for alias in node.names)


def _file_of(module: str) -> Path | None:
    """Found without importing anything."""
    package, *inner = module.split(".")
    if package == "__main__" or (spec := find_spec(package)) is None:
        return None
    if inner:
        places = [Path(folder, *inner) for folder in spec.submodule_search_locations or []]
        files = [file for place in places for file in (place / "__init__.py", place.with_suffix(".py"))]
    else:
        files = [Path(spec.origin or "")]
    return next((file for file in files if file.suffix == ".py" and file.is_file()), None)


def _is_library(path: Path) -> bool:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(path.is_relative_to(folder) for folder in folders)


def _package(module: str) -> str:
    return module.partition(".")[0]
