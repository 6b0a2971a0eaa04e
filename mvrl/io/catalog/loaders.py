"""How each public data set is made from its files."""

import gzip
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import loadmat

from mvrl.data.graph import GraphView
from mvrl.data.multiview import MultiViewData
from mvrl.io.catalog.download import read_file

ADS_COLUMNS = {"url": slice(4, 461), "origurl": slice(461, 956), "ancurl": slice(956, 1428)}
N_ADS, N_OTHERS = 138, 845  # the MvDGAT paper's 983 rows have these class sizes; which rows they were is unknown
NEWS_CLASSES = {
    "fox": ["health", "science_technology", "sports", "travel"],
    "cnn": ["crime", "entertainment", "health", "living", "politics", "technology", "travel"],
}
MIN_WORD_COUNT = 10  # gives the MvDGAT paper's vocabularies of 5,477 and 7,989 words
MAX_ROTATION_DEGREES = 45


def load_course(data_dir: Path) -> MultiViewData:
    """WebKB's course pages (Blum and Mitchell 1998): the words of a page, and of the links to it."""
    (page, links), labels = _read_cell(data_dir, "course/WebKB.mat", "X", "Y")
    views = {"page": sparse.csr_array(page), "links": sparse.csr_array(links)}
    return _assemble(views, labels, ["course", "non-course"])


def load_bbcsport(data_dir: Path) -> MultiViewData:
    """BBC sports news (Greene and Cunningham): word counts in two segments of each article."""
    (first, second), labels = _read_cell(data_dir, "bbcsport/BBCSport.mat", "data", "truelabel")
    return _assemble({"segment1": first.T, "segment2": second.T}, labels[0, 0])


def load_3sources(data_dir: Path) -> MultiViewData:
    """News stories that three outlets all reported (Greene and Cunningham 2009), as word counts."""
    views, labels = _read_cell(data_dir, "3sources/3-sources.mat", "X", "Y")
    return _assemble(dict(zip(("bbc", "guardian", "reuters"), views, strict=True)), labels)


def load_100leaves(data_dir: Path) -> MultiViewData:
    """Sixteen leaves from each of a hundred species (Mallah, Cope and Orwell 2013)."""
    (margin, shape, texture), labels = _read_cell(data_dir, "100leaves/100Leaves.mat", "data", "truth")
    return _assemble({"margin": margin.T, "shape": shape.T, "texture": texture.T}, labels)


def load_citeseer(data_dir: Path) -> MultiViewData:
    """Papers (Giles et al. 1998, Sen et al. 2008): their citation links and their words."""
    (citations, words), labels = _read_cell(data_dir, "citeseer/CiteSeer.mat", "fea", "gt")
    return _assemble({"citations": GraphView(_as_floats(citations)), "words": words}, labels)


def load_msrc_v1(data_dir: Path) -> MultiViewData:
    """Photographs of seven kinds of object (Winn and Jojic 2005), under five descriptors."""
    views, labels = _read_cell(data_dir, "msrc_v1/MSRC_v1.mat", "fea", "gt")
    return _assemble(dict(zip(("colour_moments", "hog", "gist", "lbp", "centrist"), views, strict=True)), labels)


def load_handwritten(data_dir: Path) -> MultiViewData:
    """UCI Multiple Features (Duin): handwritten digits under six descriptors."""
    return read_file(data_dir, "handwritten/Handwritten_fea.mat", _read_handwritten)


def _read_handwritten(path: Path) -> MultiViewData:
    import h5py

    with h5py.File(path) as file:
        views = [file[reference][()] for reference in file["X"][0]]
        named = dict(zip(("fac", "fou", "kar", "mor", "pix", "zer"), views, strict=True))
        return _assemble(named, file["Y"][()] - 1)


def _read_cell(data_dir: Path, name: str, views: str, labels: str) -> tuple[list[Any], np.ndarray]:
    def read(path: Path) -> tuple[list[Any], np.ndarray]:
        variables = loadmat(str(path), variable_names=(views, labels))
        return list(variables[views].ravel()), variables[labels]

    return read_file(data_dir, name, read)


def load_ads(view_names: tuple[str, str], data_dir: Path) -> MultiViewData:
    """UCI Internet Advertisements (Kushmerick 1999): two of the three views, on a fixed sample of the 3,279 rows."""
    cells = read_file(data_dir, "ads/ad-dataset.zip", read_ads)
    is_other = cells[:, -1] != b"ad."
    random = np.random.RandomState(0)
    ads = random.choice(np.flatnonzero(~is_other), N_ADS, replace=False)
    others = random.choice(np.flatnonzero(is_other), N_OTHERS, replace=False)
    rows = np.sort(np.concatenate([ads, others]))
    views = {name: sparse.csr_array(cells[rows, ADS_COLUMNS[name]] == b"1") for name in view_names}
    return _assemble(views, is_other[rows], ["ad", "non-ad"], rows)


