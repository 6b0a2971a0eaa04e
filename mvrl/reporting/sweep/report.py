"""A sweep's report: one HTML page, its tables in Markdown and LaTeX, a paper's tables, and a CSV of the trials."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from mvrl.core.names import plural
from mvrl.core.output import Output, page_has
from mvrl.io.spreadsheet import write_csv
from mvrl.methods.baselines import BASELINES
from mvrl.reporting.figures import Plot, save_plots
from mvrl.reporting.page import render_page
from mvrl.reporting.sweep import tables
from mvrl.reporting.sweep.comparisons import absent_baselines, baseline_verdicts, reference_verdicts
from mvrl.reporting.sweep.paper import Paper, figure_floats
from mvrl.reporting.sweep.plots import embedding_plots, rank_plots, score_plots
from mvrl.reporting.sweep.selection import PaperSelection
from mvrl.reporting.sweep.summary import Stored, Summary, measured
from mvrl.reporting.table import Table, to_latex, to_markdown

FILES = ("index.html", "tables.md", "tables.tex", "paper.tex", "trials.csv")
_LABEL_COPY = r"cop(?:y|ies) the label"


def write_report(
    trials: pd.DataFrame,
    output: Path,
    title: str,
    stored: Stored | None = None,
    tsne: int = 0,
    reference: str | None = None,
    formats: Collection[str] = (),
    selection: PaperSelection | None = None,
    plan: pd.DataFrame | None = None,
) -> list[str]:
    """Write `FILES` and ``figures/`` into ``output``, and return what a reader must be cautioned about.

    `trials` and `plan` are as ``load_results`` and ``load_plan`` give them. At most `tsne` data sets get a t-SNE plot,
    every method is compared with `reference`, and `selection` picks what ``paper.tex`` and the curves show. Each plot
    is written in all `formats`; with PDF, ``paper_figures.tex`` has a float for each.
    """
    files = Output("report", output, FILES, is_unrecorded=page_has("<title>Sweep report: "))
    files.check()
    summary, selection = Summary(trials, stored), selection or PaperSelection()
    selection.check(summary, plan)
    messages = summary.messages()
    warnings = messages[messages["status"] == "ok"]
    copies = _label_copies(warnings)
    cautions = [*_progress(plan), *copies]
    of_paper = [*_progress(None if plan is None else selection.of_plan(plan)), *copies]
    sections = _tables(summary, reference)
    plots = {
        "ranks": list(rank_plots(summary, selection)),
        "plots": score_plots(summary, selection),
        "embeddings": list(islice(embedding_plots(summary), tsne)),
    }
    absent, problems = absent_baselines(summary), list(tables.problem_tables(summary, messages))
    page = render_page(
        "sweep.html",
        title=title,
        cautions=cautions,
        facts=_facts(summary),
        failed=int(summary.configurations["failed"].sum()),
        warned=warnings.index.nunique(),
        has_labels=trials["label_ratio"].ne(0).any(),
        tunings=set(trials["tune"]),
        baselines=list(BASELINES),
        reference=reference,
        absent=absent,
        problems=problems,
        environment=_environment(trials),
        **sections,
        **plots,
    )
    in_order = [table for section in sections.values() for table in section]
    drawn = _with_distinct_keys([plot for section in plots.values() for plot in section])
    texts = {
        "index.html": page,
        "tables.md": to_markdown([*in_order, *problems], remarks=[*cautions, *absent]),
        "tables.tex": to_latex(in_order, remarks=cautions),
        "paper.tex": Paper(summary, selection, reference, of_paper).to_latex(),
    }
    if "pdf" in formats:
        texts["paper_figures.tex"] = figure_floats(drawn)
    with files.writing() as draft:
        for name, text in texts.items():
            (draft / name).write_text(text, encoding="utf-8", errors="replace")
        write_csv(trials, draft / "trials.csv")
        save_plots(drawn, draft / "figures", formats)
    return cautions


def _tables(summary: Summary, reference: str | None) -> dict[str, list[Table]]:
    """By their names in the template, in the page's order."""
    against = reference_verdicts(summary, reference) if reference else None
    verdicts = baseline_verdicts(summary)
    metrics = measured(summary.configurations)
    return {
        "reference_tally": list(tables.tally_tables(against, reference)) if reference else [],
        "reference_verdicts": list(tables.verdict_tables(against, reference)) if reference else [],
        "tally": list(tables.tally_tables(verdicts, tables.BEST_BASELINE)),
        "verdicts": list(tables.verdict_tables(verdicts, tables.BEST_BASELINE)),
        "scores": [table for metric in metrics for table in tables.score_tables(summary, metric)],
        "published": tables.published_tables(summary),
        "configurations": list(tables.configuration_tables(summary)),
    }


def _progress(plan: pd.DataFrame | None) -> list[str]:
    """A sentence if any planned trial has yet to give its result."""
    if plan is None or plan["status"].isin(["ok", "skipped"]).all():
        return []
    counts = plan["status"].value_counts()
    states = {"failed": "failed", "skipped": "skipped", "running": "running", "waiting": "still to come"}
    others = ", ".join(f"{counts[status]:,} {state}" for status, state in states.items() if status in counts)
    return [f"The sweep is incomplete: {counts.get('ok', 0):,} of {len(plan):,} trials have finished ({others})."]


def _label_copies(warnings: pd.DataFrame) -> list[str]:
    """What the trials said of columns that copy the label, once for each data set."""
    said = dict.fromkeys(zip(warnings["dataset"], warnings["message"]))
    return [f"{dataset}: {warning}" for dataset, warning in said if re.search(_LABEL_COPY, warning)]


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
    return [(f"{count:,}", plural(noun, count)) for noun, count in counts.items() if count]


def _environment(trials: pd.DataFrame) -> dict[str, str]:
    """Every device and package version that a trial ran with."""
    columns = trials.filter(regex=r"^(device$|versions\.)").dropna(axis=1, how="all")
    found = {name: sorted(set(values.dropna().astype(str)) - {""}) for name, values in columns.items()}
    return {name.removeprefix("versions."): ", ".join(values) for name, values in found.items() if values}
