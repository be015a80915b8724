"""The log of the model calls that a case or a compile makes.

Whether a case is an error, which model answered it, its cost and its transcript are all read from this log. So they are
right whatever the user's code did with a reply or an exception.
"""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import dspy
from dspy.lm15 import Request, Response

from pytest_connections._dspy.interception import InterceptedCall
from pytest_connections._dspy.modules import calling_module, name_of_predictor
from pytest_connections._util.pool import in_a_thread
from pytest_connections.lm.gateway import CallOptions, Gateway
from pytest_connections.lm.providers.route import Route
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.stops import CallFailed, NoReply, StopCause, Stopped
from pytest_connections.results.run import Usage
from pytest_connections.results.run.calls import Asker
from pytest_connections.runtime.attribution import OWNER, owned_by
from pytest_connections.runtime.clock import Clock, following
from pytest_connections.runtime.play import Play

_UNDER_TEST = "is_under_test"
_NO_JUDGE = "no judge"
_ASYNC_TOOL = """\
The tool {name} is async, and sync code called it, which fails in plain DSPy too. Ask for the async path, with a \
module that has only an aforward:

class Agent(dspy.Module):
    def __init__(self):
        self.agent = dspy.ReAct(…)

    async def aforward(self, **inputs):
        return await self.agent.acall(**inputs)"""


@dataclass(eq=False)
class LoggedCall:
    """One request, and once it has ended, its `reply` or its `failure`.

    Attributes:
        predictor: The name of the predictor that asked.
        outputs: The names of that predictor's output fields.
        under_test: Whether the model under test answered, and not one of the program's own.
        second_try: Whether DSPy is asking again because the last reply did not parse.
        request: None for an embedding.
        unparsed: Whether the adapter could not read the reply.
        clock: That of the play which made the call.
        asked_at: When the call was made, by that clock.
    """

    asker: Asker
    predictor: str
    model: str
    outputs: tuple[str, ...] = ()
    under_test: bool = False
    second_try: bool = False
    request: Request | None = None
    reply: Reply | None = None
    failure: NoReply | None = None
    unparsed: bool = False
    clock: Clock | None = None
    asked_at: float = 0.0
    ended: threading.Event = field(default_factory=threading.Event)

    @property
    def error(self) -> str | None:
        return str(self.failure) if self.failure else None

    @property
    def seconds_awaited(self) -> float | None:
        """How long its reply took, or less if the play returned without it. None if that time is unknown."""
        seconds = self.reply.seconds if self.reply else None
        if seconds is None or self.clock is None or self.clock.ended_at is None:
            return seconds
        return min(seconds, max(0.0, self.clock.ended_at - self.asked_at))


_LAST_CALL: ContextVar[LoggedCall | None] = ContextVar("last_call", default=None)


def under_test(lm: dspy.BaseLM) -> dspy.BaseLM:
    """A copy of a model that is marked as the one under test. The copies that a program makes of it keep the mark."""
    marked = lm.copy()
    setattr(marked, _UNDER_TEST, True)
    return marked


