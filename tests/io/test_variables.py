import h5py
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from mvrl import read_data
from mvrl.core.matrices import dense
from mvrl.data.views import present_rows

RNG = np.random.default_rng(0)
VIEWS = [RNG.random((12, 5)), RNG.random((12, 20)), RNG.random((12, 12))]
Y = np.arange(12) % 3
PRESENT = np.ones((12, 3), bool)
PRESENT[[0, 1, 1, 5], [0, 1, 2, 2]] = False


def cell(items):
    array = np.empty(len(items), object)
    for position, item in enumerate(items):
        array[position] = item
    return array


LABEL_FORMS = [
    Y + 1,
    Y[:, None].astype(float),
    np.eye(3)[Y],
    sp.csc_array(np.eye(3)[Y].T),
    cell([Y, Y, Y]),
    cell([["ant", "bee", "cicada"][code] for code in Y]),
    np.array(["ant", "bee", "cicada"])[Y],
]
VIEW_FORMS = [
    lambda views: {"stuff": cell(views)},
    lambda views: dict(zip(["m1", "m2", "m10"], views)),
    lambda views: {"s": dict(zip("abc", views))},
    lambda views: {"stuff": cell(views), "again": views[0], "names": cell(["a", "b", "c"]), "k": 3},
]


@given(st.sampled_from(VIEW_FORMS), st.sampled_from(LABEL_FORMS), st.booleans(), st.booleans())
def test_every_convention_gives_the_same_data(tmp_path_factory, arrange, labels, turned, sparse):
    path = tmp_path_factory.getbasetemp() / "any.mat"
    views = [sp.csc_array(view) if sparse else view for view in VIEWS]
    savemat(path, {**arrange([view.T if turned else view for view in views]), "q": labels})
    data = read_data(path)
    np.testing.assert_array_equal(data.y, Y)
    np.testing.assert_array_equal(np.hstack([dense(view) for view in data.views]), np.hstack(VIEWS))


def test_version_7_3(tmp_path):
    with h5py.File(tmp_path / "new.mat", "w", userblock_size=512) as file:
        items = [file.create_dataset(f"#refs#/{v}", data=view.T) for v, view in enumerate(VIEWS[:2])]
        file.create_dataset("X", data=[[item.ref for item in items]], dtype=h5py.ref_dtype)
        file["gnd"] = Y[None].astype(float)
        for item in (*items, file["gnd"], file["X"]):
            item.attrs["MATLAB_class"] = np.bytes_("cell" if item.name == "/X" else "double")
    with (tmp_path / "new.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    data = read_data(tmp_path / "new.mat")
    np.testing.assert_array_equal(np.hstack(data.views), np.hstack(VIEWS[:2]))
    np.testing.assert_array_equal(data.y, Y)


@pytest.mark.parametrize("mask", [PRESENT, PRESENT.T, ~PRESENT, cell(list(PRESENT.T * 1.0))])
@pytest.mark.parametrize("arrange", VIEW_FORMS[:2])
def test_a_mask_marks_missing_views(tmp_path, mask, arrange):
    views = [view * present[:, None] for view, present in zip(VIEWS, PRESENT.T)]
    savemat(tmp_path / "a.mat", {**arrange([sp.csc_array(views[0]), *views[1:]]), "w": mask, "q": Y})
    data = read_data(tmp_path / "a.mat")
    np.testing.assert_array_equal(np.column_stack([present_rows(view) for view in data.views]), PRESENT)
    np.testing.assert_array_equal(data.y, Y)


def test_two_readings_name_the_option_that_settles_them(tmp_path):
    path = tmp_path / "two.mat"
    savemat(path, {"raw": cell(VIEWS), "scaled": cell([view * 2 for view in VIEWS]), "fine": Y, "coarse": Y // 2})
    with pytest.raises(ValueError, match=r"'coarse', 'fine' could be the labels. Name one with `labels`"):
        read_data(path)
    with pytest.raises(ValueError, match=r"'raw', 'scaled' could hold the views. Name one with `views`"):
        read_data(path, labels="fine")
    data = read_data(path, labels="coarse", views=["scaled"])
    assert (data.classes, data.view_names) == (["0", "1"], ["scaled.1", "scaled.2", "scaled.3"])


@pytest.mark.parametrize(
    ("y", "expected"), [([-1, 0, 1], [-1, 0, 1]), ([-1, 1, 1], [0, 1, 1]), ([np.nan, 2, 5], [-1, 0, 1])]
)
def test_npz_with_unlabelled_rows_and_ids(tmp_path, y, expected):
    ids = [f"p{row}" for row in range(12)]
    np.savez(tmp_path / "a.npz", text=VIEWS[0], image=VIEWS[1], y=np.tile(y, 4), ids=ids, train=Y > 0)
    data = read_data(tmp_path / "a.npz")
    assert (data.view_names, data.ids, data.y.tolist()) == (["text", "image"], ids, expected * 4)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"X": cell(VIEWS[:2]), "q": Y[:-1]}, "11 entries for 12 examples"),
        ({"X": cell([VIEWS[0], VIEWS[1][:-1]]), "q": Y}, "X.2 is 11 x 20"),
        ({"X": cell([VIEWS[0], VIEWS[1] * np.inf]), "q": Y}, "'X.2', row 1, column 1 is infinite"),
    ],
)
def test_variables_that_do_not_fit_together(tmp_path, variables, message):
    savemat(tmp_path / "a.mat", variables)
    with pytest.raises(ValueError, match=message):
        read_data(tmp_path / "a.mat")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_no_code_runs_from_a_file(tmp_path):
    np.savez(tmp_path / "a.npz", view=VIEWS[0], y=cell([Trap(tmp_path / "ran")]))
    with pytest.raises(ValueError, match="without pickled objects"):
        read_data(tmp_path / "a.npz")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["a.mat", "a.npz", "a.npy", "a.h5ad", "a.h5mu"])
