"""How often a sweep's tests call two methods different, on data where the truth is known.

    python benchmarks/paired_test.py [SIMULATIONS | --quick]

Each simulation draws a data set of 1,500 rows in two classes, with two views. The two methods are one learner, given
view 1 or view 2, so they are equally good when the views are equally informative. They meet on a sweep's own splits.
"""

import sys
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist

from mvrl.data.splits import split_rows
from mvrl.evaluation.significance import ALPHA, score_test, split_test

N_ROWS, WIDTH = 1_500, 10


def nearest_mean(train, y, test):
    means = [train[y == code].mean(axis=0) for code in (0, 1)]
    return cdist(test, means).argmin(axis=1)


def nearest_row(train, y, test):
    return y[cdist(test, train, "sqeuclidean").argmin(axis=1)]


class Case(NamedTuple):
    """`shared` is the part of the noise that the views have in common, and `gain` the further signal of view 1."""

    name: str
    learner: object = nearest_mean
    shared: float = 0.7
    gain: float = 0
    label_ratio: float = 0.1
    seeds: int = 10
    group_size: int = 1


CASES = [
    Case("equal"),
    Case("equal, independent views", shared=0),
    Case("equal, an unstable learner", nearest_row),
    Case("equal, three seeds", seeds=3),
    Case("equal, three seeds, 1% labels", seeds=3, label_ratio=0.01),
    Case("equal, 1% labels", label_ratio=0.01),
    Case("equal, 80% labels", label_ratio=0.8),
    Case("equal, 50 groups", group_size=30),
    Case("a gap", gain=0.19),
    Case("a gap, independent views", shared=0, gain=0.19),
    Case("a gap, an unstable learner", nearest_row, gain=0.14),
    Case("a gap, three seeds", gain=0.19, seeds=3),
]


def draw(case, rng):
    groups = np.arange(N_ROWS) // case.group_size
    y = groups % 2
    of_groups, of_rows = rng.normal(size=(2, 3, N_ROWS, WIDTH))
    common, *own = np.sqrt(0.7) * of_groups[:, groups] + np.sqrt(0.3) * of_rows
    views = [np.sqrt(case.shared) * common + np.sqrt(1 - case.shared) * noise for noise in own]
    for view, signal in zip(views, (1.3 + case.gain, 1.3)):
        view[:, 0] += signal * (2 * y - 1)
    return views, y, groups


def nadeau_bengio(differences, n_train, n_test):
    """The p-value of the usual test for resampled splits, as a peer. Scores move in steps of one test row."""
    variance = max(differences.var(ddof=1), 1 / (12 * n_test**2)) * (1 / len(differences) + n_test / n_train)
    return 2 * stats.t.sf(abs(differences.mean()) / np.sqrt(variance), len(differences) - 1)


def simulate(case, rng):
    """The mean lead, the mean accuracy, and whether each test finds a difference."""
    views, y, groups = draw(case, rng)
    hits, leads = [], []
    for seed in range(case.seeds):
        train, held, test = split_rows(y, case.label_ratio, seed, groups=groups if case.group_size > 1 else None)
        first, second = (case.learner(view[train], y[train], view[test]) == y[test] for view in views)
        hits.append([first.mean(), second.mean()])
        leads.append((groups[test], first.astype(float) - second))
    first, second = np.transpose(hits)
    tests = [
        split_test(leads, len(train) / N_ROWS),
        score_test(first, second, groups.max() + 1, len(train) / N_ROWS),
    ]
    p_values = [*(each.p_value for each in tests), nadeau_bengio(first - second, len(train) + len(held), len(test))]
    return [tests[0].difference, second.mean(), *np.less(p_values, ALPHA)]


def main(n_simulations):
    print("| case | accuracy | gap | with predictions | from scores alone | corrected t-test |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for number, case in enumerate(CASES):
        rng = np.random.default_rng(number)
        gap, accuracy, *rates = np.mean([simulate(case, rng) for _ in range(n_simulations)], axis=0)
        print(f"| {case.name} | {accuracy:.2f} | {gap:z.3f} |", *(f"{rate:.1%} |" for rate in rates), flush=True)


if __name__ == "__main__":
    main(2 if "--quick" in sys.argv else int(sys.argv[1]) if sys.argv[1:] else 1_000)
