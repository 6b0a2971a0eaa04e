import numpy as np
import pytest

import mvrl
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


def test_a_study_takes_a_method_without_labels_that_has_a_callable_argument(tmp_path):
    class Squashed(mvrl.CCA):
        def __init__(self, squash=np.tanh):
            super().__init__(n_components=1)
            self.squash = squash

        def _embed(self, views):
            return list(map(self.squash, super()._embed(views)))

    rng, y = np.random.default_rng(0), np.arange(40) % 2
    study = mvrl.run_study([rng.normal(4 * y[:, None], size=(40, 3)) for _ in "ab"], y, method=Squashed(), folds=2)
    assert study.model.transduction_.tolist() == y.tolist()
    with pytest.warns(UserWarning, match="saved without its model"):
        study.save(tmp_path / "out")
    assert (tmp_path / "out/predictions.csv").is_file()
    assert not (tmp_path / "out/model").exists()
