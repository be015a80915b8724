"""Run files under `pytest-connections report`: one file keeps its verdict, and parts must add up."""

import pytest

from pytest_connections.results.verdict import judge
from tests.results.runs import baselines, first, merged, run_of, with_gates


def part(keys, shard=None, **arm):
    run = run_of([True] * len(keys), keys=keys, **{"collected": 30, "data_keys": [f"k{n}" for n in range(30)]} | arm)
    return run.model_copy(update={"shard": shard})


SHARDS = [part(range(n, 30, 3), (n + 1, 3)) for n in range(3)]


@pytest.mark.parametrize(("gate", "verdict"), [("success>=1", "passed"), ("success<1", "failed")])
def test_a_selection_keeps_its_verdict(gate, verdict):
    run = judge(with_gates(part(range(4)), gate), baselines(part(range(30))))
    again = merged(run)
    assert (run.verdict, again.verdict, merged(again).verdict) == (verdict,) * 3
    assert (again.checks, again.comparisons) == (run.checks, run.comparisons)


@pytest.mark.parametrize(
    ("runs", "reason"),
    [
        (SHARDS[:1], "20 cases missing"),
        (SHARDS[:2], "10 cases missing"),
        ([*SHARDS, SHARDS[1]], "10 cases given twice"),
        ([part(range(4)), part(range(4, 9))], "21 cases missing"),
        ([part(range(4), unrecorded=["shard"])], "26 cases missing"),  # format 1, where it may be a shard
    ],
)
def test_parts_that_do_not_add_up_stay_incomplete(runs, reason):
    run = merged(*runs)
    assert (run.verdict, run.reason.startswith(reason), merged(run).verdict) == ("incomplete", True, "incomplete")


def test_parts_that_add_up_pass():
    assert merged(part(range(4)), part(range(4, 30))).verdict == "passed"


def test_shards_that_were_held_to_a_baseline_pass_only_once_the_whole_is():
    earlier = baselines(part(range(30)))
    run = merged(*(judge(shard, earlier) for shard in SHARDS))
    assert (run.verdict, run.comparisons, len(run.checks)) == ("incomplete", [], 1)
    assert run.reason.endswith("give report --baseline too")
    assert judge(run, earlier).verdict == "passed"


def test_an_unmeasured_shard_fails_the_whole():
    assert merged(*SHARDS[:2], SHARDS[2].model_copy(update={"unmeasured": ["prod answered"]})).verdict == "failed"


@pytest.mark.parametrize("field", ["sample_id", "program_id", "judge", "rules_id"])
def test_unlike_runs_of_one_model_are_never_pooled(field):
    run = merged(run_of(first(5), **{field: "a"}), run_of(first(5), **{field: "b"}), run_of(first(5), rules="nyt"))
    assert [(arm.task, arm.model) for arm in run.arms] == [("t", "m"), ("t", "m (1.json)"), ("t-nyt", "m")]
    assert run.verdict == "passed"


def test_two_whole_runs_stand_side_by_side_and_shards_of_two_commits_do_not_add_up():
    assert [arm.model for arm in merged(run_of(first(5)), run_of(first(9))).arms] == ["m", "m (1.json)"]
    run = merged(*(shard.model_copy(update={"commit": commit}) for shard, commit in zip(SHARDS, "aab", strict=True)))
    assert (run.verdict, "different commits (a, b)" in run.notes[0]) == ("incomplete", True)


def test_no_lift_is_shown_between_runs_with_other_settings():
    assert len(merged(run_of(first(5)), run_of(first(40), program="compiled")).comparisons) == 1
    compiled = run_of(first(40), program="compiled", settings={"max_tokens": 9000})
    assert merged(run_of(first(5)), compiled).comparisons == []
