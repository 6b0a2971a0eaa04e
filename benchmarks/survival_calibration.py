"""Whether the mean predicted survival of each third of the held-out rows lies within Kaplan-Meier's 95% interval.

    python benchmarks/survival_calibration.py

Reads the folder `studies` under $MVRL_DATA. `--quick` runs on small generated data.
"""

import argparse
import contextlib
import io
import os
import warnings
from pathlib import Path

import numpy as np
from sksurv.metrics import brier_score, cumulative_dynamic_auc

import mvrl
from mvrl.core.checks import InputWarning
from mvrl.evaluation import risks
from mvrl.evaluation.cross_validation import cross_validate, make_folds
from mvrl.tasks.calibration import SurvivalCurves, default_horizons

STUDIES = ("aml", "tcga_gbmlgg", "tcga_kirc", "tcga_blca")


def generated():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(90, 3))
    y = np.c_[rng.exponential(np.exp(table[:, 0])), np.arange(90) % 4 > 0]
    return mvrl.MultiViewData([table], y=y, task="survival")


def inside(held, curves, times):
    """How many pairs of a third and a time lie within their interval. A third with no event yet has no interval."""
    predicted, thirds = risks.held_out_survival(held, curves, times), risks.risk_groups(held.outputs[:, 0], 3)
    found = [
        observed.low <= mean <= observed.high
        for rows in (thirds == third for third in range(3))
        for mean, observed in zip(predicted[rows].mean(axis=0), map(risks.KaplanMeier.of(held.truth[rows]).at, times))
        if np.isfinite(observed.low)
    ]
    return f"{sum(found)} of {len(found)}"


def measure(name, data, method):
    held = cross_validate(method, data, make_folds(data, 5, seed=0))
    truth, risk = held.truth, held.outputs[:, 0]
    curves, horizons = SurvivalCurves.fit(truth, risk), np.array(default_horizons(truth))
    deciles = np.quantile(truth[truth[:, 1] == 1, 0], np.arange(1, 10) / 10)
    middle, records = horizons[1], held.task.estimator_target(truth)
    had_event, weights = risks.status_at(truth, middle)
    surviving = risks.held_out_survival(held, curves, horizons)[:, 1]
    print(
        f"{name}: inside at the horizons {inside(held, curves, horizons)}, at the deciles of the events' times "
        f"{inside(held, curves, deciles)}. At {middle:g}: AUC {risks.auc(had_event, risk, weights):.4f} "
        f"(scikit-survival {cumulative_dynamic_auc(records, records, risk, middle)[1]:.4f}), Brier score "
        f"{(weights * (1 - surviving - had_event) ** 2).mean():.4f} "
        f"({brier_score(records, records, surviving, middle)[1][0]:.4f})",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    if options.quick:
        measure("generated", generated(), mvrl.MarkerPanel(task="survival"))
        return
    folder = Path(os.environ["MVRL_DATA"]) / "studies"
    warnings.simplefilter("ignore", InputWarning)
    for name in STUDIES:
        with contextlib.redirect_stdout(io.StringIO()):
            data = mvrl.read_data(folder / name)
        measure(name, data, mvrl.AdaptiveFusion(task="survival"))


if __name__ == "__main__":
    main()
