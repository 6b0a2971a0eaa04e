from dataclasses import replace

import numpy as np
import pytest
import yaml
from omegaconf import OmegaConf

import mvrl
from mvrl.core.bundled import bundled
from mvrl.core.cache import SharedWork, shared
from mvrl.experiment.job import Job
from mvrl.experiment.launching import local_environments, pack_jobs, visible_gpus
from mvrl.experiment.protocol import split_of
from mvrl.experiment.scoring import run_trial
from mvrl.experiment.store import Store
from mvrl.experiment.trial import SEED, Trial, Tuning
from mvrl.experiment.tuning import search
from mvrl.experiment.worker import Worker, warm_up

DATA = mvrl.load_dataset("digits")
DATA = DATA.take(slice(400))
DEEP = {"max_epochs": 4, "hidden": 16, "random_state": SEED}


def trial(target, seed=0, **settings):
    method = {"name": target, "_target_": f"mvrl.{target}"} | settings
    return Trial({"name": "digits"}, method, {"validation_ratio": 0.1}, 0.1, seed, "digits")


def without_time(record):
    return {name: value for name, value in record["scores"].items() if name != "seconds"}


@pytest.mark.parametrize(
    "spec", [trial("MvDGAT", **DEEP), trial("MDNN", **DEEP), trial("AdaptiveFusion")], ids=["gat", "mdnn", "adaptive"]
)
def test_scrambled_test_labels_change_no_prediction_and_no_choice(spec, monkeypatch, tmp_path):
    split, scrambled = split_of(spec, DATA), DATA.y.copy()
    scrambled[split.test] = np.random.default_rng(0).permutation(DATA.y[split.test])
    monkeypatch.setattr("mvrl.experiment.protocol.split_of", lambda *_: split)  # stratifying reads every label
    method, outcomes, seen = type(spec.estimator()), [], []
    fit = method.fit
    monkeypatch.setattr(method, "fit", lambda model, *given: seen.append(fit(model, *given).probabilities_) or model)
    monkeypatch.setattr("mvrl.experiment.worker.warm_up", lambda *_: None)
    for name, y in [("true", DATA.y), ("scrambled", scrambled)]:
        worker = Worker(Store(tmp_path / name))
        worker.loaded["digits"] = replace(DATA, y=y)
        outcomes.append(worker.run(replace(spec, tuning=Tuning("each", {"method.n_components": [2, 9]}, 2))).record)
    np.testing.assert_array_equal(seen[:3], seen[3:])
    assert len(seen) == 6
    assert outcomes[0]["settings"] == outcomes[1]["settings"]
    assert outcomes[0]["scores"]["fused_accuracy"] > 0.3 > outcomes[1]["scores"]["fused_accuracy"]


@pytest.mark.parametrize("target", ["DCCA", "MvDGAT"])
def test_a_seed_repeats_its_result_with_or_without_shared_work(target):
    work = SharedWork(10**8)
    run_trial(replace(trial(target, **DEEP), label_ratio=0.2), DATA, {}, work)
    assert work.seconds_saved == 0
    reused, fresh = (run_trial(trial(target, **DEEP), DATA, {}, w).record for w in (work, SharedWork(0)))
    assert reused["scores"]["seconds"] > work.seconds_saved > 0
    assert without_time(reused) == without_time(fresh)
    assert without_time(fresh) != without_time(run_trial(trial(target, seed=1, **DEEP), DATA, {}, work).record)


def test_shared_work_stays_within_its_memory():
    with (work := SharedWork(20_000)).active():
        for number in range(9):
            shared(number, lambda: np.zeros(1000))
    assert len(work.entries) == 2