@dataclass(eq=False)
class CallLog:
    """The calls of a case, a compile or the tests, or of one part of those.

    Attributes:
        lm: The model under test.
        judge: The model that the metric runs under.
        repeat: Which repeat of its example this is. Each repeat gets replies of its own.
        only_free: Whether paid models are refused, as under a bare `pytest`.
        abandoned: Set once the result is no longer needed, which refuses further calls.
        whole: The log that this one is a part of, which gets its calls too.
        clock: The time that the program or metric sees, while this part is one play of it.
        play: Where the tool calls and the dialogue are noted, while this part is one play of the program.
        predictor_names: The names of the playing program's predictors.
        before_call: Is given each predictor as it makes a call, and may refuse the call.
        recorded_reply: Answers in the gateway's place, while a play is repeated on its own replies.
    """

    gateway: Gateway
    lm: dspy.BaseLM
    judge: dspy.BaseLM | None = None
    repeat: int = 0
    options: CallOptions = field(default_factory=CallOptions)
    only_free: bool = False
    abandoned: threading.Event = field(default_factory=threading.Event)
    calls: list[LoggedCall] = field(default_factory=list)
    whole: "CallLog | None" = None
    clock: Clock | None = None
    play: Play | None = None
    predictor_names: Mapping[str, str] = field(default_factory=dict)
    before_call: Callable[[dspy.Module | None], None] | None = None
    recorded_reply: Callable[[LoggedCall], Reply] | None = None
    has_ended: bool = False
    pool_jobs: set[object] = field(default_factory=set)
    times_asked: Counter[str] = field(default_factory=Counter)

    @contextmanager
    def recording(self) -> Iterator[Self]:
        """Log the calls of a case or a compile, with the model under test as DSPy's model."""
        self.judge = self.judge or dspy.settings.lm
        try:
            with _CallRole(self, Asker.PROGRAM).with_its_model():
                yield self
        finally:
            self.has_ended = True

    @contextmanager
    def part(self, options: CallOptions | None = None, asker: Asker = Asker.PROGRAM, **changes: Any) -> Iterator[Self]:
        """Give the calls in the block a log of their own, with these fields changed. DSPy's settings stay the same."""
        fresh: dict[str, Any] = {"calls": [], "whole": self, "has_ended": False, "pool_jobs": set()}
        part = replace(self, options=options or self.options, **fresh | changes)
        try:
            with owned_by(_CallRole(part, asker)):
                yield part
        finally:
            part.has_ended = True

    @contextmanager
    def playing(self, asker: Asker, play: Play | None = None, **changes: Any) -> Iterator[Self]:
        """A part for one play of the user's program or metric, with a clock of its own.

        It ends only when the calls that the play stopped waiting for have been answered, since they are paid for.
        """
        clock = Clock()
        with self.part(asker=asker, clock=clock, play=play, times_asked=Counter(), **changes) as part:
            if play:
                play.calls = part.calls
            role = _CallRole(part, asker)
            try:
                with role.with_its_model() if asker is Asker.METRIC else following(clock):
                    yield part
            finally:
                clock.end()
                for call in part.calls[:]:
                    if not self.gateway.stopped:
                        call.ended.wait()

    @property
    def usage(self) -> Usage:
        """What this run has paid for these calls."""
        return Usage.total(call.reply.usage for call in self.calls if call.reply)

    def add(self, call: LoggedCall) -> None:
        self.calls.append(call)
        if self.whole:
            self.whole.add(call)

    def raise_any_failure(self) -> None:
        """Raise again the failure of any call, which the user's code may have caught."""
        failures = [call.failure for call in self.calls if call.failure]
        for failure in failures:
            if isinstance(failure, Stopped):
                raise failure.again()
        if failures:
            raise type(failures[0])(str(failures[0]))
        if (stopped := self.gateway.stopped) and stopped.cause is StopCause.UNMEASURABLE:
            raise stopped.again()

    def refuse(self, message: str) -> Stopped:
        """Fail the run because its numbers could not be trusted, and return the error to raise."""
        return self.gateway.stop(Stopped(StopCause.UNMEASURABLE, message))

    def embed_for_many(self, model: str, settings: Mapping[str, Any], texts: list[str]) -> list[list[float]]:
        """Embed for a thread that gathers the queries of many cases, as that of DSPy's own retriever does.

        Each text is asked for by itself: which ones meet is chance, and the next run must find their replies.
        """
        role = _CallRole(self, Asker.TEST)
        futures = [in_a_thread(partial(role.embed, model, settings, [text])) for text in texts]
        try:
            return [future.result()[0] for future in futures]
        except NoReply as failure:  # it would end that thread, and leave the cases waiting for ever
            raise RuntimeError(str(failure)) from failure


def log_if_any() -> CallLog | None:
    """The log of the case, compile or test that the running code belongs to, or None outside a run."""
    owner = OWNER.get()
    return owner.log if isinstance(owner, _CallRole) else None


def current_log() -> CallLog:
    """The log of the case or compile that the running code belongs to."""
    if (log := log_if_any()) is None:
        raise RuntimeError("No case or compile is being recorded.")
    return log


