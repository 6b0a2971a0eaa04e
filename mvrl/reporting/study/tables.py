"""The tables of a study's page."""

import numpy as np

from mvrl.data.multiview import MultiViewData
from mvrl.evaluation.assessment import Assessment
from mvrl.evaluation.cross_validation import ABLATION_ROWS
from mvrl.evaluation.sampling import SURE, most_doubtful
from mvrl.evaluation.scored import Scored
from mvrl.evaluation.shortcuts import Shortcut
from mvrl.methods.baselines import BASELINES
from mvrl.reporting.figures import shortened
from mvrl.reporting.study.verdict import metric_title
from mvrl.reporting.table import BLANK, MISSING, Cell, Table, decimal
from mvrl.tasks.task import points

LISTED_ROWS = 15
LISTED_CLASSES = 100
# By how the study's method fared against the row's.
_BASELINE_STANDINGS = {
    "beats": Cell("worse"),
    "ties": Cell("no difference shown", style="muted"),
    "loses": Cell("better", style="beats"),
    "untested": Cell("untested", style="muted"),
}
_VIEW_OUTCOMES = {"beats": "helps", "ties": "not shown", "loses": "hurts", "untested": "untested"}


def method_table(data: MultiViewData, assessment: Assessment) -> Table:
    name, own = assessment.name, assessment.judged()
    task, metrics = own.task, assessment.scores[name].task.metrics
    others = [metric for metric in metrics if metric != task.metric]

    def figures(held: Scored) -> list[Cell]:
        scores = held.scores()
        return [_with_interval(held.by(task)), *(Cell(_figure(scores[metric])) for metric in others)]

    rows = [[Cell(name, "the saved model"), *figures(assessment.scores[name]), Cell("")]]
    if assessment.ungrouped:
        rows.append([Cell(name, "with near copies left in training"), *figures(assessment.ungrouped), Cell("")])
    for baseline, outcome in assessment.against_baselines().items():
        label = Cell(baseline, BASELINES[baseline].meaning)
        rows.append([label, *figures(assessment.scores[baseline]), _BASELINE_STANDINGS[outcome]])
    guess = [Cell("guessing", task.describe_guess(own.truth, own.shares, data.classes)), Cell(task.shown(own.guess))]
    rows.append(guess + [Cell("")] * (len(others) + 1))
    note = (
        f"{assessment.n_folds}-fold cross-validation. Intervals and the paired tests (5% level, Holm's correction) "
        "count groups, and allow for the overlap of the folds. That no difference is shown does not mean that there is "
        "none. If you try many methods and keep the best, its figure will be too high."
    )
    titles = [metrics[metric].title for metric in others]
    header = ["method", f"{metric_title(own)} and 95% interval", *titles, f"compared with {name}"]
    return Table(f"On {len(own.rows):,} labelled rows, each hidden in turn", header, rows, note)


def shortcut_table(assessment: Assessment) -> Table:
    own, rows = assessment.judged(), []
    for each in assessment.shortcuts[:LISTED_ROWS]:
        score, *ends = map(own.task.shown, each.net(own)) if each.adjusted else [MISSING]
        net = Cell(score, " to ".join(ends))
        rows.append([Cell(shortened(each.name, 60)), _with_interval(each.alone), net, _standing(each)])
    note = (
        "A shortcut could give the score without the signal. Each is scored alone on the same folds. Net of it, rows "
        "are compared only with others of the same batch, the same views or the same stretch of the file, or the "
        "column is left out; a dash means that too few can be. Row order counts only if the predictions drift with it. "
        "shortcuts.csv lists them all."
    )
    header = ["shortcut", "alone", f"{assessment.name}, net of it", "explains the result"]
    return Table(f"The {metric_title(own)} of each shortcut, with 95% intervals", header, rows, note)


