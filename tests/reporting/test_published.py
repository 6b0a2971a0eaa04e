import pandas as pd
import pytest

from mvrl.reporting.sweep.summary import Summary
from mvrl.reporting.sweep.tables import departures, published_figures, published_tables

AS_PRINTED = {"method.weighted": False, "method.schedule": "sequential", "method.patience": 5.0}


def lines(table):
    return [[f"{cell.text} {cell.detail}".strip() for cell in row] for row in table.rows]


def test_all_three_tables_are_there():
    counts = published_figures().groupby("metric").size()
    # KCCA has no figure on NoisyMNIST.
    assert dict(counts) == {"accuracy": 18 * 7 - 3, "purity": 10 * 7 - 1, "nmi": 10 * 7 - 1}


def test_each_figure_stands_beside_ours(make_trials):
    runs = [
        make_trials("mvdgat", [0.8, 0.8], "fox", {"method.weighted": True}, fused_accuracy=0.9),
        make_trials("cca", [0.6], "fox"),
        make_trials("cca", [0.6], "fox", label_ratio=0.15),
    ]

    (table,) = published_tables(Summary(pd.concat(runs, ignore_index=True)))

    ours = "0.800 ± 0.000"
    assert lines(table) == [
        ["10% 90 + 100 (19%)", "cca", "1", "0.600", "0.671", "−0.071", "0.600", "0.600", "0.625 *", "0.600", "0.232 *"],
        ["10% 90 + 100 (19%)", "mvdgat †", "2", ours, "0.762", "+0.038", "0.900 ± 0.000", ours, "0.716", ours, "0.479"],
        ["15% 90 + 100 (19%)", "cca", "1", "0.600", "0.686", "−0.086", "0.600", "0.600", "0.625 *", "0.600", "0.232 *"],
    ]
    assert "† Departs from the paper's text: weighted=true (paper: false)." in table.note
    assert "sees view 2 through the combined graph" in table.note


@pytest.mark.parametrize(
    "change", [{"dataset": "digits"}, {"label_ratio": 0.3}, {"variant": "untrained"}, {"dataset.path": "fox.csv"}]
)
def test_what_the_paper_did_not_run_is_not_compared(make_trials, change):
    assert published_tables(Summary(make_trials("mvdgat", [0.8], "fox").assign(**change))) == []


@pytest.mark.parametrize(
    ("dataset", "change", "expected"),
    [
        ("fox", {"method.sampler": "neighbours"}, []),
        ("noisy_mnist", {"method.sampler": "neighbours"}, ["sampler=neighbours (paper: folds)"]),
        ("fox", {"method.schedule": "joint"}, ["schedule=joint (paper: sequential)"]),
        ("fox", {"method.patience": [5, 20]}, ["patience=20 (paper: 5)"]),
    ],
)
def test_departures_from_the_text(make_trials, dataset, change, expected):
    assert departures(make_trials("mvdgat", [0.8, 0.8], dataset, AS_PRINTED | change)) == expected
