"""The cells that hold labels and groups, as a data set's `y`, `classes`, `task` and `groups`."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from mvrl.core.names import as_text, counted, folded, listed, natural_order
from mvrl.data.labels import UNLABELLED
from mvrl.data.multiview import MultiViewData
from mvrl.io.reading.blocks import Block
from mvrl.io.reading.cells import text_column
from mvrl.io.reading.limits import MAX_CLASSES
from mvrl.io.reading.numerals import MISSING, NotANumberError, is_missing, is_number, to_numbers
from mvrl.io.reading.options import Options
from mvrl.tasks import infer_task, task_named

Placed = list[tuple[Block, np.ndarray]]  # blocks, with the places of their rows among all examples

_PLACEHOLDERS = {*MISSING, "?", "-", ".", "unknown", "unk", "unlabelled", "unlabeled", "unassigned", "missing", "tbd"}
_EVENTS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_WHOLE = re.compile(r"\+?(-?(?:0|[1-9]\d*))(?:[.,]0*)?")


def with_labels(data: MultiViewData, placed: Placed, options: Options) -> MultiViewData:
    """The data with the labels that these blocks hold."""
    if not placed:
        return _unlabelled(data, "classification" if options.task == "auto" else options.task)
    first, blank = placed[0][0], {plain_label(folded(word)) for word in options.unlabelled or []}

    def cells(block: Block, position: int) -> list[str]:
        return ["" if plain_label(folded(cell)) in blank else cell for cell in block.text(block.columns[position])]

    name = options.task
    if name == "auto":
        name = "survival" if len(first.columns) == 2 else _infer([cell for b, _ in placed for cell in cells(b, 0)])
    if (name == "survival") != (len(first.columns) == 2):
        raise ValueError(
            f"The labels are {listed(first.columns)} of {first.source}, which does not suit task={name}. Survival "
            "takes two columns, time and event, and the other tasks one. Name them with `labels`."
        )
    if task_named(name).has_classes:
        names = _merged(placed, data.ids, lambda block: cells(block, 0), "labels")
        return _with_classes(replace(data, task=name), names, first.source, options.unlabelled is None)

    def numerals(block: Block, position: int) -> list[str]:
        return _numerals(block, position, cells(block, position))

    columns = [_merged(placed, data.ids, partial(numerals, position=at), "labels") for at in range(len(first.columns))]
    values = np.array([[float(cell or "nan") for cell in column] for column in columns]).T
    try:
        y = task_named(name).encode(values, np.ones(len(values), bool))[0]
    except ValueError as error:
        raise ValueError(f"{first.source}: {error}") from None
    return replace(data, y=y, task=name)


def with_groups(data: MultiViewData, placed: Placed) -> MultiViewData:
    """The data with the groups that these blocks hold."""
    if not placed:
        return data
    names = _merged(placed, data.ids, lambda block: block.text(block.columns[0]), "gives the group of")
    spelled: dict[str, str] = {}  # P1 and p1 are one patient, and to part them would leak
    groups = np.array(["" if is_missing(name) else spelled.setdefault(folded(name), name) for name in names])
    if not any(groups):
        raise ValueError(f"The groups in {placed[0][0].source} are all empty. Fill them in, or leave `groups` out.")
    if n_alone := int((groups == "").sum()):
        data.notes.append(f"{counted(n_alone, 'row')} without a group: each counts as a group of its own.")
    return replace(data, groups=groups)


def _unlabelled(data: MultiViewData, task: str) -> MultiViewData:
    blanks = np.full((len(data.ids), 2 if task == "survival" else 1), np.nan)
    return replace(data, y=task_named(task).encode(blanks, np.ones(len(blanks), bool))[0], task=task)


def _infer(cells: list[str]) -> str:
    plain = {cell: cell.replace(",", ".").replace("\u2212", "-") if is_number(cell) else cell for cell in set(cells)}
    # With grouped digits too, a number is read in earnest only once it is known to be a value.
    plain = {cell: re.sub(r"[. '\u00a0\u202f](?=\d{3}[. '\u00a0\u202f])", "", text) for cell, text in plain.items()}
    return infer_task([plain[cell] for cell in cells if folded(cell) not in _PLACEHOLDERS])


def _numerals(block: Block, position: int, cells: list[str]) -> list[str]:
    """A column of values in one spelling, so that tables can be compared."""
    try:
        numbers = to_numbers(text_column([_EVENTS.get(cell.lower(), cell) for cell in cells]), block.table.decimal)
    except NotANumberError as error:
        hint = "An event is 1, or 0 if censored." if position else "dataset.unlabelled lists words that mean no label."
        raise ValueError(f"{block.table.place(error.position, block.columns[position])}: {error} {hint}") from None
    return list(map(as_text, numbers.tolist()))


def plain_label(name: str) -> str:
    """1 for 1.0, as pandas writes whole numbers beside a gap. 007 and 1.10 are codes, and stay. An é is an é."""
    return whole[1] if (whole := _WHOLE.fullmatch(name)) else unicodedata.normalize("NFC", name)


def _merged(placed: Placed, ids: list[str], cells_of: Callable[[Block], list[str]], verb: str) -> list[str]:
    """Each example's cell, "" for none. Several tables may give it, but they must agree."""
    columns = [cells_of(block) for block, _ in placed]
    typed = sorted({cell for column in columns for cell in column}, key=lambda cell: (-len(cell), cell))
    chosen = {plain_label(cell): cell for cell in typed}
    usual = {cell: chosen[plain_label(cell)] for cell in typed}
    merged = [""] * len(ids)
    for (block, rows), column in zip(placed, columns):
        for row, cell in zip(rows.tolist(), map(usual.__getitem__, column)):
            if cell and merged[row] not in ("", cell):
                raise ValueError(
                    f"{block.source} {verb} id {ids[row]!r} {cell!r}, and another table {merged[row]!r}. Correct one."
                )
            merged[row] = cell or merged[row]
    return merged


