"""Turns pytest's reports into the run's failures and skips, and the run into pytest's results, output and status."""

import re
import shlex
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pytest

from pytest_connections.engine.collector import Collector, Written
from pytest_connections.engine.config import Config
from pytest_connections.engine.plan import Plan
from pytest_connections.lm.secrets import Secrets
from pytest_connections.lm.stops import StopCause, Stopped
from pytest_connections.plugin import outcome
from pytest_connections.plugin.checks import GATES, report_checks
from pytest_connections.plugin.last_failed import remember_wrong_cases
from pytest_connections.plugin.last_line import print_last_lines
from pytest_connections.plugin.progress import TerminalProgress
from pytest_connections.report import terminal
from pytest_connections.report.case_text import render_case
from pytest_connections.report.passages import TranscriptCollapser
from pytest_connections.report.text import one_line
from pytest_connections.results.run import Run, Verdict

_OURS_TO_SET = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.INTERRUPTED)


class Recorder:
    """The pytest plugin that records a run, in the only process or in xdist's controller.

    Args:
        host: pytest's own config.
        case_of_test: For each test's id, the position of its case in the plan.
        finish: Judges and writes the run, given the command that would resume it.
    """

    def __init__(
        self,
        host: pytest.Config,
        config: Config,
        plan: Plan,
        case_of_test: dict[str, int],
        collector: Collector,
        finish: Callable[[str], Written],
        secrets: Secrets,
    ) -> None:
        self._say = TerminalProgress(host).say
        self._collector = collector
        self._finish = finish
        self._has_seen_a_failure = False
        self._host = host
        self._config = config
        self._secrets = secrets
        self._words = plan.arms[0].words
        self._planned = {test: plan.cases[index] for test, index in case_of_test.items()}
        self._written: Written | None = None

    def start(self, warnings: list[str]) -> None:
        self._host.pluginmanager.register(self)
        self._host.add_cleanup(self._after_pytest)
        workers = len(getattr(self._host.option, "tx", None) or ())
        slots = max(self._config.concurrency, workers)  # under -n auto, a worker has at least one
        calls = "one model call" if slots == 1 else f"up to {slots} model calls"
        where = "shared among xdist workers" if workers else "on threads in one process"
        if self._host.get_verbosity() >= 0:
            marks = f". is {self._words.success}, {self._words.failure[0].upper()} {self._words.failure}"
            self._say(f"evals: {calls} in flight, {where}{', but:' if warnings else f'; {marks}'}")
        for warning in warnings:
            self._say(warning)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        planned = self._planned.get(report.nodeid)
        self._has_seen_a_failure |= report.failed
        if outcome.read(report).excused:
            return
        if planned and report.skipped and report.when == "setup":
            self._collector.skip(planned)
        elif report.failed:
            failures = self._collector.fail(report.nodeid)
            # xdist lets each worker finish its queue, so -x has to stop the spending itself.
            if 0 < (self._host.getoption("maxfail") or 0) <= failures:
                self._collector.stop(Stopped(StopCause.TESTS_FAILED, "Too many tests have failed."))

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        if planned := self._planned.get(crashitem):
            outcome.attach(report, outcome.Outcome(excused=True))
            self._collector.replace(planned.played(error=str(report.longrepr)))

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, Any] | None:
        if report.nodeid.startswith(f"{GATES}::"):
            # They come after the last test's line. Only a failed gate adds to pytest's own count.
            return ("failed", "", "FAILED") if report.failed and report.when == "call" else ("", "", "")
        shown = outcome.read(report)
        if not shown.word or not report.passed or hasattr(report, "wasxfail"):
            return None
        is_verbose = self._host.get_verbosity(pytest.Config.VERBOSITY_TEST_CASES) > 0
        word = f"{shown.word} ({shown.counts})" if shown.counts and is_verbose else shown.word
        if shown.success is None:  # graded, so neither right nor wrong
            return "passed", "~", word
        # Either way the test passed. A count of wins in pytest's last line would be of tests, and not of cases.
        return ("passed", ".", word) if shown.success else ("passed", word[0], (word, {"yellow": True}))

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if excinfo.type is KeyboardInterrupt or "keyboard-interrupt" in str(excinfo.value):
            self._collector.stop(Stopped(StopCause.INTERRUPTED, "The run was interrupted."))
        elif not self._collector.has_a_reason_to_stop:
            self._collector.stop(Stopped(StopCause.INTERRUPTED, f"pytest stopped: {excinfo.value}"))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.TESTS_FAILED and not self._has_seen_a_failure:
            self._collector.fail("outside the evals (see pytest's output)")  # a collection error, or a dead worker
        self._written = self._finish(self._resume_command())
        run = self._written.run
        report_checks(session, run)
        if session.exitstatus in _OURS_TO_SET:
            status = run.verdict.exit_status or int(session.exitstatus)
            session.exitstatus = pytest.ExitCode(status if self._written.is_whole else Verdict.INCOMPLETE.exit_status)

    def _resume_command(self) -> str:
        """With the age of replies as a fixed time, so that it works after `fresh`, and days later."""
        command = shlex.join(["pytest", *map(str, self._host.invocation_params.args)])
        command = re.sub(r" --eval-replies[ =]\S+| --(lf|last-failed|sw|stepwise)(?!\S)", "", command)
        since = datetime.fromtimestamp(self._config.replies_since - 1e-6, UTC).isoformat().replace("+00:00", "Z")
        return f"{self._secrets.scrub(command)} --eval-replies {since}"

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._written is None:
            return
        run, path, verbosity = self._written.run, self._written.path, self._host.get_verbosity()
        if verbosity > 1:
            terminalreporter.section("cases")
            terminalreporter.write_line(_every_case(run))
        terminalreporter.section("evals")
        terminalreporter.write_line(terminal.render(run, verbose=verbosity > 0))
        if path and run.cases:
            terminalreporter.write_line(one_line(self._how_to_read_cases(path)))
        for line in self._written.lines:
            terminalreporter.write_line(one_line(line))

    def _how_to_read_cases(self, path: Path) -> str:
        here = self._host.invocation_params.dir
        shown = shlex.quote(str(path.relative_to(here) if path.is_relative_to(here) else path))
        return f"Read the failures: pytest-connections show {shown}"

    def _after_pytest(self) -> None:
        """Runs once pytest has printed its last line and written its cache."""
        if self._written is None:
            return
        remember_wrong_cases(self._host, self._written.run, self._planned)
        if reporter := self._host.pluginmanager.get_plugin("terminalreporter"):
            print_last_lines(reporter, self._written.run)


def _every_case(run: Run) -> str:
    arms, collapser = {arm.id: arm for arm in run.arms}, TranscriptCollapser(run.cases)
    return "\n\n".join(render_case(case, arms[case.arm], collapser) for case in run.cases)
