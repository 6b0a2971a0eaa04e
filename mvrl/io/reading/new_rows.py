"""New rows, read as a fitted model's were: views and columns are matched by name."""

from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from mvrl.core.matrices import Matrix
from mvrl.core.names import folded, listed, match_names
from mvrl.data.multiview import MultiViewData, unnamed_views
from mvrl.data.presence import absent_view, spread_rows
from mvrl.data.raw import RawView
from mvrl.io.reading.arrays import load_arrays
from mvrl.io.reading.assembly import joined
from mvrl.io.reading.blocks import Block, Contents, called
from mvrl.io.reading.columns import known_frame
from mvrl.io.reading.contents import with_named_files
from mvrl.io.reading.folders import add_fitting, find_files
from mvrl.io.reading.formats import (
    ANNOTATED_SUFFIXES,
    ARRAY_SUFFIXES,
    TENX_SUFFIXES,
    WORKBOOK_SUFFIXES,
    is_named,
    suffix_of,
)
from mvrl.io.reading.identifiers import take_ids
from mvrl.io.reading.matching import match_views, with_fitted_columns
from mvrl.io.reading.missing import with_gaps
from mvrl.io.reading.options import Options
from mvrl.io.reading.pictures import add_pictures_of_ids
from mvrl.io.reading.read import read_data
from mvrl.io.reading.roles import LABEL_NAMES, choose_groups, choose_labels
from mvrl.io.reading.sources import load_files, require_distinct_names
from mvrl.io.reading.summary import describe
from mvrl.io.reading.table import Table
from mvrl.io.reading.turning import turn_tables
from mvrl.io.reading.variables import interpret_known
from mvrl.preprocessing.encoded import Source
from mvrl.preprocessing.encoders import ViewEncoder

_INHERITED: tuple[str, ...] = ("task", "unlabelled", "missing", "decimal")


class _NoFittedView(ValueError):
    """Nothing at the path has the name or the columns of a model's view."""


def read_for_model(path: str | Path, encoders: list[ViewEncoder], schema: Any = None, **options: Any) -> MultiViewData:
    """`read_new_rows` where names of views or columns tell the views apart, and else all views in their order."""
    if unknown := sorted(options.keys() - {field.name for field in fields(Options)} - {"keep_label_copies"}):
        raise ValueError(f"The reader has no option {listed(unknown)}.")
    options.pop("keep_label_copies", None)
    given = [encoder.name for encoder in encoders if not encoder.beside]
    if given != unnamed_views(len(given)):
        return read_new_rows(path, encoders, schema, **options)
    columns = [name for encoder in encoders if encoder.name in given for name in encoder.columns]
    if all(encoder.knows_columns for encoder in encoders) and len(set(columns)) == len(columns):
        with suppress(_NoFittedView):
            return read_new_rows(path, encoders, schema, **options)
    options |= {"text_encoder": "none", "unlabelled": options.get("unlabelled") or []}
    return read_data(path, **options)


def read_new_rows(path: str | Path, encoders: list[ViewEncoder], schema: Any = None, **options: Any) -> MultiViewData:
    """Read new files with the options of fitting, and print what was read and what is missing.

    Parameters
    ----------
    path : str or Path
    encoders : list of ViewEncoder
        A model's `encoders_`.
    schema : dict, optional
        Its `schema_`.
    **options
        Arguments of `read_data`. Those that are not None replace the ones of fitting.

    Returns
    -------
    MultiViewData
        With the labels and groups that the files have. Labels that were not asked for and cannot be read get a note.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "new.csv").write_text("id,b,label,a\\nx,2,ill,1\\n")
    ...     data = read_new_rows(folder, [ViewEncoder.of_numbers("genes", ["a", "b"])])  # doctest: +ELLIPSIS
    Read ...
    >>> data.views[0].tolist(), data.classes
    ([[1.0, 2.0]], ['ill'])
    """
    fitted, names = schema or {}, [encoder.name for encoder in encoders]
    inherited = {name: fitted[name] for name in _INHERITED if name in fitted}
    asked = {name: value for name, value in options.items() if value is not None}
    arguments: dict[str, Any] = inherited | asked | {"views": names}
    settings = Options(**arguments)
    contents, aside, settings = _load(Path(path), encoders, fitted, settings)
    matched = match_views(
        contents.views + [b for b in contents.whole if not called(contents.views, [b.name])], encoders
    )
    if not matched:
        raise _NoFittedView(
            f"{path} has none of the model's views, {listed(names, 20)}: it has "
            f"{listed([b.name for b in contents.views])}. Name the files and their columns as they were in fitting."
        )
    used = Contents(list(matched.values()), notes=contents.notes)
    data, places = joined(used, replace(settings, task="auto"))
    try:
        data = _with_targets(data, places, used, _targets(contents, aside, encoders, fitted, settings), settings)
    except ValueError as error:
        if settings.roles:
            raise
        data.notes.append(f"The labels are not used: {error}")

    roles = [*LABEL_NAMES, *settings.roles, *fitted.get("labels", []), fitted.get("groups") or ""]
    expected = set(map(folded, [*roles, *(name for encoder in encoders for name in encoder.inputs)]))
    rows_of, views = dict(zip(matched, places)), []
    for encoder in encoders:
        if encoder.name in matched:
            block = with_gaps(
                with_fitted_columns(matched[encoder.name], encoder, expected, data.notes), settings.missing
            )
            views.append(spread_rows(_encoded(block, encoder, data.notes), rows_of[encoder.name], len(data.ids)))
        else:
            views.append(absent_view(len(data.ids), len(encoder.origins)))
            data.notes.append(f"The view {encoder.name!r} is missing. Predictions come from the other views.")
    notes = list(dict.fromkeys(data.notes))  # views that are cut from one table repeat its notes
    data = replace(
        data, raw={e.name: RawView.of(Source(e).mark(view)) for e, view in zip(encoders, views)}, notes=notes
    )
    data = data.without_empty_rows().without_unused_classes()
    print(f"Read {path}\n{describe(data)}")
    return data


