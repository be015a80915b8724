"""The messages that each predictor of a program sends, found without a model and without running `forward`."""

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


class _RequestCaptured(BaseException):
    """Ends the adapter's call at the point where it would wait for a reply."""

    def __init__(self, request: Request) -> None:
        self.request = request


class _CapturingLM(dspy.LM):
    """A model that raises each request instead of answering it.

    It has no native tools or reasoning, so the adapter puts all that it has to say into the messages.
    """

    def __init__(self) -> None:
        super().__init__("none", engine=SimpleNamespace(complete=self.__call__))

    def __call__(self, request: Request, **options: Any) -> NoReturn:
        raise _RequestCaptured(request)


def messages_sent(program: dspy.Module, fixed_inputs: Mapping[str, Any]) -> str:
    """The text of a prompt snapshot: each message of each predictor, under a heading.

    Args:
        program: It is formatted by its `adapter` attribute if it has one, and else by DSPy's configured adapter.
        fixed_inputs: The inputs that never vary. Other inputs are shown as placeholders.
    """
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
    """The role and the text of each message that the predictor sends for these inputs."""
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
        adapter(_CapturingLM(), lm_kwargs={}, signature=predictor.signature, demos=predictor.demos, inputs=dict(inputs))
    except _RequestCaptured as sent:
        return sent.request
    raise ValueError(f"{type(adapter).__name__} called no model.")


def _text(parts: tuple[Any, ...]) -> str:
    def media(part: Any) -> str:
        return f"[{part.type} {fingerprint([getattr(part, name, None) for name in ('data', 'url', 'file_id')])}]"

    return "".join(part.text if isinstance(part, TextPart) else media(part) for part in parts)


def _placeholders(predictor: dspy.Predict, tools: list[dspy.Tool]) -> dict[str, Any]:
    """A stand-in for each of the predictor's inputs."""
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
    """The tools of the agent, such as ReAct, that the predictor belongs to. Their descriptions are in its prompt."""
    for _, module in program.named_sub_modules():
        tools = getattr(module, "tools", None)
        if isinstance(tools, dict | list) and any(value is predictor for value in vars(module).values()):
            return [
                tool for tool in (tools.values() if isinstance(tools, dict) else tools) if isinstance(tool, dspy.Tool)
            ]
    return []
