"""Algorithm 1 of Mehndiratta and Asawa: a reference and an answer as two views of one latent state."""

import gzip
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.linalg import orth, svdvals

from mvrl.core.matrices import unit_rows
from mvrl.grading.question import Oddity, Question, Scores
from mvrl.grading.text import DIGITS, FUNCTION_WORDS, Text

_NAME_OF_NUMBER = {digits: name for name, digits in DIGITS.items()}
_STOP_WORDS = FUNCTION_WORDS | {
    *("not", "no", "nor", "all", "each", "any", "both", "some", "only", "same", "other", "own", "very", "just", "too"),
    *("more", "most", "few", "up", "down", "out", "over", "under", "again", "once", "between", "through", "about"),
    *("before", "after"),
}
_FORMAT = "Each line must hold a word and its numbers, as in GloVe or word2vec's text format."


class CCAGrader:
    """Scores an answer by its mean canonical correlation with the reference.

    The words of a text are the variables and the dimensions of their vectors are the samples, so the
    correlations are the cosines of the principal angles between two spans. `vectors` is a GloVe or word2vec text file.

    >>> from tempfile import TemporaryDirectory
    >>> from mvrl.grading.text import parse
    >>> question = Question(parse("Which pets?"), parse("cat dog"), [parse("dog and cat")])
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "vectors.txt").write_text("cat 1 0 0 2\\ndog 0 1 3 0")
    ...     next(CCAGrader(Path(folder, "vectors.txt")).score([question])).similarity.round(2).tolist()
    [1.0]
    """

    def __init__(self, vectors: str | Path | None) -> None:
        self.vectors = vectors

    def score(self, questions: Sequence[Question]) -> Iterator[Scores]:
        """Compare each question's answers with its reference."""
        if self.vectors is None:
            raise ValueError("grader=cca needs vectors=FILE, a GloVe or word2vec text file.")
        texts = (text for question in questions for text in (question.reference, *question.answers))
        vectors = read_word_vectors(self.vectors, {word for text in texts for word in _spelled(text)})
        if not vectors:
            raise ValueError(f"{self.vectors} has no word of these answers. Give vectors in their language.")
        rows = {word: row for row, word in enumerate(vectors, start=1)}
        known = np.array(list(vectors.values()))
        table = np.vstack([np.zeros(known.shape[1]), known - known.mean(axis=1, keepdims=True)])  # row 0: unknown
        for question in questions:
            yield _score(question, table, rows)


def _score(question: Question, table: np.ndarray, rows: dict[str, int]) -> Scores:
    def variables(text: Text) -> np.ndarray:
        known = [word for word in dict.fromkeys(_spelled(text)) if word in rows]
        # Stop words stay where nothing else would: "before" can be a whole answer.
        return table[[rows[word] for word in [word for word in known if word not in _STOP_WORDS] or known]]

    reference = question.reference
    reference_span = orth(variables(reference).T)
    reference_words = unit_rows(table[[rows.get(word, 0) for word in _spelled(reference)]])
    similarity, coverage, meaning, oddities = [], [], [], []
    for answer in question.answers:
        words = variables(answer)
        span = orth(words.T)
        correlations = svdvals(reference_span.T @ span)
        similarity.append(correlations.mean() if correlations.size else float(answer.words == reference.words))
        explained = np.square(reference_words @ span).sum(axis=1)
        coverage.append(np.maximum(explained, reference.occurs_in(answer)))
        meaning.append(words.sum(axis=0))
        oddities.append(None if len(words) or answer.words == reference.words else Oddity.UNKNOWN_WORDS)
    share = np.clip(similarity, 0, 1)
    return Scores(share, share, np.array(coverage), unit_rows(np.array(meaning)), oddities)


def _spelled(text: Text) -> list[str]:
    return [_NAME_OF_NUMBER.get(word, word.removesuffix("'s")) for word in text.words]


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
