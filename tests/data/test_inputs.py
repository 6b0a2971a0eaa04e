import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import mvrl
from mvrl.core.checks import InputWarning
from mvrl.core.names import name_columns
from mvrl.data.inputs import gather
from mvrl.data.views import check_matrix, present_rows

IDS = [f"p{row}" for row in range(6)]
GENES = pd.DataFrame({"g": np.arange(6.0)}, IDS)
PROTEINS = pd.DataFrame({"p": 10 + np.arange(6.0)}, IDS)
Y = pd.Series(list("abcdef"), IDS)


def joined(views, y):
    inputs = gather(views, y=y)
    return np.hstack(inputs.data.views).tolist(), list(inputs.others["y"])


def test_frames_and_labels_are_joined_on_their_ids():
    assert joined([GENES, PROTEINS[::-1]], Y.sample(frac=1, random_state=0)) == joined([GENES, PROTEINS], Y)


def test_ids_that_partly_overlap_mean_missing_views_and_labels():
    inputs = gather({"genes": GENES.iloc[[3, 1]], "proteins": PROTEINS[:3]}, y=Y[1:3])
    assert inputs.ids.tolist() == ["p3", "p1", "p0", "p2"]
    np.testing.assert_array_equal(np.hstack(inputs.data.views), [[3, np.nan], [1, 11], [np.nan, 10], [np.nan, 12]])
    assert inputs.others["y"].fillna("").tolist() == ["", "b", "", "c"]


@pytest.mark.parametrize("index", [[9, 4, 7, 1, 0, 2], list("xxyyzz")], ids=["row numbers", "identical"])
def test_row_numbers_and_identical_indexes_stay_positional(index):
    second = PROTEINS.set_axis(index if isinstance(index[0], str) else range(6))
    assert joined([GENES.set_axis(index), second], Y.set_axis(index)) == joined([GENES, PROTEINS], Y)


def test_ids_with_none_in_common_stay_positional_with_a_warning():
    with pytest.warns(InputWarning, match="matched by position"):
        assert joined([GENES, PROTEINS.rename(index=str.upper)], Y) == joined([GENES, PROTEINS], Y)
    with pytest.raises(ValueError, match="shares no id"):
        gather([GENES, PROTEINS.rename(index=str.upper)[:4]])


@pytest.mark.parametrize("store", [np.array, sp.csr_array])
def test_a_row_with_one_empty_cell_is_present_however_it_is_stored(store):
    rows = [[np.nan, 0, 0], [np.nan] * 3, [1, 2, 3], [0, 0, 0]]
    assert present_rows(check_matrix(store(np.array(rows)), np.float32)).tolist() == [True, False, True, True]


def test_a_model_encodes_new_categories_and_words_as_it_did_the_old(tmp_path):
    y = np.arange(30) % 3
    sites = pd.DataFrame({"site": np.array(["east", "north", "south"])[y]})
    notes = pd.DataFrame(
        {"text": [f"{['red wool', 'steel pan', 'oak desk'][code]} no {row}" for row, code in enumerate(y)]}
    )
    mvrl.Concatenation().fit({"sites": sites, "notes": notes}, y).save(tmp_path / "model")
    model = mvrl.load(tmp_path / "model")
    assert model.predict({"sites": pd.DataFrame({"site": ["South", "north"]})}).tolist() == [2, 1]
    assert model.predict({"notes": pd.DataFrame({"text": ["a desk of oak"]})}).tolist() == [2]


def test_measured_zeros_with_one_blank_are_a_row_of_the_view():
    mutations = np.zeros((3, 40))
    mutations[0, 0], mutations[1], mutations[2, 7] = np.nan, np.nan, np.nan
    assert present_rows(mutations).tolist() == [True, False, True]


@pytest.mark.parametrize("headings", [[7157, 672, 1956], [400.5, 402.5, 404.5], ["a", "b", 3], ["a", "b", "b"]])
def test_new_columns_are_found_by_their_headings_of_any_kind(headings):
    y = np.arange(40) % 2
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)) + np.outer(y, [4, 0, 0]), columns=headings)
    model = mvrl.Concatenation().fit([frame], y)
    for new in (frame.iloc[:, [1, 2, 0]], frame.to_numpy(), pd.DataFrame(frame.to_numpy(), columns=[5, 6, 7])):
        np.testing.assert_allclose(model.predict_proba([new]), model.predict_proba([frame]))


def test_a_repeated_heading_never_takes_the_name_of_another():
    assert name_columns(["a (2)", "a", "a", "a", "a (2)"]) == ["a (2)", "a", "a (3)", "a (4)", "a (2) (2)"]


@pytest.mark.parametrize("method", [mvrl.Concatenation, mvrl.CCA])
def test_an_infinite_number_beside_text_is_refused_by_its_row(method):
    y = np.arange(30) % 2
    texts = [f"{['red wool', 'oak desk'][code]} no {row}" for row, code in enumerate(y)]
    good = pd.DataFrame({"price": np.arange(30.0), "text": texts})
    bad = good.replace({"price": {3.0: np.inf}})
    model = method().fit([good, np.eye(30)], y)
    for call in (model.score, model.fit):
        with pytest.raises(ValueError, match=r"infinite .* in row 3, column 0"):
            call([bad, np.eye(30)], y)


@pytest.mark.parametrize(("task", "hidden"), [("classification", 7), ("regression", 1e6)])
def test_masked_cells_and_labels_are_unknown(task, hidden):
    rng, y, unknown = np.random.default_rng(0), np.arange(40) % 2, np.arange(40) >= 30
    view, gaps = rng.normal(size=(40, 3)) + y[:, None], rng.random((40, 3)) < 0.1

    def fitted(view, y):
        return mvrl.Concatenation(task=task).fit([view], y).transduction_

    masked = np.ma.array(np.where(gaps, 50, view), mask=gaps), np.ma.array(np.where(unknown, hidden, y), mask=unknown)
    np.testing.assert_array_equal(fitted(*masked), fitted(np.where(gaps, np.nan, view), np.where(unknown, np.nan, y)))


@pytest.mark.parametrize("start", [pd.Timedelta(0), pd.Timestamp("2020-01-01")])
def test_dates_and_durations_never_count_in_their_storage_unit(start):
    days = pd.DataFrame({"stay": np.arange(30.0)})
    times = days.assign(stay=start + pd.to_timedelta(days["stay"], unit="D"))
    model = mvrl.Concatenation(task="regression").fit([days], days["stay"])
    for call in (
        lambda: model.predict([times]),
        lambda: model.fit([times.to_numpy()], days["stay"]),
        lambda: model.fit([days], times["stay"]),
        lambda: model.fit([days.assign(wait=pd.Timedelta(days=3))], days["stay"]),
    ):
        with pytest.raises(ValueError, match="holds dates or durations"):
            call()


def test_one_row_given_as_a_series_is_told_how_to_be_a_frame():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 2)), IDS, ["a", "b"])
    with pytest.raises(ValueError, match="A series counts as one column"):
        mvrl.Concatenation().fit([frame], np.arange(6) % 2).predict([frame.iloc[0]])
