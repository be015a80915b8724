"""Ties each job to its tests: plays it once their fixtures are ready, and tells pytest how it went."""

import warnings
from collections import Counter
from collections.abc import Generator
from contextlib import AbstractContextManager
from typing import Any

import pytest

from pytest_connections._util.errors import CompileError
from pytest_connections.engine.cases import CaseResult
from pytest_connections.engine.process import signals_as_interrupts
from pytest_connections.engine.session import NotPlayed, Session
from pytest_connections.engine.variants import Job
from pytest_connections.lm.secrets import Secrets
from pytest_connections.lm.stops import NoReply
from pytest_connections.plugin import outcome
from pytest_connections.plugin.case import EvalCase
from pytest_connections.plugin.fixtures import Lookahead
from pytest_connections.report.text import one_line, printable
from pytest_connections.runtime.attribution import bypass_gateway

_EXCUSED = pytest.StashKey[bool]()


class Player:
    def __init__(
        self,
        session: pytest.Session,
        jobs: dict[pytest.Item, Job],
        lookahead: Lookahead,
        run: Session,
        secrets: Secrets,
    ) -> None:
        self._run = run
        self._session = session
        self._jobs = jobs
        self._lookahead = lookahead
        self._secrets = secrets
        self._tests_left = Counter(jobs.values())
        self._results: dict[Job, CaseResult | Exception] = {}
        self._was_interrupted = False

    def result(self, job: Job, item: pytest.Item | None = None) -> CaseResult:
        """With no `item`, a fixture has asked while its test is still being set up."""
        if job not in self._results:
            try:
                self._results[job] = self._run.result(job, self._lookahead.after(item) if item else None)
            except Exception as error:
                self._results[job] = error
        result = self._results[job]
        if isinstance(result, Exception):
            raise result
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, Any]:
        if isinstance(case := getattr(request, "param", None), EvalCase):
            request.param = EvalCase(case.job, self.result)
            return (yield)
        value = yield
        self._secrets.add_environment()  # the fixture may have set a key
        return value

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        """Outermost, so that the fixtures are ready and output is no longer captured."""
        try:
            with self._calls_of(item):
                yield
            if job := self._jobs.get(item):
                self._play(job, item)
        except NotPlayed as reason:
            item.stash[_EXCUSED] = True
            raise pytest.skip.Exception(str(reason)) from None
        finally:
            if self._run.has_stopped():
                self._session.shouldstop = "the evals stopped"

    def _play(self, job: Job, item: pytest.Item) -> None:
        try:
            result = self.result(job, item)
        except NotPlayed:
            raise
        except Exception:
            return  # the compile's error is raised in the test itself, where it shows as a failure
        if result.case.error and not result.exception:
            item.stash[_EXCUSED] = True
            pytest.fail(one_line(result.case.error), pytrace=False)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        result = self._results.get(self._jobs[item]) if item in self._jobs else None
        error = result.exception if isinstance(result, CaseResult) else result
        if isinstance(error, CompileError):
            pytest.fail(str(error), pytrace=False)
        if isinstance(error, Exception | pytest.fail.Exception) and not isinstance(error, pytest.xfail.Exception):
            raise error
        if error:
            pytest.fail(f"The program or the metric raised {type(error).__name__}: {error}. No case is exempt.", False)
        with self._calls_of(item, per_case=True):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        with self._calls_of(item):
            return (yield)

    def _calls_of(self, item: pytest.Item, *, per_case: bool = False) -> AbstractContextManager[object]:
        is_an_eval = item in self._jobs or item.get_closest_marker("eval")
        return self._run.calls_of_a_test(for_each_case=per_case) if is_an_eval else bypass_gateway()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed or hasattr(report, "wasxfail"):
            shown = printable(self._secrets.scrub(report.longreprtext))
            report.longrepr = report.longrepr if shown == report.longreprtext else shown
        report.sections = [(title, self._secrets.scrub(text)) for title, text in report.sections]
        job = self._jobs.get(item)
        if call.excinfo and (item.stash.get(_EXCUSED, False) or call.excinfo.errisinstance(NoReply)):
            outcome.attach(report, outcome.Outcome(excused=True))
        elif job and call.when == "call" and isinstance(result := self._results.get(job), CaseResult):
            outcome.attach(report, _outcome_of(job, result))
        if job and call.when == "teardown":
            self._tests_left[job] -= 1
            if self._tests_left[job] <= 0 and not item.config.getoption("reruns", None):
                self._results.pop(job, None)
                self._run.release(job)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, Any, Any]:
        with signals_as_interrupts():
            return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        if (shown := self._secrets.scrub(str(warning_message.message))) != str(warning_message.message):
            warning_message.message = shown

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._was_interrupted = excinfo.type is KeyboardInterrupt

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._run.close(interrupted=self._was_interrupted)


def _outcome_of(job: Job, result: CaseResult) -> outcome.Outcome:
    task, case = job.variant.task, result.case
    counts = ", ".join(f"{name} {case.scores[name]:g}" for name in task.counts if name in case.scores)
    word = task.kind.words.success if case.success else task.kind.words.failure
    if case.is_graded:
        word = f"score {case.scores['score']:g}"
    return outcome.Outcome(success=case.success, word=word.upper(), counts=counts)
