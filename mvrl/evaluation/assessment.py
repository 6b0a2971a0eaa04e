"""A method and the baselines measured by cross-validation, with what the score owes to each view and shortcut."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import scipy.sparse as sp
from tqdm import tqdm

from mvrl.core.checks import NotApplicable
from mvrl.core.threads import side_jobs
from mvrl.data.labels import group_numbers
from mvrl.data.multiview import MultiViewData
from mvrl.data.raw import RawView
from mvrl.data.views import is_mostly_zeros
from mvrl.evaluation.cross_validation import (
    Ablation,
    CrossFit,
    ViewValue,
    cross_validate,
    fit_without,
    make_folds,
    outputs_of,
    scored_folds,
)
from mvrl.evaluation.sampling import Sampling, weigh_for_unlabelled, with_mean
from mvrl.evaluation.scored import Difference, Scored
from mvrl.evaluation.shortcuts import Shortcut, find_shortcuts
from mvrl.evaluation.significance import holm, verdict
from mvrl.methods.base import MultiViewMethod
from mvrl.methods.baselines import BASELINES
from mvrl.tasks import task_named

MIN_LABELS = 10
MIN_OTHERS = 30  # unlabelled rows, to tell whether the labelled ones are like them


@dataclass
class Assessment:
    """The numbers behind a verdict. With too few labels there are none.

    Attributes
    ----------
    name, n_folds
        The method's name, and the number of folds that was asked for.
    scores, failures : dict
        The held-out predictions of the method and of each baseline, or why there are none.
    sampling : Sampling
        How the labelled rows differ from the others.
    ablation, view_values, shortcuts
        The method without each view, and net of each shortcut. Their scores are in the metric of `judged`.
    ungrouped : Scored, optional
        Where rows were grouped for looking like repeats, the method's predictions without those groups.
    """

    name: str
    n_folds: int
    scores: dict[str, Scored] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    sampling: Sampling = field(default_factory=Sampling)
    ablation: Ablation | None = None
    view_values: list[ViewValue] = field(default_factory=list)
    shortcuts: list[Shortcut] = field(default_factory=list)
    ungrouped: Scored | None = None

    @property
    def own(self) -> Scored | None:
        return self.scores.get(self.name)

    def judged(self, name: str | None = None) -> Scored:
        """The method's or a baseline's predictions, under the metric that decides the verdict."""
        held = self.scores[name or self.name]
        return held.by(held.task.judge(held.truth))

    def against_baselines(self) -> dict[str, str]:
        """Whether the method `beats`, `ties` or `loses` to each baseline."""
        return _outcomes(
            {name: self.judged().lead_over(self.judged(name)) for name in self.scores if name != self.name}
        )

    def view_verdicts(self) -> dict[str, str]:
        """For each view that could be tested, whether all views beat, tie with or lose to all but this one."""
        return _outcomes({value.name: value.added for value in self.view_values if value.added})


def assess(data: MultiViewData, name: str, fit: CrossFit, n_folds: int, seed: int) -> Assessment:
    """Nothing is chosen by the cross-validation, so its score is a fair estimate for the method on all labels.

    `fit` holds the model on all labels, and gets the labelled rows' held-out results.
    """
    assessment = Assessment(name, n_folds)
    strata = task_named(data.task).strata(data.y)[data.labelled]
    if len(strata) < MIN_LABELS or (np.bincount(strata) >= 2).sum() < 2:
        return assessment
    folds = make_folds(data, n_folds, seed)
    if len(folds) < 2 and sum(map(len, folds)) == len(strata):
        assessment.failures[name] = "Every labelled row is in one group, and a group is never split."
        return assessment
    data = replace(data, raw={name: _compact(view) for name, view in data.raw.items()})
    baselines = {
        other: each.build(random_state=seed, task=data.task) for other, each in BASELINES.items() if other != name
    }
    n_ablations = {1: 0, 2: 3}.get(len(data.raw), 2 * len(data.raw) + 1)
    total = len(folds) * (1 + len(baselines) + n_ablations)
    with (
        tqdm(desc="Cross-validating", total=total, unit="fit", leave=False, disable=None) as progress,
        side_jobs() as begin,
    ):
        jobs: dict[str, Callable[[], Scored]] = {}
        for other, baseline in baselines.items():
            # Those that look at the labelled rows alone use one core and share no work, so they run beside the others.
            job = partial(_score_baseline, baseline, data, folds)
            jobs[other] = (
                partial(job, progress.update) if baseline.learns_from_unlabelled else begin(job, progress.update)
            )
        try:
            own, assessment.sampling = estimate(fit, data, folds, progress.update)
        except ValueError as error:
            assessment.failures[name] = str(error)
            return assessment
        assessment.scores[name] = own
        ablation = assessment.ablation = Ablation(fit.model, data, assessment.judged(), progress.update)
        assessment.view_values = ablation.view_values()
        assessment.shortcuts = find_shortcuts(ablation)
        for other, result in jobs.items():
            try:
                assessment.scores[other] = result().weighted_as(own)
            except NotApplicable:
                progress.update(len(folds))
            except ValueError as error:
                assessment.failures[other] = str(error)
    return assessment


def estimate(
    fit: CrossFit, data: MultiViewData, folds: list[np.ndarray], tick: Callable[[], object] = lambda: None
) -> tuple[Scored, Sampling]:
    """Cross-validate the method, and weigh the held-out rows to stand for the unlabelled ones where they differ."""
    method, fold_outputs, corrected = fit.model, [], [_corrects_label_shift(fit.model)]
    for fold in folds:
        model = fit_without(method, data, fold)
        fit.add(fold, model, data)
        fold_outputs.append(outputs_of(model, data))
        corrected.append(_corrects_label_shift(model))
        tick()
    rest = np.setdiff1d(np.flatnonzero(data.labelled), np.concatenate(folds))
    if len(rest):  # of very many labels, some are in no fold
        fit.add(rest, fit_without(method, data, rest), data)

    groups = group_numbers(data.groups, len(data))
    others = np.flatnonzero(~np.isin(groups, groups[data.labelled]))
    is_comparable = task_named(data.task).has_classes and len(others) >= MIN_OTHERS
    if is_comparable and any(corrected):
        # Each fit decides for itself whether to correct for a label shift, and the estimate is for the final one.
        fold_outputs = [with_mean(each, others, method.outputs_[others].mean(axis=0)) for each in fold_outputs]
    held = scored_folds(data, folds, [each[fold] for each, fold in zip(fold_outputs, folds)])
    if not is_comparable:
        return held, Sampling()
    return weigh_for_unlabelled(held, others, fold_outputs, method.estimated_shares_ if corrected[0] else None)


def _compact(view: RawView) -> RawView:
    """Store as sparse what each fit would convert again. Sparse storage marks blanks otherwise, so those stay."""
    values = view.values
    if isinstance(values, np.ndarray) and is_mostly_zeros(values) and not np.isnan(values).any():
        return view.with_values(sp.csr_array(values))
    return view


def _corrects_label_shift(model: MultiViewMethod) -> bool:
    return not getattr(model, "labels_are_typical_", True)


def _score_baseline(
    baseline: MultiViewMethod, data: MultiViewData, folds: list[np.ndarray], tick: Callable[[], object]
) -> Scored:
    """Predicting the unlabelled rows can be most of a fit, so they are left out where they teach nothing."""
    in_labelled = all(view.present[data.labelled].sum() >= 2 for view in data.raw.values())
    rows = np.flatnonzero(data.labelled | baseline.learns_from_unlabelled | (not in_labelled))
    return cross_validate(baseline, data, folds, rows, tick)


def _outcomes(differences: dict[str, Difference]) -> dict[str, str]:
    adjusted = holm([difference.p_value for difference in differences.values()])
    return {name: verdict(each.lead, p_value) for (name, each), p_value in zip(differences.items(), adjusted)}
