"""Which of a sweep's differences are real: ties with the leader, verdicts against the baselines and average ranks."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from mvrl.evaluation.significance import RankTest, corrected_t_test, holm, rank_test, verdict
from mvrl.reporting.summary import TASK, Summary, ratios_by_interest


def compare(summary: Summary, rivals: pd.DataFrame, reference: pd.Series, metric: str) -> pd.DataFrame:
    """Test configurations of one task against another on the splits that they share, as one family of tests."""
    scores = summary.by_seed(metric)
    differences = scores.loc[rivals.index].to_numpy(float) - scores.loc[reference.name].to_numpy(float)
    labelled = reference["n_train"] + reference["n_validation"]
    tests = [corrected_t_test(row[~np.isnan(row)], labelled, reference["n_test"]) for row in differences]
    result = pd.DataFrame(map(asdict, tests), index=rivals.index)
    result["p_value"] = holm(result["p_value"])
    result["verdict"] = list(map(verdict, result["difference"], result["p_value"]))
    return result


def standings(summary: Summary, metric: str) -> dict[int, str]:
    """``best`` for the chosen configurations that lead their task, and ``tied`` for those not shown to be worse."""
    marks: dict[int, str] = {}
    for _, task in summary.chosen(metric).dropna(subset=metric).groupby(TASK):
        if len(task) > 1:
            leader = task.loc[task[metric].idxmax()]
            tests = compare(summary, task.drop(leader.name), leader, metric)
            marks |= dict.fromkeys(tests.index[tests["verdict"].isin(["ties", "beats"])], "tied")
            marks |= dict.fromkeys(task.index[np.isclose(task[metric], leader[metric], rtol=0, atol=1e-12)], "best")
    return marks


def baseline_verdicts(summary: Summary) -> pd.DataFrame:
    """Each method's chosen configuration, tested on fused accuracy against its task's best baseline.

    The bar is the baseline with the highest mean test score, which no method should find easier than a baseline that
    was picked in advance. Tasks that lack a finished baseline or another method have no rows.
    """
    metric, verdicts = "fused_accuracy", []
    for _, task in summary.chosen(metric).dropna(subset=metric).groupby(TASK):
        baselines, methods = task[task["baseline"]], task[~task["baseline"]]
        if len(baselines) and len(methods):
            best = baselines.loc[baselines[metric].idxmax()]
            tests = compare(summary, methods, best, metric)
            verdicts.append(methods[[*TASK, "name"]].join(tests).assign(bar=best["name"], bar_score=best[metric]))
    return pd.concat(verdicts) if verdicts else pd.DataFrame(columns=[*TASK, "name", "verdict"])


@dataclass(frozen=True)
class Ranking:
    """Methods ranked over data sets at one label ratio. ``left_out`` names the methods and sets that had gaps."""

    label_ratio: float
    methods: list[str]
    n_sets: int
    test: RankTest
    left_out: list[str]


def rankings(summary: Summary, metric: str = "fused_accuracy") -> list[Ranking]:
    """A ranking for each label ratio at which two methods have finished on the same two data sets."""
    found = []
    rows = summary.chosen(metric).dropna(subset=metric)
    for label_ratio in ratios_by_interest(rows):
        scores = rows[rows["label_ratio"] == label_ratio].pivot(index="data", columns="name", values=metric)
        full = _without_gaps(scores)
        if min(full.shape) >= 2:
            left_out = [*scores.columns.difference(full.columns), *scores.index.difference(full.index)]
            # Rounding keeps the order of a sum from breaking an exact tie.
            found.append(Ranking(label_ratio, list(full.columns), len(full), rank_test(full.round(10)), left_out))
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
