"""Plays cases, ahead of their tests where it may, and puts each result on its test's report."""

import io
import logging
import math
from collections import Counter
from collections.abc import Generator, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from itertools import islice

import pytest

from pytest_connections.lm.errors import NoReply, Stopped
from pytest_connections.lm.gateway import Gateway
from pytest_connections.lm.scope import Scope
from pytest_connections.optimize.errors import CompileError
from pytest_connections.play import Played, play
from pytest_connections.plugin.ahead import Lookahead, session_needs
from pytest_connections.plugin.cases import Contender, EvalCase, case_of
from pytest_connections.plugin.optimizing import Optimization
from pytest_connections.plugin.progress import Progress
from pytest_connections.plugin.protocol import Note, Results, attach_note
from pytest_connections.plugin.settings import Settings
from pytest_connections.pool import Pool, run_into
from pytest_connections.report.text import one_line, printable

# With more games open than slots, the slots stay full until the games all end together.
OPEN_PER_SLOT = 4
MOST_WAITING = 256
# How long the calls in flight are waited for after Ctrl-C, and after any other stop.
INTERRUPT_GRACE = 2.0
STOP_GRACE = 600.0

_NOTE = pytest.StashKey[Note]()


class Player:
    def __init__(
        self,
        session: pytest.Session,
        settings: Settings,
        gateway: Gateway,
        results: Results,
        lookahead: Lookahead,
    ) -> None:
        config, slots = session.config, gateway.policy.slots
        self._gateway = gateway
        self._results = results
        self._lookahead = lookahead
        self._tests_left = Counter(filter(None, map(case_of, session.items)))
        self._cases = list(self._tests_left)
        self._open: set[EvalCase] = set()
        self._finished = 0
        self._compiling: list[Optimization] = []
        self._failure_shown: set[Contender] = set()
        self._interrupted = False
        # A run that may be cut short finishes the games that it has before it opens more.
        may_stop = config.getoption("maxfail") or settings.stop_early
        self._window = 2 * slots if may_stop else math.inf
        waiting = 0 if may_stop or settings.max_cost else min((OPEN_PER_SLOT - 1) * slots, MOST_WAITING)
        self._pool = Pool(slots + waiting)
        self._compile_pool = Pool(slots + min(OPEN_PER_SLOT * slots, MOST_WAITING))
        self._progress = Progress(config, self._status)
        for case in self._cases:
            case.play_now = self._result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        """Outermost, so that the fixtures are ready and output is no longer captured."""
        case = case_of(item)
        try:
            yield
            if case is None:
                return
            if case.contender.settled.is_set():
                item.stash[_NOTE] = Note(unplayed=True)
                pytest.skip("the verdict is settled")
            self._play_ahead(item)
            if case.contender.failure and case.contender in self._failure_shown:
                pytest.skip("there is no compiled program")
            played = None if case.contender.failure else self._result(case, item)
        except Stopped as stopped:
            item.stash[_NOTE] = Note(unplayed=True, stopped=str(stopped))
            item.session.shouldstop = "the evals stopped"
            raise pytest.skip.Exception("the run stopped") from None
        if played:
            provider_error = played.case.error and not played.exception
            played.case.error = played.case.error and self._gateway.secrets.scrub(played.case.error)
            item.stash[_NOTE] = Note(case=played.case.model_dump_json(), provider_error=bool(provider_error))
            if provider_error:
                pytest.fail(one_line(played.case.error or ""), pytrace=False)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        if case := case_of(item):
            if failure := case.contender.failure:
                self._failure_shown.add(case.contender)
                raise failure
            if exception := case.played.exception:
                raise exception

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed and (shown := self._safe(report.longreprtext)) != report.longreprtext:
            report.longrepr = shown
        if call.when == "setup" and _NOTE in item.stash:
            attach_note(report, item.stash[_NOTE])
            del item.stash[_NOTE]
        if call.when == "teardown" and (case := case_of(item)):
            self._tests_left[case] -= 1
            self._open.discard(case)
            if not self._tests_left[case]:
                case.future = None  # so that memory does not grow with the run
        return report

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._interrupted = excinfo.type is KeyboardInterrupt

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """Stop spending, keep what has been paid for, and hand over the cases whose tests never ran."""
        self._pool.close()
        self._compile_pool.close()
        try:
            self._gateway.close(INTERRUPT_GRACE if self._interrupted else STOP_GRACE)
        except KeyboardInterrupt:
            self._interrupted = True
        for case in self._open:
            if (played := case.finished) and not played.exception and not case.contender.settled.is_set():
                self._results.add_case(played.case.model_dump_json())

    def _safe(self, text: str) -> str:
        return printable(self._gateway.secrets.scrub(text))

    def _play_ahead(self, item: pytest.Item) -> None:
        if session_needs(item) is None:
            self._compile(list(filter(None, [case_of(item)])))
            return
        # Compiled cases join in once there is a program. Until then, the baseline's keep the slots full.
        room = None if self._window == math.inf else max(0, int(self._window) - len(self._open))
        cases = list(islice(self._lookahead.take(item), room))
        for case in cases:
            self._start(case)
        if self._compile([*cases, *filter(None, [case_of(item)])]):
            for case in cases:
                self._start(case)

    def _start(self, case: EvalCase) -> None:
        contender = case.contender
        if case.future is None and contender.program and not contender.failure and not contender.settled.is_set():
            case.future = self._pool.submit(partial(self._play, case))
            if self._tests_left[case]:
                self._open.add(case)

    def _play(self, case: EvalCase) -> Played:
        contender = case.contender
        scope = Scope(self._gateway, case.planned.repeat, any_age=contender.any_age, abandoned=contender.settled)
        played = play(case.planned, contender.task, contender.program, contender.lm, case.example, scope)
        self._finished += 1
        return played

    def _result(self, case: EvalCase, item: pytest.Item | None = None) -> Played:
        if case.future is None:
            self._compile([case])
            if case.contender.failure:
                raise case.contender.failure
            case.future = Future()
            run_into(case.future, partial(self._play, case))
        self._progress.wait_for([case.future], partial(self._play_ahead, item) if item else lambda: None)
        return case.future.result()

    def _compile(self, cases: list[EvalCase]) -> bool:
        """Run the compiles that these cases wait for, side by side. Returns whether there were any."""
        wanted = dict.fromkeys(case.contender.optimization for case in cases)
        self._compiling = [each for each in wanted if each and each.future is None]
        if not self._compiling:
            return False
        drivers = Pool(len(self._compiling))
        futures = [drivers.submit(partial(self._run_compile, each)) for each in self._compiling]
        for optimization, future in zip(self._compiling, futures, strict=True):
            optimization.future = future
        try:
            with _dspy_silenced():
                self._progress.wait_for(futures)
        finally:
            drivers.close()
        compiled, self._compiling = self._compiling, []
        for future in futures:
            future.result()
        rivals = [rival for each in compiled for rival in each.choose_rivals(self._cases)]
        for case in [*rivals, *cases]:
            self._start(case)
        self._progress.wait_for(rival.future for rival in rivals if rival.future)
        return True

    def _run_compile(self, optimization: Optimization) -> None:
        try:
            optimization.compile(self._gateway, self._compile_pool)
        except NoReply as error:  # the provider's failure must not pass for a bad candidate
            self._gateway.stop(f"The compile stopped: {error}")
            raise Stopped(self._gateway.stopped_because) from None
        except CompileError as error:
            optimization.compiled.failure = pytest.fail.Exception(str(error), pytrace=False)
        except Exception as error:
            optimization.compiled.failure = error

    def _status(self) -> tuple[str, str]:
        phases = [f"optimizing {each.compiled.arm.model}: {each.phase}" for each in self._compiling]
        return "; ".join(phases), f"{self._finished}/{len(self._cases)} played, {self._gateway.status()}"


@contextmanager
def _dspy_silenced() -> Iterator[None]:
    """DSPy's optimizers print, log and draw progress bars, with no switch to turn that off."""
    logger = logging.getLogger("dspy")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        logger.setLevel(level)
