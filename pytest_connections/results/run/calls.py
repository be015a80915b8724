"""What a case sent to models, and what came back."""

from collections.abc import Callable
from enum import StrEnum
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel

PARAGRAPH_BREAK = "\n\n"

Message = tuple[str, str]
"""A role and a text. Beside the chat roles there are `tools`, `thinking`, `refusal`, `tool call`, `tool result` and
`tool error`. An image or a file is a `data:` URL in the text."""


@lru_cache(maxsize=512)
def _first_copy(message: Message) -> Message:
    """Return an equal message that was seen before, so that instructions and demos are held in memory only once."""
    return message


class Asker(StrEnum):
    """Who made a call: the program, its metric, a conversation's simulated user, or the test.

    In a compile, `PROGRAM` covers the optimizer too.
    """

    PROGRAM = "program"
    METRIC = "metric"
    USER = "user"
    TEST = "test"


class Miss(StrEnum):
    """Why the model gave no usable answer. Each value is the word that reports show."""

    CUT_OFF = "cut off"
    FILTERED = "filtered"
    REFUSED = "refused"
    EMPTY = "empty"
    UNREADABLE = "unreadable"
    OUT_OF_TURNS = "out of turns"


class Call(BaseModel):
    """One request to a model and its reply, as the run file keeps them.

    Attributes:
        asker: Who made the call.
        predictor: The name of the predictor that made it.
        model: The model that was asked.
        under_test: Whether that is the model under test.
        second_try: Whether DSPy asked again because the reply before did not parse.
        reused: Whether the reply was not bought for this call. Its cost, time and tokens date from when it was.
        error: Why there is no reply, if the call failed.
        cost: The reply's price in dollars, if it is known.
        seconds: How long the provider took, if that is known.
        prompt_tokens: The tokens read, if the provider counted them.
        completion_tokens: The tokens written, if the provider counted them.
        finish_reason: Why the reply ended.
        tool_errors: How many tools failed between this call and the next.
        request: The messages sent.
        reply: The messages received.
    """

    asker: Asker
    predictor: str
    model: str
    under_test: bool
    second_try: bool = False
    reused: bool = False
    error: str | None = None
    cost: float | None = None
    seconds: float | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    finish_reason: str = "stop"
    tool_errors: int = 0
    request: tuple[Annotated[Message, AfterValidator(_first_copy)], ...] = ()
    reply: tuple[Message, ...] = ()

    def as_json(self, written: Callable[[Message, bool], object]) -> dict[str, Any]:
        """The call as JSON data, without the fields that have their default.

        Args:
            written: Gives what is stored for a message, from the message and whether it is the last of its side.
        """
        data = {name: value for name, value in vars(self).items() if value != _DEFAULTS[name]}
        for side, messages in (("request", self.request), ("reply", self.reply)):
            data[side] = [written(message, message is messages[-1]) for message in messages]
        return data


_DEFAULTS = {name: field.default for name, field in Call.model_fields.items()}
