"""Thresholds: reading them, refusing those that could not work, and judging them."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_connections._util.errors import UsageError
from pytest_connections.results.gates import Gate, attach
from pytest_connections.results.verdict import judge
from tests.results.runs import classifier, first, planned, run_of, together, with_gates


def dated():
    """Every case of 2024 succeeds, and none of 2025."""

    def each(n):
        return {"slices": {"year": [str(2024 + n // 10)]}, "scores": {"purple": n < 5, "mistakes": n}, "seconds": n}

    return run_of(first(10, of=20), each=each, scores=["purple"], counts=["mistakes"])


def verdicts(run, *gates):
    return {check.name: check.verdict for check in judge(with_gates(run, *gates)).checks}


@pytest.mark.parametrize(
    ("holds", "fails"),
    [
        ("success>=50%", "success>0.5"),
        ("success[year=2024]>=1", "success[year=2025]>0"),
        ("purple>=.25", "purple>25%"),
        ("mistakes<=9.5", "mistakes<9.5"),
        ("cost<=0.5", "cost<=1e-2"),
        ("seconds<=9.5", "seconds<=9"),
        ("p95(seconds)<=18", "p95(seconds)<18"),
        ("p50(mistakes)[year=2025]<=14", "p100(mistakes)[year=2025]<=18"),
    ],
)
def test_a_gate_holds_up_to_its_bound(holds, fails):
    assert verdicts(dated(), holds, fails) == {holds: "passed", fails: "failed"}


def test_a_star_stands_for_each_value():
    found = verdicts(dated(), "success[year=*]>=0.4")
    assert found == {"success[year=2024]>=0.4": "passed", "success[year=2025]>=0.4": "failed"}


@pytest.mark.parametrize("percentile", [1, 7, 50, 95, 99.9, 100])
@pytest.mark.parametrize("size", [1, 20, 37])
def test_a_percentile_is_numpys_nearest_rank(percentile, size):
    values = np.random.default_rng(0).exponential(size=size)
    run = run_of([True] * size, each=lambda n: {"seconds": values[n]})
    rank = np.percentile(values, percentile, method="inverted_cdf")
    gates = [f"p{percentile}(seconds){sign}{rank}" for sign in ("<=", ">=")]
    assert set(verdicts(run, *gates).values()) == {"passed"}


@pytest.mark.parametrize("gate", ["cost<=100", "p50(cost)<=100", "cost>=0"])
def test_an_unknown_cost_never_passes(gate):
    run = judge(with_gates(run_of(first(5), each=lambda n: {"cost": None if n == 7 else 0.1}), gate))
    assert (run.verdict, "unknown for 1 case" in run.reason) == ("failed", True)


def test_a_judges_cost_is_not_the_programs():
    assert verdicts(run_of(first(5), each=lambda n: {"metric_cost": 9}), "cost<=0.5") == {"cost<=0.5": "passed"}


def test_a_tasks_own_count_wins_over_a_built_in_one():
    run = run_of(first(5), each=lambda n: {"scores": {"cost": 3}, "cost": None}, counts=["cost"])
    assert verdicts(run, "cost>=3") == {"cost>=3": "passed"}


def test_macro_f1_sees_a_rare_class_that_success_hides():
    run = classifier(["spam"] * 5 + ["ham"] * 95, ["ham"] * 100)
    assert verdicts(run, "success>=90%", "macro_f1>=50%") == {"success>=90%": "passed", "macro_f1>=50%": "failed"}


def test_a_gate_is_judged_per_model_and_can_name_one_with_settings():
    label = "llama3[temperature=0,top_p=1]"

    def run():
        return together(dated(), run_of(first(90), model=label, each=lambda n: {"slices": {"year": ["2025"]}}))

    assert judge(with_gates(run(), "success>=60%")).reason.startswith("m: success>=60% is not met: 50.0%")
    for where in (f"model={label}", f"year=2025, model={label}", f"model={label},task=t", f"model='{label}'"):
        [check] = judge(with_gates(run(), f"success[{where}]>=60%")).checks
        assert (check.model, check.verdict) == (label, "passed")


@given(st.lists(st.text("a,=[]<>'%1", min_size=1, max_size=8), min_size=1, max_size=3))
def test_any_slice_value_survives_being_written_and_read(values):
    gate = Gate("success", ">=", "0.5", tuple((f"s{n}", value) for n, value in enumerate(values)))
    assert Gate.parse(str(gate)) == gate


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ("sucess>=0.5", "names no score. Choose from cost, mistakes, purple, score, seconds, success"),
        ("macro_f1>=0.5", "name the task's label"),
        ("success>=50", "Did you mean success>=50%?"),
        ("cost<=5%", "Leave out the %"),
        ("p95(success)>=0.5", "A percentile is of score, a count"),
        ("success[year=1999]>=0.5", "The slices are: year=2024, year=2025"),
        ("success[color=purple]>=0.5", "Write the gate as purple>=0.5"),
        ("success[model=typo]>=0.5", "is for nothing in this run"),
        *((text, "Cannot read") for text in ["success", "success[2025]>0", "p0(cost)<1", "p101(cost)<1", "p9(cost<1"]),
    ],
)
def test_a_gate_that_could_not_work_is_refused(gate, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        with_gates(dated(), gate)


def test_a_score_is_gated_only_where_the_examples_can_have_it():
    run = dated()
    plan = [replace(case, lacks=["purple"]) if "2025" in case.slices["year"] else case for case in planned(run)]
    [arm] = attach([Gate.parse("purple[year=*]>=0")], run.arms, plan)
    assert (run.arms[0].gates, arm.gates) == ([], ["purple[year=2024]>=0"])
    with pytest.raises(UsageError, match="matches no case"):
        attach([Gate.parse("purple[year=2025]>=0")], run.arms, plan)


@pytest.mark.parametrize("gate", ["purple>=0", "mistakes<=9", "p95(mistakes)<=9", "macro_f1>=0"])
def test_no_gate_passes_on_nothing(gate):
    run = run_of(first(5), scores=["purple"], counts=["mistakes"], label="category")
    assert verdicts(run, gate) == {gate: "failed"}


def test_a_gate_does_not_pass_on_the_cases_that_did_not_error():
    run = run_of(first(100), each=lambda n: {} if n else {"success": None, "error": "503"})
    run = judge(with_gates(run, "success>=50%"))
    assert (run.verdict, run.checks[0].verdict) == ("incomplete", "incomplete")


def test_a_run_that_measured_another_model_fails_however_far_it_got():
    run = with_gates(run_of(first(100), selected=200, collected=200), "success>=50%")
    run.unmeasured = ["Every call went to prod."]
    assert (judge(run).verdict, judge(run).reason) == ("failed", "Every call went to prod.")


def test_the_last_bit_of_a_mean_does_not_decide_a_gate():
    run = run_of([True] * 2, each=lambda n: {"scores": {"a": [0.1, 0.2][n]}}, scores=["a"])
    assert verdicts(run, "a<=15%", "a>15%") == {"a<=15%": "passed", "a>15%": "failed"}


def test_a_gate_on_two_slices_sees_only_the_cases_in_both():
    run = run_of(first(1, of=4), each=lambda n: {"slices": {"row": [str(n // 2)], "column": [str(n % 2)]}})
    assert set(verdicts(run, "success[row=0,column=0]>=1").values()) == {"passed"}


def test_only_the_compiled_program_is_gated_where_there_is_one():
    run = together(run_of(first(10)), run_of(first(90), program="compiled"))
    assert [check.verdict for check in judge(with_gates(run, "success>=50%")).checks] == ["passed"]


def test_a_model_with_no_case_in_a_gated_slice_fails():
    run = judge(with_gates(together(dated(), run_of(first(100), model="other")), "success[year=2024]>=50%"))
    assert [(check.model, check.verdict) for check in run.checks] == [("m", "passed"), ("other", "failed")]


def test_a_gate_that_is_added_later_keeps_those_that_a_run_had():
    found = verdicts(with_gates(dated(), "success>=90%"), "success>=10%")
    assert found == {"success>=90%": "failed", "success>=10%": "passed"}


def test_a_tasks_gate_leaves_other_tasks_alone():
    run = judge(with_gates(together(run_of(first(90)), run_of(first(10), task="u")), "success[task=t]>=50%"))
    assert [(check.task, check.verdict) for check in run.checks] == [("t", "passed")]


def test_a_percentile_sees_one_slow_repeat():
    run = run_of([True], repeats=4)
    run.cases[3].seconds = 30
    assert verdicts(run, "p100(seconds)<=10", "seconds<=10") == {"p100(seconds)<=10": "failed", "seconds<=10": "passed"}
