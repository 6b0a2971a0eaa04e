"""Which of a sweep's differences are real: ties with the leader, and verdicts against a bar."""

import numpy as np
import pandas as pd

from mvrl.evaluation.significance import PairedTest, holm, score_test, split_test, verdict
from mvrl.methods.baselines import BASELINES
from mvrl.reporting.sweep.naming import FIXED_SPLIT
from mvrl.reporting.sweep.summary import PROBLEM, SCORE, Summary

# These weigh every class alike, so the rare classes' few rows decide how far they can be trusted.
CLASS_AVERAGES = ("balanced_accuracy", "macro_f1", "auc")
TEST = "a paired test over splits and rows, with Holm's correction, at the 5% level"


def compare(summary: Summary, rivals: pd.Index, bar: pd.Series, metric: str) -> pd.DataFrame:
    """Test configurations of one problem against another on the splits that they share, as one family of tests."""
    n_rows = bar["n_train"] + bar["n_validation"] + bar["n_test"]
    training_share = bar["n_train"] / n_rows
    n_groups = n_rows * np.nan_to_num(bar["n_test_groups"] / bar["n_test"], nan=1)
    if bar["labels"] == FIXED_SPLIT:  # the same rows may be tested every time
        n_groups *= bar["n_test"] / n_rows
    if metric in CLASS_AVERAGES:
        n_groups *= np.nan_to_num(bar["class_balance"], nan=1)

    def paired_test(rival: int) -> PairedTest:
        """From the test rows' own scores if every shared trial has stored them, else from the trials' scores."""
        scores, keys = summary.paired([rival, bar.name], metric)
        splits = []
        for pair in keys.T:
            ours, theirs = (summary.stored.row_scores(key, metric) for key in pair)
            if ours is None or theirs is None:
                return score_test(scores[0], scores[1], n_groups, training_share)
            splits.append((ours[0], ours[1] - theirs[1]))
        return split_test(splits, training_share)

    tests = list(map(paired_test, rivals))
    verdicts = map(verdict, [test.difference for test in tests], holm([test.p_value for test in tests]))
    return pd.DataFrame(map(vars, tests), rivals).assign(verdict=list(verdicts))


def standings(summary: Summary, metric: str) -> dict[int, str]:
    """``best`` for the chosen configurations that lead their problem, and ``tied`` for those not shown to be worse."""
    marks: dict[int, str] = {}
    for _, rows in summary.chosen(metric).dropna(subset=metric).groupby(PROBLEM):
        if len(rows) > 1:
            leader = rows.loc[rows[metric].idxmax()]
            tests = compare(summary, rows.index.drop(leader.name), leader, metric)
            marks |= dict.fromkeys(tests.index[tests["verdict"].isin(["ties", "beats"])], "tied")
            marks |= dict.fromkeys(rows.index[np.isclose(rows[metric], leader[metric], rtol=0, atol=1e-12)], "best")
    return marks


def baseline_verdicts(summary: Summary) -> pd.DataFrame:
    """Each method's chosen configuration, tested against its problem's best baseline.

    The bar is the baseline with the highest mean test score, which no method should find easier than a baseline that
    was picked in advance.
    """
    return _verdicts(summary, summary.configurations["baseline"])


def reference_verdicts(summary: Summary, reference: str) -> pd.DataFrame:
    """Every other method's chosen configuration, the baselines' too, tested against that of the method `reference`."""
    finished = summary.configurations.dropna(subset=SCORE)
    if not finished["current_name"].eq(reference).any():
        names = ", ".join(sorted(set(finished["current_name"]))) or "none"
        raise ValueError(f"reference={reference} has no finished trial here. The methods that have: {names}.")
    return _verdicts(summary, summary.configurations["current_name"] == reference)


def _verdicts(summary: Summary, is_bar: pd.Series) -> pd.DataFrame:
    """The tested configurations with their tests. A problem that lacks a bar or another method has no rows."""
    verdicts, chosen = [], summary.chosen(SCORE).dropna(subset=SCORE)
    for _, rows in chosen.groupby(PROBLEM, sort=False):
        bars, others = rows.loc[is_bar], rows.loc[~is_bar]
        if len(bars) and len(others):
            best = bars.loc[bars[SCORE].idxmax()]
            tests = compare(summary, others.index, best, best["metric"])
            verdicts.append(others.join(tests).assign(bar=best["name"], bar_score=best[SCORE]))
    return pd.concat(verdicts) if verdicts else chosen[:0].assign(verdict="")


def absent_baselines(summary: Summary) -> list[str]:
    """A sentence for each set of baselines that has not run on some problem with labels."""
    rows = summary.configurations[summary.configurations["label_ratio"] != 0]
    ran = rows["method"].where(rows["trials"] + rows["skipped"] > 0)
    present = ran.groupby([rows[column] for column in PROBLEM], sort=False).agg(set)
    gaps: dict[tuple[str, ...], list[str]] = {}
    for (data, labels), methods in present.items():
        if absent := tuple(name for name in BASELINES if name not in methods):
            gaps.setdefault(absent, []).append(f"{data} at {labels}")
    sentences = []
    for absent, problems in gaps.items():
        where = "these results" if len(problems) == len(present) else ", ".join(problems)
        has_bar = len(absent) < len(BASELINES)
        effect = "Verdicts use the other baselines." if has_bar else "Without a baseline there is no verdict."
        sentences.append(f"Absent from {where}: {', '.join(absent)}. {effect}")
    return sentences
