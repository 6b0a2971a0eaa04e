"""Word vectors from a GloVe or word2vec text file."""

import gzip
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

_FORMAT = "Each line must hold a word and its numbers, as in GloVe or word2vec's text format."


def read_word_vectors(path: str | Path, words: Collection[str]) -> dict[str, np.ndarray]:
    """The vectors of those lower-case `words` that the file has, in one pass and without keeping the others.

    A word that the file has only with capitals takes the first such entry. The file may be gzipped.
    """
    path = Path(path)
    if not path.is_file():
        raise ValueError(f"There is no file {path}. Give vectors= a GloVe or word2vec text file.")
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as lines:
            return _select(lines, words, path)
    except (EOFError, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is damaged or cut short ({error}). Download it again.") from None


def _select(lines: Iterable[str], words: Collection[str], path: Path) -> dict[str, np.ndarray]:
    vectors: dict[str, np.ndarray] = {}
    width = 0
    for number, line in enumerate(lines, start=1):
        word, _, rest = line.replace("\t", " ").partition(" ")
        is_wanted = word in words or (word.lower() in words and word.lower() not in vectors)
        if (width and not is_wanted) or not line.strip():
            continue
        fields = rest.split()
        if not width and word.isdigit() and len(fields) == 1:  # word2vec's header: the count and the width
            continue
        width = width or len(fields)
        if len(fields) > width:  # GloVe 840B has entries with spaces, such as "at name@domain.com"
            continue
        vector = _numbers(fields)
        if vector is None or len(vector) != width or width < 2:
            raise ValueError(f"{path}, line {number} is not a word vector. {_FORMAT}")
        if is_wanted:
            vectors[word.lower()] = vector
    if not width:
        raise ValueError(f"{path} holds no word vectors. {_FORMAT}")
    return vectors


def _numbers(fields: list[str]) -> np.ndarray | None:
    try:
        vector = np.array(fields, dtype=np.float64)
    except ValueError:
        return None
    return vector if np.isfinite(vector).all() else None
