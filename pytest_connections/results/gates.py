"""Thresholds such as `success[year=2025]>=40%`: reading them, fitting them to a run, and judging them."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_connections.errors import UsageError
from pytest_connections.results import stats
from pytest_connections.results.measure import Slice, by_slice, estimate, example_means
from pytest_connections.results.run import Arm, ArmId, Case, Check, Run, Verdict, judged_arms
from pytest_connections.results.wording import counted, estimated, listed, read_number

EACH = "*"

_COMPARE = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_SYNTAX = re.compile(
    r"(?P<score>[\w-]+)\s*(?:\[(?P<where>.+)\])?\s*(?P<sign>[<>]=?)\s*(?P<number>-?\d*\.?\d+)\s*(?P<percent>%?)"
)


@dataclass(frozen=True)
class Gate:
    score: str
    sign: str
    threshold: str
    slices: tuple[Slice, ...] = ()
    task: str | None = None
    model: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Gate":
        match = _SYNTAX.fullmatch(text.strip())
        conditions = re.split(r",(?=\s*[\w-]+\s*=)", match["where"]) if match and match["where"] else []
        if not match or not all("=" in condition for condition in conditions):
            raise UsageError(
                f"Cannot read the gate {text!r}. Write it as 'success>=50%', 'success[year=2025]>=0.4' "
                "or 'mistakes<=2.5', in quotes, so that the shell leaves the > alone."
            )
        where = [(name.strip(), _unquoted(value.strip())) for name, _, value in (c.partition("=") for c in conditions)]
        slices = tuple(pair for pair in where if pair[0] not in ("task", "model"))
        threshold = match["number"] + match["percent"]
        return cls(match["score"], match["sign"], threshold, slices, *map(dict(where).get, ("task", "model")))

    def __str__(self) -> str:
        scope = [(name, value) for name, value in (("task", self.task), ("model", self.model)) if value]
        where = ",".join(f"{name}={value}" for name, value in (*scope, *self.slices))
        return f"{self.score}{f'[{where}]' if where else ''}{self.sign}{self.threshold}"

    @property
    def bound(self) -> float:
        return read_number(self.threshold)

    def holds_at(self, value: float) -> bool:
        # Rounded, so that 7 of 10 meets 70% whatever the last bit of either says.
        return bool(_COMPARE[self.sign](round(value, 9), round(self.bound, 9)))

    def for_task(self, task: str) -> "Gate":
        return replace(self, task=task)

    def is_for(self, arm: Arm) -> bool:
        return self.task in (None, arm.task) and self.model in (None, arm.model)

    def covers(self, case: Case) -> bool:
        return all(value in case.slices.get(name, ()) for name, value in self.slices)


def _unquoted(value: str) -> str:
    return value[1:-1] if re.fullmatch(r"'.*'|\".*\"", value) else value


def attach(gates: Iterable[Gate], run: Run) -> None:
    """Give each judged arm its gates, with `*` spelled out. It reads no score's value, so it can refuse before play."""
    by_arm = run.cases_by_arm()
    for gate in gates:
        cases = {arm: [case for case in its if gate.score in case.scores] for arm, its in by_arm.items()}
        for arm in _arms_for(gate, judged_arms(run.arms), cases):
            _check_threshold(gate, arm)
            unscoped = replace(gate, task=None, model=None)
            spelled = _spelled_out(unscoped, cases[arm.id]) or [unscoped]
            arm.gates = list(dict.fromkeys([*arm.gates, *map(str, spelled)]))


def _arms_for(gate: Gate, arms: list[Arm], cases: Mapping[ArmId, list[Case]]) -> list[Arm]:
    in_scope = [arm for arm in arms if gate.is_for(arm)]
    if not in_scope:
        played = listed([f"{arm.task} on {arm.model}" for arm in arms]) or "no case"
        raise UsageError(f"The gate {gate} is for nothing in this run, which plays {played}.")
    scored = [arm for arm in in_scope if gate.score in arm.score_names]
    if not scored:
        names = sorted({name for arm in in_scope for name in arm.score_names})
        raise UsageError(f"The gate {gate} names no score. Choose from {', '.join(names)}.")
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


def _matches_any(gate: Gate, cases: list[Case]) -> bool:
    return any(each.covers(case) for each in _spelled_out(gate, cases) for case in cases)


def _spelled_out(gate: Gate, cases: list[Case]) -> list[Gate]:
    for index, (name, value) in enumerate(gate.slices):
        if value == EACH:
            values = sorted({value for case in cases for value in case.slices.get(name, ()) if value != EACH})
            before, after = gate.slices[:index], gate.slices[index + 1 :]
            gates = [replace(gate, slices=(*before, (name, value), *after)) for value in values]
            return [each for gate in gates for each in _spelled_out(gate, cases) if any(map(each.covers, cases))]
    return [gate]


def _check_threshold(gate: Gate, arm: Arm) -> None:
    if gate.score in arm.counts:
        if gate.threshold.endswith("%"):
            raise UsageError(f"In the gate {gate}, {gate.score} is a mean count, not a rate. Leave out the %.")
    elif not 0 <= gate.bound <= 1:
        hint = f" Did you mean {gate}%?" if 1 < gate.bound <= 100 and "%" not in gate.threshold else ""
        raise UsageError(f"In the gate {gate}, {gate.score} is a rate from 0 to 1.{hint}")


def judge_gates(arm: Arm, cases: Sequence[Case]) -> list[Check]:
    """By the mean, or after an early stop by an interval that holds at any time, for all the gates at once."""
    checks = []
    for gate in map(Gate.parse, arm.gates):
        covered = list(filter(gate.covers, cases))
        found = estimate(arm, covered, gate.score)
        if arm.stopped_early:
            verdict = _settled_verdict(gate, arm, covered)
        else:
            verdict = Verdict.PASSED if found and gate.holds_at(found.mean) else Verdict.FAILED
        summary = f"{estimated(found)} on {counted(found.examples, 'example')}" if found else "no cases"
        checks.append(Check(name=str(gate), task=arm.task, model=arm.model, verdict=verdict, summary=summary))
    return checks


def _settled_verdict(gate: Gate, arm: Arm, cases: Iterable[Case]) -> Verdict:
    rates = example_means(filter(gate.covers, cases), gate.score)
    if not rates or gate.score in arm.counts:
        return Verdict.INCOMPLETE
    holds = [gate.holds_at(edge) for edge in stats.anytime_interval(rates, stats.ALPHA / len(arm.gates))]
    return Verdict.PASSED if all(holds) else Verdict.INCOMPLETE if any(holds) else Verdict.FAILED


def is_settled(arm: Arm, cases: Sequence[Case]) -> bool:
    """Whether more cases are needless: one gate has failed for good, or all have passed."""
    verdicts = {_settled_verdict(Gate.parse(gate), arm, cases) for gate in arm.gates}
    return Verdict.FAILED in verdicts or verdicts == {Verdict.PASSED}
