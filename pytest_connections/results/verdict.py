"""From a run's cases to its checks and its verdict."""

from pytest_connections.results.baseline import pair_with
from pytest_connections.results.compare import Pairing, compare
from pytest_connections.results.gaps import gaps_in
from pytest_connections.results.gates import judge_gates
from pytest_connections.results.run import Against, Check, Comparison, Program, Run, Verdict
from pytest_connections.results.wording import changed, counted, listed, percent


def judge(run: Run, baseline: Run | None = None, margin: float = 0.0) -> Run:
    """The run with its checks, comparisons and verdict. With no baseline, an earlier comparison stands."""
    cases = run.cases_by_arm()
    gaps = {arm.id: gaps_in(arm, cases[arm.id]) for arm in run.arms}
    whole = not any(gaps.values())
    comparisons = [each for each in run.comparisons if each.against is not Against.BASELINE_PROGRAM]
    if baseline is not None:
        comparisons = [each for each in comparisons if each.against is not Against.BASELINE_RUN]
        comparisons += compare(pair_with(baseline, run), margin) if whole else []
    checks = [
        _undecided(check) if gaps[arm.id] else check for arm in run.arms for check in judge_gates(arm, cases[arm.id])
    ]
    checks += [_regression_check(each) for each in comparisons if each.against is Against.BASELINE_RUN]
    checks += run.snapshots
    verdict, reason = _verdict(run, checks, [gap for found in gaps.values() for gap in found])
    update = {"checks": checks, "comparisons": comparisons + lifts(run), "verdict": verdict, "reason": reason}
    return run.model_copy(update=update)


def lifts(run: Run) -> list[Comparison]:
    """Each compiled program against the baseline program of its model, where the run has both."""
    cases = run.cases_by_arm()
    return compare(
        [
            Pairing(arm, cases[arm.id], cases[source], Against.BASELINE_PROGRAM)
            for arm in run.arms
            if arm.program is Program.COMPILED and (source := arm.id._replace(program=Program.BASELINE)) in cases
        ]
    )


def describe_drops(comparison: Comparison) -> str:
    drops = [
        f"{change.label} fell from {percent(change.before)} to {percent(change.after)}"
        for change in comparison.regressions
    ]
    return listed(drops, 3)


def _undecided(check: Check) -> Check:
    return check.model_copy(update={"verdict": Verdict.INCOMPLETE, "summary": f"so far, {check.summary}"})


def _regression_check(comparison: Comparison) -> Check:
    overall = comparison.changes[0]
    return Check(
        name="no drop from the baseline",
        task=comparison.task,
        model=comparison.model,
        verdict=Verdict.FAILED if comparison.regressions else Verdict.PASSED,
        summary=describe_drops(comparison) or f"{changed(overall)} points on {counted(overall.examples, 'example')}",
    )


def _verdict(run: Run, checks: list[Check], gaps: list[str]) -> tuple[Verdict, str | None]:
    failed = [f"{c.name} on {c.model}: {c.summary}" for c in checks if c.verdict is Verdict.FAILED]
    undecided = [f"{c.name} on {c.model} is undecided" for c in checks if c.verdict is Verdict.INCOMPLETE]
    if run.stopped:
        return Verdict.INCOMPLETE, run.stopped
    if run.failures:
        return Verdict.FAILED, f"{counted(len(run.failures), 'test')} failed: {listed(run.failures, 3)}"
    if gaps:
        return Verdict.INCOMPLETE, "; ".join(gaps)
    if failed:
        return Verdict.FAILED, "; ".join(failed)
    if undecided:
        return Verdict.INCOMPLETE, "; ".join(undecided)
    if not run.cases:
        return Verdict.FAILED, "no case was played"
    return Verdict.PASSED, None
