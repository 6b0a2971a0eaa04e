import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from safetensors.numpy import load_file
from scipy.special import logit

import mvrl
from mvrl import MarkerPanel
from mvrl.methods.stepwise import forward_selection

N_ROWS = 203
RNG = np.random.default_rng(0)
IDS = pd.Index([f"patient{row}" for row in range(N_ROWS)], name="id")
VIEWS = {
    name: pd.DataFrame(RNG.normal(10, 2, (N_ROWS, width)), IDS).add_prefix(prefix)
    for name, prefix, width in (("rna", "gene", 150), ("lipids", "lipid", 30), ("blood", "protein", 20))
}
SIGNAL = (1.5 * VIEWS["rna"]["gene7"] - VIEWS["blood"]["protein3"] - 5).to_numpy()
TARGETS = {
    "classification": np.where(SIGNAL + RNG.normal(size=N_ROWS) > 0, "ill", "healthy"),
    "regression": SIGNAL + RNG.normal(size=N_ROWS),
    "survival": np.c_[RNG.exponential(np.exp(-SIGNAL / 2)), RNG.random(N_ROWS) < 0.8],
}
MARKERS = {"rna": VIEWS["rna"][["gene7"]], "blood": VIEWS["blood"][["protein3"]]}


def test_forward_selection_is_the_greedy_search_of_a_ridge_regression():
    table, targets = (RNG.normal(size=(60, width)).astype(np.float32) for width in (25, 2))
    table[:, 1:] += table[:, :-1]
    trains = RNG.random((3, 60)) < 0.7
    for train, order in zip(trains, forward_selection(table, targets, trains, 6, 0.3), strict=True):
        x, y = (part[train] - part[train].mean(axis=0) for part in (table, targets))

        def gain(columns, x=x, y=y):
            products, ridge = x[:, columns].T @ y, 0.3 * len(x) * np.eye(len(columns))
            return np.vdot(products, np.linalg.solve(x[:, columns].T @ x[:, columns] + ridge, products))

        for step in range(6):
            assert order[step] == max(set(range(25)) - {*order[:step]}, key=lambda new: gain([*order[:step], new]))


@pytest.mark.parametrize("task", TARGETS)
def test_it_finds_the_planted_markers_and_explains_a_prediction_by_them(task):
    model = MarkerPanel(task=task).fit(VIEWS, TARGETS[task])
    assert model.markers_ == [("rna", "gene7"), ("blood", "protein3")]
    assert list(model.panel_.columns[:3]) == ["view", "feature", "stability"]
    assert np.sign(model.panel_.iloc[:, 3:]).to_numpy().tolist() == [[1], [-1]]
    assert model.panel_["stability"].min() > 0.7
    parts, outputs = model.explain(MARKERS), model.outputs(VIEWS)
    expected = logit(outputs[:, 1]) if task == "classification" else outputs[:, 0]
    np.testing.assert_allclose(parts.sum(axis=1) + parts.attrs["intercept"], expected, atol=1e-6)
    assert parts.index.tolist() == IDS.tolist()


def test_the_printed_coefficients_are_in_the_outcomes_unit_for_one_standard_deviation():
    model = MarkerPanel(2, task="regression").fit(VIEWS, SIGNAL)
    np.testing.assert_allclose(model.panel_["coefficient"] / model.scaling_.deviation, [1.5, -1], rtol=0.01)


def test_markers_of_noise_are_unstable():
    assert MarkerPanel(5).fit(VIEWS, RNG.permutation(TARGETS["classification"])).panel_["stability"].mean() < 0.45


@pytest.mark.parametrize("task", ["classification", "survival"])
def test_the_saved_model_holds_no_row_and_stores_and_needs_only_its_markers(task, tmp_path):
    model = MarkerPanel(2, task=task).fit(VIEWS, TARGETS[task])
    model.save(tmp_path / "model")
    text = json.dumps(json.loads((tmp_path / "model/model.json").read_text())["model"])
    assert [text.count(word) > 0 for word in ("gene7", "gene8", "lipid1", "patient")] == [True, False, False, False]
    stored = np.concatenate([array.ravel() for array in load_file(tmp_path / "model/arrays.safetensors").values()])
    assert not np.isin(VIEWS["rna"]["gene7"].astype(np.float32), stored.astype(np.float32)).any()
    loaded = mvrl.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.outputs(MARKERS), model.outputs(VIEWS))
    assert loaded.panel_.equals(model.panel_)
    assert loaded.unusual({name: 10 * view for name, view in MARKERS.items()}).all()
    with pytest.raises(ValueError, match="gene7"):
        loaded.predict(VIEWS | {"rna": VIEWS["rna"].drop(columns="gene7")})


