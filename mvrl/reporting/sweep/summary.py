"""A sweep's trials, averaged over seeds. Trials that differ in their data, split or settings are never averaged."""

from collections.abc import Callable, Collection, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mvrl.evaluation.measures import MEASURES, OF_CLUSTERS, OF_VIEW_ONE, UNLABELLED_HEADLINE, headline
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
    "added_memory_mb": "Peak memory added by the fit (MB)",
    "peak_memory_mb": "Peak memory of the whole process (MB)",
    "peak_gpu_memory_mb": "Peak GPU memory (MB)",
}
SIZES = ["n_train", "n_validation", "n_test", "n_test_groups", "majority_share", "class_balance"]
NUMBERS = [*MEASURES, *(f"validation_{name}" for name in MEASURES), *COSTS, *SIZES]
CONSOLE_ROWS = 60
CACHED_TRIALS = 256
# What a column means where trials lack it, as those that failed or that an earlier version stored may.
_DEFAULTS = {"task": "classification", "revision": 1}
_DEFAULTS |= dict.fromkeys(["source", "finished", "split_id", "tuned", "warnings", "device"], "")


class Stored(NamedTuple):
    """Readers of what a trial stored, by its key: its test rows' groups and scores, its epochs, and its embedding."""

    row_scores: Callable[[str, str], tuple[np.ndarray, np.ndarray] | None] = lambda key, metric: None
    history: Callable[[str], pd.DataFrame] = lambda key: pd.DataFrame()
    sample: Callable[[str], dict[str, np.ndarray] | None] = lambda key: None


class Summary:
    """One or more rows of ``load_results``, grouped into configurations.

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
        For each configuration, as text: all that its result depends on besides its data, split and seed; the part of
        that which was swept for its method (else NaN); and the swept settings of the protocol.
    """

    def __init__(self, trials: pd.DataFrame, stored: Stored | None = None) -> None:
        trials, stored = _completed(trials), stored or Stored()
        protocols = naming.protocol_settings(trials)
        trials = trials.assign(
            data=naming.data_names(trials, protocols),
            content=naming.data_names(trials, protocols[[]]),
            labels=naming.label_names(trials),
            baseline=trials["method"].isin(BASELINES),
            **naming.method_names(trials),
        )
        identity = [*PROBLEM, "baseline", "name", "config_id"]
        self.trials = trials.assign(configuration=trials.groupby(identity, dropna=False).ngroup())
        self.stored = stored._replace(row_scores=lru_cache(CACHED_TRIALS)(stored.row_scores))

        first = self.trials.drop_duplicates("configuration").set_index("configuration").sort_index()
        self.protocols = naming.as_text(first[protocols.columns])
        self.hyperparameters = naming.as_text(first.filter(regex=r"^(tune$|tuning\.|method\.|graph\.|trainer\.)"))
        self.swept = naming.swept_settings(first, self.hyperparameters)
        kept = ["content", "dataset", "label_ratio", "metric", "method", "current_name", "variant", "tune"]
        rows = first[[*identity, *kept]].assign(metric_name=[MEASURES[metric].title for metric in first["metric"]])
        last_resort = "config " + rows["config_id"].str[:6]
        rows["settings"] = naming.told_apart(self.swept, rows[[*PROBLEM, "name"]], last_resort)
        rows["origin"] = first["dataset"] + " " + first["dataset.path"].fillna("").astype(str)
        rows = rows.sort_values(["data", "label_ratio", "labels", "baseline", "name", "settings"], key=_numbers_padded)

        for status, column in {"ok": "trials", "failed": "failed", "skipped": "skipped"}.items():
            rows[column] = self.trials["status"].eq(status).groupby(self.trials["configuration"]).sum()
        self._finished = self.trials[self.trials["status"] == "ok"]
        groups = self._finished.groupby("configuration")
        means, scores = groups[[SCORE, "validation_score", *NUMBERS]].mean(), groups[[SCORE, *MEASURES]]
        seen = means["n_train"] + means["n_validation"]
        means["seen_share"] = seen / (seen + means["n_test"])
        spreads = [scores.std().add_suffix("_std"), scores.count().add_suffix("_count")]
        self.configurations = rows.join(pd.concat([means, *spreads], axis=1))
        self._by_seed = cache(self._unstacked)

    def chosen(self, metric: str) -> pd.DataFrame:
        """The one configuration that stands for each method on each problem.

        It has the best mean validation score among those with the most finished trials, so that a lucky first seed of
        a half-done sweep does not win. Test scores play no part. An older version of a method gives way to the current.
        """
        rows = self.configurations
        is_current = rows["name"] == rows["current_name"]
        renewed = (is_current & (rows["trials"] > 0)).groupby([rows[name] for name in [*PROBLEM, "current_name"]])
        rows = rows[is_current | ~renewed.transform("any")]
        validation = "validation_accuracy" if metric in OF_VIEW_ONE else "validation_score"
        ranked = rows.sort_values(["trials", validation, "failed"], ascending=False, kind="stable")
        return rows[rows.index.isin(ranked.drop_duplicates([*PROBLEM, "name"]).index)]

    def distances(self, these: pd.Index, those: pd.Index, ignored: Collection[str] = ()) -> np.ndarray:
        """For each of `these` configurations, in how many hyperparameters it differs from `those`, in all."""
        values = self.hyperparameters.drop(columns=list(ignored))
        ours, theirs = (values.loc[each].fillna("").to_numpy() for each in (these, those))
        return (ours[:, None] != theirs).sum(axis=(1, 2))

    def paired(self, configurations: list[int], metric: str) -> tuple[np.ndarray, np.ndarray]:
        """Trials' scores and keys: a row for each configuration, and a column for each seed that all have scored."""
        scores, keys = self._by_seed(metric)[configurations], self._by_seed("key")[configurations]
        is_shared = ~np.isnan(scores).any(axis=0)
        return scores[:, is_shared], keys[:, is_shared]

    def trial_keys(self, configuration: int) -> list[str]:
        """The keys of its finished trials, in the order of their seeds."""
        return [key for key in self._by_seed("key")[configuration] if pd.notna(key)]

    def messages(self) -> pd.DataFrame:
        """Trials with their ``message``: an error, a reason for skipping or, where the status is ok, each warning."""
        is_ok, warnings = self.trials["status"] == "ok", self.trials["warnings"]
        trials = self.trials.assign(message=warnings.str.split("\n").where(is_ok, self.trials["error"]))
        return trials[~is_ok | (warnings != "")].explode("message")

    def _unstacked(self, column: str) -> np.ndarray:
        """An array, since a report looks up thousands of pairs in it."""
        by_seed = self._finished.groupby(["configuration", "seed"])[column].first().unstack()
        return by_seed.reindex(range(len(self.configurations))).to_numpy()


