"""A study's findings in plain words."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from mvrl.evaluation.cross_validation import Difference, HeldOut, compare
from mvrl.evaluation.significance import ALPHA, holm, verdict
from mvrl.study.study import MIN_LABELS, Study

FEW_LABELS = 20
WIDE_INTERVAL = 0.4


@dataclass(frozen=True)
class Finding:
    headline: str
    detail: str


def points(share: float) -> str:
    """A share as a percentage that does not round to all or nothing unless it is."""
    return f"{share:.0%}" if share in (0, 1) else f"{np.clip(share, 0.001, 0.999):.1%}"


def judged(differences: list[Difference]) -> list[str]:
    """`beats`, `ties` or `loses` for each of a family of comparisons."""
    adjusted = holm([difference.p_value for difference in differences])
    return [verdict(difference.accuracy, p_value) for difference, p_value in zip(differences, adjusted)]


def against_baselines(study: Study) -> dict[str, tuple[Difference, str]]:
    own = study.scores[study.name]
    differences = {name: compare(own, other) for name, other in study.scores.items() if name != study.name}
    return dict(zip(differences, zip(differences.values(), judged(list(differences.values())))))


def view_verdicts(study: Study) -> dict[int, str]:
    """For each view that could be tested, whether all views beat, tie with or lose to all but this one."""
    added = {v: value.added for v, value in enumerate(study.view_values) if value.added}
    return dict(zip(added, judged(list(added.values()))))


def findings(study: Study) -> list[Finding]:
    n_labels = int(study.labelled.sum())
    if not n_labels:
        detail = f"{study.name} gave each row an embedding. Label rows of at least two classes to get predictions."
        return [Finding("There are no labels, so there is no accuracy to report.", detail)]
    if study.name not in study.scores:
        detail = (
            f"With {n_labels} labels the predictions are unchecked guesses. Cross-validation needs {MIN_LABELS} "
            "or more, and two in each of two classes; about ten in each class give a useful estimate."
        )
        return [Finding("There are too few labels to tell how accurate the predictions are.", detail)]
    found = [_accuracy(study), _guessing(study), _combining(study), _baselines(study), _rare_classes(study)]
    return [finding for finding in found if finding]


def _accuracy(study: Study) -> Finding:
    score = study.scores[study.name]
    low, high = score.interval
    interval = f"95% interval {points(low)} to {points(high)}"
    basis = (
        f"{study.name} got {score.correct.sum():,} of {len(score.rows):,} labelled rows right with their labels hidden"
    )
    if len(score.rows) < FEW_LABELS or high - low > WIDE_INTERVAL:
        headline = "There are too few labels to tell the accuracy with any precision."
        return Finding(headline, f"{basis} ({points(score.accuracy)}, {interval}). Label more rows.")
    return Finding(
        f"Expect an accuracy of about {points(score.accuracy)} ({interval}).",
        f"{basis}. That holds for rows like the labelled ones: if those were the clear cases, expect less.",
    )


def largest_share(score: HeldOut) -> float:
    return float(np.bincount(score.truth).max() / len(score.truth))


def _guessing(study: Study) -> Finding | None:
    score = study.scores[study.name]
    share = largest_share(score)
    if stats.binomtest(int(score.correct.sum()), len(score.rows), share, alternative="greater").pvalue < ALPHA / 2:
        return None
    return Finding(
        "The predictions are not shown to be better than guessing.",
        f"Always answering {study.data.classes[np.bincount(score.truth).argmax()]!r} scores {points(share)}.",
    )


def _combining(study: Study) -> Finding | None:
    if len(study.data.views) == 1:
        return Finding(
            "There is one view, so there was nothing to combine.", "dataset.views can cut a table into views."
        )
    name = "concatenation" if study.name == "best_view" else study.name
    if not {name, "best_view"} <= set(study.scores):
        return None
    outcome = against_baselines(study)["concatenation" if study.name == "best_view" else "best_view"][1]
    combined, single = study.scores[name], study.scores["best_view"]
    detail = (
        f"{name} scores {points(combined.accuracy)} from all views; the best single view, {points(single.accuracy)}."
    )
    if outcome == "ties":
        return Finding("Combining the views made no difference that these labels can show.", detail)
    if combined.accuracy > single.accuracy:
        return Finding("Combining the views helped.", detail)
    return Finding(f"Combining the views did not help: {name} is worse than the best single view.", detail)


def _baselines(study: Study) -> Finding | None:
    outcomes = against_baselines(study)
    if not outcomes:
        return None
    best = max(outcomes, key=lambda name: study.scores[name].accuracy)
    detail = f"The best of them, {best}, scores {points(study.scores[best].accuracy)}."
    if outcomes[best][1] == "loses":
        return Finding(f"{study.name} is worse than a simple baseline.", f"{detail} Fit again with method={best}.")
    if all(outcome == "beats" for _, outcome in outcomes.values()):
        return Finding(f"{study.name} beats the simple baselines.", detail)
    return Finding(f"{study.name} is not shown to be better or worse than the simple baselines.", detail)


def _rare_classes(study: Study) -> Finding | None:
    counts = np.bincount(study.data.y[study.labelled], minlength=len(study.data.classes))
    if not (rare := [repr(name) for name, count in zip(study.data.classes, counts) if count < 3]):
        return None
    names = ", ".join(rare[:6]) + (f" and {len(rare) - 6} more" if len(rare) > 6 else "")
    return Finding("Some classes have too few labels to learn or check.", f"Fewer than three rows each: {names}.")
