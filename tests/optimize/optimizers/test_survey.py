"""The plays from which the race takes its demos."""

import dspy
from dspy.utils import DummyLM

from pytest_connections.optimize.optimizers.survey import attempt


class Agent(dspy.Module):
    """Adds each answer to its notes and its history, in place, as ReAct does."""

    def __init__(self):
        self.step = dspy.Predict("notes: list[str], history: dspy.History -> answer")

    def forward(self, question):
        notes, history = [question], dspy.History(messages=[])
        for _ in range(2):
            said = self.step(notes=notes, history=history)
            notes.append(said.answer)
            history.messages.append({"answer": said.answer})
        return said


def test_a_steps_demo_has_the_inputs_of_that_step_and_not_what_was_added_later():
    with dspy.context(lm=DummyLM([{"answer": "first"}, {"answer": "second"}])):
        made = attempt(Agent(), dspy.Example(question="Why?").with_inputs("question"), lambda *_: True)
    assert [(demo.notes, len(demo.history.messages), demo.answer) for demo in made.steps[0]] == [
        (["Why?"], 0, "first"),
        (["Why?", "first"], 1, "second"),
    ]
