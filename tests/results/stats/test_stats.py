"""The statistics against SciPy, statsmodels and exact sums. benchmarks/gate_statistics.py measures the rest."""

import itertools
import math

import numpy as np
import pytest
from scipy import special
from scipy.stats import binom, multinomial, norm, permutation_test, sem, t
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

from pytest_connections.results.comparison.compare import Pairing, compare
from pytest_connections.results.run import Against, Arm, Case
from pytest_connections.results.stats import fixed, permutation, sequential

COUNTS = [(0, 1), (1, 1), (0, 20), (1, 20), (10, 20), (20, 20), (37, 100), (850, 856)]


def p_of_drop(differences, alpha=0.025):
    return permutation.p_of_drop(list(differences), alpha)


def outcomes(wins, n):
    return [1.0] * wins + [0.0] * (n - wins)


def changes(lost, gained, same=0):
    return [-1.0] * lost + [1.0] * gained + [0.0] * same


@pytest.mark.parametrize(("wins", "n"), COUNTS)
def test_wilson_matches_statsmodels(wins, n):
    assert fixed.wilson(outcomes(wins, n)) == pytest.approx(proportion_confint(wins, n, method="wilson"))


@pytest.mark.parametrize(("lost", "gained"), [(1, 0), (6, 0), (7, 1), (20, 9), (130, 95), (1500, 1380)])
def test_single_plays_give_half_of_mcnemars_two_sided_p(lost, gained):
    two_sided = mcnemar([[40, lost], [gained, 10]], exact=True).pvalue
    assert p_of_drop(changes(lost, gained, 50)) == pytest.approx(two_sided / 2)


@pytest.mark.parametrize(("lost", "gained"), [(0, 0), (0, 5), (3, 9), (4, 4)])
def test_gains_are_no_evidence_of_a_drop(lost, gained):
    assert p_of_drop(changes(lost, gained, 5)) == pytest.approx(binom.cdf(gained, lost + gained, 0.5))


def scipy_sign_flip(differences):
    options = {"permutation_type": "samples", "alternative": "less", "n_resamples": np.inf}
    return permutation_test((differences,), np.sum, **options).pvalue


@pytest.mark.parametrize("repeats", range(1, 7))
@pytest.mark.parametrize("seed", range(3))
def test_repeats_match_scipys_exact_permutation_test(repeats, seed):
    rng = np.random.default_rng(seed)
    before, after = rng.binomial(repeats, 0.6, 12), rng.binomial(repeats, 0.4, 12)
    assert p_of_drop(list(after / repeats - before / repeats)) == pytest.approx(scipy_sign_flip(after - before))


@pytest.mark.parametrize("scale", [1, 0.001, 1e6])
@pytest.mark.parametrize("outlier", [0, -1000.5])
def test_graded_scores_come_close_to_the_permutation_test_where_it_matters(scale, outlier):
    differences = np.append(np.random.default_rng(0).uniform(-1, 0.5, 13), outlier) * scale
    exact = scipy_sign_flip(differences)
    assert p_of_drop(differences, alpha=exact) == pytest.approx(exact, rel=0.12)
    assert p_of_drop(differences[::-1], alpha=exact) == p_of_drop(differences, alpha=exact)


@pytest.mark.parametrize("differences", [[-5] * 99 + [-705], [-0.0051] * 99 + [-0.9], [-5] * 99 + [-(10**9)]])
@pytest.mark.parametrize("alpha", [0.025, 0.0002])
def test_one_outlier_does_not_hide_many_small_changes(differences, alpha):
    assert p_of_drop(differences, alpha) < alpha / 10


def test_a_sampled_p_value_counts_ties():
    assert p_of_drop(np.array(changes(7, 3)) / 7, alpha=0.17) == pytest.approx(binom.cdf(3, 10, 0.5), rel=0.1)


@pytest.mark.parametrize("alpha", [0.01, 0.025, 0.05])
def test_sampling_keeps_false_alarms_at_alpha(alpha):
    sizes = np.random.default_rng(0).lognormal(0, 2, 9)
    p_values = [p_of_drop(sizes * signs, alpha) for signs in itertools.product([-1, 1], repeat=9)]
    assert np.mean(np.array(p_values) <= alpha) == pytest.approx(alpha, abs=2 / 512)


def test_a_graded_interval_is_wilsons_for_zeros_and_ones_and_narrower_between():
    assert fixed.graded_interval(outcomes(7, 20)) == pytest.approx(fixed.wilson(outcomes(7, 20)))
    marks = np.random.default_rng(0).beta(6, 3, 400)
    students = t.interval(0.95, 399, marks.mean(), sem(marks))
    assert fixed.graded_interval(marks.tolist()) == pytest.approx(students, abs=0.001)
    assert fixed.graded_interval((1 + 4 * marks).tolist(), 1, 5) == pytest.approx(1 + 4 * np.array(students), abs=0.004)
    low, high = fixed.graded_interval([0.9] * 20)
    assert 0.75 < low < 0.85 < 0.93 < high < 1


