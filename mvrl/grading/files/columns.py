"""Finding the columns of a teacher's table by their names, and among them those that tell who answered."""

from pathlib import Path

import numpy as np
import pandas as pd
import regex

from mvrl.core.names import folded, listed
from mvrl.io.formats.numerals import is_number
from mvrl.io.spreadsheet import as_typed
from mvrl.io.tables import read_table

_OPENING = r"(what is |what's |enter )?(your )?(student'?s?'? )?"
# From the best label for a student to the worst.
_KINDS = {
    "name": "students?|pupils?|(full ?)?names?|name of (the )?(student|pupil)",
    "first": "(first|given) ?name|forename",
    "last": "(last|family) ?name|surname",
    "email": "e-?mail( address)?",
    "account": "user ?name|login|(sis|user) id|id number|student ?(id|number|no)",
    "id": "id",
    "group": "section|class|attempt",
}
_EMAIL = r"[^@\s]+@[^@\s]+\.\w+"


def read_cells(path: str | Path, sheet: str | None = None) -> pd.DataFrame:
    """A table's cells as they were typed, also where this command wrote them."""
    table = read_table(path, sheet)
    cells = table.map(as_typed).rename(columns=as_typed)
    cells.attrs = table.attrs
    return cells


def named(table: pd.DataFrame, *names: str) -> list[str]:
    """The columns with one of these names, in any letter case, singular or plural, in the order of the names.

    >>> named(pd.DataFrame(columns=["Student", "ANSWERS"]), "answer")
    ['ANSWERS']
    """
    stems = [folded(name).removesuffix("s") for name in names]
    return [column for stem in stems for column in table.columns if folded(column).removesuffix("s") == stem]


def find_column(table: pd.DataFrame, role: str, name: str, advice: str = "") -> str:
    """The one column that is called `name`, or a ValueError that says how to name the one for this `role`."""
    matches = named(table, name)
    if len(matches) == 1 or name in matches:
        return matches[0] if len(matches) == 1 else name
    raise ValueError(
        f"{table.attrs['source']} has {'more than one' if matches else 'no'} column {name!r}. Its columns are "
        f"{listed(list(table.columns), most=20)}. Name the right one with columns.{role}=NAME.{advice}"
    )


def is_sum(cells: pd.Series) -> pd.Series:
    """Which cells label a row that sums up those above it."""
    return cells.str.fullmatch(r"(?i)\s*((grand )?totals?|(overall |class )?average):?\s*")


def without_sums(table: pd.DataFrame) -> pd.DataFrame:
    """The table without a last row that has nothing but a label such as "Total" and numbers."""
    filled = table.iloc[-1][table.iloc[-1].str.strip() != ""]
    is_only_label = is_sum(table[filled.index[0]]).tolist() == [False] * (len(table) - 1) + [True]
    return table.iloc[:-1].copy() if is_only_label and len(table) > 1 and all(map(is_number, filled[1:])) else table


def identifying_columns(table: pd.DataFrame) -> dict[str, str]:
    """The columns that tell who a row's student is, each with its kind: a name, an address, an id or a group.

    >>> identifying_columns(pd.DataFrame({"Timestamp": ["9:00"], "Your name": ["Ann"], "Courriel": ["a@b.fr"]}))
    {'Your name': 'name', 'Courriel': 'email'}
    """
    return {column: kind for column in table.columns if (kind := _kind(table[column]))}


def name_students(identifying: pd.DataFrame, chosen: str | None) -> pd.DataFrame:
    """An export's identifying columns, after a `student` column that differs in every row."""
    kinds = identifying_columns(identifying)
    of_kind = {kind: [identifying[column].str.strip() for column in kinds if kinds[column] == kind] for kind in _KINDS}
    full_names = [(first + " " + last).str.strip() for first, last in zip(of_kind["first"], of_kind["last"])]
    labels = [*of_kind["name"], *full_names, *(each for kind in list(_KINDS)[1:-1] for each in of_kind[kind])]
    telling = [label for label in labels if label[label != ""].nunique() > len(label) / 2]
    names = identifying[chosen].str.strip() if chosen else next(iter(telling), pd.Series("", identifying.index))

    rows = "row " + identifying.index.to_series().astype(str)
    students = names.mask(names.duplicated(keep=False), names + " (" + rows + ")").mask(names == "", rows)
    repeats = [column for column in kinds if column != chosen and identifying[column].str.strip().equals(names)]
    kept = identifying.drop(columns=repeats).rename(columns={"student": "student (original)"})
    return pd.concat([students.rename("student"), kept], axis=1)


def find_students(others: pd.DataFrame, questions: pd.Series, chosen: str | None) -> pd.DataFrame:
    """The columns, among `others`, that name each answer's student. A student typed once holds for the rows below."""
    if chosen:
        columns = [column for column in others.columns if column in (chosen, "student")]
    else:
        kinds = identifying_columns(others)
        columns = [name for name, kind in kinds.items() if kind != "id" or _is_students(others[name], questions)]
        if not any(kinds[name] != "group" and others[name].str.strip().any() for name in columns):
            columns = []
    students = others[columns].map(str.strip)
    is_named = (students != "").any(axis=1).to_numpy()
    latest_named = np.maximum.accumulate(np.where(is_named, np.arange(len(students)), 0))
    return students.iloc[latest_named].set_axis(students.index)


def _kind(column: pd.Series) -> str | None:
    name = folded(str(column.name)).replace("_", " ").rstrip("?:.* ")
    for kind, names in _KINDS.items():
        if regex.fullmatch(f"{_OPENING}({names})", name):
            return kind
    return "email" if column.str.fullmatch(_EMAIL).mean() > 0.5 else None


def _is_students(ids: pd.Series, questions: pd.Series) -> bool:
    """A bare `id` may as well count the questions or the answers."""
    is_once_a_question = len(set(zip(ids, questions))) == len(ids)
    return is_once_a_question and (not ids.is_unique or len(set(questions)) == 1)
