import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mvrl
from mvrl.core.storable import flatten
from mvrl.experiment.results import load_sample

STORED = Path(__file__).parents[1] / "fixtures"
RNG = np.random.default_rng(0)
VIEWS, Y = [RNG.normal(size=(20, 3)), RNG.normal(size=(20, 4))], np.arange(20) % 2


@pytest.fixture
def folder(tmp_path):
    mvrl.CCA().fit(VIEWS, Y).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize(
    "stored", sorted(STORED.glob("models-v1*/*/")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_every_stored_model_predicts_what_it_did_when_saved(stored):
    expected = json.loads((stored.parent / "expected.json").read_text())
    found = mvrl.load(stored).predict_proba(expected["views"])
    np.testing.assert_allclose(found, expected["probabilities"][stored.name], atol=1e-4)


@pytest.mark.parametrize("stored", sorted(STORED.glob("models-v2/*/")), ids=lambda path: path.name)
def test_a_model_of_format_2_predicts_each_row_as_it_did_alone(stored):
    expected = json.loads((stored.parent / "expected.json").read_text())
    found = mvrl.load(stored).outputs(expected["views"])
    np.testing.assert_allclose(found, expected["outputs"][stored.name], atol=1e-4)


def test_a_stored_result_folder_opens_whole():
    trials = mvrl.load_results(STORED / "results-v1")
    assert trials[["method", "method.n_components", "status"]].sort_values("status").to_numpy().tolist() == [
        ["cca", 999, "failed"],
        ["cca", 2, "ok"],
    ]
    done = trials.set_index("status").loc["ok"]
    assert done["fused_accuracy"] == pytest.approx(0.586, abs=1e-3)
    assert load_sample(STORED / "results-v1", done["key"])["embedding"].shape == (1000, 2)


@pytest.mark.parametrize("file", ["model.json", "arrays.safetensors"])
@pytest.mark.parametrize(
    "harm", [lambda b: b[: len(b) // 2], lambda b: b[:-9] + bytes([b[-9] ^ 1]) + b[-8:], lambda b: b""]
)
def test_damage_is_reported(folder, file, harm):
    (folder / file).write_bytes(harm((folder / file).read_bytes()))
    with pytest.raises(ValueError, match="damaged"):
        mvrl.load(folder)


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "model.json").write_text('{"format_version": 99}')
    with pytest.raises(ValueError, match="Upgrade mvrl"):
        mvrl.load(folder)


def test_saving_replaces_a_model_and_nothing_else(folder):
    mvrl.CCA(ridge=7).fit(VIEWS).save(folder)
    assert mvrl.load(folder).ridge == 7
    with pytest.raises(ValueError, match="something other than a saved model"):
        mvrl.CCA().fit(VIEWS).save(folder.parent)


def test_a_failed_save_keeps_the_earlier_model(folder, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("mvrl.methods.persistence.save_file", full_disk)
    with pytest.raises(OSError, match="No space"):
        mvrl.CCA(ridge=7).fit(VIEWS).save(folder)
    assert mvrl.load(folder).ridge == 1
    assert list(folder.parent.iterdir()) == [folder]


def test_data_frames_are_matched_by_column_name():
    frame = pd.DataFrame(VIEWS[0], columns=["a", "b", "c"])
    model = mvrl.CCA().fit([frame, VIEWS[1]], Y)
    np.testing.assert_array_equal(model.predict_proba([frame[["c", "a", "b"]], VIEWS[1]]), model.predict_proba(VIEWS))
    with pytest.raises(ValueError, match="such as 'b'"):
        model.predict([frame[["a", "c"]], VIEWS[1]])


@pytest.mark.parametrize("name", [name for name in mvrl.__all__ if getattr(getattr(mvrl, name), "can_save", False)])
def test_every_estimator_declares_its_stored_name(name):
    assert flatten(getattr(mvrl, name)(), [])["class"] == name


def test_a_studys_model_of_format_2_opens_whole():
    folder = STORED / "release-2"
    model, expected = mvrl.load(folder / "model"), pd.read_csv(folder / "new.csv", index_col="id")
    views = {file.stem: pd.read_csv(file, index_col="id").reindex(expected.index) for file in folder.glob("new/*")}
    np.testing.assert_allclose(model.predict_proba(views), expected[["p_ill", "p_well"]], atol=1e-3)
    assert model.unusual(views).tolist() == expected["unusual"].tolist()
    assert (len(model.ids_), len(model.transduction_), model.schema_["labels"]) == (90, 90, ["label"])
