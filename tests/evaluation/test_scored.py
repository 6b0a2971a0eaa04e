from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from mvrl.evaluation.scored import Scored
from mvrl.tasks import task_named


def scored(correct, rows=None, groups=None, folds=None):
    correct = np.array(correct, int)
    rows = np.arange(len(correct)) if rows is None else rows
    groups = rows if groups is None else groups
    return Scored(task_named("classification"), rows, np.ones_like(correct), np.eye(2)[correct], groups, folds)


def test_the_interval_is_wilsons_and_cross_validated_rows_count_half():
    published = pytest.approx((0.2553, 0.3662), abs=1e-4)  # Newcombe (1998), Table II
    assert scored([1] * 81 + [0] * 182).interval == published
    assert scored([1] * 162 + [0] * 364, folds=np.arange(526) % 5).interval == published
    assert (scored([0] * 7).interval[0], scored([1] * 7).interval[1]) == (0, 1)


def test_copies_of_a_row_in_its_group_add_no_certainty():
    correct = np.arange(200) % 4 > 0
    copies = scored(np.repeat(correct, 10), groups=np.repeat(np.arange(200), 10))
    assert copies.interval == pytest.approx(scored(correct).interval, abs=1e-3)
    rival = replace(copies, outputs=np.eye(2)[np.repeat(correct & (np.arange(200) > 2), 10).astype(int)])
    assert copies.lead_over(rival).p_value == pytest.approx(stats.chi2.sf(2, 1))


def test_methods_are_compared_by_mcnemars_test_on_the_rows_that_both_predicted():
    difference = scored([1] * 8 + [0, 0]).lead_over(scored([1, 1, 1] + [0] * 6, rows=np.arange(9)[::-1]))
    wins, losses = 6, 1
    assert difference.p_value == pytest.approx(stats.chi2.sf((wins - losses) ** 2 / 7, 1))
    assert difference[:3] == pytest.approx((5 + np.array([0, -1.96, 1.96]) * np.sqrt(7)) / 9, abs=1e-4)


@pytest.mark.parametrize("task", ["regression", "survival"])
def test_the_interval_of_an_external_cohort_holds_the_true_score(task):
    def cohort(n_rows, rng):
        signal = rng.normal(size=n_rows)
        truth = signal + rng.normal(size=n_rows)
        if task == "survival":
            truth = np.column_stack([np.exp(-truth), rng.random(n_rows) < 0.7])
        return Scored(task_named(task), np.arange(n_rows), truth, signal[:, None], np.arange(n_rows))

    rng = np.random.default_rng(0)
    true_score = cohort(50_000, rng).score
    low, high = np.transpose([cohort(100, rng).interval for _ in range(300)])
    assert 0.92 < ((low < true_score) & (true_score < high)).mean() < 0.985


def test_rare_classes_are_judged_by_auc_and_balanced_accuracy():
    rng, rows = np.random.default_rng(0), np.arange(300)
    truth = rng.choice(3, 300, p=[0.7, 0.25, 0.05])
    outputs = rng.dirichlet([1, 1, 1], 300).round(1) + 0.3 * np.eye(3)[truth]
    held = Scored(task_named("classification"), rows, truth, outputs, rows)
    aucs = [roc_auc_score(truth == code, outputs[:, code]) for code in range(3)]
    assert held.by(held.task.judge(truth)).score == pytest.approx(np.mean(aucs))
    assert held.balanced().score == pytest.approx(balanced_accuracy_score(truth, outputs.argmax(axis=1)))
    assert held.task.judge(rows % 3) is held.task


@pytest.mark.parametrize("task", ["classification", "regression", "survival"])
def test_within_strata_an_offset_counts_for_nothing_and_a_signal_for_all(task):
    rng, rows = np.random.default_rng(0), np.arange(4000)
    site, signal = rows % 2, rng.normal(size=4000)
    cause = 2 * site - 1 + signal

    def held(scores):
        truth = {"classification": (cause > 0) * 1, "survival": np.column_stack([np.exp(-cause), rows % 3 > 0])}
        outputs = special.softmax(np.outer(scores, [0, 1]), axis=1) if task == "classification" else scores[:, None]
        return Scored(task_named(task), rows, truth.get(task, cause), outputs, rows)

    offset = held(2 * site - 1 + rng.normal(0, 0.01, 4000))
    assert offset.score > offset.guess + 0.2
    assert offset.within(site).score == pytest.approx(offset.guess, abs=0.04)
    assert held(cause).within(site).score > 0.85
    assert held(cause + signal).within(0 * site).score == pytest.approx(held(cause + signal).score, abs=1e-3)


def test_candidates_cover_each_class_and_keep_one_that_has_few_labels():
    rng, task = np.random.default_rng(0), task_named("classification")
    truth = np.append(rng.random(20_000) < 0.05, [2] * 5)
    outputs = special.softmax(rng.normal(np.eye(3)[truth]) + np.log([0.95, 0.05, 1e-9]), axis=1)
    conformal = task.conformal(truth, outputs, np.full(len(truth), 1 / len(truth)))
    candidates = task.columns(outputs, np.array(list("abc")), conformal)[1]["candidates"]
    assert np.mean(["b" in each for each in candidates[truth == 1]]) == pytest.approx(0.9, abs=0.005)
    assert np.mean(["a" in each for each in candidates[truth == 0]]) >= 0.9
    assert all("c" in each for each in candidates)
