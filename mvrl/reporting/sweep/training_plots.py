"""How a method trains: sensitivity to one hyperparameter, a heat map over two, and convergence over the epochs."""

from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mvrl.core.names import counted
from mvrl.reporting.figures import INK, Plot, shortened, subplots
from mvrl.reporting.sweep import panels
from mvrl.reporting.sweep.naming import as_typed, capitalised, label_phrase, metric_phrase
from mvrl.reporting.sweep.panels import MAX_PANELS, SPREAD, Styles, as_categories, plot_key
from mvrl.reporting.sweep.selection import PaperSelection, in_order
from mvrl.reporting.sweep.summary import PROBLEM, SCORE, Summary, by_interest

MAX_SENSITIVITY_PANELS = 48
MAX_SEEDS = 10  # whose histories are drawn
GRID_SHARE = 0.75  # of its cells, more of which a grid has. Varying one hyperparameter at a time gives no more.
ANNOTATED = 9  # columns of a heat map that have room for their figures
LOSS, VALIDATION = "loss/total", "validation/score"


def sensitivity_plots(summary: Summary, selection: PaperSelection, styles: Styles) -> Iterator[Plot]:
    """The score against each swept hyperparameter."""
    swept = _swept(summary, selection)
    for name in swept:
        if (rows := held_fixed(summary, selection, [name])).empty:
            continue
        rows, shown = next(by_interest(rows)), selection.hyperparameter_name(name)
        limit = min(MAX_PANELS, max(1, MAX_SENSITIVITY_PANELS // len(swept)))
        figure, cut = panels.facets(rows.assign(x=as_categories(rows[name])), styles, shown, panels.draw_lines, limit)
        note = f"With {label_phrase(rows)}; {SPREAD} {_held_note(rows)}{cut}"
        yield Plot(plot_key("sensitivity", name.replace(".", "_")), f"Sensitivity to {shown}", note, figure)


def heat_maps(summary: Summary, selection: PaperSelection) -> Iterator[Plot]:
    """The score over each grid of two hyperparameters, for each method and data set."""
    for pair in combinations(_swept(summary, selection), 2):
        grids = held_fixed(summary, selection, list(pair))
        for rows in islice(by_interest(grids), 1) if len(grids) else ():
            for (data, method), grid in rows.groupby(["data", "name"], sort=False):
                across, down = (selection.hyperparameter_name(name) for name in pair)
                title = f"{capitalised(metric_phrase(grid))} of {method} on {data}, by {across} and {down}"
                note = f"In per cent, with {label_phrase(grid)}; means over seeds. {_held_note(grid)}"
                key = plot_key("heatmap", *(name.replace(".", "_") for name in pair), method, data)
                yield Plot(key, title, note, _heat_map(grid, pair, (across, down)))


def held_fixed(summary: Summary, selection: PaperSelection, names: list[str]) -> pd.DataFrame:
    """For each method and problem, the configurations that differ in the hyperparameters `names` and in nothing else.

    Where the others were swept too, their values are those with which most was tried, and among these the ones with
    the best validation score. The scores are taken over the seeds that all of the configurations have finished. The
    added columns are `names`, and ``held``, which gives the others as text.
    """
    rows = summary.configurations
    rows = rows[(rows["trials"] > 0) & (rows["tune"] != "each")].dropna(subset=SCORE)  # each: tuned anew at each value
    rows = selection.apply(rows).join(summary.swept[names]).dropna(subset=names)
    found = []
    for _, own in rows.groupby([*PROBLEM, "name"], sort=False)[[*names, "trials", "validation_score"]]:
        others = summary.hyperparameters.loc[own.index].drop(columns=names).fillna("unset")
        held = as_typed(others.loc[:, others.nunique() > 1].rename(columns=selection.hyperparameter_name))
        own = own.assign(held=held).sort_values("trials", ascending=False).drop_duplicates([*names, "held"])
        slices = [part for _, part in own.groupby("held") if _is_grid(part[names])]
        if not slices:
            continue
        best = max(slices, key=lambda part: (len(part), np.nan_to_num(part["validation_score"].max(), nan=-np.inf)))
        scores = pd.DataFrame(summary.paired(list(best.index), SCORE)[0], best.index)
        if not scores.empty:
            found.append(best.assign(**{SCORE: scores.mean(axis=1), f"{SCORE}_std": scores.std(axis=1)}))
    if not found:
        return rows[:0]
    kept = pd.concat(found)
    return rows.loc[kept.index].assign(**kept)


def convergence_plots(summary: Summary, rows: pd.DataFrame, styles: Styles) -> Iterator[Plot]:
    """For each data set of the configurations `rows`, the validation score and each method's loss by epoch."""
    for data, part in rows.groupby("data", sort=False):
        runs = {}
        for configuration, name in in_order(part)["name"].items():
            histories = map(summary.stored.history, summary.trial_keys(configuration)[:MAX_SEEDS])
            if own := [history.set_index("epoch") for history in histories if LOSS in history]:
                runs[name] = own
        if runs:
            yield _convergence_plot(data, part, runs, styles)


def _convergence_plot(data: str, rows: pd.DataFrame, runs: dict[str, list[pd.DataFrame]], styles: Styles) -> Plot:
    validated = [name for name, own in runs.items() if any(VALIDATION in history for history in own)]
    losses = list(runs)[: panels.IN_A_COLUMN - 1]
    titles, y_labels = [data] * bool(validated) + losses, ["validation score"] * bool(validated)
    lines = {name: styles[name] | {"marker": ""} for name in runs}
    figure, axes = panels.panels(titles, lines, "epoch", y_labels + ["training loss"] * len(losses))
    for name in validated:
        _draw_epochs(axes[0], runs[name], VALIDATION, lines[name])
    for panel, name in zip(axes[bool(validated) :], losses):
        _draw_epochs(panel, runs[name], LOSS, lines[name])
    seeds = counted(max(map(len, runs.values())), "seed")
    note = f"With {label_phrase(rows)}. Faint lines are {seeds}, and a full line is their mean until the first stops."
    return Plot(plot_key("convergence", data), f"Convergence on {data}", note, figure)


def _draw_epochs(axes: Axes, histories: list[pd.DataFrame], column: str, style: dict[str, object]) -> None:
    curves = [history[column].dropna() for history in histories if column in history]
    # Past the first seed's end, a mean would jump each time that another seed stops.
    axes.plot(pd.concat(curves, axis=1, join="inner").mean(axis=1), **style)  # type: ignore[arg-type]
    for curve in curves:
        axes.plot(curve, color=style["color"], alpha=0.2, linewidth=0.6)
    axes.locator_params(axis="x", nbins=4, integer=True)


def _heat_map(rows: pd.DataFrame, pair: tuple[str, str], labels: tuple[str, str]) -> Figure:
    across, down = (as_categories(rows[name]).categories for name in pair)
    grid = 100 * rows.pivot(index=pair[1], columns=pair[0], values=SCORE).loc[down, across].to_numpy(float)
    figure, axes = subplots((panels.COLUMN_WIDTH, min(0.7 + 0.3 * len(down), 3.0)))
    axes.set(xlabel=labels[0], ylabel=labels[1])
    axes.set_title(shortened(f"{rows['name'].iloc[0]} on {rows['data'].iloc[0]}", 44))
    image = axes.pcolormesh(range(len(across)), range(len(down)), grid, cmap="viridis", shading="nearest")
    figure.colorbar(image, label=f"{metric_phrase(rows)} (%)", aspect=15)
    axes.grid(False)
    panels.set_ticks(axes, dict(enumerate(shortened(value, 12) for value in across)))
    axes.set_yticks(range(len(down)), [shortened(value, 12) for value in down])
    light = np.nanmin(grid) + 0.6 * (np.nanmax(grid) - np.nanmin(grid))
    for (row, column), score in np.ndenumerate(grid):
        if len(across) <= ANNOTATED and not np.isnan(score):
            colour, weight = INK if score > light else "white", "bold" if score == np.nanmax(grid) else None
            axes.text(column, row, f"{score:.1f}", ha="center", va="center", color=colour, weight=weight, size=6)
    return figure


def _swept(summary: Summary, selection: PaperSelection) -> list[str]:
    names = [name for name in summary.swept if name.partition(".")[0] not in ("tune", "tuning")]
    return [name for name in selection.hyperparameters or names if name in names]


def _is_grid(values: pd.DataFrame) -> bool:
    counts = values.nunique()
    return bool(counts.min() > 1 and len(values) > GRID_SHARE * counts.prod())


def _held_note(rows: pd.DataFrame) -> str:
    """Which values the other swept hyperparameters have, with the method and data set where these differ."""
    held = rows[["held", "name", "data"]].drop_duplicates(["data", "name"])
    values = list(held["held"].unique())
    if len(values) > 1:
        values = [f"{text} for {name} on {data}" for text, name, data in held.to_numpy() if text]
    return "Everything else is fixed" + (f": {'; '.join(values)}." if any(values) else ".")
