"""Names that tell a sweep's data sets, protocols, methods and settings apart, by what differs between them."""

from pathlib import PurePath
from typing import Any

import pandas as pd

FIXED_SPLIT = "fixed split"
OWN_FILES = "files"
_LABEL_SETTINGS = ["protocol.labels_per_class", "protocol.split"]


def setting_text(value: Any) -> str:
    """A setting as it would be typed. A column with gaps holds its whole numbers as floats."""
    if isinstance(value, float):
        return f"{value:.12g}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def label_names(trials: pd.DataFrame) -> pd.Series:
    """How each trial's training labels are chosen: ``10%``, ``5 a class``, ``fixed split`` or ``no labels``."""
    per_class = pd.to_numeric(trials["protocol.labels_per_class"], errors="coerce")
    return pd.Series(list(map(_label_name, trials["label_ratio"], per_class)), trials.index)


def label_counts(row: Any) -> str:
    """A configuration's mean numbers of training and validation labels: ``162 + 180``."""
    return "" if pd.isna(row["n_train"]) else f"{row['n_train']:,.0f} + {row['n_validation']:,.0f}"


def label_counts_and_share(row: Any) -> str:
    """The same with their share of all labels: ``162 + 180 (19%)``. Empty where there are none."""
    return f"{label_counts(row)} ({row['seen_share']:.0%})" if row["seen_share"] > 0 else ""


def seen_share(rows: pd.DataFrame) -> str:
    """The share of the labels that the configurations' methods saw, validation included: ``19%`` or ``19% to 28%``."""
    shares = rows["seen_share"].dropna()
    return " to ".join(dict.fromkeys(f"{share:.0%}" for share in (shares.min(), shares.max()))) if len(shares) else ""


def label_phrase(rows: pd.DataFrame) -> str:
    """For configurations with the same `labels`: ``10% labels (19% with validation)``."""
    name = rows["labels"].iloc[0]
    phrase = name.replace("%", "% labels").replace("a class", "labels a class").replace("fixed", "a fixed")
    return f"{phrase} ({seen_share(rows)} with validation)" if rows["n_validation"].max() > 0 else phrase


def metric_phrase(rows: pd.DataFrame) -> str:
    """The name of the configurations' deciding metric, or of each where they differ."""
    return " or ".join(rows["metric_name"].unique())


def method_names(trials: pd.DataFrame) -> pd.DataFrame:
    """Each trial's ``name``, and its ``current_name``, which lacks the mark that an older version of a method gets.

    The current version has the highest revision and, among those, the source that ran last.
    """
    version = trials[["method", "revision", "source", "finished"]]
    current = version.sort_values(["revision", "finished"]).groupby("method").transform("last").reindex(trials.index)
    mark = ("earlier code " + version["source"].str[:6]).str.strip().where(version["source"] != current["source"], "")
    mark = mark.mask(version["revision"] < current["revision"], version["revision"].map("revision {:g}".format))
    name = with_remark(trials["method"], trials["variant"])
    return pd.DataFrame({"name": with_remark(name, mark), "current_name": name})


def protocol_settings(trials: pd.DataFrame) -> pd.DataFrame:
    """As text, the protocol's settings that differ between trials, but for those that `label_names` shows."""
    settings = as_text(trials.filter(regex=r"^protocol\.").drop(columns=_LABEL_SETTINGS, errors="ignore"))
    return settings.loc[:, settings.nunique() > 1]


def data_names(trials: pd.DataFrame, protocol: pd.DataFrame) -> pd.Series:
    """The data sets' names, extended where one name covers different contents or values in `protocol`."""
    trials = trials.assign(dataset=_file_names(trials))
    content = trials["data_id"].astype(str) + trials["split_id"]
    identity = ["dataset", content, *(protocol[name] for name in protocol)]
    number = trials.groupby(identity, sort=False, dropna=False).ngroup()
    first = trials[~number.duplicated()]
    options = as_text(first.filter(regex=r"^(dataset\.|protocol\.split$)")).join(protocol)
    last_resort = "data " + first["data_id"].astype(str).str[:6]
    remarks = told_apart(varying(options, [first["dataset"]]), first[["dataset"]], last_resort)
    return with_remark(trials["dataset"], number.map(dict(zip(number[first.index], remarks))))


def swept_settings(configurations: pd.DataFrame, hyperparameters: pd.DataFrame) -> pd.DataFrame:
    """Those that vary for one method on one problem. What tuning chose is a result, and no axis of the sweep."""
    is_tuned = configurations["tuned"].str.get_dummies(",").reindex(columns=hyperparameters.columns, fill_value=0)
    return varying(hyperparameters.mask(is_tuned == 1), [configurations[name] for name in ("data", "labels", "name")])


def as_text(settings: pd.DataFrame) -> pd.DataFrame:
    return settings.map(setting_text, na_action="ignore").astype(object)


def varying(settings: pd.DataFrame, groups: list[pd.Series]) -> pd.DataFrame:
    """The settings, blanked wherever they take only one value within a group."""
    if settings.empty:
        return settings
    return settings.where(settings.groupby(groups).transform("nunique") > 1).dropna(axis=1, how="all")


def as_typed(settings: pd.DataFrame) -> pd.Series:
    """``"k=3, sigma=1"`` for each row."""
    names = [column.removeprefix("method.").removeprefix("dataset.").removeprefix("protocol.") for column in settings]
    texts = [
        ", ".join(f"{name}={value}" for name, value in zip(names, values, strict=True) if isinstance(value, str))
        for values in settings.to_numpy()
    ]
    return pd.Series(texts, index=settings.index, dtype=object)


def told_apart(settings: pd.DataFrame, group: pd.DataFrame, last_resort: pd.Series) -> pd.Series:
    """The settings as typed, with ``last_resort`` added where rows of one group would read the same."""
    labels = as_typed(settings)
    ambiguous = group.assign(label=labels).duplicated(keep=False)
    return labels.where(~ambiguous, (labels + ", " + last_resort).str.removeprefix(", "))


def with_remark(names: pd.Series, remarks: pd.Series) -> pd.Series:
    """``name (remark)``, where there is a remark."""
    return names.where(remarks == "", names + " (" + remarks.astype(str) + ")")


def capitalised(text: str) -> str:
    """With a capital first letter, and the others as they are."""
    return text[:1].upper() + text[1:]


def _file_names(trials: pd.DataFrame) -> pd.Series:
    """`dataset`, but several of the user's files go by their names, or by their paths if those are the same."""
    own = trials[trials["dataset"] == OWN_FILES]
    paths = own.groupby("data_id")["dataset.path"].transform("first").reindex(trials.index)  # a file may have moved
    if paths.nunique() < 2:
        return trials["dataset"]
    names = paths.map(lambda path: PurePath(path).name or path, na_action="ignore")
    is_shared = names.map(trials["data_id"].groupby(names).nunique()) > 1
    return names.mask(is_shared, paths).fillna(trials["dataset"])


def _label_name(ratio: float, per_class: float) -> str:
    if pd.isna(ratio):
        return FIXED_SPLIT if pd.isna(per_class) else f"{per_class:g} a class"
    return f"{100 * ratio:g}%" if ratio else "no labels"
