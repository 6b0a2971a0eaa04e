"""Dropout, with a cheap mask on the CPU, where drawing torch's costs more than the layer that follows."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from mvrl.nn import kernels


def has_kernels(values: Tensor) -> bool:
    """Whether Numba's kernels can read it: they know no 16-bit floats."""
    return values.is_cpu and values.itemsize >= 4


def draw_seed() -> int:
    return int(torch.randint(2**31, (), device="cpu"))


def dropout(values: Tensor, rate: float) -> Tensor:
    if not rate:
        return values
    if has_kernels(values) and not values.requires_grad:
        return _masked(values, -torch.inf, rate)
    return F.dropout(values, rate)


def relu_dropout(values: Tensor, rate: float) -> Tensor:
    return _ReluDropout.apply(values, rate) if rate and has_kernels(values) else dropout(values.relu(), rate)


def _masked(values: Tensor, floor: float, rate: float) -> Tensor:
    out = torch.empty(values.shape, dtype=values.dtype)
    kernels.dropout(values.reshape(-1), floor, float(rate), draw_seed(), out.view(-1))
    return out


class _ReluDropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, rate: float) -> Tensor:
        out = _masked(values, 0.0, rate)
        ctx.save_for_backward(out)
        ctx.rate = rate
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        # The output is positive just where the unit was both active and kept.
        return torch.ops.aten.threshold_backward(grad, ctx.saved_tensors[0], 0).div_(1 - ctx.rate), None
