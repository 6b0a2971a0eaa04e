"""The critical-difference diagram of Demšar (2006)."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from mvrl.evaluation.significance import ALPHA, RankTest
from mvrl.reporting.figures import INK, MUTED, PALETTE, plot_style, shortened


def tied_spans(test: RankTest) -> list[tuple[float, float]]:
    """The widest spans of average ranks within which no two methods are shown to differ."""
    ranks = np.sort(test.ranks)
    # Nemenyi's test applies only once Friedman's has found some difference.
    reach = test.critical_difference if test.p_value < ALPHA else np.inf
    spans, covered = [], 0
    for first, rank in enumerate(ranks):
        last = int(np.searchsorted(ranks, rank + reach)) - 1
        if last > max(first, covered):
            spans.append((float(rank), float(ranks[last])))
            covered = last
    return spans


@plot_style()
def critical_difference_figure(methods: Sequence[str], test: RankTest) -> Figure:
    """Methods hung from an axis of average rank, with bars across those that tie."""
    count, spans = len(methods), tied_spans(test)
    left = (count + 1) // 2
    top = 0.9 + 0.4 * len(spans)
    figure = Figure(figsize=(9, 0.5 + 0.22 * (top + left)))
    axes = figure.add_subplot(xlim=(1, count), ylim=(top + left - 0.5, 0), xticks=range(1, count + 1, 1 + count // 20))
    axes.set_yticks([])
    axes.grid(False)
    axes.xaxis.tick_top()
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set(visible=True, color=MUTED)

    for place, index in enumerate(np.argsort(test.ranks, kind="stable")):
        rank, on_left = test.ranks[index], place < left
        edge, depth = (1, top + place) if on_left else (count, top + count - 1 - place)
        axes.plot([rank, rank, edge], [0, depth, depth], color=MUTED, linewidth=0.8, clip_on=False)
        axes.plot(rank, 0, "o", color=INK, markersize=4, clip_on=False, zorder=3)
        label = f"{shortened(methods[index])} ({rank:.2f})"
        offset, alignment = (-6, "right") if on_left else (6, "left")
        axes.annotate(label, (edge, depth), (offset, 0), textcoords="offset points", ha=alignment, va="center")
    for row, span in enumerate(spans):
        axes.plot(span, [0.5 + 0.4 * row] * 2, color=PALETTE[0], linewidth=3.5, solid_capstyle="round", clip_on=False)
    return figure
