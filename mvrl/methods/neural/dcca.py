"""Deep canonical correlation analysis, and its variant with autoencoders."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mvrl.core.checks import check_number
from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.linalg.canonical import Moments, canonical_projections, oriented
from mvrl.methods.declared import lends_defaults
from mvrl.methods.deep import DeepMethod
from mvrl.nn.base import MultiViewModule
from mvrl.nn.batch import Batch
from mvrl.nn.losses import total_correlation
from mvrl.nn.perceptron import Decoder, Encoder


class DCCAModule(MultiViewModule):
    """DCCA's networks and its loss term, `correlation`, with the defaults of `mvrl.DCCA`.

    Examples
    --------
    >>> import mvrl
    >>> len(mvrl.DCCAModule(widths=[5, 8]).encoders)
    2
    """

    def __init__(
        self, widths: Sequence[int], n_components: int, hidden: int, dropout: float, ridge: float, learning_rate: float
    ) -> None:
        super().__init__((Encoder(width, hidden, n_components, 1, dropout) for width in widths), learning_rate)
        self.ridge = ridge

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        return {"correlation": -total_correlation(self(batch), self.ridge)}


@lends_defaults
class DCCA(DeepMethod, stored_as="DCCA"):
    """Deep CCA: a network a view, trained for the sum of canonical correlations, then a linear CCA.

    It maximises the sum of the singular values of `C_aa^-1/2 C_ab C_bb^-1/2`, averaged over pairs of views, where `C`
    is the covariance of the networks' outputs. It sees no label: early stopping watches the loss on rows held out.

    Andrew, Arora, Bilmes and Livescu (2013), "Deep Canonical Correlation Analysis", ICML.

    Attributes
    ----------
    projections_ : list
        The linear CCA that follows each view's network.

    Examples
    --------
    >>> import mvrl
    >>> views = mvrl.load_dataset("digits").views
    >>> model = mvrl.DCCA(n_components=4, max_epochs=2).fit(views)
    >>> [embedding.shape for embedding in model.transform(views)]
    [(1797, 4), (1797, 4)]
    """

    module = DCCAModule
    needs_labels = False

    n_components: int | None = None
    hidden: int = 128
    dropout: float = 0.3
    ridge: float = 1e-3
    patience: int | None = 10

    def _learn(self, views: Views, labels: Labels) -> None:
        super()._learn(views, labels)
        outputs = super()._embed(views)
        moments, size = Moments.of_matrices(outputs), min(output.shape[1] for output in outputs)
        # Just enough of a penalty to keep dead or duplicate units from breaking the solve.
        penalties = [1e-8 * (moments.variance(v) or 1.0) for v in range(len(outputs))]
        self.projections_ = oriented(canonical_projections(moments, size, penalties))

    def _embed(self, views: Views) -> list[np.ndarray]:
        return [projection(output) for projection, output in zip(self.projections_, super()._embed(views))]


class DCCAEModule(DCCAModule):
    """DCCAE's encoders and decoders and its loss terms, `correlation` and `reconstruction`, with its defaults.

    Examples
    --------
    >>> import mvrl
    >>> len(mvrl.DCCAEModule(widths=[5, 8]).encoders)
    2
    """

    def __init__(
        self,
        widths: Sequence[int],
        n_components: int,
        hidden: int,
        dropout: float,
        ridge: float,
        learning_rate: float,
        lambda_reconstruction: float,
    ) -> None:
        super().__init__(widths, n_components, hidden, dropout, ridge, learning_rate)
        self.decoders = nn.ModuleList(Decoder(n_components, hidden, width) for width in widths)
        self.lambda_reconstruction = lambda_reconstruction

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        embeddings = self(batch)
        errors = [decoder(*pair) for decoder, *pair in zip(self.decoders, embeddings, batch.features)]
        return {
            "correlation": -total_correlation(embeddings, self.ridge),
            "reconstruction": self.lambda_reconstruction * torch.stack(errors).mean(),
        }


@lends_defaults
class DCCAE(DCCA, stored_as="DCCAE"):
    """DCCA whose embeddings must also reconstruct their views.

    It minimises `lambda_reconstruction * error - correlation`, where the correlation is DCCA's, and the error is the
    mean over views of the squared error as a share of the view's sum of squares.

    Wang, Arora, Livescu and Bilmes (2015), "On Deep Multi-View Representation Learning", ICML.

    Parameters
    ----------
    lambda_reconstruction : float
        The weight of the error.

    Examples
    --------
    >>> import mvrl
    >>> views = mvrl.load_dataset("digits").views
    >>> model = mvrl.DCCAE(n_components=4, max_epochs=2).fit(views)
    >>> [embedding.shape for embedding in model.transform(views)]
    [(1797, 4), (1797, 4)]
    """

    module = DCCAEModule  # type: ignore[assignment]

    lambda_reconstruction: float = 10.0

    def check_settings(self) -> None:
        super().check_settings()
        check_number("lambda_reconstruction", self.lambda_reconstruction)
