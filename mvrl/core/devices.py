"""Which device a network runs on, and what fits there. Torch is imported only when one is about to run."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

ACCELERATORS = ("auto", "cpu", "gpu", "cuda")

_cpu_only: ContextVar[bool] = ContextVar("cpu_only", default=False)


@contextmanager
def keep_to(accelerator: str) -> Iterator[None]:
    """With "cpu", networks inside the block that have no accelerator of their own, such as encoders, stay off GPUs."""
    token = _cpu_only.set(_cpu_only.get() or accelerator == "cpu")
    try:
        yield
    finally:
        _cpu_only.reset(token)


def choose_device(accelerator: str = "auto", index: int | None = None, training: bool = False) -> str:
    """Either "cpu" or a card such as "cuda:1": torch's current one, unless `index` names another.

    Only `training` insists on a GPU that was asked for, so that a model predicts on the CPU where there is none.
    """
    if accelerator == "cpu" or (accelerator == "auto" and _cpu_only.get()):
        return "cpu"
    import torch

    insists = training and accelerator != "auto"
    if not torch.cuda.is_available():
        if insists:
            raise ValueError("A GPU was asked for, and torch sees none. Use trainer=auto (accelerator='auto').")
        return "cpu"
    if fault := _fault_of(index):
        if insists:
            raise ValueError(f"Torch cannot use the GPU ({fault}). Install a build that can, or use trainer=cpu.")
        warnings.warn(f"Torch cannot use the GPU ({fault}), so the CPU does the work.", stacklevel=1)
        return "cpu"
    return f"cuda:{torch.cuda.current_device() if index is None else index}"


@cache
def _fault_of(index: int | None) -> str:
    """Why no kernel runs on a card, or "". Torch lists even a card that is too old for its build."""
    import torch

    try:
        torch.ones(1, device="cuda" if index is None else f"cuda:{index}").add(1).item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0]
    return ""


@contextmanager
def seeded(seed: int, device: str) -> Iterator[None]:
    """Seed the generators of the CPU and of `device` for this block. `torch.manual_seed` would reseed every card's."""
    import torch

    cards = [torch.device(device).index] if device.startswith("cuda") else []
    with torch.random.fork_rng(devices=cards):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[card] for card in cards)):
            generator.manual_seed(seed)
        yield


def free_gpu_bytes(device: str) -> int:
    """What no process holds, and what torch holds for this one and does not use."""
    from torch import cuda

    return cuda.mem_get_info(device)[0] + cuda.memory_reserved(device) - cuda.memory_allocated(device)


def require_gpu_memory(n_bytes: float, device: str, work: str, advice: str) -> None:
    if n_bytes > (free := free_gpu_bytes(device)):
        raise ValueError(
            f"{work} needs about {n_bytes / 1e9:,.1f} GB on the GPU, and {free / 1e9:.1f} GB are free. {advice} "
            "Or use trainer=cpu (accelerator='cpu')."
        )
