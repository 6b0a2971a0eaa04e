"""A paper's tables in LaTeX, as the field prints them: the main results, the ablation and the cost."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, islice
from math import ceil
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from mvrl.evaluation.measures import MEASURES, OF_VIEW_ONE
from mvrl.reporting.figures import Plot
from mvrl.reporting.sweep.comparisons import TEST, compare
from mvrl.reporting.sweep.naming import capitalised, label_phrase
from mvrl.reporting.sweep.panels import COLUMN_WIDTH
from mvrl.reporting.sweep.selection import FULL, PaperSelection, in_order
from mvrl.reporting.sweep.summary import COSTS, PROBLEM, SCORE, Summary, by_interest
from mvrl.reporting.sweep.tables import tuning_note
from mvrl.reporting.table import booktabs, latex_environment, latex_file, latex_row, latex_text

# What fits a page: further columns go in a band below, and further rows in another float.
MAX_COLUMNS, MAX_LINES = 8, 54
ONE_COLUMN = 3  # columns of figures that fit one column of a two-column page
_SIGNS = {"loses": r"\dagger", "beats": r"\ast"}
_WORSE_OR_BETTER = r"Significantly worse ($^\dagger$) or better ($^\ast$) than"
_BLANK = "--"
# A class defines \section. Without one the file is being compiled alone, and becomes a document.
_OPENING = r"""% Written by mvrl report. \input this file, which needs booktabs, or run pdflatex on it for a preview.
\ifdefined\section \let\mvrlstart\relax \let\mvrlfinish\relax \else
  \def\mvrlstart{\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}}
  \def\mvrlfinish{\InputIfFileExists{paper_figures.tex}{}{}\end{document}}
