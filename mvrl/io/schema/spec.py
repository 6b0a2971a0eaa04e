"""The schema: how each file is read. A field that is None is open, and inference fills it in."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path, PurePath
from typing import Any, NamedTuple, Self

import yaml

from mvrl.core.checks import check_choice
from mvrl.core.names import as_text, listed, suggestion
from mvrl.data.kinds import KINDS as TEXT_KINDS
from mvrl.io.formats.text import SEPARATORS
from mvrl.tasks import TASKS

TARGET_ROLES = ("label", "time", "event")
GRAPH_ROLES = ("graph", "source", "target", "weight")
ROLES = ("feature", *TARGET_ROLES, "group", "covariate", "ignore", "id", "present", "absent", *GRAPH_ROLES)
KINDS = ("number", *TEXT_KINDS, "empty")
MARKS = ("point", "comma")
# The options that inference turns into fields of the files.
PER_FILE = ("labels", "groups", "id", "exclude", "covariates", "graphs", "transposed", "decimal")

_PREAMBLE = """\
# How mvrl reads these files. Edit it, and keep it beside them as schema.yaml, or give it as dataset.schema.
# What it says is obeyed, and what you delete is inferred again.
# A column, or a pattern with * and ?, has a role and a kind.
#   roles: feature, label, time, event, group, covariate, ignore
#   kinds: number, category, code (a category whose letter case counts), text, picture
"""
_COMMENTS = {
    "unlabelled": "labels that mean no label",
    "missing": "cells that mean a missing value",
    "event": "the event happened",
    "censored": "it had not when follow-up ended",
    "header": "its row, or 0 for none",
    "skip": "rows to leave out, by their first cell or id",
    "skip_lines": "rows to leave out, by number",
    "long": "it has a row for each measurement",
    "transposed": "true if it has a column for each example",
    "feature_names": "the column that names the features",
    "id": "false joins rows by position",
    "id_pattern": "the id is the part in brackets",
    "directed": "false makes each edge go both ways",
    "join": "its ids are this column of another table",
}


class Column(NamedTuple):
    """Written as words in any order: `feature number`. A decimal `mark` is for a column that differs from its file."""

    role: str | None = None
    kind: str | None = None
    mark: str | None = None

    @classmethod
    def parse(cls, text: object) -> "Column":
        words = re.findall(r"\w+", str(text).lower())
        if unknown := [word for word in words if word not in (*ROLES, *KINDS, *MARKS)]:
            roles, kinds = ", ".join(ROLES[:7]), ", ".join(KINDS[:5])
            raise ValueError(f"{unknown[0]!r} is no role ({roles}) and no kind ({kinds}).")
        return cls(*(next((word for word in words if word in known), None) for known in (ROLES, KINDS, MARKS)))

    def __str__(self) -> str:
        return " ".join(filter(None, self))


@dataclass
class FileSchema:
    """How one file is read, or one sheet, variable or modality of it. The manual's page on data has every field."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    skip: list[str] | None = None
    skip_lines: list[int] | None = None
    long: dict[str, str] | bool | None = None
    transposed: bool | None = None
    feature_names: str | None = None
    id: list[str] | bool | None = None
    id_pattern: str | None = None
    join: str | None = None
    directed: bool | None = None
    views: dict[str, list[str]] | None = None
    columns: dict[str, Column] = field(default_factory=dict)

    @classmethod
    def parse(cls, given: Any) -> Self:
        """A bare role, as in `notes.txt: ignore`, is that of all its columns."""
        return cls(**_parsed({"columns": {"*": given}} if isinstance(given, str) and given else given or {}, cls))

    def having(self, *roles: str) -> list[str]:
        """The names and patterns of columns that have these roles, in the order of the roles."""
        return [name for role in roles for name, column in self.columns.items() if column.role == role]

    @property
    def is_ignored(self) -> bool:
        return self.columns == {"*": Column("ignore")} and self.header is None


