"""The scale table and curve of docs/performance.md.

python benchmarks/scale.py rows --sizes 70000 220000 700000 > docs/results/scale_rows.csv
python benchmarks/scale.py words > docs/results/scale_words.csv
python benchmarks/scale_curve.py
"""

from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"


def draw(seconds):
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes, sizes = figure.subplots(), seconds.columns
    slowest_first = seconds.sort_values(sizes[-1], ascending=False)
    for (method, times), marker in zip(slowest_first.iterrows(), cycle("osD^v<>PX*h")):
        axes.loglog(sizes, times, marker=marker, label=method)
    axes.loglog(sizes, np.array(sizes) / sizes[0] * seconds.min(axis=None) / 2, "k:", label="linear growth")
    axes.set(xlabel="rows", ylabel="seconds to fit")
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.set_xticks([], minor=True)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(DOCS / "images" / "scale.png", dpi=100)


def main():
    rows, words = (pd.read_csv(DOCS / "results" / f"scale_{data}.csv") for data in ("rows", "words"))
    seconds = rows.pivot(index="method", columns="rows", values="seconds")
    draw(seconds)
    peak, words = rows.groupby("method").peak_gb.max(), words.set_index("method")
    for method, (small, *_, large) in seconds.iterrows():
        cells = [small, large, large / small, peak[method], words.peak_gb[method]]
        print(f"| `{method}` | {' | '.join(f'{cell:.1f}' for cell in cells)} | {words.accuracy[method]:.2f} |")
    print("Least accuracy on the dense rows:", rows.accuracy.min())


if __name__ == "__main__":
    main()
