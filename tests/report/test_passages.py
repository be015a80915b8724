"""What is folded in a transcript, and what stays in sight."""

import pytest

from pytest_connections.report.passages import TranscriptCollapser
from pytest_connections.results.run.calls import Call
from tests.report.made import case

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
