"""A methods paragraph for a paper, written from the fitted objects, so that it says what was really done."""

import platform
from importlib.metadata import version

import numpy as np

import mvrl
from mvrl.core.names import counted, listed
from mvrl.data.labels import group_numbers
from mvrl.data.multiview import MultiViewData
from mvrl.data.views import present_rows
from mvrl.evaluation.assessment import Assessment
from mvrl.evaluation.panel import PanelAssessment
from mvrl.evaluation.scored import Scored
from mvrl.methods.base import MultiViewMethod
from mvrl.methods.baselines import BASELINES
from mvrl.methods.panel import MarkerPanel
from mvrl.methods.stepwise import N_HALVES
from mvrl.preprocessing.embedding import EmbeddingEncoder
from mvrl.preprocessing.encoders import ViewEncoder
from mvrl.preprocessing.outliers import WinsorisingScaler
from mvrl.preprocessing.scalers import Scaler
from mvrl.reporting.study.verdict import metric_title
from mvrl.tasks import task_named

PACKAGES = ("numpy", "scipy", "scikit-learn")
_PANEL_SCALING = "any skewed counts were logged and each feature was standardised"


def study_methods(
    data: MultiViewData,
    model: MultiViewMethod,
    assessment: Assessment,
    panel: PanelAssessment | None,
    left_out: list[str],
    seed: int,
) -> str:
    """`left_out` names the columns that were found to leak the outcome."""
    leaks = f"The columns {listed(left_out, 20)} leaked the outcome and were left out." * bool(left_out)
    sentences = [_data(data), leaks, _preprocessing(model), f"The method was {_method(model, assessment.name)}."]
    if own := assessment.own:
        sentences += [_cross_validation(data, assessment, own), _comparisons(assessment), own.task.diagnostics_in_words]
        sentences += [_panel(panel)] if panel else []
    elif data.labelled.any():
        sentences.append("Its predictions could not be cross-validated.")
    else:
        sentences.append("No labels were given, so the rows were clustered, by spectral clustering of all views.")
    return _joined(*sentences, f"The random seed was {seed}.", _versions(model))


def cohort_methods(data: MultiViewData, model: MultiViewMethod, name: str, cohort: Scored, recentred: bool) -> str:
    """The same for a saved model that is scored on new rows."""
    units = "groups" if data.groups is not None else "rows"
    return _joined(
        _data(data),
        f"A saved model, {_method(model, name)}, predicted them without refitting.",
        _preprocessing(model).removesuffix(".") + ", all as learned in fitting.",
        "Each measured column of the new rows was first shifted to its mean in fitting." * recentred,
        f"It was scored by its {metric_title(cohort)} on the {len(cohort.rows):,} labelled rows, with 95% intervals "
        f"that take the {units} to be independent.",
        cohort.task.diagnostics_in_words,
        _versions(model),
    )


def _data(data: MultiViewData) -> str:
    views = []
    for name, view in zip(data.view_names, data.views):
        n_lacking = (~present_rows(view)).sum()
        lacking = f", missing in {counted(n_lacking, 'row')}" if n_lacking else ""
        views.append(f"{name} ({counted(view.shape[1], 'feature')}{lacking})")
    text = f"The data were {len(data):,} rows"
    if data.groups is not None:
        text += f" from {counted(group_numbers(data.groups, len(data)).max() + 1, 'group')}"
    text += f" in {counted(len(views), 'view')}: {_enumerated(views)}."
    if not data.labelled.any():
        return text
    outcome = task_named(data.task).describe(data.y[data.labelled], data.classes)
    return f"{text} The outcome was known for {data.labelled.sum():,} of them ({outcome})."


def _preprocessing(model: MultiViewMethod) -> str:
    if isinstance(model, MarkerPanel):
        return f"In preprocessing, {_PANEL_SCALING}."
    views: dict[str, list[str]] = {}
    for encoder, scaler in zip(model.encoders_, model.scalers_):
        views.setdefault(_enumerated(_steps(encoder, scaler)), []).append(encoder.name)
    described = "; ".join(f"in {_enumerated(names)}, {steps}" for steps, names in views.items())
    return f"Preprocessing used no labels: {described}."


