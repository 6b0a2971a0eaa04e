"""What a method promises: about its results, about odd and bad input, and if it is deep about a GPU."""

import tempfile
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mvrl.methods.adapter import Adapter
from mvrl.methods.base import EmbeddingMethod
from mvrl.methods.contract.subject import N_NEW, N_ROWS, NEW, NEW_TRUTH, TRUTH, VIEWS, Subject, Y
from mvrl.methods.persistence import load
from mvrl.methods.representation import IncompleteRowsWarning
from mvrl.tasks import Classification

ROUNDING = 1e-4

# Their result's value or size, or whether they converged, must reach the host before it can go on.
WAITING = {
    *("_local_scalar_dense", "equal", "nonzero", "masked_select", "bincount"),
    *("_unique2", "unique_dim", "unique_consecutive"),
    *("_linalg_svd", "_linalg_eigh", "linalg_eig", "linalg_pinv", "linalg_lstsq", "_linalg_check_errors"),
}


class HostWaits(AssertionError):
    """An operation needs a value from the device before the host can go on."""


class DeviceCheck(TorchDispatchMode):
    """Raises AssertionError at an operation that mixes devices, or for which the host would wait.

    Work on the `meta` device inside it. That alone would let most stray CPU tensors pass.
    """

    def __exit__(self, kind: Any, error: Any, trace: Any) -> bool:
        """A wait inside one of PyG's layers, most of which select self-loops by a mask, ends the check as passed."""
        super().__exit__(kind, error, trace)
        modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(trace))
        return kind is HostWaits and any(module.startswith("torch_geometric") for module in modules)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if not all(tensor.is_cpu for tensor in tensors):
            if any(tensor.is_cpu and tensor.ndim for tensor in tensors):  # a GPU takes the CPU's scalars
                raise AssertionError(
                    f"{name} is given a tensor on the CPU. Create it with device=self.device, or as a buffer."
                )
            if name in WAITING or _selects_by_mask(name, args) or _copies_to_host(name, kwargs):
                raise HostWaits(
                    f"{name} makes the host wait for a GPU at every step. Avoid .item(), .cpu(), an `if` on a tensor "
                    "and an SVD, and multiply by a mask where you would index with it."
                )
        return func(*args, **kwargs)


def _selects_by_mask(name: str, args: Any) -> bool:
    return name == "index" and any(index is not None and index.dtype == torch.bool for index in args[1])


def _copies_to_host(name: str, kwargs: dict[str, Any]) -> bool:
    return name == "_to_copy" and kwargs.get("device") == torch.device("cpu")


def require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def require_close(found: np.ndarray, expected: np.ndarray, otherwise: str, tolerance: float = 0.0) -> None:
    gap = np.abs(found - expected).max() if found.shape == expected.shape else np.inf
    require(gap <= tolerance, f"{otherwise} The results differ by {gap:.2g}.")


def require_accuracy(predicted: np.ndarray, truth: np.ndarray, floor: float, rows: str) -> None:
    accuracy = (predicted == truth).mean()
    require(accuracy > floor, f"On easy classes, the accuracy of {rows} is {accuracy:.2f}, and not above {floor}.")


@contextmanager
def refused(cause: str) -> Iterator[None]:
    """The block must raise a ValueError whose message holds `cause`."""
    try:
        yield
    except ValueError as error:
        require(cause in str(error), f"A ValueError should say {cause!r}, and says: {error}")
    else:
        raise AssertionError(f"Bad input was accepted. It should raise a ValueError that says {cause!r}.")


