"""A data set: raw, named views of the same examples, and labels for some of them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mvrl.core.cache import fingerprint
from mvrl.core.matrices import Matrix
from mvrl.core.names import counted, listed
from mvrl.data.graph import GraphView
from mvrl.data.labels import UNLABELLED, group_numbers, is_known
from mvrl.data.raw import RawView, provenance_of
from mvrl.data.views import presence

if TYPE_CHECKING:
    import pandas as pd

    from mvrl.preprocessing.encoders import ViewEncoder

_BY_ROW = ("y", "ids", "groups", "covariates", "row_order")


class _ReadOnly(Mapping[str, RawView]):
    """A mapping that cannot be changed. Unlike `MappingProxyType`, it can be copied and sent to a worker."""

    def __init__(self, views: dict[str, RawView]) -> None:
        self._views = views

    def __getitem__(self, name: str) -> RawView:
        return self._views[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._views)

    def __len__(self) -> int:
        return len(self._views)

    def __repr__(self) -> str:
        return repr(self._views)


@dataclass(frozen=True, init=False, eq=False, repr=False)
class MultiViewData:
    """Views of the same examples, with labels for some. `read_data` and `load_dataset` return one.

    It is immutable: its methods and `dataclasses.replace` give changed copies, which share the views' memory.
    Estimators and `run_study` take it as it is.

    Parameters
    ----------
    views : dict or list
        A data frame, an array, a sparse matrix or a `GraphView` for each view, all on the same rows. A row of NaN
        lacks the view.
    view_names : list of str, optional
        For views in a list.
    y : ndarray, optional
        For classes, the number in `classes`, or -1. For regression, numbers, and for survival rows of (time, event),
        with NaN where they are unknown.
    classes : list of str
        Empty in the other tasks.
    ids : list of str, optional
        By default the row numbers.
    task : {"classification", "regression", "survival"}
    groups : ndarray, optional
        Each row's group, or "" for a row that stands alone.
    covariates : DataFrame, optional
        Columns on the same rows that are never features, such as a batch. A study checks them as shortcuts.
    row_order : ndarray, optional
        Each row's place in the files, before the rows were sorted by id.
    class_values : ndarray, optional
        What a model is to predict for each of `classes`, where labels were not given as text.
    notes : list of str
        The reader's remarks.
    empty_ids : list of str
        Examples that had no view at all, and so have no row.
    schema : dict, optional
        How the files were read, in plain values. A model keeps it, to read new files by.
    full_schema : object, optional
        The same with all that it says of these very files. No model keeps it.
    pretrained : dict
        The pretrained model for "text" and for "image", or "none", where not the default.

    Attributes
    ----------
    raw : dict
        Each view by name as it was given, with the kinds of its columns.

    Examples
    --------
    >>> data = MultiViewData([np.eye(3), np.ones((3, 2))], ["a", "b"], np.array([0, 1, -1]), ["no", "yes"], list("xyz"))
    >>> data
    MultiViewData(3 rows, 2 labelled, classification; views: a (3 columns), b (2 columns))
    >>> data.take([2, 0]).ids
    ['z', 'x']
    """

    raw: Mapping[str, RawView]
    y: np.ndarray
    classes: list[str]
    ids: list[str]
    task: str = "classification"
    groups: np.ndarray | None = None
    covariates: "pd.DataFrame | None" = None
    row_order: np.ndarray | None = None
    class_values: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    empty_ids: list[str] = field(default_factory=list)
    schema: Any = None
    full_schema: Any = None
    pretrained: Mapping[str, str | None] = field(default_factory=dict)

    def __init__(
        self,
        views: Mapping[str, Any] | Sequence[Any] | None = None,
        view_names: Sequence[str] | None = None,
        y: Any = None,
        classes: Sequence[str] = (),
        ids: Sequence[str] | None = None,
        **others: Any,
    ) -> None:
        if unknown := sorted(others.keys() - {each.name for each in fields(self)}):
            raise TypeError(f"MultiViewData has no field {listed(unknown)}.")
        earlier = others.pop("raw", {})  # `dataclasses.replace` passes it
        raw = _raw_views(earlier if views is None else views, view_names, earlier)
        if ids is None:
            ids = list(map(str, range(len(next(iter(raw.values()), ())))))
        y = np.full(len(ids), UNLABELLED) if y is None else np.asarray(y)
        state = {"pretrained": {}, **others, "raw": _ReadOnly(raw), "y": y, "classes": list(classes), "ids": list(ids)}
        vars(self).update(state, **{name: list(others.get(name, ())) for name in ("notes", "empty_ids")})
        for name, part in [*raw.items(), *((name, getattr(self, name)) for name in _BY_ROW)]:
            if part is not None and len(part) != len(ids):
                raise ValueError(f"The data has {len(ids):,} rows, and {name!r} has {len(part):,}. They must be equal.")

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        views = [f"{name} ({counted(len(view.columns), 'column')})" for name, view in self.raw.items()]
        shown = ", ".join(views[:8] + ["..."] * (len(views) > 8))
        return (
            f"MultiViewData({counted(len(self), 'row')}, {self.labelled.sum():,} labelled, {self.task}; views: {shown})"
        )

    @property
    def labelled(self) -> np.ndarray:
        """Marks the rows that have a label."""
        return is_known(self.y)

    @property
    def class_labels(self) -> np.ndarray:
        """What a model that is fitted on the data predicts for each of `classes`."""
        return np.array(self.classes) if self.class_values is None else self.class_values

    @property
    def views(self) -> list[Matrix]:
        """A new list of the encoded, unscaled matrices: `views[v][i]` describes example `ids[i]`.

        Each matrix knows its columns, and so do slices of its rows. A model that is fitted on them scales raw counts as
        such, and reads new files.
        """
        return list(self._views)

    @property
    def encoders(self) -> "list[ViewEncoder]":
        """How each of `views` is made of the raw columns."""
        return [each.encoder for each in _preprocessing().encode_views(self)[0]]

    @property
    def view_names(self) -> list[str]:
        """A name for each of `views`: those of `raw`, then those that pretrained models make."""
        return [encoder.name for encoder in self.encoders]

    @property
    def feature_names(self) -> list[list[str]]:
        """A name for each column of each of `views`."""
        return [encoder.features for encoder in self.encoders]

    @property
    def encoding_notes(self) -> list[str]:
        """What was left out in making `views`."""
        return _preprocessing().encode_views(self)[1]

    def take(self, rows: Any) -> Self:
        """The rows with these numbers, or under this mask or slice."""
        rows = np.arange(len(self))[rows]
        taken = {name: _take(part, rows) for name in _BY_ROW if (part := getattr(self, name)) is not None}
        return replace(self, raw={name: view.take(rows) for name, view in self.raw.items()}, **taken)

    def select(self, names: Iterable[str]) -> Self:
        """Only the raw views of these names."""
        names = list(names)
        if unknown := [name for name in names if name not in self.raw]:
            raise ValueError(f"The data has no view {listed(unknown)}. It has {listed(list(self.raw), 20)}.")
        return replace(self, raw={name: self.raw[name] for name in names})

    def drop(self, view: str, columns: Collection[str]) -> Self:
        """Without features from these columns of a raw view, and without the view if it has no others."""
        rest = self.select([view]).raw[view].drop(columns)
        changed = replace(self, raw={**self.raw, view: rest})
        return changed if rest.numeric or rest.textual else changed.select(name for name in self.raw if name != view)

    def with_labels(self, y: np.ndarray) -> Self:
        """The same rows with another `y` of the same classes, such as one with labels hidden."""
        return replace(self, y=y)

    def with_notes(self, *notes: str) -> Self:
        return replace(self, notes=list(dict.fromkeys([*self.notes, *notes])))

    def without_empty_rows(self) -> Self:
        """Less the examples that have no view at all, which nothing can be learned from or said about."""
        if any("picture" in view.kinds.values() for view in self.raw.values()):  # a picture may be unreadable
            kept = np.asarray(presence(self.views).any(axis=1))
        else:
            kept = np.any([view.present for view in self.raw.values()], axis=0)
        if not kept.any():
            raise ValueError("Every row of every view is empty.")
        if kept.all():
            return self
        empty = [name for name, keep in zip(self.ids, kept) if not keep]
        note = f"Left out {counted(len(empty), 'row')} with no view: {listed(empty)}."
        return replace(self.take(kept), empty_ids=[*self.empty_ids, *empty]).with_notes(note)

    def without_unused_classes(self) -> Self:
        """With only the classes that some row has, numbered anew."""
        if not self.classes:
            return self
        used = np.unique(self.y[self.labelled])
        y = np.where(self.labelled, np.searchsorted(used, self.y), self.y)
        values = None if self.class_values is None else self.class_values[used]
        return replace(self, y=y, classes=[self.classes[code] for code in used], class_values=values)

    def content_id(self) -> str:
        """A hash of all that a trial's result depends on. That includes how each view will be preprocessed."""
        raw_counts = [v for v, encoder in enumerate(self.encoders) if encoder.raw_counts]
        groups = [] if self.groups is None else [group_numbers(self.groups, len(self))]
        graphs = [(v, view.own) for v, view in enumerate(self.raw.values()) if isinstance(view, GraphView)]
        steps = _preprocessing().special_steps(self)
        return fingerprint([self.views, self.y, *raw_counts, *groups, *graphs, *steps])[:20]

    @cached_property
    def _views(self) -> list[Matrix]:
        return _preprocessing().marked_views(self)


