"""Predictions against the truth, as a clinical paper shows them: on held-out rows or on an external cohort."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_curve

from mvrl.evaluation import risks
from mvrl.evaluation.risks import KaplanMeier
from mvrl.evaluation.scored import Estimate, Scored
from mvrl.reporting.figures import INK, MUTED, PALETTE, Plot, plot_style, shortened, subplots
from mvrl.reporting.table import MISSING, Cell, Table, decimal
from mvrl.tasks.calibration import SurvivalCurves
from mvrl.tasks.task import points

PAGE_WIDTH = 7.2  # inches: two columns of a journal
MAX_CURVES = 8
ROWS_PER_BIN, MAX_BINS = 25, 10
MIN_ROWS_FOR_THIRDS = 60
NAMED_CLASSES = 25
VECTOR_DOTS = 1_000  # more are drawn as a bitmap
LOG_RANGE = 10
THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
NEGATIVE = re.compile(r"(?i)0|-1|no|no[nt]?[ _-].*|nonrespon.*|false|neg(ative)?|controls?|healthy|normal|benign|alive")
GROUP_NAMES = {1: ("one",), 2: ("low", "high"), 3: ("low", "middle", "high")}
GROUP_COLOURS = {"one": MUTED, "low": PALETTE[0], "middle": MUTED, "high": PALETTE[1]}


@dataclass(frozen=True)
class Cohort:
    """Rows whose labels the model had not seen, with the names of its classes or with its survival curves."""

    held: Scored
    classes: list[str]
    curves: SurvivalCurves | None = None


def diagnostic_parts(cohort: Cohort) -> list[Table | Plot]:
    """Those of the task's diagnostics that these rows can show."""
    return [part for name in cohort.held.task.diagnostics if (part := DIAGNOSTICS[name](cohort))]


@plot_style()
def confusion_plot(cohort: Cohort) -> Plot:
    held, classes = cohort.held, cohort.classes
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (held.truth, held.outputs.argmax(axis=1)), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = min(2.6 + 0.3 * len(classes), 8)
    figure, axes = subplots((side + 0.4, side))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    axes.set(xlabel="predicted", ylabel="given label")
    axes.grid(visible=False)
    step = ceil(len(classes) / NAMED_CLASSES)
    names = [shortened(name, 18) for name in classes[::step]]
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if max(map(len, names)) > 3 else {}
    axes.set_xticks(range(0, len(classes), step), names, **slant)
    axes.set_yticks(range(0, len(classes), step), names)
    if step == 1:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.55 else INK
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
    note = "Counts of rows whose labels the model had not seen; the shade is the share of the given label's rows."
    return Plot("confusion", "Confusion matrix", note, figure)


@plot_style()
def value_plot(cohort: Cohort) -> Plot:
    truth, predicted = cohort.held.truth, cohort.held.outputs[:, 0]
    figure, axes = subplots((4.8, 4.6))
    axes.scatter(truth, predicted, s=16, alpha=0.7, linewidths=0, rasterized=len(truth) > VECTOR_DOTS)
    ends = min(truth.min(), predicted.min()), max(truth.max(), predicted.max())
    axes.plot(ends, ends, color=MUTED, linewidth=1, linestyle="--")
    axes.set(xlabel="given value", ylabel="predicted")
    is_skewed = truth.mean() > 1.1 * np.median(truth)
    if is_skewed and 0 < LOG_RANGE * ends[0] < ends[1]:
        axes.set(xscale="log", yscale="log")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set(major_formatter="{x:,.10g}", minor_formatter=NullFormatter())
    note = "Rows whose labels the model had not seen. A perfect prediction lies on the dashed line."
    return Plot("predicted", "Predicted against true", note, figure)


