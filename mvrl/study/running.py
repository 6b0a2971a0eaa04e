"""`run_study`: one data set to a verdict."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from mvrl.core.cache import SharedWork
from mvrl.core.checks import check_choice, check_count, warnings_as_notes
from mvrl.core.names import as_text
from mvrl.data.inputs import gather
from mvrl.data.labels import group_numbers
from mvrl.data.multiview import MultiViewData
from mvrl.data.views import present_rows
from mvrl.evaluation.assessment import assess
from mvrl.evaluation.clusters import Clustering
from mvrl.evaluation.cross_validation import CrossFit, cross_validate, make_folds
from mvrl.evaluation.importance import feature_importance
from mvrl.evaluation.leaks import find_leaks, without_leaks
from mvrl.evaluation.panel import assess_panel
from mvrl.evaluation.repeats import near_copy_groups
from mvrl.evaluation.scored import Scored
from mvrl.evaluation.shortcuts import leak_shortcuts
from mvrl.methods.adaptive.spectral import SpectralFusion
from mvrl.methods.base import MultiViewMethod
from mvrl.methods.baselines.landmarks import one_sample
from mvrl.methods.panel import MarkerPanel
from mvrl.methods.registry import method_named, name_of
from mvrl.study.study import Study
from mvrl.tasks import TASKS, infer_task, task_named
from mvrl.tasks.calibration import MIN_ROWS

_SHARED_BYTES = 2**31


def run_study(
    views_or_data: Any,
    y: Any = None,
    groups: Any = None,
    task: str = "auto",
    method: MultiViewMethod | str | None = None,
    *,
    covariates: Any = None,
    horizons: Any = None,
    folds: int = 5,
    seed: int = 0,
    name: str = "",
    title: str = "",
) -> Study:
    """Fit a method on all labels, cross-validate it and the baselines, and say how far to trust it, as `mvrl fit` does.

    Parameters
    ----------
    views_or_data : MultiViewData, list, dict, DataFrame, AnnData or MuData
        What `read_data` returns, or views in any form that an estimator's `fit` takes. With an AnnData or a MuData,
        `y`, `groups` and `covariates` may name columns of its `obs`.
    y : array-like, optional
        Classes, values, or a frame of `time` and `event`, with None or NaN for no label. With none, rows are clustered.
    groups : array-like, optional
        Each row's patient, site or other group. Groups are hidden whole, and intervals and tests count them.
    task : {"auto", "classification", "regression", "survival"}
    method : str or estimator, optional
        A name in configs, or an estimator, which is cloned. By default "adaptive", or "spectral" without labels.
    covariates : DataFrame, optional
        Columns such as a batch or a site, joined on the index. They are never features, and are checked as shortcuts.
    horizons : list of float, optional
        For survival, the times at which it is predicted and judged. By default, the quartiles of the events' times.
    folds : int
    seed : int
        Of the folds, the baselines, and a method that is given by name.
    name, title : str
        What the page and the tables call the method and the data.

    Returns
    -------
    Study

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> kind = np.array(["healthy", "ill"] * 30)
    >>> views = {name: rng.normal(3.0 * (kind == "ill")[:, None], size=(60, 4)) for name in ("genes", "proteins")}
    >>> study = run_study(views, kind, folds=2)
    >>> study.verdict[:32]
    'Expect an accuracy of about 100%'
    """
    check_count("folds", folds, minimum=2)
    check_count("seed", seed, minimum=0)
    if not isinstance(method, MultiViewMethod | str | None):
        raise ValueError(f"method must be a method's name or an mvrl estimator, not {method!r}.")
    if task == "auto" and isinstance(method, MultiViewMethod) and not task_named(method.task).has_classes:
        task = method.task
    with SharedWork(_SHARED_BYTES).active(), warnings_as_notes() as notes:
        given = prepare(views_or_data, y, groups, task, covariates)
        horizons = task_named(given.task).horizons(given.y[given.labelled], horizons)
        leaks = find_leaks(given)
        data = without_leaks(given, leaks)
        near_copies = near_copy_groups(data) if data.groups is None and data.labelled.any() else None
        data = data if near_copies is None else replace(data, groups=near_copies)
        model = _estimator(method, data, seed)
        name = name if name and isinstance(method, type(model)) else name_of(model)
        with one_sample(task_named(data.task).strata(data.y)):
            fit = CrossFit.begin(model.fit(data), data)
            warnings.simplefilter("ignore")  # each fold would repeat them
            assessment = assess(data, name, fit, folds, seed)
            if assessment.own and near_copies is not None:
                ungrouped = replace(data, groups=None)
                assessment.ungrouped = cross_validate(model, ungrouped, make_folds(ungrouped, folds, seed))
        if assessment.own:
            assessment.shortcuts += leak_shortcuts(list(leaks), given, assessment.judged())
        study = Study(data, fit, assessment, f"{name} on {title}" if title else name, notes, leaks, seed=seed)
        if not model.can_save:
            notes.append(f"{name} is from another library, so the study's folder has no model of it.")
        elif model.privacy_note():
            notes.append(model.privacy_note())
        if data.labelled.any():
            _explain(study)
            _calibrate(study, study.model, assessment.own, horizons)
            _add_panel(study, horizons)
        else:
            _cluster(study)
    return study


def prepare(views_or_data: Any, y: Any, groups: Any, task: str, covariates: Any = None) -> MultiViewData:
    """What a study is given in Python, in the form in which files are read."""
    check_choice("task", task, ["auto", *TASKS])
    inputs = gather(views_or_data, y=y, groups=groups, covariates=covariates)
    data, groups, covariates = inputs.data, inputs.others["groups"], inputs.others["covariates"]
    if groups is not None:
        group_numbers(groups, len(data))  # checks the length
        names = np.ravel(groups)
        data = replace(data, groups=np.where(pd.isna(names), "", list(map(as_text, names.tolist()))))
    if covariates is not None:
        data = replace(data, covariates=pd.DataFrame(covariates).reset_index(drop=True))
    if not isinstance(views_or_data, MultiViewData):
        data = _labelled(data, inputs.others["y"], task)
    elif y is not None:
        is_own = task == "auto" and data.labelled.any() and np.asarray(y).dtype == data.y.dtype  # with some hidden
        data = _labelled(data, inputs.others["y"], data.task if is_own else task)
    elif task not in ("auto", data.task):
        raise ValueError(f"The data was read for task={data.task}. Give task={task!r} to read_data.")
    data = data.without_empty_rows().without_unused_classes()
    if len(data.classes) == 1:
        raise ValueError(f"Every label is {data.classes[0]!r}. Label some rows of another class too.")
    for name, view in zip(data.view_names, data.views):
        if present_rows(view).sum() < 2:
            raise ValueError(f"Fewer than two rows have the view {name!r}. Leave it out with dataset.views.")
    return data


def _labelled(data: MultiViewData, y: Any, task: str) -> MultiViewData:
    task = infer_task(y) if task == "auto" else task
    labels = task_named(task).labels(y, None, len(data.ids))
    names = list(map(as_text, labels.classes.tolist()))
    return replace(data, y=labels.values, classes=names, class_values=labels.classes, task=task)


def _estimator(method: MultiViewMethod | str | None, data: MultiViewData, seed: int) -> MultiViewMethod:
    model = clone(method) if isinstance(method, MultiViewMethod) else method_named(method or "adaptive", seed)
    if name_of(model) == "adaptive" and not data.labelled.any():
        return SpectralFusion(n_components=model.n_components, scale=model.scale, random_state=seed)
    if model.task != data.task:
        if "task" not in model.get_params():
            raise ValueError(f"{name_of(model)} has no setting task, so it cannot serve task={data.task}.")
        model.set_params(task=data.task)
    return model


def _explain(study: Study) -> None:
    assessment = study.assessment
    failures = {name: cause for name, cause in assessment.failures.items() if name != assessment.name}
    study.notes += [f"The baseline {name} could not be cross-validated: {cause}" for name, cause in failures.items()]
    confounders = [each.confounder for each in assessment.shortcuts if each.confounder] if assessment.own else None
    features = study.features = feature_importance(study.data, study.seed, confounders=confounders)
    for column in (each.column for each in assessment.shortcuts if each.column and each.is_label_copy):
        names = np.array(study.data.feature_names[study.data.view_names.index(column.view)])[column.features]
        features["reliable"] &= ~((features["view"] == column.view) & features["feature"].isin(names))


def _calibrate(study: Study, model: MultiViewMethod, held: Scored | None, horizons: list[float]) -> None:
    """Give a model the intervals, candidates or survival curves that its held-out predictions support."""
    model.curves_ = None
    if held and len(held.rows) >= MIN_ROWS:
        model.conformal_ = held.task.conformal(held.truth, held.outputs, held.shares)
        model.curves_ = held.task.curves(held.truth, held.outputs, study.data.y[study.data.labelled], horizons)
    elif horizons:
        study.notes.append("There is no survival at the horizons, since that needs cross-validated risks.")


def _add_panel(study: Study, horizons: list[float]) -> None:
    data, own, seed = study.data, study.assessment.own, study.seed
    if own is None:
        return
    try:
        if isinstance(study.model, MarkerPanel):
            study.marker_panel = replace(assess_panel(study.model, data, own), held=own)
        else:
            study.marker_panel = assess_panel(MarkerPanel(random_state=seed, task=data.task).fit(data), data, own)
            _calibrate(study, study.marker_panel.model, study.marker_panel.held, horizons)
    except ValueError as error:
        study.notes.append(f"There is no marker panel: {error}")


def _cluster(study: Study) -> None:
    data, model, seed = study.data, study.model, study.seed
    if not isinstance(model, SpectralFusion):
        model = SpectralFusion(random_state=seed).fit(data)
    study.clustering = Clustering.of(data, model, seed)
    study.features = study.clustering.features
