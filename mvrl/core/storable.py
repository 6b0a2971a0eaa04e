"""Fitted state as plain values and arrays, so that it can be saved and measured without pickle.

Rebuilding imports nothing that a model names. It builds only storable classes, and subclasses of `torch.nn.Module` that
exist already, so that a method which keeps a network on `self` can be saved.
"""

import dataclasses
import inspect
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, overload

import numpy as np
import scipy.sparse as sp

T = TypeVar("T", bound=type)
Upgrade = Callable[[str, dict[str, Any]], None]

_TORCH_LAYERS = "torch.nn.modules."
_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}


class NotStorable(ValueError):
    """A value is of a kind that only pickle could keep."""


@overload
def storable(name: str, /) -> Callable[[T], T]: ...
@overload
def storable(cls: T, /) -> T: ...
def storable(subject: Any, /) -> Any:
    """Allow a class's instances in fitted state. Its stored name and its attributes become part of the model format.

    Our own classes declare the name, as in `@storable("Views")`, so that they can move or be renamed. With a bare
    `@storable`, the name is the class's import path.
    """
    if isinstance(subject, str):
        return lambda cls: _register(cls, subject)
    return _register(subject, _import_path(subject))


def _register(cls: T, name: str) -> T:
    path, owner = _import_path(cls), _import_path(_CLASSES.get(name, cls))
    if owner != path:  # the same path again is a notebook's cell that ran twice
        raise ValueError(f"{path} cannot be stored as {name!r}: that name belongs to {owner}.")
    _CLASSES[name], _NAMES[cls] = cls, name
    return cls


def flatten(value: Any, arrays: list[np.ndarray]) -> Any:
    """Describe `value` in JSON types, appending its numeric arrays to `arrays`."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [flatten(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": flatten(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": [flatten(list(pair), arrays) for pair in value.items()]}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
        return {"text": flatten(value.tolist(), arrays), "dtype": value.dtype.str}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if sp.issparse(value):
        csr = value.tocsr()
        return {"csr": flatten([csr.data, csr.indices, csr.indptr], arrays), "shape": list(map(int, csr.shape))}
    if name := _NAMES.get(type(value)):
        return {"class": name, "state": {key: flatten(item, arrays) for key, item in vars(value).items()}}
    if described := _describe_torch(value):
        return {"torch": described[0], "content": flatten(described[1], arrays)}
    raise NotStorable(
        f"Cannot store a {type(value).__name__}: use arrays, plain values, torch's modules or a @storable class."
    )


def rebuild(node: Any, arrays: list[np.ndarray], upgrade: Upgrade | None = None) -> Any:
    """Undo `flatten`. No code of the rebuilt classes runs.

    `upgrade` may change each object's attributes first. A constructor argument that is still absent gets its default.
    """
    match node:
        case list():
            return [rebuild(item, arrays, upgrade) for item in node]
        case {"tuple": items}:
            return tuple(rebuild(items, arrays, upgrade))
        case {"dict": pairs}:
            return dict(rebuild(pairs, arrays, upgrade))
        case {"text": items, "dtype": dtype}:
            return np.array(items, dtype=dtype)
        case {"array": position}:
            return arrays[position]
        case {"csr": parts, "shape": shape}:
            return sp.csr_array(tuple(rebuild(parts, arrays)), shape=tuple(shape))
        case {"torch": kind, "content": content}:
            return _restore_torch(kind, rebuild(content, arrays, upgrade))
        case {"class": name, "state": stored}:
            if name not in _CLASSES:
                raise _not_imported(name)
            state = {key: rebuild(item, arrays, upgrade) for key, item in stored.items()}
            if upgrade:
                upgrade(name, state)
            instance: object = object.__new__(_CLASSES[name])
            vars(instance).update(_defaults(_CLASSES[name]) | state)
            return instance
    return node


def unknown_classes(node: Any) -> set[str]:
    """The stored names in a flattened value that no imported class has."""
    if isinstance(node, list):
        return set().union(*(unknown_classes(item) for item in node if isinstance(item, list | dict)))
    if isinstance(node, dict) and "state" in node:
        return {node["class"]}.difference(_CLASSES) | unknown_classes(list(node["state"].values()))
    return unknown_classes(list(node.values())) if isinstance(node, dict) else set()


def _defaults(cls: type) -> dict[str, Any]:
    """Of a data class or an estimator, whose constructors keep each argument under its name."""
    if not dataclasses.is_dataclass(cls) and not hasattr(cls, "get_params"):
        return {}
    parameters = inspect.signature(cls).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return defaults | {each.name: each.default_factory() for each in fields if callable(each.default_factory)}


def _import_path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _not_imported(name: str) -> ValueError:
    return ValueError(
        f"The model holds a {name}: import the module that defines it, then load again. "
        "mvrl predict takes that as module=NAME."
    )


def _describe_torch(value: Any) -> tuple[str, Any] | None:
    """The kind and the content of one of torch's objects, or None for anything else."""
    if not (torch := sys.modules.get("torch")):
        return None
    if isinstance(value, torch.nn.Parameter):
        return "parameter", [value.data, value.requires_grad]
    if isinstance(value, torch.Tensor) and value.is_sparse:
        return "sparse", [value.coalesce().indices(), value.coalesce().values(), list(value.shape)]
    if isinstance(value, torch.Tensor) and value.layout == torch.strided:
        return "tensor", value.numpy(force=True)
    if isinstance(value, torch.nn.Module):
        return "module", [_import_path(type(value)), _attributes(value)]
    if isinstance(value, torch.dtype):
        return "dtype", str(value)
    if isinstance(value, torch.device):
        return "device", None
    names = [name for name, function in _activations().items() if function is value]
    return ("activation", names[0]) if names else None


