"""Torch's objects as plain values and arrays, so that a method which keeps a network on `self` can be saved.

Restoring imports nothing that a model names, and builds only subclasses of `torch.nn.Module` that exist already.
"""

import sys
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

OWN_LAYERS = "torch.nn.modules."


def describe(value: Any) -> tuple[str, Any] | None:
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
        return "module", [import_path(type(value)), _attributes(value)]
    if isinstance(value, torch.dtype):
        return "dtype", str(value)
    if isinstance(value, torch.device):
        return "device", None
    names = [name for name, function in _activations().items() if function is value]
    return ("activation", names[0]) if names else None


def restore(kind: str, content: Any) -> Any:
    """Undo `describe`. Whatever was on a GPU comes back on the CPU."""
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


def import_path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def not_imported(name: str) -> ValueError:
    return ValueError(
        f"The model holds a {name}: import the module that defines it, then load again. "
        "mvrl predict takes that as module=NAME."
    )


def _attributes(module: Any) -> dict[str, Any]:
    """Without the empty tables of hooks, which every module starts with."""
    state = module.__getstate__()
    state["_non_persistent_buffers_set"] = sorted(state["_non_persistent_buffers_set"])
    return {name: value for name, value in state.items() if "hooks" not in name or value != OrderedDict()}


def _module(path: str, state: dict[str, Any]) -> Any:
    from torch import nn

    matches = [cls for cls in _descendants(nn.Module) if _stored_name(import_path(cls)) == _stored_name(path)]
    if not matches:
        raise not_imported(path)
    cls = matches[-1]  # the latest, if a notebook's cell ran twice
    state = vars(nn.Module()) | state
    state["_non_persistent_buffers_set"] = set(state["_non_persistent_buffers_set"])
    if "_hparams" in state:
        from pytorch_lightning.utilities import AttributeDict

        state["_hparams"] = AttributeDict(state["_hparams"])
    module = object.__new__(cls)
    # Torch's own layers need theirs, and the code of no other class runs.
    next(base for base in cls.__mro__ if base.__module__.startswith(OWN_LAYERS)).__setstate__(module, state)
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
