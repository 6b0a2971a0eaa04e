"""Figures with a panel for each data set and a line for each method, at the size in which a paper prints them."""

import math
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mvrl.reporting.figures import INK, MUTED, PALETTE, plot_style, shortened
from mvrl.reporting.sweep.naming import metric_phrase
from mvrl.reporting.sweep.selection import in_order
from mvrl.reporting.sweep.summary import SCORE

COLUMN_WIDTH, PAGE_WIDTH = 3.3, 6.8  # inches, in a two-column paper
IN_A_COLUMN = 8  # panels; more take the page's width
MAX_PANELS = 16  # a panel takes about a tenth of a second, so this bounds a report's time
SPREAD = "mean and standard deviation over seeds."

Styles = dict[str, dict[str, Any]]
Draw = Callable[[Axes, pd.DataFrame, Styles], None]


@contextmanager
def print_style() -> Iterator[None]:
    """The pages' style with a paper's small type, as a ``with`` block or a decorator."""
    with plot_style():
        mpl.rc("font", size=7)
        mpl.rc("axes", titlesize=7.5, labelcolor=INK)
        mpl.rc("xtick", labelcolor=INK)
        mpl.rc("ytick", labelcolor=INK)
        yield


def plot_key(*parts: str) -> str:
    """A name that is safe for a file, a LaTeX label and a W&B panel."""
    return "_".join(re.findall(r"[A-Za-z0-9.]+", " ".join(parts)))


def method_styles(rows: pd.DataFrame) -> Styles:
    """One look for each method in all plots: baselines are grey and dashed."""
    baselines = set(rows["name"][rows["baseline"]])
    looks = {
        False: zip(cycle(PALETTE), cycle("osD^v"), cycle(["-"])),
        True: zip(cycle((INK, MUTED, "#98a2b3")), cycle("x+*1p<"), cycle(["--"])),
    }
    return {
        name: dict(zip(("color", "marker", "linestyle"), next(looks[name in baselines])), markersize=3, linewidth=1.1)
        for name in in_order(rows)["name"].unique()
    }


def facets(rows: pd.DataFrame, styles: Styles, x_label: str, draw: Draw, limit: int = MAX_PANELS) -> tuple[Figure, str]:
    """A figure in which `draw` fills a panel for each data set, and a sentence on the sets that did not fit."""
    sets = [part for _, part in rows.groupby("data", sort=False)]
    present = {name: style for name, style in styles.items() if name in set(rows["name"])}
    y_labels = [metric_phrase(part) for part in sets[:limit]]
    figure, placed = panels([part["data"].iloc[0] for part in sets[:limit]], present, x_label, y_labels)
    for axes, part in zip(placed, sets):
        draw(axes, part, styles)
    return figure, f" The first {limit} of {len(sets)} data sets are drawn." if len(sets) > limit else ""


def panels(titles: Sequence[str], styles: Styles, x_label: str, y_labels: Sequence[str]) -> tuple[Figure, list[Axes]]:
    """Titled panels under a legend. They are placed by hand, in inches: a layout engine would triple the time."""
    total, columns = (COLUMN_WIDTH, min(len(titles), 2)) if len(titles) <= IN_A_COLUMN else (PAGE_WIDTH, 4)
    rows, width, height = math.ceil(len(titles) / columns), total / columns, 2.1 if columns == 1 else 1.5
    characters = int(16 * (width - 0.5))
    titles = [textwrap.fill(shortened(title, 2 * characters), characters) for title in titles]
    heading = 0.12 * max(title.count("\n") for title in titles)
    height += heading
    labels = [shortened(name) for name in styles]
    legend_columns = max(1, int(total / (0.45 + 0.052 * max(map(len, labels)))))
    size = np.array([total, height * rows + 0.15 * math.ceil(len(labels) / legend_columns) + 0.05])
    figure = Figure(figsize=tuple(size))
    handles = [Line2D([], [], **style) for style in styles.values()]
    figure.legend(handles, labels, loc="upper left", ncols=legend_columns, columnspacing=1, borderaxespad=0)
    placed = []
    for place, (title, y_label) in enumerate(zip(titles, y_labels, strict=True)):
        row, column = divmod(place, columns)
        corner = np.array([width * column + 0.5, height * (rows - 1 - row) + 0.36]) / size
        axes = figure.add_axes((*corner, *(np.array([width - 0.6, height - heading - 0.6]) / size)))
        axes.set_title(title, y=1, pad=4)
        axes.set_xlabel(x_label, labelpad=2)
        axes.set_ylabel(y_label if column == 0 or y_label != y_labels[place - 1] else "", labelpad=2)
        axes.tick_params(length=2, pad=2)
        axes.locator_params(axis="y", nbins=4)
        placed.append(axes)
    return figure, placed


def draw_lines(axes: Axes, rows: pd.DataFrame, styles: Styles) -> None:
    """Each method's mean score against the column ``x``, in a band of one standard deviation.

    Categories are spaced evenly, which suits grids of powers and of words alike.
    """
    x = rows["x"]
    is_even = x.dtype == "category"
    for name, line in rows.assign(x=x.cat.codes if is_even else x).sort_values("x").groupby("name"):
        places, mean, spread = (line[column].to_numpy(float) for column in ("x", SCORE, f"{SCORE}_std"))
        axes.plot(places, mean, **styles[name])
        axes.fill_between(places, mean - spread, mean + spread, color=styles[name]["color"], alpha=0.1, linewidth=0)
    if is_even:
        set_ticks(axes, dict(enumerate(shortened(value, 14) for value in x.cat.categories)))


def set_ticks(axes: Axes, labels: dict[Any, str]) -> None:
    """Label as many of the places on the x axis as there is room for."""
    characters = 17 * axes.get_position().width * axes.figure.get_figwidth()  # type: ignore[union-attr]
    room = max(2, int(characters / (1 + np.mean(list(map(len, labels.values()))))))
    shown = list(labels)[:: math.ceil(len(labels) / room)]
    axes.set_xticks(shown, [labels[place] for place in shown])


def as_categories(values: pd.Series) -> pd.Categorical:
    """With the numbers first, by size, and then the words."""
    distinct = pd.Series(sorted(values.unique()))
    return pd.Categorical(values, distinct[pd.to_numeric(distinct, errors="coerce").sort_values(kind="stable").index])
