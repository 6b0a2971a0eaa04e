"""A finished study: its verdict, tables, page and model."""

import html
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvrl.core.checks import InputWarning
from mvrl.core.storable import NotStorable
from mvrl.data.labels import group_numbers
from mvrl.data.multiview import MultiViewData
from mvrl.evaluation.assessment import Assessment
from mvrl.evaluation.clusters import Clustering
from mvrl.evaluation.cross_validation import CrossFit
from mvrl.evaluation.embedding import joint_embedding
from mvrl.evaluation.importance import sample_rows
from mvrl.evaluation.panel import PanelAssessment
from mvrl.evaluation.sampling import most_uncertain
from mvrl.io.spreadsheet import write_csv
from mvrl.methods.base import MultiViewMethod
from mvrl.methods.panel import MarkerPanel
from mvrl.reporting.figures import save_plots
from mvrl.reporting.study.explanations import cluster_findings, feature_finding
from mvrl.reporting.study.methods import study_methods
from mvrl.reporting.study.tables import LISTED_ROWS
from mvrl.reporting.study.verdict import Finding, findings, leak_findings, unusual_findings
from mvrl.study import outputs
from mvrl.study.sections import Section, page_of, plots_of, sections_of
from mvrl.tasks import task_named


@dataclass(repr=False)
class Study:
    """What `run_study` returns. A notebook shows it as its page.

    Attributes
    ----------
    verdict : str
        The findings in plain words, then the notes.
    scores, predictions, held_out, shortcuts, views, features, clusters, embeddings, to_label : DataFrame
        As in the CSV files of those names. A table that does not apply is empty.
    panel, panel_scores : DataFrame
        The same for the marker panel: its markers, and its score at each size.
    model : estimator
        The method, fitted on all labels.
    panel_model : MarkerPanel or None
        The model of `panel`, which needs only its markers.
    methods : str
        A paragraph for a paper's methods section.
    data : MultiViewData
        The rows as they were understood.
    title, notes : str, list of str
        The page's heading, and the warnings of the fit.
    leaks : dict
        The view and name of each column that was left out, with the reason.
    seed : int
    fit, assessment, clustering, marker_panel
        The numbers behind the tables and the verdict. Only a study without labels has a `clustering`.

    Examples
    --------
    >>> from mvrl import run_study
    >>> study = run_study([np.random.default_rng(0).normal(size=(40, 3))])
    >>> list(study.clusters.columns), study.scores.empty
    (['id', 'cluster'], True)
    """

    data: MultiViewData
    fit: CrossFit
    assessment: Assessment
    title: str
    notes: list[str] = field(default_factory=list)
    leaks: dict[tuple[str, str], str] = field(default_factory=dict)
    clustering: Clustering | None = None  # only without labels
    features: pd.DataFrame = field(default_factory=pd.DataFrame)
    marker_panel: PanelAssessment | None = None
    seed: int = 0

    @property
    def model(self) -> MultiViewMethod:
        return self.fit.model

    @property
    def verdict(self) -> str:
        return "\n".join([*(" ".join(finding) for finding in self.findings), *(f"Note: {note}" for note in self.notes)])

    @cached_property
    def findings(self) -> list[Finding]:
        if self.clustering:
            return cluster_findings(self.clustering)
        unusual = self.predictions["unusual"][~self.predictions["given"]].dropna().to_numpy(bool)
        found = [*findings(self.data, self.assessment), *leak_findings(self.leaks), *unusual_findings(unusual)]
        return [*found, feature_finding(self.features, self.assessment)] if self.assessment.own else found

    @cached_property
    def predictions(self) -> pd.DataFrame:
        if self.clustering:
            return pd.DataFrame()
        unusual = self.model.unusual(self.data)
        return outputs.prediction_table(self.model, self.data, self.fit.outputs, unusual, True, self.assessment.own)

    @cached_property
    def scores(self) -> pd.DataFrame:
        return outputs.score_table(self.assessment)

    @cached_property
    def shortcuts(self) -> pd.DataFrame:
        return outputs.shortcut_table(self.assessment)

    @cached_property
    def views(self) -> pd.DataFrame:
        return outputs.view_table(self.assessment)

    @property
    def panel_model(self) -> MarkerPanel | None:
        return self.marker_panel.model if self.marker_panel else None

    @cached_property
    def panel(self) -> pd.DataFrame:
        return self.marker_panel.model.panel_ if self.marker_panel else pd.DataFrame()

    @cached_property
    def panel_scores(self) -> pd.DataFrame:
        return self.marker_panel.scores if self.marker_panel else pd.DataFrame()

    @cached_property
    def methods(self) -> str:
        leaked = [column for _, column in self.leaks]
        return study_methods(self.data, self.model, self.assessment, self.marker_panel, leaked, self.seed)

    @cached_property
    def held_out(self) -> pd.DataFrame:
        own = self.assessment.own
        return outputs.held_out_table(self.data, own, self.model.classes_) if own else pd.DataFrame()

    @cached_property
    def clusters(self) -> pd.DataFrame:
        if not self.clustering:
            return pd.DataFrame()
        return outputs.with_ids(pd.DataFrame({"cluster": self.clustering.labels + 1}), self.data)

    @cached_property
    def embeddings(self) -> pd.DataFrame:
        embeddings = self.fit.embeddings
        return outputs.embedding_table(self.data, embeddings) if embeddings else pd.DataFrame()

    @cached_property
    def to_label(self) -> pd.DataFrame:
        return pd.DataFrame({"id": [self.data.ids[row] for row in self.next_rows]})

    @cached_property
    def next_rows(self) -> np.ndarray:
        """The unlabelled rows most worth a label. Nothing tells which values or times those are, so they are random."""
        unlabelled = np.flatnonzero(~self.data.labelled)
        if self.clustering:
            return self.clustering.typical_rows(LISTED_ROWS)
        if task_named(self.data.task).has_classes and len(unlabelled):
            return most_uncertain(self.model.outputs_, unlabelled, LISTED_ROWS)
        return sample_rows(unlabelled, 0, LISTED_ROWS)

    @cached_property
    def page(self) -> str:
        """The text of `index.html`."""
        data = self.data
        n_groups = 0 if data.groups is None else group_numbers(data.groups, len(data)).max() + 1
        counts = {"class": len(data.classes), "group": n_groups}
        return page_of(self.title, data, self.findings, self.notes, self._sections, counts)

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the folder that `mvrl fit` does. `overwrite` replaces an earlier study, unless it was edited."""
        with outputs.checked_output(Path(folder), overwrite).writing() as draft:
            for name in outputs.MODELS:
                if (model := getattr(self, name)) is not None and model.can_save:
                    try:
                        model.save(draft / name)
                    except NotStorable as error:
                        warnings.warn(f"The study was saved without its {name}. {error}", InputWarning, stacklevel=2)
            for name in outputs.TABLES:
                if not (table := getattr(self, name)).empty:
                    write_csv(table, draft / f"{name}.csv")
            save_plots(plots_of(self._sections), draft / "figures")
            (draft / "index.html").write_text(self.page, encoding="utf-8")
            if schema := str(self.data.full_schema or ""):
                (draft / "schema.yaml").write_text(schema, encoding="utf-8")

    def annotate(self, adata: Any, key: str = "mvrl") -> None:
        """Write the results into an AnnData, a MuData or each of a dict of AnnData, matching `obs_names` to the ids.

        `obs` gets the columns of `predictions` or `clusters`, as `mvrl_label` and so on. `obsm` gets the views' joint
        embedding as `X_mvrl` and each view's as `X_mvrl_VIEW`, and `uns["mvrl"]` the verdict. Rows that were not in the
        study are left blank. Another `key` replaces `mvrl` in these names.
        """
        table = (self.clusters if self.clustering else self.predictions).set_index("id")
        parts = {f"X_{key}_{view}": part for view, part in zip(self.data.view_names, self.fit.embeddings)}
        parts |= {f"X_{key}": joint_embedding(self.fit.embeddings)} if self.fit.is_embedded.any() else {}
        embeddings = {name: pd.DataFrame(part, self.data.ids)[self.fit.is_embedded] for name, part in parts.items()}
        for each in adata.values() if isinstance(adata, Mapping) else [adata]:
            outputs.write_annotations(each, key, table, embeddings, self.verdict)

    def __repr__(self) -> str:
        return f"Study of {self.title}\n{self.verdict}"

    def _repr_html_(self) -> str:
        # In a frame, the page's styles leave the notebook alone. There, a link to a section would load the notebook.
        page = self.page.replace("</style>", "nav { display: none; }</style>", 1)
        return f'<iframe sandbox srcdoc="{html.escape(page)}" style="width: 100%; height: 800px; border: 0"></iframe>'

    @cached_property
    def _sections(self) -> list[Section]:
        return sections_of(self)
