"""Whole compiles with `race`, on models whose skill follows what the prompt shows."""

import json
import re

import dspy
import pytest

from pytest_connections import load_program
from pytest_connections.optimize.optimizers.workload import forecast
from pytest_connections.optimize.recipe import Recipe
from pytest_connections.optimize.split import split
from tests.optimize.quiz import answerer, questions, quiz, respond
from tests.simulated import Raw
from tests.simulated.player import field, tagged

RACE = {"optimize": True, "optimizer": "race", "split": (60, 40, 20)}


def sorting(program=None, **fields):
    """Thirty classes, which a model cannot know without an example of each."""
    rows = [
        dspy.Example(question=f"Question {n}?", answer=f"class{n % 30}").with_inputs("question") for n in range(120)
    ]
    return quiz(program, rows, label="answer", **fields)


def model(answer):
    """Replies with `answer(number of the question, the messages before it)`, and proposes as the quiz's model does."""

    def reply(messages):
        if "`answer` (" not in messages[0]["content"]:
            return respond(messages)
        number = int(re.search(r"Question (\d+)", messages[-1]["content"])[1])
        return tagged(answer=answer(number, messages[:-1]))

    return reply


def knows_listed_classes(number, shown):
    return f"class{number % 30}" if f"class{number % 30}:" in shown[0]["content"] or number % 30 < 3 else "other"


def compiled(folder):
    return load_program(folder / "quiz.sim.program.yaml", answerer())


def test_it_costs_what_was_forecast_and_plays_no_test_row(run, provider):
    parts = ["train"] * 60 + ["dev"] * 40 + ["test"]
    rows = [each.copy(part=part).with_inputs("question") for each, part in zip(questions(101), parts, strict=True)]
    task = quiz(examples=rows, split="part")
    result = run(task, optimize=True, optimizer="race")
    phases = forecast(Recipe(task, split(task, 0, None), None, None, None, None, "light", 0, 1), "race", 0.6)
    expected = sum(phase.plays + phase.proposer_calls for phase in phases)
    assert result.compiles[0].usage.calls == pytest.approx(expected, rel=0.15)
    assert sum("Question 100?" in json.dumps(seen.body) for seen in provider.requests) == 2


def test_a_listing_wins_where_it_helps_and_no_prompt_is_scored_on_what_it_shows(run, provider, folder):
    provider.respond = model(knows_listed_classes)
    result = run(sorting(), **RACE)
    lift = result.comparisons[0].changes[0]
    assert (lift.before < 0.3, lift.after > 0.7) == (True, True)
    assert len(re.findall(r'^- "Question \d+\?"$', compiled(folder).signature.instructions, re.MULTILINE)) == 60
    for *shown, last in (seen.messages for seen in provider.requests if "`answer` (" in seen.messages[0]["content"]):
        assert field("question", last["content"]) not in json.dumps(shown)


def test_a_model_that_needs_one_demo_gets_one(run, provider, folder):
    provider.respond = model(lambda number, shown: str(number) if len(shown) > 1 or number % 4 == 0 else "?")
    run(quiz(examples=questions(120)), **RACE)
    assert (len(compiled(folder).demos), "Question" in compiled(folder).signature.instructions) == (1, False)


def test_a_model_that_needs_a_demo_to_win_at_all_needs_no_teacher(run, provider):
    provider.respond = model(lambda number, shown: str(number) if len(shown) > 1 else "?")
    assert run(quiz(examples=questions(120)), **RACE).comparisons[0].changes[0].after == 1


def test_with_no_labeled_demos_no_prompt_shows_an_answer_that_the_model_did_not_give(run, provider):
    provider.respond = model(knows_listed_classes)
    run(sorting(labeled_demos=0), **RACE)
    sent = json.dumps([seen.messages for seen in provider.requests if "`answer` (" in seen.messages[0]["content"]])
    assert set() < set(re.findall(r"class\d+", sent)) <= {"class0", "class1", "class2"}


def test_under_a_graded_metric_the_demos_are_the_best_traces(run, provider, folder):
    provider.respond = model(lambda number, shown: "100" if len(shown) > 1 else str(1 + number % 50))
    task = quiz(examples=questions(120), metric=lambda example, said: float(said.answer), labeled_demos=0)
    run(task, **RACE)
    surveyed = [int(sample.example.answer) for sample in split(task, 0, RACE["split"]).train[:20]]
    assert [demo.answer for demo in compiled(folder).demos] == [str(max(1 + number % 50 for number in surveyed))]


