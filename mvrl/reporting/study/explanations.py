"""A study's answers to "why": the features that matter and, without labels, its clusters and what the views share."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mvrl.core.names import counted, listed
from mvrl.evaluation.assessment import Assessment
from mvrl.evaluation.clusters import MAX_VIEWS, Clustering
from mvrl.evaluation.importance import FALSE_ALARMS
from mvrl.reporting.figures import MUTED, PALETTE, Plot, plot_style, shortened
from mvrl.reporting.study.verdict import Finding
from mvrl.reporting.table import Cell, Table

LISTED_FEATURES = 12
LISTED_PAIRS = 6
PLOTTED_VIEWS = 20
NAME_WIDTH = 60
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
    listed = features[leads_view | (np.arange(len(features)) < LISTED_FEATURES)].head(LISTED_FEATURES + PLOTTED_VIEWS)
    rows = [
        [
            *(Cell(_name(text)) for text in (row.feature, row.view, row.direction)),
            *_judged(row.importance, row.reliable),
        ]
        for row in listed.itertuples()
    ]
    note = (
        "Importance is a feature's own rank correlation with the labels, so correlated features do not hide each "
        "other, and one that matters only together with another is missed. The chance that any unrelated feature "
        f"at all is called reliable is about {FALSE_ALARMS:.0%}. features.csv has every feature."
    )
    return Table(
        "The strongest features, overall and in each view",
        ["feature", "view", "direction", "importance", "reliable"],
        rows,
        note,
        3,
    )


@plot_style()
def feature_plot(features: pd.DataFrame) -> Plot:
    """A strip of dots for each view, the view with the strongest feature on top."""
    strips, views = pd.factorize(features["view"])
    heights = strips + np.random.default_rng(0).uniform(-0.3, 0.3, len(strips))
    views = views[:PLOTTED_VIEWS]
    figure = Figure(figsize=(7, 1 + 0.4 * len(views)))
    axes = figure.subplots()
    for reliable, label, colour in ((False, "may be chance", (MUTED, 0.3)), (True, "reliable", (PALETTE[0], 0.8))):
        dots = (features["reliable"].to_numpy() == reliable) & (strips < len(views))
        axes.scatter(features["importance"][dots], heights[dots], 14, color=colour, label=label, lw=0, rasterized=True)
    axes.set_yticks(range(len(views)), [shortened(view, 24) for view in views])
    axes.set(xlabel="importance", xlim=(0, None), ylim=(len(views) - 0.5, -0.5))
    axes.grid(axis="y", visible=False)
    figure.legend(loc="outside right upper")
    return Plot("features", "Every feature, by view", "", figure)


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
