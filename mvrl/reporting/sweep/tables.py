"""The page's tables: verdicts, scores, configurations, trials that warned or failed, and the published figures."""

from collections.abc import Iterable, Iterator
from importlib.resources import files
from typing import Any

import pandas as pd

from mvrl.core.names import counted, plural
from mvrl.evaluation.measures import MEASURES, OF_VIEW_ONE
from mvrl.reporting.sweep import naming
from mvrl.reporting.sweep.comparisons import TEST, standings
from mvrl.reporting.sweep.naming import capitalised, label_phrase, metric_phrase
from mvrl.reporting.sweep.summary import Summary, by_interest, mean_and_spread, measured, trial_counts
from mvrl.reporting.table import BLANK, Cell, Table, decimal

BEST_BASELINE = "the best baseline"
TUNING = {"none": "not tuned", "first": "tuned on the first trial, then fixed", "each": "tuned in every trial"}
FLOORED = ("fused_accuracy", "accuracy", "purity", "cluster_accuracy")  # one answer for all scores the largest class
ERROR_CHARACTERS = 600
PROBLEMS = {  # by a trial's status: the table's title and its last column
    "failed": ("{count:,} failed {trials}", "Error"),
    "skipped": ("{count:,} skipped {trials}", "Reason"),
    "ok": ("{count:,} {trials} with warnings", "Warning"),
}
PUBLISHED_METHODS = ("cca", "kcca", "dcca", "dccae", "mdnn", "mvdgat")
PUBLISHED_RATIOS = (0.05, 0.1, 0.15)
PUBLISHED_HEADER = (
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
            f"Counts of data sets, protocols and label ratios. The difference is in {metric_phrase(part)}, from {bar}."
            " A tie means that the difference could be chance."
        )
        title = f"Against {bar}" + (f", in {metric_phrase(part)}" if verdicts["metric"].nunique() > 1 else "")
        yield Table(title, ["Method", *map(str.capitalize, kinds), "Mean difference"], rows, note)


def verdict_tables(verdicts: pd.DataFrame, bar: str) -> Iterator[Table]:
    """For each choice of labels, whether each method beats `bar` on each data set, ties with it or loses."""
    for part in by_interest(verdicts, "metric"):
        cells = [Cell(said, decimal(lead, sign=True), said) for said, lead in zip(part["verdict"], part["difference"])]
        sets = part.drop_duplicates("data")
        bars = [Cell(decimal(top), name * (name != bar), "muted") for name, top in zip(sets["bar"], sets["bar_score"])]
        rows = [*_by_data_set(part, cells, sorted(set(part["name"]))), [*_muted(bar.removeprefix("the ")), *bars]]
        note = f"The mean difference in {metric_phrase(part)} on the shared splits. Ties: not significant by {TEST}."
        if part["verdict"].eq("untested").any():
            note += " Untested: fewer than two shared splits."
        title = "Verdicts" if bar == BEST_BASELINE else f"Against {bar}"
        yield Table(f"{title} with {label_phrase(part)}", ["Method", *sets["data"]], rows, note)


def score_tables(summary: Summary, metric: str) -> Iterator[Table]:
    """For each choice of labels, a method a row and a data set a column, with the leader and its ties marked."""
    chosen = summary.chosen(metric)
    marks = standings(summary, metric) if MEASURES[metric].higher_is_better else {}
    for scored in by_interest(chosen.dropna(subset=metric)):
        part = chosen[chosen["labels"] == scored["labels"].iloc[0]]
        part = part[part["metric"].isin(scored["metric"])]
        # A method that finished but has no such score, as a baseline has no embedding, needs no row.
        without = set(part["name"][part["trials"] > 0]) - set(scored["name"])
        part = part[~part["name"].isin(without)]
        usual, sets = int(scored[f"{metric}_count"].mode().max()), list(part["data"].unique())
        cells = [_score_cell(row, metric, usual, marks.get(index, "")) for index, row in part.to_dict("index").items()]
        rows = _by_data_set(part, cells, part.sort_values(["baseline", "name"])["name"].unique())
        by_set = part.groupby("data")[["majority_share", "n_train", "n_validation"]].mean().loc[sets]
        if metric in FLOORED:
            rows.append(_muted("largest class", *map(decimal, by_set["majority_share"])))
        if by_set["n_train"].max() > 0:
            rows.append(_muted("labels: train + validation", *map(naming.label_counts, by_set.to_dict("records"))))
        title = f"{capitalised(MEASURES[metric].title)} with {label_phrase(scored)}"
        yield Table(title, ["Method", *sets], rows, _score_note(scored, metric, usual))


