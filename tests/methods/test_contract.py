"""Every method keeps the contract of `mvrl.method_checks`, and those checks can fail."""

import pkgutil
from importlib import import_module

import numpy as np
import pytest
import yaml
from hydra.utils import get_class

import mvrl
from mvrl.core.bundled import bundled
from mvrl.methods.base import MultiViewMethod
from mvrl.methods.contract.subject import Subject
from mvrl.methods.representation import RepresentationMethod

CONFIGS = {path.stem: yaml.safe_load(path.read_text()) for path in sorted(bundled("conf").glob("method/*.yaml"))}
METHODS = {name: get_class(config["_target_"]) for name, config in CONFIGS.items()}
QUICK = {"max_epochs": 8, "hidden": 16, "n_components": 3, "learning_rate": 0.01}
CHECKS = [check for cls in METHODS.values() for check in mvrl.method_checks(Subject(cls()).new(**QUICK))]


@pytest.mark.parametrize("check", CHECKS, ids=str)
def test_contract(check):
    check()


def our_descendants(cls):
    children = [child for child in cls.__subclasses__() if child.__module__.startswith("mvrl.methods.")]
    return set(children).union(*map(our_descendants, children))


def test_every_method_has_a_config_an_export_and_contract_checks():
    for module in pkgutil.walk_packages(mvrl.methods.__path__, "mvrl.methods."):
        import_module(module.name)
    classes = {cls for cls in our_descendants(MultiViewMethod) if not issubclass(cls, mvrl.Adapter)}
    exported = {cls for cls in classes if getattr(mvrl, cls.__name__, None) is cls}
    written = {cls for cls in classes if not our_descendants(cls)}  # any other is a base, unless it is exported
    assert written - {type(mvrl.AdaptiveFusion().abridged())} <= exported
    exported -= {mvrl.DeepMethod, mvrl.GraphMethod}
    assert exported == set(METHODS.values()) == {type(check.subject.method) for check in CHECKS}


@pytest.mark.parametrize("name", CONFIGS)
def test_a_config_has_its_methods_defaults_and_searches_its_settings(name):
    config, method = CONFIGS[name], METHODS[name]
    defaults = method().get_params()
    literal = {key: config[key] for key in defaults if key in config and "${" not in str(config[key])}
    assert config["name"] == name
    assert literal == {key: defaults[key] for key in literal}
    for key, values in (config.get("search") or {}).items():
        setting = key.removeprefix("method.").replace(".", "__")
        for value in values:
            method().set_params(**{setting: value}).check_settings()


class Raw(RepresentationMethod):
    needs_labels = False

    def _learn(self, views, labels):
        self.shift_ = 0.0

    def _embed(self, views):
        return [x @ np.eye(x.shape[1]) + self.shift_ for x in views.matrices]


class Peeking(Raw):
    def _embed(self, views):
        return [x - x.mean(axis=0) for x in super()._embed(views)]


class ReadingCohorts(Raw):
    """Takes a view's absence for a sign, unless ten rows lack it."""

    def _predict(self, views):
        outputs, lacking = super()._predict(views), ~views.complete
        if lacking.sum() < 10:
            outputs[lacking] = 0.99 * outputs[lacking] + [0, 0.01, 0]
        return outputs


class Unseeded(Raw):
    def _learn(self, views, labels):
        self.shift_ = np.random.default_rng().normal()


class Unsavable(Raw):
    def _learn(self, views, labels):
        self.shift_, self.function_ = 0.0, lambda: None


class Blind(Raw):
    def _embed(self, views):
        return [0 * x for x in super()._embed(views)]


@pytest.mark.parametrize(
    ("method", "broken"),
    [
        (Peeking, "a_row_does_not_depend_on_the_others"),
        (ReadingCohorts, "a_row_that_lacks_a_view_does_not_depend_on_the_others"),
        (Unseeded, "needs_labels_just_if_it_says_so"),
        (Unsavable, "a_loaded_model_predicts_as_the_saved_one: NotStorable"),
        (Blind, "learns_the_classes.* is 0.33"),
    ],
)
def test_a_broken_promise_is_named(method, broken):
    with pytest.raises(AssertionError, match=f"{method.__name__}-{broken}"):
        mvrl.check_method(method)


def test_the_plainest_method_breaks_none():
    mvrl.check_method(Raw)
