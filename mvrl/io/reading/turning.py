"""Tables and matrices with a column for each example, as omics data are usually stored."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow as pa

from mvrl.core.names import counted, listed
from mvrl.data.raw import numbered_columns
from mvrl.io.reading.blocks import Block, Contents, called
from mvrl.io.reading.formats import stem_of
from mvrl.io.reading.header import name_columns
from mvrl.io.reading.identifiers import are_alike, counts_rows, likely_ids, loose, require_no_totals
from mvrl.io.reading.numerals import is_missing, is_number
from mvrl.io.reading.roles import LABEL_NAMES
from mvrl.io.spreadsheet import as_typed

_ANNOTATION = re.compile(
    r"(.*[ _.-])?(chr(om(osome)?)?|start|end|stop|strand|length|pos(ition)?|m/?z|rt|mass|mean|total|description"
    r"|(gene|entrez|entrezgene|tax)[ _.-]?(id)?)",
    re.IGNORECASE,
)


def turn_tables(contents: Contents, transposed: list[str] | bool | None, features: Collection[str] = ()) -> None:
    """Turn the blocks that `transposed` names, or else those whose header has the other files' ids.

    A table whose first column has a model's `features` is turned as well.
    """
    blocks = contents.views
    if transposed is False or (transposed is None and len(blocks + contents.annotations) == 1 and not features):
        return
    keys = {block.source: likely_ids(block) for block in blocks + contents.annotations}
    if transposed is True:
        chosen = [block for block in blocks if block.ids is None and not called([block], LABEL_NAMES)]
    elif transposed:
        chosen = [_named(blocks, name) for name in transposed]
    else:
        chosen = _plainly_turned(blocks, keys, features)
    sources = {block.source for block in chosen}
    known = {loose(key) for source in keys.keys() - sources for key in keys[source]} if chosen else set()
    contents.views = [_turned(block, known, contents.notes) if block.source in sources else block for block in blocks]


def turn_matrices(contents: Contents) -> None:
    """A matrix in a file of its own has no names to go by, but its shape may fit the tables only when it is turned."""
    lengths = {block.n_rows for block in contents.views + contents.labels if block.is_table}
    for position, block in enumerate(contents.views):
        if not block.is_table and block.ids is None and lengths == {len(block.columns)} != {block.n_rows}:
            contents.views[position] = _turned(block, set(), contents.notes)


def _named(blocks: list[Block], name: str) -> Block:
    if (block := called(blocks, [name, stem_of(Path(name))])) is None:
        raise ValueError(
            f"`transposed` names {name!r}, and the tables here are {listed([b.name for b in blocks], 20)}."
        )
    return block


def _plainly_turned(blocks: list[Block], keys: dict[str, list[str]], features: Collection[str]) -> list[Block]:
    """Two tables that have each other's names in their headers settle nothing: one that is surely upright must."""

    def matches(names: list[str], sources: Collection[str], own: Block) -> bool:
        return any(are_alike(names, keys[source]) for source in sources if source != own.source)

    named = [block for block in blocks if block.is_table and block.ids is None and keys[block.source]]
    tables = [b for b in blocks if b.is_table and b.ids is None and (keys[b.source] or not counts_rows(b.columns))]
    doubtful = [block for block in tables if matches(block.columns[1:], keys, block)]
    upright = keys.keys() - {block.source for block in doubtful}
    by_ids = [b for b in doubtful if matches(b.columns[1:], upright, b) and not matches(keys[b.source], upright, b)]
    known = list(features)
    chosen = by_ids + [b for b in named if are_alike(keys[b.source], known) and not are_alike(b.columns[1:], known)]
    unsettled = [b for b in named if b.source not in {c.source for c in chosen} and _are_names(keys[b.source])]
    for one, other in combinations([b for b in unsettled if not matches(keys[b.source], keys, b)], 2):
        if len(one.columns) > 2 and are_alike(one.columns[1:], other.columns[1:]):
            raise ValueError(
                f"{one.source} shares no id with {other.source}, but they share their headers. If they have a column "
                "for each example, give dataset.transposed=true. If they are batches of one view, stack them."
            )
    return chosen


def _are_names(cells: list[str]) -> bool:
    return all(len(cell.split()) == 1 and not is_number(cell) for cell in cells[:100])


def _turned(block: Block, known: set[str], notes: list[str]) -> Block:
    if not block.is_table:
        notes.append(f"Read each column of {block.source} as an example.")
        return Block.of_matrix(block.name, block.source, block.content.T)  # type: ignore[union-attr]
    table, has_header = block.table, block.columns[0] != "column 1"
    heading = _names_column(block, known) if has_header else None
    columns = [name for name in block.columns if name != heading]
    dropped = _annotations(block, columns, known) if has_header else []
    if not (columns := [name for name in columns if name not in dropped]):
        raise ValueError(f"{block.source} has no column of an example to turn. Change `transposed`.")
    if repeated := [name for name in columns if f"{name} (2)" in table.columns]:
        raise ValueError(f"{block.source} has two columns for the example {repeated[0]!r}. Keep one.")
    names = numbered_columns(block.n_rows) if heading is None else _feature_names(block, heading)
    places = np.arange(len(columns) * block.n_rows).reshape(len(columns), block.n_rows).T
    ids = list(map(as_typed, columns))
    turned = table.rearranged(pa.concat_arrays([table.cells(name) for name in columns]), places, names, ids)
    notes.append(
        f"Turned {block.source}: its columns are {counted(len(ids), 'example')} and its rows "
        f"{counted(len(names), 'feature')}. If not, give dataset.transposed=false."
    )
    if dropped:
        notes.append(f"Left out the columns {listed(dropped)} of {block.source}, which describe its features.")
    return replace(block, content=turned, columns=names, ids=ids if has_header else None)


def _names_column(block: Block, known: set[str]) -> str | None:
    """The first column, unless that is an example's. Then any column of words may name the features."""
    others = [name for name in block.columns if loose(name) not in known]
    if block.columns[0] in others:
        return block.columns[0]
    return next((name for name in others if _holds_words(block.table.columns[name][:50].tolist())), None)


def _feature_names(block: Block, column: str) -> list[str]:
    names = block.text(column)
    require_no_totals(block, names)
    if not names[0]:  # as a second row of headings or of units has none
        raise ValueError(f"{block.source}, row {block.table.rows[0]} names no feature. Give it a name, or delete it.")
    return name_columns(names)


def _annotations(block: Block, columns: list[str], known: set[str]) -> list[str]:
    """The columns that no other file has as ids, and that are words among numbers or are named unlike an example."""
    is_id = [loose(name) in known for name in columns]
    shapes = {_shape(name) for name, found in zip(columns, is_id) if found}
    leading = set(columns[: is_id.index(True)] if shapes else [])
    in_words = {name: _holds_words(block.table.columns[name][:50].tolist()) for name in columns}
    among_numbers = sum(in_words.values()) < len(columns) and not any(in_words[n] for n, i in zip(columns, is_id) if i)

    def describes(name: str) -> bool:
        if _shape(name) in shapes:
            return False
        return name in leading or bool(_ANNOTATION.fullmatch(name)) or (among_numbers and in_words[name])

    return [name for name, found in zip(columns, is_id) if not found and describes(name)]


def _holds_words(cells: list[object]) -> bool:
    filled = [str(cell) for cell in cells if not is_missing(str(cell))]
    return bool(filled) and 10 * sum(map(is_number, filled)) < len(filled)


def _shape(name: str) -> str:
    """Ids such as ctrl_1 and tumour_12 have one shape. One with no digit tells nothing."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", name)) if re.search(r"\d", name) else name
