import gzip

import numpy as np
import pandas as pd
import pytest
from sklearn.cross_decomposition import CCA

from mvrl.grading.cca import CCAGrader, read_word_vectors
from mvrl.grading.exam import Exam


def test_similarity_is_the_mean_canonical_correlation_of_scikit_learn(vectors_file):
    answers = ["The first item, of two: a cat!", "the first item ITEM of 2, a cat unheard"]
    result = Exam(["?"] * 2, ["A stack is a data structure."] * 2, answers, CCAGrader(vectors_file)).suggest()
    views = [["stack", "data", "structure"], ["first", "item", "two", "cat"]]
    views = [np.column_stack(list(read_word_vectors(vectors_file, words).values())) for words in views]
    left, right = CCA(3, tol=1e-14, max_iter=5000).fit_transform(*views)
    expected = np.corrcoef(left.T, right.T).diagonal(3).mean()
    np.testing.assert_allclose(result.similarity, expected, atol=1e-5)
    np.testing.assert_allclose(result.suggested_grade, 5 * expected, atol=1e-4)


def test_mohler(data_dir):
    rows = pd.read_csv(data_dir / "mohler/mohler.csv", keep_default_na=False)
    grader = CCAGrader(data_dir / "glove/glove.840B.300d.subset.txt.gz")
    result = Exam(rows.question, rows.reference, rows.answer, grader).suggest(review=0)
    assert result.similarity.corr(rows.score) == pytest.approx(0.46, abs=0.01)


def test_word2vec_header_gzip_capitals_and_entries_with_spaces(tmp_path):
    path = tmp_path / "vectors.vec.gz"
    path.write_bytes(gzip.compress(b"5 2\r\nCat 1 1 \r\ncat 1 2\r\nat name@host 9 9\r\nat 3 4\r\nParis 5 6\r\n"))
    vectors = read_word_vectors(path, {"cat", "at", "paris", "dog"})
    assert {word: vector.tolist() for word, vector in vectors.items()} == {"cat": [1, 2], "at": [3, 4], "paris": [5, 6]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.txt", b"dog 1 2 3\ncat 1 2\n", "line 2"),
        ("v.txt", b"cat nan 2\n", "line 1"),
        ("v.bin", b"1 2\ncat \x00\x9f\x92\x96\x01\x02\x03\xff\n", "text format"),
        ("v.txt", b"", "no word vectors"),
        ("v.gz", gzip.compress(b"cat 1 2\n" * 9, mtime=0)[:-9], "cut short"),
    ],
)
def test_a_bad_vector_file_is_explained(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_word_vectors(tmp_path / name, {"cat"})
