from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mvrl.evaluation.significance import RankTest
from mvrl.reporting.sweep.comparisons import (
    absent_baselines,
    baseline_verdicts,
    reference_verdicts,
    standings,
)
from mvrl.reporting.sweep.plots import rank_plots, tied_spans
from mvrl.reporting.sweep.selection import PaperSelection
from mvrl.reporting.sweep.summary import Stored, Summary

# Splits differ far more than methods do, so only a paired test can tell the methods apart.
SPLITS = np.linspace(0.5, 0.8, 10)
NOISE = np.tile([0.004, -0.004], 5)


def summary_of(*parts):
    return Summary(pd.concat(parts, ignore_index=True).sample(frac=1, random_state=0))


def rankings(summary):
    return list(rank_plots(summary, PaperSelection()))


def test_methods_are_judged_against_the_best_baseline_on_shared_splits(make_trials):
    summary = summary_of(
        make_trials("best_view", SPLITS - 0.2),
        make_trials("spreading", SPLITS),
        make_trials("adaptive", SPLITS + 0.09 + NOISE),
        make_trials("mvdgat", SPLITS + 0.005 + NOISE),
        make_trials("cca", (SPLITS - 0.08 + NOISE)[5:], seed=range(5, 10)),
        make_trials("dcca", [0.99]),
    )

    verdicts = baseline_verdicts(summary).set_index("name")

    assert dict(verdicts["verdict"]) == {"adaptive": "beats", "mvdgat": "ties", "cca": "loses", "dcca": "untested"}
    assert set(verdicts["bar"]) == {"spreading"}
    assert verdicts.loc["cca", "splits"] == 5
    assert absent_baselines(summary)[0].startswith("Absent from these results: concatenation, elastic_net")


def test_a_narrow_win_does_not_survive_many_comparisons(make_trials):
    pair = [make_trials("spreading", SPLITS), make_trials("adaptive", SPLITS + 0.06 + NOISE)]
    others = [make_trials(f"other{number}", SPLITS + NOISE) for number in range(5)]

    assert set(baseline_verdicts(summary_of(*pair))["verdict"]) == {"beats"}
    assert set(baseline_verdicts(summary_of(*pair, *others))["verdict"]) == {"ties"}


def test_other_data_under_the_same_name_gets_no_verdict(make_trials):
    summary = summary_of(make_trials("spreading", SPLITS), make_trials("cca", SPLITS + 0.1, data_id="edited"))

    assert baseline_verdicts(summary).empty
    assert any("toy (data edited) at 10%" in line and "no verdict" in line for line in absent_baselines(summary))


def test_the_leader_and_its_ties_are_marked(make_trials):
    scores = {"a": SPLITS + 0.005 + NOISE, "b": SPLITS, "c": SPLITS - 0.1}
    summary = summary_of(*(make_trials(name, values) for name, values in scores.items()))

    marks = standings(summary, "accuracy")

    assert {summary.configurations.loc[row, "name"]: mark for row, mark in marks.items()} == {"a": "best", "b": "tied"}


def test_ranks_leave_out_a_method_with_gaps(make_trials):
    scores = {"x": {"a": 0.9, "b": 0.8, "c": 0.99}, "y": {"a": 0.7, "b": 0.7}, "z": {"a": 0.6, "b": 0.5}}
    runs = [make_trials(name, [score], data) for data, row in scores.items() for name, score in row.items()]

    (ranking,) = rankings(summary_of(*runs))

    (axes,) = ranking.figure.axes
    assert [text.get_text() for text in axes.texts] == ["a (1.17)", "b (1.83)"]
    np.testing.assert_allclose([line.get_xdata()[0] for line in axes.lines[:4:2]], [3.5 / 3, 5.5 / 3])
    assert "on 3 data sets" in ranking.note
    assert ranking.note.endswith("Left out for missing results: c.")


def test_one_data_set_under_three_protocols_is_not_three_sets(make_trials):
    def runs(data):
        return [
            make_trials(name, [score], data, {"protocol.noise": noise})
            for name, score in (("a", 0.9), ("b", 0.8))
            for noise in (0, 0.5, 0.9)
        ]

    assert not rankings(summary_of(*runs("x")))
    found = rankings(summary_of(*runs("x"), *runs("y")))
    assert [ranking.title.rpartition(", ")[2] for ranking in found] == [f"noise={n}" for n in (0, 0.5, 0.9)]
    assert all("on 2 data sets" in ranking.note for ranking in found)


def test_the_released_gap_on_fox_is_a_win_without_predictions(make_trials):
    published = pd.read_csv(Path(__file__).parents[2] / "docs/results/paper.csv")
    fox = published.query("dataset == 'fox' and label_ratio == 0.1").fillna({"variant": ""}).query("variant == ''")
    sizes = {"n_train": 137, "n_validation": 152, "n_test": 1234}
    summary = summary_of(*(make_trials(name, rows["fused_accuracy"], **sizes) for name, rows in fox.groupby("method")))

    assert reference_verdicts(summary, "mvdgat").set_index("name").loc["mdnn", "verdict"] == "loses"
    with pytest.raises(ValueError, match="The methods that have: cca"):
        reference_verdicts(summary, "mvgdat")


@pytest.mark.parametrize(("group_size", "expected"), [(1, "beats"), (10, "ties")])
def test_stored_rows_sharpen_the_test_and_groups_count_once(make_trials, group_size, expected):
    trials = pd.concat([make_trials("spreading", [0.70] * 5), make_trials("cca", [0.73] * 5)], ignore_index=True)
    rows = np.arange(1_000)
    stored = Stored(lambda key, metric: (rows // group_size, 1.0 * (rows < (730 if "cca" in key else 700))))

    assert list(baseline_verdicts(Summary(trials))["verdict"]) == ["ties"]
    assert list(baseline_verdicts(Summary(trials, stored))["verdict"]) == [expected]


def test_bars_join_ranks_closer_than_the_critical_difference():
    ranks = np.array([4.9, 1.0, 2.0, 1.5, 3.0])

    assert tied_spans(RankTest(ranks, p_value=0.01, critical_difference=1.2)) == [(1, 2), (2, 3)]
    assert tied_spans(RankTest(ranks, p_value=0.2, critical_difference=1.2)) == [(1, 4.9)]
