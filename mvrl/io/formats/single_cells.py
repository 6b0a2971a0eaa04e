"""AnnData (.h5ad), MuData (.h5mu), and the count matrices of 10x Genomics: a folder of three files, or one .h5 file."""

import warnings
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import scipy.sparse as sp

from mvrl.core.names import as_text, listed, match_names, name_columns, natural_order
from mvrl.data.annotated import DERIVED
from mvrl.io.formats.binary import checked_sparse, require_small_hdf5
from mvrl.io.formats.files import MAX_CELLS, MAX_VALUES, opening, require_at_most, require_shape, stem_of, suffix_of
from mvrl.io.formats.table import FileTable

_ANNOTATED, _TENX = "an AnnData or MuData file", "a count matrix of 10x Genomics"


def read_single_cells(path: Path, wanted: Collection[str], notes: list[str]) -> list[FileTable]:
    """Layers, and the entries of obsm and obsp that were derived from the measurements, are read only if `wanted`."""
    if suffix_of(path) == ".mtx":
        return _matrix_market(path)
    if suffix_of(path) == ".h5":
        return _tenx_hdf5(path)
    require_small_hdf5(path, _ANNOTATED)
    with opening(path, _ANNOTATED):
        file = h5py.File(path)
    with file:
        if "mod" not in file:
            return _modality(path, file, path.stem, "", wanted, notes)
        tables = [_annotations(path, _read(path, file, "obs"), "")] if "obs" in file else []
        for name in sorted(file["mod"], key=natural_order):
            tables += _modality(path, file["mod"][name], name, f"{name}/", wanted, notes)
        return tables


def companions(matrix: Path) -> list[Path]:
    """The barcodes and the features of a matrix.mtx, if it has both. All three may have a prefix, as in GEO."""
    prefix = matrix.name.lower().rpartition("matrix.mtx")[0]
    beside = {file.name.lower().removesuffix(".gz"): file for file in matrix.parent.iterdir()}
    barcodes, features, genes = (beside.get(f"{prefix}{name}.tsv") for name in ("barcodes", "features", "genes"))
    return [barcodes, names] if barcodes and (names := features or genes) else []


def is_tenx_hdf5(path: Path) -> bool:
    if not h5py.is_hdf5(path):
        return False
    with opening(path, "an HDF5 file"), h5py.File(path) as file:
        return _matrix_group(file) is not None


def _modality(
    path: Path, group: h5py.Group, name: str, prefix: str, wanted: Collection[str], notes: list[str]
) -> list[FileTable]:
    """In a MuData file, a modality's entries have its name as a `prefix`, and count only if they are wanted."""
    source = f"{path}, modality {name!r}" if prefix else str(path)
    entries = {key: f"{part}/{key}" for part in DERIVED for key in group.get(part, [])}
    in_full = {key: key for key in ["X", *entries.values()]}
    spellings = {prefix + entry: key for entry, key in (entries | in_full).items()}
    chosen = {spelling: spellings[spelling] for spelling in match_names(wanted, spellings).values()}
    if not prefix:
        measured = [entry for entry, key in entries.items() if not DERIVED[key.split("/")[0]].search(entry)]
        chosen = {entry: entries[entry] for entry in measured if _is_numeric(group[entries[entry]])} | chosen
    layers = [key for key in entries.values() if key.startswith("layers/")]
    has_x = "X" in group and group["X"].attrs.get("encoding-type") != "null"  # as some versions store an absent X
    main = "X" if has_x else next((key for key in ["layers/counts", *layers] if key in layers), None)
    for key in filter(group.__contains__, [*filter(None, [main]), *chosen.values()]):
        _require_small(group[key], f"{source}, {key}")

    obs, var = _read(path, group, "obs"), _read(path, group, "var")
    tables = [_annotations(path, obs, name if prefix else "")]
    if main is not None:
        whole = _named(name, source, _read(path, group, main), obs.index, var.index)
        tables += _by_feature_type(whole, None if prefix else var.get("feature_types", var.get("feature_type")))
        if main != "X":
            notes.append(f"{source} has no X, so its {main} was read. `views` can name another layer.")
    for entry, key in chosen.items():
        values, part = _read(path, group, key), key.split("/")[0]
        columns = getattr(values, "columns", None) if part in ("obsm", "obsp") else var.index
        values = values.to_numpy() if isinstance(values, pd.DataFrame) else values
        table = _named(entry, f"{source}, {key}", values, obs.index, columns)
        tables.append(replace(table, use="graph" if part == "obsp" else "view"))
    unused = [prefix + entry for entry, key in entries.items() if key not in {main, *chosen.values()}]
    if unused and not wanted:
        notes.append(f"Left out the entries {listed(unused)} of {path.name}. `views` or `graphs` can name them.")
    return tables


