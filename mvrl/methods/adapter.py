"""Estimators from other libraries as methods, with our splits, scaling, tuning and tests."""

import inspect
from copy import deepcopy
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from scipy.optimize import minimize_scalar
from sklearn.base import clone
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import Tags, get_tags

from mvrl.core.checks import NotApplicable, check_choice, check_count
from mvrl.core.matrices import Matrix, blocks, dense
from mvrl.core.memory import require_memory
from mvrl.data.labels import Labels, hidden
from mvrl.data.splits import with_holdout
from mvrl.data.views import Views, is_mostly_zeros
from mvrl.methods.base import MultiViewMethod
from mvrl.methods.representation import RepresentationMethod
from mvrl.tasks import TASKS, Classification, task_named
from mvrl.tasks.response import ClassResponse

LIST_ARGUMENTS = ("views", "Xs", "X_list")  # what libraries call a list of views
MAX_DONORS, N_NEIGHBOURS = 1000, 10  # of a view that is imputed
IMPOSSIBLE = -1e6  # the decision value of a class that the estimator never saw


class Adapter(MultiViewMethod, stored_as="Adapter"):
    """An estimator with scikit-learn's interface as a method.

    A classifier, a regressor or a survival model is fitted on the training labels. A transformer is fitted on all rows,
    and the task's linear head on its embedding. Views are encoded and scaled first, and a view that a row lacks is
    imputed from its nearest neighbours. An adapter cannot `save`: pickle it with `joblib.dump`.

    Parameters
    ----------
    estimator : estimator
        It is cloned. Its hyperparameters are the adapter's under names such as `estimator__C`.
    joined : bool or None
        Whether it gets the views side by side in one matrix, or else as a list, as cca-zoo and mvlearn take them.
        None reads that from the first argument of its `fit`.
    scale : {"auto", "standard", "unit", "tfidf", "none"}
        How each view is scaled.
    random_state : int or None
        Replaces each `random_state` that the estimator leaves at None.
    task : {"classification", "regression", "survival"} or None
        None is the task that the estimator is made for, or classification for a transformer.

    Attributes
    ----------
    estimator_ : estimator
        The fitted clone.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> rng, y = np.random.default_rng(0), np.arange(60) % 2
    >>> views = [rng.normal(3.0 * y[:, None], size=(60, width)) for width in (3, 5)]
    >>> Adapter(SVC(C=10)).fit(views, y).score(views, y)
    1.0
    """

    can_save: ClassVar[bool] = False
    min_views: ClassVar[int] = 1
    dtype: ClassVar[type] = np.float64

    def __new__(cls, estimator: Any = None, *args: Any, **kwargs: Any) -> "Adapter":
        embeds = cls is Adapter and hasattr(estimator, "transform") and not _predicts(estimator)
        return super().__new__(EmbeddingAdapter if embeds else cls)

    def __init__(
        self,
        estimator: Any,
        joined: bool | None = None,
        scale: str = "auto",
        random_state: int | None = 0,
        task: str | None = None,
    ) -> None:
        self.estimator = estimator
        self.joined = joined
        self.scale = scale
        self.random_state = random_state
        self.task = task or _made_for(estimator) or Classification.name

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep and bool(_hyperparameters(self.estimator)))

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params(deep=False) | {"estimator": _unfitted_copy(self.estimator)})

    def check_settings(self) -> None:
        super().check_settings()
        check_choice("joined", self.joined, (None, True, False))
        check_count("random_state", self.random_state, minimum=0, optional=True)
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "fit"):
            raise ValueError(f"estimator must be an instance with a fit method, such as SVC(), not {self.estimator!r}.")
        if isinstance(self.estimator, MultiViewMethod):
            raise ValueError(f"{self._name} is a method already, and needs no Adapter.")
        if _predicts(self.estimator) == isinstance(self, EmbeddingAdapter):
            raise ValueError(f"{self._name} must learn to predict labels, or have a transform method for new rows.")

    def save(self, folder: str | Path) -> None:
        """Raise ValueError: a saved model holds no pickle, and nothing else can keep another library's estimator."""
        raise ValueError(f"mvrl cannot save {self._name}, which is from another library. Use joblib.dump(model, file).")

    @property
    def _name(self) -> str:
        return type(self.estimator).__name__

    @property
    def _is_joined(self) -> bool:
        return not _takes_list(self.estimator) if self.joined is None else self.joined

    def _fit(self, views: Views, labels: Labels) -> np.ndarray:
        if _made_for(self.estimator) not in (None, self.task):
            raise NotApplicable(f"{self._name} is for {_made_for(self.estimator)}, and cannot serve task={self.task}.")
        self._fit_inputs(views)
        self.n_classes_ = labels.n_classes
        self.estimator_ = self._fitted_on(views, labels)
        if labels.task.has_classes and not hasattr(self.estimator_, "predict_proba"):
            self.inverse_temperature_ = self._calibrate(views, labels)
        return self._predict(views)

    def _predict(self, views: Views) -> np.ndarray:
        task, inputs = task_named(self.task), self._inputs(views)
        if hasattr(self, "inverse_temperature_"):
            return ClassResponse()(self.inverse_temperature_ * self._decisions(self.estimator_, inputs))
        return task.estimator_outputs(self.estimator_, inputs, self.n_classes_)

    def _fitted_on(self, views: Views, labels: Labels) -> Any:
        estimator, rows, y = self._seeded(), labels.train, labels.values
        if "semi_supervised" in type(_last_step(estimator)).__module__:  # these take the unlabelled rows too
            rows, y = np.ones(len(y), bool), hidden(y, ~labels.train)
            y = y if self._is_joined else np.where(labels.train, y, np.nan)  # mvlearn has NaN for scikit-learn's -1
        estimator.fit(self._inputs(views.take(rows)), labels.task.estimator_target(y[rows]))
        return estimator

    def _seeded(self) -> Any:
        estimator, given = _unfitted_copy(self.estimator), _hyperparameters(self.estimator)
        unseeded = [name for name in given if name.rpartition("__")[2] == "random_state" and given[name] is None]
        return estimator.set_params(**dict.fromkeys(unseeded, self.random_state)) if unseeded else estimator

    def _fit_inputs(self, views: Views) -> None:
        complete = np.flatnonzero(views.complete)
        self.donors_ = views.take(np.random.default_rng(self.random_state).permutation(complete)[:MAX_DONORS])
        tags = _tags(self.estimator)
        is_sparse = any(map(sp.issparse, views.matrices)) and is_mostly_zeros(_side_by_side(views))
        self.sparse_ = bool(self._is_joined and tags and tags.input_tags.sparse and is_sparse)

    def _inputs(self, views: Views) -> Any:
        views = _imputed(views, self.donors_)
        if self.sparse_:
            return _side_by_side(views)
        require_memory(16 * views.n_rows * sum(views.widths), f"A dense table for {self._name}", "Give fewer columns.")
        matrices = [np.array(dense(matrix)) for matrix in views.matrices]  # a copy, which the estimator may change
        return np.hstack(matrices) if self._is_joined else matrices

    def _decisions(self, estimator: Any, inputs: Any) -> np.ndarray:
        """A value for each class, which is highest for the one that the estimator predicts."""
        predicted = np.ravel(estimator.predict(inputs)).astype(int)
        values, chosen = np.zeros((len(predicted), self.n_classes_)), predicted[:, None] == np.arange(self.n_classes_)
        learned = np.asarray(getattr(estimator, "classes_", np.arange(self.n_classes_)), int)
        if hasattr(estimator, "decision_function"):
            given = np.reshape(estimator.decision_function(inputs), (len(predicted), -1))
            given = np.hstack([-given, given]) / 2 if given.shape[1] == 1 else given
            if given.shape[1] == len(learned):  # and not one for each pair of classes
                values[:] = IMPOSSIBLE
                values[:, learned] = given
                return np.where(chosen, values.max(axis=1, keepdims=True) + 1e-6, values)
        return chosen.astype(float)

    def _calibrate(self, views: Views, labels: Labels) -> float:
        """Temperature scaling (Guo et al. 2017), on the validation rows or else on a fifth of the training rows."""
        split = with_holdout(labels, np.random.default_rng(self.random_state))
        if not split.validation.any() or len(np.unique(split.codes[split.train])) < 2:
            return 1.0
        estimator = self.estimator_ if labels.validation.any() else self._fitted_on(views, split)
        values = self._decisions(estimator, self._inputs(views.take(split.validation)))
        response, targets = split.response()

        def loss(log_factor: float) -> float:
            return response.loss(np.exp(log_factor) * values, targets[split.validation])[0]

        return float(np.exp(minimize_scalar(loss, bounds=(-7, 5)).x))


