"""The tables that say whether each method of a sweep beats a bar: the best baseline, or a reference method."""

from collections.abc import Iterator

import pandas as pd

from mvrl.methods.baselines import BASELINES
from mvrl.reporting.sweep.naming import label_phrase
from mvrl.reporting.sweep.summary import PROBLEM, Summary, by_interest, metric_title
from mvrl.reporting.table import MISSING, Cell, Table, decimal

BEST_BASELINE = "the best baseline"
TEST = "a paired test over splits and rows, with Holm's correction, at the 5% level"


def tally_tables(verdicts: pd.DataFrame, bar: str) -> Iterator[Table]:
    """For each deciding metric, how often each method beats, ties with and loses to `bar`, best first."""
    for _, part in verdicts.groupby("metric", sort=False):
        kinds = ["beats", "ties", "loses", *(["untested"] if part["verdict"].eq("untested").any() else [])]
        counts = pd.crosstab(part["name"], part["verdict"]).reindex(columns=kinds, fill_value=0)
        margins = part.groupby("name")["difference"].mean().sort_values(ascending=False)
        rows = [
            [
                Cell(name),
                *(Cell(str(count), style=kind if count else "muted") for kind, count in counts.loc[name].items()),
                Cell(decimal(margin, sign=True)),
            ]
            for name, margin in margins.items()
        ]
        note = (
            f"Counts of data sets, protocols and label ratios. The difference is in {metric_title(part)}, from {bar}."
            " A tie means that the difference could be chance."
        )
        title = f"Against {bar}" + (f", in {metric_title(part)}" if verdicts["metric"].nunique() > 1 else "")
        yield Table(title, ["Method", *map(str.capitalize, kinds), "Mean difference"], rows, note)


def verdict_tables(verdicts: pd.DataFrame, bar: str) -> Iterator[Table]:
    """For each choice of labels, whether each method beats `bar` on each data set, ties with it or loses."""
    for part in by_interest(verdicts, "metric"):
        sets = part.drop_duplicates("data")
        cells = {
            (row["name"], row["data"]): Cell(row["verdict"], decimal(row["difference"], sign=True), row["verdict"])
            for row in part.to_dict("records")
        }
        rows = [
            [Cell(name), *(cells.get((name, data), Cell(MISSING, style="muted")) for data in sets["data"])]
            for name in sorted(part["name"].unique())
        ]
        bars = [
            Cell(decimal(row["bar_score"]), row["bar"] * (row["bar"] != bar), "muted") for _, row in sets.iterrows()
        ]
        rows.append([Cell(bar.removeprefix("the "), style="muted"), *bars])
        note = f"The mean difference in {metric_title(part)} on the shared splits. Ties: not significant by {TEST}."
        if part["verdict"].eq("untested").any():
            note += " Untested: fewer than two shared splits."
        title = "Verdicts" if bar == BEST_BASELINE else f"Against {bar}"
        yield Table(f"{title} with {label_phrase(part)}", ["Method", *sets["data"]], rows, note)


def absent_baselines(summary: Summary) -> list[str]:
    """A sentence for each set of baselines that has not run on some problem with labels."""
    rows = summary.configurations[summary.configurations["label_ratio"] != 0]
    ran = rows["method"].where(rows["trials"] + rows["skipped"] > 0)
    present = ran.groupby([rows[column] for column in PROBLEM], sort=False).agg(set)
    gaps: dict[tuple[str, ...], list[str]] = {}
    for (data, labels), methods in present.items():
        if absent := tuple(name for name in BASELINES if name not in methods):
            gaps.setdefault(absent, []).append(f"{data} at {labels}")
    return [
        f"Absent from {'these results' if len(problems) == len(present) else ', '.join(problems)}: {', '.join(absent)}."
        + (
            " Verdicts use the other baselines."
            if len(absent) < len(BASELINES)
            else " Without a baseline there is no verdict."
        )
        for absent, problems in gaps.items()
    ]
