"""Tasks, groups and protocols, from a sweep's settings to its stored predictions."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import metrics

import mvrl
from mvrl.experiment.config import load_data
from mvrl.experiment.protocol import split_of
from mvrl.reporting.sweep.summary import console_table


@pytest.fixture
def fits(monkeypatch):
    """The data, labels and validation mask of every fit of CCA."""
    seen, fit = [], mvrl.CCA.fit
    monkeypatch.setattr("mvrl.experiment.worker.warm_up", lambda *_: None)
    monkeypatch.setattr(mvrl.CCA, "fit", lambda model, *given: seen.append(given) or fit(model, *given))
    return seen


def test_stored_predictions_give_back_the_scores(sweep):
    (trial,) = sweep.run("method=cca").to_dict("records")
    rows = mvrl.load_predictions("results", trial["key"])
    np.testing.assert_array_equal(rows["truth"], mvrl.load_dataset("digits").y[rows["row"]])
    pair = rows["truth"], rows["prediction"]
    assert trial["fused_accuracy"] == metrics.accuracy_score(*pair)
    assert trial["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(*pair))
    assert trial["macro_f1"] == pytest.approx(metrics.f1_score(*pair, average="macro"))
    auc = metrics.roc_auc_score(rows["truth"], np.stack(rows["probabilities"]), multi_class="ovr")
    assert trial["auc"] == pytest.approx(auc, abs=1e-3)
    assert trial["ari"] == pytest.approx(metrics.adjusted_rand_score(rows["truth"], rows["cluster"]))
    assert (sweep.store.results / "predictions" / f"{trial['key']}.npz").stat().st_size < 30 * len(rows)
    with pytest.raises(ValueError, match="no trial"):
        mvrl.load_predictions("results", "typo")


@pytest.mark.parametrize(("task", "metric"), [("regression", "r2"), ("survival", "concordance")])
def test_other_tasks_are_tuned_and_scored_and_skip_methods_that_need_classes(sweep, study, task, metric):
    grid = ("method=cca,mdnn", "method.n_components=2", "label_ratio=0.4", "tune=each")
    trials = sweep.run(*study(task), *grid)
    done, skipped = trials.to_dict("records")
    assert (done["task"], done["tuning.metric"], skipped["status"]) == (task, metric, "skipped")
    assert "needs classes" in skipped["error"]
    assert done[metric] > 0.75
    assert f"{done[metric]:.3f}" in console_table(trials)
    assert len(mvrl.load_predictions("results", done["key"])) == done["n_test"]


def test_a_named_set_of_classes_refuses_another_task(sweep):
    with pytest.raises(ValueError, match="not for task=regression"):
        sweep.plan("method=cca", "task=regression")


def test_no_group_is_on_two_sides_in_a_trial_or_its_tuning(sweep, study, fits, tmp_path):
    grid = ("method=cca", "method.n_components=2", "label_ratio=0.4", "tune=true", "seed=1")
    (trial,) = sweep.run(*study(), f"dataset.groups={tmp_path / 'patients.csv'}", *grid).to_dict("records")
    assert len(fits) == 4
    for data, y, validation in fits:
        assert pd.Series((y >= 0) + 2 * validation).groupby(data.groups).nunique().max() == 1
    assert (
        trial["n_test_groups"]
        == trial["n_test"] / 4
        == mvrl.load_predictions("results", trial["key"])["group"].nunique()
    )


def test_a_copy_of_the_visible_labels_is_named_and_a_trial_that_dropped_it_runs_again(sweep, study):
    labels = pd.read_csv(study()[1].partition("=")[2] + "/labels.csv")["label"].eq("high").to_numpy()
    grid = (*study(copy=7 * labels), "method=cca", "label_ratio=0.4")
    (trial,) = sweep.plan(*grid)
    labels = labels ^ np.isin(np.arange(120), split_of(trial, load_data(trial.dataset)).test)
    study(copy=7 * labels)  # no copy in the test rows: that must not matter
    assert "'copy' of view 'left' copies the label" in sweep.run(*grid)["warnings"][0]
    (record,) = sweep.store.records()
    sweep.store.write(
        record | {"warnings": "Left out 'copy' of view 'left': it copies the label, which new rows will lack."}
    )
    assert len(sweep.plan(*grid)) == 1


def test_damage_is_the_same_for_every_method_and_its_warning_is_stored(sweep, study, fits):
    grid = ("method=cca", "method.ridge=1,2", "protocol.missing_rate=0.5", "protocol.noise=0.2", "label_ratio=0.1,0.4")
    trials = sweep.run(*study(), *grid)
    for data, *_ in fits:
        np.testing.assert_array_equal(np.hstack(data.views), np.hstack(fits[0][0].views))
    assert [encoder.name for encoder in fits[0][0].encoders] == ["left", "right"]
    assert trials["warnings"].str.contains("60 complete rows only").tolist() == [True] * 4


def test_a_count_of_labels_replaces_the_ratio_and_validation_may_be_none(sweep, study):
    grid = ("method=cca", "protocol.labels_per_class=3", "protocol.validation_ratio=0", "label_ratio=0.1,0.2")
    (trial,) = sweep.run(*study(), *grid).to_dict("records")
    assert (trial["n_train"], trial["n_validation"], trial["n_test"]) == (6, 0, 114)
    assert trial["accuracy"] > 0.7
    with pytest.raises(ValueError, match="Tuning needs validation rows"):
        sweep.plan(*study(), *grid, "tune=true")


def test_an_inductive_method_never_sees_a_test_row(sweep, study, fits):
    (trial,) = sweep.run(*study(), "method=cca", "protocol=inductive", "label_ratio=0.4").to_dict("records")
    ((data, y, _),) = fits
    assert len(data) == (y >= 0).sum() == 120 - trial["n_test"]
    assert min(trial["fused_accuracy"], trial["accuracy"]) > 0.8


def test_an_inductive_trial_hides_the_test_rows_edges(sweep, monkeypatch):
    rng, y, given = np.random.default_rng(0), np.arange(60) % 2, []
    edges = sp.csr_array((rng.random((60, 60)) < 0.3) * (y[:, None] == y) * 1.0)
    data = mvrl.MultiViewData(
        {"links": mvrl.GraphView(edges), "cells": rng.normal(size=(60, 3))}, y=y, classes=["a", "b"]
    )
    monkeypatch.setattr("mvrl.load_dataset", lambda name, data_dir: data)
    monkeypatch.setattr("mvrl.experiment.worker.warm_up", lambda *_: None)
    learn = mvrl.CCA._learn
    monkeypatch.setattr(
        mvrl.CCA, "_learn", lambda model, views, labels: given.append(views) or learn(model, views, labels)
    )
    (trial,) = sweep.run("method=cca", "protocol=inductive", "label_ratio=0.5").to_dict("records")
    fitted = np.setdiff1d(np.arange(60), mvrl.load_predictions("results", trial["key"])["row"])
    np.testing.assert_array_equal(given[0].graphs[0].toarray(), edges[fitted][:, fitted].toarray())
    assert given[0].matrices[0].shape == (len(fitted), len(fitted))


def test_without_labels_methods_cluster_or_are_skipped(sweep, study, fits):
    trials = sweep.run(*study(), "method=cca,spectral,best_view", "method.n_components=1", "label_ratio=0")
    assert list(trials["status"]) == ["skipped", "ok", "ok"]
    assert (fits[0][1] == -1).all()
    assert trials["cluster_accuracy"].min() > 0.75
    assert trials["fused_accuracy"].isna().all()


def test_fixed_splits_are_matched_by_id_and_count_by_content(sweep, study, tmp_path):
    parts = pd.DataFrame({"ID": [f"s{row}" for row in range(120)], "first": ["Train"] * 80 + ["test"] * 40})
    parts.assign(second=parts["first"].to_numpy()[::-1], site="x")[::-1].to_csv("splits.csv", index=False, sep=";")
    grid = (*study(), "method=cca", "protocol.split=splits.csv", "seed=0,1")
    trials = sweep.run(*grid)
    tested = [mvrl.load_predictions("results", key)["row"].tolist() for key in trials["key"]]
    assert tested == [list(range(80, 120)), list(range(40))]
    assert trials[["n_train", "n_validation"]].to_numpy().tolist() == [[72, 8]] * 2
    parts.to_csv("splits.csv", index=False)
    assert len(sweep.plan(*grid)) == 2
    parts.assign(first=["train", "test"] * 60).to_csv("splits.csv", index=False)
    with pytest.raises(ValueError, match="in more than one part"):
        sweep.plan(*grid, f"dataset.groups={tmp_path / 'patients.csv'}")
    with pytest.raises(ValueError, match="is not a file"):
        sweep.plan("method=cca", "+protocol.split=absent.csv")


def test_a_candidates_failure_is_not_stored_for_good(sweep, study, monkeypatch):
    def refuse(*_):
        raise ValueError("No GPU.")

    grid = (*study(), "method=cca", "method.n_components=2", "tune=true")
    with monkeypatch.context() as broken:
        broken.setattr(mvrl.CCA, "fit", refuse)
        assert "No GPU" in sweep.run(*grid)["error"][0]
    assert list(sweep.run(*grid)["status"]) == ["ok"]


@pytest.mark.parametrize("metric", ["auto", "accuracy", "auc"])
def test_tuning_takes_the_best_candidate_by_its_metric(sweep, metric):
    grid = ("method=cca", "method.ridge=1", "tune=true", f"tuning.metric={metric}")
    column = f"validation_{metric.replace('auto', 'fused_accuracy')}"
    (score,) = sweep.run(*grid)[column]
    candidates = [pd.read_json(path, typ="series")["scores"] for path in sweep.store.results.glob("tuning/*.json")]
    assert score == pytest.approx(max(scores[column] for scores in candidates))
