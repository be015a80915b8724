"""`--eval-estimate` against what the job then costs."""

from pathlib import Path

import pytest

from pytest_connections import Connections, Judge
from tests.engine.programs import quiz, right_answers
from tests.simulated.player import tagged


def test_an_eval_is_foreseen_from_a_pilot_that_the_real_run_reuses(play, provider):
    provider.cost_per_call, options = None, {"price": "1,4", "limit": 100, "gate": "success>=1"}
    pilot = play(Connections(), estimate=True, **options)
    assert (pilot.verdict, pilot.checks, len(pilot.cases)) == ("incomplete", [], 8)
    assert (play(Connections(), estimate=True, **options).estimate, provider.received) == (pilot.estimate, 0)
    real = play(Connections(), **options)
    assert real.usage.replayed == pilot.usage.calls
    assert pilot.estimate.cost == pytest.approx(real.usage.cost + pilot.usage.cost, rel=0.2)
    assert pilot.estimate.cost == pytest.approx(pilot.estimate.to_pay + pilot.usage.cost)
    done = play(Connections(), estimate=True, **options).estimate
    assert (done.to_pay, done.cost) == (0, pytest.approx(real.usage.cost + pilot.usage.cost))


def test_a_compile_is_foreseen_by_phase_and_not_run(play, provider):
    run = play(Connections(), estimate=True, optimize=True, teacher="big", snapshot_update=True)
    assert {each.phase for each in run.estimate.forecasts} > {"held out, baseline", "held out, compiled"}
    assert run.usage.cost < 0.1 * run.estimate.cost
    assert (run.compiles, list(Path().rglob("*.yaml")), "in all" in str(run)) == ([], [], True)


def test_an_unknown_price_gives_calls_and_no_cost(play, quizzed):
    quizzed.cost_per_call = None
    run = play(quiz(count=30), estimate=True)
    assert (run.estimate.cost, run.estimate.forecasts[0].calls, "price=" in str(run)) == (None, 22, True)


def test_stored_answers_that_a_new_judge_must_read_are_not_counted_again(play, provider):
    verdict = tagged(reason="It is.", passes=True)
    provider.respond = lambda messages: verdict if "`reason`" in messages[0]["content"] else right_answers(messages)
    play(quiz(count=30), limit=20)
    judged = quiz(count=30, metric=Judge("The answer is right."), judge="judge")
    estimate = play(judged, estimate=True).estimate
    real = play(judged)
    assert {each.phase: each.calls for each in estimate.forecasts} == {"eval": 20, "judging stored answers": 12}
    assert estimate.to_pay == pytest.approx(real.usage.cost)
    assert estimate.cost == pytest.approx(sum(case.cost + case.metric_cost for case in real.cases))
