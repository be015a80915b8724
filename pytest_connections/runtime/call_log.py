"""The log of the model calls that a case or a compile makes.

Whether a case is an error, which model answered it, its cost and its transcript are all read from this log. So they are
right whatever the user's code did with a reply or an exception.
"""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import dspy

from pytest_connections._util.pool import in_a_thread
from pytest_connections.lm.gateway import CallOptions, Gateway
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.stops import NoReply, StopCause, Stopped
from pytest_connections.results.run import Usage
from pytest_connections.results.run.calls import Asker
from pytest_connections.runtime.attribution import OWNER, owned_by
from pytest_connections.runtime.call_role import UNDER_TEST_MARK, CallRole
from pytest_connections.runtime.logged_call import LoggedCall
from pytest_connections.runtime.play import Play
from pytest_connections.runtime.timing.clock import Clock, following


def under_test(lm: dspy.BaseLM) -> dspy.BaseLM:
    """A copy of a model that is marked as the one under test. The copies that a program makes of it keep the mark."""
    marked = lm.copy()
    setattr(marked, UNDER_TEST_MARK, True)
    return marked


@dataclass(eq=False)
class CallLog:
    """The calls of a case, a compile or the tests, or of one part of those.

    Attributes:
        gateway: What answers the calls.
        lm: The model under test.
        judge: The model that the metric runs under.
        repeat: Which repeat of its example this is. Each repeat gets replies of its own.
        options: How the gateway treats the calls, such as their priority.
        only_free: Whether paid models are refused, as under a bare `pytest`.
        abandoned: Set once the result is no longer needed, which refuses further calls.
        calls: The calls so far, in the order in which they were made.
        parent: The log that this one is a part of, which gets its calls too.
        clock: The time that the program or metric sees, while this part is one play of it.
        play: Where the tool calls and the dialogue are noted, while this part is one play of the program.
        predictor_names: The names of the playing program's predictors.
        before_call: Is given each predictor as it makes a call, and may refuse the call.
        recorded_reply: Answers in the gateway's place, while a play is repeated on its own replies.
        has_ended: Whether the block that it logs has ended.
        pool_jobs: A token for each job that the block gave to a thread pool and that is still running.
        times_asked: How often each uncached request has been made, so that each time gets a reply of its own.
    """

    gateway: Gateway
    lm: dspy.BaseLM
    judge: dspy.BaseLM | None = None
    repeat: int = 0
    options: CallOptions = field(default_factory=CallOptions)
    only_free: bool = False
    abandoned: threading.Event = field(default_factory=threading.Event)
    calls: list[LoggedCall] = field(default_factory=list)
    parent: "CallLog | None" = None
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
            with CallRole(self, Asker.PROGRAM).active():
                yield self
        finally:
            self.has_ended = True

    @contextmanager
    def part(self, options: CallOptions | None = None, asker: Asker = Asker.PROGRAM, **changes: Any) -> Iterator[Self]:
        """Give the calls in the block a log of their own, as a part of this one. DSPy's settings stay the same.

        Args:
            options: The gateway's options for those calls, if they differ.
            asker: Who makes the calls.
            changes: Other attributes in which the new log differs from this one.
        """
        fresh: dict[str, Any] = {"calls": [], "parent": self, "has_ended": False, "pool_jobs": set()}
        part = replace(self, options=options or self.options, **fresh | changes)
        try:
            with owned_by(CallRole(part, asker)):
                yield part
        finally:
            part.has_ended = True

    @contextmanager
    def playing(self, asker: Asker, play: Play | None = None, **changes: Any) -> Iterator[Self]:
        """Like `part`, for one play of the user's program or metric, which gets a clock of its own.

        The block ends only once every call has been answered. One that the play gave up on is still paid for.

        Args:
            asker: Whether it is the program or the metric.
            play: Where to note the program's tool calls and dialogue.
            changes: As for `part`.
        """
        clock = Clock()
        with self.part(asker=asker, clock=clock, play=play, times_asked=Counter(), **changes) as part:
            if play:
                play.calls = part.calls
            role = CallRole(part, asker)
            try:
                with role.active() if asker is Asker.METRIC else following(clock):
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
        """Enter a call in this log, and in each log that this one is a part of."""
        self.calls.append(call)
        if self.parent:
            self.parent.add(call)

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
        """Embed texts for a thread that batches the queries of many cases, as DSPy's own retriever does.

        Each text is a request of its own. Which texts share a batch is down to chance, so a later run would not find a
        stored reply to the batch.
        """
        role = CallRole(self, Asker.TEST)
        futures = [in_a_thread(partial(role.embed, model, settings, [text])) for text in texts]
        try:
            return [future.result()[0] for future in futures]
        except NoReply as failure:  # it would end that thread, and leave the cases waiting for ever
            raise RuntimeError(str(failure)) from failure


def log_if_any() -> CallLog | None:
    """The log of the case, compile or test that the running code belongs to, or None outside a run."""
    owner = OWNER.get()
    return owner.log if isinstance(owner, CallRole) else None


def current_log() -> CallLog:
    """The log of the case or compile that the running code belongs to."""
    if (log := log_if_any()) is None:
        raise RuntimeError("No case or compile is being recorded.")
    return log