def test_identity_follows_content_and_used_settings():
    base, moved = trial("KCCA"), {"name": "digits", "data_dir": "elsewhere"}
    same = [trial("KCCA", degree=5), trial("KCCA", ridge=1), replace(base, dataset=moved, keep_sample=True)]
    other = [trial("KCCA", sigma=2), trial("KCCA", seed=1), replace(base, data_id="x"), replace(base, label_ratio=0.2)]
    assert {spec.key for spec in same} == {base.key}
    assert len({spec.key for spec in [base, *other]}) == 5
    edited = [DATA.views[0], DATA.views[1] + (np.arange(400) == 7)[:, None]]
    changes = [{}, {"views": edited}, {"y": DATA.y[::-1]}, {"groups": np.arange(400) // 2}]
    assert len({replace(DATA, **change).content_id() for change in changes}) == 4


def searched(name, merit=lambda point: 0.5):
    config = yaml.safe_load((bundled("conf") / "method" / f"{name}.yaml").read_text())
    graph = {"graph": {"_target_": "mvrl.KNNGraph"}} if name == "mvdgat" else {}
    base = trial(config["_target_"].rpartition(".")[2], **graph)
    scored = search(base, Tuning("each", config["search"], 24), lambda points: [(merit(p), 0) for p in points])
    return base, [point for point, _ in scored]


@pytest.mark.parametrize(("name", "expected"), [("cca", 9), ("kcca", 24), ("mdnn", 24), ("mvdgat", 24)])
def test_every_large_space_gets_the_same_budget_of_distinct_candidates(name, expected):
    base, points = searched(name)
    assert len({str(base.record("ok", point)["settings"]) for point in points}) == len(points) == expected


def test_the_search_starts_from_the_configured_settings_repeats_and_follows_the_merits():
    def merit(point):
        return (point["graph.sigma"] == 0.1) + (point["graph.metric"] == "euclidean")

    _, points = searched("mvdgat", merit)
    assert points == searched("mvdgat", merit)[1]
    assert (points[0]["graph.k"], points[0]["graph.metric"], points[0]["graph.sigma"]) == (7, "cosine", 1)
    assert sum(merit(point) == 2 for point in points[-12:]) >= 6  # two by chance


def test_local_jobs_share_cores_and_gpus(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    shares = [(job["MKL_NUM_THREADS"], job["CUDA_VISIBLE_DEVICES"]) for job in local_environments(3, 8, ["0", "1"])]
    assert shares == [("2", "0"), ("2", "1"), ("2", "0")]


def whole(trials):
    return Job(trials, store=None, logger={}, cache_gb=0)


def packed(launcher, trials, **settings):
    jobs = pack_jobs(whole(trials), OmegaConf.create({"_target_": f"hydra.{launcher}Launcher"} | settings), 100, 2)
    return [[spec.method.get("accelerator") for spec in job.trials] for job in jobs]


def test_a_few_jobs_share_each_gpu_unless_they_are_counted_or_torch_cannot_use_it(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    monkeypatch.setattr("joblib.effective_n_jobs", lambda count: count if count > 0 else 8)
    deep, plain = [trial("DCCA", seed, accelerator="auto") for seed in range(8)], [trial("CCA", s) for s in range(4)]
    monkeypatch.setattr("mvrl.experiment.launching._torch_can_use_gpu", lambda: True)
    assert packed("Joblib", deep + plain, n_jobs=-1) == [["auto"] * 2] * 4 + [[None]] * 4
    assert packed("Joblib", deep, n_jobs=8) == [["auto"]] * 8
    monkeypatch.setattr("mvrl.experiment.launching._torch_can_use_gpu", lambda: False)
    assert packed("Joblib", deep, n_jobs=-1) == [["auto"]] * 8


@pytest.mark.parametrize(
    ("variable", "gpus"),
    [("-1", []), ("NoDevFiles", []), ("", []), ("0, 2,-1,1", ["0", "2"]), ("GPU-8a,MIG-f/1", ["GPU-8a", "MIG-f/1"])],
)
def test_devices_are_counted_as_cuda_counts_them(monkeypatch, variable, gpus):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", variable)
    assert visible_gpus() == gpus


@pytest.mark.parametrize(("devices", "method", "workers"), [("0", "DCCA", 4), ("-1", "DCCA", 1), ("0", "CCA", 1)])
def test_the_default_launcher_shares_a_gpu_between_workers(monkeypatch, devices, method, workers):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", devices)
    monkeypatch.setattr("joblib.effective_n_jobs", lambda count: 8)
    monkeypatch.setattr("mvrl.experiment.launching._torch_can_use_gpu", lambda: True)
    trials = [trial(method, seed, **{"accelerator": "auto"} if method == "DCCA" else {}) for seed in range(9)]
    (job,) = pack_jobs(whole(trials), OmegaConf.create({"_target_": "hydra.BasicLauncher"}), 100, workers_per_gpu=4)
    assert (job.trials, job.workers) == (trials, workers)


def test_a_cluster_jobs_cores_become_workers_that_share_its_gpu():
    trials = [trial("DCCA", seed, accelerator="auto") for seed in range(5)]
    launcher = OmegaConf.create({"_target_": "hydra.SlurmLauncher", "gpus_per_node": 1, "cpus_per_task": 8})
    jobs = pack_jobs(whole(trials), launcher, max_jobs=100, workers_per_gpu=4)
    assert [(job.workers, job.environment["OMP_NUM_THREADS"]) for job in jobs] == [(2, "4"), (3, "2")]


def test_a_cluster_job_that_reserves_a_gpu_must_use_it():
    trials = [trial("DCCA", accelerator="auto")]
    assert packed("Slurm", trials, gpus_per_node=1) == packed("Slurm", trials, gres="gpu:1") == [["gpu"]]
    assert packed("Slurm", trials, gpus_per_node=None) == [["auto"]]


def test_the_warm_up_runs_on_the_trials_device(monkeypatch):
    devices = []
    monkeypatch.setattr(mvrl.DCCA, "fit", lambda model, *_: devices.append(model.accelerator))
    warm_up.__wrapped__(mvrl.DCCA, "cpu")
    assert devices == ["cpu"]


@pytest.mark.parametrize(("base", "stand_in"), [("MvDGAT", "MvDGAT"), ("GraphMethod", "CoGCN"), ("DeepMethod", "MLP")])
def test_ones_own_method_is_not_charged_for_imports_and_compiling(monkeypatch, base, stand_in):
    fitted = []
    monkeypatch.setattr(mvrl.DeepMethod, "fit", lambda model, *_: fitted.append(type(model).__name__))
    warm_up.__wrapped__(type("Mine", (getattr(mvrl, base),), {"__module__": __name__}))
    assert fitted == [stand_in]
