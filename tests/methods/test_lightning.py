"""What Lightning's documentation says holds inside an estimator, and outside it."""

import pickle

import numpy as np
import pytest
import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import EarlyStopping, LearningRateMonitor, ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger
from sklearn.base import clone
from torch.optim.lr_scheduler import OneCycleLR, ReduceLROnPlateau

import mvrl
from mvrl.methods.contract.subject import N_ROWS, NEW, NEW_TRUTH, VIEWS, Y
from mvrl.nn.batch import Batch
from mvrl.nn.training import Diverged

VALIDATION = (Y >= 0) & (np.arange(N_ROWS) >= 21)


def variant(base=mvrl.MDNN, **hooks):
    return type("Variant", (base,), {"module": type("Net", (base.module,), hooks)})


def column(model, name):
    return [epoch.get(name) for epoch in model.history_]


def fitted(method, **arguments):
    return method(**{"hidden": 8, "max_epochs": 4} | arguments).fit(VIEWS, Y, VALIDATION)


def test_what_a_module_logs_reaches_the_history_and_listeners_as_each_epochs_mean():
    def training_step(self, batch, batch_idx):
        self.log("step_number", float(batch_idx))
        self.log("rows", float(len(batch.present)), on_step=False, on_epoch=True, reduce_fx="max")
        return sum(self.loss_terms(batch).values())

    method = variant(training_step=training_step, on_train_epoch_end=lambda self: self.log("at", self.current_epoch))
    heard = []
    with mvrl.on_epoch(heard.append):
        model = fitted(method, batch_size=50)
    assert (column(model, "step_number"), column(model, "at")) == ([1.0] * 4, [0, 1, 2, 3])
    assert set(model.history_[0]) == {"step_number", "rows", "at", "loss/total", "validation/score"}
    assert [epoch.values for epoch in heard] == model.history_


def test_a_label_free_module_may_optimise_by_hand():
    steps = []

    def training_step(self, batch, batch_idx):
        steps.append(batch_idx)
        self.optimizers().zero_grad()
        self.manual_backward(self.loss_terms(batch)["correlation"])
        self.optimizers().step()

    method = variant(mvrl.DCCA, training_step=training_step, automatic_optimization=False)
    scores = column(fitted(method, batch_size=64), "validation/score")
    assert steps == [0, 1] * 4
    assert scores[-1] > scores[0]


def test_a_value_logged_by_both_loops_is_kept_apart():
    def loss_terms(self, batch):
        self.log("rows", float(len(batch.present)))
        return mvrl.DCCAModule.loss_terms(self, batch)

    epoch = fitted(variant(mvrl.DCCA, loss_terms=loss_terms)).history_[-1]
    assert (epoch["rows"], epoch["validation/rows"]) == (128, 22)


@pytest.mark.parametrize("patience", [20, None])
def test_a_plateau_of_the_validation_score_lowers_the_rate(patience):
    def configure_optimizers(self):
        optimiser = torch.optim.SGD(self.parameters(), 1e-9)
        plateau = ReduceLROnPlateau(optimiser, "max", factor=0.5, patience=0, eps=0)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": plateau, "monitor": "validation/score"}}

    method = variant(configure_optimizers=configure_optimizers)
    model = fitted(method, patience=patience, trainer={"callbacks": [LearningRateMonitor("epoch")]})
    assert column(model, "lr-SGD") == pytest.approx([1e-9, 1e-9, 5e-10, 2.5e-10], rel=1e-6, abs=0)
    with pytest.raises(ValueError, match="No rows are held out, so monitor loss/total"):
        method(patience=None, max_epochs=1).fit(VIEWS, Y)


@pytest.mark.parametrize("base", [mvrl.MDNN, mvrl.CoGCN])
def test_one_cycle_is_planned_from_the_true_number_of_steps(base):
    schedulers = []

    def configure_optimizers(self):
        optimiser = torch.optim.Adam(self.parameters())
        schedulers.append(OneCycleLR(optimiser, 0.01, total_steps=self.trainer.estimated_stepping_batches))
        return [optimiser], [{"scheduler": schedulers[0], "interval": "step"}]

    fitted(variant(base, configure_optimizers=configure_optimizers), batch_size=60)
    assert schedulers[0].total_steps == schedulers[0].last_epoch == 4 * 3


