"""Stopping early, on thresholds and on baselines, and the tests that make it valid."""

import itertools
import math

import numpy as np
import pytest

from pytest_connections._util.errors import UsageError
from pytest_connections.results.comparison.early import EarlyStop
from pytest_connections.results.stats import permutation, sequential
from pytest_connections.results.verdict import judge
from tests.results.runs import baselines, first, merged, planned, run_of, together, with_gates


def stopped(run, *earlier, margin=0.0, repeats=1):
    """The run as it would have ended, judged."""
    rule = EarlyStop(run.arms, planned(run), baselines(*earlier), margin, repeats)
    played, settled = [], set()
    for case in run.cases:
        if case.arm not in settled:
            played.append(case)
            if rule.add(case):
                settled.add(case.arm)
    return judge(
        run.model_copy(update={"cases": played, "arms": list(map(rule.recorded, run.arms))}),
        baselines(*earlier),
        margin,
    )


def successes_needed(alpha):
    """For an unbroken run of successes to prove a rate over a half."""
    return next(n for n in itertools.count(1) if 2**n / (n + 1) >= 1 / alpha)


@pytest.mark.parametrize(("right", "verdict"), [(100, "passed"), (0, "failed")])
def test_a_threshold_stops_once_it_is_certain(right, verdict):
    run = stopped(with_gates(run_of(first(right)), "success>=50%"))
    assert (run.verdict, merged(run).verdict, len(run.cases)) == (verdict, verdict, successes_needed(0.05))


@pytest.mark.parametrize(("right", "verdict"), [(0, "passed"), (100, "failed")])
def test_so_does_an_upper_limit(right, verdict):
    run = stopped(with_gates(run_of(first(right)), "success<=50%"))
    assert (run.verdict, len(run.cases)) == (verdict, successes_needed(0.05))


def test_an_arms_gates_divide_alpha():
    gates = ["success>=50%", "success>=10%", "success>=20%", "success>=30%"]
    run = stopped(with_gates(run_of(first(100)), *gates))
    assert len(run.cases) == successes_needed(0.05 / 4) > successes_needed(0.05)


def losses_needed(alpha):
    return next(n for n in itertools.count(1) if np.mean([(1 + bet) ** n for bet in sequential.BETS]) >= 1 / alpha)


@pytest.mark.parametrize("models", ["a", "abcde"])
def test_a_certain_drop_stops_and_the_models_divide_alpha(models):
    before, after = (together(*(run_of(first(right), model) for model in models)) for right in (100, 0))
    run = stopped(after, before)
    assert {len(cases) for cases in run.cases_by_arm().values()} == {losses_needed(0.015 / len(models))}
    assert run.reason.startswith("a: success fell from 100.0% to 0.0%")
    assert (run.verdict, merged(run).verdict, run.comparisons[0].changes[0].interval[1] < 0) == (
        "failed",
        "failed",
        True,
    )


@pytest.mark.parametrize("right", [0, 100])
@pytest.mark.parametrize("has_baseline", [False, True])
def test_an_arm_with_an_error_never_stops(right, has_baseline):
    now = run_of(first(right), each=lambda n: {"success": None, "error": "503"} if n == 2 else {})
    run = stopped(now, run_of(first(100)), margin=0.3) if has_baseline else stopped(with_gates(now, "success>=50%"))
    assert (run.verdict, len(run.cases), run.arms[0].stopped_early) == ("incomplete", 100, False)


def test_it_stops_only_between_examples():
    run = stopped(run_of(first(0), repeats=3), run_of(first(100), repeats=3), repeats=3)
    assert len(run.cases) == 3 * losses_needed(0.015)


def test_only_a_margin_lets_it_pass_early():
    same = [n % 2 == 0 for n in range(200)]
    assert len(stopped(run_of(same), run_of(same)).cases) == 200
    assert len(stopped(run_of([True] * 200), run_of(same)).cases) == 200
    assert len(stopped(with_gates(run_of(same), "success>=5%"), run_of(same)).cases) == 200
    run = stopped(run_of(same), run_of(same), margin=0.1)
    assert (run.verdict, merged(run).verdict, len(run.cases) < 60) == ("passed", "passed", True)
    assert run.comparisons[0].changes[0].interval[0] > -0.1


def test_it_does_not_pass_early_while_another_row_is_worse():
    def counting(calls):
        arm = {"counts": ["calls"], "lower_is_better": {"calls": True}}
        return run_of(first(100), each=lambda n: {"scores": {"calls": calls}}, **arm)

    run = stopped(counting(50), counting(1), margin=0.2)
    assert (run.reason, len(run.cases)) == ("m: calls rose from 1.00 to 50.00", 100)