@dataclass
class Schema:
    """The options of `read_data`, and a `FileSchema` for each file. `str` gives it as YAML."""

    task: str | None = None
    labels: list[str] | bool | None = None
    groups: list[str] | bool | None = None
    id: list[str] | bool | None = None
    exclude: list[str] | None = None
    covariates: list[str] | bool | None = None
    graphs: list[str] | None = None
    transposed: list[str] | bool | None = None
    decimal: str | None = None
    views: list[str] | dict[str, list[str]] | None = None
    unlabelled: list[str] | None = None
    missing: list[str] | None = None
    event: list[str] | None = None
    censored: list[str] | None = None
    text_encoder: str | None = None
    image_encoder: str | None = None
    files: dict[str, FileSchema] = field(default_factory=dict)

    @classmethod
    def load(cls, source: "str | Path | Mapping[str, Any] | Schema | None", **options: Any) -> Self:
        """From a YAML file or its contents. The `options` that are not None replace its fields."""
        try:
            given = _parsed(_read_yaml(source), cls)
        except (ValueError, yaml.YAMLError) as error:
            where = source if isinstance(source, str | Path) else "the schema"
            raise ValueError(f"In {where}: {error}") from None
        asked = _parsed(options, cls)
        if "labels" in asked and any(entry.having(*TARGET_ROLES) for entry in given.get("files", {}).values()):
            given |= dict.fromkeys(["task", "event", "censored"])  # they were those of other labels
        return cls(**given | asked)

    def __post_init__(self) -> None:
        if len(self.named("labels")) > 2:
            raise ValueError("`labels` takes one name, or for survival the columns of the time and of the event.")
        if len(self.named("groups")) > 1:
            raise ValueError("`groups` takes the name of one file or column.")

    @property
    def has_values(self) -> bool:
        """Whether the task is known to be one without classes."""
        return self.task is not None and not TASKS[self.task].has_classes

    def named(self, *options: str) -> list[str]:
        """The names that these options give."""
        values = [getattr(self, option) for option in options]
        return [name for value in values if isinstance(value, list | dict) for name in value]

    def entry(self, key: str) -> FileSchema:
        return self.files.setdefault(key, FileSchema())

    def ignore(self, key: str) -> None:
        self.files[key] = FileSchema(columns={"*": Column("ignore")})

    def ignores(self, key: str) -> bool:
        return key in self.files and self.files[key].is_ignored

    def plain(self) -> dict[str, Any]:
        return _plain(self)

    def portable(self, ids: Collection[str]) -> dict[str, Any]:
        """What a model keeps to read new files by: no id, no cell of a row and no path. It knows its own features."""
        kept = replace(self, views=None, text_encoder=None, image_encoder=None, files={})
        for key, entry in self.files.items():
            # A row that is skipped by its full name may be a person's. A column that describes genes has no digit.
            described = [each for each in entry.skip or [] if entry.transposed and not re.search(r"\d", each)]
            skip = [each for each in entry.skip or [] if "*" in each or each in described]
            columns = {name: each for name, each in entry.columns.items() if each.role != "feature" and name not in ids}
            name = PurePath(key).name if PurePath(key).is_absolute() or ".." in key else key
            if entry.long or entry.having("feature", "group", *TARGET_ROLES, *GRAPH_ROLES):
                kept.files[name] = replace(entry, skip=skip or None, views=None, columns=columns)
        return kept.plain()

    def __str__(self) -> str:
        return _PREAMBLE + _as_yaml(self.plain(), comments=True)


def settle(file: str | None = None, /, **lines: Any) -> str:
    """The end of a refusal: the lines of a schema that settle it, and the option if there is one."""
    shown = _as_yaml({"files": {file: lines}} if file else lines, "    ").rstrip()
    if file or "event" in lines:
        return f"This in schema.yaml settles it:\n{shown}"
    options = " ".join(f"{'' if key == 'task' else 'dataset.'}{key}={_flow(value)}" for key, value in lines.items())
    options = options.replace(", ", ",")
    quoted = f'"{options}"' if len(lines) == 1 and re.search(r"[^\w.=-]", options) else options
    return f"Give {quoted}, or put this in schema.yaml:\n{shown}"


def _read_yaml(source: Any) -> Mapping[str, Any]:
    if isinstance(source, str | Path):
        if not Path(source).is_file():
            raise ValueError("there is no such file. `mvrl schema PATH output=FILE` writes one.")
        # Every value is read as text, so that a column called no or 007 keeps its name.
        source = yaml.load(Path(source).read_bytes(), yaml.BaseLoader)
    return source.plain() if isinstance(source, Schema) else source or {}


def _parsed(given: Any, cls: type) -> dict[str, Any]:
    """Each given field in its one form. A command line makes a number of a sheet called 2024."""
    known, parsed = [each.name for each in fields(cls)], {}
    for name, value in _mapping(given).items():
        if name not in known:
            close = suggestion(name, known)
            raise ValueError(f"there is no field {name!r}.{close} The fields are {listed(known, 20)}.")
        is_open = value is None or (isinstance(value, str) and value in ("null", "" if name != "id" else None))
        if not is_open and (value := _field(name, value, cls is Schema)) is not None:
            parsed[name] = value
    return parsed


