"""A ready metric for agents: did it call the tools that it should have?"""

import json
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import dspy

from pytest_connections._util.errors import UsageError
from pytest_connections._util.plain import plain
from pytest_connections.results.run.transcript import ToolCall, Transcript
from pytest_connections.task.cells import written_value


class _Expected(NamedTuple):
    """A call that should be made. Without `args`, any arguments will do."""

    name: str
    args: dict[str, Any] | None

    def is_met_by(self, call: ToolCall) -> bool:
        return call.name == self.name and self.args in (None, call.args)


class ToolCallMatch:
    """A metric that compares a case's tool calls with the expected ones. Its feedback names the differences.

    By default the calls must be exactly those, in that order. A call that raised did nothing, so it neither meets an
    expectation nor counts as extra.

    Args:
        field: The examples' field that lists the expected calls. Each is a tool's name, which any arguments meet, or
            `{"name": …, "args": {…}}`, whose arguments must all be equal. In a table, the list is written as JSON.
        ordered: Whether the calls must come in the order of the list.
        allow_extra: Whether other calls may be made too.
        only: The names of the tools to look at, on both sides. Default: all.
    """

    def __init__(
        self, field: str, *, ordered: bool = True, allow_extra: bool = False, only: Collection[str] | None = None
    ) -> None:
        if only is not None and (isinstance(only, str) or not only or not all(isinstance(name, str) for name in only)):
            raise TypeError(f'ToolCallMatch takes a list of the names of tools, as in only=["refund"], not {only!r}.')
        self.field = field
        self.ordered = ordered
        self.allow_extra = allow_extra
        self.only = only

    def __call__(self, example: dspy.Example, prediction: Any, transcript: Transcript) -> dict[str, Any]:
        """Give `success`, and as `feedback` the calls that were missing, extra or out of order."""
        expected = [each for each in self._expected(example) if self._looks_at(each.name)]
        attempts = [call for call in transcript.tool_calls if self._looks_at(call.name)]
        made = [call for call in attempts if call.error is None]
        missing, extra = _unmatched(expected, made)

        problems = []
        if missing:
            problems.append(f"Missing: {_listed(missing)}.")
        if extra and not self.allow_extra:
            problems.append(f"Extra: {_listed(extra)}.")
        if self.ordered and not missing and not _are_in_order(expected, made):
            problems.append(f"Out of order: expected {_listed(expected)}, and got {_listed(made)}.")
        if problems:
            problems += [f"Failed: {_listed([call])} with {call.error}." for call in attempts if call.error is not None]
        return {"success": not problems, "feedback": " ".join(problems)}

    def _looks_at(self, name: str) -> bool:
        return self.only is None or name in self.only

    def _expected(self, example: dspy.Example) -> list[_Expected]:
        given = example.get(self.field)
        if isinstance(given, str) and (written := written_value(given)) is not None:
            given = written  # a table's cell holds the list as text
        if not isinstance(given, list | tuple):
            raise UsageError(f"An example's {self.field} is a list of tool calls, or [] for none, and not {given!r}.")
        expected = []
        for call in plain(given):
            fields = call if isinstance(call, Mapping) else {"name": call}
            name, args = fields.get("name"), fields.get("args")
            # Another key, such as `arguments`, would otherwise let any arguments pass.
            if not isinstance(name, str) or not isinstance(args, dict | None) or fields.keys() - {"name", "args"}:
                raise UsageError(f'An expected tool call is a name or {{"name": …, "args": {{…}}}}, not {call!r}.')
            expected.append(_Expected(name, args))
        return expected


def _unmatched(expected: list[_Expected], made: list[ToolCall]) -> tuple[list[_Expected], list[ToolCall]]:
    """The expectations that no call meets, and the calls that are left over. A call meets one expectation at most."""
    missing, left = [], list(made)
    # Those with arguments choose first, since one without could take the only call that meets them.
    for each in sorted(expected, key=lambda each: each.args is None):
        if call := next(filter(each.is_met_by, left), None):
            left.remove(call)
        else:
            missing.append(each)
    return missing, left


def _are_in_order(expected: list[_Expected], made: list[ToolCall]) -> bool:
    """Whether the expected calls were made in their order, with any others in between."""
    later_calls = iter(made)  # each search goes on from where the last one ended
    return all(any(map(each.is_met_by, later_calls)) for each in expected)


def _listed(calls: Collection[_Expected | ToolCall]) -> str:
    return ", ".join(
        call.name if call.args is None else f"{call.name}({json.dumps(call.args, ensure_ascii=False, sort_keys=True)})"
        for call in calls
    )
