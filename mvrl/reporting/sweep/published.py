"""The published figures of the MvDGAT paper, set beside a sweep's own."""

from importlib.resources import files

import pandas as pd

from mvrl.reporting.sweep.naming import label_counts_and_share, setting_text
from mvrl.reporting.sweep.summary import Summary, mean_and_spread, trial_counts
from mvrl.reporting.table import Cell, Table, decimal

METHODS = ("cca", "kcca", "dcca", "dccae", "mdnn", "mvdgat")
LABEL_RATIOS = (0.05, 0.1, 0.15)
HEADER = (
    *("Labels", "Method", "Trials", "Accuracy", "Paper accuracy", "Difference", "Fused accuracy"),
    *("Purity", "Paper purity", "NMI", "Paper NMI"),
)
SOURCE = (
    "Paper: Li, Wang, Li and Chen, Multi-View Representation Learning with Manifold Smoothness, AAAI 2021, Tables 2 to"
    " 4, means of ten trials."
)
UNEVEN = (
    "MvDGAT's embedding of view 1 sees view 2 through the combined graph, which the other methods' embeddings do not."
    " Fused accuracy, where every method uses all views, is the even comparison."
)
ONCE = "* The paper gives one purity and NMI for an unsupervised method, whatever the label ratio."


def published_figures() -> pd.DataFrame:
    """A row for each figure: ``dataset``, ``method``, ``label_ratio`` (NaN for all ratios), ``metric``, ``value``."""
    with files("mvrl.reporting.sweep").joinpath("published.csv").open(encoding="utf-8") as stream:
        wide = pd.read_csv(stream, comment="#")
    return wide.melt(["metric", "method", "label_ratio"], var_name="dataset").dropna(subset="value")


def departures(trials: pd.DataFrame) -> list[str]:
    """The settings of one MvDGAT configuration's trials that depart from the paper's text, as ``name=value``."""
    printed = {"method.weighted": "false", "method.schedule": "sequential", "method.patience": "5"}
    if trials["dataset"].iloc[0] == "noisy_mnist":
        printed["method.sampler"] = "folds"
    found = []
    for setting in filter(trials.columns.__contains__, printed):
        if values := set(map(setting_text, trials[setting].dropna())) - {printed[setting]}:
            found.append(f"{setting.removeprefix('method.')}={'/'.join(sorted(values))} (paper: {printed[setting]})")
    return found


def published_tables(summary: Summary) -> list[Table]:
    """A table for each data set on which the sweep ran one of the paper's methods at one of its label ratios."""
    figures = published_figures()
    rows = summary.chosen("accuracy")
    rows = rows[rows["name"].isin(METHODS) & rows["label_ratio"].isin(LABEL_RATIOS)]
    other_protocol = summary.trials.filter(regex=r"^protocol\.(missing_rate|noise|inductive)$").fillna(0).any(axis=1)
    rows = rows[~rows.index.isin(summary.trials["configuration"][other_protocol])]
    if "dataset.path" in summary.trials:
        # A user's own file may well be called fox.
        rows = rows[~rows.index.isin(summary.trials.dropna(subset="dataset.path")["configuration"])]
    return [
        _table(summary, data, ours, figures[figures["dataset"] == dataset])
        for (dataset, data), ours in rows[rows["dataset"].isin(figures["dataset"])].groupby(["dataset", "data"])
    ]


def _table(summary: Summary, data: str, ours: pd.DataFrame, figures: pd.DataFrame) -> Table:
    ours = ours.assign(order=ours["method"].map(METHODS.index)).sort_values(["label_ratio", "order"])
    lines, marks = [], dict[str, str]()
    for configuration, row in ours.iterrows():
        name = row["name"]
        if name == "mvdgat" and (found := departures(summary.trials[summary.trials["configuration"] == configuration])):
            name += " " + marks.setdefault(", ".join(found), "†" * (len(marks) + 1))
        applies = figures["label_ratio"].fillna(row["label_ratio"]) == row["label_ratio"]
        paper = figures[applies & (figures["method"] == row["method"])].set_index("metric")
        lines.append(
            [
                Cell(row["labels"], label_counts_and_share(row)),
                Cell(name, row["settings"]),
                Cell(trial_counts(row), style="failed" if row["failed"] else ""),
                *_beside(row, paper, "accuracy"),
                Cell(decimal(row["accuracy"] - paper["value"].get("accuracy", float("nan")), sign=True)),
                Cell(*mean_and_spread(row, "fused_accuracy")),
                *_beside(row, paper, "purity"),
                *_beside(row, paper, "nmi"),
            ]
        )
    notes = [SOURCE]
    if any(cell.detail == "*" for line in lines for cell in line):
        notes.append(ONCE)
    notes += [f"{mark} Departs from the paper's text: {found}." for found, mark in marks.items()]
    if ours["method"].eq("mvdgat").any():
        notes.append(UNEVEN)
    return Table(f"{data} beside the published figures", HEADER, lines, " ".join(notes), labels=2)


def _beside(row: pd.Series, paper: pd.DataFrame, metric: str) -> tuple[Cell, Cell]:
    for_all_ratios = metric in paper.index and pd.isna(paper.at[metric, "label_ratio"])
    published = Cell(decimal(paper["value"].get(metric, float("nan"))), "*" if for_all_ratios else "", "muted")
    return Cell(*mean_and_spread(row, metric)), published
