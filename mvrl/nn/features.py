"""A view as a network's input, kept sparse where it is sparse."""

from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor

from mvrl.core.matrices import Matrix, is_thin
from mvrl.nn import kernels
from mvrl.nn.dropout import dropout, has_kernels

KERNEL_SPEED = 4  # of `kernels.weighted_sums`, against SciPy's


@dataclass
class SparseRows:
    """A CSR matrix that takes no gradient. Copies with other values share its transposed structure."""

    pointers: Tensor
    columns: Tensor
    values: Tensor
    width: int
    _transposed: list[Tensor] = field(default_factory=list)

    @property
    def n_rows(self) -> int:
        return len(self.pointers) - 1

    def __matmul__(self, weight: Tensor) -> Tensor:
        if weight.dtype != self.values.dtype:  # under mixed precision
            weight = weight.to(self.values.dtype)
        if has_kernels(weight) and not is_thin(len(self.values), (self.n_rows, self.width), KERNEL_SPEED):
            return self.to_dense() @ weight
        if has_kernels(weight):
            return _SparseProduct.apply(weight, self)
        return F.embedding_bag(
            self.columns, weight, self.pointers, mode="sum", per_sample_weights=self.values, include_last_offset=True
        )

    def to_dense(self) -> Tensor:
        out = self.values.new_empty(self.n_rows, self.width)
        if has_kernels(out):
            kernels.densify(self.pointers, self.columns, self.values, out)
            return out
        rows = torch.repeat_interleave(self.pointers.diff(), output_size=len(self.values))
        return out.zero_().index_put_((rows, self.columns), self.values)

    def transposed(self) -> "SparseRows":
        if not self._transposed:
            positions = (np.arange(len(self.values)), self.columns.numpy(), self.pointers.numpy())
            by_column = sp.csr_array(positions, shape=(self.n_rows, self.width)).tocsc()
            parts = by_column.indptr.astype(int), by_column.indices.astype(int), by_column.data
            self._transposed.extend(map(torch.from_numpy, parts))
        pointers, columns, order = self._transposed
        return SparseRows(pointers, columns, torch.from_numpy(self.values.numpy().take(order.numpy())), self.n_rows)


Features: TypeAlias = Tensor | SparseRows


def send(array: np.ndarray, device: torch.device | str) -> Tensor:
    """Copy to a device without waiting for the work that is queued there. On the CPU nothing is copied."""
    return torch.as_tensor(array).to(device, non_blocking=True)


def as_features(matrix: Matrix, device: torch.device | str = "cpu") -> Features:
    if isinstance(matrix, np.ndarray):
        return send(matrix, device)
    pointers, columns = (send(part, device).long() for part in (matrix.indptr, matrix.indices))
    return SparseRows(pointers, columns, send(matrix.data, device), matrix.shape[1])


def drop_features(features: Features, rate: float) -> Features:
    if isinstance(features, SparseRows):
        return replace(features, values=dropout(features.values, rate))
    return dropout(features, rate)


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, rows: SparseRows) -> Tensor:
        ctx.rows = rows
        return _product(rows, weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _product(ctx.rows.transposed(), grad), None


def _product(rows: SparseRows, dense: Tensor) -> Tensor:
    out = dense.new_empty(rows.n_rows, dense.shape[1])
    kernels.weighted_sums(rows.pointers, rows.columns, rows.values[:, None], dense.contiguous()[:, None], out[:, None])
    return out
