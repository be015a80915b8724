"""Ties each job to its tests: plays it once their fixtures are ready, and tells pytest how it went."""

import warnings
from collections import Counter
from collections.abc import Generator
from contextlib import AbstractContextManager
from typing import Any

import pytest

from pytest_connections._util.errors import CompileError
from pytest_connections.engine.cases import CaseResult
from pytest_connections.engine.planning.variants import Job
from pytest_connections.engine.process import signals_as_interrupts
from pytest_connections.engine.session import NotPlayed, Session
from pytest_connections.lm.secrets import Secrets
from pytest_connections.lm.stops import NoReply
from pytest_connections.plugin.eval_case import EvalCase
from pytest_connections.plugin.lookahead import Lookahead
from pytest_connections.plugin.outcomes import Outcome, attach_outcome
from pytest_connections.report.text import one_line, printable
from pytest_connections.runtime.attribution import bypass_gateway

_EXCUSED = pytest.StashKey[bool]()
"""Marks a test that is skipped or failed for a cause that the run has already recorded."""


class Player:
    """The pytest plugin that plays each job during the setup of its first test, and keeps the result for the others.

    Args:
        session: pytest's session.
        jobs: The job of each test.
        lookahead: Says which other jobs may be started at the same time.
        eval_session: Plays the jobs.
        secrets: Are masked in pytest's reports and warnings.
    """

    def __init__(
        self,
        session: pytest.Session,
        jobs: dict[pytest.Item, Job],
        lookahead: Lookahead,
        eval_session: Session,
        secrets: Secrets,
    ) -> None:
        self._eval_session = eval_session
        self._session = session
        self._jobs = jobs
        self._lookahead = lookahead
        self._secrets = secrets
        self._tests_left = Counter(jobs.values())
        self._results: dict[Job, CaseResult | Exception] = {}
        self._was_interrupted = False

    def result(self, job: Job, item: pytest.Item | None = None) -> CaseResult:
        """Return a job's result, playing it first if need be. Raises whatever left it without one.

        Args:
            job: The job to play.
            item: Its test, once that is set up. It is None when a fixture asks during the setup, and no other job is
                then started ahead.
        """
        if job not in self._results:
            try:
                self._results[job] = self._eval_session.result(job, self._lookahead.after(item) if item else None)
            except Exception as error:
                self._results[job] = error
        result = self._results[job]
        if isinstance(result, Exception):
            raise result
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, Any]:
        """Connect the `case` fixture's value to its result, and look for new secrets after any other fixture."""
        if isinstance(case := getattr(request, "param", None), EvalCase):
            request.param = EvalCase(case.job, self.result)
            return (yield)
        value = yield
        self._secrets.add_environment()  # the fixture may have set a key
        return value

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        """Play the test's case after its setup, and skip the test if the case is not played.

        This is the outermost wrapper, so by then the fixtures are ready and output is no longer captured.
        """
        try:
            with self._calls_of(item):
                yield
            if job := self._jobs.get(item):
                self._play(job, item)
        except NotPlayed as reason:
            item.stash[_EXCUSED] = True
            raise pytest.skip.Exception(str(reason)) from None
        finally:
            if self._eval_session.has_stopped():
                self._session.shouldstop = "the evals stopped"

    def _play(self, job: Job, item: pytest.Item) -> None:
        """Play a test's job. If the provider failed, so that there is no answer to test, make the test an error."""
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
        """Run the test, or fail it with the exception of its compile, program or metric."""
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
        """Count the model calls of the test's teardown in the run."""
        with self._calls_of(item):
            return (yield)

    def _calls_of(self, item: pytest.Item, *, per_case: bool = False) -> AbstractContextManager[object]:
        """Send the model calls of an eval's own code through the gateway. Those of other tests are left alone."""
        is_an_eval = item in self._jobs or item.get_closest_marker("eval")
        return self._eval_session.calls_of_a_test(for_each_case=per_case) if is_an_eval else bypass_gateway()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Mask the secrets in a test's report, and add how its case went."""
        report = yield
        self._mask_secrets(report)
        job = self._jobs.get(item)
        if call.excinfo and (item.stash.get(_EXCUSED, False) or call.excinfo.errisinstance(NoReply)):
            attach_outcome(report, Outcome(excused=True))
        elif job and call.when == "call" and isinstance(result := self._results.get(job), CaseResult):
            attach_outcome(report, _outcome_of(job, result))
        if job and call.when == "teardown":
            self._release_after_last_test(job)
        return report

    def _mask_secrets(self, report: pytest.TestReport) -> None:
        if report.failed or hasattr(report, "wasxfail"):
            shown = printable(self._secrets.scrub(report.longreprtext))
            report.longrepr = report.longrepr if shown == report.longreprtext else shown
        report.sections = [(title, self._secrets.scrub(text)) for title, text in report.sections]

    def _release_after_last_test(self, job: Job) -> None:
        """Forget a job's result once no test needs it. Under pytest-rerunfailures, any test may yet run again."""
        self._tests_left[job] -= 1
        if self._tests_left[job] <= 0 and not self._session.config.getoption("reruns", None):
            self._results.pop(job, None)
            self._eval_session.release(job)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, Any, Any]:
        """Treat a cancelled CI job like Ctrl-C, so that the run is still written."""
        with signals_as_interrupts():
            return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        """Mask the secrets in a warning."""
        if (shown := self._secrets.scrub(str(warning_message.message))) != str(warning_message.message):
            warning_message.message = shown

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        """Note whether pytest is ending for Ctrl-C, after which calls in flight get only a short wait."""
        self._was_interrupted = excinfo.type is KeyboardInterrupt

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """Stop spending, before the recorder writes the run."""
        self._eval_session.close(interrupted=self._was_interrupted)


def _outcome_of(job: Job, result: CaseResult) -> Outcome:
    task, case = job.variant.task, result.case
    counts = ", ".join(f"{name} {case.scores[name]:g}" for name in task.counts if name in case.scores)
    word = task.kind.words.success if case.success else task.kind.words.failure
    if case.is_graded:
        word = f"score {case.scores['score']:g}"
    return Outcome(success=case.success, word=word.upper(), counts=counts)