def test_should_stop_and_lightnings_own_early_stopping_end_the_fit():
    def on_train_batch_end(self, *_):
        if self.current_epoch == 1:
            self.trainer.should_stop = True

    assert len(fitted(variant(on_train_batch_end=on_train_batch_end)).history_) == 2
    impatient = EarlyStopping("validation/score", min_delta=2, patience=2, mode="max")
    assert len(fitted(mvrl.MDNN, trainer={"callbacks": impatient}).history_) == 3


def test_a_validation_step_gets_the_validation_labels_and_may_give_the_score():
    def validation_step(self, batch, batch_idx):
        self.log("validation/labels", float(len(batch.labelled)))
        self.log("validation/score", -abs(self.current_epoch - 2.0))

    model = fitted(variant(validation_step=validation_step), max_epochs=20, patience=3)
    assert column(model, "validation/score") == [-2, -1, 0, -1, -2, -3]
    assert set(column(model, "validation/labels")) == {VALIDATION.sum()}


@pytest.mark.parametrize(
    ("method", "precision"),
    [(method, "bf16-mixed") for method in (mvrl.DCCAE, mvrl.CoGCN, mvrl.TMC, mvrl.MLP, mvrl.MVAE, mvrl.Contrastive)]
    + [(mvrl.MvDGAT, "bf16-mixed"), (mvrl.MvDGAT, "bf16-true"), (mvrl.MDNN, "64-true")],
)
def test_other_precisions_train_differently_and_as_well(method, precision):
    trainer = {"precision": precision, "gradient_clip_val": 1e6}
    model, plain = fitted(method, hidden=32, max_epochs=10, trainer=trainer), fitted(method, hidden=32, max_epochs=10)
    assert column(model, "loss/total") != column(plain, "loss/total")
    assert model.score(NEW, NEW_TRUTH) > 0.85


def test_gradients_are_clipped():
    norms = []

    def optimizer_step(self, *args):
        mvrl.MDNNModule.optimizer_step(self, *args)
        norms.append(torch.cat([each.grad.flatten() for each in self.parameters()]).norm().item())

    fitted(variant(optimizer_step=optimizer_step), trainer={"gradient_clip_val": 0.01})
    assert norms == pytest.approx([0.01] * 4, rel=1e-3)


def test_a_model_with_callbacks_and_a_logger_clones_saves_and_leaves_only_their_files(tmp_path, monkeypatch):
    class Counter(Callback):
        count = 0

        def on_validation_end(self, trainer, module):
            self.count += 1

    monkeypatch.chdir(tmp_path)
    callbacks = [Counter(), ModelCheckpoint("checkpoints", monitor="validation/score", mode="max")]
    trainer = {"callbacks": callbacks, "logger": CSVLogger("logs"), "check_val_every_n_epoch": 2}
    model = fitted(mvrl.MLP, trainer=trainer)
    assert (callbacks[0].count, len(callbacks)) == (2, 2)
    assert isinstance(mvrl.MLP.module.load_from_checkpoint(callbacks[1].best_model_path), mvrl.MLP.module)
    assert clone(model).trainer["callbacks"][0] is not callbacks[0]
    model.save("model")
    loaded = mvrl.load("model")
    assert (loaded.trainer, model.trainer) == ({"check_val_every_n_epoch": 2}, trainer)
    np.testing.assert_array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["checkpoints", "logs", "model"]
    assert "validation/score" in next(tmp_path.glob("logs/**/metrics.csv")).read_text()


@pytest.mark.parametrize(
    ("trainer", "message"),
    [
        ({"gradient_clip": 1}, "Did you mean gradient_clip_val"),
        ({"devices": 2}, "runs on one device"),
        ({"precision": "17"}, "Precision '17' is invalid"),
        ({"gradient_clip_val": 1, "gradient_clip_algorithm": "size"}, "size is invalid"),
        ([], "must be a dict"),
    ],
)
def test_wrong_trainer_arguments_are_named(trainer, message):
    with pytest.raises(ValueError, match=message):
        fitted(mvrl.MLP, trainer=trainer)


