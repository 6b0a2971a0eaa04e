"""Workbooks, Parquet files, and the named arrays of NumPy and MATLAB. Nothing is unpickled, and no formula is run."""

import io
import marshal
import subprocess
import sys
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pymatreader
import scipy.sparse as sp

from mvrl.core.names import as_text, natural_order
from mvrl.io.formats import files
from mvrl.io.formats.files import opening, require_at_most, require_proportion, stem_of
from mvrl.io.formats.table import FileTable
from mvrl.io.formats.text import Record

MAX_WORKBOOK_BYTES = 200_000_000
MAPPED_BYTES = 2**28  # a larger .npy file is mapped, so that no process holds a copy of it
_CELL_BYTES = 30


class Sheet(NamedTuple):
    is_visible: bool
    rows: list[Record]


def read_sheets(path: Path) -> dict[str, Sheet]:
    """The rows that hold something, of each sheet."""
    require_at_most(size := path.stat().st_size, MAX_WORKBOOK_BYTES, "bytes", path)
    script, allowed = Path(__file__).with_name("sheet_process.py"), 3 * files.FREE_BYTES + files.MAX_GROWTH * size
    done = subprocess.run([sys.executable, "-P", script, path, str(allowed)], capture_output=True)
    errors = done.stderr.decode(errors="replace")
    if done.returncode and any(sign in errors for sign in ("memory allocation", "MemoryError", "PanicException")):
        raise ValueError(
            f"{path} is too large once unpacked: it needs over {allowed // 10**6:,} MB. A stray cell far from the "
            "table does that (Ctrl+End goes to it), and so does a long text in very many cells. Delete it, or save as "
            "CSV."
        )
    sheets, stream = {}, io.BytesIO(done.stdout)
    with opening(path, "a workbook"):
        if done.returncode:
            raise OSError(errors.strip().rpartition("\n")[2])
        while stream.tell() < len(done.stdout):
            name, is_visible, rows = marshal.loads(stream.read(int.from_bytes(stream.read(8))))
            sheets[name] = Sheet(is_visible, [(number, list(map(as_text, row))) for number, row in rows])
    return sheets


def read_parquet(path: Path) -> FileTable:
    """The index comes first if it holds names, and a column of lists becomes a column for each entry."""
    from pyarrow import parquet

    with opening(path, "Parquet"):
        about = parquet.read_metadata(path)
        groups = list(map(about.row_group, range(about.num_row_groups)))
        n_values = sum(group.column(at).num_values for group in groups for at in range(about.num_columns))
        texts = [column.path for column in about.schema if column.physical_type == "BYTE_ARRAY"]
    require_at_most(n_values, files.MAX_CELLS, "cells", path)
    n_bytes = files.ROW_BYTES * about.num_rows + _CELL_BYTES * n_values + sum(group.total_byte_size for group in groups)
    require_proportion(n_bytes, path)
    with opening(path, "Parquet"):  # a text that repeats is stored once, and stays so until it has been measured
        stored = parquet.read_table(path, read_dictionary=texts)
    require_proportion(n_bytes + 3 * sum(_text_bytes(chunk) for column in stored for chunk in column.chunks), path)
    with opening(path, "Parquet"):
        frame = stored.to_pandas()
    if not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None:
        frame = frame.reset_index(names="" if frame.index.names == [None] else None, allow_duplicates=True)
    if (frame.dtypes == "object").any():
        frame = pd.concat([_entries(path, column) for _, column in frame.items()], axis=1)
    return FileTable.of_frame(stem_of(path), str(path), frame)


def _text_bytes(chunk: pa.Array) -> int:
    if hasattr(chunk, "values"):  # a list
        return _text_bytes(chunk.values)
    is_text = isinstance(chunk, pa.DictionaryArray) and not pa.types.is_primitive(chunk.dictionary.type)
    return (pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0) if is_text else 0


def _entries(path: Path, column: pd.Series) -> pd.Series | pd.DataFrame:
    vectors = column.dropna().tolist() if column.dtype == object else []
    if not vectors or not isinstance(vectors[0], np.ndarray) or vectors[0].dtype.kind not in "iuf":
        return column
    if len(lengths := set(map(len, vectors))) > 1:
        span = f"{min(lengths)} to {max(lengths)}"
        raise ValueError(f"{path}, column {column.name!r} has lists of {span} numbers. Pad them.")
    entries = np.full((len(column), len(vectors[0])), np.nan)
    entries[column.notna()] = vectors
    return pd.DataFrame(entries, column.index, [f"{column.name}.{at + 1}" for at in range(entries.shape[1])])


def read_arrays(path: Path) -> dict[str, Any]:
    """Dense and sparse arrays by name. The items of a MATLAB cell X are X.1, X.2, ...; a struct's fields are S.name."""
    require_at_most(path.stat().st_size, 8 * files.MAX_VALUES, "bytes", path)
    if path.suffix.lower() == ".mat":
        if h5py.is_hdf5(path):
            require_small_hdf5(path, "a MATLAB file")
        with opening(path, "a MATLAB file"), warnings.catch_warnings(action="ignore"):  # about MATLAB's objects
            return {name: checked_sparse(array) for name, array in _flatten("", pymatreader.read_mat(path))}
    if path.suffix.lower() == ".npz":
        with opening(path, "a NumPy file"), zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        require_at_most(unpacked, 8 * files.MAX_VALUES, "bytes once unpacked", path)
        require_proportion(unpacked // 2, path)
    with opening(path, "a NumPy file of plain arrays, without pickled objects"):
        stored = np.load(path, "r" if path.stat().st_size > MAPPED_BYTES else None, allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return {path.stem: stored}
        with stored:
            if {"format", "shape", "data"} <= set(stored):
                return {path.stem: checked_sparse(sp.load_npz(path))}
            return {name: array for name, array in stored.items() if isinstance(array, np.ndarray) and array.ndim}


def checked_sparse(matrix: Any) -> Any:
    """SciPy trusts a matrix's stored indices, and crashes on damaged ones."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def require_small_hdf5(path: Path, kind: str) -> None:
    """Refuse an HDF5 file by the sizes that it declares, before anything is decompressed."""
    sizes: list[int] = []
    with opening(path, kind), h5py.File(path) as file:
        file.visititems(lambda _, item: sizes.append(getattr(item, "size", 0) or 0))
    require_at_most(sum(sizes), files.MAX_VALUES, "stored values", path)
    require_proportion(4 * sum(sizes), path)


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key in sorted(value, key=natural_order):
            if not key.startswith(("__", "#")):
                yield from _flatten(f"{name}.{key}" if name else key, value[key])
    elif isinstance(value, list) and value and all(_is_scalar(item) for item in value):
        yield name, np.array([item if np.size(item) else "" for item in value])
    elif isinstance(value, list):
        for position, item in enumerate(value, start=1):
            yield from _flatten(f"{name}.{position}", item)
    elif sp.issparse(value) or (isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "biufU"):
        yield name, value


def _is_scalar(item: Any) -> bool:
    return isinstance(item, str | int | float | np.generic) or (isinstance(item, np.ndarray) and item.size <= 1)