def test_a_drop_within_the_margin_does_not_fail_on_an_unlucky_start():
    now = run_of([n >= 16 or n % 2 == 1 for n in range(100)])
    assert stopped(now.model_copy(deep=True), run_of(first(100))).verdict == "failed"
    assert stopped(now, run_of(first(100)), margin=0.2).verdict == "passed"


def test_a_failed_threshold_leaves_the_baseline_undecided():
    run = stopped(with_gates(run_of(first(0)), "success>=50%"), run_of(first(0)))
    assert [check.verdict for check in run.checks] == ["failed", "incomplete"]


@pytest.mark.parametrize("gates", [[], ["cost<=1"], ["p95(calls)<=3"], ["macro_f1>=0.5"]])
def test_it_refuses_what_it_cannot_decide(gates):
    with pytest.raises(UsageError, match="--eval-stop-early"):
        stopped(with_gates(run_of(first(5), counts=["calls"], label="category"), *gates))


@pytest.mark.parametrize("sizes", [[1] * 10, [1, 1 / 3, 2 / 3, 1, 1, 1 / 3, 1, 2 / 3, 1, 1]])
@pytest.mark.parametrize(("look_alpha", "alpha"), [(0.1, 0.1), (0.1, 0.2)])
def test_early_and_final_looks_share_one_alpha(sizes, look_alpha, alpha):
    """Over every way that the signs could fall, were nothing changed."""
    runs = [list(np.multiply(sizes, signs)) for signs in itertools.product([-1, 1], repeat=len(sizes))]
    stops = np.array([any(sequential.p_of_drop_so_far(run[:n]) <= look_alpha for n in range(11)) for run in runs])
    ends = np.array([round(sum(run), 9) for run in runs])
    p_values = np.array([sequential.p_of_drop_after_looks(run, look_alpha, alpha) for run in runs])
    assert p_values == pytest.approx([np.mean(stops | (ends <= end)) for end in ends])
    assert 0 < stops.mean() <= np.mean(stops | (p_values <= alpha)) <= alpha


def test_graded_changes_share_that_alpha_too():
    changes = [-0.97, -0.91, -0.83, 0.77, -0.99, -0.003, -0.71, -0.89, 0.002, -0.93]
    runs = [list(np.multiply(changes, signs)) for signs in itertools.product([-1, 1], repeat=10)]
    stops = np.array([any(sequential.p_of_drop_so_far(run[:n]) <= 0.2 for n in range(11)) for run in runs])
    as_low = np.sum(runs, axis=1) <= sum(changes) + 1e-12
    exact = np.mean(stops | as_low)
    assert exact > 2 * as_low.mean()
    assert sequential.p_of_drop_after_looks(changes, 0.2, alpha=exact) == pytest.approx(exact, rel=0.12)


def test_the_sequential_tests_keep_small_changes():
    assert sequential.p_of_drop_after_looks([-0.004] * 99 + [-0.9], 0.015, 0.025) < 0.025
    assert sequential.p_of_drop_so_far([-0.008] * 1000) < 0.015


def test_the_last_look_pays_for_the_early_ones():
    """This drop is just significant by itself."""
    before = [n % 2 == 0 or n >= 74 for n in range(90)]
    after = [not each for each in before]
    assert permutation.p_of_drop([int(b) - int(a) for a, b in zip(before, after, strict=True)], 0.05) == pytest.approx(
        0.057, abs=0.001
    )
    before, after = [*before, True], [*after, False]
    assert judge(run_of(after), baselines(run_of(before))).verdict == "failed"
    run = stopped(run_of(after), run_of(before))
    assert (run.verdict, len(run.cases)) == ("passed", 91)


@pytest.mark.parametrize(("lost", "gained"), [(0.2, 0.2), (0.3, 0.1), (0.1, 0.0)])
def test_the_paired_interval_survives_a_look_after_every_case(lost, gained):
    steps, alpha = 22, 0.2
    alive = {(0, 0): 1.0}  # the chance of so many losses and gains, with the true mean under every upper end so far
    for n in range(1, steps + 1):
        following = {}
        for (down, up), chance in alive.items():
            for state, step in (((down + 1, up), lost), ((down, up + 1), gained), ((down, up), 1 - lost - gained)):
                if step:
                    following[state] = following.get(state, 0) + chance * step
        alive = {
            (down, up): chance
            for (down, up), chance in following.items()
            if down - up <= n * (lost - gained)
            or sequential.paired_interval([-1] * down + [1] * up + [0] * (n - down - up), alpha)[1] >= gained - lost
        }
    assert 1 - alpha <= math.fsum(alive.values()) < 1