def _read(path: Path, group: h5py.Group, key: str) -> Any:
    from anndata.io import read_elem  # slow to import

    with opening(path, _ANNOTATED), warnings.catch_warnings(action="ignore"):  # about the formats of older versions
        return checked_sparse(read_elem(group[key]))


def _require_small(stored: Any, source: str) -> None:
    shape = (*map(int, stored.attrs.get("shape", getattr(stored, "shape", ()))), 1, 1)
    require_shape(shape[0], shape[1], source)
    if isinstance(stored, h5py.Dataset):
        require_at_most(stored.size, MAX_CELLS, "cells", source)


def _is_numeric(stored: Any) -> bool:
    if isinstance(stored, h5py.Dataset):
        return stored.ndim <= 2 and stored.dtype.kind in "iuf"
    columns = stored.attrs.get("column-order", [])
    return "indptr" in stored or (len(columns) > 0 and all(_is_numeric(stored[name]) for name in columns))


def _annotations(path: Path, obs: pd.DataFrame, modality: str) -> FileTable:
    name = f"{modality}/obs" if modality else "obs"
    return replace(FileTable.of_frame(name, f"{path}, {name}", obs), ids=_names(obs.index), use="annotations")


def _matrix_market(path: Path) -> list[FileTable]:
    from scipy.io import mminfo, mmread

    if not (files := companions(path)):
        raise ValueError(f"{path} needs barcodes.tsv and features.tsv beside it.")
    with opening(path, _TENX):
        n_features, n_cells, n_stored, *_ = mminfo(path)
    require_shape(n_cells, n_features, path)
    require_at_most(2 * n_stored, MAX_VALUES, "stored values", path)
    with opening(path, _TENX):
        barcodes, features = (pd.read_csv(file, sep="\t", header=None, dtype=str, na_filter=False) for file in files)
        matrix = mmread(path).T
    names = features[min(1, features.shape[1] - 1)]  # the symbols, which follow the ids
    return _by_feature_type(_named(stem_of(path), str(path), matrix, barcodes[0], names), features.get(2))


def _tenx_hdf5(path: Path) -> list[FileTable]:
    require_small_hdf5(path, _TENX)
    with opening(path, _TENX), h5py.File(path) as file:
        if (group := _matrix_group(file)) is None:
            raise ValueError("it has no barcodes")
        parts = tuple(group[key][()] for key in ("data", "indices", "indptr"))
        matrix = checked_sparse(sp.csc_array(parts, shape=tuple(group["shape"][()]))).T
        barcodes = group["barcodes"][()]
        names = group["features/name" if "features" in group else "gene_names"][()]
        types = group["features/feature_type"][()] if "features/feature_type" in group else None
    return _by_feature_type(_named(stem_of(path), str(path), matrix, barcodes, names), types)


def _matrix_group(file: h5py.File) -> h5py.Group | None:
    """It is called matrix, and before Cell Ranger 3 after the genome."""
    return next((item for item in file.values() if isinstance(item, h5py.Group) and "barcodes" in item), None)


def _named(name: str, source: str, matrix: Any, ids: Iterable[Any], columns: Iterable[Any] | None) -> FileTable:
    table = replace(FileTable.of_matrix(name, source, matrix), ids=_names(ids))
    table = table if columns is None else replace(table, columns=name_columns(_names(columns)))
    if matrix.shape[0] != len(table.ids or []) or np.prod(matrix.shape[1:]) != len(table.columns):
        raise ValueError(f"{source} is damaged: its matrix does not match its rows' and columns' names. Save it again.")
    return table


def _by_feature_type(whole: FileTable, types: Iterable[Any] | None) -> list[FileTable]:
    """A view for each type of feature, such as Gene Expression and Antibody Capture, and the whole as a spare."""
    kinds = [] if types is None else _names(types)
    if len(set(kinds)) < 2:
        return [whole]
    parts = {kind: [name for name, own in zip(whole.columns, kinds) if own == kind] for kind in dict.fromkeys(kinds)}
    views = [replace(whole.select(parts[kind]), name=kind, source=f"{whole.source}, {kind!r}") for kind in parts]
    return [*views, replace(whole, use="spare")]


def _names(values: Iterable[Any]) -> list[str]:
    return [as_text(value).strip() for value in values]
