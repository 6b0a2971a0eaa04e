"""A view as its owner gave it: a table or a matrix, and what its columns are. Only frames make pandas load."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse as sp

from mvrl.core.checks import check_choice
from mvrl.core.matrices import Matrix, dense
from mvrl.core.names import as_text, listed, name_columns
from mvrl.data.kinds import FEATURE_KINDS, KINDS, ROWS_SEEN, are_raw_counts, infer_kind
from mvrl.data.views import as_matrix, blank_rows, present_rows, refuse_times, spread_rows

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class RawView:
    """One view before encoding. Build it with `of`, which settles the kinds of columns once, for every slice.

    Examples
    --------
    >>> import pandas as pd
    >>> RawView.of(pd.DataFrame({"age": [50, 60, 70], "site": ["North", "south", "north"]})).kinds
    {'site': 'category'}
    """

    values: Any  # an array or a sparse matrix; a frame only if some column holds no numbers
    columns: list[str]  # "column 1" and so on, if they had no names
    kinds: Mapping[str, str] = field(default_factory=dict)  # one of `KINDS` for each column that is no numeric feature
    counts: bool = False  # raw counts of sequencing, which a model scales by each row's total

    @classmethod
    def of(
        cls,
        values: Any,
        columns: Sequence[str] | None = None,
        kinds: Mapping[str, str] | None = None,
        counts: bool | None = None,
        name: str = "A view",
    ) -> "RawView":
        """Check a frame, a series or a matrix, and infer what is not given. `name` is for messages."""
        if isinstance(values, RawView):
            return values
        if source := provenance_of(values):  # a matrix of `MultiViewData.views`
            return source.as_raw(values)
        kinds = dict(kinds or {})
        for kind in kinds.values():
            check_choice("A column's kind", kind, KINDS)
        if hasattr(values, "to_frame") and isinstance(values.name, str):
            values = values.to_frame()
        if is_frame(values) and values.size:
            if counts is None and values.columns.dtype.kind in "iuf":  # numbers may as well stand for words
                counts = False
            values = _with_names(values)
            columns, kinds = list(values.columns), _kinds_of(values, kinds)
            if not kinds and all(dtype.kind in "biufc" for dtype in set(values.dtypes)):
                values = as_matrix(_as_numbers(values), name)
        else:
            values = as_matrix(values, name)
            columns = numbered_columns(values.shape[1]) if columns is None else list(columns)
            if len(columns) != values.shape[1]:
                raise ValueError(f"{name} has {values.shape[1]:,} columns and {len(columns):,} names for them.")
        view = cls(values, columns, kinds)
        return view._with(counts=view._look_like_counts() if counts is None else counts)

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def __repr__(self) -> str:
        return f"RawView({len(self):,} rows, columns {listed(self.columns, 4)})"

    @property
    def has_names(self) -> bool:
        """If not, the columns count by position."""
        return are_names(self.columns)

    @property
    def numeric(self) -> list[str]:
        """The columns that are numeric features."""
        return [column for column in self.columns if column not in self.kinds] if self.kinds else self.columns

    @property
    def textual(self) -> list[str]:
        """The columns that give features from categories, words or pictures."""
        return [column for column in self.columns if self.kinds.get(column) in FEATURE_KINDS] if self.kinds else []

    @cached_property
    def present(self) -> np.ndarray:
        """Marks the rows that have this view."""
        filled = [np.array(list(map(bool, self.cells(column)))) for column in self.textual]
        if self.numeric:
            filled.append(present_rows(self.numbers(self.numeric)))
        return np.any([np.zeros(len(self), bool), *filled], axis=0)

    def numbers(self, columns: list[str]) -> Matrix:
        """These columns as a matrix."""
        if is_frame(self.values):
            return _as_numbers(self.values[columns])
        if columns == self.columns:
            return as_matrix(self.values, "A view")
        place = {column: at for at, column in enumerate(self.columns)}
        chosen = self.values[:, [place[column] for column in columns]]
        return blank_rows(chosen, ~present_rows(self.values)) if sp.issparse(chosen) and columns else dense(chosen)

    def cells(self, column: str) -> list[str]:
        """A column's cells as their owner would type them, and "" where empty."""
        if is_frame(self.values):
            return cells_of(self.values[column])
        return list(map(as_text, dense(self.numbers([column])).ravel().tolist()))

    def take(self, rows: np.ndarray | slice) -> Self:
        return self._with(values=self.values.iloc[rows] if is_frame(self.values) else self.values[rows])

    def drop(self, columns: Collection[str]) -> Self:
        """The view without features from these columns. They keep their places, for files that have no header."""
        if unknown := sorted(set(columns).difference(self.columns)):
            raise ValueError(f"The view has no column {listed(unknown)}.")
        if (source := provenance_of(self.values)) and source.encoder.texts:  # it must keep its encoder
            return self._zeroed(columns)
        return self._with(kinds={**self.kinds, **dict.fromkeys(columns, "unused")})

    def renamed(self, columns: list[str]) -> Self:
        values = self.values.set_axis(columns, axis=1) if is_frame(self.values) else self.values
        kinds = {new: self.kinds[old] for old, new in zip(self.columns, columns, strict=True) if old in self.kinds}
        return self._with(values=values, columns=columns, kinds=kinds)

    def spread(self, places: np.ndarray, n_rows: int) -> Self:
        """Put the rows in these places among `n_rows`. The others lack the view."""
        if is_frame(self.values):
            return self._with(values=self.values.set_axis(places).reindex(range(n_rows)))
        return self.with_values(spread_rows(self.values, places, n_rows))

    def with_values(self, matrix: Matrix) -> Self:
        """The same columns with other numbers in them."""
        source = provenance_of(self.values)
        return self._with(values=source.attach(matrix) if source and matrix is not self.values else matrix)

    def _zeroed(self, columns: Collection[str]) -> Self:
        kept = sp.diags_array(~np.isin(self.columns, list(columns)), dtype=self.values.dtype)
        return self.with_values(blank_rows(sp.csr_array(self.values) @ kept, ~self.present))

    def _with(self, **changes: Any) -> Self:
        changed = copy(self)
        changed.__dict__.update(changes)
        changed.__dict__.pop("present", None)
        return changed

    def _look_like_counts(self) -> bool:
        """A matrix without names may as well count words, which are scaled otherwise."""
        if not self.has_names or not self.numeric or {*self.kinds.values()} & {"category", "code", "text"}:
            return False
        return are_raw_counts(self.take(slice(None, None, 1 + len(self) // ROWS_SEEN)).numbers(self.numeric))


def numbered_columns(width: int) -> list[str]:
    return list(_numbered(width))


@lru_cache(maxsize=16)
def _numbered(width: int) -> tuple[str, ...]:
    return tuple(f"column {position + 1}" for position in range(width))


def view_title(name: str, first: bool = False) -> str:
    """How a message calls a view, perhaps as its `first` words."""
    title = name if name.startswith("view ") else f"the view {name!r}"
    return title[0].upper() + title[1:] if first else title


def are_names(columns: Sequence[str]) -> bool:
    return columns[0] != "column 1"


def provenance_of(values: Any) -> Any:
    """What a matrix of `MultiViewData.views` knows of its origin, or None. In pandas, `source` could be a column."""
    return None if hasattr(values, "iloc") else getattr(values, "source", None)


def is_frame(value: Any) -> bool:
    return hasattr(value, "iloc") and hasattr(value, "columns")


def cells_of(column: "pd.Series") -> list[str]:
    return [as_text(cell).strip() for cell in column.astype(object).where(column.notna(), None)]


def _with_names(table: "pd.DataFrame") -> "pd.DataFrame":
    """Headings become distinct names, as in a file. Running numbers name nothing, so such columns count by position."""
    headings = table.columns
    if headings.is_unique and all(isinstance(name, str) for name in headings):
        return table
    if headings.dtype.kind in "iu" and (np.diff(headings) == 1).all():
        return table.set_axis(numbered_columns(len(headings)), axis=1)
    return table.set_axis(name_columns(map(as_text, headings)), axis=1)


def _kinds_of(table: "pd.DataFrame", given: dict[str, str]) -> dict[str, str]:
    kinds = {}
    for name, dtype in zip(table.columns, table.dtypes):
        if name in given:
            kinds[name] = given[name]
        elif dtype.kind == "m":  # unlike a date, it is meant as a feature
            refuse_times(table[name], f"The column {name!r}")
        elif dtype.kind not in "biufc" and not _converts(table[name]):
            kinds[name] = infer_kind(name, cells_of(table[name]), declared=dtype == "category")
    return kinds


def _as_numbers(table: "pd.DataFrame") -> Matrix:
    """Sparse if all the columns are."""
    if table.shape[1] and hasattr(table, "sparse"):
        return sp.csr_array(table.sparse.to_coo())
    if table.shape[1] and all(isinstance(dtype, np.dtype) and dtype.kind in "fc" for dtype in set(table.dtypes)):
        return table.to_numpy()
    for name, column in table.select_dtypes(["datetime", "datetimetz", "timedelta"]).items():
        refuse_times(column, f"The column {name!r}")
    try:
        return table.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        name = next(name for name in table.columns if not _converts(table[name].astype(object)))
        raise ValueError(f"The column {name!r} held numbers in fitting, and now holds text.") from None


def _converts(column: "pd.Series") -> bool:
    """Whether a column of objects or strings holds numbers only."""
    if column.dtype.kind != "O" or column.dtype == "category":
        return False
    from pandas import to_numeric

    return bool(to_numeric(column.dropna().astype(object), errors="coerce").notna().all())
