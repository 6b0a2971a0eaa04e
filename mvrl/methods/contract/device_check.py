"""Find, without a GPU, the operations that would fail or stall on one."""

import traceback
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

# Their result's value or size, or whether they converged, must reach the host before it can go on.
WAITING = {
    *("_local_scalar_dense", "equal", "nonzero", "masked_select", "bincount"),
    *("_unique2", "unique_dim", "unique_consecutive"),
    *("_linalg_svd", "_linalg_eigh", "linalg_eig", "linalg_pinv", "linalg_lstsq", "_linalg_check_errors"),
}


class HostWaits(AssertionError):
    """An operation needs a value from the device before the host can go on."""


class DeviceCheck(TorchDispatchMode):
    """Raises AssertionError at an operation that mixes devices, or for which the host would wait.

    Work on the `meta` device inside it. That alone would let most stray CPU tensors pass.
    """

    def __exit__(self, kind: Any, error: Any, trace: Any) -> bool:
        """A wait inside one of PyG's layers, most of which select self-loops by a mask, ends the check as passed."""
        super().__exit__(kind, error, trace)
        modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(trace))
        return kind is HostWaits and any(module.startswith("torch_geometric") for module in modules)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if not all(tensor.is_cpu for tensor in tensors):
            if any(tensor.is_cpu and tensor.ndim for tensor in tensors):  # a GPU takes the CPU's scalars
                raise AssertionError(
                    f"{name} is given a tensor on the CPU. Create it with device=self.device, or as a buffer."
                )
            if name in WAITING or _selects_by_mask(name, args) or _copies_to_host(name, kwargs):
                raise HostWaits(
                    f"{name} makes the host wait for a GPU at every step. Avoid .item(), .cpu(), an `if` on a tensor "
                    "and an SVD, and multiply by a mask where you would index with it."
                )
        return func(*args, **kwargs)


def _selects_by_mask(name: str, args: Any) -> bool:
    return name == "index" and any(index is not None and index.dtype == torch.bool for index in args[1])


def _copies_to_host(name: str, kwargs: dict[str, Any]) -> bool:
    return name == "_to_copy" and kwargs.get("device") == torch.device("cpu")
