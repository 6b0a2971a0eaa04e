"""Which of a sweep's differences are real: ties with the leader, verdicts against a bar, and average ranks."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from mvrl.evaluation.significance import PairedTest, RankTest, holm, rank_test, score_test, split_test, verdict
from mvrl.methods.baselines import BASELINES
from mvrl.reporting.sweep.naming import FIXED_SPLIT, as_typed, label_phrase
from mvrl.reporting.sweep.selection import PaperSelection
from mvrl.reporting.sweep.summary import PROBLEM, SCORE, Summary, by_interest, metric_title
from mvrl.reporting.table import MISSING, Cell, Table, decimal

# These weigh every class alike, so the rare classes' few rows decide how far they can be trusted.
CLASS_AVERAGES = ("balanced_accuracy", "macro_f1", "auc")
BEST_BASELINE = "the best baseline"
TEST = "a paired test over splits and rows, with Holm's correction, at the 5% level"


def compare(summary: Summary, rivals: pd.DataFrame, reference: pd.Series, metric: str) -> pd.DataFrame:
    """Test configurations of one problem against another on the splits that they share, as one family of tests."""
    tests = [_paired_test(summary, rival, reference, metric) for rival in rivals.index]
    result = pd.DataFrame(map(asdict, tests), index=rivals.index)
    result["p_value"] = holm(result["p_value"])
    result["verdict"] = list(map(verdict, result["difference"], result["p_value"]))
    return result


def standings(summary: Summary, metric: str) -> dict[int, str]:
    """``best`` for the chosen configurations that lead their problem, and ``tied`` for those not shown to be worse."""
    marks: dict[int, str] = {}
    for _, rows in summary.chosen(metric).dropna(subset=metric).groupby(PROBLEM):
        if len(rows) > 1:
            leader = rows.loc[rows[metric].idxmax()]
            tests = compare(summary, rows.drop(leader.name), leader, metric)
            marks |= dict.fromkeys(tests.index[tests["verdict"].isin(["ties", "beats"])], "tied")
            marks |= dict.fromkeys(rows.index[np.isclose(rows[metric], leader[metric], rtol=0, atol=1e-12)], "best")
    return marks


def baseline_verdicts(summary: Summary) -> pd.DataFrame:
    """Each method's chosen configuration, tested against its problem's best baseline.

    The bar is the baseline with the highest mean test score, which no method should find easier than a baseline that
    was picked in advance.
    """
    return _verdicts(summary, lambda rows: rows["baseline"])


def reference_verdicts(summary: Summary, reference: str) -> pd.DataFrame:
    """Every other method's chosen configuration, the baselines' too, tested against that of the method `reference`."""
    finished = summary.configurations.dropna(subset=SCORE)
    if not finished["current_name"].eq(reference).any():
        names = ", ".join(sorted(set(finished["current_name"]))) or "none"
        raise ValueError(f"reference={reference} has no finished trial here. The methods that have: {names}.")
    return _verdicts(summary, lambda rows: rows["current_name"] == reference)


def _verdicts(summary: Summary, is_bar: Callable[[pd.DataFrame], pd.Series]) -> pd.DataFrame:
    """The tested configurations with their tests. A problem that lacks a bar or another method has no rows."""
    verdicts, chosen = [], summary.chosen(SCORE).dropna(subset=SCORE)
    for _, rows in chosen.groupby(PROBLEM, sort=False):
        bars, others = rows[is_bar(rows)], rows[~is_bar(rows)]
        if len(bars) and len(others):
            best = bars.loc[bars[SCORE].idxmax()]
            tests = compare(summary, others, best, best["metric"])
            verdicts.append(others.join(tests).assign(bar=best["name"], bar_score=best[SCORE]))
    return pd.concat(verdicts) if verdicts else chosen[:0].assign(verdict="")


def _paired_test(summary: Summary, rival: int, reference: pd.Series, metric: str) -> PairedTest:
    """From the test rows' own scores if every shared trial has stored them, else from the trials' scores."""
    scores = summary.by_seed(metric).loc[[rival, reference.name]].dropna(axis=1).astype(float)
    n_rows = reference["n_train"] + reference["n_validation"] + reference["n_test"]
    training_share = reference["n_train"] / n_rows
    splits = []
    for keys in summary.by_seed("key").loc[scores.index, scores.columns].to_numpy().T:
        ours, theirs = (summary.row_scores(key, metric) for key in keys)
        if ours is None or theirs is None:
            break
        splits.append((ours[0], ours[1] - theirs[1]))
    else:
        return split_test(splits, training_share)
    n_groups = n_rows * np.nan_to_num(reference["n_test_groups"] / reference["n_test"], nan=1)
    if reference["labels"] == FIXED_SPLIT:  # the same rows may be tested every time
        n_groups *= reference["n_test"] / n_rows
    if metric in CLASS_AVERAGES:
        n_groups *= np.nan_to_num(reference["class_balance"], nan=1)
    return score_test(scores.iloc[0], scores.iloc[1], n_groups, training_share)


@dataclass(frozen=True)
class Ranking:
    """Methods ranked over data sets, with one choice of labels and one ``protocol``.

    ``rows`` are the ranked configurations, and ``left_out`` names the methods and sets that had gaps.
    """

    rows: pd.DataFrame
    protocol: str
    methods: list[str]
    n_sets: int
    test: RankTest
    left_out: list[str]


def rankings(summary: Summary, selection: PaperSelection | None = None) -> list[Ranking]:
    """A ranking wherever two methods have finished on the same two data sets.

    Friedman's test needs independent sets. So each protocol has its own ranking, and versions of a set count as one.
    """
    found = []
    chosen = (selection or PaperSelection()).compared(summary)
    chosen = chosen.assign(protocol=as_typed(summary.protocols.loc[chosen.index]))
    for rows in by_interest(chosen, "protocol"):
        scores = rows.pivot(index="data", columns="name", values=SCORE)
        full = _without_gaps(scores)
        by_set = full.groupby(rows.groupby("data")["origin"].first()).mean()
        if min(by_set.shape) >= 2:
            left_out = [*scores.columns.difference(full.columns), *scores.index.difference(full.index)]
            test = rank_test(by_set.round(10))  # rounding keeps the order of a sum from breaking an exact tie
            found.append(Ranking(rows, rows["protocol"].iloc[0], list(full.columns), len(by_set), test, left_out))
    return found


def _without_gaps(scores: pd.DataFrame) -> pd.DataFrame:
    """Drop the emptiest method or data set until every method has a score on every set."""
    while (gaps := scores.isna()).any(axis=None):
        by_method, by_set = gaps.mean(axis=0), gaps.mean(axis=1)
        if by_method.max() >= by_set.max():
            scores = scores.drop(columns=by_method.idxmax())
        else:
            scores = scores.drop(index=by_set.idxmax())
    return scores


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