def _field(name: str, value: Any, is_option: bool) -> Any:
    flag = {"true": True, "false": False}.get(str(value).lower())
    match name:
        case "files":
            return {key: FileSchema.parse(entry) for key, entry in _mapping(value).items()}
        case "columns":
            return {key: Column.parse(text) for key, text in _mapping(value).items()}
        case "task":
            check_choice("task", value, ["auto", *TASKS])
            return None if value == "auto" else value
        case "decimal":
            check_choice("decimal", mark := {".": "point", ",": "comma"}.get(str(value), value), MARKS)
            return mark
        case "separator":
            if len(SEPARATORS.get(separator := str(value).replace("\\t", "\t"), separator)) != 1:
                raise ValueError(f"separator must be one character or one of {', '.join(SEPARATORS)}, not {value!r}.")
            return separator
        case "encoding":
            try:
                "x".encode(str(value))
            except LookupError:
                raise ValueError(f"there is no encoding {value!r}. Some are utf-8, cp1252, cp1251 and gbk.") from None
            return str(value)
        case "header" | "skip_lines":
            if not all(map(str.isdecimal, numbers := ["0"] if flag is False else _names(value))):
                raise ValueError(f"{name} takes the numbers of rows, not {value!r}.")
            return int(numbers[0]) if name == "header" and numbers else list(map(int, numbers))
        case "long" if flag is not False:
            if not {"id", "feature", "value"} <= _mapping(value).keys() <= {"id", "feature", "value", "view"}:
                raise ValueError(
                    "long names the columns that hold the id, the feature, the value and perhaps the view."
                )
            return {key: str(column) for key, column in _mapping(value).items()}
        case "id_pattern":
            with suppress(re.error):
                if re.compile(str(value)).groups == 1:
                    return str(value)
            raise ValueError(
                f"id_pattern is a regular expression with the id in brackets, as in 'LFQ (.+)', not {value!r}."
            )
        case "views" if isinstance(value, Mapping) or not is_option:
            return {key: _names(patterns) for key, patterns in _mapping(value).items()} or None
        case "transposed" | "directed" if not is_option:
            check_choice(name, value if flag is None else flag, (True, False))
            return flag
        case "transposed":
            return (_names(value) or False) if flag is None else flag
        case "labels" | "groups" | "id" | "covariates" | "long" if flag is not None:
            return None if flag else False
        case "text_encoder" | "image_encoder" | "feature_names" | "join":
            return None if flag else str(value)
    return _names(value) or ([] if name in ("unlabelled", "missing", "skip", "covariates", "censored") else None)


def _mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError(f"expected lines such as `name: value`, and found {str(value)[:60]!r}.")
    return {str(key): item for key, item in value.items()}


def _names(value: object) -> list[str]:
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return list(dict.fromkeys("null" if item is None else "nan" if item != item else as_text(item) for item in items))


def _plain(value: Any) -> Any:
    if isinstance(value, FileSchema) and list(_given(value)) == ["columns"] and list(value.columns) == ["*"]:
        return str(value.columns["*"])
    if isinstance(value, Schema | FileSchema):
        given = _given(value)
        if isinstance(value.id, list) and len(value.id) == 1:
            given["id"] = value.id[0]
        return _plain(given)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return str(value) if isinstance(value, Column) else value


def _given(schema: Schema | FileSchema) -> dict[str, Any]:
    return {key: value for key, value in vars(schema).items() if value is not None and value != {}}


def _as_yaml(lines: dict[str, Any], indent: str = "", comments: bool = False, seen: set[str] | None = None) -> str:
    """A field's comment stands beside its first use only."""
    text, seen = "", set() if seen is None else seen
    for key, value in lines.items():
        if isinstance(value, dict) and key != "long":
            has_fields = comments and key not in ("columns", "views")
            text += f"{indent}{_flow(key)}:\n{_as_yaml(value, f'{indent}  ', has_fields, seen)}"
        else:
            comment = f"  # {_COMMENTS[key]}" if comments and key in _COMMENTS.keys() - seen else ""
            seen.update([key] if comment else [])
            text += f"{indent}{_flow(key)}: {_flow(value)}{comment}\n"
    return text


def _flow(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=2**30, sort_keys=False)[1:-2]
