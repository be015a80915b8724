"""Thresholds such as `success[year=2025]>=40%` or `p95(seconds)<=2`: reading, fitting to a run, and judging."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_connections._util.errors import UsageError
from pytest_connections.results.measure import Slice, Unit, by_slice, estimate, example_means, units, unknown
from pytest_connections.results.run import AnyCase, Arm, ArmId, Case, Check, PlannedCase, Verdict, by_arm, judged_arms
from pytest_connections.results.stats import fixed, sequential
from pytest_connections.results.wording import counted, estimated, listed, read_number

EACH = "*"

_COMPARE = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_SYNTAX = re.compile(
    r"(?:p(?P<percentile>100|[1-9]\d?(?:\.\d+)?)\(\s*)?(?P<score>[\w.-]+)(?(percentile)\s*\))\s*(?:\[(?P<where>.+)\])?"
    r"\s*(?P<sign>[<>]=?)\s*(?P<number>-?\d*\.?\d+(?:e-?\d+)?)\s*(?P<percent>%?)"
)
_SCOPES = ("task", "model")


@dataclass(frozen=True)
class Gate:
    score: str
    sign: str
    threshold: str
    slices: tuple[Slice, ...] = ()
    task: str | None = None
    model: str | None = None
    percentile: float | None = None

    @classmethod
    def parse(cls, text: str) -> "Gate":
        match = _SYNTAX.fullmatch(text.strip())
        if not match or (match["where"] and "=" not in match["where"]):
            raise UsageError(
                f"Cannot read the gate {text!r}. Write it as 'success>=50%', 'success[year=2025]>=0.4', "
                "'mistakes<=2.5' or 'p95(seconds)<=2', in quotes, so that the shell leaves the > alone."
            )
        where = _conditions(match["where"]) if match["where"] else []
        return cls(
            score=match["score"],
            sign=match["sign"],
            threshold=match["number"] + match["percent"],
            slices=tuple(pair for pair in where if pair[0] not in _SCOPES),
            task=dict(where).get("task"),
            model=dict(where).get("model"),
            percentile=float(match["percentile"]) if match["percentile"] else None,
        )

    def __str__(self) -> str:
        score = self.score if self.percentile is None else f"p{self.percentile:g}({self.score})"
        scope = [(name, value) for name, value in (("task", self.task), ("model", self.model)) if value]
        return f"{score}{_written([*scope, *self.slices])}{self.sign}{self.threshold}"

    @property
    def bound(self) -> float:
        return read_number(self.threshold)

    def holds_at(self, value: float) -> bool:
        # Rounded, so that 7 of 10 meets 70% whatever the last bit of either says.
        return bool(_COMPARE[self.sign](round(value, 12), round(self.bound, 12)))

    def for_task(self, task: str) -> "Gate":
        return replace(self, task=task)

    def is_for(self, arm: Arm) -> bool:
        return self.task in (None, arm.task) and self.model in (None, arm.model)

    def covers(self, case: Case | PlannedCase) -> bool:
        return all(value in case.slices.get(name, ()) for name, value in self.slices)

    def can_settle_early(self, arm: Arm) -> bool:
        """Whether it is about the mean of a score from 0 to 1, which is what a sequential test needs."""
        is_mean_rate = units(arm).get(self.score) is Unit.RATE and self.percentile is None
        return is_mean_rate and self.score in arm.score_names and 0 <= self.bound <= 1


def _conditions(text: str) -> list[Slice]:
    """Split at each comma before `name=`, unless it is within a value's brackets or quotes."""
    pieces = re.split(r",(?=\s*[\w-]+\s*=)", text)
    conditions = []
    while pieces:
        whole = next((n for n in range(1, len(pieces) + 1) if _is_closed(",".join(pieces[:n]))), 1)
        name, _, value = ",".join(pieces[:whole]).partition("=")
        conditions.append((name.strip(), _unquoted(value.strip())))
        del pieces[:whole]
    return conditions


