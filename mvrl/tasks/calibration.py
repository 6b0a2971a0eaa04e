"""What held-out predictions teach a model: how far off it may be, and what its risks mean as survival."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mvrl.core.storable import storable
from mvrl.data.labels import Labels, hidden
from mvrl.data.splits import deal_folds
from mvrl.tasks.hazards import cox_ridge, cumulative_hazard

if TYPE_CHECKING:
    from mvrl.data.multiview import MultiViewData

COVERAGE = 0.9
MIN_ROWS = 9  # with fewer, even the largest error does not promise that coverage
N_FOLDS, ENOUGH_ROWS = 5, 2000  # for a model that cross-validates itself
N_STEPS = 128
MAX_PIECES, EVENTS_PER_PIECE = 4, 30  # of the range of the risks, and of the follow-up
SLOPE_PRECISION, PIECE_PRECISION = 0.25, 0.4  # of normal priors: on the common slope, and on a piece's departure


@storable("Conformal")
@dataclass(frozen=True)
class Conformal:
    """How far the truth may lie from a prediction (Vovk, Gammerman and Shafer 2005).

    Nine in ten errors are at most `radius`, which classes have one each of. A `relative` error is a log ratio.
    """

    radius: float | np.ndarray
    relative: bool = False

    @classmethod
    def fit(cls, errors: np.ndarray, shares: np.ndarray, relative: bool = False) -> "Conformal":
        """`shares` weigh the rows and sum to one. The quantile is raised as if one more row had the largest error."""
        level = min(1, COVERAGE * (1 + np.square(shares).sum()) - 1e-9)
        return cls(float(np.quantile(errors, level, weights=shares, method="inverted_cdf")), relative)


@storable("SurvivalCurves")
@dataclass(frozen=True)
class SurvivalCurves:
    """A Cox model whose one covariate is the risk, with Breslow's baseline hazard (van Houwelingen 2000).

    The log hazard ratio rises with the risk in straight pieces, which meet at `knots`. A risk tends to tell less as
    time passes, so each period of follow-up has a row of `slopes` for those pieces, and a row of `hazards`.
    Those are cumulative, on a grid of `times` that gives no row's time away. `horizons` are the times that tables show.
    """

    knots: np.ndarray
    slopes: np.ndarray
    times: np.ndarray
    hazards: np.ndarray
    horizons: tuple[float, ...] = ()

    @classmethod
    def fit(cls, truth: np.ndarray, risks: np.ndarray, follow_up: float = 0.0) -> "SurvivalCurves":
        """The risks must be held out: a model's risks for its own training rows look far better than they are.

        The curves reach to the longest time in `truth`, or to `follow_up` if that is longer.
        """
        (time, event), deviation = truth.T, risks.std() or 1.0
        n_pieces = int(np.clip(event.sum() // EVENTS_PER_PIECE, 1, MAX_PIECES))
        cuts = np.arange(1, n_pieces) / n_pieces
        knots = np.quantile(risks, cuts) if n_pieces > 1 else risks.mean(keepdims=True)
        pieces = _pieces(risks, knots) / deviation
        rising = partial(cox_ridge, bounds=[(0, None)])  # so that a higher risk never promises a longer life
        common = rising(pieces.sum(axis=1, keepdims=True), truth, SLOPE_PRECISION)[0]
        period = np.searchsorted(np.quantile(time[event == 1], cuts), time) if n_pieces > 1 else 0
        periods = [np.c_[time, event * (period == number)] for number in range(n_pieces)]
        slopes = np.full((1, 2), common)
        if n_pieces > 1:
            overall = rising(pieces, truth, PIECE_PRECISION, prior=common)
            slopes = np.array([rising(pieces, part, PIECE_PRECISION, prior=overall) for part in periods])
        times = max(time.max(), follow_up) * np.linspace(0, 1, N_STEPS + 1) ** 2  # finest early, where most events are
        hazards = [cumulative_hazard(part, times, pieces @ own) for part, own in zip(periods, slopes)]
        return cls(knots, slopes / deviation, times, np.array(hazards))

    def __call__(self, risks: np.ndarray, times: Any) -> np.ndarray:
        """The probability that the event has not happened, as rows x times."""
        times = check_times("times", times, self.times[-1])
        log_ratios = (_pieces(risks, self.knots) @ self.slopes.T).clip(-50, 50)
        return np.exp(-np.exp(log_ratios) @ [np.interp(times, self.times, hazard) for hazard in self.hazards])

    def at(self, horizons: Any) -> "SurvivalCurves":
        """The same curves with these horizons."""
        return replace(self, horizons=tuple(np.unique(check_times("horizons", horizons, self.times[-1])).tolist()))


@dataclass(frozen=True)
class Uncalibrated:
    """What a survival model was fitted on. Its curves take further fits, so they are made on demand."""

    data: "MultiViewData"
    labels: Labels

    def calibrate(self, model: Any) -> SurvivalCurves | None:
        """Fit copies of the model with each fold's labels hidden, and calibrate the risks that they give it."""
        from sklearn.base import clone  # slow to import

        truth, known = self.labels.values, self.labels.known
        if known.sum() <= MIN_ROWS:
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


def check_times(name: str, times: Any, follow_up: float) -> np.ndarray:
    """One or more times as a vector. Nothing is known of times after `follow_up`."""
    try:
        vector = np.atleast_1d(np.asarray(times, float))
    except (TypeError, ValueError):
        vector = np.zeros(0)
    if vector.ndim != 1 or not vector.size or not (vector >= 0).all() or isinstance(times, bool):
        raise ValueError(f"{name} must be times of at least 0 in the labels' unit, such as [12, 36], not {times!r}.")
    if vector.max() > follow_up * (1 + 1e-9):
        raise ValueError(
            f"{name} has {vector.max():,.7g}, but no labelled row was followed for longer than {follow_up:,.7g}, so "
            "nothing is known of that time. Give earlier times, in the labels' unit."
        )
    return vector


def default_horizons(truth: np.ndarray) -> list[float]:
    """The quartiles of the times of the events, rounded down to two digits."""
    times = truth[(truth[:, 1] == 1) & (truth[:, 0] > 0), 0]
    if not len(times):
        return [float(truth[:, 0].max())]
    quartiles = np.quantile(times, [0.25, 0.5, 0.75])
    units = 10 ** (np.floor(np.log10(quartiles)) - 1)
    return [min(float(f"{horizon:.2g}"), times.max()) for horizon in np.floor(quartiles / units + 1e-9) * units]


def _pieces(risks: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """How far each risk reaches into each stretch between the knots. They add up to its distance from the first."""
    return np.clip(risks[:, None], np.append(-np.inf, knots), np.append(knots, np.inf)) - np.append(knots[0], knots)
