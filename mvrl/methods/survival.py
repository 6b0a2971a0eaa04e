"""The survival curves of a model that no study has cross-validated."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from mvrl.data.labels import Labels, hidden
from mvrl.data.multiview import MultiViewData
from mvrl.data.splits import deal_folds
from mvrl.tasks.hazard import SurvivalCurves

N_FOLDS = 5
MIN_LABELS, ENOUGH_ROWS = 10, 2000


@dataclass(frozen=True)
class Uncalibrated:
    """What a model was fitted on. Calibration takes further fits, and few models need it, so it is done on demand."""

    data: MultiViewData
    labels: Labels

    def calibrate(self, model: Any) -> SurvivalCurves | None:
        """Fit copies of the model with each fold's labels hidden, and calibrate the risks that they give it."""
        truth, known = self.labels.values, self.labels.known
        if known.sum() < MIN_LABELS:
            return None
        folds = deal_folds(self.labels.codes, N_FOLDS, np.random.default_rng(0), self.labels.groups)
        folds = folds[: np.searchsorted(np.cumsum(list(map(len, folds))), ENOUGH_ROWS) + 1]
        try:
            with warnings.catch_warnings(action="ignore"):  # the model's own fit has given them
                risks = [clone(model).fit(self.data, hidden(truth, fold)).outputs_[fold] for fold in folds]
        except ValueError:  # a fold holds every event, or the only group
            return None
        task, held = self.labels.task, truth[np.concatenate(folds)]
        return task.curves(held, np.vstack(risks), truth[known], task.horizons(truth[known], None))
