"""The estimator contract that every method keeps."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import ClassifierTags, RegressorTags, Tags

from mvrl.core.checks import NotApplicable, check_choice, check_count
from mvrl.core.matrices import Matrix
from mvrl.core.storable import storable
from mvrl.data.inputs import Inputs, gather, gather_new, is_one_frame
from mvrl.data.labels import Labels, is_known
from mvrl.data.multiview import MultiViewData
from mvrl.data.views import Views
from mvrl.methods.persistence import save
from mvrl.methods.reference import FittedRows, Reference
from mvrl.preprocessing.graphs import EdgeEncoder
from mvrl.preprocessing.outliers import WinsorisingScaler, warn_of_outliers
from mvrl.preprocessing.preprocessor import Preprocessor
from mvrl.preprocessing.scalers import SCALES, Scaler
from mvrl.tasks import TASKS, task_named
from mvrl.tasks.calibration import Conformal, SurvivalCurves, Uncalibrated

DEFAULT_COMPONENTS = 10


class MultiViewMethod(BaseEstimator):
    """Joins, encodes and scales what users pass, so that a subclass writes `_fit` and `_predict` only.

    Both return *outputs*: a row for each example, with the probability of each class, or one value or risk.

    Other Parameters
    ----------------
    scale : {"auto", "standard", "unit", "tfidf", "none"}
        How each view is scaled.
    random_state : int or None
        Seeds every random choice, such as the inner folds.
    task : {"classification", "regression", "survival"}
        What `y` holds.

    Attributes
    ----------
    transduction_ : ndarray
        The predicted class, value or risk of every fitted row.
    probabilities_ : ndarray
        For classes, every fitted row's probability of each of `classes_`.
    classes_ : ndarray
        The classes as they were given. It is empty in other tasks, and without labels.
    ids_ : ndarray or None
        The ids of the fitted rows in their order, if frames had any.
    preprocessor_ : Preprocessor
        What turns raw views into the method's matrices. It is made of `encoders_`, which hold each view's name,
        columns, categories and words, and of `scalers_`.
    schema_ : dict or None
        How the fitted files were read, for `mvrl predict`.
    """

    needs_labels: ClassVar[bool] = True
    needs_classes: ClassVar[bool] = False
    learns_from_unlabelled: ClassVar[bool] = True  # beyond its scaling
    can_save: ClassVar[bool] = True
    min_views: ClassVar[int] = 2
    dtype: ClassVar[type] = np.float32
    winsorise: ClassVar[bool] = False  # clip each dense column before scaling, so that no outlier flattens it
    ignores_other_views: ClassVar[bool] = False  # new rows may bring views that were not fitted
    # What a saved model holds. `by_row` adds to the bases' attributes with an entry for each fitted row, which are not
    # saved. A method that `keeps_rows` to compare new ones with puts them in `Views.anonymous_order` as it is fitted.
    by_row: ClassVar[Collection[str]] = ("ids_", "outputs_", "transduction_")
    keeps_rows: bool = False
    keeps_prototypes: ClassVar[bool] = True  # means of a few similar rows, from which `unusual` measures distances
    # What a trial's key needs to know: raise `revision` when results change, and list a new hyperparameter whose
    # default leaves them as they were.
    revision: ClassVar[int] = 1
    added_settings: ClassVar[Collection[str]] = ("task",)

    scale: str = "auto"
    task: str = "classification"
    ids_: np.ndarray | None
    schema_: Any = None
    conformal_: Conformal | None = None  # set by a study, from its held-out rows
    curves_: Uncalibrated | SurvivalCurves | None = None
    reference_: FittedRows | Reference | None = None  # None in a model of format 1

    def __init_subclass__(cls, stored_as: str | None = None, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        storable(stored_as)(cls) if stored_as else storable(cls)

    def fit(self, views: Any, y: Any = None, validation: Any = None, groups: Any = None) -> Self:
        """Learn from all rows, labelled or not.

        Parameters
        ----------
        views : list, dict, DataFrame, AnnData, MuData or MultiViewData
            An array, a sparse matrix, a frame, a `GraphView` or an AnnData for each view, or one frame with (view,
            feature) columns. A row of NaN lacks that view. Frames may hold categories and text, and are joined on an
            index of ids. A `MultiViewData` brings its own labels and groups, unless others are given.
        y : array-like, optional
            Classes, with -1, None or NaN for no label; numbers; or rows of (time, event), as `task` says. With an
            AnnData or a MuData, it and `groups` may name columns of `obs`.
        validation : array-like of bool, optional
            Rows whose labels steer choices and stay out of the training loss.
        groups : array-like, optional
            Each row's patient, site or other group. No inner split puts a group on both sides.
        """
        self.check_settings()
        task, name = task_named(self.task), type(self).__name__
        if self.needs_classes and not task.has_classes:
            raise NotApplicable(f"{name} needs classes, so it cannot serve task={self.task}.")
        inputs = gather(views, y=y, validation=validation, groups=groups)
        labels, classes = self._labels(inputs, use_own=isinstance(views, MultiViewData) and y is None)
        data = self._fit_data(replace(inputs.data, groups=labels.groups), labels)
        preprocessor, matrices = Preprocessor.fit_encode(data, self.scale, self.dtype, self._fit_scaler)
        if len(matrices) < self.min_views:
            raise NotApplicable(f"{name} needs at least {self.min_views} views, not {len(matrices)}.")
        for attribute in self._learned():
            delattr(self, attribute)
        self.encoders_, self.scalers_ = preprocessor.encoders, preprocessor.scalers
        self.ids_, self.schema_ = inputs.ids, data.schema
        self.reference_ = FittedRows.draw(matrices, labels)
        self.curves_ = Uncalibrated(data, labels) if task.has_times and labels.known.any() else None
        warn_of_outliers(self.encoders_, self.scalers_, matrices, self.ids_)
        scaled = preprocessor.scale(matrices)
        del inputs, data, matrices
        if (outputs := self._fit(scaled, labels)) is not None:
            self.outputs_ = outputs
            self.transduction_ = task.predictions(outputs, classes)
        self.has_labels_ = outputs is not None
        self.classes_ = classes  # set last: it marks the model as fitted
        return self

    @property
    def preprocessor_(self) -> Preprocessor:
        self._check_fitted()
        return Preprocessor(self.encoders_, self.scalers_, self.dtype)

    @property
    def probabilities_(self) -> np.ndarray:
        if not len(self.classes_):
            raise AttributeError("Only a model that was fitted on classes has probabilities_.")
        return self.outputs_

    def outputs(self, views: Any) -> np.ndarray:
        """For new rows, the probability of each class, or one column of values or risks."""
        prepared = self._prepare(views)
        if not self.has_labels_:
            raise ValueError("This model was fitted without labels. Fit it with y to predict.")
        return self._predict(prepared)

    def predict(self, views: Any) -> np.ndarray:
        """The class, value or risk of new rows, from the views that each has. None stands for a view that all lack."""
        outputs = self.outputs(views)
        return task_named(self.task).predictions(outputs, self.classes_)

    def predict_proba(self, views: Any) -> np.ndarray:
        """The probability of each of `classes_` for new rows."""
        if not task_named(self.task).has_classes:
            raise ValueError(f"With task={self.task} there are no probabilities. Call predict.")
        return self.outputs(views)

    def predict_survival(self, views: Any, times: Any) -> np.ndarray:
        """The probability that a new row's event has not happened by each of `times`, as rows x times.

        It is calibrated on held-out risks. Unless a study has done that, the first call cross-validates the method.
        """
        if not task_named(self.task).has_times:
            raise ValueError(f"predict_survival needs task=survival, and this model has task={self.task}.")
        risks = self.outputs(views)[:, 0]
        if not (curves := self.survival_curves()):
            raise ValueError(
                "This model has no survival curves: it had too few labels to cross-validate, or was saved without "
                "them. Fit it again. predict still gives its risks."
            )
        return curves(risks, times)

    def score(self, views: Any, y: Any = None) -> float:
        """The accuracy, R² or concordance on those new rows that have a label. A `MultiViewData` brings its own."""
        task, inputs = task_named(self.task), self.gather(views, y=y)
        data, y = inputs.data, inputs.data.y if y is None else inputs.others["y"]
        is_numbered = np.asarray(y).dtype.kind in "iu" and self.classes_.dtype.kind not in "iufb"
        if data.classes and (is_numbered or (y is data.y and data.class_values is not None)):
            y = np.array([*data.class_labels.tolist(), None], object)[y]
        truth, outputs = task.paired(y, self.outputs(data), self.classes_)
        if not (known := is_known(truth)).any():
            raise ValueError("None of these rows has a label, so there is nothing to score.")
        return task.metrics[task.metric].compute(truth[known], outputs[known])

    def unusual(self, views: Any) -> np.ndarray:
        """Marks the rows that are unlike what the model was fitted on, or that lie where no labelled row does."""
        matrices = self._matrices(views)
        if not (reference := self.reference()):
            raise ValueError("This model was saved with no record of its fitted rows. Fit it again.")
        return reference.unusual(matrices)

    def seen(self, views: Any) -> np.ndarray:
        """Marks the rows that the model was fitted on, told by their values. Scores on them are too high."""
        data, reference = self.gather(views).data, self.reference()
        if reference and reference.fitted:
            return reference.fitted.contains(self.preprocessor_.encode(data))
        ids = [] if (kept := getattr(self, "ids_", None)) is None else kept.astype(str).tolist()  # as in format 2
        are_row_numbers = set(ids) <= set(map(str, range(len(ids) + 1)))
        return np.isin(data.ids, [] if are_row_numbers else ids)

    def privacy_note(self) -> str:
        """What the saved model holds of single rows, if anything."""
        kept = "holds fitted rows, or their coordinates and targets, since its method compares new rows with them"
        if any(isinstance(encoder, EdgeEncoder) for encoder in self.preprocessor_.encoders):
            held = "keeps the ids of its graph's nodes, so that new rows can bring edges to them"
            held += f". Beside those ids it {kept}" * self.keeps_rows
        else:
            held = f"{kept}. They have no ids and are shuffled" * self.keeps_rows
        return held and f"The saved model {held}. Share it only with people who may see the data."

    def gather(self, views: Any, **others: Any) -> Inputs:
        """New rows as one data set under the fitted views' names, with `others`, such as `y`, in the rows' order."""
        given = self.preprocessor_.inputs
        derived = [encoder.name for encoder in self.encoders_ if encoder.name not in given]
        return gather_new(views, given, derived, self.ignores_other_views, **others)

    def reference(self) -> Reference | None:
        """The record of the fitted rows. It is made on first use, and holds no row as it was given."""
        if isinstance(self.reference_, FittedRows):
            self.reference_ = Reference.fit(self.reference_, self.keeps_prototypes)
        return self.reference_

    def survival_curves(self) -> SurvivalCurves | None:
        """What turns a survival model's risks into probabilities. It is made on first use, and holds no row."""
        if isinstance(self.curves_, Uncalibrated):
            self.curves_ = self.curves_.calibrate(self)
        return self.curves_

    def save(self, folder: str | Path) -> None:
        """Write the fitted model atomically, without its rows' ids, predictions or embeddings. `mvrl.load` opens it."""
        self._check_fitted()
        self.reference()
        self.survival_curves()
        saved = object.__new__(type(self))
        saved.__dict__.update(self._saved_state())
        save(saved, folder)

    def check_settings(self) -> None:
        """Raise ValueError for a hyperparameter that is wrong whatever the data. Subclasses add their own."""
        check_choice("scale", self.scale, SCALES)
        check_choice("task", self.task, TASKS)
        if not isinstance(seed := vars(self).get("random_state"), np.random.RandomState):
            check_count("random_state", seed, minimum=0, optional=True)

    def unused_settings(self) -> set[str]:
        """Names in `get_params` that cannot change the result, given the others. A sweep does not repeat over them."""
        return set()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = task_named(self.task).estimator_type
        tags.classifier_tags, tags.regressor_tags = ClassifierTags(), RegressorTags()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def _fit(self, views: Views, labels: Labels) -> np.ndarray | None:
        """Learn, and return the outputs of every row, or None if there are no labels."""
        raise NotImplementedError

    def _predict(self, views: Views) -> np.ndarray:
        """The outputs of new rows."""
        raise NotImplementedError

    def _fit_data(self, data: MultiViewData, labels: Labels) -> MultiViewData:
        """The views and columns to fit on, and so to ask of new rows. By default, all."""
        return data

    def _fit_scaler(self, matrix: Matrix, scale: str) -> Scaler:
        return (WinsorisingScaler if self.winsorise else Scaler).fit(matrix, scale)

    def _labels(self, inputs: Inputs, use_own: bool) -> tuple[Labels, np.ndarray]:
        """The checked labels, and what to predict for each class. `use_own` takes those that the data set holds."""
        data, given, name = inputs.data, inputs.others, type(self).__name__
        use_own = use_own and bool(data.labelled.any())
        if use_own and data.task != self.task:
            raise ValueError(f"The data's labels are for {data.task}. Give {name} task={data.task!r}.")
        groups = data.groups if given["groups"] is None else given["groups"]
        labels = task_named(self.task).labels(data.y if use_own else given["y"], given["validation"], len(data), groups)
        if self.needs_labels and not labels.known.any():
            raise NotApplicable(f"{name} needs labels for some rows. CCA, KCCA and DCCA need none.")
        if not (use_own and data.classes):
            return labels, labels.classes
        return labels, data.class_labels[labels.classes]

    def _saved_state(self) -> dict[str, Any]:
        by_row = {name for base in type(self).__mro__ for name in vars(base).get("by_row", ())}
        return {name: value for name, value in vars(self).items() if name not in by_row}

    def _learned(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit first.")

    def _prepare(self, views: Any) -> Views:
        return self.preprocessor_.scale(self._matrices(views))

    def _matrices(self, views: Any) -> list[Matrix]:
        return self.preprocessor_.encode(self.gather(views).data)


class EmbeddingMethod(MultiViewMethod):
    """A method that also embeds each view: `_fit` sets `embeddings_`, and `_embed` serves new rows.

    Other Parameters
    ----------------
    n_components : int or None
        The size of each embedding. None is 10, or as many as the data allows.

    Attributes
    ----------
    embeddings_ : list of ndarray
        Each view's embedding of the fitted rows, NaN where a row lacks the view.
    """

    by_row: ClassVar[Collection[str]] = ("embeddings_",)

    n_components: int | None = None
    embeddings_: list[np.ndarray]

    def fit_transform(self, views: Any, y: Any = None, validation: Any = None, groups: Any = None) -> Any:
        """Fit, and return the fitted rows' embeddings in the form that `transform` does."""
        self.fit(views, y, validation, groups)
        return self._shaped_like(views, [embedding.copy() for embedding in self.embeddings_])

    def transform(self, views: Any) -> Any:
        """A list with each view's embedding of new rows, NaN where a row lacks the view.

        One frame with (view, feature) columns gives one with (view, component) columns, as a `Pipeline` needs.
        """
        prepared = self._prepare(views)
        return self._shaped_like(views, blank_missing(self._embed(prepared), prepared))

    def _embed(self, views: Views) -> list[np.ndarray]:
        raise NotImplementedError

    def _components(self, limit: int, default: int = DEFAULT_COMPONENTS) -> int:
        """The embedding's size, where the data allows at most `limit`."""
        if limit < 1:
            raise NotApplicable("A view is the same in every row, so nothing correlates with it. Leave it out.")
        if self.n_components is not None and self.n_components > limit:
            raise ValueError(
                f"n_components={self.n_components} is more than this data allows. Set it to {limit} or less."
            )
        return self.n_components or min(default, limit)

    def _shaped_like(self, views: Any, embeddings: list[np.ndarray]) -> Any:
        if not is_one_frame(views):
            return embeddings
        import pandas as pd

        frames = [pd.DataFrame(embedding, index=views.index) for embedding in embeddings]
        return pd.concat({encoder.name: frame for encoder, frame in zip(self.encoders_, frames)}, axis=1)


def blank_missing(embeddings: list[np.ndarray], views: Views) -> list[np.ndarray]:
    return [np.where(present[:, None], embedding, np.nan) for embedding, present in zip(embeddings, views.present.T)]