def configuration_tables(summary: Summary) -> Iterator[Table]:
    """For each data set, a row for every method, swept hyperparameter and choice of labels."""
    for data, part in summary.configurations.groupby("data", sort=False):
        metrics = measured(part)
        validated = [name for name in (*part["metric"].unique(), "accuracy") if part[f"validation_{name}"].count()]
        header = ["Labels", "Method", "Trials", *(capitalised(MEASURES[name].title) for name in metrics)]
        header += [*(f"Val. {MEASURES[name].title}" for name in validated), "Seconds"]
        rows = [
            [
                *_configuration_cells(row),
                *(Cell(*mean_and_spread(row, metric)) for metric in metrics),
                *_muted(*(decimal(row[f"validation_{name}"]) for name in validated)),
                Cell(decimal(row["seconds"])),
            ]
            for row in part.to_dict("records")
        ]
        notes = ["Mean ± standard deviation on test rows, and means on validation rows (Val.)."]
        notes.append("Labels are counted as training + validation.")
        if part["majority_share"].count():
            notes.append(f"Largest class: {decimal(part['majority_share'].mean())}.")
        yield Table(f"Every configuration on {data}", header, rows, " ".join([*notes, tuning_note(part)]), labels=2)


def problem_tables(summary: Summary, messages: pd.DataFrame) -> Iterator[Table]:
    """The trials that failed, were skipped or warned: a row for the seeds that share a configuration and a message."""
    configurations = summary.configurations.to_dict("index")
    for status, (title, heading) in PROBLEMS.items():
        trials, rows = messages[messages["status"] == status], []
        for (configuration, message), seeds in trials.groupby(["configuration", "message"])["seed"]:
            labels, method, _ = _configuration_cells(row := configurations[configuration])
            said = Cell(_abridged(message), style="failed" if status == "failed" else "")
            rows.append([Cell(row["data"]), labels, method, Cell(", ".join(map(str, sorted(seeds)))), said])
        if count := trials.index.nunique():
            header = ["Data set", "Labels", "Method", "Seeds", heading]
            yield Table(title.format(count=count, trials=plural("trial", count)), header, rows, labels=len(header))


def tuning_note(rows: pd.DataFrame) -> str:
    """Which kind of tuning the configurations used, with the methods' names where it was not the same for all."""
    kinds = rows.groupby("tune")["name"].unique()
    parts = [
        TUNING[kind] + (f" ({', '.join(sorted(names))})" if len(kinds) > 1 else "") for kind, names in kinds.items()
    ]
    return f"Hyperparameters: {'; '.join(parts)}."


def _by_data_set(part: pd.DataFrame, cells: list[Cell], methods: Iterable[str]) -> list[list[Cell]]:
    """The cell of each configuration in `part`, in its method's row and its data set's column."""
    placed, sets = dict(zip(zip(part["name"], part["data"]), cells, strict=True)), part["data"].unique()
    return [[Cell(name), *(placed.get((name, data), BLANK) for data in sets)] for name in methods]


def _configuration_cells(row: dict[str, Any]) -> list[Cell]:
    """Its labels, its method and its trials."""
    counts = Cell(trial_counts(row), style="failed" if row["failed"] else "")
    return [Cell(row["labels"], naming.label_counts_and_share(row)), Cell(row["name"], row["settings"]), counts]


def _score_cell(row: dict[str, Any], metric: str, usual: int, mark: str) -> Cell:
    if not row["trials"]:
        return Cell("failed", style="failed") if row["failed"] else Cell("skipped", style="muted")
    mean, spread = mean_and_spread(row, metric)
    n_scored = int(row[f"{metric}_count"])
    count = "" if n_scored in (0, usual) and not row["failed"] else f"(n={trial_counts(row | {'trials': n_scored})})"
    return Cell(mean, f"{spread} {count}".strip(), mark)


