"""Inferring the groups: a column of subjects' ids, of whom some have several rows."""

import re
from itertools import compress

import numpy as np
import pandas as pd

from mvrl.core.names import folded
from mvrl.data.kinds import are_dates, are_people, are_pictures
from mvrl.io.formats.numerals import is_missing, is_number
from mvrl.io.formats.table import TOP_ROWS
from mvrl.io.schema.parts import Part, matching
from mvrl.io.schema.spec import TARGET_ROLES, Schema, settle

_ROWS_SEEN = 10_000
# Values cannot tell a patient's number from a count, or a batch from a diagnosis. Names can.
SUBJECT = re.compile(
    r"(?i)(?P<before>.*[ _.-])?(patient|u?subj(ect)?|participant|donor|person|individual|case|volunteer|respondent"
    r"|speaker|proband|animal|mouse|rat|customer|client|user|student|employee|(pat|pt|household|family|child)(?=.))"
    r"[ _.#-]*(?P<after>id|no|nb?r|num|number|code|name|barcode)?\.?|(?P<short>[epr]id|mrn|seqn|nhs.?(no|number))"
)
OCCASION = re.compile(r"(?i)visit|time|day|week|month|year|date|session|wave|trial|rep(licate|eat)?\b|condition")
DESIGN = re.compile(
    r"batch|site|group|cent(er|re)|cohort|plate|patient|subject|donor|hospital|fold|split|well"
    r"|(?<![a-z])(run|lane|lab)s?(?![a-z])"
)
_CATEGORY = re.compile(rf"{DESIGN.pattern}|zip|code|icd|diagnos|job|product|item|type|class|categ|cluster|gene|model")
_MEASURE = re.compile(
    r"(?<![a-z])(age|dos(e|age)|score|scale|count|total|level|size|rate|weight|height|bmi|pressure|[sd]?bp)s?(?![a-z])"
)
_ENDS_IN_ID = re.compile(r"(?i:[ _.-]id)$|[a-z]I[dD]$")


def infer_groups(tables: list[Part], notes: list[str]) -> None:
    """A subject's id that repeats. Of several, the one whose groups hold those of the others."""
    found = []
    for part in tables:
        table, columns = part.table, part.having(None, "id" if len(part.id_columns) > 1 else None)
        likely = {*table.worded, *compress(table.columns, table.n_distinct >= 0.9 * min(len(table), TOP_ROWS))}
        columns = [name for name in columns if name in likely or SUBJECT.fullmatch(name) or _ENDS_IN_ID.search(name)]
        columns.sort(key=lambda name: not SUBJECT.fullmatch(name))
        found += [(part, name) for name in columns[:50] if names_subjects(name, part.table.text(name))]
    if not found:
        return
    part, name = min(found, key=lambda pair: (not SUBJECT.fullmatch(pair[1]), len(set(pair[0].table.text(pair[1])))))
    for other in (other for own, other in found if own is part and other != name):
        pairs = {pair for pair in zip(part.table.text(other), part.table.text(name)) if all(pair)}
        if len(pairs) == len(dict(pairs)):
            part.assign([other], "ignore")
        elif bool(SUBJECT.fullmatch(other)) == bool(SUBJECT.fullmatch(name)):
            raise ValueError(
                f"Both {name!r} and {other!r} of {part.source} repeat as a subject's id does. Name the one whose rows "
                f"belong together, or false. {settle(groups=name)}"
            )
    for each in tables:  # so that no copy stays among the features
        if (copies := each.find([name])) != each.id_columns:
            each.assign(copies, "group")
    notes.append(f"Took {name!r} for the groups: it repeats as a subject's id does. If not, give dataset.groups=false.")


