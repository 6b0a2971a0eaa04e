"""Contrastive learning between views."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from mvrl.core.checks import check_number
from mvrl.methods.deep import DeepMethod
from mvrl.nn.base import MultiViewModule
from mvrl.nn.batch import Batch
from mvrl.nn.perceptron import Encoder

EXCLUDED = -1e9  # a logit that no softmax picks, and that stays finite when a whole row has it


class ContrastiveModule(MultiViewModule):
    def __init__(
        self, widths: Sequence[int], n_components: int, hidden: int, dropout: float, temperature: float
    ) -> None:
        super().__init__(Encoder(width, hidden, n_components, 1, dropout) for width in widths)
        self.temperature = temperature

    def encode(self, batch: Batch, view: int) -> Tensor:
        return F.normalize(super().encode(batch, view), dim=1)

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        embeddings, present = torch.stack(self(batch)), batch.present.T
        a, b = torch.triu_indices(len(present), len(present), offset=1, device=present.device)
        return {"info_nce": info_nce(embeddings[a] / self.temperature, embeddings[b], present[a] & present[b])}


def info_nce(left: Tensor, right: Tensor, paired: Tensor) -> Tensor:
    """The mean cross-entropy of finding a row's partner among the `paired` rows, in both directions.

    Parameters
    ----------
    left, right : Tensor
        Embeddings, as pairs of views by rows by components. Their inner products are the logits.
    paired : Tensor
        Pairs of views by rows: true where the row has both views.

    Examples
    --------
    >>> import mvrl, torch
    >>> alike = torch.ones(1, 2, 3)
    >>> round(mvrl.info_nce(alike, alike, torch.ones(1, 2, dtype=torch.bool)).item(), 3)  # log 2: a guess
    0.693
    """
    penalty = EXCLUDED * ~paired[:, None]
    forward = torch.baddbmm(penalty, left, right.mT).log_softmax(dim=2).diagonal(dim1=1, dim2=2)
    backward = torch.baddbmm(penalty, right, left.mT).log_softmax(dim=2).diagonal(dim1=1, dim2=2)
    return -((forward + backward) * paired).sum() / (2 * paired.sum().clamp(min=1))


class Contrastive(DeepMethod, stored_as="Contrastive"):
    """A network a view, trained so that a row's embeddings find each other among the other rows of a batch.

    It minimises InfoNCE on cosine similarities, averaged over all ordered pairs of views, and sees no label.

    Van den Oord, Li and Vinyals (2018), in the full-graph form of Tian, Krishnan and Isola (2020), "Contrastive
    Multiview Coding", ECCV; reimplemented.

    Parameters
    ----------
    n_components : int or None
        The size of each embedding. None is 32, or as many as the data allows.
    temperature : float
        Divides the similarities.

    Examples
    --------
    >>> import mvrl
    >>> views = mvrl.load_dataset("digits").views
    >>> model = mvrl.Contrastive(n_components=4, max_epochs=2).fit(views)
    >>> [embedding.shape for embedding in model.transform(views)]
    [(1797, 4), (1797, 4)]
    """

    module = ContrastiveModule
    needs_labels = False
    trains_on_incomplete = True
    shrinks_inputs = True
    default_components = 32
    min_batches = 5
    max_batch_rows = default_batch_size = 256

    n_components: int | None = None
    hidden: int = 128
    dropout: float = 0.3
    temperature: float = 0.5
    max_epochs: int = 50
    patience: int | None = 10

    def check_settings(self) -> None:
        super().check_settings()
        check_number("temperature", self.temperature, positive=True)
