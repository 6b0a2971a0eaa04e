"""Read a sweep's results: its trials and plan, and each trial's predictions, epochs and model."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvrl.evaluation.measures import MEASURES
from mvrl.experiment.store import SHORT_MARK, Record, Store
from mvrl.tasks import task_named

_FIRST = ("accuracy", "fused_accuracy", "validation_accuracy", "validation_fused_accuracy", "purity", "nmi", "seconds")
SCORES = tuple(dict.fromkeys([*_FIRST, *MEASURES]))
COSTS = ("epochs", "n_parameters", "peak_memory_mb", "added_memory_mb", "wall_seconds")
PLANNED = ("key", "dataset", "method", "variant", "label_ratio", "seed")
LEADING = (*PLANNED[1:], "status", *_FIRST, "error", *SCORES[len(_FIRST) :], *COSTS)
_UNLISTED = ("traceback", SHORT_MARK, "files")


def load_results(folder: str | Path) -> pd.DataFrame:
    """A row for each trial stored in `folder`, with a column for each score and each setting that it used.

    Parameters
    ----------
    folder : str or Path
        The sweep's `results`. It may be finished, half done or still running.

    Examples
    --------
    >>> import subprocess, sys
    >>> sweep = [sys.executable, "-m", "mvrl.run", "method=cca", "logger=none", "results=first"]
    >>> _ = subprocess.run(sweep, check=True, capture_output=True)
    >>> load_results("first")[["dataset", "method", "status"]]
      dataset method status
    0  digits    cca     ok
    """
    return as_frame(list(_opened(folder).records()))


def as_frame(records: list[Record]) -> pd.DataFrame:
    frame = pd.DataFrame([_flat(record) for record in records])
    frame = frame.reindex(columns=[*LEADING, *sorted(set(frame) - set(LEADING))])
    frame = frame.astype(dict.fromkeys([*SCORES, *COSTS, "label_ratio"], float))
    for name in frame.filter(regex=r"^trainer\.(?!callback_source)"):  # a record leaves out those at their default
        is_given = frame[name].notna()
        if (is_default := ~is_given & is_given.groupby(frame["method"]).transform("any")).any():
            frame[name] = frame[name].astype(object).mask(is_default, "default")
    return frame.sort_values(list(PLANNED[1:]), ignore_index=True)


def load_plan(folder: str | Path) -> pd.DataFrame:
    """A row for each trial that is stored in `folder`, or that one of its commands planned.

    `status` is ok, skipped, failed, running or waiting. `error` and `wall_seconds` are those of a stored trial.
    Trials that were planned for an earlier version of their method will never run, and are left out.
    """
    store = _opened(folder)
    running = store.running_keys()
    plans = store.plans()
    current = {method: version for plan in plans for method, version in plan["versions"].items()}
    rows = {
        row["key"]: row
        for plan in plans
        for row in (dict(zip(PLANNED, values), status="waiting") for values in plan["trials"])
        if plan["versions"][row["method"]] == current[row["method"]]
    }
    rows |= {record["key"]: {"wall_seconds": record["scores"].get("seconds")} | record for record in store.records()}
    plan = pd.DataFrame(list(rows.values()), columns=[*PLANNED, "status", "error", "wall_seconds"])
    plan["status"] = plan["status"].mask(plan["key"].isin(running), "running")
    return plan.astype({"label_ratio": float, "wall_seconds": float}).sort_values(list(PLANNED[1:]), ignore_index=True)


def load_predictions(folder: str | Path, key: str) -> pd.DataFrame:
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
    >>> import subprocess, sys
    >>> sweep = [sys.executable, "-m", "mvrl.run", "method=cca", "logger=none", "results=second"]
    >>> _ = subprocess.run(sweep, check=True, capture_output=True)
    >>> rows = load_predictions("second", load_results("second")["key"][0])
    >>> bool((rows["prediction"] == rows["truth"]).mean() > 0.8)
    True
    """
    record = _succeeded(store := _opened(folder), key)
    if (stored := store.arrays("predictions", key)) is None:
        raise ValueError(f"{folder} holds no predictions of the trial {key!r}. Run its sweep again, with rerun=true.")
    columns = {name: array.astype(int) if array.dtype.kind in "iu" else array for name, array in stored.items()}
    truth = task_named(record["task"]).truth_columns(columns["truth"], np.arange(len(stored["classes"])))
    columns |= dict(zip(("truth", "event"), truth.values()))
    if "probabilities" in columns:
        rounded = columns["probabilities"].astype(float)
        columns["probabilities"] = pd.Series(list(rounded / rounded.sum(axis=1, keepdims=True)))
    order = ("row", "truth", "event", "prediction", "probabilities", "cluster", "group")
    frame = pd.DataFrame({name: columns[name] for name in order if name in columns})
    frame.attrs["classes"] = stored["classes"].tolist()
    return frame