def unnamed_views(count: int) -> list[str]:
    return [f"view {position + 1}" for position in range(count)]


def own_names(views: Sequence[Any]) -> list[str] | None:
    """The names of matrices that all come from some `MultiViewData.views`."""
    names = [source.encoder.name for view in views if (source := provenance_of(view))]
    return names if len(set(names)) == len(views) else None


def _raw_views(views: Any, names: Sequence[str] | None, earlier: Mapping[str, RawView]) -> dict[str, RawView]:
    if names and isinstance(views, Mapping):
        views = list(views.values())
    if not isinstance(views, Mapping):
        inherited = list(earlier) if len(earlier) == len(views) else unnamed_views(len(views))
        names = names or own_names(views) or inherited
        if len(set(names)) != len(views):
            raise ValueError(f"{counted(len(views), 'view')} need as many different names, not {listed(names, 20)}.")
        views = dict(zip(names, views))
    return {str(name): RawView.of(view, name=f"The view {name!r}") for name, view in views.items()}


def _take(part: Any, rows: np.ndarray) -> Any:
    if isinstance(part, list):
        return [part[row] for row in rows]
    return part.iloc[rows] if hasattr(part, "iloc") else part[rows]


def _preprocessing() -> ModuleType:
    """The layer above this one, which derives the encoded form of the data as a model would."""
    from mvrl.preprocessing import preprocessor

    return preprocessor
