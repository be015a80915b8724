"""What a run prints among pytest's own output: its progress, its report, and the last lines on the screen."""

import shlex
import sys

import pytest

from pytest_connections.engine.collector import Written
from pytest_connections.engine.progress import Progress
from pytest_connections.report.case_text import render_case
from pytest_connections.report.passages import TranscriptCollapser
from pytest_connections.report.terminal import render, verdict_line
from pytest_connections.report.text import one_line
from pytest_connections.results.measure import estimate
from pytest_connections.results.run import Arm, Case, EvalVerdict, Program, Run, judged_arms
from pytest_connections.results.wording import estimated

_MOST_SCORES = 8
_COLORS = {EvalVerdict.PASSED: "green", EvalVerdict.FAILED: "red", EvalVerdict.INCOMPLETE: "yellow"}


class TerminalProgress(Progress):
    """Shows progress below pytest's line of dots. It shows nothing in an xdist worker, or under `-qq`."""

    def __init__(self, config: pytest.Config) -> None:
        has_terminal = config.pluginmanager.hasplugin("terminalreporter") and not hasattr(config, "workerinput")
        self._writer = config.get_terminal_writer() if has_terminal and config.get_verbosity() > -2 else None
        is_tty = bool(self._writer and sys.__stdout__ and sys.__stdout__.isatty())
        super().__init__(sys.__stdout__ if is_tty else None, in_place=is_tty)

    def _draw(self, line: str) -> None:
        """Make room below pytest's line, write there, and move the cursor back."""
        # pytest's writer is not used, since it would count the escape codes as text.
        if self._stream and self._stream.isatty():  # else a test's output is being captured
            self._write(f"\x1bD\x1bM\x1b7\x1bE{line}\x1b[K\x1b8")

    def _write_line(self, line: str) -> None:
        if self._writer:
            self._writer.line(f"\n{line}" if self._writer.width_of_current_line else line)
            self._writer.flush()


def print_report(reporter: pytest.TerminalReporter, written: Written) -> None:
    """Prints the run's tables, and with `-vv` every case, as sections of pytest's summary."""
    run, verbosity = written.run, reporter.config.get_verbosity()
    if verbosity > 1:
        reporter.section("cases")
        reporter.write_line(_every_case(run))
    reporter.section("evals")
    reporter.write_line(render(run, verbose=verbosity > 0))
    if written.path and not all(case.success for case in run.cases):
        here, path = reporter.config.invocation_params.dir, written.path
        shown = shlex.quote(str(path.relative_to(here) if path.is_relative_to(here) else path))
        reporter.write_line(one_line(f"Read the failures: pytest-connections show {shown}"))
    for line in written.lines:
        reporter.write_line(one_line(line))


def _every_case(run: Run) -> str:
    arms, collapser = {arm.id: arm for arm in run.arms}, TranscriptCollapser(run.cases)
    return "\n\n".join(render_case(case, arms[case.arm], collapser) for case in run.cases)


def print_last_lines(reporter: pytest.TerminalReporter, run: Run) -> None:
    """Prints the score of each task and model, and then the verdict. Call it after pytest's summary.

    They come last because pytest's own "200 passed" counts tests, and not right answers.
    """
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
