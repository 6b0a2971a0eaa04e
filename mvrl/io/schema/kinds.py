"""Inferring what columns and labels hold: numbers, categories, text, or what must not be learned from."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mvrl.core.names import folded, listed
from mvrl.data.kinds import FEATURE_KINDS, are_dates, category_spellings, infer_kind, spaced
from mvrl.io.formats.numerals import MISSING, decimal_mark, is_missing, is_number, readings
from mvrl.io.formats.table import TOP_ROWS, FileTable
from mvrl.io.schema.keys import ID_LIKE, UNNAMED
from mvrl.io.schema.layout import NO_MEASUREMENT
from mvrl.io.schema.parts import Part
from mvrl.io.schema.spec import Schema, settle
from mvrl.io.schema.values import feature_cells, label_cells, plain_label, without_missing
from mvrl.tasks import infer_task

_NUMBER_WITH_UNIT = re.compile(r"[$€£<>(~]?\s*[-+]?\d[\d.,]*\s*[^\d\s]{0,6}")
_DATE_NAME = re.compile(
    r"(?i:(.*[\W_])?(date|datum|fecha|dob|dt|birthday|birthdate|timestamp)([\W_].*)?)|.*[a-z]Date.*"
)
_RECORD_NAME = re.compile(
    r"(?i)(.*[\W_])?(record|chart|mrn|accession|serial|no|nr)([\W_]*number)?\.?|number|index|row|seq|order|#"
)
_CODES = [
    sign * (10**n - less) for sign in (1, -1) for n in range(2, 11) for less in (1, 2, 0.1, 0.01) if n > 2 or less == 1
]
_CODES += [-9, -77, -88, -99.9, -777, -888, 777, 888, -7777, -8888, 7777, 8888, -1000, -10000, -32768]
_USEFUL = ("number", *FEATURE_KINDS)
_YEAR_2000, _YEAR_2034 = 36_526, 49_000  # as spreadsheets count days
_NO_LABEL = {*MISSING, "?", "-", ".", "--", "<na>"} - {""}
_DOUBTFUL = re.compile(
    r"[\[(]?(unk(nown)?|none|pending|unlabell?ed|un(assigned|classified|determined|specified|defined)|missing|tb[dc]"
    r"|n\.d\.|\?\?+|no data|awaiting.*|not[ _.-](available|applicable|reported|recorded|known|evaluated|evaluable"
    r"|assessed|done|determined|specified|classified|tested))[])]?"
)
_MAYBE_NO_RESULT = re.compile(r"n[./]?[adek]\.?|indeterminate|inconclusive")  # such as ND, not determined
_EVENT = re.compile(
    r"dead.*|deceased|died.*|death|dod|event|relapsed?|recur(red|rence).*|progress(ed|ion)|fail(ed|ure)"
)
_CENSORED = re.compile(r"alive.*|living|survived|censor(ed)?|no[ _].*|.*free|ned|lost.*")
_FLAGS = {"1": True, "true": True, "yes": True, "y": True, "0": False, "false": False, "no": False, "n": False}
_USED_BOTH_WAYS = re.compile(r"(?<![a-z])cens(or(ing)?)?(?![a-z])|free|lost|^survival$")
_MARKS_CENSORED = re.compile(
    r"(?<!un)(?<!not.)(censored|censorship|cnsr|alive|living|survived|survivor|^no[ _.]?event)"
)


def infer_kinds(part: Part, schema: Schema) -> None:
    """A feature that is a date, a name or a number of the record becomes a column to ignore, whose kind says why.

    A column that the schema itself calls a feature stays one.
    """
    table, stated = without_missing(part.table, schema.missing or []), set(part.find(part.entry.having("feature")))
    part.kinds = {name: kind for name, kind in part.kinds.items() if name not in stated or kind in _USEFUL}
    columns = [name for name in part.having("feature", "covariate") if name not in part.kinds]
    kinds = dict.fromkeys(columns, "number")
    if table.typed is not None and columns:
        is_empty = np.isnan(np.fmax.reduce(table.values))
        kinds |= {name: "empty" for name in columns if is_empty[table.position[name]]}
        kinds |= {name: _kind_of_words(part, name, schema) for name in columns if name in table.worded}
    numeric = [name for name in columns if kinds[name] == "number" and part.roles[name] == "feature"]
    if table.typed is not None and numeric:
        kinds |= _numbers_that_name(part.table, [name for name in numeric if name not in stated])
    for name in [name for name, kind in kinds.items() if kind not in _USEFUL or UNNAMED.fullmatch(name)]:
        if name in stated:
            kinds[name] = "category" if name in table.worded else "number"
        elif (kinds[name] not in _USEFUL) if part.roles[name] == "feature" else kinds[name] != "date":
            part.assign([name], "ignore")
    part.kinds |= kinds
    for name in (name for name in table.worded if part.kinds.get(name) == "number"):
        _note_mark(part, name)
    refuse_codes(part, [name for name in numeric if kinds[name] == "number"], schema)


def refuse_codes(part: Part, columns: list[str], schema: Schema, blanks: Sequence[str] = ()) -> None:
    """Refuse a number that recurs far outside the other values: a usual code, such as -999, or any that is very far."""
    if not columns or schema.missing == [] or not isinstance(part.table.values, np.ndarray):
        return
    table = part.table if 2 * len(columns) > len(part.table.columns) else part.table.select(columns)
    table = without_missing(table, [*(schema.missing or []), *blanks])
    codes, top = np.array(_CODES, table.values.dtype), table.values[: 10 * TOP_ROWS]
    ends = np.fmin.reduce(table.values), np.fmax.reduce(table.values)
    may_recur = [(abs(end) >= 1000) & ((top == end).sum(axis=0) >= 3) & (len(columns) <= 500) for end in ends]
    suspects, found = np.isin(ends, codes).any(axis=0) | np.any(may_recur, axis=0), dict[float, list[str]]()
    for name in (name for name in columns if suspects[table.position[name]]):
        numbers, at = table.numbers(name), table.position[name]
        is_code = np.isin(numbers, codes)
        is_end = np.isin(numbers, [end[at] for end, may in zip(ends, may_recur) if may[at]])
        if len(rest := np.unique(numbers[~is_code & ~is_end & np.isfinite(numbers)])) > 1:
            distance = np.maximum(rest[0] - numbers, numbers - rest[-1]) / (rest[-1] - rest[0])
            is_far = (distance > 1.5) | ((numbers <= -99) & (rest[0] >= 0))
            for code in numbers[(is_code & is_far) | (is_end & (distance > 50) & (len(rest) >= 10))]:
                found.setdefault(float(str(code)), []).append(name)
    # Among very many counts, a few are 99 by chance.
    if recurring := [code for code in found if len(found[code]) >= (2 if code < 0 else 3 + len(columns) // 100)]:
        shown = [int(code) if code.is_integer() and code < 1e12 else code for code in recurring]
        places = found[recurring[0]]
        raise ValueError(
            f"{part.source} has {shown[0]} in {len(places):,} cells, far from the other values of the column "
            f"{places[0]!r}. If it is a real value, give dataset.missing=[]. If it means a missing one: "
            f"{settle(missing=[*(schema.missing or []), *shown])}"
        )


def infer_target(parts: list[Part], schema: Schema, notes: list[str]) -> None:
    """Fill in the task, the words that mean no label, and for survival which value is the event."""
    columns = [(part, name) for part in parts for name in part.having("label", "time")]
    events = [(part, name) for part in parts for name in part.having("event")]
    if not columns:
        return
    is_open = schema.unlabelled is None
    if schema.unlabelled != []:
        typed = {cell for part, name in columns + events for cell in part.table.text(name)}
        # What `missing` lists may be a class, as 0 is, unless it is a code such as -999.
        codes = {code for word in schema.named("missing") for code in map(float, readings(word)) if abs(code) >= 9}
        blanks = sorted(
            cell for cell in typed if folded(cell) in _NO_LABEL or (codes and codes & {*map(float, readings(cell))})
        )
        schema.unlabelled = list(dict.fromkeys([*(schema.unlabelled or []), *blanks])) or None
    cells = [cell for part, name in columns for cell in label_cells(part, name, schema)]
    flags = [cell for part, name in events for cell in label_cells(part, name, schema)]
    for part, name in (pair for pair in columns if pair[1] not in pair[0].kinds):
        refuse_codes(part, [name], schema, schema.unlabelled or [])
    if is_open:
        _refuse_placeholders(Counter(filter(None, cells)), columns[0][0], schema, notes)
        _refuse_placeholders(Counter(filter(None, flags)), columns[0][0], schema, notes)
    schema.task = schema.task or ("survival" if events else _task_of(cells))
    for part, name in columns:
        if kind := "number" if schema.has_values else _kind_of_labels(cells):
            part.kinds.setdefault(name, kind)
        if schema.has_values and name in part.table.worded:
            _note_mark(part, name)
    if events and (schema.event is None or schema.censored is None):
        _infer_event(*events[0], schema, set(map(plain_label, filter(None, flags))))


def _kind_of_words(part: Part, name: str, schema: Schema) -> str:
    cells = list(filter(None, feature_cells(part.table, name, schema)))
    filled = [cell for cell in cells if not is_missing(cell)]
    if all(map(is_number, set(filled))) or (part.roles[name] == "feature" and _are_meant_as_numbers(filled)):
        return "number"
    return infer_kind(name, cells)


def _kind_of_labels(cells: list[str]) -> str | None:
    """A code if letter case tells some apart, as in AA and Aa, and None if it also fails to, as in Tumor and tumor."""
    n_classes, typed = len(set(category_spellings(cells).values())), set(map(spaced, set(cells)))
    return "category" if n_classes == len(set(map(folded, typed))) else "code" if n_classes == len(typed) else None


def _note_mark(part: Part, name: str) -> None:
    """A column's own cells outrank its file's decimal mark."""
    if (mark := decimal_mark(part.table.text(name))) and mark != part.table.decimal:
        part.marks.setdefault(name, mark)


def _are_meant_as_numbers(cells: list[str]) -> bool:
    """Whether the words in a column are slips among numbers, rather than categories such as 1, 2, 3+ or 4a."""
    counts = Counter(cells)
    words = {cell: count for cell, count in counts.items() if not is_number(cell)}
    n_words = sum(words.values())
    if are_dates(cells):
        return False
    if n_words < len(cells) and all(map(NO_MEASUREMENT.fullmatch, words)):
        return True
    if len(words) <= 3 and len(counts) > 15:  # however many they are, beside so many different numbers
        return True
    if len(counts) <= min(12, len(cells) // 2) and n_words >= max(3, len(cells) // 5):
        return False
    return 2 * sum(count for cell, count in words.items() if not _NUMBER_WITH_UNIT.fullmatch(cell)) <= len(cells)


def _numbers_that_name(table: FileTable, columns: list[str]) -> dict[str, str]:
    """The columns of numbers that are dates, or that number the records. Many such would be ranks or counts."""
    top, by_name, by_value = table.values[:TOP_ROWS], {}, {}
    suspects = (table.n_distinct >= 0.9 * np.isfinite(top).sum(axis=0)) | (np.fmin.reduce(top) >= 10_000)
    for name in (name for name in columns if suspects[table.position[name]] and name.lower() != "age"):
        if not len(numbers := (column := table.numbers(name))[np.isfinite(column)]):
            continue
        low, is_whole = numbers.min(), table.n_distinct[table.position[name]] > 0
        is_distinct = is_whole and len(np.unique(numbers)) == len(numbers)
        is_named = len(numbers) >= 8 and (ID_LIKE.fullmatch(name) or _RECORD_NAME.fullmatch(name))
        if (low >= 10_000 and _DATE_NAME.fullmatch(name)) or (is_whole and _are_days(numbers)):
            by_name[name] = "date"
        elif is_distinct and (is_named or UNNAMED.fullmatch(name)):
            by_name[name] = "identifier"
        elif len(numbers) >= 10 and _are_serial_dates(numbers, is_whole):
            by_value[name] = "date"
        elif is_whole and _numbers_records(numbers, len(columns)):
            by_value[name] = "identifier"
    return by_name | (by_value if len(by_value) <= 4 else {})


def _are_days(numbers: np.ndarray) -> bool:
    """Whether whole numbers are dates written as 20240310, perhaps with a time."""
    days = numbers // 10 ** max(len(str(int(numbers[0]))) - 8, 0)
    is_in_range = days.min() >= 19_000_101 and days.max() <= 21_001_231 and len(str(int(numbers[0]))) in (8, 12, 14)
    return bool(is_in_range and pd.to_datetime(days[:1000].astype(int), format="%Y%m%d", errors="coerce").notna().all())


def _are_serial_dates(numbers: np.ndarray, is_whole: bool) -> bool:
    """Whole days within ten years of this century, or a count of days or seconds that runs on with the rows."""
    low, high, ranks = numbers.min(), numbers.max(), np.unique(numbers, return_inverse=True)[1]
    may_count = len(numbers) >= 20 and ranks.max() >= 10 and 20_000 <= low < high < 2 * low
    runs_on = may_count and np.corrcoef(ranks, np.arange(len(ranks)))[0, 1] > 0.99
    return bool(runs_on or (is_whole and _YEAR_2000 <= low < high <= min(_YEAR_2034, low + 3_700)))


def _numbers_records(numbers: np.ndarray, n_columns: int) -> bool:
    """Whole numbers that are too close together for a measurement to have so few ties, or that only ever rise."""
    distinct, steps = np.unique(numbers), np.diff(numbers)
    if (n_ties := len(numbers) - len(distinct)) > len(numbers) / 10 or len(distinct) < 3:
        return False
    span = min(np.ptp(distinct) + 1, 1.5 * len(distinct) * np.median(np.diff(distinct)))  # numbering may jump
    expected_ties = len(numbers) ** 2 / 2 / span
    runs_on = len(numbers) >= 20 and ((steps > 0).all() or (steps < 0).all())
    is_serial = expected_ties >= 1.5 or 1000 <= distinct[0] < distinct[-1] < 2 * distinct[0]
    is_even = len(distinct) == len(numbers) >= 20 and np.ptp(np.diff(distinct)) == 0
    return bool(expected_ties >= 6 + np.log(n_columns) + 4 * n_ties or is_even or (runs_on and is_serial))


def _refuse_placeholders(counts: Counter[str], part: Part, schema: Schema, notes: list[str]) -> None:
    """-1 is a class beside +1 alone, and else may be one as long as it is not most of the labels."""
    plain = {plain_label(name): name for name in counts}
    words = [name for name in counts if _DOUBTFUL.fullmatch(folded(name))]
    if len(set(map(folded, counts))) > 2:  # beside one other class, ND is a normal diet or the like
        words += [name for name in counts if name not in words and _MAYBE_NO_RESULT.fullmatch(folded(name))]
    if "-1" in plain and not plain.keys() <= {"-1", "1"} and len(plain) <= 20 and not schema.has_values:
        words += [plain["-1"]] if 2 * counts[plain["-1"]] > counts.total() else []
        notes.append('-1 counts as a label. If it means none, give "dataset.unlabelled=[-1]".')
    if words:
        raise ValueError(
            f"In {part.source}, {sum(map(counts.__getitem__, words)):,} of {counts.total():,} labels are "
            f"{listed(words)}. If that is a class, give dataset.unlabelled=[]. If it means no label: "
            f"{settle(unlabelled=[*(schema.unlabelled or []), *words])}"
        )


def _task_of(cells: list[str]) -> str:
    plain = {cell: cell.replace(",", ".").replace("−", "-") if is_number(cell) else cell for cell in set(cells)}
    # With grouped digits too, a number is read in earnest only once it is known to be a value.
    plain = {cell: re.sub(r"[. '\u00a0\u202f](?=\d{3}[. '\u00a0\u202f])", "", text) for cell, text in plain.items()}
    try:
        return infer_task([plain[cell] for cell in cells])
    except ValueError as error:
        raise ValueError(f"{error} {settle(task='regression')}") from None


def _infer_event(part: Part, name: str, schema: Schema, values: set[str]) -> None:
    """Words say it themselves. A flag marks the event, unless its column is named for the opposite."""

    def is_event(value: str) -> bool | None:
        code, _, word = folded(value).rpartition(":")
        if schema.event is not None or schema.censored is not None:
            is_listed = folded(value) in map(folded, schema.event or schema.censored or [])
            return is_listed == (schema.event is not None)
        if _EVENT.fullmatch(word := word.strip()) or (word not in _FLAGS and _CENSORED.fullmatch(word)):
            return bool(_EVENT.fullmatch(word))
        flag, is_reversed = _FLAGS.get(code or word), bool(_MARKS_CENSORED.search(folded(name)))
        is_unclear = not is_reversed and _USED_BOTH_WAYS.search(folded(name))
        return None if flag is None or is_unclear else flag != is_reversed

    if schema.event and set(map(folded, schema.event)).isdisjoint(map(folded, values)):
        raise ValueError(
            f"`event` is {listed(schema.event)}, and {name!r} of {part.source} has {listed(sorted(values))}."
        )
    meanings = {value: is_event(value) for value in sorted(values)}
    if None in meanings.values():
        raise ValueError(
            f"The column {name!r} of {part.source} has the values {listed(list(meanings))}, and nothing says "
            f"which is the event. The others will count as censored. {settle(event=[max(meanings)])}"
        )
    schema.event = schema.event or [value for value, is_so in meanings.items() if is_so] or None
    schema.censored = schema.censored or [value for value, is_so in meanings.items() if not is_so]
