"""A handful of markers to measure, and a linear model of them that a paper can print."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from mvrl.core.checks import InputWarning, check_count
from mvrl.core.matrices import Matrix, dense
from mvrl.core.names import counted
from mvrl.core.storable import storable
from mvrl.data.inputs import Inputs, gather_new
from mvrl.data.labels import Labels
from mvrl.data.multiview import MultiViewData, own_names, unnamed_views
from mvrl.data.views import Views, absent_view, blank_rows, presence, present_rows
from mvrl.methods.base import MultiViewMethod
from mvrl.methods.declared import declare
from mvrl.methods.reference import FittedRows
from mvrl.methods.stepwise import Candidates, ColumnScaling, Selection, marker_values
from mvrl.preprocessing.encoders import ViewEncoder
from mvrl.preprocessing.scalers import Scaler
from mvrl.tasks import task_named
from mvrl.tasks.response import Response

if TYPE_CHECKING:
    import pandas as pd


@storable("LinearModel")
@dataclass(frozen=True)
class LinearModel:
    """The task's linear head on a few standardised features. Calling it gives outputs."""

    weights: np.ndarray
    bias: np.ndarray
    response: Response

    @classmethod
    def fit(cls, features: np.ndarray, labels: Labels) -> "LinearModel":
        head = labels.task.head
        response, targets = head.targets(labels, plain=True)
        penalty = head.panel_penalty(features.shape[1], labels)
        return cls(*head.fit(features[labels.train], targets[labels.train], [penalty])[0], response)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.response(features @ self.weights + self.bias)


@declare
class MarkerPanel(MultiViewMethod, stored_as="MarkerPanel"):
    """Forward selection of a few features from all views, then linear, logistic or Cox regression on them.

    The fitted model stores and needs only its markers, and holds no row. Each marker is scaled by itself, so counts
    are not divided by their row's total. A marker that a row lacks counts as average.

    Parameters
    ----------
    n_features : int or None
        How many markers to pick. None takes the fewest, up to 20, that do about as well as any on held-out rows.
    random_state : int or None
        Seeds the inner folds, and the halves of the rows that give the stability.

    Attributes
    ----------
    panel_ : DataFrame
        A row for each marker, in the order of choice: `view`, `feature`, `stability` (how often it is picked again
        from half of the rows), and its coefficients for one standard deviation.
    scaling_ : ColumnScaling
        For each marker, whether it is taken as `log`(1 + x), and then its `mean` and `deviation`.
    model_ : LinearModel
        The `weights` and the `bias`.

    Examples
    --------
    >>> import pandas as pd
    >>> genes = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 50))).add_prefix("gene")
    >>> panel = MarkerPanel(task="regression").fit({"rna": genes}, 3 * genes["gene7"] - 2 * genes["gene21"])
    >>> panel.panel_["feature"].tolist()
    ['gene7', 'gene21']
    >>> panel.explain({"rna": genes[["gene7", "gene21"]].head(1)}).shape
    (1, 2)
    """

    dtype = np.float64  # unscaled columns that lie far from zero need all their digits
    learns_from_unlabelled = False
    min_views = 1
    ignores_other_views = True
    keeps_prototypes = False

    n_features: int | None = None
    random_state: int | None = 0
    task: str = "classification"

    def check_settings(self) -> None:
        super().check_settings()
        check_count("n_features", self.n_features, optional=True)

    @property
    def markers_(self) -> list[tuple[str, str]]:
        """Each marker's view and feature."""
        return [(self.encoders_[view].name, self.encoders_[view].features[column]) for view, column in self.places_]

    @property
    def panel_(self) -> "pd.DataFrame":
        import pandas as pd  # slow to import

        coefficients = task_named(self.task).head.coefficients(self.model_.weights, self.classes_)
        return pd.DataFrame(self.markers_, columns=["view", "feature"]).assign(
            stability=self.stability_, **coefficients
        )

    def explain(self, views: Any) -> "pd.DataFrame":
        """Each marker's part in each new row's prediction: its coefficient times its standard score.

        A row's parts add up, with `attrs["intercept"]` for that row, to its value, its risk, or for two classes the
        log odds of the second. With more classes, they add up to the logit of the class that is predicted.

        Parameters
        ----------
        views : list, dict or DataFrame
            As for `predict`.

        Returns
        -------
        DataFrame
            A row for each given row, and a column for each pair of view and feature.
        """
        import pandas as pd

        inputs, model = self.gather(views), self.model_
        features = self._features(self._prepare(inputs.data))
        explained = task_named(self.task).head.explained(features @ model.weights + model.bias)
        columns = pd.MultiIndex.from_tuples(self.markers_, names=["view", "feature"])
        parts = pd.DataFrame(features * model.weights.T[explained], inputs.ids, columns)
        parts.attrs["intercept"] = model.bias[explained].tolist()
        return parts

    def unusual(self, views: Any) -> np.ndarray:
        """Marks the rows whose markers are far out of range, and those that have none."""
        return super().unusual(views) | ~self._prepare(views).present.any(axis=1)

    def gather(self, views: Any, **others: Any) -> Inputs:
        """Views without names may be all those of fitting, though the model has forgotten some."""
        self._check_fitted()
        names = self.view_names_
        if isinstance(views, list | tuple) and len(views) == len(names) and not own_names(views):
            views = dict(zip(names, views))
        elif names == unnamed_views(len(names)) and len(named := getattr(views, "raw", views)) == len(names):
            renamed = dict(zip(names, named.values())) if isinstance(named, Mapping) else views
            views = replace(views, raw=renamed) if isinstance(views, MultiViewData) else renamed
        if isinstance(views, Mapping) and all(views.get(encoder.name, 0) is None for encoder in self.encoders_):
            n_rows, first = len(gather_new(views, views).data), self.encoders_[0]
            views = {first.name: absent_view(n_rows, len(first.origins))}
        return super().gather(views, **others)

    def _fit_scaler(self, matrix: Matrix, scale: str) -> Scaler:
        return _Unscaled(False, False, np.zeros(0), np.zeros(0), np.zeros(0), False)

    def _fit(self, views: Views, labels: Labels) -> np.ndarray:
        rng = np.random.default_rng(self.random_state)
        candidates = Candidates.of(views.matrices, self.encoders_, labels.known, rng)
        if self.n_features and self.n_features > len(candidates.places):
            raise ValueError(f"n_features={self.n_features}, but only {len(candidates.places):,} features qualify.")
        searched = labels.take(candidates.rows)
        selection = Selection.fit(candidates.table, searched, self.n_features, rng)
        self.stability_ = selection.stability(candidates.table, searched, rng)
        kept = self._forget_all_but(candidates.places[selection.chosen], views.matrices)
        self.reference_ = FittedRows.draw(kept, labels)
        values = marker_values(kept, self.places_)
        self.scaling_ = ColumnScaling.fit(values[candidates.rows])
        features = self.scaling_(values)
        self.model_ = LinearModel.fit(features, labels)
        return self.model_(features)

    def _predict(self, views: Views) -> np.ndarray:
        if n_empty := int((~views.present.any(axis=1)).sum()):
            message = f"{counted(n_empty, 'row')} had none of the markers, and got the prediction of an average row."
            warnings.warn(message, InputWarning, stacklevel=4)
        return self.model_(self._features(views))

    def _prepare(self, views: Any) -> Views:
        """Unlike a scaler, this lets a row lack every view that is kept."""
        matrices = self._matrices(views)
        return Views(matrices, presence(matrices))

    def _features(self, views: Views) -> np.ndarray:
        return self.scaling_(marker_values(views.matrices, self.places_))

    def _forget_all_but(self, places: np.ndarray, matrices: list[Matrix]) -> list[Matrix]:
        """Cut the encoders down to the columns that the markers come from, and return the matrices that they give."""
        whole, views = self.encoders_, np.unique(places[:, 0])
        self.view_names_ = [encoder.name for encoder in whole if not encoder.beside]
        self.encoders_, self.scalers_, self.places_, narrow = [], self.scalers_[: len(views)], places.copy(), []
        for number, view in enumerate(views):
            own, origins = places[:, 0] == view, np.array(whole[view].origins)
            kept = np.flatnonzero(np.isin(origins, origins[places[own, 1]]))
            self.encoders_.append(_narrowed(whole[view], kept))
            self.places_[own] = np.column_stack([np.full(own.sum(), number), kept.searchsorted(places[own, 1])])
            narrow.append(_as_measured(whole[view], matrices[view], kept))
        return narrow


