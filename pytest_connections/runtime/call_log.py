"""The calls of a case or a compile. What happened to it is read from here, whatever the user's code did next."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import dspy
from dspy.lm15 import Request, Response

from pytest_connections._dspy.interception import Call
from pytest_connections._dspy.modules import calling_predictor
from pytest_connections._util.pool import in_a_thread
from pytest_connections.lm.gateway import CallOptions, Gateway
from pytest_connections.lm.providers.route import Route
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.stops import CallFailed, NoReply, StopCause, Stopped
from pytest_connections.results.calls import Asker
from pytest_connections.results.run import Usage
from pytest_connections.runtime.attribution import OWNER, owned_by

_UNDER_TEST = "is_under_test"
_NO_JUDGE = "no judge"


@dataclass
class LoggedCall:
    """`request` is None for an embedding. A call has a `reply` or a `failure` once it has ended."""

    asker: Asker
    predictor: str
    model: str
    under_test: bool = False
    second_try: bool = False
    request: Request | None = None
    reply: Reply | None = None
    failure: NoReply | None = None
    unparsed: bool = False
    is_over: bool = False
    was_given_up: bool = False  # the asker stopped waiting for it
    is_superseded: bool = False  # the program was run again, so only its bill counts

    @property
    def error(self) -> str | None:
        return str(self.failure) if self.failure else None


_LAST_CALL: ContextVar[LoggedCall | None] = ContextVar("last_call", default=None)


def under_test(lm: dspy.BaseLM) -> dspy.BaseLM:
    """A copy with a mark, which the copies that a program makes of it keep."""
    marked = lm.copy()
    setattr(marked, _UNDER_TEST, True)
    return marked


@dataclass(eq=False)
class CallLog:
    """`lm` is the model under test, and `judge` the metric's. With `only_free`, no paid model is called."""

    gateway: Gateway
    lm: dspy.BaseLM
    judge: dspy.BaseLM | None = None
    repeat: int = 0
    options: CallOptions = field(default_factory=CallOptions)
    only_free: bool = False
    abandoned: threading.Event = field(default_factory=threading.Event)
    calls: list[LoggedCall] = field(default_factory=list)
    predictor_names: dict[str, str] = field(default_factory=dict)
    whole: "CallLog | None" = None
    uncached: Counter[str] = field(default_factory=Counter)
    is_over: bool = False

    @contextmanager
    def recording(self) -> Iterator[Self]:
        """Run a case or a compile. A thread that is left running afterwards is nobody's."""
        self.judge = self.judge or dspy.settings.lm
        try:
            with _Asking(self, Asker.PROGRAM).entered():
                yield self
        finally:
            self.is_over = True

    @contextmanager
    def part(self, options: CallOptions | None = None) -> Iterator[Self]:
        """A log of its own for some of the calls. DSPy's settings stay as they are."""
        part = replace(self, options=options or self.options, calls=[], whole=self, is_over=False)
        try:
            with owned_by(_Asking(part, Asker.PROGRAM)):
                yield part
        finally:
            part.is_over = True

    @contextmanager
    def judging(self) -> Iterator[Self]:
        with self.part() as part, _Asking(part, Asker.METRIC).entered():
            yield part

    @contextmanager
    def testing(self) -> Iterator[Self]:
        """A test's calls go to the models that it chose itself."""
        with self.part() as part, owned_by(_Asking(part, Asker.TEST)):
            yield part

    def embed_for_many(self, model: str, settings: Mapping[str, Any], texts: list[str]) -> list[list[float]]:
        """For a thread that gathers many cases' queries, as that of DSPy's own retriever does.

        Each is asked for by itself, since which ones meet is chance, and the next run must find their replies.
        """
        asking = _Asking(self, Asker.TEST)
        futures = [in_a_thread(partial(asking.embed, model, settings, [text])) for text in texts]
        try:
            return [future.result()[0] for future in futures]
        except NoReply as failure:  # which would end that thread, and leave the cases waiting for ever
            raise RuntimeError(str(failure)) from failure

    @property
    def usage(self) -> Usage:
        return Usage.total(call.reply.usage for call in self.calls if call.reply)

    def raise_any_failure(self) -> None:
        """The user's code may have caught it."""
        failures = [call.failure for call in self.calls if call.failure]
        for failure in failures:
            if isinstance(failure, Stopped):
                raise failure.again()
        if failures:
            raise CallFailed(str(failures[0]))

    def note_unanswered(self) -> None:
        for call in self.calls[:]:
            call.was_given_up |= not call.is_over

    def wait_for_unanswered(self) -> None:
        while not all(call.is_over for call in self.calls[:]):
            time.sleep(0.01)

    def add(self, call: LoggedCall) -> None:
        self.calls.append(call)
        if self.whole:
            self.whole.add(call)


@contextmanager
def _ending(calls: list[LoggedCall]) -> Iterator[None]:
    try:
        yield
    finally:
        for call in calls:
            call.is_over = True


def current_log() -> CallLog:
    owner = OWNER.get()
    if not isinstance(owner, _Asking):
        raise RuntimeError("No case or compile is being recorded.")
    return owner.log


