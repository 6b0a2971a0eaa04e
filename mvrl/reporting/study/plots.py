"""A study's plots: held-out predictions against the truth, and the map of the embedding."""

from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter

from mvrl.evaluation.embedding import tsne
from mvrl.evaluation.scored import Scored
from mvrl.reporting.figures import INK, MUTED, PALETTE, Plot, plot_style, shortened

MAP_ROWS = 1_000
MIN_MAP_ROWS = 5
_NAMED_CLASSES = 25
_NAMED_ON_MAP = 40
_LOG_RANGE = 10


@plot_style()
def confusion_plot(held: Scored, classes: list[str]) -> Plot:
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (held.truth, held.outputs.argmax(axis=1)), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = min(2.6 + 0.3 * len(classes), 8)
    figure = Figure(figsize=(side + 0.4, side))
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    axes.set(xlabel="predicted", ylabel="given label")
    axes.grid(visible=False)
    step = -(-len(classes) // _NAMED_CLASSES)
    names = [shortened(name, 18) for name in classes[::step]]
    slant: dict[str, Any] = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if max(map(len, names)) > 3 else {}
    )
    axes.set_xticks(range(0, len(classes), step), names, **slant)
    axes.set_yticks(range(0, len(classes), step), names)
    if step == 1:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.55 else INK
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
    note = "Counts of labelled rows while they were hidden; the shade is the share of the given label's rows."
    return Plot("confusion", "Confusion matrix", note, figure)


@plot_style()
def value_plot(held: Scored) -> Plot:
    truth, predicted = held.truth, held.outputs[:, 0]
    figure = Figure(figsize=(4.8, 4.6))
    axes = figure.subplots()
    axes.scatter(truth, predicted, s=16, alpha=0.7, linewidths=0, rasterized=len(truth) > MAP_ROWS)
    ends = min(truth.min(), predicted.min()), max(truth.max(), predicted.max())
    axes.plot(ends, ends, color=MUTED, linewidth=1, linestyle="--")
    scale = (
        "log" if ends[0] > 0 and ends[1] > _LOG_RANGE * ends[0] and truth.mean() > 1.1 * np.median(truth) else "linear"
    )
    axes.set(xlabel="given value", ylabel="predicted", xscale=scale, yscale=scale)
    if scale == "log":
        for axis in (axes.xaxis, axes.yaxis):
            axis.set(major_formatter="{x:,.10g}", minor_formatter=NullFormatter())
    note = "Labelled rows while they were hidden. A perfect prediction lies on the dashed line."
    return Plot("predicted", "Predicted against true", note, figure)


@plot_style()
def map_plot(points: np.ndarray, shades: np.ndarray, given: np.ndarray, names: list[str], meaning: str) -> Plot:
    """t-SNE of at most `MAP_ROWS` rows. `shades` are numbers in `names` or, if there are none, values."""
    shown = np.random.default_rng(0).permutation(len(points))[:MAP_ROWS]
    places, shades, given = tsne(points[shown]), shades[shown], given[shown]
    figure = Figure(figsize=(8, 5))
    axes = figure.subplots()
    if names:
        colours = to_rgba_array(np.take(PALETTE, shades, mode="wrap"))
    else:
        scale = ScalarMappable(Normalize(*np.nanquantile(shades, [0.02, 0.98])), "viridis")
        colours = scale.to_rgba(shades)
        figure.colorbar(scale, ax=axes, label=meaning, shrink=0.6)
    size = 14 if len(shown) > 200 else 36
    for rows, edge, alpha in ((~given, "none", 0.55), (given, INK, 1.0)):
        axes.scatter(
            places[rows, 0], places[rows, 1], c=colours[rows], s=size, alpha=alpha, edgecolors=edge, linewidths=0.7
        )
    axes.set_axis_off()
    if len(PALETTE) < len(names) <= _NAMED_ON_MAP:  # colours repeat, so a legend would not do
        for shade in np.unique(shades):
            name = shortened(names[shade].removeprefix("cluster "), 14)
            across, up = np.median(places[shades == shade], axis=0)
            axes.text(across, up, name, ha="center", va="center", weight="bold")
    keys = [(shortened(name, 24), colour, "none") for name, colour in zip(names, PALETTE) if len(names) <= len(PALETTE)]
    keys += [("label given", "white", INK)] if given.any() else []
    if keys:
        dots = [Line2D([], [], marker="o", linestyle="", mfc=face, mec=edge) for _, face, edge in keys]
        figure.legend(dots, [name for name, _, _ in keys], loc="outside right center" if names else "lower left")
    note = (
        f"t-SNE of {len(shown):,} rows, coloured by {meaning}. Near points are alike. Sizes and gaps mean little. "
        "No point was placed by a fit that saw its label."
    )
    return Plot("map", "Map of the embedding", note, figure)
