"""The id join of files and data frames, and the rules by which a frame's index counts as ids."""

import warnings
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, pairwise
from typing import Any, TypeVar

import numpy as np

from mvrl.core.checks import InputWarning
from mvrl.core.names import listed, natural_order

Id = TypeVar("Id", bound=Hashable)


def join_ids(parts: Sequence[Sequence[Id]], sort: bool = False) -> tuple[list[Id], list[np.ndarray]]:
    """All ids once, and for each part the places of its rows among them.

    Ids come as they first appear, or with `sort` in natural order, so that the order of a file's rows changes nothing.

    >>> join_ids([["p10", "p2"], ["p1", "p2"]], sort=True)
    (['p1', 'p2', 'p10'], [array([2, 1]), array([0, 1])])
    """
    ids = list(dict.fromkeys(chain.from_iterable(parts)))
    if sort:
        ids.sort(key=lambda name: natural_order(str(name)))
    place = {name: at for at, name in enumerate(ids)}
    return ids, [np.array([place[name] for name in part], np.int64) for part in parts]


def places_of(wanted: Iterable[Id], among: Iterable[Id]) -> np.ndarray:
    """The place of each wanted name among distinct ones, or -1."""
    place = {name: at for at, name in enumerate(among)}
    return np.array([place.get(name, -1) for name in wanted], np.int64)


def align(
    views: dict[str, tuple[int, Any]], others: dict[str, Any]
) -> tuple[Any, dict[str, np.ndarray], dict[str, Any]]:
    """The ids of all rows or None, the places among them of each view that must move, and `others` in their order.

    `views` has each view's length, and its index or None. Rows follow the first view that has ids, then come the ids
    that it lacks. Parts without ids follow that view.
    """
    given = {name: index for name, (_, index) in views.items() if index is not None}
    indexes = _id_indexes(given | {name: part.index for name, part in others.items() if hasattr(part, "iloc")})
    leading = [index for name, index in indexes.items() if name in views]
    if not leading:
        return None, {}, others
    import pandas as pd

    first = leading[0]
    if all(index.equals(first) for index in indexes.values()):
        return first, {}, others
    indexes = _joinable(indexes, len(first))

    def index_of(name: str, length: int) -> Any:
        if name not in indexes and length != len(first):
            raise ValueError(
                f"{name} has {length:,} rows and no ids, and the first frame has {len(first):,} rows. "
                "Give it an index of the same ids."
            )
        return indexes.get(name, first)

    joined, places = join_ids([index_of(name, length).tolist() for name, (length, _) in views.items()])
    ids = pd.Index(joined, name=first.name)
    ordered = {
        name: part if part is None else _reordered(name, part, index_of(name, len(part)), ids)
        for name, part in others.items()
    }
    return ids, dict(zip(views, places)), ordered


def _id_indexes(indexes: dict[str, Any]) -> dict[str, Any]:
    """An unnamed index of whole numbers is what sorting or filtering leaves behind, and says nothing."""
    counting = {name: index for name, index in indexes.items() if index.name is None and index.dtype.kind in "iu"}
    for (earlier, other), (name, index) in pairwise(counting.items()):
        if not index.equals(other) and index.sort_values().equals(other.sort_values()):
            _warn(
                f"{name} has the row numbers of {earlier} in another order, and rows are matched by position. "
                "To match them by number, name the indexes: frame.rename_axis('id')."
            )
    return {name: index for name, index in indexes.items() if name not in counting}


def _joinable(indexes: dict[str, Any], n_rows: int) -> dict[str, Any]:
    """The first index, and those that share an id with another."""
    joinable = {}
    for position, (name, index) in enumerate(indexes.items()):
        if position and not any(index.isin(other).any() for key, other in indexes.items() if key != name):
            first_name, first = next(iter(indexes.items()))
            problem = f"{name} shares no id with {first_name}: it has {_some(index)}, against {_some(first)}."
            if len(index) != n_rows:
                raise ValueError(f"{problem} Ids must be typed alike.")
            _warn(f"{problem} Its rows are matched by position.")
        else:
            joinable[name] = index
    for name, index in joinable.items():
        if index.has_duplicates:
            raise ValueError(
                f"{name} repeats the id {_some(index[index.duplicated()][:1])}, so rows cannot be joined on their "
                "index. Keep one row an id, or call reset_index(drop=True) on all to match by position."
            )
    return joinable


def _reordered(name: str, part: Any, index: Any, ids: Any) -> Any:
    import pandas as pd

    if not hasattr(part, "iloc"):
        part = np.asarray(part)
        part = pd.Series(part) if part.ndim == 1 and not part.dtype.names else pd.DataFrame(part)
    part = part.set_axis(index)
    if name == "y" and len(strays := index[~index.isin(ids)]):
        _warn(f"Left out the labels of {len(strays):,} ids that no view has: {_some(strays)}.")
    if name == "validation":
        return part.reindex(ids, fill_value=False)
    return (part.astype(object) if name != "covariates" and not ids.isin(index).all() else part).reindex(ids)


def _some(index: Any) -> str:
    return listed(list(map(str, index[:3])))


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=6)
