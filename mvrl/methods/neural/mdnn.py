"""The multi-view discriminative neural network."""

from collections.abc import Sequence

from torch import Tensor

from mvrl.methods.declared import lends_defaults
from mvrl.methods.deep import DeepMethod
from mvrl.nn.base import MultiViewModule
from mvrl.nn.batch import Batch
from mvrl.nn.losses import DiscriminantLoss
from mvrl.nn.perceptron import Encoder


class MDNNModule(MultiViewModule):
    """MDNN's networks and its loss terms, `lda` and `correlation`, with the defaults of `mvrl.MDNN`.

    Examples
    --------
    >>> import mvrl
    >>> len(mvrl.MDNNModule(widths=[5, 8]).encoders)
    2
    """

    def __init__(
        self,
        widths: Sequence[int],
        n_components: int,
        hidden: int,
        dropout: float,
        lambda_lda: float,
        lambda_correlation: float,
        lda_ridge: float,
        ridge: float,
        learning_rate: float,
    ) -> None:
        super().__init__((Encoder(width, hidden, n_components, 2, dropout) for width in widths), learning_rate)
        self.objective = DiscriminantLoss(lambda_lda, lambda_correlation, lda_ridge, ridge)

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        return self.objective(self(batch), batch)


@lends_defaults
class MDNN(DeepMethod, stored_as="MDNN"):
    """A network with two hidden layers a view, trained to separate the classes and to correlate the views.

    It maximises `lambda_lda * sum_v Tr((S_W + lda_ridge I)^-1 S_B) + lambda_correlation * correlation`. The scatters
    within and between classes cover the labelled rows, and DCCA's correlation covers all.

    Noroozi et al. (2018), "Semi-supervised Deep Representation Learning for Multi-View Problems", IEEE Big Data;
    reimplemented from its description in Li et al. (2021).

    Examples
    --------
    >>> import mvrl
    >>> data = mvrl.load_dataset("digits")
    >>> model = mvrl.MDNN(max_epochs=20).fit([view[:300] for view in data.views], data.y[:300])
    >>> model.score([view[300:] for view in data.views], data.y[300:]) > 0.7
    True
    """

    module = MDNNModule
    watched_view = 0

    n_components: int | None = None
    hidden: int = 128
    dropout: float = 0.3
    lambda_lda: float = 1.0
    lambda_correlation: float = 10.0
    lda_ridge: float = 1e-1
    ridge: float = 1e-3
