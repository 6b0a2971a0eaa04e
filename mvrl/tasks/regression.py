"""One number a row."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from mvrl.data.labels import UNLABELLED, Labels, is_known
from mvrl.tasks.calibration import Conformal
from mvrl.tasks.heads import RidgeHead
from mvrl.tasks.response import Response, ValueResponse
from mvrl.tasks.task import Columns, Contrast, Metric, Task, as_numbers, equal_parts, one_for_each_row

N_STRATA = 4
SKEWED = 1.0
CLEARLY_NARROWER = 0.95


def r2(truth: np.ndarray, outputs: np.ndarray) -> float:
    return float(1 - np.square(outputs[:, 0] - truth).mean() / truth.var()) if truth.var() else np.nan


def rmse(truth: np.ndarray, outputs: np.ndarray) -> float:
    return float(np.sqrt(np.square(outputs[:, 0] - truth).mean()))


def mae(truth: np.ndarray, outputs: np.ndarray) -> float:
    return float(np.abs(outputs[:, 0] - truth).mean())


class Regression(Task):
    """`y` holds numbers, with NaN for no label: -1 is a value like any other. Outputs are in the units of `y`."""

    name = "regression"
    head = RidgeHead()
    estimator_type = "regressor"
    estimator_marks = ("regressor",)
    conformal_columns = ("low", "high")
    bounds = (-np.inf, 1)
    metrics: ClassVar = {
        "r2": Metric("R²", r2),
        "rmse": Metric("RMSE", rmse, higher_is_better=False),
        "mae": Metric("mean absolute error", mae, higher_is_better=False),
    }

    noun = "value"
    metric_phrase = "an R²"
    too_wide = 0.7
    diagnostics = ("predicted",)

    def encode(self, y: Any, training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return as_numbers(one_for_each_row(y, len(training), "NaN"), "The target of a regression"), np.zeros(0, int)

    def require_learnable(self, truth: np.ndarray) -> None:
        if not len(truth):
            raise ValueError("Every value is under validation. Leave some for training.")
        if not np.ptp(truth):
            raise ValueError(
                f"The target is constant: every training value is {truth[0]:g}. There is nothing to predict."
            )

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Quarters of the values, or halves where there are too few to leave two in each."""
        strata, known = np.full(len(y), UNLABELLED), is_known(y)
        strata[known] = equal_parts(y[known], N_STRATA if known.sum() >= 2 * N_STRATA else 2)
        return strata

    def response(self, labels: Labels, may_log: bool = True) -> tuple[Response, np.ndarray]:
        """Values that are positive and skewed are learned as their logs."""
        values = labels.values[labels.known]
        log = may_log and bool(values.min() > 0) and _logs_are_more_even(labels.values[labels.train])
        return ValueResponse.fit(values, labels, log)

    def row_scores(self, truth: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """The delta method for a ratio of means: a row moves both the squared error and the variance."""
        whole = r2(truth, outputs)
        errors, deviations = np.square(outputs[:, 0] - truth), np.square(truth - truth.mean())
        return whole - (errors - (1 - whole) * deviations) / (truth.var() or np.nan)

    def row_scores_within(
        self, truth: np.ndarray, outputs: np.ndarray, strata: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """R² of the values and the predictions about their strata's means."""
        sizes, centred = np.bincount(strata)[strata], np.column_stack([truth, outputs])
        for column in centred.T:
            column -= np.bincount(strata, column)[strata] / sizes
        varies = np.bincount(strata, ~np.isclose(centred[:, 0], 0, atol=1e-9 * truth.std()))[strata] > 0
        scores = np.zeros(len(truth))
        if varies.any():
            scores[varies] = self.row_scores(centred[varies, 0], centred[varies, 1:])
        return scores, varies.astype(float)

    def contrasts(self, truth: np.ndarray, classes: Sequence[str] = ()) -> list[Contrast]:
        from scipy.stats import rankdata

        return [Contrast(rankdata(truth), "when the target is high")]

    def guess(self, truth: np.ndarray) -> np.ndarray:
        return np.full((len(truth), 1), truth.mean())

    def conformal(self, truth: np.ndarray, outputs: np.ndarray, shares: np.ndarray) -> Conformal:
        """Errors that grow with a positive value, as those of a price do, are taken as ratios."""
        values = outputs[:, 0]
        absolute = Conformal.fit(np.abs(values - truth), shares)
        if min(truth.min(), values.min()) <= 0:
            return absolute
        relative = Conformal.fit(np.abs(np.log(values / truth)), shares, relative=True)
        return (
            relative if np.median(values) * np.sinh(relative.radius) < CLEARLY_NARROWER * absolute.radius else absolute
        )

    def columns(self, outputs: np.ndarray, classes: np.ndarray, conformal: Conformal | None) -> list[Columns]:
        values = outputs[:, 0].astype(float)
        if conformal and conformal.relative:
            low, high = np.where(values > 0, values * np.exp(np.array([[-1], [1]]) * conformal.radius), np.nan)
        else:
            low, high = values + np.array([[-1], [1]]) * (conformal.radius if conformal else np.nan)
        return [{"value": values, "low": low, "high": high}, {}]

    def given_columns(self, truth: np.ndarray, classes: np.ndarray) -> Columns:
        return dict.fromkeys(("value", "low", "high"), truth)

    def describe(self, truth: np.ndarray, classes: list[str]) -> str:
        return f"{self.name}: values from {truth.min():,.7g} to {truth.max():,.7g}"

    def describe_score(self, truth: np.ndarray, outputs: np.ndarray, shares: np.ndarray) -> str:
        digits = int(np.clip(2 - np.floor(np.log10(truth.std() or 1)), 0, 12))
        error = shares @ np.abs(outputs[:, 0] - truth)
        return f"was off by {error:,.{digits}f} on average on {len(truth):,} labelled rows"

    def describe_guess(self, truth: np.ndarray, shares: np.ndarray, classes: list[str]) -> str:
        return "always answering the mean"


def _logs_are_more_even(values: np.ndarray) -> bool:
    return _skewness(values) > max(SKEWED, 2 * abs(_skewness(np.log(values))))


def _skewness(values: np.ndarray) -> float:
    return float((((values - values.mean()) / (values.std() or 1)) ** 3).mean())