def _is_closed(condition: str) -> bool:
    value = condition.partition("=")[2].strip()
    if value.startswith(("'", '"')):
        return _unquoted(value) != value
    return value.count("[") <= value.count("]")


def _unquoted(value: str) -> str:
    return value[1:-1] if re.fullmatch(r"'.*'|\".*\"", value) else value


def _written(conditions: Sequence[Slice]) -> str:
    if not conditions:
        return ""
    plain = ",".join(f"{name}={value}" for name, value in conditions)
    if _conditions(plain) == list(conditions):
        return f"[{plain}]"
    return "[" + ",".join(f'{name}="{value}"' for name, value in conditions) + "]"


def attach(gates: Iterable[Gate], arms: Sequence[Arm], planned_cases: Iterable[AnyCase]) -> None:
    """Give each judged arm its gates, with `*` spelled out. It reads no score's value, so it can refuse before play."""
    all_cases = by_arm(arms, planned_cases)
    for gate in gates:
        cases = {arm.id: [c for c in all_cases[arm.id] if _can_have(c, arm, gate.score)] for arm in arms}
        for arm in _arms_for(gate, judged_arms(arms), cases):
            if problem := misfit(gate, arm):
                raise UsageError(problem)
            unscoped = replace(gate, task=None, model=None)
            spelled = _spelled_out(unscoped, cases[arm.id]) or [unscoped]
            arm.gates = list(dict.fromkeys([*arm.gates, *map(str, spelled)]))


def _can_have(case: Case | PlannedCase, arm: Arm, score: str) -> bool:
    if isinstance(case, PlannedCase):
        return score not in case.lacks
    return score in case.scores or score not in arm.score_names


def _arms_for(gate: Gate, arms: list[Arm], cases: Mapping[ArmId, Sequence[AnyCase]]) -> list[Arm]:
    in_scope = [arm for arm in arms if gate.is_for(arm)]
    if not in_scope:
        played = listed([f"{arm.task} on {arm.model}" for arm in arms]) or "no case"
        raise UsageError(f"The gate {gate} is for nothing in this run, which plays {played}.")
    scored = [arm for arm in in_scope if gate.score in units(arm) or gate.score == "success"]
    if not scored:
        names = sorted({name for arm in in_scope for name in units(arm)})
        hint = " For macro_f1, name the task's label." if "f1" in gate.score and "macro_f1" not in names else ""
        hint += " To gate another of the metric's numbers, name it in the task's scores or counts."
        raise UsageError(f"The gate {gate} names no score. Choose from {', '.join(names)}.{hint}")
    # A task that has the slice keeps the gate for all its models, so that none passes for want of cases.
    tasks = {arm.task for arm in scored if _matches_any(gate, cases[arm.id])}
    if gate.slices and not tasks:
        if (value := gate.slices[0][1]) in scored[0].scores:
            raise UsageError(f"{value} is a score, not a slice. Write the gate as {value}{gate.sign}{gate.threshold}.")
        known = sorted({f"{name}={value}" for arm in scored for name, value in by_slice(cases[arm.id])})
        raise UsageError(
            f"The gate {gate} matches no case with that score. The slices are: {listed(known, 30) or 'none'}."
        )
    return [arm for arm in scored if arm.task in tasks or not gate.slices]


def _matches_any(gate: Gate, cases: Sequence[AnyCase]) -> bool:
    return any(each.covers(case) for each in _spelled_out(gate, cases) for case in cases)


def _spelled_out(gate: Gate, cases: Sequence[AnyCase]) -> list[Gate]:
    for index, (name, value) in enumerate(gate.slices):
        if value == EACH:
            values = sorted({value for case in cases for value in case.slices.get(name, ()) if value != EACH})
            before, after = gate.slices[:index], gate.slices[index + 1 :]
            gates = [replace(gate, slices=(*before, (name, value), *after)) for value in values]
            return [each for gate in gates for each in _spelled_out(gate, cases) if any(map(each.covers, cases))]
    return [gate]