@storable("Unscaled")
class _Unscaled(Scaler):
    """Leaves a view as it was measured, with its empty cells."""

    def transform(self, matrix: Matrix, present: np.ndarray) -> Matrix:
        return matrix


def _narrowed(encoder: ViewEncoder, features: np.ndarray) -> ViewEncoder:
    """The encoder of only these features. Columns without names keep their places."""
    used, numbers = set(np.array(encoder.origins)[features]), features[features < len(encoder.numbers)]
    return replace(
        encoder,
        inputs=[name for name in encoder.inputs if name in used or not encoder.knows_columns],
        numbers=[encoder.numbers[number] for number in numbers],
        categories={name: values for name, values in encoder.categories.items() if name in used},
        words={name: words for name, words in encoder.words.items() if name in used},
        idf={name: weights for name, weights in encoder.idf.items() if name in used},
        codes=[name for name in encoder.codes if name in used],
        centre=None,
        spread=None,
        raw_counts=False,
    )


def _as_measured(encoder: ViewEncoder, matrix: Matrix, features: np.ndarray) -> Matrix:
    """These features, with the numbers in their own units even where the encoder standardised them beside words."""
    narrow, numbers = matrix[:, features], features[features < len(encoder.numbers)]
    if encoder.centre is not None and encoder.spread is not None:
        measured = dense(matrix[:, numbers]) * encoder.spread[numbers] + encoder.centre[numbers]
        narrow = sp.hstack([sp.csr_array(measured), sp.csr_array(narrow[:, len(numbers) :])], format="csr")
    return blank_rows(narrow, ~present_rows(matrix))
