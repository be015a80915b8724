"""What an agent did in a case: the tools that it called, what that took, and what was said."""

from typing import Any

from pydantic import BaseModel


class ToolCall(BaseModel, frozen=True):
    """One call of a tool. `args` and `result` are JSON data, as they were at the time of the call.

    Attributes:
        name: The tool's name.
        args: Its arguments, by name.
        result: What it returned. For a plain function that the program ran itself, this is what the model was told,
            or None if the model was not told in the form of a tool result.
        error: Why it failed, as in `KeyError: 'A17'`, or None if it did not.
        turn: In a conversation, the index of the turn in which it was called.
        calls_before: How many model calls the case had made by then, a simulated user's included.
    """

    name: str
    args: dict[str, Any] = {}
    result: Any = None
    error: str | None = None
    turn: int = 0
    calls_before: int = 0


class Transcript(BaseModel, frozen=True):
    """What a program did for one example. The calls of a judge or a simulated user are no part of it.

    A stored reply counts as it did when it was bought, so a rerun gives the same transcript.

    Attributes:
        tool_calls: Its tool calls, in order.
        calls: How many times it called a language model.
        tokens: The tokens that those calls read and wrote, or None if the provider did not count them.
        cost: What its replies cost in dollars, or None if a price is unknown.
    """

    tool_calls: tuple[ToolCall, ...] = ()
    calls: int = 0
    tokens: int | None = 0
    cost: float | None = 0.0


class DialogueTurn(BaseModel, frozen=True):
    """One exchange of a conversation.

    Attributes:
        user: What the user said.
        agent: What the agent replied, or None if it gave no reply.
    """

    user: str
    agent: str | None = None
