import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from mvrl.data.splits import split_rows
from mvrl.evaluation.embedding import STRENGTHS, clustering_scores, probe_predictions


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_probe_is_the_svm_that_does_best_on_validation_at_any_spread(n_classes):
    points, y = make_blobs(600, 4, centers=n_classes, cluster_std=6, random_state=0)
    split, features = split_rows(y, 0.1, 0), scale(points)
    models = [SVC(kernel="linear", C=c).fit(features[split.train], y[split.train]) for c in STRENGTHS]
    best = max(models, key=lambda model: model.score(features[split.validation], y[split.validation]))
    np.testing.assert_array_equal(probe_predictions(points * 1e-6, split.visible(y)[0], split), best.predict(features))


def test_clustering_scores_of_a_known_case():
    scores = clustering_scores(np.repeat([[0.0], [9.0]], 4, axis=0), np.array([0, 0, 0, 1, 1, 1, 1, 0]), seed=0)
    assert scores == pytest.approx({"purity": 0.75, "nmi": 1 + 0.75 * np.log2(0.75) + 0.25 * np.log2(0.25)})
