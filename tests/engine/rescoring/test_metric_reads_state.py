"""Metrics that read more than the answer, and so must not score a baseline's answers again."""

import re

import dspy
import pytest

from pytest_connections import Task
from pytest_connections.cli import main
from tests.engine.programs import exact
from tests.engine.rescoring.tasks import COUNT, task
from tests.simulated.player import tagged


@pytest.mark.parametrize("still_right", [0, 20])
@pytest.mark.parametrize("default", ["", KeyError], ids=["missing rows lose", "missing rows raise"])
def test_a_metric_that_reads_the_programs_database_hides_no_drop(save, check, model, still_right, default):
    database = {}

    def agent(self, question):
        database[question] = self.predict(question=question).answer
        return dspy.Prediction(answer="Done.")

    def written(example, prediction):
        row = database[example.question] if default is KeyError else database.get(example.question)
        return row == example.answer

    save(task(agent, written))
    database.clear()
    assert check(task(agent, written)).verdict == "passed"
    database.clear()
    model(still_right)
    run = check(task(agent, written))
    assert run.reason == f"sim: success fell from 90.0% to {still_right / COUNT:.1%}"
    assert "more than the answer" in str(run)


def test_a_program_that_does_nothing_for_the_lowest_mark_hides_no_drop(save, check, model):
    database = {}

    def agent(self, question):
        if (answer := self.predict(question=question).answer) != "no idea":
            database[question] = answer
        return dspy.Prediction(answer="Done.")

    marked = task(agent, lambda example, prediction: 5 if example.question in database else 1)
    save(marked)
    database.clear()
    model(0)
    assert check(marked).reason == "sim: score fell from 4.60 to 1.00"


def test_state_that_an_earlier_run_left_hides_no_drop_on_a_retry(save, check, model):
    database = {}

    def agent(self, question):
        database[question] = self.predict(question=question).answer
        return dspy.Prediction(answer=f"Wrote {database[question]}.")

    writing = task(agent, lambda example, prediction: database.get(example.question) == example.answer)
    save(writing)
    model(15)
    first, retry = check(writing), check(writing)
    assert first.reason == retry.reason == "sim: success fell from 90.0% to 37.5%"
    assert "only comes from a stricter metric, accept it with" in str(retry)


def test_a_stricter_metric_is_believed_when_every_answer_is_reworded(save, check, provider):
    save(task())
    provider.respond = lambda messages: tagged(answer=re.search(r"q\d+", messages[-1]["content"])[0].replace("q", "A"))
    run = check(task(metric=lambda example, said: said.answer.lower() == example.answer and example.id > 12))
    assert (run.verdict, run.comparisons[0].rescoring.stored) == ("passed", {})


class Shopper(dspy.Module):
    def __init__(self):
        self.predict = dspy.Predict("question -> answer")

    def forward(self, question, cart):
        if (answer := self.predict(question=question).answer) != "no idea":
            cart.append(answer)
        return dspy.Prediction(answer="Done.")


def test_a_metric_that_reads_the_changed_inputs_hides_no_drop(save, check, model):
    # Doing nothing is right for half of these, so the controls of a program that does nothing show no difference.
    rows = [{"question": f"q{n}", "cart": [], "wanted": [f"a{n}"] if n <= 20 else []} for n in range(1, 41)]
    examples = [dspy.Example(row).with_inputs("question", "cart") for row in rows]
    shopping = Task("shop", Shopper(), examples, lambda example, prediction: example.cart == example.wanted)
    model(20)
    save(shopping)
    model(0)
    assert check(shopping).reason == "sim: success fell from 100.0% to 50.0%"


def test_a_run_that_was_played_without_the_baseline_is_not_said_to_read_state(save, play, capsys):
    save(task())
    play(task(metric=lambda example, prediction: exact(example, prediction) and example.id > 12), json="run.json")
    assert main(["report", "run.json", "--baseline", "b.json"]) == 1
    said = " ".join(capsys.readouterr().out.split())
    assert "this run could not score their old answers. If this drop only comes from a stricter metric" in said
