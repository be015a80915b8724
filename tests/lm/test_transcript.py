"""Transcripts of what DSPy really sends, caught by an engine in this process."""

import json
from types import SimpleNamespace

import dspy
import pytest
from dspy.lm15 import Message, Response, TextPart, ThinkingPart, ToolCallPart, Usage

from pytest_connections.results.calls import Asker
from pytest_connections.runtime.call_log import LoggedCall
from pytest_connections.runtime.transcript import transcript
from tests.report.made import PIXEL


class Scripted:
    def __init__(self, *replies):
        self.replies, self.calls = list(replies), []

    def complete(self, request):
        response = Response(None, "m", Message.assistant(self.replies.pop(0)), "stop", Usage(10, 3))
        reply = SimpleNamespace(response=response, reused=False, cost=0.5, seconds=2.0)
        self.calls.append(LoggedCall(Asker.PROGRAM, "p", "m", request=request, reply=reply))
        return response

    def play(self, program, adapter=None, **inputs):
        with dspy.context(lm=dspy.LM("openai/gpt-4o", engine=self, cache=False), adapter=adapter):
            program(**inputs)
        return transcript(self.calls)


def test_a_call_keeps_its_messages_image_thinking_and_figures():
    class Look(dspy.Signature):
        """Name it."""

        photo: dspy.Image = dspy.InputField()
        name: str = dspy.OutputField()

    engine = Scripted([ThinkingPart("Small."), TextPart("<name>A dot</name>")])
    [call] = engine.play(dspy.Predict(Look), photo=dspy.Image(PIXEL))
    (system, instructions), (user, asked) = call.request
    assert (system, user, "Name it." in instructions, PIXEL in asked) == ("system", "user", True, True)
    assert call.reply == (("thinking", "Small."), ("assistant", "<name>A dot</name>"))
    assert (call.prompt_tokens, call.completion_tokens, call.cost, call.seconds) == (10, 3, 0.5, 2.0)


@pytest.mark.parametrize("native", [True, False])
def test_each_tool_that_raised_is_counted_once(native):
    def look_up(city: str) -> str:
        if city == "Atlantis":
            raise KeyError(city)
        return "Sunny"

    steps = [("look_up", {"city": city}) for city in ("Atlantis", "Atlantis", "Paris")] + [
        ("submit", {"answer": "Sun"})
    ]
    if native:
        replies = [[ToolCallPart(f"c{n}", name, args)] for n, (name, args) in enumerate(steps)]
    else:
        calls = [{"tool_calls": [{"name": name, "args": args}]} for name, args in steps]
        replies = [json.dumps({"next_thought": "Hm.", "tool_calls": each}) for each in calls]
    adapter = dspy.JSONAdapter(use_native_function_calling=native)
    calls = Scripted(*replies).play(dspy.ReAct("question -> answer", [look_up]), adapter, question="Weather?")
    assert [call.tool_errors for call in calls] == [0, 1, 1, 0]
    if native:
        assert calls[0].reply == (("tool call", 'look_up({"city": "Atlantis"})'),)
        assert ("tool result", "look_up: Sunny") in calls[-1].request


def test_an_embedding_or_a_failure_is_a_call_too():
    failed = LoggedCall(Asker.METRIC, "embedder", "e", failure=RuntimeError("HTTP 503 \ud800"))
    [call] = transcript([failed])
    assert (call.error, call.request, call.reply, call.cost) == ("HTTP 503 ?", (), (), None)
