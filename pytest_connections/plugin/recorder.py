"""Records how pytest's tests went in the run, and gives the judged run back to pytest as results and an exit status."""

import re
import shlex
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import pytest

from pytest_connections.engine.collector import Collector, Plan, Written
from pytest_connections.engine.planning.config import Config
from pytest_connections.lm.secrets import Secrets
from pytest_connections.lm.stops import StopCause, Stopped
from pytest_connections.plugin.outcomes import (
    GATES,
    Outcome,
    attach_outcome,
    outcome_in,
    remember_wrong_cases,
    report_checks,
)
from pytest_connections.plugin.terminal import TerminalProgress, print_last_lines, print_report
from pytest_connections.results.run import EvalVerdict

# The verdict replaces these exit statuses. Any other, such as that of an internal error, says more than it would.
_STATUSES_TO_REPLACE = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.INTERRUPTED)


class Recorder:
    """The pytest plugin that records a run. It is in the only process, or else in xdist's controller.

    Args:
        config: pytest's config.
        eval_config: The run's options.
        plan: The run's arms and cases.
        case_of_test: For each test's id, the position of its case in the plan.
        collector: Is told of the tests that fail or are skipped.
        finish: Judges and writes the run, given the command that would resume it.
        secrets: Are masked in that command.
    """

    def __init__(
        self,
        config: pytest.Config,
        eval_config: Config,
        plan: Plan,
        case_of_test: dict[str, int],
        collector: Collector,
        finish: Callable[[str], Written],
        secrets: Secrets,
    ) -> None:
        self._say = TerminalProgress(config).say
        self._collector = collector
        self._finish = finish
        self._has_seen_a_failure = False
        self._was_a_worker_interrupted = False
        self._config = config
        self._eval_config = eval_config
        self._secrets = secrets
        self._words = plan.arms[0].words
        self._planned = {test: plan.cases[index] for test, index in case_of_test.items()}
        self._written: Written | None = None

    def start(self, warnings: list[str]) -> None:
        """Register with pytest, say how calls will be made, and show these warnings."""
        self._config.pluginmanager.register(self)
        self._config.add_cleanup(self._after_pytest)
        workers = len(getattr(self._config.option, "tx", None) or ())
        slots = max(self._eval_config.concurrency, workers)  # under -n auto, a worker has at least one
        calls = "one model call" if slots == 1 else f"up to {slots} model calls"
        where = "shared among xdist workers" if workers else "on threads in one process"
        if self._config.get_verbosity() >= 0:
            marks = f". is {self._words.success}, {self._words.failure[0].upper()} {self._words.failure}"
            self._say(f"evals: {calls} in flight, {where}{', but:' if warnings else f'; {marks}'}")
        for warning in warnings:
            self._say(warning)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Record a test that failed or was skipped, unless the run already knows the cause."""
        planned = self._planned.get(report.nodeid)
        self._has_seen_a_failure |= report.failed
        if outcome_in(report).excused:
            return
        if planned and report.skipped and report.when == "setup":
            self._collector.skip(planned)
        elif report.failed:
            failures = self._collector.fail(report.nodeid, planned.arm if planned else None)
            # xdist lets each worker finish its queue, so -x has to stop the spending itself.
            if 0 < (self._config.getoption("maxfail") or 0) <= failures:
                self._collector.stop(Stopped(StopCause.TESTS_FAILED, "Too many tests have failed."))

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        """Record the case of a test whose xdist worker crashed as an error."""
        if planned := self._planned.get(crashitem):
            attach_outcome(report, Outcome(excused=True))
            self._collector.replace(planned.played(error=str(report.longrepr)))

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, Any] | None:
        """Show how a passed test's case went, in place of pytest's dot or PASSED."""
        if report.nodeid.startswith(f"{GATES}::"):
            # Checks are reported after the last line of dots, so they get no letter.
            # Only a failed gate adds to pytest's own count.
            return ("failed", "", "FAILED") if report.failed and report.when == "call" else ("", "", "")
        shown = outcome_in(report)
        if not shown.word or not report.passed or hasattr(report, "wasxfail"):
            return None
        is_verbose = self._config.get_verbosity(pytest.Config.VERBOSITY_TEST_CASES) > 0
        word = f"{shown.word} ({shown.counts})" if shown.counts and is_verbose else shown.word
        if shown.success is None:  # graded, so neither right nor wrong
            return "passed", "~", word
        # Both count as passed. Several tests may share a case, so a count of wins by pytest would be wrong.
        return ("passed", ".", word) if shown.success else ("passed", word[0], (word, {"yellow": True}))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Note an xdist worker that was interrupted. xdist then stops the run with an exception of its own."""
        status = getattr(node, "workeroutput", {}).get("exitstatus")  # a worker that crashed has sent none
        self._was_a_worker_interrupted |= status == pytest.ExitCode.INTERRUPTED

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        """Record why pytest is ending early. It calls this for Ctrl-C, and for `pytest.exit` and the like."""
        if excinfo.type is KeyboardInterrupt or self._was_a_worker_interrupted:
            self._collector.stop(Stopped(StopCause.INTERRUPTED, "The run was interrupted."))
        elif not self._collector.has_a_reason_to_stop:
            self._collector.stop(Stopped(StopCause.INTERRUPTED, f"pytest stopped: {excinfo.value}"))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Judge and write the run, and set pytest's exit status from its verdict."""
        if session.exitstatus == pytest.ExitCode.TESTS_FAILED and not self._has_seen_a_failure:
            self._collector.fail("outside the evals (see pytest's output)")  # a collection error, or a dead worker
        self._written = self._finish(self._resume_command())
        run = self._written.run
        report_checks(session, run)
        if session.exitstatus in _STATUSES_TO_REPLACE:
            status = run.verdict.exit_status or int(session.exitstatus)
            session.exitstatus = pytest.ExitCode(
                status if self._written.is_whole else EvalVerdict.INCOMPLETE.exit_status
            )

    def _resume_command(self) -> str:
        """The command that would resume this run from its stored replies.

        It gives their age as a fixed time, so that it works after `--eval-replies fresh`, and days later.
        """
        command = shlex.join(["pytest", *map(str, self._config.invocation_params.args)])
        command = re.sub(r" --eval-replies[ =]\S+| --(lf|last-failed|sw|stepwise)(?!\S)", "", command)
        since = datetime.fromtimestamp(self._eval_config.replies_since - 1e-6, UTC).isoformat().replace("+00:00", "Z")
        return f"{self._secrets.scrub(command)} --eval-replies {since}"

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        """Print the run's report."""
        if self._written:
            print_report(terminalreporter, self._written)

    def _after_pytest(self) -> None:
        """Runs once pytest has printed its last line and written its cache."""
        if self._written is None:
            return
        remember_wrong_cases(self._config, self._written.run, self._planned)
        if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            print_last_lines(reporter, self._written.run)
