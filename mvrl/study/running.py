"""`run_study`: one data set to a verdict."""

import warnings
from typing import Any

from sklearn.base import clone

from mvrl.core.cache import SharedWork
from mvrl.core.checks import check_count
from mvrl.data.multiview import MultiViewData
from mvrl.evaluation.assessment import Assessment, assess
from mvrl.evaluation.clusters import Clustering
from mvrl.evaluation.importance import feature_importance
from mvrl.methods.adaptive.spectral import SpectralFusion
from mvrl.methods.base import MultiViewMethod
from mvrl.methods.baselines.landmarks import one_sample
from mvrl.methods.registry import method_named, name_of
from mvrl.study.notes import warnings_as_notes
from mvrl.study.preparation import prepare
from mvrl.study.study import Study
from mvrl.tasks import task_named
from mvrl.tasks.conformal import MIN_ROWS

_SHARED_BYTES = 2**31


def run_study(
    views_or_data: Any,
    y: Any = None,
    groups: Any = None,
    task: str = "auto",
    method: MultiViewMethod | str | None = None,
    *,
    folds: int = 5,
    seed: int = 0,
    name: str = "",
    title: str = "",
) -> Study:
    """Fit a method on all labels, cross-validate it and the baselines, and say how far to trust it, as `mvrl fit` does.

    Parameters
    ----------
    views_or_data : MultiViewData, list, dict or DataFrame
        What `read_data` returns, or views in any form that an estimator's `fit` takes.
    y : array-like, optional
        Classes, values, or a frame of `time` and `event`, with None or NaN for no label. With none, rows are clustered.
    groups : array-like, optional
        Each row's patient, site or other group. Groups are hidden whole, and intervals and tests count them.
    task : {"auto", "classification", "regression", "survival"}
    method : str or estimator, optional
        A name in configs, or an estimator, which is cloned. By default "adaptive", or "spectral" without labels.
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
        data = prepare(views_or_data, y, groups, task)
        model = _estimator(method, data, seed)
        name = name if name and isinstance(method, type(model)) else name_of(model)
        strata = task_named(data.task).strata(data.y)
        with one_sample(strata):
            model.fit(data)
        study = Study(data, model, Assessment(name, folds), f"{name} on {title}" if title else name, notes)
        warnings.simplefilter("ignore")  # each fold would repeat them
        if data.labelled.any():
            with one_sample(strata):
                _measure(study, seed)
            study.features = feature_importance(data, seed)
        else:
            _cluster(study, seed)
    return study


def _estimator(method: MultiViewMethod | str | None, data: MultiViewData, seed: int) -> MultiViewMethod:
    model = clone(method) if isinstance(method, MultiViewMethod) else method_named(method or "adaptive", seed)
    if name_of(model) == "adaptive" and not data.labelled.any():
        return SpectralFusion(n_components=model.n_components, scale=model.scale, random_state=seed)
    if model.task != data.task:
        if "task" not in model.get_params():
            raise ValueError(f"{name_of(model)} has no setting task, so it cannot serve task={data.task}.")
        model.set_params(task=data.task)
    return model


def _measure(study: Study, seed: int) -> None:
    assessment = study.assessment
    assessment = study.assessment = assess(study.data, assessment.name, study.model, assessment.n_folds, seed)
    failures = {name: cause for name, cause in assessment.failures.items() if name != assessment.name}
    study.notes += [f"The baseline {name} could not be cross-validated: {cause}" for name, cause in failures.items()]
    if (own := assessment.own) and len(own.rows) >= MIN_ROWS:
        study.model.conformal_ = own.task.conformal(own.truth, own.outputs, own.shares)


def _cluster(study: Study, seed: int) -> None:
    data, model = study.data, study.model
    if not isinstance(model, SpectralFusion):
        model = SpectralFusion(random_state=seed).fit(data.views)
    study.clustering = Clustering.of(data, model, seed)
    study.features = study.clustering.features
