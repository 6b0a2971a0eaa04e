"""The route that a deep method takes: what it gets for free, and what it is told when it goes wrong."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import mvrl
from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.methods.contract.subject import N_ROWS, NEW, VIEWS, Y
from mvrl.methods.deep import DeepMethod
from mvrl.methods.graph_method import GraphMethod
from mvrl.nn import batch as batches
from mvrl.nn.batch import BatchSource


class Summed(mvrl.MultiViewModule):
    def __init__(self, widths, n_classes, hidden):
        super().__init__(mvrl.Encoder(width, hidden, n_classes) for width in widths)

    def classify(self, batch):
        return sum(self(batch))

    def loss_terms(self, batch):
        return {"error": batch.cross_entropy(self.classify(batch))}


class Own(DeepMethod):
    module = Summed

    hidden: int = 8
    max_epochs: int = 2


def own_with(**methods):
    return type("Changed", (Own,), {"module": type("Net", (Summed,), methods)})()


def test_declared_settings_make_an_estimator():
    assert Own(hidden=3).get_params().items() >= {"hidden": 3, "max_epochs": 2, "patience": 20}.items()
    assert repr(Own(hidden=3)) == "Own(hidden=3)"
    with pytest.raises(ValueError, match="write `patience: int = 5`"):
        type("Bare", (Own,), {"patience": 5})


def test_our_docstrings_inherit_just_the_entries_that_apply_and_a_users_stays_as_written():
    assert "weight_decay : float\n    The L2 penalty." in mvrl.MLP.__doc__
    assert "transduction_ : " in mvrl.MLP.__doc__
    assert "lda_ridge" not in mvrl.MLP.__doc__
    assert "None is 32" in mvrl.MVAE.__doc__
    assert "None is 10" not in mvrl.MVAE.__doc__
    assert type("Mine", (Own,), {"__doc__": "Mine."}).__doc__ == "Mine."


def test_released_positional_arguments_keep_their_places():
    shared = ["learning_rate", "max_epochs", "patience", "batch_size", "scale", "accelerator", "random_state", "task"]
    names = ["n_components", "hidden", "dropout", "ridge", "lambda_reconstruction", *shared]
    assert [getattr(mvrl.DCCAE(*names), name) for name in names] == names
    model = mvrl.MvDGAT(*range(23))
    assert (model.graph, model.schedule, model.sampler, model.task) == (3, 14, 18, 22)
    assert mvrl.MDNN(*range(8)).lda_ridge == 5


def test_a_module_that_is_built_by_hand_has_its_methods_defaults():
    module, method = mvrl.MDNNModule([5, 8]), mvrl.MDNN()
    assert (module.objective.lda_ridge, module.learning_rate) == (method.lda_ridge, method.learning_rate)


@pytest.mark.parametrize("name", ["DCCA", "DCCAE", "MDNN", "MvDGAT", "MLP", "TMC", "CoGCN", "Contrastive", "MVAE"])
def test_a_subclass_of_any_built_in_adds_a_term_and_a_hyperparameter(name):
    base = getattr(mvrl, name)

    class Net(base.module):
        def __init__(self, widths, penalty, **rest):
            super().__init__(widths, **rest)
            self.penalty = penalty

        def loss_terms(self, batch):
            return super().loss_terms(batch) | {"extra": self.penalty + 0 * self(batch)[0].sum()}

    class Variant(base):
        module = Net
        penalty: float = 0.5

    model = Variant(penalty=2.0, hidden=8, max_epochs=1).fit(VIEWS, Y)
    assert model.history_[0]["loss/extra"] == 2
    assert type(model.to_module()) is Net


def test_a_swapped_module_may_leave_out_hyperparameters_that_nobody_changed():
    swapped = type("Swapped", (mvrl.MvDGAT,), {"module": Summed})
    assert set(swapped(hidden=8, max_epochs=1).fit(VIEWS, Y).architecture_) == {"widths", "n_classes", "hidden"}
    with pytest.raises(ValueError, match="unexpected keyword argument 'heads'"):
        swapped(heads=2).fit(VIEWS, Y)


def test_a_subclass_with_its_own_constructor_keeps_what_that_fixes():
    class Narrow(mvrl.MDNN):
        def __init__(self):
            super().__init__(hidden=4, max_epochs=0)

    assert Narrow().fit(VIEWS, Y).to_module().encoders[0].bias.shape == (4,)


def test_its_own_head_predicts():
    model = Own().fit(VIEWS, Y)
    np.testing.assert_allclose(model.predict_proba(NEW), torch.tensor(sum(model.transform(NEW))).softmax(1), atol=1e-6)
    assert set(model.history_[-1]) == {"loss/total", "loss/error", "validation/score"}


@pytest.mark.parametrize("base", [DeepMethod, GraphMethod])
@pytest.mark.parametrize("sizes", [(8, 4), None])
def test_an_own_hyperparameter_may_share_its_name_with_a_built_in_methods(base, sizes):
    class Layered(Summed):
        def __init__(self, widths, n_classes, hidden, ridge):
            super().__init__(widths, n_classes, hidden[0] if hidden else 3)

    class Method(base):
        module = Layered
        hidden: tuple | None = sizes
        ridge: float = 0

    assert Method(max_epochs=1).fit(VIEWS, Y).architecture_["hidden"] == sizes


def test_the_shared_head_predicts_from_a_joint_embedding():
    model = mvrl.MVAE(n_components=4, max_epochs=1).fit(VIEWS, Y)
    np.testing.assert_allclose(model.transform_joint(VIEWS), model.joint_embedding_)
    np.testing.assert_allclose(model.transform_joint([NEW[0], None]), model.transform(NEW)[0])
    assert len(model.classifier_.weights) == 4


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"loss_terms": lambda self, batch: sum(self(batch)).sum()}, "must return scalar tensors by name"),
        ({"classify": lambda self, batch: sum(self(batch))[:, :2]}, "a column for each class"),
        ({"forward": lambda self, batch: self.encode(batch, 0)}, "For a joint one, write fuse"),
        ({"__init__": lambda self, widths: None}, "builds Net with hidden, widths"),
    ],
)
def test_a_mistake_in_the_module_is_named(methods, message):
    with pytest.raises(ValueError, match=message):
        own_with(**methods).fit(VIEWS, Y)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (lambda z: (z * torch.ones(3)).sum(), "mul is given a tensor on the CPU"),
        (lambda z: z.sum() / z.abs().max().item(), "_local_scalar_dense makes the host wait"),
        (lambda z: z[z > 0].sum(), "index makes the host wait"),
        (lambda z: torch.linalg.svdvals(z).sum(), "_linalg_svd makes the host wait"),
    ],
)
def test_the_device_check_finds_what_would_fail_or_stall_on_a_gpu(term, message):
    *_, check = mvrl.method_checks(own_with(loss_terms=lambda self, batch: {"term": term(self.classify(batch))}))
    with pytest.raises(AssertionError, match=message):
        check()


@pytest.mark.parametrize("method", [mvrl.DCCA, mvrl.Contrastive, mvrl.MDNN, mvrl.TMC])
def test_early_stopping_holds_out_whole_groups(method, monkeypatch):
    held, groups, original = [], np.arange(N_ROWS) // 5, DeepMethod._hold_out

    def spy(self, *arguments):
        _, labels, *_ = parts = original(self, *arguments)
        held.append(labels.groups[labels.validation] if self.needs_labels else labels.groups)
        return parts

    monkeypatch.setattr(DeepMethod, "_hold_out", spy)
    model = method(hidden=8, max_epochs=1)
    model.set_params(**{"n_components": 2} if "n_components" in model.get_params() else {})
    model.fit(VIEWS, np.where(groups < 20, groups % 2, -1), groups=groups)
    assert 0 < len(held[0]) < N_ROWS
    assert set(np.unique(held[0], return_counts=True)[1]) == {5}


@pytest.mark.parametrize("method", [mvrl.MLP, mvrl.TMC, mvrl.CoGCN])
def test_one_label_a_class_trains_without_validation(method):
    model = method(max_epochs=2).fit(VIEWS, np.where(np.arange(N_ROWS) < 3, Y, -1))
    assert ["validation/score" in epoch for epoch in model.history_] == [False, False]


def test_a_graph_method_may_be_label_free():
    class Smooth(mvrl.MultiViewModule):
        def __init__(self, widths):
            super().__init__(mvrl.Encoder(width, 8, 2) for width in widths)

        def loss_terms(self, batch):
            return {"rough": sum((z - graph @ z).square().mean() for z, graph in zip(self(batch), batch.graphs))}

    model = type("Smoothing", (GraphMethod,), {"module": Smooth, "needs_labels": False})(max_epochs=3).fit(VIEWS)
    assert model.history_[-1]["loss/rough"] < model.history_[0]["loss/rough"]
    assert model.transform(NEW)[0].shape == (30, 2)


def test_batches_cut_on_the_device_equal_those_cut_on_the_host():
    views = Views([VIEWS[0], sp.csr_array(VIEWS[1])], np.ones((N_ROWS, 2), bool))
    rows = np.array([140, 3, 77, 4])
    there, here = (BatchSource(views, Labels.none(N_ROWS), "cpu", resident).take(rows) for resident in (True, False))
    assert torch.equal(there.features[0], here.features[0])
    assert torch.equal(there.features[1].to_dense(), here.features[1].to_dense())


@pytest.mark.parametrize(("free", "stays"), [(10**6, True), (10**4, False)])
def test_data_stays_on_the_card_if_it_fits(free, stays, monkeypatch):
    monkeypatch.setattr(batches, "free_gpu_bytes", lambda device: free)
    assert batches.stays_on("cuda:0", Views(VIEWS, np.ones((N_ROWS, 2), bool)), training_bytes=1000) == stays
