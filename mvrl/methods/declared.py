"""Hyperparameters that are declared once, as annotated class attributes, and how they reach a method's module."""

import inspect
from dataclasses import MISSING, dataclass, field, fields, make_dataclass
from typing import Any, TypeVar, dataclass_transform
from weakref import WeakSet

T = TypeVar("T", bound=type)

_written: WeakSet[Any] = WeakSet()


@dataclass_transform(eq_default=False)
def declare(cls: T) -> T:
    """Write a class's constructor from its annotations and its bases', unless one of them has its own.

    The method's own hyperparameters come first, then those that all deep methods share. A class may list another
    `argument_order`.
    """
    subject: Any = cls
    if subject.__init__ is not object.__init__ and subject.__init__ not in _written:
        return cls
    inherited = inspect.signature(cls).parameters.keys() & getattr(cls, "__dataclass_fields__", {}).keys()
    if ignored := sorted((inherited & vars(cls).keys()) - inspect.get_annotations(cls).keys()):
        name, value = ignored[0], vars(cls)[ignored[0]]
        example = f"{name}: {type(value).__name__} = {value!r}"
        raise ValueError(f"{cls.__name__}.{name} needs an annotation to change the default: write `{example}`.")
    dataclass(cls, init=False, repr=False, eq=False, kw_only=True)
    declared = {each.name: each for each in fields(subject)}
    root = [base for base in cls.__mro__ if "__dataclass_fields__" in vars(base)][-1]
    own_first = sorted(declared, key=inspect.get_annotations(root).__contains__)
    ordered = [declared[name] for name in dict.fromkeys([*getattr(cls, "argument_order", ()), *own_first])]
    subject.__init__ = vars(make_dataclass(cls.__name__, list(map(_specification, ordered))))["__init__"]
    _written.add(subject.__init__)
    return cls


def _specification(declared: Any) -> tuple[str, Any, Any]:
    is_required = declared.default is MISSING and declared.default_factory is MISSING
    defaults = {"default": declared.default, "default_factory": declared.default_factory}
    return declared.name, declared.type, field(**defaults, kw_only=is_required)


def lends_defaults(method: T) -> T:
    """Give a method's module the method's defaults, so that users can build it from the views' widths alone."""
    subject: Any = method
    defaults = subject().get_params() | {"n_components": subject.default_components}
    _widths, *names = inspect.signature(subject.module.__init__.__get__(subject.module)).parameters
    subject.module.__init__.__defaults__ = tuple(defaults[name] for name in names)
    return method


def module_arguments(method: Any, hyperparameters: dict[str, Any], on_request: dict[str, Any]) -> dict[str, Any]:
    """What to build `method.module` with: the `hyperparameters`, and those of `on_request` that it names.

    A module that replaces a built-in one need not take that one's hyperparameters, unless they were changed.
    """
    signature = inspect.signature(method.module.__init__.__get__(method.module))
    named, takes_any = _named_arguments(method.module)
    defaults = _built_in_defaults(type(method))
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


def _built_in_defaults(method: type) -> dict[str, Any]:
    ours = next(cls for cls in method.__mro__ if cls.__module__.startswith("mvrl."))
    return {name: each.default for name, each in inspect.signature(ours).parameters.items()}
