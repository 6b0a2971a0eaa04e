"""A sweep's trials, averaged over seeds. Trials that differ in their data, split or settings are never averaged."""

from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from mvrl.evaluation.measures import MEASURES, OF_CLUSTERS, OF_VIEW_ONE, UNLABELLED_HEADLINE, VALIDATED, headline
from mvrl.methods.baselines import BASELINES
from mvrl.reporting.sweep import naming
from mvrl.reporting.table import MISSING, decimal

PROBLEM = ["data", "labels"]
"""The columns of a summary that name one problem. All methods meet it on the same splits."""

SCORE = "score"
"""The column that holds each problem's deciding metric, which the column ``metric`` names."""

COSTS = {
    "seconds": "Seconds to fit",
    "epochs": "Epochs",
    "n_parameters": "Parameters",
    "peak_memory_mb": "Peak memory (MB)",
    "peak_gpu_memory_mb": "Peak GPU memory (MB)",
}
AVERAGED = [*(f"validation_{name}" for name in (SCORE, *VALIDATED)), *COSTS, "majority_share", "class_balance"]
SIZES = ["n_train", "n_validation", "n_test", "n_test_groups"]
CONSOLE_ROWS = 60
CACHED_TRIALS = 256

RowScores = Callable[[str, str], tuple[np.ndarray, np.ndarray] | None]


class Summary:
    """A sweep's trials, grouped into configurations.

    Parameters
    ----------
    trials : DataFrame
        One or more rows of ``load_results``.
    row_scores : callable, optional
        Takes a trial's key and a metric, and gives each test row's group and score, or None if they are not stored.

    Attributes
    ----------
    trials : DataFrame
        With the added columns ``data`` (the data set's name, told apart from its other versions and protocols),
        ``content`` (the same, whatever the protocol), ``labels``, ``name`` (the method and its variant), ``metric``,
        ``score`` and ``configuration`` (a row of ``configurations``).
    configurations : DataFrame
        A row for each method's settings on each problem: ``settings`` (those that were swept, as text), the counts
        ``trials``, ``failed`` and ``skipped``, each score's mean, and each metric's ``*_std`` and ``*_count``.
    hyperparameters, swept, protocols : DataFrame
        For each configuration, as text: all hyperparameters, those that were swept for its method (else NaN), and the
        swept settings of the protocol.
    """

    def __init__(self, trials: pd.DataFrame, row_scores: RowScores = lambda key, metric: None) -> None:
        protocols = naming.protocol_settings(trials)
        trials = _with_score(trials).assign(
            data=naming.data_names(trials, protocols),
            content=naming.data_names(trials, protocols[[]]),
            labels=naming.label_names(trials),
            baseline=trials["method"].isin(BASELINES),
            **naming.method_names(trials),
        )
        identity = [*PROBLEM, "baseline", "name", "config_id"]
        self.trials = trials.assign(configuration=trials.groupby(identity, dropna=False).ngroup())
        self.row_scores = lru_cache(CACHED_TRIALS)(row_scores)

        first = self.trials.drop_duplicates("configuration").set_index("configuration").sort_index()
        self.protocols = naming.as_text(first[protocols.columns])
        self.hyperparameters = naming.hyperparameters(first)
        self.swept = naming.varying(naming.untuned(first), [first[name] for name in [*PROBLEM, "name"]])
        kept = ["content", "dataset", "label_ratio", "metric", "method", "current_name", "variant", "tune"]
        rows = first[[*identity, *kept]].copy()
        rows["settings"] = naming.told_apart(
            self.swept, rows[[*PROBLEM, "name"]], "config " + rows["config_id"].str[:6]
        )
        rows["origin"] = first.filter(regex=r"^dataset(\.path)?$").fillna("").astype(str).agg(" ".join, axis=1)
        rows = rows.sort_values(["data", "label_ratio", "labels", "baseline", "name", "settings"], key=_numbers_padded)

        for status, column in {"ok": "trials", "failed": "failed", "skipped": "skipped"}.items():
            rows[column] = self.trials["status"].eq(status).groupby(self.trials["configuration"]).sum()
        self._finished = self.trials[self.trials["status"] == "ok"].set_index("configuration")
        metrics = [SCORE, *MEASURES]
        scores = self._finished.reindex(columns=metrics + AVERAGED + SIZES).astype(float).groupby("configuration")
        spreads = [scores[metrics].std().add_suffix("_std"), scores[metrics].count().add_suffix("_count")]
        self.configurations = rows.join(pd.concat([scores.mean(), *spreads], axis=1))
        self._by_seed: dict[str, pd.DataFrame] = {}

    def chosen(self, metric: str, among: pd.DataFrame | None = None, by: str = "name") -> pd.DataFrame:
        """The one configuration that stands for each method (or other column ``by``) on each problem.

        It has the best mean validation score among those with the most finished trials, so that a lucky first seed of
        a half-done sweep does not win. Test scores play no part. An older version of a method gives way to the current.
        """
        rows = self.configurations if among is None else among
        is_current = rows["name"] == rows["current_name"]
        renewed = (is_current & (rows["trials"] > 0)).groupby([rows[name] for name in [*PROBLEM, "current_name"]])
        rows = rows[is_current | ~renewed.transform("any")]
        validation = "validation_accuracy" if metric in OF_VIEW_ONE else "validation_score"
        ranked = rows.sort_values(["trials", validation, "failed"], ascending=False, kind="stable")
        return rows[rows.index.isin(ranked.drop_duplicates([*PROBLEM, "name", by]).index)]

    def distances(self, these: pd.Index, those: pd.Index, ignored: Collection[str] = ()) -> np.ndarray:
        """For each of `these` configurations, in how many hyperparameters it differs from `those`, in all."""
        values = self.hyperparameters.drop(columns=list(ignored))
        ours, theirs = (values.loc[each].fillna("").to_numpy() for each in (these, those))
        return (ours[:, None] != theirs).sum(axis=(1, 2))

    def by_seed(self, column: str) -> pd.DataFrame:
        """A column of every finished trial: a row for each configuration and a column for each seed."""
        if column not in self._by_seed:
            self._by_seed[column] = self._finished.groupby(["configuration", "seed"])[column].first().unstack()
        return self._by_seed[column]


