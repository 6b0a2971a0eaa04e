"""Plots of a sweep: ranks, the score against the labels, the protocol and time, and t-SNE of an embedding."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from mvrl.evaluation.embedding import tsne
from mvrl.evaluation.significance import ALPHA, RankTest, rank_test
from mvrl.reporting.figures import INK, MUTED, PALETTE, Plot, dot, shortened, subplots
from mvrl.reporting.sweep import panels
from mvrl.reporting.sweep.naming import as_typed, capitalised, label_phrase, metric_phrase, seen_share, with_remark
from mvrl.reporting.sweep.panels import MAX_PANELS, PAGE_WIDTH, SPREAD, Styles, facets, plot_key, print_style
from mvrl.reporting.sweep.selection import PaperSelection
from mvrl.reporting.sweep.summary import SCORE, Summary, by_interest
from mvrl.reporting.sweep.training_plots import convergence_plots, heat_maps, sensitivity_plots

PAPERS_FIGURE = ("noisy_mnist", "mvdgat", 0.15)
MIN_ROWS = 5
# t-SNE takes most of a report's time, so only the paper's figure gets all 1,000 rows of a sample.
MAX_ROWS = 500


def summary_figures(trials: pd.DataFrame) -> dict[str, Figure]:
    """Every plot that the trials allow, by key."""
    summary, selection = Summary(trials), PaperSelection()
    return {plot.key: plot.figure for plot in [*rank_plots(summary, selection), *score_plots(summary, selection)]}


@print_style()
def score_plots(summary: Summary, selection: PaperSelection) -> list[Plot]:
    """The deciding metric against whatever the sweep varied and against time, and the course of training."""
    if (compared := selection.compared(summary)).empty:
        return []
    styles = panels.method_styles(pd.concat([compared, selection.apply(summary.configurations)]))
    main = next(by_interest(compared))
    return [
        *_against_labels(compared, styles),
        *_against_protocol(main, summary.protocols.loc[main.index], styles),
        *sensitivity_plots(summary, selection, styles),
        *islice(heat_maps(summary, selection), MAX_PANELS),
        *islice(convergence_plots(summary, main, styles), MAX_PANELS),
        _against_time(main, styles),
    ]


def _against_labels(chosen: pd.DataFrame, styles: Styles) -> Iterator[Plot]:
    per_class = chosen["labels"].str.extract(r"(\d+) a class")[0].astype(float)
    for key, amounts in {"label_ratio": chosen["label_ratio"], "labels_per_class": per_class}.items():
        rows, name = chosen.assign(x=amounts)[amounts > 0], key.replace("_", " ")
        if rows["x"].nunique() > 1:
            figure, cut = facets(rows, styles, name, _draw_by_labels)
            note = f"{capitalised(SPREAD)} With the validation rows, {seen_share(rows)} of the labels are seen.{cut}"
            yield Plot(key, f"{capitalised(metric_phrase(rows))} against {name}", note, figure)


def _draw_by_labels(axes: Axes, rows: pd.DataFrame, styles: Styles) -> None:
    panels.draw_lines(axes, rows, styles)
    if rows["x"].max() > 10 * rows["x"].min():
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    panels.set_ticks(axes, {x: labels.split()[0] for x, labels in rows.groupby("x")["labels"].first().items()})


def _against_protocol(chosen: pd.DataFrame, protocols: pd.DataFrame, styles: Styles) -> Iterator[Plot]:
    """A panel for each data set and value of the other swept settings of the protocol."""
    for setting, values in protocols.items():
        rows = chosen.assign(x=values, data=with_remark(chosen["content"], as_typed(protocols.drop(columns=setting))))
        rows = rows[rows.groupby("data")["x"].transform("nunique") > 1]
        if len(rows):
            numbers = pd.to_numeric(rows["x"], errors="coerce")
            x = numbers if numbers.notna().all() else panels.as_categories(rows["x"])
            figure, cut = facets(rows.assign(x=x), styles, setting, panels.draw_lines)
            title = f"{capitalised(metric_phrase(rows))} against {setting}"
            yield Plot(setting.replace(".", "_"), title, f"With {label_phrase(rows)}; {SPREAD}{cut}", figure)


def _against_time(chosen: pd.DataFrame, styles: Styles) -> Plot:
    figure, cut = facets(chosen, styles, "seconds to fit", _draw_by_time)
    note = f"Means with {label_phrase(chosen)}. Up and to the left is better.{cut}"
    return Plot("time", f"{capitalised(metric_phrase(chosen))} against time", note, figure)


def _draw_by_time(axes: Axes, rows: pd.DataFrame, styles: Styles) -> None:
    seconds = rows["seconds"].clip(lower=1e-3)
    decades = np.floor(np.log10(seconds.min() / 1.2)), np.ceil(np.log10(seconds.max() * 1.2))
    axes.set(xscale="log", xlim=(10 ** decades[0], 10 ** decades[1]))
    axes.xaxis.set(major_locator=LogLocator(numticks=4), minor_locator=NullLocator(), major_formatter="{x:g}")
    for name, time, score in zip(rows["name"], seconds, rows[SCORE], strict=True):
        axes.plot(time, score, **styles[name])[0].set_markersize(5)


def rank_plots(summary: Summary, selection: PaperSelection) -> Iterator[Plot]:
    """Average ranks, wherever two methods have finished on the same two data sets.

    Friedman's test needs independent sets. So each protocol has its own ranking, and versions of a set count as one.
    """
    chosen = selection.compared(summary)
    for rows in by_interest(chosen.assign(protocol=as_typed(summary.protocols.loc[chosen.index])), "protocol"):
        scores = rows.pivot(index="data", columns="name", values=SCORE)
        full = _without_gaps(scores)
        by_set = full.groupby(rows.groupby("data")["origin"].first()).mean()
        if min(by_set.shape) < 2:
            continue
        test = rank_test(by_set.round(10))  # rounding keeps the order of a sum from breaking an exact tie
        p_value = "< 0.001" if test.p_value < 0.001 else f"= {test.p_value:.3f}"
        note = (
            f"By {metric_phrase(rows)} on {len(by_set)} data sets; 1 is best. Friedman's test: p {p_value}. A bar joins"
            f" methods that the tests cannot tell apart (critical difference {test.critical_difference:.2f})."
        )
        if left_out := [*scores.columns.difference(full.columns), *scores.index.difference(full.index)]:
            note += f" Left out for missing results: {', '.join(left_out)}."
        ratio, labels, protocol = rows[["label_ratio", "labels", "protocol"]].iloc[0]
        key = plot_key("ranks", labels if pd.isna(ratio) else f"{ratio:g}", protocol)
        title = ", ".join(filter(None, [f"Average ranks with {label_phrase(rows)}", protocol]))
        yield Plot(key, title, note, _critical_difference_figure(list(full.columns), test))


def _without_gaps(scores: pd.DataFrame) -> pd.DataFrame:
    """Drop the emptiest method or data set until every method has a score on every set."""
    while (gaps := scores.isna()).any(axis=None):
        by_method, by_set = gaps.mean(axis=0), gaps.mean(axis=1)
        if by_method.max() >= by_set.max():
            scores = scores.drop(columns=by_method.idxmax())
        else:
            scores = scores.drop(index=by_set.idxmax())
    return scores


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
def _critical_difference_figure(methods: Sequence[str], test: RankTest) -> Figure:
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


def embedding_plots(summary: Summary) -> Iterator[Plot]:
    """A plot for each data set, drawn only when it is asked for, since each takes seconds.

    It shows the method with the best validation accuracy at the highest label ratio. The MvDGAT paper's Figure 2 comes
    first if the sweep has it.
    """
    rows = summary.chosen("accuracy").dropna(subset="nmi")
    rows = rows.assign(paper=[key == PAPERS_FIGURE for key in zip(rows["dataset"], rows["name"], rows["label_ratio"])])
    rows = rows.sort_values(["paper", "label_ratio", "validation_accuracy"], ascending=False)
    for _, candidates in rows.groupby("content", sort=False):
        for configuration in candidates.index:
            sample = next(filter(None, map(summary.stored.sample, summary.trial_keys(configuration))), None)
            if sample is not None and len(sample["labels"]) >= MIN_ROWS:
                yield _embedding_plot(candidates.loc[[configuration]], sample)
                break


@print_style()
def _embedding_plot(rows: pd.DataFrame, sample: dict[str, np.ndarray]) -> Plot:
    row = rows.iloc[0]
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
        dots = [dot(colour, edge=colour) for colour in PALETTE[: len(classes)]]
        figure.legend(dots, [shortened(str(name), 20) for name in classes], loc="outside right center")
    else:
        note += f" Colours repeat over the {len(classes)} classes."
    method = f"{row['name']} {row['settings']}".strip()
    title = f"{row['data']}: {method} with {label_phrase(rows)}"
    return Plot(plot_key("tsne", row["dataset"], str(row.name)), title, note, figure)
