"""Fit a method on all labels, and measure it and the baselines by cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from tqdm import tqdm

from mvrl.core.checks import NotApplicable
from mvrl.core.side_jobs import side_jobs
from mvrl.data.groups import group_numbers
from mvrl.data.multiview import MultiViewData
from mvrl.data.presence import present_rows
from mvrl.evaluation.cross_validation import cross_validate, make_folds
from mvrl.evaluation.repeats import look_repeated
from mvrl.evaluation.sampling import Sampling, SamplingCheck
from mvrl.evaluation.scored import Difference, Scored
from mvrl.evaluation.significance import holm, verdict
from mvrl.evaluation.view_value import ViewValue, value_views
from mvrl.methods.base import MultiViewMethod
from mvrl.methods.baselines import BASELINES
from mvrl.methods.columns.method import ColumnMethod
from mvrl.tasks import task_named

MIN_LABELS = 10


@dataclass
class Assessment:
    """`scores` has the method, under `name`, and the baselines. `failures` says why any of them could not be scored.

    With too few labels both are empty.
    """

    name: str
    n_folds: int
    scores: dict[str, Scored] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    view_values: list[ViewValue] = field(default_factory=list)
    sampling: Sampling = field(default_factory=Sampling)
    repeated: bool = False

    @property
    def own(self) -> Scored | None:
        return self.scores.get(self.name)

    def against_baselines(self) -> dict[str, tuple[Difference, str]]:
        """The method's lead over each baseline, and whether it `beats`, `ties` or `loses`."""
        own = self.scores[self.name]
        leads = {name: own.lead_over(other) for name, other in self.scores.items() if name != self.name}
        return dict(zip(leads, zip(leads.values(), _judged(list(leads.values())))))

    def view_verdicts(self) -> dict[int, str]:
        """For each view that could be tested, whether all views beat, tie with or lose to all but this one."""
        added = {v: value.added for v, value in enumerate(self.view_values) if value.added}
        return dict(zip(added, _judged(list(added.values()))))


def assess(data: MultiViewData, name: str, method: MultiViewMethod, n_folds: int, seed: int) -> Assessment:
    """Nothing is chosen by the cross-validation, so its score is a fair estimate for the method on all labels."""
    assessment = Assessment(name, n_folds)
    strata = task_named(data.task).strata(data.y)[data.labelled]
    if len(strata) < MIN_LABELS or (np.bincount(strata) >= 2).sum() < 2:
        return assessment
    folds = make_folds(data, n_folds, seed)
    if len(folds) < 2 and sum(map(len, folds)) == len(strata):
        assessment.failures[name] = "Every labelled row is in one group, and a group is never split."
        return assessment
    baselines = {
        other: each.build(random_state=seed, task=data.task) for other, each in BASELINES.items() if other != name
    }
    total = len(folds) * (1 + len(baselines))
    with (
        tqdm(desc="Cross-validating", total=total, unit="fit", leave=False, disable=None) as progress,
        side_jobs() as begin,
    ):
        jobs: dict[str, Callable[[], Scored]] = {}
        for other, baseline in baselines.items():
            # Those that look at single columns use one core and share no work, so they run beside the others.
            job, is_separate = partial(_score_baseline, baseline, data, folds), isinstance(baseline, ColumnMethod)
            jobs[other] = begin(job, progress.update) if is_separate else partial(job, progress.update)
        try:
            assessment.scores[name], assessment.sampling = estimate(method, data, folds, progress.update)
        except ValueError as error:
            assessment.failures[name] = str(error)
            return assessment
        for other, result in jobs.items():
            try:
                assessment.scores[other] = assessment.sampling.applied_to(result())
            except NotApplicable:
                progress.update(len(folds))
            except ValueError as error:
                assessment.failures[other] = str(error)
    assessment.view_values = value_views(data, n_folds, seed) if len(data.views) > 1 else []
    assessment.repeated = data.groups is None and look_repeated(data.views)
    return assessment


def estimate(
    method: MultiViewMethod, data: MultiViewData, folds: list[np.ndarray], tick: Callable[[], object] = lambda: None
) -> tuple[Scored, Sampling]:
    """Cross-validate, and weigh the held-out rows to stand for the unlabelled ones where they are unlike them."""
    check = SamplingCheck(_unlabelled_groups(data))

    def after_fold(fold: np.ndarray, outputs: np.ndarray) -> None:
        check.hear(fold, outputs)
        tick()

    held = cross_validate(method, data, folds, after_fold)
    corrects = not getattr(method, "labels_are_typical_", True) and len(method.classes_) == len(data.classes)
    sampling = check.conclude(held, method.estimated_shares_ if corrects else None)
    return sampling.applied_to(held), sampling


def _score_baseline(
    baseline: MultiViewMethod, data: MultiViewData, folds: list[np.ndarray], tick: Callable[[], object]
) -> Scored:
    """Predicting the unlabelled rows can be most of a fit, so they are left out where they teach nothing."""
    in_labelled = all(present_rows(view[data.labelled]).sum() >= 2 for view in data.views)
    if baseline.learns_from_unlabelled or not in_labelled:
        return cross_validate(baseline, data, folds, lambda *_: tick())
    rows = np.flatnonzero(data.labelled)
    held = cross_validate(baseline, data.take(rows), [rows.searchsorted(fold) for fold in folds], lambda *_: tick())
    return replace(held, rows=rows[held.rows])


def _unlabelled_groups(data: MultiViewData) -> np.ndarray:
    """The rows of the groups that have no label, to which a held-out group can be compared."""
    groups = group_numbers(data.groups, len(data.y))
    return np.flatnonzero(~np.isin(groups, groups[data.labelled]))


def _judged(differences: list[Difference]) -> list[str]:
    adjusted = holm([difference.p_value for difference in differences])
    return [verdict(difference.lead, p_value) for difference, p_value in zip(differences, adjusted)]