def _encoded(block: Block, encoder: ViewEncoder, notes: list[str]) -> Matrix:
    if not isinstance(block.content, Table):
        return block.content
    frame = RawView.of(known_frame(block.content, encoder))
    matrix = encoder.encode(frame)
    notes += encoder.remarks(frame, matrix)
    return matrix


def _load(
    path: Path, encoders: list[ViewEncoder], fitted: Any, options: Options
) -> tuple[Contents, list[Path], Options]:
    """What may hold the views, and the files that hold only labels or groups."""
    names = [encoder.beside or encoder.name for encoder in encoders]
    role_names = ["labels", *filter(None, [fitted.get("label_table"), fitted.get("group_table")])]
    found = find_files(path, [*names, *role_names, *options.roles])
    options, *given = with_named_files(path, found.files, options)
    named = [file for file in found.files if is_named(file, names)]
    is_alone = len(found.files) == 1 and not found.albums
    usual = [file for file in found.files if is_named(file, [*role_names, *LABEL_NAMES]) and not is_alone]
    aside = [file for file in dict.fromkeys([*filter(None, given), *usual]) if file not in named]
    wanted = named or [file for file in found.files if file not in aside] or ([] if found.albums else found.files)
    if len(wanted) == 1 and not named and suffix_of(wanted[0]) in ARRAY_SUFFIXES[1:]:
        widths = {encoder.name: len(encoder.inputs) for encoder in encoders}
        contents = interpret_known(wanted[0], load_arrays(wanted[0]), widths, options.task)
    else:
        if len(named) < len(set(names)):  # a view that no file is named after may be a sheet or a part of a matrix
            holders = (*WORKBOOK_SUFFIXES, *ANNOTATED_SUFFIXES, *TENX_SUFFIXES)
            wanted += [file for file in found.files if suffix_of(file) in holders and file not in wanted + aside]
        contents = load_files(wanted, options)
    if unused := [file.name for file in found.files if file not in wanted + aside]:
        contents.notes.append(f"Left out {listed(unused)}, which the model does not use.")
    add_fitting(contents, found, options)
    require_distinct_names(contents.views)
    features = {name for encoder in encoders for name in encoder.inputs}
    turn_tables(contents, options.transposed, features)
    contents.views = take_ids(contents.views, features, repeating=options.groups or fitted.get("groups") or "")
    add_pictures_of_ids(contents)
    return contents, [file for file in aside if file not in wanted], options


def _targets(
    contents: Contents, aside: list[Path], encoders: list[ViewEncoder], fitted: Any, options: Options
) -> Contents:
    """The labels and groups that were asked for, or else those under the names of fitting or the usual ones."""
    features = {name for encoder in encoders for name in encoder.columns}
    groups = options.groups or fitted.get("groups") or ""
    extra = take_ids(contents.views + load_files(aside, options, aside).views, repeating=groups)[len(contents.views) :]
    rest = [block.without(features) for block in contents.views if block.is_table]
    targets = Contents([block for block in rest if block.columns] + extra, annotations=list(contents.annotations))

    def is_there(columns: list[str]) -> bool:
        return bool(columns) and any(len(match_names(columns, t.columns)) == len(columns) for t in targets.tables)

    if options.groups or is_there([groups]):
        choose_groups(targets, groups)
    if options.labels is None and is_there(fitted.get("labels", [])):
        options = replace(options, labels=fitted["labels"])
    elif options.labels is None and called(extra, [fitted.get("label_table") or ""]):
        options = replace(options, labels=fitted["label_table"])
    choose_labels(targets, options, guess=False)
    return targets


def _with_targets(
    data: MultiViewData, places: list[np.ndarray], used: Contents, targets: Contents, options: Options
) -> MultiViewData:
    """The views alone decide the rows and their ids: a file of labels may cover a whole study."""
    if not targets.labels:
        return data
    wider, their_places = joined(Contents(used.views, targets.labels, targets.groups), options)
    rows = np.zeros(len(data.ids), int)
    for own, theirs in zip(places, their_places):
        rows[own] = theirs
    return replace(wider.take(rows), ids=data.ids, notes=[*data.notes, *wider.notes])