class EmbeddingAdapter(Adapter, RepresentationMethod, stored_as="EmbeddingAdapter"):
    """What `Adapter` returns for a transformer.

    If the transformer gives one embedding for all views, the head reads that, and a view's own embedding is that of
    the row as if it lacked the others.
    """

    trains_on_incomplete = property(lambda self: self._is_joined)
    needs_labels = property(lambda self: _needs_y(self.estimator))

    _fit = RepresentationMethod._fit  # type: ignore[assignment]
    _predict = RepresentationMethod._predict

    def _learn(self, views: Views, labels: Labels) -> None:
        self._fit_inputs(views)
        if self.needs_labels:
            self.estimator_ = self._fitted_on(views, labels)
        else:
            self.estimator_ = self._seeded()
            self.estimator_.fit(self._inputs(views))

    def _embed(self, views: Views) -> list[np.ndarray]:
        if len(embeddings := self._transformed(views)) == len(views.matrices):
            return embeddings
        return [self._transformed(_only(views, view))[0] for view in range(len(views.matrices))]

    def _head_inputs(self, views: Views, fitted: bool) -> list[np.ndarray]:
        embeddings = self._transformed(views)
        return embeddings if len(embeddings) == 1 else super()._head_inputs(views, fitted)

    def _transformed(self, views: Views) -> list[np.ndarray]:
        """An embedding for each view, or one for all."""
        result = self.estimator_.transform(self._inputs(views))
        parts = [result] if getattr(result, "ndim", None) == 2 else result
        return [np.asarray(part.toarray() if sp.issparse(part) else part, float) for part in parts]


