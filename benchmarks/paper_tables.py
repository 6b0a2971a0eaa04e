"""Regenerate the tables of docs/results/paper.md and docs/ablation.md from the per-trial scores.

python benchmarks/paper_tables.py [--paper RESULTS] [--ablation RESULTS] [--quick]

The trials of a given result folder first replace their rows in that CSV. --quick prints the tables and writes nothing.
"""

import argparse
import re
from pathlib import Path

import pandas as pd

import mvrl
from mvrl.reporting.sweep.tables import PUBLISHED_METHODS, published_figures

DOCS = Path(__file__).parents[1] / "docs"
DATASETS = ["course", "ads12", "ads13", "ads23", "fox", "cnn", "noisy_mnist"]
TRIAL = ["dataset", "method", "variant", "label_ratio", "seed"]
SCORES = ["accuracy", "fused_accuracy", "purity", "nmi", "validation_accuracy"]


def export(results, name):
    trials = mvrl.load_results(results)
    if trials.duplicated(TRIAL).any() or (trials["status"] != "ok").any():
        raise SystemExit(f"{results} holds failed trials, or several settings for one cell.")
    path, trials = DOCS / "results" / f"{name}.csv", trials[TRIAL + SCORES].fillna({"variant": ""})
    if path.exists():
        kept = pd.read_csv(path, converters={"variant": str})
        trials = pd.concat([kept, trials]).drop_duplicates(TRIAL, keep="last")
    trials.sort_values(TRIAL).to_csv(path, index=False, float_format="%.4g")


def markdown(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def paper_table(trials, metric):
    figures = published_figures().query("metric == @metric")
    means = trials.groupby(["label_ratio", "method", "dataset"])[metric].mean()
    seeds = trials.groupby("dataset")["seed"].nunique()

    def cell(ratio, method, dataset):
        same = figures[(figures["method"] == method) & (figures["dataset"] == dataset)]
        published = "".join(f" ({value:.3f})" for value in same["value"][same["label_ratio"].fillna(ratio) == ratio])
        ours = means.get((ratio, method, dataset))
        return ("not run" if ours is None else f"{ours:.3f}") + published

    datasets = [name for name in DATASETS if name in seeds]
    rows = [
        [f"{ratio:.0%}", method + " †" * (method == "mvdgat"), *(cell(ratio, method, name) for name in datasets)]
        for ratio in sorted(trials["label_ratio"].unique())
        for method in PUBLISHED_METHODS
    ]
    return markdown(["labels", "method", *(f"{name}, {seeds[name]} seeds" for name in datasets)], rows)


def ablation_table(trials):
    means = trials.groupby(["variant", "dataset"])[["accuracy", "fused_accuracy", "nmi"]].mean()
    datasets = [name for name in DATASETS if name in set(trials["dataset"])]
    variants = sorted(set(trials["variant"]), key=lambda name: (name != "full", name))
    rows = [[f"`{v}`", *(" / ".join(f"{x:.3f}" for x in means.loc[v, name]) for name in datasets)] for v in variants]
    return markdown(["variant", *datasets], rows)


def fill(page, tables):
    text = page.read_text()
    for name, table in tables.items():
        text = re.sub(rf"(<!-- {name} -->\n).*?(<!-- end -->)", rf"\g<1>{table}\n\g<2>", text, count=1, flags=re.S)
    page.write_text(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paper")
    parser.add_argument("--ablation")
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    for name in ("paper", "ablation"):
        if getattr(args, name) and not args.quick:
            export(getattr(args, name), name)
    paper, ablation = (pd.read_csv(DOCS / "results" / f"{name}.csv") for name in ("paper", "ablation"))
    if args.quick:
        print(paper_table(paper, SCORES[0]), ablation_table(ablation), sep="\n\n")
        return
    fill(DOCS / "results" / "paper.md", {metric: paper_table(paper, metric) for metric in SCORES[:4]})
    fill(DOCS / "ablation.md", {"ablation": ablation_table(ablation)})


if __name__ == "__main__":
    main()
