"""Trusted multi-view classification."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from mvrl.core.checks import check_count
from mvrl.methods.deep import DeepMethod
from mvrl.nn.base import MultiViewModule
from mvrl.nn.batch import Batch
from mvrl.nn.perceptron import Encoder


class TMCModule(MultiViewModule):
    def __init__(
        self, widths: Sequence[int], n_classes: int, hidden: int, dropout: float, annealing: int, weight_decay: float
    ) -> None:
        super().__init__((Encoder(w, hidden, n_classes, 1, dropout) for w in widths), weight_decay=weight_decay)
        self.annealing = annealing

    def evidence(self, batch: Batch) -> Tensor:
        """Rows by opinions by classes: each view's and, last, all views' together. A missing view has none."""
        views = F.softplus(torch.stack(self(batch), dim=1)).double() * batch.present[:, :, None]
        return torch.cat([views, combine(views)[:, None]], dim=1)

    def classify(self, batch: Batch) -> Tensor:
        return self.evidence(batch)[:, -1].log1p()  # its softmax is the Dirichlet's mean

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        evidence, truth = self.evidence(batch)[batch.labelled], batch.classes[:, None]
        alpha = evidence + 1
        error = alpha.sum(dim=2).digamma() - (alpha * truth).sum(dim=2).digamma()
        misleading = divergence_from_uniform(evidence * ~truth + 1)
        weight = min(1.0, self.current_epoch / self.annealing)
        return {"cross_entropy": error.sum(dim=1).mean(), "kl": weight * misleading.sum(dim=1).mean()}


def combine(evidence: Tensor) -> Tensor:
    """Dempster's rule over axis 1. Belief over uncertainty is `evidence / classes`, and one plus that multiplies."""
    n_classes = evidence.shape[2]
    return n_classes * (evidence / n_classes).log1p().sum(dim=1).expm1()


def divergence_from_uniform(alpha: Tensor) -> Tensor:
    """`KL(Dir(alpha) || Dir(1))` along the last axis."""
    total = alpha.sum(dim=-1)
    normaliser = total.lgamma() - alpha.lgamma().sum(dim=-1) - math.lgamma(alpha.shape[-1])
    return normaliser + ((alpha - 1) * (alpha.digamma() - total.digamma()[..., None])).sum(dim=-1)


class TMC(DeepMethod, stored_as="TMC"):
    """A network a view gives evidence for each class, and Dempster's rule joins their Dirichlet opinions.

    For each opinion and the joint one, it minimises the expected cross-entropy, plus the KL divergence from the uniform
    Dirichlet of the evidence for wrong classes.

    Han, Zhang, Fu and Zhou (2021), "Trusted Multi-View Classification", ICLR; reimplemented.

    Parameters
    ----------
    annealing : int
        The epochs over which the divergence's weight rises from zero to one.

    Examples
    --------
    >>> import mvrl
    >>> data = mvrl.load_dataset("digits")
    >>> model = mvrl.TMC(max_epochs=30).fit([view[:300] for view in data.views], data.y[:300])
    >>> model.score([view[300:] for view in data.views], data.y[300:]) > 0.7
    True
    """

    module = TMCModule
    trains_on_incomplete = True
    trains_on_unlabelled = False
    shrinks_inputs = True
    min_batches = 4

    hidden: int = 128
    dropout: float = 0.3
    annealing: int = 200
    weight_decay: float = 1e-5
    learning_rate: float = 0.01

    def check_settings(self) -> None:
        super().check_settings()
        check_count("annealing", self.annealing)
