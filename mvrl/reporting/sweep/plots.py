"""Plots of a sweep: ranks, the score against the labels, the protocol and time, and t-SNE of an embedding."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from numpy.typing import NDArray

from mvrl.evaluation.embedding import tsne
from mvrl.evaluation.significance import ALPHA, RankTest
from mvrl.reporting.figures import INK, MUTED, PALETTE, Plot, shortened, subplots
from mvrl.reporting.sweep.comparisons import Ranking, rankings
from mvrl.reporting.sweep.naming import as_typed, capitalised, label_phrase, seen_share, with_remark
from mvrl.reporting.sweep.panels import (
    MAX_PANELS,
    PAGE_WIDTH,
    SPREAD,
    Styles,
    draw_evenly,
    draw_lines,
    facets,
    method_styles,
    metric_label,
    plot_key,
    print_style,
    set_ticks,
)
from mvrl.reporting.sweep.selection import PaperSelection
from mvrl.reporting.sweep.summary import SCORE, Summary, by_interest
from mvrl.reporting.sweep.training_plots import Histories, convergence_plots, heat_maps, sensitivity_plots

Arrays = dict[str, NDArray[Any]]
PAPERS_FIGURE = ("noisy_mnist", "mvdgat", 0.15)
MIN_ROWS = 5
# t-SNE takes most of a report's time, so only the paper's figure gets all 1,000 rows of a sample.
MAX_ROWS = 500


def summary_figures(trials: pd.DataFrame) -> dict[str, Figure]:
    """Every plot that the trials allow, by key."""
    if trials.empty:
        return {}
    summary = Summary(trials)
    return {
        plot.key: plot.figure for plot in [*map(rank_plot, rankings(summary)), *score_plots(summary, PaperSelection())]
    }


def rank_plot(ranking: Ranking) -> Plot:
    rows, test = ranking.rows, ranking.test
    p_value = "< 0.001" if test.p_value < 0.001 else f"= {test.p_value:.3f}"
    note = (
        f"By {metric_label(rows)} on {ranking.n_sets} data sets; 1 is best. Friedman's test: p {p_value}."
        f" A bar joins methods that the tests cannot tell apart (critical difference {test.critical_difference:.2f})."
    )
    if ranking.left_out:
        note += f" Left out for missing results: {', '.join(ranking.left_out)}."
    ratio, labels = rows[["label_ratio", "labels"]].iloc[0]
    key = plot_key("ranks", labels if pd.isna(ratio) else f"{ratio:g}", ranking.protocol)
    title = ", ".join(filter(None, [f"Average ranks with {label_phrase(rows)}", ranking.protocol]))
    return Plot(key, title, note, critical_difference_figure(ranking.methods, test))


@print_style()
def score_plots(summary: Summary, selection: PaperSelection, histories: Histories | None = None) -> list[Plot]:
    """The deciding metric against whatever the sweep varied and against time, and the course of training."""
    if (compared := selection.compared(summary)).empty:
        return []
    styles = method_styles(pd.concat([compared, selection.apply(summary.configurations)]))
    main = next(by_interest(compared))
    return [
        *_against_labels(compared, styles),
        *_against_protocol(main, summary.protocols, styles),
        *sensitivity_plots(summary, selection, styles),
        *islice(heat_maps(summary, selection), MAX_PANELS),
        *(islice(convergence_plots(summary, main, styles, histories), MAX_PANELS) if histories else ()),
        _against_time(main, styles),
    ]


def _against_labels(chosen: pd.DataFrame, styles: Styles) -> Iterator[Plot]:
    per_class = chosen["labels"].str.extract(r"(\d+) a class")[0].astype(float)
    for key, amounts in {"label_ratio": chosen["label_ratio"], "labels_per_class": per_class}.items():
        rows = chosen.assign(amount=amounts)[amounts > 0]
        if rows["amount"].nunique() < 2:
            continue
        name = key.replace("_", " ")
        figure, parts, cut = facets(rows, styles, name)
        for axes, part in parts:
            draw_lines(axes, part, part["amount"], styles)
            if part["amount"].max() > 10 * part["amount"].min():
                axes.set_xscale("log")
                axes.xaxis.set_minor_locator(NullLocator())
            ticks = part.groupby("amount")
            set_ticks(axes, {at: same["labels"].iloc[0].split()[0] for at, same in ticks})
        note = f"{capitalised(SPREAD)} With the validation rows, {seen_share(rows)} of the labels are seen.{cut}"
        yield Plot(key, f"{capitalised(metric_label(rows))} against {name}", note, figure)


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
                draw_evenly(axes, part, rows["value"], styles)
        title = f"{capitalised(metric_label(rows))} against {setting}"
        yield Plot(setting.replace(".", "_"), title, f"With {label_phrase(rows)}; {SPREAD}{cut}", figure)


def _against_time(chosen: pd.DataFrame, styles: Styles) -> Plot:
    figure, parts, cut = facets(chosen, styles, "seconds to fit")
    for axes, rows in parts:
        seconds = rows["seconds"].clip(lower=1e-3)
        decades = np.floor(np.log10(seconds.min() / 1.2)), np.ceil(np.log10(seconds.max() * 1.2))
        axes.set(xscale="log", xlim=(10 ** decades[0], 10 ** decades[1]))
        axes.xaxis.set(major_locator=LogLocator(numticks=4), minor_locator=NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        for name, time, score in zip(rows["name"], seconds, rows[SCORE], strict=True):
            axes.plot(time, score, **styles[name])[0].set_markersize(5)
    note = f"Means with {label_phrase(chosen)}. Up and to the left is better.{cut}"
    return Plot("time", f"{capitalised(metric_label(chosen))} against time", note, figure)


def tied_spans(test: RankTest) -> list[tuple[float, float]]:
    """The widest spans of average ranks within which no two methods are shown to differ."""
    ranks = np.sort(test.ranks)
    # Nemenyi's test applies only once Friedman's has found some difference.
    gap = test.critical_difference if test.p_value < ALPHA else np.inf
    spans, covered = [], 0
    for first, rank in enumerate(ranks):
        last = int(np.searchsorted(ranks, rank + gap)) - 1
        if last > max(first, covered):
            spans.append((float(rank), float(ranks[last])))
            covered = last
    return spans


@print_style()
def critical_difference_figure(methods: Sequence[str], test: RankTest) -> Figure:
    """Methods hung from an axis of average rank, with bars across those that tie."""
    count, spans = len(methods), tied_spans(test)
    left = (count + 1) // 2
    top = 0.9 + 0.4 * len(spans)
    figure, axes = subplots((PAGE_WIDTH, 0.4 + 0.17 * (top + left)))
    axes.set(xlim=(1, count), ylim=(top + left - 0.5, 0), xticks=range(1, count + 1, 1 + count // 20), yticks=[])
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


def embedding_plots(summary: Summary, load_sample: Callable[[str], Arrays | None]) -> Iterator[Plot]:
    """A plot for each data set, drawn only when it is asked for, since each takes seconds.

    It shows the method with the best validation accuracy at the highest label ratio. The MvDGAT paper's Figure 2 comes
    first if the sweep has it.
    """
    rows = summary.chosen("accuracy").dropna(subset="nmi")
    rows = rows.assign(paper=[key == PAPERS_FIGURE for key in zip(rows["dataset"], rows["name"], rows["label_ratio"])])
    rows = rows.sort_values(["paper", "label_ratio", "validation_accuracy"], ascending=False)
    finished = summary.trials[summary.trials["status"] == "ok"]
    keys = finished.sort_values("seed").groupby("configuration")["key"]
    for _, candidates in rows.groupby("content", sort=False):
        for configuration, row in candidates.iterrows():
            sample = next(filter(None, map(load_sample, keys.get_group(configuration))), None)
            if sample is not None and len(sample["labels"]) >= MIN_ROWS:
                yield _embedding_plot(row, sample)
                break


@print_style()
def _embedding_plot(row: pd.Series, sample: Arrays) -> Plot:
    figure, pair = subplots((PAGE_WIDTH, 2.8), columns=2)
    count = len(sample["labels"])
    shown = np.random.default_rng(0).permutation(count)[: count if row["paper"] else MAX_ROWS]
    labels, classes = sample["labels"][shown], sample["classes"]
    colours = np.take(PALETTE, labels, mode="wrap")
    sides = {"input (view 1)": sample["inputs"], "embedding (view 1)": sample["embedding"]}
    for axes, (title, points) in zip(pair, sides.items(), strict=True):
        axes.set_title(title)
        axes.scatter(*tsne(points[shown]).T, c=colours, s=5, alpha=0.8, linewidths=0, rasterized=True)
        axes.set_axis_off()
    note = f"{len(labels):,} test rows of the first seed, coloured by their true class."
    if len(classes) <= len(PALETTE):
        dots = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in PALETTE[: len(classes)]]
        figure.legend(dots, [shortened(str(name), 20) for name in classes], loc="outside right center")
    else:
        note += f" Colours repeat over the {len(classes)} classes."
    method = f"{row['name']} {row['settings']}".strip()
    title = f"{row['data']}: {method} with {label_phrase(row.to_frame().T.infer_objects())}"
    return Plot(plot_key("tsne", row["dataset"], str(row.name)), title, note, figure)
