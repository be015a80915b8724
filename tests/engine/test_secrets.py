"""A secret reaches no file and no terminal, and masking it changes nothing that a program sees."""

from pathlib import Path

import dspy
import pytest

from pytest_connections import Task, load_program
from tests.engine.programs import exact
from tests.parity.model import tool_call
from tests.simulated.player import tagged

KEY = "sk-search-0123456789abcdef"


def files_with(text):
    return [path.name for path in Path().rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_a_tools_error_that_quotes_a_key(play, provider, monkeypatch, capsys):
    monkeypatch.setenv("SEARCH_API_KEY", KEY)

    def search(word: str) -> str:
        raise ConnectionError(f"401 from the search server for {KEY}")

    provider.respond = lambda m: (
        tool_call("submit", answer=KEY) if KEY in str(m[-2:]) else tool_call("search", word="q")
    )
    examples = [dspy.Example(question=f"q{n}", answer=KEY).with_inputs("question") for n in range(12)]
    task = Task("agent", dspy.ReAct("question -> answer", [search]), examples, exact, slices=["answer"], label="answer")
    options = {"optimize": True, "optimizer": lambda recipe: dspy.BootstrapFewShot(recipe.metric, max_labeled_demos=0)}
    run = play(task, model="openai/gpt-4o-mini", json="run.json", html="run.html", markdown="run.md", **options)
    assert {case.success for case in run.cases if case.program == "baseline"} == {True}
    assert f"{run.arms[0].model}: left out 4 demos holding the value of SEARCH_API_KEY." in run.notes
    assert (files_with(KEY), KEY in str(run) + "".join(capsys.readouterr())) == ([], False)
    assert files_with("401 from the search server for ***")


def test_a_right_answer_that_looks_like_a_secret(play, provider, monkeypatch):
    monkeypatch.setenv("PARTITION_KEY", "customer_reference_number")
    provider.respond = lambda messages: tagged(answer="customer_reference_number")
    example = dspy.Example(question="Which column?", answer="customer_reference_number").with_inputs("question")
    for received in (1, 0):
        run = play(Task("t", dspy.Predict("question -> answer"), [example], exact))
        assert (run.cases[0].success, provider.received) == (True, received)


@pytest.mark.parametrize(
    ("variable", "text"),
    [("POSTGRES_PASSWORD", "postgres or postgresql"), ("DB_PASSWORD", "postgresql"), ("X", "api_key=get_key()")],
)
def test_programs_and_data_that_only_look_secret_stay_as_they_are(play, provider, monkeypatch, variable, text):
    monkeypatch.setenv(variable, "postgres")
    provider.respond = lambda messages: tagged(answer=text)
    examples = [dspy.Example(question=f"q{n}", answer=text).with_inputs("question") for n in range(12)]
    task = Task("t", dspy.Predict("question -> answer"), examples, exact, slices=["answer"], label="answer")
    run = play(task, optimize=True, optimizer=lambda recipe: dspy.BootstrapFewShot(recipe.metric))
    (snapshot,) = Path().rglob("*.program.yaml")
    assert {demo.answer for demo in load_program(snapshot, task.program).demos} == {text}
    assert {(case.expected, case.predicted, *case.slices["answer"]) for case in run.cases} == {(text, text, text)}
