import numpy as np
import pandas as pd
import pytest

import mvrl
from mvrl.study.prediction import predict_rows
from mvrl.study.running import prepare


def cohort(n_rows, seed, kinds=("a", "b")):
    rng, codes = np.random.default_rng(seed), np.arange(n_rows) % len(kinds)
    views = {
        name: pd.DataFrame(rng.normal(5 + 2.5 * np.eye(8)[codes])).add_prefix(name[0]) for name in ("genes", "proteins")
    }
    return views, np.array(kinds)[codes]


def predicted(model, views, y=None, **options):
    return predict_rows(model, prepare(views, y, None, "auto"), **options)


@pytest.fixture(scope="module")
def model():
    return mvrl.run_study(*cohort(200, 0), method="concatenation", folds=3).model


def test_an_ordinary_cohort_is_scored_and_its_candidates_hold_its_classes(model):
    views, y = cohort(600, 1)
    prediction = predicted(model, views, y)
    table, scores = prediction.table, prediction.scores.set_index("metric")
    assert scores.loc["accuracy", "value"] == pytest.approx((table["label"] == y).mean(), abs=1e-4)
    assert ((scores["low"] < scores["value"]) & (scores["value"] <= scores["high"])).all()
    assert np.mean([truth in names.split(" | ") for truth, names in zip(y, table["candidates"])]) > 0.87
    assert table["unusual"].mean() <= 0.05
    assert "shifted" not in prediction.text


def test_a_view_in_other_units_is_named_with_its_columns_and_marks_its_rows(model):
    views, _ = cohort(40, 1)
    prediction = predicted(model, views | {"genes": 2 ** views["genes"]})
    assert "'genes' has shifted since fitting, in 8 of 8 columns: 'g" in prediction.text
    assert "'proteins'" not in prediction.text
    assert prediction.table["unusual"].all()
    assert model.unusual({name: 1000 * view for name, view in views.items()}).all()


def test_recentring_removes_a_batch_offset(model):
    views, y = cohort(200, 1)
    moved = {name: view + 6 * np.eye(8)[0] for name, view in views.items()}
    as_given, recentred = (predicted(model, moved, recentre=switch) for switch in (False, True))
    assert ((as_given.table["label"] == y).mean() < 0.8, "recentre=true" in as_given.text) == (True, True)
    assert (recentred.table["label"] == y).mean() > 0.95


def test_labels_that_the_model_never_saw_count_as_errors_and_say_so(model):
    prediction = predicted(model, *cohort(90, 1, ("A", "B", "c")))
    assert "The rows labelled 'c' count as errors" in prediction.text
    assert 0.6 < prediction.scores["value"][0] <= 0.6667


def test_rows_of_a_class_that_has_no_label_are_unusual():
    rng, codes = np.random.default_rng(0), np.arange(600) % 3
    views = [rng.normal(4 * np.eye(3)[codes]) for _ in range(2)]
    y = np.where((np.arange(600) < 150) & (codes < 2), codes, -1)
    unusual = mvrl.Concatenation().fit(views, y).unusual(views)
    assert (unusual[codes == 2].mean() > 0.8, unusual[codes < 2].mean() <= 0.05) == (True, True)