def comparison_table(trials: pd.DataFrame) -> pd.DataFrame:
    """A row for each configuration: counts of trials and labels, each metric's mean and spread, and the floor."""
    columns = ["data", "label_ratio", "labels", "name", "settings", "tune", "trials", "failed", "skipped"]
    if trials.empty:
        table = pd.DataFrame(columns=columns)
    else:
        rows = Summary(trials).configurations
        scores = [column for metric in measured(rows) for column in (metric, f"{metric}_std")]
        table = rows[[*columns, *scores, "seconds", "majority_share", "n_train", "n_validation"]]
    return table.reset_index(drop=True).rename(columns={"data": "dataset", "name": "method"})


def console_table(trials: pd.DataFrame) -> str:
    """Mean ± standard deviation of each configuration, for a terminal. A long sweep shows each method's choice."""
    if trials.empty:
        return "No trials."
    summary = Summary(trials)
    rows, remarks = summary.configurations, []
    if len(rows) > CONSOLE_ROWS and rows["settings"].any():
        rows = summary.chosen(SCORE)
        remarks = [f"Each method's best hyperparameters on validation rows, of {len(summary.configurations):,} in all."]
    wanted = {*rows["metric"], *OF_VIEW_ONE, *(OF_CLUSTERS if rows["label_ratio"].eq(0).any() else [])}
    metrics = [metric for metric in measured(rows) if metric in wanted]
    lines = [["dataset", "labels", "train + validation", "method", "trials", *metrics, "seconds"]]
    for row in rows.to_dict("records"):
        scores = [" ".join(mean_and_spread(row, metric)).strip() for metric in metrics]
        seconds = f"{row['seconds']:.2f}" if row["trials"] else MISSING
        method = f"{row['name']} {row['settings']}".strip()
        counts = naming.label_counts_and_share(row)
        lines.append([row["data"], row["labels"], counts, method, trial_counts(row), *scores, seconds])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines] + remarks)


def measured(rows: pd.DataFrame) -> list[str]:
    """The metrics that some configuration has, with the deciding ones first."""
    deciding = set(rows["metric"])
    return sorted((name for name in MEASURES if rows[name].notna().any()), key=lambda name: name not in deciding)


def by_interest(rows: pd.DataFrame, *columns: str) -> Iterator[pd.DataFrame]:
    """The rows for each choice of labels, and of further columns.

    The largest part comes first (among equals, the nearest to 10% labels), and the rest in order.
    """
    ordered = rows.sort_values(["label_ratio", "labels", *columns], key=_numbers_padded, kind="stable")
    parts = [part for _, part in ordered.groupby(["labels", *columns], sort=False)]
    distances = [abs(np.nan_to_num(part["label_ratio"].iloc[0], nan=1) - 0.1) for part in parts]
    main = max(range(len(parts)), key=lambda place: (len(parts[place]), -distances[place]), default=0)
    return iter([*parts[main : main + 1], *parts[:main], *parts[main + 1 :]])


def metric_title(rows: pd.DataFrame) -> str:
    """The name of the configurations' deciding metric, or of each where they differ."""
    return " or ".join(MEASURES[metric].title for metric in rows["metric"].unique())


def mean_and_spread(row: Any, metric: str) -> tuple[str, str]:
    """A configuration's ``("0.951", "± 0.012")``. One trial has no spread."""
    spread = row[f"{metric}_std"]
    return decimal(row[metric]), "" if pd.isna(spread) else f"± {spread:.3f}"


def trial_counts(row: Any) -> str:
    """A configuration's ``"8, 2 failed"``."""
    return ", ".join([str(row["trials"]), *(f"{row[kind]} {kind}" for kind in ("failed", "skipped") if row[kind])])


def _with_score(trials: pd.DataFrame) -> pd.DataFrame:
    task = trials.get("task", pd.Series("classification", trials.index)).fillna("classification")
    metric = task.map(headline).mask(trials["label_ratio"] == 0, UNLABELLED_HEADLINE)
    scores = trials.reindex(columns=[prefix + name for prefix in ("", "validation_") for name in MEASURES]).astype(
        float
    )
    rows, columns = np.arange(len(trials)), metric.map(list(MEASURES).index).to_numpy()
    test, validation = scores.to_numpy()[rows, columns], scores.to_numpy()[rows, columns + len(MEASURES)]
    return trials.assign(metric=metric, score=test, validation_score=validation)


def _numbers_padded(column: pd.Series) -> pd.Series:
    """A sort key that puts k=3 before k=11, and keeps 0.25 before 0.5."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    return column.str.replace(r"(?<![\d.])\d+", lambda number: number[0].zfill(12), regex=True).str.replace(")", " ")