@dataclass(frozen=True)
class _Asking:
    """One asker's calls on their way to the gateway."""

    log: CallLog
    asker: Asker
    ends_with_log: bool = False

    @contextmanager
    def entered(self) -> Iterator[None]:
        with owned_by(self):
            if self.asker is Asker.TEST:
                yield
                return
            lm = self.log.lm if self.asker is Asker.PROGRAM else self.log.judge or dspy.BaseLM(_NO_JUDGE)
            with dspy.context(lm=lm, trace=[], disable_history=True, allow_tool_async_sync_conversion=True):
                yield

    def in_another_thread(self, *, outlives: bool) -> Any:
        """The thread gets our settings and none of the program's own, which DSPy would not pass on either."""
        return replace(self, ends_with_log=outlives).entered()

    @property
    def is_over(self) -> bool:
        return self.ends_with_log and self.log.is_over

    def receiver(self) -> Self:
        return self

    def on_timeout(self) -> None:
        self.log.note_unanswered()

    def on_parse_error(self) -> None:
        if call := _LAST_CALL.get():
            call.unparsed = True

    def complete(self, call: Call) -> list[Response]:
        return self._answer(call, self._log_requests(call))

    async def acomplete(self, call: Call) -> list[Response]:
        entries = self._log_requests(call)
        try:
            return await asyncio.shield(asyncio.wrap_future(in_a_thread(partial(self._answer, call, entries))))
        except asyncio.CancelledError:
            entries[-1].was_given_up = True
            raise

    def embed(self, model: str, settings: Mapping[str, Any], texts: list[str]) -> list[list[float]]:
        logged = LoggedCall(self.asker, "embedder", model)
        self.log.add(logged)
        with _ending([logged]), self._attempting(logged, is_free=False):
            vectors, logged.reply = self.log.gateway.embed(model, settings, texts, self.log.options)
        return vectors

    async def aembed(self, model: str, settings: Mapping[str, Any], texts: list[str]) -> list[list[float]]:
        return await asyncio.wrap_future(in_a_thread(partial(self.embed, model, settings, texts)))

    def _log_requests(self, call: Call) -> list[LoggedCall]:
        predictor = calling_predictor(self.log.predictor_names)
        entries = [
            LoggedCall(self.asker, predictor, call.lm.model, second_try=call.is_second_try, request=request)
            for request in call.requests
        ]
        for logged in entries:
            self.log.add(logged)
        _LAST_CALL.set(entries[-1])
        return entries

    def _answer(self, call: Call, entries: list[LoggedCall]) -> list[Response]:
        with _ending(entries):
            return self._ask_for_each(call, entries)

    def _ask_for_each(self, call: Call, entries: list[LoggedCall]) -> list[Response]:
        log, responses = self.log, []
        with self._attempting(entries[0], is_free=True):
            route = self._route(call)
        for index, (logged, request) in enumerate(zip(entries, call.requests, strict=True)):
            logged.model, logged.under_test = route.name, self._is_under_test(call.lm, route)
            sample = [log.repeat, call.rollout_id, index]
            if not call.may_be_cached and not route.is_local:  # asking twice is meant to give two replies
                asked = repr((request, sample))
                sample.append(log.uncached[asked])
                log.uncached[asked] += 1
            with self._attempting(logged, is_free=route.is_local):
                reply = logged.reply = log.gateway.complete(route, request, sample, log.options)
            if reply.rejected:  # the server found the model's output unusable, and DSPy would raise that
                logged.unparsed = True
                raise reply.error()
            responses.append(reply.response)
        return responses

    def _route(self, call: Call) -> Route:
        if call.lm.model == _NO_JUDGE:
            problem = (
                "The metric calls a model, and has none: the model under test must not mark itself. "
                "Give the task a judge=MODEL, or call dspy.configure(lm=…)."
            )
            raise self.log.gateway.stop(Stopped(StopCause.UNMEASURABLE, problem))
        return self.log.gateway.route(call.lm, call.options)

    def _is_under_test(self, lm: dspy.BaseLM, route: Route) -> bool:
        ours = self.log.lm
        if lm is ours or lm.model != ours.model:
            return lm is ours
        is_same_server = isinstance(lm.engine, str) and route.endpoint == self.log.gateway.route(ours).endpoint
        return hasattr(lm, _UNDER_TEST) or is_same_server

    @contextmanager
    def _attempting(self, logged: LoggedCall, *, is_free: bool) -> Iterator[None]:
        try:
            if self.log.abandoned.is_set():
                raise Stopped(StopCause.NOT_NEEDED, "The case is no longer needed.")
            if self.log.only_free and not is_free:
                problem = f"A bare `pytest` spends nothing, and {logged.model} was asked. Name the eval's folder."
                raise self.log.gateway.stop(Stopped(StopCause.UNMEASURABLE, problem))
            yield
        except NoReply as failure:
            logged.failure = failure
            raise
        except KeyboardInterrupt:
            logged.failure = self.log.gateway.stop(Stopped(StopCause.INTERRUPTED, "The run was interrupted."))
            raise
        except BaseException as error:  # a model that cannot be set up, or a test's timeout: neither is a loss
            logged.failure = CallFailed(f"{logged.model}: {type(error).__name__}: {error}")
            raise logged.failure from error
