import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from mvrl.reporting.sweep.summary import Summary, comparison_table, console_table


def sweep(*parts):
    return pd.concat(parts, ignore_index=True)


def test_failed_trials_are_counted_but_not_averaged(make_trials):
    trials = make_trials("cca", [0.7, 0.8, 0.9, np.nan])

    (row,) = comparison_table(trials).to_dict("records")

    assert (row["trials"], row["failed"], row["majority_share"]) == (3, 1, pytest.approx(0.4))
    assert (row["nmi"], row["nmi_std"]) == pytest.approx((0.8, 0.1))
    assert "3, 1 failed  0.800 ± 0.100" in console_table(trials)


def test_each_swept_value_has_a_row_named_by_what_differs(make_trials):
    runs = [make_trials("mvdgat", [k / 20] * 2, settings={"graph.k": k, "method.heads": 4}) for k in (12, 3)]

    table = comparison_table(sweep(*runs, make_trials("cca", [0.5, 0.5])))

    assert list(zip(table["settings"], table["accuracy"])) == [("", 0.5), ("graph.k=3", 0.15), ("graph.k=12", 0.6)]


def test_settings_that_differ_only_between_data_sets_or_by_tuning_are_not_swept(make_trials):
    committed = [make_trials("mvdgat", [0.5, 0.6], name, {"graph.k": k}) for name, k in (("a", 3), ("b", 7))]
    tuned = make_trials("mvdgat", [0.5, 0.6], "c", tune="each", tuned="graph.k").assign(**{"graph.k": [1, 9]})

    table = comparison_table(sweep(*committed, tuned))

    assert list(zip(table["settings"], table["trials"])) == [("", 2)] * 3


def test_tuned_and_untuned_trials_stay_apart(make_trials):
    plain = make_trials("mvdgat", [0.5], settings={"graph.k": 7})
    tuned = make_trials("mvdgat", [0.6], settings={"graph.k": 3}, tune="first", tuned="graph.k")
    assert set(comparison_table(sweep(plain, tuned))["settings"]) == {"tune=none", "tune=first"}


@pytest.mark.parametrize(
    ("change", "names"),
    [
        ({"data_id": "edited"}, {"toy (data id-toy)", "toy (data edited)"}),
        ({"protocol.validation_ratio": 0.2}, {"toy (validation_ratio=0.1)", "toy (validation_ratio=0.2)"}),
    ],
)
def test_changed_data_or_splits_are_another_data_set(make_trials, change, names):
    trials = sweep(make_trials("cca", [0.5, 0.5]), make_trials("cca", [0.9, 0.9], config_id="other", **change))
    assert set(comparison_table(trials)["dataset"]) == names


def test_configurations_that_read_the_same_are_told_apart(make_trials):
    trials = sweep(make_trials("cca", [0.5], config_id="aaaaaaaa"), make_trials("cca", [0.9], config_id="bbbbbbbb"))
    assert list(comparison_table(trials)["settings"]) == ["config aaaaaa", "config bbbbbb"]


def test_a_setting_is_chosen_on_validation_scores_among_equally_finished_ones(make_trials):
    def run(k, scores, fused, view):
        return make_trials(
            "mvdgat", scores, settings={"graph.k": k}, validation_fused_accuracy=fused, validation_accuracy=view
        )

    best_on_test, unfinished = run(1, [0.99] * 3, 0.5, 0.5), run(7, [0.9], 1.0, 1.0)
    summary = Summary(sweep(best_on_test, run(3, [0.6] * 3, 0.8, 0.6), run(5, [0.7] * 3, 0.6, 0.8), unfinished))

    assert list(summary.chosen("fused_accuracy")["settings"]) == ["graph.k=3"]
    assert list(summary.chosen("accuracy")["settings"]) == ["graph.k=5"]


def test_a_long_sweep_prints_each_methods_choice(make_trials):
    trials = sweep(*(make_trials("mvdgat", [k / 100], settings={"graph.k": k}) for k in range(70)))
    _, row, remark = console_table(trials).splitlines()
    assert "graph.k=69" in row
    assert "70 in all" in remark


def test_the_console_table_loads_no_plotting_or_statistics():
    script = (
        "import sys, mvrl.reporting.sweep.summary; sys.exit(bool({'matplotlib', 'scipy.stats'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_several_of_ones_files_go_by_their_names(make_trials):
    paths = ["/data/a.mat", "one/b.mat", "two/b.mat"]
    own = [make_trials("cca", [0.5], "files", {"dataset.path": path}, data_id=path) for path in paths]
    trials = pd.concat([*own, make_trials("cca", [0.5], "digits")], ignore_index=True)
    assert Summary(trials).trials["data"].tolist() == ["a.mat", "one/b.mat", "two/b.mat", "digits"]
