import gzip
import hashlib

import numpy as np
import pytest
import yaml

from mvrl.core.bundled import bundled
from mvrl.io.catalog import LOADERS, download, load_dataset
from mvrl.io.catalog.download import SOURCES

# rows, the views' widths, classes
SHAPES = {
    "course": (1051, [2949, 334], 2),
    "ads12": (983, [457, 495], 2),
    "ads13": (983, [457, 472], 2),
    "ads23": (983, [495, 472], 2),
    "fox": (1523, [996, 5477], 4),
    "cnn": (2107, [740, 7989], 7),
    "handwritten": (2000, [216, 76, 64, 6, 240, 47], 10),
    "bbcsport": (544, [3183, 3203], 5),
    "3sources": (169, [3560, 3631, 3068], 6),
    "100leaves": (1600, [64, 64, 64], 100),
    "citeseer": (3312, [3312, 3703], 6),
    "msrc_v1": (210, [24, 576, 512, 256, 254], 7),
}
N_IMAGES = 60


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch):
    monkeypatch.setattr(download, "_download", lambda source, path, reader: pytest.skip(f"{path} is missing."))


@pytest.fixture
def tiny_mnist(tmp_path, monkeypatch):
    """Image i is black but for a white pixel i, and shows the digit i % 3."""
    images = np.eye(N_IMAGES, 100, dtype=np.uint8).reshape(-1, 10, 10) * 255
    (tmp_path / "mnist").mkdir()
    for kind, array in {"images-idx3": images, "labels-idx1": np.arange(N_IMAGES, dtype=np.uint8) % 3}.items():
        for part, rows in zip(("train", "t10k"), np.split(array, [50])):
            header = bytes([0, 0, 8, rows.ndim]) + np.array(rows.shape, ">u4").tobytes()
            name, content = f"mnist/{part}-{kind}-ubyte.gz", header + rows.tobytes()
            (tmp_path / name).write_bytes(gzip.compress(content))
            monkeypatch.setitem(SOURCES, name, SOURCES[name]._replace(sha256=hashlib.sha256(content).hexdigest()))
    return tmp_path


@pytest.mark.parametrize("name", SHAPES)
def test_a_set_has_its_documented_shape(name, data_dir):
    data, (n_rows, widths, n_classes) = load_dataset(name, data_dir), SHAPES[name]
    if name == "cnn" and data.views[0].shape[1] == 996:  # the download also has the colour histogram
        widths = [996, widths[1]]
    assert [view.shape for view in data.views] == [(n_rows, width) for width in widths]
    assert len(data.view_names) == len(widths)
    assert len(set(data.ids)) == len(data.y) == n_rows
    assert np.unique(data.y).tolist() == list(range(n_classes)) == list(range(len(data.classes)))


@pytest.mark.parametrize(("name", "label", "count"), [("course", "course", 230), ("ads13", "ad", 138)])
def test_the_smaller_class_has_its_name(name, label, count, data_dir):
    data = load_dataset(name, data_dir)
    assert (data.y == data.classes.index(label)).sum() == count


def test_cnn_says_which_copy_it_is(data_dir):
    with pytest.warns(UserWarning, match="CNN_ImageFeatureNormalizedMat") as caught:
        width = load_dataset("cnn", data_dir).views[0].shape[1]
    assert ("740 of the published 996" if width == 740 else "unverified") in str(caught[0].message)


def test_checksums_match_the_files(data_dir):
    present = {name: source for name, source in SOURCES.items() if source.sha256 and (data_dir / name).exists()}
    for name, source in present.items():
        content = (data_dir / name).read_bytes()
        assert (
            hashlib.sha256(gzip.decompress(content) if source.hash_unpacked else content).hexdigest() == source.sha256
        )


@pytest.mark.parametrize("name", LOADERS)
def test_each_set_has_a_config(name):
    config = yaml.safe_load((bundled("conf") / "dataset" / f"{name}.yaml").read_text())
    assert (config["name"], config["_target_"]) == (name, "mvrl.load_dataset")


def test_digits_are_halves_of_the_images():
    from sklearn.datasets import load_digits

    data, digits = load_dataset("digits"), load_digits()
    np.testing.assert_array_equal(np.dstack([view.reshape(-1, 8, 4) for view in data.views]), digits.images)
    np.testing.assert_array_equal(data.y, digits.target)


def test_the_noisy_view_is_another_image_of_the_same_digit(tiny_mnist):
    data = load_dataset("noisy_mnist", tiny_mnist)
    clean, noisy = data.views
    np.testing.assert_array_equal(clean, np.eye(N_IMAGES, 100, dtype=np.float32), strict=True)
    partners = noisy.argmax(axis=1)
    assert (partners != np.arange(N_IMAGES)).all()
    np.testing.assert_array_equal(data.y[partners], data.y)
    assert (noisy.dtype, noisy.max()) == (np.float32, 1)
    assert noisy.mean() == pytest.approx(0.5, abs=0.02)


def test_a_subset_holds_the_same_rows_as_the_whole_set(tiny_mnist):
    whole, part = (load_dataset("noisy_mnist", tiny_mnist, rotate=True, n_rows=n_rows) for n_rows in (None, 7))
    rows = list(map(int, part.ids))
    assert len(rows) == 7
    for of_part, of_whole in zip([*part.views, part.y], [*whole.views, whole.y]):
        np.testing.assert_array_equal(of_part, of_whole[rows])


def test_rotation_changes_the_first_view_only(tiny_mnist):
    plain, turned = (load_dataset("noisy_mnist", tiny_mnist, rotate=rotate) for rotate in (False, True))
    assert (plain.views[0] != turned.views[0]).any(axis=1).all()
    np.testing.assert_array_equal(plain.views[1], turned.views[1])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cours", {}, "Choose from: digits, course"),
        ("ads12", {"rotate": True}, "ads12 has no option 'rotate'"),
        ("noisy_mnist", {"rows": 5}, "Its options: rotate, n_rows"),
        ("noisy_mnist", {"n_rows": 61}, "from 2 to 60"),
        ("noisy_mnist", {"n_rows": 0.5}, "whole number"),
        ("noisy_mnist", {"rotate": "no"}, "true or false"),
    ],
)
def test_a_mistake_names_its_cause(name, options, message, tiny_mnist):
    with pytest.raises(ValueError, match=message):
        load_dataset(name, tiny_mnist, **options)
