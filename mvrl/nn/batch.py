"""What a LightningModule receives in one step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.nn.features import Features, as_features

if TYPE_CHECKING:
    from mvrl.nn.graph import Graph


@dataclass(frozen=True)
class Batch:
    """The loss covers the rows `scored`. Of those, `labelled` have training labels, one-hot in `classes`."""

    features: list[Features]
    graphs: Sequence["Graph"]
    scored: slice
    labelled: Tensor
    classes: Tensor

    @classmethod
    def of(
        cls,
        views: Views,
        labels: Labels,
        device: torch.device | str = "cpu",
        graphs: Sequence["Graph"] = (),
        n_scored: int | None = None,
    ) -> "Batch":
        labelled = np.flatnonzero(labels.train[:n_scored])
        return cls(
            [as_features(matrix, device) for matrix in views.matrices],
            graphs,
            slice(n_scored),
            torch.as_tensor(labelled, device=device),
            torch.as_tensor(labels.codes[labelled, None] == np.arange(labels.n_classes), device=device),
        )
