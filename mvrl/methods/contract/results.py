"""What a method promises about its results."""

import tempfile
from pathlib import Path

import numpy as np

from mvrl.methods.adapter import Adapter
from mvrl.methods.base import EmbeddingMethod
from mvrl.methods.contract.subject import (
    N_NEW,
    NEW,
    NEW_TRUTH,
    TRUTH,
    VIEWS,
    Subject,
    Y,
    refused,
    require,
    require_accuracy,
    require_close,
)
from mvrl.methods.persistence import load

ROUNDING = 1e-4


def keeps_its_settings_as_given(subject: Subject) -> None:
    if not isinstance(subject.method, Adapter):
        type(subject.method)().check_settings()
    given, after = subject.method.get_params(), subject.fitted.get_params()
    changed = [name for name in given if repr(given[name]) != repr(after[name])]
    require(not changed, f"fit changed the settings {changed}. Keep what it learns under other names.")


def learns_the_classes_and_predicts_unseen_rows(subject: Subject) -> None:
    require_accuracy(subject.fitted.transduction_, TRUTH, 0.9, "the fitted rows")
    require_accuracy(subject.fitted.predict(NEW), NEW_TRUTH, 0.9, "new rows")
    totals = subject.fitted.predict_proba(NEW).sum(axis=1)
    require_close(totals, np.ones(N_NEW), "A row's probabilities do not add up to one.", 1e-5)


def repeats_its_result_and_forgets_an_earlier_fit(subject: Subject) -> None:
    model = subject.new(max_epochs=1).fit([NEW[0][:, :5], NEW[0][:, 3:]], NEW_TRUTH % 2)
    model.set_params(**subject.new().get_params()).fit(VIEWS, Y)
    otherwise = (
        "A second fit is unlike the first. Draw random numbers from random_state, and keep nothing between fits."
    )
    require_close(model.predict_proba(NEW), subject.fitted.predict_proba(NEW), otherwise)


def a_row_does_not_depend_on_the_others_in_the_call(subject: Subject) -> None:
    model, rows = subject.fitted, [17, 3, 4]
    subset, otherwise = [view[rows] for view in NEW], "Three rows alone are unlike the same rows among others."
    require_close(model.predict_proba(subset), model.predict_proba(NEW)[rows], otherwise, ROUNDING)
    if isinstance(model, EmbeddingMethod):
        for part, whole in zip(model.transform(subset), model.transform(NEW), strict=True):
            expected = (N_NEW, getattr(model, "n_components", None) or whole.shape[1])
            require(whole.shape == expected, f"An embedding has the shape {whole.shape}, and not {expected}.")
            require_close(part, whole[rows], otherwise, ROUNDING)


def a_loaded_model_predicts_as_the_saved_one(subject: Subject) -> None:
    if not subject.method.can_save:
        return
    with tempfile.TemporaryDirectory() as folder:
        subject.fitted.save(Path(folder, "model"))
        loaded = load(Path(folder, "model"))
    require(type(loaded) is type(subject.fitted), f"It loads as a {type(loaded).__name__}.")
    require_close(loaded.predict_proba(NEW), subject.fitted.predict_proba(NEW), "Saving lost something.")


def needs_labels_just_if_it_says_so(subject: Subject) -> None:
    model = subject.new()
    if model.needs_labels:
        with refused("needs labels"):
            model.fit(VIEWS)
        return
    for without, given in zip(model.fit_transform(VIEWS), subject.fitted.embeddings_, strict=True):
        require_close(without, given, "Labels change the embedding, though needs_labels is False.")
    with refused("without labels"):
        model.predict_proba(NEW)


def serves_regression_or_says_that_it_needs_classes(subject: Subject) -> None:
    if "task" not in subject.method.get_params():
        return
    model, y = subject.new(task="regression"), np.where(Y < 0, np.nan, Y)
    if isinstance(model, Adapter) and not isinstance(model, EmbeddingMethod):
        return  # its estimator is made for one task
    if model.needs_classes:
        with refused("needs classes"):
            model.fit(VIEWS, y)
        return
    r2 = model.fit(VIEWS, y).score(NEW, NEW_TRUTH.astype(float))
    require(r2 > 0.5, f"On an easy target, the R² of new rows is {r2:.2f}, and not above 0.5.")


PROMISES = [
    keeps_its_settings_as_given,
    learns_the_classes_and_predicts_unseen_rows,
    repeats_its_result_and_forgets_an_earlier_fit,
    a_row_does_not_depend_on_the_others_in_the_call,
    a_loaded_model_predicts_as_the_saved_one,
    needs_labels_just_if_it_says_so,
    serves_regression_or_says_that_it_needs_classes,
]
