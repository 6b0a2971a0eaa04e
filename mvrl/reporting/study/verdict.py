"""A study's findings in plain words."""

from typing import NamedTuple

import numpy as np

from mvrl.core.names import counted, listed
from mvrl.data.multiview import MultiViewData
from mvrl.evaluation.assessment import MIN_LABELS, Assessment
from mvrl.evaluation.leaks import lacked_views
from mvrl.evaluation.scored import Scored
from mvrl.evaluation.shortcuts import Shortcut
from mvrl.evaluation.significance import verdict
from mvrl.tasks import classification, task_named
from mvrl.tasks.task import points

FEW_LABELS = 20
MOST_NAMED = 3
MIN_UNUSUAL, UNUSUAL_SHARE = 10, 0.07  # well above what ordinary data shows


class Finding(NamedTuple):
    """A sentence in bold, and what supports it."""

    headline: str
    detail: str


class _Words(NamedTuple):
    """For a kind of shortcut: what it is called, what the score net of it is, and what to do. {} is its name."""

    subject: str
    net: str
    advice: str


_SHORTCUT_WORDS = {
    "covariate": _Words(
        "{}",
        "among rows that are alike in it",
        "The views may tell nothing more than {} does. If it only restates the label, leave it out of "
        "dataset.covariates. Otherwise, label rows that are alike in it and differ in their outcome.",
    ),
    "missing views": _Words(
        "missing views (which views a row lacks)",
        "among rows that have the same views",
        "Who was measured tells the outcome here, and need not in new rows. Measure the views whatever the outcome.",
    ),
    "row order": _Words(
        "row order",
        "among neighbouring rows",
        "The features drift along the file, and the labels change along it too. Measure the rows in a random order.",
    ),
    "column": _Words(
        "the column {}",
        "without it",
        "If {} is recorded with the outcome or after it, leave it out with dataset.exclude. If it is known before, it "
        "is a strong marker, and the score holds for rows that have it.",
    ),
}


def findings(data: MultiViewData, assessment: Assessment) -> list[Finding]:
    """What can be said of a method on labelled data, the gravest first."""
    name = assessment.name
    if name in assessment.failures:
        headline = "Cross-validation failed, so the predictions are unchecked."
        return [Finding(headline, f"{name} could not be fitted on a part of the labels: {assessment.failures[name]}")]
    if assessment.own is None:
        detail = (
            f"With {counted(int(data.labelled.sum()), 'label')} the predictions are unchecked guesses. "
            f"Cross-validation needs {MIN_LABELS} or more{task_named(data.task).labels_needed}."
        )
        return [Finding("There are too few labels to tell how accurate the predictions are.", detail)]
    shortcuts = [each for each in assessment.shortcuts if each.inflates]
    explaining = [each for each in shortcuts if each.found]
    is_confounded = any(each.confounder for each in explaining)
    found = [
        _rests_on(explaining, assessment, "The result rests on"),
        None if is_confounded else _guessing(data, assessment),
        None if is_confounded else _expectation(data, assessment),
        _sensitivity(data, assessment),
        _repeats(assessment),
        None if explaining else _rests_on(shortcuts, assessment, "Part of the result rests on"),
        _lacked_view(data, assessment),
        _sampling(data, assessment),
        None if is_confounded else _combining(data, assessment),
        None if is_confounded else _baselines(assessment),
        _unlearnable_classes(data),
    ]
    return [finding for finding in found if finding]


def leak_findings(leaks: dict[tuple[str, str], str]) -> list[Finding]:
    """One for each reason for which columns were left out."""
    columns = {reason: [name for (_, name), why in leaks.items() if why == reason] for reason in leaks.values()}
    detail = "Otherwise the score would promise more than new rows can keep."
    return [Finding(f"Left out {listed(names)}: {reason}.", detail) for reason, names in columns.items()]


def unusual_findings(unusual: np.ndarray) -> list[Finding]:
    """`unusual` marks those of the unlabelled rows that are."""
    if unusual.sum() < max(MIN_UNUSUAL, UNUSUAL_SHARE * len(unusual)):
        return []
    detail = (
        "They are marked as unusual in the predictions, and the estimate does not hold for them. They may be of a kind "
        "that has no label yet: label a few."
    )
    return [Finding(f"{unusual.sum():,} of the {len(unusual):,} unlabelled rows are unlike the labelled ones.", detail)]


