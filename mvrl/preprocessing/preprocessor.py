"""A model's way from raw views to scaled matrices: fitted once, saved with the model, and repeated on new rows."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from mvrl.core.cache import fingerprint
from mvrl.core.checks import InputWarning
from mvrl.core.matrices import Matrix, known_cells
from mvrl.data.graph import GraphView
from mvrl.data.labels import group_numbers
from mvrl.data.raw import RawView, is_frame, provenance_of, view_title
from mvrl.data.views import NARROW, Views, absent_view, as_matrix, check_matrix, presence, present_rows
from mvrl.preprocessing.embedding import fit_embeddings
from mvrl.preprocessing.encoded import Provenance
from mvrl.preprocessing.encoders import ViewEncoder, encoding_notes, fit_encoder, redacted, without_redacted
from mvrl.preprocessing.graphs import EdgeEncoder
from mvrl.preprocessing.scalers import Scaler, column_origins

if TYPE_CHECKING:
    from mvrl.data.multiview import MultiViewData

_ALL_REDACTED = "The column {!r} of view {!r} is not used: its words are all rare or ids, and so might name people."


class Encoded(NamedTuple):
    """One matrix of features, with the encoder that made it."""

    encoder: ViewEncoder
    matrix: Matrix


# The fits of a cross-validation share their raw views, which never change, so each is encoded once.
_ENCODED: WeakKeyDictionary[RawView, dict[str, tuple[list[Encoded], list[str]]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Preprocessor:
    """An encoder and a scaler for each matrix that a method sees. Fitting it takes no label.

    A raw view gives one matrix, and one more for each pretrained model that embeds its text or pictures.

    Examples
    --------
    >>> from mvrl import MultiViewData
    >>> preprocessor, views = Preprocessor.fit_transform(MultiViewData({"height": [[160], [180]]}))
    >>> views.matrices[0].tolist(), preprocessor.transform(MultiViewData({"height": [[175]]})).matrices[0].tolist()
    ([[-1.0], [1.0]], [[0.5]])
    """

    encoders: list[ViewEncoder]
    scalers: list[Scaler]
    dtype: type = np.float32

    @classmethod
    def fit_encode(
        cls, data: "MultiViewData", scale: str, dtype: type, fit_scaler: Callable[[Matrix, str], Scaler]
    ) -> tuple["Preprocessor", list[Matrix]]:
        """The fitted preprocessor, and the data's matrices before scaling."""
        encoded, notes = encode_views(data)
        _warn([note for note in notes if note not in data.notes])
        encoders, scalers, matrices, groups = [], [], [], group_numbers(data.groups, len(data))
        for encoder, matrix in encoded:
            if isinstance(graph := data.raw.get(encoder.name), GraphView):
                encoder, matrix = EdgeEncoder.of_rows(encoder.name, graph, data.ids)
            encoder = redacted(encoder, matrix, groups)
            unused = [name for name, values in encoder.vocabularies.items() if not any(values)]
            _warn([_ALL_REDACTED.format(name, encoder.name) for name in unused])
            is_far = _has_far_columns(matrix, scale)
            rule = "counts" if encoder.raw_counts and scale == "auto" and not is_far else scale
            matrix = check_matrix(without_redacted(encoder, matrix), np.float64 if is_far else dtype, _title(encoder))
            if present_rows(matrix).sum() < 2:
                raise ValueError(
                    f"Fewer than two rows have {view_title(encoder.name)}. Add rows, or leave the view out."
                )
            encoders.append(encoder)
            matrices.append(matrix)
            scalers.append(fit_scaler(matrix, rule))
        return cls(encoders, scalers, dtype), matrices

    @classmethod
    def fit_transform(cls, data: "MultiViewData", dtype: type = np.float32) -> tuple["Preprocessor", Views]:
        """The fitted preprocessor, and the data as a method would see it."""
        fitted, matrices = cls.fit_encode(data, "auto", dtype, Scaler.fit)
        return fitted, fitted.scale(matrices)

    @property
    def inputs(self) -> list[str]:
        """The names of the raw views. The other encoders' matrices are made of these."""
        names = [encoder.name for encoder in self.encoders]
        return [encoder.name for encoder in self.encoders if encoder.beside not in names]

    @property
    def columns(self) -> dict[str, dict[str, str]]:
        """For each raw view, the columns that are used, with their kinds."""
        columns: dict[str, dict[str, str]] = {name: {} for name in self.inputs}
        for encoder in self.encoders:
            columns[encoder.name if encoder.name in columns else encoder.beside].update(encoder.kinds)
        return columns

    def encode(self, data: "MultiViewData") -> list[Matrix]:
        """New rows' matrices before scaling. Views go by their fitted names, and all rows lack one that is left out."""
        matrices = []
        for encoder, scaler in zip(self.encoders, self.scalers):
            view = data.raw.get(encoder.name, data.raw.get(encoder.beside))
            matrix = absent_view(len(data), encoder.n_features) if view is None else _encode_new(view, encoder)
            matrices.append(check_matrix(matrix, self.dtype if scaler.origin is None else np.float64, _title(encoder)))
        return matrices

    def scale(self, matrices: list[Matrix]) -> Views:
        present = presence(matrices)
        if len(empty := np.flatnonzero(~present.any(axis=1))):
            raise ValueError(f"Row {empty[0]} (counted from 0) lacks every view. Remove it, or give it at least one.")
        scaled = [scaler.transform(*pair) for scaler, *pair in zip(self.scalers, matrices, present.T)]
        scaled = [each if own.origin is None else each.astype(self.dtype) for each, own in zip(scaled, self.scalers)]
        graphs = {v: known_cells(matrices[v]) for v, each in enumerate(self.encoders) if isinstance(each, EdgeEncoder)}
        return Views(scaled, present, graphs)

    def transform(self, data: "MultiViewData") -> Views:
        return self.scale(self.encode(data))


