"""`read_data`: a user's files as one data set, for fitting and for predicting."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mvrl.core.matrices import Matrix, values_of
from mvrl.core.names import counted, listed, plural
from mvrl.data.labels import group_numbers
from mvrl.data.multiview import MultiViewData, unnamed_views
from mvrl.data.raw import are_names
from mvrl.data.views import present_rows
from mvrl.io.schema.apply import apply
from mvrl.io.schema.fitted import Absent, FittedModel, NoFittedView
from mvrl.io.schema.infer import infer
from mvrl.io.schema.parts import Part
from mvrl.io.schema.sources import SCHEMA_FILE
from mvrl.io.schema.spec import TARGET_ROLES, Schema
from mvrl.tasks import task_named

Names = Sequence[str] | str | None


def read_data(
    path: str | Path,
    labels: Names | Path | bool = None,
    views: Names | Mapping[str, Names] = None,
    groups: str | Path | bool | None = None,
    task: str = "auto",
    unlabelled: Names = None,
    *,
    schema: str | Path | Mapping[str, Any] | None = None,
    id: Names | bool = None,
    exclude: Names = None,
    covariates: Names | bool = None,
    graphs: Names = None,
    missing: Names = None,
    transposed: Names | bool = None,
    decimal: str | None = None,
    text_encoder: str | Path | bool | None = None,
    image_encoder: str | Path | bool | None = None,
) -> MultiViewData:
    """Read a study's files, and print what was understood.

    A schema is inferred from the files, and then applied. The options set its fields. Where a file could mean two
    things, a ValueError shows the option, or the line of the schema, that settles it.

    Parameters
    ----------
    path : str or Path
        A folder with a file for each view, a workbook, one table, a 10x matrix, or one .npz, .mat, .h5ad or .h5mu file.
    labels : str, Path, list or False, optional
        The file, sheet, variable or column that holds them, where that is not plain. Two names are the columns of a
        time and an event. False reads none.
    views : list or dict, optional
        The files, sheets, variables, layers or obsm entries to use, or names with patterns for a table's columns, as in
        {"genes": "gene_*"}.
    groups : str, Path or False, optional
        The file or the column that says which rows belong together. By default, a subject's id that repeats.
    task : {"auto", "classification", "regression", "survival"}
        See `mvrl.tasks.infer_task` for "auto".
    unlabelled : list of str, optional
        The words that mean no label. With [], every word is a class.
    schema : str, Path or dict, optional
        A YAML file as `mvrl schema` writes it, or any part of one. By default, schema.yaml in the data's folder.
    id : str, list or False, optional
        The column that holds the ids, or its names in different files. A table that has several of them joins them.
        False joins rows by position.
    exclude : list of str, optional
        The columns, patterns of columns, files or sheets to leave out.
    covariates : list of str or False, optional
        The columns, or a table of them, that are never features, such as a batch. By default, those beside the labels
        in their own table.
    graphs : list of str, optional
        The square matrices, edge lists or obsp entries that are graphs on the examples.
    missing : list of str, optional
        The words or numbers that mean a missing value, such as "<LOD" or -999. * stands for any text. With [], -999 is
        a value.
    transposed : list of str or bool, optional
        The tables with a column for each example, all of them, or none. By default, those whose header has the ids.
    decimal : {"point", "comma"}, optional
        The decimal mark of text files whose cells leave it open, as 86.979 does.
    text_encoder, image_encoder : str, Path or False, optional
        A pretrained model's name on Hugging Face or its folder, or "none". They need the extra `encoders`.

    Returns
    -------
    MultiViewData

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "genes.csv").write_text("gene,s1,s2,s3\\nTP53,0.5,0.1,0.3\\nEGFR,1.5,<LOD,0.2\\n")
    ...     _ = Path(folder, "labels.csv").write_text("id,label,patient\\ns1,ill,Ann\\ns2,well,Bo\\ns3,,Bo\\n")
    ...     data = read_data(folder, groups="patient", missing=["<LOD"])  # doctest: +ELLIPSIS
    Read ...
    >>> data.views[0].tolist(), data.y.tolist(), data.groups.tolist()
    ([[0.5, 1.5], [0.1, nan], [0.3, 0.2]], [0, 1, -1], ['Ann', 'Bo', 'Bo'])
    """
    options = dict(locals())
    complete, parts, notes = infer_schema(**options)
    data = apply(parts, complete, notes, FittedModel())
    if data.labelled.any() and not task_named(data.task).has_classes:
        task_named(data.task).require_learnable(data.y[data.labelled])
    data = data.with_notes(*data.encoding_notes, *_role_notes(data, parts))
    print(f"{_heading(path, parts)}\n{describe(data)}")
    return data


def infer_schema(path: str | Path, schema: Any = None, **options: Any) -> tuple[Schema, list[Part], list[str]]:
    """The complete schema of the files, their tables, and notes. The arguments are those of `read_data`."""
    complete, notes = _given_schema(Path(path), schema, options), list[str]()
    return complete, infer(Path(path), complete, notes, FittedModel()), notes


def read_for_model(path: str | Path, model: Any, schema: Any = None, **options: Any) -> tuple[MultiViewData, Absent]:
    """New rows, read by a fitted model's schema, with the labels and groups that the files have.

    `options` are those of `read_data`. Also gives the fitted columns that each view lacks, with their likely matches.
    """
    columns = model.preprocessor_.columns
    inputs = {encoder.name: encoder.inputs for encoder in model.preprocessor_.encoders if encoder.name in columns}
    is_named = list(columns) != unnamed_views(len(columns))
    names = [name for own in columns.values() for name in own]
    if is_named or (all(map(are_names, inputs.values())) and len(set(names)) == len(names)):
        with suppress(*[] if is_named else [NoFittedView]):
            fitted = FittedModel(model.schema_, columns, inputs)
            return _read_new(Path(path), fitted, schema, options), fitted.absent
    # A model that was fitted on bare matrices knows only their order.
    options |= {"text_encoder": "none", "unlabelled": options.get("unlabelled") or []}
    return read_data(path, schema=schema, **options), {}


def _read_new(path: Path, fitted: FittedModel, given: Any, options: dict[str, Any]) -> MultiViewData:
    def read(notes: list[str], **changes: Any) -> MultiViewData:
        schema = _given_schema(path, given, options | changes | {"views": None, "covariates": False})
        for name in ("task", "unlabelled", "missing"):
            if getattr(schema, name) is None:
                setattr(schema, name, getattr(fitted.schema, name))
        parts = infer(path, schema, notes, fitted)
        data = apply(parts, schema, notes, fitted)
        known = {name for part in parts if part.views() for name in part.table.ids or data.empty_ids}
        empty = [name for name in data.empty_ids if name in known]  # a file of labels may cover a whole study
        notes = [note for note in data.notes if empty or "with no view" not in note]
        return replace(data, empty_ids=empty, notes=notes)

    try:
        data = read([])
    except ValueError as error:
        if options.get("labels") is not None or options.get("groups") or isinstance(error, NoFittedView):
            raise
        data = read([f"The labels are not used: {error}"], labels=False, groups=False)
    lines = [f"  {name}: {counted(len(view.columns), 'column')}" for name, view in data.raw.items()]
    print(f"Read {path}\n{describe(data, lines)}")
    return data


def describe(data: MultiViewData, views: list[str] | None = None) -> str:
    """Views, shapes, missing rows, classes and label counts, then the reader's notes."""
    views = views or [
        f"  {each.name}: {_view(matrix, each.description)}" for each, matrix in zip(data.encoders, data.views)
    ]
    lines = [f"{counted(len(data), 'row')} in {counted(len(views), 'view')}", *views]
    if n_labelled := int(data.labelled.sum()):
        target = task_named(data.task).describe(data.y[data.labelled], data.classes)
        lines += [f"{n_labelled:,} labelled and {len(data) - n_labelled:,} unlabelled", f"  {target}"]
    if data.groups is not None:
        sizes = np.bincount(group_numbers(data.groups, len(data)))
        lines.append(f"{counted(len(sizes), 'group')}, the largest with {counted(sizes.max(), 'row')}")
    return "\n".join(lines + [f"Note: {note}" for note in data.notes])


