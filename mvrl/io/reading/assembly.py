"""From blocks to one data set: rows joined, and columns encoded."""

from dataclasses import replace

import numpy as np

from mvrl.core.names import folded
from mvrl.data.leaks import copy_note
from mvrl.data.multiview import MultiViewData
from mvrl.data.raw import RawView
from mvrl.io.reading.blocks import Contents
from mvrl.io.reading.columns import guessed_frame
from mvrl.io.reading.joining import join_rows
from mvrl.io.reading.mismatches import check_ids_agree
from mvrl.io.reading.missing import with_gaps
from mvrl.io.reading.options import Options
from mvrl.io.reading.roles import LABEL_NAMES
from mvrl.io.reading.targets import with_groups, with_labels


def joined(contents: Contents, options: Options) -> tuple[MultiViewData, list[np.ndarray]]:
    """All examples with their labels and groups but no view yet, and the places of each view's rows among them."""
    blocks = contents.views + contents.labels + contents.groups
    ids, places = join_rows(blocks)
    notes = contents.notes + check_ids_agree(blocks)
    placed, n_views, n_labels = list(zip(blocks, places)), len(contents.views), len(contents.labels)
    data = MultiViewData(ids=ids, notes=notes)
    data = with_labels(data, placed[n_views : n_views + n_labels], options)
    return with_groups(data, placed[n_views + n_labels :]), places[:n_views]


def with_views(data: MultiViewData, contents: Contents, places: list[np.ndarray], options: Options) -> MultiViewData:
    """Add the raw views, and the options that new files will need."""
    label_columns = {folded(block.columns[0]) for block in contents.labels} & set(LABEL_NAMES[:2])
    views, notes = {}, []
    for block, rows in zip(contents.views, places):
        if copies := [name for name in block.columns if name.lower() in label_columns]:
            notes.append(copy_note(copies, block.name))
        block, unused = with_gaps(block, options.missing), dict.fromkeys(copies, "unused")
        values = guessed_frame(block.table, copies) if block.is_table else block.content
        views[block.name] = RawView.of(values, block.columns, unused).spread(rows, len(data))
    schema = {
        "task": data.task,
        "labels": [column for block in contents.labels[:1] for column in block.columns],
        "label_table": contents.labels[0].name if contents.labels else None,
        "group_table": contents.groups[0].name if contents.groups else None,
        "groups": contents.groups[0].columns[0] if contents.groups else None,
    } | {name: getattr(options, name) for name in ("unlabelled", "missing", "decimal")}
    data = replace(
        data, raw=views, schema=schema, pretrained={"text": options.text_encoder, "image": options.image_encoder}
    )
    data = data.with_notes(*notes, *data.encoding_notes)
    return data.select(name for name in views if name in data.view_names)
