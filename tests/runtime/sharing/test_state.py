"""An instance is shared by all cases, and a run fails if they change it. A class gives each case a new one."""

import functools
import random
import sqlite3
import sys
import threading
import types
from collections import Counter, deque
from dataclasses import dataclass, field

import dspy
import numpy as np
import pandas as pd
import pytest
import tqdm

from pytest_connections.runtime.sharing.state import SharedState
from tests.engine.programs import quiz


@dataclass
class Memory:
    seen: list = field(default_factory=list)


def shop():
    cart = []
    return dspy.Tool(lambda item: cart.append(item), name="add", args={"item": {"type": "string"}})


class Agent(dspy.Module):
    """Does `self.act(self, question)` before it answers."""

    def __init__(self, act):
        self.predict, self.act = dspy.Predict("question -> answer"), act
        self.turns, self.counts, self.memory, self.recent = [], Counter(), Memory(), deque(maxlen=1)
        self.stock = {f"q{n}": 1 for n in range(5000, 0, -1)}
        self.rng, self.weights, self.tool = random.Random(0), np.zeros(3), shop()
        self.table = pd.DataFrame({"stock": [9.0, None]})
        self.index, self.documents, self.lock, self.local = None, [], threading.Lock(), threading.local()

    def forward(self, question):
        self.act(self, question)
        return self.predict(question=question)

    @functools.cached_property
    def vocabulary(self):
        return {"a", "b"}


CHANGES = {
    "self.turns": lambda self, question: self.turns.append(question),
    "self.counts": lambda self, question: self.counts.update(["calls"]),
    "self.memory.seen": lambda self, question: self.memory.seen.append(question),
    "self.recent": lambda self, question: self.recent.append(question),
    "self.stock": lambda self, question: self.stock.update({question: 0}),
    "self.last": lambda self, question: setattr(self, "last", question),
    "self.history": lambda self, question: self.history.append({"question": question}),
    "self.rng": lambda self, question: self.rng.random(),
    "self.weights": lambda self, question: np.add(self.weights, 1, out=self.weights),
    "self.table": lambda self, question: self.table.update(self.table - 1),
    "self.tool": lambda self, question: self.tool(item=question),
    "self.predict.demos": lambda self, question: self.predict.demos.append({"question": "q", "answer": question}),
}


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize(("name", "act"), CHANGES.items(), ids=CHANGES)
def test_a_change_fails_the_run_by_name_and_a_new_program_for_each_case_cures_it(play, quizzed, name, act, concurrency):
    run = play(quiz(Agent(act), count=4), concurrency=concurrency)
    assert (run.verdict, f"its {name}," in run.reason) == ("failed", True)
    assert "program=Agent, not Agent()" in run.reason
    assert play(quiz(lambda: Agent(act), count=4), concurrency=concurrency).verdict == "passed"


def load_index(self, question):
    self.index = self.index or {"words": [object()], "database": sqlite3.connect(":memory:").close()}


def load_documents(self, question):
    with self.lock:
        self.documents += [] if self.documents else ["one", "two"]


def load_late(self, question):
    if question >= "q3":
        load_index(self, question)
    if question >= "q5":
        self.memory.seen = ["loaded"]


@pytest.mark.parametrize(
    "act",
    [
        load_index,
        load_documents,
        load_late,
        lambda self, question: self.vocabulary,
        lambda self, question: setattr(self.local, "question", question),
    ],
)
def test_what_is_loaded_once_is_no_fault(play, quizzed, act):
    assert [case.success for case in play(quiz(Agent(act))).cases] == [True] * 6


@pytest.mark.parametrize("kind", [dspy.BestOfN, dspy.Refine])
def test_dspys_count_of_failures_is_neither_refused_nor_carried(play, provider, kind):
    def reward(inputs, prediction):
        return 1.0

    provider.respond = lambda messages: "Hmm."
    program = kind(dspy.Predict("question -> answer"), 3, reward, 1)
    run = play(quiz(program), concurrency=1)
    assert (run.verdict, program.fail_count, len({len(case.calls) for case in run.cases})) == ("passed", 3, 1)


def test_parallel_leaves_alone_the_progress_bar_that_another_case_is_making(play, quizzed):
    def forward(self, question):
        bar = tqdm.tqdm.__new__(tqdm.tqdm)
        (prediction,) = dspy.Parallel(disable_progress_bar=True)([(self.predict, {"question": question})])
        bar.__init__(disable=True)
        return prediction

    assert play(quiz(forward, count=1)).cases[0].success


def test_a_library_in_debians_folder_is_not_watched(monkeypatch):
    library = types.ModuleType("debians_client")
    library.__file__ = "/usr/local/lib/python3.11/dist-packages/debians_client.py"
    monkeypatch.setitem(sys.modules, library.__name__, library)
    agent = Agent(None)
    agent.client = type("Client", (), {"__module__": library.__name__})()
    state = SharedState(agent)
    with state.case_running():
        for agent.client.requests in range(3):
            assert state.changed_again() is None


def test_what_a_fixture_changes_between_cases_is_no_fault():
    agent = Agent(None)
    state = SharedState(agent)
    for turn in range(3):
        agent.turns.append(turn)
        with state.case_running():
            assert state.changed_again() is None


def test_a_look_does_not_read_all_of_a_large_index():
    class Index(list):
        def __iter__(self):
            for self.read, document in enumerate(super().__iter__()):
                yield document

    agent = Agent(None)
    agent.index = Index(range(200_000))
    state = SharedState(agent)
    with state.case_running():
        state.changed_again()
    assert agent.index.read < 50_000
