"""Turns a log of calls into the plain text that a run file keeps."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from pytest_connections._util.writing import encodable
from pytest_connections.results.run.calls import PARAGRAPH_BREAK, Call, Message
from pytest_connections.results.run.transcript import ToolCall

if TYPE_CHECKING:
    from dspy.lm15 import Request

    from pytest_connections.runtime.logged_call import LoggedCall

_ROLES = {"thinking": "thinking", "refusal": "refusal", "tool_call": "tool call", "tool_result": "tool result"}


def transcript(calls: Sequence[LoggedCall], tool_calls: Iterable[ToolCall] = ()) -> list[Call]:
    """The calls in the form of a run file. Each failed call in `tool_calls` is counted on the model call before it."""
    tool_errors = Counter(max(1, each.calls_before) for each in tool_calls if each.error is not None)
    return [
        Call(
            asker=call.asker,
            predictor=call.predictor,
            model=call.model,
            under_test=call.under_test,
            second_try=call.second_try,
            error=call.error and encodable(call.error),
            tool_errors=tool_errors[number],
            request=tuple(_request(call.request)) if call.request else (),
            **_outcome(call),
        )
        for number, call in enumerate(calls, start=1)
    ]


def _outcome(call: LoggedCall) -> dict[str, Any]:
    reply = call.reply
    if reply is None:
        return {}
    seconds = None if reply.seconds is None else round(reply.seconds, 4)
    outcome: dict[str, Any] = {"reused": reply.reused, "cost": reply.cost, "seconds": seconds}
    if response := reply.response:
        outcome["prompt_tokens"] = response.usage.input_tokens
        if call.request:  # an embedding's numbers are of no use to a reader
            outcome["completion_tokens"] = response.usage.output_tokens
            outcome["finish_reason"] = response.finish_reason
            outcome["reply"] = _messages("assistant", response.message.parts)
    return outcome


def _request(request: Request) -> list[Message]:
    messages: list[Message] = []
    if isinstance(request.system, str):
        messages.append(("system", encodable(request.system)))
    elif request.system:
        messages += _messages("system", request.system)
    if request.tools:
        messages.append(("tools", encodable("\n".join(map(_tool, request.tools)))))
    for message in request.messages:
        messages += _messages(message.role, message.parts)
    return messages


def _tool(tool: Any) -> str:
    if tool.type != "function":
        return str(tool.name)
    return f"{tool.name}({_json(tool.parameters.get('properties', {}))}): {tool.description or ''}"


def _messages(role: str, parts: Iterable[Any]) -> list[Message]:
    """Text and images that stand together make one message, and any other part one of its own."""
    messages: list[Message] = []
    for part in parts:
        kind, text = _ROLES.get(part.type, role), encodable(_text(part))
        if part.type == "tool_result" and part.is_error:
            kind = "tool error"
        if messages and kind == role == messages[-1][0]:
            text = messages.pop()[1].rstrip("\n") + PARAGRAPH_BREAK + text.lstrip("\n")
        messages.append((kind, text))
    return messages


def _text(part: Any) -> str:
    match part.type:
        case "text" | "thinking" | "refusal":
            return str(part.text)
        case "tool_call":
            return f"{part.name}({_json(part.input)})"
        case "tool_result":
            return f"{part.name or 'tool'}: " + PARAGRAPH_BREAK.join(map(_text, part.content))
        case "citation":
            return " ".join(filter(None, [part.title, part.url, part.text]))
        case "data":
            return _json(part.value)
    if part.data:
        return f"data:{part.media_type};base64,{part.data}"
    return f"[{part.type}: {part.url or part.file_id or part.path}]"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
