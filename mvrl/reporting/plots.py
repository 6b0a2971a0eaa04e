"""Plots of a sweep: accuracy against the label ratio, each swept setting and time, with a panel for each data set."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from mvrl.reporting.comparisons import Ranking, rankings
from mvrl.reporting.figures import INK, MUTED, PALETTE, plot_style, shortened
from mvrl.reporting.rank_plot import critical_difference_figure
from mvrl.reporting.summary import Summary, ratios_by_interest
from mvrl.reporting.table import percent

METRIC = "fused_accuracy"
# A panel takes about a tenth of a second, so these bound a report's time.
MAX_PANELS = 16
MAX_SENSITIVITY_PANELS = 48
MAX_TICKS = 8


@dataclass(frozen=True)
class Plot:
    """A figure with its caption. ``key`` is a name for it that is safe in a file name or a W&B panel."""

    key: str
    title: str
    note: str
    figure: Figure


def summary_figures(trials: pd.DataFrame) -> dict[str, Figure]:
    """Every plot that the trials allow, by key."""
    if trials.empty:
        return {}
    summary = Summary(trials)
    return {plot.key: plot.figure for plot in [*map(rank_plot, rankings(summary)), *accuracy_plots(summary)]}


def rank_plot(ranking: Ranking) -> Plot:
    ratio, test = percent(ranking.label_ratio), ranking.test
    p_value = "< 0.001" if test.p_value < 0.001 else f"= {test.p_value:.3f}"
    note = (
        f"By fused accuracy on {ranking.n_sets} data sets; 1 is best. Friedman's test: p {p_value}."
        f" A bar joins methods that the tests cannot tell apart (critical difference {test.critical_difference:.2f})."
    )
    if ranking.left_out:
        note += f" Left out for missing results: {', '.join(ranking.left_out)}."
    figure = critical_difference_figure(ranking.methods, test)
    return Plot(f"ranks_{ranking.label_ratio:g}", f"Average ranks with {ratio} labels", note, figure)


@plot_style()
def accuracy_plots(summary: Summary) -> list[Plot]:
    """Fused accuracy against the label ratio if several were run, against each swept setting, and against time."""
    chosen = summary.chosen(METRIC).dropna(subset=METRIC)
    if chosen.empty:
        return []
    styles = _styles(chosen)
    plots = [_against_labels(chosen, styles)] if chosen["label_ratio"].nunique() > 1 else []
    return [*plots, *_against_settings(summary, styles), _against_time(chosen, styles)]


def _against_labels(chosen: pd.DataFrame, styles: dict[str, dict[str, Any]]) -> Plot:
    figure, parts, cut = _facets(chosen, styles, "labelled share")
    for axes, rows in parts:
        _draw_lines(axes, rows, rows["label_ratio"], styles)
        ratios = sorted(rows["label_ratio"].unique())
        if ratios[-1] > 10 * ratios[0]:
            axes.set_xscale("log")
            axes.xaxis.set_minor_locator(NullLocator())
        _set_ticks(axes, {ratio: percent(ratio) for ratio in ratios})
    return Plot("label_ratio", "Accuracy against label ratio", f"Mean and standard deviation over seeds.{cut}", figure)


def _against_settings(summary: Summary, styles: dict[str, dict[str, Any]]) -> Iterator[Plot]:
    settings = summary.swept.drop(columns="tune", errors="ignore")
    for setting, values in settings.items():
        rows = summary.configurations.assign(value=values).dropna(subset=["value", METRIC])
        if rows.empty:
            continue
        rows = summary.chosen(METRIC, among=_at_main_ratio(rows), by="value")
        limit = min(MAX_PANELS, max(1, MAX_SENSITIVITY_PANELS // settings.shape[1]))
        figure, parts, cut = _facets(rows, styles, setting, limit)
        # Values are spaced evenly, which suits grids of powers and of words alike.
        order = sorted(rows["value"].unique(), key=_numbers_first)
        places = {value: place for place, value in enumerate(order)}
        for axes, part in parts:
            _draw_lines(axes, part, part["value"].map(places), styles)
            _set_ticks(axes, {place: shortened(value, 14) for value, place in places.items()})
        note = (
            f"With {percent(rows['label_ratio'].iloc[0])} labels; mean and standard deviation over seeds."
            f" At each value, any other swept settings are chosen on validation scores.{cut}"
        )
        yield Plot(f"sensitivity_{setting.replace('.', '_')}", f"Sensitivity to {setting}", note, figure)


def _against_time(chosen: pd.DataFrame, styles: dict[str, dict[str, Any]]) -> Plot:
    chosen = _at_main_ratio(chosen)
    figure, parts, cut = _facets(chosen, styles, "seconds to fit")
    for axes, rows in parts:
        seconds = rows["seconds"].clip(lower=1e-3)
        axes.set(xscale="log", xlim=(seconds.min() / 3.2, seconds.max() * 3.2))
        axes.xaxis.set(major_locator=LogLocator(numticks=6), minor_locator=NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        for name, time, score in zip(rows["name"], seconds, rows[METRIC], strict=True):
            axes.plot(time, score, **styles[name])[0].set_markersize(7)
    note = f"Means with {percent(chosen['label_ratio'].iloc[0])} labels. Up and to the left is better.{cut}"
    return Plot("time", "Accuracy against time", note, figure)


def _at_main_ratio(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["label_ratio"] == ratios_by_interest(rows)[0]]


def _styles(rows: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """One look for each method in all plots: baselines are grey and dashed."""
    names = rows.drop_duplicates("name").sort_values("name")
    methods = zip(names["name"][~names["baseline"]], cycle(PALETTE), cycle("osD^v"))
    baselines = zip(names["name"][names["baseline"]], cycle((INK, MUTED, "#98a2b3")), cycle("x+*"))
    return {
        name: {"color": colour, "marker": marker, "linestyle": line, "markersize": 4, "linewidth": 1.4}
        for group, line in ((methods, "-"), (baselines, "--"))
        for name, colour, marker in group
    }


def _facets(
    rows: pd.DataFrame, styles: dict[str, dict[str, Any]], x_label: str, limit: int = MAX_PANELS
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]], str]:
    """A labelled figure, each panel with its data set's rows, and a sentence on the sets that did not fit."""
    sets = list(rows.groupby("data"))
    present = set(rows["name"])
    legend = [(shortened(name), Line2D([], [], **style)) for name, style in styles.items() if name in present]
    figure, axes = _panels([name for name, _ in sets[:limit]], x_label, legend)
    cut = f" The first {limit} of {len(sets)} data sets are drawn." if len(sets) > limit else ""
    return figure, [(panel, part) for panel, (_, part) in zip(axes, sets, strict=False)], cut