def read_ads(path: Path) -> np.ndarray:
    with zipfile.ZipFile(path) as archive, archive.open("ad.data") as table:
        return np.loadtxt(table, dtype="S8", delimiter=",")


def load_news(outlet: str, data_dir: Path) -> MultiViewData:
    """FOX or CNN web news (Qian and Zhai 2014). View 1 is the image, as in the MvDGAT paper's tables."""

    def matrix(stem: str, variable: str) -> Any:
        name = f"{outlet}/{outlet.upper()}_{stem}.mat"
        return read_file(data_dir, name, lambda path: loadmat(str(path))[variable])

    image = matrix("ImageFeatureNormalizedMat", "imageFeatureNormalizedMat").T
    text = sparse.csr_array(matrix("TFIDF_Normalized", "TFIDF_Normalized").T)
    labels = matrix("LabelMat", "labelMat").toarray().argmax(axis=1)
    common = read_file(data_dir, f"{outlet}/WordCnt.txt", _word_counts) >= MIN_WORD_COUNT
    return _assemble({"image": image, "text": text[:, np.flatnonzero(common)]}, labels, NEWS_CLASSES[outlet])


def _word_counts(path: Path) -> np.ndarray:
    return np.array([int(line.split()[-1]) for line in path.read_bytes().splitlines()])


def load_digit_halves(data_dir: Path) -> MultiViewData:
    """The left and right halves of the 8 x 8 digits that come with scikit-learn (Alpaydin and Kaynak 1998)."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    left, right = (half.reshape(len(half), -1) for half in np.split(digits.images, 2, axis=2))
    return _assemble({"left": left, "right": right}, digits.target)


def load_noisy_mnist(data_dir: Path, rotate: bool = False, n_rows: int | None = None) -> MultiViewData:
    """MNIST beside another image of the same digit under uniform noise (Wang et al. 2015), all in [0, 1].

    `rotate` turns view 1 by up to 45 degrees. `n_rows` keeps a fixed random subset, whose rows equal the whole set's.
    """
    if not isinstance(rotate, bool):
        raise ValueError(f"rotate must be true or false, not {rotate!r}.")
    images, labels = _read_mnist(data_dir, "images-idx3"), _read_mnist(data_dir, "labels-idx1")
    total = len(labels)
    if n_rows is not None and not (isinstance(n_rows, int | np.integer) and 2 <= n_rows <= total):
        raise ValueError(f"n_rows must be a whole number from 2 to {total}, not {n_rows!r}.")

    random = np.random.default_rng(0)
    rows = np.sort(random.permutation(total)[:n_rows])
    partners = _same_class_partners(labels, random)[rows]
    angles = random.uniform(-MAX_ROTATION_DEGREES, MAX_ROTATION_DEGREES, total)[rows]
    noisy = random.random(images.shape, dtype=np.float32)[rows]
    noisy += images[partners] / np.float32(255)
    clean = images[rows] / np.float32(255)
    if rotate:
        _rotate_in_place(clean, angles)
    views = {"digit": clean, "noisy": noisy}
    flat = {name: view.clip(0, 1, out=view).reshape(len(rows), -1) for name, view in views.items()}
    return _assemble(flat, labels[rows], rows=rows)


def _same_class_partners(labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Pair each row with the next in a random cycle through its class, so that none is paired with itself."""
    partners = np.empty(len(labels), dtype=np.intp)
    for label in np.unique(labels):
        cycle = random.permutation(np.flatnonzero(labels == label))
        partners[cycle] = np.roll(cycle, 1)
    return partners


def _rotate_in_place(images: np.ndarray, angles: np.ndarray) -> None:
    from scipy import ndimage

    for image, angle in zip(images, angles, strict=True):
        image[:] = ndimage.rotate(image, angle, reshape=False, order=1)


def _read_mnist(data_dir: Path, kind: str) -> np.ndarray:
    return np.concatenate(
        [read_file(data_dir, f"mnist/{part}-{kind}-ubyte.gz", _read_idx) for part in ("train", "t10k")]
    )


def _read_idx(path: Path) -> np.ndarray:
    content = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def _assemble(
    views: Mapping[str, Any], labels: Any, classes: Sequence[str] | None = None, rows: np.ndarray | None = None
) -> MultiViewData:
    """Name the views and number the labels from 0. `classes` names the sorted labels; `rows` are the source's ids."""
    values, y = np.unique(np.ravel(labels), return_inverse=True)
    return MultiViewData(
        views=[_as_floats(view) for view in views.values()],
        view_names=list(views),
        y=y.astype(np.int64),
        classes=list(classes or (str(int(value)) for value in values)),
        ids=[str(row) for row in (range(len(y)) if rows is None else rows)],
    )


def _as_floats(view: Any) -> Any:
    if isinstance(view, GraphView):
        return view
    if sparse.issparse(view):
        return sparse.csr_array(view, dtype=np.float32)
    return np.ascontiguousarray(view, dtype=np.float32)