def load_history(folder: str | Path, key: str) -> pd.DataFrame:
    """The epochs of one trial of a sweep, whichever logger it had.

    Parameters
    ----------
    folder : str or Path
        The sweep's `results`.
    key : str
        The trial's `key` in `load_results`.

    Returns
    -------
    DataFrame
        A row for each epoch: `epoch`, from 1, and what `history_` holds, such as `loss/total` and `validation/score`.
        It is empty for a method without epochs, and for a trial that was stored without them.

    Examples
    --------
    >>> history = load_history("results", load_results("results")["key"][0])  # doctest: +SKIP
    >>> history.plot("epoch", "validation/score")  # doctest: +SKIP
    """
    _succeeded(store := _opened(folder), key)
    stored = store.arrays("histories", key) or {"values": np.empty((0, 0)), "names": np.array([])}
    history = pd.DataFrame(stored["values"], columns=stored["names"].tolist()).drop(columns="epoch", errors="ignore")
    history.insert(0, "epoch", np.arange(1, len(history) + 1))
    return history


def load_model(folder: str | Path, key: str) -> Any:
    """The fitted model of one trial of a sweep: the one that `keep_models=true` saved, or else the same fit made again.

    Fitting again needs the data and the method's code as they were, and warns if the score differs. It imports what
    the trial's config names, so the folder must be one that you trust. The model's classes are the numbers that
    `load_predictions` has.

    Parameters
    ----------
    folder : str or Path
        The sweep's `results`.
    key : str
        The trial's `key` in `load_results`.

    Examples
    --------
    >>> import subprocess, sys
    >>> sweep = [sys.executable, "-m", "mvrl.run", "method=cca", "method.ridge=5", "logger=none", "results=fourth"]
    >>> _ = subprocess.run(sweep, check=True, capture_output=True)
    >>> load_model("fourth", load_results("fourth")["key"][0])
    CCA(ridge=5)
    """
    from mvrl.experiment.provenance import code_has_changed
    from mvrl.experiment.trial import Trial
    from mvrl.experiment.worker import refit
    from mvrl.methods.persistence import load

    record = _succeeded(store := _opened(folder), key)
    if not store.has_model(record):
        return refit(record, store)
    planned = record["refit"]["trial"]
    no_callbacks = {"method": planned["method"] | {"trainer": None}, "callback_source": ""}
    if code_has_changed(Trial.from_plain(planned | no_callbacks)):  # which imports the saved model's class
        copy = store.command_folder(record["command"]) / "code"
        remark = f"The code of {record['method']} has changed, so the model may predict otherwise than in its trial."
        warnings.warn(f"{remark} The code that ran is in {copy}.", stacklevel=2)
    return load(store.model_folder(key))


def load_sample(folder: str | Path, key: str) -> dict[str, np.ndarray] | None:
    """Some test rows of a first seed's trial: view 1's `inputs` and `embedding`, their `labels`, and the `classes`."""
    return Store(Path(folder)).arrays("samples", key)


def load_row_scores(folder: str | Path, key: str, metric: str) -> tuple[np.ndarray, np.ndarray] | None:
    """Each test row's group (its own number, without groups) and its part in `metric`, if the trial stored them."""
    stored = Store(Path(folder)).arrays("predictions", key, only=("row", "group", f"score_{metric}")) or {}
    if f"score_{metric}" not in stored:
        return None
    return stored.get("group", stored["row"]).astype(int), stored[f"score_{metric}"].astype(float)


def _opened(folder: str | Path) -> Store:
    if not (store := Store(Path(folder).resolve())).folder.is_dir():
        raise ValueError(f"{folder} holds no results. Give the folder that a sweep's results=... named.")
    return store


def _succeeded(store: Store, key: str) -> Record:
    if not (record := store.latest(key)):
        raise ValueError(f"{store.results} holds no trial {key!r}. The keys are in load_results(folder)['key'].")
    if record["status"] != "ok":
        raise ValueError(f"The trial {key!r} has the status {record['status']}: {record['error']}")
    return record


def _flat(record: Record) -> Record:
    row = {name: value for name, value in record.items() if not isinstance(value, dict) and name not in _UNLISTED}
    for name, value in record["settings"].items():
        row[name] = "none" if value is None else json.dumps(value) if isinstance(value, list | dict) else value
    return row | record["scores"] | {f"versions.{name}": number for name, number in record["versions"].items()}
