"""Which tables and plots a study's page has below its verdict."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mvrl.reporting.figures import Plot
from mvrl.reporting.study import explanations, tables
from mvrl.reporting.study.plots import HELD_OUT_PLOTS, MIN_MAP_ROWS, joint_embedding, map_plot
from mvrl.reporting.table import Table

if TYPE_CHECKING:
    from mvrl.study.study import Study

Part = str | Table | Plot


class Section(NamedTuple):
    anchor: str
    heading: str
    parts: list[Part]


def sections_of(study: "Study") -> list[Section]:
    data, assessment, own = study.data, study.assessment, study.assessment.own
    sections = []
    if own:
        parts: list[Part] = [
            tables.method_table(data, assessment, own),
            HELD_OUT_PLOTS[own.task.plot](own, data.classes),
        ]
        parts += [tables.class_table(data, own)] if data.classes else []
        sections.append(Section("scores", "How well it predicts", parts))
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
    return [section for section in sections if section.parts]


def _features(study: "Study") -> list[Part]:
    features = study.features
    return [] if features.empty else [explanations.feature_table(features), explanations.feature_plot(features)]


def _map(study: "Study") -> list[Part]:
    data, model = study.data, study.model
    if not (embeddings := getattr(model, "embeddings_", None)) or len(data.ids) < MIN_MAP_ROWS:
        return []
    if study.clustering:
        names = [f"cluster {number + 1}" for number in range(study.clustering.labels.max() + 1)]
        shades, meaning = study.clustering.labels, "cluster"
    elif names := data.classes:
        shades, meaning = np.where(data.labelled, data.y, model.outputs_.argmax(axis=1)), "given or predicted class"
    else:
        shades, meaning = model.transduction_, f"predicted {study.predictions.columns[1]}"
    return [map_plot(joint_embedding(embeddings), shades, data.labelled, names, meaning)]


def _next_labels(study: "Study") -> list[Part]:
    data, own, parts = study.data, study.assessment.own, list[Part]()
    if study.clustering:
        return [explanations.typical_table(study.clustering, data.ids, study.next_rows)]
    if len(study.next_rows):
        parts.append("Add their labels and fit again.")
        parts.append(tables.to_label_table(data, study.next_rows, study.model.outputs_))
    if own and data.classes and (doubtful := tables.to_check_table(data, own)):
        parts.append(doubtful)
    return parts
