"""The outside methods that benchmarks/studies.py sets ours against. Each is tuned by three inner folds.

They get the views side by side, with each column standardised and its mean in the empty cells.
"""

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.optimize import nnls
from sklearn.base import BaseEstimator, clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from sksurv.util import Surv

N_FOLDS = 3
RIDGES = {"alpha": np.geomspace(1e-4, 1e5, 10)}
LIGHTGBM = {"n_estimators": 200, "learning_rate": 0.05, "num_leaves": 15, "colsample_bytree": 0.3, "verbose": -1}
LIGHTGBM_GRID = {"min_child_samples": [5, 20]}


class OnIndicators(BaseEstimator):
    """Classifies by a regression on the classes' indicators, as PLS-DA does."""

    def __init__(self, regression):
        self.regression = regression

    def fit(self, x, y):
        self.classes_ = np.unique(y)
        self.regression_ = clone(self.regression).fit(x, (y[:, None] == self.classes_).astype(float))
        return self

    def predict(self, x):
        return self.classes_[self.regression_.predict(x).argmax(axis=1)]

    def score(self, x, y):
        return np.mean(self.predict(x) == y)


class RidgeBlend(BaseEstimator):
    """One tuned ridge a view, with the non-negative weights that suit their held-out predictions."""

    def __init__(self, columns, folds):
        self.columns, self.folds = columns, folds

    def fit(self, x, y):
        self.mean_ = y.mean(axis=0)
        search = GridSearchCV(Ridge(), RIDGES, cv=self.folds, scoring="neg_mean_squared_error")
        self.ridges_ = [search.fit(x[:, view], y - self.mean_).best_estimator_ for view in self.columns]
        held = [
            cross_val_predict(ridge, x[:, view], y - self.mean_, cv=self.folds).ravel()
            for ridge, view in zip(self.ridges_, self.columns)
        ]
        self.weights_ = nnls(np.column_stack(held), (y - self.mean_).ravel())[0]
        return self

    def predict(self, x):
        parts = zip(self.weights_, self.ridges_, self.columns)
        return self.mean_ + sum(weight * ridge.predict(x[:, view]) for weight, ridge, view in parts)


class RidgeCox(BaseEstimator):
    """Cox regression with a ridge on some `columns`. It is solved in the span of the rows, which is exact."""

    def __init__(self, columns=slice(None), alpha=1.0):
        self.columns, self.alpha = columns, alpha

    def fit(self, x, y):
        self.axes_ = np.linalg.svd(x[:, self.columns], full_matrices=False)[2].T
        self.cox_ = CoxPHSurvivalAnalysis(self.alpha).fit(x[:, self.columns] @ self.axes_, y)
        return self

    def predict(self, x):
        return self.cox_.predict(x[:, self.columns] @ self.axes_)

    def score(self, x, y):
        return self.cox_.score(x[:, self.columns] @ self.axes_, y)


def classifiers(columns, folds, seed):
    lasso = OneVsRestClassifier(LogisticRegression(l1_ratio=1, solver="liblinear", random_state=seed))
    return {
        "ridge": (LogisticRegression(max_iter=300), {"C": np.geomspace(1e-3, 10, 5)}),
        "lasso": (lasso, {"estimator__C": np.geomspace(0.03, 30, 7)}),
        "PLS": (OnIndicators(PLSRegression(scale=False)), {"regression__n_components": [2, 3, 5, 10]}),
        "random forest": (RandomForestClassifier(150, random_state=seed), {"max_features": ["sqrt", 0.1]}),
        "LightGBM": (LGBMClassifier(**LIGHTGBM, n_jobs=1, random_state=seed), LIGHTGBM_GRID),
        "blend of ridges": (OnIndicators(RidgeBlend(list(columns.values()), folds)), None),
    }


def regressors(columns, folds, seed):
    return {
        "ridge": (Ridge(), RIDGES),
        "lasso": (LassoCV(alphas=20, cv=folds, tol=1e-3), None),
        "PLS": (PLSRegression(scale=False), {"n_components": [1, 2, 3, 5, 10, 15]}),
        "random forest": (RandomForestRegressor(150, random_state=seed), {"max_features": ["sqrt", 0.1]}),
        "LightGBM": (LGBMRegressor(**LIGHTGBM, n_jobs=1, random_state=seed), LIGHTGBM_GRID),
        "blend of ridges": (RidgeBlend(list(columns.values()), folds), None),
    }


def survival_models(columns, folds, seed):
    penalties = [[alpha] for alpha in np.geomspace(0.3, 0.02, 6)]
    forest = RandomSurvivalForest(100, low_memory=True, random_state=seed)
    return {
        "ridge": (RidgeCox(), {"alpha": np.geomspace(10, 1e4, 4)}),
        "lasso": (CoxnetSurvivalAnalysis(l1_ratio=0.9, tol=1e-5), {"alphas": penalties}),
        "random forest": (forest, {"min_samples_leaf": [5, 15]}),
        "clinical view": (RidgeCox(columns["clinical"]), {"alpha": [0.1, 10, 100]}),
    }


PEERS = {"classification": classifiers, "regression": regressors, "survival": survival_models}


def predictions(views, y, groups, train, task, seed):
    """Each peer's name, and its class, value or risk for every row, from the labels of the `train` rows."""
    x = np.nan_to_num(StandardScaler().fit_transform(np.hstack(list(views.values())).astype(float)))
    ends = np.cumsum([view.shape[1] for view in views.values()])
    columns = {name: slice(end - view.shape[1], end) for (name, view), end in zip(views.items(), ends)}
    splitter = (KFold if groups is None else GroupKFold)(N_FOLDS, shuffle=True, random_state=seed)
    folds = list(splitter.split(train, groups=None if groups is None else groups[train]))
    target = Surv.from_arrays(y[train, 1] == 1, y[train, 0]) if task == "survival" else y[train]
    for name, (model, grid) in PEERS[task](columns, folds, seed).items():
        tuned = GridSearchCV(model, grid, cv=folds) if grid else model
        yield name, np.ravel(tuned.fit(x[train], target).predict(x))
