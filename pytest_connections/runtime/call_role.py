"""Takes the model calls of a program, a metric or a test to the gateway, and enters each in its log."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import dspy
from dspy.lm15 import Response

from pytest_connections._dspy.interception import InterceptedCall
from pytest_connections._dspy.modules import calling_module, name_of_predictor
from pytest_connections._util.pool import in_a_thread
from pytest_connections.lm.providers.route import Route
from pytest_connections.lm.stops import CallFailed, NoReply, StopCause, Stopped
from pytest_connections.results.run.calls import Asker
from pytest_connections.runtime.attribution import owned_by
from pytest_connections.runtime.logged_call import LoggedCall
from pytest_connections.runtime.play import Play
from pytest_connections.runtime.timing.clock import following

if TYPE_CHECKING:
    from pytest_connections.runtime.call_log import CallLog

UNDER_TEST_MARK = "is_under_test"
_NO_JUDGE = "no judge"
_ASYNC_TOOL = """\
The tool {name} is async, and sync code called it, which fails in plain DSPy too. Ask for the async path, with a \
module that has only an aforward:

class Agent(dspy.Module):
    def __init__(self):
        self.agent = dspy.ReAct(…)

    async def aforward(self, **inputs):
        return await self.agent.acall(**inputs)"""

_LAST_CALL: ContextVar[LoggedCall | None] = ContextVar("last_call", default=None)


@dataclass(frozen=True)
class CallRole:
    """The owner of the calls that a program, a metric or a test makes.

    It is both the `Owner` that `attribution` looks up, and the `Receiver` to which DSPy's calls are diverted.

    Attributes:
        log: The log in which the calls are entered.
        asker: Who makes them.
    """

    log: "CallLog"
    asker: Asker

    @contextmanager
    def active(self) -> Iterator[None]:
        """Own the block's calls, and make DSPy's model the one under test for a program, or the judge for a metric."""
        with owned_by(self), following(self.log.clock):
            if self.asker is Asker.TEST:  # a test chooses its own models
                yield
                return
            lm = self.log.lm if self.asker is Asker.PROGRAM else self.log.judge or dspy.BaseLM(_NO_JUDGE)
            with dspy.context(lm=lm, trace=[]):
                yield

    @contextmanager
    def in_another_thread(self, *, is_pool_job: bool) -> Iterator[None]:
        """Own the calls of a thread that the user's code started, or of a job that it gave to a pool.

        The thread gets our model but none of the program's own DSPy settings, which DSPy would not pass on either.
        """
        job = object()
        if is_pool_job:  # a job that the program stopped waiting for may still make calls
            self.log.pool_jobs.add(job)
        try:
            with self.active():
                yield
        finally:
            self.log.pool_jobs.discard(job)

    @property
    def is_over(self) -> bool:
        """Whether the logged block has ended, and so has every job that it gave to a pool."""
        return self.log.has_ended and not self.log.pool_jobs

    def receiver(self) -> Self:
        """What answers the calls, which is this object itself."""
        return self

    def tool_observer(self) -> Play | None:
        """The play in which tool calls are noted, if a program is playing."""
        return self.log.play

    def on_parse_error(self) -> None:
        """Mark the last reply in this context as one that the adapter could not read."""
        if call := _LAST_CALL.get():
            call.unparsed = True

    def on_async_tool(self, name: str) -> None:
        """Fail the run, because sync code has called the async tool of this name."""
        if self.asker is not Asker.TEST:
            self.log.refuse(_ASYNC_TOOL.format(name=name))

    def complete(self, call: InterceptedCall, entries: list[LoggedCall] | None = None) -> list[Response]:
        """Answer each request of a call. An async call comes with the `entries` that it has already logged."""
        log, is_async = self.log, entries is not None
        entries = entries or self._log_requests(call)
        with self._on_the_plays_clock(entries, is_async=is_async):
            with self._logging_failure(entries[0], is_free=True):
                route = self._route(call)
            for index, (logged, request) in enumerate(zip(entries, call.requests, strict=True)):
                logged.model, logged.under_test = route.name, self._is_under_test(call.lm, route)
                with self._logging_failure(logged, is_free=route.is_local):
                    if log.recorded_reply:
                        reply = logged.reply = log.recorded_reply(logged)
                    else:
                        sample = self._sample_id(call, route, index)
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
        """Like `complete`, without blocking the event loop."""
        # Shielded, because a call that the program stops waiting for is paid for all the same.
        return await asyncio.shield(
            asyncio.wrap_future(in_a_thread(partial(self.complete, call, self._log_requests(call))))
        )

    def embed(
        self, model: str, settings: Mapping[str, Any], texts: list[str], *, is_async: bool = False
    ) -> list[list[float]]:
        """Log an embedding of the texts, and return their vectors from the gateway."""
        logged = LoggedCall(self.asker, "embedder", model)
        self.log.add(logged)
        with self._on_the_plays_clock([logged], is_async=is_async), self._logging_failure(logged, is_free=False):
            vectors, logged.reply = self.log.gateway.embed(model, settings, texts, self.log.options)
        return vectors

    async def aembed(self, model: str, settings: Mapping[str, Any], texts: list[str]) -> list[list[float]]:
        """Like `embed`, without blocking the event loop."""
        return await asyncio.wrap_future(in_a_thread(partial(self.embed, model, settings, texts, is_async=True)))

    def _log_requests(self, call: InterceptedCall) -> list[LoggedCall]:
        """Enter each request of a call in the log, before it is sent."""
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

    def _sample_id(self, call: InterceptedCall, route: Route, index: int) -> list[object]:
        """What tells this reply apart from other replies to the same request, in the store."""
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
        """Whether this is the model under test: the very object, a copy of it, or its name at the same server."""
        if self.asker is Asker.USER:
            return False
        ours = self.log.lm
        if lm is ours or lm.model != ours.model:
            return lm is ours
        is_same_server = isinstance(lm.engine, str) and route.endpoint == self.log.gateway.route(ours).endpoint
        return hasattr(lm, UNDER_TEST_MARK) or is_same_server

    @contextmanager
    def _on_the_plays_clock(self, calls: list[LoggedCall], *, is_async: bool) -> Iterator[None]:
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
    def _logging_failure(self, logged: LoggedCall, *, is_free: bool) -> Iterator[None]:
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