def encode_views(data: "MultiViewData") -> tuple[list[Encoded], list[str]]:
    """Fit encoders on the data's rows. Gives the matrices, with those of pretrained models last, and notes."""
    encoded, notes = list[Encoded](), list[str]()
    for name, view in data.raw.items():
        known, key = _ENCODED.setdefault(view, {}), fingerprint([name, dict(data.pretrained)])
        if key not in known:
            known[key] = _fit_view(name, view, data.pretrained)
        if not known[key][0] and data.schema is None:  # among files, one that gives nothing is only noted
            raise ValueError(f"The view {name!r} has no column to learn from. {' '.join(known[key][1])}")
        encoded, notes = encoded + known[key][0], notes + known[key][1]
    if not encoded:
        raise ValueError(f"There is no column to learn from. {' '.join(notes)}")
    return sorted(encoded, key=lambda each: bool(each.encoder.beside)), notes


def marked_views(data: "MultiViewData") -> list[Matrix]:
    """The encoded matrices, marked with their source wherever they do not tell all themselves."""
    matrices = []
    for encoder, matrix in encode_views(data)[0]:
        view = data.raw[encoder.name if encoder.name in data.raw else encoder.beside]
        is_more = bool(encoder.texts) or isinstance(view, GraphView)  # than its matrix shows
        source = provenance_of(view.values) or Provenance(encoder, raw=view if is_more else None)
        is_plain = data.schema is None and not (is_more or encoder.knows_columns or encoder.raw_counts)
        matrices.append(matrix if is_plain else replace(source, encoder=encoder, schema=data.schema).mark(matrix))
    return matrices


def special_steps(data: "MultiViewData") -> list[tuple[int, str]]:
    """The views that need a step which most data does not, each with its name.

    They count in a trial's key as a method's `revision` does, so that trials which were run without them never resume.
    """
    steps, groups = [], group_numbers(data.groups, len(data))
    for v, (encoder, matrix) in enumerate(encode_views(data)[0]):
        if redacted(encoder, matrix, groups).has_redactions:
            steps.append((v, "redacted"))
        if _has_far_columns(matrix, "auto"):
            steps.append((v, "moved to the origin"))
        if isinstance(matrix, np.ndarray) and matrix.shape[1] > NARROW:
            with_blanks = matrix[np.isnan(matrix.sum(axis=1)) & present_rows(matrix)]
            steps += [(v, "zeros beside blanks")] * (not np.nan_to_num(with_blanks).any(axis=1).all())
    return steps


def _has_far_columns(matrix: Matrix, scale: str) -> bool:
    return matrix.dtype.itemsize >= 4 and column_origins(matrix, scale) is not None


def _fit_view(name: str, view: RawView, models: Mapping[str, str | None]) -> tuple[list[Encoded], list[str]]:
    if isinstance(view, GraphView):
        return [Encoded(EdgeEncoder.of_nodes(name, view), view.values)], []
    if (source := provenance_of(view.values)) and not view.kinds:
        return [Encoded(replace(source.encoder, name=name), as_matrix(view.values, name))], []
    plain = fit_encoder(name, view)
    embedders, notes = fit_embeddings(plain, view, models)
    encoded = [Encoded(encoder, encoder.encode(view)) for encoder in [plain, *embedders] if encoder.columns]
    notes += [note for encoder, matrix in encoded for note in encoder.remarks(view, matrix)]
    return encoded, encoding_notes(plain, view) + notes


def _encode_new(view: RawView, encoder: ViewEncoder) -> Matrix:
    """Columns are matched by name where both sides have names. Otherwise a matrix holds the features already."""
    source: Provenance | None = provenance_of(view.values)
    if source and source.encoder.texts:
        is_same = fingerprint(source.encoder) == fingerprint(encoder)
        original = None if is_same or not encoder.knows_columns else source.original(view.values)
        return _as_features(view, encoder) if original is None else _encode_new(original, encoder)
    if not (view.has_names and encoder.knows_columns) and not isinstance(encoder, EdgeEncoder):
        is_features = not is_frame(view.values) and (encoder.texts or encoder.inputs == encoder.numbers)
        if is_features or len(view.columns) != len(encoder.inputs):
            return _as_features(view, encoder)
        view = view.renamed(encoder.inputs)
    matrix = encoder.encode(view)
    _warn(encoder.remarks(view, matrix))
    return matrix


def _as_features(view: RawView, encoder: ViewEncoder) -> Matrix:
    matrix = as_matrix(view.values, _title(encoder))
    if matrix.shape[1] != encoder.n_features:
        width = len(encoder.origins if encoder.texts else encoder.inputs)
        raise ValueError(f"{_title(encoder)} has {matrix.shape[1]} columns, but the model was fitted on {width}.")
    return without_redacted(encoder, matrix)


def _title(encoder: ViewEncoder) -> str:
    return view_title(encoder.name, first=True)


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, InputWarning, stacklevel=5)