def with_interval(held: Scored) -> str:
    """A score as the verdict gives it: 85.0% (95% interval 76.1% to 91.0%)."""
    score, low, high = map(held.task.shown, (held.score, *held.interval))
    return f"{score} (95% interval {low} to {high})"


def metric_title(held: Scored) -> str:
    return held.task.metrics[held.task.metric].title


def _rests_on(shortcuts: list[Shortcut], assessment: Assessment, opening: str) -> Finding | None:
    """One sentence names the shortcuts, with the first one's own score and the method's net of it."""
    if not shortcuts:
        return None
    first, own = shortcuts[0], assessment.judged()
    words, shown = _SHORTCUT_WORDS[first.kind], own.task.shown
    names = [_SHORTCUT_WORDS[each.kind].subject.format(repr(each.name)) for each in shortcuts]
    others = f" (and on {', '.join(names[1 : 1 + MOST_NAMED])})" * (len(names) > 1)
    alone = f", which alone gives {shown(first.alone.score)}" if first.alone else ""
    if first.adjusted:
        net = f"{shown(first.net(own)[0])} {words.net}"
    else:
        net = f"nothing above the {shown(first.net(own)[0])} of guessing can be shown {words.net}"
    headline = (
        f"{opening} {names[0]}{alone}{others}: {assessment.name} has {own.task.metric_phrase} of {shown(own.score)}, "
        f"but {net}."
    )
    if first.found:
        return Finding(headline, words.advice.format(repr(first.name)))
    return Finding(headline, "The rest is not explained by it. shortcuts.csv has the interval.")


def _guessing(data: MultiViewData, assessment: Assessment) -> Finding | None:
    own = assessment.judged()
    if own.interval[0] > own.guess:
        return None
    task = own.task
    return Finding(
        "The predictions are not shown to be better than guessing.",
        f"{assessment.name} has {task.metric_phrase} of {with_interval(own)}{_kept_together(assessment)}, and "
        f"{task.describe_guess(own.truth, own.shares, data.classes)} scores {task.shown(own.guess)}.",
    )


def _expectation(data: MultiViewData, assessment: Assessment) -> Finding | None:
    plain, own = assessment.scores[assessment.name], assessment.judged()
    task, (low, high) = own.task, own.interval
    basis = f"{assessment.name} {task.describe_score(own.truth, own.outputs, own.shares)} with their labels hidden"
    if data.groups is not None:
        basis += f", in {counted(own.n_groups, 'group')} that were hidden whole"
    if len(own.rows) < FEW_LABELS or not high - low <= task.too_wide:
        headline = f"There are too few labels to tell the {metric_title(own)} with any precision."
        more = "rows" if data.groups is None else "groups"
        return Finding(headline, f"{basis}: {task.metric_phrase} of {with_interval(own)}. Label more {more}.")
    if low <= own.guess:
        return None
    if own.weights is not None:
        scope = "The estimate is for the unlabelled rows."
    elif data.groups is not None:
        scope = "That holds for new groups like the labelled ones."
    else:
        scope = "That holds for rows like the labelled ones: if those were the clear cases, expect less."
    also = "" if task is plain.task else f" and a balanced accuracy of {with_interval(plain.balanced())}"
    carriers = [each.name for each in assessment.shortcuts if each.found and each.kind == "column"]
    condition = f", but only if new rows have {listed(carriers)} in advance" * bool(carriers)
    headline = (
        f"Expect {task.metric_phrase} of about {with_interval(own)}{also}{_kept_together(assessment)}{condition}."
    )
    return Finding(headline, scope if also else f"{basis}. {scope}")


