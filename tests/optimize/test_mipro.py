"""The side-by-side MIPROv2 against the stock one."""

import json

import dspy
import pytest
from dspy.lm15 import Message, Response, Usage

from pytest_connections import Connections
from pytest_connections.metrics.scores import read_scores
from pytest_connections.optimize.split import split
from pytest_connections.snapshots.program import SavedProgram
from tests.optimize.quiz import questions, quiz, respond


class Engine:
    """The simulated player, with no HTTP between."""

    def __init__(self, player):
        self._player = player
        self._asked = set()

    def complete(self, request):
        messages = [{"role": "system", "content": request.system}]
        messages += [{"role": message.role, "content": message.text} for message in request.messages]
        self._asked.add(json.dumps(messages))
        return Response(None, request.model, Message.assistant(self._player(messages)), "stop", Usage(1, 1))


class TwoSteps(dspy.Module):
    def __init__(self):
        self.draft = dspy.Predict("question -> draft")
        self.final = dspy.Predict("question, draft -> answer")

    def forward(self, question):
        return self.final(question=question, draft=self.draft(question=question).draft)


def two_steps():
    return quiz(TwoSteps(), questions(70))


def one_step():
    return quiz(examples=questions(70))


@pytest.mark.parametrize(
    ("make_task", "sizes", "seed"),
    [
        (Connections().build, (30, 6, 1), 0),
        (two_steps, (12, 8, 1), 0),
        (one_step, (12, 51, 1), 3),  # enough for minibatches
    ],
)
def test_the_program_and_its_requests_are_stock_mipros(run, player, make_task, sizes, seed):
    player.demo_bonus = 0.05
    task = make_task()
    ours, theirs = (Engine(respond if task.name == "quiz" else player) for _ in range(2))
    result = run(task, model=dspy.LM("sim", engine=ours), optimize=True, split=sizes, seed=seed)

    def metric(example, prediction, trace=None):
        return read_scores(task, task.metric(example, prediction, trace)).scores["score"]

    parts = split(task, seed, sizes)
    with dspy.context(lm=dspy.LM("sim", engine=theirs, cache=False), disable_history=True):
        stock = dspy.MIPROv2(metric, max_labeled_demos=task.labeled_demos, seed=seed, num_threads=1).compile(
            task.program,
            trainset=[sample.example for sample in parts.train],
            valset=[sample.example for sample in parts.validation],
        )
    source, compiled = (arm.prompt for arm in result.arms)
    assert compiled == SavedProgram.of(stock).prompt_text() != source
    # Ours skips only the first proposal for each predictor, which MIPROv2 throws away.
    assert len(theirs._asked - ours._asked) <= 3 * len(task.program.predictors())
    # Starting calls early must not mean paying for many that MIPROv2 never makes.
    assert len(ours._asked - theirs._asked) < 0.3 * len(theirs._asked)
