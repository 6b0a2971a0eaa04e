"""What a method promises about odd, incomplete and bad input."""

import warnings

import numpy as np
import pandas as pd
import scipy.sparse as sp

from mvrl.methods.contract.subject import (
    N_ROWS,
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
from mvrl.methods.representation import IncompleteRowsWarning


def storage_changes_nothing(subject: Subject) -> None:
    model = subject.new().fit([pd.DataFrame(VIEWS[0]), sp.coo_matrix(VIEWS[1].astype(np.int16))], list(Y))
    found = model.predict_proba([sp.csr_array(view) for view in NEW])
    require_close(found, subject.fitted.predict_proba(NEW), "Frames and sparse matrices are not treated as arrays are.")


def keeps_the_users_labels_and_leaves_its_input_alone(subject: Subject) -> None:
    names = np.array(["cat", "dog", "eel", None], dtype=object)
    views, y = [view.copy() for view in VIEWS], names[Y]
    require_accuracy(subject.new().fit(views, y).predict(views), names[TRUTH], 0.9, "rows with named classes")
    require(all(map(np.array_equal, [*views, y], [*VIEWS, names[Y]])), "It changed its caller's arrays.")


def predicts_from_the_views_that_a_row_has(subject: Subject) -> None:
    model = subject.fitted
    for absent in range(len(NEW)):
        with_none = [None if v == absent else view for v, view in enumerate(NEW)]
        with_nan = [view * np.nan if v == absent else view for v, view in enumerate(NEW)]
        if not model.ignores_other_views:  # as a panel does, whose markers may all be in one view
            require_accuracy(model.predict(with_none), NEW_TRUTH, 0.8, f"rows without view {absent + 1}")
        require_close(model.predict_proba(with_nan), model.predict_proba(with_none), "NaN is unlike None.", 1e-7)


def takes_three_views_and_says_if_it_leaves_rows_out(subject: Subject) -> None:
    views = [VIEWS[0].copy(), VIEWS[1].copy(), VIEWS[0] ** 3]
    views[0][::4], views[1][1::4], views[2][5, 2] = np.nan, np.nan, np.nan
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = subject.new().fit(views, Y)
    require_accuracy(model.transduction_, TRUTH, 0.85, "rows of which half lack a view")
    warned = any(warning.category is IncompleteRowsWarning for warning in caught or ())
    leaves_out = not getattr(model, "trains_on_incomplete", True)
    require(warned == leaves_out, "It must warn just if it does not train on rows that lack a view.")


def degenerate_columns_rows_and_batches_stay_finite(subject: Subject) -> None:
    rows = np.arange(N_ROWS // 3)
    views = [np.c_[view[rows], view[rows, :2], np.full(len(rows), 0.1) * (v == 0)] for v, view in enumerate(VIEWS)]
    views[0][35:], views[1][40:] = views[0][35], 0
    y = np.where((Y[rows] == 2) & (rows > 2), -1, Y[rows])  # one class has a single label
    model = subject.new(batch_size=2, max_epochs=1).fit(views, y)
    finite = np.isfinite(model.probabilities_).all() and np.isfinite(model.predict_proba(views)).all()
    require(finite, "Constant columns, repeated or empty rows, a lone label or batches of two rows give NaN.")


def bad_input_names_its_cause(subject: Subject) -> None:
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
            subject.new().fit(views, y)
    if "n_components" in subject.method.get_params():
        with refused("n_components"):
            subject.new(n_components=1_000).fit(VIEWS, Y)


def new_rows_must_match_a_fit(subject: Subject) -> None:
    with refused("7 columns, but the model was fitted on 8"):
        subject.fitted.predict([NEW[0][:, 1:], NEW[1]])
    with refused("not fitted"):
        subject.new().predict(NEW)


PROMISES = [
    storage_changes_nothing,
    keeps_the_users_labels_and_leaves_its_input_alone,
    predicts_from_the_views_that_a_row_has,
    takes_three_views_and_says_if_it_leaves_rows_out,
    degenerate_columns_rows_and_batches_stay_finite,
    bad_input_names_its_cause,
    new_rows_must_match_a_fit,
]
