"""A saved model on new rows: its predictions, what is amiss with the rows, and its page if they have labels."""

import warnings
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvrl.core.checks import InputWarning, warnings_as_notes
from mvrl.core.matrices import Matrix
from mvrl.core.names import counted, listed, match_names
from mvrl.core.output import Output
from mvrl.data.labels import group_numbers, is_known
from mvrl.data.multiview import MultiViewData, unnamed_views
from mvrl.evaluation.scored import Scored
from mvrl.evaluation.shift import recentred, shifted_rows
from mvrl.io.schema.values import plain_label
from mvrl.io.spreadsheet import write_csv
from mvrl.methods.adaptive.spectral import SpectralFusion
from mvrl.methods.base import MultiViewMethod
from mvrl.methods.registry import name_of
from mvrl.reporting.figures import Plot, save_plots
from mvrl.reporting.study.methods import cohort_methods
from mvrl.reporting.study.risks import Cohort, diagnostic_parts
from mvrl.reporting.study.verdict import Finding
from mvrl.reporting.table import Cell, Table
from mvrl.study.outputs import prediction_table, rounded_table, with_ids
from mvrl.study.sections import METHODS, RISKS, Section, page_of, plots_of
from mvrl.tasks import task_named


@dataclass
class Prediction:
    """`scores` has `metric`, `value`, `low`, `high` and `n_rows`. With no labelled row, it and `page` are empty."""

    table: pd.DataFrame
    notes: list[str]
    scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    page: str = ""
    plots: list[Plot] = field(default_factory=list)

    @property
    def text(self) -> str:
        """The scores and the notes, a line each."""
        lines = []
        for score in self.scores.itertuples():
            interval = f"95% interval {score.low:.4g} to {score.high:.4g}" if score.low < score.high else "no interval"
            shown = "cannot be shown" if np.isnan(score.value) else f"{score.value:.4g} ({interval})"
            lines.append(f"{score.metric} on {counted(score.n_rows, 'labelled new row')}: {shown}")
        return "".join(f"{line}\n" for line in [*lines, *(f"Note: {note}" for note in self.notes)])

    @property
    def summary(self) -> dict[str, float]:
        """Figures that give no row away."""
        summary = {"rows": len(self.table), "unusual_rows": self.table["unusual"].eq(True).sum()}
        if "confidence" in self.table:
            summary["mean_confidence"] = self.table["confidence"].mean()
        summary |= {score.metric: score.value for score in self.scores.itertuples()}
        return {name: float(value) for name, value in summary.items()}

    def save(self, path: Path, overwrite: bool) -> list[str]:
        """Write the table to `path`, and any scores, page and figures beside it. Returns the names."""
        with checked_output(path, overwrite).writing() as draft:
            write_csv(self.table, draft / path.name)
            if self.page:
                write_csv(self.scores, draft / f"{path.stem}_scores.csv")
                (draft / f"{path.stem}.html").write_text(self.page, encoding="utf-8")
            save_plots(self.plots, draft / f"{path.stem}_figures")
            return sorted(file.name for file in draft.iterdir())


def checked_output(path: Path, overwrite: bool) -> Output:
    """Raise ValueError unless predictions may be saved as `path`. This is quick, so ask before predicting too."""
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise ValueError(f"output must name a .csv file, not {path}.")
    output = Output("predict", path.parent, [path.name], overwrite)
    output.check()
    return output


def predict_rows(
    model: MultiViewMethod, data: MultiViewData, recentre: bool = False, horizons: Any = None, title: str = "new rows"
) -> Prediction:
    """`horizons` replace those of a survival model, and `title` names the rows on the page."""
    if horizons is not None:
        if not (curves := model.survival_curves()):
            raise ValueError("horizons need a survival model that has survival curves, as mvrl fit saves one.")
        model = copy(model)
        model.curves_ = curves.at(horizons)
    with warnings_as_notes() as notes:
        views = _as_fitted(model, data)
        if recentre:
            views = recentred(model.reference(), model.encoders_, views)
        unusual = _unusual(model, views)
        if isinstance(model, SpectralFusion) and not model.has_labels_:
            clusters = pd.DataFrame({"cluster": model.predict_clusters(views) + 1, "unusual": unusual})
            return Prediction(with_ids(clusters, data), notes)
        outputs = model.outputs(views)
        _explain_blanks(model)
        cohort = _cohort(model, data, outputs) if data.labelled.any() else None
    table = prediction_table(model, data, outputs, unusual)
    if not cohort:
        return Prediction(table, notes)
    rows = [(name, *estimate, len(cohort.rows)) for name, estimate in cohort.estimates().items()]
    scores = rounded_table(rows, ["metric", "value", "low", "high", "n_rows"])
    return Prediction(table, notes, scores, *_page(model, data, cohort, scores, notes, title, recentre))


def _page(
    model: MultiViewMethod,
    data: MultiViewData,
    held: Scored,
    scores: pd.DataFrame,
    notes: list[str],
    title: str,
    recentred: bool,
) -> tuple[str, list[Plot]]:
    """A study's page, as far as it applies to an external cohort, and its plots."""
    name, classes = name_of(model), model.classes_.astype(str).tolist()
    classes += ["another class"] * (held.outputs.shape[1] - len(classes))
    chief, *risks = diagnostic_parts(Cohort(held, classes, model.survival_curves()))
    sections = [
        Section("scores", "How well it predicts", [_score_table(held, scores), chief]),
        Section("risks", RISKS, [*risks]),
        Section("methods", METHODS, [cohort_methods(data, model, name, held, recentred)]),
    ]
    findings = _findings(held.by(held.task.judge(held.truth)), classes, int(model.seen(data)[held.rows].sum()))
    return page_of(f"{name} on {title}", data, findings, notes, sections, {}), plots_of(sections)


