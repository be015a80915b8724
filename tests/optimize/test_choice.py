"""Several optimizers in one run."""

import re
from pathlib import Path

import pytest
import yaml

from pytest_connections.optimize.split import split
from pytest_connections.report.tables.lifts import compile_table, lift_table
from pytest_connections.storage.run_file import read_run
from tests.optimize.quiz import Rewrite, questions, quiz, respond
from tests.simulated import Raw
from tests.simulated.player import tagged


def writing(name, instructions):
    return lambda recipe: type(name, (Rewrite,), {})(instructions)


def snapshot(folder):
    return yaml.safe_load((folder / "quiz.sim.program.yaml").read_text())


def test_the_validation_examples_choose_and_the_held_out_ones_do_not(run, provider, folder):
    validation = {sample.example.answer for sample in split(quiz(), 0, None).validation}

    def reply(messages):
        number, system = re.search(r"Question (\d+)", messages[-1]["content"])[1], messages[0]["content"]
        is_right = ("Inside." if number in validation else "Outside.") in system
        return tagged(answer=number if is_right else "no idea")

    provider.respond = reply
    optimizers = [writing("Out", "Outside."), writing("In", "Inside.")]
    result = run(quiz(), optimize=True, optimizer=optimizers, json="run.json")
    table = lift_table(read_run(Path("run.json")), "quiz")
    assert [row[:3] for row in table.rows] == [["sim, In", "0.0%", "0.0%"], ["sim, Out", "0.0%", "100.0%"]]
    assert snapshot(folder)["evidence"]["optimizer"] == "In"
    assert result.usage.calls == len(provider.bills) == 3 * 20 + 2 * 8  # the source is played once
    assert [row[1:2] + row[3:] for row in compile_table(result, "quiz").rows] == [
        ["8", "$0.0080", "$0.0480"],
        ["8", "$0.0080", "$0.0280"],
    ]


def test_of_programs_that_do_equally_well_the_shorter_is_chosen(run, folder):
    run(quiz(), optimize=True, optimizer=[writing("Long", "Good. " * 20), writing("Short", "Good.")])
    assert snapshot(folder)["evidence"]["optimizer"] == "Short"


def test_the_built_in_optimizers_are_compared_at_about_the_estimated_cost(run, provider):
    provider.respond = respond
    options = {"optimize": True, "optimizer": ["mipro", "race", "mipro"], "split": (30, 20, 30)}
    estimate = run(quiz(examples=questions(80)), estimate=True, **options).estimate
    result = run(quiz(examples=questions(80)), **options)
    assert sorted(row[0] for row in lift_table(result, "quiz").rows) == ["sim, MIPROv2", "sim, race"]
    assert sum(each.calls for each in estimate.forecasts) == pytest.approx(result.usage.calls, rel=0.3)


def test_with_a_pass_mark_the_program_with_more_successes_is_chosen(run, provider, folder):
    def reply(messages):
        number = int(re.search(r"Question (\d+)", messages[-1]["content"])[1])
        return tagged(answer=str(float(number % 2) if "Bold." in messages[0]["content"] else 0.79))

    provider.respond = reply
    task = quiz(metric=lambda example, said: float(said.answer), pass_mark=0.8)
    result = run(task, optimize=True, optimizer=[writing("Timid", "Timid."), writing("Bold", "Bold.")])
    assert [each.optimizer for each in result.compiles if not each.runner_up] == ["Bold"]


def test_a_runner_up_with_an_error_has_no_lift_and_leaves_the_run_incomplete(run, provider):
    refused = split(quiz(), 0, None).held_out[0].example.question

    def reply(messages):
        is_refused = "Fair." in messages[0]["content"] and refused in messages[-1]["content"]
        return Raw(400, "This prompt is too long.") if is_refused else respond(messages)

    provider.respond = reply
    result = run(quiz(), optimize=True, optimizer=[writing("Best", "Good."), writing("Next", "Fair.")])
    assert (result.verdict, len(lift_table(result, "quiz").rows)) == ("incomplete", 1)
    assert "Next: its program had an error in 1 of 20 cases" in result.reason
