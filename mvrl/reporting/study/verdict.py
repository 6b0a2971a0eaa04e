"""A study's findings in plain words."""

from typing import NamedTuple

import numpy as np

from mvrl.core.names import counted, listed
from mvrl.data.multiview import MultiViewData
from mvrl.evaluation.assessment import MIN_LABELS, Assessment
from mvrl.evaluation.scored import Scored
from mvrl.tasks import task_named
from mvrl.tasks.task import points

FEW_LABELS = 20


class Finding(NamedTuple):
    headline: str
    detail: str


def findings(data: MultiViewData, assessment: Assessment) -> list[Finding]:
    """What can be said of a method on labelled data, the gravest first."""
    name, own = assessment.name, assessment.own
    if name in assessment.failures:
        headline = "Cross-validation failed, so the predictions are unchecked."
        return [Finding(headline, f"{name} could not be fitted on a part of the labels: {assessment.failures[name]}")]
    if own is None:
        detail = (
            f"With {counted(int(data.labelled.sum()), 'label')} the predictions are unchecked guesses. "
            f"Cross-validation needs {MIN_LABELS} or more{task_named(data.task).labels_needed}."
        )
        return [Finding("There are too few labels to tell how accurate the predictions are.", detail)]
    found = [
        _guessing(data, name, own),
        _expectation(data, assessment, own),
        _repeats(assessment),
        _sampling(data, assessment),
        _combining(data, assessment),
        _baselines(data, assessment),
        _rare_classes(data),
    ]
    return [finding for finding in found if finding]


def _guessing(data: MultiViewData, name: str, own: Scored) -> Finding | None:
    if own.interval[0] > own.guess:
        return None
    task = own.task
    return Finding(
        "The predictions are not shown to be better than guessing.",
        f"{name} scores {task.shown(own.score)}, which these labels cannot tell from chance: "
        f"{task.describe_guess(own.truth, own.shares, data.classes)} scores {task.shown(own.guess)}.",
    )


def _expectation(data: MultiViewData, assessment: Assessment, own: Scored) -> Finding:
    task, (low, high) = own.task, own.interval
    interval = f"95% interval {task.shown(low)} to {task.shown(high)}"
    basis = f"{assessment.name} {task.describe_score(own.truth, own.outputs, own.shares)} with their labels hidden"
    if data.groups is not None:
        basis += f", in {counted(own.n_groups, 'group')} that were hidden whole"
    if len(own.rows) < FEW_LABELS or not high - low <= task.too_wide:
        headline = f"There are too few labels to tell the {own.task.metrics[own.task.metric].title} with any precision."
        more = "rows" if data.groups is None else "groups"
        return Finding(headline, f"{basis} ({task.shown(own.score)}, {interval}). Label more {more}.")
    if own.weights is not None:
        scope = "The estimate is for the unlabelled rows"
    elif data.groups is not None:
        scope = "That holds for new groups like the labelled ones"
    else:
        scope = "That holds for rows like the labelled ones: if those were the clear cases, expect less"
    condition = ", if the rows are independent" * assessment.repeated
    return Finding(
        f"Expect {task.metric_phrase} of about {task.shown(own.score)} ({interval}){condition}.", f"{basis}. {scope}."
    )


def _repeats(assessment: Assessment) -> Finding | None:
    if not assessment.repeated:
        return None
    return Finding(
        "Many rows look like repeats of each other, so that figure may be far too high.",
        "A model can recognise a hidden row by its near copies. If rows share a patient, an animal, a family or a "
        "batch, name that with dataset.groups (groups= in Python), and fit again.",
    )


def _sampling(data: MultiViewData, assessment: Assessment) -> Finding | None:
    sampling, reasons = assessment.sampling, []
    if sampling.lean:
        reasons.append(f"They are {sampling.lean} for the model than the unlabelled rows.")
    if sampling.class_shares is not None:
        labelled = np.bincount(data.y[data.labelled], minlength=len(data.classes)) / data.labelled.sum()
        code = np.abs(sampling.class_shares - labelled).argmax()
        reasons.append(
            f"{data.classes[code]!r} is {points(labelled[code])} of the labels, and an estimated "
            f"{points(sampling.class_shares[code])} of the other rows."
        )
    if not reasons:
        return None
    weighted = (
        "The scores are weighted to stand for the unlabelled rows. Labels for randomly chosen rows would be surer."
    )
    return Finding("The labelled rows are unlike the rest.", " ".join([*reasons, weighted]))


def _combining(data: MultiViewData, assessment: Assessment) -> Finding | None:
    if len(data.views) == 1:
        return Finding(
            "There is one view, so there was nothing to combine.", "dataset.views can cut a table into views."
        )
    scores, shown = assessment.scores, task_named(data.task).shown
    name, rival = ("concatenation",) * 2 if assessment.name == "best_view" else (assessment.name, "best_view")
    if not {name, "best_view"} <= set(scores):
        return None
    combined, single = scores[name].score, scores["best_view"].score
    detail = f"{name} scores {shown(combined)} from all views; the best single view, {shown(single)}."
    if assessment.against_baselines()[rival][1] not in ("beats", "loses"):
        return Finding("Combining the views made no difference that these labels can show.", detail)
    if combined < single:
        return Finding(f"Combining the views did not help: {name} is worse than the best single view.", detail)
    # The single view's model is of another kind, so its defeat alone does not show that the views needed each other.
    if assessment.view_values and all(outcome != "beats" for outcome in assessment.view_verdicts().values()):
        caveat = "No one view is shown to be needed, so the lead may come from the method itself."
        return Finding(f"{name} beats the best single view.", f"{detail} {caveat}")
    return Finding("Combining the views helped.", detail)


def _baselines(data: MultiViewData, assessment: Assessment) -> Finding | None:
    name, outcomes = assessment.name, assessment.against_baselines()
    if not outcomes:
        return None
    best = max(outcomes, key=lambda baseline: assessment.scores[baseline].score)
    detail = f"The best of them, {best}, scores {task_named(data.task).shown(assessment.scores[best].score)}."
    if any(outcome == "loses" for _, outcome in outcomes.values()):
        return Finding(f"{name} is worse than a simple baseline.", f"{detail} Fit again with method={best}.")
    if all(outcome == "beats" for _, outcome in outcomes.values()) and not assessment.failures:
        return Finding(f"{name} beats the simple baselines.", detail)
    return Finding(f"{name} is not shown to be better or worse than the simple baselines.", detail)


def _rare_classes(data: MultiViewData) -> Finding | None:
    if not (rare := [name for code, name in enumerate(data.classes) if (data.y == code).sum() < 3]):
        return None
    return Finding(
        "Some classes have too few labels to learn or check.", f"Fewer than three rows each: {listed(rare)}."
    )
