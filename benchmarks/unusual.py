"""Which rows `unusual` marks on digits: ordinary ones, those of a digit with no label, and those scaled by 1,000."""

import sys

import numpy as np

import mvrl

N_FITTED = 1_400


def marked(data, digit, n_labels):
    order = np.random.default_rng(digit).permutation(len(data.y))
    fitted, new = np.split(order, [N_FITTED])
    views, truth = [view[fitted] for view in data.views], data.y[fitted]
    others = np.flatnonzero(truth != digit)
    model = mvrl.Concatenation().fit(views, np.where(np.isin(np.arange(N_FITTED), others[:n_labels]), truth, -1))
    new_views, is_digit = [view[new] for view in data.views], data.y[new] == digit
    unusual = model.unusual(new_views)
    return unusual[~is_digit].mean(), unusual[is_digit].mean(), model.unusual([1000 * v for v in new_views]).mean()


if __name__ == "__main__":
    data = mvrl.load_dataset("digits")
    sizes, digits = ([50], [0]) if "--quick" in sys.argv else ([50, 100, 200], range(10))
    for n_labels in sizes:
        ordinary, unlabelled, scaled = np.mean([marked(data, digit, n_labels) for digit in digits], axis=0)
        print(f"{n_labels} labels: ordinary {ordinary:.1%}, the unlabelled digit {unlabelled:.0%}, scaled {scaled:.0%}")
