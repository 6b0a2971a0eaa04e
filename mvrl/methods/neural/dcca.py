"""Deep canonical correlation analysis."""

from typing import TYPE_CHECKING

import numpy as np

from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.linalg.canonical import Moments, canonical_projections, oriented
from mvrl.methods.deep import DeepMethod

if TYPE_CHECKING:
    from mvrl.nn.base import MultiViewModule


class DCCA(DeepMethod, stored_as="DCCA"):
    """Deep CCA: a network a view, trained for the sum of canonical correlations, then a linear CCA.

    It maximises the sum of the singular values of `C_aa^-1/2 C_ab C_bb^-1/2`, averaged over pairs of views, where `C`
    is the covariance of the networks' outputs. It sees no label: early stopping watches the loss on rows held out.

    Andrew, Arora, Bilmes and Livescu (2013), "Deep Canonical Correlation Analysis", ICML.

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
    >>> model = mvrl.DCCA(n_components=4, max_epochs=2).fit(views)
    >>> [embedding.shape for embedding in model.transform(views)]
    [(1797, 4), (1797, 4)]
    """

    needs_labels = False

    def __init__(
        self,
        n_components: int | None = None,
        hidden: int = 128,
        dropout: float = 0.3,
        ridge: float = 1e-3,
        learning_rate: float = 3e-3,
        max_epochs: int = 200,
        patience: int | None = 10,
        batch_size: int | None = None,
        scale: str = "auto",
        accelerator: str = "auto",
        random_state: int | None = 0,
        task: str = "classification",
    ) -> None:
        self.n_components = n_components
        self.hidden = hidden
        self.dropout = dropout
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
        from mvrl.nn.modules import DCCAModule

        return DCCAModule

    def _module_settings(self) -> tuple[str, ...]:
        return ("n_components", "hidden", "dropout", "ridge")

    def _learn(self, views: Views, labels: Labels) -> None:
        super()._learn(views, labels)
        moments = Moments.of_matrices(super()._embed(views))
        # Just enough of a penalty to keep dead or duplicate units from breaking the solve.
        penalties = [1e-8 * (moments.variance(v) or 1.0) for v in range(len(views.matrices))]
        self.projections_ = oriented(canonical_projections(moments, self.architecture_["n_components"], penalties))

    def _embed(self, views: Views) -> list[np.ndarray]:
        return [projection(output) for projection, output in zip(self.projections_, super()._embed(views))]