@plot_style()
def roc_plot(cohort: Cohort) -> Plot | None:
    held, shown = cohort.held, _shown_classes(cohort)
    if not shown:
        return None
    figure, (roc, precision, calibration) = subplots((PAGE_WIDTH, 2.75 + 0.2 * ceil(len(shown) / 4)), columns=3)
    for code, colour in zip(shown, PALETTE):
        positive, scores = held.truth == code, held.outputs[:, code]
        label = shortened(cohort.classes[code], 22)
        roc.plot(*roc_curve(positive, scores, sample_weight=held.shares)[:2], color=colour, label=f" {label}")
        precisions, recalls, _ = precision_recall_curve(positive, scores, sample_weight=held.shares)
        precision.step(recalls, precisions, where="post", color=colour)
        precision.axhline(held.shares @ positive, color=colour, linewidth=0.8, linestyle=":")
        bins = risks.risk_groups(scores, int(np.clip(len(scores) // ROWS_PER_BIN, 3, MAX_BINS)))
        members = [bins == number for number in range(bins.max() + 1)]
        predicted = [np.average(scores[rows], weights=held.shares[rows] + 1e-300) for rows in members]
        _calibration_curve(calibration, predicted, [risks.proportion(held, positive, rows) for rows in members], colour)
    _unit_square(roc, "ROC", "1 − specificity", "sensitivity")
    _unit_square(precision, "Precision-recall", "recall (sensitivity)", "precision", diagonal=False)
    _unit_square(calibration, "Calibration", "predicted probability", "observed share")
    figure.legend(loc="outside lower center", ncols=4)
    note = (
        f"Each class against the rest{_left_out(cohort)}. Guessing lies on the dashed line of the ROC curve, and on "
        "the dotted lines of precision. Calibrated probabilities lie on their dashed line; bars are 95% intervals."
    )
    return Plot("roc", "ROC, precision-recall and calibration curves", note, figure)


def probability_table(cohort: Cohort) -> Table | None:
    held, rows = cohort.held, []
    for code in _shown_classes(cohort):
        positive, scores = held.truth == code, held.outputs[:, code]
        share = held.shares @ positive
        rows.append(
            [
                Cell(cohort.classes[code], f"{points(round(share, 12))} of the rows"),
                _cell(risks.auc_estimate(held, positive, scores)),
                Cell(decimal(average_precision_score(positive, scores, sample_weight=held.shares))),
                _cell(risks.mean_estimate(held, (scores - positive) ** 2)),
                Cell(decimal(share * (1 - share))),
            ]
        )
    header = ["class", "AUC", "average precision", "Brier score", "Brier score of guessing"]
    note = (
        f"Each class against the rest{_left_out(cohort)}. The Brier score is the mean squared error of the "
        "probability, so lower is better. The 95% intervals are from a bootstrap of rows, or of groups."
    )
    return Table("How good the probabilities are", header, rows, note) if rows else None


def threshold_table(cohort: Cohort) -> Table | None:
    held = cohort.held
    if len(cohort.classes) != 2 or not (shown := _shown_classes(cohort)):
        return None
    positive, scores, name = held.truth == shown[0], held.outputs[:, shown[0]], cohort.classes[shown[0]]
    tests = {threshold: risks.at_threshold(held, positive, scores >= threshold) for threshold in THRESHOLDS}
    rows = [
        [Cell(f"{threshold:g}"), Cell(f"{(scores >= threshold).sum():,}"), *(_cell(e, points) for e in test.values())]
        for threshold, test in tests.items()
    ]
    note = (
        f"A row is called {name!r} if that probability reaches the threshold. Intervals are Wilson's, at 95%. The "
        f"predictive values hold only where {points(held.shares @ positive)} of the rows are {name!r}. "
        "A threshold that is picked from this table will do a little worse on new rows."
    )
    return Table(f"Finding {name!r}, by threshold", ["threshold", "called", *tests[THRESHOLDS[0]]], rows, note)


@plot_style()
def kaplan_meier_plot(cohort: Cohort) -> Plot:
    held, groups = cohort.held, _risk_groups(cohort.held)
    figure, (axes, at_risk) = subplots((6.4, 4.5), rows=2, sharex=True, height_ratios=(5, 1))
    for name, rows in groups.items():
        truth, colour, curve = held.truth[rows], GROUP_COLOURS[name], KaplanMeier.of(held.truth[rows])
        label = f"{name} risk: {int(truth[:, 1].sum()):,} events in {len(truth):,}"
        axes.step(curve.times, curve.surviving, where="post", color=colour, label=label)
        axes.fill_between(curve.times, curve.low, curve.high, step="post", color=colour, alpha=0.15, linewidth=0)
        censored = np.isin(curve.times, truth[truth[:, 1] == 0, 0])
        axes.plot(curve.times[censored], curve.surviving[censored], "|", color=colour, markersize=4, mew=0.6)
    axes.set(xlabel="time", ylabel="share without the event", ylim=(0, 1.03), xlim=(0, None))
    axes.tick_params(labelbottom=True)
    ticks = [tick for tick in axes.get_xticks() if tick <= axes.get_xlim()[1]]
    for line, (name, rows) in enumerate(groups.items()):
        for tick in ticks:
            count = f"{(held.truth[rows, 0] >= tick).sum():,}"
            at_risk.text(tick, line, count, ha="center", va="center", color=GROUP_COLOURS[name])
    at_risk.set_yticks(range(len(groups)), list(groups))
    at_risk.set(ylim=(len(groups) - 0.5, -0.5), frame_on=False)
    at_risk.set_title("Number at risk", fontsize=9)
    at_risk.tick_params(length=0, pad=16, labelbottom=False)
    at_risk.grid(visible=False)
    figure.legend(loc="outside upper center", ncols=len(groups), fontsize=8)
    note = "Rows in equal parts by their predicted risk, with 95% bands. A tick is a censored row."
    if len(groups) > 1:
        statistic, p_value = risks.log_rank(held.truth, risks.risk_groups(held.outputs[:, 0], _n_groups(held)))
        p_text = f"p = {p_value:.2g}" if p_value >= 1e-4 else "p < 0.0001"
        axes.text(0.98, 0.97, f"log-rank {p_text}", transform=axes.transAxes, ha="right", va="top")
        note += f" Log-rank test: χ² = {statistic:.1f}, {p_text}. It takes the rows to be independent."
    return Plot("survival", "Kaplan-Meier curves of the risk groups", note, figure)


def horizon_table(cohort: Cohort) -> Table | None:
    held, rows = cohort.held, []
    for horizon, surviving in _at_horizons(cohort).items():
        had_event, weights = risks.status_at(held.truth, horizon)
        overall = KaplanMeier.of(held.truth).at(horizon).value
        followed = np.isfinite(overall)  # after the last follow-up, no row stands for the survivors
        rows.append(
            [
                Cell(f"{horizon:,.12g}"),
                Cell(f"{had_event.sum():,}"),
                Cell(f"{(held.truth[:, 0] > horizon).sum():,}"),
                _cell(risks.auc_estimate(held, had_event, held.outputs[:, 0], weights)),
                _cell(risks.mean_estimate(held, weights * (1 - surviving - had_event) ** 2)) if followed else _NONE,
                Cell(decimal(overall * (1 - overall))),
            ]
        )
    header = ["time", "events by then", "still at risk", "time-dependent AUC", "Brier score", "Brier score of guessing"]
    note = (
        "The AUC sets rows that have had the event against those still at risk. The Brier score is the mean squared "
        "error of the predicted survival, so lower is better. Both weigh rows by their inverse probability of "
        "censoring, and have 95% bootstrap intervals. The option horizons chooses the times."
    )
    return Table("Predicted survival at each horizon", header, rows, note) if rows else None


@plot_style()
def survival_calibration_plot(cohort: Cohort) -> Plot | None:
    if not (predicted := _at_horizons(cohort)):
        return None
    groups = list(_risk_groups(cohort.held).values())
    observed = [KaplanMeier.of(cohort.held.truth[rows]) for rows in groups]
    figure, axes = subplots((4.6, 3.5))
    figure.set_layout_engine("compressed")  # the plain one clips the label of a square that a legend narrows
    for (horizon, surviving), colour in zip(predicted.items(), PALETTE):
        means, estimates = [surviving[rows].mean() for rows in groups], [curve.at(horizon) for curve in observed]
        _calibration_curve(axes, means, estimates, colour, f"{horizon:,.12g}")
    _unit_square(axes, "", "mean predicted survival", "observed survival (Kaplan-Meier)")
    figure.legend(loc="outside right center", title="time")
    note = "A point for each risk group, with its 95% interval. Calibrated predictions lie on the dashed line."
    return Plot("calibration", "Calibration of the predicted survival", note, figure)


DIAGNOSTICS: dict[str, Callable[[Cohort], Table | Plot | None]] = {
    "confusion": confusion_plot,
    "predicted": value_plot,
    "roc": roc_plot,
    "probabilities": probability_table,
    "thresholds": threshold_table,
    "kaplan_meier": kaplan_meier_plot,
    "horizons": horizon_table,
    "survival_calibration": survival_calibration_plot,
}
_NONE = Cell(MISSING)


def _shown_classes(cohort: Cohort) -> list[int]:
    """The largest classes. Of two it is the positive one, by its name or else as the rarer."""
    counts = np.bincount(cohort.held.truth, minlength=len(cohort.classes))[: len(cohort.classes)]
    codes = [code for code in np.argsort(-counts, kind="stable") if 0 < counts[code] < len(cohort.held.truth)]
    if len(cohort.classes) == 2:
        return sorted(codes, key=lambda code: not NEGATIVE.fullmatch(cohort.classes[code]))[-1:]
    return sorted(codes[:MAX_CURVES])


def _left_out(cohort: Cohort) -> str:
    return f", for the {MAX_CURVES} largest classes" * (len(cohort.classes) > MAX_CURVES)


def _n_groups(held: Scored) -> int:
    return 3 if len(held.rows) >= MIN_ROWS_FOR_THIRDS else 2


def _risk_groups(held: Scored) -> dict[str, np.ndarray]:
    parts = risks.risk_groups(held.outputs[:, 0], _n_groups(held))
    return {name: parts == number for number, name in enumerate(GROUP_NAMES[parts.max() + 1])}


def _at_horizons(cohort: Cohort) -> dict[float, np.ndarray]:
    if not (curves := cohort.curves) or not curves.horizons:
        return {}
    return dict(zip(curves.horizons, risks.held_out_survival(cohort.held, curves, np.array(curves.horizons)).T))


def _calibration_curve(axes: Axes, predicted: list, observed: list[Estimate], colour: str, label: str = "") -> None:
    values, lows, highs = np.array(observed).T
    axes.plot(predicted, values, "o-", color=colour, markersize=3.5, linewidth=1.2, label=label)
    axes.vlines(predicted, lows, highs, color=colour, linewidth=0.8, alpha=0.6)


def _unit_square(axes: Axes, title: str, across: str, up: str, diagonal: bool = True) -> None:
    if diagonal:
        axes.plot((0, 1), (0, 1), color=MUTED, linewidth=0.8, linestyle="--", zorder=1)
    axes.set(title=title, xlabel=across, ylabel=up, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), box_aspect=1)
    axes.set(xticks=(0, 0.5, 1), yticks=(0, 0.5, 1))


def _cell(estimate: Estimate, shown: Callable[[float], str] = decimal) -> Cell:
    if np.isnan(estimate.value):
        return _NONE
    interval = f"{shown(estimate.low)} to {shown(estimate.high)}" if np.isfinite(estimate.low) else ""
    return Cell(shown(round(estimate.value, 12)), interval)
