"""Runs the code blocks of docs/recipes.md as they stand."""

import json
import re

import pytest

from tests.parity.model import tool_call
from tests.project import ROOT
from tests.simulated.player import field, tagged

PAGE = (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8")
AGENT, RAG, CLASSIFIER, NOTEBOOK = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)

HANDBOOK = "Refunds take 5 days.\nShipping is free from $50.\nWe close at 6 pm.\n"
TICKETS = [
    *(
        f"{team} {part} {n},{team},{part}"
        for team in ("billing", "delivery", "account")
        for part in ("train", "dev", "test")
        for n in range(3)
    ),
    "billing for a lost parcel,delivery,test",
]


def respond(messages):
    """Follows the agent's tool, quotes the passages, and takes a ticket's first word for its team."""
    outputs = messages[0]["content"].partition("Your output fields are")[2]
    prompt = messages[-1]["content"]
    if "`tool_calls`" in outputs:
        if status := re.search("shipped|cancelled", str(messages)):
            return tool_call("submit", answer=f"It is {status[0]}.")
        return tool_call("order_status", order_id=re.search(r"order (\w+)\?", prompt)[1])
    if "`supported`" in outputs:
        return tagged(supported="Refunds" in field("answer", prompt))
    if "`team`" in outputs:
        return tagged(team=field("text", prompt).split()[0])
    return tagged(answer=json.loads(field("context", prompt))[0])


@pytest.fixture(autouse=True)
def _files_and_replies(project, provider):
    provider.respond = respond
    project.write("handbook.txt", HANDBOOK)
    project.write("tickets.csv", "\n".join(["text,team,split", *TICKETS]))


def test_the_agent_rag_and_classifier_run_under_pytest(project, provider):
    for name, code in {"agent": AGENT, "rag": RAG, "classifier": CLASSIFIER}.items():
        project.write(f"recipes/evals/test_{name}.py", code)
    result = project.eval(folder="recipes/evals")
    assert result.ret == 0, result.text

    def scores(task, *names):
        return [[case["scores"][name] for name in names] for case in result.run["cases"] if case["task"] == task]

    assert scores("orders", "success", "correct", "asked", "turns") == [[1, 1, 1, 2]] * 2
    assert scores("handbook", "retrieved", "correct", "supported") == [[1, 1, 1], [1, 1, 0]]
    judges = {seen.body["model"] for seen in provider.requests if "`supported`" in seen.messages[0]["content"]}
    assert judges == {"gpt-6-luna"}
    assert scores("routing", "success") == [[1]] * 9 + [[0]]
    assert "macro_f1>=0.8" in result.text


def test_the_notebook_finds_the_mistakes_and_pays_once(project, provider):
    project.write("pytest.ini", f"[pytest]\neval_api_base = {provider.url}\n")
    cells = {}
    for code in (CLASSIFIER, NOTEBOOK, NOTEBOOK):
        exec(code, cells)
    assert cells["run"].verdict == "passed"
    assert len(cells["cases"]) == len(provider.bills) == 20
    assert cells["mistakes"].to_numpy().tolist() == [
        [model, "billing for a lost parcel", "delivery", "billing"]
        for model in ("openai/gpt-6-luna[reasoning_effort=none]", "openai/gpt-6-luna")
    ]
