"""Which of the new files' blocks is each of a model's views, and which of its columns is each fitted one."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from mvrl.core.names import counted, folded, listed, match_names
from mvrl.io.reading.blocks import Block, called
from mvrl.io.reading.cells import text_column
from mvrl.io.reading.table import Table
from mvrl.preprocessing.encoders import ViewEncoder


def match_views(blocks: list[Block], encoders: list[ViewEncoder]) -> dict[str, Block]:
    """For each view, the block of its name, or else the one that best has its columns."""
    matched = {e.name: block for e in encoders if (block := called(blocks, [e.beside or e.name]))}
    by_name = dict(matched)
    for encoder in sorted(encoders, key=lambda encoder: bool(encoder.beside)):
        block = matched.get(encoder.name) or matched.get(encoder.beside) or _holder(blocks, encoder, encoders, by_name)
        if block is not None:
            matched[encoder.name] = block
    return matched


def _holder(
    blocks: list[Block], encoder: ViewEncoder, encoders: list[ViewEncoder], matched: dict[str, Block]
) -> Block | None:
    # Views may have columns of one name, such as pc1 or 0, and then the names do not say whose a table is.
    rivals = [other for other in encoders if encoder.name not in (other.name, other.beside)]
    rivals = [other for other in rivals if other.name not in matched or matched[other.name].is_table]
    shared = {name for other in rivals for name in other.columns}
    taken = {
        matched[other.name].source for other in encoders if other.name in matched and other.columns == encoder.columns
    }
    blocks = [block for block in blocks if block.source not in taken]
    own = [name for name in encoder.columns if name not in shared]
    own = own if encoder.knows_columns or not matched else []
    holders = [block for block in blocks if 2 * len(match_names(own, block.columns)) > len(encoder.columns)]
    if len(holders) > 1 and not any(block.is_table for block in holders):  # a matrix, and its part of one feature type
        holders = [min(holders, key=lambda block: len(set(block.columns).symmetric_difference(encoder.inputs)))]
    return holders[0] if len(holders) == 1 else None


def with_fitted_columns(block: Block, encoder: ViewEncoder, expected: set[str], notes: list[str]) -> Block:
    """The block under the fitted names, with an empty column for each that it lacks."""
    if block.columns[:1] == ["column 1"] or not encoder.knows_columns:
        found = _match_by_position(block, encoder)
    else:
        found = match_names(encoder.columns, block.columns)
        if extra := [name for name in block.columns if folded(name) not in expected]:
            notes.append(f"Left out the columns {listed(extra)} of {block.source}, which the model does not know.")
    missing = [name for name in encoder.columns if name not in found]
    problem = f"{block.source} lacks {counted(len(missing), 'column')} of the view {encoder.name!r}: {listed(missing)}."
    if 2 * len(missing) > len(encoder.columns):
        raise ValueError(f"{problem} Name the columns as they were in fitting, or leave the whole view out.")
    if missing:
        notes.append(f"{problem} Missing columns are imputed, which costs accuracy.")

    content = block.select(list(found.values())).content
    if isinstance(content, Table):
        columns = {name: content.columns[found[name]] for name in found}
        columns |= dict.fromkeys(missing, text_column([""] * block.n_rows))
        return Block.of_table(block.name, replace(content, columns=columns))
    if encoder.texts:
        raise ValueError(f"The view {encoder.name!r} has columns of text, so it must be a table, not {block.source}.")
    if missing and isinstance(content, np.ndarray):
        content = np.hstack([content, np.full((block.n_rows, len(missing)), np.nan)])
    elif missing:
        content = sp.hstack([content, sp.csr_array((block.n_rows, len(missing)))], format="csr")
    return replace(block, content=content, columns=[*found, *missing]).select(encoder.columns)


def _match_by_position(block: Block, encoder: ViewEncoder) -> dict[str, str]:
    used = set(encoder.columns)
    for fitted in (encoder.inputs, [name for name in encoder.inputs if name in used]):
        if len(fitted) == len(block.columns):
            return {name: found for name, found in zip(fitted, block.columns) if name in used}
    raise ValueError(
        f"{block.source} has {counted(len(block.columns), 'column')}, and the view {encoder.name!r} had "
        f"{len(encoder.inputs):,} in fitting. Without names, columns must be the same and in the same order."
    )
