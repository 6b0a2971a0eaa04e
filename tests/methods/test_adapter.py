import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from cca_zoo.linear import CCA, MCCA
from sklearn.base import BaseEstimator, clone
from sklearn.cluster import DBSCAN
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.svm import FastSurvivalSVM

import mvrl
from mvrl import Adapter
from mvrl.core.checks import NotApplicable

RNG = np.random.default_rng(0)
LATENT = RNG.normal(size=(150, 2))
VIEWS = [LATENT @ RNG.normal(size=(2, width)) + 0.3 * RNG.normal(size=(150, width)) for width in (4, 6)]
JOINED = np.hstack([(view - view.mean(axis=0)) / view.std(axis=0) for view in VIEWS])
CLASSES = np.digitize(LATENT[:, 0], [-0.5, 0.5])
LABELLED = np.arange(150) < 80
Y = np.where(LABELLED, CLASSES, -1)
TIMES = np.c_[np.exp(-LATENT[:, 0] + 0.3 * RNG.normal(size=150)), RNG.random(150) < 0.8]


@pytest.mark.parametrize("estimator", [SVC(C=3), SVC(decision_function_shape="ovo"), LogisticRegression()], ids=repr)
def test_a_classifier_predicts_what_it_does_on_the_standardised_views_side_by_side(estimator):
    validation = (np.arange(150) % 5 == 0) & LABELLED
    model, train = Adapter(estimator).fit(VIEWS, Y, validation), LABELLED & ~validation
    np.testing.assert_array_equal(model.predict(VIEWS), clone(estimator).fit(JOINED[train], Y[train]).predict(JOINED))
    assert not hasattr(estimator, "classes_")
    assert not hasattr(model, "transform")


def test_decision_values_become_probabilities_that_are_modest_on_noise():
    signal, noise = (Adapter(SVC()).fit(VIEWS, y) for y in (Y, np.where(LABELLED, RNG.permutation(CLASSES), -1)))
    assert signal.probabilities_[~LABELLED].max(axis=1).mean() > 0.75
    assert noise.probabilities_[~LABELLED].max(axis=1).mean() < 0.55


def test_a_regressor_brings_its_task_and_refuses_another():
    model = Adapter(Ridge()).fit(VIEWS, LATENT[:, 0])
    np.testing.assert_allclose(model.predict(VIEWS), Ridge().fit(JOINED, LATENT[:, 0]).predict(JOINED), atol=1e-9)
    with pytest.raises(NotApplicable, match="Ridge is for regression"):
        Adapter(Ridge(), task="classification").fit(VIEWS, Y)


@pytest.mark.parametrize("estimator", [CoxPHSurvivalAnalysis(1), FastSurvivalSVM(rank_ratio=0)], ids=["risk", "time"])
def test_a_survival_model_gives_risks_whichever_way_it_predicts(estimator):
    assert Adapter(make_pipeline(PCA(2), estimator)).fit(VIEWS, TIMES).score(VIEWS, TIMES) > 0.85


def test_cca_zoo_gets_a_list_of_views_and_finds_what_our_cca_does():
    theirs, ours = Adapter(CCA(n_components=2)).fit(VIEWS), mvrl.CCA(n_components=2, ridge=0).fit(VIEWS)
    for found, expected in zip(theirs.transform(VIEWS), ours.transform(VIEWS), strict=True):
        assert np.abs(np.corrcoef(found.T, expected.T).diagonal(2)).min() > 0.999
    assert Adapter(MCCA(n_components=2), task="regression").fit(VIEWS, LATENT[:, 0]).score(VIEWS, LATENT[:, 0]) > 0.9


@pytest.mark.parametrize("estimator", [SVC(), RandomForestClassifier(20), PCA(4), MCCA(n_components=2)], ids=repr)
def test_an_adapter_keeps_the_contract(estimator):
    mvrl.check_method(Adapter(estimator))


def test_a_transformer_that_needs_labels_gets_the_training_ones():
    model = Adapter(SelectKBest(k=3)).fit(VIEWS, Y)
    np.testing.assert_allclose(model.estimator_.scores_, SelectKBest().fit(JOINED[:80], Y[:80]).scores_)


def test_semi_supervised_estimators_get_every_row_in_their_own_convention():
    class CoTraining(BaseEstimator):
        __module__ = "mvlearn.semi_supervised"

        def fit(self, Xs, y):
            self.seen_ = [len(view) for view in Xs], int(np.isnan(y).sum())

        def predict(self, Xs):
            return np.zeros(len(Xs[0]))

    assert Adapter(CoTraining()).fit(VIEWS, Y).estimator_.seen_ == ([150, 150], 70)
    assert len(Adapter(LabelSpreading()).fit(VIEWS, Y).estimator_.transduction_) == 150


def test_sparse_views_stay_sparse_for_an_estimator_that_takes_them():
    words = [sp.random_array((150, 300), density=0.02, rng=seed, format="csr") for seed in (0, 1)]
    assert sp.issparse(Adapter(SVC()).fit(words, Y).estimator_.support_vectors_)
    assert np.isfinite(Adapter(GaussianNB()).fit(words, Y).probabilities_).all()


def test_it_is_tuned_through_its_estimator_and_pickles_but_does_not_save(tmp_path):
    model = clone(Adapter(PCA())).set_params(estimator__n_components=2).fit(VIEWS, Y)
    assert [embedding.shape for embedding in model.transform(VIEWS)] == [(150, 2), (150, 2)]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(VIEWS), model.predict(VIEWS))
    with pytest.raises(ValueError, match=r"joblib\.dump"):
        model.save(tmp_path / "model")


@pytest.mark.parametrize(("estimator", "cause"), [(SVC, "an instance"), (DBSCAN(), "transform"), (mvrl.CCA(), "is a")])
def test_what_cannot_be_adapted_is_refused(estimator, cause):
    with pytest.raises(ValueError, match=cause):
        Adapter(estimator).fit(VIEWS, Y)
