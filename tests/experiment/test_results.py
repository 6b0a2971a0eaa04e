"""What a result folder keeps of a trial, and when a trial is made again."""

import shutil
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import mvrl
from mvrl.experiment.cli import run_command
from mvrl.experiment.config import setting_of
from mvrl.experiment.provenance import _own_code
from mvrl.experiment.results import as_frame
from mvrl.experiment.settings import write_tuned
from mvrl.fit import fit
from mvrl.status import status_text

SMALL = ("label_ratio=0.4", "method.n_components=2")
SVM = "name: svm\n_target_: sklearn.svm.SVC\nsearch: {C: [0.001, 10], method.kernel: [linear]}"


@pytest.fixture
def own(tmp_path):
    """Writes one of the user's configs."""

    def write(name, text):
        (path := tmp_path / "conf" / f"{name}.yaml").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return f"--config-dir={tmp_path / 'conf'}"

    return write


@pytest.mark.parametrize("kind", ["predictions", "samples"])
def test_a_truncated_file_is_made_again(sweep, study, kind):
    grid = (*study(), "method=cca", *SMALL)
    (key,) = sweep.run(*grid, "seed=1")["key"]
    whole = (path := sweep.store.results / kind / f"{key}.npz").read_bytes()
    path.write_bytes(whole[:-50])
    assert [trial.seed for trial in sweep.plan(*grid, "seed=0,1")] == [0, 1]
    sweep.run(*grid, "seed=0,1")
    assert len(path.read_bytes()) == len(whole)
    assert not sweep.plan(*grid, "seed=0,1")


def test_rerun_repeats_only_what_the_command_names_and_a_failure_loses_nothing(sweep, study, monkeypatch):
    grid = (*study(), "method=cca", *SMALL, "tune=true")
    sweep.run(*grid, "seed=0,1")
    assert list(sweep.run(*grid, "seed=1", "rerun=true")["command"]) == ["0", "1"]
    monkeypatch.setattr(mvrl.CCA, "fit", lambda *_: 1 / 0)
    trials = sweep.run(*grid, "seed=1", "rerun=true")
    assert list(trials["status"]) == ["ok", "ok"]
    assert sweep.commands_store.latest(trials["key"][1])["error_kind"] == "ZeroDivisionError"


def test_a_variant_that_changes_nothing_is_listed_and_not_fitted_again(sweep, study, own):
    variants = {"full": {}, "same": {"method.ridge": 1}, "stiff": {"method.ridge": 9}, "too": {"method.ridge": 9}}
    folder = own("sweeps/ablate", f"# @package _global_\nvariants: {variants}")
    grid = (*study(), "method=cca", *SMALL)
    ablation = (*grid, folder, "sweeps=ablate", f"variant={','.join(variants)}")
    sweep.run(*grid)
    assert [trial.variant for trial in sweep.plan(*ablation)] == ["stiff"]
    trials = sweep.run(*ablation).set_index("variant")
    assert trials["seconds"].factorize()[0].tolist() == [0, 0, 0, 1, 1]
    assert len(mvrl.load_predictions("results", trials["key"]["too"])) == trials["n_test"]["too"]


def test_a_trials_model_is_kept_or_fitted_again_and_its_epochs_and_cost_are_stored(sweep, study, monkeypatch):
    study()
    grid = ("dataset.path=classification", "method=mlp", "method.max_epochs=3", "method.hidden=5", "seed=2")
    (trial,) = sweep.run(*grid).to_dict("records")
    history, rows = (load("results", trial["key"]) for load in (mvrl.load_history, mvrl.load_predictions))
    data = mvrl.read_data("classification")
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir("classification")
        refitted = mvrl.load_model("../results", trial["key"])
    pd.testing.assert_frame_equal(history.set_index("epoch"), pd.DataFrame(refitted.history_, history["epoch"]))
    assert trial["epochs"] == 3
    assert trial["n_parameters"] == sum(weight.numel() for weight in refitted.to_module().parameters())
    sweep.run(*grid, "keep_models=true")
    shutil.rmtree("classification")
    for model in (refitted, mvrl.load_model("results", trial["key"])):
        np.testing.assert_array_equal(model.predict(data.views)[rows["row"]], rows["prediction"])


def test_a_trainers_argument_at_its_default_is_told_from_the_other_values(sweep, study):
    trials = sweep.plan(*study(), "method=mlp,cca", "trainer.precision=32,bf16-mixed")
    frame = as_frame([trial.record("ok", scores={"fused_accuracy": 0.5}) for trial in trials])
    assert list(frame["trainer.precision"].fillna("")) == ["", "default", "bf16-mixed"]


def test_the_peak_memory_is_each_trials_own(sweep, study, monkeypatch):
    def learn(model, views, labels, learn=mvrl.CCA._learn):
        held = np.ones(int(model.ridge * 1e6 / 8))
        time.sleep(0.3)
        return learn(model, views, labels) if held.any() else None

    monkeypatch.setattr(mvrl.CCA, "_learn", learn)
    trials = sweep.run(*study(), "method=cca", "method.ridge=200,1").set_index("method.ridge")
    assert trials["peak_memory_mb"][200] - trials["peak_memory_mb"][1] > 150
    assert trials["added_memory_mb"].to_dict() == pytest.approx({200: 200, 1: 1}, abs=50)