def misfit(gate: Gate, arm: Arm) -> str | None:
    """Why a gate makes no sense for an arm's scores, if it does not. Some reasons only show once cases are played."""
    if gate.score == "success" and arm.is_graded:
        return (
            f"The gate {gate} counts successes, but the metric of {arm.task} gives a graded score. Add the score that "
            f"is enough to the task, as in pass_mark=1.0, or gate the mean score: {replace(gate, score='score')}."
        )
    is_percentage = gate.threshold.endswith("%")
    if units(arm).get(gate.score) is not Unit.RATE:
        return (
            f"In the gate {gate}, {gate.score} is not a rate from 0 to 1. Leave out the %." if is_percentage else None
        )
    if gate.score == "score" and not is_percentage:  # it may yet turn out to be on any scale
        return None
    if gate.percentile is not None and gate.score != "score":
        return f"In the gate {gate}, {gate.score} is a rate. A percentile is of score, a count, cost or seconds."
    if not 0 <= gate.bound <= 1:
        hint = f" Did you mean {gate}%?" if 1 < gate.bound <= 100 and not is_percentage else ""
        if gate.score in arm.scores:
            hint += f' If it has another scale, declare it as counts={{"{gate.score}": "higher is better"}}.'
        return f"In the gate {gate}, {gate.score} is a rate from 0 to 1.{hint}"
    return None


def misfit_shown_by(case: Case, arm: Arm) -> str | None:
    """Why one of an arm's gates cannot be judged, if this case shows it. The run can then stop spending."""
    observed = arm.observed([case])
    return next(filter(None, (misfit(Gate.parse(gate), observed) for gate in arm.gates)), None)


def judge_gates(arm: Arm, cases: Sequence[Case]) -> list[Check]:
    checks = []
    for gate in map(Gate.parse, arm.gates):
        verdict, summary = _judged(gate, arm, list(filter(gate.covers, cases)))
        checks.append(Check(name=str(gate), task=arm.task, model=arm.model, verdict=verdict, summary=summary))
    return checks


def _judged(gate: Gate, arm: Arm, cases: list[Case]) -> tuple[Verdict, str]:
    if problem := misfit(gate, arm):
        return Verdict.FAILED, problem
    if missing := unknown(arm, cases, gate.score):
        advice = ". Give the model's price with --eval-price" if gate.score == "cost" else ""
        return Verdict.FAILED, f"unknown for {counted(missing, 'case')}{advice}"
    found = estimate(arm, cases, gate.score, gate.percentile)
    if arm.stopped_early:
        verdict = verdict_so_far(gate, arm, cases)
    else:
        verdict = Verdict.PASSED if found and gate.holds_at(found.mean) else Verdict.FAILED
    if found is None:
        return verdict, "no case has that score"
    played = len({case.key for case in cases if case.error is None})
    share = f"{found.examples:,} of " if found.examples < played else ""
    hint = ""
    if verdict is Verdict.FAILED and found.unit is Unit.RATE and 1 < gate.bound <= 100:
        hint = f". No score is above 1: did you mean {gate}%?"
    return verdict, f"{estimated(found)} on {share}{counted(played, 'example')}{hint}"


def verdict_so_far(gate: Gate, arm: Arm, cases: Iterable[Case]) -> Verdict:
    """By an interval that holds at any time, for all of the arm's gates at once."""
    rates = example_means(filter(gate.covers, cases), gate.score)
    if not rates or not gate.can_settle_early(arm):
        return Verdict.INCOMPLETE
    holds = [gate.holds_at(edge) for edge in sequential.interval(rates, fixed.ALPHA / len(arm.gates))]
    return Verdict.PASSED if all(holds) else Verdict.INCOMPLETE if any(holds) else Verdict.FAILED
