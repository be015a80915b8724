"""Gives each arm its gates, and refuses a gate that could not work, before any spending where that can be known."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pytest_connections._util.errors import UsageError
from pytest_connections.results.gates.gate import Gate
from pytest_connections.results.gates.required import NEEDS_A_PASS_MARK
from pytest_connections.results.judging.schema import CORRECTED
from pytest_connections.results.measure import by_slice, measure_named, measures
from pytest_connections.results.run import AnyCase, Arm, ArmId, Case, PlannedCase, by_arm, judged_arms
from pytest_connections.results.stats.measures import Mean, Reliability, Unit
from pytest_connections.results.wording import counted, listed

EACH = "*"  # as in success[year=*], which stands for one gate for each year
_MOST_SLICES_NAMED = 30


def attach(gates: Iterable[Gate], arms: Sequence[Arm], cases: Iterable[AnyCase]) -> list[Arm]:
    """Return the arms with their gates added. A gate such as `success[year=*]>=50%` becomes one for each year.

    Where a model plays both a compiled and an uncompiled program, only the compiled one gets gates.

    Args:
        gates: The gates that were asked for.
        arms: Every arm of the run.
        cases: Its cases, planned or played. No score's value is read, so a gate can be refused before play.

    Raises:
        UsageError: A gate applies to nothing, or makes no sense for what it measures.
    """
    cases_of = by_arm(arms, cases)
    texts = {arm.id: list(arm.gates) for arm in arms}
    for gate in gates:
        eligible = {arm.id: [case for case in cases_of[arm.id] if _can_have(case, arm, gate.score)] for arm in arms}
        for arm in _arms_for(gate, judged_arms(arms), eligible):
            if problem := misfit(gate, arm) or _too_few_repeats(gate, arm, cases_of[arm.id]):
                raise UsageError(problem)
            unscoped = replace(gate, task=None, model=None)
            texts[arm.id] += map(str, _spelled_out(unscoped, eligible[arm.id]) or [unscoped])
    return [arm.model_copy(update={"gates": list(dict.fromkeys(texts[arm.id]))}) for arm in arms]


def misfit(gate: Gate, arm: Arm) -> str | None:
    """Why a gate makes no sense for an arm's scores, if it does not. Some reasons only show once cases are played."""
    if is_on_corrected_rate(gate, arm):
        is_plain = gate.percentile is None and not gate.slices and 0 <= gate.bound <= 1
        return None if is_plain else f"The gate {gate} must be on the whole rate, as in '{CORRECTED}>=80%'."
    measure = measure_named(arm, gate.score)
    if measure is None:
        return f"The gate {gate} names no score of {arm.task}."
    if arm.is_graded and (gate.score == "success" or isinstance(measure, Reliability)):
        on_mean = "score>=N, on its own scale" if "score" in arm.own_scale else replace(gate, score="score")
        return (
            f"The gate {gate} counts successes, but the metric of {arm.task} gives a graded score. Add the score that "
            f"is enough to the task, as in pass_mark=1.0, or gate the mean score: {on_mean}."
        )
    has_percentiles = isinstance(measure, Mean) and (measure.unit is not Unit.RATE or gate.score == "score")
    if gate.percentile is not None and not has_percentiles:
        return f"In the gate {gate}, {gate.score} is a rate. A percentile is of score, a count, cost or seconds."
    if measure.unit is not Unit.RATE and gate.is_percentage:
        return f"In the gate {gate}, {gate.score} is not a rate from 0 to 1. Leave out the %."
    may_have_own_scale = gate.score == "score" and not gate.is_percentage
    if measure.unit is Unit.RATE and not 0 <= gate.bound <= 1 and not may_have_own_scale:
        hint = f" Did you mean {gate}%?" if 1 < gate.bound <= 100 and not gate.is_percentage else ""
        if gate.score in arm.scores:
            hint += f' If it has another scale, declare it as counts={{"{gate.score}": "higher is better"}}.'
        return f"In the gate {gate}, {gate.score} is a rate from 0 to 1.{hint}"
    return None


