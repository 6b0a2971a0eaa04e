import numpy as np
import pytest
from scipy import stats

from mvrl.evaluation.significance import holm, rank_test, score_test, split_test, verdict


@pytest.mark.parametrize(
    ("differences", "expected"),
    [
        ([0.2] * 5, "beats"),
        ([-0.2] * 5, "loses"),
        ([0.0] * 5, "ties"),
        ([0.01, 0.01], "ties"),  # one test row, twice, is no proof
        ([0.5], "untested"),
        ([], "untested"),
    ],
)
def test_verdicts_without_any_spread(differences, expected):
    test = score_test(0.5 + np.array(differences), np.full(len(differences), 0.5), n_groups=500, training_share=0.2)
    assert verdict(test.difference, test.p_value) == expected


def test_with_one_test_set_and_steady_methods_the_split_test_is_mcnemars():
    leads = np.repeat([1.0, -1, 0], [30, 15, 455])
    test = split_test([(np.arange(500), leads)] * 5, training_share=0.1)
    assert test.p_value == pytest.approx(stats.chi2.sf((30 - 15) ** 2 / 45, 1))


def test_with_endless_rows_it_is_the_paired_t_test():
    first, second = np.random.default_rng(0).normal([[0.8], [0.78]], 0.02, (2, 6))
    test = score_test(first, second, n_groups=np.inf, training_share=0)
    assert test.p_value == pytest.approx(stats.ttest_rel(first, second).pvalue)


@pytest.mark.parametrize(("gap", "lowest", "highest"), [(0, 0.01, 0.08), (0.03, 0.8, 1)])
def test_the_split_test_keeps_its_level_and_finds_three_points(gap, lowest, highest):
    random, found = np.random.default_rng(0), []
    for _ in range(200):
        luck = random.choice([-1.0, 0, 1], size=1_500, p=[0.05 - gap / 2, 0.9, 0.05 + gap / 2])
        tested = [random.permutation(1_500)[:1_200] for _ in range(10)]
        splits = [(rows, luck[rows] + random.normal(0, 0.005)) for rows in tested]
        found.append(split_test(splits, training_share=0.09).p_value < 0.05)
    assert lowest <= np.mean(found) <= highest


def test_holm_steps_down_and_ignores_what_was_not_tested():
    adjusted = holm([0.01, 0.04, np.nan, 0.03, 0.005])
    np.testing.assert_allclose(adjusted, [0.03, 0.06, np.nan, 0.06, 0.02])
    np.testing.assert_allclose(holm([0.6, 0.9]), [1, 1])


def test_friedmans_test_matches_scipy_with_ties():
    scores = np.random.default_rng(1).integers(0, 4, size=(14, 4)) + np.array([0, 0, 1, 2])

    test = rank_test(scores)

    assert test.p_value == pytest.approx(stats.friedmanchisquare(*scores.T).pvalue)
    assert test.ranks.argmin() == 3
    assert test.ranks.sum() == pytest.approx(10)
    assert test.critical_difference == pytest.approx(1.25, abs=0.005)  # Demšar's example: four methods, 14 sets


def test_methods_that_always_tie_share_a_rank():
    test = rank_test(np.ones((3, 2)))
    assert (list(test.ranks), test.p_value) == ([1.5, 1.5], 1)
