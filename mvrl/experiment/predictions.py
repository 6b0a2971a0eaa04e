"""A trial's predictions for its test rows, as they are stored and read back."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mvrl.data.groups import group_numbers
from mvrl.evaluation.measures import headline
from mvrl.experiment.store import Arrays, Store
from mvrl.tasks import task_named

if TYPE_CHECKING:
    import pandas as pd

    from mvrl.data.multiview import MultiViewData


def packed_predictions(
    data: "MultiViewData",
    test: np.ndarray,
    outputs: np.ndarray | None,
    probed: np.ndarray | None,
    clusters: np.ndarray | None,
) -> Arrays:
    """Arrays to store. `outputs` and `probed` cover all rows, and `clusters` the test rows.

    `score_NAME` holds each row's part in the score NAME, which is what the report's paired test reads.
    """
    task, truth = task_named(data.task), data.y[test]
    arrays = {"row": test, "truth": truth, "classes": np.array(data.classes, dtype=str)}
    if data.groups is not None:
        arrays["group"] = group_numbers(data.groups, len(data.y))[test]
    if clusters is not None:
        arrays |= {"cluster": clusters, "prediction": clusters}
    if outputs is not None:
        arrays["prediction"] = task.predictions(outputs[test], np.arange(len(data.classes)))
        arrays[f"score_{headline(data.task)}"] = task.row_scores(truth, outputs[test]).astype(np.float32)
        arrays |= task.stored_outputs(outputs[test])
    if probed is not None:
        arrays["score_accuracy"] = probed[test] == truth
    return {name: _narrowed(array) for name, array in arrays.items()}


def load_predictions(folder: str | Path, key: str) -> "pd.DataFrame":
    """The test rows of one trial of a sweep.

    Parameters
    ----------
    folder : str or Path
        The sweep's `results`.
    key : str
        The trial's `key` in `load_results`.

    Returns
    -------
    DataFrame
        `row` is the row's number in the data set. `truth` and `prediction` are values, a time and a risk (beside
        `event`), or numbers in `attrs["classes"]`. For classes each cell of `probabilities` is an array, exact to three
        digits. Where the trial has them, there are also `cluster` and `group`; without labels, the cluster is the
        prediction.

    Examples
    --------
    >>> import subprocess, sys, mvrl
    >>> sweep = [sys.executable, "-m", "mvrl.run", "method=cca", "logger=none", "results=second"]
    >>> _ = subprocess.run(sweep, check=True, capture_output=True)
    >>> rows = load_predictions("second", mvrl.load_results("second")["key"][0])
    >>> bool((rows["prediction"] == rows["truth"]).mean() > 0.8)
    True
    """
    import pandas as pd

    store = Store(folder)
    if (stored := store.arrays("predictions", key)) is None:
        why = "it failed, was skipped or comes from the first release" if store.latest(key) else "there is none such"
        raise ValueError(f"{folder} holds no predictions of the trial {key!r}: {why}.")
    columns = {name: array.astype(int) if array.dtype.kind in "iu" else array for name, array in stored.items()}
    if columns["truth"].ndim == 2:
        columns["truth"], columns["event"] = columns["truth"].T
    if "probabilities" in columns:
        rounded = columns["probabilities"].astype(float)
        columns["probabilities"] = pd.Series(list(rounded / rounded.sum(axis=1, keepdims=True)))
    order = ("row", "truth", "event", "prediction", "probabilities", "cluster", "group")
    frame = pd.DataFrame({name: columns[name] for name in order if name in columns})
    frame.attrs["classes"] = stored["classes"].tolist()
    return frame


def load_row_scores(folder: str | Path, key: str, metric: str) -> tuple[np.ndarray, np.ndarray] | None:
    """Each test row's group (its own number, without groups) and its part in `metric`, if the trial stored them."""
    stored = Store(folder).arrays("predictions", key, only=("row", "group", f"score_{metric}")) or {}
    if f"score_{metric}" not in stored:
        return None
    return stored.get("group", stored["row"]).astype(int), stored[f"score_{metric}"].astype(float)


def _narrowed(array: np.ndarray) -> np.ndarray:
    fits_unsigned = array.dtype.kind == "i" and array.min() >= 0
    return array.astype(np.min_scalar_type(array.max())) if fits_unsigned else array
