"""Recall of the approximate neighbour index on all of MNIST, against an exact search for 1,000 of its rows.

python benchmarks/neighbours.py
"""

import argparse

import numpy as np

import mvrl
from mvrl.core.matrices import unit_rows
from mvrl.graph.approximate import InvertedLists
from mvrl.graph.exact import exact_search
from mvrl.preprocessing.scalers import Scaler

K, N_CHECKED = 7, 1_000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="on digits")
    data = mvrl.load_dataset("digits" if parser.parse_args().quick else "noisy_mnist")
    present = np.ones(len(data.y), bool)
    rows = np.random.default_rng(0).choice(len(present), N_CHECKED, replace=False)
    for name, view in zip(data.view_names, data.views):
        points = unit_rows(Scaler.fit(view, "auto").transform(view, present))
        # Each row finds itself too, which must not count.
        found = InvertedLists.train(points).search(points, points[rows], K + 1)[0][:, 1:]
        truth = exact_search(points, points[rows], K + 1, True, "cpu")[0][:, 1:]
        recall = (found[:, :, None] == truth[:, None]).any(axis=2).mean()
        same_class = [(data.y[neighbours] == data.y[rows, None]).mean() for neighbours in (found, truth)]
        print(
            f"{name}: recall {recall:.3f}; neighbours of the row's class {same_class[0]:.3f}, exact {same_class[1]:.3f}"
        )


if __name__ == "__main__":
    main()
