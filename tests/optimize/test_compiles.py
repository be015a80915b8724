"""Whole compiles, of programs and metrics as users write them."""

import asyncio
import json
import re
from contextlib import suppress
from pathlib import Path

import dspy
import pytest
import yaml

from pytest_connections import Connections, load_program
from pytest_connections.optimize.split import split
from tests.optimize.quiz import answerer, is_right, questions, quiz, respond, small
from tests.simulated import Raw
from tests.simulated.player import field, tagged

PROGRAM = "quiz.sim.program.yaml"


def bootstrap(recipe):
    return dspy.BootstrapFewShot(recipe.metric, max_labeled_demos=0)


def short_gepa(recipe):
    return dspy.GEPA(recipe.metric, max_metric_calls=30, reflection_lm=recipe.prompt_model)


def demos_in(path):
    (part,) = yaml.safe_load(path.read_text())["predictors"].values()
    return [part.get("in_every_demo", {}) | demo for demo in part["demos"]]


def test_connections_learns_from_its_own_right_guesses(run, provider, player, puzzles, folder):
    provider.respond, player.demo_bonus = player, 0.15
    result = run(Connections(), optimize=True, split=(12, 5, 6), optimizer="race")
    paid = result.compiles[0].usage.calls + sum(case.usage.calls for case in result.cases)
    assert (result.verdict, paid, result.usage.calls) == ("passed", len(provider.bills), len(provider.bills))
    groups = [group for puzzle in puzzles for group in puzzle.groups]
    demos = demos_in(folder / "connections.classic.sim.program.yaml")
    assert demos
    for demo in demos:
        assert set(demo["guess"].split(", ")) in [set(group.words) for group in groups]
        assert demo["available_words"].count(", ") > 3
    sent = "".join(json.dumps(seen.body) for seen in provider.requests)
    assert not any(group.name in sent for group in groups if len(group.name) > 20)
    assert not any("127.0.0.1" in path.read_text() for path in folder.iterdir())


def test_gepa_gets_the_metrics_feedback(run, provider, folder, monkeypatch):
    def metric(example, prediction):
        return {"score": is_right(example, prediction), "feedback": "Count again."}

    monkeypatch.setattr(dspy.GEPA, "auto_budget", lambda *args, **kwargs: 30)
    result = run(quiz(metric=metric), **small(optimizer="gepa"))
    assert (result.verdict, result.compiles[0].optimizer) == ("passed", "GEPA")
    assert any("Count again." in json.dumps(seen.body) for seen in provider.requests)
    assert load_program(folder / PROGRAM, answerer()).signature.instructions == "Good."


def test_a_provider_failure_stops_the_compile_which_then_resumes(run, provider, folder):
    run(quiz(), **small(dir="clean"))
    calls, snapshot = len(provider.bills), (folder / PROGRAM).read_text()
    (folder / PROGRAM).unlink()
    provider.respond = lambda messages: respond(messages) if len(provider.bills) < 40 else Raw(402, "No credit.")
    stopped = run(quiz(), **small())
    assert (stopped.verdict, stopped.compiles, (folder / PROGRAM).exists()) == ("incomplete", [], False)
    provider.respond = respond
    resumed = run(quiz(), **small())
    assert (40 + len(provider.bills), (folder / PROGRAM).read_text()) == (calls, snapshot)
    assert resumed.compiles[0].reused_cost > 0


class Wrapper(dspy.Module):
    def __init__(self):
        self.answer = answerer()


class Swallowing(Wrapper):
    def forward(self, question):
        with suppress(BaseException):
            return self.answer(question=question)
        return dspy.Prediction(answer="")


@pytest.mark.parametrize("optimizer", ["mipro", short_gepa])
def test_a_failed_call_that_the_program_swallows_still_stops_the_compile(run, provider, optimizer):
    doomed = split(quiz(), 0, (8, 8, 6)).validation[0].example.question
    provider.respond = lambda messages: Raw(400, "No.") if doomed in messages[-1]["content"] else respond(messages)
    result = run(quiz(Swallowing()), **small(optimizer=optimizer))
    assert (result.verdict, result.compiles) == ("incomplete", [])


class Buggy(Wrapper):
    def forward(self, question):
        if self.answer.demos:
            raise KeyError("a bug")
        return self.answer(question=question)


def buggy_metric(example, prediction, trace=None):
    return is_right(example, prediction) if trace is None else 1 / 0


@pytest.mark.parametrize(("task", "error"), [(quiz(Buggy()), "a bug"), (quiz(metric=buggy_metric), "by zero")])
def test_a_bug_is_never_scored_as_a_loss(run, capsys, task, error):
    result = run(task, **small())
    assert (result.verdict, result.compiles, error in capsys.readouterr().err) == ("failed", [], True)


