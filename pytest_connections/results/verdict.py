"""From a run's cases to its checks and its verdict."""

from collections.abc import Sequence

from pytest_connections.results.comparison import drift
from pytest_connections.results.comparison.baseline import Baseline, Match, how_to_save, matches, obstacle_to_update
from pytest_connections.results.comparison.compare import Pairing, compare, compare_one
from pytest_connections.results.gaps import gaps_in
from pytest_connections.results.gates import judge_gates
from pytest_connections.results.run import (
    BASELINE_CHECK,
    Against,
    Arm,
    Case,
    Check,
    Comparison,
    Program,
    Run,
    Verdict,
    judged_arms,
)
from pytest_connections.results.stats import fixed
from pytest_connections.results.wording import changed, counted, listed, moved


def judge(run: Run, baselines: Sequence[Baseline] = (), margin: float = 0.0, *, updating: bool = False) -> Run:
    """The run with its checks, comparisons and verdict. With no baseline, an earlier comparison stands.

    With `updating`, the run is to replace its baselines, so a drop is shown and accepted.
    """
    cases = run.cases_by_arm()
    gaps = {arm.id: gaps_in(arm, cases[arm.id]) for arm in run.arms}
    checks = [
        _undecided(check) if gaps[arm.id] else check for arm in run.arms for check in judge_gates(arm, cases[arm.id])
    ]
    comparisons = [each for each in run.comparisons if each.against is Against.ACCEPTED_PROGRAM]
    notes = run.notes
    if baselines:
        found, baseline_checks, new = _against_baselines(run, baselines, margin, updating)
        comparisons += found
        checks += baseline_checks
        notes = list(dict.fromkeys([*notes, *new]))
    else:
        comparisons += [each for each in run.comparisons if each.against is Against.BASELINE_RUN]
        checks += [check for check in run.checks if check.name == BASELINE_CHECK]
    checks += run.snapshots
    verdict, reason = _verdict(run, checks, [gap for found in gaps.values() for gap in found])
    update = {"checks": checks, "comparisons": comparisons + lifts(run), "notes": notes}
    return run.model_copy(update=update | {"verdict": verdict, "reason": reason})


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
    return listed([moved(change) for change in comparison.regressions], 3)


def _against_baselines(
    run: Run, baselines: Sequence[Baseline], margin: float, updating: bool
) -> tuple[list[Comparison], list[Check], list[str]]:
    """The comparisons, their checks, and notes on what was not compared."""
    cases, found = run.cases_by_arm(), matches(baselines, run.arms)
    comparisons, checks, notes = [], [], []
    if new := [arm for arm in judged_arms(run.arms) if not any(match.arm is arm for match in found)]:
        files = " or ".join(str(baseline.path) for baseline in baselines)
        notes.append(f"Not in {files}, so new and not compared: {listed([run.name_of(arm) for arm in new])}.")
    for arm in judged_arms(run.arms):
        played = cases[arm.id]
        if gaps_in(arm, played):
            checks.append(_check(arm, Verdict.INCOMPLETE, "not compared with the baseline: not every case was played"))
            continue
        obstacle = updating and _obstacle(run, baselines, arm, played)
        stays = bool(obstacle and run.compiles)  # a compile plays only the held-out examples
        if stays:
            notes.append(f"The baseline is left as it is: {obstacle}.")
        elif obstacle:
            checks.append(_check(arm, Verdict.INCOMPLETE, f"the baseline cannot be updated: {obstacle}"))
        if not (found or updating):
            summary = f"nothing was compared: the baseline has no part of this run. {how_to_save(baselines[0].path)}"
            checks.append(_check(arm, Verdict.FAILED, summary))
        for match in (match for match in found if match.arm is arm):
            problem = match.problem(played)
            comparison = None if problem else _compared(match, run, played, fixed.ALPHA / len(found), margin)
            if comparison:
                comparisons.append(comparison)
                checks.append(_regression_check(arm, comparison, updating and not stays))
            elif updating and not stays:
                notes.append(f"The old baseline {problem or 'shares no case with this run'}.")
            else:
                checks.append(_check(arm, Verdict.FAILED, f"the baseline {problem or 'shares no case with this run'}"))
    return comparisons, checks, notes


def _obstacle(run: Run, baselines: Sequence[Baseline], arm: Arm, cases: list[Case]) -> str | None:
    if run.shard:
        return "this is one shard. Merge them with pytest-connections report --save-baseline"
    if not cases:
        return f"no case of {arm.task} on {arm.model} was played"
    return obstacle_to_update(baselines, arm, cases)


def _compared(match: Match, run: Run, cases: list[Case], alpha: float, margin: float) -> Comparison | None:
    comparison = compare_one(match.pairing(cases), alpha, margin)
    if comparison:
        old, arm = match.earlier, match.arm
        comparison.earlier_name = str(match.baseline.path)
        comparison.differences = drift.differences(old, match.baseline.run.source_of(old), arm, run.source_of(arm))
        comparison.unrecorded = drift.unrecorded(old, arm)
        comparison.relabelled = len(drift.relabelled(match.before, cases))
        comparison.unpaired = len({case.key for case in cases} - {case.key for case in match.before})
    return comparison


def _regression_check(arm: Arm, comparison: Comparison, updating: bool) -> Check:
    if comparison.regressions and updating:
        return _check(arm, Verdict.PASSED, f"{describe_drops(comparison)}, which --snapshot-update accepts")
    overall = comparison.changes[0]
    if comparison.regressions:
        sample = f" on the first {counted(overall.examples, 'example')}" if arm.stopped_early else ""
        return _check(arm, Verdict.FAILED, describe_drops(comparison) + sample)
    unit = "" if overall.is_count else " points"
    summary = f"{overall.score} changed by {changed(overall)}{unit} on {counted(overall.examples, 'example')}"
    return _check(arm, Verdict.INCOMPLETE if comparison.undecided else Verdict.PASSED, summary)


def _check(arm: Arm, verdict: Verdict, summary: str) -> Check:
    return Check(name=BASELINE_CHECK, task=arm.task, model=arm.model, verdict=verdict, summary=summary)


def _undecided(check: Check) -> Check:
    return check.model_copy(update={"verdict": Verdict.INCOMPLETE, "summary": f"so far, {check.summary}"})


def _verdict(run: Run, checks: list[Check], gaps: list[str]) -> tuple[Verdict, str | None]:
    if run.unmeasured:
        return Verdict.FAILED, " ".join(run.unmeasured)
    if run.stopped:
        return Verdict.INCOMPLETE, run.stopped
    if run.failures:
        return Verdict.FAILED, f"{counted(len(run.failures), 'failure')}: {listed(run.failures, 3)}"
    if gaps:
        return Verdict.INCOMPLETE, _first_and_count(gaps)
    for verdict, lead in ((Verdict.FAILED, ""), (Verdict.INCOMPLETE, "undecided: ")):
        if reasons := [f"{run.name_of(check)}: {check.headline}" for check in checks if check.verdict is verdict]:
            return verdict, lead + _first_and_count(reasons)
    if not run.cases:
        return Verdict.FAILED, "no case was played"
    return Verdict.PASSED, None


def _first_and_count(reasons: list[str]) -> str:
    return reasons[0] + (f"; and {len(reasons) - 1} more" if len(reasons) > 1 else "")