def _restore_torch(kind: str, content: Any) -> Any:
    """Undo `_describe_torch`. Whatever was on a GPU comes back on the CPU."""
    import torch

    match kind:
        case "parameter":
            return torch.nn.Parameter(*content)
        case "sparse":
            return torch.sparse_coo_tensor(*content, check_invariants=True).coalesce()
        case "tensor":
            return torch.tensor(content)
        case "module":
            return _module(*content)
        case "dtype":
            return next(each for each in vars(torch).values() if type(each) is torch.dtype and str(each) == content)
        case "device":
            return torch.device("cpu")
    return _activations()[content]


def _attributes(module: Any) -> dict[str, Any]:
    """Without the empty tables of hooks, which every module starts with."""
    state = module.__getstate__()
    state["_non_persistent_buffers_set"] = sorted(state["_non_persistent_buffers_set"])
    return {name: value for name, value in state.items() if "hooks" not in name or value != OrderedDict()}


def _module(path: str, state: dict[str, Any]) -> Any:
    from torch import nn

    matches = [cls for cls in _descendants(nn.Module) if _stored_name(_import_path(cls)) == _stored_name(path)]
    if not matches:
        raise _not_imported(path)
    cls = matches[-1]  # the latest, if a notebook's cell ran twice
    state = vars(nn.Module()) | state
    state["_non_persistent_buffers_set"] = set(state["_non_persistent_buffers_set"])
    if "_hparams" in state:
        from pytorch_lightning.utilities import AttributeDict

        state["_hparams"] = AttributeDict(state["_hparams"])
    module = object.__new__(cls)
    # Torch's own layers need theirs, and the code of no other class runs.
    next(base for base in cls.__mro__ if base.__module__.startswith(_TORCH_LAYERS)).__setstate__(module, state)
    return module


def _stored_name(path: str) -> str:
    """Our own networks are told by their names alone, so that they can move."""
    return f"mvrl.{path.rpartition('.')[2]}" if path.startswith("mvrl.") else path


def _descendants(cls: Any) -> Iterator[Any]:
    yield cls
    for child in cls.__subclasses__():
        yield from _descendants(child)


def _activations() -> dict[str, Any]:
    """The only functions that a stored network may hold."""
    import torch

    names = "relu leaky_relu elu selu gelu silu mish softplus sigmoid tanh".split()  # noqa: SIM905
    spaces = (torch, torch.nn.functional)
    return {
        f"{space.__name__}.{name}": getattr(space, name) for space in spaces for name in names if name in vars(space)
    }