@pytest.mark.parametrize(("lost", "gained", "same"), [(0, 0, 1), (0, 0, 30), (7, 1, 13), (6, 16, 139), (5, 0, 0)])
def test_paired_interval_matches_bonett_and_prices_formula(lost, gained, same):
    n = lost + gained + same + 2
    down, up = (lost + 1) / n, (gained + 1) / n
    expected = norm.interval(0.95, up - down, math.sqrt((up + down - (up - down) ** 2) / n))
    assert fixed.paired_interval(changes(lost, gained, same)) == pytest.approx(np.clip(expected, -1, 1))


@pytest.mark.parametrize("alpha", [0.05, 0.005])
@pytest.mark.parametrize(("wins", "n"), COUNTS)
def test_anytime_interval_ends_where_the_evidence_is_one_over_alpha(wins, n, alpha):
    def evidence_against(rate):
        likelihood = special.xlogy(wins, rate) + special.xlog1py(n - wins, -rate)
        return math.exp(special.betaln(wins + 1, n - wins + 1) - likelihood)

    low, high = sequential.interval(outcomes(wins, n), alpha)
    assert low <= wins / n <= high
    assert low == 0 if wins == 0 else evidence_against(low) == pytest.approx(1 / alpha)
    assert high == 1 if wins == n else evidence_against(high) == pytest.approx(1 / alpha)


@pytest.mark.parametrize(("interval", "holds"), [(sequential.interval, True), (fixed.wilson, False)])
@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_only_the_anytime_interval_survives_a_look_after_every_case(rate, interval, holds):
    never_missed = np.ones(1)  # the chance of each number of wins, with the rate inside every interval so far
    for n in range(1, 81):
        inside = [low <= rate <= high for low, high in (interval(outcomes(wins, n)) for wins in range(n + 1))]
        never_missed = np.convolve(never_missed, [1 - rate, rate]) * inside
    assert (never_missed.sum() >= 0.95) == holds


@pytest.mark.parametrize(
    ("n", "each_way", "margin"), [(50, 0, 0), (50, 6, 0), (200, 25, 0), (200, 4, 0), (200, 25, 0.2)]
)
def test_the_detectable_drop_is_caught_four_times_in_five(n, each_way, margin):
    """At worst, when the whole drop comes as new disagreements."""
    drop = fixed.detectable_drop(changes(each_way, each_way, n - 2 * each_way), 0.025, margin)
    lost, gained = np.array([(lost, gained) for lost in range(n + 1) for gained in range(n + 1 - lost)]).T
    chances = [each_way / n + drop, each_way / n, 1 - 2 * each_way / n - drop]
    likelihood = multinomial.pmf(np.column_stack([lost, gained, n - lost - gained]), n, chances)
    caught = (binom.cdf(gained, lost + gained, 0.5) <= 0.025) & ((lost - gained) / n > margin)
    assert 0.77 < likelihood[caught].sum() < 0.86


def test_too_few_examples_can_detect_nothing():
    assert fixed.detectable_drop([0.0] * 5, 0.025) is None


def pairing(before, after, model="m"):
    """Of examples that alternate between two years, with a colour that is always found."""
    arm = {"task": "t", "model": model, "program": "baseline"}

    def cases(wins):
        common = {**arm, "repeat": 0, "error": None, "scores": {"yellow": 1}}
        return [
            Case(**common, id=str(i), key=str(i), success=won, slices={"year": [str(i % 2)]})
            for i, won in enumerate(wins)
        ]

    played = Arm(**arm, scores=["yellow"], collected=len(after), selected=len(after))
    return Pairing(played, cases(after), cases(before), Against.BASELINE_RUN)


def test_all_rows_of_all_models_share_one_five_percent():
    wins = outcomes(10, 20)
    found = compare([pairing(wins, wins, model) for model in "ab"])
    alphas = [change.alpha for comparison in found for change in comparison.changes]
    assert alphas == pytest.approx([0.05 / 4, 0.05 / 12, 0.05 / 12, 0.05 / 12] * 2)


@pytest.mark.parametrize(("lost", "margin", "fails"), [(5, 0, False), (6, 0, True), (10, 0.09, True), (10, 0.1, False)])
def test_a_drop_fails_only_if_significant_and_over_the_margin(lost, margin, fails):
    [comparison] = compare([pairing(outcomes(100, 100), outcomes(100 - lost, 100))], margin)
    assert comparison.changes[0].regressed == fails
    assert comparison.changes[0].detectable > margin


def test_a_drop_in_a_slice_is_caught_when_another_slice_hides_it():
    [comparison] = compare([pairing([1, 0] * 10, [0, 1] * 10)])
    assert [change.label for change in comparison.regressions] == ["success[year=0]"]
