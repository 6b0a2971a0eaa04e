"""The real command, in real processes."""

import os
import pickle
import shlex
import shutil
import signal
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest

import mvrl
from mvrl.experiment.job import Job, run_job
from mvrl.experiment.results import load_plan, load_sample
from mvrl.status import status_text

OWN = Path(__file__).parent / "own"
SCORES = ["key", "accuracy", "fused_accuracy", "purity", "nmi"]
JOBLIB = ("hydra/launcher=joblib", "hydra.launcher.n_jobs=2")
needs_signals = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_only_new_work_runs_and_idle_axes_repeat_nothing(sweeps):
    grid = ("method=moody,kcca", "graph.k=3,7", "method.kernel=linear", "method.sigma=1,2", "results=my results (1)")
    assert "4 trials: 0 finished" in sweeps.run(*grid, "seed=0,1")
    assert "6 trials: 4 finished" in sweeps.run(*grid, "seed=range(3)", "method.ridge=1")
    assert "2 trials: 0 finished" in sweeps.run(*grid, "method.ridge=5")
    trials = mvrl.load_results(folder := sweeps.folder / "my results (1)")
    assert len(sweeps.fits()) == 4
    assert "graph.k" not in trials
    assert sorted(trials.groupby("config_id").size()) == [1, 1, 3, 3]
    assert trials["fused_accuracy"].between(0.8, 0.95).all()
    assert [load_sample(folder, key) is not None for key in trials["key"]] == list(trials["seed"] == 0)


@needs_signals
def test_failures_are_stored_listed_and_tried_again(sweeps):
    grid = ("method=moody", "method.mood=raises,faulty,killed,unsuited,calm")
    output = sweeps.run(*grid, status=1)
    trials = mvrl.load_results(sweeps.results).set_index("method.mood")
    failed = dict.fromkeys(["raises", "faulty", "killed"], "failed")
    assert trials["status"].to_dict() == failed | {"unsuited": "skipped", "calm": "ok"}
    workers = [fit[0] for fit in sweeps.fits()]
    assert list(map(workers.index, workers)) == [0, 0, 2, 3, 3]  # a new one after the GPU's fault and after the kill
    assert all(cause in output.partition("Failed:")[2] for cause in ("RuntimeError: out of sorts", "SIGKILL"))
    assert trials.loc["unsuited", "error"] == "not on digits"
    (sweeps.folder / "calm").touch()
    assert "3 to run" in sweeps.run(*grid)
    assert sorted(mvrl.load_results(sweeps.results)["status"]) == ["ok"] * 4 + ["skipped"]


@needs_signals
def test_workers_share_a_job_and_a_trial_that_ran_out_of_memory_is_tried_alone(sweep, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(OWN)
    monkeypatch.setenv("MOODY", str(tmp_path))
    trials = sweep.plan(f"--config-dir={OWN}", "method=moody", "method.mood=killed,raises,calm")
    job = Job(trials, sweep.store, {"enabled": False}, 0.1, {"MOODY": str(tmp_path)}, workers=2)
    (tmp_path / "job.pickle").write_bytes(pickle.dumps(job))
    run_job("job.pickle")
    moods = [line.split()[1] for line in (tmp_path / "fits").read_text().splitlines()]
    assert (sorted(moods[:3]), moods[3:]) == (["calm", "killed", "raises"], ["killed"])


@needs_signals
@pytest.mark.parametrize("launcher", [(), JOBLIB], ids=["basic", "joblib"])
def test_signals_leave_no_workers_and_the_resumed_sweep_is_whole(sweeps, launcher):
    grid = ("method=moody", "method.mood=calm,stuck", "seed=0,1", *launcher)
    for number, send in [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill), (signal.SIGKILL, os.kill)]:
        (sweeps.folder / "fits").unlink(missing_ok=True)
        sweep = sweeps.start(*grid)
        wait_until(lambda: any(fit[1] == "stuck" for fit in sweeps.fits()), 200)
        assert (load_plan(sweeps.results)["status"] == "running").any()
        family = psutil.Process(sweep.pid).children(recursive=True)
        send(sweep.pid, number)
        assert sweep.wait(timeout=20) != 0
        wait_until(lambda family=family: not any(map(alive, family)), 20)
        assert "Traceback" not in sweep.communicate()[0]
        assert set(load_plan(sweeps.results)["status"]) == {"ok", "waiting"}
        assert " of 4 trials finished, 0 running, 0 failed" in status_text(load_plan(sweeps.results))
    (sweeps.folder / "calm").touch()
    sweeps.run(*grid)
    scores = mvrl.load_results(sweeps.results).groupby("seed")[SCORES[1:]]
    assert scores.size().tolist() == [2, 2]
    assert (scores.nunique() == 1).all(axis=None)  # a mood changes no score, so resumed trials match unbroken ones


@needs_signals
def test_a_full_disk_stops_the_sweep_and_loses_nothing(sweeps, sweep):
    import resource

    def little_room():  # enough for a record, and not for the first seed's sample
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    sweep.run("method=cca", "seed=1")
    assert "Cannot store results" in sweeps.run("method=cca", "seed=0,1", status=1, limit=little_room)
    assert mvrl.load_results(sweeps.results)["seed"].tolist() == [1]
    assert len(sweep.plan("method=cca", "seed=0,1")) == 1


