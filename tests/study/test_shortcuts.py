"""Studies whose score comes from something other than the signal, and studies that only look so."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import mvrl
from mvrl.evaluation import assessment, cross_validation

N = 120
IDS = pd.Index([f"p{row}" for row in range(N)], name="id")
ILL = np.random.default_rng(0).permutation(N) % 2 == 1
Y = pd.Series(np.where(ILL, "ill", "well"), IDS)
ON_B = (np.random.default_rng(1).random(N) < 0.85) == ILL


@pytest.fixture(autouse=True)
def no_baselines(monkeypatch):
    monkeypatch.setattr(assessment, "BASELINES", {})


def noise(seed, width=20, n_rows=N):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, width))).add_prefix("x")


def study_of(a, y=Y, b=None, method="concatenation", **options):
    views = {"a": a.set_axis(IDS), "b": noise(3).set_axis(IDS) if b is None else b}
    return mvrl.run_study(views, y, method=method, **options)


def first_sentence(study):
    return study.verdict.split(". ")[0]


def found(study):
    return study.shortcuts.query("found")["shortcut"].tolist()


def test_a_confounded_plate_leads_the_verdict_and_makes_no_feature_reliable(tmp_path):
    covariates = pd.DataFrame({"batch": np.where(ON_B, "B", "A"), "age": noise(4)["x0"].to_numpy()}, IDS)
    study = study_of(noise(2) + 1.5 * ON_B[:, None], covariates=covariates[::-1])
    batch = study.shortcuts.iloc[0]
    assert found(study) == ["batch"]
    assert batch.alone == pytest.approx((ON_B == ILL).mean(), abs=1e-4)
    assert batch.low < 0.5 <= batch.adjusted <= batch.high < study.scores["accuracy"][0]
    assert all(part in first_sentence(study) for part in ("'batch'", f"{batch.alone:.1%}", f"{batch.adjusted:.1%}"))
    assert "Expect" not in study.verdict
    assert not study.features["reliable"].any()
    assert not mvrl.feature_importance(study.data)["reliable"].any()

    study.save(tmp_path)
    assert list(pd.read_csv(tmp_path / "shortcuts.csv")) == ["shortcut", "found", "alone", "adjusted", "low", "high"]
    assert list(pd.read_csv(tmp_path / "views.csv")) == ["view", "alone", "without", "added", "low", "high"]


def test_a_score_that_is_raised_to_guessings_takes_its_interval_along():
    study = study_of(noise(2) + 1.5 * ON_B[:, None], covariates=pd.DataFrame({"batch": ON_B}, IDS))
    batch, own = study.assessment.shortcuts[0], study.assessment.own
    far_below = replace(own, outputs=np.eye(2)[np.where(np.arange(N) < 30, own.truth, 1 - own.truth)])
    assert far_below.interval[1] < 0.5
    assert replace(batch, adjusted=far_below).net(own) == pytest.approx(np.add((0.25, *far_below.interval), 0.25))


@pytest.mark.parametrize("agreement", [0.9, 1])
def test_under_label_shift_the_score_net_of_a_plate_is_still_that_of_the_labelled_rows(agreement):
    rng, rows = np.random.default_rng(0), np.random.default_rng(1).permutation(1000)
    ill = rows < 100
    plate = (rng.random(1000) < agreement) == ill
    y = np.where((rows >= 40) & (rows < 160), ill, -1)
    views, covariates = [rng.normal(1.5 * plate[:, None], size=(1000, 20))], pd.DataFrame({"plate": plate})
    study = mvrl.run_study(views, y, covariates=covariates, method="concatenation")
    net = study.shortcuts.iloc[0]
    assert study.assessment.own.guess > 0.8
    assert net.low < net.adjusted == pytest.approx(0.5, abs=0.1)
    assert net.adjusted < net.high
    assert f"{net.adjusted:.1%}" in first_sentence(study)


def test_a_signal_beside_a_confounded_plate_is_not_explained_away():
    a = noise(2) + ON_B[:, None] + 2 * np.outer(ILL, np.arange(20) < 3)
    study = study_of(a, covariates=pd.DataFrame({"batch": ON_B}, IDS))
    assert (found(study), study.verdict[:6]) == ([], "Expect")
    assert set(study.features.query("reliable")["feature"]) == {"x0", "x1", "x2"}


@pytest.mark.parametrize(("drift", "signal", "expected"), [(3, 0, ["row order"]), (0, 0.7, [])])
def test_a_sorted_file_is_a_shortcut_only_if_its_features_drift(drift, signal, expected):
    later = np.arange(N) >= N / 2
    a = noise(2) + (drift * np.arange(N) / N + signal * later)[:, None]
    study = study_of(a, pd.Series(later, IDS))
    assert found(study) == expected
    assert study.features["reliable"].any() == bool(signal)


def test_an_assay_that_was_run_mostly_on_cases():
    study = study_of(noise(2), b=(noise(3).set_axis(IDS) + 5)[ON_B], method=Absence())
    assert found(study) == ["missing views"]
    assert "missing views" in first_sentence(study)


class Absence(mvrl.Concatenation):
    def _fit(self, views, labels):
        return super()._fit(views, labels) / 2 + np.eye(2)[1 - views.present[:, -1]] / 2


@pytest.mark.parametrize("n_typos", [0, 1])
def test_a_column_that_matches_the_label_stays_and_is_named(n_typos):
    study = study_of(noise(2, 3).assign(marker=ILL ^ (np.arange(N) < n_typos)), method="elastic_net", folds=3)
    assert study.scores["accuracy"][0] > 0.98
    assert found(study) == ["marker"]
    assert first_sentence(study).startswith("The result rests on the column 'marker'")
    assert study.shortcuts["adjusted"][0] < 0.65
    assert not study.features["reliable"].any()


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%Y-%m-%d"])
def test_dates_of_measurement_count_in_their_order(form):
    days = pd.Timestamp("2022-05-03") + pd.to_timedelta(np.arange(N) + 300 * ON_B, "D")
    study = study_of(noise(2) + 1.5 * ON_B[:, None], covariates=pd.DataFrame({"run": days.strftime(form)}, IDS))
    assert found(study) == ["run"]


def test_days_to_death_is_left_out_and_every_risk_is_held_out():
    rng = np.random.default_rng(0)
    y = pd.DataFrame({"time": rng.exponential(500, N).round(), "event": rng.random(N) < 0.6}, IDS)
    study = study_of(noise(2).assign(days_to_death=y["time"].where(y["event"]).to_numpy()), y)
    assert "Left out 'days_to_death'" in study.verdict
    assert study.scores["concordance"][0] < 0.62
    np.testing.assert_array_equal(study.predictions["risk"], study.held_out["risk"])


def test_the_views_are_judged_by_the_studys_own_method():
    clinical = noise(2, 12)
    readout = (noise(3) + 0.2 * clinical[["x3"]].to_numpy()).set_axis(IDS)
    study = study_of(clinical, pd.Series(clinical["x3"].to_numpy() > 0, IDS), readout, "elastic_net", folds=3)
    alone = mvrl.run_study({"a": clinical}, clinical["x3"] > 0, method="elastic_net", folds=3)
    assert study.views["alone"][0] == study.views["without"][1] == alone.scores["accuracy"][0]
    assert "Combining the views helped" not in study.verdict
    assert "The best single view is 'a'" in study.verdict


def test_a_rare_class_is_judged_by_auc_and_is_not_ruled_out():
    died = np.arange(600) % 20 == 7
    study = mvrl.run_study(
        [noise(2, 5, 600) + 0.5 * died[:, None]], np.where(died, "died", "lived"), method="concatenation"
    )
    assert study.verdict.startswith("Expect an AUC of about")
    assert all(words in study.verdict for words in ("balanced accuracy", "'died' is rare", "sensitivity"))
    assert study.scores["auc_low"][0] < study.scores["auc"][0] < study.scores["auc_high"][0]
    assert "second look" not in study.page
    new = study.model.outputs([noise(3, 5, 400) + 0.5])
    assert (1 - new <= study.model.conformal_.radius)[:, 0].mean() > 0.8


def test_with_shuffled_labels_no_table_gives_them_away(monkeypatch):
    monkeypatch.setattr(cross_validation, "ENOUGH_ROWS", 70)  # so that some labels are in no fold
    study = mvrl.run_study([noise(2, 200)], Y.to_numpy(), folds=3)

    def accuracy(points):
        return cross_val_score(LogisticRegression(), points, ILL).mean()

    assert len(study.held_out) < N
    assert accuracy(study.model.embeddings_[0]) > 0.9
    assert accuracy(study.embeddings.iloc[:, 1:]) < 0.68
    assert accuracy(100 * study.predictions[["p_ill"]]) < 0.68
    assert study.predictions["label"].tolist() == Y.tolist()


def test_annotate_writes_by_name_what_an_h5ad_file_can_hold(tmp_path):
    anndata = pytest.importorskip("anndata")
    study = study_of(noise(2) + 2 * ILL[:, None], Y[:60], method="cca", folds=2)
    adata = anndata.AnnData(obs=pd.DataFrame(index=["stranger", *IDS[::-1]]))
    study.annotate(adata)
    adata.write_h5ad(tmp_path / "cells.h5ad")
    adata = anndata.read_h5ad(tmp_path / "cells.h5ad")
    assert adata.obs["mvrl_label"].iloc[:0:-1].tolist() == study.predictions["label"].tolist()
    assert (adata.obs["mvrl_given"].sum(), adata.obs.loc["stranger"].isna().all()) == (60, True)
    np.testing.assert_array_equal(adata.obsm["X_mvrl_a"][:0:-1], study.embeddings.filter(like="a_"))
    with pytest.raises(ValueError, match="must be the study's ids"):
        study.annotate(adata[:1])
