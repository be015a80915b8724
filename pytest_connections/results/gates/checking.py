"""Decides an arm's gates from its cases."""

from collections.abc import Sequence

from pytest_connections.results.gates.fitting import is_on_corrected_rate, misfit
from pytest_connections.results.gates.gate import Gate
from pytest_connections.results.judging.accuracy import accuracy
from pytest_connections.results.measure import Estimate, estimate, measure_named
from pytest_connections.results.run import Arm, Case, Check, CheckKind, EvalVerdict
from pytest_connections.results.stats.inference import inference_for
from pytest_connections.results.stats.measures import Mean, Measure, Unit, by_example, percentile_of, unscored_misses
from pytest_connections.results.wording import counted, estimated, rate_with_interval


def judge_gates(arm: Arm, cases: Sequence[Case]) -> list[Check]:
    """A check for each of the arm's gates. Cases that errored are left out, which the caller must allow for."""
    checks = []
    for gate in map(Gate.parse, arm.gates):
        verdict, summary = _judge(gate, arm, [case for case in cases if case.error is None])
        checks.append(
            Check(kind=CheckKind.GATE, name=str(gate), task=arm.task, model=arm.model, verdict=verdict, summary=summary)
        )
    return checks


def _judge(gate: Gate, arm: Arm, scored: list[Case]) -> tuple[EvalVerdict, str]:
    cases = [case for case in scored if gate.covers(case)]
    if problem := misfit(gate, arm):
        return EvalVerdict.FAILED, problem
    if is_on_corrected_rate(gate, arm):
        return _judge_corrected(gate, arm, cases)
    measure = measure_named(arm, gate.score)
    assert measure  # or it would be a misfit
    # A gate fails if some cases lack its number. They are often the very ones that it is for, such as an agent that
    # never finished. A miss that the metric did not score counts as lacking under a gate such as score>=-1, because the
    # 0 that it was given would meet the gate.
    is_met_by_a_miss = gate.score == "score" and gate.bound < 0
    unknown = unscored_misses(scored) if is_met_by_a_miss else measure.lacking(scored)
    if lacking := [case for case in unknown if gate.covers(case)]:
        return EvalVerdict.FAILED, f"unknown for {counted(len(lacking), 'case')}. {measure.remedy}".rstrip(". ")

    usable = measure.usable(cases)
    if gate.percentile is None:
        found = estimate(arm, usable, measure)
        verdict = inference_for(arm).verdict(gate.holds_at, measure, usable, len(arm.gates))
    else:
        found = _percentile(measure, usable, gate.percentile)
        verdict = EvalVerdict.PASSED if found and gate.holds_at(found.mean) else EvalVerdict.FAILED
    if found is None:
        return verdict, "no case has that score"

    examples = len(by_example(cases))
    share = f"{found.examples:,} of " if found.examples < examples else ""
    summary = f"{estimated(found)} on {share}{counted(examples, 'example')}"
    if verdict is EvalVerdict.FAILED and found.unit is Unit.RATE and 1 < gate.bound <= 100:
        summary += f". No score is above 1: did you mean {gate}%?"
    return verdict, summary


def _judge_corrected(gate: Gate, arm: Arm, cases: list[Case]) -> tuple[EvalVerdict, str]:
    found = accuracy(arm, cases)
    if (corrected := found.corrected) is None:
        return EvalVerdict.INCOMPLETE, found.obstacle
    rate = rate_with_interval(corrected.rate, corrected.low, corrected.high)
    verdict = EvalVerdict.PASSED if gate.holds_at(corrected.rate) else EvalVerdict.FAILED
    return verdict, f"{rate} from {counted(corrected.reviews, 'review')}"


def _percentile(measure: Measure, cases: list[Case], percentile: float) -> Estimate | None:
    """A percentile of the cases themselves: an example's repeats are not averaged first."""
    if not cases or not isinstance(measure, Mean):
        return None
    return Estimate(percentile_of(measure.numbers(cases), percentile), len(by_example(cases)), None, measure.unit)
