"""The multi-view discriminative neural network."""

from typing import TYPE_CHECKING

from mvrl.methods.neural.discriminant import DiscriminantMethod

if TYPE_CHECKING:
    from mvrl.nn.base import MultiViewModule


class MDNN(DiscriminantMethod, stored_as="MDNN"):
    """A network with two hidden layers a view, trained to separate the classes and to correlate the views.

    It maximises `lambda_lda * sum_v Tr((S_W + lda_ridge I)^-1 S_B) + lambda_correlation * correlation`. The scatters
    within and between classes cover the labelled rows, and DCCA's correlation covers all.

    Noroozi et al. (2018), "Semi-supervised Deep Representation Learning for Multi-View Problems", IEEE Big Data;
    reimplemented from its description in Li et al. (2021).

    Parameters
    ----------
    n_components : int or None
        The size of each embedding. None is 10, or as many as the data allows.
    hidden : int
        The width of each hidden layer.
    dropout : float
        The share of each layer's input that training zeroes.
    lambda_lda, lambda_correlation : float
        The weights of the two terms.
    lda_ridge : float
        Added to the variances within classes.
    ridge : float
        Added to each embedding's variances in the correlation.
    learning_rate, max_epochs, patience, batch_size, scale, accelerator, random_state, task
        As in `DeepMethod`.

    Attributes
    ----------
    embeddings_, history_, architecture_, weights_, classes_, transduction_, probabilities_
        As in `DeepMethod`.

    Examples
    --------
    >>> import mvrl
    >>> data = mvrl.load_dataset("digits")
    >>> model = mvrl.MDNN(max_epochs=20).fit([view[:300] for view in data.views], data.y[:300])
    >>> model.score([view[300:] for view in data.views], data.y[300:]) > 0.7
    True
    """

    def __init__(
        self,
        n_components: int | None = None,
        hidden: int = 128,
        dropout: float = 0.3,
        lambda_lda: float = 1.0,
        lambda_correlation: float = 10.0,
        lda_ridge: float = 1e-1,
        ridge: float = 1e-3,
        learning_rate: float = 3e-3,
        max_epochs: int = 200,
        patience: int | None = 20,
        batch_size: int | None = None,
        scale: str = "auto",
        accelerator: str = "auto",
        random_state: int | None = 0,
        task: str = "classification",
    ) -> None:
        self.n_components = n_components
        self.hidden = hidden
        self.dropout = dropout
        self.lambda_lda = lambda_lda
        self.lambda_correlation = lambda_correlation
        self.lda_ridge = lda_ridge
        self.ridge = ridge
        self.learning_rate = learning_rate
        self.max_epochs = max_epochs
        self.patience = patience
        self.batch_size = batch_size
        self.scale = scale
        self.accelerator = accelerator
        self.random_state = random_state
        self.task = task

    def _module_class(self) -> type["MultiViewModule"]:
        from mvrl.nn.modules import MDNNModule

        return MDNNModule
