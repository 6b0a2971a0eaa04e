"""The marker panel on a study's page: its markers, its formula, and its score against its size."""

import numpy as np

from mvrl.core.names import counted
from mvrl.evaluation.panel import PanelAssessment
from mvrl.evaluation.scored import Scored
from mvrl.evaluation.significance import ALPHA
from mvrl.methods.stepwise import CLIP, N_HALVES
from mvrl.reporting.figures import MUTED, PALETTE, Plot, plot_style, subplots
from mvrl.reporting.study.verdict import metric_title, with_interval
from mvrl.reporting.table import Cell, Table, decimal

MAX_COEFFICIENTS = 6  # columns on the page
STABLE = 0.5


def panel_parts(panel: PanelAssessment, own: Scored, name: str, shortcuts: list[str]) -> list[str | Table | Plot]:
    """`own` has the held-out predictions of the full model, `name`. `shortcuts` are those that explain its score."""
    parts: list[str | Table | Plot] = [panel_summary(panel, own, name)]
    if shortcuts:
        parts.append(f"The markers may only measure the shortcut {' and '.join(shortcuts)}. Settle that first.")
    return [*parts, marker_table(panel), size_plot(panel, own, name)]


def panel_summary(panel: PanelAssessment, own: Scored, name: str) -> str:
    """The panel's score, how it compares with the full model's, and how far its markers can be trusted."""
    held, n_markers = panel.held.by(task := own.task), len(panel.model.stability_)
    score = (
        f"A panel of {counted(n_markers, 'marker')} has {task.metric_phrase} of about {with_interval(held)}, against "
        f"{task.shown(own.score)} for the full model, {name}."
    )
    if held.interval[0] <= held.guess:
        return f"{score} That is not shown to be better than guessing, so these markers may be there by chance."
    difference = held.lead_over(own)
    if difference.p_value >= ALPHA:
        comparison = "These labels cannot tell which is better"
    else:
        comparison = f"The panel is {'better' if difference.lead > 0 else 'worse'}"
    comparison += f": the difference is {decimal(difference.low, True)} to {decimal(difference.high, True)}."
    n_stable = int((panel.model.stability_ >= STABLE).sum())
    return f"{score} {comparison} Stable markers, picked in at least half of the resamples: {n_stable} of {n_markers}."


def marker_table(panel: PanelAssessment) -> Table:
    model, head = panel.model, panel.held.task.head
    scaling, linear = model.scaling_, model.model_
    coefficients = dict(list(head.coefficients(linear.weights, model.classes_).items())[:MAX_COEFFICIENTS])
    rows = [
        [
            Cell(feature, "as log(1 + x)" * bool(scaling.log[at])),
            Cell(view),
            Cell(f"{model.stability_[at]:.0%}", style="" if model.stability_[at] >= STABLE else "muted"),
            *map(_number, (scaling.mean[at], scaling.deviation[at], *(column[at] for column in coefficients.values()))),
        ]
        for at, (view, feature) in enumerate(model.markers_)
    ]
    if linear.bias.any():
        intercepts = head.coefficients(linear.bias[None], model.classes_)
        rows.append([Cell("intercept"), *[Cell("")] * 4, *(_number(intercepts[name][0]) for name in coefficients)])
    note = (
        f"Markers in the order of their choice. Picked: in how many of {N_HALVES} random halves of the rows a marker "
        f"was picked again; a related feature may take its place. The model is {head.name}: {head.meaning} is the "
        f"sum of any intercept and each coefficient times (marker − mean) / SD, which is kept within ±{CLIP:g} and "
        "is 0 where unknown. A study saves it as panel_model, which needs only these markers and holds no row."
    )
    header = ["marker", "view", "picked", "mean", "SD", *(name.replace("_", ": ", 1) for name in coefficients)]
    return Table("The markers", header, rows, note, labels=2)


@plot_style()
def size_plot(panel: PanelAssessment, own: Scored, name: str) -> Plot:
    sizes, curve = list(panel.by_size), [held.by(own.task) for held in panel.by_size.values()]
    scores = [held.score for held in curve]
    figure, axes = subplots((5.4, 3.3))
    axes.plot(sizes, scores, "o-", markersize=4, label="panel, with 95% interval")
    axes.fill_between(sizes, *np.transpose([held.interval for held in curve]), alpha=0.15, linewidth=0)
    axes.axhline(own.score, color=PALETTE[1], linewidth=1.2, label=f"full model ({name})")
    axes.axhline(own.guess, color=MUTED, linewidth=1, linestyle="--", label="guessing")
    axes.set(xlabel="markers", ylabel=metric_title(own), xticks=sizes)
    axes.set_ylim(bottom=max(axes.get_ylim()[0], min(*scores, own.score, own.guess) - 0.2))
    figure.legend(loc="outside upper center", ncols=3, fontsize=8)
    note = (
        "Each fold picked its markers without its own labels. The highest point flatters its size, so the figure "
        f"above is from a size that each fold chose too: {', '.join(map(str, panel.sizes))}."
    )
    return Plot("panel", "Score against the size of the panel", note, figure)


def _number(value: float) -> Cell:
    return Cell(f"{value:z.4g}".replace("-", "−"))