def names_subjects(name: str, cells: list[str]) -> bool:
    """Whether a column holds the ids of subjects, of whom some have several rows."""
    cells = [cell for cell in cells if not is_missing(cell)]
    values = set(map(folded, set(cells)))
    numbers = list(filter(is_number, values))
    if not 3 <= len(values) < len(cells) or any(re.match(r"-|\d*[.,]\d*[1-9]", number) for number in numbers):
        return False
    are_numbers = 2 * len(numbers) > len(values)
    are_codes = not are_numbers and sum(bool(re.fullmatch(r"\S*\d\S*", value)) for value in values) >= 0.9 * len(values)
    if match := SUBJECT.fullmatch(name):
        is_plain = match["after"] or match["short"] or are_codes
        fewest = 8 if not are_numbers and folded(name) in ("subject", "case") else 5  # these also name categories
        return bool(is_plain or (len(values) >= fewest and not (are_numbers and match["before"])))
    if len(values) < 10 or _CATEGORY.search(folded(name)) or are_dates(cells):
        return False
    is_named = _ENDS_IN_ID.search(name) or (folded(name) == "name" and are_people(name, cells))
    if is_named and 4 * len(values) >= len(cells):
        return True
    if are_numbers:  # a numbering without gaps, in which a few come again
        span = np.ptp(np.array([number for number in numbers if number.isdecimal()] or ["0"], float)) + 1
        return len(values) >= max(20, 0.9 * len(cells), 0.9 * span) and span > 1
    is_serial = len({re.sub(r"\d+$", "", value) for value in values}) == 1 and len(cells) <= 20 * len(values)  # P1, P2
    return are_codes and not are_pictures(cells) and (is_serial or 2 * len(values) >= len(cells))


def refuse_repeating_numbers(parts: list[Part], schema: Schema) -> None:
    """Under a heading that does not tell, numbers that repeat as subjects' do may as well be a count or a dose."""
    target = next((part for part in parts if part.having(*TARGET_ROLES)), None)
    if target is None or schema.groups is not None or any(part.having("group") for part in parts):
        return
    label_of = dict(zip(target.row_names, target.table.text(target.having(*TARGET_ROLES)[0])))
    for part in (part for part in parts if part.table.typed and part.table.use == "view"):
        table, stated = part.table, [*part.entry.columns, *schema.named("exclude", "covariates")]
        labels = pd.factorize(np.array([label_of.get(name) or None for name in part.row_names[:_ROWS_SEEN]]))[0]
        whole = [name for name in compress(table.columns, table.n_distinct > 1) if name not in table.worded]
        for name in whole[:50]:
            kind, is_open = part.kinds.get(name), part.roles[name] in ("feature", "covariate", "ignore")
            is_told = kind == "date" or any(words.search(folded(name)) for words in (_CATEGORY, OCCASION, _MEASURE))
            if not is_open or is_told or matching(stated, [name]):
                continue
            numbers = table.values[:_ROWS_SEEN, table.position[name]]
            if sign := _sign_of_subjects(numbers, labels, kind == "identifier"):
                raise ValueError(
                    f"The numbers in {name!r} of {part.source} repeat as subjects' ids do: {sign}. One subject's rows "
                    "in both training and testing would make scores too high. If they are a measurement, give "
                    f"dataset.groups=false. If they are ids: {settle(groups=name)}"
                )


def _sign_of_subjects(numbers: np.ndarray, labels: np.ndarray, are_records: bool) -> str | None:
    """What sets their ties apart from those of a measurement, if anything does. `labels` are codes, -1 for none."""
    numbers, labels = numbers[known := ~np.isnan(numbers)], labels[known]
    values, counts = np.unique(numbers, return_counts=True)
    if not 10 <= len(values) < len(numbers) or values[0] < 0:
        return None
    n_ties, step = len(numbers) - len(values), np.median(np.diff(values))
    by_chance = len(numbers) ** 2 / 2 / (len(values) * step)
    is_long = values[0] >= 100_000 and values[-1] < 10 * values[0] and (values % 10 > 0).mean() > 0.7
    if are_records or (is_long and n_ties >= 2 + 20 * by_chance):
        return "they look like record numbers, and some come again"
    if 2 * (counts > 1).sum() < len(values):
        return None
    if (step <= 2 or values[0] >= 100) and (values % 5).any():  # a numbering, unlike doses
        if np.count_nonzero(np.diff(numbers)) < len(values):
            return "the rows of each stand together"
        if np.bincount(counts).max() >= 0.8 * len(values):
            return "nearly all have the same number of rows"
    return "the rows of each have one label" if _fix_the_label(numbers[labels >= 0], labels[labels >= 0]) else None


def _fix_the_label(numbers: np.ndarray, labels: np.ndarray) -> bool:
    """A telling measurement has one label for each value too, but that changes only at a few thresholds."""
    _, first, codes, counts = np.unique(numbers, return_index=True, return_inverse=True, return_counts=True)
    if len(numbers) - len(first) < 20 or (labels[first][codes] != labels).any():
        return False
    recurring = labels[first][counts > 1]
    return bool(np.count_nonzero(np.diff(recurring)) >= max(len(set(recurring)) + 2, len(recurring) / 5))
