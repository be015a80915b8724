"""The exact messages that a program sends for a fixed example, found without a model."""

import re
from contextlib import suppress

import dspy
from dspy.lm15 import Message, Request, Response, TextPart, Usage

from pytest_connections.play import predict
from pytest_connections.task import Task

_MOST_CALLS = 20


class _Enough(BaseException):
    pass


class _Recorder:
    """An engine that notes each predictor's first request, and answers with placeholders to reach the next."""

    def __init__(self, program: dspy.Module) -> None:
        self.requests: dict[str, Request] = {}
        self._names = {id(predictor): name for name, predictor in program.named_predictors()}
        self._calls = 0

    def complete(self, request: Request) -> Response:
        caller = dspy.settings.caller_modules[-1]
        self.requests.setdefault(self._names.get(id(caller), type(caller).__name__), request)
        self._calls += 1
        if self.requests.keys() >= set(self._names.values()) or self._calls >= _MOST_CALLS:
            raise _Enough
        fields = re.findall(r"^<(\w+)>$", str(request.system), re.MULTILINE)
        reply = "\n".join(f"<{name}>\n({name})\n</{name}>" for name in fields) or "(reply)"
        return Response(None, request.model, Message.assistant(reply), "stop", Usage())


def messages_sent(task: Task, program: dspy.Module) -> str:
    program = program.deepcopy()
    program.set_lm(None)
    recorder = _Recorder(program)
    # A placeholder may not parse as its field's type. The predictors after that one are then not shown.
    with suppress(_Enough, dspy.AdapterParseError), dspy.context(disable_history=True):
        example = task.prompt_example or task.entries[0].example
        predict(program, dspy.LM("recorder", engine=recorder, cache=False), example)
    sections = []
    for name, request in recorder.requests.items():
        sections.append(f"======== {name}: system\n{request.system}")
        for message in request.messages:
            parts = (part.text if isinstance(part, TextPart) else f"[{part.type}]" for part in message.parts)
            sections.append(f"======== {name}: {message.role}\n{''.join(parts)}")
    return "\n".join(sections).replace("\r", "\\r") + "\n"