def test_the_readers_options_reach_it(sweep, study):
    grid = (*study(age=np.arange(120) % 7, batch=np.arange(120) % 3), "method=cca")
    Path("my schema.yaml").write_text("exclude: [age, batch]")
    options = ["dataset.exclude=[age,batch]", "dataset.covariates=[age,batch]"]
    options += ["dataset.schema=my schema.yaml", "dataset.schema={exclude:[age,batch]}"]
    assert (
        len({sweep.plan(*grid, option, "dataset.id=id")[0].key for option in options} - {sweep.plan(*grid)[0].key}) == 1
    )


def test_a_square_matrix_that_a_sweep_names_is_a_graph(sweep):
    y = np.arange(60) % 2
    np.savez("net.npz", x=np.random.default_rng(0).normal(size=(60, 3)), links=1.0 * (y[:, None] == y), y=y)
    grid = ("dataset.path=net.npz", "dataset.graphs=[links]", "method=concatenation", "protocol=inductive")
    (trial,) = sweep.run(*grid, "label_ratio=0.4").to_dict("records")
    assert trial["fused_accuracy"] == 1
    assert "graph's nodes" in mvrl.load_model("results", trial["key"]).privacy_note()


def test_a_methods_yaml_needs_only_its_target(sweep, study, own):
    own("method/svm", "_target_: sklearn.svm.SVC")
    trials = sweep.plan(own("method/gat", "_target_: mvrl.MvDGAT"), *study(), "method=svm,gat", "graph.k=3,5", "seed=4")
    assert [(trial.method["name"], trial.estimator().random_state) for trial in trials] == [
        ("svm", 4),
        ("gat", 4),
        ("gat", 4),
    ]
    assert [trial.estimator().graph.k for trial in trials[1:]] == [3, 5]


def test_each_file_and_condition_keeps_its_own_tuning(sweep, study):
    study()
    shutil.copytree("classification", "noisy")
    left = pd.read_csv("noisy/left.csv", index_col=0)
    (left + np.random.default_rng(0).normal(0, 3, left.shape)).to_csv("noisy/left.csv")
    grid = ("dataset.path=classification,noisy", "method=cca", "label_ratio=0.4", "method.n_components=1,3")
    sweep.run(*grid, "tune=true")
    entries = yaml.safe_load((path := write_tuned(sweep.store)).read_text())
    for number, entry in enumerate(entries):
        entry["tuned"]["method.ridge"] = number + 1
    path.write_text(edited := yaml.safe_dump(entries))
    ridges = {
        (t.dataset["path"], t.method["n_components"]): t.method["ridge"] for t in sweep.plan(*grid, f"settings={path}")
    }
    assert sorted(ridges.values()) == [1, 2, 3, 4]
    assert all(Path(entries[ridge - 1]["path"]).name == file for (file, _), ridge in ridges.items())

    shutil.move("noisy", "moved")
    (moved,) = sweep.plan("dataset.path=moved", *grid[1:3], "method.n_components=3", f"settings={path}")
    assert moved.method["ridge"] == ridges["noisy", 3]
    (other,) = sweep.plan("dataset.path=moved", "dataset.views=[right]", *grid[1:3], f"settings={path}")
    assert (other.chosen, "tuned on other data" in sweep.warnings[0]) == ([], True)
    assert write_tuned(sweep.store).name == write_tuned(sweep.store).name == "tuned-2.yaml"
    assert path.read_text() == edited


def test_the_latest_choice_is_written_where_a_configurations_seeds_chose_differently(sweep, study):
    trials = sweep.plan(*study(), "method=cca", *SMALL, "tune=true", "seed=0,1")
    for trial, ridge, year in zip(trials, (0.1, 10), ("2020", "2021")):
        sweep.store.write(trial.record("ok", {"method.ridge": ridge}, finished=year))
    (entry,) = yaml.safe_load(write_tuned(sweep.store).read_text())
    assert entry["tuned"] == {"method.ridge": 10}


def test_a_typed_settings_file_may_name_its_data_by_path(sweep, study):
    entries = "- {dataset: files, path: ./%s, method: cca, fixed: {method.ridge: %s}}\r\n"
    Path("mine.yaml").write_text(entries % ("classification", "1e-3") + entries % ("other", "5"), "utf-16")
    (trial,) = sweep.plan(*study(), "method=cca", "settings=mine.yaml")
    assert trial.method["ridge"] == 0.001


def test_an_outside_estimator_is_tuned_refitted_and_studied(sweep, study, own, monkeypatch):
    grid = (own("method/svm", SVM), *study(), "method=svm")
    (trial,) = sweep.run(*grid, "label_ratio=0.4", "tune=true", "keep_models=true").to_dict("records")
    assert (trial["method.kernel"], trial["source"], trial["model_kept"]) == ("linear", "", False)
    assert trial["fused_accuracy"] > 0.8
    assert trial["method.C"] == mvrl.load_model("results", trial["key"]).estimator.C
    assert len(sweep.plan(*grid, "method.gamma=1,2", "method._target_=sklearn.svm.SVC,sklearn.svm.NuSVC")) == 4

    studied = []
    monkeypatch.setattr("mvrl.experiment.config.build_method", lambda config: studied.append(config) or mvrl.CCA(1))
    monkeypatch.setattr("mvrl.experiment.tracking.Tracker.log", lambda *_, **__: None)
    monkeypatch.setattr(
        sys, "argv", ["fit", *grid, f"settings={write_tuned(sweep.store)}", "method.C=3", "output=out", "folds=2"]
    )
    run_command("fit", fit)
    assert (studied[-1]["C"], studied[-1]["kernel"]) == (3, "linear")
    monkeypatch.setattr(sys, "argv", ["fit", *study(), "settings=results/tuned.yaml", "output=other"])
    with pytest.raises(SystemExit, match="nothing for method=adaptive on this data"):
        run_command("fit", fit)


@pytest.mark.parametrize(
    "method",
    [
        "_target_: sklearn.svm.SVC\nsearch: {class_weight: [{0: 9, 1: 1}, {0: 8, 1: 1}]}",
        "_target_: sklearn.svm.SVC\nclass_weight: {0: 9}\nsearch: {C: [2, 3]}",
        "_target_: sklearn.ensemble.BaggingClassifier\nsearch: {estimator: [{_target_: sklearn.svm.SVC, C: 3}]}",
        "_target_: sklearn.neighbors.KNeighborsClassifier\nmetric_params: {p: 2}\np: null\n"
        "search: {method.metric_params.p: [1]}",
        "_target_: sklearn.pipeline.Pipeline\nsteps: [[svm, {_target_: sklearn.svm.SVC}]]\n"
        "search: {method.steps.0.1.C: [3]}",
        "_target_: sklearn.ensemble.BaggingClassifier\nsearch: {estimator: [{_target_: own_trees.Tree}]}",
    ],
)
def test_a_map_or_an_object_comes_back_in_the_model_and_in_the_tuned_file(sweep, study, own, method, monkeypatch):
    Path("own_trees.py").write_text("from sklearn import tree\nclass Tree(tree.DecisionTreeClassifier): ...")
    monkeypatch.syspath_prepend(Path.cwd())
    grid = (own("method/mine", method), *study(), "method=mine", "label_ratio=0.4")
    (key,) = sweep.run(*grid, "tune=true")["key"]
    (reused,) = sweep.plan(*grid, f"settings={write_tuned(sweep.store)}")
    ((name, values),) = yaml.safe_load(method)["search"].items()
    assert setting_of(reused.method, name) in values
    assert repr(mvrl.load_model("results", key)) == repr(reused.estimator()) == repr(reused.prototype())


@pytest.mark.parametrize("search", ["[C]", "{C: 10}", "{C: []}", "{C: {low: 1, high: 9}}"])
def test_a_search_that_lists_no_values_is_refused_before_any_work(sweep, own, search):
    with pytest.raises(ValueError, match="must list each key's values"):
        sweep.plan(own("method/svm", f"_target_: sklearn.svm.SVC\nsearch: {search}"), "method=svm", "tune=true")


def test_a_kept_model_warns_once_its_code_has_changed(sweep, study, own, monkeypatch):
    (code := Path("own_kept.py")).write_text("import mvrl\nclass Kept(mvrl.CCA):\n    factor = 1")
    monkeypatch.syspath_prepend(Path.cwd())
    grid = (own("method/kept", "_target_: own_kept.Kept"), *study(), "method=kept", *SMALL, "keep_models=true")
    (key,) = sweep.run(*grid)["key"]
    with warnings.catch_warnings(action="error"):
        mvrl.load_model("results", key)
    code.write_text(code.read_text().replace("1", "2"))
    _own_code.cache_clear()
    with pytest.warns(UserWarning, match="code of kept has changed"):
        mvrl.load_model("results", key)


def test_a_condition_of_a_settings_file_matches_a_map(sweep, study, own):
    grid = (own("method/svm", SVM), *study(), "method=svm", "method.class_weight={0:5},{0:9}")
    entry = "- {dataset: files, method: svm, when: {method.class_weight: {0: 9}}, tuned: {method.C: 3}}"
    Path("mine.yaml").write_text(entry)
    assert [trial.estimator().estimator.C for trial in sweep.plan(*grid, "settings=mine.yaml")] == [1, 3]


def test_the_time_left_follows_each_methods_pace_and_the_running_jobs():
    plan = pd.DataFrame(
        [
            ("a", "ok", 10),
            ("a", "running", None),
            ("b", "ok", 100),
            ("b", "running", None),
            ("b", "waiting", None),
            ("c", "failed", 1),
        ],
        columns=["method", "status", "wall_seconds"],
    )
    text = status_text(plan.assign(dataset="digits", variant="", label_ratio=0.1, seed=0, key="k", error="No GPU."))
    assert text.startswith("2 of 6 trials finished, 2 running, 1 failed, 1 to come.\nAbout 0:01:45")
    assert "digits c label_ratio=0.1 seed=0 [k]: No GPU." in text
