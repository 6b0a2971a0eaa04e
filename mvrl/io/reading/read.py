"""`read_data`: a user's files as one data set."""

from collections.abc import Sequence
from pathlib import Path

from mvrl.data.leaks import without_label_copies
from mvrl.data.multiview import MultiViewData
from mvrl.io.reading.assembly import joined, with_views
from mvrl.io.reading.contents import find_contents
from mvrl.io.reading.options import Options
from mvrl.io.reading.selection import ViewOption
from mvrl.io.reading.summary import describe, heading, role_notes
from mvrl.tasks import task_named


def read_data(
    path: str | Path,
    labels: str | Path | bool | Sequence[str] | None = None,
    views: ViewOption | str | None = None,
    groups: str | Path | None = None,
    task: str = "auto",
    unlabelled: Sequence[str] | str | None = None,
    *,
    missing: Sequence[str] | str | None = None,
    transposed: Sequence[str] | str | bool | None = None,
    decimal: str | None = None,
    text_encoder: str | Path | bool | None = None,
    image_encoder: str | Path | bool | None = None,
    keep_label_copies: bool = False,
) -> MultiViewData:
    """Read a study's files, and print what was understood.

    Where a file could mean two things, a ValueError names the option that settles it.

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
    groups : str or Path, optional
        The file or the column that says which rows belong together. It is no feature.
    task : {"auto", "classification", "regression", "survival"}
        See `mvrl.tasks.infer_task` for "auto".
    unlabelled : list of str, optional
        The words that mean no label. With [], every word is a class.
    missing : list of str, optional
        The words or numbers that mean a missing value in a view, such as "<LOD" or -999. * stands for any text.
    transposed : list of str or bool, optional
        The tables with a column for each example, all of them, or none. By default, those whose header has the ids.
    decimal : {"point", "comma"}, optional
        The decimal mark of text files whose cells leave it open, as 86.979 does.
    text_encoder, image_encoder : str, Path or False, optional
        A pretrained model's name on Hugging Face or its folder, or "none". They need the extra `encoders`.
    keep_label_copies : bool
        A feature that copies the label is left out, with a note. A sweep keeps them, and finds them in each trial from
        the labels that it may see.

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
    options = Options(
        labels, views, groups, task, unlabelled, missing, transposed, decimal, text_encoder, image_encoder
    )
    contents = find_contents(Path(path), options)
    if not contents.views:
        raise ValueError(f"{path} holds no view, only ids or labels. {' '.join(contents.notes)}".strip())
    data, places = joined(contents, options)
    data = with_views(data, contents, places, options)
    if not keep_label_copies:
        data = without_label_copies(data, data.y)
    data = data.without_empty_rows().without_unused_classes()
    if data.labelled.any() and not data.classes:
        task_named(data.task).require_learnable(data.y[data.labelled])
    data = data.with_notes(*role_notes(data, contents))
    print(f"{heading(path, contents)}\n{describe(data)}")
    return data
