"""A study's answers to "why": the features that matter, the map, its clusters and what the views share."""

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array

from mvrl.core.names import counted, listed
from mvrl.evaluation.assessment import Assessment
from mvrl.evaluation.clusters import MAX_VIEWS, Clustering
from mvrl.evaluation.embedding import tsne
from mvrl.evaluation.importance import FALSE_ALARMS
from mvrl.reporting.figures import INK, MUTED, PALETTE, Plot, dot, plot_style, shortened, subplots
from mvrl.reporting.study.verdict import Finding
from mvrl.reporting.table import Cell, Table

LISTED_FEATURES = 12
LISTED_PAIRS = 6
PLOTTED_VIEWS = 20
NAME_WIDTH = 60
MIN_MAP_ROWS, MAP_ROWS = 5, 1_000
NAMED_ON_MAP = 40
_IF_REPEATED = "If rows share a patient or a batch, name that with dataset.groups (groups= in Python), and fit again."


def feature_finding(features: pd.DataFrame, assessment: Assessment) -> Finding:
    """How many features are reliable, and the strongest."""
    confounders = [each.name for each in assessment.shortcuts if each.confounder or each.is_label_copy]
    net = f", net of {listed(confounders, 3)}" * bool(confounders)
    reliable = features[features["reliable"]]
    if reliable.empty:
        detail = "The order in features.csv may be chance. Many weak features can still predict together."
        return Finding(f"No single feature is shown to matter{net}.", detail)
    first = reliable.iloc[0]
    verb = "goes" if len(reliable) == 1 else "go"
    headline = f"{len(reliable):,} of the {counted(len(features), 'feature')} reliably {verb} with the labels"
    detail = f"The strongest is {_name(first['feature'])!r} of {_name(first['view'])}, {first['direction']}."
    return Finding(f"{headline}{net}.", f"{detail} That is an association, and need not be a cause.")


def feature_table(features: pd.DataFrame) -> Table:
    """The leading features, then the best reliable one of each view that has none among them."""
    leads_view = features["reliable"] & ~features["view"].duplicated()
    shown = features[leads_view | (np.arange(len(features)) < LISTED_FEATURES)].head(LISTED_FEATURES + PLOTTED_VIEWS)
    rows = []
    for row in shown.itertuples():
        names = [Cell(_name(text)) for text in (row.feature, row.view, row.direction)]
        rows.append([*names, *_judged(row.importance, row.reliable)])
    note = (
        "Importance is a feature's own rank correlation with the labels, so correlated features do not hide each "
        "other, and one that matters only together with another is missed. The chance that any unrelated feature "
        f"at all is called reliable is about {FALSE_ALARMS:.0%}. features.csv has every feature."
    )
    header = ["feature", "view", "direction", "importance", "reliable"]
    return Table("The strongest features, overall and in each view", header, rows, note, labels=3)


@plot_style()
def feature_plot(features: pd.DataFrame) -> Plot:
    """A strip of dots for each view, the view with the strongest feature on top."""
    strips, views = pd.factorize(features["view"])
    heights = strips + np.random.default_rng(0).uniform(-0.3, 0.3, len(strips))
    views = views[:PLOTTED_VIEWS]
    figure, axes = subplots((7, 1 + 0.4 * len(views)))
    for reliable, label, colour in ((False, "may be chance", (MUTED, 0.3)), (True, "reliable", (PALETTE[0], 0.8))):
        dots = (features["reliable"].to_numpy() == reliable) & (strips < len(views))
        axes.scatter(features["importance"][dots], heights[dots], 14, color=colour, label=label, lw=0, rasterized=True)
    axes.set_yticks(range(len(views)), [shortened(view, 24) for view in views])
    axes.set(xlabel="importance", xlim=(0, None), ylim=(len(views) - 0.5, -0.5))
    axes.grid(axis="y", visible=False)
    figure.legend(loc="outside right upper")
    return Plot("features", "Every feature, by view", "", figure)


@plot_style()
def map_plot(points: np.ndarray, shades: np.ndarray, given: np.ndarray, names: list[str], meaning: str) -> Plot:
    """t-SNE of at most `MAP_ROWS` rows. `shades` are numbers in `names` or, if there are none, values."""
    shown = np.random.default_rng(0).permutation(len(points))[:MAP_ROWS]
    places, shades, given = tsne(points[shown]), shades[shown], given[shown]
    figure, axes = subplots((8, 5))
    if names:
        colours = to_rgba_array(np.take(PALETTE, shades, mode="wrap"))
    else:
        scale = ScalarMappable(Normalize(*np.nanquantile(shades, [0.02, 0.98])), "viridis")
        colours = scale.to_rgba(shades)
        figure.colorbar(scale, ax=axes, label=meaning, shrink=0.6)
    size = 14 if len(shown) > 200 else 36
    for rows, edge, alpha in ((~given, "none", 0.55), (given, INK, 1.0)):
        axes.scatter(*places[rows].T, c=colours[rows], s=size, alpha=alpha, edgecolors=edge, linewidths=0.7)
    axes.set_axis_off()
    if len(PALETTE) < len(names) <= NAMED_ON_MAP:  # colours repeat, so a legend would not do
        for shade in np.unique(shades):
            name = shortened(names[shade].removeprefix("cluster "), 14)
            across, up = np.median(places[shades == shade], axis=0)
            axes.text(across, up, name, ha="center", va="center", weight="bold")
    keys = [(dot(colour), shortened(name, 24)) for name, colour in zip(names, PALETTE) if len(names) <= len(PALETTE)]
    keys += [(dot("white", edge=INK), "label given")] if given.any() else []
    if keys:
        figure.legend(*zip(*keys), loc="outside right center" if names else "outside lower left")
    note = (
        f"t-SNE of {len(shown):,} rows, coloured by {meaning}. Near points are alike. Sizes and gaps mean little. "
        "No point was placed by a fit that saw its label."
    )
    return Plot("map", "Map of the embedding", note, figure)


