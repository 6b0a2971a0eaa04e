"""Views as people pass them in Python (a list, a dict, one frame, an AnnData or a MuData) as one `MultiViewData`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mvrl.core.names import as_text, listed, match_names
from mvrl.data.annotated import Indexed, annotated_views, from_obs, is_annotated, main_view
from mvrl.data.graph import GraphView
from mvrl.data.joining import align
from mvrl.data.multiview import MultiViewData, own_names, unnamed_views
from mvrl.data.raw import RawView, is_frame, provenance_of, view_title
from mvrl.data.views import unmasked


@dataclass(frozen=True)
class Inputs:
    """The views on the same rows, their `ids` as given if they had any, and `y` and the like in the rows' order."""

    data: MultiViewData
    ids: np.ndarray | None
    others: dict[str, Any]


def gather(views: Any, **others: Any) -> Inputs:
    """Join views, and `others` that have an entry for each row, on the ids in their indexes or else by position.

    >>> gather({"genes": np.eye(3), "proteins": np.ones((3, 2))}).data
    MultiViewData(3 rows, 0 labelled, classification; views: genes (3 columns), proteins (2 columns))
    """
    if isinstance(views, MultiViewData):
        return _beside(views, others)
    names, parts = _separate(views)
    if not parts or any(part is None for part in parts):
        raise ValueError("A view is None or none was given. Mark single rows that lack a view with NaN.")
    return _joined(dict(zip(names or own_names(parts) or unnamed_views(len(parts)), parts)), views, others)


def gather_new(
    views: Any, given: Collection[str], derived: Collection[str] = (), only_fitted: bool = False, **others: Any
) -> Inputs:
    """The same for new rows, under the names of a model's views. A view may be None or, by name, left out.

    `given` are the model's raw views, and `derived` those that it makes of them, which may be passed ready-made.
    With `only_fitted`, or in a data set that has all that are given, views of other names are ignored.
    """
    if isinstance(views, MultiViewData):
        only_fitted = only_fitted or views.raw.keys() >= set(given)
        named = _as_fitted(list(views.raw), list(views.raw.values()), given, derived, only_fitted, may_be_renamed=True)
        return _beside(replace(views, raw=named), others)
    names, parts = _separate(views, given)
    named = _as_fitted(names or own_names(parts), parts, given, derived, only_fitted, may_be_renamed=not names)
    if not (present := {name: part for name, part in named.items() if part is not None}):
        raise ValueError("Every view is None. Give at least one.")
    return _joined(present, views, others)


def is_one_frame(views: Any) -> bool:
    """Whether the views are one frame with (view, feature) columns."""
    return is_frame(views) and views.size > 0 and all(isinstance(name, tuple) and len(name) == 2 for name in views)


def _separate(views: Any, fitted: Collection[str] = ()) -> tuple[list[str] | None, list[Any]]:
    if is_annotated(views):
        views = annotated_views(views, fitted)
    if is_one_frame(views):
        owners, features = zip(*views.columns)
        columns = {owner: [at for at, own in enumerate(owners) if own == owner] for owner in dict.fromkeys(owners)}
        views = {
            owner: views.iloc[:, own].set_axis([features[at] for at in own], axis=1) for owner, own in columns.items()
        }
    if isinstance(views, Mapping):
        return list(map(str, views)), list(views.values())
    if not isinstance(views, list | tuple):
        raise ValueError(
            "views must be a list with one matrix a view, a dict of views by name, an AnnData, a MuData, or one "
            f"frame whose columns are pairs of view and feature, not a {type(views).__name__}."
        )
    return None, list(views)


def _as_fitted(
    names: list[str] | None,
    parts: list[Any],
    given: Collection[str],
    derived: Collection[str],
    only_fitted: bool,
    may_be_renamed: bool,
) -> dict[str, Any]:
    """Each part under its fitted name: by name if both sides have names, and else by position."""
    fitted = [*given, *derived]
    if names:
        # A ready-made embedding that the model does not know is made again from its table, or is not needed.
        by_name = {name: part for name, part in zip(names, parts) if name in fitted or _made_of(part) not in names}
        found, parts = match_names(fitted, by_name), list(by_name.values())
        if len(found) == len(by_name) or (found and only_fitted):
            return {name: by_name[own] for name, own in found.items()}
        if list(given) != unnamed_views(len(given)) and (not may_be_renamed or any(map(by_name.__contains__, fitted))):
            raise ValueError(f"The model's views are {listed(list(given), 20)}, and these are {listed(names, 20)}.")
    if len(parts) not in (len(given), len(fitted)):
        raise ValueError(f"The model was fitted on {len(given)} views, not {len(parts)}. Pass None for a missing one.")
    return dict(zip(fitted, parts))


def _made_of(part: Any) -> str | None:
    source = provenance_of(part.values if isinstance(part, RawView) else part)
    return source and source.encoder.beside


def _joined(parts: dict[str, Any], given: Any, others: dict[str, Any]) -> Inputs:
    titles = {name: view_title(name, first=True) for name in parts}
    indexed = {name: _indexed(part, titles[name]) for name, part in parts.items()}
    raw = {name: view for name, (view, _) in indexed.items()}
    others = {role: unmasked(from_obs(given, role, part)) for role, part in others.items()}
    index, places, others = align({titles[name]: (len(view), ids) for name, (view, ids) in indexed.items()}, others)
    if places:
        raw = {name: view.spread(places[titles[name]], len(index)) for name, view in raw.items()}
    if len(set(lengths := list(map(len, raw.values())))) > 1:
        raise ValueError(f"The views have unequal numbers of rows ({lengths}). Give each one row per example.")
    schema = next((part.source.schema for part in parts.values() if provenance_of(part) is not None), None)
    if index is None:  # rows go by the first frame's own numbers
        numbers = next((part.index for part in parts.values() if is_frame(part)), range(lengths[0]))
        return Inputs(MultiViewData(raw, ids=list(map(str, numbers)), schema=schema), None, others)
    ids = np.array(index if index.dtype.kind in "iu" else list(map(str, index)))
    return Inputs(MultiViewData(raw, ids=list(map(as_text, index)), schema=schema), ids, others)


def _indexed(part: Any, title: str) -> Indexed:
    if isinstance(part, Indexed):
        return part
    if is_annotated(part):
        return main_view(part, title)
    if isinstance(part, GraphView) and part.row_ids:
        return Indexed(part, _id_index(part.row_ids))
    return Indexed(RawView.of(part, name=title), part.index if hasattr(part, "iloc") else None)


def _id_index(ids: list[str]) -> Any:
    import pandas as pd

    return pd.Index(ids, name="id")


def _beside(data: MultiViewData, others: dict[str, Any]) -> Inputs:
    """A series is joined to the data's ids, as it would be to a frame's. Those ids are text."""
    if indexed := {name: part for name, part in others.items() if hasattr(part, "iloc")}:
        as_ids = {name: part.rename(index=as_text) for name, part in indexed.items() if part.index.name is not None}
        others = align({"The data": (len(data), _id_index(data.ids))}, others | as_ids)[2]
    return Inputs(data, np.array(data.ids), {role: unmasked(part) for role, part in others.items()})
