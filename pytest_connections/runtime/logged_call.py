"""One entry of a `CallLog`."""

import threading
from dataclasses import dataclass, field

from dspy.lm15 import Request

from pytest_connections.lm.reply import Reply
from pytest_connections.lm.stops import NoReply
from pytest_connections.results.run.calls import Asker
from pytest_connections.runtime.timing.clock import Clock


@dataclass(eq=False)
class LoggedCall:
    """One request to a model, and once it has ended, its reply or its failure.

    Attributes:
        asker: Who made it: the program, the metric, a simulated user or the test.
        predictor: The name of the predictor that asked.
        model: The model that was asked.
        outputs: The names of the predictor's output fields.
        under_test: Whether that is the model under test, and not one of the program's own.
        second_try: Whether DSPy is asking again because the last reply did not parse.
        request: What was sent. It is None for an embedding.
        reply: What came back, if anything has.
        failure: Why there is no reply, if the call failed.
        unparsed: Whether the adapter could not read the reply.
        clock: The clock of the play that made the call.
        asked_at: When the call was made, by that clock.
        ended: Is set once the call has left the gateway.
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
        """The message of its failure, if it failed."""
        return str(self.failure) if self.failure else None

    @property
    def seconds_awaited(self) -> float | None:
        """How long its reply took, or less if the play returned without it. None if that time is unknown."""
        seconds = self.reply.seconds if self.reply else None
        if seconds is None or self.clock is None or self.clock.ended_at is None:
            return seconds
        return min(seconds, max(0.0, self.clock.ended_at - self.asked_at))