def _findings(held: Scored, classes: list[str], n_seen: int) -> list[Finding]:
    task, (low, high) = held.task, held.interval
    if np.isnan(held.score):
        return [Finding(f"These labels cannot show {task.metric_phrase}.", "They are too few, or too much alike.")]
    guessing = (
        f"By comparison, {task.describe_guess(held.truth, held.shares, classes)} scores {task.shown(held.guess)}."
    )
    found = [
        Finding(
            f"On {counted(len(held.rows), 'labelled new row')}, the model has {task.metric_phrase} of "
            f"{task.shown(held.score)} (95% interval {task.shown(low)} to {task.shown(high)}).",
            guessing + " It is not shown to be better than that." * (not low > held.guess),
        )
    ]
    seen = Finding("This is no external test.", f"The model was fitted on {n_seen:,} of these rows.")
    return [seen, *found] if n_seen else found


def _score_table(held: Scored, scores: pd.DataFrame) -> Table:
    rows = [
        [
            Cell(held.task.metrics[score.metric].title),
            Cell(f"{score.value:.4g}", f"{score.low:.4g} to {score.high:.4g}" * (score.low < score.high)),
        ]
        for score in scores.dropna(subset="value").itertuples()
    ]
    return Table(f"On {counted(len(held.rows), 'labelled new row')}", ["metric", "value and 95% interval"], rows)


def _as_fitted(model: MultiViewMethod, data: MultiViewData) -> list[Matrix]:
    fitted = [encoder.name for encoder in model.encoders_]
    if fitted == unnamed_views(len(fitted)) != data.view_names:
        _note(
            f"The model does not know its views by name, so it takes them in this order: {listed(data.view_names, 20)}."
        )
        guessed = [name for own, new in zip(model.encoders_, data.encoders) for name in new.texts if not own.texts]
        if guessed:
            _note(
                f"The model was fitted on plain numbers, so it cannot know how {listed(guessed)} were encoded. Unless "
                "they hold the same categories and words as then, these predictions are wrong. To be sure, fit it on "
                "frames, or on the views of read_data as they are."
            )
    return model.preprocessor_.encode(model.gather(data).data)


def _unusual(model: MultiViewMethod, views: list[Matrix]) -> np.ndarray | None:
    if not (reference := model.reference()):
        return None
    unusual = model.unusual(views) | shifted_rows(reference, model.encoders_, views)
    if unusual.any():
        _note(
            f"Marked {unusual.sum():,} of {counted(len(unusual), 'row')} as unusual. Such rows are unlike the fitted "
            "ones, so do not trust their predictions, however confident. Up to 5% of ordinary rows get the mark."
        )
    return unusual


def _explain_blanks(model: MultiViewMethod) -> None:
    blank = [] if model.conformal_ else list(task_named(model.task).conformal_columns)
    if not model.reference():
        _note(f"This model has no record of its rows, so it leaves {listed(['unusual', *blank])} blank. Fit it again.")
    elif blank:
        _note(f"Left {listed(blank)} blank: that needs a model which mvrl fit or run_study has cross-validated.")


def _cohort(model: MultiViewMethod, data: MultiViewData, outputs: np.ndarray) -> Scored | None:
    """The labelled new rows beside their outputs, unless their labels are of another kind than the model's."""
    if data.task != model.task:
        _note(f"The new labels are for {data.task} and the model for {model.task}, so it is not scored.")
        return None
    task, y = task_named(model.task), data.y
    if task.has_classes:
        fitted = model.classes_.astype(str).tolist()
        whole = {plain_label(name): name for name in fitted}  # 1.0 in a file is the class 1
        spelling = {name: whole[plain_label(name)] for name in data.classes if plain_label(name) in whole}
        spelling |= match_names(data.classes, fitted)
        strangers = [name for name in data.classes if name not in spelling]
        if not spelling:
            _note(
                f"The model's classes are {listed(fitted)} and the new labels {listed(strangers)}, so it is not scored."
            )
            return None
        if strangers:
            _note(f"The model's classes are {listed(fitted)}. The rows labelled {listed(strangers)} count as errors.")
        y = np.array([*(spelling.get(name, name) for name in data.classes), None], object)[y]
    truth, outputs = task.paired(y, outputs, model.classes_)
    rows = np.flatnonzero(is_known(truth))
    if seen := model.seen(data)[rows].sum():
        _note(f"{seen:,} of the scored rows were there in fitting, so the scores are too high.")
    if (curves := model.survival_curves()) and not 1 / 8 < truth[rows, 0].max() / curves.times[-1] < 8:
        _note(
            f"The new times reach {truth[rows, 0].max():,.6g}, and those of fitting {curves.times[-1]:,.6g}. Unless "
            "they are in the same unit, the figures at each horizon are wrong."
        )
    return Scored(task, rows, truth[rows], outputs[rows], group_numbers(data.groups, len(y))[rows])


def _note(text: str) -> None:
    warnings.warn(text, InputWarning, stacklevel=2)
