import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from pytorch_lightning import LightningModule

import mvrl
from mvrl.data.splits import split_rows
from mvrl.methods.stopping import embedding_score
from mvrl.tasks import Classification

DIGITS = mvrl.load_dataset("digits")
VIEWS, TRUTH = [view[:500] for view in DIGITS.views], DIGITS.y[:500]
Y, VALIDATION = split_rows(TRUTH, 0.2, seed=0).visible(TRUTH)
SMALL = {"hidden": 32, "max_epochs": 6}


@pytest.mark.parametrize("method", [mvrl.MDNN, mvrl.MvDGAT])
def test_early_stopping_restores_the_best_epoch(method):
    model = method(hidden=32, patience=3, learning_rate=0.05).fit(VIEWS, Y, VALIDATION)
    scores = [epoch["validation/score"] for epoch in model.history_]
    assert len(scores) < 200
    assert scores[-4] == max(scores)
    restored = embedding_score(model.embeddings_[0], Classification().labels(Y, VALIDATION, 500))
    stopped_there = method(hidden=32, patience=None, learning_rate=0.05, max_epochs=len(scores) - 3)
    assert restored[0] == scores[-4]
    np.testing.assert_array_equal(stopped_there.fit_transform(VIEWS, Y, VALIDATION)[0], model.embeddings_[0])


@pytest.mark.parametrize("settings", [{}, {"batch_size": 128}, {"sampler": "folds"}])
def test_validation_labels_stay_out_of_the_loss(settings):
    other = np.where(VALIDATION, (Y + 1) % 10, Y)
    first, second = (
        mvrl.MvDGAT(patience=None, **SMALL, **settings).fit_transform(VIEWS, y, VALIDATION) for y in (Y, other)
    )
    np.testing.assert_array_equal(first, second)


def test_without_patience_it_trains_every_epoch_and_validates_nothing():
    model = mvrl.DCCAE(patience=None, **SMALL).fit(VIEWS)
    assert [set(epoch) for epoch in model.history_] == [{"loss/total", "loss/correlation", "loss/reconstruction"}] * 6
    assert model.history_[-1]["loss/total"] < model.history_[0]["loss/total"]
    assert isinstance(model.to_module(), LightningModule)


def test_a_listener_hears_each_epoch_as_it_ends_and_only_inside_its_block():
    model, heard, outer = mvrl.MDNN(**SMALL), [], []
    with mvrl.on_epoch(outer.append), mvrl.on_epoch(lambda epoch: heard.append((epoch, hasattr(model, "weights_")))):
        model.fit(VIEWS, Y, VALIDATION)
    mvrl.DCCA(max_epochs=1).fit(VIEWS)
    assert outer == [(number, 6, values) for number, values in enumerate(model.history_, 1)]
    assert heard == [(epoch, False) for epoch in outer]
    assert "validation/score" in outer[-1].values


def test_seeds_differ_and_leave_the_global_generator_alone():
    before = torch.get_rng_state()
    first, second = (mvrl.DCCA(random_state=seed, **SMALL).fit_transform(VIEWS)[0] for seed in (0, 1))
    assert not np.allclose(first, second)
    assert torch.equal(before, torch.get_rng_state())


def test_dcca_ends_with_a_linear_cca():
    left, right = mvrl.DCCA(n_components=4, **SMALL).fit_transform(VIEWS)
    cross = left.T @ right / 499
    np.testing.assert_allclose(np.cov(left.T), np.eye(4), atol=1e-4)
    np.testing.assert_allclose(cross, np.diag(np.sort(cross.diagonal())[::-1]), atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        *({"layer": layer} for layer in ("gat", "gatv2", "gcn")),
        {"weighted": False},
        {"combine": False},
        {"schedule": "sequential"},
        {"sampler": "folds"},
        {"batch_size": 200},
        {"graph": mvrl.KNNGraph(3, "euclidean", 0.01)},
    ],
    ids=str,
)
def test_each_variant_of_mvdgat_differs_and_learns(settings):
    model = mvrl.MvDGAT(patience=None, **SMALL, **settings).fit(VIEWS, Y, VALIDATION)
    assert not np.allclose(
        model.embeddings_[0], mvrl.MvDGAT(patience=None, **SMALL).fit_transform(VIEWS, Y, VALIDATION)[0]
    )
    assert (model.predict(VIEWS) == TRUTH).mean() > 0.75


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match="diverged"):
        mvrl.MDNN(learning_rate=1e30, patience=None, **SMALL).fit(VIEWS, Y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"graph": mvrl.KNNGraph(k=500)}, "graph.k=500 needs more than 500 rows"),
        ({"hidden": 30}, "multiple of heads=4"),
        ({"hidden": 4_000_000}, "GB of memory.*Lower batch_size, hidden"),
    ],
)
def test_impossible_settings_say_what_to_change(settings, message):
    with pytest.raises(ValueError, match=message):
        mvrl.MvDGAT(**settings).fit(VIEWS, Y)


def test_ctrl_c_reaches_the_caller_and_sigterm_is_not_a_success():
    script = """if True:
        import os, signal, mvrl
        views, step = mvrl.load_dataset("digits").views, mvrl.DCCAModule.loss_terms
        for number in (signal.SIGINT, signal.SIGINT, signal.SIGTERM):
            mvrl.DCCAModule.loss_terms = lambda *args: os.kill(os.getpid(), number) or step(*args)
            try:
                mvrl.DCCA().fit(views)
            except KeyboardInterrupt:
                print("interrupted")
    """
    done = subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (done.stdout.split(), done.returncode) == (["interrupted"] * 2, 128 + signal.SIGTERM)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("method", [mvrl.DCCA, mvrl.DCCAE, mvrl.MDNN, mvrl.MvDGAT])
def test_a_model_trained_on_a_gpu_predicts_on_the_cpu(method, tmp_path, monkeypatch):
    model = method(accelerator="gpu", **SMALL).fit(VIEWS, Y)
    model.save(tmp_path / "model")
    expected = model.predict_proba(VIEWS)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    np.testing.assert_allclose(mvrl.load(tmp_path / "model").predict_proba(VIEWS), expected, atol=1e-3)
