"""The page of a study or of an external cohort, and which tables and plots a study has below its verdict."""

from typing import TYPE_CHECKING, NamedTuple

from mvrl.core.names import plural
from mvrl.data.multiview import MultiViewData
from mvrl.evaluation.embedding import joint_embedding
from mvrl.reporting.figures import Plot
from mvrl.reporting.page import render_page
from mvrl.reporting.study import explanations, tables
from mvrl.reporting.study.explanations import MIN_MAP_ROWS, map_plot
from mvrl.reporting.study.panel import panel_parts
from mvrl.reporting.study.risks import Cohort, diagnostic_parts
from mvrl.reporting.study.verdict import Finding
from mvrl.reporting.table import Table
from mvrl.tasks import task_named

if TYPE_CHECKING:
    from mvrl.study.study import Study

Part = str | Table | Plot

RISKS, METHODS = "How far the predicted risks hold", "Methods, to paste"


class Section(NamedTuple):
    anchor: str
    heading: str
    parts: list[Part]


def page_of(
    title: str,
    data: MultiViewData,
    findings: list[Finding],
    notes: list[str],
    sections: list[Section],
    counts: dict[str, int],
) -> str:
    """The page's head counts the rows, views and labels, then any of `counts`. An empty section is left out."""
    counts = {"row": len(data), "view": len(data.raw), "label": data.labelled.sum()} | counts
    return render_page(
        "study.html",
        title=title,
        facts=[(f"{count:,}", plural(noun, count)) for noun, count in counts.items() if count],
        findings=findings,
        notes=[*data.notes, *notes],
        sections=[section for section in sections if section.parts],
    )


def plots_of(sections: list[Section]) -> list[Plot]:
    return [part for section in sections for part in section.parts if isinstance(part, Plot)]


def sections_of(study: "Study") -> list[Section]:
    data, assessment, own = study.data, study.assessment, study.assessment.own
    sections = []
    if own:
        chief, *risks = diagnostic_parts(Cohort(own, data.classes, study.model.survival_curves()))
        parts: list[Part] = [tables.method_table(data, assessment), chief]
        parts += [tables.class_table(data, own)] if own.task.has_classes else []
        sections.append(Section("scores", "How well it predicts", parts))
        sections.append(Section("shortcuts", "What else could give the score", [tables.shortcut_table(assessment)]))
        sections.append(Section("risks", RISKS, [*risks]))
        sections.append(Section("panel", "A few markers to measure", _panel(study)))
    views = tables.view_table(data, assessment)
    if clustering := study.clustering:
        sections.append(Section("clusters", "Clusters", [*_map(study), explanations.marker_table(clustering)]))
        shared = [] if clustering.shared.empty else [explanations.shared_table(clustering.shared)]
        sections.append(Section("views", "What the views share", [*shared, views]))
    else:
        sections.append(Section("features", "Which features matter", _features(study)))
        sections.append(Section("views", "What each view adds", [views]))
        sections.append(Section("map", "Map", _map(study)))
    sections.append(Section("next", "Rows most worth labelling next", _next_labels(study)))
    sections.append(Section("methods", METHODS, [study.methods]))
    return sections


def _panel(study: "Study") -> list[Part]:
    """If the study's own method is a panel, the best baseline stands for the full model."""
    assessment, panel = study.assessment, study.marker_panel
    if panel is None:
        return []
    names = [name for name in assessment.scores if name != assessment.name and panel.model is study.model]
    full = max(names, key=lambda name: assessment.judged(name).score, default=assessment.name)
    confounders = [each.name for each in assessment.shortcuts if each.found and each.confounder]
    return panel_parts(panel, assessment.judged(full), full, confounders)


def _features(study: "Study") -> list[Part]:
    features = study.features
    return [] if features.empty else [explanations.feature_table(features), explanations.feature_plot(features)]


def _map(study: "Study") -> list[Part]:
    data, fit, task, names = study.data, study.fit, task_named(study.data.task), study.data.classes
    if (shown := fit.is_embedded).sum() < MIN_MAP_ROWS:
        return []
    if study.clustering:
        names = [f"cluster {number + 1}" for number in range(study.clustering.labels.max() + 1)]
        shades, meaning = study.clustering.labels, "cluster"
    else:
        shades, meaning = task.shades(data.y, fit.outputs)
    return [map_plot(joint_embedding(fit.embeddings)[shown], shades[shown], data.labelled[shown], names, meaning)]


def _next_labels(study: "Study") -> list[Part]:
    data, own, rows = study.data, study.assessment.own, study.next_rows
    if study.clustering:
        return [explanations.typical_table(study.clustering, data.ids, rows)]
    advice = "Add their labels and fit again."
    if not task_named(data.task).has_classes:
        return [advice, tables.random_rows_table(data, rows)] if len(rows) else []
    parts: list[Part] = [advice, tables.to_label_table(data, rows, study.fit.outputs)] if len(rows) else []
    return [*parts, doubtful] if own and (doubtful := tables.to_check_table(data, own)) else parts
