"""A study's marker panel, its risks and its methods paragraph, and the same page for an external cohort."""

import numpy as np
import pandas as pd
import pytest

import mvrl
from mvrl.study.prediction import predict_rows
from mvrl.study.running import prepare


def patients(n_rows, seed):
    """Views, and the log hazard, which two of their columns give."""
    rng = np.random.default_rng(seed)
    views = {name: pd.DataFrame(rng.normal(size=(n_rows, 15))).add_prefix(name) for name in ("gene", "lipid")}
    risk = (1.2 * views["gene"]["gene3"] - views["lipid"]["lipid5"]).to_numpy()
    event, censoring = rng.exponential(10 * np.exp(-risk)), rng.uniform(0, 60, n_rows)
    return views, risk, pd.DataFrame({"time": np.minimum(event, censoring), "event": event < censoring})


@pytest.fixture(scope="module")
def survival():
    views, _, y = patients(240, 0)
    return mvrl.run_study(views, y, method="elastic_net", horizons=[5, 12.5], folds=3, seed=7)


def test_predictions_have_a_calibrated_column_for_each_horizon(survival):
    table, risk = survival.predictions, patients(240, 0)[1]
    assert list(table.columns) == ["id", "risk", "given", "unusual", "survival_5", "survival_12.5"]
    assert np.abs(table["survival_5"] - np.exp(-0.5 * np.exp(risk))).mean() < 0.08
    for text in ("Log-rank test", "time-dependent AUC", "Brier score", "Calibration of the predicted survival"):
        assert text in survival.page


def test_the_panel_is_saved_beside_the_model_and_predicts_from_its_markers(survival, tmp_path):
    survival.save(tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/panel.csv")["feature"].tolist() == ["gene3", "lipid5"]
    curve = pd.read_csv(tmp_path / "out/panel_scores.csv", index_col="n_features")
    assert list(curve.columns) == ["concordance", "low", "high"]
    assert curve.loc[2, "concordance"] > curve.loc[1, "concordance"] + 0.03
    views, risk, _ = patients(50, 1)
    markers = {"gene": views["gene"][["gene3"]], "lipid": views["lipid"][["lipid5"]]}
    surviving = mvrl.load(tmp_path / "out/panel_model").predict_survival(markers, [5])
    assert np.abs(surviving[:, 0] - np.exp(-0.5 * np.exp(risk))).mean() < 0.06


def test_the_methods_paragraph_says_what_was_done(survival):
    for fact in (
        "240 rows",
        "gene (15 features)",
        "standardised",
        "ElasticNet",
        "3-fold",
        "seed was 7",
        "Cox",
        "mvrl 0",
    ):
        assert fact in survival.methods
    for not_done in ("group in one fold", "TF-IDF", "ROC"):
        assert not_done not in survival.methods


def test_an_external_cohort_gets_the_same_page_at_any_horizons(survival, tmp_path):
    views, _, y = patients(120, 2)
    prediction = predict_rows(survival.model, prepare(views, y, None, "auto"), horizons=[8])
    assert (list(prediction.table.columns)[-1], survival.model.curves_.horizons) == ("survival_8", (5, 12.5))
    assert "time-dependent AUC" in prediction.page
    assert "no external test" not in prediction.page
    assert prediction.save(tmp_path / "new.csv", False) == ["new.csv", "new.html", "new_figures", "new_scores.csv"]
    (tmp_path / "new_scores.csv").write_text("my remarks")
    with pytest.raises(ValueError, match="your changes"):
        prediction.save(tmp_path / "new.csv", True)
    views, _, y = patients(240, 0)
    assert "no external test" in predict_rows(survival.model, prepare(views, y, None, "auto")).page


@pytest.mark.parametrize("factor", [1, 30, 1 / 12])
def test_a_cohort_whose_times_have_another_unit_is_told_so(survival, factor):
    views, _, y = patients(60, 2)
    prediction = predict_rows(survival.model, prepare(views, y.assign(time=y["time"] * factor), None, "auto"))
    assert ("same unit" in prediction.page) == (factor != 1)


def test_a_cohort_with_no_event_shows_no_concordance(survival):
    views, _, y = patients(30, 2)
    prediction = predict_rows(survival.model, prepare(views, y, None, "auto").with_labels(y.to_numpy(float) * [1, 0]))
    assert "cannot be shown" in prediction.text
    assert ">nan" not in prediction.page


@pytest.mark.parametrize("cut", [-0.5, -2.2])
def test_a_cohorts_auc_has_one_interval_and_is_for_the_positive_class(cut):
    rng = np.random.default_rng(0)
    views, risk, _ = patients(200, 0)
    y = np.where(risk + rng.normal(size=200) > cut, "Responder", "Non-responder")
    data = prepare(views, y, None, "auto")
    prediction = predict_rows(mvrl.MarkerPanel().fit(data.take(slice(100))), data.take(slice(100, None)))
    low, high = prediction.scores.set_index("metric").loc["auc", ["low", "high"]]
    assert prediction.page.count(f"{low:.3f} to {high:.3f}") == 1
    assert "Finding &#39;Responder&#39;" in prediction.page


def test_horizons_that_cannot_be_served_are_refused_before_fitting():
    views, risk, y = patients(40, 0)
    with pytest.raises(ValueError, match="followed for longer"):
        mvrl.run_study(views, y, horizons=[365])
    with pytest.raises(ValueError, match="regression task"):
        mvrl.run_study(views, risk, horizons=[5])


def test_with_shuffled_labels_the_panels_curve_stays_at_chance():
    table, y = np.random.default_rng(0).normal(size=(120, 1500)), np.array(["case", "control"] * 60)
    study = mvrl.run_study([table], y, method="panel", folds=3)
    assert study.panel_scores["accuracy"].max() < 0.65
    assert study.panel_model is study.model
    assert "markers may be there by chance" in study.page
    assert "Finding &#39;case&#39;, by threshold" in study.page


def test_several_outcomes_at_once_get_an_error_that_says_so():
    views, risk, _ = patients(40, 0)
    outcomes = pd.DataFrame({"weight": risk, "height": -risk})
    with pytest.raises(ValueError, match="Several outcomes"):
        mvrl.run_study(views, outcomes)
    with pytest.raises(ValueError, match="Several outcomes"):
        mvrl.Forest(task="regression").fit(views, outcomes)