def comparison_table(trials: pd.DataFrame) -> pd.DataFrame:
    """A row for each configuration: counts of trials and labels, each metric's mean and spread, and the floor."""
    rows = Summary(trials).configurations
    columns = ["data", "label_ratio", "labels", "name", "settings", "tune", "trials", "failed", "skipped"]
    columns += [column for metric in measured(rows) for column in (metric, f"{metric}_std")]
    columns += ["seconds", "majority_share", "n_train", "n_validation"]
    return rows[columns].reset_index(drop=True).rename(columns={"data": "dataset", "name": "method"})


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


def mean_and_spread(row: Any, metric: str) -> tuple[str, str]:
    """A configuration's ``("0.951", "± 0.012")``. One trial has no spread."""
    spread = row[f"{metric}_std"]
    return decimal(row[metric]), "" if pd.isna(spread) else f"± {spread:.3f}"


def trial_counts(row: Any) -> str:
    """A configuration's ``"8, 2 failed"``."""
    return ", ".join([str(row["trials"]), *(f"{row[kind]} {kind}" for kind in ("failed", "skipped") if row[kind])])


def _completed(trials: pd.DataFrame) -> pd.DataFrame:
    """The trials with every column that a report reads, and with their deciding ``metric`` and its scores."""
    columns = trials.columns.union([*_DEFAULTS, *NUMBERS, "dataset.path", "protocol.labels_per_class"], sort=False)
    trials = trials.reindex(columns=columns).fillna(_DEFAULTS).astype(dict.fromkeys(NUMBERS, float))
    trials = trials.copy()  # in one block again, or pandas warns of a fragmented frame
    metric = trials["task"].map(headline).mask(trials["label_ratio"] == 0, UNLABELLED_HEADLINE)
    decides = [metric == name for name in MEASURES]
    score = np.select(decides, [trials[name] for name in MEASURES])
    validation_score = np.select(decides, [trials[f"validation_{name}"] for name in MEASURES])
    return trials.assign(metric=metric, score=score, validation_score=validation_score)


def _numbers_padded(column: pd.Series) -> pd.Series:
    """A sort key that puts k=3 before k=11, and keeps 0.25 before 0.5."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    return column.str.replace(r"(?<![\d.])\d+", lambda number: number[0].zfill(12), regex=True).str.replace(")", " ")