def test_shards_merge_by_copying_into_the_whole_sweep(sweeps, sweep):
    grid = ("method=cca", "seed=range(6)", "label_ratio=0.05,0.1")
    whole = sweep.run(*grid)
    for shard in (1, 2):
        sweeps.run(*grid, f"shard={shard}/2", f"results={shard}")
        shutil.copytree(sweeps.folder / str(shard), sweeps.folder / "merged", dirs_exist_ok=True)
    first, second, merged = (mvrl.load_results(sweeps.folder / name) for name in ("1", "2", "merged"))
    assert len(first) + len(second) == 12
    assert (load_plan(sweeps.folder / "1")["status"] == "waiting").sum() == len(second)
    pd.testing.assert_frame_equal(merged[SCORES], whole[SCORES])


def test_tuning_happens_once_for_all_workers_and_its_choice_can_be_reused(sweeps):
    sweeps.run("method=moody", "tune=true", "seed=1,2", *JOBLIB, CUDA_VISIBLE_DEVICES="4,5")
    assert sorted(fit[2] for fit in sweeps.fits() if fit[3] == "0") == ["0.1", "1.0", "1000.0"]
    assert {fit[4] for fit in sweeps.fits()} == {"4", "5"}
    sweeps.run("method=moody", "seed=1,2", "settings=results/tuned.yaml", "results=reused")
    tuned, reused = mvrl.load_results(sweeps.results), mvrl.load_results(sweeps.folder / "reused")
    assert set(tuned["tune"]) == set(reused["tune"]) == {"first"}
    assert tuned["method.ridge"].nunique() == 1
    pd.testing.assert_frame_equal(tuned[["method.ridge", *SCORES[1:]]], reused[["method.ridge", *SCORES[1:]]])


def test_named_sweeps_run_together_from_a_working_folder_that_the_results_then_stand_in_for(sweeps):
    shutil.copytree(OWN, sweeps.folder, dirs_exist_ok=True)
    (sweeps.folder / "sweeps").mkdir()
    sweeps.results.mkdir()
    (sweeps.results / "tuned.yaml").write_text("[]")
    for name, axes in {"one": "method: moody, seed: '0,1'", "two": "method: concatenation, seed: 2"}.items():
        grid = f"# @package _global_\nhydra: {{sweeper: {{params: {{{axes}}}}}}}"
        (sweeps.folder / "sweeps" / f"{name}.yaml").write_text(grid)
    command = ("--config-dir", ".", "sweeps=one,two", "method.ridge=2", "results=results")
    listing = sweeps.run(*command, "dry_run=true")
    assert "3 to run" in listing
    assert "digits concatenation label_ratio=0.1 seed=2" in listing
    assert [path.name for path in sweeps.results.iterdir()] == ["tuned.yaml"]
    sweeps.run(*command, *JOBLIB)
    trials = mvrl.load_results(sweeps.results)[["method", "seed"]]
    assert trials.to_numpy().tolist() == [["concatenation", 2], ["moody", 0], ["moody", 1]]

    (kept,) = sweeps.results.glob("commands/*")
    assert shlex.join(command) in (kept / "command.sh").read_text()
    assert f"pandas=={pd.__version__}" in (kept / "requirements.txt").read_text().split()
    assert "moody.Moody" in (kept / "config.yaml").read_text()
    for name in ("sweeps", "method"):
        shutil.rmtree(sweeps.folder / name)
    (sweeps.folder / "moody.py").unlink()
    paths = os.pathsep.join(map(str, [kept / "code", OWN.parents[2]]))
    assert "3 finished" in sweeps.run(*command, f"--config-dir={kept / 'code'}", "dry_run=true", PYTHONPATH=paths)


def test_a_map_with_numbers_for_keys_reaches_the_method_as_it_was_given(sweeps, study):
    (sweeps.folder / "method").mkdir()
    (sweeps.folder / "method/svm.yaml").write_text("_target_: sklearn.svm.SVC\nclass_weight: {0: 1, 1: 3}")
    sweeps.run("--config-dir", ".", *study(), "method=svm")
    assert list(mvrl.load_results(sweeps.results)["status"]) == ["ok"]


def test_tune_each_chooses_inside_every_trial(sweeps):
    sweeps.run("method=moody", "tune=each", "seed=1,2")
    assert [fit[3] for fit in sweeps.fits()] == ["1"] * 4 + ["2"] * 4
    assert set(mvrl.load_results(sweeps.results)["tune"]) == {"each"}


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        ("method.hiden=4", "Did you mean method.hidden?"),
        ("label_ration=0.1,0.2", "Did you mean label_ratio?"),
        ("graph.kk=3", "graph.kk"),
        ("method=mvdgta", "Did you mean mvdgat?"),
        ("graph.metric=manhattan", "must be one of cosine, euclidean"),
        ("label_ratio=10", "below 1"),
        ("shard=3/2", "I from 1 to N"),
        ("dataset=files", "Give dataset.path="),
        ("seed=range(10000000)", "1,000,000 trials"),
    ],
)
def test_a_mistake_gets_a_short_message_before_any_work(sweeps, mistake, advice):
    output = sweeps.run(mistake, status=1)
    assert advice in output
    assert len(output.splitlines()) < 30
    assert not (sweeps.results / "trials").exists()