class Promises(Subject):
    """Each function here is one check, and they run in this order."""

    def keeps_its_hyperparameters_as_given(self) -> None:
        if not isinstance(self.method, Adapter):
            type(self.method)().check_settings()
        given, after = self.method.get_params(), self.fitted.get_params()
        changed = [name for name in given if repr(given[name]) != repr(after[name])]
        require(not changed, f"fit changed the hyperparameters {changed}. Keep what it learns under other names.")

    def learns_the_classes_and_predicts_unseen_rows(self) -> None:
        require_accuracy(self.fitted.transduction_, TRUTH, 0.9, "the fitted rows")
        require_accuracy(self.fitted.predict(NEW), NEW_TRUTH, 0.9, "new rows")
        totals = self.fitted.predict_proba(NEW).sum(axis=1)
        require_close(totals, np.ones(N_NEW), "A row's probabilities do not add up to one.", 1e-5)

    def repeats_its_result_and_forgets_an_earlier_fit(self) -> None:
        model = self.new(max_epochs=1).fit([NEW[0][:, :5], NEW[0][:, 3:]], NEW_TRUTH % 2)
        model.set_params(**self.new().get_params()).fit(VIEWS, Y)
        otherwise = (
            "A second fit is unlike the first. Draw random numbers from random_state, and keep nothing between fits."
        )
        require_close(model.predict_proba(NEW), self.fitted.predict_proba(NEW), otherwise)

    def a_row_does_not_depend_on_the_others_in_the_call(self) -> None:
        model, rows = self.fitted, [17, 3, 4]
        subset, otherwise = [view[rows] for view in NEW], "Three rows alone are unlike the same rows among others."
        require_close(model.predict_proba(subset), model.predict_proba(NEW)[rows], otherwise, ROUNDING)
        if isinstance(model, EmbeddingMethod):
            for part, whole in zip(model.transform(subset), model.transform(NEW), strict=True):
                expected = (N_NEW, getattr(model, "n_components", None) or whole.shape[1])
                require(whole.shape == expected, f"An embedding has the shape {whole.shape}, and not {expected}.")
                require_close(part, whole[rows], otherwise, ROUNDING)

    def a_row_that_lacks_a_view_does_not_depend_on_the_others(self) -> None:
        """In the fit mostly one class has view 2, which tempts a method to read a cohort's absences as signs."""
        lacking = (TRUTH != 0) ^ (np.arange(N_ROWS) % 7 == 3)
        model = self.new(max_epochs=1).fit([VIEWS[0], np.where(lacking[:, None], np.nan, VIEWS[1])], Y)
        otherwise = "Rows that lack a view are predicted otherwise alone than among others."
        for absent in range(len(NEW)):
            cohort = [view * np.nan if v == absent else view for v, view in enumerate(NEW)]
            together = model.predict_proba(cohort)
            mixed = model.predict_proba([np.vstack(pair) for pair in zip(cohort, VIEWS)])
            require_close(mixed[:N_NEW], together, otherwise, ROUNDING)
            for rows in ([17], slice(9)):
                require_close(model.predict_proba([view[rows] for view in cohort]), together[rows], otherwise, ROUNDING)

    def a_loaded_model_predicts_as_the_saved_one(self) -> None:
        if not self.method.can_save:
            return
        with tempfile.TemporaryDirectory() as folder:
            self.fitted.save(Path(folder, "model"))
            loaded = load(Path(folder, "model"))
        require(type(loaded) is type(self.fitted), f"It loads as a {type(loaded).__name__}.")
        require_close(loaded.predict_proba(NEW), self.fitted.predict_proba(NEW), "Saving lost something.")

    def needs_labels_just_if_it_says_so(self) -> None:
        model = self.new()
        if model.needs_labels:
            with refused("needs labels"):
                model.fit(VIEWS)
            return
        for without, given in zip(model.fit_transform(VIEWS), self.fitted.embeddings_, strict=True):
            require_close(without, given, "Labels change the embedding, though needs_labels is False.")
        with refused("without labels"):
            model.predict_proba(NEW)

    def serves_regression_or_says_that_it_needs_classes(self) -> None:
        if "task" not in self.method.get_params():
            return
        model, y = self.new(task="regression"), np.where(Y < 0, np.nan, Y)
        if isinstance(model, Adapter) and not isinstance(model, EmbeddingMethod):
            return  # its estimator is made for one task
        if model.needs_classes:
            with refused("needs classes"):
                model.fit(VIEWS, y)
            return
        r2 = model.fit(VIEWS, y).score(NEW, NEW_TRUTH.astype(float))
        require(r2 > 0.5, f"On an easy target, the R² of new rows is {r2:.2f}, and not above 0.5.")

    def storage_changes_nothing(self) -> None:
        model = self.new().fit([pd.DataFrame(VIEWS[0]), sp.coo_matrix(VIEWS[1].astype(np.int16))], list(Y))
        found = model.predict_proba([sp.csr_array(view) for view in NEW])
        otherwise = "Frames and sparse matrices are not treated as arrays are."
        require_close(found, self.fitted.predict_proba(NEW), otherwise)

    def keeps_the_users_labels_and_leaves_its_input_alone(self) -> None:
        names = np.array(["cat", "dog", "eel", None], dtype=object)
        views, y = [view.copy() for view in VIEWS], names[Y]
        require_accuracy(self.new().fit(views, y).predict(views), names[TRUTH], 0.9, "rows with named classes")
        require(all(map(np.array_equal, [*views, y], [*VIEWS, names[Y]])), "It changed its caller's arrays.")

    def predicts_from_the_views_that_a_row_has(self) -> None:
        model = self.fitted
        for absent in range(len(NEW)):
            with_none = [None if v == absent else view for v, view in enumerate(NEW)]
            with_nan = [view * np.nan if v == absent else view for v, view in enumerate(NEW)]
            if not model.ignores_other_views:  # as a panel does, whose markers may all be in one view
                require_accuracy(model.predict(with_none), NEW_TRUTH, 0.8, f"rows without view {absent + 1}")
            require_close(model.predict_proba(with_nan), model.predict_proba(with_none), "NaN is unlike None.", 1e-7)

    def takes_three_views_and_says_if_it_leaves_rows_out(self) -> None:
        views = [VIEWS[0].copy(), VIEWS[1].copy(), VIEWS[0] ** 3]
        views[0][::4], views[1][1::4], views[2][5, 2] = np.nan, np.nan, np.nan
        with warnings.catch_warnings(record=True, action="always") as caught:
            model = self.new().fit(views, Y)
        require_accuracy(model.transduction_, TRUTH, 0.85, "rows of which half lack a view")
        warned = any(warning.category is IncompleteRowsWarning for warning in caught or ())
        leaves_out = not getattr(model, "trains_on_incomplete", True)
        require(warned == leaves_out, "It must warn just if it does not train on rows that lack a view.")

    def degenerate_columns_rows_and_batches_stay_finite(self) -> None:
        rows = np.arange(N_ROWS // 3)
        views = [np.c_[view[rows], view[rows, :2], np.full(len(rows), 0.1) * (v == 0)] for v, view in enumerate(VIEWS)]
        views[0][35:], views[1][40:] = views[0][35], 0
        y = np.where((Y[rows] == 2) & (rows > 2), -1, Y[rows])  # one class has a single label
        model = self.new(batch_size=2, max_epochs=1).fit(views, y)
        finite = np.isfinite(model.probabilities_).all() and np.isfinite(model.predict_proba(views)).all()
        require(finite, "Constant columns, repeated or empty rows, a lone label or batches of two rows give NaN.")

    def bad_input_names_its_cause(self) -> None:
        dense, counts = VIEWS
        cases = {
            "unequal numbers of rows": ([dense, counts[1:]], Y),
            "View 2 has an infinite": ([dense, np.where(counts > 2, np.inf, counts)], Y),
            "View 2 is not a table of numbers": ([dense, np.full((N_ROWS, 2), "a")], Y),
            "list with one matrix a view": (dense, Y),
            "one class only": (VIEWS, np.minimum(Y, 0)),
            "y has shape": (VIEWS, Y[1:]),
        }
        for cause, (views, y) in cases.items():
            with refused(cause):
                self.new().fit(views, y)
        if "n_components" in self.method.get_params():
            with refused("n_components"):
                self.new(n_components=1_000).fit(VIEWS, Y)

    def new_rows_must_match_a_fit(self) -> None:
        with refused("7 columns, but the model was fitted on 8"):
            self.fitted.predict([NEW[0][:, 1:], NEW[1]])
        with refused("not fitted"):
            self.new().predict(NEW)


class DeepPromises(Promises):
    """The further checks of a deep method."""

    def a_step_stays_on_its_device_and_never_waits_for_the_host(self) -> None:
        """Torch's `meta` device stands in for a GPU, so this runs anywhere."""
        model = copy(self.fitted)
        model._device = lambda training=False: "meta"
        views, labels = model._training_rows(model._prepare(VIEWS), Classification().labels(Y, None, N_ROWS))
        module = model.to_module().to("meta")
        for batch_size in (model.batch_size, views.n_rows // 2):
            model.batch_size = batch_size
            epoch = model._loader(views, labels, np.random.default_rng(0))
            with DeviceCheck():
                batch = next(iter(epoch))
                module.train().loss_of(batch).backward()
                module.eval()(batch)
                for output in ("fuse", "classify"):
                    getattr(module, output, module)(batch)
