"""A sweep's report: one HTML page, its tables in Markdown and LaTeX, and a CSV of the trials."""

from collections.abc import Callable, Collection
from itertools import islice
from pathlib import Path

import pandas as pd

from mvrl.core.output import Output, page_has
from mvrl.io.spreadsheet import write_csv
from mvrl.methods.baselines import BASELINES
from mvrl.reporting.figures import save_figure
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
from mvrl.reporting.sweep.plots import Arrays, embedding_plots, rank_plot, score_plots
from mvrl.reporting.sweep.published import published_tables
from mvrl.reporting.sweep.summary import RowScores, Summary, measured
from mvrl.reporting.sweep.tables import configuration_tables, problem_tables, score_tables, warned_trials
from mvrl.reporting.table import Table, to_latex, to_markdown

FILES = ("index.html", "tables.md", "tables.tex", "trials.csv")


def write_report(
    trials: pd.DataFrame,
    output: Path,
    title: str,
    load_sample: Callable[[str], Arrays | None],
    tsne: int,
    row_scores: RowScores = lambda key, metric: None,
    reference: str | None = None,
    formats: Collection[str] = (),
) -> None:
    """Write ``index.html``, ``tables.md``, ``tables.tex``, ``trials.csv`` and ``figures/`` into ``output``.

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
        Each plot is also written as a file of these kinds.
    """
    files = Output("report", output, FILES, is_unrecorded=page_has("<title>Sweep report: "))
    files.check()
    summary = Summary(trials, row_scores)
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
        "ranks": [rank_plot(ranking) for ranking in rankings(summary)],
        "plots": score_plots(summary),
        "embeddings": list(islice(embedding_plots(summary, load_sample), tsne)),
    }
    absent, problems = absent_baselines(summary), list(problem_tables(summary))
    page = render_page(
        "sweep.html",
        title=title,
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
    markdown = to_markdown([*in_order, *problems], remarks=absent)
    with files.writing() as draft:
        for name, text in {"index.html": page, "tables.md": markdown, "tables.tex": to_latex(in_order)}.items():
            (draft / name).write_text(text, encoding="utf-8", errors="replace")
        write_csv(trials, draft / "trials.csv")
        for plot in (plot for section in plots.values() for plot in section):
            for kind in formats:
                save_figure(plot.figure, draft / "figures" / f"{plot.key}.{kind}")


def _facts(summary: Summary) -> list[tuple[str, str]]:
    rows = summary.configurations
    counts = {
        "finished trial": rows["trials"].sum(),
        "failed trial": rows["failed"].sum(),
        "skipped trial": rows["skipped"].sum(),
        "data set": rows["origin"].nunique(),
        "method": rows["current_name"].nunique(),
        "label ratio": rows["label_ratio"].nunique(),
        "seed": summary.trials["seed"].nunique(),
    }
    return [(f"{count:,}", noun if count == 1 else f"{noun}s") for noun, count in counts.items() if count]


def _environment(trials: pd.DataFrame) -> dict[str, str]:
    """Every device and package version that a trial ran with."""
    columns = trials.filter(regex=r"^(device$|versions\.)").dropna(axis=1, how="all")
    found = {name: sorted(set(values.dropna().astype(str)) - {""}) for name, values in columns.items()}
    return {name.removeprefix("versions."): ", ".join(values) for name, values in found.items() if values}