def is_on_corrected_rate(gate: Gate, arm: Arm) -> bool:
    """Whether a gate is on the rate that people's reviews give, and not on a score of the task's own by that name."""
    return gate.score == CORRECTED and arm.reviews is not None and CORRECTED not in arm.score_names


def misfit_shown_by(case: Case, arm: Arm) -> str | None:
    """Why an arm's gates or required examples cannot be judged, if this case shows it. The run can then stop."""
    if arm.required and case.is_graded:
        return f"The required examples of {arm.task} must succeed, but {NEEDS_A_PASS_MARK}."
    observed = arm.observed([case])
    if observed is arm:
        return None
    return next(filter(None, (misfit(Gate.parse(gate), observed) for gate in arm.gates)), None)


def _too_few_repeats(gate: Gate, arm: Arm, cases: Sequence[AnyCase]) -> str | None:
    measure = measure_named(arm, gate.score)
    repeats = max(Counter(case.key for case in cases).values(), default=0)
    if isinstance(measure, Reliability) and repeats < measure.tries:
        return (
            f"The gate {gate} needs {counted(measure.tries, 'repeat')} of each example, and this run has {repeats}. "
            f"Add --eval-repeats={measure.tries}."
        )
    return None


def _can_have(case: Case | PlannedCase, arm: Arm, score: str) -> bool:
    """False for an example to which a score does not apply, as a colour does not to a puzzle without colours."""
    if isinstance(case, PlannedCase):
        return score not in case.lacks
    return score in case.scores or score not in arm.scores or score in arm.ratios


def _arms_for(gate: Gate, arms: list[Arm], cases: Mapping[ArmId, Sequence[AnyCase]]) -> list[Arm]:
    """The arms that a gate applies to. Raises UsageError if there is none."""
    in_scope = [arm for arm in arms if gate.is_for(arm)]
    if not in_scope:
        played = listed([f"{arm.task} on {arm.model}" for arm in arms]) or "no case"
        raise UsageError(f"The gate {gate} is for nothing in this run, which plays {played}.")
    scored = [arm for arm in in_scope if measure_named(arm, gate.score) or is_on_corrected_rate(gate, arm)]
    if not scored:
        names = sorted({name for arm in in_scope for name in measures(arm)})
        hint = "To gate another of the metric's numbers, name it in the task's scores or counts."
        if gate.score in ("macro_f1", "micro_f1"):
            hint = f"For {gate.score}, name the task's label."
        elif gate.score == CORRECTED:
            hint = 'For the corrected rate, add reviews="reviews.csv" to the task.'
        raise UsageError(f"The gate {gate} names no score. Choose from {', '.join(names)}. {hint}")
    if not gate.slices:
        return scored
    # A task that has the slice keeps the gate for all its models, so that none passes for want of cases.
    if tasks := {arm.task for arm in scored if _matches_any(gate, cases[arm.id])}:
        return [arm for arm in scored if arm.task in tasks]
    if (value := gate.slices[0][1]) in scored[0].scores:
        raise UsageError(f"{value} is a score, not a slice. Write the gate as {value}{gate.sign}{gate.threshold}.")
    known = sorted({f"{name}={value}" for arm in scored for name, value in by_slice(cases[arm.id])})
    slices = listed(known, _MOST_SLICES_NAMED) or "none"
    raise UsageError(f"The gate {gate} matches no case with that score. The slices are: {slices}.")


def _matches_any(gate: Gate, cases: Sequence[AnyCase]) -> bool:
    return any(each.covers(case) for each in _spelled_out(gate, cases) for case in cases)


def _spelled_out(gate: Gate, cases: Sequence[AnyCase]) -> list[Gate]:
    """One gate for each value that a `*` stands for among the cases, or the gate itself if it has no `*`."""
    for index, (name, value) in enumerate(gate.slices):
        if value == EACH:
            values = sorted({value for case in cases for value in case.slices.get(name, ()) if value != EACH})
            before, after = gate.slices[:index], gate.slices[index + 1 :]
            gates = [replace(gate, slices=(*before, (name, value), *after)) for value in values]
            return [each for gate in gates for each in _spelled_out(gate, cases) if any(map(each.covers, cases))]
    return [gate]
