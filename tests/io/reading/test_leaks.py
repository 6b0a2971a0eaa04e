from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from mvrl import MultiViewData, read_data
from mvrl.data.leaks import find_label_copies, without_label_copies

TRUTH = np.arange(90) % 3
Y = np.where(np.arange(90) < 24, TRUTH, -1)
NOISE = np.random.default_rng(0).integers(0, 3, (90, 50)).astype(float)
VALUES = np.random.default_rng(1).uniform(30, 50, 90)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        (TRUTH, [50]),
        (7.5 - 2 * TRUTH, [50]),
        (np.where(Y < 0, np.nan, Y), [50]),
        (np.eye(3)[TRUTH], [50, 51, 52]),
        (TRUTH + np.linspace(0, 0.1, 90), []),
        (TRUTH == 1, []),
    ],
)
def test_copies_are_found_and_good_features_are_not(store, extra, expected):
    assert find_label_copies(store(np.column_stack([NOISE, extra])), Y, ["0", "1", "2"]) == expected


def test_features_that_agree_with_few_labels_by_luck_stay():
    words = np.random.default_rng(0).integers(0, 2, (200, 3000)).astype(float)
    y = np.where(np.arange(200) < 8, np.arange(200) % 2, -1)
    assert (words[:8] == y[:8, None]).all(axis=0).any()
    assert find_label_copies(words, y, ["0", "1"]) == []


@pytest.mark.parametrize(
    ("extra", "kept"), [(np.log(VALUES), 50), (-3 * VALUES, 50), (VALUES + NOISE[:, 0], 51), (VALUES > 40, 51)]
)
def test_a_value_in_other_units_is_a_copy(extra, kept):
    y = np.where(Y < 0, np.nan, VALUES)
    data = MultiViewData([], [], y, [], list(range(90)), task="regression")
    data = replace(data, views=[np.column_stack([NOISE, extra])])
    assert without_label_copies(data, y).views[0].shape[1] == kept


def test_the_reader_leaves_a_copy_out_and_says_so(tmp_path, capsys):
    names = np.array(["ant", "bee", "fly"])[TRUTH]
    pd.DataFrame({"x": NOISE[:, 0], "code": TRUTH, "kind": names}).to_csv(tmp_path / "view.csv")
    pd.DataFrame({"label": names[:24]}).to_csv(tmp_path / "labels.csv")
    np.testing.assert_array_equal(read_data(tmp_path).views[0], NOISE[:, :1])
    assert "Left out 'code', 'kind' of view 'view': it copies the label" in capsys.readouterr().out