def _only(views: Views, view: int) -> Views:
    matrices = [matrix if v == view else 0 * matrix for v, matrix in enumerate(views.matrices)]
    return Views(matrices, views.present & (np.arange(len(matrices)) == view))


def _imputed(views: Views, donors: Views) -> Views:
    """A row's missing views become the mean of those of the donors that are nearest in the views that it has."""
    if views.present.all() or not donors.n_rows:
        return views
    count, nearest = min(N_NEIGHBOURS, donors.n_rows), []
    for part in map(views.take, blocks(views.n_rows, donors.n_rows)):
        pairs = zip(part.matrices, donors.matrices, part.present.T)
        distances = sum(euclidean_distances(own, theirs, squared=True) * has[:, None] for own, theirs, has in pairs)
        nearest.append(np.argsort(distances, axis=1, kind="stable")[:, :count])
    places = np.repeat(np.arange(views.n_rows), count), np.concatenate(nearest).ravel()
    matrices = []
    for own, theirs, has in zip(views.matrices, donors.matrices, views.present.T):
        weights = sp.csr_array((np.repeat(~has, count) / count, places), shape=(views.n_rows, donors.n_rows))
        matrices.append(own + weights @ theirs)
    return Views(matrices, views.present)


def _side_by_side(views: Views) -> Matrix:
    joined = sp.hstack(list(map(sp.csr_array, views.matrices)), format="csr")
    indices = joined.indices.astype(np.int32), joined.indptr.astype(np.int32)  # libsvm and the trees take no others
    return sp.csr_array((joined.data, *indices), shape=joined.shape)


def _tags(estimator: Any) -> Tags | None:
    try:
        return get_tags(estimator)
    except (AttributeError, TypeError):  # written before scikit-learn 1.6, or no estimator of its kind
        return None


def _hyperparameters(estimator: Any) -> dict[str, Any]:
    try:
        return dict(estimator.get_params())
    except (AttributeError, TypeError):  # mvlearn's co-training keeps its arguments under other names
        return {}


def _unfitted_copy(estimator: Any) -> Any:
    return clone(estimator) if _hyperparameters(estimator) else deepcopy(estimator)


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator.steps[-1][1]) if hasattr(estimator, "steps") else estimator


def _fit_arguments(estimator: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(estimator.fit).parameters.values()) if hasattr(estimator, "fit") else []


def _takes_list(estimator: Any) -> bool:
    if hasattr(estimator, "steps"):
        return _takes_list(estimator.steps[0][1])
    return any(argument.name in LIST_ARGUMENTS for argument in _fit_arguments(estimator)[:1])


def _needs_y(estimator: Any) -> bool:
    if hasattr(estimator, "steps"):
        return any(_needs_y(step) for _, step in estimator.steps)
    required = any(each.name == "y" and each.default is each.empty for each in _fit_arguments(estimator))
    selects = hasattr(estimator, "score_func") or _made_for(getattr(estimator, "estimator", None))
    return bool(required or selects or ((tags := _tags(estimator)) and tags.target_tags.required))


def _made_for(estimator: Any) -> str | None:
    """The name of the task that an estimator, or the one that a search tunes, says it serves."""
    last = _last_step(getattr(estimator, "estimator", estimator) if hasattr(estimator, "refit") else estimator)
    kind = (tags := _tags(last)) and tags.estimator_type
    kinds = {kind, getattr(last, "_estimator_type", None), *(base.__name__ for base in type(last).__mro__)}
    return next((name for name, task in reversed(TASKS.items()) if kinds & set(task.estimator_marks)), None)


def _predicts(estimator: Any) -> bool:
    """A clusterer has `predict` too, but learns no labels."""
    return bool(_made_for(estimator)) or (hasattr(estimator, "predict") and _needs_y(_last_step(estimator)))