def view_table(data: MultiViewData, assessment: Assessment) -> Table:
    header, outcomes = ["view", "columns", "rows that lack it"], assessment.view_verdicts()
    rows = [
        [Cell(name), Cell(f"{len(view.numeric + view.textual):,}"), Cell(f"{(~view.present).sum():,}")]
        for name, view in data.raw.items()
    ]
    if not (assessment.view_values and assessment.ablation):
        return Table("The views", header, rows)
    for row, value in zip(rows, assessment.view_values):
        outcome = outcomes.get(value.name, "untested")
        lead, *ends = [decimal(figure, sign=True) for figure in (value.added or [np.nan])[:3]]
        row += [_with_interval(value.alone), _with_interval(value.without), Cell(lead, " to ".join(ends))]
        row.append(Cell(_VIEW_OUTCOMES[outcome], style=outcome))
    note = (
        f"{assessment.name}, fitted again on the same folds, and scored on the rows that have the views in question. "
        + f"These fits are lighter, on at most {ABLATION_ROWS:,} rows. " * assessment.ablation.is_abridged
        + "A view can be good alone and add nothing, when the others say the same."
    )
    title = f"The {metric_title(assessment.judged())} with each view alone and without it, with 95% intervals"
    return Table(title, [*header, "alone", "without it", "adds", "verdict"], rows, note)


def class_table(data: MultiViewData, own: Scored) -> Table:
    rows = []
    for code in np.unique(own.truth):
        of_class = own.unweighted().take(np.flatnonzero(own.truth == code))
        answers = of_class.outputs.argmax(axis=1)
        mistakes = answers[answers != code]
        mistaken_for = data.classes[np.bincount(mistakes).argmax()] if len(mistakes) else ""
        found = Cell(f"{len(answers) - len(mistakes):,} of {len(answers):,}")
        rows.append((of_class.score, [Cell(data.classes[code]), Cell(mistaken_for), found, _with_interval(of_class)]))
    worst = [cells for _, cells in sorted(rows, key=lambda row: row[0])[:LISTED_CLASSES]]
    header = ["class", "most often taken for", "recognised", "sensitivity and 95% interval"]
    return Table("Classes, hardest first", header, worst, labels=2)


def random_rows_table(data: MultiViewData, rows: np.ndarray) -> Table:
    return Table("Unlabelled rows, drawn at random", ["id"], [[Cell(data.ids[row])] for row in rows])


def to_label_table(data: MultiViewData, rows: np.ndarray, outputs: np.ndarray) -> Table:
    lines = []
    for row in rows:
        likeliest = np.argsort(-outputs[row])[:2]
        lines.append([Cell(data.ids[row]), *(Cell(data.classes[c], points(outputs[row, c])) for c in likeliest)])
    return Table("The rows that the model is least sure of", ["id", "predicted", "runner-up"], lines, labels=3)


def to_check_table(data: MultiViewData, own: Scored) -> Table | None:
    rows = [
        [Cell(data.ids[own.rows[at]]), Cell(data.classes[own.truth[at]]), Cell(data.classes[own.outputs[at].argmax()])]
        for at in most_doubtful(own, LISTED_ROWS)
    ]
    note = (
        f"With the label hidden, the model was at least {SURE:.0%} sure of another class, and not because that class "
        "is common. Either may be wrong."
    )
    return Table("Given labels worth a second look", ["id", "given", "predicted"], rows, note, 3) if rows else None


def _standing(shortcut: Shortcut) -> Cell:
    if shortcut.kind == "leak":
        return Cell("left out", style="ties")
    if shortcut.found:
        return Cell("yes", style="loses")
    return Cell("in part", style="ties") if shortcut.inflates else Cell("no", style="muted")


def _with_interval(held: Scored | None) -> Cell:
    if held is None:
        return BLANK
    shown = held.task.shown
    return Cell(shown(held.score), " to ".join(map(shown, held.interval)))


def _figure(value: float) -> str:
    """Three decimals, but for an error in large or tiny units."""
    if value >= 1000:
        return f"{value:,.0f}"
    return f"{value:.3g}" if 0 < value < 0.01 else decimal(value)
