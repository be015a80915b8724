"""pass^k, ratios of sums and counts that some cases lack, in estimates, gates, slices and baselines."""

import itertools

import numpy as np
import pytest
from scipy.stats import bootstrap, permutation_test

from pytest_connections._util.errors import UsageError
from pytest_connections.report.tables.sections import tables
from pytest_connections.results.comparison.early import EarlyStop
from pytest_connections.results.measure import estimate
from pytest_connections.results.run import Run
from pytest_connections.results.verdict import judge
from tests.results.runs import baselines, first, planned, run_of, with_gates

PLAYS = [[1, 1, 1, 1], [1, 0, 1, 1], [0, 1, 0, 1], [0, 0, 1, 0], [0, 0, 0, 0]]


def repeated(plays):
    run = run_of([True] * len(plays), repeats=len(plays[0]))
    outcomes = [float(outcome) for row in plays for outcome in row]
    cases = [
        case.model_copy(update={"success": bool(outcome), "scores": {"success": outcome, "score": outcome}})
        for case, outcome in zip(run.cases, outcomes, strict=True)
    ]
    return Run(**dict(run) | {"cases": cases})


@pytest.mark.parametrize("k", [1, 2, 3, 4])
@pytest.mark.parametrize(("sign", "holds"), [("^", all), ("@", any)])
def test_reliability_is_the_share_of_all_choices_of_k_repeats(k, sign, holds):
    run = repeated(PLAYS)
    expected = np.mean([holds(choice) for row in PLAYS for choice in itertools.combinations(row, k)])
    assert estimate(run.arms[0], run.cases, f"pass{sign}{k}").mean == pytest.approx(expected)


def test_reliability_is_gated():
    checks = judge(with_gates(repeated(PLAYS), "pass^3>=25%", "pass^3>25%", "pass@3>=0.75")).checks
    assert [check.verdict for check in checks] == ["passed", "failed", "passed"]
    assert checks[0].summary.startswith("25.0% (")


def test_reliability_needs_k_repeats_of_every_example():
    with pytest.raises(UsageError, match="Add --eval-repeats=5"):
        with_gates(repeated(PLAYS), "pass^5>=1%")
    run = with_gates(repeated(PLAYS), "pass^4>=1%")
    run.cases.pop()
    run.arms[0] = run.arms[0].model_copy(update={"skipped": 1})
    assert judge(run).reason.endswith("unknown for 3 cases. Play every example at least 4 times")


def with_ratios(parts, **arm):
    """None stands for a miss, on which the metric was not called."""

    def each(n):
        if parts[n] is None:
            return {"scores": {"r": 0}}
        return {"ratios": {"r": parts[n]}, "slices": {"size": ["large" if parts[n][1] > 5 else "small"]}}

    return run_of([True] * len(parts), each=each, **arm or {"scores": ["r"]})


def test_a_ratio_is_of_the_sums_in_reports_gates_and_slices():
    run = with_ratios([(1, 1), (0, 0), (1, 2), (0, 10), (7, 7)])
    run = judge(with_gates(run, "r>=45%", "r>45%", "r[size=small]>=66%", "r[size=large]>=42%"))
    assert [check.verdict for check in run.checks] == ["passed", "failed", "passed", "failed"]
    rows = {(table.title, row[0]): row[1] for table in tables(run) for row in table.rows}
    assert rows["t", "r"].startswith("45.0% (")
    assert rows["t: r by slice", "size=large"].startswith("41.2% (")


def test_no_gate_passes_on_a_ratio_with_nothing_to_divide_by():
    assert judge(with_gates(with_ratios([(0, 0)] * 3), "r>=0")).reason.endswith("no case has that score")


def test_the_interval_of_a_ratio_is_close_to_scipys_bootstrap():
    rng = np.random.default_rng(0)
    sizes = rng.geometric(0.2, 300)
    found = rng.binomial(sizes, rng.beta(4, 2, 300))
    run = with_ratios(list(zip(found.tolist(), sizes.tolist(), strict=True)))
    theirs = bootstrap((found, sizes), lambda a, b, axis: a.sum(axis) / b.sum(axis), paired=True, rng=rng)
    assert estimate(run.arms[0], run.cases, "r").interval == pytest.approx(theirs.confidence_interval, abs=0.006)


