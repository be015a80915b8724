"""A model's reply, with what it cost and how long it took."""

from dataclasses import dataclass
from typing import NamedTuple

import dspy
from dspy.lm15 import Response

from pytest_connections.results.run import Usage


class Rejection(NamedTuple):
    """An error by which a server reported the model's own failure, such as a filtered reply.

    Attributes:
        error_class: The name of the exception that DSPy raises for it.
        message: That exception's message.
        status: The HTTP status.
    """

    error_class: str
    message: str
    status: int | None


@dataclass(frozen=True)
class Reply:
    """What the gateway returns for a request.

    Attributes:
        response: What the model said. If `rejection` is set, it is empty and shows only the kind of failure.
        usage: What this run paid for the reply just now. For a reused reply that is nothing.
        cost: What the reply cost when it was bought, in dollars, or None if that is unknown.
        seconds: How long it took then. None for a reply from a batch, whose hours say nothing about the model.
        asked: When it was first asked for, in epoch seconds, before any wait for a slot.
        reused: Whether it came from the store.
        rejection: The error that plain DSPy would raise in place of returning a response.
        key: Its request's key in the store.
        unknown_ending: The provider's finish reason, if it is one that we do not know. If the program gets no answer
            from such a reply, nobody can say whether the model or the provider failed.
    """

    response: Response
    usage: Usage
    cost: float | None
    seconds: float | None
    asked: float = 0.0
    reused: bool = False
    rejection: Rejection | None = None
    key: str | None = None
    unknown_ending: str | None = None

    @property
    def rejected(self) -> bool:
        """Whether plain DSPy would raise `error()` for this reply."""
        return self.rejection is not None

    def error(self) -> Exception:
        """Return the exception that plain DSPy would raise for a rejected reply."""
        assert self.rejection
        name, message, status = self.rejection
        error: Exception = getattr(dspy, name, dspy.LMError)(message=message, model=self.response.model, status=status)
        return error