@pytest.mark.filterwarnings("ignore")
def test_a_module_trains_validates_and_reloads_under_the_users_own_trainer(tmp_path):
    module = mvrl.DCCAEModule([8, 60], 3, lambda_reconstruction=2.0)
    features = [torch.tensor(view, dtype=torch.float32) for view in VIEWS]
    batch = Batch(features, (), slice(None), torch.zeros(0, dtype=int), torch.zeros(0, 3))
    trainer = Trainer(max_epochs=2, accelerator="cpu", default_root_dir=tmp_path, enable_progress_bar=False)
    trainer.fit(module, *[torch.utils.data.DataLoader([batch], batch_size=None)] * 2)
    assert {"loss/total", "loss/reconstruction", "validation/score"} <= set(trainer.callback_metrics)
    again = mvrl.DCCAEModule.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    torch.testing.assert_close(again.eval().loss_terms(batch), module.eval().loss_terms(batch))


def test_pretraining_sees_all_rows_and_early_stopping_waits_for_its_end():
    def pretrain_terms(self, batch):
        self.log("rows", float(len(batch.present)))
        return {"stillness": 0 * self.classify(batch).sum()}

    method, heard = variant(mvrl.MLP, pretrain_terms=pretrain_terms), []
    impatient = EarlyStopping("validation/score", min_delta=2, patience=3, mode="max")
    with mvrl.on_epoch(heard.append):
        model = fitted(method, pretrain_epochs=8, max_epochs=30, patience=5, trainer={"callbacks": [impatient]})
    assert column(model, "loss/stillness") == [0] * 8 + [None] * 4
    assert column(model, "rows")[0] == N_ROWS
    assert [(epoch.number, epoch.limit) for epoch in heard] == [(number, 38) for number in range(1, 13)]
    with pytest.raises(ValueError, match=r"give MLPModule pretrain_terms\(batch\)"):
        fitted(mvrl.MLP, pretrain_epochs=1)


def test_the_mean_loss_is_that_of_the_steps_however_many_are_accumulated():
    epoch = fitted(mvrl.MDNN, batch_size=50, trainer={"accumulate_grad_batches": 3}).history_[-1]
    assert epoch["loss/total"] == pytest.approx(epoch["loss/lda"] + epoch["loss/correlation"])


def test_divergence_can_cross_between_processes():
    assert str(pickle.loads(pickle.dumps(Diverged()))) == str(Diverged())


def test_a_fit_leaves_nothing_behind_that_changes_the_next():
    trainer = {"callbacks": [EarlyStopping("loss/total", patience=2)], "deterministic": True}
    model = mvrl.MLP(hidden=8, max_epochs=6, trainer=trainer)
    first, second = (model.fit(VIEWS, Y).history_ for _ in range(2))
    assert first == second
    assert not torch.are_deterministic_algorithms_enabled()


def test_a_layer_that_cannot_take_a_sparse_view_is_told_how():
    method = variant(encode=lambda self, batch, view: torch.relu(batch.features[view]))
    with pytest.raises(ValueError, match=r"to_dense\(\)"):
        method().fit([VIEWS[0], np.eye(N_ROWS)], Y)


def test_a_layer_may_cache_its_graph_or_find_its_width_late():
    from torch_geometric.nn import GCNConv

    class Net(mvrl.MultiViewModule):
        def __init__(self, widths, n_classes, cached):
            super().__init__(GCNConv(-1, n_classes, cached=cached) for _ in widths)

        def encode(self, batch, view):
            return self.encoders[view](batch.features[view].to_dense(), batch.edge_index(view))

        def loss_terms(self, batch):
            return {"labels": batch.cross_entropy(sum(self(batch)))}

    class Convolution(mvrl.GraphMethod):
        module = Net
        cached: bool = False

    plain, cached = (Convolution(cached=cached, max_epochs=3).fit(VIEWS, Y) for cached in (False, True))
    np.testing.assert_array_equal(cached.predict_proba(NEW), plain.predict_proba(NEW))
