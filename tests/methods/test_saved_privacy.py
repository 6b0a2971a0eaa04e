"""A saved model is handed over, so it must give no single row away."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

import mvrl
from mvrl.core.matrices import dense
from mvrl.methods.registry import method_named, method_names

N = 67  # no layer, grid or vocabulary has this size
RNG = np.random.default_rng(0)
IDS = pd.Index([f"patient{number}x" for number in RNG.permutation(N)], name="id")
Y = pd.Series(np.where(RNG.random(N) < 0.5, "ill", "well"), IDS)
SURNAMES = [f"{a}{b}berg" for a in "bcdfghjkl" for b in ("ra", "re", "ri", "ro", "ru", "la", "le", "li")][:N]
GENES = pd.DataFrame(RNG.normal((Y == "ill").to_numpy()[:, None], size=(N, 5)), IDS, list("abcde"))
GENES.iloc[3, 0] = 987654.0
NOTES = pd.DataFrame(
    {
        "text": [f"feels {y} says {name} on tel{1000 + row}" for row, (y, name) in enumerate(zip(Y, SURNAMES))],
        "next of kin": pd.Categorical([f"Ann {SURNAMES[row // 2].title()}" for row in range(N)]),
        "site": [*RNG.choice(["north", "south"], N - 1), "ask Lindberg"],
    },
    IDS,
)
VIEWS = {"genes": GENES, "notes": NOTES}

pytestmark = pytest.mark.filterwarnings("ignore::mvrl.core.checks.InputWarning")


def saved(model, folder):
    model.save(folder)
    return b"".join(file.read_bytes() for file in folder.iterdir()).lower()


def follows_rows(array, by_row):
    """Whether some column, read in the stored order, gives the rows' values away."""
    columns = np.nan_to_num(np.moveaxis(array, array.shape.index(N), 0).reshape(N, -1).astype(float))
    columns = columns[:, columns.std(axis=0) > 0]
    return bool(columns.size) and np.abs(np.corrcoef(by_row, columns.T)[0, 1:]).max() > 0.6


@pytest.mark.parametrize("name", method_names())
def test_no_method_saves_ids_rare_words_or_rows_in_their_order(name, tmp_path):
    model = method_named(name, 0)
    model.set_params(**{"max_epochs": 3} if "max_epochs" in model.get_params() else {}).fit(VIEWS, Y)
    content = saved(model, tmp_path)
    assert [word for word in ("patient", "berg", "tel10", "987654.0") if word.encode() in content] == []
    by_row = [array for array in load_file(tmp_path / "arrays.safetensors").values() if N in array.shape]
    assert model.keeps_rows or not by_row
    assert ("shuffled" in model.privacy_note()) == model.keeps_rows
    for values in (Y == "ill", GENES["b"]):
        assert not any(follows_rows(array, values) for array in by_row)
    orders = [array for array in by_row if array.ndim == 1 and np.array_equal(np.sort(array), np.arange(N))]
    assert all((np.diff(order) == 1).all() for order in orders)  # or it would undo the shuffle
    loaded = mvrl.load(tmp_path)
    assert not any(hasattr(loaded, each) for each in ("ids_", "transduction_", "probabilities_", "embeddings_"))
    np.testing.assert_array_equal(loaded.predict_proba(VIEWS), model.predict_proba(VIEWS))
    assert list(model.ids_) == list(IDS)


def test_common_words_are_kept_and_every_form_of_input_is_redacted_alike(tmp_path):
    data = mvrl.MultiViewData(VIEWS)
    model = mvrl.Concatenation().fit(data.views, Y.to_numpy())
    assert b"berg" not in saved(model, tmp_path)
    assert set(filter(None, model.encoders_[1].words["text"])) == {"feels", "ill", "well", "says", "on"}
    expected = mvrl.Concatenation().fit(VIEWS, Y).predict_proba(VIEWS)
    for views in (VIEWS, data.views, [np.array(dense(view)) for view in data.views]):
        np.testing.assert_allclose(model.predict_proba(views), expected, atol=1e-5)


def test_a_redacted_category_is_not_called_new():
    model = mvrl.Concatenation().fit(VIEWS, Y)
    with warnings.catch_warnings(action="error"):
        assert model.score(VIEWS, Y) == 1


def test_a_name_in_every_visit_of_one_patient_is_rare(tmp_path):
    who = np.arange(120) // 6
    visits = pd.DataFrame({"note": [f"saw {SURNAMES[n]} today at {row}" for row, n in enumerate(who)]})
    visits["patient_id"] = [f"mrn{n}" for n in who]
    content = saved(mvrl.Concatenation().fit([visits], who % 2, groups=who), tmp_path)
    assert (b"berg" in content, b"mrn" in content, b"today" in content) == (False, False, True)


def test_the_record_of_fitted_rows_holds_averages_only(tmp_path):
    mvrl.Concatenation().fit([GENES], Y).save(tmp_path)
    assert mvrl.load(tmp_path).reference().points.n_rows == N // 5
    assert "ids_" not in json.loads((tmp_path / "model.json").read_text())["model"]["state"]


def test_fitted_rows_are_told_by_their_values_under_any_id(tmp_path):
    mvrl.Concatenation().fit({name: view[:40] for name, view in VIEWS.items()}, Y[:40]).save(tmp_path)
    renamed = GENES[::-1].set_axis(IDS)
    assert mvrl.load(tmp_path).seen({"genes": renamed}).tolist() == [False] * (N - 40) + [True] * 40


def test_rows_that_are_equal_by_chance_are_not_taken_for_fitted_ones():
    coarse = np.column_stack([RNG.integers(20, 90, 400), RNG.integers(2, size=(400, 3))])
    assert not mvrl.Concatenation().fit([coarse[:200]], np.arange(200) % 2).seen([coarse[200:]]).any()


@pytest.mark.parametrize("task", ["regression", "survival"])
def test_a_model_without_rows_holds_no_value_or_time_of_one(task, tmp_path):
    values = np.exp(GENES["b"] + RNG.normal(size=N))
    y = values if task == "regression" else pd.DataFrame({"time": values, "event": RNG.random(N) < 0.8})
    content = saved(mvrl.ElasticNet(task=task).fit([GENES], y), tmp_path)
    stored = np.concatenate([array.ravel() for array in load_file(tmp_path / "arrays.safetensors").values()])
    assert np.isin(values.astype(np.float32), stored.astype(np.float32)).sum() <= 2  # the least and the greatest
    assert b"patient" not in content
