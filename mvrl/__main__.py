"""The `mvrl` command, which takes paths as plain arguments: `mvrl fit study/ output=out`."""

import runpy
import sys
from pathlib import Path

from mvrl.experiment.cli import exists, literal_path

# Each command, with the settings that its plain arguments give in turn.
COMMANDS = {
    "fit": ("dataset.path",),
    "predict": ("model", "dataset.path"),
    "schema": ("dataset.path",),
    "run": (),
    "status": ("results",),
    "report": ("results",),
    "grade": ("answers",),
    "dashboard": (),
}
USAGE = """usage: mvrl COMMAND [PATH ...] [key=value ...]

  mvrl fit PATH output=DIR                  predictions, a model and a verdict, from your files
  mvrl predict MODEL PATH output=FILE.csv   predictions for new rows
  mvrl schema PATH                          how your files are read, as YAML to edit
  mvrl run sweeps=quickstart                compare methods in a sweep
  mvrl status DIR                           what a sweep has finished, and the time left
  mvrl report DIR                           a sweep's page and tables
  mvrl grade FILE output=FILE.xlsx          suggest grades for a quiz
  mvrl dashboard project=NAME               a W&B view of a project's trials

mvrl COMMAND --help lists its settings."""
_FLAGS_WITH_VALUE = ("--config-dir", "-cd")


def as_overrides(keys: tuple[str, ...], arguments: list[str]) -> list[str]:
    """An argument is a path if it exists, or if it is neither a flag nor a setting."""
    free, overrides = list(keys), list[str]()
    for argument in arguments:
        follows_flag = bool(overrides) and overrides[-1] in _FLAGS_WITH_VALUE
        is_plain = "=" not in argument and not argument.startswith("-")
        if free and not follows_flag and (is_plain or exists(argument)):
            argument = f"{free.pop(0)}={literal_path(argument)}"
        overrides.append(argument)
    return overrides


def main() -> None:
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in ("-h", "--help"):
        print(USAGE)
    elif name not in COMMANDS:
        sys.exit(f"Error: there is no command {name!r}.\n\n{USAGE}")
    else:
        sys.argv[1:] = as_overrides(COMMANDS[name], arguments)
        sys.path.append(str(Path.cwd()))  # a method of one's own is found here, as with `python -m`
        runpy.run_module(f"mvrl.{name}", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
