"""Deep canonically correlated autoencoders."""

from typing import TYPE_CHECKING

from mvrl.core.checks import check_number
from mvrl.methods.neural.dcca import DCCA

if TYPE_CHECKING:
    from mvrl.nn.base import MultiViewModule


class DCCAE(DCCA, stored_as="DCCAE"):
    """DCCA whose embeddings must also reconstruct their views.

    It minimises `lambda_reconstruction * error - correlation`, where the correlation is DCCA's, and the error is the
    mean over views of the squared error as a share of the view's sum of squares.

    Wang, Arora, Livescu and Bilmes (2015), "On Deep Multi-View Representation Learning", ICML.

    Parameters
    ----------
    n_components : int or None
        The size of each embedding. None is 10, or as many as the data allows.
    hidden : int
        The width of each hidden layer.
    dropout : float
        The share of each layer's input that training zeroes.
    ridge : float
        Added to each embedding's variances in the correlation.
    lambda_reconstruction : float
        The weight of the error.
    learning_rate, max_epochs, patience, batch_size, scale, accelerator, random_state, task
        As in `DeepMethod`.

    Attributes
    ----------
    projections_ : list
        The linear CCA that follows each view's network.
    embeddings_, history_, architecture_, weights_, classes_, transduction_, probabilities_
        As in `DeepMethod`.

    Examples
    --------
    >>> import mvrl
    >>> views = mvrl.load_dataset("digits").views
    >>> model = mvrl.DCCAE(n_components=4, max_epochs=2).fit(views)
    >>> [embedding.shape for embedding in model.transform(views)]
    [(1797, 4), (1797, 4)]
    """

    def __init__(
        self,
        n_components: int | None = None,
        hidden: int = 128,
        dropout: float = 0.3,
        ridge: float = 1e-3,
        lambda_reconstruction: float = 10.0,
        learning_rate: float = 3e-3,
        max_epochs: int = 200,
        patience: int | None = 10,
        batch_size: int | None = None,
        scale: str = "auto",
        accelerator: str = "auto",
        random_state: int | None = 0,
        task: str = "classification",
    ) -> None:
        training = (learning_rate, max_epochs, patience, batch_size, scale, accelerator, random_state)
        super().__init__(n_components, hidden, dropout, ridge, *training, task)
        self.lambda_reconstruction = lambda_reconstruction

    def check_settings(self) -> None:
        super().check_settings()
        check_number("lambda_reconstruction", self.lambda_reconstruction)

    def _module_class(self) -> type["MultiViewModule"]:
        from mvrl.nn.modules import DCCAEModule

        return DCCAEModule

    def _module_settings(self) -> tuple[str, ...]:
        return (*super()._module_settings(), "lambda_reconstruction")