@dataclass(frozen=True)
class _CallRole:
    """The owner of the calls that a program, a metric or a test makes. It takes them to the gateway, and logs them."""

    log: CallLog
    asker: Asker

    @contextmanager
    def with_its_model(self) -> Iterator[None]:
        with owned_by(self), following(self.log.clock):
            if self.asker is Asker.TEST:  # a test chooses its own models
                yield
                return
            lm = self.log.lm if self.asker is Asker.PROGRAM else self.log.judge or dspy.BaseLM(_NO_JUDGE)
            with dspy.context(lm=lm, trace=[]):
                yield

    @contextmanager
    def in_another_thread(self, *, is_pool_job: bool) -> Iterator[None]:
        """The thread gets our model, and none of the program's own settings, which DSPy would not pass on either."""
        job = object()
        if is_pool_job:  # a job that the program stopped waiting for may still make calls
            self.log.pool_jobs.add(job)
        try:
            with self.with_its_model():
                yield
        finally:
            self.log.pool_jobs.discard(job)

    @property
    def is_over(self) -> bool:
        return self.log.has_ended and not self.log.pool_jobs

    def receiver(self) -> Self:
        return self

    def tool_observer(self) -> Play | None:
        return self.log.play

    def on_parse_error(self) -> None:
        if call := _LAST_CALL.get():
            call.unparsed = True

    def on_async_tool(self, name: str) -> None:
        if self.asker is not Asker.TEST:
            self.log.refuse(_ASYNC_TOOL.format(name=name))

    def complete(self, call: InterceptedCall, entries: list[LoggedCall] | None = None) -> list[Response]:
        """Answer each request of a call. An async call comes with the `entries` that it has already logged."""
        log, is_async = self.log, entries is not None
        entries = entries or self._log_requests(call)
        with self._taking_their_time(entries, is_async=is_async):
            with self._attempting(entries[0], is_free=True):
                route = self._route(call)
            for index, (logged, request) in enumerate(zip(entries, call.requests, strict=True)):
                logged.model, logged.under_test = route.name, self._is_under_test(call.lm, route)
                with self._attempting(logged, is_free=route.is_local):
                    if log.recorded_reply:
                        reply = logged.reply = log.recorded_reply(logged)
                    else:
                        sample = self._sample(call, route, index)
                        reply = logged.reply = log.gateway.complete(route, request, sample, log.options)
                if reply.rejected:  # the server found the model's output unusable, and DSPy would raise that
                    logged.unparsed = True
                    raise reply.error()
        responses = [logged.reply.response for logged in entries if logged.reply]
        if log.play and not entries[0].outputs:  # a predictor's tool calls are read from its output fields instead
            for asked in responses[0].tool_calls:
                log.play.tool_requested(asked.name, asked.input, asked.id)
        return responses

    async def acomplete(self, call: InterceptedCall) -> list[Response]:
        # Shielded, because a call that the program stops waiting for is paid for all the same.
        return await asyncio.shield(
            asyncio.wrap_future(in_a_thread(partial(self.complete, call, self._log_requests(call))))
        )

    def embed(
        self, model: str, settings: Mapping[str, Any], texts: list[str], *, is_async: bool = False
    ) -> list[list[float]]:
        logged = LoggedCall(self.asker, "embedder", model)
        self.log.add(logged)
        with self._taking_their_time([logged], is_async=is_async), self._attempting(logged, is_free=False):
            vectors, logged.reply = self.log.gateway.embed(model, settings, texts, self.log.options)
        return vectors

    async def aembed(self, model: str, settings: Mapping[str, Any], texts: list[str]) -> list[list[float]]:
        return await asyncio.wrap_future(in_a_thread(partial(self.embed, model, settings, texts, is_async=True)))

    def _log_requests(self, call: InterceptedCall) -> list[LoggedCall]:
        predictor = calling_module()
        if self.log.before_call:
            self.log.before_call(predictor)
        name = name_of_predictor(predictor, self.log.predictor_names)
        outputs = tuple(predictor.signature.output_fields) if isinstance(predictor, dspy.Predict) else ()
        entries = [
            LoggedCall(self.asker, name, call.lm.model, outputs, second_try=call.is_second_try, request=request)
            for request in call.requests
        ]
        for logged in entries:
            self.log.add(logged)
        if self.log.play:
            self.log.play.request_sent(call.requests[0])
        _LAST_CALL.set(entries[-1])
        return entries

    def _sample(self, call: InterceptedCall, route: Route, index: int) -> list[object]:
        """What tells this reply from other replies to the same request."""
        sample = [self.log.repeat, call.rollout_id, index]
        if not call.may_be_cached and not route.is_local:  # without DSPy's cache, asking twice gives two replies
            asked = repr((call.requests[index], sample))
            sample.append(self.log.times_asked[asked])
            self.log.times_asked[asked] += 1
        return sample

    def _route(self, call: InterceptedCall) -> Route:
        if call.lm.model == _NO_JUDGE:
            raise self.log.refuse(
                "The metric calls a model, and has none: the model under test must not mark itself. "
                "Give the task a judge=MODEL, or call dspy.configure(lm=…)."
            )
        return self.log.gateway.route(call.lm, call.options)

    def _is_under_test(self, lm: dspy.BaseLM, route: Route) -> bool:
        if self.asker is Asker.USER:
            return False
        ours = self.log.lm
        if lm is ours or lm.model != ours.model:
            return lm is ours
        is_same_server = isinstance(lm.engine, str) and route.endpoint == self.log.gateway.route(ours).endpoint
        return hasattr(lm, _UNDER_TEST) or is_same_server

    @contextmanager
    def _taking_their_time(self, calls: list[LoggedCall], *, is_async: bool) -> Iterator[None]:
        """Stop the play's clock while the calls are in the gateway, and then let their recorded time pass."""
        clock = self.log.clock
        asked = clock.stop() if clock else 0.0
        for call in calls:
            call.clock, call.asked_at = clock, asked
        try:
            with following(None):
                yield
        finally:
            for call in calls:
                call.ended.set()
            if clock:
                clock.resume()
                replies = [call.reply for call in calls if call.reply]
                seconds = sum(reply.seconds or 0.0 for reply in replies)
                clock.wait_for_reply(asked, seconds, was_stored=any(each.reused for each in replies), is_async=is_async)

    @contextmanager
    def _attempting(self, logged: LoggedCall, *, is_free: bool) -> Iterator[None]:
        """Refuse a call that must not be made, and note in the log why one failed."""
        try:
            if self.log.abandoned.is_set():
                raise Stopped(StopCause.NOT_NEEDED, "The case is no longer needed.")
            if self.log.only_free and not is_free:
                raise self.log.refuse(
                    f"A bare `pytest` spends nothing, and {logged.model} was asked. Name the eval's folder."
                )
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
