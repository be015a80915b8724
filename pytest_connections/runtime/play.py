"""What happens in one play of a program, beside its model calls: its tool calls, and what is said."""

from __future__ import annotations

import copy
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pytest_connections._util.plain import plain
from pytest_connections._util.writing import encodable
from pytest_connections.results.run import known_sum
from pytest_connections.results.run.calls import Asker
from pytest_connections.results.run.transcript import DialogueTurn, ToolCall, Transcript

if TYPE_CHECKING:
    from dspy.lm15 import Request

    from pytest_connections.runtime.logged_call import LoggedCall


@dataclass(eq=False)
class _LoggedToolCall:
    """A tool call, as far as it is known.

    Attributes:
        call_id: The id that the model gave its request.
        was_seen_to_run: False while it is only a model's request.
    """

    call: ToolCall
    call_id: str | None = None
    was_seen_to_run: bool = False
    has_outcome: bool = False

    def returned(self, result: object) -> None:
        self.call, self.has_outcome = self.call.model_copy(update={"result": _json_copy(result)}), True

    def failed(self, error: str) -> None:
        self.call, self.has_outcome = self.call.model_copy(update={"error": encodable(error)}), True


@dataclass(eq=False)
class Play:
    """The record of one play. It is filled in as the play goes on, so a miss or an error loses none of it.

    A tool call is known from up to three events: a model asks for it, DSPy runs it, and the program tells the model
    its result. A program that runs plain functions itself shows only the first and the last.

    Attributes:
        calls: Its model calls, a simulated user's included.
        dialogue: The turns of its conversation, if it holds one.
        input_copies: The copies of the inputs that the program was given, each under the id of its original.
    """

    calls: list[LoggedCall] = field(default_factory=list)
    dialogue: list[DialogueTurn] = field(default_factory=list)
    input_copies: dict[int, Any] = field(default_factory=dict)
    _tool_calls: list[_LoggedToolCall] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def transcript(self) -> Transcript:
        """What the program has done so far."""
        answered = [(call, call.reply) for call in self.calls if call.asker is Asker.PROGRAM and call.reply]
        usages = [reply.response.usage for call, reply in answered if call.request]
        return Transcript(
            tool_calls=tuple(logged.call for logged in self._tool_calls),
            calls=len(usages),
            tokens=known_sum(count for usage in usages for count in (usage.input_tokens, usage.output_tokens)),
            cost=known_sum(reply.cost for _, reply in answered),
        )

    def tool_requested(self, name: str, args: Mapping[str, Any], call_id: str | None) -> None:
        """Note that a model has asked for a tool."""
        self._tool_calls.append(_LoggedToolCall(self._new_call(name, args), call_id))

    def tool_started(self, name: str, args: Mapping[str, Any]) -> _LoggedToolCall:
        """Note that a tool is being run. It takes the place of the model's request for it, if there was one."""
        call = self._new_call(name, args)
        with self._lock:
            requests = [each for each in self._unanswered() if each.call.name == name and not each.was_seen_to_run]
            # A program may add arguments of its own, such as the id of the customer.
            logged = next((each for each in requests if each.call.args == call.args), next(iter(requests), None))
            if logged is None:
                logged = _LoggedToolCall(call)
                self._tool_calls.append(logged)
            logged.call, logged.was_seen_to_run = logged.call.model_copy(update={"args": call.args}), True
        return logged

    def tool_reported(self, name: str | None, call_id: str | None, result: object, *, is_error: bool) -> None:
        """Note the result that the program reports to a model, as the outcome of a tool call that has none yet."""
        with self._lock:
            for logged in self._unanswered():
                if logged.call_id == call_id if logged.call_id else logged.call.name == name:
                    if is_error:
                        logged.failed(str(result))
                    else:
                        logged.returned(result)
                    return

    def request_sent(self, request: Request) -> None:
        """Note the tool results that a request reports, which are those after its last tool call."""
        for message in reversed(request.messages):
            for part in message.parts:
                if part.type == "tool_call":
                    return
                if part.type == "tool_result":
                    text = "\n".join(each.text for each in part.content if each.type == "text")
                    self.tool_reported(part.name, part.id, text, is_error=part.is_error)

    def _new_call(self, name: str, args: Mapping[str, Any]) -> ToolCall:
        return ToolCall(
            name=encodable(name),
            args={encodable(key): _json_copy(value) for key, value in args.items()},
            turn=max(0, len(self.dialogue) - 1),
            calls_before=len(self.calls),
        )

    def _unanswered(self) -> list[_LoggedToolCall]:
        """The calls with no outcome yet, the latest reply's first: the program may have dropped older ones."""
        waiting = [logged for logged in self._tool_calls if not logged.has_outcome]
        return sorted(waiting, key=lambda logged: -logged.call.calls_before)


def _json_copy(value: object) -> Any:
    """A value as JSON data. It is read from a copy, because reading an iterator would use it up."""
    try:
        return plain(copy.deepcopy(value))
    except Exception:  # a generator or an open connection, for example
        return f"<{type(value).__name__}>"
