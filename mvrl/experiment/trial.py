"""A trial as plain values, the key under which its result is stored, and the record of that result."""

import hashlib
import inspect
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import cache, cached_property, lru_cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import mvrl
from mvrl.evaluation.measures import headline
from mvrl.experiment.config import (
    Config,
    build_method,
    entries,
    mapped,
    our_bases,
    target_of,
    targets_in,
    with_settings,
)
from mvrl.experiment.protocol import Protocol
from mvrl.experiment.store import Record, from_json, to_json

SEED = "<seed>"  # stands in a method's config for the trial's seed, so that one config serves all seeds
PAPERS_METRIC = "accuracy"
_WATCHING_CALLBACKS = ("Monitor", "Checkpoint", "ProgressBar", "ModelSummary")
_WATCHING_ARGUMENTS = {"accelerator", "devices", "logger", "log_every_n_steps", "profiler", "default_root_dir"}
_WATCHING_ARGUMENTS |= {"enable_checkpointing", "enable_progress_bar", "enable_model_summary", "detect_anomaly"}
PACKAGES = ("numpy", "scipy", "scikit-learn", "torch", "torch-geometric", "pytorch-lightning")


@dataclass(frozen=True)
class Tuning:
    """`mode` is "first", on the trial with this `seed` and `label_ratio`, or "each"."""

    mode: str
    space: dict[str, list[Any]]
    budget: int
    seed: int | None = None
    label_ratio: float | None = None
    metric: str = "auto"

    def metric_for(self, task: str) -> str:
        """The validation score that decides."""
        return headline(task) if self.metric == "auto" else self.metric

    def identity(self, task: str) -> Config:
        """The paper's metric is left out, so that the keys of short records hold: they were all tuned on it."""
        values = vars(self) | {"metric": self.metric_for(task)}
        return {name: value for name, value in values.items() if (name, value) != ("metric", PAPERS_METRIC)}


@dataclass(frozen=True)
class Trial:
    """One method with its hyperparameters, on one split of one data set.

    `label_ratio` is None where the protocol chooses the training rows. `chosen` names hyperparameters that an earlier
    tuning picked: they are applied already, and only label the result. `data_id`, `split_id` and the sources are
    hashes of the data, of a file of fixed splits and of a user's code. `accelerator` also holds for text encoders.
    """

    dataset: Config
    method: Config
    protocol: Config
    label_ratio: float | None
    seed: int
    data_id: str = ""
    variant: str = ""
    tuning: Tuning | None = None
    chosen: list[str] = field(default_factory=list)
    keep_sample: bool = False
    task: str = "classification"
    split_id: str = ""
    source: str = ""
    callback_source: str = ""
    accelerator: str = "auto"

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> "Trial":
        return replace(cls(**values), tuning=values["tuning"] and Tuning(**values["tuning"]))

    @cached_property
    def rules(self) -> Protocol:
        return Protocol(**self.protocol)

    def estimator(self, tuned: Config | None = None) -> Any:
        """A new estimator to fit, with the values that tuning chose."""
        return _estimator(with_settings(self.method, tuned or {}), self.task, self.seed)

    def prototype(self, tuned: Config | None = None) -> Any:
        """An estimator to inspect and never to fit. All seeds share it, since building one takes milliseconds."""
        return _prototype(to_json(with_settings(self.method, tuned or {})), self.task)

    def hyperparameters(self, tuned: Config | None = None) -> Config:
        """Those that can change the result, by config key. The seed is recorded apart.

        An argument that is an object is described by its config.
        """
        estimator, config = self.prototype(tuned), with_settings(self.method, tuned or {})
        built = {name: value for name, value in config.items() if name != "graph" and any(targets_in(value))}
        unused = {*estimator.unused_settings(), "random_state", "trainer"}
        parameters = estimator.get_params()
        if "estimator" in parameters and not our_bases(target_of(config)):  # it describes what an Adapter holds
            parameters = {name.removeprefix("estimator__"): value for name, value in parameters.items()}
            parameters["_target_"] = config["_target_"]
        values = {
            _config_key(name): value
            for name, value in parameters.items()
            if name not in unused and name.partition("__")[0] not in built and _is_plain(value)
        }
        described = {"method": {name: value for name, value in built.items() if name not in unused}}
        values |= {key: value for key, value in entries(described) if not isinstance(value, dict)}
        values |= {"trainer.callback_source": self.callback_source} if self.callback_source else {}
        return values | _trainer_settings(config.get("trainer"))

    @cached_property
    def config_id(self) -> str:
        """A hash of everything that decides the result but the split. Files count by content, not by their path.

        Settings that some stored trials lack count only away from their default, so that those trials' keys hold.
        """
        estimator = self.prototype()
        idle = set(map(_config_key, _added_at_default(estimator)))
        settings = {key: value for key, value in self.hyperparameters().items() if key not in idle}
        if (random_state := self.method.get("random_state", SEED)) != SEED:
            settings["method.random_state"] = random_state
        later = self.rules.departures() | {"split": self.split_id, "source": self.source}
        later["revision"] = estimator.revision if estimator.revision > 1 else None
        settings |= {name: value for name, value in later.items() if value}
        names = [self.dataset["name"], self.method["name"], type(estimator).__name__, self.variant]
        protocol = {"validation_ratio": self.rules.validation_ratio}
        return digest([names, self.data_id, protocol, settings, self.tuning and self.tuning.identity(self.task)])

    @cached_property
    def key(self) -> str:
        return digest([self.config_id, self.label_ratio, self.seed])

    @property
    def fit_group(self) -> str:
        """The same for a seed's label ratios, which share a fit that needs no labels, and so go to one worker."""
        return digest([self.config_id, self.seed])

    @property
    def uses_gpu(self) -> bool:
        return bool(self.method.get("accelerator", "cpu") != "cpu")

    def settings(self, tuned: Config | None = None) -> Config:
        """Every setting that the trial uses: of the method, the data set, the protocol and tuning."""
        options = {f"dataset.{k}": v for k, v in self.dataset.items() if k not in ("name", "_target_", "data_dir")}
        metric = {"tuning.metric": self.tuning.metric_for(self.task)} if self.tuning else {}
        return self.hyperparameters(tuned) | metric | options | dict(entries(asdict(self.rules), "protocol."))

    def record(self, status: str, tuned: Config | None = None, **details: Any) -> Record:
        """Describe an outcome. `tuned` are the values that tuning chose."""
        settings = self.settings(tuned)
        searched = [key for key in (self.tuning.space if self.tuning else self.chosen) if within(key, settings)]
        return {
            "key": self.key,
            "config_id": self.config_id,
            "data_id": self.data_id,
            "dataset": self.dataset["name"],
            "method": self.method["name"],
            "revision": self.prototype().revision,
            "source": self.source,
            "task": self.task,
            "split_id": self.split_id,
            "variant": self.variant,
            "label_ratio": self.label_ratio,
            "seed": self.seed,
            "tune": self.tuning.mode if self.tuning else "first" if self.chosen else "none",
            "tuned": ",".join(sorted(searched)),
            "settings": settings,
            "status": status,
            "error": "",
            "warnings": "",
            "scores": {},
            "versions": _versions(),
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "refit": {"trial": asdict(self), "tuned": tuned or {}, "folder": str(Path.cwd())},
        } | details


