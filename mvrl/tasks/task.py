"""What every task provides: its target, metrics, head and wording."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mvrl.data.labels import Labels, group_numbers, is_known, require_whole_groups
from mvrl.data.views import refuse_times
from mvrl.tasks.calibration import Conformal, SurvivalCurves
from mvrl.tasks.heads import LinearHead
from mvrl.tasks.response import Response

Columns = dict[str, np.ndarray]


class Metric(NamedTuple):
    """`compute` takes the truth and the outputs of the same rows. It gives NaN where they cannot show the metric."""

    title: str
    compute: Callable[[np.ndarray, np.ndarray], float]
    higher_is_better: bool = True


class Contrast(NamedTuple):
    """One side of a target that a feature may follow: a score a row, and the words for rows that score high or low."""

    scores: np.ndarray
    high: str
    low: str | None = None


class Task:
    """A kind of target: its checks, its metrics, how a model fits it, and how a study speaks of it.

    A model's *outputs* have a row for each example: the probability of each class, or one column of values or risks.
    The *truth* is a data set's `y`: class numbers, numbers, or rows of time and event.
    """

    name: ClassVar[str]
    metrics: ClassVar[dict[str, Metric]]  # the first leads every table and decides every verdict
    head: ClassVar[LinearHead]
    n_target_columns: ClassVar[int] = 1  # in a table of labels
    conformal_columns: ClassVar[tuple[str, ...]] = ()
    has_classes: ClassVar[bool] = False  # for what serves classes alone, such as `predict_proba`
    has_times: ClassVar[bool] = False  # the same for `predict_survival`
    scores_are_hits: ClassVar[bool] = False  # whether `row_scores` are 0 or 1, so that their mean gives their variance
    bounds: ClassVar[tuple[float, float]] = (0, 1)  # of the first metric
    estimator_type: ClassVar[str | None] = None  # for scikit-learn
    estimator_marks: ClassVar[tuple[str, ...]]  # types and base classes of outside estimators that serve this task

    noun: ClassVar[str]  # what is predicted for a row
    metric_phrase: ClassVar[str]  # the first metric with its article
    too_wide: ClassVar[float]  # an interval of the first metric that is wider than this tells nothing
    labels_needed: ClassVar[str] = ""  # what cross-validation needs beyond a number of labels
    diagnostics: ClassVar[tuple[str, ...]]  # figures and tables of held-out predictions by name, the chief one first
    diagnostics_in_words: ClassVar[str] = ""  # how those are made, for a methods paragraph

    @property
    def metric(self) -> str:
        """The name of the first metric."""
        return next(iter(self.metrics))

    def labels(self, y: Any, validation: Any, n_rows: int, groups: Any = None) -> Labels:
        """Check and encode what a user passes to `fit`."""
        validation = np.zeros(n_rows, bool) if validation is None else np.asarray(validation)
        if validation.dtype != bool or validation.shape != (n_rows,):
            raise ValueError(f"validation must be a boolean mask with one entry for each of the {n_rows} rows.")
        numbers = None if groups is None else group_numbers(groups, n_rows)
        if y is None:
            return Labels.none(n_rows, numbers)
        values, classes = self.encode(y, ~validation)
        if not (known := is_known(values)).any():
            return Labels.none(n_rows, numbers)
        self.require_learnable(values[known & ~validation])
        if groups is not None:
            require_whole_groups(groups, known & ~validation, known & validation)
        return Labels(self.strata(values), validation & known, classes, values, numbers, self)

    def encode(self, y: Any, training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A user's `y` as the truth, and the classes that it has in the `training` rows, if the task has classes."""
        raise NotImplementedError

    def unlabelled(self, n_rows: int) -> np.ndarray:
        """The truth of rows that have no label."""
        return self.encode(np.full((n_rows, self.n_target_columns), np.nan), np.ones(n_rows, bool))[0]

    def require_learnable(self, truth: np.ndarray) -> None:
        """Raise ValueError if these training labels can teach nothing."""
        raise NotImplementedError

    def strata(self, y: np.ndarray) -> np.ndarray:
        """A small number for each labelled row, which splits balance, and -1 for the others."""
        raise NotImplementedError

    def response(self, labels: Labels, may_log: bool = True) -> tuple[Response, np.ndarray]:
        """The link from a method's scores to outputs, and the targets that least squares can learn, zero if unknown."""
        raise NotImplementedError

    def for_all_classes(self, outputs: np.ndarray, learned: np.ndarray, n_classes: int) -> np.ndarray:
        """The outputs of a model that `learned` only some of a data set's class numbers, with a column for each."""
        return outputs

    def predictions(self, outputs: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """What `predict` returns."""
        return outputs[:, 0]

    def estimator_target(self, truth: np.ndarray) -> np.ndarray:
        """The truth as an outside estimator's `fit` takes it."""
        return truth

    def estimator_outputs(self, estimator: Any, inputs: Any, n_classes: int) -> np.ndarray:
        """The outputs of an outside estimator that was fitted on `estimator_target`."""
        return np.asarray(estimator.predict(inputs), float).reshape(-1, 1)

    def paired(self, y: Any, outputs: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A user's `y` for new rows and a model's outputs for them, as the metrics take them once `is_known`."""
        return self.encode(y, np.ones(len(outputs), bool))[0], outputs

    def row_scores(self, truth: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Each row's part in the first metric: their mean is the metric, and their spread gives its standard error."""
        raise NotImplementedError

    def judge(self, truth: np.ndarray) -> "Task":
        """The task whose first metric compares methods on these labels: this one, unless that metric would mislead."""
        return self

    def row_scores_within(
        self, truth: np.ndarray, outputs: np.ndarray, strata: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Row scores and weights whose mean is the first metric when only rows of one stratum are compared.

        Outputs that follow the strata and nothing else then score as `guess` does. A stratum counts by how much its
        labels vary (van Elteren 1960), so one in which they do not has no weight.
        """
        contrasts = self.contrast_matrix(truth)
        scores, weights = np.zeros((2, len(truth)))
        for rows in (strata == stratum for stratum in np.unique(strata)):
            scores[rows], weights[rows] = self.row_scores(truth[rows], outputs[rows]), contrasts[rows].var(axis=0).sum()
        return np.nan_to_num(scores), weights * ~np.isnan(scores)

    def follow_up(self, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Each row's time under observation and whether it ended in the event, if the target has those."""
        return None

    def guess(self, truth: np.ndarray) -> np.ndarray:
        """The best outputs that are the same for every row."""
        raise NotImplementedError

    def conformal(self, truth: np.ndarray, outputs: np.ndarray, shares: np.ndarray) -> Conformal | None:
        """The quantile of held-out errors, if the task gives candidates or intervals."""
        return None

    def horizons(self, truth: np.ndarray, given: Any) -> list[float]:
        """The times at which predictions are shown: those that are `given`, checked, or else some that suit."""
        if given is not None:
            raise ValueError(f"horizons are times of survival, and this is a {self.name} task. Leave them out.")
        return []

    def curves(
        self, truth: np.ndarray, outputs: np.ndarray, labelled: np.ndarray, horizons: list[float]
    ) -> SurvivalCurves | None:
        """Survival curves from held-out outputs, as far as any `labelled` row was followed, if the task has any."""
        return None

    def columns(self, outputs: np.ndarray, classes: np.ndarray, conformal: Conformal | None) -> list[Columns]:
        """A table of predictions: the columns before the flags `given` and `unusual`, and those after them."""
        raise NotImplementedError

    def truth_columns(self, truth: np.ndarray, classes: np.ndarray) -> Columns:
        return {"truth": truth}

    def stored_outputs(self, outputs: np.ndarray) -> Columns:
        """What a trial keeps of its outputs beside the predictions."""
        return {}

    def given_columns(self, truth: np.ndarray, classes: np.ndarray) -> Columns:
        """Those of `columns` in which a given label stands in place of its prediction."""
        return {}

    def contrasts(self, truth: np.ndarray, classes: Sequence[str] = ()) -> list[Contrast]:
        """What features are compared with, to tell which of them matter."""
        raise NotImplementedError

    def contrast_matrix(self, truth: np.ndarray) -> np.ndarray:
        """The scores of `contrasts`, a column for each."""
        return np.column_stack([contrast.scores for contrast in self.contrasts(truth)]).astype(float)

    def contrast_outputs(self, truth: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """The column of `outputs` that predicts each of `contrasts`."""
        return outputs

    def scores(self, truth: np.ndarray, outputs: np.ndarray) -> dict[str, float]:
        """Every metric, by name."""
        return {name: float(metric.compute(truth, outputs)) for name, metric in self.metrics.items()}

    def imbalance(self, truth: np.ndarray) -> dict[str, float]:
        """What a report needs to know of a lopsided target, to tell whether a score is better than guessing."""
        return {}

    def shades(self, y: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, str]:
        """What colours each row on a map, and the words for it."""
        return outputs[:, 0], f"predicted {self.noun}"

    def shown(self, score: float) -> str:
        """The first metric as a study prints it."""
        return "–" if np.isnan(score) else f"{score:z.3f}".replace("-", "−")

    def describe(self, truth: np.ndarray, classes: list[str]) -> str:
        """The labels in a line, for a summary of the data."""
        raise NotImplementedError

    def describe_score(self, truth: np.ndarray, outputs: np.ndarray, shares: np.ndarray) -> str:
        """What a method did on held-out rows, which `shares` weigh, to follow its name in a sentence."""
        raise NotImplementedError

    def describe_guess(self, truth: np.ndarray, shares: np.ndarray, classes: list[str]) -> str:
        """`guess` in words. To a metric of ranks, equal outputs are no order at all."""
        return "a random order"


def points(share: float) -> str:
    """A share as a percentage that does not round to all or nothing unless it is."""
    return f"{share:.0%}" if share in (0, 1) else f"{np.clip(share, 0.001, 0.999):.1%}"


def one_for_each_row(y: Any, n_rows: int, blank: str) -> np.ndarray:
    y = np.asarray(y)
    if y.ndim == 2 and len(y) == n_rows and y.shape[1] > 1:
        raise ValueError(
            f"y has shape {y.shape}. Several outcomes cannot be predicted at once: fit once for each. "
            "For a time and an event, give task='survival'."
        )
    if y.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"y has shape {y.shape}, but the views have {n_rows} rows. Give {blank} where a row has no label."
        )
    return y.ravel()


def as_numbers(values: np.ndarray, name: str) -> np.ndarray:
    """Floats, with NaN for None and pandas' NA."""
    refuse_times(values, name)
    if values.dtype == object:
        from pandas import isna

        values = np.where(isna(values), np.nan, values)
    try:
        numbers = values.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, or NaN where it is unknown ({error}).") from None
    if np.isinf(numbers).any():
        raise ValueError(f"{name} holds an infinity. Replace it with a number, or with NaN if it is unknown.")
    return numbers


def equal_parts(values: np.ndarray, n_parts: int) -> np.ndarray:
    """For each value, which of `n_parts` of equal size it falls in, from the lowest."""
    return values.argsort(kind="stable").argsort() * n_parts // max(len(values), 1)
