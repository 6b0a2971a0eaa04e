"""Torch's CPU build, told that it has cards, stands in for a machine with some."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import mvrl
from mvrl.core import devices, memory
from mvrl.data.views import Views
from mvrl.methods.contract.subject import VIEWS, Y
from mvrl.nn import training
from mvrl.nn.training import History


@pytest.fixture
def second_card(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    monkeypatch.setattr(devices, "_fault_of", lambda index: "")


def test_model_and_batches_go_to_torchs_current_card_or_the_trainers(second_card, monkeypatch):
    monkeypatch.setattr(training, "Trainer", SimpleNamespace)
    device = mvrl.MLP()._device()
    trainer = training.Training(device, {}, History(1), None)._trainer([], 1)
    assert (device, trainer.accelerator, trainer.devices) == ("cuda:1", "cuda", [1])
    assert mvrl.MLP(trainer={"devices": [3]})._device() == "cuda:3"


def test_encoders_stay_on_the_cpu_with_their_estimator(second_card, monkeypatch):
    chosen, fit_scaler = [], mvrl.MLP._fit_scaler
    monkeypatch.setattr(
        mvrl.MLP, "_fit_scaler", lambda *args: chosen.append(devices.choose_device()) or fit_scaler(*args)
    )
    monkeypatch.setattr(mvrl.MLP, "_fit", lambda *_: None)
    for accelerator in ("cpu", "auto"):
        mvrl.MLP(accelerator=accelerator).fit(VIEWS, Y)
    assert chosen == ["cpu", "cpu", "cuda:1", "cuda:1"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot use a card")
def test_a_card_that_torch_cannot_use_is_passed_over_unless_it_was_asked_for(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.warns(UserWarning, match="cannot use the GPU"):
        assert devices.choose_device("auto", training=True) == "cpu"
    with pytest.raises(ValueError, match="cannot use the GPU"):
        devices.choose_device("gpu", training=True)


def test_a_fit_on_the_cpu_seeds_no_card(monkeypatch):
    seeds = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    mvrl.MLP(accelerator="cpu", max_epochs=1).fit(VIEWS, Y)
    assert not seeds
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(7)
    assert seeds == [7]


def test_a_networks_memory_is_charged_to_the_device_that_trains_it(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 10**8)
    monkeypatch.setattr(devices, "free_gpu_bytes", lambda device: 10**11)
    model, views = mvrl.MDNN(), Views(VIEWS, np.ones((len(Y), 2), bool))
    model.architecture_ = {"hidden": 5_000, "n_components": 10}
    model._require_memory(views, "cuda:0")
    with pytest.raises(ValueError, match="GB of memory"):
        model._require_memory(views, "cpu")