def digest(value: Any) -> str:
    """A hash of plain values in which 1 and 1.0 are the same."""
    plain = json.loads(json.dumps(value), parse_float=lambda text: int(x) if (x := float(text)).is_integer() else x)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:20]


def within(key: str, settings: Config) -> list[str]:
    """The settings that state a key's value: itself, the parts of an object, or the map or list that it lies in."""
    return [name for name in settings if name == key or name.startswith(f"{key}.") or key.startswith(f"{name}.")]


def describe(record: Record) -> str:
    """A trial in a line."""
    settings = record["settings"]
    method = record["method"] + (f" ({record['variant']})" if record["variant"] else "")
    rules = Protocol(**{name: settings.get(f"protocol.{name}", usual) for name, usual in asdict(Protocol()).items()})
    split = {"label_ratio": record["label_ratio"]} | rules.departures() | {"seed": record["seed"]}
    data = settings.get("dataset.path", "files") if record["dataset"] == "files" else record["dataset"]
    return " ".join([str(data), method, *(f"{k}={v}" for k, v in split.items() if v is not None)])


def _estimator(config: Config, task: str, seed: int) -> Any:
    estimator = build_method(mapped(config, lambda value: seed if value == SEED else value))
    if task not in ("auto", "classification") and "task" in estimator.get_params():
        estimator.set_params(task=task)
    return estimator


@lru_cache(1024)
def _prototype(config: str, task: str) -> Any:
    return _estimator(from_json(config), task, seed=0)


def _trainer_settings(arguments: Config | None) -> Config:
    """The Trainer's arguments that can change a result: neither at their default, nor there only to watch."""
    if not arguments:
        return {}
    from pytorch_lightning import Trainer

    callbacks = arguments.get("callbacks") or []
    if isinstance(callbacks, dict):
        callbacks = [callbacks] if "_target_" in callbacks else list(callbacks.values())
    arguments = arguments | {"callbacks": [each for each in callbacks if not _only_watches(each)] or None}
    if str(arguments.get("precision")) in ("32", "32-true"):
        del arguments["precision"]
    defaults = {name: parameter.default for name, parameter in inspect.signature(Trainer).parameters.items()}
    return {
        f"trainer.{name}": value
        for name, value in arguments.items()
        if name not in _WATCHING_ARGUMENTS and value != defaults.get(name)
    }


def _only_watches(callback: Any) -> bool:
    target = target_of(callback) if isinstance(callback, dict) else type(callback)
    return target.__module__.startswith("pytorch_lightning.") and target.__name__.endswith(_WATCHING_CALLBACKS)


def _config_key(parameter: str) -> str:
    return parameter.replace("__", ".") if parameter.startswith("graph__") else f"method.{parameter}"


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str | int | float | None)


def _added_at_default(estimator: Any) -> Iterable[str]:
    """The `added_settings` of an estimator and of its parts that are at their default."""
    parts = {f"{name}__": part for name, part in estimator.get_params().items() if hasattr(part, "get_params")}
    for prefix, part in ({"": estimator} | parts).items():
        added = {name for base in type(part).__mro__ for name in getattr(base, "added_settings", ())}
        parameters = inspect.signature(type(part)).parameters
        yield from (
            prefix + name for name in added & set(parameters) if getattr(part, name) == parameters[name].default
        )


@cache
def _versions() -> dict[str, str]:
    versions = {"mvrl": mvrl.__version__}
    for package in PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions
