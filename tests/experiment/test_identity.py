"""What a trial's key depends on, and that folders of short and plain records resume."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mvrl
from mvrl.core.cache import fingerprint
from mvrl.experiment import provenance
from mvrl.experiment.results import load_plan
from mvrl.experiment.settings import write_tuned
from mvrl.experiment.trial import Trial
from mvrl.reporting.sweep.summary import Summary, comparison_table

STORED = Path(__file__).parents[1] / "fixtures"
RELEASED = ("dataset=files", f"dataset.path={STORED / 'release-1/study'}", "label_ratio=0.5")
OLD_DEFAULT = "method.lambda_f=1.0"  # of MvDGAT
TUNED = ("method=cca", "tune=true", "tuning.budget=2", "method.n_components=2")


@pytest.fixture
def unredacted(monkeypatch):
    """The released studies have rare words. With those kept, their trials mean what they did."""
    monkeypatch.setattr("mvrl.preprocessing.encoders.MIN_ROWS", 0)


def test_released_trials_that_learned_from_rare_words_run_again(sweep):
    shutil.copytree(STORED / "release-1/results", sweep.store.results)
    assert len(sweep.plan(*RELEASED, "method=cca")) == 1


@pytest.mark.parametrize("cells", [np.r_[np.nan, np.zeros(19)], 1.7e9], ids=["zeros beside a blank", "offset"])
def test_data_that_the_release_preprocessed_otherwise_has_another_id(cells):
    plain = np.random.default_rng(0).normal(size=(30, 20))
    changed = plain + cells if np.isscalar(cells) else np.vstack([cells, plain[1:]])
    datasets = [mvrl.MultiViewData([view]) for view in (plain, changed)]
    assert [data.content_id() == fingerprint([data.views, data.y])[:20] for data in datasets] == [True, False]


def test_a_released_folder_reruns_only_the_methods_whose_results_changed(sweep, unredacted):
    shutil.copytree(STORED / "release-1/results", sweep.store.results)
    methods = f"method={','.join(set(mvrl.load_results(sweep.store.results)['method']))}"
    pending = sweep.plan(*RELEASED, methods, OLD_DEFAULT)
    everything = sweep.plan(*RELEASED, methods, "seed=1")
    assert len(everything) == 11
    assert [t.method["name"] for t in pending] == [t.method["name"] for t in everything if t.estimator().revision > 1]


def test_the_second_releases_folder_opens_whole_and_resumes(sweep, monkeypatch, unredacted):
    monkeypatch.setenv("MVRL_TEXT_ENCODER", "none")
    shutil.copytree(STORED / "release-2", sweep.store.results.parent, dirs_exist_ok=True)
    stored = mvrl.load_results("results")
    assert list(stored["status"]) == ["ok"] * 9
    for trial in stored.itertuples():
        rows = mvrl.load_predictions("results", trial.key)
        assert (rows["truth"] == rows["prediction"]).mean() == trial.fused_accuracy
        assert mvrl.load_history("results", trial.key).empty
    study = ("dataset.path=study", "label_ratio=0.5")
    assert not sweep.plan(*study, *TUNED) or mvrl.CCA.revision > 1
    revisions = dict(zip(stored["method"], stored["revision"]))
    pending = sweep.plan(*study, f"method={','.join(revisions)}", OLD_DEFAULT)
    assert [t.method["name"] for t in pending if t.prototype().revision == revisions[t.method["name"]]] == []
    assert len(pending) < len(revisions)
    assert write_tuned(sweep.store).name == "tuned.yaml"


@pytest.mark.filterwarnings("error:Fitted again")
def test_a_released_trials_model_is_fitted_again_from_its_settings():
    assert mvrl.load_model(STORED / "results-v1", "2b4b81cf2126056875a4").embeddings_[0].shape == (1797, 2)


def test_released_tuning_goes_on_by_the_papers_metric_unless_another_is_asked_for(sweep, unredacted):
    shutil.copytree(STORED / "release-1/results", sweep.store.results)
    assert [trial.tuning.metric for trial in sweep.plan(*RELEASED, *TUNED, "seed=0,1")] == ["accuracy"]
    assert "tuned on accuracy" in sweep.warnings[0]
    assert not sweep.plan(*RELEASED, *TUNED, "tuning.metric=accuracy")
    trials = sweep.run(*RELEASED, *TUNED, "tuning.metric=auc")
    assert trials.set_index("tuning.metric").loc["auc", "status"] == "ok"


def test_old_and_new_revisions_are_never_averaged_and_the_new_one_stands(sweep, monkeypatch):
    shutil.copytree(STORED / "results-v1", sweep.store.results)
    grid = ("method=cca", "method.n_components=2")
    assert not sweep.plan(*grid)
    monkeypatch.setattr(mvrl.CCA, "revision", 2)
    trials = sweep.run(*grid).query("status == 'ok'")
    assert comparison_table(trials)[["dataset", "method", "trials"]].to_numpy().tolist() == [
        ["digits", "cca", 1],
        ["digits", "cca (revision 1)", 1],
    ]
    assert list(Summary(trials).chosen("score")["name"]) == ["cca"]


def test_a_released_trial_that_only_claimed_missing_views_is_not_reused(sweep):
    shutil.copytree(STORED / "results-v1", sweep.store.results)
    record = json.loads((path := sweep.store.folder / "2b4b81cf2126056875a4.json").read_text())
    record["settings"]["protocol.missing_rate"] = 0.5
    path.write_text(json.dumps(record))
    assert set(mvrl.load_results(sweep.store.results)["protocol.missing_rate"]) == {0}
    assert len(sweep.plan("method=cca", "method.n_components=2", "+protocol.missing_rate=0,0.5")) == 1


def test_an_added_setting_counts_only_away_from_its_default(monkeypatch):
    trial = Trial({"name": "digits"}, {"name": "cca", "_target_": "mvrl.CCA"}, {}, 0.1, 0)
    keys = [trial.key, replace(trial, method=trial.method | {"ridge": 2}).key]
    monkeypatch.setattr(mvrl.CCA, "added_settings", ["ridge"])
    assert replace(trial).key != keys[0]
    assert replace(trial, method=trial.method | {"ridge": 2}).key == keys[1]


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """A user's method that imports a helper inside a function. Calling it rewrites the helper."""
    (tmp_path / "mine.py").write_text(
        "import mvrl\nclass Mine(mvrl.CCA):\n    def unused(self):\n        import numpy, my_helper\n"
    )
    monkeypatch.syspath_prepend(tmp_path)

    def edit(code):
        (tmp_path / "my_helper.py").write_text(code)
        provenance._own_code.cache_clear()
        return "method=cca", "method._target_=mine.Mine"

    yield edit
    sys.modules.pop("mine", None)


def test_an_edit_of_ones_own_method_reruns_it_and_a_comment_does_not(sweep, study, mine):
    sweep.run(*study(), *mine("x = 1"))
    assert not sweep.plan(*study(), *mine("x=1  # a remark"))
    assert sweep.run(*study(), *mine("x = 2"))["config_id"].nunique() == 2


def test_trials_that_were_planned_for_earlier_code_are_not_still_to_come(sweep, study, mine):
    sweep.store.folder.mkdir(parents=True)
    for number, seeds in enumerate(["seed=0,1,2", "seed=5"]):
        trials = sweep.plan(*study(), *mine(f"x = {number}"), seeds)
        provenance.keep_command(sweep.store.command_folder(str(number)), [seeds], [], trials)
        assert set(load_plan("results")["key"]) == {trial.key for trial in trials}
    assert (sweep.store.command_folder("0") / "code/my_helper.py").read_text() == "x = 0"


def test_trials_stored_without_source_resume_with_a_warning_until_the_next_edit(sweep, study, mine):
    (trial,) = sweep.plan(*study(), *mine("x = 1"))
    released = replace(trial, source="").record("ok")
    sweep.store.write({name: value for name, value in released.items() if name not in ("task", "source", "revision")})
    (second_seed,) = sweep.plan(*study(), *mine("x = 1"), "seed=0,1")
    assert second_seed.config_id == released["config_id"]
    assert "without its source" in sweep.warnings[0]
    assert len(sweep.plan(*study(), *mine("x = 2"), "seed=0,1")) == 2


@pytest.mark.parametrize("key", ["protocol.mising_rate", "trainer.device", "logger.x", "tuning.x", "graph.x", "epochs"])
def test_a_key_that_nothing_reads_is_an_error(sweep, key):
    with pytest.raises(ValueError, match=f"Nothing reads the setting {key}"):
        sweep.plan("method=cca", f"+{key}=1")


def test_trainer_arguments_reach_deep_methods_and_count_where_they_can_change_the_result(sweep):
    def keys(*arguments):
        return [trial.key for trial in sweep.plan("method=cca,mlp", *arguments)]

    plain, callback = keys(), "+trainer.callbacks=[{_target_:pytorch_lightning.callbacks.%s}]"
    watching = ("trainer.enable_progress_bar=true", "trainer.precision=32", callback % "LearningRateMonitor")
    assert keys(*watching, "trainer.accumulate_grad_batches=1", "trainer=cpu") == plain
    assert keys("trainer.precision=bf16-mixed") == keys("+trainer.precision=bf16-mixed") != plain
    assert len({*plain, *keys("trainer.gradient_clip_val=1,2"), *keys(callback % "EarlyStopping,monitor:x")}) == 5
    (trial,) = sweep.plan("method=mlp", "trainer.gradient_clip_val=2", callback % "EarlyStopping,monitor:x")
    first, second = trial.estimator().trainer, trial.estimator().trainer
    assert (first["gradient_clip_val"], first["callbacks"][0].monitor, trial.source) == (2, "x", "")
    assert first["callbacks"][0] is not second["callbacks"][0]


def test_an_added_key_may_serve_an_interpolation(sweep):
    assert len(sweep.plan("method=cca", "+strength=1,2", "method.ridge=${strength}")) == 2