def _given_schema(path: Path, schema: Any, options: dict[str, Any]) -> Schema:
    """The schema beside a single file is that file's unless it describes only others."""
    beside = (path if path.is_dir() else path.parent) / SCHEMA_FILE
    if schema is None and beside.is_file():
        keys = Schema.load(beside).files
        schema = beside if path.is_dir() or not keys or any(key.startswith(path.name) for key in keys) else None
    return Schema.load(schema, **options)


def _heading(path: object, parts: list[Part]) -> str:
    ids = list(dict.fromkeys(name for part in parts for name in part.id_columns if name.lower() not in ("", "id")))
    by = "position" if all(part.table.ids is None for part in parts) else f"id ({listed(ids)})" if ids else "id"
    said = [f"Read {path}", f"joining rows by {by}"]
    for what, roles in {"labels": TARGET_ROLES, "groups": ("group",)}.items():
        if part := next((part for part in parts if part.having(*roles)), None):
            said.append(f"with {what} from {part.source}")
            if (columns := part.having(*roles)) != [part.name]:
                said.append(f"{plural('column', len(columns))} {listed(columns)}")
    return ", ".join(said)


def _role_notes(data: MultiViewData, parts: list[Part]) -> list[str]:
    """What became of the columns beside the labels and groups, or that there are no labels."""
    notes, n_tables = [], sum(bool(part.having("feature")) for part in parts)
    for part in parts:
        if n_tables > 1 and part.having(*TARGET_ROLES, "group") and (features := part.having("feature")):
            notes.append(
                f"The other columns of {part.source} became features: {listed(features, 20)}. If one is not "
                "known before the label is, scores will be too high. dataset.exclude leaves columns out."
            )
        if covariates := part.having("covariate"):
            notes.append(f"The covariates in {part.source} are no features: {listed(covariates)}.")
    if not data.labelled.any():
        likely = [name for encoder in data.encoders for name in encoder.categories]
        such_as = f", such as {listed(likely)}" if likely else ""
        notes.append(f"No row has a label. Add labels.csv, or name their column with `labels`{such_as}.")
    return notes


def _view(matrix: Matrix, kinds: list[str]) -> str:
    present, facts = present_rows(matrix), [f"{matrix.shape[0]:,} x {matrix.shape[1]:,}", *kinds]
    if not present.all():
        facts.append(f"missing in {counted(int((~present).sum()), 'row')}")
    if n_empty := int(np.isnan(values_of(matrix if present.all() else matrix[present])).sum()):
        facts.append(f"{counted(n_empty, 'empty cell')} to impute")
    return "; ".join(facts)
