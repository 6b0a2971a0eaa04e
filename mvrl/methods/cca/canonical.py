"""What the kinds of CCA that are solved directly have in common."""

import numpy as np

from mvrl.data.views import Views
from mvrl.linalg.correlations import feature_correlations, variate_correlations
from mvrl.methods.representation import RepresentationMethod


class CanonicalMethod(RepresentationMethod):
    """Gives `correlations_` and `loadings_` for the variates that a subclass's `_embed` makes."""

    needs_labels = False
    dtype = np.float64

    def _embed_fitted(self, views: Views) -> list[np.ndarray]:
        embeddings, complete = self._embed(views), views.complete
        pairs = zip(views.take(complete).matrices, embeddings)
        self.loadings_ = [feature_correlations(matrix, variates[complete]) for matrix, variates in pairs]
        self.correlations_ = variate_correlations([variates[complete] for variates in embeddings])
        return embeddings
