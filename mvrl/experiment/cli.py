"""What the commands share: finding the configs, reading arguments and reporting errors."""

import argparse
import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from hydra import compose, initialize_config_dir
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from mvrl.core.bundled import bundled
from mvrl.core.devices import keep_to
from mvrl.core.names import suggestion
from mvrl.experiment.config import escaped, refuse_unread, shipped_keys, without_hydra

_PATH_AXES = {"dataset.path", "dataset.schema", "protocol.split", "settings"}
_PATH_KEYS = {*_PATH_AXES, "answers", "data_dir", "job", "key", "model", "output", "paper", "results", "vectors"}
_ARGUMENT_GROUPS = ("method.", "trainer.")


class OwnConfigs(FileConfigSource, SearchPathPlugin):
    """The folder of `--config-dir`, which may hold other things too.

    Hydra takes every subfolder for a config group, and would read `results=out` as a choice from the folder `results`.
    """

    folder: ClassVar[Path | None] = None
    settings: ClassVar[set[str]] = set()

    def __init__(self, provider: str = "", path: str = "") -> None:
        super().__init__(provider, path)
        self.no_groups = self.settings  # launchers pickle the instance, and their jobs compose again

    @classmethod
    def use(cls, folder: Path | None, command: str) -> None:
        cls.folder, cls.settings = folder and folder.expanduser().resolve(), shipped_keys(command)
        if cls.folder and not cls.folder.is_dir():
            raise ValueError(f"--config-dir {folder} is not a folder.")
        Plugins.instance().register(cls)

    @staticmethod
    def scheme() -> str:
        return "own"

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if self.folder:
            search_path.append("--config-dir", f"own://{self.folder}")

    def is_group(self, config_path: str) -> bool:
        folder = Path(self.path, config_path)
        has_configs = not config_path or any(folder.glob("*.yaml")) or any(folder.glob("*/*.yaml"))
        return has_configs and config_path not in self.no_groups

    def list(self, config_path: str, results_filter: Any) -> list[str]:
        return [name for name in super().list(config_path, results_filter) if not name.startswith(".")]


def as_override(argument: str, is_sweep: bool = False) -> str:
    """An argument as Hydra must get it.

    A file name such as `exam (2), final.csv` is kept out of the override grammar, but in a sweep a list of files is an
    axis. Arguments of the method and of the Trainer need no `+`, though their YAML does not repeat them.
    """
    key, _, value = argument.partition("=")
    if key.lstrip("+").startswith(_ARGUMENT_GROUPS):
        return f"++{argument.lstrip('+')}"
    is_inline_schema = key == "dataset.schema" and value.startswith("{")
    if key.lstrip("+") not in _PATH_KEYS or value in ("", "null") or value[0] in "'\"" or is_inline_schema:
        return argument
    if is_sweep and key.lstrip("+") in _PATH_AXES and not exists(value):
        paths = map(str.strip, value.split(","))
        return f"{key}={','.join(path if path == 'null' else literal_path(path) for path in paths)}"
    return f"{key}={literal_path(value)}"


def exists(path: str) -> bool:
    try:
        return Path(path).expanduser().exists()
    except (OSError, RuntimeError):  # too long for a file's name, or no user's home
        return False


def literal_path(path: str) -> str:
    """An override's value that Hydra and OmegaConf read as exactly this path, with `~` for the home folder."""
    path = str(Path(path).expanduser()) if path.startswith(("~/", "~\\")) or path == "~" else path
    return _literal(path)


def read_flags(command: str, arguments: list[str]) -> tuple[bool, list[str]]:
    """Act on `--config-dir`. Returns whether help was asked for, and the other arguments."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, usage=argparse.SUPPRESS)
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("-cd", "--config-dir", type=Path)
    flags, others = parser.parse_known_args(arguments)
    OwnConfigs.use(flags.config_dir, command)
    return flags.help, others


def typed_keys() -> set[str]:
    """The keys that the command line sets."""
    return {argument.lstrip("+").partition("=")[0] for argument in sys.argv[1:]}


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn an error in the user's input into its message alone and a non-zero exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot show is no error
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except MissingConfigException as error:
        sys.exit(f"Error: {_no_such_choice(error)}")
    except (ValueError, OSError, HydraException, OmegaConfBaseException) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def run_command(name: str, action: Callable[[DictConfig], object]) -> None:
    """Compose `conf/<name>.yaml` with the command line and pass it to `action`, whose docstring is the help."""
    with plain_errors():
        wants_help, settings = read_flags(name, sys.argv[1:])
        with initialize_config_dir(str(bundled("conf")), version_base="1.3"):
            config = without_hydra(compose(name, list(map(_one_setting, settings)), return_hydra_config=True))
        if wants_help:
            print(f"python -m mvrl.{name} key=value ...\n\n{action.__doc__ or ''}\n\n{_explained(name, config)}")
            return
        refuse_unread(name, config)
        if missing := OmegaConf.missing_keys(config):
            raise ValueError(
                f"Give {' and '.join(f'{key}=...' for key in sorted(missing))}. --help lists the settings."
            )
        with keep_to(OmegaConf.select(config, "trainer.accelerator", default="auto")):
            action(config)


def _one_setting(argument: str) -> str:
    """As an override. What Hydra's grammar cannot read, such as the heading `Größe (cm)`, is plain text."""
    key, has_value, value = argument.partition("=")
    if not has_value or key.startswith("-"):
        raise ValueError(f"Cannot read {argument!r}: settings are written key=value. --help lists them.")
    try:
        if not OverridesParser.create().parse_override(override := as_override(argument)).is_sweep_override():
            return override
    except HydraException:
        if not value.startswith(("[", "{", "'", '"')):
            return as_override(f"{key}={_literal(value)}")
    raise ValueError(
        f"Cannot read {argument!r} as one value. Write a number as 0.5, and a list as [a,b]. A name with a comma, or "
        f"""with other signs in a list, needs inner quotes: "{key}='a, b'" or "{key}=['age (y)',b]"."""
    )


def _literal(text: str) -> str:
    return QuotedString(escaped(text), Quote.single).with_quotes()


def _no_such_choice(error: MissingConfigException) -> str:
    group, _, choice = (error.missing_cfg_file or "").rpartition("/")
    if not group or not error.options:
        return str(error)
    return f"There is no {group}={choice}.{suggestion(choice, error.options)} The choices: {', '.join(error.options)}."


def _explained(name: str, config: DictConfig) -> str:
    """The config as YAML, with the comments that its settings have in the shipped files."""
    own, of_files = (_comments(bundled("conf") / f"{file}.yaml") for file in (name, "dataset/files"))
    lines, section = [], ""
    for line in OmegaConf.to_yaml(config).splitlines():
        key = line.partition(":")[0]
        section = section if key.startswith(" ") else key
        lines.append(line + (of_files.get(key.strip(), "") if section == "dataset" else own.get(key, "")))
    return "\n".join(lines)


def _comments(path: Path) -> dict[str, str]:
    return dict(re.findall(r"^(?:  - )?(\w+):.*?(  # .*)$", path.read_text("utf-8"), re.M))
