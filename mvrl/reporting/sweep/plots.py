"""Plots of a sweep: the score against the labels, the protocol, each swept setting and time."""

import re
from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from mvrl.reporting.figures import Plot, plot_style, shortened
from mvrl.reporting.sweep.comparisons import Ranking, rankings
from mvrl.reporting.sweep.naming import as_typed, capitalised, label_phrase, seen_share, with_remark
from mvrl.reporting.sweep.panels import MAX_PANELS, Styles, draw_lines, facets, method_styles, set_ticks
from mvrl.reporting.sweep.rank_plot import critical_difference_figure
from mvrl.reporting.sweep.summary import SCORE, Summary, by_interest, metric_title

MAX_SENSITIVITY_PANELS = 48
SPREAD = "mean and standard deviation over seeds."


def summary_figures(trials: pd.DataFrame) -> dict[str, Figure]:
    """Every plot that the trials allow, by key."""
    if trials.empty:
        return {}
    summary = Summary(trials)
    return {plot.key: plot.figure for plot in [*map(rank_plot, rankings(summary)), *score_plots(summary)]}


def plot_key(*parts: str) -> str:
    return "_".join(re.findall(r"[A-Za-z0-9.]+", " ".join(parts)))


def rank_plot(ranking: Ranking) -> Plot:
    rows, test = ranking.rows, ranking.test
    p_value = "< 0.001" if test.p_value < 0.001 else f"= {test.p_value:.3f}"
    note = (
        f"By {metric_title(rows)} on {ranking.n_sets} data sets; 1 is best. Friedman's test: p {p_value}."
        f" A bar joins methods that the tests cannot tell apart (critical difference {test.critical_difference:.2f})."
    )
    if ranking.left_out:
        note += f" Left out for missing results: {', '.join(ranking.left_out)}."
    ratio, labels = rows[["label_ratio", "labels"]].iloc[0]
    key = plot_key("ranks", labels if pd.isna(ratio) else f"{ratio:g}", ranking.protocol)
    title = ", ".join(filter(None, [f"Average ranks with {label_phrase(rows)}", ranking.protocol]))
    return Plot(key, title, note, critical_difference_figure(ranking.methods, test))


@plot_style()
def score_plots(summary: Summary) -> list[Plot]:
    """The deciding metric against whatever the sweep varied, and against time."""
    chosen = summary.chosen(SCORE).dropna(subset=SCORE)
    if chosen.empty:
        return []
    styles, main = method_styles(summary.configurations), next(by_interest(chosen))
    return [
        *_against_labels(chosen, styles),
        *_against_protocol(main, summary.protocols, styles),
        *_against_settings(summary, styles),
        _against_time(main, styles),
    ]


def _against_labels(chosen: pd.DataFrame, styles: Styles) -> Iterator[Plot]:
    per_class = chosen["labels"].str.extract(r"(\d+) a class")[0].astype(float)
    for key, amounts in {"label_ratio": chosen["label_ratio"], "labels_per_class": per_class}.items():
        rows = chosen.assign(amount=amounts)[amounts > 0]
        if rows["amount"].nunique() < 2:
            continue
        name = key.replace("_", " ")
        figure, parts, cut = facets(rows, styles, f"{name} (share labelled, with validation)")
        for axes, part in parts:
            draw_lines(axes, part, part["amount"], styles)
            if part["amount"].max() > 10 * part["amount"].min():
                axes.set_xscale("log")
                axes.xaxis.set_minor_locator(NullLocator())
            ticks = part.groupby("amount")
            set_ticks(axes, {at: f"{same['labels'].iloc[0].split()[0]}\n({seen_share(same)})" for at, same in ticks})
        yield Plot(key, f"{capitalised(metric_title(rows))} against {name}", capitalised(SPREAD) + cut, figure)


def _against_protocol(chosen: pd.DataFrame, protocols: pd.DataFrame, styles: Styles) -> Iterator[Plot]:
    """A panel for each data set and value of the other swept settings of the protocol."""
    for setting, values in protocols.loc[chosen.index].items():
        others = as_typed(protocols.loc[chosen.index].drop(columns=setting))
        rows = chosen.assign(value=values, data=with_remark(chosen["content"], others))
        rows = rows[rows.groupby("data")["value"].transform("nunique") > 1]
        if rows.empty:
            continue
        figure, parts, cut = facets(rows, styles, setting)
        numbers = pd.to_numeric(rows["value"], errors="coerce")
        for axes, part in parts:
            if numbers.notna().all():
                draw_lines(axes, part, numbers, styles)
            else:
                _draw_evenly(axes, part, rows["value"], styles)
        title = f"{capitalised(metric_title(rows))} against {setting}"
        yield Plot(setting.replace(".", "_"), title, f"With {label_phrase(rows)}; {SPREAD}{cut}", figure)


def _against_settings(summary: Summary, styles: Styles) -> Iterator[Plot]:
    settings = summary.swept.drop(columns=["tune", "tuning.metric"], errors="ignore")
    for setting, values in settings.items():
        rows = summary.configurations.assign(value=values).dropna(subset=["value", SCORE])
        if rows.empty:
            continue
        rows = summary.chosen(SCORE, among=next(by_interest(rows)), by="value")
        limit = min(MAX_PANELS, max(1, MAX_SENSITIVITY_PANELS // settings.shape[1]))
        figure, parts, cut = facets(rows, styles, setting, limit)
        for axes, part in parts:
            _draw_evenly(axes, part, rows["value"], styles)
        note = (
            f"With {label_phrase(rows)}; {SPREAD}"
            f" At each value, any other swept settings are chosen on validation scores.{cut}"
        )
        yield Plot(plot_key("sensitivity", setting.replace(".", "_")), f"Sensitivity to {setting}", note, figure)


def _against_time(chosen: pd.DataFrame, styles: Styles) -> Plot:
    figure, parts, cut = facets(chosen, styles, "seconds to fit")
    for axes, rows in parts:
        seconds = rows["seconds"].clip(lower=1e-3)
        axes.set(xscale="log", xlim=(seconds.min() / 3.2, seconds.max() * 3.2))
        axes.xaxis.set(major_locator=LogLocator(numticks=6), minor_locator=NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        for name, time, score in zip(rows["name"], seconds, rows[SCORE], strict=True):
            axes.plot(time, score, **styles[name])[0].set_markersize(7)
    note = f"Means with {label_phrase(chosen)}. Up and to the left is better.{cut}"
    return Plot("time", f"{capitalised(metric_title(chosen))} against time", note, figure)


def _draw_evenly(axes: Axes, rows: pd.DataFrame, values: pd.Series, styles: Styles) -> None:
    """Space the values evenly, which suits grids of powers and of words alike."""
    places = {value: place for place, value in enumerate(sorted(values.unique(), key=_numbers_first))}
    draw_lines(axes, rows, rows["value"].map(places), styles)
    set_ticks(axes, {place: shortened(value, 14) for value, place in places.items()})


def _numbers_first(value: str) -> tuple[float, str]:
    try:
        return float(value), value
    except ValueError:
        return float("inf"), value