def _steps(encoder: ViewEncoder, scaler: Scaler) -> list[str]:
    is_weighted = bool(np.any(scaler.factor != 1))
    steps = {
        "text or pictures were embedded by a pretrained model": isinstance(encoder, EmbeddingEncoder),
        "categories were one-hot encoded": bool(encoder.categories),
        "text became TF-IDF weights of words": bool(encoder.words) and not encoder.beside,
        "outliers were winsorised": isinstance(scaler, WinsorisingScaler) and not scaler.sparse,
        "counts were scaled to the median total of a row": scaler.depth > 0,
        "values were taken as log(1 + x)": scaler.log,
        "features were weighted by inverse document frequency": is_weighted and scaler.unit_rows,
        "features were standardised": is_weighted and not scaler.unit_rows,
        "rows were scaled to unit length": scaler.unit_rows,
        f"any empty cell was given {'zero' if scaler.sparse else 'the mean of its feature'}": True,
    }
    return [step for step, is_done in steps.items() if is_done]


def _method(model: MultiViewMethod, name: str) -> str:
    given = model.get_params(deep=False)
    shown = ", ".join(f"{key}={value!r}" for key, value in given.items() if key not in model.unused_settings())
    return f"{name} ({type(model).__name__}, with {' '.join(shown.split())})"


def _cross_validation(data: MultiViewData, assessment: Assessment, own: Scored) -> str:
    n_run, judged = len(own.fold_masks), assessment.judged()
    if len(own.rows) < data.labelled.sum():
        text = f"stratified {assessment.n_folds}-fold cross-validation, stopped after {counted(n_run, 'fold')}"
    else:
        text = f"stratified {n_run}-fold cross-validation"
    if data.groups is not None:
        kept_whole = "rows that looked like repeats of each other" if assessment.ungrouped else "each group"
        text += f", with {kept_whole} in one fold"
    return _joined(
        f"Its {metric_title(judged)} was estimated on {len(own.rows):,} held-out rows by {text}.",
        "The method was fitted anew in each fold, where it saw the held-out rows' features but not their labels.",
        "Scores were weighted to stand for the unlabelled rows." * (own.weights is not None),
        "The variance behind each 95% interval of that score was doubled for the overlap of the folds.",
    )


def _comparisons(assessment: Assessment) -> str:
    baselines = [f"{name} ({BASELINES[name].meaning})" for name in assessment.scores if name != assessment.name]
    rivals = [f"the baselines {_enumerated(baselines)}"] * bool(baselines)
    rivals += ["itself without each view"] * bool(assessment.view_values)
    tests = (
        f"On the same folds it was compared with {', and with '.join(rivals)}, by two-sided paired tests of the "
        "rows' scores at the 5% level, with Holm's correction."
    )
    shortcuts = [each.name for each in assessment.shortcuts]
    checked = f"These were checked as shortcuts that could give the score without the signal: {listed(shortcuts, 20)}."
    return _joined(tests * bool(rivals), checked * bool(shortcuts))


def _panel(panel: PanelAssessment) -> str:
    size = "" if panel.model.n_features else ", its size chosen by inner cross-validation,"
    return (
        f"For a marker panel, {_PANEL_SCALING}; markers were picked by ridge-penalised forward selection{size} and "
        f"fitted by penalised {panel.held.task.head.name.removeprefix('ridge ')}, all within each fold. A marker's "
        f"stability is the share of {N_HALVES} random halves of the rows in which it was picked."
    )


def _versions(model: MultiViewMethod) -> str:
    packages = [*PACKAGES, *(["torch", "pytorch-lightning"] if hasattr(model, "to_module") else [])]
    used = [f"Python {platform.python_version()}", f"mvrl {mvrl.__version__}"]
    used += [f"{package} {version(package)}" for package in packages]
    return f"The analysis used {_enumerated(used)}."


def _enumerated(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
