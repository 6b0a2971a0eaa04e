"""A sweep's report: one HTML page, its tables in Markdown and LaTeX, a paper's tables, and a CSV of the trials."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from mvrl.core.output import Output, page_has
from mvrl.io.spreadsheet import write_csv
from mvrl.methods.baselines import BASELINES
from mvrl.reporting.figures import Plot, save_plots
from mvrl.reporting.page import render_page
from mvrl.reporting.sweep.comparisons import (
    BEST_BASELINE,
    absent_baselines,
    baseline_verdicts,
    rankings,
    reference_verdicts,
    tally_tables,
    verdict_tables,
)
from mvrl.reporting.sweep.paper import Paper, figure_floats
from mvrl.reporting.sweep.plots import Arrays, embedding_plots, rank_plot, score_plots
from mvrl.reporting.sweep.selection import PaperSelection
from mvrl.reporting.sweep.summary import RowScores, Summary, measured
from mvrl.reporting.sweep.tables import (
    configuration_tables,
    problem_tables,
    published_tables,
    score_tables,
    warned_trials,
)
from mvrl.reporting.sweep.training_plots import Histories
from mvrl.reporting.table import Table, to_latex, to_markdown

FILES = ("index.html", "tables.md", "tables.tex", "paper.tex", "trials.csv")
_LABEL_COPY = r"cop(?:y|ies) the label"


def write_report(
    trials: pd.DataFrame,
    output: Path,
    title: str,
    load_sample: Callable[[str], Arrays | None],
    tsne: int,
    row_scores: RowScores = lambda key, metric: None,
    reference: str | None = None,
    formats: Collection[str] = (),
    selection: PaperSelection | None = None,
    histories: Histories | None = None,
    plan: pd.DataFrame | None = None,
) -> list[str]:
    """Write `FILES` and ``figures/`` into ``output``, and return what a reader must be cautioned about.

    Parameters
    ----------
    trials : DataFrame
        One or more rows of ``load_results``.
    output : Path
        A folder. An earlier report there is refreshed, and no other file is replaced.
    title : str
        The page's heading.
    load_sample : callable
        Gives the stored sample of a trial's embedding, by the trial's key.
    tsne : int
        The most data sets that get a t-SNE plot.
    row_scores : callable, optional
        As for `Summary`.
    reference : str, optional
        A method with which every other is compared.
    formats : collection of {"svg", "pdf"}
        Each plot is also written as a file of these kinds. With PDF, ``paper_figures.tex`` has a float for each.
    selection : PaperSelection, optional
        What ``paper.tex`` and the curves show. By default, everything.
    histories : callable, optional
        Gives a trial's epochs, by its key.
    plan : DataFrame, optional
        Every trial that the sweeps were to run, as ``load_plan`` gives them.
    """
    files = Output("report", output, FILES, is_unrecorded=page_has("<title>Sweep report: "))
    files.check()
    summary, selection = Summary(trials, row_scores), selection or PaperSelection()
    selection.check(summary, plan)
    copies = _label_copies(summary)
    cautions = [*_progress(plan), *copies]
    of_paper = [*_progress(None if plan is None else selection.of_plan(plan)), *copies]
    tables: dict[str, list[Table]] = {"reference_tally": [], "reference_verdicts": []}
    if reference:
        against = reference_verdicts(summary, reference)
        tables["reference_tally"] += tally_tables(against, reference)
        tables["reference_verdicts"] += verdict_tables(against, reference)
    verdicts = baseline_verdicts(summary)
    tables |= {
        "tally": list(tally_tables(verdicts, BEST_BASELINE)),
        "verdicts": list(verdict_tables(verdicts, BEST_BASELINE)),
        "scores": [table for metric in measured(summary.configurations) for table in score_tables(summary, metric)],
        "published": published_tables(summary),
        "configurations": list(configuration_tables(summary)),
    }
    plots = {
        "ranks": [rank_plot(ranking) for ranking in rankings(summary, selection)],
        "plots": score_plots(summary, selection, histories),
        "embeddings": list(islice(embedding_plots(summary, load_sample), tsne)),
    }
    absent, problems = absent_baselines(summary), list(problem_tables(summary))
    page = render_page(
        "sweep.html",
        title=title,
        cautions=cautions,
        facts=_facts(summary),
        failed=int(summary.configurations["failed"].sum()),
        warned=len(warned_trials(summary)),
        has_labels=trials["label_ratio"].ne(0).any(),
        tunings=set(trials["tune"]),
        baselines=list(BASELINES),
        reference=reference,
        absent=absent,
        problems=problems,
        environment=_environment(trials),
        **tables,
        **plots,
    )
    in_order = [table for section in tables.values() for table in section]
    drawn = _with_distinct_keys([plot for section in plots.values() for plot in section])
    texts = {
        "index.html": page,
        "tables.md": to_markdown([*in_order, *problems], remarks=[*cautions, *absent]),
        "tables.tex": to_latex(in_order, remarks=cautions),
        "paper.tex": Paper(summary, selection, reference).to_latex(of_paper),
    }
    if "pdf" in formats:
        texts["paper_figures.tex"] = figure_floats(drawn)
    with files.writing() as draft:
        for name, text in texts.items():
            (draft / name).write_text(text, encoding="utf-8", errors="replace")
        write_csv(trials, draft / "trials.csv")
        save_plots(drawn, draft / "figures", formats)
    return cautions


def _progress(plan: pd.DataFrame | None) -> list[str]:
    """A sentence if any planned trial has yet to give its result."""
    if plan is None or plan["status"].isin(["ok", "skipped"]).all():
        return []
    counts = plan["status"].value_counts()
    states = {"failed": "failed", "skipped": "skipped", "running": "running", "waiting": "still to come"}
    others = ", ".join(f"{counts[status]:,} {state}" for status, state in states.items() if status in counts)
    return [f"The sweep is incomplete: {counts.get('ok', 0):,} of {len(plan):,} trials have finished ({others})."]


def _label_copies(summary: Summary) -> list[str]:
    """What the trials said of columns that copy the label, once for each data set."""
    trials = warned_trials(summary)
    said = trials.assign(warning=trials.get("warnings", pd.Series(dtype=str)).str.split("\n")).explode("warning")
    copies = said[said["warning"].astype(str).str.contains(_LABEL_COPY)].drop_duplicates(["dataset", "warning"])
    return [f"{dataset}: {warning}" for dataset, warning in zip(copies["dataset"], copies["warning"])]


def _with_distinct_keys(plots: list[Plot]) -> list[Plot]:
    """Names that differ only in symbols, capitals or another script must not share a file."""
    seen, distinct = Counter[str](), []
    for plot in plots:
        seen[name := plot.key.casefold()] += 1
        distinct.append(plot if seen[name] == 1 else replace(plot, key=f"{plot.key}-{seen[name]}"))
    return distinct


def _facts(summary: Summary) -> list[tuple[str, str]]:
    rows = summary.configurations
    counts = {
        "finished trial": rows["trials"].sum(),
        "failed trial": rows["failed"].sum(),
        "skipped trial": rows["skipped"].sum(),
        "data set": rows["origin"].nunique(),
        "method": rows["method"].nunique(),
        "label ratio": rows["label_ratio"].nunique(),
        "seed": summary.trials["seed"].nunique(),
    }
    return [(f"{count:,}", noun if count == 1 else f"{noun}s") for noun, count in counts.items() if count]


def _environment(trials: pd.DataFrame) -> dict[str, str]:
    """Every device and package version that a trial ran with."""
    columns = trials.filter(regex=r"^(device$|versions\.)").dropna(axis=1, how="all")
    found = {name: sorted(set(values.dropna().astype(str)) - {""}) for name, values in columns.items()}
    return {name.removeprefix("versions."): ", ".join(values) for name, values in found.items() if values}
