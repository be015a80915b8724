"""How cases and gates appear among pytest's own results, and so in JUnit XML."""

from collections.abc import Callable
from typing import Any

import pytest

from pytest_connections.report.text import one_line
from pytest_connections.results.run import Case, Run, Verdict

_GATES = "gates"


class Outcomes:
    def __init__(self, config: pytest.Config, plan: Run, case_of_test: Callable[[str], Case | None]) -> None:
        self._verbose = config.get_verbosity(pytest.Config.VERBOSITY_TEST_CASES) > 0
        self._counts = {arm.task: arm.counts for arm in plan.arms}
        self._case_of_test = case_of_test

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, Any] | None:
        if report.nodeid.startswith(f"{_GATES}::"):
            # They come after the last test's line. Only a failed gate adds to pytest's own count.
            return ("failed", "", "FAILED") if report.failed and report.when == "call" else ("", "", "")
        case = self._case_of_test(report.nodeid)
        if case is None or report.when != "call" or not report.passed or hasattr(report, "wasxfail"):
            return None
        counts = [f"{name} {case.scores[name]:g}" for name in self._counts[case.task] if name in case.scores]
        detail = f" ({', '.join(counts)})" if counts and self._verbose else ""
        # Either way the test passed. A count of wins in pytest's last line would be of tests, and not of cases.
        return ("passed", ".", f"WON{detail}") if case.success else ("passed", "L", (f"LOST{detail}", {"yellow": True}))


def report_checks(session: pytest.Session, run: Run) -> None:
    """Make each check a test. An incomplete run is one more, an error, so that CI cannot show it as green."""
    for check in run.checks:
        name = f"{check.name}[{check.task}-{check.model}]"
        outcome = {Verdict.PASSED: "passed", Verdict.FAILED: "failed", Verdict.INCOMPLETE: "skipped"}[check.verdict]
        _report(session, name, outcome, "call", f"{check.name}: {check.summary}")
    if run.verdict is Verdict.INCOMPLETE or not (run.cases or run.failures):
        _report(session, "the run is complete", "failed", "setup", run.reason or "")


def _report(session: pytest.Session, name: str, outcome: str, when: str, message: str) -> None:
    name, message = one_line(name).replace("::", ":"), one_line(message)
    details: dict[str, Any] = {"passed": None, "failed": message, "skipped": (_GATES, 0, message)}
    session.testscollected += (outcome, when) == ("failed", "call")
    phases: list[tuple[Any, Any]] = [(when, outcome), ("teardown", "passed")]
    for phase, result in phases:
        report = pytest.TestReport(f"{_GATES}::{name}", (_GATES, None, name), {}, result, details[result], phase)
        session.config.hook.pytest_runtest_logreport(report=report)
