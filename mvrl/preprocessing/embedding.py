"""Views that a pretrained model makes of a table's free text or of its paths to pictures."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import platformdirs
import xxhash

from mvrl.core.atomic import atomic_file
from mvrl.core.devices import choose_device
from mvrl.core.matrices import Matrix
from mvrl.core.names import counted, listed
from mvrl.core.storable import storable
from mvrl.data.kinds import length_in_words
from mvrl.data.raw import RawView
from mvrl.preprocessing.encoders import ViewEncoder
from mvrl.preprocessing.pretrained import INSTALL, is_installed, load_network, locate

DEFAULT_MODELS = {"text": "sentence-transformers/all-MiniLM-L6-v2", "image": "facebook/dinov2-small"}
MIN_TEXTS = 10  # fewer different ones are not worth a download
_BATCH = 16
_RECIPE = {"text": 1, "image": 2}  # part of the cache's path: raise it if `pretrained` comes to give other vectors


@storable("Pretrained")
@dataclass(frozen=True)
class Pretrained:
    """A pretrained model at one revision. Its weights are not saved with a model of ours."""

    kind: str  # "text" or "image"
    name: str  # on Hugging Face, or its folder's absolute path
    revision: str  # its commit, or a hash of its folder

    @classmethod
    def named(cls, kind: str, name: str) -> "Pretrained":
        """The model in the folder `name`, or else the one of that name on Hugging Face."""
        folder = Path(name).expanduser()
        name = str(folder.resolve()) if folder.is_dir() else name
        return cls(kind, name, locate(name)[1])

    def embed(self, cells: Sequence[str]) -> dict[str, np.ndarray]:
        """The vector of each text, or of each path to a picture that can be read. What was embedded once is kept."""
        folder = locate(self.name, self.revision)[0]
        vectors, pending = {}, {}
        for cell in dict.fromkeys(cells):
            if content := self._content(cell):
                file = self._cache_file(content)
                try:
                    vectors[cell] = np.load(file)
                except (OSError, ValueError, EOFError):
                    pending[cell] = file
        return vectors | self._compute(folder, pending) if pending else vectors

    def _compute(self, folder: Path, pending: dict[str, Path]) -> dict[str, np.ndarray]:
        from tqdm.auto import tqdm

        network, vectors = load_network(self.kind, folder, choose_device()), {}
        cells = sorted(pending, key=len)  # texts of like length need little padding
        title = f"Embedding with {Path(self.name).name}"
        with tqdm(total=len(cells), desc=title, unit=self.kind, disable=len(cells) == 1, mininterval=1) as progress:
            for batch in (cells[start : start + _BATCH] for start in range(0, len(cells), _BATCH)):
                for cell, vector in zip(batch, network(list(map(self._content, batch)))):
                    if vector is not None:
                        vectors[cell] = vector
                        _keep(vector, pending[cell])
                progress.update(len(batch))
        return vectors

    def _content(self, cell: str) -> bytes:
        if self.kind == "text":
            return cell.encode(errors="replace")
        with suppress(OSError, ValueError):
            if Path(cell).is_file():
                return Path(cell).read_bytes()
        return b""

    def _cache_file(self, content: bytes) -> Path:
        """A file for each vector needs no lock, so that the jobs of a cluster can share the cache."""
        root = Path(os.environ.get("MVRL_CACHE") or platformdirs.user_cache_dir("mvrl"))
        key = xxhash.xxh3_128_hexdigest(content)
        return root / "embeddings" / f"{self.kind}-{self.revision}-{_RECIPE[self.kind]}" / key[:2] / f"{key}.npy"


def _keep(vector: np.ndarray, file: Path) -> None:
    with suppress(OSError), atomic_file(file) as draft, draft.open("wb") as stream:  # a read-only cache only costs time
        np.save(stream, vector)


@storable("EmbeddingEncoder")
@dataclass(frozen=True, kw_only=True)
class EmbeddingEncoder(ViewEncoder):
    """Features are a pretrained model's vector of each row's picture, or of its columns of text taken together."""

    model: Pretrained
    width: int  # the length of a vector
    embedded: list[str] = field(default_factory=list)  # the columns that it reads

    @property
    def texts(self) -> list[str]:
        return self.embedded

    @property
    def origins(self) -> list[str]:
        return self.embedded[:1] * self.width

    @property
    def features(self) -> list[str]:
        return [f"{' + '.join(self.embedded)}: dimension {position + 1}" for position in range(len(self.origins))]

    @property
    def description(self) -> list[str]:
        return [f"{listed(self.embedded, 4)} embedded by {self.model.name}"]

    def encode(self, view: RawView) -> Matrix:
        """A row with no text, or with a picture that cannot be read, lacks the view."""
        cells = self._cells(view)
        vectors, absent = self.model.embed(cells), np.full(self.width, np.nan, np.float32)
        return np.array([vectors.get(cell, absent) for cell in cells]).reshape(len(cells), self.width)

    def remarks(self, view: RawView, matrix: Matrix) -> list[str]:
        unread = [cell for cell, value in zip(self._cells(view), matrix[:, 0]) if cell and np.isnan(value)]
        names = listed([Path(cell).name for cell in unread], 4)
        note = f"Cannot read {counted(len(unread), 'picture')}, so their rows lack the view {self.name!r}: {names}."
        return [note] if unread else []

    @property
    def kinds(self) -> dict[str, str]:
        return dict.fromkeys(self.embedded, "picture" if self.model.kind == "image" else "text")

    def _cells(self, view: RawView) -> list[str]:
        return _joined(view, list(self.find(view.columns).values()))


def fit_embeddings(
    plain: ViewEncoder, view: RawView, models: Mapping[str, str | None]
) -> tuple[list[ViewEncoder], list[str]]:
    """An encoder for a view's prose and for each of its columns of pictures, beside the `plain` one; and notes.

    `models` may name a model for "text" and for "image", or "none". Otherwise MVRL_TEXT_ENCODER and MVRL_IMAGE_ENCODER
    do, and otherwise they are the `DEFAULT_MODELS`, if the extra is installed.
    """
    name, encoders, notes = plain.name, list[ViewEncoder](), list[str]()
    prose = [column for column in plain.words if _is_prose(view.cells(column))]
    wanted = [("text", prose, "embedding")] if prose else []
    wanted += [("image", [column], column) for column, kind in view.kinds.items() if kind == "picture"]
    for kind, columns, suffix in wanted:
        given = models.get(kind) or os.environ.get(f"MVRL_{kind.upper()}_ENCODER")
        chosen, problem = _choose(kind, given, list(filter(None, _joined(view, columns))))
        if chosen:
            own_name, beside = (f"{name}.{suffix}", name) if encoders or plain.columns else (name, "")
            model, width = chosen
            encoders.append(
                EmbeddingEncoder(own_name, plain.inputs, [], beside=beside, model=model, width=width, embedded=columns)
            )
        elif problem:
            outcome = "Left out the pictures" if kind == "image" else "Only the words count"
            notes.append(f"{outcome} in {listed(columns)} of view {name!r}. {problem}")
    return encoders, notes


def _choose(kind: str, given: str | None, cells: list[str]) -> tuple[tuple[Pretrained, int] | None, str]:
    """The model and its width, or why there is none. One that was asked for by name must load."""
    is_text = kind == "text"
    if str(given).lower() in ("none", "false") and given:
        return None, "" if is_text else "Their encoder is turned off."
    if is_text and not given and (not is_installed() or len(set(cells)) < MIN_TEXTS):
        return None, ""
    if not is_text and not (cells := list(filter(os.path.isfile, cells))):
        return None, "None of the files is there. A path starts at its table's folder, and no address is fetched."
    if not given and not is_installed():
        return None, f"To use them: {INSTALL}"
    try:
        model = Pretrained.named(kind, given or DEFAULT_MODELS[kind])
    except ValueError as error:
        if given or not is_text:
            raise ValueError(f"{error} dataset.{kind}_encoder takes a name, a folder or none.") from error
        return None, f"{error} dataset.text_encoder=none does not try."
    vector = next((vector for cell in cells for vector in model.embed([cell]).values()), None)
    return (None, "None of them can be read.") if vector is None else ((model, len(vector)), "")


def _is_prose(cells: list[str]) -> bool:
    return bool(np.mean([length_in_words(cell) for cell in list(filter(None, cells))[:1000]]) >= 2)


def _joined(view: RawView, columns: list[str]) -> list[str]:
    return ["\n".join(filter(None, cells)) for cells in zip(*map(view.cells, columns))]
