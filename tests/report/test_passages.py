"""What is folded in a transcript, and what stays in sight."""

import json

import dspy
import pytest

from pytest_connections.report.passages import ToolUse, TranscriptCollapser, tool_uses
from pytest_connections.results.calls import Call
from tests.lm.test_transcript import Scripted
from tests.report.made import call, case

NOT_FOUND = "find: " + "No order has that number. " * 10


def exchange(request, reply, predictor="react"):
    return Call(asker="program", predictor=predictor, model="m", under_test=True, request=request, reply=reply)


def loop(turn, last=()):
    """The calls of an agent that takes the same turn three times."""
    opening = [("system", "Be brief."), ("user", "Where is it?")]
    return [exchange([*opening, *[*turn, *last] * n], turn[:1]) for n in range(4)]


@pytest.mark.parametrize(
    "calls",
    [
        loop([("tool call", "find({})"), ("tool result", NOT_FOUND)]),
        loop([("tool call", "find({})"), ("tool error", NOT_FOUND)], last=[("user", "Go on.")]),
        loop([("assistant", "Call find."), ("user", NOT_FOUND)], last=[("user", "Go on.")]),
    ],
    ids=["native", "native, with a last word", "as fields"],
)
def test_each_request_of_a_loop_shows_its_new_tool_result_once(calls):
    collapser = TranscriptCollapser([case(n, calls=calls) for n in (1, 2)])
    in_sight = [[text for _, text, fold in request if not fold] for request in collapser.requests(calls)]
    assert [texts.count(NOT_FOUND) for texts in in_sight] == [0, 1, 1, 1]


def test_each_tool_call_is_paired_with_its_result():
    asked = [("tool call", "find(1)"), ("tool call", "find(2)")]
    told = [("user", "Where?"), *asked, ("tool result", "find: Here"), ("tool error", "find: KeyError")]
    calls = [
        exchange(told[:1], asked),
        call("A tool's own call.", "Fine.", predictor="inner"),
        exchange(told, [("tool call", "submit()")]),
    ]
    assert list(tool_uses(calls)) == [
        [ToolUse("find(1)", "Here", failed=False), ToolUse("find(2)", "KeyError", failed=True)],
        [],
        [ToolUse("submit()", "", failed=False)],
    ]


def as_json(name, args):
    return json.dumps({"next_thought": "Hm.", "tool_calls": {"tool_calls": [{"name": name, "args": args}]}})


def as_chat(name, args):
    tool_calls = json.dumps({"tool_calls": [{"name": name, "args": args}]})
    return f"[[ ## next_thought ## ]]\nHm.\n\n[[ ## tool_calls ## ]]\n{tool_calls}"


def as_xml(name, args):
    tool_calls = json.dumps({"tool_calls": [{"name": name, "args": args}]})
    return f"<next_thought>Hm.</next_thought><tool_calls>{tool_calls}</tool_calls>"


@pytest.mark.parametrize(
    ("adapter", "written"), [(dspy.JSONAdapter, as_json), (dspy.ChatAdapter, as_chat), (dspy.XMLAdapter, as_xml)]
)
def test_tools_called_through_dspys_fields_are_named_with_their_results(adapter, written):
    def look_up(city: str) -> str:
        return {"Paris": "Sunny"}[city]

    steps = [("look_up", {"city": "Paris"}), ("look_up", {"city": "Atlantis"}), ("submit", {"answer": "Sun"})]
    agent = dspy.ReAct("question -> answer", [look_up])
    engine = Scripted(*(written(*step) for step in steps))
    [found], [failed], last = tool_uses(engine.play(agent, adapter(use_native_function_calling=False), question="?"))
    assert (found, last) == (ToolUse("look_up(…)", "Sunny", failed=False), [])
    assert (failed.failed, failed.result.strip().endswith("KeyError: 'Atlantis'")) == (True, True)
