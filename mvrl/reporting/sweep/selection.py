"""What an author picks for a paper: which methods, data sets and metrics, in which order and under which names."""

from dataclasses import dataclass, field, fields
from pathlib import Path

import pandas as pd
import yaml

from mvrl.core.names import listed
from mvrl.evaluation.measures import MEASURES
from mvrl.reporting.sweep.naming import OWN_FILES, setting_text, with_remark
from mvrl.reporting.sweep.summary import PROBLEM, SCORE, Summary, measured

FULL = "full"  # the variant that changes nothing, by convention


@dataclass(frozen=True)
class PaperSelection:
    """Each field maps the names to show, in order, to their display names. An empty one shows all as they are.

    `methods` may name one variant, as ``mvdgat (gcn)``, and `datasets` one version of a set. `labels` holds label
    ratios, or names such as ``5 a class``. `latex` instead maps a display name to what LaTeX is to print for it.
    """

    methods: dict[str, str] = field(default_factory=dict)
    variants: dict[str, str] = field(default_factory=dict)
    datasets: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, str] = field(default_factory=dict)
    hyperparameters: dict[str, str] = field(default_factory=dict)
    latex: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, path: str | Path) -> "PaperSelection":
        """From a YAML file, in which each field is a list of names, or a map from names to display names."""
        try:
            content = yaml.load(Path(path).read_bytes(), yaml.BaseLoader) or {}  # so that `no` and 007 stay text
        except (OSError, yaml.YAMLError) as error:
            raise ValueError(f"Cannot read paper={path}: {error}") from None
        known = [each.name for each in fields(cls)]
        if not isinstance(content, dict) or content.keys() - known:
            raise ValueError(f"{path} may have the keys {', '.join(known)}, and no others.")
        for key, names in content.items():
            shown = names.values() if isinstance(names, dict) else names
            if (names and isinstance(names, str)) or not all(isinstance(name, str) for name in shown):
                raise ValueError(f"{key} in {path} must be a list of names, or a map from names to display names.")
            content[key] = names if isinstance(names, dict) else dict.fromkeys(names, "")
        if not all(map(str.strip, content.get("latex", {}).values())):
            raise ValueError(f"latex in {path} must be a map from display names to LaTeX.")
        return cls(**content)

    def check(self, summary: Summary, plan: pd.DataFrame | None = None) -> None:
        """Raise a ValueError for a name that the results and the `plan` lack, or a display name used twice."""
        rows = pd.concat([summary.configurations, plan])
        present = {
            "methods": [*rows["method"], *rows["current_name"].dropna()],
            "variants": list(filter(None, rows["variant"])),
            "datasets": [*rows["dataset"], *rows["data"].dropna()],
            "labels": [*rows["label_ratio"].dropna().map(setting_text), *rows["labels"].dropna()],
            "metrics": measured(summary.configurations),
            "hyperparameters": list(summary.hyperparameters),
        }
        for key, names in present.items():
            wanted = getattr(self, key)
            if unknown := [name for name in wanted if name not in names]:
                choices = listed(list(dict.fromkeys(names)), most=30)
                raise ValueError(f"The paper's {key} include {listed(unknown)}, but these results have {choices}.")
            if len({shown or name for name, shown in wanted.items()}) < len(wanted):
                raise ValueError(f"Two of the paper's {key} have the same display name.")
        if self.apply(summary.configurations).empty:
            raise ValueError("No trial has the paper's methods, data sets and labels together.")

    def of_plan(self, plan: pd.DataFrame) -> pd.DataFrame:
        """The planned trials of the picked methods and data sets, with any variant or version."""
        for column, picked in {"method": self.methods, "dataset": self.datasets}.items():
            names = {name.rpartition(" (")[0] or name for name in picked}
            if names - set(plan[column]):  # the plan does not tell the user's files apart
                names.add(OWN_FILES)
            plan = plan[plan[column].isin([*picked, *names])] if picked else plan
        return plan

    def apply(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The picked configurations, in the order of their data sets, with display names as ``name`` and ``data``.

        The added ``family`` is the method's display name without its variant, ``version`` the mark of older code, and
        ``metric_name`` the deciding metric's display name.
        """
        rows = rows.assign(
            family=_picked_as(self.methods, rows["current_name"], rows["method"]),
            picked_data=_picked_as(self.datasets, rows["data"], rows["dataset"]),
            picked_labels=_picked_as(self.labels, rows["labels"], rows["label_ratio"].map(setting_text)),
            version=list(map(str.removeprefix, rows["name"], rows["current_name"])),
        ).dropna(subset=["family", "picked_data", "picked_labels"])
        rows["variant"] = rows["variant"].where(rows["family"] == rows["method"], "")  # else it counts as a method
        rows = rows[rows["variant"].isin(["", FULL, *self.variants]) | (not self.variants)]
        orders = {"methods": "family", "variants": "variant", "datasets": "picked_data", "labels": "picked_labels"}
        rows = rows.assign(**{f"{key}_order": _places(getattr(self, key), rows[name]) for key, name in orders.items()})
        rows["family"] = rows["family"].map(lambda name: self.methods.get(name) or name)
        variants = rows["variant"].map(lambda name: name and self.variant_name(name))
        rows["name"] = with_remark(rows["family"], variants) + rows["version"]
        for column in ("data", "content"):
            rows[column] = [_renamed(self.datasets, *names) for names in zip(rows["picked_data"], rows[column])]
        rows["metric_name"] = rows["metric"].map(self.metric_name)
        return rows.sort_values("datasets_order", kind="stable")

    def variant_name(self, variant: str) -> str:
        return self.variants.get(variant or FULL) or variant or FULL

    def metric_name(self, metric: str) -> str:
        return self.metrics.get(metric) or MEASURES[metric].title

    def hyperparameter_name(self, name: str) -> str:
        return self.hyperparameters.get(name) or name

    def compared(self, summary: Summary) -> pd.DataFrame:
        """The finished configurations that a plot compares: one a method, or the variants if there is one method."""
        rows = self.apply(summary.chosen(SCORE).dropna(subset=SCORE))
        return self.unchanged(summary, rows) if rows["family"].nunique() > 1 else rows

    def unchanged(self, summary: Summary, rows: pd.DataFrame) -> pd.DataFrame:
        """Of configurations after `apply`, the variant of each method that its other variants depart from.

        That is the one without a name, or `full`, or the first that is listed, or else the nearest to all the others.
        """
        is_kept = pd.Series(True, rows.index)
        for _, own in rows[rows.duplicated([*PROBLEM, "family"], keep=False)].groupby([*PROBLEM, "family"]):
            swept = summary.swept.loc[own.index].dropna(axis=1, how="all")
            distances = summary.distances(own.index, own.index, ignored=list(swept))
            ranks = zip(own["variant"] != "", own["variant"] != FULL, own["variants_order"], distances, own["variant"])
            is_kept[own.index] = own["variant"] == min(ranks)[-1]
        rows = rows[is_kept]
        is_plain = rows["variant"].isin([FULL, *list(self.variants)[:1]])
        return rows.assign(name=rows["name"].mask(is_plain, rows["family"] + rows["version"]))


def in_order(rows: pd.DataFrame) -> pd.DataFrame:
    """Configurations after `PaperSelection.apply`, by method: as picked, or else with the baselines first."""
    columns = ["methods_order", "is_method", "family", "variants_order", "name"]
    return rows.assign(is_method=~rows["baseline"]).sort_values(columns)


def _picked_as(picked: dict[str, str], exact: pd.Series, general: pd.Series) -> pd.Series:
    """The name under which each row is picked, or NaN. With nothing picked, all are, under their general name."""
    return exact.where(exact.isin(picked), general.where(general.isin(picked))) if picked else general


def _renamed(picked: dict[str, str], name: str, text: str) -> str:
    """`text` with the display name in place of the `name` that it starts with."""
    return (picked.get(name) or name) + text.removeprefix(name) if text.startswith(name) else text


def _places(picked: dict[str, str], names: pd.Series) -> pd.Series:
    return names.map({name: place for place, name in enumerate(picked)}).astype(float).fillna(-1)
