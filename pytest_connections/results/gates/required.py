"""Judges the examples that a task requires to succeed.

They are chosen on purpose and always played, so they are no random sample. Rates, gates and baselines leave them out.
"""

from collections.abc import Sequence

from pytest_connections.results.run import Arm, Case, Check, CheckKind, EvalVerdict, Run, judged_arms
from pytest_connections.results.wording import counted, listed

NEEDS_A_PASS_MARK = "the metric gives only a score, so give the task a pass_mark that says what is enough"


def required_checks(run: Run) -> list[Check]:
    """A check for each judged arm that has required examples."""
    return [required_check(arm, run.cases) for arm in judged_arms(run.arms) if arm.required]


def required_check(arm: Arm, cases: Sequence[Case]) -> Check:
    """Whether each of an arm's required cases succeeded, given all the cases of its run."""
    verdict, summary = _outcome(arm, [case for case in cases if case.required and case.arm == arm.id])
    name = "required examples"
    return Check(kind=CheckKind.REQUIRED, name=name, task=arm.task, model=arm.model, verdict=verdict, summary=summary)


def _outcome(arm: Arm, cases: Sequence[Case]) -> tuple[EvalVerdict, str]:
    examples = len({case.key for case in cases})
    if failed := {case.key: case.id for case in cases if case.success is False}:
        return EvalVerdict.FAILED, f"{len(failed):,} of {examples:,} failed: {listed(list(failed.values()), 50)}"
    if any(case.is_graded for case in cases):
        return EvalVerdict.FAILED, NEEDS_A_PASS_MARK
    if unscored := max(0, arm.required - sum(case.error is None for case in cases)):
        return EvalVerdict.INCOMPLETE, f"{counted(unscored, 'case')} errored or not played"
    return EvalVerdict.PASSED, f"{examples:,} of {examples:,} succeeded"