class OnlyAsync(Wrapper):
    async def aforward(self, question):
        return await self.answer.acall(question=question)


async def async_metric(example, prediction):
    await asyncio.sleep(0)
    return is_right(example, prediction)


@pytest.mark.parametrize("optimizer", ["mipro", bootstrap, short_gepa])
def test_an_async_program_compiles_with_an_async_metric_of_two_arguments(run, optimizer):
    result = run(quiz(OnlyAsync(), metric=async_metric), **small(optimizer=optimizer))
    assert (result.verdict, result.snapshots[0].summary) == ("passed", f"wrote {PROGRAM}")


class Meddling(Wrapper):
    def __init__(self):
        super().__init__()
        self.memory = []

    def forward(self, question):
        self.memory.append(question.pop())
        assert len(self.memory) == 1
        return self.answer(question=self.memory[0])


@pytest.mark.parametrize("optimizer", ["mipro", bootstrap, short_gepa])
def test_no_trial_changes_what_another_sees(run, optimizer):
    task = quiz(Meddling, [each.copy(question=[each.question]).with_inputs("question") for each in questions()])
    assert run(task, **small(optimizer=optimizer)).verdict == "passed"
    assert (task.module.memory, {len(each.question) for each in task.examples}) == ([], {1})


def test_the_program_keeps_dspys_second_try_and_the_judge_its_own_model(run, provider, folder):
    def only_json(messages):
        if "`verdict`" in messages[0]["content"]:
            return tagged(verdict="no idea" not in messages[-1]["content"])
        reply = field("answer", respond(messages))
        return json.dumps({"answer": reply}) if "JSON object" in messages[-1]["content"] else "Hm."

    def judged(example, prediction):
        return dspy.Predict("reply -> verdict: bool")(reply=prediction.answer).verdict

    provider.respond = only_json
    run(quiz(metric=judged, judge="judge"), **small(optimizer=bootstrap))
    askers = {(seen.body["model"], "`verdict`" in seen.messages[0]["content"]) for seen in provider.requests}
    assert askers == {("sim", False), ("judge", True)}
    assert demos_in(folder / PROGRAM)


@pytest.mark.parametrize("optimizer", ["mipro", "race"])
def test_a_model_that_wins_nothing_is_told_of_teachers_and_one_helps(run, provider, folder, optimizer):
    def by_model(messages):
        is_hopeless = provider.requests[-1].body["model"] == "sim" and len(messages) == 2
        return tagged(answer="no idea") if is_hopeless else respond(messages)

    provider.respond = by_model
    task = quiz(labeled_demos=0)
    alone = run(task, **small(optimizer=optimizer))
    assert (alone.verdict, 'teacher="MODEL"' in str(alone)) == ("failed", True)
    run(task, **small(optimizer=optimizer, teacher="strong", prompt_model="writer"))
    assert yaml.safe_load((folder / PROGRAM).read_text())["evidence"]["teacher"] == "strong"
    proposers = {seen.body["model"] for seen in provider.requests if "`answer` (" not in seen.messages[0]["content"]}
    assert proposers == {"writer"}


SECRET = "sk-search-0123456789"


def search(query: str) -> str:
    raise ConnectionError(f"The key {SECRET} was refused.")


def agent(messages):
    """Searches once and then answers, but goes on searching if the question's number is odd."""
    if "`tool_calls`" not in messages[0]["content"]:
        return respond(messages)
    number = re.findall(r"Question (\d+)", "".join(message["content"] for message in messages))[-1]
    call = {"name": "submit", "args": {"answer": number}}
    if "Turn 1" in messages[-1]["content"] or int(number) % 2:
        call = {"name": "search", "args": {"query": "it"}}
    return tagged(next_thought="Hm.", tool_calls=json.dumps({"tool_calls": [call]}))


@pytest.mark.parametrize("optimizer", [bootstrap, short_gepa])
def test_react_out_of_turns_is_a_miss_and_its_tools_leak_no_secret(run, provider, folder, monkeypatch, optimizer):
    monkeypatch.setenv("SEARCH_API_KEY", SECRET)
    provider.respond = agent
    result = run(quiz(dspy.ReAct("question -> answer", [search], max_iters=2)), **small(optimizer=optimizer))
    assert (result.verdict, len(result.compiles)) == ("passed", 1)
    written = [path for path in Path.cwd().rglob("*") if path.is_file()]
    assert [path for path in written if SECRET.encode() in path.read_bytes()] == []
    if optimizer is bootstrap:
        assert "holding the value of SEARCH_API_KEY" in str(result)