\fi\mvrlstart
% With graphicx loaded, a table that is too wide shrinks to fit.
\providecommand\mvrlfit[1]{\sbox0{#1}\ifdefined\resizebox
  \ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0}"""

Column = tuple[str, str]  # a data set and a metric's title
Blocks = dict[str, pd.DataFrame]  # by heading, in order: configurations with a ``cell`` in LaTeX and its ``title``


class Paper:
    """The tables of ``paper.tex``.

    The main table tests the others against `reference`, if that method is shown, and else against each column's best.
    `cautions` are set in bold in every caption, so that none is submitted unseen.
    """

    def __init__(
        self, summary: Summary, selection: PaperSelection, reference: str | None = None, cautions: Sequence[str] = ()
    ) -> None:
        shown = selection.apply(summary.configurations)[["current_name", "method"]]
        self.summary, self.selection, self.cautions = summary, selection, cautions
        self.reference = reference if shown.eq(reference).any(axis=None) else None
        self._rows = {metric: selection.apply(summary.chosen(metric)) for metric in selection.metrics or [SCORE]}
        self._first = next(iter(self._rows.values()))

    def to_latex(self) -> str:
        floats = [*self._main(), *self._ablation(), *self._cost()]
        return "\n\n".join([_OPENING, *(floats or ["No trial has a score yet."]), r"\mvrlfinish"]) + "\n"

    def _main(self) -> Iterator[str]:
        parts = []
        for metric, rows in self._rows.items():
            for _, rivals in self._scored(self.selection.unchanged(self.summary, rows), metric).groupby(PROBLEM):
                is_reference = rivals[["current_name", "method"]].eq(self.reference).any(axis=1)
                parts.append(self._with_cells(rivals, is_reference if self.reference else None))
        if (rows := self._side_by_side(parts)).empty:
            return
        blocks = {capitalised(label_phrase(part)): in_order(part) for part in _by_labels(rows)}
        marks = r"$^\dagger$Significantly worse than the best"
        if self.reference:
            marks = f"{_WORSE_OR_BETTER} {self._text(self.selection.methods.get(self.reference) or self.reference)}"
        yield from self._floats("main", f"{self._caption(rows, marks)} {_choices(rows)}", "Method", rows, blocks)

    def _ablation(self) -> Iterator[str]:
        parts = []
        for metric, rows in self._rows.items():
            is_full = rows.index.isin(self.selection.unchanged(self.summary, rows).index) | (rows["variant"] == FULL)
            for key, changed in rows[~is_full].groupby([*PROBLEM, "family"]):
                full = self._full_model(rows[is_full & (rows[[*PROBLEM, "family"]] == key).all(axis=1)], changed)
                variants = pd.concat([full.assign(is_changed=False), changed.assign(is_changed=True)])
                variants["name"] = variants["variant"].map(self.selection.variant_name) + variants["version"]
                if len(scored := self._scored(variants, metric)):
                    parts.append(self._with_cells(scored, ~scored["is_changed"]))
        if (rows := self._side_by_side(parts)).empty:
            return
        ordered = rows.sort_values(["methods_order", "family", "is_changed", "variants_order", "name"])
        blocks = {
            f"{family}, {label_phrase(variants)}": variants
            for part in _by_labels(ordered)
            for family, variants in part.groupby("family", sort=False)
        }
        caption = self._caption(rows, f"{_WORSE_OR_BETTER} the first row")
        yield from self._floats("ablation", f"Ablation. {caption}", "Variant", rows, blocks)

    def _full_model(self, chosen: pd.DataFrame, changed: pd.DataFrame) -> pd.DataFrame:
        """The configuration that the `changed` ones depart from. The best of a grid would flatter the full model."""
        if changed["settings"].any():  # the variants had the grid too
            return chosen.sort_values("variant").tail(1)
        rows = self.selection.apply(self.summary.configurations)
        rows = rows[rows.set_index([*PROBLEM, "name"]).index.isin(chosen.set_index([*PROBLEM, "name"]).index)]
        distances = self.summary.distances(rows.index, changed.index)
        return rows.assign(distance=distances).sort_values(["distance", "trials"], ascending=[True, False]).head(1)

    def _cost(self) -> Iterator[str]:
        rows = self.selection.unchanged(self.summary, self._first).assign(title="")
        for part in islice(by_interest(rows[rows["trials"] > 0]), 1):
            costs = part[list(COSTS)].replace(0, np.nan)
            costs["added_memory_mb"] = part["added_memory_mb"]  # a small fit may add nothing
            # The process's peak depends on what ran in it before, so it serves only where the fit's own is unknown.
            costs["peak_memory_mb"] = costs["peak_memory_mb"].where(part["added_memory_mb"].isna())
            blocks = {
                heading: in_order(part.assign(cell=costs[cost].dropna().map(_amount)).dropna(subset="cell"))
                for cost, heading in COSTS.items()
                if costs[cost].count()
            }
            trials = self.summary.trials[self.summary.trials["configuration"].isin(part.index)]
            devices = " and ".join(sorted(set(trials["device"]) - {""})).replace("cpu", "the CPU")
            caption = f"Cost of one trial with {label_phrase(part)}, as the mean over seeds, on {devices}."
            yield from self._floats("cost", latex_text(caption), "Method", part, blocks)

    def _scored(self, rows: pd.DataFrame, metric: str) -> pd.DataFrame:
        """The configurations that could have this metric, with its ``mean``, ``std``, ``count`` and ``title``."""
        rows = rows.assign(measure=rows["metric"] if metric == SCORE else metric, mean=rows[metric])
        rows = rows.assign(std=rows[f"{metric}_std"], count=rows[f"{metric}_count"].fillna(0).astype(int))
        if metric != SCORE:
            rows = rows[rows.groupby(PROBLEM)["count"].transform("max") > 0]
        return rows.assign(title=rows["measure"].map(self.selection.metric_name))

    def _side_by_side(self, parts: list[pd.DataFrame]) -> pd.DataFrame:
        """The parts in the order of a table's columns, or nothing if none has a score."""
        if not any(part["mean"].count() for part in parts):
            return pd.DataFrame()
        sets = list(self._first["data"].unique())
        return pd.concat(parts).sort_values("data", key=lambda names: names.map(sets.index), kind="stable")

    def _with_cells(self, rivals: pd.DataFrame, is_bar: pd.Series | None) -> pd.DataFrame:
        """One column of a block, tested against the row that `is_bar` marks, or else against the best."""
        metric, scored = rivals["measure"].iloc[0], rivals.dropna(subset="mean")
        is_share = MEASURES[metric].higher_is_better  # the others are errors, in the target's unit
        means = (scored["mean"] * 100).round(1) if is_share else -scored["mean"].map(_amount_rounded)
        places = means.rank(method="dense", ascending=False) if len(scored) > 1 else pd.Series()
        bars = scored.nlargest(1, "mean") if is_bar is None else scored[is_bar[scored.index]]
        verdicts = pd.Series()
        if is_share and len(bars) and len(scored) > 1:
            verdicts = compare(self.summary, scored.index.drop(bars.index[0]), bars.iloc[0], metric)["verdict"]
        cells = [
            _score_cell(row, is_share, places.get(index), _SIGNS.get(verdicts.get(index), ""))
            for index, row in rivals.to_dict("index").items()
        ]
        return rivals.assign(cell=cells)

    def _caption(self, rows: pd.DataFrame, marks: str) -> str:
        titles = rows.drop_duplicates("title")
        units = (" (\\%)" * MEASURES[metric].higher_is_better for metric in titles["measure"])
        metrics = ", ".join(self._text(title) + unit for title, unit in zip(titles["title"], units))
        counts = rows["count"][rows["count"] > 0]
        bold = "The best is bold and the second underlined."
        if counts.max() == 1:
            return f"{capitalised(metrics)} on the test rows of one split, which allows no test. {bold}"
        splits = " to ".join(map(str, sorted({counts.min(), counts.max()})))
        spread = rf"mean $\pm$ standard deviation over {splits} splits"
        return f"{capitalised(metrics)} on the test rows: {spread}. {bold} {marks}, by {latex_text(TEST)}."

    def _floats(self, label: str, caption: str, corner: str, rows: pd.DataFrame, blocks: Blocks) -> Iterator[str]:
        """One float if the table fits a page. Too many columns go in bands, one below the other."""
        caption += "".join(rf" \textbf{{{latex_text(caution)}}}" for caution in self.cautions)
        bands, has_titles = _bands(rows), rows["title"].nunique() > 1
        for number, page in enumerate(_pages(blocks, len(bands)), start=1):
            tabulars = [self._tabular(corner, band, has_titles, page) for band in bands]
            yield latex_environment(
                "table" if len(bands[0]) <= ONE_COLUMN else "table*",
                "[tp]",
                rf"\caption{{{caption}}}",
                rf"\label{{tab:{label}{f'-{number}' * (number > 1)}}}",
                r"\medskip\centering\footnotesize\setlength{\tabcolsep}{5pt}",
                "\n\\par\\medskip\n".join(rf"\mvrlfit{{{tabular}}}" for tabular in tabulars),
            )
            caption = rf"Table~\ref{{tab:{label}}}, continued."

    def _tabular(self, corner: str, columns: list[Column], has_titles: bool, blocks: Blocks) -> str:
        spans = Counter(data for data, _ in columns)
        header = [latex_row([corner, *map(self._text, spans)])]
        if has_titles:
            sets = [rf"\multicolumn{{{span}}}{{c}}{{{self._text(data)}}}" for data, span in spans.items()]
            ends = np.cumsum(list(spans.values())) + 1
            rules = "".join(rf"\cmidrule(lr){{{end - span + 1}-{end}}}" for end, span in zip(ends, spans.values()))
            titles = [capitalised(self._text(title)) for _, title in columns]
            header = [latex_row(["", *sets]), rules, latex_row([corner, *titles])]
        bodies = []
        for heading, rows in blocks.items():
            lines = [latex_row([rf"\multicolumn{{{len(columns) + 1}}}{{l}}{{\textit{{{latex_text(heading)}}}}}"])]
            for name, own in rows.groupby("name", sort=False):
                cells = dict(zip(zip(own["data"], own["title"]), own["cell"]))
                lines.append(latex_row([self._text(name), *(cells.get(column, _BLANK) for column in columns)]))
            bodies.append(lines)
        return booktabs("l" + "c" * len(columns), header, *bodies)

    def _text(self, name: str) -> str:
        return self.selection.latex.get(name) or latex_text(name)


def figure_floats(plots: Sequence[Plot]) -> str:
    """A float for each plot's PDF file, with a caption and the label ``fig:KEY``."""
    floats = [
        latex_environment(
            "figure" if plot.figure.get_figwidth() <= COLUMN_WIDTH else "figure*",
            r"[tp]\centering",
            rf"\includegraphics[width=\linewidth,height=.85\textheight,keepaspectratio]{{figures/{plot.key}.pdf}}",
            rf"\caption{{{latex_text(f'{plot.title}. {plot.note}')}}}\label{{fig:{plot.key}}}",
        )
        for plot in plots
    ]
    comment = r"% Written by mvrl report. It needs graphicx, and \graphicspath if it is \input from elsewhere."
    return latex_file(comment, floats)


def _choices(rows: pd.DataFrame) -> str:
    """What a reviewer must know of how the hyperparameters were chosen and the scores taken."""
    notes = [tuning_note(rows)]
    if swept := sorted(set(rows["name"][rows["settings"] != ""])):
        notes.append(f"Those swept for {', '.join(swept)} are chosen on validation scores.")
    if rows["measure"].isin(OF_VIEW_ONE).any():
        titles = ", ".join(rows["title"][rows["measure"].isin(OF_VIEW_ONE)].unique())
        notes.append(f"Measured on the first view's embedding: {titles}.")
    return latex_text(" ".join(notes))


def _by_labels(rows: pd.DataFrame) -> list[pd.DataFrame]:
    ordered = rows.sort_values(["labels_order", "label_ratio", "n_train"], kind="stable")["labels"].unique()
    return [rows[rows["labels"] == labels] for labels in ordered]


def _bands(rows: pd.DataFrame) -> list[list[Column]]:
    """The columns in bands of about equal width. Those of one data set stay together."""
    columns = dict.fromkeys(zip(rows["data"], rows["title"]))
    sets = [list(own) for _, own in groupby(columns, key=itemgetter(0))]
    a_band = ceil(len(sets) / ceil(len(columns) / MAX_COLUMNS))
    return [list(chain(*sets[start : start + a_band])) for start in range(0, len(sets), a_band)]


def _pages(blocks: Blocks, n_bands: int) -> list[Blocks]:
    pages: list[Blocks] = [{}]
    for heading, rows in blocks.items():
        n_lines = n_bands * sum(each["name"].nunique() + 2 for each in [*pages[-1].values(), rows])
        if pages[-1] and n_lines > MAX_LINES:
            pages.append({})
        pages[-1][heading] = rows
    return pages


def _score_cell(row: dict[str, Any], is_share: bool, place: float | None, sign: str) -> str:
    if pd.isna(row["mean"]):
        return "failed" if row["failed"] and not row["trials"] else _BLANK
    mean, spread = (f"{100 * row[name]:z.1f}" if is_share else _amount(row[name]) for name in ("mean", "std"))
    mean = {1: r"\textbf{%s}", 2: r"\underline{%s}"}.get(int(place or 0), "%s") % mean.replace("-", "$-$")
    spread = "" if pd.isna(row["std"]) else rf"{{\scriptsize$\pm${spread}}}"
    return mean + spread + (rf"\rlap{{$^{sign}$}}" if sign else "")


def _amount_rounded(value: float) -> float:
    return float(f"{value:.3g}") if value < 1_000 else float(np.round(value))


def _amount(value: float) -> str:
    """Three significant digits, or all that stand before the point."""
    return f"{_amount_rounded(value):,.10g}"
