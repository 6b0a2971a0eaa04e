import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from mvrl import MultiViewData
from mvrl.evaluation.leaks import LACKED, REPEATS_TIME, find_leaks, label_copies

RNG, LABELLED = np.random.default_rng(0), np.arange(120) < 60
TRUTH = np.arange(120) % 3
NOISE = RNG.integers(0, 3, (120, 50)).astype(float)
TIME, EVENT = RNG.exponential(500, 120).round(), RNG.random(120) < 0.5


def classes(view):
    return MultiViewData({"v": view}, y=np.where(LABELLED, TRUTH, -1), classes=list("abc"))


def measured(extra, y, task):
    return MultiViewData({"v": np.column_stack([NOISE, extra])}, y=y, task=task)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("extra", "n_copies"),
    [(7.5 - 2 * TRUTH, 1), (np.append(1, TRUTH[1:]), 1), (np.eye(3)[TRUTH], 3), (TRUTH + np.linspace(0, 0.1, 120), 0)],
)
def test_copies_are_named_and_good_markers_are_not(store, extra, n_copies):
    found = label_copies(classes(store(np.column_stack([NOISE, extra]))))
    assert sorted(found) == [("v", f"column {51 + number}") for number in range(n_copies)]


def test_features_that_agree_with_few_labels_by_luck_are_no_copies():
    words, y = RNG.integers(0, 2, (200, 3000)).astype(float), np.where(np.arange(200) < 8, np.arange(200) % 2, -1)
    assert (words[:8] == y[:8, None]).all(axis=0).any()
    assert label_copies(MultiViewData([words], y=y, classes=["no", "yes"])) == []


def test_a_value_in_other_units_and_an_event_are_copies_but_no_leaks():
    for data in (measured(np.log1p(TIME), TIME, "regression"), measured(EVENT, np.c_[TIME, EVENT], "survival")):
        assert (label_copies(data), find_leaks(data)) == ([("v", "column 51")], {})


@pytest.mark.parametrize(
    ("extra", "is_leak"),
    [
        (np.where(EVENT, TIME, np.nan), True),
        (np.where(EVENT, 0, TIME / 365), True),
        (np.where(TRUTH == 0, TIME * RNG.random(120), TIME), True),
        (np.log1p(TIME) + RNG.normal(0, 0.5, 120), False),
    ],
)
def test_a_column_that_repeats_the_follow_up_time_is_a_leak(extra, is_leak):
    assert find_leaks(measured(extra, np.c_[TIME, EVENT], "survival")) == (
        {("v", "column 51"): REPEATS_TIME} if is_leak else {}
    )


def test_a_column_that_the_rows_to_predict_lack_is_a_leak_and_a_whole_assay_is_not():
    table = pd.DataFrame({"age": TIME, "gappy": np.where(EVENT, TIME, np.nan)})
    table = table.assign(
        size=np.where(LABELLED, TIME, np.nan), drug=np.where(LABELLED, np.where(EVENT, "x", "y"), None)
    )
    assert find_leaks(classes(table)) == {("v", "size"): LACKED, ("v", "drug"): LACKED}
    assay = np.where(LABELLED[:, None], np.column_stack([NOISE, TRUTH]), np.nan)
    data = MultiViewData({"v": NOISE, "assay": assay}, y=classes(NOISE).y, classes=list("abc"))
    assert find_leaks(data) == {("assay", "column 51"): LACKED}