def _with_classes(data: MultiViewData, names: list[str], source: str, doubt_placeholders: bool) -> MultiViewData:
    counts = Counter(filter(None, names))
    classes = sorted(counts, key=natural_order)
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"{source} has {len(classes):,} different labels ({listed(classes, 3)}), and the limit is {MAX_CLASSES:,} "
            "classes. Merge some, name another column with `labels`, or give task=regression for values."
        )
    if doubt_placeholders:
        data = data.with_notes(*_placeholder_notes(counts, source))
    spellings = defaultdict(list)
    for name in classes:
        spellings[re.sub(r"(\.\d+?)0+$", r"\1", folded(name).rstrip("."))].append(name)
    data = data.with_notes(
        *(f"The labels {listed(same)} are different classes." for same in spellings.values() if len(same) > 1)
    )
    code = {name: index for index, name in enumerate(classes)}
    return replace(data, y=np.array([code.get(name, UNLABELLED) for name in names], dtype=np.int64), classes=classes)


def _placeholder_notes(counts: Counter[str], source: str) -> list[str]:
    minus_one = set() if set(map(plain_label, counts)) == {"-1", "1"} else {"-1"}
    words = [name for name in counts if plain_label(folded(name)) in _PLACEHOLDERS | minus_one]
    if not words:
        return []
    as_option = ",".join(word if word.isalnum() else repr(word) for word in words)
    advice = f'If that means no label, give "dataset.unlabelled=[{as_option}]". For a class, dataset.unlabelled=[].'
    if 2 * (n_rows := sum(counts[word] for word in words)) > counts.total():
        raise ValueError(f"In {source}, {n_rows:,} of {counts.total():,} labels are {listed(words)}. {advice}")
    return [f"{listed(words)} counts as a class. {advice}"]
