"""Judges a run: applies its gates and baselines, and gives it a verdict."""

from collections.abc import Sequence

from pytest_connections.results.case_facts import gaps_in
from pytest_connections.results.comparison.baseline import Baseline
from pytest_connections.results.comparison.baseline_gate import BaselineGate
from pytest_connections.results.comparison.compare import Pairing, compare
from pytest_connections.results.gates import judge_gates
from pytest_connections.results.gates.required import required_checks
from pytest_connections.results.judging.accuracy import accuracy
from pytest_connections.results.run import Against, Check, CheckKind, Comparison, EvalVerdict, Program, Run
from pytest_connections.results.wording import counted, listed


def judge(
    run: Run,
    baselines: Sequence[Baseline] = (),
    margin: float = 0.0,
    *,
    updating: bool = False,
    accept_drop: bool = False,
) -> Run:
    """The run with its checks, comparisons and verdict.

    Args:
        run: The run as it was played, or one that was judged before.
        baselines: The runs to compare it with. If there are none, the comparisons that it already has stand.
        margin: The size of a significant drop that still passes.
        updating: Whether the run is to be saved over the baselines.
        accept_drop: Whether it may be saved although it is significantly worse.
    """
    cases = run.cases_by_arm()
    gaps = {arm.id: gaps_in(arm, cases[arm.id]) for arm in run.arms}
    all_gaps = [gap for found in gaps.values() for gap in found]
    if any(arm.is_rerun for arm in run.arms):
        return _judge_rerun(run, all_gaps, is_gated=bool(baselines) or any(arm.gates for arm in run.arms))
    checks = [
        _undecided(check) if gaps[arm.id] else check for arm in run.arms for check in judge_gates(arm, cases[arm.id])
    ]
    checks += required_checks(run)
    comparisons = [each for each in run.comparisons if each.against is Against.ACCEPTED_PROGRAM]
    notes = run.notes
    if baselines:
        gate = BaselineGate(run, baselines, margin, updating=updating, accept_drop=accept_drop)
        comparisons += gate.comparisons
        checks += gate.checks
        notes = list(dict.fromkeys([*notes, *gate.notes]))
    else:
        comparisons += [each for each in run.comparisons if each.against is Against.BASELINE_RUN]
        checks += [check for check in run.checks if check.kind is CheckKind.BASELINE]
    checks += run.snapshots
    verdict, reason = _verdict(run, checks, all_gaps)
    corrected = [found for arm in run.arms if (found := accuracy(arm, cases[arm.id]).corrected)]
    update = {"checks": checks, "comparisons": comparisons + lifts(run), "corrected": corrected, "notes": notes}
    return run.model_copy(update=update | {"verdict": verdict, "reason": reason})


def _judge_rerun(run: Run, gaps: list[str], *, is_gated: bool) -> Run:
    """Cases that were picked by how they did last time are no fair sample, so nothing is judged or compared on them.

    A run that has gates is then incomplete: it must not pass without them.
    """
    unjudged = ["A rerun judges no gate. Run all the cases for a verdict."] if is_gated else []
    checks = [*required_checks(run), *run.snapshots]
    verdict, reason = _verdict(run, checks, gaps or unjudged)
    return run.model_copy(update={"checks": checks, "comparisons": [], "verdict": verdict, "reason": reason})


def lifts(run: Run) -> list[Comparison]:
    """What optimizing gained: each compiled program against the uncompiled one on its model, if the run has both."""
    cases = run.cases_by_arm()
    return compare(
        [
            Pairing(arm, cases[arm.id], cases[source], Against.BASELINE_PROGRAM)
            for arm in run.arms
            if arm.program is Program.COMPILED and (source := arm.id._replace(program=Program.BASELINE)) in cases
        ]
    )


def _undecided(check: Check) -> Check:
    return check.model_copy(update={"verdict": EvalVerdict.INCOMPLETE, "summary": f"so far, {check.summary}"})


def _verdict(run: Run, checks: list[Check], gaps: list[str]) -> tuple[EvalVerdict, str | None]:
    """The verdict and its reason. That a run is incomplete comes before any check, which saw only a part of it."""
    if run.unmeasured:
        return EvalVerdict.FAILED, " ".join(run.unmeasured)
    if run.stopped:
        return EvalVerdict.INCOMPLETE, run.stopped
    if run.failures:
        return EvalVerdict.FAILED, f"{counted(len(run.failures), 'failure')}: {listed(run.failures, 3)}"
    if gaps:
        return EvalVerdict.INCOMPLETE, _first_and_count(gaps)
    for verdict, lead in ((EvalVerdict.FAILED, ""), (EvalVerdict.INCOMPLETE, "undecided: ")):
        if reasons := [f"{run.name_of(check)}: {check.headline}" for check in checks if check.verdict is verdict]:
            return verdict, lead + _first_and_count(reasons)
    if not run.cases:
        return EvalVerdict.FAILED, "no case was played"
    return EvalVerdict.PASSED, None


def _first_and_count(reasons: list[str]) -> str:
    return reasons[0] + (f"; and {len(reasons) - 1} more" if len(reasons) > 1 else "")