@pytest.mark.parametrize("as_returned", [float, lambda score: dspy.Prediction(score=float(score), feedback="So.")])
def test_a_wrong_answer_is_no_demo_however_the_metric_returns_its_score(run, provider, as_returned):
    provider.respond = model(lambda number, shown: str(number) if number % 2 else "?")
    run(quiz(examples=questions(120), metric=lambda example, said: as_returned(said.answer == example.answer)), **RACE)
    asked = [seen.messages for seen in provider.requests if "`answer` (" in seen.messages[0]["content"]]
    demos = {field("answer", message["content"]) for messages in asked for message in messages[2::2]}
    assert demos
    assert "?" not in demos


def test_a_candidate_that_overflows_the_context_drops_out(run, provider, folder):
    reply = model(lambda number, shown: str(number) if len(shown) > 1 or number % 4 == 0 else "?")
    refused = []

    def in_a_small_context(messages):
        if json.dumps(messages).count("Question") > 12:
            refused.append(messages)
            return Raw(400, "This model's maximum context length is 512 tokens.")
        return reply(messages)

    provider.respond = in_a_small_context
    result = run(quiz(examples=questions(120)), **RACE)
    assert (result.verdict, len(compiled(folder).demos), len(refused) > 2) == ("passed", 1, True)
    assert run(quiz(examples=questions(120)), **RACE).usage.calls == 0


def test_the_winner_has_room_for_the_longest_example_that_the_source_has(run, provider, folder):
    parts = ["train"] * 60 + ["dev"] * 40 + ["test"] * 20
    rows = [each.copy(part=part).with_inputs("question") for each, part in zip(questions(120), parts, strict=True)]
    rows[59].question += " Please." * 300
    rows[58].question += " Too long even for the source." * 300
    reply = model(lambda number, shown: str(number) if number % 6 <= len(shown) // 2 else "?")

    def in_a_small_context(messages):
        asked, shown = messages[-1]["content"], json.dumps(messages[:-1]).count("Question")
        if "`answer` (" in messages[0]["content"] and ("Too long" in asked or ("Please." in asked and shown > 4)):
            return Raw(400, "This model's maximum context length is 512 tokens.")
        return reply(messages)

    provider.respond = in_a_small_context
    run(quiz(examples=rows, split="part"), **RACE)
    assert len(compiled(folder).demos) in (3, 4)
    assert "Question" not in compiled(folder).signature.instructions


def test_only_the_main_score_is_raced_for(run, provider):
    provider.respond = model(lambda number, shown: "long" if len(shown) > 1 else "short")

    def metric(example, said):
        return {"score": 0.85 if said.answer == "long" else 0.8, "concise": said.answer == "short"}

    result = run(quiz(examples=questions(120), metric=metric, scores=["concise"]), **RACE)
    assert result.comparisons[0].changes[0].after == pytest.approx(0.85)


def test_a_source_that_has_a_listing_gets_no_second_one_and_plays_nothing_that_it_lists(run, provider, folder):
    provider.respond = model(knows_listed_classes)
    run(sorting(), **RACE)
    source = answerer(compiled(folder).signature.instructions)
    provider.requests.clear()
    run(sorting(source), **RACE, seed=1)
    asked = [seen.messages for seen in provider.requests if "`answer` (" in seen.messages[0]["content"]]
    assert max(messages[0]["content"].count("Examples, listed") for messages in asked) == 1
    assert not any(field("question", last["content"]) in json.dumps(shown) for *shown, last in asked)


def test_an_example_that_quotes_a_secret_is_not_listed(run, provider, folder, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "tok-0123456789abcdef")
    provider.respond = model(knows_listed_classes)
    task = sorting()
    for example in task.examples[::10]:
        example.question += " My token is tok-0123456789abcdef."
    assert run(task, **RACE).verdict == "passed"
    instructions = compiled(folder).signature.instructions
    assert ("Examples, listed" in instructions, "My token" in instructions) == (True, False)
