"""Puts a run's results among pytest's own: in each test's report, as tests for gates, and in the cache of `--lf`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pytest

from pytest_connections.report.text import one_line
from pytest_connections.results.case_facts import failures
from pytest_connections.results.run import EvalVerdict, PlannedCase, Run

GATES = "gates"
"""Takes the place of a file's name in the ids of the tests that stand for checks."""

_LAST_FAILED_KEY = "cache/lastfailed"
_PYTEST_OUTCOMES = {EvalVerdict.PASSED: "passed", EvalVerdict.FAILED: "failed", EvalVerdict.INCOMPLETE: "skipped"}


class Outcome(NamedTuple):
    """How a test's case went. It travels in the test's report, from an xdist worker too, so it is plain data.

    Attributes:
        excused: Whether the test was skipped or failed for a cause that the run has recorded, such as an outage.
        success: Whether the case succeeded. None if it is graded.
        word: What `-v` shows in place of PASSED, such as "WON" or "SCORE 0.8".
        counts: The task's counts, which `-v` shows after the word.
    """

    excused: bool = False
    success: bool | None = None
    word: str = ""
    counts: str = ""


def attach_outcome(report: pytest.TestReport, outcome: Outcome) -> None:
    """Add an outcome to a test's report."""
    report.eval_outcome = list(outcome)  # type: ignore[attr-defined]


def outcome_in(report: pytest.TestReport) -> Outcome:
    """Return the outcome in a test's report, or an empty one if it has none."""
    return Outcome(*getattr(report, "eval_outcome", ()))


def report_checks(session: pytest.Session, run: Run) -> None:
    """Report each check of the run as a test, so that it shows in pytest's results and in JUnit XML.

    A run that is incomplete, or has measured nothing, adds one test with an error, so that CI cannot show it as green.
    """
    for check in run.checks:
        _report_as_a_test(
            session,
            f"{check.title}[{check.task}-{check.model}]",
            _PYTEST_OUTCOMES[check.verdict],
            "call",
            check.headline,
        )
    if run.verdict is EvalVerdict.INCOMPLETE or run.unmeasured or not (run.cases or run.failures):
        _report_as_a_test(session, "the run is complete", "failed", "setup", run.reason or "")


def _report_as_a_test(session: pytest.Session, name: str, outcome: str, when: str, message: str) -> None:
    name, message = one_line(name).replace("::", ":"), one_line(message)
    details: dict[str, Any] = {"passed": None, "failed": message, "skipped": (GATES, 0, message)}
    if (outcome, when) == ("failed", "call"):
        session.testscollected += 1
    phases: list[tuple[Any, Any]] = [(when, outcome), ("teardown", "passed")]
    for phase, result in phases:
        report = pytest.TestReport(f"{GATES}::{name}", (GATES, None, name), {}, result, details[result], phase)
        session.config.hook.pytest_runtest_logreport(report=report)


def remember_wrong_cases(config: pytest.Config, run: Run, case_of_test: Mapping[str, PlannedCase]) -> None:
    """Let `--lf` play the cases that were wrong. Call it after pytest has written its own cache.

    A wrong answer is a passed test, so pytest would not remember it by itself.

    Args:
        config: pytest's config.
        run: The finished run.
        case_of_test: The case that each test plays, by the test's node id.
    """
    if not config.pluginmanager.hasplugin("cacheprovider"):
        return
    by_arm = run.cases_by_arm()
    wrong = set()
    for arm in run.arms:
        # No score says that a graded case is now right, so a rerun keeps them all until the next whole run.
        cases = by_arm[arm.id] if arm.is_graded and arm.is_rerun else failures(by_arm[arm.id])
        wrong |= {case.play for case in cases}
    if tests := {test: True for test, planned in case_of_test.items() if planned.play in wrong}:
        config.cache.set(_LAST_FAILED_KEY, config.cache.get(_LAST_FAILED_KEY, {}) | tests)
