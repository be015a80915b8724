"""A program sends the requests that it sends in plain DSPy, and makes the same prediction."""

import json
from typing import Literal

import dspy
import numpy as np
import pytest

from pytest_connections import Task
from tests.engine.programs import own_lm
from tests.parity.model import only_json, respond, tool_call
from tests.parity.programs import Mood, OnlyCall, Place, TwoSteps, lookup, never_good_enough, questions, typed

PIXEL = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501


def agent(messages):
    return tool_call("submit", answer="a1") if "means" in str(messages) else tool_call("lookup", word="q1")


def with_nearest_demos():
    embedder = dspy.Embedder(lambda texts: np.array([[len(text), 1.0] for text in texts]), caching=False)
    return dspy.KNNFewShot(1, questions(1), embedder).compile(TwoSteps())


PROGRAMS = {
    "Predict": (lambda: dspy.Predict("question -> answer"), "q1", only_json("a1")),
    "ChainOfThought": (lambda: dspy.ChainOfThought("question -> answer"), "q1", only_json("a1")),
    "several samples": (lambda: dspy.Predict("question -> answer", n=2), "q1", only_json("a1")),
    "ReAct": (lambda: dspy.ReAct("question -> answer", [lookup]), "q1", agent),
    "BestOfN": (lambda: dspy.BestOfN(typed(), 2, never_good_enough, 1), "q1", only_json("a1")),
    "Refine": (lambda: dspy.Refine(typed(), 2, never_good_enough, 1), "q1", only_json("a1")),
    "only __call__": (OnlyCall, "q1", only_json("a1")),
    "from KNNFewShot": (with_nearest_demos, "q1", respond),
    "Literal": (lambda: typed(outputs=Literal["a1", "a2"]), "q1", only_json("a1")),
    "bool": (lambda: typed(outputs=bool), "q1", only_json(True)),
    "list": (lambda: typed(list[str], list[int]), ["q1"], only_json([1])),
    "dict": (lambda: typed(dict[str, int], dict[str, float]), {"q": 1}, only_json({"a": 0.5})),
    "enum": (lambda: typed(outputs=Mood), "q1", only_json("glad")),
    "pydantic": (lambda: typed(Place, Place), Place(city="A", people=1), only_json({"city": "B", "people": 2})),
    "Code": (lambda: typed(outputs=dspy.Code), "q1", only_json("print(1)")),
    "Image": (lambda: typed(dspy.Image), dspy.Image(PIXEL), only_json("a1")),
    "History": (lambda: typed(dspy.History), dspy.History(messages=[{"answer": "a0"}]), only_json("a1")),
}


@pytest.mark.parametrize("adapter", [None, dspy.ChatAdapter()], ids=["default", "configured"])
@pytest.mark.parametrize(("make", "question", "respond"), PROGRAMS.values(), ids=PROGRAMS)
def test_the_requests_and_the_prediction_are_plain_dspys(play, provider, make, question, respond, adapter):
    provider.respond, predictions = respond, []
    if adapter and respond is agent:
        adapter = dspy.JSONAdapter()
    with dspy.context(lm=own_lm(provider, "gpt-4o-mini", cache=False), adapter=adapter):
        expected = make()(question=question).answer
    theirs = [json.dumps(seen.body) for seen in provider.requests]

    def metric(example, prediction):
        predictions.append(prediction.answer)
        return True

    task = Task("t", make(), [dspy.Example(question=question).with_inputs("question")], metric)
    with dspy.context(adapter=adapter):
        run = play(task, model="openai/gpt-4o-mini")
    assert [json.dumps(seen.body) for seen in provider.requests] == theirs
    assert (run.verdict, predictions) == ("passed", [expected])
