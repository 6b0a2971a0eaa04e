"""Hyperparameters that are declared and described once, and how they reach a method's module."""

import inspect
import re
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, field, fields, make_dataclass
from itertools import product
from typing import Any, TypeVar, dataclass_transform
from weakref import WeakSet

T = TypeVar("T", bound=type)

# The parts of a docstring in NumPy's style. An entry is `a, b : type`, with its description indented.
HEADING = re.compile(r"\n\n(.+)\n-{3,}\n")
ENTRY = re.compile(r"^(\w+(?:, \w+)*).*(?:\n .*)*", re.MULTILINE)

_written: WeakSet[Any] = WeakSet()


@dataclass_transform(eq_default=False)
def declare(cls: T) -> T:
    """Write an estimator's constructor from its annotations and its bases', unless one of them has its own.

    The docstring of one of ours need not repeat its bases': it gets their entries for the hyperparameters and fitted
    attributes that it leaves out. A base describes those that only its subclasses take under "Other Parameters".
    """
    subject: Any = cls
    if subject.__init__ is object.__init__ or subject.__init__ in _written:
        _write_constructor(cls)
    if cls.__module__.startswith("mvrl."):
        _complete_docstring(cls)
    return cls


def _write_constructor(cls: Any) -> None:
    """A method's own hyperparameters come before its family's, unless it lists another `argument_order`."""
    inherited = inspect.signature(cls).parameters.keys() & getattr(cls, "__dataclass_fields__", {}).keys()
    if ignored := sorted((inherited & vars(cls).keys()) - inspect.get_annotations(cls).keys()):
        name, value = ignored[0], vars(cls)[ignored[0]]
        example = f"{name}: {type(value).__name__} = {value!r}"
        raise ValueError(f"{cls.__name__}.{name} needs an annotation to change the default: write `{example}`.")
    dataclass(cls, init=False, repr=False, eq=False, kw_only=True)
    declared = {each.name: each for each in fields(cls)}
    root = [base for base in cls.__mro__ if "__dataclass_fields__" in vars(base)][-1]
    own_first = sorted(declared, key=inspect.get_annotations(root).__contains__)
    ordered = [declared[name] for name in dict.fromkeys([*getattr(cls, "argument_order", ()), *own_first])]
    cls.__init__ = vars(make_dataclass(cls.__name__, list(map(_specification, ordered))))["__init__"]
    _written.add(cls.__init__)


def _specification(declared: Any) -> tuple[str, Any, Any]:
    is_required = declared.default is MISSING and declared.default_factory is MISSING
    defaults = {"default": declared.default, "default_factory": declared.default_factory}
    return declared.name, declared.type, field(**defaults, kw_only=is_required)


def _complete_docstring(cls: Any, *lenders: type) -> None:
    summary, own = _sections(cls)
    parameters = _entries([*cls.__mro__, *lenders], "Parameters", "Other Parameters")
    names = [*inspect.signature(cls.__init__).parameters, *_entries([cls], "Parameters")]
    listed = {
        "Parameters": [parameters[name] for name in names if name in parameters],
        "Attributes": list(_entries(cls.__mro__, "Attributes").values()),
    }
    sections = {heading: "\n".join(dict.fromkeys(entries)) for heading, entries in listed.items() if entries}
    sections |= {heading: text for heading, text in own.items() if heading not in listed}
    cls.__doc__ = summary + "".join(f"\n\n{name}\n{'-' * len(name)}\n{text}" for name, text in sections.items())


def _sections(cls: type) -> tuple[str, dict[str, str]]:
    summary, *rest = HEADING.split(inspect.cleandoc(cls.__doc__ or ""))
    return summary, dict(zip(rest[::2], rest[1::2]))


def _entries(classes: Sequence[type], *headings: str) -> dict[str, str]:
    """For each name under these headings, its entry in the first class that has one."""
    entries: dict[str, str] = {}
    for cls, heading in product(classes, headings):
        for entry in ENTRY.finditer(_sections(cls)[1].get(heading, "")):
            for name in entry[1].split(", "):
                entries.setdefault(name, entry[0])
    return entries


def lends_defaults(method: T) -> T:
    """Give a method's module its defaults and their descriptions, so that users can build it from the widths alone."""
    subject: Any = method
    defaults = subject().get_params() | {"n_components": subject.default_components}
    _widths, *names = inspect.signature(subject.module.__init__.__get__(subject.module)).parameters
    subject.module.__init__.__defaults__ = tuple(defaults[name] for name in names)
    _complete_docstring(subject.module, method)
    return method


def module_arguments(method: Any, hyperparameters: dict[str, Any], on_request: dict[str, Any]) -> dict[str, Any]:
    """What to build `method.module` with: the `hyperparameters`, and those of `on_request` that it names.

    A module that replaces a built-in one need not take that one's hyperparameters, unless they were changed.
    """
    signature = inspect.signature(method.module.__init__.__get__(method.module))
    named, takes_any = _named_arguments(method.module)
    defaults = built_in_defaults(type(method))
    arguments = {
        name: value
        for name, value in hyperparameters.items()
        if takes_any or name in named or getattr(method, name, None) != defaults.get(name, MISSING)
    }
    arguments |= {name: value for name, value in on_request.items() if name in named}
    try:
        signature.bind(**arguments)
        if not takes_any and (unknown := sorted(arguments.keys() - named)):
            raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
    except TypeError as error:
        given = f"{type(method).__name__} builds {method.module.__name__} with {', '.join(arguments)}"
        raise ValueError(f"{given}: {error}. Give both classes the same hyperparameters.") from None
    return arguments


def _named_arguments(module: type) -> tuple[set[str], bool]:
    """The names in a module's constructor and in those that its `**rest` is for; and whether any other will do."""
    names: set[str] = set()
    for cls in module.__mro__:
        if "__init__" in vars(cls):
            parameters = inspect.signature(vars(cls)["__init__"]).parameters
            if cls.__module__ == "mvrl.nn.base":  # this one takes encoders, so `**rest` is not meant for it
                break
            names |= parameters.keys()
            if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
                return names, False
    return names, True


def built_in_defaults(method: type) -> dict[str, Any]:
    ours = next(cls for cls in method.__mro__ if cls.__module__.startswith("mvrl."))
    return {name: each.default for name, each in inspect.signature(ours).parameters.items()}
