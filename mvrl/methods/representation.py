"""The base of methods that learn embeddings first and classify them afterwards."""

import warnings
from typing import Any, ClassVar

import numpy as np

from mvrl.core.cache import shared
from mvrl.core.checks import NotApplicable, check_count
from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.methods.base import EmbeddingMethod, blank_missing
from mvrl.methods.classifier import FusedClassifier

MIN_ROWS = 3


class IncompleteRowsWarning(UserWarning):
    """Rows that lack a view were left out of training. They are still embedded and predicted."""


class RepresentationMethod(EmbeddingMethod):
    """A subclass writes `_learn` and `_embed`. Given labels, a linear classifier is fitted on all views' embeddings.

    Without `needs_labels`, `_learn` sees no label, so the trials of a sweep share its result.
    """

    trains_on_incomplete: ClassVar[bool] = False

    def check_settings(self) -> None:
        super().check_settings()
        check_count("n_components", self.n_components, optional=True)

    def _learn(self, views: Views, labels: Labels) -> None:
        raise NotImplementedError

    def _embed_fitted(self, views: Views) -> list[np.ndarray]:
        return self._embed(views)

    def _fit(self, views: Views, labels: Labels) -> np.ndarray | None:
        self._represent(views, labels)
        return self._fit_head(views, labels) if labels.known.any() else None

    def _represent(self, views: Views, labels: Labels) -> None:
        usable = self._usable_rows(views)

        settings = self.get_params(deep=False)
        untouched = {*settings, *self._learned()}

        def learn(visible: Labels) -> dict[str, Any]:
            self._learn(views.take(usable), visible.take(usable))
            self.embeddings_ = blank_missing(self._embed_fitted(views), views)
            return {name: value for name, value in vars(self).items() if name not in untouched}

        if self.needs_labels:
            learn(labels)
        else:
            inputs = (type(self).__module__, type(self).__name__, settings, views, labels.groups)
            self.__dict__.update(shared(inputs, lambda: learn(Labels.none(views.n_rows, labels.groups))))

    def _fit_head(self, views: Views, labels: Labels) -> np.ndarray:
        inputs = self._head_inputs(views, fitted=True)
        self.classifier_ = FusedClassifier.fit(inputs, labels)
        return self.classifier_.predict_proba(inputs)

    def _predict(self, views: Views) -> np.ndarray:
        return self.classifier_.predict_proba(self._head_inputs(views, fitted=False))

    def _head_inputs(self, views: Views, fitted: bool) -> list[np.ndarray]:
        return self.embeddings_ if fitted else blank_missing(self._embed(views), views)

    def _usable_rows(self, views: Views) -> np.ndarray:
        name = type(self).__name__
        usable = views.complete | self.trains_on_incomplete
        if usable.sum() < MIN_ROWS:
            raise NotApplicable(
                f"{name} needs at least {MIN_ROWS} complete rows to train on, and there are {usable.sum()}. "
                "MvDGAT and AdaptiveFusion train on rows that lack a view."
            )
        if not usable.all():
            message = f"{name} trains on the {usable.sum()} complete rows only: {(~usable).sum()} rows lack a view."
            warnings.warn(message, IncompleteRowsWarning, stacklevel=4)
        return usable
