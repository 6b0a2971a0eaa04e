"""The multimodal variational autoencoder."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mvrl.core.checks import check_number
from mvrl.methods.deep import DeepMethod
from mvrl.nn.base import MultiViewModule
from mvrl.nn.batch import Batch
from mvrl.nn.perceptron import Decoder, Encoder

MAX_LOG_PRECISION = 15.0


class MVAEModule(MultiViewModule):
    def __init__(self, widths: Sequence[int], n_components: int, hidden: int, dropout: float, beta: float) -> None:
        super().__init__(Encoder(width, hidden, 2 * n_components, 1, dropout) for width in widths)
        # Rows have unit length, so a wide view's cells are small. Steps that are not would drown them.
        self.decoders = nn.ModuleList(Decoder(n_components, hidden, width, gain=4 / width**0.5) for width in widths)
        self.kl_weight = beta * len(widths) / sum(widths)  # the error is per column, so the divergence is too

    def experts(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Means and precisions, as views by rows by components. A missing view's precision is zero."""
        outputs = torch.stack([encoder(x) for encoder, x in zip(self.encoders, batch.features)])
        means, log_precisions = outputs.chunk(2, dim=2)
        return means, log_precisions.clamp(max=MAX_LOG_PRECISION).exp() * batch.present.T[:, :, None]

    def fuse(self, batch: Batch) -> Tensor:
        return product_of_experts(*self.experts(batch))[0]

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        means, precisions = self.experts(batch)
        joint, alone = product_of_experts(means, precisions), product_of_experts(means[None], precisions[None])
        mean, variance = (torch.cat([whole[None], parts]) for whole, parts in zip(joint, alone))
        samples = mean + variance.sqrt() * torch.randn_like(mean) if self.training else mean
        errors = [decoder(samples, x, has) for decoder, x, has in zip(self.decoders, batch.features, batch.present.T)]
        divergence = (mean.square() + variance - variance.log() - 1).mean(dim=1).sum() / 2
        return {"reconstruction": torch.stack(errors).sum(), "kl": self.kl_weight * divergence}


def product_of_experts(means: Tensor, precisions: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and variance of the product of Gaussians along axis 0 and a standard normal prior."""
    variance = 1 / (1 + precisions.sum(dim=0))
    return variance * (precisions * means).sum(dim=0), variance


class MVAE(DeepMethod, stored_as="MVAE"):
    """A variational autoencoder whose posterior is the product of a Gaussian expert from each view that a row has.

    It minimises `reconstruction error + beta * KL(posterior || prior)`, summed over the posterior from all views and
    that from each view alone. Each must reconstruct every view. It sees no label.

    Wu and Goodman (2018), "Multimodal Generative Models for Scalable Weakly-Supervised Learning", NeurIPS;
    reimplemented.

    Parameters
    ----------
    n_components : int or None
        The size of each embedding. None is 32, or as many as the data allows.
    beta : float
        The weight of the divergence, against the squared error summed over a view of the mean width.

    Attributes
    ----------
    joint_embedding_ : array
        The posterior mean of the fitted rows. `transform_joint` gives it for new rows.

    Examples
    --------
    >>> import mvrl
    >>> views = mvrl.load_dataset("digits").views
    >>> model = mvrl.MVAE(n_components=4, max_epochs=2).fit(views)
    >>> model.transform_joint(views).shape
    (1797, 4)
    """

    module = MVAEModule
    needs_labels = False
    trains_on_incomplete = True
    shrinks_inputs = True
    default_components = 32
    min_batches = 8

    n_components: int | None = None
    hidden: int = 64
    dropout: float = 0.1
    beta: float = 0.3
    learning_rate: float = 0.01
    max_epochs: int = 30
    patience: int | None = 10

    def check_settings(self) -> None:
        super().check_settings()
        check_number("beta", self.beta)
