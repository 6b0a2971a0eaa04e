import copy
import pickle
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mvrl
from mvrl.core.checks import InputWarning
from mvrl.core.matrices import dense
from mvrl.data.joining import join_ids
from mvrl.data.kinds import category_spellings

N, RNG = 30, np.random.default_rng(0)
Y = np.arange(N) % 2
CLINIC = pd.DataFrame({"age": RNG.normal(60, 9, N), "site": np.array(["north", "south", "east"])[np.arange(N) % 3]})
NOTES = pd.DataFrame({"text": [f"{['no pain', 'sharp pain'][y]} in room {row}" for row, y in enumerate(Y)]})
DATA = mvrl.MultiViewData(
    {"clinic": CLINIC, "notes": NOTES, "genes": RNG.normal(size=(N, 3))},
    y=Y,
    classes=["well", "ill"],
    ids=[f"p{row}" for row in range(N)],
    groups=np.arange(N) // 3,
    covariates=pd.DataFrame({"plate": np.arange(N)}),
    schema={"decimal": ","},
)


def test_it_is_immutable_and_prints_no_id():
    with pytest.raises(FrozenInstanceError):
        DATA.y = None
    with pytest.raises(TypeError):
        DATA.raw["clinic"] = None
    DATA.views.clear()
    assert (len(DATA.views), "p1" in repr(DATA), DATA.with_notes("a").notes, DATA.notes) == (3, False, ["a"], [])
    with pytest.raises(ValueError, match="30 rows, and 'y' has 29"):
        replace(DATA, y=Y[1:])


@settings(max_examples=20, deadline=None)
@given(st.lists(st.integers(0, N - 1), min_size=1, max_size=40))
def test_all_that_belongs_to_a_row_follows_it_and_kinds_stay(rows):
    taken = DATA.take(rows)
    assert (taken.ids, taken.covariates["plate"].tolist()) == ([f"p{row}" for row in rows], rows)
    assert (taken.y.tolist(), taken.groups.tolist()) == (Y[rows].tolist(), DATA.groups[rows].tolist())
    assert taken.raw["clinic"].cells("site") == CLINIC["site"][rows].tolist()
    assert [view.kinds for view in taken.raw.values()] == [{"site": "category"}, {"text": "text"}, {}]


def test_dropping_every_column_drops_the_view():
    assert DATA.drop("clinic", ["site"]).feature_names[0] == ["age"]
    assert DATA.drop("notes", ["text"]).view_names == DATA.select(["clinic", "genes"]).view_names == ["clinic", "genes"]


def test_a_view_that_gives_no_feature_is_refused_unless_it_came_from_files():
    data = replace(DATA, views={**DATA.raw, "names": pd.DataFrame({"code": DATA.ids})})
    with pytest.warns(InputWarning, match="Left out 'code'"):
        assert mvrl.Concatenation().fit(data).score(data) == 1
    with pytest.raises(ValueError, match="'names' has no column"):
        mvrl.Concatenation().fit(replace(data, schema=None))


def test_a_model_takes_its_ids_classes_and_schema_from_the_data():
    model = mvrl.Concatenation().fit(DATA)
    assert (model.ids_.tolist(), model.classes_.tolist(), model.schema_) == (DATA.ids, ["well", "ill"], DATA.schema)
    assert model.score(DATA) == model.score(DATA, DATA.y) == mvrl.Concatenation().fit(DATA, Y).score(DATA) == 1
    with pytest.raises(ValueError, match="labels are for classification"):
        mvrl.Concatenation(task="regression").fit(DATA)


@pytest.mark.parametrize("passed", [list, copy.deepcopy, lambda views: pickle.loads(pickle.dumps(views))])
def test_a_slice_of_the_matrices_still_knows_its_columns(passed):
    model = mvrl.Concatenation().fit(passed([view[5:] for view in DATA.views]), Y[5:])
    frames = {"notes": NOTES, "clinic": CLINIC[["site", "age"]], "genes": DATA.raw["genes"].values}
    np.testing.assert_allclose(model.predict_proba(frames), model.predict_proba(DATA.views[::-1]), atol=1e-6)
    assert model.schema_ == DATA.schema


def test_matrices_with_other_categories_are_encoded_again_unless_they_were_edited():
    model, few = mvrl.Concatenation().fit(DATA), DATA.take([1, 2])
    np.testing.assert_allclose(model.predict_proba(few.views), model.predict_proba(DATA)[[1, 2]], atol=1e-6)
    edited = [view.copy() for view in DATA.views]
    edited[0][:, 0] = 0
    expected = model.predict_proba([np.array(dense(view)) for view in edited])
    np.testing.assert_allclose(model.predict_proba(edited), expected, atol=1e-6)
    assert type(edited[0] + 1) is type(edited[0][:, :2]) is np.ndarray


@given(st.lists(st.lists(st.text("ab12", max_size=3), unique=True), min_size=1, max_size=4), st.booleans())
def test_the_join_puts_every_row_at_its_id(parts, sort):
    ids, places = join_ids(parts, sort)
    assert sorted(ids) == sorted(set().union(*parts))
    assert [[ids[place] for place in own] for own in places] == parts
    assert join_ids(parts[::-1], sort)[0] == ids if sort else ids[: len(parts[0])] == parts[0]


@pytest.mark.parametrize(
    ("cells", "n_categories"),
    [
        ("Tumor tumor TUMOR normal", 2),
        ("AA Aa aa", 3),
        ("AABB AaBb aabb", 3),
        ("A/A A/a a/a", 3),
        ("Yes yes No no", 2),
        ("M m F f", 2),
        ("AA Aa aa Unknown unknown", 4),
    ],
)
def test_words_fold_and_short_codes_keep_their_case(cells, n_categories):
    assert len(set(category_spellings(cells.split()).values())) == n_categories
    assert mvrl.MultiViewData([pd.DataFrame({"x": cells.split() * 3})]).views[0].shape[1] == n_categories


def test_a_code_of_new_rows_keeps_its_case():
    genotypes = pd.DataFrame({"rs1": ["AA", "Aa", "aa"] * 8})
    model = mvrl.ElasticNet().fit([genotypes], genotypes["rs1"])
    assert model.predict([pd.DataFrame({"rs1": ["aa", "Aa "]})]).tolist() == ["aa", "Aa"]
