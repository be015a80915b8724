"""The messages that each predictor of a program sends, found without a model and without running `forward`."""

import re
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any, NoReturn

import dspy
from dspy.lm15 import Request, TextPart

from pytest_connections._dspy.formatting import configured_adapter
from pytest_connections._util.hashing import fingerprint
from pytest_connections._util.writing import encodable
from pytest_connections.snapshots.predictors import every_predictor

HEADING = "# Format 2. What each predictor sends. A ‹name› stands for an input.\n"
SECTION = "======== "


class _Sent(BaseException):
    """Ends the adapter's call at the point where it would wait for a reply."""

    def __init__(self, request: Request) -> None:
        self.request = request


class _NoModel(dspy.LM):
    """It has no native tools or reasoning, so the adapter puts all that it has to say into the messages."""

    def __init__(self) -> None:
        super().__init__("none", engine=SimpleNamespace(complete=self.__call__))

    def __call__(self, request: Request, **options: Any) -> NoReturn:
        raise _Sent(request)


def messages_sent(program: dspy.Module, fixed_inputs: Mapping[str, Any]) -> str:
    """A program that sets an adapter in `forward` says which by having it as `adapter`."""
    own = getattr(program, "adapter", None)
    adapter = own if isinstance(own, dspy.Adapter) else configured_adapter()
    sections = []
    for name, predictor in every_predictor(program).items():
        inputs = _placeholders(predictor, _tools_for(predictor, program)) | {
            field: value for field, value in fixed_inputs.items() if field in predictor.signature.input_fields
        }
        sections += [f"{SECTION}{name}: {role}\n{text}\n" for role, text in _messages(adapter, predictor, inputs)]
    return HEADING + encodable("".join(sections)).replace("\r", "\\r")


def _messages(adapter: dspy.Adapter, predictor: dspy.Predict, inputs: dict[str, Any]) -> Iterator[tuple[str, str]]:
    try:
        request = _request(adapter, predictor, inputs)
    except Exception as error:
        yield "note", f"{type(adapter).__name__} raised {type(error).__name__} on placeholders. This is XMLAdapter's."
        request = _request(dspy.XMLAdapter(), predictor, inputs)
    if request.system:
        yield "system", request.system if isinstance(request.system, str) else _text(request.system)
    for message in request.messages:
        yield message.role, _text(message.parts)


def _request(adapter: dspy.Adapter, predictor: dspy.Predict, inputs: dict[str, Any]) -> Request:
    try:
        adapter(_NoModel(), lm_kwargs={}, signature=predictor.signature, demos=predictor.demos, inputs=dict(inputs))
    except _Sent as sent:
        return sent.request
    raise ValueError(f"{type(adapter).__name__} called no model.")


def _text(parts: tuple[Any, ...]) -> str:
    def media(part: Any) -> str:
        return f"[{part.type} {fingerprint([getattr(part, name, None) for name in ('data', 'url', 'file_id')])}]"

    return "".join(part.text if isinstance(part, TextPart) else media(part) for part in parts)


def _placeholders(predictor: dspy.Predict, tools: list[dspy.Tool]) -> dict[str, Any]:
    inputs: dict[str, Any] = {}
    for name, field in predictor.signature.input_fields.items():
        if field.annotation is dspy.History:
            inputs[name] = dspy.History(messages=[])
        elif field.annotation == list[dspy.Tool] and tools:
            inputs[name] = tools
        elif isinstance(field.default, str | int | float):  # sent whenever the program gives nothing else
            inputs[name] = field.default
        else:
            inputs[name] = f"‹{name}›"
    return inputs


def _tools_for(predictor: dspy.Predict, program: dspy.Module) -> list[dspy.Tool]:
    """An agent such as ReAct keeps its tools beside its predictor, and their descriptions are part of the prompt."""
    for _, module in program.named_sub_modules():
        tools = getattr(module, "tools", None)
        if isinstance(tools, dict | list) and any(value is predictor for value in vars(module).values()):
            return [
                tool for tool in (tools.values() if isinstance(tools, dict) else tools) if isinstance(tool, dspy.Tool)
            ]
    return []


def matches_format_1(stored: str, messages: str) -> bool:
    """A file of format 1 has no heading, and has an example's values where there now are placeholders."""

    def sections(text: str) -> list[str]:  # they stood in the order of the calls
        return sorted(re.split(f"^{SECTION}", text, flags=re.MULTILINE)[1:], key=lambda each: each.partition(":")[0])

    old, new = sections(stored), sections(messages)
    patterns = [re.sub(r"‹\w+›", ".*", re.escape(section)) for section in new]
    if stored.startswith(HEADING) or len(old) != len(new):
        return False
    return all(re.fullmatch(pattern, text, re.DOTALL) for pattern, text in zip(patterns, old, strict=True))
