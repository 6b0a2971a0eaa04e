import numpy as np

from mvrl.core.cache import SharedWork
from mvrl.methods.representation import RepresentationMethod


class Private(RepresentationMethod):
    """Keeps its state under a name that does not end in an underscore."""

    needs_labels = False
    n_learned = 0

    def __init__(self, n_components=None):
        self.n_components = n_components

    def _learn(self, views, labels):
        Private.n_learned += 1
        self._net = np.array([[1.0], [-1.0]])

    def _embed(self, views):
        return [matrix @ self._net for matrix in views.matrices]


def test_a_hit_in_the_shared_cache_restores_private_attributes():
    views = list(np.random.default_rng(0).normal(size=(2, 20, 2)))
    with SharedWork(2**20).active():
        first, second = Private().fit(views), Private().fit(views)
    assert Private.n_learned == 1
    np.testing.assert_array_equal(second.transform(views), first.transform(views))
