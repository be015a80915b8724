"""The last thing on the screen: the score and the verdict. pytest's own "200 passed" counts tests, not answers."""

import pytest

from pytest_connections.report.terminal import verdict_line
from pytest_connections.report.text import one_line
from pytest_connections.results.measure import estimate
from pytest_connections.results.run import Arm, Case, Program, Run, Verdict, judged_arms
from pytest_connections.results.wording import estimated

_MOST_SCORES = 8
_COLORS = {Verdict.PASSED: "green", Verdict.FAILED: "red", Verdict.INCOMPLETE: "yellow"}


def print_last_lines(reporter: pytest.TerminalReporter, run: Run) -> None:
    """Prints a line for each task and model, and then the verdict. Call it after pytest's summary."""
    by_arm = run.cases_by_arm()
    arms = [] if run.estimate else judged_arms(run.arms)
    for arm in arms[:_MOST_SCORES]:
        reporter.write_line(one_line(_score_line(arm, by_arm[arm.id])), bold=True)
    if len(arms) > _MOST_SCORES:
        reporter.write_line(f"… and {len(arms) - _MOST_SCORES} more, above.")
    reporter.write_line(verdict_line(run), bold=True, **{_COLORS[run.verdict]: True})
    reporter.flush()


def _score_line(arm: Arm, cases: list[Case]) -> str:
    name = f"{arm.task} on {arm.model}{' (compiled)' if arm.program is Program.COMPILED else ''}"
    scored = [case for case in cases if case.error is None]
    if not scored:
        return f"{name}: no case was scored"
    if arm.is_graded:
        score = f"score {estimated(estimate(arm, cases))}"
    else:
        score = f"{arm.words.tally} {sum(bool(case.success) for case in scored):,}/{len(scored):,}"
        if not arm.is_rerun:  # a rate would say nothing of the task
            score += f", {estimated(estimate(arm, cases))}"
    return f"{name}: {score} in this rerun" if arm.is_rerun else f"{name}: {score}"
