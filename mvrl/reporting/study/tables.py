"""The tables of a study's page."""

import numpy as np

from mvrl.data.multiview import MultiViewData
from mvrl.data.presence import present_rows
from mvrl.evaluation.assessment import Assessment
from mvrl.evaluation.sampling import SURE, most_doubtful
from mvrl.evaluation.scored import Scored
from mvrl.evaluation.view_value import MAX_ROWS
from mvrl.methods.baselines import BASELINES
from mvrl.reporting.table import MISSING, Cell, Table, decimal
from mvrl.tasks.task import points

LISTED_ROWS = 15
_METHOD_OUTCOMES = {"beats": "better", "ties": "level", "loses": "worse", "untested": "untested"}
_VIEW_OUTCOMES = {"beats": "helps", "ties": "not shown", "loses": "hurts", "untested": "untested"}


def method_table(data: MultiViewData, assessment: Assessment, own: Scored) -> Table:
    name, task = assessment.name, own.task
    first, *others = own.task.metrics

    def figures(held: Scored) -> list[Cell]:
        scores = held.scores()
        return [_with_interval(held), *(Cell(_figure(scores[metric])) for metric in others)]

    rows = [[Cell(name, "the saved model"), *figures(own), Cell("")]]
    for baseline, (_, outcome) in assessment.against_baselines().items():
        label = Cell(baseline, BASELINES[baseline].meaning)
        rows.append([label, *figures(assessment.scores[baseline]), Cell(_METHOD_OUTCOMES[outcome], style=outcome)])
    guess = [Cell("guessing", task.describe_guess(own.truth, own.shares, data.classes)), Cell(task.shown(own.guess))]
    rows.append(guess + [Cell("")] * (len(others) + 1))
    titles = [own.task.metrics[metric].title for metric in (first, *others)]
    note = (
        f"{assessment.n_folds}-fold cross-validation. Intervals and the paired tests (5% level, Holm's correction) "
        "count groups, and allow for the overlap of the folds. Level means that a difference is not shown, not that "
        "there is none. If you try many methods and keep the best, its figure will be too high."
    )
    header = ["method", f"{titles[0]} and 95% interval", *titles[1:], f"{name} is"]
    return Table(f"On {len(own.rows):,} labelled rows, each hidden in turn", header, rows, note)


def view_table(data: MultiViewData, assessment: Assessment) -> Table:
    header, outcomes = ["view", "features", "rows that lack it"], assessment.view_verdicts()
    rows = [
        [Cell(name), Cell(f"{view.shape[1]:,}"), Cell(f"{(~present_rows(view)).sum():,}")]
        for name, view in zip(data.view_names, data.views)
    ]
    if not assessment.view_values:
        return Table("The views", header, rows)
    for v, value in enumerate(assessment.view_values):
        outcome = outcomes.get(v, "untested")
        added = decimal(value.added.lead if value.added else np.nan, sign=True)
        rows[v] += [_with_interval(value.alone), Cell(added), Cell(_VIEW_OUTCOMES[outcome], style=outcome)]
    note = (
        f"Kernel ridge on the labelled rows ({MAX_ROWS} at most), scored on those that have the views in question. "
        "A view can be good alone and add nothing, when the others say the same."
    )
    return Table("Each view alone, and added to the others", [*header, "alone", "adds", "verdict"], rows, note)


def class_table(data: MultiViewData, own: Scored) -> Table:
    predicted, rows = own.outputs.argmax(axis=1), []
    for code in np.unique(own.truth):
        answers = predicted[own.truth == code]
        mistakes, recall = answers[answers != code], float((answers == code).mean())
        mistaken_for = data.classes[np.bincount(mistakes).argmax()] if len(mistakes) else ""
        found = Cell(points(recall), f"of {len(answers):,}")
        rows.append((recall, [Cell(data.classes[code]), Cell(mistaken_for), found]))
    worst = [cells for _, cells in sorted(rows, key=lambda row: row[0])[:LISTED_ROWS]]
    return Table("Classes, hardest first", ["class", "most often taken for", "recognised"], worst, labels=2)


def to_label_table(data: MultiViewData, rows: np.ndarray, outputs: np.ndarray) -> Table:
    if not data.classes:
        return Table("Unlabelled rows, drawn at random", ["id"], [[Cell(data.ids[row])] for row in rows])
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
    note = f"With the label hidden, the model was at least {SURE:.0%} sure of another class. Either may be wrong."
    return Table("Given labels worth a second look", ["id", "given", "predicted"], rows, note, 3) if rows else None


def _with_interval(held: Scored | None) -> Cell:
    if held is None:
        return Cell(MISSING, style="muted")
    shown = held.task.shown
    return Cell(shown(held.score), " to ".join(map(shown, held.interval)))


def _figure(value: float) -> str:
    """Three decimals, but for an error in large or tiny units."""
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}" if 0 < value < 0.01 else decimal(value)
