"""The time to an event, which for some rows had not yet come when their follow-up ended."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from mvrl.core.names import counted, listed, match_names
from mvrl.data.labels import UNLABELLED, Labels, is_known
from mvrl.tasks.calibration import Conformal, SurvivalCurves, check_times, default_horizons
from mvrl.tasks.hazards import cumulative_hazard
from mvrl.tasks.heads import CoxHead
from mvrl.tasks.response import Response, ValueResponse
from mvrl.tasks.task import Columns, Contrast, Metric, Task, as_numbers, equal_parts, points

COLUMNS = ("time", "event")


def concordance(truth: np.ndarray, outputs: np.ndarray) -> float:
    """Harrell's C: of the pairs whose order is known, the share in which the sooner event has the higher risk."""
    won, pairs = _pairs(truth, outputs[:, 0])
    return float(won.sum() / pairs.sum()) if pairs.any() else np.nan


def deviance_residuals(truth: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """How much sooner each event came than in the `reference` rows (Therneau, Grambsch and Fleming 1990)."""
    time, event = truth.T
    expected = np.maximum(cumulative_hazard(reference, time), event / len(reference))
    excess = event - expected
    deviance = -2 * (excess + np.log(expected, out=np.zeros_like(expected), where=event == 1))
    return np.sign(excess) * np.sqrt(np.maximum(deviance, 0))


class Survival(Task):
    """`y` has rows of (time, event): the event is 1, or 0 if censored. Outputs are risks, higher for a sooner event."""

    name = "survival"
    metrics: ClassVar = {"concordance": Metric("concordance", concordance)}
    head = CoxHead()
    has_times = True
    n_target_columns = len(COLUMNS)
    estimator_marks = ("SurvivalAnalysisMixin",)

    noun = "risk"
    metric_phrase = "a concordance"
    too_wide = 0.3
    diagnostics = ("kaplan_meier", "horizons", "survival_calibration")
    diagnostics_in_words = (
        "Risks became survival probabilities through a Cox model of held-out risks. Those were judged by the "
        "time-dependent AUC and the Brier score, weighted by the inverse probability of censoring, and against the "
        "Kaplan-Meier curves of risk groups, which were compared by the log-rank test."
    )

    def encode(self, y: Any, training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        truth = as_numbers(_time_and_event(y), "A survival target")
        if truth.shape != (len(training), 2):
            raise ValueError(
                f"y has shape {truth.shape}. Survival needs a time and an event for each of the {len(training)} rows, "
                "with NaN where they are unknown."
            )
        truth[np.isnan(truth).any(axis=1)] = np.nan
        time, event = truth[is_known(truth)].T
        if (time < 0).any():
            raise ValueError(f"A time is negative ({time.min():g}). Count every time from the start of follow-up.")
        if len(others := np.setdiff1d(event, [0, 1])):
            raise ValueError(
                f"An event is {others[-1]:g}. It must be 1 where the event happened and 0 where the row is censored, "
                "and the time must come first."
            )
        return truth, np.zeros(0, int)

    def require_learnable(self, truth: np.ndarray) -> None:
        if not truth[:, 1].any():
            raise ValueError("There are no events: every training row is censored. Label rows whose event is 1.")
        if np.isnan(concordance(truth, truth)):
            raise ValueError("No row is followed for longer than the first event, so the times show no order to learn.")

    def strata(self, y: np.ndarray) -> np.ndarray:
        """The earlier and the later half, of the censored rows and of the events."""
        strata = np.full(len(y), UNLABELLED)
        for event in (0, 1):
            rows = y[:, 1] == event
            strata[rows] = 2 * event + equal_parts(y[rows, 0], 2 if rows.sum() >= 4 else 1)
        return strata

    def response(self, labels: Labels, may_log: bool = True) -> tuple[Response, np.ndarray]:
        return ValueResponse.fit(deviance_residuals(labels.values[labels.known], labels.values[labels.train]), labels)

    def estimator_target(self, truth: np.ndarray) -> np.ndarray:
        """scikit-survival's records."""
        return np.array([(event, time) for time, event in truth], [("event", bool), ("time", float)])

    def estimator_outputs(self, estimator: Any, inputs: Any, n_classes: int) -> np.ndarray:
        """Some of scikit-survival's models predict a time, and say so."""
        predicted = super().estimator_outputs(estimator, inputs, n_classes)
        last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
        return predicted if getattr(last, "_predict_risk_score", True) else -predicted

    def row_scores(self, truth: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Hájek's projection of the pairs on the rows: each pair counts for both of its rows."""
        won, pairs = _pairs(truth, outputs[:, 0])
        if not pairs.any():
            return np.full(len(truth), np.nan)
        whole = won.sum() / pairs.sum()
        return whole + 2 * (won - whole * pairs) / pairs.mean()

    def follow_up(self, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return truth[:, 0], truth[:, 1] == 1

    def contrasts(self, truth: np.ndarray, classes: Sequence[str] = ()) -> list[Contrast]:
        """Log-rank scores: a row's event, less the events that its time at risk would lead one to expect."""
        return [Contrast(truth[:, 1] - cumulative_hazard(truth, truth[:, 0]), "when the risk is high")]

    def guess(self, truth: np.ndarray) -> np.ndarray:
        return np.zeros((len(truth), 1))

    def horizons(self, truth: np.ndarray, given: Any) -> list[float]:
        if not len(truth):
            return []
        return default_horizons(truth) if given is None else check_times("horizons", given, truth[:, 0].max()).tolist()

    def curves(
        self, truth: np.ndarray, outputs: np.ndarray, labelled: np.ndarray, horizons: list[float]
    ) -> SurvivalCurves:
        return SurvivalCurves.fit(truth, outputs[:, 0], labelled[:, 0].max()).at(horizons)

    def columns(self, outputs: np.ndarray, classes: np.ndarray, conformal: Conformal | None) -> list[Columns]:
        return [{"risk": outputs[:, 0].astype(float)}, {}]

    def truth_columns(self, truth: np.ndarray, classes: np.ndarray) -> Columns:
        return {"time": truth[:, 0], "event": truth[:, 1].astype(int)}

    def describe(self, truth: np.ndarray, classes: list[str]) -> str:
        return f"{self.name}: {counted(int(truth[:, 1].sum()), 'event')}, and times up to {truth[:, 0].max():,.7g}"

    def describe_score(self, truth: np.ndarray, outputs: np.ndarray, shares: np.ndarray) -> str:
        counts = f"{len(truth):,} labelled rows ({int(truth[:, 1].sum()):,} events)"
        share = points(shares @ self.row_scores(truth, outputs))
        return f"gave the sooner event the higher risk in {share} of the comparable pairs among {counts}"


def _time_and_event(y: Any) -> np.ndarray:
    """Named columns count by their names. A record array may also be scikit-survival's, whose flag comes first."""
    fields = list(getattr(getattr(y, "dtype", None), "names", None) or [])
    names = fields or [name for name in getattr(y, "columns", []) if isinstance(name, str)]
    if len(found := match_names(COLUMNS, names)) == 2:
        names = list(found.values())
    elif len(fields) == 2:
        names.sort(key=lambda name: y[name].dtype == bool)
    elif len(names) > 2:
        raise ValueError(f"Survival needs the columns time and event, and y has {listed(names)}.")
    return np.column_stack([np.asarray(y[name], object) for name in names]) if names else np.asarray(y)


def _pairs(truth: np.ndarray, risk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, how many of its comparable pairs are ordered rightly (a tie is a half), and how many it has."""
    event = truth[:, 1] == 1
    order = 2 * np.unique(truth[:, 0], return_inverse=True)[1] + ~event  # a censored row outlasts an event at its time
    rank = np.unique(risk, return_inverse=True)[1]
    counts = np.zeros((2, len(truth)))
    counts[:, event] = _later_and_lower(order[event], rank[event], order, rank)
    backwards, upside_down = order.max() - order, rank.max() - rank
    counts += _later_and_lower(backwards, upside_down, backwards[event], upside_down[event])
    return counts[0], counts[1]


def _later_and_lower(order: np.ndarray, rank: np.ndarray, orders: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """For each (order, rank), how many of the others are later and of lower rank, and how many are later.

    A later order first differs in a bit that it has set. One sort for each bit replaces a loop over all pairs.
    """
    counts, span = np.zeros((2, len(order))), max(rank.max(initial=0), ranks.max(initial=0)) + 1
    for bit in range(int(orders.max(initial=0)).bit_length()):
        keys = np.sort((orders >> bit) * span + ranks)
        start = ((order >> bit) + 1) * span
        first, lower, tied, end = np.searchsorted(keys, [start, start + rank, start + rank + 1, start + span])
        counts += np.array([(lower + tied) / 2 - first, end - first]) * ((order >> bit) % 2 == 0)
    return counts