def test_bare_matrices_keep_their_places_though_a_view_has_no_marker():
    matrices = [view.to_numpy() for view in VIEWS.values()]
    model = MarkerPanel(2, task="regression").fit(matrices, SIGNAL)
    np.testing.assert_allclose(model.predict([matrices[0], None, sp.csr_array(matrices[2])]), SIGNAL, atol=0.1)
    with pytest.warns(UserWarning, match="none of the markers"):
        lacking = model.predict([np.full((1, 150), np.nan), matrices[1][:1], None])
    assert lacking == pytest.approx(SIGNAL.mean(), abs=1e-3)


def test_a_category_a_count_and_a_column_with_an_outlier_can_be_markers():
    site, count = RNG.choice(["north", "south", "west"], N_ROWS), RNG.poisson(np.exp(RNG.normal(3, 1.2, N_ROWS)))
    table = VIEWS["blood"].assign(site=site, count=count, ward=RNG.choice(["upper", "lower"], N_ROWS))
    y = 3.0 * (site == "west") + np.log1p(count) + table["protein0"].to_numpy()
    table.loc["patient0", "protein0"] = 1e7
    model = MarkerPanel(3, task="regression").fit({"clinic": table}, y)
    logged = dict(zip(model.panel_["feature"], model.scaling_.log, strict=True))
    assert logged == {"site=west": False, "count": True, "protein0": False}
    assert model.score({"clinic": table[["count", "site", "protein0"]][1:]}, y[1:]) > 0.97


@pytest.mark.parametrize("n_features", [1, 2])
@pytest.mark.parametrize("others", ["note {} of the ward {}", "ward{1}"])
def test_a_number_beside_words_or_many_categories_keeps_its_own_unit(others, n_features, tmp_path, monkeypatch):
    monkeypatch.setenv("MVRL_TEXT_ENCODER", "none")
    crp, ward = VIEWS["blood"]["protein0"], np.arange(N_ROWS) % 20
    clinic = pd.DataFrame({"crp": crp, "place": [others.format(*pair) for pair in enumerate(ward)]})
    panel = MarkerPanel(n_features, task="regression").fit({"clinic": clinic}, 3 * crp + 6 * (ward == 7))
    assert [panel.scaling_.mean[0], panel.scaling_.deviation[0]] == pytest.approx([crp.mean(), crp.std()], rel=0.01)
    panel.save(tmp_path / "panel")
    saved = mvrl.load(tmp_path / "panel")
    assert saved.predict({"clinic": clinic}) == pytest.approx(panel.transduction_, abs=1e-3)
    assert saved.unusual({"clinic": clinic}).mean() < 0.1
    assert saved.explain({"clinic": clinic[:2].assign(crp=[np.nan, 9])}).iloc[0, 0] == 0


def test_a_marker_far_from_zero_keeps_its_digits():
    views = {"rna": VIEWS["rna"][["gene1", "gene7"]] + 1.7e9}
    assert MarkerPanel(1, task="regression").fit(views, y := VIEWS["rna"]["gene7"]).score(views, y) > 0.95


def test_more_markers_than_there_are_features_is_refused():
    with pytest.raises(ValueError, match="n_features=30, but only 20"):
        MarkerPanel(30, task="regression").fit([VIEWS["blood"]], SIGNAL)


def test_any_survival_model_gives_curves_that_are_calibrated_on_held_out_risks(tmp_path):
    views, noise = [VIEWS["lipids"]], TARGETS["survival"]
    model, middle = mvrl.Forest(task="survival").fit(views, noise), np.median(noise[:, 0])
    assert model.score(views, noise) > 0.85  # which calibration on its own rows would believe
    surviving = model.predict_survival(views, [0, middle])
    assert (surviving[:, 0] == 1).all()
    assert surviving[:, 1].std() < 0.15
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(mvrl.load(tmp_path / "model").predict_survival(views, [0, middle]), surviving)
    with pytest.raises(ValueError, match="task=survival"):
        MarkerPanel(1, task="regression").fit(views, SIGNAL).predict_survival(views, [1])
