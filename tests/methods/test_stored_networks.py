"""A method that trains a network in its own way, and keeps it on `self`."""

import sys

import numpy as np
import pytest
import torch
from pytorch_lightning import LightningModule, Trainer
from torch import nn

import mvrl
from mvrl.core.cache import SharedWork
from mvrl.core.storable import flatten, rebuild
from mvrl.methods.contract.subject import VIEWS, Y
from mvrl.methods.representation import RepresentationMethod

DENSE = [VIEWS[0], VIEWS[0] ** 3]


class Net(LightningModule):
    def __init__(self, width, gain=2.0):
        super().__init__()
        self.save_hyperparameters()
        self.layers = nn.Sequential(nn.Linear(width, 5), nn.BatchNorm1d(5), nn.Dropout(0.5))
        self.activation = torch.tanh

    def forward(self, x):
        return self.hparams.gain * self.activation(self.layers(x))

    def training_step(self, batch):
        loss = (self(batch[0]) - self(batch[1])).square().mean()
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


class Keeper(RepresentationMethod):
    needs_labels = False

    def _learn(self, views, labels):
        self._net = Net(views.widths[0])
        trainer = Trainer(max_epochs=2, accelerator="cpu", logger=False, enable_checkpointing=False)
        trainer.fit(self._net, torch.utils.data.DataLoader(list(zip(*views.matrices)), batch_size=50))
        self._net.eval()

    def _embed(self, views):
        return [self._net(torch.tensor(x)).detach().numpy() for x in views.matrices]


def copied(value):
    arrays = []
    return rebuild(flatten(value, arrays), arrays)


@pytest.mark.filterwarnings("ignore")
def test_a_lightning_module_is_shared_between_trials_and_saved(tmp_path):
    with SharedWork(10**8).active():
        first, second = (Keeper().fit(DENSE, Y) for _ in range(2))
    assert second._net is first._net
    second.save(tmp_path / "model")
    np.testing.assert_array_equal(mvrl.load(tmp_path / "model").predict_proba(DENSE), first.predict_proba(DENSE))


@pytest.mark.parametrize(
    "layer",
    [nn.GRU(4, 4), nn.TransformerEncoderLayer(4, 2, 8), nn.Conv1d(3, 2, 2), nn.PReLU(), nn.LayerNorm(4)],
    ids=lambda layer: type(layer).__name__,
)
def test_torchs_layers_come_back_whole_and_can_train_on(layer):
    x, again = torch.randn(2, 3, 4), copied(layer.eval())
    torch.testing.assert_close(again(x), layer(x), rtol=0, atol=0)
    again(x)[0].sum().backward()
    assert [p.grad.shape for p in again.parameters()] == [p.shape for p in layer.parameters()]
    assert again.state_dict().keys() == layer.state_dict().keys()


def test_a_sparse_tensor_stays_sparse():
    torch.testing.assert_close(copied(torch.eye(3).to_sparse()), torch.eye(3).to_sparse())


def test_a_model_file_imports_nothing_and_holds_no_other_function():
    arrays = []
    node = flatten(nn.Identity(), arrays)
    node["content"][0] = "this.Network"
    with pytest.raises(ValueError, match=r"holds a this\.Network: import the module"):
        rebuild(node, arrays)
    assert "this" not in sys.modules
    with pytest.raises(ValueError, match="Cannot store a function"):
        flatten(torch.load, [])
