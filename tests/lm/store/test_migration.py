"""Stores of each format. The files in tests/stored come from the simulated provider, and are never remade."""

import json

import dspy
import pytest

from tests.lm.runs import database
from tests.project import ROOT


@pytest.mark.parametrize("offline", [True, False])
@pytest.mark.parametrize("version", ["1", "2", "3"])
def test_a_reply_of_each_format_is_still_found(start, provider, store, version, offline):
    with database(store) as db:
        db.executescript((ROOT / "tests" / "stored" / version / "replies.sql").read_text())
    run = start(dspy.LM("openai/simulated", "chat", temperature=0.5, api_base="http://127.0.0.1:8013/v1"), offline=True)
    if not offline:  # a run that may write brings the file up to date
        with start() as migrating:
            migrating()
    with run as ask:
        reply = ask("Hello?")
    assert (reply.response.text, reply.cost, reply.reused) == ("Hello.", 0.001, True)


def as_format_1(store, text, output_tokens):
    tokens = {"input_tokens": 5, "output_tokens": output_tokens}
    message = {"role": "assistant", "parts": [{"type": "text", "text": text}]}
    response = {"model": "m", "message": message, "finish_reason": "stop", "usage": tokens}
    with database(store) as db:
        db.execute("UPDATE replies SET response = ?", (json.dumps(response),))


@pytest.mark.parametrize(
    ("model", "text", "output_tokens", "is_reused"),
    [
        ("sim", "<answer>\nYes", 3, True),
        ("sim", "", 3, True),
        ("sim", "", 0, False),
        ("sim", "The key is ***", 3, False),
        ("deepseek/chat", "<answer>\nYes\n</answer>", 3, True),
        ("deepseek/chat", "<answer>\nYe", 3, False),
    ],
)
def test_a_row_of_format_1_that_is_unreliable_is_asked_again(start, store, model, text, output_tokens, is_reused):
    with start(model) as ask:
        ask()
    as_format_1(store, text, output_tokens)
    with start(model) as ask:
        assert ask().response.text == (text if is_reused else "Hello")
        assert ("an earlier release" in ask.notes) != is_reused


def test_the_cost_of_a_litellm_reply_in_format_1_is_not_believed(start, store):
    with start() as ask:
        ask()
    as_format_1(store, "Hello", 3)
    with start() as ask:
        assert ask().cost == 0.001
        ask.gateway.route(ask.lm).uses_litellm = True
        assert ask().cost is None
