"""Figures with a panel for each data set and a line for each method."""

import math
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mvrl.reporting.figures import INK, MUTED, PALETTE, shortened
from mvrl.reporting.sweep.summary import SCORE, metric_title

MAX_PANELS = 16  # a panel takes about a tenth of a second, so this bounds a report's time
MAX_TICKS = 8

Styles = dict[str, dict[str, Any]]


def method_styles(rows: pd.DataFrame) -> Styles:
    """One look for each method in all plots: baselines are grey and dashed."""
    names = rows.drop_duplicates("name").sort_values("name")
    methods = zip(names["name"][~names["baseline"]], cycle(PALETTE), cycle("osD^v"))
    baselines = zip(names["name"][names["baseline"]], cycle((INK, MUTED, "#98a2b3")), cycle("x+*1p<"))
    return {
        name: {"color": colour, "marker": marker, "linestyle": line, "markersize": 4, "linewidth": 1.4}
        for group, line in ((methods, "-"), (baselines, "--"))
        for name, colour, marker in group
    }


def facets(
    rows: pd.DataFrame, styles: Styles, x_label: str, limit: int = MAX_PANELS
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]], str]:
    """A labelled figure, each panel with its data set's rows, and a sentence on the sets that did not fit."""
    sets = [part for _, part in rows.groupby("data", sort=False)]
    present = set(rows["name"])
    legend = [(shortened(name), Line2D([], [], **style)) for name, style in styles.items() if name in present]
    figure, axes = _panels([part["data"].iloc[0] for part in sets[:limit]], legend)
    for panel, part in zip(axes, sets):
        labelled = panel.get_position().x0 == axes[0].get_position().x0 or rows["metric"].nunique() > 1
        panel.set(xlabel=x_label, ylabel=metric_title(part) if labelled else "")
    cut = f" The first {limit} of {len(sets)} data sets are drawn." if len(sets) > limit else ""
    return figure, list(zip(axes, sets)), cut


def draw_lines(axes: Axes, rows: pd.DataFrame, x: pd.Series, styles: Styles) -> None:
    """Each method's mean score against `x`, in a band of one standard deviation."""
    for name, line in rows.assign(x=x).sort_values("x").groupby("name"):
        places, mean, spread = (line[column].to_numpy(float) for column in ("x", SCORE, f"{SCORE}_std"))
        axes.plot(places, mean, **styles[name])
        axes.fill_between(places, mean - spread, mean + spread, color=styles[name]["color"], alpha=0.1, linewidth=0)


def set_ticks(axes: Axes, labels: dict[Any, str]) -> None:
    shown = list(labels)[:: math.ceil(len(labels) / MAX_TICKS)]
    axes.set_xticks(shown, [labels[place] for place in shown])


def _panels(titles: list[str], legend: list[tuple[str, Line2D]]) -> tuple[Figure, list[Axes]]:
    """Titled panels under a legend. They are placed by hand, in inches: a layout engine would triple the time."""
    rows = math.ceil(len(titles) / 4)
    columns = math.ceil(len(titles) / rows)
    width, height = {1: (7.0, 3.9), 2: (5.0, 3.5), 3: (3.9, 3.0), 4: (3.0, 2.7)}[columns]
    labels, handles = zip(*legend, strict=True)
    legend_columns = int(width * columns / (0.7 + 0.07 * max(map(len, labels))))
    size = np.array([width * columns, height * rows + 0.2 * math.ceil(len(legend) / legend_columns) + 0.1])
    figure = Figure(figsize=tuple(size))
    figure.set_layout_engine("none")
    figure.legend(handles, labels, loc="upper left", ncols=legend_columns)
    panels = []
    for place, title in enumerate(titles):
        row, column = divmod(place, columns)
        corner = np.array([width * column + 0.65, height * (rows - 1 - row) + 0.6]) / size
        panel = figure.add_axes((*corner, *(np.array([width - 0.8, height - 0.95]) / size)))
        panel.set_title(shortened(title, int(10 * width)), y=1)
        panel.locator_params(axis="y", nbins=5)
        panels.append(panel)
    return figure, panels
