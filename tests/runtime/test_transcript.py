"""Transcripts of what DSPy really sends, caught by an engine in this process."""

from types import SimpleNamespace

import dspy
from dspy.lm15 import Message, Response, TextPart, ThinkingPart, ToolCallPart, Usage

from pytest_connections.results.run.calls import Asker
from pytest_connections.results.run.transcript import ToolCall
from pytest_connections.runtime.logged_call import LoggedCall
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


def test_native_tool_calls_and_their_results_are_messages():
    def look_up(city: str) -> str:
        return "Sunny"

    replies = [[ToolCallPart("c0", "look_up", {"city": "Paris"})], [ToolCallPart("c1", "submit", {"answer": "Sun"})]]
    adapter = dspy.JSONAdapter(use_native_function_calling=True)
    first, last = Scripted(*replies).play(dspy.ReAct("question -> answer", [look_up]), adapter, question="Weather?")
    assert first.reply == (("tool call", 'look_up({"city": "Paris"})'),)
    assert ("tool result", "look_up: Sunny") in last.request


def test_a_tool_that_failed_is_counted_with_the_call_before_it():
    tools = [ToolCall(name="t", calls_before=n, error=error) for n, error in [(0, "E"), (1, "E"), (2, None), (3, "E")]]
    calls = transcript([LoggedCall(Asker.PROGRAM, "p", "m")] * 3, tools)
    assert [call.tool_errors for call in calls] == [2, 0, 1]


def test_an_embedding_or_a_failure_is_a_call_too():
    failed = LoggedCall(Asker.METRIC, "embedder", "e", failure=RuntimeError("HTTP 503 \ud800"))
    [call] = transcript([failed])
    assert (call.error, call.request, call.reply, call.cost) == ("HTTP 503 ?", (), (), None)