def _panels(titles: list[str], x_label: str, legend: list[tuple[str, Line2D]]) -> tuple[Figure, list[Axes]]:
    """Titled panels under a legend. They are placed by hand, in inches: a layout engine would triple the time."""
    rows = math.ceil(len(titles) / 4)
    columns = math.ceil(len(titles) / rows)
    width, height = {1: (7.0, 3.8), 2: (5.0, 3.4), 3: (3.9, 2.9), 4: (3.0, 2.6)}[columns]
    labels, handles = zip(*legend, strict=True)
    legend_columns = int(width * columns / (0.7 + 0.07 * max(map(len, labels))))
    size = np.array([width * columns, height * rows + 0.2 * math.ceil(len(legend) / legend_columns) + 0.1])
    figure = Figure(figsize=tuple(size))
    figure.set_layout_engine("none")
    figure.legend(handles, labels, loc="upper left", ncols=legend_columns)
    panels = []
    for place, title in enumerate(titles):
        row, column = divmod(place, columns)
        corner = np.array([width * column + 0.65, height * (rows - 1 - row) + 0.5]) / size
        panel = figure.add_axes((*corner, *(np.array([width - 0.8, height - 0.85]) / size)))
        panel.set_title(shortened(title, int(10 * width)), y=1)
        panel.set(xlabel=x_label, ylabel="" if column else "fused accuracy")
        panel.locator_params(axis="y", nbins=5)
        panels.append(panel)
    return figure, panels


def _draw_lines(axes: Axes, rows: pd.DataFrame, x: pd.Series, styles: dict[str, dict[str, Any]]) -> None:
    for name, line in rows.assign(x=x).sort_values("x").groupby("name"):
        places, mean, spread = (line[column].to_numpy(float) for column in ("x", METRIC, f"{METRIC}_std"))
        axes.plot(places, mean, **styles[name])
        axes.fill_between(places, mean - spread, mean + spread, color=styles[name]["color"], alpha=0.1, linewidth=0)


def _set_ticks(axes: Axes, labels: dict[Any, str]) -> None:
    shown = list(labels)[:: math.ceil(len(labels) / MAX_TICKS)]
    axes.set_xticks(shown, [labels[place] for place in shown])


def _numbers_first(value: str) -> tuple[float, str]:
    try:
        return float(value), value
    except ValueError:
        return float("inf"), value
