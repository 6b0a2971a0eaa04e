"""A saved model on new rows: its predictions, what is amiss with the rows, and its scores if they have labels."""

import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mvrl.core.checks import InputWarning
from mvrl.core.matrices import Matrix
from mvrl.core.names import counted, listed, match_names
from mvrl.data.groups import group_numbers
from mvrl.data.labels import is_known
from mvrl.data.multiview import MultiViewData, unnamed_views
from mvrl.evaluation.scored import Scored
from mvrl.evaluation.shift import find_shifts, recentred
from mvrl.io.schema.values import plain_label
from mvrl.methods.adaptive.spectral import SpectralFusion
from mvrl.methods.base import MultiViewMethod
from mvrl.study.notes import warnings_as_notes
from mvrl.study.tables import cohort_table, prediction_table, with_ids
from mvrl.tasks import task_named


@dataclass
class Prediction:
    """`scores` has `metric`, `value`, `low`, `high` and `n_rows`. It is empty if no new row has a label."""

    table: pd.DataFrame
    notes: list[str]
    scores: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def text(self) -> str:
        """The scores and the notes, a line each."""
        lines = []
        for score in self.scores.itertuples():
            interval = f"95% interval {score.low:.4g} to {score.high:.4g}" if score.low < score.high else "no interval"
            lines.append(
                f"{score.metric} on {counted(score.n_rows, 'labelled new row')}: {score.value:.4g} ({interval})"
            )
        return "".join(f"{line}\n" for line in [*lines, *(f"Note: {note}" for note in self.notes)])

    @property
    def summary(self) -> dict[str, float]:
        """Figures that give no row away."""
        summary = {"rows": len(self.table), "unusual_rows": self.table["unusual"].eq(True).sum()}
        if "confidence" in self.table:
            summary["mean_confidence"] = self.table["confidence"].mean()
        summary |= {score.metric: score.value for score in self.scores.itertuples()}
        return {name: float(value) for name, value in summary.items()}


def predict_rows(model: MultiViewMethod, data: MultiViewData, recentre: bool = False) -> Prediction:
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
    return Prediction(table, notes, cohort_table(cohort)) if cohort else Prediction(table, notes)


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
    unusual = model.unusual(views)
    for shift in find_shifts(reference, model.encoders_, views):
        unusual |= shift.rows
        _note(shift.note)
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
    if data.classes:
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
    return Scored(task, rows, truth[rows], outputs[rows], group_numbers(data.groups, len(y))[rows])


def _note(text: str) -> None:
    warnings.warn(text, InputWarning, stacklevel=2)