def test_the_paired_test_of_a_ratio_is_scipys():
    before = [(3, 3), (5, 6), (1, 2), (0, 0), (8, 9), (2, 2), (4, 7), (1, 1), (3, 4), (2, 5)]
    after = [(2, 4), (5, 9), (2, 2), (0, 1), (4, 9), (2, 3), (5, 6), (0, 1), (3, 4), (1, 5)]
    parts = np.array(before + after)

    def change(old, new):
        was, now = (parts[side.astype(int)].sum(axis=0) for side in (old, new))
        return now[0] / now[1] - was[0] / was[1]

    options = {"permutation_type": "samples", "alternative": "less", "n_resamples": np.inf, "vectorized": False}
    exact = permutation_test((np.arange(10), np.arange(10, 20)), change, **options)
    ratio = judge(with_ratios(after), baselines(with_ratios(before))).comparisons[0].changes[1]
    assert (ratio.after - ratio.before, ratio.p_drop) == pytest.approx((exact.statistic, exact.pvalue), rel=0.15)


def test_a_baseline_sees_a_ratio_fall_while_the_mean_of_the_ratios_rises():
    before, after = [(20, 20)] * 15 + [(0, 1)] * 30, [(5, 20)] * 15 + [(1, 1)] * 30
    assert judge(with_ratios(after), baselines(with_ratios(before))).reason.startswith("m: r fell from 90.9% to 31.8%")


def test_a_baseline_sees_a_ratio_fall_in_one_slice():
    before, after = [(9, 10)] * 15 + [(0, 3)] * 30, [(3, 10)] * 15 + [(3, 3)] * 30
    run = judge(with_ratios(after), baselines(with_ratios(before)))
    assert run.reason == "m: r[size=large] fell from 90.0% to 30.0%"


def test_a_ratio_may_be_an_error_rate_above_one():
    few, many = (with_ratios([(n, 10)] * 20, counts=["r"], lower_is_better={"r": True}) for n in (2, 12))
    assert judge(many, baselines(few)).reason == "m: r rose from 0.20 to 1.20"
    assert judge(few, baselines(many)).verdict == "passed"


def test_a_miss_does_not_raise_a_ratio():
    whole, with_a_miss = with_ratios([(1, 1)] * 9 + [(0, 9)]), with_ratios([(1, 1)] * 9 + [None])
    for run in (judge(with_gates(with_a_miss, "r>=90%")), judge(with_a_miss, baselines(whole))):
        assert (run.verdict, "unknown for 1 case" in run.reason, "`transcript`" in run.reason) == ("failed", True, True)


def test_early_stopping_refuses_a_ratio():
    run = with_ratios([(1, 1)] * 100)
    arms = with_gates(run_of(first(100), scores=["r"]), "r>=10%").arms  # as they are planned, before any case
    rule = EarlyStop(arms, planned(run), [], 0, 1)
    assert "gives r as a Ratio" in rule.refusal(run.cases[0])
    assert not any(map(rule.add, run.cases))


def turns(lacking):
    arm = {"counts": ["turns"], "lower_is_better": {"turns": True}}
    return run_of(first(50, of=50), each=lambda n: {"scores": {} if n < lacking else {"turns": 2}}, **arm)


@pytest.mark.parametrize("gate", ["p100(turns)<=2", "turns<=2"])
def test_a_gate_on_a_count_does_not_pass_on_the_cases_that_have_it(gate):
    assert judge(with_gates(turns(0), gate)).verdict == "passed"
    run = judge(with_gates(turns(1), gate))
    assert (run.verdict, "unknown for 1 case" in run.reason, "`transcript`" in run.reason) == ("failed", True, True)


@pytest.mark.parametrize(("before", "now"), [(1, 3), (1, 50), (3, 3)])
def test_a_baseline_does_not_pass_on_the_cases_that_have_a_count(before, now):
    run = judge(turns(now), baselines(turns(before)), updating=True)
    assert run.reason.startswith(f"m: turns is unknown for {now} cases. Have the metric give it")
    assert run.reason.endswith("`transcript` parameter")


def test_a_count_that_only_the_baseline_lacks_is_compared_on_the_rest():
    [_, change] = judge(turns(0), baselines(turns(3))).comparisons[0].changes
    assert (change.score, change.examples, change.regressed) == ("turns", 47, False)