def _score_note(scored: pd.DataFrame, metric: str, usual: int) -> str:
    measure = MEASURES[metric]
    notes = [
        f"{measure.meaning} Mean ± standard deviation of {counted(usual, 'trial')}, unless n is given.",
        f"Bold: best. Italic: not shown to be worse, by {TEST}." if measure.higher_is_better else "Lower is better.",
        tuning_note(scored),
    ]
    swept = scored[scored["settings"] != ""]
    if names := sorted(set(swept["name"][swept["n_validation"] > 0])):
        notes.append(f"Swept hyperparameters of {', '.join(names)} are chosen on validation scores.")
    if names := sorted(set(swept["name"][swept["n_validation"] == 0])):
        notes.append(f"With no validation rows to choose by, the first swept values of {', '.join(names)} are shown.")
    if metric in OF_VIEW_ONE and scored["method"].eq("mvdgat").any():
        notes.append(UNEVEN)
    return " ".join(notes)


def _muted(*texts: str) -> list[Cell]:
    return [Cell(text, style="muted") for text in texts]


def _abridged(error: str) -> str:
    """The end of a long message, which is where a traceback names the cause."""
    return error if len(error) <= ERROR_CHARACTERS else f"… {error[-ERROR_CHARACTERS:]}"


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
        if values := set(map(naming.setting_text, trials[setting].dropna())) - {printed[setting]}:
            found.append(f"{setting.removeprefix('method.')}={'/'.join(sorted(values))} (paper: {printed[setting]})")
    return found


def published_tables(summary: Summary) -> list[Table]:
    """A table for each data set on which the sweep ran one of the paper's methods at one of its label ratios."""
    figures = published_figures()
    rows = summary.chosen("accuracy")
    rows = rows[rows["name"].isin(PUBLISHED_METHODS) & rows["label_ratio"].isin(PUBLISHED_RATIOS)]
    other_protocol = summary.trials.filter(regex=r"^protocol\.(missing_rate|noise|inductive)$").fillna(0).any(axis=1)
    own_file = summary.trials["dataset.path"].notna()  # which may well be called fox
    rows = rows[~rows.index.isin(summary.trials["configuration"][other_protocol | own_file])]
    return [
        _published_table(summary, data, ours, figures[figures["dataset"] == dataset])
        for (dataset, data), ours in rows[rows["dataset"].isin(figures["dataset"])].groupby(["dataset", "data"])
    ]


def _published_table(summary: Summary, data: str, ours: pd.DataFrame, figures: pd.DataFrame) -> Table:
    ours = ours.assign(order=ours["method"].map(PUBLISHED_METHODS.index)).sort_values(["label_ratio", "order"])
    lines, marks = [], dict[str, str]()
    for configuration, row in ours.to_dict("index").items():
        trials = summary.trials[summary.trials["configuration"] == configuration]
        if row["name"] == "mvdgat" and (found := departures(trials)):
            row["name"] += " " + marks.setdefault(", ".join(found), "†" * (len(marks) + 1))
        applies = figures["label_ratio"].fillna(row["label_ratio"]) == row["label_ratio"]
        paper = figures[applies & (figures["method"] == row["method"])].set_index("metric")
        lines.append(
            [
                *_configuration_cells(row),
                *_beside_published(row, paper, "accuracy"),
                Cell(decimal(row["accuracy"] - paper["value"].get("accuracy", float("nan")), sign=True)),
                Cell(*mean_and_spread(row, "fused_accuracy")),
                *_beside_published(row, paper, "purity"),
                *_beside_published(row, paper, "nmi"),
            ]
        )
    notes = [SOURCE]
    if any(cell.detail == "*" for line in lines for cell in line):
        notes.append(ONCE)
    notes += [f"{mark} Departs from the paper's text: {found}." for found, mark in marks.items()]
    if ours["method"].eq("mvdgat").any():
        notes.append(UNEVEN)
    return Table(f"{data} beside the published figures", PUBLISHED_HEADER, lines, " ".join(notes), labels=2)


def _beside_published(row: dict[str, Any], paper: pd.DataFrame, metric: str) -> tuple[Cell, Cell]:
    for_all_ratios = metric in paper.index and pd.isna(paper.at[metric, "label_ratio"])
    published = Cell(decimal(paper["value"].get(metric, float("nan"))), "*" if for_all_ratios else "", "muted")
    return Cell(*mean_and_spread(row, metric)), published
