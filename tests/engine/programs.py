"""Small tasks, as users write them."""

import inspect

import dspy

from pytest_connections import Task
from tests.simulated.player import field, tagged


def questions(count=6, **more):
    return [
        dspy.Example(id=n, question=f"q{n}", answer=f"a{n}", **more).with_inputs("question")
        for n in range(1, count + 1)
    ]


def exact(example, prediction, trace=None):
    return prediction.answer == example.answer


def right_answers(messages):
    return tagged(answer=field("question", messages[-1]["content"]).replace("q", "a"))


class Program(dspy.Module):
    """Runs `body(self, question)` as its forward."""

    def __init__(self, body):
        self.predict = dspy.Predict("question -> answer")
        self.body = body

    def forward(self, question):
        return self.body(self, question)


def quiz(program=None, metric=exact, count=6, name="quiz", **fields):
    """`program` is whatever a task takes, or the body of a `Program`."""
    if program is None:
        program = dspy.Predict("question -> answer")
    if inspect.isfunction(program) and inspect.signature(program).parameters:
        program = Program(program)
    return Task(name, program, questions(count), metric, **fields)


def own_lm(provider, name, **settings):
    return dspy.LM(f"openai/{name}", "chat", api_base=provider.url, api_key="none", **settings)


def models_asked(provider):
    return {seen.body["model"] for seen in provider.requests}
