"""The kinds of file that are read, their names, and the sizes past which they are refused."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from mvrl.core.names import folded

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".gct")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES, ".parquet")
ARRAY_SUFFIXES = (".npy", ".npz", ".mat")
SINGLE_CELL_SUFFIXES = (".h5ad", ".h5mu", ".mtx", ".h5")
SUFFIXES = (*TABLE_SUFFIXES, *ARRAY_SUFFIXES, *SINGLE_CELL_SUFFIXES)

MAX_CELLS = 200_000_000
MAX_VALUES = 1_000_000_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000_000
# A packed file may grow to this many bytes, and this many times its size. Real data seldom pack better than 50 to 1.
FREE_BYTES, MAX_GROWTH = 150_000_000, 300
ROW_BYTES = 150  # about what a row takes beside its cells, on its way to a data set


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def suffix_of(path: Path) -> str:
    """In small letters. Text may be gzipped: both a.CSV and a.csv.gz give .csv."""
    inner = Path(path.stem).suffix.lower()
    return inner if is_gzipped(path) and inner in (*TEXT_SUFFIXES, ".mtx") else path.suffix.lower()


def stem_of(path: Path) -> str:
    """The name without its endings. A 10x matrix.mtx goes by its prefix, or else by its folder."""
    stem = Path(path.stem).stem if is_gzipped(path) else path.stem
    if suffix_of(path) == ".mtx":
        return stem.removesuffix("matrix").rstrip("_.-") or path.resolve().parent.name
    return stem


def is_named(file: Path, names: Collection[str]) -> bool:
    return not {folded(stem_of(file)), folded(file.stem), folded(file.name)}.isdisjoint(map(folded, names))


def require_at_most(count: int, limit: int, unit: str, source: object) -> None:
    """Refuse a file that holds more than `limit` of something."""
    if count > limit:
        raise ValueError(
            f"{source} is too large: {count:,} {unit}, and the limit is {limit:,}. "
            "Keep fewer rows or columns, or store mostly-zero data as a sparse .npz file."
        )


def require_shape(n_rows: int, n_columns: int, source: object) -> None:
    require_at_most(n_rows, MAX_ROWS, "rows", source)
    require_at_most(n_columns, MAX_COLUMNS, "columns", source)


def require_proportion(n_bytes: int, path: Path) -> None:
    """Refuse a small file that would take a great deal of memory."""
    size = path.stat().st_size
    if n_bytes > (limit := FREE_BYTES + MAX_GROWTH * size):
        raise ValueError(
            f"{path} is too large once unpacked: its {size:,} bytes would take {n_bytes:,} or more, and the limit is "
            f"{limit:,}. If it really holds so much, save it without compression."
        )


@contextmanager
def opening(path: Path, kind: str) -> Iterator[None]:
    """Wrap a library's reader, since each fails on a damaged file with exceptions of its own."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"{path} cannot be read as {kind} ({error}). Save or copy it again.") from error