def _sensitivity(data: MultiViewData, assessment: Assessment) -> Finding | None:
    own = assessment.scores[assessment.name]
    if assessment.judged().task is own.task:
        return None
    hits, sizes = np.bincount(own.truth, own.row_scores), np.bincount(own.truth)
    code, *others = sorted(classification.rare_classes(own.truth), key=lambda code: hits[code] / sizes[code])
    headline = (
        f"{data.classes[code]!r} is rare, and {hits[code]:,.0f} of its {counted(sizes[code], 'row')} were recognised: "
        f"a sensitivity of {points(hits[code] / sizes[code])}."
    )
    also = f"Also rare: {listed([data.classes[other] for other in others], MOST_NAMED)}. " * bool(others)
    plain = f"Plain accuracy is {with_interval(own)}, but it" if own.interval[0] > own.guess else "Plain accuracy"
    advice = "The predicted label favours the common ones, so go by the probabilities and by candidates."
    return Finding(headline, f"{also}{plain} says little about rare classes. {advice}")


def _kept_together(assessment: Assessment) -> str:
    return " with near copies held out together" if assessment.ungrouped else ""


def _repeats(assessment: Assessment) -> Finding | None:
    if not (ungrouped := assessment.ungrouped):
        return None
    task = assessment.judged().task
    return Finding(
        "Many rows look like repeats of each other, so near copies were held out together.",
        f"Otherwise {assessment.name} scores {task.shown(ungrouped.by(task).score)}, by recognising a hidden row's "
        "copies. If rows share a patient or an animal, name that with dataset.groups (groups= in Python).",
    )


def _lacked_view(data: MultiViewData, assessment: Assessment) -> Finding | None:
    lacked = lacked_views(data)
    for value in assessment.view_values:
        if value.name in lacked and value.without:
            detail = f"Without {value.name!r}, {assessment.name} scores {with_interval(value.without)}."
            return Finding(f"The rows to predict lack {listed(lacked)}, so that score is not for them.", detail)
    return None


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
    reasons.append("The scores are weighted to stand for the unlabelled rows.")
    reasons.append("Labels for randomly chosen rows would be surer.")
    return Finding("The labelled rows are unlike the rest.", " ".join(reasons))


def _combining(data: MultiViewData, assessment: Assessment) -> Finding | None:
    if len(data.raw) == 1:
        advice = "dataset.views can cut a table into views."
        return Finding("There is one view, so there was nothing to combine.", advice)
    alone = {value.name: value.alone for value in assessment.view_values if value.alone}
    if not (alone and assessment.ablation and (whole := assessment.ablation.whole)):
        return None
    telling = {name: held for name, held in alone.items() if held.interval[0] > held.guess}
    if not telling and whole.interval[0] <= whole.guess:
        return None
    leads = {name: whole.lead_over(held) for name, held in (telling or alone).items()}  # on the rows that have the view
    best = min(leads, key=lambda name: leads[name].lead)
    lead, shown = leads[best], whole.task.shown
    detail = (
        f"The best single view is {best!r}. {'In quicker fits, ' * assessment.ablation.is_abridged}{assessment.name} "
        f"scores {shown(alone[best].score)} from it alone, and {shown(alone[best].score + lead.lead)} from all views."
    )
    outcome = verdict(lead.lead, lead.p_value)
    if outcome == "loses" and telling:
        return Finding(f"Combining the views did not help: {best!r} is better alone.", detail)
    if outcome == "beats":
        return Finding("Combining the views helped.", detail)
    return Finding("Combining the views made no difference that these labels can show.", detail)


def _baselines(assessment: Assessment) -> Finding | None:
    name, outcomes = assessment.name, assessment.against_baselines()
    if not outcomes:
        return None
    best = max(outcomes, key=lambda baseline: assessment.judged(baseline).score)
    detail = f"The best of them, {best}, scores {assessment.judged().task.shown(assessment.judged(best).score)}."
    if "loses" in outcomes.values():
        return Finding(f"{name} is worse than a simple baseline.", f"{detail} Fit again with method={best}.")
    if set(outcomes.values()) == {"beats"} and not assessment.failures:
        return Finding(f"{name} beats the simple baselines.", detail)
    return Finding(f"{name} is not shown to be better or worse than the simple baselines.", detail)


def _unlearnable_classes(data: MultiViewData) -> Finding | None:
    few = [name for code, name in enumerate(data.classes) if (data.y == code).sum() < classification.MIN_LABELS]
    if not few:
        return None
    return Finding("Some classes have too few labels to learn or check.", f"Fewer than three rows each: {listed(few)}.")