def test_a_damaged_file(tmp_path, name):
    (tmp_path / name).write_bytes(b"half a download" * 20)
    with pytest.raises(ValueError, match="cannot be read as"):
        read_data(tmp_path / name)


def test_sizes_are_refused_before_anything_is_unpacked(tmp_path):
    with h5py.File(tmp_path / "a.h5ad", "w") as file:
        file.create_dataset("X", shape=(10**6, 10**6), dtype="f4", chunks=(10, 10))
    sp.save_npz(tmp_path / "b.npz", sp.csr_array((3, 10**9)))
    for name in ("a.h5ad", "b.npz"):
        with pytest.raises(ValueError, match="too large"):
            read_data(tmp_path / name)


@pytest.mark.parametrize(
    ("file", "n_rows", "widths", "n_classes", "n_missing"),
    [
        ("100leaves/100Leaves.mat", 1600, [64, 64, 64], 100, 0),
        ("3sources/3-sources.mat", 169, [3560, 3631, 3068], 6, 0),
        ("3sources_incomplete/Data_3Sources.mat", 416, [3560, 3631, 3068], 6, 300),
        ("bbcsport/BBCSport.mat", 544, [3183, 3203], 5, 0),
        ("citeseer/CiteSeer.mat", 3312, [3312, 3703], 6, 0),
        ("course/WebKB.mat", 1051, [2949, 334], 2, 0),
        ("handwritten/Handwritten_fea.mat", 2000, [216, 76, 64, 6, 240, 47], 10, 0),
        ("msrc_v1/MSRC_v1.mat", 210, [24, 576, 512, 256, 254], 7, 0),
    ],
)
def test_the_fields_files_open_without_options(data_dir, file, n_rows, widths, n_classes, n_missing):
    data = read_data(data_dir / file)
    assert [view.shape for view in data.views] == [(n_rows, width) for width in widths]
    assert (len(data.classes), sum((~present_rows(view)).sum() for view in data.views)) == (n_classes, n_missing)


def test_a_mask_that_disagrees_with_rows_of_nan_blanks_nothing(tmp_path):
    views = [np.where(present[:, None], view, np.nan) for view, present in zip(VIEWS, PRESENT.T)]
    savemat(tmp_path / "a.mat", {"X": cell(views), "w": PRESENT[::-1], "q": Y})
    data = read_data(tmp_path / "a.mat")
    np.testing.assert_array_equal(np.hstack(data.views), np.hstack(views))
    assert "The mask 'w' disagrees" in data.notes[0]