def cluster_findings(clustering: Clustering) -> list[Finding]:
    """The verdict of a study with no labels."""
    sizes = np.bincount(clustering.labels)
    sizes, count = sizes[sizes > 0], counted(len(np.unique(clustering.labels)), "cluster")
    origin = "The number is a suggestion: set another with method=spectral method.n_clusters=N. " * clustering.suggested
    extent = f"{sizes.min():,} to {sizes.max():,}" if sizes.min() < sizes.max() else f"{sizes.max():,}"
    if clustering.distinct:
        detail = f"They have {extent} rows, and are clearer than chance would make them. {origin}"
        first = Finding(f"The rows fall into {count}.", f"{detail}Check that they are not batches or sites.")
    else:
        detail = f"They were cut into {count} of {extent} rows, but random data can be cut as cleanly. {origin}"
        first = Finding("The rows are not shown to form separate clusters.", f"{detail}Take the cuts as arbitrary.")
    found = [first]
    if clustering.confounders:
        headline = f"The clusters go with {listed(clustering.confounders)}."
        found.append(Finding(headline, "They may show how the rows were measured, and not what they are."))
    if clustering.repeated:
        detail = f"Repeats alone can make clusters, and views that seem to agree. {_IF_REPEATED}"
        found.append(Finding("Many rows look like repeats of each other.", detail))
    if not clustering.shared.empty:
        found.append(_shared_finding(_pairs(clustering.shared)))
    advice = "To get predictions, label the rows in to_label.csv first, and fit again."
    return [*found, Finding("There are no labels, so there is no accuracy to report.", advice)]


def marker_table(clustering: Clustering) -> Table:
    rows = []
    for number, size in enumerate(np.bincount(clustering.labels)):
        markers = clustering.markers[clustering.markers["cluster"] == number]
        sides = [Cell(_by_view(markers[markers["direction"] == side])) for side in ("higher", "lower")]
        rows += [[Cell(str(number + 1), counted(size, "row")), *sides]] if size else []
    note = "Against all other rows. The clusters were cut along these features, so they describe, and prove nothing."
    return Table("The features that mark each cluster", ["cluster", "higher", "lower"], rows, note, labels=3)


def typical_table(clustering: Clustering, ids: list[str], rows: np.ndarray) -> Table:
    lines = [[Cell(ids[row]), Cell(str(clustering.labels[row] + 1))] for row in rows]
    return Table("Typical rows of every cluster", ["id", "cluster"], lines)


def shared_table(shared: pd.DataFrame) -> Table:
    rows, pairs = [], _pairs(shared)
    for pair in pairs.head(LISTED_PAIRS).itertuples():
        views = [
            Cell(_name(view), ", ".join(map(_name, features)) if pair.reliable else "")
            for view, features in ((pair.view, pair.features), (pair.other_view, pair.other_features))
        ]
        rows.append([*views, *_judged(pair.correlation, pair.reliable)])
    note = (
        "The first canonical component of a pair of views, and the features that follow it most. It was found on half "
        "of the rows or groups, and its rank correlation measured and tested on the other half."
    )
    if len(pairs) > LISTED_PAIRS:
        note += f" These are the closest of {len(pairs)} pairs. At most {MAX_VIEWS} views are compared."
    return Table("The closest pairs of views", ["view", "other view", "correlation", "reliable"], rows, note, labels=2)


def _shared_finding(pairs: pd.DataFrame) -> Finding:
    if (reliable := pairs[pairs["reliable"]]).empty:
        return Finding("The views are not shown to share anything.", "A link that is weak, or not linear, is missed.")
    first = reliable.iloc[0]
    among = f", in {len(reliable)} of {len(pairs)} pairs" if len(pairs) > 1 else ""
    detail = f"{_name(first['view'])} and {_name(first['other_view'])} correlate at {first['correlation']:.2f}"
    return Finding(f"The views share a signal{among}.", f"{detail} on rows that took no part in finding it.")


def _pairs(shared: pd.DataFrame) -> pd.DataFrame:
    return shared.sort_values(["reliable", "correlation"], ascending=False, kind="stable")


def _judged(figure: float, reliable: bool) -> list[Cell]:
    verdict = Cell("yes", style="beats") if reliable else Cell("no", style="muted")
    return [Cell(f"{figure:z.2f}".replace("-", "−")), verdict]


def _by_view(markers: pd.DataFrame) -> str:
    views = markers.groupby("view", sort=False)["feature"]
    return "; ".join(f"{_name(str(view))}: {', '.join(map(_name, names))}" for view, names in views)


def _name(text: str) -> str:
    return shortened(text, NAME_WIDTH)
