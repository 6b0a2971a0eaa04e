"""A finished study: its verdict, tables, page and model."""

import html
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from mvrl.core.names import plural
from mvrl.data.groups import group_numbers
from mvrl.data.multiview import MultiViewData
from mvrl.evaluation.assessment import Assessment
from mvrl.evaluation.clusters import Clustering
from mvrl.evaluation.sampling import most_uncertain
from mvrl.methods.base import MultiViewMethod
from mvrl.reporting.figures import Plot
from mvrl.reporting.page import render_page
from mvrl.reporting.study.explanations import cluster_findings, feature_finding
from mvrl.reporting.study.tables import LISTED_ROWS
from mvrl.reporting.study.verdict import Finding, findings
from mvrl.study import tables
from mvrl.study.outputs import TABLES, write_folder
from mvrl.study.sections import Section, sections_of

MIN_UNUSUAL, UNUSUAL_SHARE = 10, 0.07  # well above what ordinary data shows


@dataclass(repr=False)
class Study:
    """What `run_study` returns. A notebook shows it as its page.

    Attributes
    ----------
    verdict : str
        The findings in plain words, then the notes.
    scores, predictions, held_out, features, clusters, embeddings, to_label : DataFrame
        As in the CSV files of those names. A table that does not apply is empty.
    model : estimator
        The method, fitted on all labels.
    data : MultiViewData
        The rows as they were understood.
    title, notes : str, list of str
        The page's heading, and the warnings of the fit.
    assessment, clustering
        The numbers behind the verdict: the former with labels, the latter without.

    Examples
    --------
    >>> from mvrl import run_study
    >>> study = run_study([np.random.default_rng(0).normal(size=(40, 3))])
    >>> list(study.clusters.columns), study.scores.empty
    (['id', 'cluster'], True)
    """

    data: MultiViewData
    model: MultiViewMethod
    assessment: Assessment
    title: str
    notes: list[str] = field(default_factory=list)
    clustering: Clustering | None = None  # only without labels
    features: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def verdict(self) -> str:
        return "\n".join([*(" ".join(finding) for finding in self.findings), *(f"Note: {note}" for note in self.notes)])

    @cached_property
    def findings(self) -> list[Finding]:
        if self.clustering:
            return cluster_findings(self.clustering)
        why = [feature_finding(self.features, self.assessment.repeated)] if self.assessment.own else []
        return findings(self.data, self.assessment) + self._unusual_rows() + why

    @cached_property
    def predictions(self) -> pd.DataFrame:
        if self.clustering:
            return pd.DataFrame()
        unusual = self.model.unusual(self.data.views)
        return tables.prediction_table(self.model, self.data, self.model.outputs_, unusual, fitted=True)

    @cached_property
    def scores(self) -> pd.DataFrame:
        return tables.score_table(self.assessment.scores)

    @cached_property
    def held_out(self) -> pd.DataFrame:
        own = self.assessment.own
        return tables.held_out_table(self.data, own, self.model.classes_) if own else pd.DataFrame()

    @cached_property
    def clusters(self) -> pd.DataFrame:
        if not self.clustering:
            return pd.DataFrame()
        return tables.with_ids(pd.DataFrame({"cluster": self.clustering.labels + 1}), self.data)

    @cached_property
    def embeddings(self) -> pd.DataFrame:
        embeddings = getattr(self.model, "embeddings_", None)
        return tables.embedding_table(self.data, embeddings) if embeddings else pd.DataFrame()

    @cached_property
    def to_label(self) -> pd.DataFrame:
        return pd.DataFrame({"id": [self.data.ids[row] for row in self.next_rows]})

    @cached_property
    def next_rows(self) -> np.ndarray:
        """The unlabelled rows most worth a label. Nothing tells which values or times those are, so they are random."""
        unlabelled = np.flatnonzero(~self.data.labelled)
        if self.clustering:
            return self.clustering.typical_rows(LISTED_ROWS)
        if self.data.classes and len(unlabelled):
            return most_uncertain(self.model.outputs_, unlabelled, LISTED_ROWS)
        return np.sort(np.random.default_rng(0).permutation(unlabelled)[:LISTED_ROWS])

    @cached_property
    def page(self) -> str:
        """The text of `index.html`."""
        data = self.data
        counts = {
            "row": len(data.ids),
            "view": len(data.views),
            "label": data.labelled.sum(),
            "class": len(data.classes),
        }
        counts["group"] = 0 if data.groups is None else group_numbers(data.groups, len(data.ids)).max() + 1
        facts = [(f"{count:,}", plural(noun, count)) for noun, count in counts.items() if count]
        notes = [*data.notes, *self.notes]
        return render_page(
            "study.html", title=self.title, facts=facts, findings=self.findings, notes=notes, sections=self._sections
        )

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the folder that `mvrl fit` does. With `overwrite` it replaces an earlier study, and nothing else."""
        plots = [part for section in self._sections for part in section.parts if isinstance(part, Plot)]
        frames = {name: getattr(self, name) for name in TABLES}
        write_folder(Path(folder), overwrite, self.model, frames, plots, self.page)

    def __repr__(self) -> str:
        return f"Study of {self.title}\n{self.verdict}"

    def _repr_html_(self) -> str:
        # In a frame, the page's styles leave the notebook alone. There, a link to a section would load the notebook.
        page = self.page.replace("</style>", "nav { display: none; }</style>", 1)
        return f'<iframe sandbox srcdoc="{html.escape(page)}" style="width: 100%; height: 800px; border: 0"></iframe>'

    @cached_property
    def _sections(self) -> list[Section]:
        return sections_of(self)

    def _unusual_rows(self) -> list[Finding]:
        marked = self.predictions["unusual"][~self.predictions["given"]].dropna().astype(bool)
        if marked.sum() < max(MIN_UNUSUAL, UNUSUAL_SHARE * len(marked)):
            return []
        return [
            Finding(
                f"{marked.sum():,} of the {len(marked):,} unlabelled rows are unlike the labelled ones.",
                "They are marked as unusual in the predictions, and the estimate does not hold for them. They may be "
                "of a kind that has no label yet: label a few.",
            )
        ]
