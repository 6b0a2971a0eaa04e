"""t-SNE of a trial's input beside its embedding."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from mvrl.evaluation.embedding import tsne
from mvrl.reporting.figures import PALETTE, Plot, plot_style, shortened
from mvrl.reporting.sweep.naming import label_phrase
from mvrl.reporting.sweep.plots import plot_key
from mvrl.reporting.sweep.summary import Summary

Sample = dict[str, NDArray[Any]]
PAPERS_FIGURE = ("noisy_mnist", "mvdgat", 0.15)
MIN_ROWS = 5
# t-SNE takes most of a report's time, so only the paper's figure gets all 1,000 rows of a sample.
MAX_ROWS = 500


def embedding_plots(summary: Summary, load_sample: Callable[[str], Sample | None]) -> Iterator[Plot]:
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
                yield _plot(row, sample)
                break


@plot_style()
def _plot(row: pd.Series, sample: Sample) -> Plot:
    figure = Figure(figsize=(10, 4))
    count = len(sample["labels"])
    shown = np.random.default_rng(0).permutation(count)[: count if row["paper"] else MAX_ROWS]
    labels, classes = sample["labels"][shown], sample["classes"]
    colours = np.take(PALETTE, labels, mode="wrap")
    sides = {"input (view 1)": sample["inputs"], "embedding (view 1)": sample["embedding"]}
    for axes, (title, points) in zip(figure.subplots(1, 2), sides.items(), strict=True):
        axes.set_title(title)
        axes.scatter(*tsne(points[shown]).T, c=colours, s=11, alpha=0.8, linewidths=0, rasterized=True)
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
