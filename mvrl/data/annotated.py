"""AnnData and MuData objects as views. Their files follow the same rules. Neither library is imported."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from mvrl.core.names import as_text, listed, name_columns
from mvrl.data.graph import GraphView
from mvrl.data.raw import RawView, is_frame

# What analyses store beside the measurements, and so is no view unless it is named.
DERIVED = {
    "layers": re.compile(""),
    "obsm": re.compile(r"^X_|^_|pca|umap|tsne|lsi|diffmap|harmony|scvi|latent|embed|spatial|mvrl", re.IGNORECASE),
    "obsp": re.compile(r"connectivities|distances", re.IGNORECASE),
}


class Indexed(NamedTuple):
    """A view with the ids of its rows."""

    view: RawView
    ids: Any


def is_annotated(value: Any) -> bool:
    return hasattr(value, "obs_names") and hasattr(value, "obsm")


def annotated_views(adata: Any, fitted: Collection[str] = ()) -> dict[str, Indexed]:
    """Each modality of a MuData. Or an AnnData's X, cut by feature type, and its measured entries of obsm and obsp.

    Given the names of a model's `fitted` views, these and no others, derived ones too.
    """
    if hasattr(adata, "mod"):
        views = {name: _on_rows(main_view(part, name), adata.obs_names) for name, part in adata.mod.items()}
        views |= {
            f"{name}/{key}": _on_rows(view, adata.obs_names)
            for name, part in adata.mod.items()
            for key, view in _entries(part, [each.removeprefix(f"{name}/") for each in fitted], measured=False).items()
        }
        return {name: view for name, view in views.items() if name in fitted} or views
    whole, entries = main_view(adata, "X"), _entries(adata, fitted, measured=not fitted)
    types = feature_types(adata.var)
    parts = {kind: [whole.view.columns[at] for at in places] for kind, places in types.items()}
    views = {kind: Indexed(RawView.of(whole.view.numbers(own), own), whole.ids) for kind, own in parts.items()}
    if not fitted:
        return (views or {"X": whole}) | entries
    views = {name: view for name, view in views.items() if name in fitted}
    unmatched = [name for name in fitted if name not in entries]  # in a file, X goes by the file's name
    return (views or dict.fromkeys(unmatched[:1], whole)) | entries


def main_view(adata: Any, name: str) -> Indexed:
    """X, or without one the layer of counts, or else the first layer."""
    layers = [adata.layers[key] for key in sorted(adata.layers, key=lambda key: key != "counts")]
    if (matrix := next((each for each in [adata.X, *layers] if each is not None), None)) is None:
        raise ValueError(f"The AnnData {name!r} has neither X nor a layer.")
    return _indexed(adata, matrix, adata.var_names, name)


def feature_types(var: Any) -> dict[str, np.ndarray]:
    """The features of each type, such as Gene Expression and Antibody Capture, if there are several."""
    kinds = np.array([as_text(kind).strip() for kind in var.get("feature_types", var.get("feature_type", []))])
    types = {str(kind): np.flatnonzero(kinds == kind) for kind in dict.fromkeys(kinds)}
    return types if len(types) > 1 else {}


def from_obs(views: Any, role: str, given: Any) -> Any:
    """The columns of obs that `given` names, as in y="cell_type" or y=["time", "event"]. Anything else is itself."""
    parts = views.values() if isinstance(views, Mapping) else views if isinstance(views, list | tuple) else [views]
    owners = [each for part in parts if is_annotated(part) for each in (part, *getattr(part, "mod", {}).values())]
    is_by_row = isinstance(given, list | tuple) and any(len(given) == owner.n_obs for owner in owners)
    if not owners or is_by_row or not isinstance(given, str | list | tuple):
        return given
    names = [given] if isinstance(given, str) else list(given)
    if not (tables := [owner.obs[names] for owner in owners if set(map(str, names)) <= set(owner.obs)]):
        available = listed(list(dict.fromkeys(column for owner in owners for column in owner.obs)), 20)
        raise ValueError(f"{role} names {listed(list(map(str, names)))}, and obs has {available}.")
    table = tables[0]
    for other in tables[1:]:
        table = table if other.index.isin(table.index).all() else table.combine_first(other)
    return table[given] if isinstance(given, str) else table


def _entries(adata: Any, wanted: Collection[str], measured: bool) -> dict[str, Indexed]:
    entries = {}
    for part, derived in DERIVED.items():
        for key, values in getattr(adata, part).items():
            if key not in wanted and (not measured or derived.search(key) or not _is_numeric(values)):
                continue
            if part == "obsp":
                entries[key] = Indexed(GraphView(values, ids=adata.obs_names), adata.obs_names)
            else:
                columns = adata.var_names if part == "layers" else getattr(values, "columns", None)
                entries[key] = _indexed(adata, values, columns, key)
    return entries


def _indexed(adata: Any, values: Any, columns: Any, name: str) -> Indexed:
    values = values.to_memory() if hasattr(values, "to_memory") else values  # of a file that is opened as backed
    matrix = sp.csr_array(values) if sp.issparse(values) else np.asarray(values).reshape(adata.n_obs, -1)
    names = None if columns is None else name_columns(map(as_text, columns))
    return Indexed(RawView.of(matrix, names, name=f"The view {name!r}"), adata.obs_names)


def _on_rows(part: Indexed, ids: Any) -> Indexed:
    """In the order of the MuData's own obs, which an array of labels follows."""
    if part.ids.equals(ids):
        return part
    if not (ids.is_unique and part.ids.is_unique and part.ids.isin(ids).all()):
        raise ValueError("The MuData's obs_names must be unique, and cover those of its modalities. Call update().")
    return Indexed(part.view.spread(ids.get_indexer(part.ids), len(ids)), ids)


def _is_numeric(values: Any) -> bool:
    dtypes = values.dtypes if is_frame(values) else [getattr(values, "dtype", np.dtype(object))]
    return np.ndim(values) <= 2 and all(dtype.kind in "iuf" for dtype in dtypes)
