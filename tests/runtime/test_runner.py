"""A program is played as it is: with its own objects, with a snapshot's prompts, and on inputs of its own."""

import functools
import threading
from pathlib import Path

import dspy
import numpy as np
import pytest

from pytest_connections import Task, export_program, load_program
from tests.engine.programs import exact, quiz
from tests.optimize.quiz import finding

UNSET = object()


class Desk:
    def __init__(self, predict=None):
        self.predict, self.lock = predict, threading.Lock()


class Office(dspy.Module):
    """Reaches its predictor by `route`, and holds things that a copy would part from each other."""

    def __init__(self, route="method"):
        predict = self.predict = dspy.Predict("question -> answer")
        self.desk, self.missing = Desk(), UNSET
        self.names = {self.desk: "front", self.predict: "predictor"}
        self.ask = {
            "method": self.answer,
            "closure": lambda question: self.predict(question=question),
            "nested closure": (lambda inner: lambda question: inner(question))(lambda q: predict(question=q)),
            "partial": functools.partial(Office.answer, self),
            "tool": dspy.Tool(self.answer),
            "helper": functools.partial(lambda desk, question: desk.predict(question=question), Desk(predict)),
            "library object": functools.lru_cache(maxsize=0)(predict),
        }[route]

    def answer(self, question):
        return self.predict(question=question)

    def forward(self, question):
        assert (self.names[self.desk], self.names[self.predict], self.missing) == ("front", "predictor", UNSET)
        return self.ask(question=question)


def instructions_sent(provider):
    return {"Take care." in seen.messages[0]["content"] for seen in provider.requests}


@pytest.mark.parametrize("is_shared", [True, False])
@pytest.mark.parametrize("route", ["method", "closure", "nested closure", "partial", "tool", "helper"])
def test_compiled_prompts_reach_the_predictor_however_the_program_does(play, quizzed, route, is_shared):
    task = quiz(Office(route) if is_shared else lambda: Office(route), count=12)
    assert play(task, **finding("Take care.")).verdict == "passed"
    assert (play(task, replies="fresh").verdict, instructions_sent(quizzed)) == ("passed", {True})
    assert (play(task, replies="fresh", program="baseline").verdict, instructions_sent(quizzed)) == ("passed", {False})


def test_a_predictor_that_they_cannot_reach_is_refused_with_the_cure(play, quizzed):
    run = play(quiz(Office("library object"), count=12), **finding("Take care."))
    assert (run.verdict, "program=Office, not Office()" in run.reason) == ("failed", True)
    assert play(quiz(lambda: Office("library object"), count=12), **finding("Take care.")).verdict == "passed"


class Shopper(dspy.Module):
    def __init__(self):
        cart = self.cart = []
        self.predict, self.add = dspy.Predict("question -> answer"), lambda item: cart.append(item)

    def forward(self, question):
        self.add(question)
        assert self.cart == [question]
        return self.predict(question=question)


def test_a_class_is_compiled_snapshotted_loaded_and_exported(play, quizzed):
    bootstrap = lambda recipe: dspy.BootstrapFewShot(recipe.metric, max_labeled_demos=0)  # noqa: E731
    assert play(quiz(Shopper, count=12), optimize=True, optimizer=bootstrap).verdict == "passed"
    (snapshot,) = Path().rglob("*.program.yaml")
    export_program(Shopper, "shopper.json", snapshot=snapshot)
    deployed = Shopper()
    deployed.load("shopper.json")
    assert len(deployed.predict.demos) == len(load_program(snapshot, Shopper).predict.demos) == 4


class Meddler(dspy.Module):
    def __init__(self):
        self.predict = dspy.Predict("question -> answer")

    def forward(self, question, notes, array, desk):
        assert (notes, array.any(), desk.predict) == ([], False, None)
        notes.append(question)
        array += 1
        desk.predict = "used"
        return self.predict(question=question)


def test_the_metric_sees_changed_inputs_and_the_next_model_and_repeat_do_not(play, quizzed):
    def metric(example, prediction):
        is_as_left = example.notes == [example.question] and example.goal is example.desk
        return is_as_left and example.answers.pop() == prediction.answer and example.missing is UNSET

    desk = Desk()
    del desk.lock
    desk.itself = desk
    shared = {"notes": [], "array": np.zeros(2), "desk": desk, "goal": desk, "missing": UNSET}
    examples = [dspy.Example(id=n, question=f"q{n}", answers=[f"a{n}"], **shared) for n in range(3)]
    task = Task("t", Meddler(), [each.with_inputs("question", "notes", "array", "desk") for each in examples], metric)
    assert [case.success for case in play(task, model=["one", "two"], repeats=2).cases] == [True] * 12


def test_an_input_that_cannot_be_copied_is_refused_by_name(play, quizzed):
    example = dspy.Example(id=1, question=threading.Lock(), answer="a").with_inputs("question")
    run = play(Task("t", dspy.Predict("question -> answer"), [example], exact))
    assert (run.verdict, "question cannot be copied" in run.reason, quizzed.received) == ("failed", True, 0)


def test_dspys_settings_are_the_users(play, quizzed):
    def forward(self, question):
        changed = {name for name, value in dspy.settings.copy().items() if value != outside[name]}
        assert changed <= {"lm", "caller_modules"}
        prediction = self.predict(question=question)
        assert dspy.settings.lm.history[-1]["outputs"]
        return prediction

    outside = dspy.settings.copy() | {"trace": []}
    assert play(quiz(lambda self, question: forward(self, question))).verdict == "passed"
