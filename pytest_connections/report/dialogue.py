"""A case's tool calls and its conversation, as lines for any report to draw."""

import json
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pytest_connections.results.run import Case
from pytest_connections.results.run.transcript import ToolCall


class ToolUse(NamedTuple):
    """A tool call as text.

    Attributes:
        call: The tool's name and arguments, as in `look_up({"city": "Oslo"})`.
        result: What it returned, or its error. It is empty if neither is known.
        failed: Whether `result` is an error.
    """

    call: str
    result: str
    failed: bool


class Said(NamedTuple):
    """A message of a conversation."""

    speaker: Literal["user", "agent"]
    text: str


def dialogue_of(case: Case) -> Iterator[Said | ToolUse]:
    """Yields a conversation in order: each of the user's messages, the tools that the agent called, and its reply."""
    for index, turn in enumerate(case.dialogue):
        yield Said("user", turn.user)
        yield from (_tool_use(each) for each in case.tool_calls if each.turn == index)
        if turn.agent is not None:
            yield Said("agent", turn.agent)


def tool_uses(case: Case) -> list[list[ToolUse]]:
    """For each of a case's model calls, the tools that were called after it. A dialogue shows its own instead."""
    uses: list[list[ToolUse]] = [[] for _ in case.calls]
    if not uses or case.dialogue:
        return uses
    for each in case.tool_calls:
        # A tool that ran before any model call is shown under the first.
        call_number = min(max(each.calls_before, 1), len(uses))
        uses[call_number - 1].append(_tool_use(each))
    return uses


def _tool_use(call: ToolCall) -> ToolUse:
    result = call.result if call.error is None else call.error
    text = "" if result is None else result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    return ToolUse(f"{call.name}({json.dumps(call.args, ensure_ascii=False)})", text, failed=call.error is not None)
