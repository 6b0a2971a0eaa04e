"""Regenerate the table of all methods in docs/results/all_methods.md from the trials in docs/results/all_methods.csv.

mvrl run sweeps=all_methods logger=none results=RESULTS
python benchmarks/all_methods.py [RESULTS ...]

The trials of the given result folders first replace their rows in that CSV.
"""

import argparse
import re
from pathlib import Path

import pandas as pd
import yaml

import mvrl

ROOT = Path(__file__).parents[1]
SCORES, PAGE = ROOT / "docs" / "results" / "all_methods.csv", ROOT / "docs" / "results" / "all_methods.md"
GRID = yaml.safe_load((ROOT / "sweeps" / "all_methods.yaml").read_text())["hydra"]["sweeper"]["params"]
TRIAL, N_SEEDS = ["dataset", "method", "seed"], 3


def export(results):
    trials = mvrl.load_results(results)
    if trials.duplicated(TRIAL).any() or (trials["status"] != "ok").any():
        raise SystemExit(f"{results} holds failed trials, or several settings for one cell.")
    kept = [pd.read_csv(SCORES)] if SCORES.exists() else []
    trials = pd.concat([*kept, trials[[*TRIAL, "fused_accuracy"]]]).drop_duplicates(TRIAL, keep="last")
    trials.sort_values(TRIAL).to_csv(SCORES, index=False, float_format="%.4f")


def table(trials):
    """A cell needs all its seeds, and a method's mean all its cells."""
    cells = trials.groupby(["method", "dataset"])["fused_accuracy"].agg(["mean", "count"])
    means = 100 * cells["mean"][cells["count"] == N_SEEDS].unstack()
    means = means.reindex(index=GRID["method"].split(","), columns=GRID["dataset"].split(","))
    means.insert(0, "mean", means.mean(axis=1, skipna=False))
    means = means.sort_values("mean", ascending=False).round(1)

    def cell(value, best):
        return "not run" if pd.isna(value) else f"**{value}**" if value == best else str(value)

    header = ["method", *means.columns]
    rows = [[f"`{method}`", *map(cell, row, means.max())] for method, row in means.iterrows()]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", nargs="*")
    parser.add_argument("--quick", action="store_true", help="only print the table")
    arguments = parser.parse_args()
    if arguments.quick:
        print(table(pd.read_csv(SCORES)))
        parser.exit()
    for folder in arguments.results:
        export(folder)
    between_marks = r"(?<=<!-- all methods -->\n).*(?=<!-- end -->)"
    PAGE.write_text(re.sub(between_marks, f"\n{table(pd.read_csv(SCORES))}\n\n", PAGE.read_text(), flags=re.S))
